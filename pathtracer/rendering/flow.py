"""Finds where each pixel's point is in the next frame or the last, and whether it is seen there."""

from functools import cached_property

import numpy as np

from pathtracer.analysis.copies import Copies
from pathtracer.analysis.reprojection import motion_vectors, pixel_centres, pixel_directions
from pathtracer.options.view import ViewOptions
from pathtracer.scene.scene import Scene
from pathtracer.scene.transform import transform_points

_MARGIN = 1e-4  # A surface within this fraction of a point's distance does not hide the point.


class Flow:
    """The layers of motion toward the next frame if `sign` is 1, and toward the last if it is -1.

    `records` has an AOVS record for each pixel of the window, with positions relative to `origin`.
    """

    def __init__(
        self, records: np.ndarray, origin: np.ndarray, scene: Scene, options: ViewOptions, sign: int
    ) -> None:
        self._time = sign * options.interval
        self._scene, self._options = scene, options
        self._camera = options.motion_camera or (
            options.camera.at(self._time) if self._time else options.camera
        )
        self._positions = records["position"] + origin
        copies = Copies(scene.objects)
        numbers = copies.numbers[records["object_id"]]
        for index in np.unique(numbers).tolist() if self._time else ():
            if index and (item := scene.objects[index - 1]).motion:
                on_it = numbers == index
                points = self._positions[on_it]
                if (mesh := item.motion.deformed(item.mesh, self._time)) is not item.mesh:
                    steps = (mesh.positions - item.mesh.positions)[mesh.triangles[records["triangle"][on_it]]]
                    linear = item.placements(copies.ranks(records["object_id"][on_it] - 1))[:, :3, :3]
                    points += np.einsum("nc,ncj,nij->ni", records["weights"][on_it], steps, linear)
                self._positions[on_it] = transform_points(item.motion.matrix(self._time), points)

    @cached_property
    def vectors(self) -> np.ndarray:
        options = self._options
        return motion_vectors(options.camera, self._camera, options.size, options.window[:2], self._positions)

    @cached_property
    def occluded(self) -> np.ndarray:
        """Is 1 where the point is then behind a surface, or outside the image or the camera's planes, and else 0."""
        from pathtracer.compute.vectors import FAR
        from pathtracer.geometry.ray import NONE
        from pathtracer.integrator.probes.queries import RAY
        from pathtracer.packed.features import LightFeatures
        from pathtracer.packed.pack import pack_surfaces
        from pathtracer.packed.pack_bvh import with_bvh
        from pathtracer.rendering.casting import cast

        options, camera = self._options, self._camera
        places = pixel_centres(options.window[:2], self.vectors.shape[:2]) + self.vectors
        if camera.projection == "equirectangular":
            places[..., 0] %= options.size[0]
        seen = ((places >= 0) & (places <= options.size)).all(axis=2)
        directions = pixel_directions(camera, options.size, places[None, seen])[0]
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)  # Each direction spans one unit of depth.
        points = self._positions[seen]
        is_sky = np.isinf(points[:, :1])
        offsets = np.where(is_sky, 0, points - camera.position)
        depths = (offsets * directions).sum(axis=1, keepdims=True) / lengths**2
        starts = camera.position + (offsets - directions * depths) * (camera.projection == "orthographic")
        is_within = is_sky | ((depths >= camera.near) & (depths <= (camera.far or np.inf)))
        depths = np.where(is_sky, camera.far or FAR, depths * (1 - _MARGIN))
        packed = with_bvh(pack_surfaces(self._scene.at(self._time) if self._time else self._scene))
        rays = np.zeros(len(points), RAY)
        rays["origin"] = starts + directions * camera.near - packed.surfaces.origin
        rays["direction"] = directions / lengths
        rays["far"] = ((depths - camera.near) * lengths).clip(0, FAR)[:, 0]
        seen[seen] = is_within[:, 0] & (
            cast(packed.upload(LightFeatures(), np.zeros(0, np.float32)), rays, True, True)["slot"] == NONE
        )
        return (~seen).astype(np.float32)
