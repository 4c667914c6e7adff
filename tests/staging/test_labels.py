"""Ids, annotations, Cryptomatte, COCO, transforms.json and movies."""

import json
import warnings

import numpy as np
import OpenEXR
import pytest
from PIL import Image as Picture
from PIL import ImageSequence

import pathtracer as pt
from pathtracer.film.cryptomatte import name_hash
from tests.conftest import installed
from tests.support.command import run
from tests.support.gltf_model import Model
from tests.support.scenes import BOX, QUAD, glow, place, probe

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.exact_kernels]
GREY = pt.Lambert(0.5)
PLAN = pt.Camera(
    (32, -16, 9), (32, -16, 0), projection="orthographic", height=32
)  # of 64x32 pixels, each a metre


def card(x, y, width, height, z=0, **fields):
    steps = {"translate": (x + width / 2, -y - height / 2, z), "scale": (width, height, 1)}
    return place(QUAD, GREY, **steps).replace(**fields)


CARDS = pt.Scene(
    [
        card(10, 4, 20, 10, id=7, class_id=2, class_name="cat", name="half hidden"),
        card(20, 0, 20, 20, 1, id=9, class_id=3, class_name="dog"),
        card(40, 10, 30, 22, 1, id=9, class_id=3),
        card(22, 2, 2, 2, id=4, class_id=2),
        card(5, 7, 1, 1, id=2_000_000_000, class_id=2),
        card(0, 30, 2, 2),
    ],
    cameras=[PLAN],
    environment=1,
)


@pytest.mark.parametrize(
    "make", [lambda *a, **k: pt.render(*a, spp=1, **k), pt.rasterize], ids=["path", "raster"]
)
def test_chosen_ids_and_classes(make, tmp_path):
    make(CARDS, size=(64, 32), aovs=["object_id", "class_id"]).save(tmp_path / "a.exr")
    image = pt.read_image(tmp_path / "a.exr")
    places = [5, 5, 15, 7, 31, 0], [12, 25, 50, 5, 0, 0]
    assert image.aovs["object_id"][places].tolist() == [7, 9, 9, 2_000_000_000, 2_000_000_001, 0]
    assert image.aovs["class_id"][places].tolist() == [2, 3, 3, 2, 0, 0]
    assert image.metadata["object_names"]["7"] == "half hidden"
    assert image.metadata["class_names"] == {"2": "cat", "3": "dog"}


def test_a_query_gives_the_same_ids():
    with pt.Renderer(CARDS) as renderer:
        assert renderer.intersect([(12, -5, 5), (0, 9, 5)], (0, 0, -1)).object_id.tolist() == [7, 0]


def test_an_animation_that_hides_a_node_changes_no_other_id(tmp_path):
    model = Model(tmp_path)
    model.update(nodes=[{"mesh": 0}, {"mesh": 0, "name": "stays"}], scenes=[{"nodes": [0, 1]}])
    keys = {
        "input": model.accessor(np.float32([0, 1])),
        "output": model.accessor(np.float32([[1] * 3, [0] * 3])),
    }
    model["animations"] = [
        {"samplers": [keys], "channels": [{"sampler": 0, "target": {"node": 0, "path": "scale"}}]}
    ]
    assert [item.name for item in model.load(time=0).objects] == ["", "stays"]
    assert [(item.name, item.id) for item in model.load(time=1).objects] == [("stays", 2)]


def test_boxes_and_visible_shares():
    things = {
        t["id"]: t for t in pt.render(CARDS, size=(64, 32), spp=1, annotate=True).metadata["annotations"]
    }
    keys = "box", "full_box", "area", "visible_share"
    assert [things[7][key] for key in keys] == [[10, 4, 10, 10], [10, 4, 20, 10], 100, 0.5]
    assert [things[4][key] for key in keys] == [None, [22, 2, 2, 2], 0, 0]
    assert [things[9][key] for key in keys] == [[20, 0, 44, 32], [20, 0, 44, 32], 400 + 24 * 22, 1]


