"""Defines the algebra of one channel of a node's output, as it varies over a surface.

A `Scalar` is a constant plus multiples of terms. So constants and affine maps fold as the graph is evaluated, and nodes
that only move channels about leave no trace.
"""

import math
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pathtracer.scene.operations import applied
from pathtracer.scene.patterns import Cells, Noise, Triplanar
from pathtracer.scene.texture import Texture


class UnevaluableError(Exception):
    """Part of a graph has no counterpart among our textures. The message says which."""


@dataclass(frozen=True, eq=False)
class Lookup:
    """An image in its place, which has the colour `border` outside the unit square along the `bounded` axes.

    If `is_guess`, the file does not state that the image is in sRGB. A `projection` takes the place of coordinates.
    """

    texture: Texture
    bounded: tuple[bool, ...] = (False, False)
    border: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    is_guess: bool = False
    projection: Triplanar | None = None


@dataclass(frozen=True)
class Texel:
    lookup: Lookup
    channel: int


@dataclass(frozen=True)
class Coordinate:
    """One of our texture coordinates or, if `uv_set` is None, of the position in object space."""

    uv_set: int | None
    axis: int


@dataclass(frozen=True)
class Grain:
    """The value of cells, or of noise whose two colours are -1 and 1."""

    noise: Noise | Cells


@dataclass(frozen=True)
class Primvar:
    """A channel of a mesh's attribute."""

    name: str
    channel: int
    fallback: float


@dataclass(frozen=True, eq=False)
class Result:
    """The result of one of `scene.operations`. Equal results are one object, so that comparing them is quick."""

    operation: str
    first: "Scalar"
    second: "Scalar"


Term = Texel | Coordinate | Grain | Primvar | Result
_results: weakref.WeakValueDictionary[tuple[Any, ...], Result] = weakref.WeakValueDictionary()


class Scalar:
    """`terms` has the factor of each term. Python's operators work on these, and on numbers with them."""

    def __init__(self, constant: float = 0.0, terms: dict[Term, float] | None = None) -> None:
        self.constant = float(constant)
        self.terms = {term: factor for term, factor in (terms or {}).items() if factor}

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())))

    def __eq__(self, other: object) -> bool:
        other = Scalar(other) if isinstance(other, int | float) else other
        return isinstance(other, Scalar) and (self.constant, self.terms) == (other.constant, other.terms)

    def __add__(self, operand: "Operand") -> "Scalar":
        other = as_scalar(operand)
        sums = {term: self.terms.get(term, 0) + factor for term, factor in other.terms.items()}
        return Scalar(self.constant + other.constant, self.terms | sums)

    def __mul__(self, operand: "Operand") -> "Scalar":
        other = as_scalar(operand)
        if self.terms and other.terms:
            return apply("multiply", self, other)
        varying, gain = (other, self.constant) if other.terms else (self, other.constant)
        return Scalar(
            varying.constant * gain, {term: factor * gain for term, factor in varying.terms.items()}
        )

    def __truediv__(self, operand: "Operand") -> "Scalar":
        other = as_scalar(operand)
        if self.terms and not other.terms:
            return self * apply("divide", 1, other)
        return self if self == 0 else apply("divide", self, other)

    def __pow__(self, operand: "Operand") -> "Scalar":
        return self if operand == 1 else apply("power", self, operand)

    def __mod__(self, operand: "Operand") -> "Scalar":
        return self - apply("floor", self / operand) * operand

    def __neg__(self) -> "Scalar":
        return self * -1

    def __sub__(self, operand: "Operand") -> "Scalar":
        return self + -operand

    def __rsub__(self, operand: float) -> "Scalar":
        return -self + operand

    def __rtruediv__(self, operand: float) -> "Scalar":
        return Scalar(operand) / self

    def __abs__(self) -> "Scalar":
        return apply("abs", self)

    __radd__, __rmul__ = __add__, __mul__


Operand = Scalar | float
Vector = tuple[Scalar, ...]


def as_scalar(value: Operand | Term) -> Scalar:
    if isinstance(value, Scalar):
        return value
    return Scalar(0, {value: 1.0}) if isinstance(value, Term) else Scalar(value)


def as_vector(values: Iterable[Operand | Term]) -> Vector:
    return tuple(map(as_scalar, values))


UP = as_vector((0, 0, 1))  # This is the surface's own normal, in tangent space.


def apply(operation: str, first: Operand, second: Operand = 0) -> Scalar:
    first, second = as_scalar(first), as_scalar(second)
    if not (first.terms or second.terms):
        return Scalar(float(applied(operation, first.constant, second.constant)))
    return as_scalar(_results.setdefault((operation, first, second), Result(operation, first, second)))


def each(function: Callable[..., Operand], *vectors: Vector) -> Vector:
    """Applies the function channel by channel. A vector of one channel serves for all."""
    width = max(map(len, vectors))
    return as_vector(map(function, *(resized(vector, width) for vector in vectors)))


def resized(vector: Vector, width: int) -> Vector:
    """Repeats a single channel, and otherwise drops channels or adds them: 0 for a third, and 1 for a fourth."""
    return vector * width if len(vector) == 1 else (*vector, *as_vector((0, 0, 0, 1))[len(vector) :])[:width]


def mix(first: Operand, second: Operand, amount: Scalar) -> Scalar:
    first, second = as_scalar(first), as_scalar(second)
    change = second - first
    return first * (1 - amount) + second * amount if change.terms else first + change * amount


def clamp(value: Scalar, low: Operand = 0, high: Operand = 1) -> Scalar:
    return apply("min", apply("max", value, low), high)


def largest(vector: Vector) -> Scalar:
    first, *others = dict.fromkeys(vector)
    return apply("max", first, largest(tuple(others))) if others else first


def cos(angle: Scalar) -> Scalar:
    return apply("sin", angle + math.pi / 2) if angle.terms else Scalar(math.cos(angle.constant))


def dot(first: Vector, second: Vector) -> Scalar:
    return sum(each(Scalar.__mul__, first, second), Scalar())


def constant_of(value: Scalar, what: str) -> float:
    if value.terms:
        raise UnevaluableError(f"{what} varies over the surface")
    return value.constant


def without_factor(value: Scalar, factor: Term) -> Scalar | None:
    """Returns the value divided by the term, if it is a multiple of that."""
    quotient = Scalar()
    for term, gain in value.terms.items():
        rest = Scalar(1) if term == factor else None
        if isinstance(term, Result) and term.operation == "multiply":
            for part, other in ((term.first, term.second), (term.second, term.first)):
                if rest is None and len(part.terms) == 1 and (found := without_factor(part, factor)):
                    rest = found * other
        if rest is None:
            return None
        quotient += rest * gain
    return None if value.constant else quotient


def leaves(values: Iterable[Scalar]) -> list[Term]:
    """Lists the terms that the values depend on, other than the results of operations."""
    seen: dict[Term, None] = {}
    waiting = list(values)
    while waiting:
        for term in waiting.pop().terms:
            if term not in seen and isinstance(term, Result):
                waiting += term.first, term.second
            seen[term] = None
    return [term for term in seen if not isinstance(term, Result)]
