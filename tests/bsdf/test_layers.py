"""glTF's extensions and plastic against their float64 forms."""

import numpy as np
import pytest

from pathtracer.scene.materials import CookTorrance, Glass, Plastic, Unlit
from tests.bsdf.probe import UP, Probe, random_numbers
from tests.bsdf.test_delta import MIRROR, NUMBERS, carried
from tests.support import reference_layers as reference
from tests.support.reference_bsdfs import direction, fresnel, schlick

pytestmark = pytest.mark.usefixtures("device")

COLOR = np.array([0.9, 0.5, 0.2])
EXTENSIONS = {
    "anisotropy": lambda rng: {"anisotropy": rng.random()},
    "clearcoat": lambda rng: {"clearcoat": rng.random(), "clearcoat_roughness": rng.uniform(0.1, 1)},
    "thin": lambda rng: {"transmission": rng.random(), "thin_walled": True},
    "solid": lambda rng: {"transmission": rng.random()},
    "iridescence": lambda rng: {
        "iridescence": rng.random(),
        "iridescence_ior": rng.uniform(1, 2.4),
        "iridescence_thickness": rng.uniform(0, 1200),
    },
}


def pairs(rng, count=200):
    """Few distinct cosines, since the references integrate anew for each."""
    cosines = rng.choice([0.06, 0.3, 0.71, 0.98], (2, count))
    return direction(cosines, rng.uniform(0, 2 * np.pi, cosines.shape))


def random_base(rng):
    return CookTorrance(
        rng.random(3),
        metallic=np.clip(rng.uniform(-0.5, 1.1), 0, 1),
        roughness=rng.uniform(0.15, 1),
        ior=rng.uniform(1.1, 2.5),
        specular=min(rng.uniform(0, 2), 1),
        specular_color=rng.random(3) * rng.choice([1, 10]),
    )


@pytest.mark.parametrize("names", [*EXTENSIONS, "anisotropy clearcoat solid iridescence", "thin iridescence"])
def test_an_extension_matches_its_specification(names):
    rng = np.random.default_rng(1)
    for trial in range(20):
        material, inside = random_base(rng), trial % 3 == 0
        for name in names.split():
            material = material.replace(**EXTENSIONS[name](rng))
        coat_normal = direction(0.97, trial) if trial % 2 else np.array(UP)
        probe, (outgoing, incoming) = Probe(material, inside, coat_normal=coat_normal), pairs(rng)
        outgoing = outgoing[outgoing @ coat_normal > 0.02]
        chosen = probe.sample(outgoing, random_numbers(trial, len(outgoing)))
        incoming = np.where(chosen.valid[:, None], chosen.incoming, incoming[: len(outgoing)])
        expected = reference.layered(material, outgoing, incoming, inside, coat_normal)
        assert probe.evaluate(outgoing, incoming).value == pytest.approx(expected, rel=2e-3, abs=2e-6), (
            material
        )


@pytest.mark.parametrize("roughness", [0.2, 0.5, 1])
def test_sheen_matches_its_specification(roughness):
    """The tolerance is that of the kernel's table of albedos."""
    rng = np.random.default_rng(2)
    material = random_base(rng).replace(
        sheen_color=COLOR, sheen_roughness=roughness, **EXTENSIONS["clearcoat"](rng)
    )
    outgoing, incoming = pairs(rng)
    found = Probe(material).evaluate(outgoing, incoming).value
    assert found == pytest.approx(reference.layered(material, outgoing, incoming), rel=3e-3, abs=1e-5)


@pytest.mark.parametrize("distribution", ["ggx", "beckmann"])
@pytest.mark.parametrize(
    ("roughness", "ior", "nonlinear"), [(0, 1.5, True), (0.45, 1.49, False), (0.8, 1.9, True)]
)
def test_plastic_matches_the_integrals_of_its_surface(distribution, roughness, ior, nonlinear):
    material = Plastic(COLOR, roughness=roughness, ior=ior, nonlinear=nonlinear, distribution=distribution)
    material, (outgoing, incoming) = (
        material.replace(specular_color=COLOR[::-1]),
        pairs(np.random.default_rng(3)),
    )
    found = Probe(material).evaluate(outgoing, incoming).value
    assert found == pytest.approx(reference.plastic(material, outgoing, incoming), rel=3e-3)


@pytest.mark.parametrize("cosine", [1, 0.5, 0.1])
def test_smooth_white_plastic_reflects_everything(cosine):
    answer = Probe(Plastic(1)).sample(direction(cosine), NUMBERS)
    assert carried(answer, answer.is_delta) == pytest.approx(fresnel(cosine, 1.5), rel=1e-3)
    assert carried(answer, answer.valid) == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("cosine", [1, 0.5, 0.1])
@pytest.mark.parametrize("inside", [False, True])
def test_a_pane_passes_light_straight_on_and_reflects_at_both_faces(cosine, inside):
    outgoing, once = direction(cosine, 1), fresnel(cosine, 1.5)
    answer = Probe(Glass(thin_walled=True, base_color=COLOR), inside).sample(outgoing, NUMBERS)
    through, passed = answer.incoming[:, 2] < 0, (1 - once) ** 2 / (1 - once**2)
    assert np.allclose(answer.incoming[through], -outgoing, atol=1e-6) and answer.is_delta.all()
    assert carried(answer, through) == pytest.approx(COLOR * passed, rel=1e-3)
    assert carried(answer, ~through) == pytest.approx(1 - passed, rel=1e-3)


@pytest.mark.parametrize("cosine", [1, 0.5])
def test_a_smooth_coat_is_a_mirror_around_its_own_normal(cosine):
    outgoing, normal = direction(cosine, 1), direction(0.99, 2)
    material = CookTorrance(COLOR, metallic=1, roughness=0, clearcoat=0.7)
    answer = Probe(material, coat_normal=normal).sample(outgoing, NUMBERS)
    coat = np.isclose(answer.incoming, 2 * (outgoing @ normal) * normal - outgoing, atol=1e-6).all(axis=1)
    assert np.allclose(answer.incoming[~coat], outgoing * MIRROR, atol=1e-6)
    share = 0.7 * schlick(0.04, outgoing @ normal)
    assert carried(answer, coat) == pytest.approx(share, rel=1e-3)
    assert carried(answer, ~coat) == pytest.approx((1 - share) * schlick(COLOR, cosine), rel=1e-3)


def test_an_unlit_surface_reflects_nothing():
    assert not Probe(Unlit(1)).sample(direction(0.5), NUMBERS).weight.any()
