"""The kernels' side of `scene.distortion`. Here y is up, as in a camera's axes."""

import math
from typing import Any

import numpy as np

from pathtracer.compute.lazy_taichi import builds_code, element, variable
from pathtracer.compute.types import Ref, f32, ti, vec2
from pathtracer.compute.vectors import FAR
from pathtracer.scene.distortion import (
    BISECTIONS,
    LEAST_DETERMINANT,
    NEWTON_STEPS,
    Distortion,
    bend,
    radial_gain,
)

# A camera without distortion has a reach of 0.
DISTORTION = np.dtype([("terms", "f4", 6), ("reach", "f4"), ("circle", "f4")])


def distortion_record(distortion: Distortion) -> tuple[Any, ...]:
    *radial, p1, p2 = distortion.terms
    return (*radial, -p1, p2), distortion.reach, min(distortion.circle, math.sqrt(FAR))


def _listed(terms: Any) -> list[Any]:
    return [element(terms, index) for index in range(terms.n)]


@builds_code
def _bend(ideal: Any, terms: Any) -> tuple[Any, ...]:
    return bend(element(ideal, 0), element(ideal, 1), _listed(terms), variable)


@builds_code
def _radial_gain(square: Any, terms: Any) -> Any:
    return radial_gain(square, _listed(terms))


@ti.func
def bent(distortion: Ref, ideal: vec2) -> vec2:
    x, y, _xx, _xy, _yy = _bend(ideal, distortion.terms)
    return vec2(x, y)


@ti.func
def magnification(distortion: Ref, ideal: vec2) -> f32:
    """Returns the factor by which bending enlarges an area at that ideal place."""
    _x, _y, xx, xy, yy = _bend(_within_reach(distortion, ideal), distortion.terms)
    return ti.max(xx * yy - xy * xy, LEAST_DETERMINANT)


@ti.func
def _within_reach(distortion: Ref, ideal: vec2) -> vec2:
    return ideal * ti.min(distortion.reach / ti.sqrt(ideal.x * ideal.x + ideal.y * ideal.y + 1e-30), 1)


@ti.func
def unbent(distortion: Ref, place: vec2) -> vec2:
    """Returns the ideal place, by the same steps as the host takes when it checks a frame."""
    terms, radius = distortion.terms, ti.sqrt(place.x * place.x + place.y * place.y + 1e-30)
    outward = 3 * (terms[5] * place.x + terms[4] * place.y) / radius
    step = 0.5 * distortion.reach / (1 + distortion.reach)
    middle = step
    for _ in ti.static(range(BISECTIONS)):
        guess = middle / (1 - middle)
        square = guess * guess
        step *= 0.5
        middle += ti.select(guess * (_radial_gain(square, terms) + outward * guess) < radius, step, -step)
    ideal = place * (middle / ((1 - middle) * radius))
    for _ in ti.static(range(NEWTON_STEPS)):
        x, y, xx, xy, yy = _bend(ideal, terms)
        miss = (place - vec2(x, y)) / ti.max(xx * yy - xy * xy, LEAST_DETERMINANT)
        ideal = _within_reach(distortion, ideal + vec2(yy * miss.x - xy * miss.y, xx * miss.y - xy * miss.x))
    return ideal
