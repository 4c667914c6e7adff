"""`evaluate` against the published formulas in float64, and against its own symmetry."""

import itertools

import numpy as np
import pytest

from pathtracer.bsdf.types import DISTRIBUTIONS, MASKINGS
from pathtracer.packed.features import BsdfFeatures
from pathtracer.scene.materials import Conductor, CookTorrance, Disney, Glass, Lambert
from tests.bsdf.probe import Probe, random_numbers
from tests.support import reference_bsdfs as reference
from tests.support.reference_bsdfs import direction

pytestmark = pytest.mark.usefixtures("device")

FORMS = list(itertools.product(DISTRIBUTIONS, MASKINGS))
KINDS = [
    (Lambert, {}),
    *((CookTorrance, {"distribution": d, "masking": m}) for d, m in FORMS),
    *((Conductor, {"distribution": d, "masking": m}) for d, m in FORMS if "schlick" not in m),
    *((Glass, {"distribution": d}) for d in DISTRIBUTIONS),
    (Disney, {"transmission": 0}),
    (Disney, {}),
]


def name(value):
    return value.model if isinstance(value, type) else " ".join(map(str, value.values()))


def random_material(rng, kind, options):
    """Fractions are often exactly 0 or 1, and roughness goes down to the narrowest lobe that is no mirror."""
    fractions = [key for key, mark in kind.parameters().items() if (mark.width, mark.high) == (1, 1)]
    fractions = [key for key in fractions if kind != CookTorrance or key in ("metallic", "specular")]
    fractions = [key for key in fractions if key != "diffuse_transmission"]  # no part of the published models
    fractions += ["anisotropy"] * (kind in (Conductor, Glass))
    values = {key: np.clip(rng.uniform(-0.2, 1.2), 0, 1) for key in fractions} | {
        "base_color": rng.random(3),
        "roughness": min(0.0101 ** rng.uniform(-0.1, 1), 1),
        "ior": rng.uniform(1.05, 3) ** rng.choice([1, 1, -1]),
        "specular_color": rng.random(3) * rng.choice([1, 40 if kind == CookTorrance else 1]),
        "eta": rng.uniform(0.05, 4, 3),
        "k": rng.uniform(0, 8, 3) * rng.choice([0, 1, 1]),
    }
    known = {key: np.float32(value).tolist() for key, value in values.items() if key in kind.model_fields}
    return kind(**known | options)


def random_directions(rng, count):
    """Half are uniform on the hemisphere; the others crowd towards the horizon."""
    cosines = np.where(rng.random(count) < 0.5, rng.random(count), 1e-4 ** rng.random(count))
    return direction(cosines, rng.uniform(0, 2 * np.pi, count))


def random_pairs(rng, probe, count=200):
    """Half lie anywhere, and half within the lobes, which chance would miss at low roughness."""
    outgoing = random_directions(rng, count)
    anywhere = random_directions(rng, count) * rng.choice([-1, 1], (count, 1))
    chosen = probe.sample(outgoing, random_numbers(rng, count))
    incoming = np.where((chosen.valid & (rng.random(count) < 0.5))[:, None], chosen.incoming, anywhere)
    return np.float32(outgoing).astype(float), np.float32(incoming).astype(float)


def published(material, outgoing, incoming, inside=False):
    """The value times the cosine, and how far float32 may be from it.

    That is 3e-5 of it, plus what it changes by when each coordinate moves by a few rounding errors.
    """
    pair = np.stack([outgoing, incoming])
    nudges = 1 + 2.0**-21 * np.vstack([np.zeros(6), np.eye(6)]).reshape(7, 2, 1, 3)
    v, w = np.moveaxis(pair * nudges, 1, 0)
    exact, *nudged = reference.bsdf(material, v, w, inside) * np.abs(w[..., 2:])
    return exact, 3e-5 * exact + np.abs(nudged - exact).sum(axis=0) + 1e-9


