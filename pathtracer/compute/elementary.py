"""Elementary functions of a float32 or of a vector of them, from arithmetic and bit operations alone.

One call of libm would keep LLVM from vectorising a whole loop over lanes.
Each function states its error, which is relative unless it says otherwise. None gives a denormal, an infinity or a NaN.
The errors are those of the CPU. A GPU's approximate division adds up to 2.5 ulps to those of `log` and `power`.
"""

import math
from collections.abc import Sequence
from typing import Any

from pathtracer.compute.lazy_taichi import builds_code, variable
from pathtracer.compute.types import ValueRef, f32, i32, ti

_LN2_HIGH = 0.693359375  # It has few bits, so that its product with an exponent is exact.
_LN2_LOW = math.log(2) - _LN2_HIGH
_LOG2_E = 1 / math.log(2)
_ROOT_HALF_BITS = 0x3F3504F3
_EXP = [1 / math.factorial(n) for n in range(1, 8)]
_ATANH = [2 / n for n in range(1, 10, 2)]
_SINPI = [(-1) ** (n // 2) * math.pi**n / math.factorial(n) for n in range(1, 12, 2)]
_COSPI = [(-1) ** (n // 2) * math.pi**n / math.factorial(n) for n in range(0, 13, 2)]
_ATANPI = [(-1) ** (n // 2) / (n * math.pi) for n in range(1, 18, 2)]
_ERFC = [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429]
_ERFINV_CENTRE = [
    1.50140941, 0.246640727, -4.17768164e-3, -1.25372503e-3, 2.1858087e-4,
    -4.39150654e-6, -3.5233877e-6, 3.43273939e-7, 2.81022636e-8,
]  # fmt: skip
_ERFINV_TAIL = [
    2.83297682, 1.00167406, 9.43887047e-3, -7.6224613e-3, 5.73950773e-3,
    -3.67342844e-3, 1.34934322e-3, 1.00950558e-4, -2.00214257e-4,
]  # fmt: skip


@builds_code
def polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """Evaluates a polynomial by Estrin's scheme, whose steps overlap. The constant term comes first."""
    terms: list[Any] = list(coefficients)
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [*(low + x * high for low, high in pairs), *terms[len(terms) & ~1 :]]
        x = variable(x * x)
    return terms[0]


@ti.func
def exp(argument: ValueRef) -> Any:
    """The error is within 2e-7 from -87 to 88. The result is 0 below that range, and constant above it."""
    x = ti.min(ti.max(argument, -87.0), 88.0)
    exponent = ti.floor(x * _LOG2_E + 0.5)
    rest = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
    scale = ti.bit_cast((ti.cast(exponent, i32) + 127) << 23, f32)
    return ti.select(x > -87, (1 + rest * polynomial(rest, _EXP)) * scale, 0.0)


@ti.func
def log(argument: ValueRef) -> Any:
    """The error is within 3e-7 for every positive normal number. The logarithm of 0 is -88."""
    bits = ti.bit_cast(argument, i32)
    exponent = (bits - _ROOT_HALF_BITS) >> 23
    mantissa = ti.bit_cast(bits - (exponent << 23), f32)
    s = (mantissa - 1) / (mantissa + 1)
    square = s * s
    return s * polynomial(square, _ATANH) + exponent * _LN2_LOW + exponent * _LN2_HIGH


@ti.func
def power(base: ValueRef, exponent: ValueRef) -> Any:
    """The base must be positive. The error is within 3e-7 (1 + |log of the result|)."""
    return exp(log(base) * exponent)


@ti.func
def sincospi(argument: ValueRef) -> Any:
    """Returns the sine and the cosine of pi x, with an absolute error within 3e-7 for |x| up to 2^22."""
    x = argument
    nearest = ti.floor(x + 0.5)
    rest = x - nearest
    sign = ti.select(ti.cast(nearest, i32) & 1, -1.0, 1.0)
    square = rest * rest
    return sign * rest * polynomial(square, _SINPI), sign * polynomial(square, _COSPI)


@ti.func
def atan2pi(ordinate: ValueRef, abscissa: ValueRef) -> Any:
    """Returns atan2(y, x) / pi, or 0 at the origin.

    The absolute error is within 1.2e-7 at distances from 1e-30 to 1e37. The tangent is brought below tan(pi / 8),
    where nine terms of Gregory's series are enough.
    """
    y, x = ordinate, abscissa
    steep = abs(y) > abs(x)
    low = ti.select(steep, abs(x), abs(y))
    high = ti.select(steep, abs(y), abs(x)) + 1e-37
    far = low > 0.41421356 * high
    t = ti.select(far, low - high, low) / ti.select(far, low + high, high)
    square = ti.max(t * t, 1e-8)
    angle = t * polynomial(square, _ATANPI) + ti.select(far, 0.25, 0.0)
    angle = ti.select(steep, 0.5 - angle, angle)
    angle = ti.select(x < 0, 1 - angle, angle)
    return ti.select(y < 0, -angle, angle)


@ti.func
def acos(argument: ValueRef) -> Any:
    """The error is within 5e-7. The argument is clamped to [-1, 1]."""
    x = argument
    return atan2pi(ti.sqrt(ti.max((1 - x) * (1 + x), 0)), x) * math.pi


@ti.func
def scaled_erfc(x: ValueRef) -> Any:
    """Returns erfc(x) exp(x^2) for x >= 0, by Abramowitz and Stegun, 7.1.26. See `erf` for its error."""
    t = 1 / (1 + 0.3275911 * x)
    return t * polynomial(t, _ERFC)


@ti.func
def erf(argument: ValueRef) -> Any:
    """The absolute error is within 7e-7."""
    x = ti.min(abs(argument), 5.0)
    return (1 - scaled_erfc(x) * exp(-x * x)) * ti.select(argument < 0, -1.0, 1.0)


@ti.func
def erfinv(argument: ValueRef) -> Any:
    """The error is within 4e-7 strictly between -1 and 1 (Giles, Approximating the erfinv Function, 2010)."""
    x = argument
    w = -log((1 - x) * (1 + x))
    centre = w - 2.5
    tail = ti.sqrt(abs(w)) - 3
    return x * ti.select(w < 5, polynomial(centre, _ERFINV_CENTRE), polynomial(tail, _ERFINV_TAIL))
