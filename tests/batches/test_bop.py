"""BOP's files are read with OpenCV and NumPy alone. A model that is drawn by its pose gives its mask and its depth."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import pathtracer as pt
from tests.support.command import run
from tests.support.scenes import BOX

SMALL = {"size": (64, 48), "spp": 1, "pilot": False}
RING, GREY = pt.shapes.torus(12, 0.4), pt.Lambert(0.5)
pytestmark = [
    pytest.mark.usefixtures("device", "elsewhere"),
    pytest.mark.filterwarnings("error::pathtracer.PathtracerWarning"),
]


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tool(id_, translate, rotate, scale=1):
    """It has two parts, of which the first is stretched and mirrored, and its origin is not its middle."""
    place = pt.transform(translate=translate, rotate=rotate, scale=scale)
    head = pt.transform(translate=(0.1, 0.3, 0), rotate=(0, 0, 20), scale=(-0.5, 0.15, 0.2))
    label = {"id": id_, "class_id": 3, "class_name": "tool"}
    return [
        pt.Object(BOX, pt.Lambert((1, 0, 0.216)), place @ head, **label),
        pt.Object(RING, GREY, place @ pt.transform(rotate=(70, 0, 0), scale=0.2), **label),
    ]


def cube(id_, translate):
    return pt.Object(BOX, GREY, pt.transform(translate=translate, scale=0.1), id=id_, class_id=5)


def bench(scale=1, seed=0):
    """The second tool is cut by the image's edge, a wall hides one cube, and the other cube is out of view."""
    turns = np.random.default_rng(seed).uniform(0, 360, (2, 3))
    wall = pt.Object(BOX, GREY, pt.transform(translate=(-0.35, 0, 0.6), scale=(0.5, 0.7, 0.05)))
    objects = [*tool(1, (0, 0, 0), turns[0], scale), *tool(2, (1.05, 0.3, 0), turns[1], scale)]
    objects += [cube(3, (-0.55, 0, 0)), cube(4, (0, 9, 0)), wall]
    camera = pt.Camera((0.1, 0.2, 2), shift=(0.03, -0.02), pixel_aspect=1.1)
    return pt.Scene(objects, cameras=[camera], environment=1)


def read(name):
    return json.loads(Path("data/bop", name).read_text())


def read_model(obj_id):
    header, body = Path(f"data/bop/models/obj_{obj_id:06}.ply").read_text().split("end_header\n")
    count, lines = int(header.split("element vertex ")[1].split()[0]), body.splitlines()
    return np.loadtxt(lines[:count]), np.loadtxt(lines[count:], int)[:, 1:]


def drawn(opencv, pose, camera, width, height):
    """Returns the depth of a model on a canvas of three images by three, which is infinite beside it."""
    vertices, triangles = read_model(pose["obj_id"])
    rotation, shift = np.reshape(pose["cam_R_m2c"], (3, 3)), np.array(pose["cam_t_m2c"])
    points, matrix = vertices[:, :3].copy(), np.reshape(camera["cam_K"], (3, 3))
    places = opencv.projectPoints(points, opencv.Rodrigues(rotation)[0], shift, matrix, None)[0][:, 0]
    y, x = np.mgrid[-height : 2 * height, -width : 2 * width]
    pixels, depth = np.dstack([x, y, np.ones_like(x)]).astype(float), np.full(x.shape, np.inf)
    for corners in triangles:
        weights = pixels @ np.linalg.inv(np.column_stack([places[corners], np.ones(3)]))
        inside = (weights >= 0).all(axis=2)
        found = 1 / (weights[inside] @ (1 / (points[corners] @ rotation[2] + shift[2])))
        depth[inside] = np.minimum(depth[inside], found)
    return depth


