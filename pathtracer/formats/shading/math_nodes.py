"""Evaluates the nodes that only compute with their inputs, as the MaterialX specification defines them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.formats.shading.evaluation import Call, Direction, Evaluate
from pathtracer.formats.shading.expressions import (
    UP,
    Operand,
    Scalar,
    UnevaluableError,
    Vector,
    apply,
    as_vector,
    clamp,
    cos,
    dot,
    each,
    largest,
    mix,
    resized,
)
from pathtracer.formats.shading.graph import Value
from pathtracer.images.color_spaces import color_space


def _greater(first: Operand, second: Operand) -> Scalar:
    return apply("greater", first, second)


def _smoothstep(value: Scalar, low: Scalar, high: Scalar) -> Scalar:
    if low == high:
        return 1 - _greater(high, value)
    fraction = clamp((value - low) / (high - low))
    return fraction**2 * (3 - 2 * fraction)


def _per_channel(names: str, function: Callable[..., Operand]) -> Evaluate:
    return lambda call: each(function, *map(call.vector, names.split()))


def _blend(function: Callable[[Scalar, Scalar], Scalar]) -> Evaluate:
    return _per_channel("fg bg mix", lambda fg, bg, amount: mix(bg, function(fg, bg), amount))


def _composite(function: Callable[[Scalar, Scalar, Scalar, Scalar], Scalar]) -> Evaluate:
    """The function takes a channel of the foreground and of the background, and then their alphas."""

    def evaluate(call: Call) -> Vector:
        fg, bg = resized(call.vector("fg"), 4), resized(call.vector("bg"), 4)
        return each(mix, bg, each(function, fg, bg, fg[3:], bg[3:]), call.vector("mix"))

    return evaluate


def _with_alpha(function: Callable[[Vector, Call], Vector]) -> Evaluate:
    """The function changes the colour of the input, whose alpha is kept."""
    return lambda call: (*function(resized(call.vector("in"), 3), call), *call.vector("in")[3:])


def _mixed(call: Call, first: str, second: str, amount: Vector) -> Any:
    """Evaluates only the inputs that count, so that a branch which is not taken may hold any node."""
    if set(amount) in ({Scalar(0)}, {Scalar(1)}):
        return call.value(first if amount[0] == 0 else second)
    if isinstance(call.value(first), Direction):
        return Direction(each(mix, call.direction(first), call.direction(second), amount))
    return each(mix, call.vector(first), call.vector(second), amount)


def _conditional(test: Callable[[Scalar, Scalar], Scalar]) -> Evaluate:
    def evaluate(call: Call) -> Any:
        holds = (test(call.scalar("value1"), call.scalar("value2")),)
        return holds if call.node.type == "boolean" else _mixed(call, "in2", "in1", holds)

    return evaluate


def _unit(vector: Vector) -> Vector:
    return each(Scalar.__truediv__, vector, (dot(vector, vector) ** 0.5,))


def _normalize(call: Call) -> Any:
    """A direction is left as it is, since the renderers normalise it."""
    return value if isinstance(value := call.value("in"), Direction) else _unit(call.vector("in"))


def _cross(first: Vector, second: Vector) -> Vector:
    first, second = resized(first, 3), resized(second, 3)
    return tuple(first[axis - 2] * second[axis - 1] - first[axis - 1] * second[axis - 2] for axis in range(3))


def _turned(vector: Vector, degrees: Scalar) -> Vector:
    """Turns a point of the plane counter-clockwise."""
    x, y = resized(vector, 2)
    angle = degrees * math.radians(1)
    sine, cosine = apply("sin", angle), cos(angle)
    return x * cosine - y * sine, x * sine + y * cosine


def _rotate3d(call: Call) -> Any:
    """MaterialX's rotations are clockwise. A tangent that turns about a mapped normal turns about the surface's own."""
    is_direction = isinstance(call.value("in"), Direction)
    read = call.direction if is_direction else call.vector
    vector, axis, angle = read("in"), _unit(read("axis")), call.scalar("amount") * math.radians(1)
    axis = UP if is_direction and any(part.terms for part in axis) else axis
    sine, cosine, along = apply("sin", angle), cos(angle), dot(axis, vector)
    turned = each(
        lambda own, across, pole: own * cosine + across * sine + pole * along * (1 - cosine),
        *(vector, _cross(vector, axis), axis),
    )
    return Direction(turned) if is_direction else turned


def _usd_transform(call: Call) -> Vector:
    scaled = each(Scalar.__mul__, call.vector("in"), call.vector("scale"))
    return each(Scalar.__add__, _turned(scaled, call.scalar("rotation")), call.vector("translation"))


def _transform_matrix(call: Call) -> Vector:
    vector, matrix = call.vector("in"), call.vector("mat")
    size = math.isqrt(len(matrix))
    row = (*vector, Scalar(1))[:size]
    return tuple(dot(row, matrix[column::size]) for column in range(len(vector)))


def _extract(call: Call) -> Vector:
    vector, index = call.vector("in"), int(call.constant("index"))
    if not 0 <= index < len(vector):
        raise UnevaluableError(f"there is no channel {index}")
    return (vector[index],)


def _swizzle(call: Call) -> Vector:
    parts = call.vector("in")
    named = {"0": Scalar(), "1": Scalar(1)}
    named |= dict(zip("rgba", parts, strict=False)) | dict(zip("xyzw", parts, strict=False))
    if len(channels := call.text("channels")) != call.width or set(channels) - named.keys():
        raise UnevaluableError(f"it has no channels '{channels}'")
    return tuple(named[channel] for channel in channels)


def _combine(call: Call) -> Vector:
    return tuple(part for name in call.node.defaults or () for part in call.vector(name))


def _luma_weights(call: Call) -> Vector:
    """The weights are no colour. They are those of the channels of their own space, so they convert inversely."""
    source = call.source("lumacoeffs")
    if not (isinstance(source, Value) and source.color_space):
        return call.vector("lumacoeffs")
    weights, space = call.evaluator.value(Value(source.data)), color_space(source.color_space)
    rows = space.encoded(np.eye(3)) if space.is_linear else np.eye(3)
    return tuple(dot(as_vector(row.tolist()), weights) for row in rows)


def _rgb_to_hsv(color: Vector, _: Call) -> Vector:
    red, green, blue = color
    value = largest(color)
    spread = value + largest((-red, -green, -blue))
    not_red = mix(2 + (blue - red) / spread, 4 + (red - green) / spread, _greater(value, green))
    hue = mix((green - blue) / spread, not_red, _greater(value, red)) / 6
    return hue % 1, spread / value * _greater(value, 0), value


def _hsv_to_rgb(color: Vector, _: Call) -> Vector:
    hue, saturation, value = color
    pure = (clamp(abs((hue + shift) % 1 * 6 - 3) - 1) for shift in (0, 2 / 3, 1 / 3))
    return tuple(value * mix(1, part, saturation) for part in pure)


def _hsv_adjust(color: Vector, call: Call) -> Vector:
    """Changes of saturation and value alone need no hue, which takes many operations."""
    turn, saturation, value = resized(call.vector("amount"), 3)
    if turn == 0:
        return tuple(value * mix(largest(color), part, saturation) for part in color)
    own = _rgb_to_hsv(color, call)
    return _hsv_to_rgb((own[0] + turn, own[1] * saturation, own[2] * value), call)


def _across(axis: int, first: str, second: str, is_split: bool = False) -> Evaluate:
    def evaluate(call: Call) -> Any:
        place = resized(call.vector("texcoord"), 2)[axis]
        return _mixed(
            call, first, second, (_greater(place, call.scalar("center")) if is_split else clamp(place),)
        )

    return evaluate


def _ramp(call: Call) -> Vector:
    """Adds up the changes from each colour to the next, which takes fewer textures than the node's own graph does."""
    s, t = resized(call.vector("texcoord"), 2)
    x, y = s - 0.5, t - 0.5
    shapes = (
        s,
        apply("atan2", x, y) / math.tau + 0.5,
        1.414 * (x**2 + y**2) ** 0.5,
        2 * largest((abs(x), abs(y))),
    )
    place = shapes[int(np.clip(call.constant("type"), 0, 3))]
    interpolation, color = call.constant("interpolation"), call.vector("color1")
    for stop in range(1, min(int(call.constant("num_intervals")), 10)):
        low, high = call.scalar(f"interval{stop}"), call.scalar(f"interval{stop + 1}")
        amount = _smoothstep(place, high if interpolation == 2 else low, high)
        if interpolation == 0 and low != high:
            amount = clamp((place - low) / (high - low))
        change = each(Scalar.__sub__, call.vector(f"color{stop + 1}"), call.vector(f"color{stop}"))
        color = each(Scalar.__add__, color, each(Scalar.__mul__, change, (amount,)))
    return color


