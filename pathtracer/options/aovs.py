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
    **_of("class_id", ""),
    **_of("motion", "XY"),
    **_of("motion_backward", "XY"),
    **_of("motion_occluded", ""),
    **_of("motion_backward_occluded", ""),
}
MOTION_AOVS = tuple(name for name in SURFACE_AOVS if name.startswith("motion"))
# Asking for it gives the layers of objects and of materials. Each has two ranks: an id and its coverage, twice.
CRYPTOMATTE, CRYPTO_NAMES, CRYPTO_LAYERS = "cryptomatte", ("CryptoObject", "CryptoMaterial"), 3
BACKDROP, TRANSMITTANCE = "backdrop", "transmittance"  # the image holds their product
MATTE_CHANNELS = 8
DENOISED, DENOISED_ALPHA = "denoised", "denoised.A"
SAMPLES = "samples"  # of each pixel, where they differ
STATE = "state."  # how the names of a checkpoint's sums start
AOV_CHANNELS = SURFACE_AOVS | {
    name: _of(name, "RGB")[name] for name in (*LIGHT_AOVS, DENOISED, BACKDROP, TRANSMITTANCE)
}
for _name in CRYPTO_NAMES:
    for _index in range(CRYPTO_LAYERS):
        AOV_CHANNELS |= _of(f"{_name}{_index:02}", "RGBA")
for _name, _letters in (
    ("normal", "XYZ"),
    ("geometric_normal", "XYZ"),
    ("base_color", "RGB"),
    ("emission", "RGB"),
):
    AOV_CHANNELS |= _of(f"gbuffer.{_name}", _letters)


def film_channels(light_aovs: bool, composited: bool = False) -> int:
    """R, G, B and A, then three for each light layer, and then those that `film.composite` takes."""
    return 4 + 3 * len(LIGHT_AOVS) * light_aovs + MATTE_CHANNELS * composited
