"""Reads the elements that give a plugin one value."""

import re

import numpy as np

from pathtracer.errors import InputError, suggestion
from pathtracer.formats.foreign import matrices
from pathtracer.formats.foreign.properties import finite_numbers
from pathtracer.formats.mitsuba.elements import Element
from pathtracer.images import spectra
from pathtracer.images.color import srgb_to_linear
from pathtracer.scene.transform import unit

TAGS = ("float", "integer", "boolean", "string", "point", "vector", "rgb", "srgb", "spectrum")
_STEPS = ("translate", "rotate", "scale", "lookat", "matrix")


def value_of(element: Element, in_emitter: bool) -> object:
    if element.tag in ("point", "vector"):
        element.allow("name", "value", *"xyz")
        return element.vector(0)
    element.allow("name", "value", "intent")
    text = element["value"]
    if element.tag == "string":
        return text
    if element.tag == "boolean":
        if text.strip().lower() not in ("true", "false"):
            raise InputError(f"<boolean> should be true or false, got '{text[:40]}'")
        return text.strip().lower() == "true"
    if element.tag == "integer":
        return int(finite_numbers([text], int)[0])
    if element.tag in ("rgb", "srgb"):
        is_hex = re.fullmatch("#[0-9a-fA-F]{6}", text)
        color = np.array([*bytes.fromhex(text[1:])]) / 255 if is_hex else element.vector(0)
        return srgb_to_linear(color) if element.tag == "srgb" else color
    if element.tag == "spectrum" and ":" in text:
        return spectra.from_pairs(finite_numbers(re.sub("[:,]", " ", text).split()))
    number = float(element.numbers("value", 1)[0])
    return spectra.flat(number).as_light() if element.tag == "spectrum" and in_emitter else number


def step_of(element: Element) -> np.ndarray:
    """Returns the matrix of one element in a <transform>."""
    if element.tag in ("translate", "scale"):
        element.allow("value", *"xyz")
        is_scale = element.tag == "scale"
        return matrices.scaling(element.vector(1)) if is_scale else matrices.translation(element.vector(0))
    if element.tag == "rotate":
        element.allow("angle", "value", *"xyz")
        return matrices.rotation(element.vector(0), element.numbers("angle", 1)[0])
    if element.tag in ("lookat", "lookAt"):
        element.allow("origin", "target", "up")
        origin, target = element.numbers("origin", 3), element.numbers("target", 3)
        up = element.numbers("up", 3) if "up" in element.attributes else np.zeros(3)
        return matrices.looking_at(origin, target, up if up.any() else frame_around(target - origin)[:3, 0])
    if element.tag == "matrix":
        element.allow("value")
        numbers = element.numbers("value", 9, 16)
        matrix = np.eye(4)
        side = 3 if len(numbers) == 9 else 4
        matrix[:side, :side] = numbers.reshape(side, side)
        return matrices.affine(matrix)
    raise InputError(f"<{element.tag}> is not a step of a transform; {suggestion(element.tag, _STEPS)}")


def frame_around(direction: np.ndarray) -> np.ndarray:
    """Returns the rotation that Mitsuba picks to take Z to a direction, which is that of Duff et al. (2017)."""
    x, y, z = unit(direction)
    sign = np.copysign(1, z)
    a = -1 / (sign + z)
    matrix = np.eye(4)
    axes = [(1 + sign * x * x * a, sign * x * y * a, -sign * x), (x * y * a, sign + y * y * a, -y), (x, y, z)]
    matrix[:3, :3] = np.transpose(axes)
    return matrix
