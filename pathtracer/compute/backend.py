"""The device that kernels run on. Taichi is initialised only for a GPU, or where native code cannot serve the CPU.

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
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from pathtracer.compute.lazy_taichi import load_taichi, ti, with_real_annotations
from pathtracer.compute.types import i32
from pathtracer.errors import DeviceError, InputError, suggestion

MAX_THREADS = 1024
_DEVICES = ("cpu", "cuda", "vulkan", "metal")
_CUDA_DRIVERS = ("libcuda.so.1", "libcuda.so", "nvcuda.dll")
# Vulkan is used only by name: Taichi cannot tell a GPU from a software driver that is slower than `cpu`.
_AUTOMATIC_GPUS = ("cuda", "metal")
_SIMD_WIDTH = 8
_LONG_LOOP = 2**17
_LEAST_FREE_BYTES = 2**26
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
_running: Device | None = None
_own_program: weakref.ref[Any] | None = None
_own_request: tuple[str, int | None] | None = None
_passed_over: tuple[str, ...] = ()
_checked_groups: set[str] = set()  # of features, on the device that is running
_doubts: list[str] = []  # a warning for each of those whose check did not end
_checks_groups = True
_cuts_loops = False
_log_level = "error"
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
    is_running = _running is not None and (on_cpu() or _program() is not None)
    if is_running and _users:
        _require(device, threads, "another Renderer is open")
    elif _program() is not None and not _is_own_program():
        _join_host(device, threads)
    elif not (
        is_running and _own_request in [(device, threads), ("auto", threads)] and _satisfies(device, threads)
    ):
        _initialise(device, threads)
    _cuts_loops = current_device().name == "vulkan" and _count_rounds() < _LONG_LOOP
    _users[user] = device
    return _device_for(device)


def _device_for(request: str) -> Device:
    was_chosen = request == "auto" and _own_request is not None
    return replace(current_device(), warnings=(*(_passed_over if was_chosen else ()), *_doubts))


def require_trust(groups: Iterable[str]) -> None:
    """Raises a DeviceError unless a GPU passes the check of each group of features. Call it before they are used."""
    device = current_device().name
    if device == "cpu" or not _checks_groups:
        return
    from pathtracer.compute.gpus import trust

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
    global _passed_over, _cuts_loops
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
    _cuts_loops = False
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
    if device != "auto" and device not in _DEVICES:
        raise InputError(f"unknown device '{device}'; {suggestion(str(device), ['auto', *_DEVICES])}")


def release(user: object) -> None:
    _users.pop(user, None)


def current_device() -> Device:
    return _running or Device("cpu", _cores(), fast_math=False)


def _cores() -> int:
    return (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()) or 1


def _device_of_taichi(threads: int | None) -> Device:
    """Taichi's `fast_math=False` holds only on the CPU.

    It marks every CUDA function `unsafe-fp-math`, compiles for Metal with the default options, which are fast math,
    and gives Vulkan neither `NoContraction` nor `SignedZeroInfNanPreserve`.
    """
    config = load_taichi().config()
    names = [name for name in _DEVICES if getattr(ti, name) == config.arch]
    if not names:
        raise DeviceError(f"Taichi is running on {config.arch.name}, which is not supported")
    return Device(names[0], int(threads or config.cpu_max_num_threads), fast_math=names[0] != "cpu")


def _join_host(device: str, threads: int | None) -> None:
    """The program that uses us has initialised Taichi itself. Starting another device would destroy its data."""
    global _running, _own_request
    _running, _own_request = _device_of_taichi(threads), None
    if not on_cpu():
        start_jit()
    _require(device, None, "this program initialised Taichi itself")


def start_jit() -> None:
    """Makes Taichi ready to compile and run kernels in this process, on the current device."""
    if _program() is None:
        _start_taichi(current_device().name, current_device().threads)
    elif not _is_own_program():
        runtime = load_taichi().runtime()
        if (runtime.default_fp, runtime.default_ip) != (ti.f32, ti.i32):
            raise DeviceError("this program initialised Taichi with 64-bit defaults; 32-bit ones are needed")
        if _device_of_taichi(None).name != current_device().name:
            raise DeviceError("this program initialised Taichi on another device while a Renderer was open")


def on_cpu() -> bool:
    return _running is None or _running.name == "cpu"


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


def _long_loop(step: i32) -> i32:
    rest = _LONG_LOOP
    rounds = 0
    while rest > 0:
        rest -= step
        rounds += 1
    return rounds


def _count_rounds() -> int:
    """How many rounds of a long loop the device runs."""
    return _long_loop_kernel()(1)


@functools.cache
def _long_loop_kernel() -> Callable[[int], int]:
    return ti.kernel(with_real_annotations(_long_loop))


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
        _program().synchronize()
    except RuntimeError:
        _loss = _LOST.format("cuda", reason)
        if _is_own_program():
            _abandon_program()
    return DeviceError(_loss or f"the cuda device failed ({reason})")


def _abandon_program() -> None:
    """It is never freed, not even when the interpreter ends."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_program()))
    load_taichi().runtime().prog = None


