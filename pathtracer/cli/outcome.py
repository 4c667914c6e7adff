"""Prints the result, the warnings and the errors of a command, and chooses its exit code."""

import functools
import json
import logging
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import typer

from pathtracer.errors import DeviceError, InputError, PathtracerWarning, printable

BAD_INPUT, FAULT, INTERRUPTED = 2, 4, 130
VERDICT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


class Outcome(NamedTuple):
    """What a command returns. `data` is printed with --json, and `text` without."""

    data: dict[str, Any]
    text: str = ""
    exit_code: int = 0


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def show_progress_lines() -> None:
    """Prints what the library logs that it is waiting for, such as a kernel that is being compiled."""
    log = logging.getLogger("pathtracer")
    log.setLevel(logging.INFO)
    log.addHandler(_Progress())


def run(command: Callable[[], Outcome], as_json: bool) -> None:
    say_once = functools.cache(say)
    try:
        with _stdout_to_stderr(), warnings.catch_warnings():
            warnings.simplefilter("always", PathtracerWarning)
            warnings.showwarning = lambda message, *_, **__: say_once(f"warning: {message}")
            outcome = command()
    except (Exception, KeyboardInterrupt) as error:
        message, exit_code = _explain(error)
        say(f"error: {message}")
        outcome = Outcome({"error": message}, exit_code=exit_code)
    if as_json:
        print(json.dumps(outcome.data))
    elif outcome.text:
        print(printable(outcome.text))
    raise typer.Exit(outcome.exit_code)


def _explain(error: BaseException) -> tuple[str, int]:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted", INTERRUPTED
    if isinstance(error, InputError | DeviceError):
        return str(error), BAD_INPUT if isinstance(error, InputError) else FAULT
    if isinstance(error, MemoryError):
        return f"out of memory. {error}", FAULT
    traceback.print_exception(error)
    return "this is a fault in pathtracer; please report it with the lines above", FAULT


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Redirects the descriptor itself, since Taichi and drivers write to it and it must hold only the result."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
