"""Animation, morph targets, skins, variants, scenes and Draco."""

import json
import shutil

import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation, Slerp

import pathtracer as pt
from tests.support.command import run
from tests.support.gltf_model import TRIANGLE, Model

TIMES = np.float32([0.1, 0.5, 2])
RNG = np.random.default_rng(0)


@pytest.fixture
def model(tmp_path):
    return Model(tmp_path)


def animate(model, path, values, interpolation="LINEAR", node=0, name=""):
    sampler = {
        "input": model.accessor(TIMES),
        "output": model.accessor(np.float32(values)),
        "interpolation": interpolation,
    }
    channel = {"sampler": 0, "target": {"node": node, "path": path}}
    model.setdefault("animations", []).append({"name": name, "samplers": [sampler], "channels": [channel]})


@pytest.mark.parametrize("time", [-3, 0.1, 0.3, 0.5, 1.7, 2, 1e300])
def test_interpolation_equals_scipy(model, time):
    places, slopes, turns = RNG.normal(size=(3, 3)), RNG.normal(size=(3, 3)), Rotation.random(3, 1)
    animate(model, "translation", np.stack([slopes, places, slopes], axis=1).reshape(-1, 3), "CUBICSPLINE")
    animate(model, "rotation", turns.as_quat() * [[1], [-1], [1]])
    animate(model, "scale", [[1] * 3, [2] * 3, [3] * 3], "STEP")
    matrix, held = model.object(time=time).transform, np.clip(time, float(TIMES[0]), 2)
    assert matrix[:3, 3] == pytest.approx(CubicHermiteSpline(TIMES, places, slopes)(held), abs=1e-5)
    assert matrix[:3, :3] == pytest.approx(
        Slerp(TIMES, turns)(held).as_matrix() * (1 + (time >= 0.5) + (time >= 2)), abs=1e-5
    )
    assert np.array_equal(model.object().transform, np.eye(4))


def test_of_rival_animations_the_first_plays_unless_one_is_named(model):
    for name, x in (("walk", 1), ("run", 2)):
        animate(model, "translation", [[x, 0, 0]] * 3, name=name)
    with pytest.warns(pt.PathtracerWarning, match="not played.*run"):
        assert model.object(time=1).transform[0, 3] == 1
    assert (
        model.object(animation="run").transform[0, 3]
        == model.object(animation=1, time=1).transform[0, 3]
        == 2
    )
    with pytest.raises(pt.InputError, match="no animation 'rnu'; did you mean 'run'"):
        model.load(animation="rnu")


def test_morph_weights_come_from_the_animation_the_node_or_the_mesh(model):
    offsets = np.float32(RNG.normal(size=(2, 3, 3)))
    model.primitive["targets"] = [{"POSITION": model.accessor(each)} for each in offsets]
    model["meshes"][0]["weights"] = [0.5, 0]
    model["nodes"] += [{"mesh": 0, "weights": [-1, 2]}, {"mesh": 0}]
    model["scenes"][0]["nodes"] = [0, 1, 2]
    animate(model, "weights", [0, 0, 1, 0, 0, 3], node=2)
    for item, weights in zip(model.load(time=1.25).objects, [(0.5, 0), (-1, 2), (0.5, 1.5)], strict=True):
        assert item.mesh.positions == pytest.approx(TRIANGLE + np.tensordot(weights, offsets, 1), abs=1e-6)
    model["nodes"][1]["weights"] = [1]
    with pytest.raises(pt.InputError, match="2 morph targets, but 1 weights"):
        model.load()


