"""Runs a native library's reader in a child process, so that a damaged file cannot crash ours or write to its terminal.

One child serves every call, so a library is imported once. It imports only the modules that the calls name.
"""

import atexit
import gc
import importlib
import os
import pickle
import pkgutil
import subprocess
import sys
import threading
import traceback
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.util import confinement
from pathtracer.util.children import start_child

_PIPE_BYTES = 2**20
_lock = threading.Lock()
# The key is the parent's id, since a fork needs a child of its own.
_children: dict[int, subprocess.Popen[bytes]] = {}


class _Ending(NamedTuple):
    error: BaseException | None
    files: list[Path]
    omitted: omissions.Record


def isolated(function: str, *arguments: Any, library: str) -> Any:
    """Returns the result of calling "module:function" in the child, under the present rule on which files may be read.

    Its omissions and the files that it read are recorded here. An `InputError` is raised again, and so is a crash.
    """
    (result,) = streamed(function, *arguments, library=library)
    return result


def streamed(function: str, *arguments: Any, library: str) -> Generator[Any, None, None]:
    """Works as `isolated` does, but yields what a generator there yields, while it goes on to its next item.

    No other call can be made until this one has been exhausted or closed.
    """
    with _lock:
        child = _child()
        assert child.stdin and child.stdout
        try:
            pickle.dump((function, arguments, Path.cwd(), confinement.present()), child.stdin, protocol=5)
            child.stdin.flush()
            while not isinstance(reply := pickle.load(child.stdout), _Ending):
                yield reply
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            _stop()
            raise InputError(
                f"{library} crashed on it (status {child.returncode}); it is damaged, or too large for memory"
            ) from None
        except BaseException:
            _stop()
            raise
    for file in reply.files:
        confinement.check_inside(file)
    omissions.add_all(reply.omitted)
    if reply.error:
        raise reply.error


def start_early(module: str) -> None:
    """Starts the child if there is none, and has it import the module while this process does other work."""
    with _lock:
        _child(module)


def _child(*modules: str) -> subprocess.Popen[bytes]:
    if os.getpid() not in _children or _children[os.getpid()].poll() is not None:
        _stop()
        _children[os.getpid()] = start_child(
            [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()", *modules],
            dict(os.environ, OPENBLAS_NUM_THREADS="1"),  # Its idle threads would spin on our cores.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=_PIPE_BYTES,
        )
    return _children[os.getpid()]


@atexit.register
def _stop() -> None:
    if child := _children.pop(os.getpid(), None):
        with suppress(BrokenPipeError), child:  # Leaving it closes the pipes, and waits for the child.
            child.kill()


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints is dropped, and cannot mix with the replies.
    for module in sys.argv[1:]:
        with suppress(ImportError):  # The call that needs it reports that.
            importlib.import_module(module)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        for reply in _replies(*pickle.load(sys.stdin.buffer)):
            pickle.dump(reply, replies, protocol=5)
            replies.flush()


def _replies(
    function: str, arguments: tuple[Any, ...], folder: Path, rule: confinement.Confinement | None
) -> Iterator[Any]:
    os.chdir(folder)
    failure: BaseException | None = None
    with (
        confinement.applying(rule),
        confinement.recording_files() as files,
        omissions.collecting() as omitted,
    ):
        try:
            result = pkgutil.resolve_name(function)(*arguments)
            yield from result if isinstance(result, Generator) else [result]
        except (InputError, OSError, confinement.OutsideError) as error:
            failure = pickle.loads(pickle.dumps(error))  # The copy has no traceback.
        except Exception:
            failure = RuntimeError(f"{function} failed in its process:\n{traceback.format_exc()}")
    if failure:
        gc.collect()  # A library would reuse a file that the failed call's frames still held open.
    yield _Ending(failure, list(files), omitted)
