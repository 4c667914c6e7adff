"""Runs checks of a device in a child process, whose crash or hang cannot hurt this one.

The child is `pathtracer.selftest.__main__`. It appends a line of JSON to a file for each thing that it finds.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any, Literal

from pathtracer.util.children import start_child

# `wrong` is a failed check. `error` is an exception, such as for a device that does not start or is out of memory.
Outcome = Literal["pass", "wrong", "error", "crash", "timeout", "missing"]
_Progress = Callable[[int], None]

COMMAND = [sys.executable, "-P", "-X", "faulthandler", "-m", "pathtracer.selftest"]
SECONDS_PER_CHECK = 180  # A check may have to compile its kernels.
_POLL_SECONDS, _SECONDS_TO_DIE = 0.1, 5


@dataclass
class Trial:
    """The result of some checks of a device.

    `problem` completes a sentence that begins with the device's name. `checks` holds the findings of the checks that
    ended, and `log` the child's output.
    """

    device: str
    outcome: Outcome = "pass"
    problem: str = ""
    checks: list[dict[str, Any]] = field(default_factory=list)
    log: str = ""


def run_trial(device: str, checks: Sequence[str], progress: _Progress = lambda _: None) -> Trial:
    """Runs the checks, and tells `progress` how many have ended. `auto` means the first GPU, trusted or not."""
    with _started(device, checks) as finish:
        return finish(progress)


def run_together(device: str, checks: Sequence[str]) -> list[Trial]:
    """Runs each check in a process of its own, since a check mostly compiles, and that takes one core."""
    with ExitStack() as stack:
        started = [stack.enter_context(_started(device, [check])) for check in checks]
        return [finish(lambda _: None) for finish in started]


@contextmanager
def _started(device: str, checks: Sequence[str]) -> Iterator[Callable[[_Progress], Trial]]:
    """Starts the child, and yields the function that waits for it."""
    # TI_ARCH would make the child test another device.
    environment = {name: value for name, value in os.environ.items() if name != "TI_ARCH"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        findings, log = Path(folder, "findings"), Path(folder, "log")
        findings.touch()
        try:
            with log.open("wb") as output:
                command = [*COMMAND, str(findings), device, *checks]
                child = start_child(
                    command, environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
                )
        except OSError as error:
            problem = f"could not be tested ({error})"
            yield lambda _: Trial(device, "error", problem)
            return

        def finish(progress: _Progress) -> Trial:
            status = _wait(child, findings, progress)
            _end(child)
            trial = Trial(device, log=log.read_text("utf-8", errors="replace"))
            for finding in _read(findings):
                if "check" in finding:
                    trial.checks.append(finding)
                else:
                    vars(trial).update(finding)
            trial.outcome, trial.problem = _judge(trial, status, checks)
            return trial

        try:
            yield finish
        finally:
            _end(child)


def _read(findings: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in findings.read_text("utf-8").split("\n")[:-1]]


def _wait(child: subprocess.Popen[bytes], findings: Path, progress: _Progress) -> int | None:
    """Returns the child's exit status, or None if a check takes too long."""
    ended = 0
    since = monotonic()
    while monotonic() < since + SECONDS_PER_CHECK:
        with suppress(subprocess.TimeoutExpired):
            return child.wait(_POLL_SECONDS)
        if (count := sum("check" in finding for finding in _read(findings))) > ended:
            ended = count
            since = monotonic()
            progress(ended)
    return None


def _end(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    with suppress(subprocess.TimeoutExpired):  # A process that is stuck in a driver does not die.
        child.wait(_SECONDS_TO_DIE)


def _judge(trial: Trial, status: int | None, checks: Sequence[str]) -> tuple[Outcome, str]:
    left = checks[len(trial.checks) :]
    when = f"in the check '{left[0]}'" if left else "after the last check"
    if trial.outcome != "pass":
        return trial.outcome, trial.problem
    if status is None:
        return "timeout", f"did not answer for {SECONDS_PER_CHECK:g} s {when}"
    if status or left:
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return "crash", f"crashed {when} ({cause})"
    problem = wrong_picture(trial.checks)
    return "wrong" if problem else "pass", problem


def wrong_picture(checks: list[dict[str, Any]]) -> str:
    """Returns a `problem` that names the first check that failed, or an empty text if none did."""
    wrong = [found["check"] for found in checks if not found["passed"]]
    return f"gave a wrong picture in the check '{wrong[0]}'" if wrong else ""
