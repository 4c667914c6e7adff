"""The statistical test itself: it must accept right densities at its stated rate, and reject wrong ones."""

import numpy as np
import pytest
from scipy import stats

from pathtracer.testing.chi_square import fit_counts, fit_plane, fit_sphere
from tests.support.significance import threshold

AXIS = np.array([2, -1, 2]) / 3
COUNT = 100_000


def lobe(concentration, axis=AXIS):
    return stats.vonmises_fisher(axis, concentration)


@pytest.mark.parametrize("concentration", [0.5, 30, 1e5])
def test_accepts_the_right_density(concentration):
    fit = fit_sphere(lobe(concentration).rvs(COUNT, random_state=1), lobe(concentration).pdf)
    assert fit.p_value > threshold(3)
    assert fit.integral == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    "wrong",
    [
        pytest.param(lobe(31.5).pdf, id="5% too narrow"),
        pytest.param(lobe(30, np.array([2, -1.03, 2]) / np.linalg.norm([2, -1.03, 2])).pdf, id="turned"),
        pytest.param(lambda w: 1.05 * lobe(30).pdf(w), id="5% too large"),
        pytest.param(lambda w: 0.99 * lobe(30).pdf(w), id="1% too small"),
        pytest.param(lambda w: lobe(30).pdf(w) * (w @ AXIS > 0.78), id="tail cut off"),
        pytest.param(lambda w: lobe(30).pdf(w) * np.nan, id="not a number"),
    ],
)
def test_rejects_a_wrong_density(wrong):
    assert fit_sphere(lobe(30).rvs(COUNT, random_state=2), wrong).p_value < 1e-6


def test_counts_the_draws_that_gave_no_sample():
    directions = lobe(1).rvs(COUNT, random_state=3)
    kept = directions[directions @ AXIS > 0.3]

    def pdf(w):
        return lobe(1).pdf(w) * (w @ AXIS > 0.3)

    assert fit_sphere(kept, pdf, COUNT).p_value > threshold()
    assert fit_sphere(kept, pdf, int(1.05 * COUNT)).p_value < 1e-6


def test_rejects_samples_where_none_can_be():
    assert fit_counts([5000, 4990, 10], [0.5, 0.5, 0]).p_value < 1e-6
    points = np.random.default_rng(4).random((1000, 2))
    points[0] = 1.5
    assert fit_plane(points, lambda p: np.ones(len(p))).p_value == 0


def test_false_alarms_are_no_more_frequent_than_stated():
    rng = np.random.default_rng(5)
    fits = [
        fit_plane(np.sqrt(rng.random((20_000, 2))), lambda p: 4 * p[:, 0] * p[:, 1], cells=6)
        for _ in range(200)
    ]
    alarms = sum(fit.p_value < 0.1 for fit in fits)
    assert stats.binom.sf(alarms - 1, len(fits), 0.1) > threshold()
