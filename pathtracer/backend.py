"""The device, and the only module that initialises Taichi.

A kernel has one parallel loop: with several, Taichi shares the constants that index local arrays between
them, and fails on Vulkan and Metal. So it does on `//` in that loop's range. There, too, a NumPy array that a kernel
never reads is not uploaded: what the kernel leaves unwritten comes back as garbage. On every device, a `ti.func`
after `and` or `or` is always called: guard it with an `if`. `&`, `|`, `^` and `~` on booleans give invalid SPIR-V.
"""

import atexit
import contextlib
import ctypes
import functools
import gc
import io
import os
import re
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ParamSpec, TypeVar

import numpy as np

from pathtracer.errors import DeviceError, InputError
from pathtracer.kernel_cache import prepare_cache
from pathtracer.scene.base import suggestion
from pathtracer.taichi_internals import cache_folder, config, is_arch_supported, runtime, ti

# Annotations for kernel code. Those of what is passed by reference are in `refs`.
Nothing: Any = ()  # what a kernel returns: Taichi cannot compile `-> None` there
Words: Any = ti.types.ndarray(ti.i32, ndim=1)
AnyArray: Any = ti.types.ndarray(ndim=1)
Floats: Any = ti.types.ndarray(ti.f32, ndim=1)
f32: Any = ti.f32
i32: Any = ti.i32
u32: Any = ti.u32
vec2: Any = ti.math.vec2
vec3: Any = ti.math.vec3
vec4: Any = ti.math.vec4
uvec2: Any = ti.math.uvec2
uvec4: Any = ti.math.uvec4

MAX_ARRAY_ELEMENTS = 2**30  # `records.Table` masks its addresses to this
MAX_THREADS = 1024
_ARCHES = {"cpu": ti.cpu, "cuda": ti.cuda, "vulkan": ti.vulkan, "metal": ti.metal}
# Vulkan is used only by name: Taichi cannot tell a GPU from a software driver that is slower than `cpu`.
_AUTOMATIC_GPUS = ("cuda", "metal")
_SIMD_WIDTH = 8
_LONG_LOOP = 2**17
_LOST = (
    "the {} device was lost ({}). The system may have reset it, as Windows does after two seconds in one kernel; "
    "run `pathtracer selftest`, or use another device"
)

_FORKED = (
    "this process was forked after its parent had started the device, which cannot be shared; "
    'start it with multiprocessing.get_context("spawn")'
)


@dataclass(frozen=True)
class Device:
    """`warnings` say why `auto` passed over other devices, and what this one could not be checked for."""

    name: str
    threads: int
    fast_math: bool
    warnings: tuple[str, ...] = ()


class _FailedCheckError(DeviceError):
    """The GPU did not pass the check of a group of features. `restartable` may be able to go on without it."""

    def __init__(self, device: str, group: str, problem: str, is_wrong: bool) -> None:
        super().__init__(f"device '{device}' {problem}, so use --device cpu; {_retry_advice(device)}")
        self.group, self.problem, self.is_wrong = group, problem, is_wrong
        self.may_leave = _may_leave_gpu()


_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_users: weakref.WeakKeyDictionary[object, str] = weakref.WeakKeyDictionary()  # with the device each asked for
_own_program: weakref.ref[Any] | None = None
_own_request: tuple[str, int | None] | None = None
_passed_over: tuple[str, ...] = ()
_checked_groups: set[str] = set()  # of features, on the device that is running
_doubts: list[str] = []  # a warning for each of those whose check did not end
_checks_groups = True
_cuts_loops = False
_log_level = ti.ERROR
_loss = ""  # the message, once Taichi is of no more use to this process
_turn = threading.RLock()  # Taichi serves one thread at a time


def acquire(user: object, device: str = "auto", threads: int | None = None) -> Device:
    """Start the device if need be, and hold it for `user` until `release` or until `user` is freed.

    A user that keeps arrays on the device has a method `change_device(device)`, which drops them: see `restartable`.
    """
    with _turn:
        return _acquire(user, device, threads)


