"""Runs the operations of `scene.operations` on a pattern's values, whose w is the derivative of their red."""

from pathtracer.compute.elementary import atan2pi, exp, log, sincospi
from pathtracer.compute.types import f32, i32, ti, vec3, vec4
from pathtracer.compute.vectors import PI
from pathtracer.scene.base import MAX_RADIANCE
from pathtracer.scene.operations import LEAST_LOG, OPERATIONS

_CODES = {name: code for code, name in enumerate(OPERATIONS)}
_MOST_SLOPE = 1e15  # Derivatives are kept below this, so that no product of two overflows.


@ti.func
def _over(numerator: f32, denominator: f32) -> f32:
    return ti.select(denominator == 0, 0.0, numerator / ti.select(denominator == 0, 1.0, denominator))


@ti.func
def _log(x: f32) -> f32:
    return ti.select(x > 0, log(x), LEAST_LOG)


@ti.func
def _with_slopes(code: i32, x: f32, y: f32) -> vec3:
    """Returns the result, and its derivatives by the two operands."""
    result = vec3(0)
    if code == _CODES["add"]:
        result = vec3(x + y, 1, 1)
    elif code == _CODES["multiply"]:
        result = vec3(x * y, y, x)
    elif code == _CODES["subtract"]:
        result = vec3(x - y, 1, -1)
    elif code == _CODES["min"] or code == _CODES["max"]:
        result = ti.select((x < y) == (code == _CODES["min"]), vec3(x, 1, 0), vec3(y, 0, 1))
    elif code == _CODES["divide"]:
        result = vec3(_over(x, y), _over(1.0, y), -_over(_over(x, y), y))
    elif code == _CODES["power"]:
        logarithm = _log(abs(x))
        sign = ti.select(x > 0, 1.0, ti.select(y == ti.floor(y), 1 - 2 * (y - 2 * ti.floor(y / 2)), 0.0))
        value = ti.select(x == 0, f32(y == 0), sign * exp(logarithm * y))
        result = vec3(value, _over(y * value, x), value * logarithm)
    elif code == _CODES["greater"]:
        result.x = f32(x > y)
    elif code == _CODES["floor"]:
        result.x = ti.floor(x)
    elif code == _CODES["abs"]:
        result = vec3(abs(x), ti.select(x < 0, -1.0, 1.0), 0)
    elif code == _CODES["sin"]:
        turns = x / (2 * PI)
        sine, cosine = sincospi(2 * (turns - ti.floor(turns + 0.5)))
        result = vec3(sine, cosine, 0)
    elif code == _CODES["log"]:
        result = vec3(_log(x), _over(1.0, ti.max(x, 0)), 0)
    else:
        result = vec3(PI * atan2pi(x, y), _over(y, x * x + y * y), -_over(x, x * x + y * y))
    return result


@ti.func
def operate(code: i32, first: vec4, second: vec4, scale: vec3, offset: vec3) -> vec4:
    """`code` is an index of OPERATIONS. The result is multiplied by `scale`, and `offset` is added."""
    value = vec4(0)
    for channel in range(3):
        result = ti.min(
            ti.max(_with_slopes(code, first[channel], second[channel]), -MAX_RADIANCE), MAX_RADIANCE
        )
        value[channel] = ti.min(
            ti.max(result.x * scale[channel] + offset[channel], -MAX_RADIANCE), MAX_RADIANCE
        )
        if channel == 0:
            slopes = ti.min(ti.max(vec4(result.y, result.z, first.w, second.w), -_MOST_SLOPE), _MOST_SLOPE)
            value.w = ti.min(ti.max(slopes.xy.dot(slopes.zw) * scale.x, -_MOST_SLOPE), _MOST_SLOPE)
    return value