def test_a_3d_box_turns_with_its_object():
    box = place(BOX, GREY, scale=(1, 2, 3), rotate=(10, 40, 0), translate=(0, 1, 0))
    scene = pt.Scene([box], cameras=[pt.Camera((0, 1, 1.2), (0, 1, 0))], environment=1)
    (thing,) = pt.render(scene, size=(8, 8), crop=(2, 2, 4, 3), spp=1, annotate=True).metadata["annotations"]
    assert thing["box"] == [0, 0, 4, 3]
    assert thing["box_3d"]["center"] == pytest.approx((0, 1, 0))
    assert thing["box_3d"]["size"] == pytest.approx((1, 2, 3))
    assert thing["box_3d"]["rotation"] == pytest.approx(pt.transform(rotate=(10, 40, 0))[:3, :3])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycocotools_reads_the_masks_and_boxes(tmp_path):
    def batch(scene):
        outputs = [tmp_path / "##.exr", tmp_path / "##.png"]
        return [
            entry["status"]
            for entry in pt.batch(scene, [{}, {"seed": 1}], outputs, coco=True, size=(64, 32), spp=1)
        ]

    assert (batch(CARDS), batch(CARDS)) == (["done"] * 2, ["skipped"] * 2)
    coco = installed("pycocotools.coco").COCO(tmp_path / "annotations.json")
    assert coco.imgs[1] == {"id": 1, "file_name": "01.png", "width": 64, "height": 32}
    assert {number: each["name"] for number, each in coco.cats.items()} == {2: "cat", 3: "dog"}
    records = {record["object_id"]: record for record in coco.imgToAnns[1]}
    assert records.keys() == {7, 9, 2_000_000_000}
    assert (records[2_000_000_000]["bbox"], records[2_000_000_000]["area"]) == ([5, 7, 1, 1], 1)
    ids, masks = pt.read_image(tmp_path / "01.exr").aovs["object_id"], installed("pycocotools.mask")
    for id_, record in records.items():
        assert (record["iscrowd"], type(record["segmentation"])) == (0, list)
        assert np.array_equal(coco.annToMask(record), ids == id_)
        runs = coco.annToRLE(record)
        assert (masks.toBbox(runs).tolist(), masks.area(runs)) == (record["bbox"], record["area"])
    relabelled = CARDS.replace(objects=[item.replace(class_id=5, class_name="pet") for item in CARDS.objects])
    assert batch(relabelled) == ["done"] * 2


def test_transforms_json_projects_what_a_pixel_shows(tmp_path):
    camera = pt.Camera((1, 2, 3), shift=(0.1, -0.2), fov=30)
    scene = pt.Scene([place(BOX, GREY, scale=3)], environment=1)
    pt.batch(
        scene,
        [{"camera": camera}],
        tmp_path / "#.exr",
        transforms=True,
        size=(12, 8),
        spp=1,
        aovs=["position"],
    )
    file = json.loads((tmp_path / "transforms.json").read_text())
    (frame,) = file["frames"]
    point = pt.read_image(tmp_path / frame["file_path"]).aovs["position"][2, 9]
    x, y, z, _ = np.linalg.inv(frame["transform_matrix"]) @ [*point, 1]
    assert (file["cx"] - file["fl_x"] * x / z, file["cy"] + file["fl_y"] * y / z) == pytest.approx(
        (9.5, 2.5), abs=1e-4
    )
    assert (file["w"], file["h"]) == (12, 8)


def test_no_cryptomatte_id_is_a_special_float():
    assert f"{name_hash('hello'):08x}" == "248bfa47"
    exponents = np.array([name_hash(f"name {number}") for number in range(10_000)]) >> 23 & 255
    assert (exponents.min(), exponents.max()) == (1, 254)