def _acquire(user: object, device: str, threads: int | None) -> Device:
    global _cuts_loops
    check_name(device)
    if threads is not None and (not isinstance(threads, int | np.integer) or not 1 <= threads <= MAX_THREADS):
        raise InputError(f"threads: should be a whole number from 1 to {MAX_THREADS}, got {threads!r}")
    if _loss:
        raise DeviceError(_loss)
    if runtime().prog is None:
        _initialise(device, threads)
    elif not _is_own_program():
        if (runtime().default_fp, runtime().default_ip) != (ti.f32, ti.i32):
            raise DeviceError("this program initialised Taichi with 64-bit defaults; 32-bit ones are needed")
        _require(device, threads, "this program initialised Taichi itself")
    elif _users:
        _require(device, threads, "another Renderer is open")
    elif _own_request not in [(device, threads), ("auto", threads)] or not _satisfies(device, threads):
        _initialise(device, threads)
    _cuts_loops = current_device().name == "vulkan" and _count_rounds(1) < _LONG_LOOP
    _users[user] = device
    return _device_for(device)


def _device_for(request: str) -> Device:
    was_chosen = request == "auto" and _is_own_program()
    return replace(current_device(), warnings=(*(_passed_over if was_chosen else ()), *_doubts))


def require_trust(groups: Iterable[str]) -> None:
    """Raises a DeviceError unless a GPU passes the check of each group of features. Call it before they are used."""
    device = current_device().name
    if device == "cpu" or not _checks_groups:
        return
    from pathtracer.gpus import trust

    for group in groups:
        if group not in _checked_groups:
            outcome, problem = trust.verdict(device, group)
            if problem:
                raise _FailedCheckError(device, group, problem, outcome == "wrong")
            _checked_groups.add(group)


@contextlib.contextmanager
def unchecked() -> Iterator[None]:
    """For work that is itself a check of the device: in here, `require_trust` asks for nothing."""
    global _checks_groups
    before, _checks_groups = _checks_groups, False
    try:
        yield
    finally:
        _checks_groups = before


