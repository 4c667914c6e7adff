"""The threads that run native code. Their stacks are large enough for any kernel, unlike the system's default."""

import os
import queue
import sys
import threading
from collections.abc import Callable

_STACK_BYTES = 2**24  # The widest kernel needs under a sixteenth of this.

_SIGNAL_CHECK_SECONDS = 0.02

_jobs: queue.SimpleQueue[tuple[Callable[[], None], threading.Event]] = queue.SimpleQueue()
_threads: list[threading.Thread] = []
_starting = threading.Lock()


def run(work: Callable[[], None], count: int, stop: Callable[[], None]) -> None:
    """Calls `work` on `count` threads at once.

    At Ctrl-C it calls `stop`, and still waits for the threads, since they write to the caller's arrays.
    """
    _start(count)
    running = []
    try:
        for _ in range(count):
            _jobs.put((work, done := threading.Event()))
            running.append(done)
        _wait(running)
    except BaseException:
        stop()
        _wait(running)
        raise


def _wait(running: list[threading.Event]) -> None:
    """Waits in short spells, because a signal that the system hands to another thread does not wake this one."""
    for done in running:
        while not done.wait(_SIGNAL_CHECK_SECONDS):
            pass


def _serve() -> None:
    while True:
        work, done = _jobs.get()
        work()
        del work  # It holds the arrays of the launch.
        done.set()


def _start(count: int) -> None:
    with _starting:
        while len(_threads) < count:
            usual = threading.stack_size(_STACK_BYTES)
            try:
                (thread := threading.Thread(target=_serve, name="pathtracer", daemon=True)).start()
            finally:
                threading.stack_size(usual)
            _threads.append(thread)


def _forget_threads() -> None:
    """A forked child has none of its parent's threads."""
    global _jobs, _starting
    _jobs, _starting = queue.SimpleQueue(), threading.Lock()
    _threads.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_threads)
