"""pbrt's layered materials, against photons that are followed through the layers."""

import numpy as np
import pytest
from scipy import stats

import pathtracer as pt
from tests.support.reference_coats import photons
from tests.support.scenes import FALSE_ALARM, mean_and_error, probe, small, wall

pytestmark = pytest.mark.usefixtures("device")
METAL = {"eta": (0.2, 0.9, 1.1), "k": (3.9, 2.4, 2.2), "thickness": 0.05, "max_depth": 10}
PAINT = {"base_color": (1, 0.6, 0.1), "masking": "correlated"}
MATERIALS = {
    "smooth paint": pt.Plastic(**PAINT, thickness=0.01, max_depth=10),
    "rough paint": pt.Plastic(**PAINT, roughness=0.7, thickness=0.2, max_depth=3, ior=1.7),
    "smooth on smooth": pt.CoatedConductor(**METAL),
    "smooth on rough": pt.CoatedConductor(**METAL, metal_roughness=0.5),
    "rough on smooth": pt.CoatedConductor(**METAL, roughness=0.5),
    "rough on rough": pt.CoatedConductor(**METAL, roughness=0.4, metal_roughness=0.35, ior=1.8),
}


def toward(degrees):
    return np.array([np.sin(np.radians(degrees)), 0, np.cos(np.radians(degrees))])


@pytest.mark.parametrize("name", MATERIALS)
@pytest.mark.parametrize("view", [20, 70])
def test_the_light_of_a_wide_sun_from_any_side(name, view):
    material = MATERIALS[name]
    directions, weights = photons(material, toward(view))
    for sun, angle in (-view, 30), (-view + 30, 40), (40, 80):
        seen = weights * (directions @ toward(sun) > np.cos(np.radians(angle / 2)))[:, None]
        light = pt.DirectionalLight(
            -toward(sun), angle=angle, intensity=np.pi * np.sin(np.radians(angle / 2)) ** 2
        )
        mean, error = mean_and_error(
            small(wall(material, lights=[light], camera=probe(view)), 2048, pilot=False)
        )
        limit = stats.norm.isf(FALSE_ALARM / 6) * np.hypot(error, seen.std(axis=0) / np.sqrt(len(seen)))
        assert (np.abs(mean - seen.mean(axis=0)) <= limit + 0.003 * mean + 1e-6).all(), (
            sun,
            mean,
            seen.mean(axis=0),
        )
        assert limit.max() < 0.012


@pytest.mark.parametrize("name", ["smooth on rough", "rough on rough"])
def test_the_rasterizer_has_the_albedo(name):
    image = pt.rasterize(wall(MATERIALS[name], environment=1, camera=probe(20)), size=(1, 1))
    assert image.rgb[0, 0] == pytest.approx(photons(MATERIALS[name], toward(20))[1].mean(axis=0), rel=0.15)
