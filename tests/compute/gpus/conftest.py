import sys

import pytest

from pathtracer.compute.gpus import trial
from pathtracer.util.caches import cache_folder


@pytest.fixture(autouse=True)
def records(tmp_path, monkeypatch):
    """Where the outcomes of trials are remembered."""
    (folder := tmp_path / "caches").mkdir()
    (kernels := cache_folder() / "kernels").mkdir(0o700, parents=True, exist_ok=True)
    (folder / "kernels").symlink_to(kernels)
    monkeypatch.setenv("PATHTRACER_CACHE", str(folder))
    return folder


@pytest.fixture
def child(tmp_path, monkeypatch):
    """Replaces a trial's child process by a script. Returns a function that counts how often it has run."""
    runs = tmp_path / "runs"
    prelude = f"""
import json, os, sys, time
findings, device, *checks = sys.argv[1:]
open({str(runs)!r}, "a").write("x")
def find(**finding):
    with open(findings, "a") as file:
        print(json.dumps(finding), file=file)
def end(passed=True):
    for check in checks:
        find(check=check, passed=passed, detail="", seconds=1, paths_per_second=2e6 if device == "cpu" else 5e7)
"""

    def replace(script):
        runs.write_text("")
        monkeypatch.setattr(trial, "COMMAND", [sys.executable, "-c", prelude + script])
        return lambda: len(runs.read_text())

    return replace
