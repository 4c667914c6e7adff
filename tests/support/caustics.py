"""Scenes whose light comes by way of a mirror or glass."""

import math

import pathtracer as pt
from tests.support.scenes import MIRROR, QUAD, glow, place, probe, wall


def in_mirror(light, environment=0, material=MIRROR):
    """A mirror at x = -1 faces +X. The floor below the camera has the image of (x, y, z) at (-2 - x, y, z)."""
    mirror = place(QUAD, material, rotate=(0, 90, 0), translate=(-1, 0, 1.5), scale=2)
    return wall(
        pt.Lambert(0.5), lights=[light], others=[mirror], environment=environment, camera=probe(0, 0.1, 0.1)
    )


SPOT = pt.SpotLight((0, 0, 3), direction=(-2, 0, -3), intensity=40, inner_angle=10, outer_angle=15)
SPOT_RADIANCE = 0.5 / math.pi * 40 * 3 / 13**1.5


def ball_under_lamp(ball, side=1.5):
    lamp = place(QUAD, glow(8 / side**2), scale=side, rotate=(180, 0, 0), translate=(0.5, 0, 3))
    return wall(
        pt.Lambert(0.5),
        others=[lamp, place(ball, pt.Glass(), scale=0.5, translate=(0, 0, 0.8))],
        camera=pt.Camera((0, -4, 2), target=(0, 0, 0.3), up=(0, 0, 1), fov=30),
    )
