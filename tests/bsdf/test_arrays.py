"""`bsdf_of`, against the float64 forms."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.testing import assert_bsdf_follows_pdf, assert_conserves_energy, assert_follows_pdf
from tests.support import reference_bsdfs as reference
from tests.support.reference_bsdfs import direction
from tests.support.scenes import assert_mostly_close

pytestmark = pytest.mark.usefixtures("device")
RANDOM = np.random.default_rng(0)
DIRECTIONS = RANDOM.normal(size=(2, 500, 3))
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=2, keepdims=True)
PAINT, GLASS = pt.CookTorrance((0.8, 0.4, 0.1), metallic=0.3), pt.Glass(roughness=0.5)


@pytest.mark.parametrize("material", [PAINT, GLASS], ids=["paint", "glass"])
@pytest.mark.parametrize("side", [1, -1])
def test_values_from_either_side(material, side):
    outgoing, incoming = DIRECTIONS.copy()
    outgoing[:, 2] = np.abs(outgoing[:, 2])
    value, _ = pt.bsdf_of(material).evaluate(3 * outgoing * (1, 1, side), incoming * (1, 1, side))
    expected = reference.bsdf(material, outgoing, incoming, inside=side < 0) * np.abs(incoming[:, 2:])
    assert_mostly_close(value, expected, 0.995, rtol=1e-3, atol=1e-6)
    assert value.max() > 0.1


def test_a_sample_has_the_value_and_pdf_of_its_direction():
    bsdf = pt.bsdf_of(GLASS)
    found = bsdf.sample(DIRECTIONS[0], RANDOM.random((500, 3)))
    valid = found.pdf > 0
    value, pdf = bsdf.evaluate(DIRECTIONS[0, valid], found.incoming[valid])
    assert 0.7 < valid.mean() < 1
    assert not found.weight[~valid].any() and not found.incoming[~valid].any()
    assert pdf == pytest.approx(found.pdf[valid], rel=2e-3)
    assert value / pdf[:, None] == pytest.approx(found.weight[valid], rel=2e-3)


def test_two_numbers_choose_the_lobe_too():
    bsdf, outgoing = pt.bsdf_of(PAINT), direction(0.6)
    assert_follows_pdf(lambda u: bsdf.sample(outgoing, u).incoming, lambda to: bsdf.evaluate(outgoing, to)[1])


def test_a_mirror():
    bsdf = pt.bsdf_of(pt.CookTorrance(1, metallic=1, roughness=0))
    found = bsdf.sample((0.6, 0, 0.8), (0.3, 0.3))
    assert (found.is_delta, found.pdf) == (True, 1)
    assert [*found.incoming, *found.weight] == pytest.approx([-0.6, 0, 0.8, 1, 1, 1])
    assert not bsdf.evaluate((0.6, 0, 0.8), found.incoming)[0].any()


def test_textures_need_coordinates():
    bsdf = pt.bsdf_of(pt.Lambert(pt.Texture(np.array([[0.2, 0.8]]))))
    value, _ = bsdf.evaluate((0, 0, 1), (0, 0, 1), uv=[(0.25, 0.5), (0.75, 0.5)])
    assert value[:, 0] * np.pi == pytest.approx([0.2, 0.8])
    with pytest.raises(pt.InputError, match="needs texture coordinates"):
        bsdf.evaluate((0, 0, 1), (0, 0, 1))


def test_the_assertions_pass_built_in_models():
    assert_bsdf_follows_pdf(PAINT)
    assert_conserves_energy(pt.Lambert(1), at_least=1)
    with pytest.raises(AssertionError, match=r"albedo is \[0.9, 0.9, 0.9\]"):
        assert_conserves_energy(pt.Lambert(0.9), at_least=1)


def test_bad_input():
    with pytest.raises(pt.InputError, match="did you mean 'gold'"):
        pt.bsdf_of("golf")
    with pytest.raises(pt.InputError, match="u: should be from 0 to 1"):
        pt.bsdf_of(PAINT).sample((0, 0, 1), (0.5, 2))
