"""Describes procedural textures, which kernels compute at each point from coordinates and from other textures."""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from pathtracer.scene.base import MAX_RADIANCE, Vector, grey_or_three
from pathtracer.scene.operations import STEPPED, UNARY, Operation, applied, result_bounds
from pathtracer.scene.parameter import Fraction, Parameter
from pathtracer.scene.texture import MAX_UV_SETS, AnyTexture, BaseTexture, Texture
from pathtracer.scene.transform import transform

MAX_DEPTH = 16  # So many patterns may lie one within another.
MAX_TEXTURES = 256  # One pattern may look up so many textures, itself included.
_SAMPLES = 1024
_NOISE_DEVIATION = 0.13  # This is the standard deviation of one octave, whose values run from 0 to 1.


def _padded(third: float) -> BeforeValidator:
    """Lets two numbers stand for three, since texture coordinates have no third."""
    return BeforeValidator(
        lambda value: (
            (*value, third) if isinstance(value, list | tuple | np.ndarray) and len(value) == 2 else value
        )
    )


_Rgb = tuple[float, float, float]
_Value = Annotated[float, Field(ge=-MAX_RADIANCE, le=MAX_RADIANCE)]
_Input = Annotated[_Rgb | float | BaseTexture, Parameter(3, -MAX_RADIANCE, MAX_RADIANCE, is_color=True)]
_Color = Annotated[tuple[_Value, _Value, _Value], BeforeValidator(grey_or_three)]
_Repeats = Annotated[float, Field(ge=-1e6, le=1e6)]
_Scale = Annotated[tuple[_Repeats, _Repeats, _Repeats], BeforeValidator(grey_or_three), _padded(1)]
_Point = Annotated[Vector, _padded(0)]
_Angles = Annotated[
    Vector, BeforeValidator(lambda value: (0, 0, value) if isinstance(value, Real) else value)
]
_Row = tuple[_Repeats, _Repeats, _Repeats, _Repeats]
_Matrix = tuple[_Row, _Row, _Row]
_Space = Literal["uv", "object"]
_UvSet = Annotated[int, Field(ge=0, lt=MAX_UV_SETS)]
_BLACK, _WHITE = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
_IDENTITY = ((1.0, 0.0, 0.0, 0.0), (0.0, 1.0, 0.0, 0.0), (0.0, 0.0, 1.0, 0.0))
FARTHEST = 1e9  # Kernels clamp mapped coordinates to this.


