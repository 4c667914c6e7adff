"""Glass with an Abbe number."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.scenes import BOX, QUAD, assert_mean, glow, place, probe, small

pytestmark = [pytest.mark.photons, pytest.mark.usefixtures("device")]


@pytest.mark.parametrize("abbe", [1e5, 5])
def test_white_stays_white(abbe):
    slabs = [place(BOX, pt.Glass(abbe=abbe), scale=(3, 3, 0.1), translate=(0, 0, -z / 4)) for z in range(5)]
    assert_mean(small(pt.Scene(slabs, environment=1, cameras=[probe(30)]), 8192), 1)


def test_a_prism_turns_each_colour_by_snells_law():
    """Rays along -Z leave glass of index 1.5046 + 0.0042 / wavelength^2 by a face at 30 degrees, toward a slit."""

    def index(micrometres):
        return 1.5046 + 0.0042 / micrometres**2

    glass = pt.Glass(ior=index(0.58756), abbe=(index(0.58756) - 1) / (index(0.48613) - index(0.65627)))
    points = BOX.positions * (0.1, 0.1, 0.2)
    points[:, 2] += (points[:, 2] < 0) * points[:, 0] * np.tan(np.radians(30))
    prism = pt.Object(pt.Mesh(points, BOX.triangles), glass)

    def color(micrometres):
        turn = np.arcsin(index(micrometres) / 2) - np.radians(30)
        slit = place(QUAD, glow(1), scale=(0.05, 5, 1), translate=(-100 * np.tan(turn), 0, -100.1))
        scene = pt.Scene([prism, slit], environment=0, cameras=[probe()])
        rgb = small(scene, 1024, max_bounces=2).rgb.mean(axis=(0, 1))
        return (rgb > 0.3 * rgb.max()).tolist()

    red, yellow, green, cyan, blue = [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1]
    assert [color(length) for length in (0.63, 0.572, 0.53, 0.492, 0.45)] == [red, yellow, green, cyan, blue]


def test_gltf_keeps_it(tmp_path):
    pt.save(pt.Scene([pt.Object(BOX, pt.Glass(abbe=40))]), tmp_path / "a.gltf")
    assert '"dispersion":0.5' in (tmp_path / "a.gltf").read_text().replace(" ", "")
    assert pt.load(tmp_path / "a.gltf", strict=True).objects[0].material.abbe == 40
