"""Assertions about a material's BSDF, be it built in or a user's own."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import stats

from pathtracer.rendering.bsdf import Bsdf, bsdf_of
from pathtracer.scene.material import Material
from pathtracer.testing.samplers import assert_follows_pdf

_COSINES = (0.98, 0.7, 0.2)
_AZIMUTH = 0.6
_UV = (0.5, 0.5)
_ROUNDING = 1e-4


def assert_bsdf_follows_pdf(
    material: Material | str,
    *,
    cosines: Sequence[float] = _COSINES,
    count: int = 200_000,
    seed: int = 0,
    level: float = 1e-4,
) -> None:
    """Fails unless the samples pass a chi-square test against the pdf, for a viewer at each cosine to the normal."""
    __tracebackhide__ = True
    bsdf = bsdf_of(material)
    for cosine, outgoing in _views(cosines):
        try:
            _follows_pdf(bsdf, outgoing, count=count, seed=seed, level=level / len(cosines))
        except AssertionError as error:
            raise AssertionError(f"for a viewer at cosine {cosine:g}, {error}") from None


def _follows_pdf(bsdf: Bsdf, outgoing: np.ndarray, **test: Any) -> None:
    def sample(u: np.ndarray) -> np.ndarray:
        found = bsdf.sample(outgoing, u, uv=_UV)
        return found.incoming * ~found.is_delta[:, None]

    assert_follows_pdf(
        sample, lambda incoming: bsdf.evaluate(outgoing, incoming, uv=_UV)[1], numbers=3, **test
    )


def assert_conserves_energy(
    material: Material | str,
    *,
    at_least: float = 0,
    cosines: Sequence[float] = _COSINES,
    count: int = 200_000,
    seed: int = 0,
    level: float = 1e-4,
) -> None:
    """The white furnace test. Fails unless each channel's albedo is from `at_least` to 1, within its noise."""
    __tracebackhide__ = True
    bsdf = bsdf_of(material)
    random = np.random.default_rng(seed)
    for cosine, outgoing in _views(cosines):
        weights = bsdf.sample(outgoing, random.random((count, 3)), uv=_UV).weight.astype(float)
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise AssertionError(f"for a viewer at cosine {cosine:g}, the BSDF is negative or not finite")
        albedo = weights.mean(axis=0)
        margin = stats.norm.isf(level / (6 * len(cosines))) * weights.std(axis=0) / np.sqrt(count) + _ROUNDING
        if (albedo - margin > 1).any() or (albedo + margin < at_least).any():
            raise AssertionError(
                f"for a viewer at cosine {cosine:g}, the albedo is {albedo.round(4).tolist()}, "
                f"and should be from {at_least:g} to 1"
            )


def _views(cosines: Sequence[float]) -> Iterator[tuple[float, np.ndarray]]:
    for cosine in cosines:
        sine = np.sqrt(1 - cosine**2)
        yield cosine, np.array([sine * np.cos(_AZIMUTH), sine * np.sin(_AZIMUTH), cosine])
