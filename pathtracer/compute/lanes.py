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
    """Makes a typed zero without a cast, because Taichi searches the whole kernel for each constant that it folds."""
    return Expression(0.0 if dtype == f32 else 0, dtype=dtype)


class Lanes(Static):
    """Holds `width` values of a scalar, vector or struct type. They are uninitialised until `clear` is called."""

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
        """Returns a copy of one lane's record, for code that changes it within an `if`."""
        fields = self._fields.items()
        return self._kind(*(part.load(lane) if part._fields else part[lane] for _, part in fields))

    @builds_code
    def clear(self, lane: Any) -> None:
        """Zeroes one lane. What is left on the stack is often denormal, and would slow the arithmetic of all lanes."""
        for part in self._fields.values():
            part.clear(lane)
        for array in self._arrays if self._width > 1 else ():
            assign(element(array, lane), _zero(getattr(self._kind, "dtype", self._kind)))


class Rows(Static):
    """Holds `count` vectors, each contiguous in memory, for code that is vectorised within one lane."""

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
    """Does `if condition: target = value` in a form that LLVM vectorises. `condition` must be a variable."""
    if isinstance(target, _Record):
        for name in target._fields:
            assign_where(condition, getattr(target, name), getattr(value, name))
    else:
        assign(target, ti.select(condition, value, target))


class Queue(Static):
    """A list of the lanes that wait for the same step. Adding one takes no branch, so there is none to mispredict.

    During a `visit`, `position` is the current lane's index in the queue. Work that few lanes need is copied to those
    indices, and done by `for_first`.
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
    """Calls `step(wave, lane)` for the first `count` lanes, rounded up to whole chunks so that it is vectorised."""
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
    """Calls `step(wave, lane)` for each lane in the queue. With `empties` it starts anew, and the step may refill it.

    The step may push only its own lane. The loop hides its count from LLVM, which would otherwise vectorise it with
    gathers and scatters, and so slow it.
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
    """Pushes each lane whose flag is not 0."""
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
    """Returns the sum of the flags over all lanes."""
    count = 0
    if ti.static(wave.width == 1):
        count = flags[0]
    else:
        for lane in range(wave.width):
            count += flags[lane]
    return count


@ti.func
def any_of(flags: LanesRef, wave: WaveRef) -> i32:
    """Tells whether any lane's flag is set. No flag may be negative."""
    return count_of(flags, wave) > 0
