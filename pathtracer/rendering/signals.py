"""Lets a render choose the moment at which it is interrupted."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress


class _Stop(BaseException):
    """Unwinds the work, so that it can be saved before a held signal takes its course."""


@contextmanager
def held_signals() -> Iterator[Callable[[], None]]:
    """Holds back Ctrl-C and SIGTERM until the work can be saved.

    Yields a function that raises once a signal has come. On the way out, the signal takes its usual course.
    """
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def check() -> None:
        if caught:
            raise _Stop

    with ExitStack() as on_exit, suppress(_Stop):
        for number in numbers:
            if (usual := signal.getsignal(number)) not in (None, signal.SIG_IGN):
                on_exit.callback(signal.signal, number, usual)
                signal.signal(number, lambda number, _: caught.append(number))
        yield check
    if caught:
        signal.raise_signal(caught[0])
        raise KeyboardInterrupt  # The program's own handler has returned, but the render cannot go on.
