"""Packs the solids and the media of a scene, and finds those that paths start within."""

import functools
import math
import weakref
from typing import Any

import numpy as np

from pathtracer.analysis.bounds import object_bounds, overlap, world_bounds
from pathtracer.analysis.solids import MAX_DEPTH, is_tracked, objects_around, solid_of
from pathtracer.analysis.sweep import Sweep
from pathtracer.analysis.volumes import Volume, box_around, faces_inward, is_sealed, open_objects, volumes_of
from pathtracer.compute.arrays import upload
from pathtracer.integrator.core.interior import CLOSED, INTERIOR, INWARD, SUBSURFACE
from pathtracer.lights.glow import Glow
from pathtracer.media.pack import MediumPacker
from pathtracer.packed.features import MediaFeatures
from pathtracer.packed.layout import HIDDEN, SHADOWLESS
from pathtracer.packed.pack import Surfaces
from pathtracer.scene.scene import Scene
from pathtracer.scene.transform import box_corners, transform, transform_points

_SPHERE_MARGIN = 0.1  # An exact sphere lies within this fraction of its size from its triangles.


class SceneInteriors:
    """Gives each object its INTERIOR record. `sweeps` are those of the `SweptScene`, if anything moves."""

    def __init__(self, scene: Scene, surfaces: Surfaces, sweeps: dict[int, Sweep]) -> None:
        self._scene, self._surfaces, self._sweeps = scene, surfaces, sweeps
        volumes, objects = volumes_of(scene), surfaces.objects
        _, firsts, kinds = np.unique(objects["material"], return_index=True, return_inverse=True)
        kinds_of_solid = [kind for kind, index in enumerate(firsts) if is_tracked(scene.objects[index])]
        is_solid = np.isin(kinds, kinds_of_solid)
        self._records = records = np.zeros(len(objects), INTERIOR)
        objects["interior"] = surfaces.heap.add(records) + np.arange(len(records)) * (INTERIOR.itemsize // 4)
        records["material"], records["flags"] = objects["material"] * is_solid, objects["flags"]
        solids = np.zeros((len(firsts), 4))
        for kind in kinds_of_solid:
            solids[kind, 0], solids[kind, 1:] = solid_of(surfaces.materials[firsts[kind]])
        records["ior"], records["absorption"] = solids[kinds, 0], solids[kinds, 1:]

        self.features, self.medium, self.voxels = MediaFeatures(), 0, np.zeros(1, np.float32)
        self.glows: list[Glow] = []
        self.has_volumes, self.emits = bool(volumes), any(volume.medium.emits for volume in volumes)
        # The camera's rays keep track of a hidden solid as they do of a medium's boundary.
        if volumes or (records["flags"][is_solid] & HIDDEN).any():
            self._pack_media(volumes, is_solid)
        self._holders = np.flatnonzero(
            is_solid | (records["medium"] != 0) & (records["flags"] & SUBSURFACE == 0)
        )
        # A cycle would keep the scene's arrays until Python's next full collection, which may be many frames away.
        this = weakref.proxy(self)
        self.around = functools.lru_cache(4)(functools.partial(SceneInteriors._around, this))
        self._is_crossed = functools.lru_cache(4)(functools.partial(SceneInteriors._find_crossing, this))

    def _pack_media(self, volumes: list[Volume], is_solid: np.ndarray) -> None:
        scene, surfaces, records = self._scene, self._surfaces, self._records
        packer = MediumPacker(surfaces.heap, surfaces.origin)
        self.medium = records["medium"][is_solid] = packer.vacuum
        lit = self._reached_by_light([volume.object for volume in volumes if volume.object is not None])
        for volume in volumes:
            box = self._box_as_light(volume) if volume.medium.emits else None
            if (index := volume.object) is None:
                address = self.medium = packer.add(volume, is_light=box is not None)
            else:
                motion, matrix = int(surfaces.objects["motion"][index]), scene.objects[index].transform
                address = packer.add(volume, index in lit, motion, matrix, box is not None)
                records["medium"][index] = address
                records["flags"][index] |= SUBSURFACE * volume.is_subsurface
            if box is not None:
                box = transform(translate=-surfaces.origin) @ box
                self.glows.append(Glow(volume.medium, address, packer.records[address], box))
        self.voxels = packer.voxels()
        scales = [
            scale for each in volumes for scale in (each.medium.emission_scale, each.medium.scattering_scale)
        ]
        self.features = MediaFeatures(
            present=True,
            grids=len(self.voxels) > 0,
            scaled_grids=any(scale is not None for scale in scales),
            subsurface=any(volume.is_subsurface for volume in volumes),
            lit=scene.medium is not None or bool(lit),
        )

    def _box_as_light(self, volume: Volume) -> np.ndarray | None:
        """Returns a box around a medium that glows, or None if it is not to be sampled as a light."""
        box, index = volume.box, volume.object
        if index is not None:
            item = self._scene.objects[index]
            is_plain = index not in self._sweeps and not self._records["flags"][index] & SHADOWLESS
            if not is_plain or open_objects(self._scene, [index]) or faces_inward(item.mesh):
                return None
            if box is None:
                margin = 1 + _SPHERE_MARGIN * (self._surfaces.radii[index] != 0)
                box = item.transform @ transform(scale=margin) @ box_around(item.mesh)
        # Most of a scene lies within a large even glow, whose samples would only be taken from the other lights.
        is_large = (
            volume.medium.density is None and box is not None and 3 * np.linalg.norm(box[:3, :3]) > self._size
        )
        return None if is_large else box

    @functools.cached_property
    def _size(self) -> float:
        return math.dist(*world_bounds(self._scene))

    def _reached_by_light(self, filled: list[int]) -> set[int]:
        """Returns those of the objects from within which a shadow ray may get to a light."""
        scene = self._scene
        sealed = [index for index in filled if is_sealed(scene.objects[index])]
        holed = open_objects(scene, [index for index in sealed if scene.objects[index].holds_medium])
        return (set(filled) - set(sealed)).union(holed, filter(self._may_hold_lamp, sealed))

    @functools.cached_property
    def _boxes(self) -> np.ndarray:
        """Gives the low and the high corner around each object and then each light, for all of the shutter."""
        places = np.array([getattr(light, "position", [np.nan] * 3) for light in self._scene.lights]).reshape(
            -1, 3
        )
        radii = np.array([getattr(light, "bounding_radius", 0) for light in self._scene.lights])[:, None]
        boxes = np.hstack([object_bounds(self._scene), [places - radii, places + radii]]).swapaxes(0, 1)
        for index, sweep in self._sweeps.items():
            boxes[index] = (
                np.minimum(boxes[index, 0], sweep.bounds[0]),
                np.maximum(boxes[index, 1], sweep.bounds[1]),
            )
        return boxes

    @functools.cached_property
    def _lamp_boxes(self) -> np.ndarray:
        return self._boxes[np.append(self._surfaces.emits, np.ones(len(self._scene.lights), bool))]

    def _may_hold_lamp(self, index: int) -> bool:
        return bool(overlap(self._lamp_boxes, self._boxes[index]).any())

    @functools.cached_property
    def may_hold_light_paths(self) -> bool:
        """Tells whether a light path may start within something. Only a lamp within a solid can send one there."""
        return any(self.has_volumes or self._may_hold_lamp(index) for index in self._holders.tolist())

    @functools.cached_property
    def open_media(self) -> list[int]:
        """Lists the objects that hold a medium in a mesh that is not closed."""
        filled = [index for index in self._holders.tolist() if self._scene.objects[index].holds_medium]
        return [index for index in filled if open_objects(self._scene, [index])]

    @functools.cached_property
    def has_open_solids(self) -> bool:
        """Tells whether a solid that absorbs has a mesh that is not closed."""
        absorbing = self._holders[self._records["absorption"][self._holders].any(axis=1)]
        return any(open_objects(self._scene, [index]) for index in absorbing.tolist())

    def may_hold(self, index: int) -> bool:
        """Tells whether some of that object may lie within a solid or a medium. A room's walls lie in its own."""
        is_room = index in self._holders and faces_inward(self._scene.objects[index].mesh)
        others = self._holders[(self._holders != index) | is_room]
        return len(others) > 0 and bool(overlap(self._boxes[others], self._boxes[index]).any())

    def _around(self, point: tuple[float, float, float]) -> np.ndarray:
        """Returns the addresses of the interiors around that point, the outermost first."""
        around = objects_around(self._scene, self._holders.tolist(), point) if len(self._holders) else []
        return self._surfaces.objects["interior"][around[-MAX_DEPTH:]]

    def differ_among(self, points: np.ndarray, axes: np.ndarray) -> bool:
        """Tells whether a boundary may ever pass through the box around those points, whose edges follow the `axes`."""
        return len(self._holders) > 0 and self._is_crossed(points.tobytes(), axes.tobytes())

    def _find_crossing(self, point_bytes: bytes, axis_bytes: bytes) -> bool:
        points, axes = (np.frombuffer(each).reshape(-1, 3) for each in (point_bytes, axis_bytes))
        region = _box_around(points @ axes.T)
        for index in self._holders[
            overlap(self._boxes[self._holders], _box_around(box_corners(region) @ axes))
        ]:
            if index in self._sweeps:
                return True
            if (region[0] < region[1]).any():
                item = self._scene.objects[index]
                corners = (transform_points(item.transform, item.mesh.positions) @ axes.T)[
                    item.mesh.triangles
                ]
                margin = _SPHERE_MARGIN * abs(self._surfaces.radii[index])
                if overlap(_box_around(corners), region + np.array([[-margin], [margin]])).any():
                    return True
        return False

    @functools.cached_property
    def heap_for_probes(self) -> Any:
        """Uploads the scene's heap with the interiors marked that a probe can count. Most scenes never need this."""
        marks: dict[tuple[int, int], int] = {}
        for index in self._holders.tolist():
            mesh, material = self._scene.objects[index].mesh, self._surfaces.materials[index]
            if (key := (id(mesh), id(material))) not in marks:
                is_inward = faces_inward(mesh)
                is_closed = not open_objects(self._scene, [index]) and not (
                    is_inward and material.admits_light
                )
                marks[key] = is_closed * (CLOSED + INWARD * is_inward)
            self._records["flags"][index] |= marks[key]
        return upload(self._surfaces.heap.words())


def _box_around(points: np.ndarray) -> np.ndarray:
    return np.stack([points.min(axis=-2), points.max(axis=-2)], axis=-2)
