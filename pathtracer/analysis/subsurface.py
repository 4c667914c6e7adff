"""Turns the colour of a thick piece of a material into the medium within it, and back.

Van de Hulst, Multiple Light Scattering (1980): under even light a half-space of isotropic scatterers with the albedo
1 - s^2 reflects (1 - s)(1 - 0.139 s) / (1 + 1.17 s).
"""

from typing import Any


def single_scattering_albedo(color: Any) -> Any:
    """Of arrays, or of a kernel's vectors."""
    linear = 1.139 + 1.17 * color
    root = 2 * (1 - color) / (linear + (linear * linear - 0.556 * (1 - color)) ** 0.5)
    return 1 - root * root
