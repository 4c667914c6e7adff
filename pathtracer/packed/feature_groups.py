"""The groups of features that a GPU is checked for, each before its first use.

`selftest.scenes` has a scene for each group, under the same name.
"""

from pathtracer.packed.features import Features

FEATURE_GROUPS = {
    "lights": (
        "punctual_lights", "projectors", "environment_map", "light_tree", "emission_trees", "additive_emitters",
    ),
    "surfaces": ("textured", "tiled", "tangents", "bumped", "alpha_tested", "instanced", "spheres"),
    "reflection": ("glossy", "ggx", "beckmann", "albedo_tables", "energy_preserving", "unlit"),
    "glass": ("transmissive", "panes", "null_panes", "dispersive"),
    "layers": (
        "extended", "sheen", "iridescent", "translucent", "coated_emitters", "mixed", "layered", "depth_limited",
    ),
    "media": ("media", "grids", "scaled_grids", "subsurface", "lit_media"),
    "photons": ("gathers_photons", "emits_photons"),
    "motion": ("moving", "deforming", "moving_camera"),
    "compositing": ("flagged", "composited", "clamped", "light_aovs", "smooth_terminator"),
    "baking": ("baking", "occlusion_only"),
}  # fmt: skip
RASTER_GROUP = "raster"  # The rasterizer has kernels of its own, which are checked as one group.


def groups_of(features: Features) -> list[str]:
    """The groups that a kernel of the path tracer uses."""
    return [name for name, flags in FEATURE_GROUPS.items() if any(getattr(features, flag) for flag in flags)]
