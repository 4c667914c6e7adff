"""NeRF's files mean to its loaders what they mean to us, and are read back."""

import json
from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from tests.support.command import run

SMALL = {"size": (24, 16), "spp": 1, "pilot": False}
SPLITS = ("train", "val", "test")
PLACE = {"position": (0.3, 0.35, -0.4), "target": (0.25, 0.25, 0), "up": (0.2, 1, 0), "shift": (0.05, -0.03)}
CAMERAS = {
    "pinhole": pt.Camera(**PLACE, pixel_aspect=1.2),
    "distorted": pt.Camera(**PLACE, distortion=[-0.1, 0.03, 0.01, -0.02, 0.005]),
    "fisheye": pt.Camera(**PLACE, projection="fisheye", fov=80, distortion=[0.05, -0.02, 0.01, 0.002]),
}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name="transforms"):
    return json.loads(Path(f"data/{name}.json").read_text())


def numbers():
    """Follows NeRF's own loader, which adds the suffix, and nerfstudio's, which reads the lists."""
    found = [
        [frame["file_path"] + ".png" for frame in read(f"transforms_{split}")["frames"]] for split in SPLITS
    ]
    assert found == [read()[f"{split}_filenames"] for split in SPLITS]
    assert all(Path("data", name).is_file() for names in found for name in names)
    return [[int(Path(name).stem) for name in names] for names in found]


@pytest.mark.parametrize("kind", CAMERAS)
def test_opencv_projects_each_pixel_s_point_back_onto_it(kind, device, opencv, capfd):
    options = SMALL | {"aovs": ["position"], "crop": (2, 1, 20, 14)}
    pt.batch("cornell-box", [{"camera": CAMERAS[kind]}], "data/#.exr", transforms=True, **options)
    meta, position = read(), pt.read_image("data/0.exr").aovs["position"]
    is_hit = np.isfinite(position[..., 0])
    to_camera = np.linalg.inv(meta["frames"][0]["transform_matrix"])
    points = (position[is_hit] @ to_camera[:3, :3].T + to_camera[:3, 3]) * (1, -1, -1)
    matrix = np.array([[meta["fl_x"], 0, meta["cx"]], [0, meta["fl_y"], meta["cy"]], [0, 0, 1]])
    tools, names = {"OPENCV": (opencv, "k1 k2 p1 p2 k3"), "OPENCV_FISHEYE": (opencv.fisheye, "k1 k2 k3 k4")}[
        meta["camera_model"]
    ]
    coefficients = np.array([meta.get(name, 0.0) for name in names.split()])
    places = tools.projectPoints(points[:, None], np.zeros(3), np.zeros(3), matrix, coefficients)[0][:, 0]
    assert is_hit.sum() > 40 and places == pytest.approx(np.argwhere(is_hit)[:, ::-1] + 0.5, abs=2e-3)
    assert "camera_angle_x" not in read("transforms_train")

    words = "cornell-box --cameras data/transforms.json --aov position --spp 1 --no-pilot -o again/#.exr"
    assert run(capfd, "batch", *words.split()).code == 0
    assert pt.read_image("again/0.exr").aovs["position"] == pytest.approx(position, abs=1e-4)


def test_a_frame_keeps_its_split_whichever_batch_makes_it(device, capfd):
    pt.batch("cornell-box", [{"number": n} for n in (0, 7, 8, 9)], "data/#.png", transforms=True, **SMALL)
    pt.batch("cornell-box", [{"number": n} for n in (10, 19)], "data/#.png", **SMALL)
    assert numbers() == [[0, 7, 10], [8], [9, 19]]
    assert read("transforms_val")["camera_angle_x"] == pytest.approx(2 * np.arctan(12 / read()["fl_x"]))
    words = (
        "cornell-box --sweep seed=0 --spp 1 --size 24x16 --no-pilot --transforms --splits 1,0,1 -o data/#.png"
    )
    assert run(capfd, "batch", *words.split()).code == 0
    pt.batch("cornell-box", [{"number": 3}], "data/#.png", transforms=True, **SMALL)
    assert numbers() == [[0, 8, 10], [], [3, 7, 9, 19]]


def test_a_user_s_own_split_is_kept(device):
    pt.batch("cornell-box", [{}], "data/#.png", transforms=True, **SMALL)
    Path("data/transforms_val.json").write_text(own := json.dumps(read()))
    pt.batch("cornell-box", [{"number": 1}], "data/#.png", **SMALL)
    assert Path("data/transforms_val.json").read_text() == own
    with pytest.warns(pt.PathtracerWarning, match="transforms_val.old-1.json"):
        pt.batch("cornell-box", [{}], "data/#.png", transforms=True, **SMALL)
    assert Path("data/transforms_val.old-1.json").read_text() == own


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        ([{}], {"splits": (0.8, 0.1, 0.1)}, "three whole numbers"),
        ([{}], {"splits": (0, 0, 0)}, "three whole numbers"),
        ([{}], {"splits": (1, 1, 1), "transforms": False}, "ask for that too"),
        ([{}, {"camera.projection": "fisheye"}], {}, "only perspective cameras, or only fisheyes"),
    ],
)
def test_what_the_files_cannot_hold_is_refused(frames, options, message):
    with pytest.raises(pt.InputError, match=message):
        pt.batch("cornell-box", frames, "data/#.png", **{"transforms": True} | options)


def written(document):
    Path("cameras.json").write_text(json.dumps(document))
    return "cameras.json"


MATRIX = [[0, 0, 1, 4], [1, 0, 0, 0], [0, 1, 0, 1], [0, 0, 0, 1]]
PLAIN = {"camera_angle_x": np.pi / 2, "frames": [{"file_path": "./train/r_0", "transform_matrix": MATRIX}]}


def test_nerf_s_own_files_have_only_a_horizontal_angle():
    (frame,) = pt.read_transforms(written(PLAIN), (200, 100))
    places = frame["camera"].project([(0, 0, 1), (0, 4, 3)], frame["size"])
    assert places == pytest.approx(np.array([(99.5, 49.5), (199.5, -0.5)])) and frame["camera"].name == "r_0"
    assert pt.read_transforms("cameras.json")[0]["size"] == (512, 512)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"frames": []}, "should have a list of `frames`"),
        ({"frames": [{}]}, r"frames\[0\]: transform_matrix is missing"),
        ({"frames": [{"transform_matrix": np.diag([2, 2, 2, 1]).tolist()}]}, "neither scales nor mirrors"),
        ({"frames": [{"transform_matrix": np.transpose(MATRIX).tolist()}]}, "last row"),
        ({"camera_angle_x": None}, "should have fl_x or camera_angle_x"),
        ({"camera_angle_x": 45}, "camera_angle_x: should be less than"),
        ({"fl_x": 100}, "should have w and h"),
        ({"camera_model": "EQUIRECTANGULAR"}, "camera_model"),
        ({"k4": 0.1}, "k4: should be 0"),
    ],
)
def test_a_file_that_cannot_be_followed_is_refused(changes, message):
    with pytest.raises(pt.InputError, match=f"cameras.json: .*{message}"):
        pt.read_transforms(written(PLAIN | changes))


def test_the_file_of_the_cameras_is_not_overwritten(capfd):
    Path("transforms.json").write_text(json.dumps(PLAIN))
    result = run(capfd, "batch", *"cornell-box --cameras transforms.json --transforms -o #.png".split())
    assert result.code == 2 and "would overwrite" in result.err
