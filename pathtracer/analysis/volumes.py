"""Where a scene's media lie, and what a path tracer cannot do with them."""

from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from pathtracer.analysis.bounds import object_bounds
from pathtracer.analysis.defaults import with_defaults
from pathtracer.analysis.solids import typical
from pathtracer.analysis.subsurface import similar_albedo, single_scattering_albedo
from pathtracer.errors import InputError, some_names
from pathtracer.images.origins import origin_of
from pathtracer.scene.materials import OpenPBR
from pathtracer.scene.medium import Medium
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import transform, transform_points
from pathtracer.util.distinct import map_distinct

LONG_WALK = 2**14  # After so many collisions, roulette shortens a path however bright it is.
_PROBES = np.array([[2.3, 1.1, -0.7], [-0.9, 3.1, 1.7], [1.3, -1.9, 2.9], [7.1, 5.3, -8.9]])


class Volume(NamedTuple):
    """`box` takes the unit cube to the medium's bounds in the world, if any. The scene's own has no `object`."""

    medium: Medium
    box: np.ndarray | None
    object: int | None
    is_subsurface: bool


def volumes_of(scene: Scene) -> list[Volume]:
    """Returns the scene's own medium, if it has one, and then those of its objects."""
    found = []
    if scene.medium is not None:
        found.append(Volume(scene.medium, _box(scene.medium, None, np.eye(4)), None, False))
    fillings = map_distinct(_medium_within, [item.material for item in scene.objects])
    for index, (item, filling) in enumerate(zip(scene.objects, fillings, strict=True)):
        if item.medium is not None:
            box = _box(item.medium, item.mesh, item.transform)
            if box is not None and np.linalg.matrix_rank(box[:3, :3]) < 3:
                raise InputError(f"objects[{index}] '{item.name}' is flat, so its medium has no room")
            found.append(Volume(item.medium, box, index, False))
        elif filling is not None:
            found.append(Volume(filling[0], None, index, filling[1]))
    return found


def _box(medium: Medium, mesh: Mesh | None, matrix: np.ndarray) -> np.ndarray | None:
    if medium.bounds:
        own = np.eye(4) if medium.transform is None else medium.transform
        return matrix @ own @ _box_between(*np.array(medium.bounds))
    return matrix @ box_around(mesh) if medium.density is not None and mesh is not None else None


def _box_between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return transform(translate=low) @ np.diag([*(high - low), 1])


def box_around(mesh: Mesh) -> np.ndarray:
    return _box_between(mesh.positions.min(axis=0), mesh.positions.max(axis=0))


def _in_own_box(mesh: Mesh) -> np.ndarray:
    """Returns the mesh's positions, scaled so that its box runs from -1 to 1."""
    low, high = mesh.positions.min(axis=0), mesh.positions.max(axis=0)
    return (2 * mesh.positions - low - high) / np.maximum(high - low, 1e-30)


def is_ellipsoid(mesh: Mesh) -> bool:
    return bool(np.allclose(np.linalg.norm(_in_own_box(mesh), axis=1), 1, atol=0.05))


def is_box(mesh: Mesh) -> bool:
    corners = _in_own_box(mesh)[mesh.triangles]
    return bool(
        (np.abs(corners.mean(axis=1)).max(axis=1) > 0.999).all() and np.ptp(mesh.positions, axis=0).all()
    )


def without_media(scene: Scene) -> Scene:
    """Subsurface materials become diffuse ones. Objects keep their numbers."""

    complete = with_defaults(scene)[0]
    objects = [
        item.replace(material=item.material and item.material.without_medium(), medium=None)
        for item in complete.objects
    ]
    return scene.replace(objects=objects, medium=None, environment=complete.environment or 0)


def _medium_within(material: Any) -> tuple[Medium, bool] | None:
    """Returns the medium with which a material fills its object, and whether that is a subsurface one."""
    for part in material.parts if material else ():
        if part.has_subsurface:
            color, anisotropy = part.subsurface_look
            albedo = single_scattering_albedo(np.clip(np.resize(typical(color), 3), 0, 1)).clip(0, 1)
            albedo, length = similar_albedo(albedo, anisotropy).clip(0, 1), part.mean_free_path
            return Medium(
                absorption=(1 - albedo) / length, scattering=albedo / length, anisotropy=anisotropy
            ), True
    medium = material and material.interior_medium
    return (medium, False) if medium else None


def open_objects(scene: Scene, indices: list[int]) -> list[int]:
    """Returns those of the objects whose meshes have holes, unless they close each other's.

    By Stokes's theorem the edges of a closed surface cancel in any line integral, even where a seam is not welded.
    """
    meshes = [scene.objects[index].mesh for index in indices]
    holed = [
        index for index, closed in zip(indices, map_distinct(is_closed, meshes), strict=True) if not closed
    ]
    parts = [(scene.objects[index].mesh, scene.objects[index].transform) for index in holed]
    return [] if len(parts) > 1 and _is_closed(parts) else holed


def is_closed(mesh: Mesh) -> bool:
    return isinstance(mesh, ExactSphere) or _is_closed([(mesh, np.eye(4))])


