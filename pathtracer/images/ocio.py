"""Calls the OpenColorIO that is built into OpenImageIO. Each conversion loads its config, which takes 20 to 50 ms."""

import functools
import os
from typing import Any

import numpy as np

from pathtracer.errors import InputError

# The second adds the spaces of cameras to those of the first, and takes twice as long to load.
BUILT_IN = ("ocio://default", "ocio://studio-config-latest")
WORKING = "lin_rec709_scene"
# Configs from before OpenColorIO 2 have no role that relates them to others, but may have one of these spaces.
_OLDER_NAMES = ("lin_rec709", "lin_srgb", "Utility - Linear - sRGB", "Utility - Linear - Rec.709")


def sources() -> tuple[str, ...]:
    """Returns the configs in which a name is looked for: that of `$OCIO` if it is set, and then the built-in ones."""
    return tuple(dict.fromkeys([os.environ.get("OCIO") or BUILT_IN[0], *BUILT_IN]))


@functools.cache
def config(source: str) -> Any:
    import OpenImageIO

    if not source.isprintable():
        raise InputError(f"$OCIO: {source}: the path should be UTF-8 text")
    loaded = OpenImageIO.ColorConfig(source)
    if error := loaded.geterror():
        raise InputError(f"$OCIO: {_one_line(error)}; correct the variable or unset it")
    return loaded


def working_name(source: str) -> str:
    """Returns the name by which a config is asked for linear Rec. 709."""
    names = config(source).getColorSpaceNames()
    return next((name for name in _OLDER_NAMES if name in names), WORKING)


def decode(rgb: np.ndarray, source: str, name: str) -> np.ndarray:
    """Takes (..., 3) colours from a space of a config to the working space."""
    return _applied("colorconvert", rgb, source, fromspace=name, tospace=working_name(source))


def encode(rgb: np.ndarray, source: str, name: str) -> np.ndarray:
    return _applied("colorconvert", rgb, source, fromspace=working_name(source), tospace=name)


def display(rgb: np.ndarray, source: str, name: str, view: str) -> np.ndarray:
    """Returns the values that a display of a config is sent for (..., 3) colours of the working space."""
    return _applied("ociodisplay", rgb, source, display=name, view=view, fromspace=working_name(source))


def _applied(operation: str, rgb: np.ndarray, source: str, **arguments: str) -> np.ndarray:
    import OpenImageIO

    if not rgb.size:
        return rgb
    row = OpenImageIO.ImageBuf(np.ascontiguousarray(rgb, np.float32).reshape(1, -1, 3))
    result = getattr(OpenImageIO.ImageBufAlgo, operation)(
        row, unpremult=False, colorconfig=source, **arguments
    )
    if result.has_error:
        cause = _one_line(result.geterror())
        advice = "; that role, or a space named lin_rec709_scene, must relate the config to Rec. 709"
        raise InputError(f"the OpenColorIO config {source}: {cause}" + advice * ("interchange" in cause))
    return result.get_pixels(OpenImageIO.FLOAT).reshape(rgb.shape)


def _one_line(message: str) -> str:
    return " ".join(message.split()).rstrip(".")
