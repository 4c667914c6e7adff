"""Turns usd-core's values into plain ones."""

from typing import Any

import numpy as np
from pxr import Gf, Sdf, Usd

from pathtracer.formats.usd.records import Asset


def plain_value(attribute: Any, time: Any) -> Any:
    """Returns the attribute's value as a number, a string, a NumPy array or an `Asset`. It is None if there is none."""
    value = attribute.Get(time)
    if isinstance(value, Sdf.AssetPath):
        return Asset(value.path, _layer_of(attribute, time)) if value.path else None
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Gf.Quatd | Gf.Quatf | Gf.Quath):
        return np.array([*value.imaginary, value.real])
    array = np.array(value)
    return None if array.dtype == object else array


def _layer_of(attribute: Any, time: Any) -> str:
    """Returns the file of the strongest layer that gives the attribute a value."""
    for spec in attribute.GetPropertyStack(time):
        if spec.HasDefaultValue() or spec.layer.GetNumTimeSamplesForPath(spec.path):
            return spec.layer.realPath
    return ""


def color_space_of(attribute: Any) -> str:
    """Returns the name of the colour space that the attribute states or inherits, or "" if there is none."""
    return Usd.ColorSpaceAPI.ComputeColorSpaceName(attribute, None)
