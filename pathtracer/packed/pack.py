"""Packs a scene's surfaces, once, into the arrays that kernels read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pathtracer.analysis.bounds import object_bounds, origin_of
from pathtracer.analysis.copies import Copies, needs_writing_out
from pathtracer.analysis.digest import array_digest
from pathtracer.analysis.flush.contacts import copies_to_search, may_move, parted
from pathtracer.analysis.panes import NO_PANE, SOLID, pane_kinds
from pathtracer.analysis.tangents import with_tangents
from pathtracer.analysis.twins import MAX_IN_WORLD, look_of, twin_flags
from pathtracer.compute.arrays import upload
from pathtracer.compute.records import Heap
from pathtracer.packed.build_cache import BuildCache, as_inputs
from pathtracer.packed.features import BsdfFeatures, SurfaceFeatures
from pathtracer.packed.layout import CATCHER, HIDDEN, HOLDOUT, LAMP, SHADOWLESS
from pathtracer.packed.pack_materials import MaterialPacker
from pathtracer.packed.pack_objects import add_objects, pack_meshes, place_objects
from pathtracer.packed.pack_patterns import pack_rest_poses
from pathtracer.packed.pack_textures import TexturePacker
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.patterns import Pattern
from pathtracer.scene.scene import Object, Scene
from pathtracer.util.distinct import Shared, map_distinct


@dataclass(frozen=True)
class Surfaces:
    """A scene's packed surfaces. A renderer may still add to `heap` and `objects`. Positions start at `origin`."""

    bsdf_features: BsdfFeatures
    features: SurfaceFeatures
    origin: np.ndarray
    heap: Heap
    texels: np.ndarray
    # Each of the following has an item for each row of the scene's `Copies`.
    objects: np.ndarray
    addresses: np.ndarray
    meshes: Shared[Mesh]
    materials: Shared[Material]
    transforms: np.ndarray
    radii: np.ndarray  # These are as an OBJECT's `radius`.
    movable: np.ndarray

    @property
    def emits(self) -> np.ndarray:
        return self.materials.map(lambda material: material.emits, bool)

    @property
    def triangle_counts(self) -> np.ndarray:
        return self.meshes.map(lambda mesh: len(mesh.triangles), int)

    def upload(self) -> tuple[Any, Any]:
        """Puts the two arrays of a `SurfacesView` on the device."""
        return upload(self.heap.words()), upload(self.texels)


def pack_surfaces(
    scene: Scene,
    for_raster: bool = False,
    cache: BuildCache | None = None,
    textures: type[TexturePacker] = TexturePacker,
) -> Surfaces:
    """Packs the objects and their materials. Every object must have a material, and none may need writing out."""
    copies = Copies(scene.objects)
    assert not any(needs_writing_out(scene.objects[index]) for index in copies.later)
    placements, bounds = copies.transforms(), np.array(object_bounds(scene))
    origin = origin_of(bounds)
    # What follows is worked out for these rows. Each of the others is `like` the first copy of its object.
    rows, like = _examined_rows(scene, copies, bounds), copies.owners.copy()
    like[rows] = np.arange(len(rows))
    items = [scene.objects[index] for index in copies.owners[rows].tolist()]
    materials = [item.material for item in items if item.material is not None]
    written, bounds = placements[rows], bounds[:, rows]
    placements[:, :3, 3] -= origin
    transforms = placements[rows]
    cache = cache or BuildCache()
    given = [item.mesh for item in items]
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
    uv_sets = map_distinct(lambda material: material.tangent_uv_set, materials)
    meshes = cache.made(
        "tangents", [*as_inputs(apart), uv_sets], lambda: map_distinct(_with_needed_tangents, apart, uv_sets)
    )

    heap = Heap()
    records, addresses = add_objects(heap, len(copies))
    objects = pack_meshes(heap, meshes)
    objects["opaque"] = list(map(is_opaque, meshes, materials))
    objects["flags"] = _flags(items)
    objects["is_smooth"] = map_distinct(lambda material: material.is_smooth, materials)
    objects["pane"] = pane_kinds(given, materials, transforms[:, :3, :3])
    filled = np.array([item.medium is not None for item in items], bool)
    objects["pane"][filled & (objects["pane"] == SOLID)] = NO_PANE
    repeats = _repeats(scene) if len(rows) < len(copies) else {}
    objects["twins"] = _add_twins(heap, given, materials, transforms, repeats, cache)
    used = list({id(material): material for material in materials}.values())
    bsdf_features, features = _features(scene, used, objects, for_raster)
    bsdf_features = cache.kernels.features_for(bsdf_features, features)
    packer = MaterialPacker(heap, bsdf_features, for_raster, textures)
    centres = [pack_rest_poses(heap, objects, given, materials)] if features.procedural else []
    objects["material"] = map_distinct(packer.add, materials, *centres)
    place_objects(records, objects, like, placements)
    return Surfaces(
        bsdf_features,
        features,
        origin,
        heap,
        packer.texels(),
        records,
        addresses,
        Shared(meshes, like),
        Shared(materials, like),
        placements,
        _signed_radii(Shared(apart, like), placements),
        np.array([item.movable for item in items], bool)[like],
    )


