"""Packs a scene's surfaces, once, into the arrays that kernels read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pathtracer.analysis.bounds import object_bounds, origin_of
from pathtracer.analysis.flush.contacts import parted
from pathtracer.analysis.panes import NO_PANE, SOLID, pane_kinds
from pathtracer.analysis.tangents import with_tangents
from pathtracer.analysis.twins import look_of, twin_flags
from pathtracer.compute.arrays import upload
from pathtracer.compute.records import Heap
from pathtracer.packed.build_cache import BuildCache, as_inputs
from pathtracer.packed.features import BsdfFeatures, SurfaceFeatures
from pathtracer.packed.layout import CATCHER, HIDDEN, HOLDOUT, LAMP, SHADOWLESS
from pathtracer.packed.pack_materials import MaterialPacker
from pathtracer.packed.pack_objects import pack_objects
from pathtracer.packed.pack_patterns import pack_rest_poses
from pathtracer.packed.pack_textures import TexturePacker
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.patterns import Pattern
from pathtracer.scene.scene import Object, Scene
from pathtracer.util.distinct import map_distinct


@dataclass(frozen=True)
class Surfaces:
    """A scene's packed surfaces. A renderer may still add to `heap` and `objects`. Positions start at `origin`."""

    bsdf_features: BsdfFeatures
    features: SurfaceFeatures
    origin: np.ndarray
    heap: Heap
    texels: np.ndarray
    # Each of the following has an item for each object.
    objects: np.ndarray
    addresses: np.ndarray
    meshes: list[Mesh]
    materials: list[Material]
    transforms: np.ndarray
    radii: np.ndarray  # These are as an OBJECT's `radius`.
    movable: np.ndarray

    def upload(self) -> tuple[Any, Any]:
        """Puts the two arrays of a `SurfacesView` on the device."""
        return upload(self.heap.words()), upload(self.texels)


def pack_surfaces(
    scene: Scene,
    for_raster: bool = False,
    cache: BuildCache | None = None,
    textures: type[TexturePacker] = TexturePacker,
) -> Surfaces:
    """Packs the objects and their materials. Every object must have a material."""
    materials = [item.material for item in scene.objects if item.material is not None]
    bounds = np.array(object_bounds(scene))
    origin = origin_of(bounds)
    written = np.array([item.transform for item in scene.objects]).reshape(-1, 4, 4)
    transforms = written.copy()
    transforms[:, :3, 3] -= origin
    cache = cache or BuildCache()
    given = [item.mesh for item in scene.objects]
    inputs = [
        *as_inputs(given),
        transforms,
        bounds - origin,
        written,
        np.array(map_distinct(lambda each: (each.emits, each.admits_light, each.double_sided), materials)),
    ]
    apart = cache.made(
        "contacts", inputs, lambda: parted(given, materials, transforms, bounds - origin, written)
    )
    radii = np.array(list(map(_signed_radius, apart, transforms)))
    uv_sets = map_distinct(lambda material: material.tangent_uv_set, materials)
    meshes = cache.made(
        "tangents", [*as_inputs(apart), uv_sets], lambda: map_distinct(_with_needed_tangents, apart, uv_sets)
    )

    heap = Heap()
    objects, addresses = pack_objects(heap, meshes, transforms)
    objects["opaque"] = list(map(is_opaque, meshes, materials))
    objects["flags"] = _flags(scene)
    objects["is_smooth"] = map_distinct(lambda material: material.is_smooth, materials)
    objects["pane"] = pane_kinds(given, materials, transforms[:, :3, :3])
    filled = np.array([item.medium is not None for item in scene.objects], bool)
    objects["pane"][filled & (objects["pane"] == SOLID)] = NO_PANE
    objects["twins"] = _add_twins(heap, given, materials, transforms, cache)
    used = list({id(material): material for material in materials}.values())
    bsdf_features, features = _features(scene, used, objects, for_raster)
    bsdf_features = cache.kernels.features_for(bsdf_features, features)
    packer = MaterialPacker(heap, bsdf_features, for_raster, textures)
    centres = [pack_rest_poses(heap, objects, given, materials)] if features.procedural else []
    objects["material"] = map_distinct(packer.add, materials, *centres)
    movable = np.array([item.movable for item in scene.objects], bool)
    return Surfaces(
        bsdf_features,
        features,
        origin,
        heap,
        packer.texels(),
        objects,
        addresses,
        meshes,
        materials,
        transforms,
        radii,
        movable,
    )


