"""Programs written against a release keep working, and what it stored opens whole."""

import functools
import json
import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import OpenEXR
import pytest

import pathtracer as pt
from pathtracer.analysis.defaults import with_defaults
from pathtracer.analysis.digest import scene_hash
from pathtracer.analysis.sweep import swept
from pathtracer.film.image import exr_channels
from pathtracer.options.aovs import LIGHT_AOVS
from pathtracer.rendering import session
from pathtracer.rendering.integrator_choice import choose_integrator
from tests.support.cases import contents
from tests.support.command import run

RELEASED = Path(__file__).parent / "released"
SEEDS = [{"seed": 1}, {"seed": 2}]
pytestmark = pytest.mark.filterwarnings(
    "ignore:the resumed samples are from version", "ignore:.*a grey shadow"
)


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


def settings(image):
    """The options that the stored image was made with."""
    layers = [name for name in image.aovs if not name.startswith(("Crypto", "backdrop", "transmittance"))]
    return {"shutter": image.metadata.get("shutter"), "aovs": layers}


def test_the_scene_keeps_its_hash(stored):
    header, scene = (
        pt.read_image(stored / "finished.exr").metadata,
        pt.load(stored / "scene.toml", strict=True),
    )
    complete = with_defaults(scene)[0]
    found = swept(complete, header["shutter"]).hash if header.get("shutter") else scene_hash(complete)
    assert found == header["scene_hash"]


def test_an_image_opens_whole(stored):
    image = pt.read_image(stored / "finished.exr")
    assert image.stderr.shape == image.rgb.shape == (12, 16, 3)
    assert {"brass", "rough-gold"} & set(image.metadata["object_materials"].values())
    assert {0} < set(np.unique(image.aovs["object_id"])) <= {0, *map(int, image.metadata["object_names"])}
    stored_channels = OpenEXR.File(str(stored / "finished.exr"), separate_channels=True).channels()
    assert {name: channel.pixels.tobytes() for name, channel in stored_channels.items()} == {
        name: values.tobytes() for name, values in exr_channels(image).items()
    }


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("name", ["checkpoint.exr", "finished.exr"])
def test_a_render_resumes_and_merges(stored, name):
    old, scene = pt.read_image(stored / name), stored / "scene.toml"
    seed, spp = old.metadata["seed"], old.metadata["spp"]
    render = functools.partial(pt.render, scene, **settings(old))
    if old.metadata.get("composite") and "state" not in old.metadata:
        # It goes on by a merge, as it always has.
        resumed = pt.merge([stored / name, render(seed=seed, first_sample=spp, spp=256)])
    else:
        again = render(seed=seed, spp=spp, resume=stored / name)
        if "shadow_catcher" in again.aovs:  # The release cut off the light that objects add to a catcher.
            added = (
                again.aovs["catcher_weight"]
                * (again.aovs["shadow_catcher"] - 1).clip(0)
                * again.aovs["backdrop"]
            )
            assert again.rgb - added == pytest.approx(old.rgb, rel=1e-5)
        else:
            assert np.array_equal(again.rgb, old.rgb)
        resumed = render(seed=seed, spp=spp + 256, resume=stored / name)
        assert resumed.stderr_of.keys() - {"shadow_catcher"} == old.aovs.keys() & set(LIGHT_AOVS)
        assert all(np.isposinf(values).all() for values in resumed.stderr_of.values())
    fresh = render(seed=99, spp=1024)
    merged = pt.merge([stored / name, fresh])
    assert (resumed.metadata["spp"], merged.metadata["spp"]) == (spp + 256, spp + 1024)
    assert merged.rgb == pytest.approx((spp * old.rgb + 1024 * fresh.rgb) / (spp + 1024), rel=1e-5)
    if "shadow_catcher" in fresh.aovs:
        # The release's share of the samples has a grey shadow that only darkens.
        lit, bare = (
            fresh.aovs[f"catcher_{name}_objects"].sum(axis=2, keepdims=True) for name in ("with", "without")
        )
        change = (lit / np.maximum(bare, 1e-30)).clip(0, 1) - fresh.aovs["shadow_catcher"]
        fresh.rgb[:] += spp / (spp + 256) * change * fresh.aovs["catcher_weight"] * fresh.aovs["backdrop"]
    # The error of a released composite leaves out the noise of its shadow.
    tolerance = 0.02 * old.metadata.get("composite", 0)
    assert pt.compare(fresh, resumed, tolerance=tolerance).verdict == "pass"
    assert pt.compare(fresh, resumed.rgb * 1.1, tolerance=tolerance).verdict == "fail"


