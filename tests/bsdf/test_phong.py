import numpy as np
import pytest

from pathtracer.scene.materials import BlinnPhong, Phong
from tests.bsdf.probe import Probe
from tests.support.reference_bsdfs import direction

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("n", [1, 30, 400])
def test_the_published_formulas(n):
    view, random = direction(0.6, 1), np.random.default_rng(0)
    lights = np.array([direction(*pair) for pair in random.uniform((0.3, 3.6), (0.9, 4.6), (200, 2))])
    halves = (view + lights) / np.linalg.norm(view + lights, axis=1, keepdims=True)
    lobes = {
        Phong: (n + 2) / (2 * np.pi) * np.maximum(lights @ (view * (-1, -1, 1)), 0) ** n,
        BlinnPhong: (n + 2) * (n + 4) / (8 * np.pi * (2 ** (-n / 2) + n)) * halves[:, 2] ** n,
    }
    for model, lobe in lobes.items():
        value = Probe(model(0.3, specular_color=0.6, shininess=n)).evaluate(view, lights).value[:, 0]
        assert value == pytest.approx((0.3 / np.pi + 0.6 * lobe) * lights[:, 2], rel=5e-4)


@pytest.mark.parametrize("model", [Phong, BlinnPhong])
@pytest.mark.parametrize("n", [1, 30, 400])
def test_all_is_reflected_head_on_and_less_from_aside(model, n):
    probe = Probe(model(0, specular_color=1, shininess=n))
    albedos = [probe.albedo(cosine, alpha=n**-0.5)[0] for cosine in (1, 0.7, 0.2)]
    assert albedos[0] == pytest.approx(1, abs=2e-3)
    assert albedos == sorted(albedos, reverse=True)
