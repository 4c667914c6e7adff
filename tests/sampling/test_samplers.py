"""Warps, discrete choices and Sobol points."""

import numpy as np
import pytest

from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Table, store, words_of
from pathtracer.compute.types import Floats, Nothing, Ref, Words, i32, ti, u32, uvec2, vec3
from pathtracer.sampling import discrete, sobol, warps
from pathtracer.sampling.discrete import choose
from pathtracer.sampling.pairing import PAIRING
from pathtracer.testing.chi_square import fit_counts, fit_plane, fit_sphere
from tests.support.significance import threshold

pytestmark = pytest.mark.usefixtures("device")
COUNT = 200_000
AXIS = np.array([2, -1, -2]) / 3


@kernel
def _warp(name: Ref, numbers: Floats, out: Floats) -> Nothing:
    for index in range(ti.raw_div(numbers.shape[0], 2)):
        u, point = ti.static(Table(numbers, ("f4", 2)))[index], vec3(0)
        if ti.static(name == "cone"):
            point = warps.cone(u, vec3(2, -1, -2) / 3, 0.3)
        elif ti.static(name == "sphere"):
            point = warps.spherical_cap(u, 2)
        elif ti.static(name == "circle"):
            point.xy = warps.circle(u.x)
        else:
            point.xy = ti.static(getattr(warps, name))(u)
        store(out, index, point)


def warped(name):
    numbers, out = np.random.default_rng(0).random((COUNT, 2), np.float32), np.zeros((COUNT, 3), np.float32)
    _warp(name, numbers.ravel(), out.ravel())
    return numbers, out


@pytest.mark.parametrize(
    ("name", "pdf"),
    [
        ("disk", lambda p: (np.hypot(*p.T) < 1) / np.pi),
        ("triangle", lambda p: 2.0 * ((p >= 0).all(axis=1) & (p.sum(axis=1) < 1))),
        ("tent", lambda p: (1 - np.abs(p)).prod(axis=1)),
    ],
)
def test_plane_warps(name, pdf):
    assert fit_plane(warped(name)[1][:, :2], pdf, ((-1, 1), (-1, 1))).p_value > threshold(3)


@pytest.mark.parametrize(("name", "height"), [("cone", 0.3), ("sphere", 2)])
def test_sphere_warps(name, height):
    fit = fit_sphere(warped(name)[1], lambda d: (d @ AXIS > 1 - height) / (2 * np.pi * height), pole=AXIS)
    assert fit.p_value > threshold(2)


def test_circle_equals_libm():
    numbers, points = warped("circle")
    angles = 2 * np.pi * numbers[:, 0].astype(float)
    assert np.abs(points[:, :2] - np.column_stack([np.cos(angles), np.sin(angles)])).max() < 1e-6


@kernel
def _choose(sums: Words, bits: Words, out: Floats) -> Nothing:
    for index in range(bits.shape[0]):
        choice = choose(sums, 0, sums.shape[0] - 1, ti.bit_cast(bits[index], u32))
        store(out, index, vec3(choice.index, choice.probability, choice.remainder))


@pytest.mark.parametrize("weights", [[1], [0, 3, 0, 0, 1, 0], np.arange(37.0) ** 3])
def test_discrete_choice(weights):
    shares, out = weights / np.sum(weights), np.zeros((COUNT, 3), np.float32)
    bits = np.random.default_rng(1).integers(-(2**31), 2**31, COUNT, np.int32)
    bits[:2] = 0, -1
    _choose(discrete.cumulative(shares), bits, out.ravel())
    index = out[:, 0].astype(int)
    assert shares[index].all()
    assert out[:, 1] == pytest.approx(shares[index], abs=1e-7)
    counts = np.bincount(index * 8 + (out[:, 2] * 8).astype(int), minlength=8 * len(shares))
    assert fit_counts(counts, np.repeat(shares / 8, 8)).p_value > threshold(3)


def test_a_tiny_weight_can_still_be_chosen():
    assert discrete.probabilities(discrete.cumulative(np.array([1, 1e-30, 0, 1e9]))).astype(
        bool
    ).tolist() == [1, 1, 0, 1]


_Numbers = ti.types.vector(9, ti.f32)


@kernel
def _sobol(vertex: i32, points: i32, pairing: Words, out: Floats) -> Nothing:
    for index in range(ti.raw_div(out.shape[0], _Numbers.n)):
        sequence = index // points
        key = sobol.sequence_key(uvec2(5, 6), sequence // 16 % 64, sequence // 1024, sequence % 16)
        sampler = sobol.sampler_at(key, u32(index % points))
        n = sobol.vertex_numbers(sampler, vertex, u32(pairing[sobol.pairing_index(index % points, vertex)]))
        pairs = [sobol.to_unit(n.light), sobol.to_unit(n.environment), n.direction]
        store(out, index, _Numbers(*pairs, n.lobe, n.roulette, sobol.keyed_number(sampler, u32(7))))


def points_of(vertex, sequences, points):
    out = np.zeros((sequences, points, _Numbers.n), np.float32)
    _sobol(vertex, points, words_of(PAIRING), out.ravel())
    return out


@pytest.mark.parametrize("vertex", [sobol.CAMERA, 0, 1, 3, 1000])
@pytest.mark.parametrize("digits", [2, 5, 10])
def test_each_pair_puts_one_point_in_every_elementary_interval(vertex, digits):
    points = points_of(vertex, 20, 2**digits)
    assert ((points > 0) & (points < 1)).all()
    for split in range(digits + 1):
        x, y = (
            (points[..., 0:8:2] * 2**split).astype(int),
            (points[..., 1:8:2] * 2 ** (digits - split)).astype(int),
        )
        assert (np.sort(x + (y << split), axis=1) == np.arange(2**digits)[:, None]).all()
    assert (np.sort((points[..., 8] * 2**digits).astype(int)) == np.arange(2**digits)).all()


@pytest.mark.parametrize(
    ("first", "second"),
    [((sobol.CAMERA, 4), (0, 0)), ((sobol.CAMERA, 4), (0, 4)), ((0, 4), (1, 0)), ((0, 4), (1, 4))],
)
def test_the_first_bounces_are_stratified_together(first, second):
    """The integrand has no part that depends on one pair alone, so unrelated pairs would give a variance of 1 / 64."""
    a, b = (points_of(vertex, 2000, 64)[..., at : at + 2].sum(axis=2) - 1 for vertex, at in (first, second))
    assert (6 * a * b).mean(axis=1).var() < 0.25 / 64


def test_any_two_numbers_of_a_path_and_of_its_neighbours_are_independent():
    """Over the scrambles, a given point is uniform: this is what makes the estimate unbiased."""
    numbers = np.hstack(
        [points_of(vertex, 32768 + 1024, 4)[:, 3, : 9 - abs(vertex)] for vertex in (-1, 0, 1)]
    )
    pairs = [(numbers[:, i], numbers[:, j]) for i in range(numbers.shape[1]) for j in range(i)]
    pairs += [(column[:-step], column[step:]) for column in numbers.T for step in (1, 16, 1024)]
    for x, y in pairs:
        counts = np.bincount((x * 12).astype(int) * 12 + (y * 12).astype(int), minlength=144)
        assert fit_counts(counts, np.full(144, 1 / 144)).p_value > threshold(len(pairs))