def check_scene(opencv, scene=0):
    """Checks every frame of a scene against its own pictures, and returns its poses."""
    folder = f"train/{scene:06}"
    cameras, poses, infos = (read(f"{folder}/scene_{name}.json") for name in ("camera", "gt", "gt_info"))
    assert cameras.keys() == poses.keys() == infos.keys()
    for key, camera in cameras.items():

        def image(kind, suffix="", key=key):
            return opencv.imread(
                f"data/bop/{folder}/{kind}/{int(key):06}{suffix}.png", opencv.IMREAD_UNCHANGED
            )

        assert image("depth").dtype == np.uint16 and image("rgb").shape[:2] == image("depth").shape
        (height, width), step = image("depth").shape, camera["depth_scale"]
        measured = image("depth") * step
        for index, (pose, info) in enumerate(zip(poses[key], infos[key], strict=True)):
            canvas = drawn(opencv, pose, camera, width, height)
            depth = canvas[height:-height, width:-width]
            whole, visible = (image(kind, f"_{index:06}") == 255 for kind in ("mask", "mask_visib"))
            assert whole.any() and np.array_equal(whole, np.isfinite(depth))
            assert np.array_equal(visible, np.abs(depth - measured) < 0.52 * step)
            boxes = [
                [x - dx, y - dy, w - 1, h - 1] if visible.any() else [-1] * 4
                for mask, dx, dy in ((np.isfinite(canvas), width, height), (visible, 0, 0))
                for x, y, w, h in [opencv.boundingRect(mask.astype(np.uint8))]
            ]
            assert info == {
                "bbox_obj": boxes[0],
                "bbox_visib": boxes[1],
                "px_count_all": np.isfinite(canvas).sum(),
                "px_count_valid": (measured[whole] > 0).sum(),
                "px_count_visib": visible.sum(),
                "visib_fract": visible.sum() / np.isfinite(canvas).sum(),
            }
        assert image("mask", f"_{len(poses[key]):06}") is None
    return poses


def statuses(scene, frames, output="data/#.png", **options):
    return [entry["status"] for entry in pt.batch(scene, frames, output, **SMALL | options)]


def files(folder="data"):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_model_in_its_pose_gives_its_masks_and_its_depth(opencv):
    statuses(bench(), [{}, {"scene": bench(seed=1)}, {"crop": (20, 10, 30, 25)}], bop=True)
    poses, infos = check_scene(opencv), read("train/000000/scene_gt_info.json")["0"]
    assert [pose["obj_id"] for pose in poses["0"]] == [3, 3, 5] and len(poses) == 3
    assert 0 < infos[0]["visib_fract"] < 1 and infos[2]["visib_fract"] == 0
    assert infos[1]["px_count_all"] > infos[1]["px_count_visib"] == infos[1]["px_count_valid"]
    assert Path("data/bop/train/000000/rgb/000001.png").read_bytes() == Path("data/1.png").read_bytes()
    camera = read("train/000000/scene_camera.json")["0"]
    rotation = np.reshape(camera["cam_R_w2c"], (3, 3))
    assert camera["depth_scale"] == 1 and read("camera.json")["fx"] == camera["cam_K"][0]
    assert rotation @ (-550, 0, 0) + camera["cam_t_w2c"] == pytest.approx(poses["0"][2]["cam_t_m2c"])
    assert np.reshape(poses["0"][2]["cam_R_m2c"], (3, 3))[:, 2] == pytest.approx(rotation[:, 1])  # Z is up.


def test_the_models_are_centred_and_face_outward():
    statuses(bench(), [{}], "data/#.exr", bop=True)
    infos = read("models/models_info.json")
    assert infos["5"]["diameter"] == pytest.approx(100 * 3**0.5) and infos["5"]["min_y"] == pytest.approx(-50)
    vertices, triangles = read_model(3)
    assert infos["3"]["diameter"] == pytest.approx(pdist(vertices[:, :3]).max())
    assert [infos["3"][f"size_{axis}"] for axis in "xyz"] == pytest.approx(2 * vertices[:, :3].max(axis=0))
    a, b, c = vertices[triangles, :3].swapaxes(0, 1)
    assert (np.cross(a, b) * c)[:12].sum() / 6 == pytest.approx(500 * 150 * 200)
    assert ((np.cross(b - a, c - a) * vertices[triangles[:, 0], 3:6]).sum(axis=1) > 0).all()
    assert vertices[0, 6:].tolist() == [255, 0, 128]


def test_a_model_too_far_for_millimetres_gets_coarser_steps(opencv):
    scene = pt.Scene(tool(1, (0, 0, -100), (10, 20, 30), 100), cameras=[pt.Camera((0, 0, 1))], environment=1)
    statuses(scene, [{}], bop=True)
    assert check_scene(opencv)["0"] and read("train/000000/scene_camera.json")["0"]["depth_scale"] == 10


def test_poses_follow_an_animation(opencv):
    motion = pt.Motion(velocity=(0.3, 0, 0), spin=(0, 50, 0))
    scene = bench().replace(objects=[item.replace(motion=motion) for item in tool(1, (0, 0, 0), (5, 6, 7))])
    statuses(scene, [{"time": 0}, {"time": 1}], bop=True)
    first, second = check_scene(opencv).values()
    assert abs(first[0]["cam_t_m2c"][0] - second[0]["cam_t_m2c"][0]) > 200


