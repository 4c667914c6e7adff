import numpy as np
import pytest

import pathtracer as pt
from tests.support.scenes import QUAD, assert_mean, glow, place, probe, small, wall

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("opacity", [0, 0.3])
def test_the_camera_sees_each_glow_in_full(opacity):
    sheets = [
        place(QUAD, glow(z, opacity=opacity, additive_emission=True), translate=(0, 0, z))
        for z in (0.25, 0.5)
    ]
    passes = 1 - opacity
    assert_mean(small(wall(glow(1), others=sheets), 2048), 0.5 + passes * (0.25 + passes))


@pytest.mark.parametrize("strategy", ["mis", "light", "bsdf"])
def test_lamps_shine_through_one_another(strategy):
    """A square of side 2 h at the height h has a form factor of 0.5541."""
    material = glow(1, opacity=0, additive_emission=True)
    lamps = [place(QUAD, material, translate=(0, 0, h), rotate=(180, 0, 0), scale=2 * h) for h in (1, 2)]
    factor = 4 / np.pi / np.sqrt(2) * np.arctan(1 / np.sqrt(2))
    image = small(wall(pt.Lambert(0.5), others=lamps, camera=probe(distance=3)), 2048, strategy=strategy)
    assert_mean(image, 0.5 * 2 * factor)


def test_a_point_light_passes_it():
    sheet = place(QUAD, glow(1e-9, opacity=0, additive_emission=True), translate=(0, 0, 0.5))
    scene = wall(pt.Lambert(1), others=[sheet], lights=[pt.PointLight((0, 0, 2), intensity=4 * np.pi)])
    assert_mean(small(scene, 1024), 1)
