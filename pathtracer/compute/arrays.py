"""Arrays on the current device."""

from typing import Any

import numpy as np

from pathtracer.compute.backend import on_cpu
from pathtracer.compute.types import ti
from pathtracer.errors import InputError

MAX_ARRAY_ELEMENTS = 2**30  # `records.Table` masks its addresses to this.


def check_array_size(words: int) -> None:
    if words > MAX_ARRAY_ELEMENTS:
        raise InputError(f"the scene needs an array of {words / 2**28:.1f} GiB; the limit is 4 GiB")


def upload(array: np.ndarray) -> Any:
    """Puts a 32-bit array, flattened, where kernels can use it. The CPU uses the NumPy array itself."""
    check_array_size(array.size)
    flat = np.ascontiguousarray(array if array.size else np.zeros(1, array.dtype)).reshape(-1)
    if on_cpu():
        return flat
    on_device = ti.ndarray(ti.f32 if flat.dtype == np.float32 else ti.i32, flat.size)
    on_device.from_numpy(flat)
    return on_device


def download(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.to_numpy()


def filled(size: int, value: int | float) -> Any:
    """Makes a flat array for kernels. It holds 32-bit integers or floats, according to the type of `value`."""
    check_array_size(size)
    if on_cpu():
        return np.full(size, value, np.float32 if isinstance(value, float) else np.int32)
    array = ti.ndarray(ti.f32 if isinstance(value, float) else ti.i32, size)
    array.fill(value)
    return array
