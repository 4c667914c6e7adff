import json
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from pathtracer.errors import InputError, PathtracerWarning
from pathtracer.formats.load import load
from tests.support.gltf_model import TEXTURE, TRIANGLE, Model


@pytest.fixture
def model(tmp_path):
    return Model(tmp_path)


def test_glb_and_every_cut_of_it(model, tmp_path):
    path, data = tmp_path / "a.glb", model.glb()
    path.write_bytes(data)
    np.testing.assert_array_equal(load(path).objects[0].mesh.positions, TRIANGLE)
    for length in range(4, len(data), 7):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match=r"a\.glb: is cut off"):
            load(path)


@pytest.mark.parametrize("uri", ["my%20d%C3%A4ta/a.bin", "my däta/a.bin", "my däta\\A.BIN"])
def test_file_names(model, tmp_path, uri):
    (tmp_path / "my däta").mkdir()
    (tmp_path / "my däta" / "a.bin").write_bytes(model.data)
    model["buffers"][0]["uri"] = uri
    np.testing.assert_array_equal(model.object().mesh.positions, TRIANGLE)


def test_the_hierarchy_composes_and_nodes_share_their_mesh(model):
    turn = Rotation.from_euler("xyz", (0.3, -1, 2))
    model["scenes"] = [{"nodes": [0, 2, 3]}]
    model["nodes"] = [
        {"children": [1], "rotation": turn.as_quat().tolist(), "scale": [1, 2, -3], "translation": [4, 5, 6]},
        {"mesh": 0, "name": "child", "matrix": [0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 1, 0, 7, 8, 9, 1]},
        {"mesh": 0.0},
        {"mesh": 0, "scale": [0, 0, 0]},
        {"mesh": 0, "name": "outside the scene"},
    ]
    child, other = model.load().objects
    expected = turn.apply(np.multiply((7, 9, 9), (1, 2, -3))) + np.array([4, 5, 6])
    np.testing.assert_allclose((child.transform @ (1, 0, 0, 1))[:3], expected)
    assert (child.name, child.material) == ("child", None)
    assert child.mesh is other.mesh


def test_a_deep_hierarchy(model):
    model["nodes"] = [{"children": [i + 1], "translation": [1, 0, 0]} for i in range(1500)] + [{"mesh": 0}]
    assert model.object().transform[0, 3] == 1500


def test_the_default_scene_is_the_one_shown(model):
    model.update(
        scene=1, scenes=[{"nodes": [0]}, {"nodes": [1]}], nodes=[{"mesh": 0}, {"mesh": 0, "name": "b"}]
    )
    with pytest.warns(PathtracerWarning, match=r"only scenes\[1\]"):
        assert model.object().name == "b"


def test_gpu_instances_apply_before_their_node(model):
    attributes = {
        "TRANSLATION": model.accessor(np.float32([(1, 0, 0), (0, 1, 0)])),
        "ROTATION": model.accessor(np.int8([(0, 0, 0, 127), (0, 0, 127, 0)]), normalized=True),
    }
    model["nodes"][0] |= {
        "scale": [2, 2, 2],
        "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}},
    }
    moved = [(placed.transform @ (1, 0, 0, 1)).tolist() for placed in model.load().objects]
    assert moved == [[4, 0, 0, 1], [-2, 2, 0, 1]]


def test_interleaved_quantised_and_normalised_accessors(model):
    rows = np.int16([(0, 0, 0, 0, -32768, 32767), (5, 0, 0, 0, 0, 0), (0, -7, 0, 0, -32767, 0)])
    shared = {"bufferView": model.view(rows.tobytes(), byteStride=12), "componentType": 5122, "count": 3}
    model["accessors"] = [
        shared | {"type": "VEC3"},
        shared | {"type": "VEC2", "byteOffset": 8, "normalized": True},
    ]
    model.attributes["TEXCOORD_0"] = 1
    model["extensionsRequired"] = ["KHR_mesh_quantization"]
    mesh = model.object().mesh
    assert mesh.positions.tolist() == [[0, 0, 0], [5, 0, 0], [0, -7, 0]]
    assert mesh.uvs.tolist() == [[-1, 1], [0, 0], [-1, 0]]