def restartable(work: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Calls `work` again if a GPU fails a check during it: on the CPU, if it was `auto` that chose the GPU.

    A GPU that was asked for is refused if its picture was wrong, and used with a warning if the check did not end.
    Checks come before the first sample, so no work is lost.
    """

    @functools.wraps(work)
    def restarting(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        while True:
            try:
                return work(*arguments, **keywords)
            except _FailedCheckError as error:
                if error.is_wrong and not error.may_leave:
                    raise DeviceError(str(error)) from None
                failure = error.group, error.problem, error.may_leave
            with _turn:  # The traceback is gone by now, and with it the arrays that its frames held.
                _go_on_after(*failure)

    return restarting


def _may_leave_gpu() -> bool:
    is_chosen = _is_own_program() and _own_request is not None and _own_request[0] == "auto"
    return is_chosen and "TI_ARCH" not in os.environ and set(_users.values()) <= {"auto"}


def _go_on_after(group: str, problem: str, may_leave: bool) -> None:
    global _passed_over, _own_program, _cuts_loops
    gpu = current_device()
    if on_cpu():  # Another thread has left the GPU already.
        return
    if not may_leave:
        _checked_groups.add(group)
        _doubts.append(f"device '{gpu.name}' {problem}, so it may render wrongly; {_retry_advice(gpu.name)}")
        _tell_users()
        return
    _tell_users()  # Their arrays must be freed while the GPU's program still runs.
    gc.collect()
    _start("cpu", gpu.threads)
    _own_program, _cuts_loops = weakref.ref(runtime()), False
    _passed_over += (_passing_over(gpu.name, problem),)
    _tell_users()


def _tell_users() -> None:
    for user, request in list(_users.items()):
        if change_device := getattr(user, "change_device", None):
            change_device(_device_for(request))


def _passing_over(gpu: str, problem: str) -> str:
    return f"device '{gpu}' {problem}, so '{current_device().name}' is used; {_retry_advice(gpu)}"


def _retry_advice(gpu: str) -> str:
    return f"`pathtracer selftest --device {gpu}` tries it again"


def check_name(device: str) -> None:
    if device != "auto" and device not in _ARCHES:
        raise InputError(f"unknown device '{device}'; {suggestion(str(device), ['auto', *_ARCHES])}")


def release(user: object) -> None:
    _users.pop(user, None)


def current_device() -> Device:
    """Taichi's `fast_math=False` holds only on the CPU.

    It marks every CUDA function `unsafe-fp-math`, compiles for Metal with the default options, which are fast math,
    and gives Vulkan neither `NoContraction` nor `SignedZeroInfNanPreserve`.
    """
    names = [name for name, arch in _ARCHES.items() if arch == config().arch]
    if not names:
        raise DeviceError(f"Taichi is running on {config().arch.name}, which is not supported")
    return Device(names[0], config().cpu_max_num_threads, config().fast_math or not on_cpu())


def on_cpu() -> bool:
    return config().arch == ti.cpu


def on_gpu() -> bool:
    """Software Vulkan is on neither."""
    return not (on_cpu() or _cuts_loops)


def group_size(wanted: int = 64) -> int:
    """The `block_dim` of a parallel loop.

    Mesa's software Vulkan loses the results of a group of threads that is only partly used, unless the group
    is a single SIMD vector. It is known by the loops that it cuts short.
    """
    return _SIMD_WIDTH if _cuts_loops else wanted


def cuts_loops() -> bool:
    """Mesa's software Vulkan ends every loop, in silence, once a thread has made 65,535 iterations in all."""
    return _cuts_loops


@ti.func
def loops_still_run(step: i32) -> i32:
    """`step` is any positive number that the compiler does not know."""
    rest = 3 * step
    rounds = 0
    while rest > 0:
        rest -= step
        rounds += 1
    return rounds == 3


@ti.kernel
def _count_rounds(step: i32) -> i32:
    rest = _LONG_LOOP
    rounds = 0
    while rest > 0:
        rest -= step
        rounds += 1
    return rounds


def unfinished() -> DeviceError:
    """For a launch some of whose threads did not end. That is the only sign of a lost device on Metal."""
    if _cuts_loops:
        return DeviceError(
            "the driver stopped a thread before its end, as software Vulkan does after 65,535 loop iterations; "
            "use another device"
        )
    return DeviceError(_LOST.format(current_device().name, "a launch did not finish"))


@contextlib.contextmanager
def using_device(is_local: bool = True) -> Iterator[None]:
    """Waits for the thread's turn, unless the work is a cluster's. A failure of CUDA becomes a DeviceError.

    On Vulkan there is nothing to catch: Taichi prints "Vulkan device might be lost", and aborts.
    """
    if _loss and is_local:
        raise DeviceError(_loss)
    try:
        with _turn if is_local else contextlib.nullcontext():
            yield
    except RuntimeError as error:
        if "CUDA Error " not in str(error) or isinstance(error, DeviceError):
            raise
        raise _cuda_error(reason_of(error)) from None


def reason_of(error: BaseException) -> str:
    """On one line, and without the place in Taichi's source."""
    return re.sub(r"^\[\S+@\d+\] ", "", " ".join(str(error).split())) or type(error).__name__


def _cuda_error(reason: str) -> DeviceError:
    """After a loss every call fails, and Taichi aborts if one fails in a destructor. So nothing may be freed."""
    global _loss
    try:
        runtime().prog.synchronize()
    except RuntimeError:
        _loss = _LOST.format("cuda", reason)
        if _is_own_program():
            _abandon_program()
    return DeviceError(_loss or f"the cuda device failed ({reason})")


def _abandon_program() -> None:
    """It is never freed, not even when the interpreter ends."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(runtime().prog))
    runtime().prog = None


@functools.cache
def _scratch_cache() -> str:
    """Even with its cache turned off, Taichi writes a lock there."""
    return tempfile.mkdtemp(prefix="pathtracer-")


@atexit.register
def _finish() -> None:
    """Left to the interpreter's last moments, Taichi crashes if it cannot lock its cache."""
    if _is_own_program() and runtime().prog is not None and _turn.acquire(blocking=False):
        ti.reset()
    if _scratch_cache.cache_info().currsize:
        shutil.rmtree(_scratch_cache(), ignore_errors=True)


def _after_fork() -> None:
    """The child has none of Taichi's threads, and would wait for them for ever."""
    global _loss, _turn
    _turn = threading.RLock()
    _scratch_cache.cache_clear()
    if runtime().prog is not None:
        _loss = _FORKED
        _abandon_program()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def is_present(device: str) -> bool:
    """For CUDA this says only that the driver's library loads."""
    ti.set_logging_level(_log_level)
    return is_arch_supported(_ARCHES[device])


def available_devices() -> list[str]:
    return list(filter(is_present, _ARCHES))


def automatic_gpus() -> list[str]:
    """Those that `auto` tries, in order. With TI_ARCH set there is no choice to make."""
    return [] if "TI_ARCH" in os.environ else list(filter(is_present, _AUTOMATIC_GPUS))


@contextlib.contextmanager
def verbose() -> Iterator[None]:
    """A device that starts in here prints Taichi's trace."""
    global _log_level
    _log_level = ti.TRACE
    try:
        yield
    finally:
        _log_level = ti.ERROR
        ti.set_logging_level(_log_level)


def _is_own_program() -> bool:
    return _own_program is not None and _own_program() is runtime()


def _satisfies(device: str, threads: int | None) -> bool:
    running = current_device()
    return device in ("auto", running.name) and threads in (None, running.threads)


def _require(device: str, threads: int | None, reason: str) -> None:
    if not _satisfies(device, threads):
        running = current_device()
        raise DeviceError(
            f"cannot change to device={device!r}, threads={threads}: {reason}, "
            f"and it runs on '{running.name}' with {running.threads} threads"
        )


def _initialise(device: str, threads: int | None) -> None:
    global _own_program, _own_request, _passed_over
    _passed_over = ()
    if device == "auto":
        _passed_over = _start_first_that_works(threads)
    else:
        _start(device, threads)
    _own_program = weakref.ref(runtime())
    _own_request = (device, threads)
    _require(device, None, "the environment variable TI_ARCH overrides the choice")


def _start_first_that_works(threads: int | None) -> tuple[str, ...]:
    """Returns a warning for each GPU that is passed over."""
    problems = {}
    for name in automatic_gpus():
        from pathtracer.gpus import trust  # only here, so that a machine with no GPU does not wait for it

        if problem := trust.objection(name):
            problems[name] = problem
            continue
        try:
            _start(name, threads)
            break
        except DeviceError as error:
            problems[name] = f"failed to start ({reason_of(error.__cause__ or error)})"
    else:
        _start("cpu", threads)
    return tuple(_passing_over(name, problem) for name, problem in problems.items())


def _start(device: str, threads: int | None) -> None:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    _checked_groups.clear()
    _doubts.clear()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            ti.init(
                arch=_ARCHES[device],
                enable_fallback=False,
                cpu_max_num_threads=int(threads or cores or 1),
                make_cpu_multithreading_loop=False,  # hand out work in small blocks, not in equal shares
                advanced_optimization=False,  # takes minutes on a path tracer and gains nothing
                fast_math=False,
                unrolling_limit=0,  # no warnings about long static loops
                log_level=_log_level,
                **({} if prepare_cache(cache_folder()) else {"offline_cache_file_path": _scratch_cache()}),
            )
            runtime().materialize()  # Taichi allows that only on the thread that started it
    except RuntimeError as error:
        with contextlib.suppress(RuntimeError):
            ti.reset()  # or a program that has half started would pass for the host's
        raise DeviceError(f"device '{device}' is not available here ({reason_of(error)})") from error


def check_array_size(words: int) -> None:
    if words > MAX_ARRAY_ELEMENTS:
        raise InputError(f"the scene needs an array of {words / 2**28:.1f} GiB; the limit is 4 GiB")


def upload(array: np.ndarray) -> Any:
    """The flat 32-bit array where kernels can use it. The CPU uses the NumPy array itself."""
    check_array_size(array.size)
    flat = np.ascontiguousarray(array if array.size else np.zeros(1, array.dtype)).reshape(-1)
    if on_cpu():
        return flat
    on_device = ti.ndarray(ti.f32 if flat.dtype == np.float32 else ti.i32, flat.size)
    on_device.from_numpy(flat)
    return on_device


def download(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.to_numpy()


def filled(size: int, value: int | float) -> Any:
    """A new flat array for kernels, of 32-bit integers or floats as `value` is."""
    check_array_size(size)
    if on_cpu():
        return np.full(size, value, np.float32 if isinstance(value, float) else np.int32)
    array = ti.ndarray(ti.f32 if isinstance(value, float) else ti.i32, size)
    array.fill(value)
    return array
