"""OpenPBR's BSDF against a float64 form, by chi-square, and in the white furnace. All tests share one kernel."""

import itertools

import numpy as np
import pytest
from scipy.stats import qmc

import pathtracer as pt
from pathtracer.packed.features import BsdfFeatures
from pathtracer.testing.samplers import assert_follows_pdf
from tests.bsdf.probe import UP, Probe, random_numbers
from tests.support.reference_bsdfs import direction, fresnel, unit
from tests.support.reference_open_pbr import Reference, film

pytestmark = pytest.mark.usefixtures("device")
_ALL = pt.OpenPBR(fuzz_weight=1, thin_film_weight=1, subsurface_weight=1)
FEATURES = BsdfFeatures.of([_ALL])
_NUMBERS = qmc.Sobol(3, seed=0).random(8192).clip(1e-7, 1 - 1e-7)

BASE = {"base_color": (0.8, 0.4, 0.1), "base_weight": 0.9, "specular_roughness": 0.55}
METAL = {"base_metalness": 1, "specular_color": (0.9, 0.6, 1.2), "specular_roughness_anisotropy": 0.5}
GLASS = {"transmission_weight": 1, "transmission_color": (0.9, 0.6, 0.3), "specular_color": (1, 0.8, 0.6)}
COAT = {"coat_weight": 0.8, "coat_roughness": 0.5, "coat_color": (0.5, 0.9, 0.7), "coat_darkening": 0.9}
FUZZ = {"fuzz_weight": 0.7, "fuzz_color": (0.2, 0.5, 1), "fuzz_roughness": 0.6}
FILM = {"thin_film_weight": 0.8, "thin_film_thickness": 0.35, "thin_film_ior": 1.9}
SKIN = {"subsurface_weight": 0.6, "subsurface_color": (0.7, 0.5, 0.3), "subsurface_scatter_anisotropy": 0.4}
THIN = {"geometry_thin_walled": True}
MIXED = SKIN | COAT | FUZZ | FILM | GLASS | {"base_metalness": 0.3, "transmission_weight": 0.5}
CASES = {
    "paint": {},
    "rough diffuse": {"base_diffuse_roughness": 0.8, "specular_weight": 0.4},
    "more specular": {"specular_weight": 3, "specular_color": (0.3, 0.6, 1), "specular_roughness": 1},
    "metal": METAL | {"specular_weight": 0.9},
    "metal under a film": METAL | FILM,
    "glass": GLASS | {"specular_roughness": 0.7},
    "glass with a depth": GLASS | {"transmission_depth": 1, "specular_roughness": 0.8, "specular_weight": 2},
    "thin glass": GLASS | THIN,
    "subsurface": SKIN,
    "paper": SKIN | THIN | {"base_diffuse_roughness": 0.5},
    "coat": COAT | {"coat_roughness_anisotropy": 0.6},
    "coat of a lower index": COAT | {"coat_ior": 1.3, "specular_ior": 2.2, "base_metalness": 0.5},
    "fuzz": FUZZ,
    "everything": MIXED | {"specular_roughness": 0.7},
    "everything, thin": MIXED | THIN,
}
SIDES = [(name, False) for name in CASES] + [
    (name, True) for name in ("glass", "everything", "everything, thin")
]


def probe(material, inside=False, **normals):
    return Probe(material, inside, features=FEATURES, **normals)


@pytest.mark.parametrize(("name", "inside"), SIDES)
@pytest.mark.parametrize("cosine", [0.9, 0.35])
def test_it_is_the_float64_form(name, inside, cosine):
    material, view = pt.OpenPBR(**BASE | CASES[name]), direction(cosine, 0.7)
    incoming = unit(np.random.default_rng(0).normal(size=(400, 3)))
    with np.errstate(all="ignore"):
        expected = Reference(material, view, inside)(incoming) * np.abs(incoming[:, 2:])
    assert probe(material, inside).evaluate(view, incoming).value == pytest.approx(
        expected, rel=0.01, abs=2e-4
    )


@pytest.mark.parametrize(("name", "inside"), SIDES)
def test_its_samples_follow_its_density(name, inside):
    bsdf, view = probe(pt.OpenPBR(**BASE | CASES[name]), inside), direction(0.6, 0.7)

    def sample(u):
        found = bsdf.sample(view, u)
        return found.incoming * found.valid[:, None]

    assert_follows_pdf(sample, lambda w: bsdf.evaluate(view, w).pdf, numbers=3, count=20_000, level=1e-5)


WHITE_BASES = {
    "diffuse": {"base_diffuse_roughness": 1},
    "metal": {"base_metalness": 1},
    "glass": {"transmission_weight": 1},
    "subsurface": {"subsurface_weight": 1},
    "a blend": {
        "base_metalness": 0.3,
        "transmission_weight": 0.4,
        "subsurface_weight": 0.5,
        "specular_weight": 2,
    },
}
WHITE_LAYERS = [
    [{"specular_roughness": r, "specular_roughness_anisotropy": a} for r, a in ((0, 0), (0.4, 0), (1, 0.8))],
    ({}, {"coat_weight": 1}, {"coat_weight": 0.7, "coat_roughness": 0.6, "coat_roughness_anisotropy": 0.7}),
    ({}, {"fuzz_weight": 1}),
    ({}, {"thin_film_weight": 1}),
    ({}, THIN),
]  # fmt: skip


