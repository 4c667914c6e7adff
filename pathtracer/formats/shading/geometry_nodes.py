"""Evaluates the nodes that read the mesh, and those that make normals and noise from it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats.shading.baking import baked
from pathtracer.formats.shading.evaluation import Call, Direction, Evaluate
from pathtracer.formats.shading.expressions import (
    UP,
    Coordinate,
    Grain,
    Lookup,
    Primvar,
    Scalar,
    Texel,
    UnevaluableError,
    Vector,
    as_scalar,
    as_vector,
    each,
    resized,
)
from pathtracer.scene.patterns import Cells, Noise

DISPLAY_COLOR = "displayColor"
_NOISE_SHIFT, _FRACTAL_SHIFT = (19, 73, 29), (19, 193, 17)
_HEIGHT_GAIN = 1 / 16  # MaterialX's own shaders scale the slopes of `heighttonormal` by this.


def affine_map(point: Vector) -> tuple[int | None, np.ndarray]:
    """Returns the set of texture coordinates, or None for object space, and the (n, 4) matrix from there."""
    matrix, sets = np.zeros((len(point), 4)), set()
    for row, value in zip(matrix, point, strict=True):
        row[3] = value.constant
        for term, factor in value.terms.items():
            if not isinstance(term, Coordinate):
                raise UnevaluableError("its coordinates are warped")
            row[term.axis] = factor
            sets.add(term.uv_set)
    if len(sets) > 1:
        raise UnevaluableError("it mixes two sets of coordinates")
    return (sets.pop() if sets else 0), matrix


def space_fields(uv_set: int | None) -> dict[str, Any]:
    """Returns the fields of a pattern that lies in those coordinates."""
    return {"space": "object"} if uv_set is None else {"uv_set": uv_set}


def _texture_coordinates(call: Call, name: str) -> Vector:
    """Their t runs up the image, and our v runs down."""
    u, v = (as_scalar(Coordinate(call.surroundings.uv_set(name), axis)) for axis in range(2))
    return resized((u, 1 - v), call.width)


def _texcoord(call: Call) -> Vector:
    index = int(call.constant("index"))
    return _texture_coordinates(call, f"st{index}" if index else "")


def _position(call: Call) -> Vector:
    if call.text("space") == "world":
        call.warn("is in world space; object space is used")
    return as_vector(Coordinate(None, axis) for axis in range(3))


def _in_another_space(call: Call) -> Direction:
    """A direction that is relative to the surface is the same in every space."""
    return Direction(call.direction("in"))


def _primvar(call: Call, name: str, fallback: str) -> Any:
    """One with two numbers is a set of texture coordinates, unless it is known to be constant."""
    known = call.surroundings.primvars
    if isinstance(value := known.get(name), str):
        return value
    if value is not None:
        return resized(as_vector(np.ravel(value).tolist()), call.width)
    if call.node.type == "vector2":
        return _texture_coordinates(call, name)
    if name in known or not name:
        return call.value(fallback)
    values = resized(call.vector(fallback), call.width)
    return as_vector(Primvar(name, channel, value.constant) for channel, value in enumerate(values))


def _geomcolor(call: Call) -> Vector:
    if call.constant("index"):
        raise UnevaluableError("a mesh has one set of colours")
    color = _primvar(call, DISPLAY_COLOR, "index")
    return (*color[:3], Scalar(1)) if call.width == 4 else color


def _normalmap(call: Call) -> Direction:
    """Black, which an image without a file gives, stands for the surface's own normal."""
    texel = resized(call.vector("in"), 3)
    x, y, z = UP if set(texel) == {Scalar()} else (2 * part - 1 for part in texel)
    across, up = resized(call.vector("scale"), 2)
    frame = map(call.direction, ("tangent", "bitangent", "normal"))
    return Direction(
        each(lambda first, second, third: first * x * across + second * y * up + third * z, *frame)
    )