def _flags(scene: Scene) -> list[int]:
    has_catcher = any(item.shadow_catcher for item in scene.objects)

    def of(item: Object) -> int:
        flags = HIDDEN * (not item.visible_to_camera) + SHADOWLESS * (not item.casts_shadows)
        is_lamp = (
            has_catcher
            and item.material
            and item.material.emits
            and isinstance(item.material.emission, tuple)
        )
        return flags + CATCHER * item.shadow_catcher + HOLDOUT * item.holdout + LAMP * bool(is_lamp)

    return list(map(of, scene.objects))


def _add_twins(
    heap: Heap, meshes: list[Mesh], materials: list[Material], transforms: np.ndarray, cache: BuildCache
) -> list[int]:
    """Packs the bits that mark back-to-back triangles, and returns their address for each object, or 0."""
    looks = np.array(map_distinct(look_of, meshes, materials), np.int64)
    _, firsts, groups = np.unique(looks, return_index=True, return_inverse=True)
    looks = np.where(looks < 0, looks, firsts[groups])
    flags = cache.made(
        "twins", [*as_inputs(meshes), looks, transforms], lambda: twin_flags(meshes, looks, transforms)
    )
    return map_distinct(lambda mask: 0 if mask is None else heap.add(_bits_of(mask)), flags)


def _bits_of(mask: np.ndarray) -> np.ndarray:
    return np.packbits(np.pad(mask, (0, -len(mask) % 32)), bitorder="little").view(np.int32)


def _features(
    scene: Scene, used: list[Material], objects: np.ndarray, for_raster: bool
) -> tuple[BsdfFeatures, SurfaceFeatures]:
    flagged = not for_raster and bool(objects["flags"].any())
    textured = any(m.textures or m.tangent_uv_set is not None for m in used) or bool(objects["colors"].any())
    is_culled = bool(objects["twins"].any()) or any(material.cull_backfaces for material in used)
    shadowless = [item.material for item in scene.objects if flagged and not item.casts_shadows]
    passed = [*shadowless, *(material for material in used if material.additive_emission)]
    procedural = [material for material in used if material.is_procedural]
    return BsdfFeatures.of(used), SurfaceFeatures(
        textured=textured,
        tiled=any(texture.tiles for material in used for texture in material.images),
        procedural=bool(procedural),
        procedural_masks=any(
            _has_procedural_mask(part) for material in procedural for part in material.parts
        ),
        tangents=textured and bool(objects["tangents"].any()),
        bumped=any(part.bump_map is not None for material in used for part in material.parts),
        mipmapped=textured and for_raster,
        light_mapped=for_raster and any(material.light_map is not None for material in used),
        alpha_tested=not objects["opaque"].all() or flagged or is_culled,
        flagged=flagged,
        panes=bool(objects["pane"].any()),
        additive_emitters=any(material and material.emits for material in passed),
    )


def _has_procedural_mask(material: Material) -> bool:
    masks = material.opacity, material.emission, material.get("weight", 0)
    return any(isinstance(value, Pattern) for value in masks)


def _signed_radius(mesh: Mesh, transform: np.ndarray) -> float:
    if not isinstance(mesh, ExactSphere):
        return 0
    return float(np.linalg.norm(transform[:3, 0])) * (-1 if mesh.inward else 1)


def _with_needed_tangents(mesh: Mesh, uv_set: int | None) -> Mesh:
    if uv_set is None or mesh.tangents is not None or uv_set >= mesh.uv_sets:
        return mesh
    return with_tangents(mesh, uv_set)


def is_opaque(mesh: Mesh, material: Material) -> bool:
    has_alpha = mesh.colors is not None and mesh.colors.shape[1] == 4
    return not has_alpha and material.opacity == 1 and (material.alpha_cutoff or 0) <= 1