@pytest.mark.parametrize("stored", [True, False])
def test_sparse_accessors(model, stored):
    indices = {"bufferView": model.view(bytes([2])), "componentType": 5121}
    values = {"bufferView": model.view(np.float32([7, 8, 9]).tobytes())}
    model["accessors"][0]["sparse"] = {"count": 1, "indices": indices, "values": values}
    if not stored:
        del model["accessors"][0]["bufferView"]
    assert model.object().mesh.positions.tolist() == [[0, 0, 0], [int(stored), 0, 0], [7, 8, 9]]


@pytest.mark.parametrize(
    ("mode", "expected"), [(5, [[4, 3, 2], [3, 1, 2], [2, 1, 0]]), (6, [[3, 2, 4], [2, 1, 4], [1, 0, 4]])]
)
def test_strips_and_fans(model, mode, expected):
    model.attributes["POSITION"] = model.accessor(np.zeros((5, 3), np.float32))
    model.primitive |= {"mode": mode, "indices": model.accessor(np.uint8([4, 3, 2, 1, 0]))}
    assert model.object().mesh.triangles.tolist() == expected


def test_tangents_count_only_with_normals(model):
    model.attributes["TANGENT"] = model.accessor(np.float32([(1, 0, 0, -1)] * 3))
    assert model.object().mesh.tangents is None
    model.attributes["NORMAL"] = model.accessor(np.float32([(0, 0, 1)] * 3))
    assert model.object().mesh.tangents.tolist() == [[1, 0, 0, -1]] * 3


def test_material_defaults_and_sides(model):
    single = model.material().object().material
    assert (single.base_color, single.metallic, single.roughness) == ((1, 1, 1), 1, 1)
    assert (single.cull_backfaces, single.double_sided) == (True, False)
    double = model.material(doubleSided=True).object().material
    assert (double.cull_backfaces, double.double_sided) == (False, True)


def test_factors_scale_the_right_channels_of_textures(model):
    factors = {"baseColorFactor": [0.1, 0.2, 0.3, 1], "metallicFactor": 0.4, "roughnessFactor": 0.5}
    model.material(
        pbrMetallicRoughness=factors | {"baseColorTexture": TEXTURE, "metallicRoughnessTexture": TEXTURE},
        normalTexture=TEXTURE | {"scale": 2},
        occlusionTexture=TEXTURE | {"strength": 0.25},
        emissiveTexture=TEXTURE,
        emissiveFactor=[1, 0.5, 0],
        extensions={
            "KHR_materials_emissive_strength": {"emissiveStrength": 4},
            "KHR_materials_specular": {
                "specularFactor": 0.6,
                "specularTexture": TEXTURE,
                "specularColorTexture": TEXTURE,
            },
        },
    )
    model.update(
        textures=[{"source": 0, "sampler": 0}], samplers=[{"magFilter": 9728, "wrapS": 33071, "wrapT": 33648}]
    )
    scene = model.load()
    material = scene.objects[0].material
    expected = {
        "base_color": ((0.1, 0.2, 0.3), None),
        "metallic": ((0.4,) * 3, "b"),
        "roughness": ((0.5,) * 3, "g"),
        "emission": ((4, 2, 0), None),
        "specular": ((0.6,) * 3, "a"),
        "specular_color": ((1, 1, 1), None),
        "occlusion": ((0.25,) * 3, "r"),
    }
    assert {
        name: (getattr(material, name).scale, getattr(material, name).channel) for name in expected
    } == expected
    assert material.normal_map.image is material.base_color.image
    assert material.base_color.image.tolist() == [[[10, 20, 30, 40]]]
    assert (material.emission.wrap, material.emission.filter) == (("clamp", "mirror"), "nearest")
    assert (material.normal_scale, scene.warnings) == (2, ())