def _is_closed(parts: list[tuple[Mesh, np.ndarray]]) -> bool:
    places = [transform_points(matrix, mesh.positions) for mesh, matrix in parts]
    low, high = (
        np.min([p.min(axis=0) for p in places], axis=0),
        np.max([p.max(axis=0) for p in places], axis=0),
    )
    total = np.zeros(len(_PROBES))
    for (mesh, matrix), points in zip(parts, places, strict=True):
        phases = (points - low) / ((high - low).max() or 1) @ _PROBES.T
        for probe, phase in enumerate(phases.T):
            first, second = np.sin(phase)[mesh.triangles], np.cos(phases[:, probe - 1])[mesh.triangles]
            around = first * (np.roll(second, -1, axis=1) - np.roll(second, 1, axis=1))
            total[probe] += around.sum() * np.sign(np.linalg.det(matrix[:3, :3]))
    return bool(np.abs(total).max() < 1e-4)


def is_sealed(item: Object) -> bool:
    """Tells whether no shadow ray can leave the object."""
    material = item.material
    has_alpha = item.mesh.colors is not None and item.mesh.colors.shape[1] == 4
    return material is not None and material.opacity == 1 and not (has_alpha or material.has("thin_walled"))


def _has_two_bulks(material: Any) -> bool:
    return any(
        isinstance(part, OpenPBR) and part.is_solid and part.shows_subsurface and part.subsurface_radius > 0
        for part in (material.parts if material else ())
    )


def volume_warnings(scene: Scene) -> Iterator[str]:
    if any(map_distinct(_has_two_bulks, [item.material for item in scene.objects])):
        yield (
            "an OpenPBR material has both transmission and subsurface scattering; its glass fills the object, so the "
            "subsurface part is diffuse reflection of subsurface_color"
        )
    if not (volumes := volumes_of(scene)):
        return
    held = [volume for volume in volumes if volume.object is not None]

    def names(indices: Any) -> str:
        return some_names(scene.objects[index].name or f"objects[{index}]" for index in indices)

    if holed := open_objects(scene, [volume.object or 0 for volume in held]):
        yield (
            f"the mesh around a medium or of a subsurface material is not closed ({names(holed)}), "
            "so the medium goes on without end behind it"
        )
    if inverted := _inside_out(scene, sorted({volume.object or 0 for volume in held} - set(holed))):
        yield f"the mesh around a medium or of a subsurface material faces inward ({names(inverted)}); reverse it"
    if cut := [volume.object for volume in held if _cuts_its_vdb(scene.objects[volume.object or 0])]:
        yield (
            f"an OpenVDB grid reaches beyond its object's mesh ({names(cut)}), and only what lies within shows; "
            "enlarge the mesh, give the medium bounds, or make it the scene's"
        )
    medium = scene.medium
    is_lit_from_afar = any(light.is_distant for light in scene.lights) or (
        scene.environment is not None and scene.environment.radiance.any()
    )
    if medium is not None and not medium.bounds and medium.extinction.any() and is_lit_from_afar:
        yield "the scene's medium has no end, so no light of the sky or the sun gets through it; give it bounds"
    low, high = object_bounds(Scene([scene.objects[volume.object or 0] for volume in held]))
    if deep := [
        v.object for v, size in zip(held, (high - low).max(axis=1), strict=True) if _is_deep(v.medium, size)
    ]:
        yield (
            f"a medium is so dense and white ({names(deep)}) that paths may scatter over {LONG_WALK:,} times; "
            "the light of those is found rarely, so it may be about 1% too dark"
        )


def _cuts_its_vdb(item: Object) -> bool:
    """Such a grid lies where its file says, which the user may not know."""
    medium = item.medium
    if medium is None or ".vdb" not in (file.suffix.lower() for file in origin_of([medium.density]).files):
        return False
    box = _box(medium, item.mesh, np.eye(4))
    assert box is not None
    centre, reach = box[:3] @ [0.5, 0.5, 0.5, 1], 0.99 * np.abs(box[:3, :3]).sum(axis=1) / 2
    low, high = item.mesh.positions.min(axis=0), item.mesh.positions.max(axis=0)
    return bool(((centre - reach < low) | (centre + reach > high)).any())


def _inside_out(scene: Scene, indices: list[int]) -> list[int]:
    """An opaque room may well face inward, so only objects that admit light count."""
    clear = [
        index for index in indices if (material := scene.objects[index].material) and material.admits_light
    ]
    return list(compress(clear, map_distinct(faces_inward, [scene.objects[index].mesh for index in clear])))


def faces_inward(mesh: Mesh) -> bool:
    if isinstance(mesh, ExactSphere):
        return mesh.inward
    a, b, c = (mesh.positions - mesh.positions[0])[mesh.triangles.T]
    return bool((a * np.cross(b, c)).sum() < 0)


def _is_deep(medium: Medium, size: float) -> bool:
    scattering = np.array(medium.scattering)
    survives = scattering > LONG_WALK * np.array(medium.absorption)
    mean = 1 if medium.density is None else float(medium.density.mean())
    return bool(
        (survives & (scattering * mean * size * np.sqrt(1 - medium.anisotropy) > 4 * LONG_WALK**0.5)).any()
    )