def test_cryptomatte_ranks_and_manifest(tmp_path):
    names = ["ちゃわん", 'a "quoted" \\ é', "hello"]
    strips = [
        card(0.7, 0, 0.3, 1, name=names[1]),
        card(0, 0, 0.5, 1, name=names[0]),
        card(0.5, 0, 0.2, 1, name=names[2]),
    ]
    camera = pt.Camera((1, -0.5, 9), (1, -0.5, 0), projection="orthographic", height=1)
    image = pt.render(pt.Scene(strips, cameras=[camera], environment=1), size=(2, 1), aovs=["cryptomatte"])
    image.save(tmp_path / "a.exr")
    pt.read_image(tmp_path / "a.exr").save(tmp_path / "b.exr")
    file = OpenEXR.File(str(tmp_path / "b.exr"), separate_channels=True)
    header, channels = file.header(), {name: channel.pixels[0] for name, channel in file.channels().items()}
    prefix = "cryptomatte/3ae39a5/"  # the first seven digits of the hash of the layer's name
    assert [header[prefix + key] for key in ("name", "hash", "conversion")] == [
        "CryptoObject",
        "MurmurHash3_32",
        "uint32_to_float32",
    ]
    manifest = json.loads(header[prefix + "manifest"])
    assert manifest == {name: f"{installed('mmh3').hash(name.encode(), signed=False):08x}" for name in names}
    ids, shares = (
        np.array([channels[f"CryptoObject{i:02}.{c}"] for i in range(3) for c in pair])
        for pair in ("RB", "GA")
    )
    assert ids.dtype == np.float32 and header["compression"] == OpenEXR.ZIP_COMPRESSION
    assert ids.view(np.uint32)[:, 0].tolist() == [*(int(manifest[name], 16) for name in names), 0, 0, 0]
    assert shares[:, 0] == pytest.approx([0.5, 0.3, 0.2, 0, 0, 0], abs=1 / 256)
    assert shares.sum(axis=0).tolist() == [1, 0]
    assert channels["CryptoMaterial00.G"].tolist() == [1, 0]


def test_a_matte_blurs_with_the_picture():
    moving = place(QUAD, glow(1), translate=(-2, 0, 0)).replace(motion=pt.Motion(velocity=(4, 0, 0)))
    scene = pt.Scene([moving], cameras=[probe()], environment=0)
    image = pt.render(scene, size=(2, 2), shutter=1, aovs=["cryptomatte"], pilot=False)
    assert image.aovs["CryptoObject00"][..., 1] == pytest.approx(0.25, abs=1e-6)


@pytest.mark.parametrize("suffix", ["webp", "gif", "mp4"])
def test_a_movie_has_each_frame_for_its_time(suffix, tmp_path):
    av, path = installed("av"), tmp_path / f"movie.{suffix}"
    colors = [(1, 0, 0), (0, 1, 0), (0.2, 0.2, 0.2)]
    pt.batch(
        pt.Scene(cameras=[PLAN]), [{"env": color} for color in colors], path, fps=30, size=(17, 16), spp=1
    )
    assert list(tmp_path.iterdir()) == [path]
    if suffix == "mp4":
        with av.open(path) as movie:
            frames = [frame.to_ndarray(format="rgb24") for frame in movie.decode(video=0)]
            seconds = movie.duration / 1e6
    else:
        pairs = [
            (np.asarray(f.convert("RGB")), f.info["duration"])
            for f in ImageSequence.Iterator(Picture.open(path))
        ]
        frames, seconds = [pair[0] for pair in pairs], sum(pair[1] for pair in pairs) / 1000
    assert np.array(frames)[:, 8, 8] == pytest.approx(np.array([(255, 0, 0), (0, 255, 0), (124,) * 3]), abs=4)
    assert seconds == pytest.approx(0.1, abs=1e-3)


@pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning")
def test_a_movie_waits_for_a_frame_that_failed(tmp_path):
    scene, path = pt.Scene(cameras=[PLAN], environment=1), tmp_path / "a.gif"
    pt.batch(scene, [{}, {"camera": "other"}], path, size=(4, 4), spp=1)
    assert not path.exists()
    assert [entry["status"] for entry in pt.batch(scene, [{}, {}], path, size=(4, 4), spp=1)] == [
        "skipped",
        "done",
    ]
    assert path.exists()


def test_a_turntable_s_vectors_lead_to_its_next_camera(tmp_path, capfd):
    (tmp_path / "s.toml").write_text('objects = [{ shape = "box" }]\nenvironment.radiance = 1')
    flags = "--turntable 12 --fps 10 --size 8x8 --spp 1 --aov motion,position".split()
    entries = run(capfd, "batch", tmp_path / "s.toml", *flags, "-o", tmp_path / "#.exr", "--json").json[
        "frames"
    ]
    layers = pt.read_image(tmp_path / "3.exr").aovs
    x, y, z = (
        np.array(entries[4]["intrinsics"]) @ np.array(entries[4]["pose"])[:3] @ [*layers["position"][4, 4], 1]
    )
    assert layers["motion"][4, 4] == pytest.approx((x / z - 4, y / z - 4), abs=1e-3)


def test_one_exposure_serves_a_batch(tmp_path):
    frames = [{"env": 4}, {"env": 8}]
    for count in 1, 2:
        entries = pt.batch(
            pt.Scene(cameras=[PLAN]), frames[:count], tmp_path / "#.png", exposure="auto", size=(4, 4), spp=1
        )
    assert [entry["exposure"] for entry in entries] == pytest.approx([np.log2(0.18 / 4)] * 2, abs=1e-4)
    assert [pt.read_image(tmp_path / f"{n}.png").rgb.mean() for n in (0, 1)] == pytest.approx(
        [0.18, 0.36], abs=3e-3
    )


def test_a_file_s_warning_is_given_once_for_all_frames(tmp_path):
    model = Model(tmp_path)
    model["extensionsUsed"] = ["EXT_unknown"]
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.load()
        caught.clear()
        pt.batch(tmp_path / "a.gltf", [{"time": t} for t in range(3)], tmp_path / "#.png", size=(4, 4), spp=1)
    messages = [str(each.message) for each in caught]
    assert any("EXT_unknown" in message for message in messages) and len(messages) == len(set(messages))


@pytest.mark.parametrize(
    ("outputs", "options", "message"),
    [
        ("a.gif", {"fps": 60}, "at most 50 frames"),
        ("a.webp", {"fps": 0}, "fps: should be above 0"),
        ("a.avi", {}, "or be a movie"),
        ("a.webp", {"coco": True}, "needs an output with ####"),
        ("#.png", {"exposure": "bright"}, "or auto"),
    ],
)
def test_bad_batches(tmp_path, outputs, options, message):
    with pytest.raises(pt.InputError, match=message):
        pt.batch(CARDS, [{}], tmp_path / outputs, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fields", [{"id": 0}, {"id": 2**31}, {"id": 1.5}, {"id": True}, {"class_id": -1}])
def test_bad_ids(fields):
    with pytest.raises(pt.InputError, match=next(iter(fields))):
        card(0, 0, 1, 1, **fields)


@pytest.mark.parametrize("choice", [[], ["--cameras", "all"]])
def test_a_changed_camera_keeps_its_place_in_frames_that_start_late(choice, tmp_path, capfd):
    (tmp_path / "s.toml").write_text(
        "cameras = [{ position = [0, 0, 5], motion = { velocity = [1, 0, 0] } }]\nenvironment.radiance = 1"
    )
    flags = [*choice, *"--frames 2:3 --fps 1 --fov 20 --size 4x4 --spp 1 --json".split()]
    entries = run(capfd, "batch", tmp_path / "s.toml", *flags, "-o", tmp_path / "#.png").json["frames"]
    assert [entry["camera"]["position"][0] for entry in entries] == pytest.approx([2, 3])