@pytest.mark.parametrize(("mode", "cutoff"), [("OPAQUE", None), ("MASK", 0.25), ("BLEND", None)])
def test_alpha_modes(model, mode, cutoff):
    model.attributes["COLOR_0"] = model.accessor(np.uint8([(255, 51, 0, 102)] * 3), normalized=True)
    pbr = {"baseColorFactor": [1, 1, 1, 0.5], "baseColorTexture": TEXTURE}
    placed = model.material(alphaMode=mode, alphaCutoff=0.25, pbrMetallicRoughness=pbr).object()
    assert placed.material.alpha_cutoff == cutoff
    np.testing.assert_allclose(placed.mesh.colors[0], (1, 0.2, 0, 0.4)[: 3 if mode == "OPAQUE" else 4], 1e-6)
    if mode == "OPAQUE":
        assert placed.material.opacity == 1
    else:
        assert (placed.material.opacity.channel, placed.material.opacity.scale[0]) == ("a", 0.5)
        assert (
            model.material((1, 2, 3), alphaMode=mode, pbrMetallicRoughness=pbr).object().material.opacity
            == 0.5
        )


@pytest.mark.parametrize(("ior", "f0"), [(2, 1 / 9), (19, 0.81), (0, 1)])
def test_the_index_of_refraction_sets_f0(model, ior, f0):
    material = model.material(extensions={"KHR_materials_ior": {"ior": ior}}).object().material
    assert ((material.ior - 1) / (material.ior + 1)) ** 2 * material.specular_color[0] == pytest.approx(f0)


def solid(model, transmission=1, thickness=1, **extensions):
    volume = {
        "thicknessFactor": thickness,
        "attenuationDistance": 2,
        "attenuationColor": [1, math.exp(-3), 0],
    }
    extensions |= {
        "KHR_materials_transmission": {"transmissionFactor": transmission},
        "KHR_materials_volume": volume,
    }
    return model.material(
        pbrMetallicRoughness={"metallicFactor": 0, "roughnessFactor": 0.25}, extensions=extensions
    )


def test_a_volume_that_transmits_everything_is_glass(model):
    glass = solid(model, KHR_materials_ior={"ior": 1.33}).object().material
    assert (glass.model, glass.ior, glass.roughness, glass.cull_backfaces) == ("glass", 1.33, 0.25, False)
    assert glass.absorption == pytest.approx((0, 1.5, 1e8))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"thickness": 0}, (1, True, 1)),
        ({"transmission": 0.5}, (0.5, False, 1)),
        ({"KHR_materials_specular": {"specularFactor": 0.5}}, (1, False, 0.5)),
    ],
)
def test_other_transmission_is_a_layer(model, options, expected):
    material = solid(model, **options).object().material
    assert (material.transmission, material.thin_walled, material.specular) == expected


def test_the_textures_of_layers_use_the_channels_that_their_extensions_name(model):
    factors = {
        "clearcoat": {"clearcoatFactor": 0.5, "clearcoatRoughnessFactor": 0.25},
        "sheen": {"sheenColorFactor": [0.75, 0, 0], "sheenRoughnessFactor": 0.125},
        "transmission": {"transmissionFactor": 0.375},
        "iridescence": {"iridescenceFactor": 0.625},
    }
    extensions = {
        name: fields | {key.replace("Factor", "Texture"): TEXTURE for key in fields}
        for name, fields in factors.items()
    }
    extensions["iridescence"] |= {"iridescenceThicknessTexture": TEXTURE, "iridescenceThicknessMinimum": 150}
    extensions["anisotropy"] = {
        "anisotropyStrength": 1,
        "anisotropyRotation": 1,
        "anisotropyTexture": TEXTURE,
    }
    named = {f"KHR_materials_{name}": fields for name, fields in extensions.items()}
    material = model.material(pbrMetallicRoughness={"metallicFactor": 0}, extensions=named).object().material
    textures = {name: (t.channel, t.scale[0], t.offset[0]) for name, t in material if hasattr(t, "channel")}
    assert textures == {
        "clearcoat": ("r", 0.5, 0),
        "clearcoat_roughness": ("g", 0.25, 0),
        "sheen_color": (None, 0.75, 0),
        "sheen_roughness": ("a", 0.125, 0),
        "transmission": ("r", 0.375, 0),
        "iridescence": ("r", 0.625, 0),
        "iridescence_thickness": ("g", 250, 150),
        "anisotropy": ("b", 1, 0),
        "anisotropy_map": (None, 1, 0),
    }
    assert material.anisotropy_rotation == pytest.approx(180 / math.pi)


