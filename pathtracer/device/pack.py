"""Packs a scene's surfaces, once, into the arrays that kernels read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pathtracer import backend
from pathtracer.device.features import Features
from pathtracer.device.pack_materials import MaterialPacker
from pathtracer.device.pack_objects import pack_objects
from pathtracer.device.reuse import Reuse, as_inputs
from pathtracer.geometry.contacts import parted
from pathtracer.records import Heap
from pathtracer.scene.bounds import object_bounds
from pathtracer.scene.light import DirectionalLight
from pathtracer.scene.material import MODELS, CookTorrance, Material
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.scene import Scene
from pathtracer.scene.tangents import with_tangents

_MOST_PLAIN_LIGHTS = 4  # so few are chosen by their power alone


@dataclass(frozen=True)
class Surfaces:
    """`heap` and `objects` stay open, for a renderer to add to. Positions are relative to `origin`."""

    features: Features
    origin: np.ndarray
    heap: Heap
    texels: np.ndarray
    # For each object:
    objects: np.ndarray
    addresses: np.ndarray
    meshes: list[Mesh]
    materials: list[Material]
    transforms: np.ndarray
    radii: np.ndarray  # as in OBJECT, of the exact spheres; 0 for the rest
    movable: np.ndarray

    def upload(self) -> tuple[Features, Any, Any]:
        """The arguments of `SurfacesView`."""
        return self.features, backend.upload(self.heap.words()), backend.upload(self.texels)


def pack_surfaces(scene: Scene, for_raster: bool = False, reuse: Reuse | None = None) -> Surfaces:
    """Every object must have a material."""
    materials = [item.material for item in scene.objects if item.material is not None]
    bounds = np.array(object_bounds(scene))
    origin = _origin(bounds)
    transforms = np.array([item.transform for item in scene.objects]).reshape(-1, 4, 4)
    transforms[:, :3, 3] -= origin
    reuse, given = reuse or Reuse(), [item.mesh for item in scene.objects]
    distinct = {id(material): material for material in materials}
    roles = {key: (m.emits, m.transmits, m.double_sided) for key, m in distinct.items()}
    inputs = [
        *as_inputs(given),
        transforms,
        bounds - origin,
        np.array([roles[id(material)] for material in materials]),
    ]
    apart = reuse.made("contacts", inputs, lambda: parted(given, materials, transforms, bounds - origin))
    radii = np.array(list(map(_signed_radius, apart, transforms)))
    uv_sets = [material.tangent_uv_set for material in materials]
    meshes = reuse.made(
        "tangents", [*as_inputs(apart), uv_sets], lambda: _with_needed_tangents(apart, uv_sets)
    )

    heap = Heap()
    objects, addresses = pack_objects(heap, meshes, transforms)
    objects["opaque"] = list(map(_is_opaque, meshes, materials))
    features = _features(scene, list(distinct.values()), objects, for_raster)
    packer = MaterialPacker(heap, for_raster, features.extended)
    packed = {key: packer.add(material) for key, material in distinct.items()}
    objects["material"] = [packed[id(material)] for material in materials]
    movable = np.array([item.movable for item in scene.objects], bool)
    return Surfaces(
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


def _features(scene: Scene, used: list[Material], objects: np.ndarray, for_raster: bool) -> Features:
    textured = any(m.textures or m.tangent_uv_set is not None for m in used) or bool(objects["colors"].any())
    return Features(
        models=tuple(name for name in MODELS if name == "lambert" or any(m.model == name for m in used)),
        ggx=any(
            m.model not in ("lambert", "unlit") and getattr(m, "distribution", "") != "beckmann" for m in used
        ),
        beckmann=any(getattr(material, "distribution", "") == "beckmann" for material in used),
        energy_preserving=any(getattr(material, "energy_preserving", False) for material in used),
        extended=any(map(_is_extended, used)),
        sheen=any(isinstance(m, CookTorrance) and _has(m, "sheen_color") for m in used),
        iridescent=any(_has(material, "iridescence") for material in used),
        coated_emitters=any(isinstance(m, CookTorrance) and m.clearcoat != 0 and m.emits for m in used),
        bumped=any(material.bump_map is not None for material in used),
        textured=textured,
        tangents=textured and bool(objects["tangents"].any()),
        light_mapped=for_raster and any(material.light_map is not None for material in used),
        mipmapped=textured and for_raster,
        filtered=not objects["opaque"].all() or any(material.cull_backfaces for material in used),
        punctual_lights=bool(scene.lights),
        environment_map=scene.environment is not None and scene.environment.radiance.size > 3,
        light_tree=not for_raster and _near_lights(scene) > _MOST_PLAIN_LIGHTS,
    )


def _near_lights(scene: Scene) -> int:
    emissive = [item.mesh for item in scene.objects if item.material is not None and item.material.emits]
    surfaces = sum(1 if isinstance(mesh, ExactSphere) else len(mesh.triangles) for mesh in emissive)
    return surfaces + sum(not isinstance(light, DirectionalLight) for light in scene.lights)


def _origin(bounds: np.ndarray) -> np.ndarray:
    """The centre of a scene that lies away from the world's origin, where float32 would blur it."""
    if not bounds.size:
        return np.zeros(3)
    low, high = bounds[0].min(axis=0), bounds[1].max(axis=0)
    centre = (low + high) / 2
    return np.where(np.abs(centre) > (high - low).max(), centre, 0)


def _is_extended(material: Material) -> bool:
    names = ["anisotropy_rotation", "thin_walled"]
    if isinstance(material, CookTorrance):
        names += ["anisotropy", "transmission", "iridescence", "sheen_color", "clearcoat"]
    is_mitsuba = material.model == "disney" and getattr(material, "variant", "") == "mitsuba"
    return is_mitsuba or any(_has(material, name) for name in names)


def _has(material: Material, parameter: str) -> bool:
    return getattr(material, parameter, 0) not in (0, (0, 0, 0))


def _signed_radius(mesh: Mesh, transform: np.ndarray) -> float:
    if not isinstance(mesh, ExactSphere):
        return 0
    return float(np.linalg.norm(transform[:3, 0])) * (-1 if mesh.inward else 1)


def _with_needed_tangents(meshes: list[Mesh], uv_sets: list[int | None]) -> list[Mesh]:
    """Objects whose materials need none keep the mesh as it is."""
    made: dict[tuple[int, int], Mesh] = {}

    def dressed(mesh: Mesh, uv_set: int | None) -> Mesh:
        if uv_set is None or mesh.tangents is not None or uv_set >= mesh.uv_sets:
            return mesh
        if (id(mesh), uv_set) not in made:
            made[id(mesh), uv_set] = with_tangents(mesh, uv_set)
        return made[id(mesh), uv_set]

    return list(map(dressed, meshes, uv_sets))


def _is_opaque(mesh: Mesh, material: Material) -> bool:
    has_alpha = mesh.colors is not None and mesh.colors.shape[1] == 4
    return not has_alpha and material.opacity == 1 and (material.alpha_cutoff or 0) <= 1
