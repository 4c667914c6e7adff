"""Closed pipes, full disks, read-only and damaged caches, forks and threads."""

import errno
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.rendering import session
from tests.support.command import PROCESS, run, run_process

SMALL = ["cornell-box", "--size", "8x8", "--spp", "4"]
KERNEL = """
from pathtracer.compute import backend, driver_quirks
backend.acquire(backend, "cpu")
backend.start_jit()
assert driver_quirks._long_loop_kernel()(1) == 2**17
"""
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3"


def python(code, *arguments, **environment):
    """A variable that is None is removed."""
    names = {name: str(value) for name, value in (os.environ | environment).items() if value is not None}
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], env=names, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("home", ["/dev/null/home", None])
def test_a_home_that_cannot_be_written_by_taichi(home):
    python(KERNEL, HOME=home, XDG_CACHE_HOME=None, TI_OFFLINE_CACHE_FILE_PATH=None)


def test_a_cache_of_taichis_that_another_process_has_locked(tmp_path):
    (tmp_path / "ticache.lock").touch()
    python(KERNEL, TI_OFFLINE_CACHE_FILE_PATH=tmp_path)


def test_two_threads_begin_together_and_a_forked_child_renders_unless_taichi_runs():
    code = """
import os, sys, threading
import pathtracer as pt
from pathtracer.compute import backend

found = []
def work():
    found.append(pt.render("cornell-box", size=(8, 8), spp=4, device="cpu").rgb)
threads = [threading.Thread(target=work) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
work()
assert len(found) == 3 and (found[0] == found[1]).all() and (found[0] == found[2]).all()
for _ in range(2):
    if not os.fork():
        try:
            work()
            print((found[0] == found[-1]).all())
        except pt.DeviceError as error:
            print(error)
        sys.exit()
    assert os.wait()[1] == 0
    backend.start_jit()
"""
    native, with_taichi = python(code).splitlines()
    assert native == "True" and '"spawn"' in with_taichi


@pytest.mark.parametrize("redirection", ["2>&1 | head -1", ">&- 2>&-"])
def test_a_render_outlives_its_reader(tmp_path, redirection):
    command = [
        "bash",
        "-c",
        f'set -o pipefail; "$@" {redirection}',
        "-",
        *PROCESS,
        "render",
        *SMALL,
        "--json",
        "-o",
        "a.exr",
    ]
    assert subprocess.run(command, cwd=tmp_path, stdout=subprocess.DEVNULL).returncode == 0
    assert pt.read_image(tmp_path / "a.exr").metadata["spp"] == 4


def test_a_log_holds_only_our_own_lines(tmp_path):
    """Reading the backdrop loads OpenImageIO, which complains at the exit if its objects are never freed."""
    pt.Image(np.ones((8, 8, 3), np.float32), np.ones((8, 8), np.float32)).save(tmp_path / "back.png")
    ran = run_process("render", *SMALL, "--backdrop", tmp_path / "back.png", "-o", tmp_path / "a.exr")
    assert {line.split()[0] for line in ran.err.splitlines()} - {"Compiling"} == {"Rendering", "Wrote", "4"}


def test_names_that_the_console_cannot_show(tmp_path):
    (path := tmp_path / os.fsdecode(b"\xe4.obj")).write_text(f"o 雪\x1b[2J\nusemtl 雪\n{TRIANGLE}")
    done = subprocess.run(
        [*PROCESS, "info", path], env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert rb"\u96ea" in done.stderr
    assert b"\x1b" not in done.stdout + done.stderr


def test_an_output_whose_name_is_not_utf8(device, capfd, tmp_path):
    path = tmp_path / os.fsdecode(b"\xe4.exr")
    for more in ["--checkpoint"], ["--resume", "--spp", 8]:
        assert run(capfd, "render", *SMALL, *more, "--json", "-o", path).code == 0
    assert pt.read_image(path).metadata["spp"] == 8


def test_a_write_protected_output_is_refused(capfd, tmp_path):
    (path := tmp_path / "a.exr").write_text("precious")
    path.chmod(0o444)
    ran = run(capfd, "render", *SMALL, "-o", path)
    assert (ran.code, "write-protected" in ran.err, path.read_text()) == (2, True, "precious")


@pytest.mark.parametrize("blocked", ["a.exr", "folder"])
def test_an_output_that_cannot_be_replaced_is_saved_elsewhere(device, capfd, tmp_path, monkeypatch, blocked):
    (folder := tmp_path / "folder").mkdir()
    replace = Path.replace

    def held_open(path, target):
        if blocked in target.parts:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", held_open)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ran = run(capfd, "render", *SMALL, "-o", folder / "a.exr", "-o", tmp_path / "a.png")
    saved = Path(re.search(r"saved as (\S+)", ran.err)[1])
    assert (ran.code, saved.parent, (tmp_path / "a.png").exists()) == (
        2,
        folder if blocked == "a.exr" else tmp_path,
        True,
    )
    assert np.array_equal(pt.read_image(saved).rgb, pt.render(SMALL[0], size=(8, 8), spp=4).rgb)


def test_the_image_is_saved_where_its_sums_do_not_fit(device, capfd, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(session, "save_with_sums", full)
    ran = run(capfd, "render", *SMALL, "--checkpoint", "-o", tmp_path / "a.exr", "-o", tmp_path / "a.webp")
    assert (ran.code, "without its exact sums" in ran.err) == (0, True)
    image = pt.read_image(tmp_path / "a.exr")
    assert image.metadata["spp"] == 4
    assert pt.read_image(tmp_path / "a.webp").rgb == pytest.approx(image.rgb.clip(0, 1), abs=0.005)
