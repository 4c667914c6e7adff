"""Evaluates the nodes of a network, each at most once, and only those that the surface depends on."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.shading.expressions import (
    Scalar,
    UnevaluableError,
    Vector,
    as_vector,
    constant_of,
)
from pathtracer.formats.shading.graph import File, Link, Network, Node, Source, Value
from pathtracer.images.color_spaces import color_space, to_working
from pathtracer.images.pixels import Picture


@dataclass(frozen=True)
class Direction:
    """A direction in the world, which is known only by its parts along the tangent, the bitangent and the normal."""

    parts: Vector


class Surroundings(NamedTuple):
    """Tells a network about its files and its mesh.

    `uv_set` gives our number for the texture coordinates of that name, and "" names the default ones. `primvars` has
    the value of each attribute that is constant on the mesh, and None for each that the mesh lacks. `uvs_within_unit`
    tells whether all of its texture coordinates lie from 0 to 1, so that what borders an image is never seen.
    """

    picture: Callable[[File], Picture]
    uv_set: Callable[[str], int]
    primvars: Mapping[str, Any] = {}
    uvs_within_unit: Callable[[], bool] = lambda: False


# This returns a node's output, or a dict of its outputs by name. Each is a `Vector`, a `Direction`, a string or a file.
Evaluate = Callable[["Call"], Any]


class _NamedError(UnevaluableError):
    """The message already names the node at fault."""


@dataclass
class Evaluator:
    network: Network
    surroundings: Surroundings
    functions: Mapping[str, Evaluate]
    unnamed_space: str = "auto"  # A colour image is in this space if none is named.
    _outputs: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def for_data(self) -> "Evaluator":
        """This evaluates what is not a colour, for which an image of colours is not guessed to be in sRGB."""
        return Evaluator(self.network, self.surroundings, self.functions, "data")

    def call(self, link: Link) -> "Call":
        return Call(self, self.network.nodes[link.node])

    def value(self, source: Source, most: float = math.inf) -> Any:
        """A colour that only the change of colour space takes below 0, or above `most`, is clipped to that."""
        if isinstance(source, Link):
            return self._output(source)
        if type(source.data) is not tuple:
            return source if isinstance(source.data, File) else source.data
        if not all(map(math.isfinite, source.data)):
            raise InputError(f"should be finite, got {source.data}")
        color, alpha = source.data[:3], source.data[3:]
        if source.color_space and len(color) == 3:
            if min(color) < 0:
                color = color_space(source.color_space).decoded(np.array(color)).tolist()
            else:
                color = to_working(color, source.color_space, most if max(color) <= most else None).tolist()
        return as_vector((*color, *alpha))

    def _output(self, link: Link) -> Any:
        call = self.call(link)
        try:
            if link.node not in self._outputs:
                if call.node.defaults is None or call.node.category not in self.functions:
                    raise UnevaluableError
                self._outputs[link.node] = self.functions[call.node.category](call)
            outputs = self._outputs[link.node]
            if isinstance(outputs, dict) and link.output not in outputs:
                raise UnevaluableError(f"it has no output {link.output}")
        except _NamedError:
            raise
        except UnevaluableError as error:
            cause = f", since {error}" if error.args else ""
            raise _NamedError(f"{call.title} cannot be evaluated{cause}") from None
        return outputs[link.output] if isinstance(outputs, dict) else outputs


class Call:
    """Gives one node its inputs."""

    def __init__(self, evaluator: Evaluator, node: Node) -> None:
        self.evaluator, self.node, self.surroundings = evaluator, node, evaluator.surroundings

    @property
    def title(self) -> str:
        return f"the node {self.node.category} '{self.node.name}'"

    @property
    def width(self) -> int:
        return int(self.node.type[-1]) if self.node.type[-1:].isdigit() else 1

    def default(self, name: str) -> Source:
        return (self.node.defaults or {}).get(name, Value(None))

    def source(self, name: str) -> Source:
        return self.node.inputs.get(name, self.default(name))

    def value(self, name: str) -> Any:
        return self.evaluator.value(self.source(name))

    def vector(self, name: str) -> Vector:
        return as_numbers(self.value(name), name)

    def scalar(self, name: str) -> Scalar:
        return self.vector(name)[0]

    def constant(self, name: str) -> float:
        return constant_of(self.scalar(name), f"its {name}")

    def direction(self, name: str) -> Vector:
        return as_direction(self.value(name), name)

    def text(self, name: str) -> str:
        return value if isinstance(value := self.value(name), str) else ""

    def warn(self, message: str) -> None:
        omissions.add(f"{self.title} {message}")


def as_numbers(value: Any, name: str) -> Vector:
    if isinstance(value, Direction):
        raise UnevaluableError(f"its {name} depends on the surface's direction")
    if type(value) is not tuple or not value:
        raise UnevaluableError(f"its {name} is not a number")
    return value


def as_direction(value: Any, name: str) -> Vector:
    if not isinstance(value, Direction):
        raise UnevaluableError(f"its {name} is not relative to the surface")
    return value.parts
