"""Divides the paths among the pixels so that the image's relative error falls fastest.

A pixel gets paths in proportion to the square root of its variance over its cost. The same rate of exchange between
variance and time tells roulette which paths to end (Rath et al., EARS: Efficiency-Aware Russian Roulette and
Splitting, 2022). `values` is always the radiance that the pilot's paths gathered, as (height, width, paths).
"""

import numpy as np

from pathtracer.pilot.records import PLAIN_IMPORTANCE, SAMPLE_BUDGET

# Roulette spares paths that are this many times dimmer than theory says, since the pilot misses the rarest light.
_CAUTION = 1.6
_STRATIFIED = 0.2  # Sobol points leave this fraction of the variance of direct light.
# Where relative variances are above _STEADY all around, they come from rare paths, whose size nine pixels cannot
# estimate. They are then blurred _WIDE_PASSES times.
_STEADY, _WIDE_PASSES = 0.5, 24


def _blurred(image: np.ndarray, times: int = 1) -> np.ndarray:
    """Applies a box filter of three by three pixels, `times` times."""
    padded = np.empty(np.add(image.shape, 2), image.dtype)
    for _ in range(times):
        padded[1:-1, 1:-1], padded[0, 1:-1], padded[-1, 1:-1] = image, image[0], image[-1]
        padded[:, 0], padded[:, -1] = padded[:, 1], padded[:, -2]
        rows = padded[:-2] + padded[1:-1] + padded[2:]
        image = (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9
    return image


def _contrast(image: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Returns the mean square by which the three by three pixels around each pixel differ from its `centre`."""
    return np.maximum(_blurred(image * image) - 2 * centre * _blurred(image) + centre * centre, 0)


def _floored(means: np.ndarray, part: float = 0.8) -> np.ndarray:
    """Raises dark pixels smoothly to `part` of the median lit one, so that relative errors stay bounded."""
    lit = np.abs(means[means != 0])
    return np.hypot(means, max(part * np.median(lit), 1e-30) if lit.size else 1e-30)


def scales(values: np.ndarray) -> np.ndarray:
    """Returns the brightness to which each pixel's error is relative. With few paths it relies on the neighbours."""
    means = np.abs(values.mean(axis=2))
    return _floored(np.maximum(means, _blurred(means) / 4) if values.shape[2] > 8 else _blurred(means))


def sample_budgets(
    colours: np.ndarray, direct: np.ndarray, costs: np.ndarray, most_paths: int, most_for_indirect: int
) -> np.ndarray:
    """Returns an image of SAMPLE_BUDGET records.

    `colours` are the values by channel, and `direct` is the part of the values that had bounced at most once.
    Only its noise can earn a pixel more than `most_for_indirect` paths.
    """
    values = colours.sum(axis=3)
    squared_scales = _floored(values.mean(axis=2)) ** 2
    costs = _blurred(costs)
    means = direct.mean(axis=2)
    indirect, of_direct = (part.var(axis=2) / squared_scales for part in (values - direct, direct))
    # Paths of the same brightness may still differ in colour.
    by_channel = (colours.var(axis=2) / _floored(colours.mean(axis=2)) ** 2).mean(axis=2)
    of_direct += np.maximum(by_channel - values.var(axis=2) / squared_scales, 0)
    # A pixel's few paths can miss a sliver of something bright, which then shows as contrast with its neighbours.
    slivers = np.minimum(0.05 * _contrast(means, means) / squared_scales, 10)
    of_direct = _STRATIFIED * ((of_direct + _blurred(of_direct)) / 2 + slivers)
    result, rate = _allocate(0.3 * indirect + 0.7 * _blurred(indirect, 2) + of_direct, costs, most_paths)
    most = np.maximum(_paths(np.sqrt(of_direct / costs) / rate, most_paths), most_for_indirect)
    result["paths"] = np.minimum(result["paths"], most)
    result["importance"] = _CAUTION / (scales(values) * np.sqrt(costs.mean()) * rate * result["paths"])
    return result


def early_budgets(values: np.ndarray, seen: np.ndarray, costs: np.ndarray, most_paths: int) -> np.ndarray:
    """Returns SAMPLE_BUDGET records from only one path a pixel, with variances estimated from the neighbours.

    `seen` is the part of the values that had not bounced. Roulette is left as it is without a pilot.
    """
    squared_scales = _floored(_blurred(np.abs(values[..., 0])), 0.4) ** 2
    edges, noise = (
        _contrast(part, _blurred(part)) / squared_scales for part in (seen[..., 0], (values - seen)[..., 0])
    )
    unsteady = noise * np.minimum(2 * _blurred(np.minimum(noise / _STEADY, 1), _WIDE_PASSES), 1)
    variances = 3 * edges + _blurred(noise - unsteady) + _blurred(unsteady, _WIDE_PASSES)
    result, _ = _allocate(variances, _blurred(costs, 2), most_paths)
    result["importance"] = PLAIN_IMPORTANCE
    return result


def typical_variance(values: np.ndarray, seen: np.ndarray) -> float:
    """Returns the median pixel's relative variance of scattered light. See `early_budgets` for the arguments."""
    scattered = (values - seen)[..., 0]
    variances = _blurred(_contrast(scattered, _blurred(scattered)), _WIDE_PASSES // 2)
    return float(np.median(variances / _floored(_blurred(values[..., 0], _WIDE_PASSES // 2)) ** 2))


def _allocate(variances: np.ndarray, costs: np.ndarray, most_paths: int) -> tuple[np.ndarray, float]:
    """Returns budgets with their `paths` set, and the value of sqrt(variance / cost) that earns one path.

    The counts are powers of two, at which Sobol points are best stratified. The median pixel gets two paths, unless
    it is far quieter than the mean. That leaves room for fewer in quiet pixels, and lets the guide turn from some
    paths without making them rarer than they are with no pilot.
    """
    needs = np.sqrt(variances / costs)
    rate = max(np.median(needs) / 2, np.average(needs, weights=costs) / 4, 1e-3)
    result = np.zeros(needs.shape, SAMPLE_BUDGET)
    result["paths"] = _paths(needs / rate, most_paths)
    return result, rate


def _paths(wanted: np.ndarray, most_paths: int) -> np.ndarray:
    return 2 ** np.rint(np.log2(np.clip(wanted, 1, most_paths)))
