"""The lanes of a wave: many records in one thread, stored so that LLVM turns a loop over them into vector code.

Each scalar component of a record is a local array of its own. `lanes[lane]` is a reference to one record, which
kernel code reads and assigns as it does a struct, and `lanes.name` is the lanes of one field. With a width of 1
the arrays are plain variables, and the loops vanish.

A step of `for_all` is vectorised if:
- it stores to lanes, and reads scene memory, only outside every `if`;
- it has no loop but static ones, no array with an index that varies, and no call of libm (see `elementary`).
Such a step pays for both sides of each branch, and runs on idle lanes too. What does not fit goes to `for_each`.
"""

from typing import Any

from pathtracer.compute.lazy_taichi import (
    Expression,
    Static,
    VectorReference,
    assign,
    builds_code,
    element,
    local_array,
    variable,
)
from pathtracer.compute.types import Constant, LanesRef, QueueRef, WaveRef, f32, i32, ti

_CHUNK = 16


class _Record(Static):
    """A reference to the record in one lane."""

    def __init__(self, fields: dict[str, Any], lane: Any) -> None:
        self._fields, self._lane = fields, lane

    def __getattr__(self, name: str) -> Any:
        if name not in self._fields:
            raise AttributeError(name)
        return self._fields[name][self._lane]

    def _assign(self, value: Any) -> None:
        for name in self._fields:
            assign(getattr(self, name), getattr(value, name))


def _zero(dtype: Any) -> Any:
    """Not a cast: Taichi searches the whole kernel for each constant that it folds."""
    return Expression(0.0 if dtype == f32 else 0, dtype=dtype)


class Lanes(Static):
    """`width` values of a scalar, vector or struct type. They are not set at first: see `clear`."""

    def __init__(self, kind: Any, width: int) -> None:
        self._kind, self._width = kind, width
        self._fields = {name: Lanes(member, width) for name, member in getattr(kind, "members", {}).items()}
        dtype = getattr(kind, "dtype", kind)
        count = 0 if self._fields else getattr(kind, "n", 1)
        self._arrays = [
            local_array(dtype, width) if width > 1 else variable(_zero(dtype)) for _ in range(count)
        ]

    def __getattr__(self, name: str) -> Any:
        if name not in self._fields:
            raise AttributeError(name)
        return self._fields[name]

    def __getitem__(self, lane: Any) -> Any:
        if self._fields:
            return _Record(self._fields, lane)
        components = [element(array, lane) if self._width > 1 else array for array in self._arrays]
        return VectorReference(components) if len(components) > 1 else components[0]

    @builds_code
    def load(self, lane: Any) -> Any:
        """A copy of a record, for code that changes it within an `if`."""
        fields = self._fields.items()
        return self._kind(*(part.load(lane) if part._fields else part[lane] for _, part in fields))

    @builds_code
    def clear(self, lane: Any) -> None:
        """What is left on the stack is often denormal, and would slow the arithmetic of every lane."""
        for part in self._fields.values():
            part.clear(lane)
        for array in self._arrays if self._width > 1 else ():
            assign(element(array, lane), _zero(getattr(self._kind, "dtype", self._kind)))


class Rows(Static):
    """`count` vectors that each lie in one piece, for code that is vectorised within one lane."""

    def __init__(self, dtype: Any, size: int, count: int) -> None:
        self._size = size
        self._array = local_array(dtype, size * count)

    def __getitem__(self, index: Any) -> Any:
        """`rows[row]` is a vector, and `rows[row, column]` one of its components."""
        if isinstance(index, tuple):
            return element(self._array, index[0] * self._size + index[1])
        start = variable(index * self._size)
        return VectorReference([element(self._array, start + column) for column in range(self._size)])


@builds_code
def assign_where(condition: Any, target: Any, value: Any) -> None:
    """An assignment to a lane under an `if`, in the form that is vectorised. `condition` must be a variable."""
    if isinstance(target, _Record):
        for name in target._fields:
            assign_where(condition, getattr(target, name), getattr(value, name))
    else:
        assign(target, ti.select(condition, value, target))


class Queue(Static):
    """Lanes that wait for the same step. Adding one takes no branch, so there is none to mispredict.

    During a `visit`, `position` is that of the lane in the queue. Work that few lanes need is copied to those
    positions, and done by `for_first`.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.count = variable(0)
        self.position = variable(0)
        self.lanes = Lanes(i32, width + 1 if width > 1 else 1)

    @builds_code
    def push(self, lane: Any, condition: Any) -> None:
        assign(self.lanes[self.count], lane)
        assign(self.count, self.count + ti.cast(condition != 0, i32))


@ti.func
def for_all(step: Constant, wave: WaveRef) -> None:
    """Calls `step(wave, lane)` for every lane."""
    if ti.static(wave.width == 1):
        step(wave, 0)
    else:
        for lane in range(wave.width):
            step(wave, lane)


@ti.func
def for_first(count: i32, step: Constant, wave: WaveRef) -> None:
    """As `for_all`, but only for the first `count` lanes and perhaps a few more."""
    if ti.static(wave.width <= _CHUNK):
        if count > 0:
            for_all(step, wave)
    else:
        for chunk in range((count + (_CHUNK - 1)) // _CHUNK):
            for offset in range(_CHUNK):
                lane = ((chunk * _CHUNK) & (wave.width - 1)) + offset
                step(wave, lane)


@ti.func
def visit(queue: QueueRef, step: Constant, wave: WaveRef, empties: Constant) -> None:
    """Calls `step(wave, lane)` for each lane in the queue. If that `empties` it, the step may push its lane again.

    The loop hides its count from LLVM, which would vectorise it with gathers and scatters, and so slow it.
    """
    count = queue.count
    if ti.static(empties):
        queue.count = 0
    if ti.static(queue.width == 1):
        if count > 0:
            step(wave, 0)
    else:
        queue.lanes[count] = -1
        queue.position = 0
        lane = queue.lanes[0]
        while lane >= 0:
            step(wave, lane)
            queue.position += 1
            lane = queue.lanes[queue.position]


@ti.func
def fill(queue: QueueRef, flags: LanesRef) -> None:
    """With the lanes whose flag is not 0."""
    if ti.static(queue.width == 1):
        queue.push(0, flags[0])
    else:
        for lane in range(queue.width):
            queue.push(lane, flags[lane])


@ti.func
def for_each(flags: LanesRef, step: Constant, wave: WaveRef) -> None:
    """Calls `step(wave, lane)` for each lane whose flag is not 0, in a scalar loop."""
    fill(wave.queue, flags)
    visit(wave.queue, step, wave, True)


@ti.func
def count_of(flags: LanesRef, wave: WaveRef) -> i32:
    """The sum of the flags."""
    count = 0
    if ti.static(wave.width == 1):
        count = flags[0]
    else:
        for lane in range(wave.width):
            count += flags[lane]
    return count


@ti.func
def any_of(flags: LanesRef, wave: WaveRef) -> i32:
    """No flag may be negative."""
    return count_of(flags, wave) > 0
