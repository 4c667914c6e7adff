"""Describes a clear sky and its sun. The model is in `images.sky`."""

from typing import Annotated, Self

import numpy as np
from pydantic import AwareDatetime, BeforeValidator, Field, model_validator

from pathtracer.images.sky import sky_radiance, solar_direction, sun_color
from pathtracer.scene.base import Amount, Description, grey_or_three
from pathtracer.scene.light import Direction
from pathtracer.scene.lights.directional import DirectionalLight
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.transform import unit

_Fraction = Annotated[float, Field(ge=0, le=1)]
_Albedo = Annotated[tuple[_Fraction, _Fraction, _Fraction], BeforeValidator(grey_or_three)]


class Sky(Description):
    """A clear sky. Its sun lies in `sun_direction`, or where it is at that `time` and place. North is -Z, east +X.

    `turbidity` is 2 for arctic air and 8 for a humid haze. `albedo` is that of the land that lights the sky. There is
    no light from below the horizon, and none at night.
    """

    positional = ("sun_direction",)

    sun_direction: Direction | None = None
    time: AwareDatetime | None = None
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(ge=-360, le=360)] | None = None
    turbidity: Annotated[float, Field(ge=1, le=10)] = 3.0
    albedo: _Albedo = (0.3, 0.3, 0.3)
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
        return solar_direction(self.time, self.latitude or 0, self.longitude or 0)

    def environment(self) -> Environment:
        """Returns the sky without the sun's disc."""
        sun = self.toward_sun()
        if sun[1] < 0:
            return Environment(0)
        return Environment(sky_radiance(sun, self.turbidity, self.albedo), intensity=self.sky_intensity)

    def lights(self) -> list[DirectionalLight]:
        """Returns the sun, if it is up. A low one is redder than Rec. 709 can show, and its blue is cut off at 0."""
        sun = self.toward_sun()
        if sun[1] < 0 or not self.sun_intensity:
            return []
        color = sun_color(sun, self.turbidity)
        shape = {"angle": self.sun_angle, "visible_to_camera": True}
        return [DirectionalLight(-sun, color=color, intensity=self.sun_intensity, name="sun", **shape)]
