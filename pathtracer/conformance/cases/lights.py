"""Cases for KHR_lights_punctual, on a Lambert wall."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pathtracer.conformance.case import Case, Picture, Variants
from pathtracer.conformance.cases.stage import (
    BLUE,
    FRONT,
    HALVES,
    PAINT,
    card,
    even,
    halves,
    matte,
    stage,
    toward,
    turned,
    wall,
)
from pathtracer.scene.light import Light
from pathtracer.scene.lights import DirectionalLight, PointLight, SpotLight
from pathtracer.scene.scene import Scene

_INTENSITY = 3.0
_LAMBERT = PAINT / math.pi
_WINDOW_POWERS = {"none": 0, "gltf": 1, "squared": 2}
_Curve = Callable[[np.ndarray], np.ndarray]


def cases() -> Iterator[Case]:
    yield from _directional()
    yield from _point()
    yield from _spot()
    yield _shadow()


def _lit(*lights: Light) -> Scene:
    return stage(wall(matte()), lights=lights)


def _directional() -> Iterator[Case]:
    color = np.array([1, 0.8, 0.6])
    yield Case(
        "directional-units",
        "A directional light's colour times its intensity is not the irradiance, or Lambert is not albedo / pi.",
        _lit(DirectionalLight(-FRONT, intensity=_INTENSITY, color=color)),
        even(_INTENSITY * color * _LAMBERT),
        mistakes={"The light's colour is ignored.": even(_INTENSITY * _LAMBERT)},
    )
    yield Case(
        "directional-cosine",
        "Irradiance does not fall with the cosine of the angle, or the light does not shine down its node's -Z.",
        _lit(DirectionalLight(-turned(55), intensity=_INTENSITY)),
        even(_INTENSITY * turned(55)[2] * _LAMBERT),
        mistakes={
            "The cosine is missing, or the light's rotation is ignored.": even(_INTENSITY * _LAMBERT),
            "The cosine is applied twice.": even(_INTENSITY * turned(55)[2] ** 2 * _LAMBERT),
        },
    )


def _below(height: float, falloff: _Curve, cone: _Curve = np.ones_like) -> Picture:
    """Draws the wall under a light on the Z axis. `falloff` takes the distance, and `cone` the cosine to the axis."""

    def picture(places: np.ndarray) -> np.ndarray:
        distance = toward((0, 0, height), places)[1]
        cosine = height / distance
        return _INTENSITY * falloff(distance) * cone(cosine) * cosine * _LAMBERT

    return picture


def _inverse_square(distance: np.ndarray) -> np.ndarray:
    return distance**-2


def _point() -> Iterator[Case]:
    yield Case(
        "point-units",
        "A point light's intensity is not the irradiance at 1 m.",
        _lit(PointLight((0, 0, 1), intensity=_INTENSITY)),
        _below(1, _inverse_square),
    )
    yield Case(
        "point-falloff",
        "A point light does not fall off with the square of the distance.",
        _lit(PointLight((0, 0, 1.5), intensity=_INTENSITY)),
        _below(1.5, _inverse_square),
        {"centre": (0, 0), "corner": (0.75, 0.75)},
        {
            "The falloff is 1 / d.": _below(1.5, lambda d: 1 / d),
            "The falloff is 1 / (1 + d^2).": _below(1.5, lambda d: 1 / (1 + d**2)),
            "The cosine is missing.": _below(1.5, _inverse_square, lambda cosine: 1 / cosine),
        },
    )

    def windowed(power: int) -> Picture:
        return _below(1, lambda d: (d < 1.25) * (1 - (d / 1.25) ** 4) ** power / d**2)

    yield Case(
        "point-range",
        "A light does not fade to nothing at its `range`, by the recommended window 1 - (d / range)^4.",
        _lit(PointLight((0, 0, 1), intensity=_INTENSITY, range=1.25)),
        windowed(1),
        {"centre": (0, 0), "out of range": (0.75, 0.75)},
        {"`range` is ignored.": _below(1, _inverse_square)},
        variants=Variants(
            ("range_window",), lambda conventions: windowed(_WINDOW_POWERS[conventions["range_window"]])
        ),
    )


def _spot() -> Iterator[Case]:
    def cone(inner: float, outer: float, shape: _Curve = np.square) -> Picture:
        full, none = np.cos(np.radians([inner, outer]))
        return _below(1, _inverse_square, lambda cosine: shape(((cosine - none) / (full - none)).clip(0, 1)))

    def spot(inner: float, outer: float) -> Scene:
        return _lit(
            SpotLight((0, 0, 1), direction=-FRONT, intensity=_INTENSITY, inner_angle=inner, outer_angle=outer)
        )

    yield Case(
        "spot-cone",
        "A spot light's angles are not measured from its axis, or inside the cone it is not a point light.",
        spot(36, 38),
        cone(36, 38),
        {"centre": (0, 0), "inside": (0.45, 0), "outside": (0.75, 0.75)},
        {
            "The angles are taken as the cone's whole width.": cone(18, 19),
            "There is no cone.": _below(1, _inverse_square),
        },
    )
    ramps: dict[str, _Curve] = {"squared": np.square, "smoothstep": _smoothstep}
    yield Case(
        "spot-ramp",
        "Between its two angles a spot light does not fade as the square of a ramp in the cosine.",
        spot(10, 50),
        cone(10, 50),
        {"near the inner angle": (0.4, 0), "half way": (0.7, 0)},
        {
            "The ramp is not squared.": cone(10, 50, lambda t: t),
            "The ramp is a smoothstep over 1 - inner / outer of the cone's range of cosines.": cone(
                _blend_angle(10, 50), 50, _smoothstep
            ),
        },
        variants=Variants(("spot_ramp",), lambda conventions: cone(10, 50, ramps[conventions["spot_ramp"]])),
    )


def _smoothstep(t: np.ndarray) -> np.ndarray:
    return t * t * (3 - 2 * t)


def _blend_angle(inner: float, outer: float) -> float:
    """Returns the inner angle that results if a ratio of angles is applied to cosines."""
    return math.degrees(math.acos(1 - inner / outer * (1 - math.cos(math.radians(outer)))))


def _shadow() -> Case:
    """The blocker is out of view, to the right, and its shadow covers the left half."""
    sun = 2.5 * turned(45)[2] * _LAMBERT
    fill = BLUE * _LAMBERT
    blocker = card(matte(0, double_sided=True), translate=(2, 0, 3), scale=(2, 4, 1))
    lights = [DirectionalLight(-turned(45), intensity=2.5), DirectionalLight(-FRONT, color=BLUE)]
    return Case(
        "shadow",
        "A surface out of view casts no shadow, or two lights do not add up.",
        stage(wall(matte()), blocker, lights=lights),
        halves(fill, fill + sun),
        HALVES,
        {"There is no shadow.": even(fill + sun), "Only the first light shines.": halves(0, sun)},
    )
