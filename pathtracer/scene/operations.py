"""Defines the operations of an `Arithmetic` texture on arrays, and bounds their results.

None gives an infinity or a NaN. `packed.arithmetic` has the same operations for kernels.
"""

from collections.abc import Callable
from typing import Any, Literal, get_args

import numpy as np

from pathtracer.scene.base import MAX_RADIANCE

Operation = Literal[
    "add", "subtract", "multiply", "divide", "power", "min", "max", "greater", "atan2", "abs", "floor", "sin", "log"
]  # fmt: skip
OPERATIONS: tuple[Operation, ...] = get_args(Operation)
UNARY = ("abs", "floor", "sin", "log")
STEPPED = ("greater", "floor")
LEAST_LOG = -88.0  # This stands for the logarithm of 0, or of less.

_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": lambda x, y: np.where(y == 0, 0, np.divide(x, y)),
    "power": lambda x, y: np.where((x == 0) & (y < 0), 0, np.power(x, y)),
    "min": np.minimum,
    "max": np.maximum,
    "greater": lambda x, y: np.heaviside(x - y, 0),
    "atan2": np.arctan2,
    "abs": lambda x, _: np.abs(x),
    "floor": lambda x, _: np.floor(x),
    "sin": lambda x, _: np.sin(x),
    "log": lambda x, _: np.maximum(np.log(np.maximum(x, 0)), LEAST_LOG),
}


def applied(operation: str, first: Any, second: Any) -> np.ndarray:
    """Returns the result, which is 0 where it is undefined, as it is for a division by 0."""
    with np.errstate(all="ignore"):
        result = _FUNCTIONS[operation](first, second)
    return np.nan_to_num(np.clip(result, -MAX_RADIANCE, MAX_RADIANCE))


def result_bounds(operation: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Takes (2, n) lower and upper bounds on the operands, and returns such bounds on the result."""
    if operation in ("sin", "atan2"):
        return np.outer([-1, 1], np.full(first.shape[1], 1 if operation == "sin" else np.pi))
    corners = applied(operation, first[:, None], second[None]).reshape(-1, first.shape[1])
    bounds = np.array([corners.min(axis=0), corners.max(axis=0)])
    first_may_vanish, second_may_vanish = ((low <= 0) & (high >= 0) for low, high in (first, second))
    is_unbounded = np.zeros(first.shape[1], bool)
    if operation == "abs":
        bounds[0, first_may_vanish] = 0
    elif operation == "divide":
        is_unbounded = second_may_vanish
    elif operation == "power":
        is_unbounded = (first[0] < 0) | (first_may_vanish & (second[0] < 0))
    return np.where(is_unbounded, [[-MAX_RADIANCE], [MAX_RADIANCE]], bounds)
