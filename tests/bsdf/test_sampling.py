"""`sample` draws directions with the density that `evaluate` states."""

import numpy as np
import pytest
from scipy import stats

from pathtracer.bsdf.types import DISTRIBUTIONS, MASKINGS
from pathtracer.scene.materials import (
    BlinnPhong,
    Conductor,
    CookTorrance,
    Disney,
    Glass,
    Lambert,
    Phong,
    Plastic,
)
from pathtracer.testing.chi_square import fit_sphere
from tests.bsdf.probe import Probe, random_numbers
from tests.support.reference_bsdfs import direction
from tests.support.significance import threshold

pytestmark = pytest.mark.usefixtures("device")

COUNT = 200_000
COLOR = (0.8, 0.4, 0.1)
INSIDE = {"inside": True}
TILTED = {"diffuse_normal": direction(0.85, 2.5), "true_normal": direction(0.9, 0.3)}
LAYERED = Disney(
    COLOR, metallic=0.2, subsurface=0.5, sheen=1, anisotropy=0.7, clearcoat=1, clearcoat_gloss=0.3
)
COATED = CookTorrance(COLOR, metallic=0.3, clearcoat=1, clearcoat_roughness=0.3)
EVERYTHING = COATED.replace(
    anisotropy=0.6, sheen_color=0.5, sheen_roughness=0.4, iridescence=0.8, transmission=0.7
)


def cases():
    yield "lambert", Lambert(), {}
    yield "lambert tilted", Lambert(), TILTED
    yield "smooth plastic", CookTorrance(COLOR, roughness=0), {}
    yield "plastic tilted", CookTorrance(COLOR, roughness=0.4, specular_color=(9, 3, 1)), TILTED
    for distribution in DISTRIBUTIONS:
        for index, masking in enumerate(MASKINGS):
            material = CookTorrance(COLOR, metallic=0.6, distribution=distribution, masking=masking)
            material = material.replace(roughness=0.25 * (index + 1), energy_preserving=index % 2 == 1)
            yield f"{distribution} {masking}", material, {}
        metal = Conductor(eta=0.2, k=3, distribution=distribution)
        yield f"{distribution} polished metal", metal.replace(roughness=0.05), {}
        yield f"{distribution} brushed metal", metal.replace(roughness=0.6, anisotropy=1), {}
        glass = Glass(roughness=0.5, distribution=distribution)
        yield f"{distribution} glass", glass, {}
        yield f"{distribution} glass inside", glass, INSIDE
    yield "clear glass", Glass(roughness=0.1, ior=1.33), {}
    yield "faint glass", Glass(roughness=1, ior=1.02), {}
    yield "glass tilted", Glass(roughness=0.8), TILTED
    yield "disney", LAYERED, {}
    yield "disney transmitting", LAYERED.replace(transmission=0.6), {}
    yield "disney inside", LAYERED.replace(transmission=0.6), INSIDE
    yield "disney tilted", LAYERED.replace(transmission=0.6), TILTED
    for gloss in (0, 0.5, 1):  # black with no specular still has the grazing part of Schlick's term
        yield f"clearcoat {gloss}", Disney(0, specular=0, clearcoat=1, clearcoat_gloss=gloss), {}
    yield "mitsuba's disney", LAYERED.replace(transmission=0.6, variant="mitsuba"), {}
    yield "coat", COATED, {"coat_normal": direction(0.95, 0.5)}
    yield "smooth coat", COATED.replace(clearcoat_roughness=0), {}
    yield "sheen", CookTorrance(0.1, sheen_color=COLOR, sheen_roughness=0.5), TILTED
    yield "anisotropy", CookTorrance(COLOR, metallic=1, roughness=0.3, anisotropy=0.8), {}
    yield "iridescence", CookTorrance(COLOR, metallic=0.5, iridescence=1), {}
    yield "thin wall", CookTorrance(COLOR, transmission=0.8, thin_walled=True), {}
    yield "rough pane", Glass(roughness=0.4, anisotropy=0.5, thin_walled=True), INSIDE
    yield "every extension", EVERYTHING, {}
    yield "every extension inside", EVERYTHING, INSIDE
    yield "rough plastic", Plastic(COLOR, roughness=0.3, distribution="beckmann"), {}
    yield "polished plastic", Plastic(COLOR), TILTED
    yield "phong", Phong(COLOR, shininess=12), {}
    yield "blinn-phong", BlinnPhong(COLOR, shininess=40), TILTED


CASES = [pytest.param(*case, seed, id=name) for seed, (name, *case) in enumerate(cases())]
DEGREES = [0, 60, 85]


def assert_follows_its_pdf(probe, outgoing, seed, scale=1):
    answer = probe.sample(outgoing, random_numbers(seed, COUNT))
    kept = answer.incoming[answer.valid & ~answer.is_delta]
    fit = fit_sphere(kept, lambda w: scale * probe.evaluate(outgoing, w).pdf, COUNT, cells=10)
    assert fit.p_value > threshold(len(CASES) * len(DEGREES)), fit


@pytest.mark.parametrize("degrees", DEGREES)
@pytest.mark.parametrize(("material", "surface", "seed"), CASES)
def test_samples_follow_the_pdf(material, surface, seed, degrees):
    """The fit also holds the integral of the pdf to the share of valid samples that are not delta."""
    outgoing = direction(np.cos(np.radians(degrees)), 0.7)
    assert_follows_its_pdf(Probe(material, **surface), outgoing, (seed, degrees))


def test_a_pdf_that_is_one_percent_off_fails():
    with pytest.raises(AssertionError):
        assert_follows_its_pdf(Probe(LAYERED), direction(0.5), 0, scale=0.99)


REFLECTORS = [
    *(Disney(0, specular=0, clearcoat=1, clearcoat_gloss=gloss) for gloss in (0, 0.5, 1)),
    LAYERED,
    Disney(0, sheen=1),
    CookTorrance(0, ior=1),
    CookTorrance(0, specular=0, sheen_color=1, sheen_roughness=0.3),
    CookTorrance(0, specular=0, iridescence=1),
    EVERYTHING.replace(transmission=0),
    Plastic(COLOR, roughness=0.4),
    CookTorrance(COLOR, metallic=1, roughness=0.9, energy_preserving=True),
    CookTorrance(COLOR, distribution="beckmann", masking="schlick-direct", energy_preserving=True),
]


@pytest.mark.parametrize("degrees", DEGREES)
@pytest.mark.parametrize("material", REFLECTORS)
def test_sampled_albedo_equals_quadrature(material, degrees):
    """Fails if some of the BSDF lies where nothing is sampled, which chi-square cannot see."""
    probe, cosine = Probe(material), np.cos(np.radians(degrees))
    weights = probe.sample(direction(cosine), random_numbers(degrees, COUNT)).weight[:, 0]
    limit = stats.norm.isf(threshold(len(REFLECTORS) * len(DEGREES)) / 2) * stats.sem(weights)
    assert weights.mean() == pytest.approx(probe.albedo(cosine, alpha=1e-3)[0], abs=limit)