def batch_again(stored, *more, **options):
    folder = stored / "batch"
    frames = [entry["changes"] for entry in json.loads((folder / "manifest.json").read_text())["frames"]]
    shutter = pt.read_image(folder / "00.exr").metadata.get("shutter")
    options |= {"spp": 16} | ({"shutter": shutter} if shutter else {})
    return pt.batch(stored / "scene.toml", [*frames, *more], folder / "##.exr", **options)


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
    before = contents(stored / "batch")
    for options in {}, {"integrator": "path"}:
        assert [entry["status"] for entry in batch_again(stored, **options)] == ["skipped"] * 2
    assert contents(stored / "batch") == before


@pytest.mark.usefixtures("device")
def test_a_batch_goes_on_as_it_began(stored, monkeypatch):
    def choose(tracer, options):
        asked.append(options.integrator)
        return choose_integrator(tracer, options)

    asked, coco = [], stored / "batch" / "annotations.json"
    monkeypatch.setattr(session, "choose_integrator", choose)
    before = coco.exists() and json.loads(coco.read_text())
    assert [entry["status"] for entry in batch_again(stored, {"seed": 3})] == ["skipped", "skipped", "done"]
    assert asked == ["path"]
    if before:
        after = json.loads(coco.read_text())
        assert (after["categories"], after["images"][:2]) == (before["categories"], before["images"])
        assert [record["area"] for record in after["annotations"]] == [before["annotations"][0]["area"]] * 3


@pytest.fixture
def concave(device, tmp_path, monkeypatch):
    """A model whose faces the release cut differently, and a batch of it that was stopped in its second frame."""
    monkeypatch.chdir(shutil.copytree(RELEASED / "1485aed" / "concave", tmp_path / "concave"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "an earlier release cut")
        yield lambda: [each["status"] for each in pt.batch("scene.toml", SEEDS, "batch/##.exr", spp=64)]


def test_a_batch_of_concave_faces_goes_on_within_its_frame(concave):
    finished = Path("batch/00.exr").read_bytes()
    assert concave() == ["skipped", "done"]
    assert "from version 0.2.0" in pt.read_image("batch/01.exr").metadata["warnings"][0]
    assert sorted(path.name for path in Path("batch").iterdir()) == ["00.exr", "01.exr", "manifest.json"]
    assert (concave(), Path("batch/00.exr").read_bytes()) == (["skipped"] * 2, finished)


def test_a_checkpoint_of_concave_faces_resumes_in_its_place(concave, capfd):
    old = pt.read_image(shutil.copy("batch/01.checkpoint.exr", "out.exr"))
    again = pt.render("scene.toml", seed=2, spp=16, resume="out.exr")
    assert np.array_equal(again.rgb, old.rgb)
    assert again.metadata["scene_hash"] != old.metadata["scene_hash"] == again.metadata["released_hash"]
    for spp, more in (32, 16), (64, 32):
        ran = run(capfd, *f"render scene.toml --seed 2 --spp {spp} --resume -o out.exr --json".split())
        assert (ran.code, ran.json["samples_rendered"], "other triangles" in ran.err) == (0, more, spp == 32)
    assert list(Path().glob("out*")) == [Path("out.exr")]
    assert pt.compare(pt.render("scene.toml", spp=1024), "out.exr").verdict == "pass"


def test_an_image_of_concave_faces_merges_once_a_resume_has_linked_the_hashes(concave):
    fresh = pt.render("scene.toml", seed=3, spp=16)
    with pytest.raises(pt.InputError, match="render the older one again with --resume"):
        pt.merge(["batch/00.exr", fresh])
    linked = pt.render("scene.toml", seed=2, spp=16, resume="batch/01.checkpoint.exr")
    for images in [linked, fresh, "batch/00.exr"], ["batch/00.exr", linked, fresh]:
        header = pt.merge(images).metadata
        assert (header["spp"], header["scene_hash"]) == (96, fresh.metadata["scene_hash"])
    with pytest.raises(pt.InputError, match="another scene"):
        pt.merge([linked, pt.render("scene.toml", seed=3, spp=16, env=2)])


@pytest.mark.parametrize(
    ("name", "old", "new"), [("model.obj", "-1 0.9 0.1", "-1 0.9001 0.1"), ("scene.toml", "0.5", "0.501")]
)
def test_stored_work_of_concave_faces_is_not_taken_for_a_changed_scene(concave, name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))
    with pytest.raises(pt.InputError, match="is of another scene"):
        pt.render("scene.toml", seed=2, spp=64, resume="batch/01.checkpoint.exr")
    with pytest.warns(pt.PathtracerWarning, match="is of another scene; it is set aside"):
        assert concave() == ["done"] * 2


@pytest.mark.parametrize("stored", ["cea8022"], indirect=True)
def test_a_golden_file_still_passes(stored):
    (stored / "test_golden.txt").rename(stored / "test_golden.py")
    golden = (stored / "golden" / "test_golden" / "test_scene.exr").read_bytes()
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=stored, capture_output=True, text=True)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout
    assert (stored / "golden" / "test_golden" / "test_scene.exr").read_bytes() == golden