def albedo(material, view, inside):
    """Takes more samples where a few leave doubt. Refraction scales radiance by the squared index, which is undone."""
    scale = material.ior ** (-2 if inside else 2) if material.is_solid else 1
    for count in 1024, len(_NUMBERS):
        found = probe(material, inside).sample(view, _NUMBERS[:count])
        mean = (found.weight * np.where(found.incoming[:, 2:] < 0, scale, 1)).mean(axis=0)
        if np.abs(mean - 1).max() < 0.007:
            break
    return mean


@pytest.mark.parametrize("base", WHITE_BASES)
def test_white_keeps_all_light_with_every_combination_of_layers(base):
    """Each combination is seen from one of three directions in turn, and a solid from within too."""
    for index, layers in enumerate(itertools.product(*WHITE_LAYERS)):
        fields = WHITE_BASES[base] | {name: value for layer in layers for name, value in layer.items()}
        material, view = (
            pt.OpenPBR(1, subsurface_color=1, **fields),
            direction((0.95, 0.6, 0.2)[index % 5 % 3], 1),
        )
        for inside in [False, True][: 1 + material.is_solid]:
            assert albedo(material, view, inside) == pytest.approx(1, abs=0.01), (fields, view, inside)


def test_glass_that_bends_nothing_keeps_all_light():
    material = pt.OpenPBR(transmission_weight=1, specular_ior=1, coat_weight=1, thin_film_weight=1)
    for inside in False, True:
        assert albedo(material, direction(0.5), inside) == pytest.approx(1, abs=0.01)


def _delta_value(material, cosine, inside, transmits):
    found = probe(material, inside).sample(direction(cosine), random_numbers(0, 400))
    chosen = found.is_delta & ((found.incoming[:, 2] < 0) == transmits)
    return np.unique(found.value[chosen], axis=0).sum(axis=0)


def test_a_soap_bubble_is_two_films():
    bubble = pt.OpenPBR(
        specular_roughness=0, specular_ior=1, transmission_weight=1, thin_film_weight=1, **THIN
    )
    one = film(np.array([0.7]), 1, 1.4, 1, 0.5)
    assert np.ptp(one) > 0.02
    assert _delta_value(bubble, 0.7, False, False) == pytest.approx(2 * one / (1 + one), abs=1e-3)


def test_smooth_layers_pass_as_much_one_way_as_the_other():
    """Light paths rely on this, since they do not evaluate a delta lobe a second time."""
    material = pt.OpenPBR(**MIXED | {"specular_roughness": 0, "coat_roughness": 0})
    inward = _delta_value(material, 0.5, False, True) * 1.5**2
    outward = _delta_value(material, np.sqrt(1 - 0.75 / 1.5**2), True, True) / 1.5**2
    assert inward.min() > 0.01
    assert inward == pytest.approx(outward, rel=1e-3)


def test_a_smooth_coat_reflects_about_its_own_normal():
    normal, view = direction(0.95, 1), direction(0.7)
    bsdf = probe(pt.OpenPBR(0, specular_weight=0, coat_weight=1), coat_normal=normal)
    found = bsdf.sample(view, random_numbers(0, 1))
    assert found.incoming[0] == pytest.approx(2 * (view @ normal) * normal - view, abs=1e-5)
    assert found.weight[0] == pytest.approx(fresnel(view @ normal, 1.6), rel=1e-4)


def test_extreme_values_give_nothing_negative_or_infinite():
    random = np.random.default_rng(0)
    marks = {
        name: mark for name, mark in pt.OpenPBR.parameters().items() if name not in pt.Material.model_fields
    }
    views = direction(random.choice([1, 1e-7, 1e-3, 0.3, 0.8], 40), random.random(40) * 7)
    for index in range(300):
        fields = {
            name: random.choice(
                [mark.low, mark.high, min(1, mark.high), random.uniform(max(mark.low, 0.1), 1)]
            )
            for name, mark in marks.items()
        }
        material = pt.OpenPBR(**fields, geometry_thin_walled=index % 3 == 0, transmission_depth=index % 5)
        tilted = direction(0.4, index) if index % 4 == 0 else UP
        bsdf = probe(material, index % 2, diffuse_normal=tilted, coat_normal=tilted)
        sampled = bsdf.sample(views, random_numbers(index, len(views)))
        for answer in sampled, bsdf.evaluate(views, views * random.choice([-1, 1], views.shape)):
            found = np.column_stack([answer.value, answer.pdf, answer.weight])[answer.valid]
            assert ((found >= 0) & (found < np.finfo(np.float32).max)).all(), fields