def _height_to_normal(call: Call) -> Vector:
    """Makes a normal map from the differences between the height's texels."""
    if not (height := call.scalar("in")).terms:
        return as_vector((0.5, 0.5, 1))
    texture = baked((height,))
    uv_set, to_own = affine_map(resized(call.vector("texcoord"), 2))
    if uv_set != texture.uv_set or not np.linalg.det(to_own[:, :2]):
        raise UnevaluableError("its coordinates are not those of its height")
    slopes = np.dstack(
        [_central_differences(texture.image[..., 0], 1 - axis, texture.wrap[axis]) for axis in range(2)]
    )
    to_image = np.array(texture.uv_transform)[:, :2] @ np.linalg.inv(to_own[:, :2])
    tilts = slopes @ (to_image * -call.constant("scale") * _HEIGHT_GAIN).astype(np.float32)
    normals = np.dstack([tilts, np.ones_like(tilts[..., 0])])
    lookup = Lookup(texture.replace(image=normals / np.linalg.norm(normals, axis=2, keepdims=True) / 2 + 0.5))
    return as_vector(Texel(lookup, channel) for channel in range(3))


def _central_differences(heights: np.ndarray, axis: int, wrap: str) -> np.ndarray:
    count = heights.shape[axis]
    mode: Any = "wrap" if wrap == "repeat" else "clip"
    after, before = (heights.take(np.arange(count) + step, axis, mode=mode) for step in (1, -1))
    return (after - before) * (count / 2)


def _lattice(call: Call, place: str, kind: Callable[..., Any], **fields: Any) -> Any:
    """Makes noise or cells at the node's coordinates."""
    uv_set, matrix = affine_map(resized(call.vector(place), 3))
    dimensions = 3 if place == "position" else 2
    try:
        return kind(scale=1, matrix=matrix.tolist(), dimensions=dimensions, **fields, **space_fields(uv_set))
    except InputError as error:
        raise UnevaluableError(f"of its {error}") from None


def _cells(place: str, is_worley: bool) -> Evaluate:
    def evaluate(call: Call) -> Vector:
        is_solid, jitter = (bool(call.constant("style")), call.constant("jitter")) if is_worley else (True, 0)
        if is_solid and call.width > 1:
            raise UnevaluableError("its solid cells have several channels")
        return as_vector(
            Grain(_lattice(call, place, Cells, jitter=jitter, solid=is_solid, rank=rank))
            for rank in range(call.width)
        )

    return evaluate


def _noise(place: str, is_fractal: bool) -> Evaluate:
    def evaluate(call: Call) -> Vector:
        octaves = {"octaves": 1.0}
        if is_fractal:
            names = {"octaves": "octaves", "lacunarity": "lacunarity", "roughness": "diminish"}
            octaves = {ours: call.constant(theirs) for ours, theirs in names.items()}
        noise = _lattice(call, place, Noise, color0=-1, color1=1, **octaves)
        # MaterialX takes up to three channels from one hash, and any other from a place that is farther on.
        noises = [noise.replace(component=component) for component in range(min(call.width, 3))]
        if call.width == 4 or (call.width == 2 and is_fractal):
            shift = _FRACTAL_SHIFT if is_fractal else _NOISE_SHIFT
            noises[call.width - 1 :] = [noise.replace(translate=np.negative(shift))]
        grains = as_vector(map(Grain, noises))
        pivot = as_vector([0]) if is_fractal else call.vector("pivot")
        total = 1 / float(noise.amplitudes[0])
        return each(
            lambda grain, gain, mean: grain * total * gain + mean, grains, call.vector("amplitude"), pivot
        )

    return evaluate


GEOMETRY_NODES: dict[str, Evaluate] = {
    "texcoord": _texcoord,
    "position": _position,
    "tangent": lambda _: Direction(as_vector((1, 0, 0))),
    "bitangent": lambda _: Direction(as_vector((0, 1, 0))),
    "normal": lambda _: Direction(as_vector((0, 0, 1))),
    "transformnormal": _in_another_space,
    "transformvector": _in_another_space,
    "geomcolor": _geomcolor,
    "geompropvalue": lambda call: _primvar(call, call.text("geomprop"), "default"),
    "geompropvalueuniform": lambda call: _primvar(call, call.text("geomprop"), "default"),
    "UsdPrimvarReader": lambda call: _primvar(call, call.text("varname"), "fallback"),
    "normalmap": _normalmap,
    "heighttonormal": _height_to_normal,
    "cellnoise2d": _cells("texcoord", False),
    "cellnoise3d": _cells("position", False),
    "worleynoise2d": _cells("texcoord", True),
    "worleynoise3d": _cells("position", True),
    "noise2d": _noise("texcoord", False),
    "noise3d": _noise("position", False),
    "fractal2d": _noise("texcoord", True),
    "fractal3d": _noise("position", True),
}
