"""Lets a render choose the moment at which it is interrupted."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _Stop(BaseException):
    pass


@contextmanager
def held_signals() -> Iterator[Callable[[], None]]:
    """Holds back Ctrl-C and SIGTERM until the work can be saved.

    Yields a function that raises once a signal has come. On the way out, the signal takes its usual course.
    """
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    usual = {n: handler for n in numbers if (handler := signal.getsignal(n)) not in (None, signal.SIG_IGN)}

    def check() -> None:
        if caught:
            raise _Stop

    for number in usual:
        signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield check
    except _Stop:
        pass
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
        raise KeyboardInterrupt  # The program's own handler has returned, but the render cannot go on.
