"""Tests any sampling function against its density."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.testing.chi_square import Density, Fit, fit_plane, fit_sphere

_MIN_COUNT = 1000


def assert_follows_pdf(
    sample: Callable[[np.ndarray], Any],
    pdf: Density,
    *,
    bounds: Any = None,
    numbers: int = 2,
    count: int = 500_000,
    seed: int = 0,
    level: float = 1e-4,
) -> None:
    """Pearson's chi-square test, which fails a right sampler with the probability `level`.

    `sample` maps (count, numbers) uniform numbers to unit vectors (count, 3), or to points (count, 2) or values
    (count,) within `bounds`, which default to 0 and 1. `pdf` maps such an array to densities per solid angle, area
    or length. A draw that gives nothing is NaN or the zero vector; the density then integrates to less than 1.
    """
    __tracebackhide__ = True
    if count < _MIN_COUNT:
        raise InputError(f"count: should be at least {_MIN_COUNT}, got {count}")
    rng = np.random.default_rng(seed)
    drawn = np.asarray(sample(rng.random((count, numbers))), np.float64)
    if drawn.shape not in [(count,), (count, 1), (count, 2), (count, 3)]:
        raise InputError(
            f"`sample` should give shape ({count},), ({count}, 2) or ({count}, 3), got {drawn.shape}"
        )
    fit = _fit(drawn, _checked(pdf), bounds, rng)
    if not fit.p_value >= level:
        raise AssertionError(
            f"the samples do not follow the pdf (p = {fit.p_value:.2g}): {_explain(fit, count)}"
        )


def _checked(pdf: Density) -> Density:
    def densities(places: np.ndarray) -> np.ndarray:
        values = np.asarray(pdf(places), np.float64)
        if values.size not in (1, len(places)):
            raise InputError(
                f"`pdf` should give one density for each of {len(places)} rows, got {values.shape}"
            )
        if (wrong := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))).size:
            raise AssertionError(f"the pdf is {values.ravel()[wrong[0]]} at {places[wrong[0]]}")
        return np.broadcast_to(values.ravel(), len(places))

    return densities


def _fit(drawn: np.ndarray, pdf: Density, bounds: Any, rng: np.random.Generator) -> Fit:
    rows = drawn.reshape(len(drawn), -1)
    kept = rows[~np.isnan(rows).any(axis=1) & (rows.any(axis=1) | (rows.shape[1] < 3))]
    if not len(kept):
        raise AssertionError("no draw gave a sample")
    if rows.shape[1] == 3:
        return fit_sphere(kept, pdf, len(rows))
    sides = np.broadcast_to((0, 1) if bounds is None else bounds, (rows.shape[1], 2))
    if not np.isfinite(sides).all():
        raise InputError(
            "bounds: should be finite; for an endless tail, take them where the density is negligible"
        )
    if (outside := ((kept < sides[:, 0]) | (kept > sides[:, 1])).any(axis=1)).any():
        raise AssertionError(f"the sample {kept[outside][0]} lies outside the bounds {sides.tolist()}")
    if rows.shape[1] == 2:
        return fit_plane(kept, pdf, sides, len(rows))
    points = np.column_stack([kept, rng.random(len(kept))])  # A line is tested as a strip of a plane.
    return fit_plane(
        points, lambda p: pdf(p[:, 0].reshape(-1, *drawn.shape[1:])), [*sides, (0, 1)], len(rows)
    )


def _explain(fit: Fit, count: int) -> str:
    if abs(fit.integral - fit.fraction) > 2 / np.sqrt(count):
        return f"it integrates to {fit.integral:.4g}, but {fit.fraction:.4g} of the draws gave a sample"
    return "its integral is right, but its shape is not"
