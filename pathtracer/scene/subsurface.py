"""Turns the colour of a thick piece of a material into the medium within it, and back.

Van de Hulst, Multiple Light Scattering (1980): under even light a half-space of isotropic scatterers with the albedo
1 - s^2 reflects (1 - s)(1 - 0.139 s) / (1 + 1.17 s).
"""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from pathtracer.scene.base import MAX_COORDINATE, grey_or_three
from pathtracer.scene.medium import MAX_EXTINCTION

_Distance = Annotated[float, Field(ge=1 / MAX_EXTINCTION, le=MAX_COORDINATE)]
MeanFreePath = Annotated[tuple[_Distance, _Distance, _Distance], BeforeValidator(grey_or_three)] | None


def single_scattering_albedo(color: Any) -> Any:
    """Of arrays, or of a kernel's vectors."""
    linear = 1.139 + 1.17 * color
    root = 2 * (1 - color) / (linear + (linear * linear - 0.556 * (1 - color)) ** 0.5)
    return 1 - root * root


def dipole_reflectance(albedo: np.ndarray, ior: float) -> np.ndarray:
    """The colour behind a smooth surface: Jensen et al., A Practical Model for Subsurface Light Transport (2001)."""
    inner = max(-1.440 / ior**2 + 0.710 / ior + 0.668 + 0.0636 * ior, 0)
    decay = np.sqrt(3 * (1 - albedo))
    return albedo / 2 * (1 + np.exp(-4 / 3 * (1 + inner) / (1 - inner) * decay)) * np.exp(-decay)
