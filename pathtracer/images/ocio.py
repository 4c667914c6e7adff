"""Calls the OpenColorIO that is built into OpenImageIO. Each conversion loads its config, which takes about 50 ms."""

import functools
import os
from typing import Any

import numpy as np

from pathtracer.errors import InputError

BUILT_IN = "ocio://studio-config-latest"
WORKING = "lin_rec709_scene"


def sources() -> tuple[str, ...]:
    """Returns the configs in which a name is looked for: that of `$OCIO` if it is set, and then the built-in one."""
    return tuple(dict.fromkeys([os.environ.get("OCIO") or BUILT_IN, BUILT_IN]))


@functools.cache
def config(source: str) -> Any:
    import OpenImageIO

    loaded = OpenImageIO.ColorConfig(source)
    if error := loaded.geterror():
        raise InputError(f"$OCIO: {_one_line(error)}; correct the variable or unset it")
    return loaded


def convert(rgb: np.ndarray, source: str, start: str, end: str) -> np.ndarray:
    """Takes (..., 3) colours from one space of a config to another."""
    return _applied("colorconvert", rgb, source, fromspace=start, tospace=end)


def _applied(operation: str, rgb: np.ndarray, source: str, **arguments: str) -> np.ndarray:
    import OpenImageIO

    row = OpenImageIO.ImageBuf(np.ascontiguousarray(rgb, np.float32).reshape(1, -1, 3))
    result = getattr(OpenImageIO.ImageBufAlgo, operation)(
        row, unpremult=False, colorconfig=source, **arguments
    )
    if result.has_error:
        raise InputError(f"{source}: {_one_line(result.geterror())}")
    return result.get_pixels(OpenImageIO.FLOAT).reshape(rgb.shape)


def _one_line(message: str) -> str:
    return " ".join(message.split()).rstrip(".")
