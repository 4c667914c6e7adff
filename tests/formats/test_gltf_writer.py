import json
import math
import struct
import warnings

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.formats.models import bundled_scenes
from pathtracer.formats.save import save
from pathtracer.scene.transform import transform_points
from tests.support.scenes import BOX, QUAD, place

pytestmark = pytest.mark.filterwarnings("error::pathtracer.PathtracerWarning")
RANDOM = np.random.default_rng(0)
RGBA, OTHER = RANDOM.integers(0, 256, (2, 4, 6, 4), np.uint8)
DEEP = RANDOM.integers(0, 65536, (4, 6, 3), np.uint16)
FLOATS = RANDOM.random((4, 6, 3))
SPHERE = pt.shapes.sphere(8)
SHEAR = np.array([[1, 0.7, 0, 0.2], [0, 1, 0.3, 0], [0.1, 0, -2, 0], [0, 0, 0, 1]])


def of(material=None, mesh=QUAD, **parts):
    return pt.Scene([pt.Object(mesh, material)], **parts)


def json_of(path):
    data = path.read_bytes()
    return json.loads(
        data[20 : 20 + struct.unpack_from("<I", data, 12)[0]] if path.suffix == ".glb" else data
    )


@pytest.fixture
def again(tmp_path):
    def written_and_read(scene, name="a.glb"):
        save(scene, tmp_path / name)
        return pt.load(tmp_path / name)

    return written_and_read


@pytest.fixture
def written(tmp_path):
    def document(scene):
        with warnings.catch_warnings(action="ignore"):
            save(scene, tmp_path / "a.glb")
        return json_of(tmp_path / "a.glb")

    return document


