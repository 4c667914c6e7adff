"""OpenCV's two models of a lens, both ways. Here x is right, y down and z forward, in units of the focal length.

A direction has an *ideal* place in the image: (x, y) / z in perspective, and in a fisheye the point in its direction
whose radius is its angle from the axis. One polynomial then bends that place, with the radial and tangential terms of
Brown, Decentering Distortion of Lenses (1966). A fisheye has only radial terms, as in Kannala and Brandt, A Generic
Camera Model and Calibration Method (2006).
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# Kernels undo the polynomial in these fixed counts of steps, so the host checks a frame with the same ones.
BISECTIONS, NEWTON_STEPS = 10, 5
LEAST_DETERMINANT = 1e-6
_WIDEST_IN_PERSPECTIVE = math.radians(89.9)
_PROBED_ANGLES, _PROBED_HEADINGS, _PROBED_PLACES = 1024, 32, 33
_TOLERANCE = 1e-3  # An ideal place must lead back to within this fraction of a pixel.


def radial_gain(square: Any, terms: Any) -> Any:
    """Returns the factor by which the radial terms scale an ideal place, from the square of its radius."""
    return 1 + square * (terms[0] + square * (terms[1] + square * (terms[2] + square * terms[3])))


def bend(x: Any, y: Any, terms: Any, keep: Callable[[Any], Any] = lambda value: value) -> tuple[Any, ...]:
    """Returns the bent x and y, and the entries xx, xy and yy of the Jacobian, which is symmetric.

    `terms` are k1, k2, k3, k4, p1 and p2. This serves arrays and kernels, which pass a `keep` that makes a variable.
    """
    square, p1, p2 = keep(x * x + y * y), terms[4], terms[5]
    gain = keep(radial_gain(square, terms) + 2 * (p2 * x + p1 * y))
    growth = keep(2 * terms[0] + square * (4 * terms[1] + square * (6 * terms[2] + square * 8 * terms[3])))
    return (
        keep(x * gain + p2 * square),
        keep(y * gain + p1 * square),
        keep(gain + x * (x * growth + 4 * p2)),
        keep(x * y * growth + 2 * (p1 * x + p2 * y)),
        keep(gain + y * (y * growth + 4 * p1)),
    )


@dataclass(frozen=True)
class Distortion:
    """`terms` are as in `bend`. A fisheye sees up to the angle `rim` from its axis, which is None in perspective."""

    terms: tuple[float, ...]
    rim: float | None

    @functools.cached_property
    def reach(self) -> float:
        """The ideal radius within which the Jacobian is positive definite, so that no two places are bent to one."""
        radii = np.linspace(0, self.rim or _WIDEST_IN_PERSPECTIVE, _PROBED_ANGLES)
        radii = radii if self.rim else np.tan(radii)
        headings = np.linspace(0, 2 * np.pi, _PROBED_HEADINGS if any(self.terms[4:]) else 1, endpoint=False)
        *_, xx, xy, yy = bend(
            np.outer(radii, np.cos(headings)), np.outer(radii, np.sin(headings)), self.terms
        )
        is_folded = ((xx <= 0) | (xx * yy - xy * xy < LEAST_DETERMINANT)).any(axis=1)
        return float(radii[is_folded.argmax() - 1] if is_folded.any() else radii[-1])

    @property
    def folds(self) -> bool:
        return self.reach < (self.rim or np.tan(_WIDEST_IN_PERSPECTIVE)) * (1 - 1e-9)

    @property
    def circle(self) -> float:
        """The radius of the image circle. It is infinite unless a fisheye gets to its rim without folding."""
        return (
            self.reach * radial_gain(self.reach**2, self.terms) if self.rim and not self.folds else math.inf
        )

    def places(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns where directions lie in the image. That is NaN beyond the reach."""
        if self.rim:
            angle, heading = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
            x, y = angle * np.cos(heading), angle * np.sin(heading)
        else:
            x, y = (x, y) / np.where(z > 0, z, np.nan)
        x, y = np.where(np.hypot(x, y) <= self.reach, (x, y), np.nan)
        return bend(x, y, self.terms)[:2]

    def directions(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Inverts `places`. A fisheye's directions have a length of 1, and the others a z of 1."""
        x, y = self.ideal(x, y)
        if not self.rim:
            return x, y, np.ones_like(x)
        angle = np.hypot(x, y)
        return x * np.sinc(angle / np.pi), y * np.sinc(angle / np.pi), np.cos(angle)

    def ideal(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bisects r / (1 + r) on the line from the axis to the place, then takes Newton's steps within reach."""
        radius = np.maximum(np.hypot(x, y), 1e-30)
        outward = 3 * (self.terms[5] * x + self.terms[4] * y) / radius  # This is the tangential terms' part.
        step = self.reach / (1 + self.reach) / 2
        middle = np.full_like(radius, step)
        for _ in range(BISECTIONS):
            guess, step = middle / (1 - middle), step / 2
            gain = radial_gain(guess**2, self.terms) + outward * guess
            middle += np.where(guess * gain < radius, step, -step)
        u, v = (x, y) / radius * (middle / (1 - middle))
        for _ in range(NEWTON_STEPS):
            bent_x, bent_y, xx, xy, yy = bend(u, v, self.terms)
            dx, dy = (x - bent_x, y - bent_y) / np.maximum(xx * yy - xy * xy, LEAST_DETERMINANT)
            u, v = u + yy * dx - xy * dy, v + xx * dy - xy * dx
            u, v = (u, v) * np.minimum(self.reach / np.maximum(np.hypot(u, v), 1e-30), 1)
        return u, v


@functools.lru_cache
def distortion_of(coefficients: tuple[float, ...], image_circle: float | None) -> Distortion:
    """`coefficients` are in OpenCV's order, or empty. Only a fisheye has an `image_circle`, in degrees across."""
    if image_circle is not None:
        return Distortion((*(coefficients or (0.0,) * 4), 0.0, 0.0), math.radians(image_circle / 2))
    k1, k2, p1, p2, k3 = coefficients
    return Distortion((k1, k2, k3, 0.0, p1, p2), None)


@functools.lru_cache
def widest_in_frame(
    distortion: Distortion, low: tuple[float, ...], high: tuple[float, ...], pixel: float
) -> float | None:
    """Returns the largest ideal radius in the frame between two corners, or None if some place there has none."""
    x, y = np.meshgrid(*np.linspace(low, high, _PROBED_PLACES).T)
    x, y = (x, y) / np.maximum(np.hypot(x, y) / distortion.circle, 1)
    u, v = distortion.ideal(x, y)
    bent_x, bent_y, *_ = bend(u, v, distortion.terms)
    is_inverted = np.hypot(bent_x - x, bent_y - y).max() < _TOLERANCE * pixel
    return float(np.hypot(u, v).max()) if is_inverted else None


def checked_coefficients(value: Any, is_fisheye: bool) -> tuple[Any, ...]:
    """Takes coefficients in any shape that OpenCV gives them. Returns none, four for a fisheye, and else five."""
    given = tuple(np.array(() if value is None else value, object).ravel())
    if not given or (is_fisheye and len(given) == 4):
        return given
    if is_fisheye:
        raise ValueError(f"a fisheye has four coefficients, [k1, k2, k3, k4], got {len(given)}")
    if len(given) not in (4, 5, 8, 12, 14):
        raise ValueError(
            f"should be [k1, k2, p1, p2, k3], of which k3 may be left out, got {len(given)} numbers"
        )
    if any(given[5:]):
        raise ValueError(
            "OpenCV's rational, prism and tilt terms are not supported; all after k3 should be 0"
        )
    return (*given, 0.0)[:5]
