"""The names of the extra layers, and their channels in an EXR file."""


def _of(name: str, letters: str) -> dict[str, tuple[str, ...]]:
    return {name: tuple(f"{name}.{letter}" for letter in letters) or (name,)}


# Each is filtered like the image, and together they add up to it.
LIGHT_AOVS = ("emission", "direct_diffuse", "direct_specular", "indirect_diffuse", "indirect_specular")
# From the centre of the pixel, in both renderers.
SURFACE_AOVS = {
    "depth": ("Z",),
    **_of("distance", ""),
    **_of("position", "XYZ"),
    **_of("normal", "XYZ"),
    **_of("geometric_normal", "XYZ"),
    **_of("uv", "UV"),
    **_of("albedo", "RGB"),
    **_of("object_id", ""),
    **_of("material_id", ""),
    **_of("motion", "XY"),
}
DENOISED, DENOISED_ALPHA = "denoised", "denoised.A"
SAMPLES = "samples"  # of each pixel, where they differ
STATE = "state."  # how the names of a checkpoint's sums start
AOV_CHANNELS = SURFACE_AOVS | {name: _of(name, "RGB")[name] for name in (*LIGHT_AOVS, DENOISED)}
for _name, _letters in (
    ("normal", "XYZ"),
    ("geometric_normal", "XYZ"),
    ("base_color", "RGB"),
    ("emission", "RGB"),
):
    AOV_CHANNELS |= _of(f"gbuffer.{_name}", _letters)


def film_channels(light_aovs: bool) -> int:
    """R, G, B and A, and then three for each light layer."""
    return 4 + 3 * len(LIGHT_AOVS) * light_aovs