def everything():
    """All that glTF holds exactly, each in view."""
    turned = ((0, 2, 0.25), (3, 0, 0))
    materials = [
        pt.CookTorrance(
            pt.Texture(RGBA, scale=(1, 0.5, 0.7), wrap=("mirror", "clamp"), uv_transform=turned),
            opacity=pt.Texture(OTHER, channel="g", wrap=("mirror", "clamp"), uv_transform=turned),
            alpha_cutoff=0.3,
        ),
        pt.CookTorrance(0.7, roughness=pt.Texture(RGBA, scale=0.9), metallic=pt.Texture(DEEP, channel="g")),
        pt.CookTorrance(0.1, ior=0.5, specular=pt.Texture(RGBA), specular_color=pt.Texture(OTHER, scale=2)),
        pt.Lambert(0.8, normal_map=pt.Texture(DEEP // 2 + 20000), normal_scale=0.7),
        pt.Lambert(0.1, emission=pt.Texture(RGBA, scale=(3, 2, 1), filter="nearest"), cull_backfaces=True),
        pt.Glass(ior=1.7, roughness=0.2, absorption=(3, 0, 1), base_color=(1, 0.8, 0.9)),
        pt.CookTorrance((0.9, 0.6, 0.2), metallic=1, roughness=0.4),
    ]
    objects = [
        place(BOX, m, translate=(1.2 * i - 3.6, 0.7, 0), rotate=(20, 30, 0), scale=0.8)
        for i, m in enumerate(materials)
    ]
    colored = SPHERE.replace(colors=np.random.default_rng(1).random((len(SPHERE.positions), 4)))
    inverted = SPHERE.replace(triangles=SPHERE.triangles[:, ::-1])
    objects += [
        pt.Object(SPHERE, materials[3], pt.transform(translate=(-2, -0.8, 0), scale=0.4) @ SHEAR),
        place(colored, pt.Lambert(1), translate=(0, -0.8, 0), scale=(-0.6, 0.6, 0.6)),
        place(inverted, materials[3], translate=(2, -0.8, 0), scale=0.6),
        place(QUAD, pt.Lambert(0.5), translate=(0, 0, -2), scale=20),
    ]
    lights = [
        pt.PointLight((-2, 2, 3), color=(2, 1, 0.5), intensity=9, range=7),
        pt.SpotLight((2, 0, 4), direction=(-1, 0, -4), inner_angle=10, outer_angle=30, intensity=30),
        pt.DirectionalLight((0.2, -1, -1)),
    ]
    camera = pt.Camera((0.5, 0.5, 8), up=(0.1, 1, 0), fov=25, aspect=2.5)
    # Tangents made for one user of a mesh would turn the samples of the others, and so change the noise.
    return pt.Scene([o.replace(mesh=o.mesh.replace()) for o in objects], lights=lights, cameras=[camera])


def layered():
    tilts, second = pt.Texture(DEEP // 2 + 20000), pt.Texture(RGBA, uv_set=1)
    materials = [
        pt.CookTorrance(
            second, clearcoat=pt.Texture(RGBA), clearcoat_roughness=0.3, clearcoat_normal_map=tilts
        ),
        pt.CookTorrance(0.2, sheen_color=pt.Texture(OTHER), sheen_roughness=pt.Texture(RGBA, channel="a")),
        pt.CookTorrance(metallic=1, anisotropy=0.7, anisotropy_rotation=30, anisotropy_map=pt.Texture(OTHER)),
        pt.CookTorrance(0.3, iridescence=0.8, iridescence_thickness=pt.Texture(RGBA, scale=-300, offset=500)),
        pt.CookTorrance(transmission=pt.Texture(RGBA), thin_walled=True),
        pt.CookTorrance(roughness=0.2, transmission=0.7, absorption=(2, 0, 1)),
        pt.Unlit(pt.Texture(OTHER)),
    ]
    scene = everything()
    boxes = [
        box.replace(material=material, mesh=BOX.replace(uvs=np.hstack([BOX.uvs, BOX.uvs[:, ::-1] * 2])))
        for box, material in zip(scene.objects, materials, strict=False)
    ]
    return scene.replace(objects=[*boxes, scene.objects[-1]])


@pytest.mark.parametrize(
    ("make", "name"), [(everything, "a.glb"), (everything, "a.GLTF"), (layered, "a.glb")]
)
def test_a_scene_that_is_written_and_read_renders_the_same(again, make, name, device):
    """The same seed takes the same paths, but for the few that rounding sends elsewhere."""
    scene = make()
    scenes = scene, again(scene, name)
    before, after = (
        pt.render(s, size=(60, 24), spp=16, max_bounces=4, integrator="path").rgb for s in scenes
    )
    assert (before.min(axis=2) > 0.01).mean() > 0.8
    assert np.isclose(after, before, rtol=2e-3, atol=1e-4).all(axis=2).mean() > 0.995
    assert np.abs(after - before).max() < 0.25 * before.mean()


@pytest.mark.parametrize("suffix", [".glb", ".gltf"])
def test_equal_scenes_give_equal_bytes_in_one_file(tmp_path, suffix):
    for name in "ab":
        save(everything(), tmp_path / (name + suffix), strict=True)
    first, second = (path.read_bytes() for path in tmp_path.iterdir())
    assert first == second
    assert b"tIME" not in first and b"Creation Time" not in first


@pytest.mark.parametrize("name", [*bundled_scenes(), "everything"])
def test_the_rules_that_our_reader_does_not_enforce(written, name):
    document = written(everything() if name == "everything" else pt.load(name))
    assert all(view["byteOffset"] % 4 == 0 for view in document["bufferViews"])
    assert all(f'"{extension}": ' in json.dumps(document) for extension in document["extensionsUsed"])
    assert all("matrix" not in node for node in document["nodes"])
    assert all(camera["perspective"]["znear"] > 0 for camera in document["cameras"])
    for light in document.get("extensions", {}).get("KHR_lights_punctual", {}).get("lights", []):
        assert max(light["color"]) <= 1
    for (primitive,) in (mesh["primitives"] for mesh in document["meshes"]):
        attributes, material = primitive["attributes"], document["materials"][primitive["material"]]
        assert {"min", "max"} <= document["accessors"][attributes["POSITION"]].keys()
        assert max(material.get("emissiveFactor", [0])) <= 1
        if "normalTexture" in material or "KHR_materials_anisotropy" in material.get("extensions", {}):
            assert {"NORMAL", "TANGENT", "TEXCOORD_0"} <= attributes.keys()


def test_meshes_materials_and_images_are_shared(written, again):
    first, second = (pt.Lambert(pt.Texture(RGBA, scale=scale)) for scale in (1, 0.5))
    scene = pt.Scene([place(BOX, m, translate=(i, 0, 0)) for i, m in enumerate([first, first, second])])
    document = written(scene)
    counts = [len(document[name]) for name in ("nodes", "meshes", "materials", "images", "accessors")]
    assert counts == [3, 2, 2, 1, 3]
    assert len({id(item.mesh) for item in again(scene).objects}) == 1


@pytest.mark.parametrize(
    "matrix",
    [
        SHEAR,
        pt.transform(rotate=(10, 200, 30), scale=(1, -2, 3), translate=(1, 2, 3)),
        pt.transform(scale=-1),
        pt.transform(rotate=(10, 20, 30), scale=(1, 2, 0)),
        pt.transform(scale=1e-9) @ SHEAR,
    ],
)
def test_transforms(again, matrix):
    (item,) = again(pt.Scene([pt.Object(BOX, None, matrix, name="böx")])).objects
    assert item.name == "böx"
    np.testing.assert_allclose(item.transform, matrix, atol=1e-12 * np.abs(matrix[:3, :3]).max())


def test_a_mesh_far_from_the_origin_keeps_its_detail(again):
    mesh = BOX.replace(positions=0.01 * BOX.positions + (5e6, 0, -3e7))
    (item,) = again(pt.Scene([pt.Object(mesh, None, SHEAR)])).objects
    positions = transform_points(item.transform, item.mesh.positions)
    np.testing.assert_allclose(positions, transform_points(SHEAR, mesh.positions), rtol=0, atol=1e-6)


@pytest.mark.parametrize(("count", "component"), [(65535, 5123), (65536, 5125)])
def test_no_index_is_the_one_that_restarts_a_strip(written, count, component):
    document = written(of(mesh=pt.Mesh(np.random.default_rng(0).random((count, 3)), [(0, 1, count - 1)])))
    assert document["accessors"][-1]["componentType"] == component


def test_normals_and_tangents_are_unit_vectors_that_face_the_front(again):
    mesh = QUAD.replace(normals=[(0, 0, -5)] * 4, tangents=[(3, 0, 0, -0.5)] * 4)
    read = again(of(mesh=mesh)).objects[0].mesh
    assert (read.normals.tolist(), read.tangents.tolist()) == ([[0, 0, 1]] * 4, [[-1, 0, 0, 1]] * 4)
    with pytest.warns(pt.PathtracerWarning, match="no length"):
        read = again(of(mesh=QUAD.replace(normals=[(0, 0, 0), *[(0, 0, 1)] * 3]))).objects[0].mesh
    assert read.normals.tolist() == [[0, 0, 1]] * 4


def test_a_mesh_without_a_material_gets_ours_and_not_the_engines(again):
    scene = pt.Scene([pt.Object(QUAD), pt.Object(QUAD.replace(colors=np.full((4, 3), 0.25)))])
    materials = [item.material for item in again(scene).objects]
    assert [(m.model, m.base_color[0]) for m in materials] == [("lambert", 0.5), ("lambert", 1)]


def test_a_mesh_without_texture_coordinates_keeps_its_look(again):
    material = pt.Lambert(pt.Texture(RGBA), normal_map=pt.Texture(RGBA))
    (item,) = again(of(material, QUAD.replace(uvs=None))).objects
    assert item.material.normal_map is None and not item.mesh.uvs.any()


@pytest.mark.parametrize("distance", [5, 1e-3, 1e-6])
def test_the_planes_that_cameras_need_hide_nothing(again, distance):
    cameras = [pt.Camera((0, 0, distance), projection=kind) for kind in ("perspective", "orthographic")]
    objects = [place(QUAD, None), place(QUAD, None, translate=(0, 0, -90))]
    perspective, orthographic = again(pt.Scene(objects, cameras=cameras, settings={"size": (30, 10)})).cameras
    assert distance / 100 < perspective.near < distance and perspective.far is None
    assert orthographic.near == 0 and orthographic.far > distance + 90
    assert perspective.aspect == orthographic.aspect == 3


def test_a_hard_spot_light_has_two_angles(again):
    (light,) = again(pt.Scene(lights=[pt.SpotLight((0, 1, 0), inner_angle=30, outer_angle=30)])).lights
    assert 29.999 < light.inner_angle < light.outer_angle == pytest.approx(30)
    assert light.direction == pytest.approx((0, -1, 0))


@pytest.mark.parametrize(
    ("name", "texture", "error"),
    [
        ("base_color", pt.Texture(FLOATS), 5e-3),
        ("base_color", pt.Texture(RGBA, color_space="linear"), 5e-3),
        ("base_color", pt.Texture(DEEP), 5e-3),
        ("base_color", pt.Texture(RGBA, scale=3), 5e-3),
        ("specular_color", pt.Texture(40 * FLOATS), 40 * 5e-3),
        ("roughness", pt.Texture(FLOATS, channel="b"), 1e-5),
        ("metallic", pt.Texture(RGBA, color_space="srgb"), 1e-5),
        ("specular", pt.Texture(FLOATS), 1e-5),
        ("opacity", pt.Texture(DEEP), 0.5 / 255),
    ],
)
def test_a_texture_in_another_encoding_keeps_its_values(again, name, texture, error):
    """Half a step of 8-bit sRGB is 0.0045 at most."""
    with pytest.warns(pt.PathtracerWarning, match="rounded"):
        read = getattr(again(of(pt.CookTorrance(**{name: texture}))).objects[0].material, name)
    mark = pt.CookTorrance.parameters()[name]
    values = [t.values(mark.is_color)[:, : mark.width].clip(0, mark.high) for t in (read, texture)]
    np.testing.assert_allclose(*values, rtol=0, atol=error)


def test_textures_that_share_an_image_are_resampled_to_line_up(again):
    mask = pt.Texture(np.uint8([[0, 255]]), filter="nearest", uv_transform=((1, 0, 0.5), (0, 1, 0)))
    with pytest.warns(pt.PathtracerWarning, match="resampled"):
        material = again(of(pt.Lambert(pt.Texture(RGBA), opacity=mask))).objects[0].material
    assert np.array_equal(material.base_color.image[:, :, :3], RGBA[:, :, :3])
    assert material.opacity.image[:, :, 3].tolist() == [[255] * 3 + [0] * 3] * 4


def test_the_nearest_forms_of_other_models(written):
    (metal,) = written(of(pt.Conductor(eta=(1, 2, 3), k=(2, 0, 0), roughness=0.5, anisotropy=5 / 6)))[
        "materials"
    ]
    assert metal["pbrMetallicRoughness"]["baseColorFactor"] == pytest.approx([0.5, 1 / 9, 0.25, 1])
    across = metal["pbrMetallicRoughness"]["roughnessFactor"] ** 2
    along = across + (1 - across) * metal["extensions"]["KHR_materials_anisotropy"]["anisotropyStrength"] ** 2
    assert (along, across) == pytest.approx((0.5, 0.125))
    (paint,) = written(of(pt.Disney(specular=1, clearcoat=1, clearcoat_gloss=0, sheen=0.5)))["materials"]
    specular, coat, sheen = (
        paint["extensions"][f"KHR_materials_{n}"] for n in ("specular", "clearcoat", "sheen")
    )
    assert specular["specularColorFactor"] == pytest.approx([0.08 / 0.04] * 3)
    assert coat == pytest.approx({"clearcoatFactor": 0.25, "clearcoatRoughnessFactor": math.sqrt(0.1)})
    assert sheen["sheenColorFactor"] == pytest.approx([0.5] * 3)


@pytest.mark.parametrize("model", [pt.Lambert, pt.CookTorrance, pt.Disney, pt.Conductor, pt.Glass])
def test_every_parameter_may_be_a_texture(tmp_path, model):
    material = model(**dict.fromkeys([*model.parameters(), "normal_map"], pt.Texture(FLOATS)))
    with pytest.warns(pt.PathtracerWarning):
        save(of(material), tmp_path / "a.glb")
        assert pt.load(tmp_path / "a.glb").objects[0].material.base_color.image.shape == (4, 6, 4)


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        (of(environment=0.5), "environment is left out"),
        (of(settings={"max_bounces": 2}), "max_bounces = 2"),
        (of(cameras=[pt.Camera((0, 0, 1), lens_radius=0.1, name="eye")]), r"pinhole \('eye'\)"),
        (of(cameras=[pt.Camera((0, 0, 0), (0, 0, 1))]), "touches a surface"),
        (of(lights=[pt.PointLight((0, 0, 1), radius=1)]), r"radius or angle.*lights\[0\]"),
        (of(lights=[pt.DirectionalLight((0, 0, 1), angle=1)]), "radius or angle"),
        (of(lights=[pt.SpotLight((0, 0, 1), outer_angle=120)]), "narrowed to 90"),
        (of(pt.Disney(name="paint")), "Disney.*'paint'"),
        (of(pt.material("gold")), "complex index"),
        (of(pt.CookTorrance(distribution="beckmann")), "Beckmann"),
        (of(pt.CookTorrance(masking="separable")), "masking 'separable'"),
        (of(pt.CookTorrance(energy_preserving=True)), "energy_preserving"),
        (of(pt.Glass(ior=0.7)), "below 1"),
        (of(pt.Glass(ior=pt.Texture(FLOATS + 1))), "texture of ior"),
        (of(pt.Glass(cull_backfaces=True)), "back of a transmissive solid"),
        (of(pt.Lambert(emission=1)), "front only"),
        (of(pt.Lambert(emission=1, double_sided=True, cull_backfaces=True)), "back visible"),
        (of(pt.Lambert(pt.Texture(RGBA, uv_transform=((1, 1, 0), (0, 1, 0))))), "shear"),
        (of(pt.Lambert(pt.Texture(FLOATS * 2))), "clamped to its range"),
        (of(mesh=QUAD.replace(colors=np.full((4, 3), 2))), "colours above 1"),
        (of(mesh=BOX.replace(normals=[(0, 0, 1)] * 24)), "point behind"),
    ],
)
def test_what_gltf_cannot_hold_is_named(tmp_path, scene, message):
    path = tmp_path / "a.glb"
    path.write_text("earlier")
    with pytest.raises(pt.InputError, match=f"a.glb: refused in strict mode.*{message}"):
        save(scene, path, strict=True)
    assert path.read_text() == "earlier"
    with pytest.warns(pt.PathtracerWarning, match=message) as caught:
        save(scene, path)
    assert len(caught) == 1 and json_of(path)["asset"]["version"] == "2.0"


@pytest.mark.parametrize(
    ("scene", "name", "message"),
    [
        (of(), "a.obj", "a.obj: the output should end in .glb or .gltf"),
        (of(), "no/a.glb", "does not exist"),
        (pt.Scene(environment=1), "a.glb", "no objects, lights or cameras"),
        (of(mesh=QUAD.replace(positions=QUAD.positions * 1e300)), "a.glb", "from the origin"),
        ("cornell-box", "a.glb", "should be a Scene"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, scene, name, message):
    with pytest.raises(pt.InputError, match=message):
        save(scene, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.glb").write_text("earlier")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(pt.InputError, match=r"a\.glb: No space left"):
        save(of(), tmp_path / "a.glb")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
