"""Splats, connections and merging in media, against path tracing."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.media import filled
from tests.support.scenes import BOX, MIRROR, QUAD, place
from tests.support.techniques import assert_all_mixes_agree, room

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.media]
FOG = pt.Medium(scattering=(0.4, 0.6, 0.9), absorption=0.1, anisotropy=0.4)
AROUND, ON_FLOOR = {"scale": (1.5, 1.2, 1.7)}, {"translate": (-0.1, 0.3, -0.55)}
BALL = place(pt.shapes.sphere(exact=True), pt.Glass(), scale=0.35, **ON_FLOOR)
LEAF = place(QUAD, pt.Mix([MIRROR, pt.DiffuseTransmission()], 0.5), scale=0.6, translate=(0.5, 0.4, -0.2))
SCENES = {
    "fog": room(BALL, filled(FOG, **AROUND)),
    "a lamp in fog": room(medium=FOG, lamps=(), lights=[pt.PointLight((-0.4, 0.2, 0.3), radius=0.2)]),
    "in glass": room(BALL.replace(medium=FOG.replace(scattering=3))),
    "a grid": room(
        filled(FOG.replace(density=0.3 + 2 * np.random.default_rng(0).random((4, 4, 4))), **AROUND)
    ),
    "wax and a mix": room(place(BOX, "wax", scale=0.6, **ON_FLOOR), LEAF),
}


@pytest.mark.parametrize("name", SCENES)
def test_each_technique_and_all_together_agree_with_path_tracing(monkeypatch, name):
    assert_all_mixes_agree(monkeypatch, SCENES[name], tolerance=0.03, max_bounces=12)
