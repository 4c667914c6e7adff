"""The automatic camera."""

import itertools

import numpy as np

import pathtracer as pt
from pathtracer.options.resolve import choose_camera
from pathtracer.scene.transform import transform


def test_a_medium_that_is_alone_is_framed():
    matrix = transform(translate=(50, 0, -20), rotate=(0, 30, 0))
    cloud = pt.Medium(scattering=1, bounds=((0, 0, 0), (4, 2, 1)), transform=matrix)
    camera = choose_camera(pt.Scene(medium=cloud), None, (100, 100))
    corners = np.array(list(itertools.product((0, 4), (0, 2), (0, 1), [1]))) @ matrix[:3].T
    pixels = camera.project(corners, (100, 100))
    assert pixels.min() > 0 and pixels.max() < 100 and np.ptp(pixels[:, 0]) > 60
