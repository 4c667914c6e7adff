"""Pearson's chi-square test of samples against the density that they should have.

Each function returns a `Fit`. A density may integrate to less than one: `total` then counts the draws that gave no
sample, and their number is tested too.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

_MIN_EXPECTED = 20  # Sparser cells are pooled, so that the far tail of the statistic is still chi-square.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
_CORNERS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
_MAX_SPLITS, _MAX_BOXES, _DRAWS = 12, 2**14, 16
_SUM_SLACK = 5e-4
_INSET = 1e-3
_TO_ENDS = np.vander([2 * _INSET - 1, 1 - 2 * _INSET], 3) @ np.linalg.inv(np.vander(_NODES))


Density = Callable[[np.ndarray], np.ndarray]


class Fit(NamedTuple):
    """The `integral` of the density should equal the `fraction` of the draws that gave a sample."""

    p_value: float
    integral: float
    fraction: float


def fit_counts(counts: Any, probabilities: Any, total: int | None = None, errors: Any = 0) -> Fit:
    """Tests counts against the probabilities of their cells, which may have standard errors of their own."""
    counts = np.ravel(counts)
    probabilities = np.ravel(probabilities).astype(np.float64)
    total = counts.sum() if total is None else total
    integral = probabilities.sum()
    fraction = counts.sum() / total
    if not np.isfinite(integral) or probabilities.min() < 0:
        return Fit(0.0, integral, fraction)
    expected = probabilities * total
    errors = np.broadcast_to(errors, expected.shape) * total
    sparse = expected < _MIN_EXPECTED
    statistic = ((counts - expected)[~sparse] ** 2 / (expected + errors**2)[~sparse]).sum()
    shape_p = stats.chi2.sf(statistic, max((~sparse).sum(), 1))
    # The pool is often too small for Pearson's statistic, so it gets an exact test. Here and in the sum, a
    # little slack allows for the error of quadrature.
    pool_p = stats.poisson.sf(
        counts[sparse].sum() - 1, expected[sparse].sum() + 1 + 3 * np.sqrt((errors[sparse] ** 2).sum())
    )
    gap = abs(counts.sum() - expected.sum()) - _SUM_SLACK * total - 3 * np.sqrt((errors**2).sum())
    sum_p = 2 * stats.norm.sf(gap / np.sqrt(total * max(integral * (1 - integral), 0) + 1))
    return Fit(min(3 * min(shape_p, pool_p, sum_p), 1.0), integral, fraction)


def fit_plane(
    points: Any, pdf: Density, bounds: Any = ((0, 1), (0, 1)), total: int | None = None, cells: int = 16
) -> Fit:
    """Tests (n, 2) points against `pdf`, which maps (m, 2) points to densities per area.

    The cells' edges are an even grid plus quantiles of the points, so that narrow peaks are resolved.
    """
    points = np.asarray(points, np.float64)
    total = len(points) if total is None else total
    edges = [_edges(values, low, high, cells) for values, (low, high) in zip(points.T, bounds, strict=True)]
    counts = np.histogram2d(points[:, 0], points[:, 1], edges)[0]
    if counts.sum() < len(points):
        return Fit(0.0, np.nan, counts.sum() / total)
    probabilities, errors = _integrate_cells(pdf, edges, counts.ravel(), total)
    return fit_counts(counts, probabilities, total, errors)


def fit_sphere(
    directions: Any, pdf: Density, total: int | None = None, pole: Any = (0, 0, 1), cells: int = 16
) -> Fit:
    """Tests (n, 3) unit vectors against `pdf`, which maps (m, 3) unit vectors to densities per solid angle.

    Cells are in polar angle and azimuth about `pole`. The axis of a cone or the normal of a horizon is best.
    """
    pole = np.asarray(pole, np.float64) / np.linalg.norm(pole)
    first = np.cross(pole, np.eye(3)[np.argmin(np.abs(pole))])
    frame = np.array([first, np.cross(pole, first), pole * np.linalg.norm(first)]) / np.linalg.norm(first)
    x, y, z = frame @ np.asarray(directions, np.float64).T
    if not np.allclose(x * x + y * y + z * z, 1, rtol=0, atol=1e-4):
        raise AssertionError("the directions are not unit vectors")

    def per_angle(angles: np.ndarray) -> np.ndarray:
        sin, sin_azimuth = np.sin(angles.T)
        cos, cos_azimuth = np.cos(angles.T)
        return sin * pdf(np.column_stack([sin * cos_azimuth, sin * sin_azimuth, cos]) @ frame)

    angles = np.column_stack([np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)])
    return fit_plane(angles, per_angle, ((0, np.pi), (-np.pi, np.pi)), total, cells)


def _edges(values: np.ndarray, low: float, high: float, cells: int) -> np.ndarray:
    """Places cell edges at quantiles of only a few values, since edges that fit the samples would bias the counts."""
    few = values[:: max(len(values) // 500, 1)]
    few = few[(low < few) & (few < high)]
    tails = 0.5 ** np.arange(5, 9)
    levels = np.concatenate([tails, np.arange(1, cells) / cells, 1 - tails])
    edges = np.union1d(np.linspace(low, high, cells + 1), np.quantile(few, levels) if len(few) else [])
    while True:  # A wide cell beside a narrow one would hide the tail of a peak from quadrature.
        widths = np.diff(edges)
        beside = np.pad(widths, 1, constant_values=np.inf)
        wide = widths > 8 * np.minimum(beside[:-2], beside[2:]) + 1e-6 * (high - low)
        if not wide.any():
            return edges
        edges = np.union1d(edges, (edges[:-1] + widths / 2)[wide])


def _integrate_cells(
    pdf: Density, edges: list[np.ndarray], counts: np.ndarray, total: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the probability of each cell, and its standard error, by adaptive quadrature.

    A box is quartered until that changes its expected count by far less than the cell's noise. Where the density has
    more detail than can be followed, Monte Carlo integration takes over.
    """
    low = np.stack(np.meshgrid(*(e[:-1] for e in edges), indexing="ij"), -1).reshape(-1, 2)
    size = np.stack(np.meshgrid(*map(np.diff, edges), indexing="ij"), -1).reshape(-1, 2)
    cell = np.arange(len(low))
    result, squared_errors = np.zeros((2, len(low)))
    tolerance = 0.02 * np.sqrt(counts + 1) / total
    coarse, _ = _gauss(pdf, low, size)
    for split in range(_MAX_SPLITS):
        low = (low[:, None] + _CORNERS * size[:, None] / 2).reshape(-1, 2)
        size = np.repeat(size / 2, 4, axis=0)
        fine, hidden = (values.reshape(-1, 4) for values in _gauss(pdf, low, size))
        error = np.abs(fine.sum(axis=1) - coarse) + hidden.sum(axis=1)
        again = error > tolerance[cell] / 2 ** (split / 2)  # The errors along a discontinuity add up.
        if split == _MAX_SPLITS - 1:
            squared_errors += np.bincount(cell[again], error[again], len(result)) ** 2
            again[:] = False
        elif again.sum() > _MAX_BOXES:
            quarters = np.repeat(again, 4)
            estimates, variances = _monte_carlo(pdf, low[quarters], size[quarters])
            squared_errors += np.bincount(np.repeat(cell[again], 4), variances, len(result))
            fine[again] = estimates.reshape(-1, 4)
            again[:] = False
        result += np.bincount(cell[~again], fine[~again].sum(axis=1), len(result))
        if not again.any():
            break
        low = low[np.repeat(again, 4)]
        size = size[np.repeat(again, 4)]
        cell = np.repeat(cell[again], 4)
        coarse = fine[again].ravel()
    return result, np.sqrt(squared_errors)


