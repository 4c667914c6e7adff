"""A harmless fault is repaired in every reader, with one warning that counts it."""

import json
import os

import numpy as np
import pytest

import pathtracer as pt
from tests.support.foreign import write_exr
from tests.support.gltf_model import TRIANGLE, Model
from tests.support.mitsuba_xml import bitmap, bsdf, plugin, xml

PUNCTUAL = "KHR_lights_punctual"
POINTS = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
PLY = "ply\nformat ascii 1.0\nelement vertex 3\n{}element face 1\nproperty list uchar int vertex_indices\nend_header\n"
PBRT = 'WorldBegin Shape "trianglemesh" "point3 P" [0 0 0 1 0 0 0 1 0] '


def ply(names, *rows):
    header = PLY.format("".join(f"property float {name}\n" for name in f"x y z {names}".split()))
    return (
        header
        + "".join(f"{point[2:]} {row}\n" for point, row in zip(POINTS.splitlines(), rows, strict=True))
        + "3 0 1 2"
    )


def repaired(path, message):
    with pytest.raises(pt.InputError, match="strict"):
        pt.load(path, strict=True)
    with pytest.warns(pt.PathtracerWarning, match=message) as caught:
        scene = pt.load(path)
    assert len(caught) == 1
    return scene


@pytest.mark.parametrize("nan", ["nan", "-nan(ind)", "INF", "-1.#IND00", "1.#QNAN0", "1e999"])
@pytest.mark.parametrize("kind", ["obj", "ply", "pbrt"])
def test_normals_that_are_not_finite(tmp_path, kind, nan):
    texts = {
        "obj": f"{POINTS}vn 0 0 1\nvn 0 {nan} 1\nf 1//1 2//2 3//1",
        "ply": ply("nx ny nz", "0 0 1", f"0 {nan} 1", "0 0 1"),
        "pbrt": f'{PBRT}"normal N" [0 0 1 0 {nan.removesuffix("(ind)")} 1 0 0 1]',
    }
    (path := tmp_path / f"a.{kind}").write_text(texts[kind])
    mesh = repaired(path, r"normals are not finite.*\(1 in all").objects[0].mesh
    assert mesh.normals[mesh.triangles[0]].tolist() == [[0, 0, 1], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.obj", POINTS + "vt nan 0\nf 1/1 2/1 3/1", "texture coordinates are not finite"),
        ("a.obj", POINTS + "f 1//1 2//2 3//3", r"the file holds none.*\(3 in all"),
        ("a.obj", POINTS + "vt 0 0\nf 1/1 2 3", "at only some corners"),
        ("a.obj", POINTS + "vt 3.4e38 0\nf 1/1 2/1 3/1", "texture coordinates are not finite"),
        ("a.obj", POINTS + "v 1 1 1 -0.001 0 0\nf 1 2 4", "slightly negative"),
        ("a.ply", ply("red green blue", "inf 0 0", "1 1 1", "1 1 1"), "colours are not finite"),
        ("a.toml", '[[objects]]\nshape = "quad"\n[environment]\nradiance = [1, 1, -1e-4]', "clamped"),
        (
            "a.toml",
            '[[objects]]\nshape = "quad"\n[sky]\nsun_direction = [0, 1, 0]\nalbedo = 1.0001',
            "clamped",
        ),
        (
            "a.toml",
            "[[objects]]\npositions = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]\ntriangles = [[0, 1, 2]]\n"
            "uvs = [[nan, 0], [0, 0], [1, 1]]",
            "texture coordinates are not finite",
        ),
        ("a.obj", POINTS + "v nan 0 0\nf 1 2 3", "no face has"),
        ("a.ply", ply("u v", "nan nan", "0 0", "inf 0"), r"texture coordinates are not finite.*\(2 in all"),
        ("a.ply", ply("red green blue", "nan 0 0", "1 1 1", "1 1 1"), "colours are not finite"),
        ("a.pbrt", PBRT + '"normal N" [0 0 1]', "not given for every vertex"),
        (
            "a.pbrt",
            'WorldBegin AreaLightSource "diffuse" "rgb L" [9 3 -0.1] Shape "sphere"',
            "slightly negative",
        ),
        (
            "a.toml",
            '[[objects]]\nshape = "quad"\nmaterial.base_color = [1.0000001, 0.5, -1e-9]',
            r"clamped \(2 in all",
        ),
    ],
)
def test_other_harmless_values(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert len(repaired(tmp_path / name, message).objects) == 1


@pytest.mark.parametrize("value", [0, np.nan])
def test_gltf_tangents_are_generated_again(tmp_path, value):
    model = Model(tmp_path).material()
    model.attributes["NORMAL"] = model.accessor(np.float32([(0, 0, 1)] * 3))
    model.attributes["TANGENT"] = model.accessor(np.float32([(1, 0, 0, 1), (value, 0, 0, 1), (1, 0, 0, 1)]))
    (tmp_path / "a.glb").write_bytes(model.glb())
    mesh = repaired(tmp_path / "a.glb", "tangents are zero or not finite").objects[0].mesh
    assert (mesh.tangents, mesh.positions.tolist()) == (None, TRIANGLE.tolist())


def test_a_gltf_light_and_camera_keep_their_direction_at_a_scale_of_zero(tmp_path):
    model = Model(tmp_path)
    model["extensions"] = {"KHR_lights_punctual": {"lights": [{"type": "directional"}]}}
    model["cameras"] = [{"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1}}]
    model["nodes"] = [
        {
            "children": [1],
            "scale": [0, 0, 0],
            "rotation": [0, 0.5**0.5, 0, 0.5**0.5],
            "translation": [1, 2, 3],
        },
        {"camera": 0, "translation": [5, 0, 0], "extensions": {"KHR_lights_punctual": {"light": 0}}},
    ]
    (tmp_path / "a.glb").write_bytes(model.glb())
    scene = repaired(tmp_path / "a.glb", "scale of zero")
    assert scene.lights[0].direction == pytest.approx((-1, 0, 0))
    assert (scene.cameras[0].position, scene.cameras[0].target) == ((1, 2, 3), pytest.approx((0, 2, 3)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.toml", 'environment.radiance = "a.exr"'),
        ("a.xml", xml(plugin("shape", "sphere", plugin("emitter", "area", radiance=bitmap("a.exr"))))),
        ("a.xml", xml(plugin("emitter", "envmap", filename="a.exr"))),
        ("a.pbrt", 'WorldBegin LightSource "infinite" "string filename" "a.exr"'),
    ],
)
def test_texels_that_are_not_finite(tmp_path, name, text):
    write_exr(tmp_path / "a.exr", np.dstack([[[np.inf, 1], [np.nan, 1]]] * 3))
    (tmp_path / name).write_text(text)
    repaired(tmp_path / name, r"texels are not finite.*\(2 in all: a.exr\)")


def test_alpha_divides_a_colour_only_where_it_is_the_opacity(tmp_path):
    path = tmp_path / "a.exr"
    pt.Image(np.full((1, 1, 3), 0.125, np.float32), np.full((1, 1), 0.25, np.float32)).save(path)
    (tmp_path / "a.xml").write_text(
        xml(plugin("shape", "sphere", bsdf("diffuse", reflectance=bitmap("a.exr"))))
    )
    assert (
        pt.Environment(path).radiance.max() == pt.Lambert(pt.Texture(path)).base_color.values().max() == 0.125
    )
    assert pt.load(tmp_path / "a.xml").objects[0].material.base_color.values().max() == 0.125
    cutout = pt.Lambert(pt.Texture(path), opacity=pt.Texture(path, channel="a"))
    assert (cutout.base_color.values().max(), cutout.replace(name="a").base_color.values().max()) == (
        0.5,
        0.5,
    )


def test_control_characters_in_a_name_are_escaped(tmp_path):
    (path := tmp_path / os.fsdecode(b"\xe4.obj")).write_text("usemtl \x1b[2Jred\n" + POINTS + "f 1 2 3")
    (message,) = repaired(path, "not defined").warnings
    assert message.isprintable()
    assert r"\xe4.obj" in message


def test_a_gltf_light_keeps_its_direction_where_one_axis_of_its_matrix_is_zero(tmp_path):
    light = {"type": "directional"}
    node = {
        "matrix": [1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1],
        "extensions": {PUNCTUAL: {"light": 0}},
    }
    document = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [node]}
    (path := tmp_path / "a.gltf").write_text(
        json.dumps(document | {"extensions": {PUNCTUAL: {"lights": [light]}}})
    )
    assert repaired(path, "scale of zero").lights[0].direction == pytest.approx((0, -1, 0))
    light |= {"type": "point", "range": 0}
    del node["matrix"]
    path.write_text(json.dumps(document | {"extensions": {PUNCTUAL: {"lights": [light]}}}))
    assert repaired(path, "range").lights[0].range is None


def test_a_binary_image_that_was_written_as_text_is_refused(tmp_path):
    (tmp_path / "a.pfm").write_bytes(b"PF\r\n1 1\r\n-1.0\r\n" + np.float32([1, 2, 3]).tobytes())
    with pytest.raises(pt.InputError, match="line ends"):
        pt.Texture(tmp_path / "a.pfm")
