"""Computes the radiance of a clear sky, and the colour and the place of its sun, as Mitsuba's `sunsky` does.

It follows Hošek and Wilkie, An Analytic Model for Full Spectral Sky-Dome Radiance (2012), and Adding a Solar-Radiance
Function to the Hošek-Wilkie Skylight Model (2013). `tools/bake_sky.py` makes the tables.
"""

import functools
import math
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.images.cube_map import latlong_directions

TABLE_FILE = Path(__file__).with_name("sky.npz")
SUN_ELEVATIONS = np.arange(2, 90, 3)  # They are in degrees.
_ROWS = 512


def sky_radiance(sun: np.ndarray, turbidity: float, albedo: tuple[float, float, float]) -> np.ndarray:
    """Returns a latitude-longitude image without the sun's disc. `sun` is a unit vector above the horizon."""
    x = np.cbrt(np.arcsin(min(sun[1], 1)) / (np.pi / 2))
    bernstein = [math.comb(5, k) * x**k * (1 - x) ** (5 - k) for k in range(6)]
    dark, bright = np.einsum("k,akcp->apc", bernstein, _at_turbidity("sky", turbidity))
    a, b, c, d, e, f, g, i, h, level = (dark + np.multiply(albedo, bright - dark)).astype(np.float32)
    directions = latlong_directions(_ROWS)[: _ROWS // 2]
    up, cosine = (part[..., None].astype(np.float32) for part in (directions[:, :1, 1], directions @ sun))
    aureole = (1 + cosine**2) / (1 + h * h - 2 * h * cosine) ** 1.5
    around = c + d * np.exp(e * np.arccos(cosine.clip(-1, 1))) + f * cosine**2 + g * aureole + i * np.sqrt(up)
    radiance = level * (1 + a * np.exp(b / (up + 0.01))) * around
    return np.vstack([radiance, np.zeros_like(radiance)])


def sun_color(sun: np.ndarray, turbidity: float) -> list[float]:
    """A low sun is redder than Rec. 709 can show, so its blue is cut off at 0."""
    elevation = np.degrees(np.arcsin(min(sun[1], 1)))
    return [max(np.interp(elevation, SUN_ELEVATIONS, row), 0) for row in _at_turbidity("sun", turbidity).T]


def _at_turbidity(name: str, turbidity: float) -> np.ndarray:
    return np.tensordot(np.maximum(1 - np.abs(np.arange(1, 11) - turbidity), 0), _tables()[name], 1)


@functools.cache
def _tables() -> dict[str, Any]:
    """`sky` is indexed by turbidity, albedo, control point, channel, term; `sun` by turbidity, elevation, channel."""
    with np.load(TABLE_FILE) as file:
        return dict(file)


def solar_direction(time: datetime, latitude: float, longitude: float) -> np.ndarray:
    """Uses the Astronomical Almanac's short formulas, which are good to 0.01 degrees from 1950 to 2050."""
    days = (time - datetime(2000, 1, 1, 12, tzinfo=UTC)) / timedelta(days=1)
    anomaly = np.radians(357.528 + 0.9856003 * days)
    ecliptic = np.radians(280.460 + 0.9856474 * days + 1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly))
    tilt = np.radians(23.439 - 4e-7 * days)
    sidereal = np.radians(280.46061837 + 360.98564736629 * days + longitude)
    # In the plane of the equator, the real part points toward the meridian and the imaginary part east.
    level = complex(np.cos(ecliptic), np.cos(tilt) * np.sin(ecliptic)) * np.exp(-1j * sidereal)
    polar = np.sin(tilt) * np.sin(ecliptic)
    sine, cosine = np.sin(np.radians(latitude)), np.cos(np.radians(latitude))
    return np.array([level.imag, cosine * level.real + sine * polar, sine * level.real - cosine * polar])