def test_a_batch_goes_on_and_mends_what_is_missing():
    frames = [{"scene": bench(seed=seed)} for seed in range(4)]
    statuses(bench(), frames, "whole/#.png", bop=True)

    def interrupt(part):
        if part >= 0.5 and Path("data/1.png").exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        statuses(bench(), frames, bop=True, progress=interrupt)
    assert list(read("train/000000/scene_gt.json")) == ["0", "1"]
    assert statuses(bench(), frames, bop=True) == ["skipped", "skipped", "done", "done"]
    assert files("data/bop") == files("whole/bop")
    Path("data/bop/train/000000/mask/000001_000001.png").write_bytes(b"cut")
    Path("data/bop/models/obj_000005.ply").unlink()
    assert statuses(bench(), frames) == ["skipped", "done", "skipped", "skipped"]
    assert files("data/bop") == files("whole/bop")


def test_later_batches_add_frames_and_scenes_and_keep_what_a_user_added(opencv):
    statuses(bench(), [{}], bop=True, coco=True)
    infos = read("models/models_info.json")
    infos["5"]["symmetries_discrete"] = [[1]]
    Path("data/bop/models/models_info.json").write_text(json.dumps(infos))
    statuses(bench(seed=1), [{"number": 7}])
    statuses(bench(seed=2), [{}], "data/more-#.jpg")
    statuses(bench().replace(objects=bench().objects[:2]), [{}])
    assert {key: len(poses) for key, poses in check_scene(opencv).items()} == {"0": 1, "7": 3}
    assert list(check_scene(opencv, 1)) == ["0"] and read("models/models_info.json") == infos
    assert len(json.loads(Path("data/annotations.json").read_text())["images"]) == 3


def test_a_class_has_one_model(opencv):
    statuses(bench(), [{}, {"seed": 1}], bop=True)
    before = files()
    with pytest.raises(pt.InputError, match="'tool' has things of several shapes"):
        statuses(bench(), [{}, {"scene": bench(1.01)}])
    with pytest.raises(pt.InputError, match="'tool' has another shape in other frames"):
        statuses(bench(0.8), [{}])
    assert files() == before
    with pytest.warns(pt.PathtracerWarning) as caught:
        assert statuses(bench(0.8), [{}, {"camera.fov": 200}]) == ["done", "failed"]
    assert "leaves out '1.png'" in str(caught[-1].message) and list(check_scene(opencv)) == ["0"]


def test_another_program_s_dataset_is_kept():
    Path("data/bop/models").mkdir(parents=True)
    Path("data/bop/models/obj_000003.ply").write_text("a scan")
    statuses(bench(), [{}])
    with pytest.warns(pt.PathtracerWarning, match="is now .*bop.old-1"):
        statuses(bench(), [{}], bop=True)
    assert files("data/bop.old-1") == {Path("models/obj_000003.ply"): b"a scan"}
    before = files("data/bop")
    with pytest.raises(pt.InputError, match="would overwrite a folder"):
        statuses("data/bop/models/obj_000003.ply", [{}])
    Path("data/manifest.json").unlink()
    with pytest.warns(pt.PathtracerWarning, match="is now .*bop.old-2"):
        statuses(bench(), [{"number": 1}], bop=True)
    assert files("data/bop.old-2") == before


@pytest.mark.parametrize(
    "changes",
    [
        {"camera.projection": "orthographic"},
        {"camera.projection": "fisheye"},
        {"camera.distortion": [0.1, 0, 0, 0]},
    ],
)
def test_a_camera_that_k_does_not_describe_is_refused(changes):
    with pytest.raises(pt.InputError, match="BOP holds only perspective cameras without distortion"):
        statuses(bench(), [{}, changes], bop=True)
    assert not files()


def test_the_command_labels_a_textured_model_by_its_name(corpus, opencv, capfd):
    shutil.copy(corpus / "gltf" / "Duck" / "glTF-Binary" / "Duck.glb", "duck.glb")
    words = "duck.glb --turntable 1 --orbit 30,20 --size 24x16 --spp 1 --no-pilot --bop -o data/#.png"
    assert run(capfd, "batch", *words.split()).code == 0
    (pose,) = check_scene(opencv)["0"]
    red, green, blue = np.median(read_model(pose["obj_id"])[0][:, 6:], axis=0)
    assert red > 240 and 180 < green < 230 and blue < 30
