"""Karis, High-Quality Temporal Supersampling (2014): jittered frames, joined to a history that follows the camera.

Where the image moves, the history is clamped to the colours around the pixel, and a new frame counts for at least a
tenth. With a still camera the result is the plain mean of the frames.
"""

import numpy as np
from scipy import ndimage
from scipy.stats import qmc

from pathtracer.scene.camera import Camera

_LEAST_WEIGHT = 0.1


def jitters(count: int) -> np.ndarray:
    """Gives Halton's points in bases 2 and 3, less their mean so that a few frames do not shift the picture."""
    points = qmc.Halton(2, scramble=False).random(count + 1)[1:]
    return points - points.mean(axis=0)


def camera_path(previous: Camera, camera: Camera, count: int) -> list[Camera]:
    """Gives `count` cameras in even steps from `previous` to `camera`."""
    names = ("position", "target", "up", "fov", "height")
    ends = {name: np.array([getattr(previous, name), getattr(camera, name)]) for name in names}
    fractions = np.linspace(0, 1, count)[:-1]
    return [
        camera.replace(**{k: (a + t * (b - a)).tolist() for k, (a, b) in ends.items()}) for t in fractions
    ] + [camera]


class History:
    def __init__(self, first: np.ndarray) -> None:
        self.frame = first
        self._counts = np.ones((*first.shape[:2], 1), np.float32)

    def add(self, frame: np.ndarray, motion: np.ndarray | None, depth: np.ndarray | None) -> None:
        """Blends in a frame. If the camera has moved, `motion` leads from its pixels to the last frame's."""
        if motion is not None and depth is not None:
            self._reproject(_nearest_motion(motion, depth))
            low, high = (take(frame, (3, 3, 1)) for take in (ndimage.minimum_filter, ndimage.maximum_filter))
            self.frame = self.frame.clip(low, high)
            self._counts = np.minimum(self._counts, 1 / _LEAST_WEIGHT - 1)
        self._counts += 1
        self.frame = self.frame + (frame - self.frame) / self._counts

    def _reproject(self, motion: np.ndarray) -> None:
        """Moves the history by cubic splines, since a bilinear lookup would blur it more with every frame."""
        places = np.indices(motion.shape[:2]) + np.nan_to_num(np.moveaxis(motion[..., ::-1], 2, 0), nan=-1e9)
        ends = np.reshape(motion.shape[:2], (2, 1, 1)) - 0.5
        was_seen = ((places >= -0.5) & (places <= ends)).all(axis=0)
        places = places.clip(0, ends - 0.5)
        planes = [
            ndimage.map_coordinates(plane, places, mode="nearest") for plane in np.moveaxis(self.frame, 2, 0)
        ]
        counts = ndimage.map_coordinates(self._counts[..., 0], places, order=0, mode="nearest")
        self.frame = np.dstack(planes)
        self._counts = (counts * was_seen)[..., None]


def _nearest_motion(motion: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Gives each pixel the motion of the nearest of the 3x3 around it, so that an edge moves with what is in front."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(depth, 1, constant_values=np.inf), (3, 3))
    nearest = np.where(
        np.isfinite(around.min(axis=(2, 3))), around.reshape(*depth.shape, 9).argmin(axis=2), 4
    )
    rows, columns = np.indices(depth.shape) + np.array(np.divmod(nearest, 3)) - 1
    return motion[rows, columns]