class Pattern(BaseTexture):
    """The base of the procedural textures. Most blend their colours, and so never leave their range."""

    kind: ClassVar[str]
    # These fields may hold textures. The first kind gives the pattern's values, and the second only chooses among them.
    color_inputs: ClassVar[tuple[str, ...]] = ("color0", "color1")
    weight_inputs: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="after")
    def _small_enough(self) -> Self:
        if self.depth > MAX_DEPTH:
            raise ValueError(f"procedural textures are nested over {MAX_DEPTH} deep")
        if self.look_ups > MAX_TEXTURES:
            raise ValueError(f"is made of more than {MAX_TEXTURES} textures")
        return self

    @property
    def inputs(self) -> dict[str, BaseTexture]:
        """Gives the fields that hold textures."""
        fields = {name: getattr(self, name) for name in (*self.color_inputs, *self.weight_inputs)}
        return {name: value for name, value in fields.items() if isinstance(value, BaseTexture)}

    @property
    def depth(self) -> int:
        return 1 + max((part.depth for part in self.inputs.values() if isinstance(part, Pattern)), default=0)

    @property
    def look_ups(self) -> int:
        return 1 + sum(part.look_ups if isinstance(part, Pattern) else 1 for part in self.inputs.values())

    @property
    def images(self) -> list[Texture]:
        return [image for part in self.inputs.values() for image in part.images]

    @property
    def is_blend(self) -> bool:
        """Tells whether its `ends` are values that it blends, and not only bounds, which may be far too wide."""
        parts = (getattr(self, name) for name in self.color_inputs)
        is_computed = isinstance(self, Arithmetic | Coordinates)
        return not is_computed and all(part.is_blend for part in parts if isinstance(part, Pattern))

    @property
    def is_extended(self) -> bool:
        """Tells whether kernels need the feature `extended_patterns` for it."""
        return any(isinstance(part, Pattern) and part.is_extended for part in self.inputs.values())

    @property
    def uv_sets(self) -> int:
        own = getattr(self, "uv_set", 0) + 1 if getattr(self, "space", None) == "uv" else 0
        return max([own, *(part.uv_sets for part in self.inputs.values())])

    @property
    def uses_object_space(self) -> bool:
        own = getattr(self, "space", None) == "object"
        return own or any(part.uses_object_space for part in self.inputs.values())

    @property
    def has_slopes(self) -> bool:
        return any(part.has_slopes for part in self.inputs.values())

    @property
    def may_be_positive(self) -> bool:
        return any(end.may_be_positive if isinstance(end, Texture) else max(end) > 0 for end in self.ends())

    def ends(self) -> Iterator[_Rgb | Texture]:
        """Yields the colours and the images that its values lie between."""
        for value in (getattr(self, name) for name in self.color_inputs):
            yield from value.ends() if isinstance(value, Pattern) else [value]

    def with_images(self, change: Callable[[Texture, bool], Texture], gives_color: bool) -> Self:
        changes = {
            name: part.with_images(change, gives_color and name in self.color_inputs)
            for name, part in self.inputs.items()
        }
        return self.replace(**changes)

    def value_range(self) -> tuple[np.floating, np.floating]:
        values = np.hstack([end.value_range() if isinstance(end, Texture) else end[0] for end in self.ends()])
        return values.min(), values.max()

    def values(self, gives_color: bool = False) -> np.ndarray:
        """Returns a fixed random sample of its values. Its inputs count as independent of each other."""
        return self._sample(gives_color, np.random.default_rng(0))

    def _sample(self, gives_color: bool, random: np.random.Generator) -> np.ndarray:
        first, second = (_sample_of(getattr(self, name), gives_color, random) for name in self.color_inputs)
        weights = self._weights(random).clip(0, 1)[:, None]
        return first * (1 - weights) + second * weights

    def _weights(self, random: np.random.Generator) -> np.ndarray:
        """Returns a sample of the fraction that the second colour has."""
        return _stratified(random).round()


def _stratified(random: np.random.Generator) -> np.ndarray:
    return (random.permutation(_SAMPLES) + 0.5) / _SAMPLES


def _sample_of(value: Any, gives_color: bool, random: np.random.Generator) -> np.ndarray:
    if isinstance(value, Pattern):
        return value._sample(gives_color, random)
    rows = value.values(gives_color) if isinstance(value, Texture) else np.broadcast_to(value, (1, 3))
    return rows[((random.permutation(_SAMPLES) + random.random(_SAMPLES)) / _SAMPLES * len(rows)).astype(int)]


class _Placed(Pattern):
    scale: _Scale = _WHITE
    rotate: _Angles = _BLACK
    translate: _Point = _BLACK

    @property
    def rotation(self) -> np.ndarray:
        """Gives the 3x3 matrix that turns directions into the pattern's frame."""
        return transform(rotate=self.rotate)[:3, :3].T

    @property
    def to_cells(self) -> np.ndarray:
        """Gives the 4x4 matrix from the surface's coordinates to the pattern's, in which a cell has a side of 1."""
        matrix = np.eye(4)
        matrix[:3, :3] = np.reshape(self.scale, (3, 1)) * self.rotation
        matrix[:3, 3] = -matrix[:3, :3] @ self.translate
        return matrix