def skin(model, scale=(1, 1, 1)):
    """Joint 0 stays. Joint 1 is bound at x = 1, and turns there by 90 degrees about Y."""
    model.attributes["NORMAL"] = model.accessor(np.float32([[0, 0, 1]] * 3))
    model.attributes["JOINTS_0"] = model.accessor(np.uint8([[0, 9, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]))
    model.attributes["WEIGHTS_0"] = model.accessor(np.float32([[1, 0, 0, 0], [1, 0, 0, 0], [0.5, 0, 0, 0]]))
    model.attributes["JOINTS_1"] = model.accessor(np.uint8([[1, 0, 0, 0]] * 3))
    model.attributes["WEIGHTS_1"] = model.accessor(np.float32([[0] * 4, [0] * 4, [0.5, 0, 0, 0]]))
    inverses = np.float32([np.eye(4), pt.transform(translate=(-1, 0, 0)).T]).reshape(2, 16)
    model["skins"] = [{"joints": [1, 2], "inverseBindMatrices": model.accessor(inverses, type="MAT4")}]
    elbow = {"translation": [1, 0, 0], "rotation": [0, 0.5**0.5, 0, 0.5**0.5]}
    model["nodes"] = [
        {"mesh": 0, "skin": 0, "translation": [7, 7, 7]},
        {"children": [2], "scale": scale},
        elbow,
    ]
    model["scenes"][0]["nodes"] = [0, 1]
    return model


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_skin_places_the_mesh_and_its_node_does_not(model, mirror):
    item, scale = skin(model, (1, 1, mirror)).object(), np.array([1, 1, mirror])
    assert np.array_equal(item.transform, np.eye(4))
    assert item.mesh.positions == pytest.approx(
        np.array([[0, 0, 0], [1, 0, 0], [0.5, 1, 0.5]]) * scale, abs=1e-6
    )
    assert item.mesh.normals == pytest.approx(
        np.array([[0, 0, 1], [1, 0, 0], [0.5**0.5, 0, 0.5**0.5]]) * scale, abs=1e-6
    )
    a, b, c = item.mesh.positions[item.mesh.triangles[0]]
    assert np.cross(b - a, c - a) @ item.mesh.normals[0] > 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: model["skins"][0]["joints"].pop(), "names a joint"),
        (lambda model: model["scenes"][0]["nodes"].pop(), r"nodes\[1\] is not in the scene"),
        (lambda model: model.attributes.pop("WEIGHTS_1"), "WEIGHTS_1: is missing"),
        (lambda model: animate(model, "scale", [[1, 1, 1]] * 2), "2 values for 3 times"),
    ],
)
def test_a_broken_rig_is_refused(model, damage, message):
    animate(skin(model), "translation", [[0, 0, 0]] * 3)
    damage(model)
    with pytest.raises(pt.InputError, match=message):
        model.load(time=0)


def test_variants_and_scenes(model):
    model.material(name="plain")["materials"].append({"name": "fancy"})
    model["extensions"] = {"KHR_materials_variants": {"variants": [{"name": "day"}, {"name": "night"}]}}
    model.primitive["extensions"] = {
        "KHR_materials_variants": {"mappings": [{"material": 1, "variants": [1]}]}
    }
    assert [model.object(variant=name).material.name for name in (None, "day", "night", "1")] == [
        "plain",
        "plain",
        "fancy",
        "fancy",
    ]
    model["nodes"].append({"mesh": 0, "name": "other"})
    model["scenes"].append({"name": "second", "nodes": [1]})
    assert model.object(gltf_scene="second").name == "other"
    with pytest.raises(pt.InputError, match="time: applies only to a glTF or USD file"):
        pt.load("cornell-box", time=1)


def test_the_command_line_and_scene_files_pose_too(model, device, capfd, tmp_path):
    animate(model, "translation", [[0, 0, 0], [1, 0, 0], [4, 0, 0]])
    model.load()
    (tmp_path / "a.toml").write_text(
        'objects = [{ file = "a.gltf", time = 0.5 }, { file = "a.gltf", time = 1 }]'
    )
    assert [item.transform[0, 3] for item in pt.load(tmp_path / "a.toml").objects] == pytest.approx([1, 2])
    assert (
        run(capfd, "raster", tmp_path / "a.gltf", "--time", 2, "--size", "2x2", "-o", tmp_path / "a.exr").code
        == 0
    )
    assert pt.read_image(tmp_path / "a.exr").metadata["camera"]["target"] == [4.5, 0.5, 0]


def test_the_draco_duck_is_the_plain_one(corpus, tmp_path):
    plain, packed = (
        pt.load(corpus / f"gltf/Duck/{form}/Duck.gltf").objects[0].mesh for form in ("glTF", "glTF-Draco")
    )
    assert len(packed.triangles) == len(plain.triangles)
    rows = [
        np.hstack([mesh.positions / 100, mesh.normals / 10, mesh.uvs])[mesh.triangles].mean(axis=1)
        for mesh in (plain, packed)
    ]
    assert KDTree(rows[0]).query(rows[1])[0].max() < 0.005

    shutil.copytree(corpus / "gltf/Duck/glTF-Draco", tmp_path / "duck", copy_function=shutil.copyfile)
    document = json.loads((tmp_path / "duck/Duck.gltf").read_text())
    document["bufferViews"][0]["byteLength"] //= 2
    (tmp_path / "duck/Duck.gltf").write_text(json.dumps(document))
    with pytest.raises(pt.InputError, match="Draco mesh cannot be decoded"):
        pt.load(tmp_path / "duck/Duck.gltf")
