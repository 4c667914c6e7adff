"""The forms of the bugs that a frame is tried for: the catalogue's own, and those that have a number to fit."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pathtracer.comparison.engine.bugs.catalogue import BUGS
from pathtracer.comparison.engine.conventions.choices import is_prefiltered
from pathtracer.comparison.engine.drawing.records import Edit, Records, departing, turn_sky
from pathtracer.comparison.engine.drawing.style import Style
from pathtracer.comparison.engine.judging.sample import Sample

# A fitted factor must be this far from 1, as a logarithm. Any less may only mend the fit of something else.
_LEAST_FACTOR, _LEAST_SKY_FACTOR = 0.1, 0.02
_LEAST_TURN = 1.5  # This is in degrees.
# These bugs change the gains or the Fresnel term, for which an engine has other code under the sky than under a lamp.
_OF_BRDF = ("diffuse-", "fresnel-", "specular-")


class Form(NamedTuple):
    kind: str
    name: str
    edit: Edit
    # A fitted factor suits one style. This gives the edit whose factor suits another.
    refitted: Callable[[Style], Edit] | None = None


def listed_forms(sample: Sample, style: Style) -> Iterator[Form]:
    scene = sample.expectation.trials.scene
    for kind, bug in BUGS.items():
        if kind.startswith("environment-") and scene.environment is None:
            continue
        for name, edit in bug.forms.items():
            yield from _scoped(Form(kind, name, edit), sample, style)


def _scoped(form: Form, sample: Sample, style: Style) -> Iterator[Form]:
    yield form
    scene = sample.expectation.trials.scene
    if (
        form.kind.startswith(_OF_BRDF)
        and scene.lights
        and scene.environment
        and is_prefiltered(style.conventions)
    ):
        name = ", ".join(filter(None, [form.name, "under lamps alone"]))
        yield Form(form.kind, name, lambda records: (form.edit(records), departing(spares_sky=True)(records)))


def fitted_forms(
    sample: Sample, coarse: Sample | None, style: Style, others: Sequence[Edit] = ()
) -> Iterator[Form]:
    """Fits each number with the `others` applied. What needs many drawings is fitted on the `coarse` sample, if any."""
    factor = partial(_factors, sample, style, others)
    yield from factor("fresnel-f0-wrong", "that of dielectrics is {:.2f} times what it should be", "f0_gain")
    yield from factor("specular-scale-wrong", "it is {:.2f} times what it should be", "specular_gain")
    sky = sample.expectation.trials.scene.environment
    if sky is None:
        return
    kind, has_background = "environment-intensity-wrong", not sample.expectation.has_plain_background
    yield from factor(kind, "it is {:.3g} times what it should be", "sky_gain", "background_gain")
    if has_background:
        yield from factor(kind, "it is {:.3g} times what it should be, but not in the background", "sky_gain")
    if coarse is None or sky.radiance.size == 3:
        return
    yield from turned_forms(coarse, style)
    scanned = partial(_scanned, coarse, style)
    if is_prefiltered(style.conventions):
        bias = scanned(lambda value: departing(level_bias=value), -4, 4, 8)
        if abs(bias) > 0.4:
            yield Form("environment-mip-wrong", f"it is off by {bias:+.1f}", departing(level_bias=bias))
        gain = 2 ** scanned(lambda value: departing(level_gain=2**value), -2, 2, 8)
        if abs(math.log(gain)) > _LEAST_FACTOR:
            yield Form(
                "environment-mip-wrong",
                f"it is {gain:.2f} times what it should be",
                departing(level_gain=gain),
            )


def turned_forms(sample: Sample, style: Style, may_mirror: bool = True) -> Iterator[Form]:
    sky = sample.expectation.trials.scene.environment
    if sky is None or sky.radiance.size == 3:
        return
    turns = [("environment-turned", "by {:.0f} degrees", _turned)]
    if may_mirror:
        turns.append(("environment-mirrored", "in x, and turned by {:.0f} degrees", _mirrored))
    if not sample.expectation.has_plain_background:
        turns.append(("environment-turned", "by {:.0f} degrees, but not the background", _light_turned))
    for kind, text, turn in turns:
        degrees = _scanned(sample, style, turn, -180, 180, 24)
        if turn is _mirrored or abs(degrees) > _LEAST_TURN:
            yield Form(kind, text.format(degrees % 360), turn(degrees))


def _scanned(
    sample: Sample, style: Style, edit_for: Callable[[float], Edit], low: float, high: float, steps: int
) -> float:
    def misfit(value: float) -> float:
        return sample.misfit(sample.drawn(style, [edit_for(value)]), style, sample.layout)

    return _minimum(misfit, low, high, steps)


def _factors(
    sample: Sample, style: Style, others: Sequence[Edit], kind: str, text: str, *fields: str
) -> Iterator[Form]:
    """Fits one factor for those fields of `Departures`, in which the picture must be linear."""

    def edit_for(value: float) -> Edit:
        return departing(**dict.fromkeys(fields, value))

    def fitted(scope: Edit, style: Style) -> tuple[float, Edit]:
        single, doubled = (sample.drawn(style, [*others, scope, edit_for(value)]) for value in (1, 2))

        def misfit(root: float) -> float:
            return sample.misfit(single + np.float32(root**2 - 1) * (doubled - single), style, sample.layout)

        value = _minimum(misfit, 0, 5, 15, 9) ** 2
        return value, _both(scope, edit_for(value))

    def refitted(scope: Edit, style: Style) -> Edit:
        return fitted(scope, style)[1]

    for scope in _scoped(Form(kind, text, lambda _: None), sample, style):
        value, edit = fitted(scope.edit, style)
        if abs(math.log(max(value, 1e-9))) > (_LEAST_SKY_FACTOR if "sky_gain" in fields else _LEAST_FACTOR):
            yield Form(kind, scope.name.format(value), edit, partial(refitted, scope.edit))


def _both(first: Edit, second: Edit) -> Edit:
    return lambda records: (first(records), second(records))


def _minimum(
    function: Callable[[float], float], low: float, high: float, steps: int, halvings: int = 5
) -> float:
    """Searches a grid and then around its best points, since the misfit has shallow dips that would trap a solver.

    The true dip may be narrower than the grid, so the first halving is made around the three best points.
    """
    step = (high - low) / steps
    found = {place: function(place) for place in np.linspace(low, high, steps + 1).tolist()}
    for count in 3, *[1] * (halvings - 1):
        step /= 2
        for best in sorted(found, key=found.__getitem__)[:count]:
            found |= {place: function(place) for place in (best - step, best + step) if place not in found}
    return min(found, key=found.__getitem__)


def _turned(degrees: float) -> Edit:
    return partial(turn_sky, degrees)


def _light_turned(degrees: float) -> Edit:
    return _both(_turned(degrees), departing(background_turn=-math.radians(degrees)))


def _mirrored(degrees: float) -> Edit:
    def mirror(records: Records) -> None:
        records.lighting.skies["axes"][..., 0] *= -1

    return _both(mirror, _turned(degrees))
