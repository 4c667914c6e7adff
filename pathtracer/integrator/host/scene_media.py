"""Packs a scene's media for the path tracer, and finds those around a camera."""

import numpy as np

from pathtracer.analysis.bounds import object_bounds
from pathtracer.analysis.solids import MAX_DEPTH, is_tracked, objects_around
from pathtracer.analysis.volumes import is_sealed, open_objects, volumes_of
from pathtracer.media.pack import MediumPacker
from pathtracer.packed.features import MediaFeatures
from pathtracer.packed.pack import Surfaces
from pathtracer.scene.scene import Scene


class SceneMedia:
    def __init__(self, scene: Scene, surfaces: Surfaces) -> None:
        self._scene, self._addresses = scene, surfaces.objects["medium"]
        self.features = MediaFeatures()
        self.voxels = np.zeros(1, np.float32)
        self.emits = False
        if not (volumes := volumes_of(scene)):
            return
        packer = MediumPacker(surfaces.heap, surfaces.origin)
        self._outermost = packer.vacuum
        self._addresses[[is_tracked(item) for item in scene.objects]] = packer.vacuum
        held = [volume.object for volume in volumes if volume.object is not None]
        lit = _reached_by_light(scene, held)
        for volume in volumes:
            if volume.object is None:
                self._outermost = packer.add(volume)
            else:
                self._addresses[volume.object] = packer.add(volume, volume.object in lit)
        self._around = [
            volume.object for volume in volumes if volume.object is not None and not volume.is_subsurface
        ]
        self._around += np.flatnonzero(self._addresses == packer.vacuum).tolist()
        self.voxels = packer.voxels()
        self.emits = any(volume.medium.emits for volume in volumes)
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

    def set_around(self, job: np.ndarray, point: tuple[float, float, float] | None) -> None:
        """Paths start there, or else in the scene's own medium."""
        if self.features.present:
            around = (
                objects_around(self._scene, sorted(set(self._around)), point)[-MAX_DEPTH:] if point else []
            )
            job["medium_count"] = len(around)
            job["media"][: len(around) + 1] = self._outermost, *self._addresses[around]


def _reached_by_light(scene: Scene, held: list[int]) -> set[int]:
    """The objects from within which a shadow ray may get to a light."""
    sealed = [index for index in held if is_sealed(scene.objects[index])]
    lit = set(held) - set(sealed)
    lit.update(open_objects(scene, [index for index in sealed if scene.objects[index].medium is not None]))
    low, high = object_bounds(scene)
    glows = np.array([bool(item.material and item.material.emits) for item in scene.objects], bool)
    records = [light.record(np.zeros(3)) for light in scene.lights if not light.is_distant]
    lows = np.vstack([low[glows], *(record["position"] - record["radius"] for record in records)])
    highs = np.vstack([high[glows], *(record["position"] + record["radius"] for record in records)])
    lit.update(index for index in sealed if ((lows <= high[index]) & (highs >= low[index])).all(axis=1).any())
    return lit
