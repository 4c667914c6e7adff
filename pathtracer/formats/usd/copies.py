"""Multiplies the arrays of matrices that place instances."""

import numpy as np

from pathtracer.errors import InputError

MAX_COPIES = 2**25


def products(outer: np.ndarray, local: np.ndarray, inner: np.ndarray | None) -> np.ndarray:
    """Multiplies each of the (n, 3, 4) `outer` matrices by `local`, and then by each of the `inner` ones."""
    if not np.array_equal(local, np.eye(4)):
        outer = (outer.reshape(-1, 4) @ local.astype(np.float32)).reshape(-1, 3, 4)
    if inner is None:
        return outer
    check_count(len(outer) * len(inner))
    products = outer[:, None, :, :3] @ inner
    products[..., 3] += outer[:, None, :, 3]
    return products.reshape(-1, 3, 4)


def check_count(count: int) -> None:
    if count > MAX_COPIES:
        raise InputError(f"has {count:,} instances; the limit is {MAX_COPIES:,}")


def of_copy(matrix: np.ndarray, copy: np.ndarray) -> np.ndarray:
    """Returns the 4x4 matrix that applies a (3, 4) `copy` and then `matrix`."""
    return matrix @ np.vstack([copy, (0, 0, 0, 1)])
