"""The records of a packed scene. Integer fields that name another record hold its heap address, or 0."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pathtracer.compute.records import Table, View
from pathtracer.geometry.bvh import BvhView
from pathtracer.packed.features import BsdfFeatures, Features, MediaFeatures, PathFeatures

# `texels` is its start in the array of texels, which are RGBA. But an image with a `cell_size` is a
# `scene.atlas.Atlas`, and its `texels` is the address in the heap of an IMAGE for each of its cells.
IMAGE = np.dtype([("texels", "i4"), ("size", "i4", 2), ("cell_size", "i4", 2)])
TEXTURE = np.dtype(
    [
        ("image", IMAGE),
        ("mipmaps", "i4"),  # This holds the IMAGE of each level, from the full size on.
        ("last_level", "i4"),
        ("depth", "i4"),  # A channel has so many bytes, and so a texel has so many words.
        ("srgb", "i4"),
        ("wrap", "i4", 2),
        ("nearest", "i4"),
        ("uv_set", "i4"),
        ("uv_columns", "f4", (3, 2)),
        ("derivative", "i4", 2),  # Along an axis that is set, it gives the slope in place of the value.
        # A texel sets `width` parameters from the word `target` on, each to its channel * scale + bias.
        ("target", "i4"),
        ("width", "i4"),
        ("channels", "i4", 3),
        ("scale", "f4", 3),
        ("bias", "f4", 3),
        ("low", "f4"),
        ("high", "f4"),
        # A procedural texture has STEPs, whose result stands for the texel. Its own image is a placeholder, and its
        # `derivative` is along an edge of the triangle.
        ("steps", "i4"),
        ("step_count", "i4"),
        ("uses_object_space", "i4"),
    ]
)
IMAGE_WORDS, TEXTURE_WORDS = IMAGE.itemsize // 4, TEXTURE.itemsize // 4
# These fields follow a material's parameters. Its textures come in the order opacity, emission and others, and each
# count says how many of them that purpose needs.
_MATERIAL = np.dtype(
    [
        ("textures", "i4"),
        ("opacity_textures", "i4"),
        ("emission_textures", "i4"),
        ("all_textures", "i4"),
        ("alpha_cutoff", "f4"),  # It is negative where opacity blends.
        ("double_sided", "i4"),
        ("cull_backfaces", "i4"),
        ("black_back", "i4"),
        ("additive_emission", "i4"),
        ("parts", "i4", 2),  # These are a mix's two materials, and `weight` is the TEXTURE that blends them.
        ("weight", "i4"),
        ("bump", "i4"),  # The parameter `slope` is in the coordinates of this TEXTURE.
        # The rasterizer has a TEXTURE of the bump map's heights, their range, and a TEXTURE of the light map.
        ("height", "i4"),
        ("height_range", "f4", 2),
        ("light_map", "i4"),
    ]
)
# These are an object's flags. A LAMP has untextured emission, and takes no light from a shadow catcher.
HIDDEN, SHADOWLESS, CATCHER, HOLDOUT, LAMP = (1 << bit for bit in range(5))
# Attributes stay in object space, and are shared by all objects of a mesh. Matrices hold columns.
OBJECT = np.dtype(
    [
        ("id", "i4"),  # This is its row of `analysis.copies.Copies`, plus 1.
        ("material", "i4"),
        ("opaque", "i4"),
        ("flags", "i4"),
        ("motion", "i4"),  # This is the address of its MOTION, in the BVH's array of instances.
        ("pane", "i4"),  # This is one of the kinds in `analysis.panes`.
        ("interior", "i4"),  # This is the address of the renderer's own record of what lies within it.
        ("is_smooth", "i4"),
        ("twins", "i4"),  # Each triangle has a bit, which is set if another lies back to back with it.
        ("triangles", "i4"),
        ("positions", "i4"),  # Only the rasterizer sets this, since it has no BVH to hold them.
        ("normals", "i4"),
        ("uvs", "i4"),
        ("uv_sets", "i4"),
        ("tangents", "i4"),
        ("colors", "i4"),
        ("first_light", "i4"),  # This is its first triangle's index among the emissive ones, or -1.
        ("baked", "i4"),  # The BVH holds its triangles in world space.
        ("radius", "f4"),  # This is 0 unless it is an exact sphere, and negative if that faces inward.
        ("handedness", "f4"),  # This is -1 if the transform mirrors, and otherwise 1.
        ("normal_matrix", "f4", (3, 3)),
        ("linear", "f4", (3, 3)),
        ("translation", "f4", 3),
        # This is the mesh as textures in object space see it. Only an object with such a texture has it.
        ("rest", [("triangles", "i4"), ("positions", "i4"), ("normals", "i4")]),
    ]
)


def material_layout(features: BsdfFeatures) -> np.dtype:
    return np.dtype([("parameters", features.parameters), *_MATERIAL.descr])


class SurfacesView(View):
    """Packed surfaces as kernels see them."""

    def __init__(self, features: Features, heap: Any, texels: Any) -> None:
        self.features, self.heap, self.texels = features, heap, texels
        self.objects, self.materials, self.textures, self.images = (
            Table(heap, row, 1) for row in (OBJECT, material_layout(features.bsdf), TEXTURE, IMAGE)
        )
        self.vec2s, self.vec3s, self.vec4s = (Table(heap, ("f4", size), 1) for size in (2, 3, 4))
        self.triangles = Table(heap, ("i4", 3), 1)


class PackedScene(NamedTuple):
    """The first arguments of every kernel that traces rays. The arrays are on the device."""

    features: Features
    nodes: Any
    leaves: Any
    instances: Any
    heap: Any
    texels: Any
    voxels: Any

    def for_paths(self, paths: PathFeatures, media: MediaFeatures) -> "PackedScene":
        """Kernels that follow no paths do without these two groups, and so serve more scenes."""
        return self._replace(features=replace(self.features, paths=paths, media=media))


class SceneView(SurfacesView):
    """A `PackedScene` as kernels see it."""

    def __init__(
        self, features: Features, nodes: Any, leaves: Any, instances: Any, heap: Any, texels: Any, voxels: Any
    ) -> None:
        super().__init__(features, heap, texels)
        self.voxels = voxels
        self.bvh = BvhView(features.bvh, nodes, leaves, instances)
