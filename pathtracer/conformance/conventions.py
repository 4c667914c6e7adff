"""Finds the conventions under which a scene's closed form gives what a frame shows."""

import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from pathtracer.comparison.engine.conventions.choices import LETTER, SKY, is_prefiltered, words_for
from pathtracer.comparison.engine.conventions.profiles import load_profile, permissive
from pathtracer.conformance.case import REGION_SIDE, Case
from pathtracer.conformance.measurement import Measurement

# glTF allows these too, though no shipped profile has them.
_UNPROFILED = {
    ("range_window", "none"): "A light is cut off at its range, with no window.",
    ("fresnel", "exact"): "A dielectric's Fresnel term is the exact one.",
    ("visibility", "separable"): "Masking is separable Smith, as in older revisions of glTF.",
}
_POINTS_PER_SIDE = 2 * REGION_SIDE  # Few points serve, because no variant has an edge in a region.


class Latitude(NamedTuple):
    """`options` has the values that each choice may have, besides the letter's. `engine` is None if it is unknown."""

    engine: str | None
    options: Mapping[str, tuple[Any, ...]]
    is_rasterizer: bool = False

    def measurements(self, by_encoding: Mapping[str, Measurement]) -> list[Measurement]:
        """Picks the measurements of a frame whose encodings are permitted."""
        return [by_encoding[name] for name in ("srgb", *self.options["encoding"]) if name in by_encoding]


class Departure(NamedTuple):
    """The choice `name` has one of `values`, between which the frame cannot tell."""

    name: str
    values: list[Any]
    description: str


class Fit(NamedTuple):
    """`is_sharp` is false if the frame agrees only within a noise that is larger than the tolerance."""

    departures: list[Departure]
    is_sharp: bool


def latitude_of(engine: str | os.PathLike[str] | None) -> Latitude:
    """Reads what a profile permits. An unknown engine may follow any convention that is known to be allowed."""
    if engine is None:
        options = dict(permissive().options)
        for name, value in _UNPROFILED:
            options[name] = (*options[name], value)
        return Latitude(None, _without_letter(options))
    profile = load_profile(engine)
    options = dict(profile.options)
    is_rasterizer = is_prefiltered(profile.usual)
    if not is_rasterizer:  # A traced sky lights the same BRDF as a lamp does.
        options |= dict.fromkeys(SKY, ()) | {"sky_multiple_scattering": options["multiple_scattering"]}
    return Latitude(profile.name, _without_letter(options), is_rasterizer)


def _without_letter(options: Mapping[str, tuple[Any, ...]]) -> dict[str, tuple[Any, ...]]:
    return {
        name: tuple(value for value in dict.fromkeys(values) if value != LETTER[name])
        for name, values in options.items()
    }


def fit(
    case: Case, by_encoding: Mapping[str, Measurement], latitude: Latitude, tolerance: float
) -> Fit | None:
    """Returns the fewest departures that bring the closed form within the tolerance, or None if none do."""
    names = [*(case.variants.choices if case.variants else ()), *["encoding"] * (len(by_encoding) > 1)]
    for count in range(1, len(names) + 1):
        matches = []
        for changes in _changes(names, count, latitude):
            measured, values = by_encoding[changes.get("encoding", "srgb")], _closed_form(case, changes)
            if (verdict := measured.verdict(values, tolerance, tolerance)) != "fail":
                matches.append((measured.misfit(values), verdict, changes))
        if matches:
            _, verdict, best = min(matches, key=lambda match: match[0])
            alike = [changes for *_, changes in matches if changes.keys() == best.keys()]
            departures = [_departure(name, [changes[name] for changes in alike]) for name in best]
            return Fit(departures, verdict == "pass")
    return None


def _changes(names: list[str], count: int, latitude: Latitude) -> Iterator[dict[str, Any]]:
    """Yields every way to depart from the letter in `count` of the named choices."""
    for chosen in itertools.combinations(names, count):
        for values in itertools.product(*(latitude.options[name] for name in chosen)):
            yield dict(zip(chosen, values, strict=True))


def _closed_form(case: Case, changes: dict[str, Any]) -> np.ndarray:
    if case.variants is None:
        return case.expected
    return case.means(case.variants.picture(LETTER | changes), _POINTS_PER_SIDE)


def _departure(name: str, values: list[Any]) -> Departure:
    distinct = list(dict.fromkeys(values))
    words = [_UNPROFILED.get((name, value)) or words_for(name, value) for value in distinct]
    if len(words) == 1:
        return Departure(name, distinct, words[0])
    clauses = "; or ".join(sentence[0].lower() + sentence[1:-1] for sentence in words)
    return Departure(name, distinct, f"Either {clauses}.")
