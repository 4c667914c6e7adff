"""Starts child processes that run pathtracer's own modules."""

import os
import subprocess
import sys
from typing import Any


def start_child(command: list[str], environment: dict[str, str], **options: Any) -> subprocess.Popen[bytes]:
    """Starts a Python process that imports from the same folders as this one. `options` are those of `Popen`."""
    if getattr(sys, "frozen", False):  # `sys.executable` would run the whole program again.
        raise OSError("this program is frozen")
    folders = os.pathsep.join(map(os.path.abspath, sys.path))
    return subprocess.Popen(command, env=environment | {"PYTHONPATH": folders}, **options)
