"""Shares the work among the pixels so that the image's relative error falls fastest.

A pixel deserves paths in proportion to the root of its variance over its cost. The same rate of exchange between
variance and time tells roulette which paths to end (Rath et al., EARS: Efficiency-Aware Russian Roulette and
Splitting, 2022). `values` is always what the pilot's paths gathered, as (height, width, paths).
"""

import numpy as np

from pathtracer.pilot.records import PLAIN_IMPORTANCE, SAMPLE_BUDGET

_CAUTION = (
    1.6  # roulette spares paths this much dimmer than theory says, as the pilot misses the rarest light
)
_STRATIFIED = 0.2  # the share of direct light's variance that Sobol points leave
# Where relative variances are above _STEADY all around, they come from rare paths, and nine paths cannot tell their
# size. They are then spread by that many passes.
_STEADY, _WIDE = 0.5, 24


def _around(image: np.ndarray, times: int = 1) -> np.ndarray:
    """The mean of each pixel's three by three."""
    for _ in range(times):
        padded = np.pad(image, 1, "edge")
        rows = padded[:-2] + padded[1:-1] + padded[2:]
        image = (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9
    return image


def _contrast(image: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The mean square by which each pixel's three by three differs from its `centre`."""
    return np.maximum(_around(image * image) - 2 * centre * _around(image) + centre * centre, 0)


def _floored(means: np.ndarray, part: float = 0.8) -> np.ndarray:
    """The error of a dark pixel counts against a part of the image's median, whatever the exposure."""
    lit = np.abs(means[means != 0])
    return np.hypot(means, max(part * np.median(lit), 1e-30) if lit.size else 1e-30)


def scales(values: np.ndarray) -> np.ndarray:
    """What each pixel's error is measured against. Its neighbours steady it, more so if it has few paths."""
    means = np.abs(values.mean(axis=2))
    return _floored(np.maximum(means, _around(means) / 4) if values.shape[2] > 8 else _around(means))


def sample_budgets(colours: np.ndarray, direct: np.ndarray, costs: np.ndarray, most_paths: int) -> np.ndarray:
    """An image of SAMPLE_BUDGET records.

    `colours` are the values by channel, and `direct` is the part of the values that had bounced at most once.
    """
    values = colours.sum(axis=3)
    squared_scales = _floored(values.mean(axis=2)) ** 2
    costs = _around(costs)
    means = direct.mean(axis=2)
    indirect, own = (part.var(axis=2) / squared_scales for part in (values - direct, direct))
    # Paths of the same brightness may still differ in colour.
    by_channel = (colours.var(axis=2) / _floored(colours.mean(axis=2)) ** 2).mean(axis=2)
    own += np.maximum(by_channel - values.var(axis=2) / squared_scales, 0)
    # A few paths can miss a sliver of something bright, which the neighbours then show.
    slivers = np.minimum(0.05 * _contrast(means, means) / squared_scales, 10)
    variances = 0.3 * indirect + 0.7 * _around(indirect, 2)
    variances += _STRATIFIED * ((own + _around(own)) / 2 + slivers)
    result, rate = _shared(variances, costs, most_paths)
    result["importance"] = _CAUTION / (scales(values) * np.sqrt(costs.mean()) * rate * result["paths"])
    return result


def early_budgets(values: np.ndarray, seen: np.ndarray, costs: np.ndarray, most_paths: int) -> np.ndarray:
    """The same from one path a pixel, so that neighbours stand in for the others. Roulette stays plain.

    `seen` is the part of the values that had not bounced.
    """
    squared_scales = _floored(_around(np.abs(values[..., 0])), 0.4) ** 2
    edges, noise = (
        _contrast(part, _around(part)) / squared_scales for part in (seen[..., 0], (values - seen)[..., 0])
    )
    doubted = noise * np.minimum(2 * _around(np.minimum(noise / _STEADY, 1), _WIDE), 1)
    variances = 3 * edges + _around(noise - doubted) + _around(doubted, _WIDE)
    result, _ = _shared(variances, _around(costs, 2), most_paths)
    result["importance"] = PLAIN_IMPORTANCE
    return result


def typical_variance(values: np.ndarray, seen: np.ndarray) -> float:
    """The relative variance of a path's scattered light in the median pixel, from the same as `early_budgets`."""
    scattered = (values - seen)[..., 0]
    variances = _around(_contrast(scattered, _around(scattered)), _WIDE // 2)
    return float(np.median(variances / _floored(_around(values[..., 0], _WIDE // 2)) ** 2))


def _shared(variances: np.ndarray, costs: np.ndarray, most_paths: int) -> tuple[np.ndarray, float]:
    """Budgets with their `paths`, which are powers of two for Sobol points' sake, and the need that earns one.

    The median pixel gets two, unless it is far quieter than the mean. That leaves room for fewer in quiet pixels,
    and lets the guide turn from some paths without making them rarer than they are with no pilot.
    """
    needs = np.sqrt(variances / costs)
    rate = max(np.median(needs) / 2, np.average(needs, weights=costs) / 4, 1e-3)
    result = np.zeros(needs.shape, SAMPLE_BUDGET)
    result["paths"] = 2 ** np.rint(np.log2(np.clip(needs / rate, 1, most_paths)))
    return result, rate
