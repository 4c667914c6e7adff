"""The thin sheet against the specular lobes of Mitsuba's `principledthin`."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.testing import assert_bsdf_follows_pdf

pytestmark = pytest.mark.usefixtures("device")
COLOR = (0.8, 0.5, 0.2)


@pytest.mark.parametrize(
    ("roughness", "anisotropy", "tint", "ior"), [(0.5, 0, 0, 1.5), (0.9, 0.7, 0.6, 2.2), (0.4, 0.3, 1, 0.8)]
)
def test_it_is_mitsubas(mitsuba, roughness, anisotropy, tint, ior):
    ours = pt.DisneyThin(COLOR, roughness=roughness, anisotropy=anisotropy, specular_tint=tint, ior=ior)
    fields = {
        "roughness": roughness,
        "anisotropic": anisotropy,
        "spec_tint": tint,
        "eta": ior,
        "spec_trans": 1,
    }
    theirs = mitsuba.load_dict(
        {"type": "principledthin", "base_color": {"type": "rgb", "value": COLOR}}
        | {name: float(value) for name, value in fields.items()}
    )
    outgoing, incoming = np.random.default_rng(0).normal(size=(2, 500, 3))
    outgoing[:, 2] = np.abs(outgoing[:, 2])
    outgoing, incoming = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (outgoing, incoming))
    point, expected = mitsuba.SurfaceInteraction3f(), []
    for view, light in zip(outgoing, incoming, strict=True):
        point.wi = view.tolist()
        expected.append(list(theirs.eval(mitsuba.BSDFContext(), point, light.tolist())))
    assert pt.bsdf_of(ours).evaluate(outgoing, incoming)[0] == pytest.approx(
        np.array(expected), rel=1e-3, abs=1e-7
    )


def test_its_samples_follow_its_density():
    assert_bsdf_follows_pdf(pt.DisneyThin(COLOR, roughness=0.6, anisotropy=0.5, specular_tint=0.5))
