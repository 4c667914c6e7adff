"""The lean kernels that users get give the pictures of the wide ones that most tests share."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support import presets
from tests.support.scenes import BOX, QUAD, assert_mostly_close, place

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.exact_kernels]
NOISE = pt.Texture(np.random.default_rng(0).uniform(0.4, 0.9, (4, 4, 3)))
# Between them they have each feature without most of the others.
MATERIALS = {
    "plastic": [pt.Plastic(0.4, roughness=0.3, distribution="beckmann", opacity=0.7), pt.Unlit(0.3)],
    "phong": [pt.Phong(NOISE), pt.BlinnPhong(bump_map=NOISE, bump_scale=0.1)],
    "disney": [pt.Disney(transmission=0.5, clearcoat=1), pt.CookTorrance(energy_preserving=True)],
}


@pytest.mark.parametrize("materials", MATERIALS.values(), ids=MATERIALS)
def test_a_preset_changes_no_pixel(materials, monkeypatch):
    objects = [
        place(BOX, material, translate=(x, 0, 0), scale=0.8)
        for x, material in zip((-1, 1), materials, strict=True)
    ]
    scene = pt.Scene(
        [*objects, place(QUAD, pt.Lambert(0.5), translate=(0, 0, -1), scale=9)],
        lights=[pt.PointLight((1, 2, 3), intensity=9, radius=0.3)],
        environment=0.2,
        cameras=[pt.Camera((0, 1, 4))],
    )
    options = {"size": (24, 16), "spp": 8, "pilot": False}
    lean = pt.render(scene, **options)
    presets.install(monkeypatch)
    assert lean.rgb.min() > 0
    assert_mostly_close(pt.render(scene, **options).rgb, lean.rgb, 0.99, rtol=1e-4)
