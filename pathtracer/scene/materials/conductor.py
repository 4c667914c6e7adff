"""Describes a metal by its complex index of refraction, relative to whatever surrounds it."""

from typing import Literal

from pathtracer.scene.material import Distribution, Material
from pathtracer.scene.parameter import Coefficient, Degrees, Fraction, Reflectance, Stretch


class Conductor(Material):
    """A metal with the complex index of refraction `eta` + i `k`. `base_color` tints the reflection."""

    model = "conductor"

    eta: Coefficient
    k: Coefficient
    base_color: Reflectance = (1.0, 1.0, 1.0)
    roughness: Fraction = 0.0
    anisotropy: Stretch = 0.0
    anisotropy_rotation: Degrees = 0.0
    distribution: Distribution = "ggx"
    masking: Literal["correlated", "separable"] = "separable"
