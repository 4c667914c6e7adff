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
from typing import IO, Any

from pathtracer.compute.native import cache
from pathtracer.compute.native.request import Request, pickled, toolchain

COMMAND = [sys.executable, "-P", "-m", "pathtracer.compute.native"]
_MOST_PROCESSES = 4
_IDLE_SECONDS = 30
log = logging.getLogger("pathtracer")


class CompileError(Exception):
    """There is no native code for a kernel. The message completes a sentence about it."""


class _Process:
    def __init__(self) -> None:
        if getattr(sys, "frozen", False):  # `sys.executable` would run the whole program again.
            raise OSError("this program is frozen")
        self._folder = tempfile.TemporaryDirectory(prefix="pathtracer-", ignore_cleanup_errors=True)
        # It imports what this process does. Taichi's own variables would change the code that it makes.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TI_")}
        environment |= {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "OPENBLAS_NUM_THREADS": "1",
        }
        self._child: Any = subprocess.Popen(
            COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self._folder.name,
            env=environment,
            start_new_session=True,  # Ctrl-C is for this process to handle.
        )

    def ask(self, key: str, message: bytes) -> bytes | str:
        requests: IO[bytes] = self._child.stdin
        pickle.dump((toolchain(), key, message), requests)
        requests.flush()
        return pickle.load(self._child.stdout)

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        self._folder.cleanup()
        for pipe in self._child.stdin, self._child.stdout:
            with suppress(OSError):
                pipe.close()


class _Pool:
    """Each process has a thread here that waits for its answers."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[str, bytes, Future[bytes]]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = self._unfinished = 0
        self.processes: set[_Process] = set()

    def submit(self, key: str, message: bytes, most_processes: int) -> Future[bytes]:
        with self._lock:
            self._jobs.put((key, message, future := Future[bytes]()))
            self._unfinished += 1
            if self._threads < min(self._unfinished, most_processes, _MOST_PROCESSES):
                self._threads += 1
                threading.Thread(target=self._serve, name="pathtracer compiler", daemon=True).start()
        return future

    def _serve(self) -> None:
        process = None
        while job := self._next_job():
            key, message, future = job
            try:
                process = process or _Process()
                self.processes.add(process)
                answer = process.ask(key, message)
            except (OSError, ValueError, EOFError, pickle.UnpicklingError) as error:
                answer = f"its compiler did not start or did not finish ({error})"
                self._close(process)
                process = None
            with self._lock:
                self._unfinished -= 1
            if isinstance(answer, bytes):
                cache.write(key, answer)
                future.set_result(answer)
            else:
                future.set_exception(CompileError(answer))
        self._close(process)

    def _next_job(self) -> tuple[str, bytes, Future[bytes]] | None:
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
    """The object code, from the cache or from a compiler. It is in the cache by the time the future has it."""
    future = Future[bytes]()
    if code := cache.read(request.key()):
        future.set_result(code)
        return future
    try:
        message = pickled(request)
    except Exception as error:  # A user's BSDF may hold anything.
        future.set_exception(CompileError(f"it cannot be sent to the compiler ({error})"))
        return future
    log.info("Compiling %s, which is then cached", request.name.strip("_"))
    return _pool.submit(request.key(), message, most_processes)


@atexit.register
def _finish() -> None:
    for process in list(_pool.processes):
        process.close()


def _after_fork() -> None:
    """The compilers and their folders are the parent's."""
    global _pool
    for process in _pool.processes:
        process._folder._finalizer.detach()  # type: ignore[attr-defined]
    _pool = _Pool()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
