"""Starts and ends Taichi's program, of which a process has only one, and guards it against forks and a lost GPU.

The program is ours if `start` made it. Otherwise it belongs to the host, the application that imports pathtracer.
"""

import atexit
import contextlib
import ctypes
import functools
import io
import os
import re
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pathtracer.compute.lazy_taichi import load_taichi, ti
from pathtracer.errors import DeviceError

LOST_MESSAGE = (
    "the {} device was lost ({}). The system may have reset it, as Windows does after two seconds in one kernel; "
    "run `pathtracer selftest`, or use another device"
)
_FORKED_MESSAGE = (
    "this process was forked after its parent had started the device, which cannot be shared; "
    'start it with multiprocessing.get_context("spawn")'
)
_LEAST_FREE_BYTES = 2**26

lock = threading.RLock()  # Taichi serves one thread at a time.
_own_runtime: weakref.ref[Any] | None = None
_log_level = "error"
_fatal_error = ""  # Once this is set, the process can no longer use Taichi.


def _program() -> Any:
    return load_taichi().runtime().prog if "taichi" in sys.modules else None


def is_started() -> bool:
    return _program() is not None


def is_ours() -> bool:
    return is_started() and _own_runtime is not None and _own_runtime() is load_taichi().runtime()


def supports(gpu: str) -> bool:
    ti.set_logging_level(_log_level)
    return load_taichi().is_arch_supported(getattr(ti, gpu))


def start(device: str, threads: int) -> None:
    global _own_runtime
    taichi = load_taichi()
    options = taichi.OPTIONS | {"cpu_max_num_threads": threads, "log_level": _log_level}
    if not _is_writable(taichi.taichi_cache_folder()):  # Taichi would crash on such a folder.
        options["offline_cache_file_path"] = _scratch_cache()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            ti.init(getattr(ti, device), **options)
            taichi.runtime().materialize()  # Taichi allows this only on the thread that started it.
    except RuntimeError as error:
        with contextlib.suppress(RuntimeError):
            ti.reset()  # A program that has half started would otherwise pass for the host's.
        raise DeviceError(f"device '{device}' is not available here ({reason_of(error)})") from error
    _own_runtime = weakref.ref(taichi.runtime())


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return shutil.disk_usage(folder).free > _LEAST_FREE_BYTES
    except OSError:
        return False


@functools.cache
def _scratch_cache() -> str:
    """Taichi needs a folder even with its cache turned off, because it writes a lock file there."""
    return tempfile.mkdtemp(prefix="pathtracer-")


@contextlib.contextmanager
def verbose() -> Iterator[None]:
    """Makes a device that starts within the block print Taichi's trace."""
    global _log_level
    _log_level = "trace"
    try:
        yield
    finally:
        _log_level = "error"
        if is_started():
            ti.set_logging_level(_log_level)


def check_usable() -> None:
    if _fatal_error:
        raise DeviceError(_fatal_error)


def reason_of(error: BaseException) -> str:
    """Returns the error's message on one line, without the place in Taichi's source."""
    return re.sub(r"^\[\S+@\d+\] ", "", " ".join(str(error).split())) or type(error).__name__


def cuda_error(error: RuntimeError) -> DeviceError:
    """Translates a failure of CUDA. If the device fails to synchronise as well, it is lost for good."""
    global _fatal_error
    try:
        _program().synchronize()
    except RuntimeError:
        _fatal_error = LOST_MESSAGE.format("cuda", reason_of(error))
        if is_ours():
            _abandon()
    return DeviceError(_fatal_error or f"the cuda device failed ({reason_of(error)})")


def _abandon() -> None:
    """Leaks a program that no longer works, because its destructor would abort or hang."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_program()))
    load_taichi().runtime().prog = None


@atexit.register
def _finish() -> None:
    """Ends the program before the interpreter does, since by then Taichi crashes if it cannot lock its cache."""
    if is_ours() and lock.acquire(blocking=False):
        ti.reset()
    if _scratch_cache.cache_info().currsize:
        shutil.rmtree(_scratch_cache(), ignore_errors=True)


def _after_fork() -> None:
    """A forked child has none of Taichi's threads, and would wait for them for ever."""
    global _fatal_error, lock
    lock = threading.RLock()
    _scratch_cache.cache_clear()
    if is_started():
        _fatal_error = _FORKED_MESSAGE
        _abandon()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
