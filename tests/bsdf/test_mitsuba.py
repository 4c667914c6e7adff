"""`evaluate` against Mitsuba's `eval`, point by point, wherever the two implement the same model."""

import numpy as np
import pytest

from pathtracer.scene.materials import Conductor, CookTorrance, Disney, Glass, Plastic
from tests.bsdf.probe import Probe, random_numbers
from tests.support.reference_bsdfs import direction

pytestmark = pytest.mark.usefixtures("device")

COLOR = (0.9, 0.5, 0.2)
ETA, K = (0.2, 0.9, 1.4), (3.9, 2.4, 1.6)
# Mitsuba's Beckmann G1 is Walter's rational fit, which is up to 0.35% off for each of the two directions.
TOLERANCE = {"ggx": 2e-4, "beckmann": 7e-3}


def assert_agrees(mitsuba, material, plugin, inside=False, tolerance=None):
    rng, probe = np.random.default_rng(1), Probe(material, inside)
    outgoing, anywhere = direction(rng.uniform(0.02, 1, (2, 300)), rng.uniform(0, 2 * np.pi, (2, 300)))
    chosen = probe.sample(outgoing, random_numbers(2, 300))
    incoming = np.where(
        (chosen.valid & ~chosen.is_delta & (rng.random(300) < 0.7))[:, None], chosen.incoming, anywhere
    )
    bsdf = mitsuba.load_dict(
        {key: {"type": "rgb", "value": list(x)} if isinstance(x, tuple) else x for key, x in plugin.items()}
    )
    hit, side, theirs = mitsuba.SurfaceInteraction3f(), (1, 1, -1 if inside else 1), []
    for v, w in zip(outgoing * side, incoming * side, strict=True):
        hit.wi = mitsuba.Vector3f(*v)
        theirs.append(list(bsdf.eval(mitsuba.BSDFContext(), hit, mitsuba.Vector3f(*w))))
    tolerance = tolerance or TOLERANCE[getattr(material, "distribution", "ggx")]
    assert np.median(theirs) > 1e-3
    assert probe.evaluate(outgoing, incoming).value == pytest.approx(np.array(theirs), tolerance, 1e-6)


@pytest.mark.parametrize("distribution", TOLERANCE)
@pytest.mark.parametrize(("roughness", "anisotropy"), [(0.2, 0), (0.9, 0), (0.5, 0.8)])
def test_conductor(mitsuba, distribution, roughness, anisotropy):
    aspect = (1 - 0.9 * anisotropy) ** 0.5
    shared = {"eta": ETA, "k": K, "distribution": distribution}
    widths = {"alpha_u": roughness**2 / aspect, "alpha_v": roughness**2 * aspect}
    material = Conductor(base_color=COLOR, roughness=roughness, anisotropy=anisotropy, **shared)
    plugin = {"type": "roughconductor", "specular_reflectance": COLOR, **widths, **shared}
    assert_agrees(mitsuba, material, plugin)


@pytest.mark.parametrize("distribution", TOLERANCE)
@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize(("roughness", "ior"), [(0.3, 1.5), (0.8, 2.4)])
def test_glass(mitsuba, distribution, inside, roughness, ior):
    material = Glass(base_color=COLOR, roughness=roughness, ior=ior, distribution=distribution)
    plugin = {"type": "roughdielectric", "alpha": roughness**2, "int_ior": ior, "ext_ior": 1.0}
    plugin |= {"distribution": distribution, "specular_transmittance": COLOR}
    assert_agrees(mitsuba, material, plugin, inside)


@pytest.mark.parametrize("roughness", [0.25, 0.9])
@pytest.mark.parametrize(
    ("material", "inside"),
    [
        pytest.param(Disney(COLOR, metallic=1, anisotropy=0.7), False, id="metal"),
        pytest.param(Disney(0.6, specular_tint=1, subsurface=0.6, sheen=0.8), False, id="grey"),
        pytest.param(Disney(0.6, specular_tint=1, metallic=0.4, specular=0.9), False, id="half metal"),
        pytest.param(Disney(COLOR, transmission=1, anisotropy=0.4), False, id="glass"),
        pytest.param(Disney(COLOR, transmission=1), True, id="glass from inside"),
    ],
)
def test_disney(mitsuba, material, inside, roughness):
    """Mitsuba's untinted dielectric has the exact Fresnel term and its clearcoat another scale: none here."""
    material = material.replace(roughness=roughness)
    renamed = {"flatness": "subsurface", "spec_tint": "specular_tint", "anisotropic": "anisotropy"}
    renamed |= {"spec_trans": "transmission"}
    renamed |= {
        key: key for key in ("base_color", "metallic", "roughness", "specular", "sheen", "sheen_tint")
    }
    plugin = {theirs: getattr(material, ours) for theirs, ours in renamed.items()}
    assert_agrees(mitsuba, material, {"type": "principled", **plugin}, inside)


@pytest.mark.parametrize("inside", [False, True])
def test_the_mitsuba_variant_of_disney_has_every_term(mitsuba, inside):
    shared = {"base_color": COLOR, "metallic": 0.3, "roughness": 0.4, "sheen": 0.7, "sheen_tint": 0.6}
    shared |= {"clearcoat": 0.9, "clearcoat_gloss": 0.4}
    ours = {"ior": 1.7, "specular_tint": 0.5, "subsurface": 0.3, "anisotropy": 0.5, "transmission": 0.4}
    theirs = dict(
        zip(("eta", "spec_tint", "flatness", "anisotropic", "spec_trans"), ours.values(), strict=True)
    )
    material = Disney(variant="mitsuba", **shared, **ours)
    assert_agrees(mitsuba, material, {"type": "principled", **shared, **theirs}, inside)


@pytest.mark.parametrize("nonlinear", [False, True])
@pytest.mark.parametrize(
    ("kind", "roughness", "tolerance"), [("plastic", 0, 3e-3), ("roughplastic", 0.4, 0.01)]
)
def test_plastic(mitsuba, nonlinear, kind, roughness, tolerance):
    """Mitsuba takes the internal reflectance from a fit, or if rough from a coarse quadrature."""
    plugin = {
        "type": kind,
        "diffuse_reflectance": COLOR,
        "int_ior": 1.5,
        "ext_ior": 1.0,
        "nonlinear": nonlinear,
    }
    plugin |= {"alpha": roughness**2, "distribution": "ggx"} if roughness else {}
    assert_agrees(
        mitsuba,
        Plastic(COLOR, roughness=roughness, nonlinear=nonlinear, variant="mitsuba" if roughness else "exact"),
        plugin,
        False,
        tolerance,
    )


def test_cook_torrance_metal_with_separable_masking(mitsuba):
    shared = {"base_color": COLOR, "metallic": 1.0, "roughness": 0.4}
    assert_agrees(mitsuba, CookTorrance(masking="separable", **shared), {"type": "principled", **shared})
