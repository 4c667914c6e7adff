"""Hands requests to compiler processes, which start when they are needed and end when they are idle."""

import atexit
import logging
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from pathtracer.compute.native.request import Request, pickled, toolchain
from pathtracer.util.caches import DiskCache
from pathtracer.util.children import start_child

COMMAND = [sys.executable, "-P", "-m", "pathtracer.compute.native"]
_MOST_PROCESSES = 4
_IDLE_SECONDS = 30
_cache = DiskCache("kernels")
log = logging.getLogger("pathtracer")
_Job = tuple[Request, bytes, Future[bytes]]


class CompileError(Exception):
    """There is no native code for a kernel. The message gives the reason."""


class _Process:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="pathtracer-", ignore_cleanup_errors=True)
        # Taichi's own variables would change the code that it makes.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TI_")}
        self._child: Any = start_child(
            COMMAND,
            environment | {"OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self._folder.name,
            start_new_session=True,  # Ctrl-C is for this process to handle.
        )

    def ask(self, key: str, message: bytes) -> bytes | str:
        pickle.dump((toolchain(), key, message), self._child.stdin)
        self._child.stdin.flush()
        return pickle.load(self._child.stdout)

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        self._folder.cleanup()
        for pipe in self._child.stdin, self._child.stdout:
            with suppress(OSError):
                pipe.close()


class _Pool:
    """The compiler processes. Each has a thread in this process, which waits for its answers."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._unfinished: list[str] = []  # This has the kernel's name for each job.
        self.processes: set[_Process] = set()

    def submit(self, request: Request, message: bytes, most_processes: int) -> Future[bytes]:
        with self._lock:
            if request.name not in self._unfinished:  # Variants that compile side by side share one line.
                log.info("Compiling %s, which is then cached", request.name.strip("_"))
            self._unfinished.append(request.name)
            self._jobs.put((request, message, future := Future[bytes]()))
            if self._threads < min(len(self._unfinished), most_processes, _MOST_PROCESSES):
                self._threads += 1
                threading.Thread(target=self._serve, name="pathtracer compiler", daemon=True).start()
        return future

    def _serve(self) -> None:
        process = None
        while job := self._next_job():
            request, message, future = job
            try:
                process = process or _Process()
                self.processes.add(process)
                answer = process.ask(request.key(), message)
            except (OSError, ValueError, EOFError, pickle.UnpicklingError) as error:
                answer = f"its compiler did not start or did not finish ({error})"
                self._close(process)
                process = None
            with self._lock:
                self._unfinished.remove(request.name)
            if isinstance(answer, bytes):
                _cache.write(request.key(), answer)
                future.set_result(answer)
            else:
                future.set_exception(CompileError(answer))
        self._close(process)

    def _next_job(self) -> _Job | None:
        while True:
            with suppress(queue.Empty):
                return self._jobs.get(timeout=_IDLE_SECONDS)
            with self._lock:
                if self._jobs.empty():
                    self._threads -= 1
                    return None

    def _close(self, process: _Process | None) -> None:
        if process:
            process.close()
            self.processes.discard(process)


_pool = _Pool()


def code_for(request: Request, most_processes: int) -> Future[bytes]:
    """Gets the object code from the cache or from a compiler. It is cached before the future is done."""
    future = Future[bytes]()
    if code := _cache.read(request.key()):
        future.set_result(code)
        return future
    try:
        message = pickled(request)
    except Exception as error:  # A user's BSDF may hold anything.
        future.set_exception(CompileError(f"it cannot be sent to the compiler ({error})"))
        return future
    return _pool.submit(request, message, most_processes)


@atexit.register
def _finish() -> None:
    for process in list(_pool.processes):
        process.close()


def _after_fork() -> None:
    """A forked child must leave the parent's compilers and their folders alone."""
    global _pool
    for process in _pool.processes:
        process._folder._finalizer.detach()  # type: ignore[attr-defined]
    _pool = _Pool()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
