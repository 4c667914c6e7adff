import re

import numpy as np
import pytest
from PIL import Image

from pathtracer.errors import InputError, PathtracerWarning
from pathtracer.formats.load import load
from pathtracer.scene import library
from pathtracer.scene.lights import DirectionalLight, PointLight, SpotLight
from pathtracer.scene.materials import CookTorrance, Glass, Lambert

BOX = '[[objects]]\nshape = "box"\n'
LAMP = """{"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}],
"nodes": [{"translation": [1, 0, 0], "camera": 0, "extensions": {"KHR_lights_punctual": {"light": 0}}}],
"cameras": [{"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1}}],
"extensions": {"KHR_lights_punctual": {"lights": [{"type": "spot", "intensity": 3, "range": 5}]}}}"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    metal = {"type": "cook-torrance", "metallic": 1, "roughness": 0.25}
    monkeypatch.setattr(library, "_definitions", lambda: {"metal": metal})

    def read(text):
        (tmp_path / "room.toml").write_bytes(text.encode())
        return load(tmp_path / "room.toml")

    return read


def test_settings_environment_lights_and_cameras(read):
    scene = read("""
        version = 1
        settings = { size = [64, 32], spp = 7 }
        environment = { radiance = [1, 2, 3], rotation = 90 }
        cameras = [{ position = [0, 0, 5], fov = 30, name = "front" }]
        lights = [
            { type = "point", position = [1, 2, 3], intensity = 4 },
            { type = "spot", position = [0, 1, 0], outer_angle = 20 },
            { type = "directional", direction = [0, -1, 0], color = 0.5 },
        ]""")
    assert (scene.settings.size, scene.settings.spp) == ((64, 32), 7)
    assert (scene.environment.radiance.tolist(), scene.environment.rotation) == ([[[1, 2, 3]]], 90)
    assert (scene.cameras[0].name, scene.cameras[0].fov) == ("front", 30)
    assert scene.lights == (
        PointLight((1, 2, 3), intensity=4),
        SpotLight((0, 1, 0), outer_angle=20),
        DirectionalLight((0, -1, 0), color=0.5),
    )


def test_placement_scales_then_rotates_then_translates(read):
    steps = "scale = [2, 1, 1]\nrotate = [0, 0, 90]\ntranslate = [0, 0, 5]\n"
    rows = [[0, -1, 0, 0], [2, 0, 0, 0], [0, 0, 1, 5], [0, 0, 0, 1]]
    scene = read(f"{BOX}{steps}{BOX}matrix = {rows}")
    assert [placed.transform.tolist() for placed in scene.objects] == [rows, rows]


def test_equal_shapes_share_a_mesh(read):
    extras = ["", "segments = 128", "segments = 8"]
    first, same, other = read("".join(f'[[objects]]\nshape = "disk"\n{extra}\n' for extra in extras)).objects
    assert first.mesh is same.mesh
    assert len(other.mesh.triangles) == 8


def test_an_inline_mesh_in_a_file_saved_on_windows(read):
    text = "\ufeff[[objects]]\r\npositions = [[0,0,0],[1,0,0],[0,1,0]]\r\ntriangles = [[0,1,2]]\r\n"
    (placed,) = read(text + "uvs = [[0,0],[1,0],[0,1]]\r\n").objects
    assert (placed.mesh.uvs.tolist(), placed.material) == ([[0, 0], [1, 0], [0, 1]], None)


def test_materials_come_from_the_file_its_includes_or_the_library(read, tmp_path):
    (tmp_path / "parts").mkdir()
    Image.new("L", (1, 1), 9).save(tmp_path / "parts" / "a.png")
    included = 'version = 1\n[materials.own]\ntype = "glass"\n[materials.theirs]\nroughness = "a.png"'
    (tmp_path / "parts" / "more.toml").write_text(included)
    uses = ['"own"', '"derived"', '"metal"', '{ type = "glass", ior = 2 }', '"theirs"']
    scene = read(
        'include = ["parts/more.toml"]\n[materials.own]\ntype = "lambert"\n'
        '[materials.derived]\nbase = "metal"\nroughness = 0.75\n'
        + "".join(f"{BOX}material = {use}\n" for use in uses)
    )
    own, derived, metal, inline, theirs = (placed.material for placed in scene.objects)
    assert own == Lambert(name="own")
    assert derived == CookTorrance(name="derived", metallic=1, roughness=0.75)
    assert metal == CookTorrance(name="metal", metallic=1, roughness=0.25)
    assert inline == Glass(ior=2)
    assert theirs.roughness.image.tolist() == [[[9]]]


def test_an_image_is_decoded_once(read, tmp_path):
    Image.new("RGB", (1, 1), (255, 128, 0)).save(tmp_path / "a.png")
    textures = 'base_color = "a.png", roughness = { image = "./A.PNG", channel = "g" }, normal_map = "a.png"'
    scene = read(f'environment.radiance = "a.png"\n{BOX}material = {{ {textures} }}')
    material = scene.objects[0].material
    assert material.base_color.image is material.roughness.image is material.normal_map.image
    assert material.roughness.channel == "g"
    np.testing.assert_allclose(scene.environment.radiance, [[[1, 0.215861, 0]]], atol=1e-6)


def test_a_file_placed_twice_shares_meshes_and_may_take_another_material(read, tmp_path):
    (tmp_path / "a.mtl").write_text("newmtl red\nKd 1 0 0")
    (tmp_path / "a.obj").write_text("mtllib a.mtl\nusemtl red\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3")
    first, second = read(
        'objects = [{file = "a.obj"}, {file = "./a.obj", material = "metal", name = "b"}]'
    ).objects
    assert first.mesh is second.mesh
    assert (first.material.base_color, second.material.name, second.name) == ((1, 0, 0), "metal", "b")


def test_the_lights_of_a_file_move_with_it_and_its_cameras_are_warned_of(read, tmp_path):
    (tmp_path / "lamp.gltf").write_text(LAMP)
    with pytest.warns(PathtracerWarning, match=r"cameras .* left out \(lamp.gltf\)"):
        (light,) = read('[[objects]]\nfile = "lamp.gltf"\nrotate = [0, 90, 0]\nscale = 2').lights
    assert (light.position, light.intensity, light.range) == ((0, 0, -2), 3, 5)
    np.testing.assert_allclose(light.direction / np.linalg.norm(light.direction), (-1, 0, 0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOX * 3 + "scael = 2", "objects[2]: unknown key 'scael'; did you mean 'scale'?"),
        (BOX + "segments = 8", "objects[0]: unknown key 'segments'"),
        (BOX + 'file = "a.obj"', "objects[0]: give exactly one of"),
        (BOX + "scale = 2\nmatrix = 1", "objects[0]: give `matrix` or `scale`"),
        (BOX + "matrix = [1, 2]", "objects[0]: matrix: should have shape"),
        (BOX + "translate = [0, nan, 0]", "objects[0]: translate[1]: should be"),
        (BOX + "translate = [0, true, 0]", "objects[0].translate[1]: should not be true"),
        ("[[cameras]]\nfov = true", "cameras[0]: fov: should not be true"),
        (BOX + 'material = "metl"', "objects[0]: material: no material named 'metl'; did you mean 'metal'?"),
        (BOX + "material = 3", "objects[0]: material: should be a table"),
        (BOX + "[materials.a]\nroughness = 2", "materials.a: roughness: should be"),
        (BOX + f"[materials.a]\nroughness = {10**400}", "materials.a"),
        (BOX + '[materials.a]\nroughness = "gone.png"', "gone.png: no such file"),
        (BOX + '[materials.a]\ntype = "lambert"\nbase = "metal"', "materials.a: give `type` or `base`"),
        (BOX + "[materials.a]\nbase_colour = 1", "did you mean 'base_color'?"),
        ('[[objects]]\nshap = "box"', "did you mean 'shape'?"),
        ('[[objects]]\nshape = "spere"', "did you mean 'sphere'?"),
        ('[[objects]]\nfile = "gone.ply"', "objects[0]: gone.ply: no such file"),
        ("[[objects]]\npositions = [[0, 0, 0]]\ntriangles = [[0, 0, 1]]", "index out of range"),
        ('[objects]\nshape = "box"', "head each one [[objects]]"),
        ("[[camera]]", "did you mean 'cameras'?"),
        ("[[cameras]]\npositon = [0, 0, 1]", "did you mean 'position'?"),
        ("[[cameras]]\nposition = [0, 5, 0]", "cameras[0]: the camera looks along its up vector"),
        ("[[lights]]\nposition = [0, 0, 0]", "lights[0]: type is missing"),
        ("version = 2\nfuture = 1", "format version 2"),
        ('include = ["room.toml"]\n' + BOX, "include[0]: room.toml: unknown key 'objects'"),
        ('include = ["loop.toml"]\n' + BOX, "includes itself"),
        (BOX + "scale = ", "is not valid TOML"),
        ("", "holds no [[objects]]"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_input_names_the_place(read, tmp_path, text, message):
    (tmp_path / "loop.toml").write_text('include = ["loop.toml"]')
    with pytest.raises(InputError, match=r"room\.toml: .*" + re.escape(message)):
        read(text)