def test_specular_glossiness_keeps_its_f0(model):
    glossy = {"diffuseFactor": [0.1, 0.2, 0.3, 1], "specularFactor": [0.5, 0.25, 0], "glossinessFactor": 0.75}
    material = model.material(extensions={"KHR_materials_pbrSpecularGlossiness": glossy}).object().material
    f0 = ((material.ior - 1) / (material.ior + 1)) ** 2 * np.array(material.specular_color)
    assert f0 == pytest.approx([0.5, 0.25, 0])
    assert (material.base_color, material.metallic, material.roughness) == ((0.1, 0.2, 0.3), 0, 0.25)


def test_the_texture_transform_example_covers_the_lower_left_quadrant(model):
    example = {"offset": [0, 1], "rotation": math.pi / 2, "scale": [0.5, 0.5], "texCoord": 1}
    model.attributes["TEXCOORD_1"] = model.accessor(np.float32([(0, 0), (1, 0), (1, 1)]))
    placed = model.material(
        normalTexture=TEXTURE | {"extensions": {"KHR_texture_transform": example}}
    ).object()
    assert placed.material.normal_map.uv_set == 1
    uvs = np.column_stack([placed.mesh.uvs[:, 2:], np.ones(3)])
    moved = uvs @ np.transpose(placed.material.normal_map.uv_transform)
    np.testing.assert_allclose(moved, [(0, 1), (0, 0.5), (0.5, 0.5)], atol=1e-7)


def test_webp_replaces_its_fallback(model):
    model.material(normalTexture=TEXTURE)["images"].append(model.image((7, 8, 9), "webp"))
    model["textures"][0]["extensions"] = {"EXT_texture_webp": {"source": 1}}
    assert model.object().material.normal_map.image.tolist() == [[[7, 8, 9]]]


def add_cameras_and_lights(model):
    """Each on a node at (1, 2, 3) that is scaled and faces -X."""
    model["cameras"] = [
        {"type": "perspective", "perspective": {"yfov": math.pi / 3, "aspectRatio": 2, "znear": 0.5}},
        {"type": "orthographic", "orthographic": {"xmag": 6, "ymag": 2, "znear": 0, "zfar": 9}},
    ]
    lights = [
        {"type": "point", "intensity": 7, "range": 4, "color": [1, 0.5, 0]},
        {"type": "spot", "spot": {"innerConeAngle": math.pi / 6}},
        {"type": "directional"},
    ]
    model["extensions"] = {"KHR_lights_punctual": {"lights": lights}}
    model["nodes"][0] |= {
        "translation": [1, 2, 3],
        "rotation": [0, 0.5**0.5, 0, 0.5**0.5],
        "scale": [5, 5, 5],
    }
    model["nodes"] += [{"camera": 1}, {"camera": 0, "name": "main"}]
    model["nodes"] += [{"extensions": {"KHR_lights_punctual": {"light": index}}} for index in range(3)]
    model["nodes"][0]["children"] = [1, 2, 3, 4, 5]
    return model


def test_cameras(model):
    first, second = add_cameras_and_lights(model).load().cameras
    np.testing.assert_allclose(first.axes(), [(0, 0, -1), (0, 1, 0), (-1, 0, 0)], atol=1e-12)
    assert (first.name, first.position, first.aspect, first.near, first.far) == (
        "main",
        (1, 2, 3),
        2,
        0.5,
        None,
    )
    assert first.fov == pytest.approx(60)
    assert (second.projection, second.height, second.aspect, second.far) == ("orthographic", 4, 3, 9)


