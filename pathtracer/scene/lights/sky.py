"""A clear sky and its sun, as in Mitsuba's `sunsky`.

Hošek and Wilkie, An Analytic Model for Full Spectral Sky-Dome Radiance (2012), and Adding a Solar-Radiance Function to
the Hošek-Wilkie Skylight Model (2013). `tools/bake_sky.py` makes the tables.
"""

import functools
import math
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AwareDatetime, BeforeValidator, Field, model_validator

from pathtracer.images.cube_map import latlong_directions
from pathtracer.scene.base import Amount, Description, grey_or_three
from pathtracer.scene.light import Direction
from pathtracer.scene.lights.directional import DirectionalLight
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.transform import unit

TABLE_FILE = Path(__file__).with_name("sky.npz")
SUN_ELEVATIONS = np.arange(2, 90, 3)  # degrees
_ROWS = 512
_Share = Annotated[float, Field(ge=0, le=1)]


class Sky(Description):
    """The sun lies in `sun_direction`, or where it is at that `time` and place. North is -Z, and east +X.

    `turbidity` is 2 for arctic air and 8 for a humid haze. `albedo` is that of the land that lights the sky. There is
    no light from below the horizon, and none at night.
    """

    positional = ("sun_direction",)

    sun_direction: Direction | None = None
    time: AwareDatetime | None = None
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(ge=-360, le=360)] | None = None
    turbidity: Annotated[float, Field(ge=1, le=10)] = 3.0
    albedo: Annotated[tuple[_Share, _Share, _Share], BeforeValidator(grey_or_three)] = (0.3, 0.3, 0.3)
    sky_intensity: Amount = 1.0
    sun_intensity: Amount = 1.0
    sun_angle: Annotated[float, Field(ge=0, lt=180)] = 0.5358

    @model_validator(mode="after")
    def _located(self) -> Self:
        given = [value is not None for value in (self.time, self.latitude, self.longitude)]
        if given != [self.sun_direction is None] * 3:
            raise ValueError("give either sun_direction, or time, latitude and longitude")
        return self

    def toward_sun(self) -> np.ndarray:
        if self.time is None:
            return unit(np.array(self.sun_direction))
        return _solar_direction(self.time, self.latitude or 0, self.longitude or 0)

    def environment(self) -> Environment:
        """The sky without the sun's disc."""
        sun = self.toward_sun()
        if sun[1] < 0:
            return Environment(0)
        x = np.cbrt(np.arcsin(min(sun[1], 1)) / (np.pi / 2))
        bernstein = [math.comb(5, k) * x**k * (1 - x) ** (5 - k) for k in range(6)]
        dark, bright = np.einsum("k,akcp->apc", bernstein, self._at_turbidity("sky"))
        a, b, c, d, e, f, g, i, h, level = (dark + np.multiply(self.albedo, bright - dark)).astype(np.float32)
        directions = latlong_directions(_ROWS)[: _ROWS // 2]
        up, cosine = (part[..., None].astype(np.float32) for part in (directions[:, :1, 1], directions @ sun))
        aureole = (1 + cosine**2) / (1 + h * h - 2 * h * cosine) ** 1.5
        around = (
            c + d * np.exp(e * np.arccos(cosine.clip(-1, 1))) + f * cosine**2 + g * aureole + i * np.sqrt(up)
        )
        radiance = level * (1 + a * np.exp(b / (up + 0.01))) * around
        return Environment(np.vstack([radiance, np.zeros_like(radiance)]), intensity=self.sky_intensity)

    def lights(self) -> list[DirectionalLight]:
        """The sun, if it is up. A low one is redder than Rec. 709 can show, and its blue is cut off at 0."""
        sun = self.toward_sun()
        if sun[1] < 0 or not self.sun_intensity:
            return []
        elevation = np.degrees(np.arcsin(min(sun[1], 1)))
        color = [max(np.interp(elevation, SUN_ELEVATIONS, row), 0) for row in self._at_turbidity("sun").T]
        shape = {"angle": self.sun_angle, "visible_to_camera": True}
        return [DirectionalLight(-sun, color=color, intensity=self.sun_intensity, name="sun", **shape)]

    def _at_turbidity(self, name: str) -> np.ndarray:
        return np.tensordot(np.maximum(1 - np.abs(np.arange(1, 11) - self.turbidity), 0), _tables()[name], 1)


@functools.cache
def _tables() -> dict[str, Any]:
    """`sky` is by turbidity, albedo, control point, channel and term; `sun` by turbidity, elevation and channel."""
    with np.load(TABLE_FILE) as file:
        return dict(file)


def _solar_direction(time: datetime, latitude: float, longitude: float) -> np.ndarray:
    """The Astronomical Almanac's short formulas, which are good to 0.01 degrees from 1950 to 2050."""
    days = (time - datetime(2000, 1, 1, 12, tzinfo=UTC)) / timedelta(days=1)
    anomaly = np.radians(357.528 + 0.9856003 * days)
    ecliptic = np.radians(280.460 + 0.9856474 * days + 1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly))
    tilt = np.radians(23.439 - 4e-7 * days)
    sidereal = np.radians(280.46061837 + 360.98564736629 * days + longitude)
    # In the plane of the equator: the real part is toward the meridian, and the other toward the east.
    level = complex(np.cos(ecliptic), np.cos(tilt) * np.sin(ecliptic)) * np.exp(-1j * sidereal)
    polar = np.sin(tilt) * np.sin(ecliptic)
    sine, cosine = np.sin(np.radians(latitude)), np.cos(np.radians(latitude))
    return np.array([level.imag, cosine * level.real + sine * polar, sine * level.real - cosine * polar])
