"""The elementary functions, against float64 over their whole ranges, to the errors that they state."""

import numpy as np
import pytest
from scipy import special

from pathtracer.compute import backend, elementary
from pathtracer.compute.launching import kernel
from pathtracer.compute.types import Floats, Nothing, Ref, ti

pytestmark = pytest.mark.usefixtures("device")
COUNT = 400_000


@kernel
def _apply(function: Ref, arity: Ref, first: Floats, second: Floats, out: Floats) -> Nothing:
    for index in range(out.shape[0]):
        if ti.static(arity == 1):
            out[index] = function(first[index])
        else:
            out[index] = function(first[index], second[index])


@ti.func
def sinpi(x):
    return elementary.sincospi(x)[0]


@ti.func
def cospi(x):
    return elementary.sincospi(x)[1]


def apply(function, *arguments):
    """The results, and the arguments as the kernel got them."""
    arguments = [np.ascontiguousarray(argument, np.float32) for argument in arguments]
    out = np.zeros(len(arguments[0]), np.float32)
    _apply(function, len(arguments), arguments[0], arguments[-1], out)
    return out.astype(float), *(argument.astype(float) for argument in arguments)


def between(low, high):
    return np.linspace(low, high, COUNT + 1)


def scales(low, high):
    """Evenly in the logarithm, with both signs."""
    sizes = np.geomspace(low, high, COUNT)
    return np.concatenate([sizes, -sizes])


NEAR_ONE = (1 - np.geomspace(2.0**-24, 1, COUNT)) * np.resize([1, -1], COUNT)
RELATIVE = {
    "exp": (elementary.exp, np.exp, [between(-86.999, 88), scales(1e-30, 1)], 2e-7),
    "log": (elementary.log, np.log, [np.geomspace(1.18e-38, 3.4e38, COUNT), between(0.5, 2)], 3e-7),
    "acos": (elementary.acos, np.arccos, [between(-1, 1), NEAR_ONE], 5e-7),
    "erfinv": (elementary.erfinv, special.erfinv, [between(-1, 1)[1:-1], NEAR_ONE, scales(1e-30, 0.1)], 4e-7),
}
ABSOLUTE = {
    "sinpi": (sinpi, lambda x: np.sin(np.pi * x), [between(-4, 4), scales(1e-9, 2**22)], 3e-7),
    "cospi": (cospi, lambda x: np.cos(np.pi * x), [between(-4, 4), scales(1e-9, 2**22)], 3e-7),
    "erf": (elementary.erf, special.erf, [between(-6, 6), scales(1e-30, 3e38)], 7e-7),
}


def division_error():
    """CUDA's approximate quotient may be off by 2 ulps, and Vulkan's by 2.5. The CPU's is rounded exactly."""
    return 2.5 * 2.0**-23 if backend.current_device().fast_math else 0


@pytest.mark.parametrize("name", [*RELATIVE, *ABSOLUTE])
def test_the_stated_error_holds(name):
    function, exact, ranges, bound = (RELATIVE | ABSOLUTE)[name]
    found, x = apply(function, np.concatenate(ranges))
    scale = np.abs(exact(x)) + 1e-300 if name in RELATIVE else 1
    assert (np.abs(found - exact(x)) / scale).max() <= bound + division_error() * (name == "log")


def test_power():
    random = np.random.default_rng(0)
    bases = np.concatenate([np.geomspace(1e-37, 1e37, COUNT), random.uniform(0.5, 0.9999, COUNT)])
    found, x, y = apply(elementary.power, bases, random.uniform(-86, 86, 2 * COUNT) / np.log(bases))
    assert (np.abs(found / x**y - 1) / (1 + np.abs(y * np.log(x)))).max() <= 3e-7 + division_error()


def test_atan2pi():
    random = np.random.default_rng(1)
    points = random.normal(size=(2, COUNT)) * 10 ** random.uniform(-27, 36, COUNT)
    found, y, x = apply(elementary.atan2pi, *np.hstack([points, np.indices((3, 3)).reshape(2, -1) - 1]))
    assert np.abs(found - np.arctan2(y, x) / np.pi).max() <= 1.2e-7


def test_beyond_the_ranges():
    assert apply(elementary.exp, [-3e38, -87, 88, 3e38])[0] == pytest.approx([0, 0, np.exp(88), np.exp(88)])
    assert apply(elementary.log, [0])[0] == pytest.approx([-88], abs=0.1)
    assert apply(elementary.acos, [-1.5, 1.5])[0] == pytest.approx([np.pi, 0])
