"""Calibrations of distorted cameras, and OpenCV's own projection for them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import pathtracer as pt

SIZE = (64, 40)
TURN, MOVE = np.array([2.9, 0.3, -0.4]), np.array([0.2, -0.1, 0.3])
POSE = np.column_stack([Rotation.from_rotvec(TURN).as_matrix(), MOVE])


class Calibration(NamedTuple):
    focal_lengths: tuple[float, float]
    distortion: list[float]
    is_fisheye: bool = False

    @property
    def intrinsics(self):
        return np.array([[self.focal_lengths[0], 0, 29.25], [0, self.focal_lengths[1], 21.5], [0, 0, 1]])


LENSES = {
    "barrel": Calibration((42, 39), [-0.3, 0.09, 0.01, -0.006, -0.005]),
    "pincushion": Calibration((30, 33), [0.4, 0.3, -0.02, 0.03, 0.1]),
    "fisheye": Calibration((31, 30), [-0.04, 0.03, -0.01, 0.002], True),
}


def calibrated(name, **fields):
    lens = LENSES[name]
    return pt.Camera.from_opencv(
        lens.intrinsics, POSE, SIZE, distortion=lens.distortion, fisheye=lens.is_fisheye, **fields
    )


def opencv_pixels(opencv, name, points, scale=1):
    """`scale` is that of the image, relative to SIZE."""
    lens, points = LENSES[name], np.array(points, float).reshape(-1, 1, 3)
    project = opencv.fisheye.projectPoints if lens.is_fisheye else opencv.projectPoints
    pixels = project(points, TURN, MOVE, lens.intrinsics, np.array(lens.distortion))[0].reshape(-1, 2)
    return (pixels + 0.5) * scale - 0.5
