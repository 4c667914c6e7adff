"""Reads the inputs of a surface shader, and makes a material's fields from expressions."""

import math
from collections.abc import Callable
from typing import Any

from pathtracer.errors import located
from pathtracer.formats import omissions
from pathtracer.formats.shading.evaluation import Call, as_direction, as_numbers
from pathtracer.formats.shading.expressions import (
    UP,
    Primvar,
    Scalar,
    UnevaluableError,
    Vector,
    apply,
    as_vector,
    leaves,
    resized,
    without_factor,
)
from pathtracer.formats.shading.graph import Value
from pathtracer.formats.shading.textures import image_of, texture_of
from pathtracer.scene.material import Material
from pathtracer.scene.texture import BaseTexture, Texture

_ROUNDING = 1e-6
Fields = dict[str, Any]  # A value may be a `Scalar`, a `Vector`, or what the material itself takes.


class Surface:
    """Gives the inputs of one surface shader. One that cannot be evaluated has its default, with a warning.

    `color_name` is the primvar that multiplies the base colour, once that has been read.
    """

    def __init__(self, call: Call) -> None:
        self._call = call
        self.meters_per_unit = call.evaluator.network.meters_per_unit
        self.color_name: str | None = None

    @property
    def names(self) -> list[str]:
        return list(self._call.node.defaults or ())

    def _read(self, name: str, convert: Callable[[Any, str], Any], most: float | None = None) -> Any:
        """Only a colour has a `most`."""
        evaluator = self._call.evaluator.for_data if most is None else self._call.evaluator
        try:
            with located(name):
                return convert(evaluator.value(self._call.source(name), most or math.inf), name)
        except UnevaluableError as error:
            omissions.add(f"{name} has its default: {error}")
            return convert(evaluator.value(self._call.default(name)), name)

    def is_set(self, name: str) -> bool:
        return name in self._call.node.inputs

    def scalar(self, name: str) -> Scalar:
        return self._read(name, as_numbers)[0]

    def numbers(self, name: str) -> Vector:
        return resized(self._read(name, as_numbers), 3)

    def color(self, name: str, most: float = 1) -> Vector:
        return resized(self._read(name, as_numbers, most), 3)

    def constant(self, name: str) -> float:
        return _mean(name, self.scalar(name))

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        """Reads an input that is one of those words, or its index."""

        def convert(value: Any, name: str) -> str:
            for index, word in enumerate(choices):
                if value in (word, as_vector([index])):
                    return word
            raise UnevaluableError(f"it should be one of {', '.join(choices)}")

        return self._read(name, convert)

    def base_color(self, name: str) -> Vector:
        """Reads a colour without the primvar that multiplies it, which the mesh's vertex colours then stand for."""
        color = self.color(name)
        for primvar in (term for term in leaves(color) if isinstance(term, Primvar)):
            own = {
                term.channel: term
                for term in leaves(color)
                if isinstance(term, Primvar) and term.name == primvar.name
            }
            parts = [
                without_factor(part, own.get(channel, Primvar("", 0, 0)))
                for channel, part in enumerate(color)
            ]
            if all(parts):
                self.color_name = primvar.name
                return tuple(filter(None, parts))
        return color

    def normal_map(self, name: str) -> Texture | None:
        """MaterialX's own examples write (0, 0, 1) for the surface's normal."""
        if self._call.source(name) == Value((0, 0, 1)):
            return None
        return normal_map(name, self._read(name, as_direction))

    def tangent_angle(self, name: str) -> Scalar:
        """Returns the degrees by which a tangent is turned toward the bitangent."""
        along, across, _ = self._read(name, as_direction)
        return apply("atan2", across, along) * math.degrees(1)


def normal_map(name: str, normal: Vector) -> Texture | None:
    """Makes the map of a normal in tangent space."""
    if normal[:2] == UP[:2] and not normal[2].terms:
        return None
    try:
        return image_of(tuple(part / 2 + 0.5 for part in normal))
    except UnevaluableError as error:
        omissions.add(f"{name} is left out: {error}")
        return None


def varies(value: Any) -> bool:
    """Tells whether the value of a field is an expression that is not constant."""
    parts = value if isinstance(value, tuple) else (value,)
    return any(isinstance(part, Scalar) and part.terms for part in parts)


def material_of(model: type[Material], fields: Fields) -> Material:
    """Makes a material of expressions. Fields that have the model's default are not given to it."""
    given = {}
    for name, value in fields.items():
        try:
            value = _field(model, name, value) if isinstance(value, Scalar | tuple) else value
        except UnevaluableError as error:
            omissions.add(f"{name} has its default: {error}")
            continue
        if isinstance(value, BaseTexture) or value != model.model_fields[name].default:
            given[name] = value
    return model(**given)


def _field(model: type[Material], name: str, value: Scalar | Vector) -> Any:
    vector = (value,) if isinstance(value, Scalar) else value
    if mark := model.parameters().get(name):
        low, high, found = mark.low, mark.high, texture_of(vector)
    else:
        limits = model.model_fields[name].metadata
        low = max((getattr(limit, "ge", -math.inf) for limit in limits), default=-math.inf)
        high = min((getattr(limit, "le", math.inf) for limit in limits), default=math.inf)
        found = tuple(_mean(name, part) for part in vector)
    if isinstance(found, BaseTexture):
        return found
    clipped = tuple(min(max(part, low), high) for part in found)
    if math.dist(clipped, found) > _ROUNDING:
        omissions.add(f"{name} is outside its range, from {low:g} to {high:g}, and is clamped")
    return clipped if len(vector) == 3 else clipped[0]


def _mean(name: str, value: Scalar) -> float:
    if not value.terms:
        return value.constant
    omissions.add(f"{name} cannot vary over a surface, so its mean is used")
    found = texture_of((value,))
    return float(found.values()[:, 0].mean() if isinstance(found, BaseTexture) else found[0])