def test_lights(model):
    point, spot, sun = add_cameras_and_lights(model).load().lights
    assert (point.position, point.intensity, point.range, point.color) == ((1, 2, 3), 7, 4, (1, 0.5, 0))
    assert (spot.inner_angle, spot.outer_angle) == pytest.approx((30, 45))
    np.testing.assert_allclose([spot.direction, sun.direction], [(-1, 0, 0)] * 2, atol=1e-12)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("extensionsUsed", ["ACME_fur"], "ACME_fur"),
        ("materials/0/extensions", {"EXT_materials_unheard_of": {}}, "EXT_materials_unheard_of"),
        ("materials/0/normalTexture", {"index": 0, "texCoord": 1}, "TEXCOORD_1 is missing"),
        ("meshes/0/primitives/0/attributes", {"POSITION": 0}, "TEXCOORD_0 is missing"),
        (
            "meshes/0/primitives",
            [{"attributes": {"POSITION": 0}, "mode": mode} for mode in (0, 1, 4)],
            "lines",
        ),
        ("textures/0", {}, "no image"),
        ("scenes", [], "no scene"),
    ],
)
def test_what_is_left_out_is_named_once(model, path, value, message):
    model.material(pbrMetallicRoughness={"baseColorTexture": TEXTURE}).set(path, value)
    with pytest.warns(PathtracerWarning, match=message):
        assert len(model.load().warnings) == 1


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("asset/version", "1.0", "only 2.0"),
        ("extensionsRequired", ["ACME_fur"], "ACME_fur"),
        ("nodes/0/children", [0], "nodes[0]: is reached twice"),
        ("nodes/0/mesh", 3, "nodes[0]: meshes[3]: does not exist"),
        ("nodes/0/mesh", -1, "nodes[0].mesh: should be"),
        ("nodes/0/mesh", "0", "nodes[0].mesh: should be a valid integer"),
        ("nodes/0/rotation", [0, 0, 0, 0], "nodes[0]: rotation"),
        ("nodes/0/scale", [1, math.nan, 1], "nodes[0].scale[1]"),
        ("accessors/0/count", 10**12, "meshes[0].primitives[0]: attributes.POSITION: accessors[0]: a count"),
        ("accessors/0/count", 2, "2 vertices do not make whole triangles"),
        ("accessors/0/type", "VEC2", "should be VEC3"),
        ("accessors/0", {"count": 10**12, "type": "VEC3", "componentType": 5126}, "no bufferView"),
        ("accessors/0/bufferView", 1, "vertex 0 is not finite"),
        ("bufferViews/0/byteLength", 999, "bufferViews[0]: ends at byte 999"),
        ("buffers/0/byteLength", 999, "buffers[0]: is cut off"),
        ("buffers/0/uri", "gone.bin", "gone.bin: no such file"),
        ("buffers/0/uri", "scheme:a.bin", "only local files"),
        (
            "meshes/0/primitives/0/indices",
            2,
            "primitives[0]: triangles: triangle 0 has an index out of range",
        ),
        ("meshes/0/primitives/0/mode", 0, "only points or lines"),
    ],
)
def test_bad_input_names_the_place(model, path, value, message):
    model.accessor(TRIANGLE * np.nan)
    model.accessor(np.uint8([0, 1, 3]))
    model.set(path, value)
    with pytest.raises(InputError, match=r"a\.gltf: .*" + re.escape(message)):
        model.load()


def json_paths(value, prefix=""):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield f"{prefix}{key}"
        if isinstance(child, dict | list):
            yield from json_paths(child, f"{prefix}{key}/")


@pytest.mark.filterwarnings("ignore::pathtracer.errors.PathtracerWarning", "error::RuntimeWarning")
@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.data())
def test_any_wrong_value_gives_a_scene_or_an_input_error(tmp_path_factory, data):
    model = add_cameras_and_lights(Model(tmp_path_factory.getbasetemp())).material(
        normalTexture=dict(TEXTURE)
    )
    values = [None, True, -1, 0, 1, 2, 0.5, 1e300, 1e-320, 10**30, "", "\0", [], [0], {}]
    model.set(data.draw(st.sampled_from(list(json_paths(model)))), data.draw(st.sampled_from(values)))
    try:
        model.load()
    except InputError as error:
        assert "a.gltf: " in str(error)


def test_every_packing_of_a_public_model_gives_the_same_shape(corpus):
    def extent(path):
        (placed,) = load(corpus / "gltf" / "Duck" / path).objects
        points = placed.mesh.positions @ placed.transform[:3, :3].T + placed.transform[:3, 3]
        return points.min(axis=0), points.max(axis=0)

    document = json.loads((corpus / "gltf/Duck/glTF/Duck.gltf").read_text())
    declared = document["accessors"][document["meshes"][0]["primitives"][0]["attributes"]["POSITION"]]
    for path in (
        "glTF/Duck.gltf",
        "glTF-Binary/Duck.glb",
        "glTF-Embedded/Duck.gltf",
        "glTF-Quantized/Duck.gltf",
    ):
        np.testing.assert_allclose(
            extent(path), np.multiply([declared["min"], declared["max"]], 0.01), atol=1e-3
        )
