"""A medium has alpha against a clear background, and so has a matte."""

import numpy as np
import pytest

import pathtracer as pt
from tests.staging.test_cryptomatte import GREEN, OPTIONS, assert_adds_up, coverage
from tests.support.scenes import BOX, place, probe

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.media]
SMOKE = pt.Medium(absorption=1)


@pytest.mark.parametrize("name", ["smoke", "atmosphere"])
def test_a_medium_covers_what_it_hides_of_the_background(name):
    scene = pt.Scene([GREEN], cameras=[probe(distance=5, height=4)], environment=0)
    if name == "smoke":
        box = place(BOX, pt.Lambert(0, opacity=0), scale=(9, 9, 1), translate=(0, 0, 1.5))
        scene = scene.replace(objects=[GREEN, box.replace(medium=SMOKE, name=name)])
    else:
        scene = scene.replace(medium=SMOKE.replace(bounds=((-9, -9, 1), (9, 9, 2))))
    image = pt.render(scene, spp=64, **OPTIONS)
    assert_adds_up(image)
    assert name in image.metadata["cryptomatte"]["CryptoObject"]
    assert coverage(image, "green")[8, 11] == 1
    # Of 2,048 samples, each at worst all or nothing.
    assert coverage(image, name)[:, :2].mean() == pytest.approx(1 - np.exp(-1), abs=4 * 0.5 / 2048**0.5)
