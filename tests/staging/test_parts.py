"""A thing with several materials is one object in labels."""

import json

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.digest import content_hash, scene_hash
from pathtracer.analysis.labels import in_parts, object_ids, object_labels
from pathtracer.migration.hashes import is_released_key
from pathtracer.options.resolve import resolve_options
from tests.support.gltf_model import TRIANGLE, Model
from tests.support.text_cases import CASES, in_both_encodings, text_case

BOTTLE = "coco-gltf-parts/bottle.gltf"
RELEASED_HASH = "651cf883d733a9a728cdfe3466bb4d9a4789fa92215bb0b84fb3c4050db66937"


def two_materials(folder, **fields):
    model = Model(folder)
    model["materials"] = [{}, {"doubleSided": True}]
    model["meshes"] = [{"primitives": [model.primitive | {"material": n} for n in (0, 1)]}]
    model.update(fields)
    return model


@in_both_encodings
def test_a_node_has_one_record(device, tmp_path, from_windows):
    camera = pt.Camera((0, 0, 5), projection="orthographic", height=4)
    path = text_case(BOTTLE, tmp_path, from_windows)
    pt.batch(
        path,
        [{}],
        tmp_path / "out/##.png",
        coco=True,
        camera=camera,
        env=1,
        size=(32, 32),
        spp=1,
        pilot=False,
    )
    records = json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    assert [record["bbox"] for record in records] == [[12, 8, 8, 16]]


def test_a_query_still_tells_the_parts_apart(device):
    with pt.Renderer(pt.load(CASES / BOTTLE), env=1) as renderer:
        assert renderer.intersect([(0, 0.5, 1), (0, -0.5, 1)], (0, 0, -1)).object_id.tolist() == [1, 2]


def test_nodes_and_instances_are_things(tmp_path):
    model = two_materials(
        tmp_path, nodes=[{"mesh": 0}, {"mesh": 0}, {"mesh": 0}], scenes=[{"nodes": [0, 1, 2]}]
    )
    instances = {"attributes": {"TRANSLATION": model.accessor(TRIANGLE[:2])}}
    model["nodes"][2]["extensions"] = {"EXT_mesh_gpu_instancing": instances}
    scene = model.load()
    assert object_ids(scene) == [1, 1, 2, 2, 3, 3, 4, 4]
    assert object_labels(scene)[:3] == ["object 1", "object 1", "object 2"]
    pt.save(scene, tmp_path / "again.glb")
    assert object_ids(pt.load(tmp_path / "again.glb")) == object_ids(scene)


def test_a_hidden_node_takes_one_id(tmp_path):
    model = two_materials(tmp_path, nodes=[{"mesh": 0}, {"mesh": 0}], scenes=[{"nodes": [0, 1]}])
    keys = {
        "input": model.accessor(np.float32([0, 1])),
        "output": model.accessor(np.float32([[1] * 3, [0] * 3])),
    }
    model["animations"] = [
        {"samplers": [keys], "channels": [{"sampler": 0, "target": {"node": 0, "path": "scale"}}]}
    ]
    assert [object_ids(model.load(time=time)) for time in (0.5, 1)] == [[1, 1, 2, 2], [2, 2]]


def test_each_copy_of_a_model_is_a_thing(tmp_path):
    parts = two_materials(tmp_path).load().objects
    moved = [part.replace(transform=pt.transform(translate=(x, 0, 0))) for part in parts for x in (1, 2)]
    assert object_ids(pt.Scene([*parts, *parts, *moved])) == [1, 1, 2, 2, 3, 4, 3, 4]
    assert object_ids(pt.Scene([parts[0].replace(class_id=1), parts[1].replace(class_id=2)])) == [1, 2]
    entries = (
        '{ file = "a.gltf" }, { shape = "box" }, { file = "a.gltf", name = "b" }, { file = "a.gltf", id = 4 }'
    )
    (tmp_path / "a.toml").write_text(f"objects = [{entries}]")
    assert object_ids(pt.load(tmp_path / "a.toml")) == [5, 5, 6, 7, 7, 4, 4]


def test_an_obj_object_is_a_thing(tmp_path):
    (tmp_path / "a.mtl").write_text("newmtl red\nKd 1 0 0\nnewmtl blue\nKd 0 0 1\n")
    uses = [("jar", "red"), ("cup", "red"), ("jar", "blue"), ("lid", "red"), ("lid", "blue")]
    faces = "".join(f"o {name}\nusemtl {material}\nf 1 2 3\n" for name, material in uses)
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\n{faces}")
    assert object_ids(pt.load(tmp_path / "a.obj")) == [1, 2, 1, 3, 3]


@pytest.mark.parametrize(("aov", "is_stale"), [("depth", False), ("object_id", True)])
def test_stored_work_is_kept_unless_it_shows_the_ids(aov, is_stale):
    scene = pt.load(CASES / BOTTLE)
    assert scene_hash(scene) == RELEASED_HASH
    options = resolve_options(scene, {"aovs": [aov]})
    display = 0.0, "none", 0.0
    key = content_hash([RELEASED_HASH, 0, options, *display])
    assert is_released_key(key, in_parts(scene), options, 0, display)
    assert is_released_key(key, scene, options, 0, display) != is_stale