MATH_NODES: dict[str, Evaluate] = {
    "constant": lambda call: call.value("value"),
    "dot": lambda call: call.value("in"),
    "add": _per_channel("in1 in2", Scalar.__add__),
    "subtract": _per_channel("in1 in2", Scalar.__sub__),
    "multiply": _per_channel("in1 in2", Scalar.__mul__),
    "divide": _per_channel("in1 in2", Scalar.__truediv__),
    "modulo": _per_channel("in1 in2", Scalar.__mod__),
    "power": _per_channel("in1 in2", Scalar.__pow__),
    "min": _per_channel("in1 in2", lambda x, y: apply("min", x, y)),
    "max": _per_channel("in1 in2", lambda x, y: apply("max", x, y)),
    "invert": _per_channel("amount in", Scalar.__sub__),
    "absval": _per_channel("in", abs),
    "sign": _per_channel("in", lambda x: _greater(x, 0) - _greater(0, x)),
    "fract": _per_channel("in", lambda x: x % 1),
    "floor": _per_channel("in", lambda x: apply("floor", x)),
    "ceil": _per_channel("in", lambda x: -apply("floor", -x)),
    "round": _per_channel("in", lambda x: apply("floor", x + 0.5)),
    "sin": _per_channel("in", lambda x: apply("sin", x)),
    "cos": _per_channel("in", cos),
    "tan": _per_channel("in", lambda x: apply("sin", x) / cos(x)),
    "asin": _per_channel("in", lambda x: apply("atan2", x, (1 - x**2) ** 0.5)),
    "acos": _per_channel("in", lambda x: apply("atan2", (1 - x**2) ** 0.5, x)),
    "atan2": _per_channel("iny inx", lambda y, x: apply("atan2", y, x)),
    "sqrt": _per_channel("in", lambda x: x**0.5),
    "ln": _per_channel("in", lambda x: apply("log", x)),
    "exp": _per_channel("in", lambda x: Scalar(math.e) ** x),
    "clamp": _per_channel("in low high", clamp),
    "smoothstep": _per_channel("in low high", _smoothstep),
    "remap": _per_channel(
        "in inlow inhigh outlow outhigh",
        lambda x, low, high, start, end: mix(start, end, (x - low) / (high - low)),
    ),
    "and": _per_channel("in1 in2", Scalar.__mul__),
    "or": _per_channel("in1 in2", lambda x, y: apply("max", x, y)),
    "not": _per_channel("in", lambda x: 1 - x),
    "ifgreater": _conditional(_greater),
    "ifgreatereq": _conditional(lambda x, y: 1 - _greater(y, x)),
    "ifequal": _conditional(lambda x, y: 1 - _greater(abs(x - y), 0)),
    "mix": lambda call: _mixed(call, "bg", "fg", call.vector("mix")),
    "plus": _blend(lambda fg, bg: bg + fg),
    "minus": _blend(lambda fg, bg: bg - fg),
    "difference": _blend(lambda fg, bg: abs(bg - fg)),
    "screen": _blend(lambda fg, bg: 1 - (1 - fg) * (1 - bg)),
    "burn": _blend(lambda fg, bg: (fg + bg - 1) / fg),
    "dodge": _blend(lambda fg, bg: bg / (1 - fg)),
    "over": _composite(lambda fg, bg, front, back: fg + bg * (1 - front)),
    "in": _composite(lambda fg, bg, front, back: fg * back),
    "out": _composite(lambda fg, bg, front, back: fg * (1 - back)),
    "mask": _composite(lambda fg, bg, front, back: bg * front),
    "inside": _per_channel("in mask", Scalar.__mul__),
    "outside": _per_channel("in mask", lambda x, mask: x * (1 - mask)),
    "premult": _with_alpha(
        lambda color, call: each(Scalar.__mul__, color, resized(call.vector("in"), 4)[3:])
    ),
    "unpremult": _with_alpha(
        lambda color, call: each(Scalar.__truediv__, color, resized(call.vector("in"), 4)[3:])
    ),
    "luminance": _with_alpha(lambda color, call: (dot(color, _luma_weights(call)),) * 3),
    "rgbtohsv": _with_alpha(_rgb_to_hsv),
    "hsvtorgb": _with_alpha(_hsv_to_rgb),
    "hsvadjust": _with_alpha(_hsv_adjust),
    "extract": _extract,
    "swizzle": _swizzle,
    **dict.fromkeys(("combine2", "combine3", "combine4"), _combine),
    "convert": lambda call: resized(call.vector("in"), call.width),
    "dotproduct": lambda call: (dot(call.vector("in1"), call.vector("in2")),),
    "crossproduct": lambda call: _cross(call.vector("in1"), call.vector("in2")),
    "magnitude": lambda call: (sum((part**2 for part in call.vector("in")), Scalar()) ** 0.5,),
    "normalize": _normalize,
    "rotate2d": lambda call: _turned(call.vector("in"), -call.scalar("amount")),
    "rotate3d": _rotate3d,
    "transformmatrix": _transform_matrix,
    "UsdTransform2d": _usd_transform,
    "ramplr": _across(0, "valuel", "valuer"),
    "ramptb": _across(1, "valueb", "valuet"),
    "splitlr": _across(0, "valuel", "valuer", is_split=True),
    "splittb": _across(1, "valueb", "valuet", is_split=True),
    "ramp": _ramp,
}
