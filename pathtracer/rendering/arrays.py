"""Checks the arrays that users give to queries."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError

_BELOW_ONE = 1 - 2.0**-24


def numbers(value: Any, name: str, *widths: int) -> np.ndarray:
    """Returns a finite float64 array whose last axis has one of the `widths`."""
    try:
        array = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name}: should be a rectangular array of numbers") from None
    if array.ndim == 0 or array.shape[-1] not in widths:
        raise InputError(
            f"{name}: should have shape (..., {' or '.join(map(str, widths))}), got {array.shape}"
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name}: {array[~np.isfinite(array).all(axis=-1)][0].tolist()} is not finite")
    return array


def unit_vectors(value: Any, name: str) -> np.ndarray:
    array = numbers(value, name, 3)
    lengths = np.sqrt(np.einsum("...i,...i->...", array, array))[..., None]
    if not ((lengths > 0) & (lengths < np.inf)).all():
        raise InputError(f"{name}: one is zero, or too short or long to be normalised")
    return array / lengths


def uniform_numbers(value: Any, name: str, *widths: int) -> np.ndarray:
    """Checks random numbers, and keeps them strictly between 0 and 1 in float32, as the samplers' own are."""
    array = numbers(value, name, *widths)
    if array.size and not 0 <= array.min() <= array.max() <= 1:
        raise InputError(f"{name}: should be from 0 to 1, got {array.min():g} to {array.max():g}")
    return array.clip(1 - _BELOW_ONE, _BELOW_ONE)


def records(layout: np.dtype, **fields: Any) -> np.ndarray:
    """Returns an array of records with these fields, whose leading axes are broadcast together."""
    shapes = {name: np.shape(value)[: np.ndim(value) - layout[name].ndim] for name, value in fields.items()}
    try:
        filled = np.zeros(np.broadcast_shapes(*shapes.values()), layout)
    except ValueError:
        sizes = " and ".join(str(shape) for shape in shapes.values() if shape)
        raise InputError(f"the arrays should have as many rows as each other, or one; got {sizes}") from None
    for name, value in fields.items():
        filled[name] = value
    return filled
