"""Named access, inside kernels, to NumPy records that are stored in flat 32-bit arrays.

One structured dtype describes a record to the host that fills it and to the kernel that reads it:
`table[index].field` compiles to plain loads of just that field.
"""

from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from pathtracer.compute.arrays import MAX_ARRAY_ELEMENTS, check_array_size
from pathtracer.compute.lazy_taichi import Static, builds_code, element, variable
from pathtracer.compute.types import ArrayRef, ValueRef, f32, i32, ti, u32

_CACHE_LINE_WORDS = 16


def _type_of(layout: np.dtype) -> Any:
    return {"f": f32, "i": i32, "u": u32}[layout.base.kind]


def words_of(records: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(records).reshape(-1).view(np.int32)


def word_offset(layout: np.dtype, name: str) -> int:
    fields: Any = layout.fields
    return fields[name][1] // 4


def aligned_zeros(count: int, layout: np.dtype) -> np.ndarray:
    """Allocates records that start on a cache line, so that no vector load straddles two lines."""
    size = count * layout.itemsize // 4
    words = np.zeros(size + _CACHE_LINE_WORDS, np.int32)
    start = -(words.ctypes.data // 4) % _CACHE_LINE_WORDS
    return words[start : start + size].view(layout)


class View(tuple):
    """Base of the objects that bundle a kernel's arrays and tables under names.

    A kernel makes one with `ti.static(...)`, which accepts only tuples, and passes it on by reference.
    """

    def __new__(cls, *_: Any, **__: Any) -> Self:
        return super().__new__(cls)


class Table(View):
    """Reads values of one layout from `words`. An index counts whole values or, with `stride=1`, words.

    The first value is at the word `start`.
    """

    def __init__(self, words: Any, layout: Any, stride: int | None = None, start: Any = None) -> None:
        self._words, self._start = words, start
        self._layout = np.dtype(layout)
        self._stride = stride or self._layout.itemsize // 4

    def __getitem__(self, index: Any) -> Any:
        address = index * self._stride if self._start is None else self._start + index * self._stride
        return _read(self._words, self._layout, variable(_bounded(address)), 0)


def _bounded(address: Any) -> Any:
    """Tells the compiler that adding a field's offset cannot overflow, which saves two instructions a load."""
    return address & (MAX_ARRAY_ELEMENTS - 1)


@ti.func
def store(array: ArrayRef, index: i32, values: ValueRef) -> None:
    """Writes a vector to a flat array of such vectors."""
    for lane in ti.static(range(values.n)):
        array[index * values.n + lane] = values[lane]


class _Record(Static):
    def __init__(self, words: Any, layout: np.dtype, address: Any, offset: int) -> None:
        self._place = words, layout, address, offset

    def __getattr__(self, name: str) -> Any:
        words, layout, address, offset = self._place
        if name not in (layout.names or ()):
            raise AttributeError(name)
        return _read(words, layout[name], address, offset + word_offset(layout, name))


def _read(words: Any, layout: np.dtype, address: Any, offset: int) -> Any:
    if layout.names:
        return _Record(words, layout, address, offset)
    if layout.shape:
        row = np.dtype((layout.base, layout.shape[1:]))
        rows = [_read(words, row, address, offset + i * row.itemsize // 4) for i in range(layout.shape[0])]
        return rows if row.shape else variable(ti.Vector(rows))
    return ti.bit_cast(element(words, address + offset), _type_of(layout))


@builds_code
def loaded(record: Any, but: tuple[str, ...] = ()) -> Any:
    """Copies a table's record into a kernel's variables, except for the fields that `but` names."""
    fields = {name: getattr(record, name) for name in record._place[1].names if name not in but}
    return Loaded(
        **{name: loaded(v) if isinstance(v, _Record) else variable(v) for name, v in fields.items()}
    )


class Loaded(SimpleNamespace, Static):
    """A record whose fields are a kernel's variables."""


def struct_of(layout: np.dtype) -> Any:
    """Makes a Taichi struct type with the layout's fields, which must be scalars and vectors."""
    types = {name: (_type_of(layout[name]), layout[name].shape) for name in layout.names or ()}
    return ti.types.struct(
        **{name: ti.types.vector(*shape, dtype) if shape else dtype for name, (dtype, shape) in types.items()}
    )


class Heap:
    """Collects records of any layout in one array. They refer to each other by word address, and 0 means none."""

    def __init__(self, first: np.ndarray | None = None) -> None:
        self._blocks = [np.zeros(1, np.int32) if first is None else first]
        self._size = self._blocks[0].nbytes // 4

    def add(self, records: np.ndarray) -> int:
        """Returns the records' address. They are not copied until `words` is called, so they can still be changed."""
        address = self._size
        self._blocks.append(records)
        self._size += records.nbytes // 4
        check_array_size(self._size)
        return address

    def words(self) -> np.ndarray:
        return np.concatenate([words_of(block) for block in self._blocks])
