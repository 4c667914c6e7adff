"""Turns the colour of a thick piece of a material into the albedo of the medium within it."""

from typing import Any


def single_scattering_albedo(color: Any) -> Any:
    """Inverts van de Hulst's formula, for an array or for a kernel's vector.

    By his Multiple Light Scattering (1980), a half-space of isotropic scatterers with the albedo 1 - s^2 reflects (1 -
    s)(1 - 0.139 s) / (1 + 1.17 s) of uniform light.
    """
    linear = 1.139 + 1.17 * color
    root = 2 * (1 - color) / (linear + (linear * linear - 0.556 * (1 - color)) ** 0.5)
    return 1 - root * root


def similar_albedo(albedo: Any, anisotropy: Any) -> Any:
    """Returns the albedo at which scatterers of that `anisotropy` reflect as isotropic ones of `albedo` do.

    This is van de Hulst's similarity relation.
    """
    return albedo / (1 - anisotropy * (1 - albedo))