def _examined_rows(scene: Scene, copies: Copies, bounds: np.ndarray) -> np.ndarray:
    """Returns the rows that are searched for twins and flush faces: all, unless the copies have many triangles."""
    objects = scene.objects
    if sum(len(objects[i].mesh.triangles) * len(rows) for i, rows in copies.later.items()) <= MAX_IN_WORLD:
        return np.arange(len(copies))
    movable = map_distinct(may_move, [item.material for item in objects])
    is_movable = copies.spread(
        np.array(movable) & [not isinstance(item.mesh, ExactSphere) for item in objects]
    )
    return np.append(np.arange(len(objects)), copies_to_search(bounds, is_movable, len(objects)))


def _repeats(scene: Scene) -> dict[int, bytes]:
    return {
        i: array_digest(item.instances) for i, item in enumerate(scene.objects) if item.instances is not None
    }


def _flags(items: list[Object]) -> list[int]:
    has_catcher = any(item.shadow_catcher for item in items)

    def of(item: Object) -> int:
        flags = HIDDEN * (not item.visible_to_camera) + SHADOWLESS * (not item.casts_shadows)
        is_lamp = (
            has_catcher
            and item.material
            and item.material.emits
            and isinstance(item.material.emission, tuple)
        )
        return flags + CATCHER * item.shadow_catcher + HOLDOUT * item.holdout + LAMP * bool(is_lamp)

    return list(map(of, items))


def _add_twins(
    heap: Heap,
    meshes: list[Mesh],
    materials: list[Material],
    transforms: np.ndarray,
    repeats: dict[int, bytes],
    cache: BuildCache,
) -> list[int]:
    """Packs the bits that mark back-to-back triangles, and returns their address for each object, or 0."""
    looks = np.array(map_distinct(look_of, meshes, materials), np.int64)
    _, firsts, groups = np.unique(looks, return_index=True, return_inverse=True)
    looks = np.where(looks < 0, looks, firsts[groups])
    flags = cache.made(
        "twins",
        [*as_inputs(meshes), looks, transforms, repeats],
        lambda: twin_flags(meshes, looks, transforms, repeats),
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
        extended_patterns=any(material.has_extended_patterns for material in procedural),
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


def _signed_radii(meshes: Shared[Mesh], transforms: np.ndarray) -> np.ndarray:
    radii = meshes.map(lambda mesh: (-1 if mesh.inward else 1) if isinstance(mesh, ExactSphere) else 0, float)
    spheres = np.flatnonzero(radii)
    radii[spheres] *= np.linalg.norm(transforms[spheres, :3, 0], axis=1)
    return radii


def _with_needed_tangents(mesh: Mesh, uv_set: int | None) -> Mesh:
    if uv_set is None or mesh.tangents is not None or uv_set >= mesh.uv_sets:
        return mesh
    return with_tangents(mesh, uv_set)


def is_opaque(mesh: Mesh, material: Material) -> bool:
    has_alpha = mesh.colors is not None and mesh.colors.shape[1] == 4
    return not has_alpha and material.opacity == 1 and (material.alpha_cutoff or 0) <= 1
