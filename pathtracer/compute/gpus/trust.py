"""Remembers the outcomes of trials on disk. They say whether a GPU may be used, and for which features."""

import hashlib
import json
import math
import os
import platform
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from pathtracer.compute.gpus.trial import Outcome, Trial, run_together, run_trial
from pathtracer.util.atomic import replacing
from pathtracer.util.caches import cache_folder
from pathtracer.version import __version__

FIRST_CHECK = "form-factor-perpendicular"
_DAY = 86400
# A GPU that is busy or short of memory can cause any of the last three, so they are tried again.
_SECONDS_KEPT = {"pass": math.inf, "wrong": math.inf, "crash": _DAY, "timeout": _DAY, "error": 600}
_QUERIES = {
    "cuda": ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"],
    "metal": ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"],
}
_SECONDS_TO_ANSWER = 10


class Verdict(NamedTuple):
    """`problem` completes a sentence that begins with the device's name, and is empty if the device passed."""

    outcome: Outcome
    problem: str


def driver_of(device: str) -> str | None:
    """Names the hardware and its driver's version, if known. For Metal that is the version of macOS."""
    if device not in _QUERIES:
        return None
    try:
        lines = subprocess.check_output(
            _QUERIES[device], stderr=subprocess.DEVNULL, errors="replace", timeout=_SECONDS_TO_ANSWER
        ).splitlines()
    except (OSError, subprocess.SubprocessError):
        return None
    return "; ".join(lines) + (f", macOS {platform.mac_ver()[0]}" if device == "metal" else "")


def objection(device: str) -> str:
    """Returns the problem that keeps `auto` from starting the device, or an empty text if there is none."""
    return verdict(device, FIRST_CHECK).problem


def verdict(device: str, check: str) -> Verdict:
    """Runs the check, unless its outcome is remembered."""
    driver = driver_of(device)
    if known := _remembered(device, driver, check):
        return known
    trial = run_trial(device, [check])
    remember(trial, driver, check)
    return Verdict(trial.outcome, trial.problem)


def try_together(device: str, checks: Sequence[str], cores: int) -> None:
    """Runs those of the checks that are not remembered side by side, so that `verdict` need not wait for each.

    Only a right or a wrong picture is remembered. Any other outcome may come of sharing the GPU's memory.
    """
    driver = driver_of(device)
    due = [check for check in checks if not _remembered(device, driver, check)][:cores]
    if len(due) > 1:
        for check, trial in zip(due, run_together(device, due), strict=True):
            if trial.outcome in ("pass", "wrong"):
                remember(trial, driver, check)


def _remembered(device: str, driver: str | None, check: str) -> Verdict | None:
    with suppress(OSError, ValueError, LookupError, TypeError):  # The record is missing or damaged.
        known = json.loads(_record_of(device, driver, check).read_bytes())
        kept = min(_SECONDS_KEPT[known["outcome"]], math.inf if driver else _DAY)
        if abs(time.time() - known["time"]) < kept:
            return Verdict(known["outcome"], str(known["problem"]))
    return None


def remember(trial: Trial, driver: str | None, check: str) -> None:
    record = _record_of(trial.device, driver, check)
    known = {"outcome": trial.outcome, "problem": trial.problem, "time": time.time()}
    with suppress(OSError):  # With a read-only home folder, each process runs its own trial.
        record.parent.mkdir(parents=True, exist_ok=True)
        with replacing(record) as path:
            path.write_text(json.dumps(known))


def _record_of(device: str, driver: str | None, check: str) -> Path:
    key = [driver, os.environ.get("CUDA_VISIBLE_DEVICES"), __version__, metadata.version("taichi")]
    digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
    return cache_folder() / f"{device}-{check}-{digest}.json"
