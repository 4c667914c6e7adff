"""Programs written against a release keep working, and what it stored opens whole."""

import functools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.scene.digest import scene_hash
from tests.support.command import run

RELEASED = Path(__file__).parent / "released"
pytestmark = pytest.mark.filterwarnings("ignore:the resumed samples are from version")


@pytest.fixture(params=sorted(path.name for path in RELEASED.iterdir() if (path / "surface.txt").exists()))
def stored(request, tmp_path):
    return Path(shutil.copytree(RELEASED / request.param, tmp_path / "stored"))


def test_every_name_and_flag_is_still_there(stored, capfd, monkeypatch):
    monkeypatch.setattr(subprocess, "check_output", lambda command, **_: run(capfd, *command[3:]).out)
    listed = []
    exec(
        (RELEASED / "surface.py").read_text(encoding="utf-8"),
        {"print": lambda *names, **_: listed.extend(names)},
    )
    assert set((stored / "surface.txt").read_text(encoding="utf-8").splitlines()) - set(listed) == set()


def test_the_scene_keeps_its_hash(stored):
    made = pt.read_image(stored / "finished.exr").metadata["scene_hash"]
    assert scene_hash(pt.load(stored / "scene.toml", strict=True)) == made


def test_an_image_opens_whole(stored):
    image = pt.read_image(stored / "finished.exr")
    assert image.stderr.shape == image.rgb.shape == (12, 16, 3)
    assert image.metadata["object_materials"]["2"] == "brass"
    assert set(np.unique(image.aovs["object_id"])) == {0, 1, 2, 3}


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("name", ["checkpoint.exr", "finished.exr"])
def test_a_render_resumes_and_merges(stored, name):
    old, scene = pt.read_image(stored / name), stored / "scene.toml"
    seed, spp = old.metadata["seed"], old.metadata["spp"]
    render = functools.partial(pt.render, scene, aovs=list(old.aovs))
    assert np.array_equal(render(seed=seed, spp=spp, resume=stored / name).rgb, old.rgb)
    resumed = render(seed=seed, spp=spp + 256, resume=stored / name)
    fresh = render(seed=99, spp=1024)
    merged = pt.merge([stored / name, fresh])
    assert (resumed.metadata["spp"], merged.metadata["spp"]) == (spp + 256, spp + 1024)
    assert merged.rgb == pytest.approx((spp * old.rgb + 1024 * fresh.rgb) / (spp + 1024), rel=1e-5)
    assert pt.compare(fresh, resumed, tolerance=0).verdict == "pass"
    assert pt.compare(fresh, resumed.rgb * 1.1, tolerance=0).verdict == "fail"


@pytest.mark.parametrize("from_python", [False, True])
def test_a_finished_batch_stays_finished(stored, from_python):
    if from_python:  # where the release hashed an exposure of 0, and not the command's 0.0
        manifest = stored / "batch" / "manifest.json"
        manifest.write_text(
            re.sub(
                "908fe977\\w+",
                "b9150a8e778ba6d4b02dc2e804ed050eac321dd0eec4eead3658e0d3f40aea55",
                manifest.read_text(),
            )
        )
    before = {path: path.read_bytes() for path in (stored / "batch").iterdir()}
    frames = [entry["changes"] for entry in json.loads(before[stored / "batch" / "manifest.json"])["frames"]]
    entries = pt.batch(stored / "scene.toml", frames, stored / "batch" / "##.exr", spp=16)
    assert [entry["status"] for entry in entries] == ["skipped"] * 2
    assert {path: path.read_bytes() for path in (stored / "batch").iterdir()} == before


def test_a_golden_file_still_passes(stored):
    (stored / "test_golden.txt").rename(stored / "test_golden.py")
    golden = (stored / "golden" / "test_golden" / "test_scene.exr").read_bytes()
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=stored, capture_output=True, text=True)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout
    assert (stored / "golden" / "test_golden" / "test_scene.exr").read_bytes() == golden
