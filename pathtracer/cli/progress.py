"""Shows progress as a bar on a terminal, and as lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

from pathtracer.cli.outcome import say

_LOGGED_STEPS = 10
_LOGGED_SECONDS = 10


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the finished fraction. A log gets a line for each tenth of a long job."""
    console = Console(stderr=True)
    columns = (label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), "left", TimeRemainingColumn())
    bar = Progress(*columns, console=console, auto_refresh=False, redirect_stdout=False)
    task = bar.add_task(label, total=1, start=False)
    logged = 0

    def show(fraction: float) -> None:
        nonlocal logged
        if not bar.live.is_started:
            bar.start_task(task)
            bar.start()
        bar.update(task, completed=fraction, refresh=True)
        step = int(fraction * _LOGGED_STEPS)
        if not console.is_terminal and logged < step < _LOGGED_STEPS:
            if (bar.tasks[0].elapsed or 0) > _LOGGED_SECONDS:
                logged = step
                say(f"{label} {fraction:.0%}")

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
