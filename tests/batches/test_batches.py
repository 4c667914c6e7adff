"""Numbered frames, their manifest, and a batch that is run again."""

import json
import signal

import numpy as np
import pytest

import pathtracer as pt
from tests.support.command import run
from tests.support.scenes import same

pytestmark = pytest.mark.usefixtures("device")

SCENE = """
environment = { radiance = 1 }
cameras = [{ name = "front", position = [0, 0, 4] }, { name = "top", position = [0, 4, 0.1] }]
objects = [{ name = "crate", shape = "box", material = "wood.001" }]
materials."wood.001" = { type = "lambert", base_color = 0.5 }
"""
SMALL = ["--size", "6x6", "--spp", 2, "--no-pilot", "--json"]
OPTIONS = {"size": (6, 6), "spp": 2, "pilot": False}


@pytest.fixture
def batch(capfd, tmp_path):
    (tmp_path / "scene.toml").write_text(SCENE)

    def go(*words, scene=tmp_path / "scene.toml"):
        return run(capfd, "batch", scene, "-o", tmp_path / "out" / "f-##.exr", *SMALL, *words)

    return go


def frame(folder, number):
    return pt.read_image(folder / "out" / f"f-{number:02}.exr")


def test_every_combination_is_a_frame(batch, tmp_path):
    ran = batch("--cameras", "all", "--sweep", "materials.wood.001.base_color=0.25,[1, 0, 0]")
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert (ran.code, ran.json["done"], manifest["frames"]) == (0, 4, ran.json["frames"])
    scene = pt.load(tmp_path / "scene.toml")
    red = scene.replace(objects=[scene.objects[0].replace(material=pt.Lambert((1, 0, 0)))])
    assert same(frame(tmp_path, 3), pt.render(red, camera="top", **OPTIONS))
    assert frame(tmp_path, 0).rgb[3, 3] == pytest.approx(0.25)
    assert manifest["frames"][3]["changes"] == {"materials.wood.001.base_color": [1, 0, 0], "camera": 1}
    assert manifest["frames"][0]["pose"] == pytest.approx(
        pt.transform(rotate=(180, 0, 0), translate=(0, 0, 4))
    )


def test_only_what_is_missing_or_changed_is_rendered_again(batch, tmp_path):
    def statuses(*words):
        return [entry["status"] for entry in batch("--turntable", 4, *words).json["frames"]]

    assert statuses() == ["done"] * 4
    positions = [frame(tmp_path, number).metadata["camera"]["position"] for number in range(4)]
    assert positions == [[0, 0, 4], [4, 0, 0], [0, 0, -4], [-4, 0, 0]]
    (tmp_path / "out/f-01.exr").unlink()
    (tmp_path / "out/f-02.exr").write_text("cut off")
    assert statuses() == ["skipped", "done", "done", "skipped"]
    assert statuses("--seed", 1) == ["done"] * 4
    (tmp_path / "scene.toml").write_text(SCENE.replace("0.5", "0.6"))
    assert statuses("--seed", 1) == ["done"] * 4


def test_a_failed_frame_is_reported_and_the_rest_are_made(batch, tmp_path):
    ran = batch("--sweep", "camera.fov=30,200,40")
    assert (ran.code, [entry["status"] for entry in ran.json["frames"]]) == (1, ["done", "failed", "done"])
    assert "frame 1 failed: camera: fov" in ran.err
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "f-00.exr",
        "f-02.exr",
        "manifest.json",
    ]


@pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning")
def test_an_animation_is_numbered_by_its_frames_and_its_camera_holds_still(batch, tmp_path, corpus):
    model = corpus / "gltf/SimpleMorph/glTF/SimpleMorph.gltf"
    assert batch("--frames", "2:3", "--fps", 2, "--aov", "depth", scene=model).code == 0
    first, second = frame(tmp_path, 2), frame(tmp_path, 3)
    camera = pt.Camera(**first.metadata["camera"])
    assert same(second, pt.render(pt.load(model, time=1.5), camera=camera, aovs=["depth"], **OPTIONS))
    assert not same(first, second)


def test_a_warning_of_every_frame_is_printed_once(batch, corpus):
    ran = batch("--frames", "0:2", scene=corpus / "gltf/Fox/glTF/Fox.gltf")
    assert (ran.code, ran.err.count("is not played")) == (0, 1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "say what the frames are"),
        (["--sweep", "sed=1,2"], "did you mean 'seed'"),
        (["--sweep", "materials.roughness=1"], "materials.NAME.FIELD"),
        (["--sweep", "seed"], "KEY=A,B"),
        (["--cameras", "frnot"], "did you mean 'front'"),
        (["--frames", "1:2"], "only to a glTF or USD file"),
        (["--turntable", 2, "--spp", 0], "spp"),
        (["--turntable", 2, "-o", "plain.png"], "####"),
        (["--turntable", 2000, "--sweep", "seed=" + ",".join(map(str, range(600)))], "past the limit"),
    ],
)
def test_what_would_spoil_every_frame_is_refused_at_once(batch, tmp_path, words, cause):
    ran = batch(*words)
    assert (ran.code, cause in ran.json["error"], list(tmp_path.glob("out/*"))) == (2, True, []), ran.err


def test_another_programs_manifest_is_not_overwritten(batch, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/manifest.json").write_text('{"name": "my app"}')
    assert batch("--turntable", 1).code == 2
    assert (tmp_path / "out/manifest.json").read_text() == '{"name": "my app"}'


def test_an_interrupted_batch_goes_on_within_its_frame(tmp_path):
    frames, options = (
        [{"seed": np.int64(seed)} for seed in range(3)],
        {"size": (40, 40), "spp": 1500, "max_bounces": 0},
    )

    def interrupt(fraction):
        if fraction > 1 / 3:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        pt.batch("cornell-box", frames, tmp_path / "#.exr", progress=interrupt, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.exr", "1.checkpoint.exr", "manifest.json"]
    entries = pt.batch("cornell-box", frames, tmp_path / "#.exr", **options)
    assert [entry["status"] for entry in entries] == ["skipped", "done", "done"]
    assert same(pt.read_image(tmp_path / "1.exr"), pt.render("cornell-box", seed=1, **options))
    assert not (tmp_path / "1.checkpoint.exr").exists()