class Checker(_Placed):
    """Squares, or cubes in object space, of two colours or textures. The cell that starts at the origin has `color0`.

    `scale` cells fit in one unit, along each axis. `rotate` and `translate` place them as they would an object.
    """

    kind = "checker"
    positional = ("color0", "color1")

    color0: _Input = _BLACK
    color1: _Input = _WHITE
    scale: _Scale = (8.0, 8.0, 8.0)
    space: _Space = "uv"
    uv_set: _UvSet = 0


class _Lattice(_Placed):
    """Has random numbers for the cells of space or, with 2 `dimensions`, of the plane."""

    scale: _Scale = (8.0, 8.0, 8.0)
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    space: _Space = "uv"
    uv_set: _UvSet = 0
    matrix: _Matrix = _IDENTITY
    dimensions: Literal[2, 3] = 3

    @property
    def to_cells(self) -> np.ndarray:
        return super().to_cells @ np.vstack([self.matrix, (0, 0, 0, 1)])


class Noise(_Lattice):
    """Perlin's gradient noise, which blends two colours or textures, half and half on average.

    Each of the `octaves` has `lacunarity` times the frequency of the one before, and `roughness` times its amplitude.
    The first has `scale` cells in one unit. `rotate` and `translate` place it as they would an object. Before those,
    the 3x4 `matrix` maps (x, y, z, 1), or (u, v, 0, 1). With 2 `dimensions` it is MaterialX's noise of a plane, and
    a `component` is that channel of its noise of colours.
    """

    kind = "noise"
    positional = ("color0", "color1")

    color0: _Input = _BLACK
    color1: _Input = _WHITE
    octaves: Annotated[int, Field(ge=1, le=12)] = 3
    roughness: Annotated[float, Field(ge=0, le=1)] = 0.5
    lacunarity: Annotated[float, Field(ge=1, le=8)] = 2.0
    component: Literal[0, 1, 2] = 0

    @property
    def is_extended(self) -> bool:
        return self.dimensions == 2 or self.component > 0 or super().is_extended

    @property
    def amplitudes(self) -> np.ndarray:
        """Gives each octave's share, so that they add up to 1."""
        powers = self.roughness ** np.arange(self.octaves)
        return powers / powers.sum()

    @property
    def has_slopes(self) -> bool:
        return True

    def _weights(self, random: np.random.Generator) -> np.ndarray:
        half = random.normal(0, _NOISE_DEVIATION * np.linalg.norm(self.amplitudes), _SAMPLES // 2)
        return 0.5 + np.concatenate([half, -half])


class Cells(_Lattice):
    """Worley's cellular noise: the distance to the nearest of some points, or to the nearest after `rank` others.

    Each cell has a side of 1 and one point, which `jitter` moves from its centre. If `solid`, the value is instead a
    random one from 0 to 1 for the nearest point. It is placed as `Noise` is.
    """

    kind = "cells"
    color_inputs = ()

    jitter: Annotated[float, Field(ge=0, le=1)] = 1.0
    rank: Literal[0, 1, 2] = 0
    solid: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.solid and self.rank:
            raise ValueError("rank has no effect on solid cells")
        return self

    @property
    def is_extended(self) -> bool:
        return True

    @property
    def has_slopes(self) -> bool:
        return not self.solid

    def ends(self) -> Iterator[_Rgb | Texture]:
        """The three nearest points lie in cells that touch one corner, which is within half a side along each axis."""
        yield from (_BLACK, _WHITE if self.solid else (1.5 * self.dimensions**0.5,) * 3)

    def _sample(self, gives_color: bool, random: np.random.Generator) -> np.ndarray:
        if self.solid:
            return _stratified(random).repeat(3).reshape(-1, 3)
        centres = np.array(list(np.ndindex((3,) * self.dimensions))) - 1
        points = centres + self.jitter * random.uniform(-0.5, 0.5, (_SAMPLES, *centres.shape))
        distances = np.linalg.norm(points - random.uniform(-0.5, 0.5, (_SAMPLES, 1, self.dimensions)), axis=2)
        return np.sort(distances)[:, [self.rank] * 3]


class Ramp(Pattern):
    """Runs through `colors`, each at one of the `positions`, which by default are evenly spread from 0 to 1.

    The position is 0 at the point `start` and 1 at `end`: along that line or, if `radial`, by the distance from
    `start`. With an `input`, the position is that texture's value instead. Past the two ends, their colours hold.
    """

    kind = "ramp"
    positional = ("colors", "positions")
    color_inputs = ()
    weight_inputs = ("input",)

    colors: Annotated[tuple[_Color, ...], Field(min_length=2, max_length=256)] = (_BLACK, _WHITE)
    positions: tuple[Annotated[float, Field(ge=-1e6, le=1e6)], ...] | None = None
    interpolation: Literal["linear", "smooth", "constant"] = "linear"
    input: AnyTexture | None = None
    start: _Point = _BLACK
    end: _Point = (1.0, 0.0, 0.0)
    radial: bool = False
    space: _Space = "uv"
    uv_set: _UvSet = 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.positions is not None and len(self.positions) != len(self.colors):
            raise ValueError(f"there are {len(self.positions)} positions for {len(self.colors)} colors")
        if (np.diff(self.positions or ()) < 0).any():
            raise ValueError(f"positions: should not decrease, got {repr(self.positions)[:60]}")
        if np.linalg.norm(np.subtract(self.end, self.start)) < 1e-9:
            raise ValueError(f"start and end are the same point, {self.start}")
        if self.space == "uv" and (self.start[2] or self.end[2]):
            raise ValueError('texture coordinates have no third axis; give space="object", or two numbers')
        for name in ("start", "end", "radial", "space", "uv_set") if self.input else ():
            if getattr(self, name) != Ramp.model_fields[name].default:
                raise ValueError(f"{name} has no effect on a ramp with an input; place the input instead")
        return self

    def stops(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns positions and colours to interpolate between. A step is two colours at one position."""
        is_stepped, colors = self.interpolation == "constant", np.array(self.colors)
        positions = np.array(self.positions or np.linspace(0, 1, len(colors), endpoint=not is_stepped))
        return (positions.repeat(2)[1:], colors.repeat(2, axis=0)[:-1]) if is_stepped else (positions, colors)

    @property
    def uv_sets(self) -> int:
        return self.input.uv_sets if self.input else super().uv_sets

    @property
    def has_slopes(self) -> bool:
        return self.interpolation != "constant" and (self.input is None or self.input.has_slopes)

    def ends(self) -> Iterator[_Rgb | Texture]:
        yield from self.colors

    def _sample(self, gives_color: bool, random: np.random.Generator) -> np.ndarray:
        places = _sample_of(self.input, False, random)[:, 0] if self.input else _stratified(random)
        positions, colors = self.stops()
        return np.column_stack([np.interp(places, positions, channel) for channel in colors.T])


class MixTexture(Pattern):
    """A blend of two colours or textures, in which the second has the fraction `amount`, a number or a texture."""

    kind = "mix"
    positional = ("color0", "color1", "amount")
    weight_inputs = ("amount",)

    color0: _Input
    color1: _Input
    amount: Fraction = 0.5

    def _weights(self, random: np.random.Generator) -> np.ndarray:
        return _sample_of(self.amount, False, random)[:, 0]


class Triplanar(_Placed):
    """Projects a `texture` along the object's three axes, for a mesh that need have no texture coordinates.

    Each projection counts by the normal's component along its axis, to the power `sharpness`. The texture is centred
    on the origin, and repeats `scale` times in one unit. `rotate` and `translate` place it as they would an object.
    """

    kind = "triplanar"
    positional = ("texture",)
    color_inputs = ("texture",)

    texture: AnyTexture
    sharpness: Annotated[float, Field(ge=1, le=256)] = 8.0

    @property
    def look_ups(self) -> int:
        return 1 + 3 * (super().look_ups - 1)

    @property
    def uv_sets(self) -> int:
        return 0

    @property
    def uses_object_space(self) -> bool:
        return True

    def _sample(self, gives_color: bool, random: np.random.Generator) -> np.ndarray:
        return _sample_of(self.texture, gives_color, random)


class Coordinates(Pattern):
    """Gives a point's coordinates as red, green and blue: the 3x4 `matrix` times (x, y, z, 1), or (u, v, 0, 1)."""

    kind = "coordinates"
    color_inputs = ()

    space: _Space = "uv"
    uv_set: _UvSet = 0
    matrix: _Matrix = _IDENTITY

    @property
    def has_slopes(self) -> bool:
        return True

    def ends(self) -> Iterator[_Rgb | Texture]:
        yield from ((-FARTHEST,) * 3, (FARTHEST,) * 3)

    def _sample(self, gives_color: bool, random: np.random.Generator) -> np.ndarray:
        """Samples the unit square of texture coordinates, or the unit cube."""
        x, y, z = (_stratified(random) for _ in range(3))
        return np.column_stack([x, y, z * (self.space == "object"), np.ones(_SAMPLES)]) @ np.transpose(
            self.matrix
        )


class Arithmetic(Pattern):
    """Applies an `operation` to each channel of two colours or textures. The result is times `scale`, plus `offset`.

    "greater" gives 1 or 0, and angles are in radians. "abs", "floor", "sin" and "log" take only `first`. What is
    undefined, such as a division by 0, gives 0, but the logarithm of 0 or less is -88.
    """

    kind = "arithmetic"
    positional = ("operation", "first", "second")
    color_inputs = ("first", "second")

    operation: Operation
    first: _Input
    second: _Input = _BLACK
    scale: _Color = _WHITE
    offset: _Color = _BLACK

    @model_validator(mode="after")
    def _has_its_operands(self) -> Self:
        if self.operation in UNARY and (isinstance(self.second, BaseTexture) or self.second != _BLACK):
            raise ValueError(f"second has no effect on {self.operation}")
        if self.operation not in UNARY and "second" not in self.model_fields_set:
            raise ValueError("second is missing")
        return self

    @property
    def has_slopes(self) -> bool:
        return self.operation not in STEPPED and super().has_slopes

    @property
    def is_extended(self) -> bool:
        return True

    @property
    def may_be_positive(self) -> bool:
        return True

    def ends(self) -> Iterator[_Rgb | Texture]:
        bounds = result_bounds(self.operation, _bounds_of(self.first), _bounds_of(self.second))
        yield from map(tuple, self._scaled(bounds).tolist())

    def _sample(self, gives_color: bool, random: np.random.Generator) -> np.ndarray:
        first, second = (_sample_of(value, gives_color, random) for value in (self.first, self.second))
        return self._scaled(applied(self.operation, first, second))

    def _scaled(self, results: np.ndarray) -> np.ndarray:
        return applied("add", results * np.array(self.scale), self.offset)


def _bounds_of(value: Any) -> np.ndarray:
    """Returns (2, 3) bounds on each channel, which hold whether or not the value gives a colour."""
    if isinstance(value, Texture):
        plain = {"scale": _WHITE, "offset": _BLACK}
        spaces = ("srgb", "linear") if value.color_space == "auto" else (value.color_space,)
        ranges = [
            np.hstack(
                [
                    value.model_copy(update=plain | {"channel": name, "color_space": space}).value_range()
                    for space in spaces
                ]
            )
            for name in value.channel or "rgb"
        ]
        rows = np.transpose(ranges) * np.array(value.scale) + value.offset
    elif isinstance(value, Pattern):
        rows = np.vstack([_bounds_of(end) for end in value.ends()])
    else:
        rows = np.array([value])
    return np.array([rows.min(axis=0), rows.max(axis=0)])


PATTERNS: dict[str, type[Pattern]] = {
    kind.kind: kind for kind in (Checker, Noise, Ramp, MixTexture, Triplanar, Cells, Coordinates, Arithmetic)
}
