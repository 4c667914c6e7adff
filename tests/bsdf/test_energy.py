"""Directional albedo: as published for the faithful models, and 1 where energy is preserved."""

import itertools

import numpy as np
import pytest

from pathtracer.bsdf import kulla_conty
from pathtracer.bsdf.types import DISTRIBUTIONS, MASKINGS
from pathtracer.scene.materials import CookTorrance, Disney, Lambert
from tests.bsdf.probe import Probe
from tests.support.reference_bsdfs import direction, specular_albedo

pytestmark = pytest.mark.usefixtures("device")

FORMS = list(itertools.product(DISTRIBUTIONS, MASKINGS))
# White, by metallic and roughness, at cosines of 1, 0.5 and 0.1. Integrated in float64 from the formulas of
# glTF's Appendix B, LearnOpenGL's shader and Burley's `disney.brdf`, in that order.
ALBEDOS = {
    (0, 0.1): [(1.00, 1.03, 1.53), (1.00, 1.01, 1.05), (1.02, 1.04, 1.35)],
    (0, 0.5): [(1.00, 1.01, 1.11), (0.99, 0.99, 1.00), (1.04, 1.06, 1.18)],
    (0, 1.0): [(0.97, 0.98, 0.99), (0.97, 0.97, 0.98), (1.05, 1.08, 1.42)],
    (1, 0.1): [(1.00, 1.00, 0.99), (1.00, 0.75, 0.18), (1.00, 1.00, 0.99)],
    (1, 0.5): [(0.92, 0.86, 0.89), (0.86, 0.59, 0.36), (0.92, 0.86, 0.85)],
    (1, 1.0): [(0.31, 0.45, 0.76), (0.31, 0.41, 0.56), (0.31, 0.41, 0.56)],
}


@pytest.mark.parametrize(("metallic", "roughness"), ALBEDOS)
def test_published_models_have_their_known_albedo(metallic, roughness):
    models = [CookTorrance(), CookTorrance(masking="schlick-direct"), Disney()]
    probes = [Probe(model.replace(base_color=1, metallic=metallic, roughness=roughness)) for model in models]
    found = np.array([[probe.albedo(cosine)[0] for cosine in (1, 0.5, 0.1)] for probe in probes])
    assert found == pytest.approx(np.array(ALBEDOS[metallic, roughness]), abs=0.005)


def test_lambert_reflects_its_color():
    assert Probe(Lambert((0.1, 0.5, 1))).albedo(0.3) == pytest.approx((0.1, 0.5, 1), rel=1e-5)


def test_the_roughest_white_metal_keeps_one_minus_ln_2():
    metal = CookTorrance(1, metallic=1, roughness=1)
    assert Probe(metal).albedo(1) == pytest.approx(1 - np.log(2), abs=1e-5)
    assert Probe(metal.replace(energy_preserving=True)).albedo(1) == pytest.approx(1, abs=2e-4)


@pytest.mark.parametrize("energy_preserving", [False, True])
def test_half_metal_is_the_mean_of_metal_and_dielectric(energy_preserving):
    material = CookTorrance((0.9, 0.5, 0.1), roughness=0.6, energy_preserving=energy_preserving)
    dielectric, half, metal = (Probe(material.replace(metallic=m)).albedo(0.4) for m in (0, 0.5, 1))
    assert half == pytest.approx((dielectric + metal) / 2, rel=1e-5)


@pytest.mark.parametrize(("distribution", "masking"), FORMS)
def test_the_baked_table_holds_the_single_scatter_albedo(distribution, masking):
    table, last = kulla_conty.albedo_table(distribution, masking), kulla_conty.SIZE - 1
    for row, column in itertools.product((2, 7, 20, 41, last), (3, 10, 30, 50, last)):
        material = CookTorrance(roughness=row / last, distribution=distribution, masking=masking)
        expected = specular_albedo(material, (column / last) ** 2, f0=[1, 0], f90=[0, 1])
        assert table[row, column] == pytest.approx(expected, abs=2e-4), (row, column)


def whole_albedo(material, cosine):
    """With the mirror lobe, which the largest lobe number always chooses."""
    probe = Probe(material)
    last = probe.sample(direction(cosine), [(1 - 2**-24, 0.5, 0.5)])
    return probe.albedo(cosine) + last.value[0] * last.is_delta[0]


@pytest.mark.parametrize(("distribution", "masking"), FORMS)
def test_energy_preserving_white_has_an_albedo_of_one(distribution, masking):
    """Near the horizon, the albedo of a smooth surface changes within a cell or two of the table."""
    white = CookTorrance(1, distribution=distribution, masking=masking, energy_preserving=True)
    for metallic, roughness in itertools.product((0, 0.4, 1), (0, 0.024, 0.056, 0.1, 0.15, 0.31, 0.74, 1)):
        material = white.replace(metallic=metallic, roughness=roughness)
        for cosine, tolerance in [(1, 1e-3), (0.6, 1e-3), (0.1, 1e-3), (0.02, 5e-3)]:
            assert whole_albedo(material, cosine) == pytest.approx(1, abs=tolerance), (material, cosine)


@pytest.mark.parametrize("coating", [{"ior": 3}, {"ior": 1}, {"specular": 0.3}, {"specular_color": 30}])
def test_energy_is_preserved_under_any_grey_coating(coating):
    for roughness, cosine in itertools.product((0, 0.4, 1), (0.1, 0.9)):
        material = CookTorrance(1, roughness=roughness, energy_preserving=True, **coating)
        assert whole_albedo(material, cosine) == pytest.approx(1, abs=1e-3)


def test_a_tinted_coating_preserves_its_strongest_channel_and_gains_in_none():
    material = CookTorrance(1, roughness=0.7, specular_color=(12, 4, 0), energy_preserving=True)
    red, green, blue = whole_albedo(material, 0.5)
    assert red == pytest.approx(1, abs=1e-3)
    assert red > green > blue
