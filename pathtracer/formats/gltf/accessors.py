"""Reads accessors as arrays, whether they are interleaved, sparse, normalised or quantised."""

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats.gltf import schema
from pathtracer.formats.gltf.container import Container, element

# An accessor without a buffer view is all zeros, so the size of the file does not bound its count.
MAX_UNSTORED_COUNT = 2**24
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def read_floats(
    container: Container,
    index: int,
    *types: str,
    fractions: bool = False,
    stored: np.ndarray | None = None,
    finite: bool = True,
) -> np.ndarray:
    """Returns an accessor's rows as float32. With `fractions`, integers are refused unless they are normalised.

    `stored` is the accessor's data, where an extension has unpacked it.
    """
    with element(container.document.accessors, "accessors", index) as accessor:
        if stored is None:
            stored = _stored(container, accessor, types)
        elif stored.shape[1] not in map(_WIDTHS.get, types):
            raise InputError(f"should be {' or '.join(types)}, but unpacks to {stored.shape[1]} components")
        values = stored.astype(np.float32)
        if stored.dtype.kind == "f":
            if finite and not np.isfinite(values).all():
                row = int(np.argmin(np.isfinite(values).all(axis=1)))
                raise InputError(f"element {row} is not finite: {values[row].tolist()}")
        elif accessor.normalized:
            return np.maximum(values / np.float32(np.iinfo(stored.dtype).max), -1)
        elif fractions:
            raise InputError("holds integers, so it should be normalized")
        return values


def read_indices(container: Container, index: int) -> np.ndarray:
    with element(container.document.accessors, "accessors", index) as accessor:
        stored = _stored(container, accessor, ("SCALAR",))
        if stored.dtype.kind != "u":
            raise InputError(f"componentType: should be an unsigned integer, got {accessor.component_type}")
        return stored[:, 0]


def _stored(container: Container, accessor: schema.Accessor, types: tuple[str, ...]) -> np.ndarray:
    if accessor.type not in types:
        raise InputError(f"type: should be {' or '.join(types)}, got {accessor.type}")
    shape = (accessor.count, _WIDTHS[accessor.type])
    component = accessor.component_type
    if accessor.buffer_view is not None:
        values = _rows(container, accessor.buffer_view, accessor.byte_offset, shape, component)
    elif accessor.count > MAX_UNSTORED_COUNT:
        raise InputError(f"count: {accessor.count} is above {MAX_UNSTORED_COUNT}, and there is no bufferView")
    else:
        values = np.zeros(shape, _COMPONENTS[component])
    if accessor.sparse is None:
        return values
    with located("sparse"):
        return _substituted(container, values, accessor.sparse, component)


def _rows(container: Container, view: int, offset: int, shape: tuple[int, int], component: int) -> np.ndarray:
    data = container.view(view)
    dtype = np.dtype(_COMPONENTS[component])
    count = shape[0]
    size = shape[1] * dtype.itemsize
    stride = container.document.buffer_views[view].byte_stride or size
    if stride < size:
        raise InputError(f"its elements of {size} bytes overlap at the stride of bufferViews[{view}]")
    end = offset + stride * (count - 1) + size
    if end > len(data):
        raise InputError(f"a count of {count} needs {end} bytes, and bufferViews[{view}] has {len(data)}")
    return np.ndarray(shape, dtype, data, offset, (stride, dtype.itemsize))


def _substituted(container: Container, base: np.ndarray, sparse: schema.Sparse, component: int) -> np.ndarray:
    where, what = sparse.indices, sparse.values
    rows = _rows(container, where.buffer_view, where.byte_offset, (sparse.count, 1), where.component_type)
    if rows.max() >= len(base):
        raise InputError(f"index {rows.max()} is out of range, with {len(base)} elements")
    values = base.copy()
    shape = (sparse.count, base.shape[1])
    values[rows[:, 0]] = _rows(container, what.buffer_view, what.byte_offset, shape, component)
    return values
