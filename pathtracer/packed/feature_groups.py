"""The sets of features that a GPU is checked for, each before its first use.

`selftest.scenes` has a scene for each set, under the same name.
"""

from pathtracer.packed.features import Features

PATTERN_GROUP = "patterns"  # The rasterizer shares this code, and asks for its check too.
FEATURE_GROUPS = {
    "lights": (
        "punctual", "projectors", "profiles", "environment_map", "tree", "emission_trees", "additive_emitters",
    ),
    "surfaces": ("textured", "tiled", "tangents", "bumped", "alpha_tested", "instanced", "spheres"),
    PATTERN_GROUP: ("procedural", "procedural_masks", "extended_patterns"),
    "reflection": ("glossy", "ggx", "beckmann", "albedo_tables", "energy_preserving", "unlit"),
    "glass": ("transmissive", "panes", "null_panes", "dispersive"),
    "layers": (
        "extended", "sheen", "iridescent", "translucent", "coated_emitters", "mixed", "layered", "depth_limited",
    ),
    "media": ("present", "grids", "scaled_grids", "subsurface", "lit", "glows"),
    "photons": ("bidirectional", "storing"),
    "motion": ("moving", "deforming", "moving_camera", "moving_lights"),
    "lenses": ("distorted",),
    "interiors": ("probes_interior",),
    "compositing": ("flagged", "composited", "clamped", "light_aovs", "smooth_terminator"),
    "baking": ("texel", "occlusion"),
}  # fmt: skip
RASTER_GROUP = "raster"  # The rasterizer has kernels of its own, which are checked as one group.


def flags_of(features: Features) -> set[str]:
    """Returns the names of the flags that are set, with those of the paths' source and visitor."""
    flags = {
        name for group in vars(features).values() for name, value in vars(group).items() if value is True
    }
    return flags | {features.paths.source, features.paths.visitor}


def groups_of(features: Features) -> list[str]:
    """Returns the names of the groups that a kernel of the path tracer uses."""
    used = flags_of(features)
    return [name for name, flags in FEATURE_GROUPS.items() if used.intersection(flags)]
