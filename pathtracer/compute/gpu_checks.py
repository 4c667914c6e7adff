"""Checks a GPU before it first runs each group of features, and restarts the work if it fails."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import ParamSpec, TypeVar

from pathtracer.compute import backend, taichi_program
from pathtracer.errors import DeviceError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_is_checking = True


class _FailedCheckError(DeviceError):
    """The GPU did not pass the check of a group of features. `restartable` may be able to go on."""

    def __init__(self, device: str, group: str, problem: str, is_wrong: bool) -> None:
        super().__init__(backend.gpu_message(device, problem, "use --device cpu"))
        self.group, self.problem, self.is_wrong = group, problem, is_wrong
        self.may_leave = backend.may_leave_gpu()


def require_trust(groups: Iterable[str]) -> None:
    """Raises a DeviceError unless a GPU passes the check of each group of features. Call it before they are used."""
    device = backend.current_device().name
    if device == "cpu" or not _is_checking:
        return
    from pathtracer.compute.gpus import trust

    due = [group for group in groups if group not in backend.checked_groups]
    if len(due) > 1:
        trust.try_together(device, due, backend.cores())
    for group in due:
        outcome, problem = trust.verdict(device, group)
        if problem:
            raise _FailedCheckError(device, group, problem, outcome == "wrong")
        backend.checked_groups[group] = ""


@contextlib.contextmanager
def unchecked() -> Iterator[None]:
    """Turns `require_trust` off, for work that is itself a check of the device."""
    global _is_checking
    before, _is_checking = _is_checking, False
    try:
        yield
    finally:
        _is_checking = before


def restartable(work: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Makes `work` start again if a GPU fails a check during it: on the CPU, if `auto` chose the GPU.

    A GPU that was asked for is refused if its picture was wrong, and used with a warning if the check did not end.
    Checks come before the first sample, so no work is lost.
    """

    @functools.wraps(work)
    def restarting(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        while True:
            try:
                return work(*arguments, **keywords)
            except _FailedCheckError as error:
                if error.is_wrong and not error.may_leave:
                    raise DeviceError(str(error)) from None
                failure = error.group, error.problem, error.may_leave
            with taichi_program.lock:  # The traceback is gone by now, and so are the arrays that it held.
                _recover(*failure)

    return restarting


def _recover(group: str, problem: str, may_leave: bool) -> None:
    gpu = backend.current_device().name
    if gpu == "cpu":  # Another thread has left the GPU already.
        return
    if may_leave:
        backend.leave_gpu(problem)
    else:
        backend.checked_groups[group] = backend.gpu_message(gpu, problem, "it may render wrongly")
    backend.notify_users()