@functools.cache
def _scratch_cache() -> str:
    """Even with its cache turned off, Taichi writes a lock there."""
    return tempfile.mkdtemp(prefix="pathtracer-")


@atexit.register
def _finish() -> None:
    """Left to the interpreter's last moments, Taichi crashes if it cannot lock its cache."""
    if _is_own_program() and _turn.acquire(blocking=False):
        ti.reset()
    if _scratch_cache.cache_info().currsize:
        shutil.rmtree(_scratch_cache(), ignore_errors=True)


def _after_fork() -> None:
    """The child has none of Taichi's threads, and would wait for them for ever."""
    global _loss, _turn
    _turn = threading.RLock()
    _scratch_cache.cache_clear()
    if _program() is not None:
        _loss = _FORKED
        _abandon_program()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def is_present(device: str) -> bool:
    """For CUDA this says only that the driver's library loads."""
    if device == "cpu" or not _may_be_present(device):
        return device == "cpu"
    ti.set_logging_level(_log_level)
    return load_taichi().is_arch_supported(getattr(ti, device))


def _may_be_present(gpu: str) -> bool:
    """Rules out what it can without Taichi, so that a machine with no GPU need not import that."""
    if gpu != "cuda":
        return gpu != "metal" or sys.platform == "darwin"
    for name in _CUDA_DRIVERS:
        with contextlib.suppress(OSError):
            return bool(ctypes.CDLL(name))
    return False


def available_devices() -> list[str]:
    return list(filter(is_present, _DEVICES))


def automatic_gpus() -> list[str]:
    """Those that `auto` tries, in order. With TI_ARCH set there is no choice to make."""
    return [] if "TI_ARCH" in os.environ else list(filter(is_present, _AUTOMATIC_GPUS))


@contextlib.contextmanager
def verbose() -> Iterator[None]:
    """A device that starts in here prints Taichi's trace."""
    global _log_level
    _log_level = "trace"
    try:
        yield
    finally:
        _log_level = "error"
        if _program() is not None:
            ti.set_logging_level(_log_level)


def _is_own_program() -> bool:
    return _program() is not None and _own_program is not None and _own_program() is load_taichi().runtime()


def _program() -> Any:
    """Taichi's program, be it ours or that of the host. It is None until Taichi is initialised."""
    return load_taichi().runtime().prog if "taichi" in sys.modules else None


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
    global _own_request, _passed_over
    _passed_over = ()
    if device == "auto":
        _passed_over = _start_first_that_works(threads)
    else:
        _start(device, threads)
    _own_request = (device, threads)
    _require(device, None, "the environment variable TI_ARCH overrides the choice")


def _start_first_that_works(threads: int | None) -> tuple[str, ...]:
    """Returns a warning for each GPU that is passed over."""
    problems = {}
    for name in automatic_gpus():
        from pathtracer.compute.gpus import (
            trust,  # only here, so that a machine with no GPU does not wait for it
        )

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
    global _running
    _checked_groups.clear()
    _doubts.clear()
    threads, was_on_gpu, _running = int(threads or _cores()), not on_cpu(), None
    if device != "cpu" or "TI_ARCH" in os.environ:
        _start_taichi(device, threads)
        _running = _device_of_taichi(threads)
        return
    if was_on_gpu and _is_own_program():
        ti.reset()
    _running = Device("cpu", threads, fast_math=False)


def _start_taichi(device: str, threads: int) -> None:
    global _own_program
    taichi = load_taichi()
    cache = (
        {} if _is_writable(taichi.taichi_cache_folder()) else {"offline_cache_file_path": _scratch_cache()}
    )
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            ti.init(
                getattr(ti, device),
                cpu_max_num_threads=threads,
                log_level=_log_level,
                **taichi.OPTIONS,
                **cache,
            )
            taichi.runtime().materialize()  # Taichi allows that only on the thread that started it.
    except RuntimeError as error:
        with contextlib.suppress(RuntimeError):
            ti.reset()  # A program that has half started would otherwise pass for the host's.
        raise DeviceError(f"device '{device}' is not available here ({reason_of(error)})") from error
    _own_program = weakref.ref(taichi.runtime())


def _is_writable(folder: Path) -> bool:
    """Taichi crashes on a folder for its cache that it cannot write."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return shutil.disk_usage(folder).free > _LEAST_FREE_BYTES
    except OSError:
        return False
