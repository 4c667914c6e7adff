"""Chooses the one device on which this process runs kernels, and holds it for its users.

Taichi is started only for a GPU, or where native code cannot serve the CPU.
"""

import contextlib
import ctypes
import gc
import os
import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pathtracer.compute import driver_quirks, taichi_program
from pathtracer.compute.lazy_taichi import load_taichi, ti
from pathtracer.errors import DeviceError, InputError, suggestion

MAX_THREADS = 1024
_DEVICES = ("cpu", "cuda", "vulkan", "metal")
_CUDA_DRIVERS = ("libcuda.so.1", "libcuda.so", "nvcuda.dll")
# Vulkan is used only by name: Taichi cannot tell a GPU from a software driver that is slower than `cpu`.
_AUTOMATIC_GPUS = ("cuda", "metal")


@dataclass(frozen=True)
class Device:
    """`warnings` say why `auto` passed over other devices, and what this one could not be checked for."""

    name: str
    threads: int
    fast_math: bool
    warnings: tuple[str, ...] = ()


_running: Device | None = None
# These are the device and the threads that `_running` was started for, or None if the host started Taichi.
_request: tuple[str, int | None] | None = None
# This maps each user to the name of the device that it asked for.
_users: weakref.WeakKeyDictionary[object, str] = weakref.WeakKeyDictionary()
# This maps each GPU that `auto` passed over to its problem.
_passed_over: dict[str, str] = {}
# This maps each group of features that the running GPU may use to a warning, which is empty if its check passed.
checked_groups: dict[str, str] = {}


def current_device() -> Device:
    return _running or Device("cpu", cores(), fast_math=False)


def on_cpu() -> bool:
    return _running is None or _running.name == "cpu"


def on_gpu() -> bool:
    """Tells whether the device is a real GPU. Software Vulkan counts as neither a GPU nor the CPU."""
    return not (on_cpu() or driver_quirks.cuts_loops())


def check_name(device: str) -> None:
    if device != "auto" and device not in _DEVICES:
        raise InputError(f"unknown device '{device}'; {suggestion(str(device), ['auto', *_DEVICES])}")


def is_present(device: str) -> bool:
    """Tells whether the machine has the device. For CUDA this means only that the driver's library loads."""
    return device == "cpu" or (_may_be_present(device) and taichi_program.supports(device))


def _may_be_present(gpu: str) -> bool:
    """Rules out what it can without Taichi, so that a machine with no GPU need not import Taichi."""
    if gpu != "cuda":
        return gpu != "metal" or sys.platform == "darwin"
    for name in _CUDA_DRIVERS:
        with contextlib.suppress(OSError):
            return bool(ctypes.CDLL(name))
    return False


def available_devices() -> list[str]:
    return list(filter(is_present, _DEVICES))


def automatic_gpus() -> list[str]:
    """Returns the GPUs that `auto` tries, in order. With TI_ARCH set there is no choice to make."""
    return [] if "TI_ARCH" in os.environ else list(filter(is_present, _AUTOMATIC_GPUS))


def acquire(user: object, device: str = "auto", threads: int | None = None) -> Device:
    """Starts the device if need be, and holds it for `user` until `release` or until `user` is freed.

    A user that keeps arrays on the device has a method `change_device(device)`, which drops them.
    """
    check_name(device)
    if threads is not None and (not isinstance(threads, int | np.integer) or not 1 <= threads <= MAX_THREADS):
        raise InputError(f"threads: should be a whole number from 1 to {MAX_THREADS}, got {threads!r}")
    with taichi_program.lock:
        taichi_program.check_usable()
        is_running = _running is not None and (on_cpu() or taichi_program.is_started())
        is_same_request = _request in [(device, threads), ("auto", threads)]
        if is_running and _users:
            _require(device, threads, "another Renderer is open")
        elif taichi_program.is_started() and not taichi_program.is_ours():
            _join_host(device, threads)
        elif not (is_running and is_same_request and _satisfies(device, threads)):
            _choose(device, threads)
        driver_quirks.detect(current_device().name)
        _users[user] = device
        return _device_for(device)


def release(user: object) -> None:
    _users.pop(user, None)


@contextlib.contextmanager
def using_device(is_local: bool = True) -> Iterator[None]:
    """Keeps other threads off the device, unless the work runs on a cluster, and reports failures of CUDA.

    On Vulkan there is nothing to catch: Taichi prints "Vulkan device might be lost", and aborts.
    """
    if is_local:
        taichi_program.check_usable()
    try:
        with taichi_program.lock if is_local else contextlib.nullcontext():
            yield
    except RuntimeError as error:
        if "CUDA Error " not in str(error) or isinstance(error, DeviceError):
            raise
        raise taichi_program.cuda_error(error) from None