@pytest.mark.parametrize(("kind", "options"), KINDS, ids=name)
def test_matches_the_published_formula(kind, options):
    rng = np.random.default_rng(1)
    for trial in range(40):
        material, inside = random_material(rng, kind, options), trial % 3 == 0
        probe = Probe(material, inside)
        outgoing, incoming = random_pairs(rng, probe)
        expected, tolerance = published(material, outgoing, incoming, inside)
        excess = np.abs(probe.evaluate(outgoing, incoming).value - expected) / tolerance
        worst = excess.max(axis=1).argmax()
        assert excess.max() <= 1, (material, inside, outgoing[worst], incoming[worst], expected[worst])


@pytest.mark.parametrize(("distribution", "masking"), FORMS)
def test_energy_preservation_matches_kulla_and_conty(distribution, masking):
    """The reference integrates its own albedos, so the tolerance is that of the kernel's table."""
    rng = np.random.default_rng(2)
    for roughness in (0.3, 0.63, 1):
        options = {"distribution": distribution, "masking": masking, "roughness": roughness}
        material = random_material(rng, CookTorrance, options | {"energy_preserving": True})
        cosines = rng.choice([0.06, 0.3, 0.71, 0.98], (2, 100))
        outgoing, incoming = direction(cosines, rng.uniform(0, 2 * np.pi, cosines.shape))
        found = Probe(material).evaluate(outgoing, incoming).value / incoming[:, 2:]
        assert found == pytest.approx(reference.bsdf(material, outgoing, incoming), rel=3e-3, abs=3e-4)


@pytest.mark.parametrize(
    ("kind", "options"), [*KINDS, (CookTorrance, {"energy_preserving": True, "roughness": 0.7})], ids=name
)
def test_reflection_is_reciprocal(kind, options):
    rng = np.random.default_rng(3)
    for trial in range(10):
        probe = Probe(
            random_material(rng, kind, {"roughness": 0.4} | options if kind != Lambert else {}), trial % 2
        )
        a, b = direction(rng.uniform(0.02, 1, (2, 200)), rng.uniform(0, 2 * np.pi, (2, 200)))
        there, back = probe.evaluate(a, b).value / b[:, 2:], probe.evaluate(b, a).value / a[:, 2:]
        assert np.allclose(there, back, rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize(
    "material",
    [
        Glass(roughness=0.5, ior=1.5),
        Glass(roughness=0.8, ior=1.33, distribution="beckmann", base_color=(0.2, 0.5, 1)),
        Disney(transmission=1, anisotropy=0.6, ior=2),
    ],
)
def test_refraction_is_reciprocal_but_for_the_squared_index(material):
    rng = np.random.default_rng(4)
    outside, within = direction(rng.uniform(0.05, 1, (2, 2000)), rng.uniform(0, 2 * np.pi, (2, 2000)))
    flip = (1, 1, -1)
    leaving = Probe(material).evaluate(outside, within * flip).value / within[:, 2:]
    entering = Probe(material, inside=True).evaluate(within, outside * flip).value / outside[:, 2:]
    assert (leaving > 1e-3).mean() > 0.05
    half = outside + material.ior * within * flip
    # Right at the critical angle, the refracted cosine is the root of a difference that float32 cannot resolve.
    resolved = np.abs((outside * half).sum(axis=1)) > 0.02 * np.linalg.norm(half, axis=1)
    assert np.allclose(entering[resolved], leaving[resolved] * material.ior**2, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("material", "features"),
    [
        (Lambert((0.2, 0.5, 0.9)), BsdfFeatures()),
        (CookTorrance(metallic=0.3), BsdfFeatures((CookTorrance,), glossy=True, ggx=True)),
    ],
)
def test_a_kernel_without_unused_features_gives_the_same(material, features):
    outgoing, numbers = random_directions(np.random.default_rng(5), 1000), random_numbers(6, 1000)
    lean, full = (Probe(material, features=each).sample(outgoing, numbers) for each in (features, None))
    assert np.allclose(lean.incoming, full.incoming, atol=1e-6)
    assert np.allclose(lean.weight, full.weight, rtol=1e-4)
