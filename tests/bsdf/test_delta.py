"""Mirrors and smooth glass: directions by the laws of reflection and refraction, weights in closed form."""

import numpy as np
import pytest

from pathtracer.scene.materials import Conductor, CookTorrance, Disney, Glass, Lambert
from tests.bsdf.probe import Probe, random_numbers
from tests.support.reference_bsdfs import bsdf, direction, fresnel, schlick

pytestmark = pytest.mark.usefixtures("device")

COUNT = 2**17
NUMBERS = np.column_stack([(np.arange(COUNT) + 0.5) / COUNT, random_numbers(1, COUNT)[:, 1:]])
COLOR = np.array([0.9, 0.5, 0.2])
COSINES = [1, 0.8, 0.3, 0.02]
MIRROR = np.array([-1, -1, 1])


def carried(answer, chosen):
    """The mean weight that the chosen samples add. The lobe's number is stratified: good to 1 / COUNT."""
    return answer.weight[chosen].sum(axis=0) / COUNT


@pytest.mark.parametrize("cosine", [*COSINES, 1e-4])
@pytest.mark.parametrize(("eta", "k"), [((0.05, 0.9, 2.9), (4.2, 2.4, 3)), ((1, 1.5, 0.7), (0, 0, 0))])
def test_a_smooth_conductor_is_a_mirror_with_the_exact_fresnel_term(cosine, eta, k):
    outgoing = direction(cosine, 1)
    answer = Probe(Conductor(eta=eta, k=k, base_color=COLOR)).sample(outgoing, NUMBERS)
    assert (answer.valid & answer.is_delta & answer.only_delta).all()
    assert np.allclose(answer.incoming, outgoing * MIRROR, atol=1e-6)
    assert np.allclose(answer.weight, COLOR * fresnel(cosine, np.array(eta) + 1j * np.array(k)), atol=1e-5)


@pytest.mark.parametrize("cosine", COSINES)
@pytest.mark.parametrize("roughness", [0, 1e-4, 1e-2])
def test_nearly_smooth_white_metal_loses_nothing_and_stays_finite(cosine, roughness):
    probe, outgoing = Probe(CookTorrance(1, metallic=1, roughness=roughness)), direction(cosine)
    assert np.allclose(probe.sample(outgoing, NUMBERS).weight, 1)
    assert np.isfinite(probe.evaluate(outgoing, outgoing * MIRROR).value).all()


@pytest.mark.parametrize("cosine", COSINES)
def test_smooth_cook_torrance_is_a_diffuse_base_and_a_mirror(cosine):
    material, outgoing = CookTorrance(COLOR, metallic=0.3, roughness=0), direction(cosine, 2)
    answer = Probe(material).sample(outgoing, NUMBERS)
    mirror, diffuse = answer.is_delta, ~answer.is_delta
    assert answer.valid.all() and not answer.only_delta.any()
    assert np.allclose(answer.incoming[mirror], outgoing * MIRROR, atol=1e-6)
    assert np.allclose(answer.value[mirror], schlick(0.3 * COLOR + 0.7 * 0.04, cosine), rtol=1e-5)
    assert answer.pdf[mirror] == pytest.approx(mirror.mean(), abs=1 / COUNT)
    incoming = answer.incoming[diffuse]
    assert np.allclose(answer.value[diffuse], bsdf(material, outgoing, incoming) * incoming[:, 2:], rtol=1e-4)
    assert answer.pdf[diffuse] * np.pi / incoming[:, 2] == pytest.approx(diffuse.mean(), abs=1 / COUNT)


@pytest.mark.parametrize("cosine", COSINES)
@pytest.mark.parametrize("inside", [False, True])
def test_smooth_glass_follows_snell_and_fresnel(cosine, inside):
    """The last two cosines are past the critical angle from inside."""
    eta, outgoing = 1 / 1.5 if inside else 1.5, direction(cosine, 0.5)
    answer = Probe(Glass(base_color=COLOR), inside).sample(outgoing, NUMBERS)
    through, reflectance = answer.incoming[:, 2] < 0, fresnel(cosine, eta)
    assert (answer.valid & answer.is_delta & answer.only_delta).all()
    assert through.any() == (1 - cosine**2 < eta**2)
    assert np.allclose(answer.incoming[~through], outgoing * MIRROR, atol=1e-6)
    assert np.allclose(answer.incoming[through, :2] * eta, -outgoing[:2], atol=1e-6)
    assert through.mean() == pytest.approx(1 - reflectance, abs=1 / COUNT)
    assert np.allclose(answer.pdf, np.where(through, 1 - reflectance, reflectance), atol=1e-6)
    assert np.allclose(answer.weight, np.where(through[:, None], COLOR / eta**2, 1), rtol=1e-5)


def test_light_sampling_finds_nothing_in_a_singular_lobe():
    outgoing = direction(0.6)
    for material in (Glass(), Conductor(eta=0.2, k=3)):
        probe = Probe(material)
        found = probe.evaluate(outgoing, probe.sample(outgoing, NUMBERS).incoming)
        assert not found.value.any() and not found.pdf.any()


@pytest.mark.parametrize("material", [Lambert(), Glass(roughness=0.02), Disney(metallic=1, roughness=0)])
def test_other_lobes_ask_for_light_sampling(material):
    answer = Probe(material).sample(direction(0.6), NUMBERS)
    assert not (answer.only_delta | answer.is_delta).any()


@pytest.mark.parametrize("cosine", [*COSINES, 0.005])
@pytest.mark.parametrize("ior", [1, 0.99995])
@pytest.mark.parametrize(
    "material", [Glass(roughness=0.6), Glass(roughness=1, distribution="beckmann"), Disney(1, transmission=1)]
)
def test_a_rough_boundary_between_equal_media_is_not_there(material, ior, cosine):
    outgoing = direction(cosine, 1)
    answer = Probe(material.replace(ior=ior)).sample(outgoing, NUMBERS)
    straight = answer.is_delta & (np.linalg.norm(answer.incoming + outgoing, axis=1) < 0.01)
    assert carried(answer, straight) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("distribution", ["ggx", "beckmann"])
@pytest.mark.parametrize("ior", [1.0002, 1.001, 1.01, 1.5])
@pytest.mark.parametrize("roughness", [0.0101, 0.02, 0.05])
def test_a_refracted_lobe_too_narrow_for_float32_keeps_its_energy(distribution, ior, roughness):
    glass = Glass(ior=ior, roughness=roughness, distribution=distribution)
    for cosine in (0.9, 0.6, 0.2):
        answer = Probe(glass).sample(direction(cosine, 1), NUMBERS)
        flux = carried(answer, answer.incoming[:, 2] < 0) * ior**2
        assert flux == pytest.approx(1 - fresnel(cosine, ior), abs=1e-3)


def test_the_inside_of_a_partly_transmitting_solid_is_plain_glass():
    material = Disney(1, roughness=0, transmission=0.5, ior=1.5)
    answer = Probe(material, inside=True).sample(direction(1), NUMBERS)
    through = answer.incoming[:, 2] < 0
    assert carried(answer, ~through) == pytest.approx(0.04, abs=1 / COUNT)
    assert carried(answer, through) / 1.5**2 == pytest.approx(0.96, abs=1 / COUNT)
