"""Splits a raster's error among the rungs of a ladder of references.

With rasters F0 (unshadowed) and F, and references R0 (unshadowed direct light), R1 (shadows), R2 (one indirect
bounce) and R3 (everything), the error is exactly

    F - R3  =  (F0 - R0)  +  (F - F0 - R1 + R0)  +  (R1 - R2)  +  (R2 - R3).

Media add a rung. Those up to R1 are then of the scene without them, and the next pair has single scattering.

A step's share is the projection of its term on the whole, so the shares add up to 1, and a step that cancels
another is negative. The references must have independent noise: it then averages out of every product but that
of R3 with itself, from which its variance is taken.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from pathtracer.comparison.diagnosis import Cause, Diagnosis, Step
from pathtracer.film.accuracy import DARK
from pathtracer.film.image import Image

_STEPS = {
    "direct-light": "Direct light without shadows: shading, texture filtering and edges",
    "shadows": "Shadows: the raster's against traced ones",
    "single-scattering": "Fog and subsurface scattering of direct light: the raster's against traced ones",
    "one-bounce": "The first indirect bounce, which the raster lacks",
    "more-bounces": "All further bounces",
}
_SIGNIFICANT = 4  # A share counts if it exceeds this many standard errors.
_ROUNDING = 1e-4
_NOTABLE_SHARE = 0.02
_AROUND = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]])[:, :, None] / 8


def split_error(rasters: Sequence[Image], references: Sequence[Image], valid: np.ndarray) -> list[Step]:
    frames = [
        np.nan_to_num(image.rgb, posinf=0, neginf=0).astype(np.float64) for image in (*rasters, *references)
    ]
    noises = [
        np.zeros(1) if image.stderr is None else image.stderr.astype(np.float64) for image in references
    ]
    # The pixel's own value in R3 stays out of its weight, which would otherwise follow its noise.
    raster = frames[len(rasters) - 1]
    scale = (np.abs(raster) + np.abs(ndimage.correlate(frames[-1], _AROUND, mode="mirror"))) / 2 + DARK
    weights = valid[:, :, None] / (3 * max(1, valid.sum()) * scale**2)
    whole = raster - frames[-1]
    own_noise = float((weights * noises[-1] ** 2).sum())
    total = float((weights * whole**2).sum()) - own_noise
    known = total > _ROUNDING**2 + _SIGNIFICANT * _error_of_sum(2 * weights * whole * noises[-1])
    steps = []
    kinds = [kind for kind in _STEPS if len(references) == len(_STEPS) or kind != "single-scattering"]
    for kind, factors in zip(kinds, _factors(len(rasters), len(references)), strict=True):
        term = np.sum([f * frame for f, frame in zip(factors, frames, strict=True) if f], axis=0)
        of_references = factors[len(rasters) :]
        variance = sum(factor**2 * noise**2 for factor, noise in zip(of_references, noises, strict=True))
        rms = max(0, float((weights * (term**2 - variance)).sum())) ** 0.5
        share = error = None
        if known:
            share = (float((weights * term * whole).sum()) + of_references[-1] * own_noise) / total
            # These are the share's derivatives by each reference.
            slopes = [factor * whole for factor in of_references]
            slopes[-1] = slopes[-1] - term + 2 * share * whole
            errors = [
                _error_of_sum(weights * slope * noise) for slope, noise in zip(slopes, noises, strict=True)
            ]
            error = float(np.linalg.norm(errors)) / total
        steps.append(Step(kind, _STEPS[kind], share, error, rms, (term / scale).mean(axis=2) * valid))
    return steps


def _factors(rasters: int, references: int) -> list[list[float]]:
    """Gives each term's factors of the rasters and the references: those of its rung's error, less the rung before.

    A rung's error is its raster less its reference. The last raster serves the rungs that have none.
    """
    raster_of_rung = np.arange(references).clip(max=rasters - 1)
    errors = np.hstack([np.eye(rasters)[raster_of_rung], -np.eye(references)])
    return np.diff(errors, axis=0, prepend=0).tolist()


def _error_of_sum(spreads: np.ndarray) -> float:
    """Gives the standard error of a sum over independent pixels, whose channels count as fully correlated."""
    return float(np.linalg.norm(np.abs(spreads).sum(axis=2)))


def steps_as_causes(steps: Sequence[Step]) -> Diagnosis:
    causes = [
        Cause(step.kind, min(step.share, 1), step.description + ".")
        for step in steps
        if step.share and step.share > max(_NOTABLE_SHARE, _SIGNIFICANT * (step.share_error or 0))
    ]
    causes.sort(key=lambda cause: -cause.explained)
    return Diagnosis(causes, max(0, 1 - sum(cause.explained for cause in causes)), steps=steps)