def _monte_carlo(pdf: Density, low: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns an estimate of the integral over each box, and its variance."""
    rng = np.random.default_rng(0)
    values = np.array([pdf(low + size * rng.random(low.shape)) for _ in range(_DRAWS)]) * size.prod(axis=1)
    return values.mean(axis=0), values.var(axis=0, ddof=1) / _DRAWS


def _gauss(pdf: Density, low: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the integral over each box, and a bound on what may lie between its outer nodes and its sides.

    Two Gauss rules can both miss a step there. It shows as a corner that is off the nodes' polynomial.
    """
    nodes = np.stack(np.meshgrid(_NODES, _NODES), -1).reshape(-1, 2) / 2 + 0.5
    places = np.concatenate([nodes, _INSET + _CORNERS[:, ::-1] * (1 - 2 * _INSET)])
    values = np.reshape(pdf((low[:, None] + places * size[:, None]).reshape(-1, 2)), (len(low), -1))
    inner = values[:, : len(nodes)]
    corners = values[:, len(nodes) :]
    area = size.prod(axis=1)
    surprise = np.abs(corners - inner @ np.kron(_TO_ENDS, _TO_ENDS).T).max(axis=1)
    return inner @ np.outer(_WEIGHTS, _WEIGHTS).ravel() / 4 * area, surprise * area * (1 - _NODES[-1]) / 2
