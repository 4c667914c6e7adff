"""Runs a native library's reader in a child process, so that a damaged file cannot crash ours or write to its terminal.

One child serves every call, so a library is imported once. It imports only the modules that the calls name.
"""

import atexit
import os
import pickle
import pkgutil
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.util import confinement
from pathtracer.util.children import start_child

_lock = threading.Lock()
_children: dict[
    int, subprocess.Popen[bytes]
] = {}  # The key is the parent's id, since a fork needs its own child.


def isolated(function: str, *arguments: Any, library: str) -> Any:
    """Returns the result of calling "module:function" in the child, under the present rule on which files may be read.

    Its omissions and the files that it read are recorded here. An `InputError` is raised again, and so is a crash.
    """
    with _lock:
        child = _child()
        assert child.stdin and child.stdout
        try:
            pickle.dump((function, arguments, Path.cwd(), confinement.present()), child.stdin, protocol=5)
            child.stdin.flush()
            result, error, files, omitted = pickle.load(child.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            _stop()
            raise InputError(
                f"{library} crashed on it (status {child.returncode}); it is damaged, or too large for memory"
            ) from None
        except BaseException:
            _stop()
            raise
    for file in files:
        confinement.check_inside(file)
    omissions.add_all(omitted)
    if error:
        raise error
    return result


def _child() -> subprocess.Popen[bytes]:
    if os.getpid() not in _children or _children[os.getpid()].poll() is not None:
        _stop()
        _children[os.getpid()] = start_child(
            [sys.executable, "-P", "-m", __name__],
            dict(os.environ),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    return _children[os.getpid()]


@atexit.register
def _stop() -> None:
    if child := _children.pop(os.getpid(), None):
        with suppress(BrokenPipeError), child:
            child.kill()
        child.wait()


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints is dropped, and cannot mix with the replies.
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        pickle.dump(_reply(*pickle.load(sys.stdin.buffer)), replies, protocol=5)
        replies.flush()


def _reply(
    function: str, arguments: tuple[Any, ...], folder: Path, rule: confinement.Confinement | None
) -> tuple[Any, BaseException | None, list[Path], omissions.Record]:
    os.chdir(folder)
    result = None
    failure: BaseException | None = None
    with (
        confinement.applying(rule),
        confinement.recording_files() as files,
        omissions.collecting() as omitted,
    ):
        try:
            result = pkgutil.resolve_name(function)(*arguments)
        except (InputError, OSError, confinement.OutsideError) as error:
            failure = error
        except Exception:
            failure = RuntimeError(f"{function} failed in its process:\n{traceback.format_exc()}")
    return result, failure, list(files), omitted


if __name__ == "__main__":
    _serve()
