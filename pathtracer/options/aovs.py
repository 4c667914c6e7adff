"""Names the layers of an image, and gives the channels that each has in an EXR file."""


def _layers(letters: str, *names: str) -> dict[str, tuple[str, ...]]:
    """Gives each layer a channel for each of the letters, or without letters one channel of the layer's name."""
    return {name: tuple(f"{name}.{letter}" for letter in letters) or (name,) for name in names}


COLOR, ALPHA = "rgb", "alpha"
# The light layers are filtered like the image, and add up to it.
LIGHT_AOVS = ("emission", "direct_diffuse", "direct_specular", "indirect_diffuse", "indirect_specular")
# In both renderers, these describe the surface that the centre of the pixel shows.
SURFACE_AOVS = {
    "depth": ("Z",),
    **_layers("", "distance"),
    **_layers("XYZ", "position", "normal", "geometric_normal", "camera_normal"),
    **_layers("UV", "uv"),
    **_layers("RGB", "albedo"),
    **_layers("", "object_id", "material_id", "class_id"),
    **_layers("XY", "motion", "motion_backward"),
    **_layers("", "motion_occluded", "motion_backward_occluded"),
}
MOTION_AOVS = tuple(name for name in SURFACE_AOVS if name.startswith("motion"))
# This AOV gives a Cryptomatte of the objects and one of the materials. Each is spread over three layers, and the four
# channels of a layer hold two ids with their coverage.
CRYPTOMATTE = "cryptomatte"
CRYPTO_LAYERS = {name: (f"{name}00", f"{name}01", f"{name}02") for name in ("CryptoObject", "CryptoMaterial")}
BACKDROP, TRANSMITTANCE = "backdrop", "transmittance"  # The image's colour includes their product.
# What lies behind a catcher is multiplied by SHADOW_CATCHER, which is its light with the objects over that without.
# CATCHER_WEIGHT is the weight of what lies behind it. With those three, a merge can divide anew.
SHADOW_CATCHER, CATCHER_WEIGHT = "shadow_catcher", "catcher_weight"
WITH_OBJECTS, WITHOUT_OBJECTS = "catcher_with_objects", "catcher_without_objects"
CATCHER_PARTS = (WITH_OBJECTS, WITHOUT_OBJECTS, CATCHER_WEIGHT)
DENOISED, DENOISED_ALPHA, DENOISED_TRANSMITTANCE = DENOISED_AOVS = (
    "denoised",
    "denoised.A",
    "denoised_transmittance",
)
SAMPLES = "samples"  # This layer has each pixel's count of samples, if the counts differ.
STATE = "state."  # The channels that hold a checkpoint's sums have this prefix.
AOV_CHANNELS = {
    **SURFACE_AOVS,
    **_layers("RGB", *LIGHT_AOVS, DENOISED, BACKDROP, TRANSMITTANCE),
    **_layers("RGB", SHADOW_CATCHER, *CATCHER_PARTS, DENOISED_TRANSMITTANCE),
    **_layers("RGBA", *(name for layers in CRYPTO_LAYERS.values() for name in layers)),
    **_layers("XYZ", "gbuffer.normal", "gbuffer.geometric_normal"),
    **_layers("RGB", "gbuffer.base_color", "gbuffer.emission"),
}
# These channels hold the standard error of each layer that has one.
STDERR_CHANNELS = {
    COLOR: ("stderr.R", "stderr.G", "stderr.B"),
    ALPHA: ("stderr.A",),
    **{name: tuple(f"{name}.stderr.{letter}" for letter in "RGB") for name in (*LIGHT_AOVS, SHADOW_CATCHER)},
}
# An EXR in another colour space has these layers converted. The factors multiply colours; they are converted so that
# their products with grey are right. The CATCHER_PARTS stay in Rec. 709, in which a merge divides them.
COLOR_LAYERS = (COLOR, *LIGHT_AOVS, DENOISED, BACKDROP, "albedo", "gbuffer.base_color", "gbuffer.emission")
FACTOR_LAYERS = (TRANSMITTANCE, DENOISED_TRANSMITTANCE, SHADOW_CATCHER)
# Such a file keeps the errors that those layers have in Rec. 709 in these channels.
WORKING_STDERR_CHANNELS = {
    layer: tuple(name.replace("stderr", "stderr_rec709") for name in names)
    for layer, names in STDERR_CHANNELS.items()
    if layer != ALPHA
}
