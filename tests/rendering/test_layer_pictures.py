"""Normals in the camera's frame, and layers as PNG files."""

from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from tests.support.command import run

SMALL = {"size": (16, 12), "spp": 1, "pilot": False}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("make", [pt.render, pt.rasterize])
def test_a_ball_s_camera_normals_are_its_place_in_the_image(make, device):
    camera = pt.Camera((2, 3, -4), up=(1, 1, 0), projection="orthographic", height=2)
    scene = pt.Scene([pt.Object(pt.shapes.sphere(64), pt.Lambert(0.5))], environment=1)
    normals = make(scene, camera=camera, size=(8, 8), aovs=["camera_normal"]).aovs["camera_normal"]
    right, up = np.meshgrid(np.linspace(-7, 7, 8) / 8, np.linspace(7, -7, 8) / 8)
    squares = right**2 + up**2
    expected = np.dstack([right, up, np.sqrt(np.abs(1 - squares))]) * (squares < 1)[..., None]
    assert normals == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("command", ["render --spp 1 --no-pilot", "raster"])
def test_each_png_holds_its_layer(command, device, opencv, capfd):
    words = "cornell-box --size 24x12 --aov depth,camera_normal,object_id,albedo,uv -o a.exr -o {layer}/a.png"
    assert run(capfd, *command.split(), *words.split()).code == 0
    layers = pt.read_image("a.exr").aovs
    found = {
        path.parent.name: opencv.imread(str(path), opencv.IMREAD_UNCHANGED) for path in Path().glob("*/a.png")
    }
    is_hit = np.isfinite(layers["depth"])
    assert found.keys() == layers.keys() - {"uv"} and 0 < is_hit.mean() < 1
    assert found["depth"] == pytest.approx(np.where(is_hit, 1000 * layers["depth"], 0), abs=0.501)
    assert found["object_id"].dtype == np.uint16 and np.array_equal(found["object_id"], layers["object_id"])
    normals = found["camera_normal"][..., ::-1] / 127.5 - 1
    assert normals[is_hit] == pytest.approx(layers["camera_normal"][is_hit], abs=0.004)
    assert not found["camera_normal"][~is_hit].any()
    assert (found["albedo"][..., ::-1] / 255) ** 2.2 == pytest.approx(layers["albedo"], abs=0.015)


def test_a_batch_mends_its_layers_and_does_not_take_them_for_images(device):
    def statuses():
        outputs = ["data/{layer}/#.png", "data/#.exr"]
        entries = pt.batch(
            "cornell-box", [{}, {"seed": 1}], outputs, aovs=["depth"], transforms=True, **SMALL
        )
        return [entry["status"] for entry in entries]

    assert statuses() == ["done", "done"]
    Path("data/depth/1.png").unlink()
    assert statuses() == ["skipped", "done"] and Path("data/depth/1.png").exists()
    assert ".png" not in Path("data/transforms.json").read_text()


def test_values_that_do_not_fit_are_not_wrapped_in_silence(device, opencv):
    scene = pt.Scene([pt.Object(pt.shapes.box(), pt.Lambert(0.5), id=70_000)], environment=1)
    options = SMALL | {"camera": pt.Camera((0, 0, 70), fov=0.1)}
    with pytest.warns(pt.PathtracerWarning, match="to 65.535 m"):
        pt.batch(scene, [{}], ["#.png", "#.{layer}.png"], aovs=["depth"], **options)
    assert not opencv.imread("0.depth.png", opencv.IMREAD_UNCHANGED).any()
    with pytest.warns(pt.PathtracerWarning, match="ids up to 65535"):
        (entry,) = pt.batch(scene, [{}], ["#.png", "#.{layer}.png"], aovs=["object_id"], **options)
    assert entry["status"] == "failed"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--aov depth -o {layer}.png", "add an output for the image itself"),
        ("--aov depth -o a.png -o {layer}.jpg", "should end in .png"),
        ("--aov depth,motion -o a.png -o {layer}.png", "add an .exr output for 'motion'"),
        ("--aov depth -o depth.png -o {layer}.png", "both the image and a layer"),
        ("-o a.png -o {layer}.png", "needs --aov"),
    ],
)
def test_outputs_that_cannot_hold_the_layers_are_refused(words, message, capfd):
    result = run(capfd, "render", "cornell-box", *words.split())
    assert result.code == 2 and message in result.err
