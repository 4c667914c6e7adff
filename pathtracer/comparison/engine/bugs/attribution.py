"""Says which materials, lobes or lights carry a difference that no bug explains."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pathtracer.comparison.engine.drawing.records import Edit, Records, departing
from pathtracer.comparison.engine.drawing.style import Style
from pathtracer.comparison.engine.judging.sample import Sample
from pathtracer.comparison.verdict.difference import excess
from pathtracer.comparison.verdict.metrics import object_table
from pathtracer.comparison.verdict.pair import Pair
from pathtracer.film.accuracy import DARK

_MOST, _NAMED = 0.8, 3  # Objects are named if at most _NAMED of them hold the fraction _MOST of the error.
_MOST_LIGHTS = 16
_LEAST_FIT = 0.5


def objects_with(pair: Pair, errors: np.ndarray, by_material: bool = False) -> list[str]:
    """Names the few objects or materials that hold most of those errors. If it takes many, none is named."""
    if (table := object_table(pair)) is None or not errors.any():
        return []
    _, labels, names, materials = table
    distinct, groups = np.unique(materials if by_material and materials else names, return_inverse=True)
    fractions = np.bincount(groups[labels].ravel(), errors.ravel()) / errors.sum()
    order = np.argsort(-fractions, kind="stable")
    count = np.searchsorted(np.cumsum(fractions[order]), _MOST) + 1
    return [str(name) for name in distinct[order[:count]]] if count <= _NAMED else []


def _dark_lamp(index: int, records: Records) -> None:
    records.lighting.lamps["source"]["intensity"][index] = 0


def attribute(sample: Sample, style: Style, judged: Pair) -> Iterator[str]:
    """Yields sentences on where the error lies, and on the lobe or the light whose gain would fit it."""
    errors = excess(judged)
    if materials := objects_with(judged, np.square(errors).sum(axis=2), by_material=True):
        brighter = np.square(errors.clip(0)).sum() / np.square(errors).sum()
        sense = ", which is too bright" if brighter > 0.9 else ", which is too dark" if brighter < 0.1 else ""
        yield f"Most of it is on {', '.join(map(repr, materials))}{sense}."
    parts: dict[str, Edit] = {
        "the diffuse lobe": departing(diffuse_gain=0),
        "the specular lobe": departing(specular_gain=0),
    }
    for index, light in enumerate(sample.expectation.trials.scene.lights[:_MOST_LIGHTS]):
        parts[f"the light {light.name!r}" if light.name else f"lights[{index}]"] = partial(_dark_lamp, index)

    def drawn(*edits: Edit) -> np.ndarray:
        return sample.shown(sample.drawn(style, edits), style, sample.layout)

    reference, candidate = drawn(), sample.given
    scale = np.abs(reference) + np.abs(candidate) + DARK
    error = ((candidate - reference) / scale).ravel()
    fits = []
    for name, without in parts.items():
        part = ((reference - drawn(without)) / scale).ravel()
        if part.any() and error.any():
            change = error @ part / (part @ part)
            fits.append((change * (error @ part) / (error @ error), name, 1 + change))
    for fraction, name, gain in sorted(fits, reverse=True)[:2]:
        if fraction > max(_LEAST_FIT, 0.9 * max(fits)[0]):
            yield f"{fraction:.0%} of it follows {name}, as if that were {max(gain, 0):.2f} times as bright."
