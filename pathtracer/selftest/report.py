"""Tries a device, and the CPU beside it, and describes them for a bug report."""

import os
import platform
import re
import textwrap
from collections.abc import Callable
from importlib import metadata
from typing import Any

from pathtracer.compute.gpus import trust
from pathtracer.compute.gpus.trial import Trial, run_trial, wrong_picture
from pathtracer.errors import DeviceError
from pathtracer.packed.feature_groups import FEATURE_GROUPS, RASTER_GROUP
from pathtracer.version import __version__

# A device that fails one of these is of no use. Compiling takes most of the time, so they share their kernels.
_BASICS = (trust.FIRST_CHECK, "furnace", "nested-transforms", "repeatability", "speed")
_GROUPS = (*FEATURE_GROUPS, RASTER_GROUP)
CHECKS = (*_BASICS, *_GROUPS)
_REPORTED_KEYS = ("check", "passed", "detail", "seconds")
_LOG_LINES = 30
_TRACE = re.compile(r"^.*\[[TD] \d\d/\d\d/\d\d .*\n", re.MULTILINE)
# Taichi names the device only in its trace.
_HARDWARE_NAME = re.compile(r"Using CUDA device \[id=0\]: (.*)|Vulkan Device (\".*\" supports .*)")


def selftest(device: str, progress: Callable[[float], None]) -> dict[str, Any]:
    """Returns the report, as --json prints it. A GPU's outcomes are remembered, and later renders obey them."""
    progress(0)
    trial = run_trial(device, CHECKS, lambda ended: progress(ended / (len(CHECKS) + 1)))
    if trial.outcome == "missing":
        raise DeviceError(f"device '{trial.device}' {trial.problem}")
    trials = [trial]
    driver = trust.driver_of(trial.device)
    if trial.device not in ("cpu", "auto"):
        _remember(trial, driver)
        trials.append(run_trial("cpu", ["speed"]))
    progress(1)
    log = _TRACE.sub("", trial.log).strip().splitlines()
    named = _HARDWARE_NAME.search(trial.log)
    return {
        "verdict": "pass" if trial.outcome == "pass" else "fail",
        "problem": trial.problem or None,
        "versions": {
            "pathtracer": __version__,
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in ("taichi", "numpy")},
        },
        "system": f"{platform.platform()}, {os.cpu_count()} logical cores",
        "device": trial.device,
        "hardware": named and (named[1] or named[2]).removesuffix("\x1b[m").strip(),
        "driver": driver,
        "checks": [{key: found[key] for key in _REPORTED_KEYS} for found in trial.checks],
        "paths_per_second": {each.device: _speed(each) for each in trials},
        "log": [] if trial.outcome == "pass" else log[-_LOG_LINES:],
    }


def _remember(trial: Trial, driver: str | None) -> None:
    """Stores each group's outcome. A group that the trial did not reach keeps its old one."""
    for checks in _BASICS, *([group] for group in _GROUPS):
        ended = [found for found in trial.checks if found["check"] in checks]
        if wrong := wrong_picture(ended):
            trust.remember(Trial(trial.device, "wrong", wrong), driver, checks[0])
        elif len(ended) == len(checks):
            trust.remember(Trial(trial.device), driver, checks[0])
        else:
            trust.remember(trial, driver, checks[0])
            return
    if trial.outcome not in ("pass", "wrong"):  # It crashed or hung after its last check.
        trust.remember(trial, driver, trust.FIRST_CHECK)


def _speed(trial: Trial) -> float | None:
    return next((found["paths_per_second"] for found in trial.checks if found["check"] == "speed"), None)


def as_text(report: dict[str, Any]) -> str:
    facts = {
        "versions": ", ".join(f"{name} {version}" for name, version in report["versions"].items()),
        **{key: report[key] for key in ("system", "device", "hardware", "driver")},
    }
    lines = [f"{key:<10}{value}" for key, value in facts.items() if value] + [""]
    for found in report["checks"]:
        lines.append(
            f"{'pass' if found['passed'] else 'fail':<10}{found['check']:<30}{found['seconds']:5.1f} s"
        )
        lines += textwrap.indent(found["detail"], " " * 14).splitlines()
    lines += [f"{'not done':<10}{name}" for name in CHECKS[len(report["checks"]) :]]
    lines += ["", "Million paths a second in the Cornell box:"]
    for device, speed in report["paths_per_second"].items():
        lines.append(f"{device:<10}{f'{speed / 1e6:.3g}' if speed else 'not measured'}")
    if report["log"]:
        lines += ["", "The last output of the test:", *(f"    {line}" for line in report["log"])]
    ending = report["problem"] or "passed every check"
    return "\n".join([*lines, "", f"{report['verdict'].upper()}: device '{report['device']}' {ending}"])