def unfinished() -> DeviceError:
    """Returns the error for a launch whose threads did not all end. On Metal, that is the only sign of a loss."""
    if driver_quirks.cuts_loops():
        return DeviceError(
            "the driver stopped a thread before its end, as software Vulkan does after 65,535 loop iterations; "
            "use another device"
        )
    return DeviceError(taichi_program.LOST_MESSAGE.format(current_device().name, "a launch did not finish"))


def start_jit() -> None:
    """Makes Taichi ready to compile and run kernels in this process, on the current device."""
    if not taichi_program.is_started():
        taichi_program.start(current_device().name, current_device().threads)
    elif not taichi_program.is_ours():
        runtime = load_taichi().runtime()
        if (runtime.default_fp, runtime.default_ip) != (ti.f32, ti.i32):
            raise DeviceError("this program initialised Taichi with 64-bit defaults; 32-bit ones are needed")
        if _device_of_taichi(None).name != current_device().name:
            raise DeviceError("this program initialised Taichi on another device while a Renderer was open")


def may_leave_gpu() -> bool:
    """Tells whether `auto` chose the GPU, and nobody has asked for it by name."""
    is_chosen = taichi_program.is_ours() and _request is not None and _request[0] == "auto"
    return is_chosen and "TI_ARCH" not in os.environ and set(_users.values()) <= {"auto"}


def leave_gpu(problem: str) -> None:
    gpu = current_device()
    notify_users()  # Their arrays must be freed while the GPU's program still runs.
    gc.collect()
    _start("cpu", gpu.threads)
    driver_quirks.detect("cpu")
    _passed_over[gpu.name] = problem


def notify_users() -> None:
    for user, request in list(_users.items()):
        if change_device := getattr(user, "change_device", None):
            change_device(_device_for(request))


def gpu_message(gpu: str, problem: str, consequence: str) -> str:
    return f"device '{gpu}' {problem}, so {consequence}; `pathtracer selftest --device {gpu}` tries it again"


def _device_for(request: str) -> Device:
    """Returns the current device, with the warnings that concern a user who asked for `request`."""
    device = current_device()
    problems = _passed_over if request == "auto" and _request else {}
    warnings = [gpu_message(gpu, problem, f"'{device.name}' is used") for gpu, problem in problems.items()]
    return replace(device, warnings=(*warnings, *filter(None, checked_groups.values())))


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


def _join_host(device: str, threads: int | None) -> None:
    """Adopts the device on which the host started Taichi, since starting another would destroy the host's data."""
    global _running, _request
    before = current_device()
    _running, _request = _device_of_taichi(threads), None
    if _running.name != before.name:
        checked_groups.clear()
    if not on_cpu():
        start_jit()
    _require(device, None, "this program initialised Taichi itself")


def _choose(device: str, threads: int | None) -> None:
    global _request
    _passed_over.clear()
    if device == "auto":
        _start_first_that_works(threads)
    else:
        _start(device, threads)
    _request = (device, threads)
    _require(device, None, "the environment variable TI_ARCH overrides the choice")


def _start_first_that_works(threads: int | None) -> None:
    for gpu in automatic_gpus():
        from pathtracer.compute.gpus import trust  # A machine with no GPU need not wait for this import.

        if problem := trust.objection(gpu):
            _passed_over[gpu] = problem
            continue
        try:
            _start(gpu, threads)
            return
        except DeviceError as error:
            _passed_over[gpu] = f"failed to start ({taichi_program.reason_of(error.__cause__ or error)})"
    _start("cpu", threads)


def _start(device: str, threads: int | None) -> None:
    global _running
    checked_groups.clear()
    threads, was_on_gpu, _running = int(threads or cores()), not on_cpu(), None
    if device != "cpu" or "TI_ARCH" in os.environ:
        taichi_program.start(device, threads)
        _running = _device_of_taichi(threads)
        return
    if was_on_gpu and taichi_program.is_ours():
        ti.reset()
    _running = Device("cpu", threads, fast_math=False)


def _device_of_taichi(threads: int | None) -> Device:
    """Describes the device on which Taichi runs. Its setting `fast_math=False` holds only on the CPU.

    Taichi marks every CUDA function `unsafe-fp-math`, compiles for Metal with the default options, which are fast
    math, and gives Vulkan neither `NoContraction` nor `SignedZeroInfNanPreserve`.
    """
    config = load_taichi().config()
    names = [name for name in _DEVICES if getattr(ti, name) == config.arch]
    if not names:
        raise DeviceError(f"Taichi is running on {config.arch.name}, which is not supported")
    return Device(names[0], int(threads or config.cpu_max_num_threads), fast_math=names[0] != "cpu")


def cores() -> int:
    return (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()) or 1
