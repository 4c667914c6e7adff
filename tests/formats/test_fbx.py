"""FBX files: Blender's against its glTF of the same scene, and text in the manner of Autodesk's tools.

Blender's scene has a cone with two materials under a sheared parent, a mirrored instance of it, two cameras and a lamp.
One material has a texture that is moved, turned and scaled. cones.fbx embeds it; z_up.fbx names it, and is in metres.
"""

import base64
import warnings
from contextlib import suppress

import numpy as np
import pytest
from scipy.spatial import KDTree

import pathtracer as pt
from pathtracer.scene.transform import unit
from tests.support.exported import damaged_copies, unpacked, world_corners

SQUARE = """Geometry: 1, "Geometry::", "Mesh" {
    Vertices: *12 { a: 0,0,0,100,0,0,100,200,0,0,200,0 }
    PolygonVertexIndex: *4 { a: 0,1,2,-4 }
    LayerElementUV: 0 {
        Name: "map1"
        MappingInformationType: "ByPolygonVertex"
        ReferenceInformationType: "Direct"
        UV: *8 { a: 0,0,1,0,1,1,0,1 }
    }
    LayerElementUV: 1 {
        Name: "detail"
        MappingInformationType: "ByPolygonVertex"
        ReferenceInformationType: "Direct"
        UV: *8 { a: 0,0,2,0,2,2,0,2 }
    }
    LayerElementColor: 0 {
        MappingInformationType: "AllSame"
        ReferenceInformationType: "Direct"
        Colors: *4 { a: COLOR }
    }
}"""


def element(kind, number, name, subtype="", body="", **properties):
    lines = []
    for key, value in properties.items():
        written = f'"{value}"' if isinstance(value, str) else ",".join(map(str, np.ravel(value)))
        sort = "KString" if isinstance(value, str) else "Vector3D" if np.ndim(value) else "double"
        lines.append(f'P: "{key.replace("_", " ")}", "{sort}", "", "A",{written}\n')
    return f'{kind}: {number}, "{kind}::{name}", "{subtype}" {{\n{body}\nProperties70: {{\n{"".join(lines)}}}\n}}'


def material(model, **properties):
    return element("Material", 3, "paint", body=f'ShadingModel: "{model}"', **properties)


def texture(name, **properties):
    return element("Texture", 4, "map", body=f'RelativeFilename: "{name}"', **properties)


@pytest.fixture
def read(tmp_path):
    """Reads a file in centimetres whose node 2 has the square. A link is a child, its parent and perhaps a property."""

    def read(*elements, links=(), color="1,1,1,1", **properties):
        links = [(1, 2), (2, 0), *links]
        lines = [
            "; FBX 7.5.0 project file\nFBXHeaderExtension: {\nFBXVersion: 7500\n}",
            'GlobalSettings: {\nProperties70: {\nP: "UnitScaleFactor", "double", "Number", "",1',
            *(
                f'P: "{name}", "int", "Integer", "",{axis}'
                for axis, name in enumerate(("CoordAxis", "UpAxis", "FrontAxis"))
            ),
            "}\n}\nObjects: {",
            SQUARE.replace("COLOR", color),
            element("Model", 2, "square", "Mesh", **properties),
            *elements,
            "}\nConnections: {",
            *(f'C: "OP",{a},{b},"{rest[0]}"' if rest else f'C: "OO",{a},{b}' for a, b, *rest in links),
            "}\n",
        ]
        (tmp_path / "model").mkdir(exist_ok=True)
        (tmp_path / "model/a.fbx").write_text("\n".join(lines))
        with warnings.catch_warnings(action="ignore", category=pt.PathtracerWarning):
            return pt.load(tmp_path / "model/a.fbx")

    return read


def vertices(item):
    """Returns each vertex's position and normal in the world, and where it looks up the base colour."""
    mesh, linear, color = item.mesh, item.transform[:3, :3], item.material.base_color
    placement = np.array(color.uv_transform if isinstance(color, pt.Texture) else np.eye(2, 3))
    positions, normals = (
        mesh.positions @ linear.T + item.transform[:3, 3],
        unit(mesh.normals @ np.linalg.inv(linear)),
    )
    return np.hstack([positions, normals, mesh.uvs @ placement[:, :2].T + placement[:, 2]])


@pytest.mark.parametrize("name", ["cones.fbx", "z_up.fbx"])
def test_blenders_fbx_agrees_with_its_gltf(tmp_path, name):
    if name == "z_up.fbx":
        unpacked("tiles.png", tmp_path)
    with pytest.warns(pt.PathtracerWarning, match=r"lights are left out.*\(bulb\)"):
        ours = pt.load(unpacked(name, tmp_path))
    theirs = pt.load(unpacked("cones.glb", tmp_path))
    assert len(ours.warnings) == 1
    assert len({id(item.mesh) for item in ours.objects}) == 2
    assert np.linalg.det(world_corners(ours)).sum() == pytest.approx(
        np.linalg.det(world_corners(theirs)).sum(), rel=1e-4
    )
    for own, other in zip(
        *(sorted(scene.objects, key=lambda item: (item.name, item.part)) for scene in (ours, theirs)),
        strict=True,
    ):
        assert (own.name, own.part, own.material.name) == (other.name, other.part, other.material.name)
        assert len(own.mesh.positions) == len(other.mesh.positions)
        assert KDTree(vertices(own)).query(vertices(other))[0].max() < 1e-3
        for field in ("base_color", "metallic", "roughness", "specular_color", "emission", "opacity"):
            value, expected = getattr(own.material, field), getattr(other.material, field)
            if isinstance(expected, pt.Texture):
                value, expected = (each.values(field == "base_color") for each in (value, expected))
            assert value == pytest.approx(expected, abs=1e-6)
    for own, other in zip(
        *(sorted(scene.cameras, key=lambda camera: camera.name) for scene in (ours, theirs)), strict=True
    ):
        for field in ("name", "projection", "position", "target", "up", "fov", "height", "aspect"):
            assert getattr(own, field) == pytest.approx(getattr(other, field), abs=1e-4)


def test_pivots_units_and_a_transform_of_the_geometry_alone(read):
    scene = read(
        element("Model", 5, "child", "Mesh"),
        links=[(1, 5), (5, 2)],
        Lcl_Rotation=(0, 0, 90),
        RotationPivot=(100, 0, 0),
        GeometricTranslation=(0, 0, 300),
    )
    parent, child = world_corners(scene).reshape(2, 6, 3)
    assert [*child.min(axis=0), *child.max(axis=0)] == pytest.approx([-1, -1, 0, 1, 0, 0], abs=1e-6)
    assert parent == pytest.approx(child + np.array([0, 0, 3]))
    assert scene.objects[0].mesh is scene.objects[1].mesh
    assert not scene.warnings


def test_a_pre_rotation_that_is_switched_off_is_named(read):
    assert "switched off" in read(RotationActive=0, PreRotation=(90, 0, 0)).warnings[0]
    assert not read(RotationActive=1, PreRotation=(90, 0, 0)).warnings


def test_a_hidden_node_hides_those_under_it(read):
    shown, hidden = element("Model", 5, "shown", "Mesh"), element("Model", 6, "under", "Mesh")
    scene = read(shown, hidden, links=[(1, 5), (5, 0), (1, 6), (6, 2)], Visibility=0)
    assert [item.name for item in scene.objects] == ["shown"]


def test_a_blend_shape_has_its_saved_weight_and_animation_is_named(read):
    shape = 'Geometry: 7, "Geometry::", "Shape" {\nIndexes: *1 { a: 2 }\nVertices: *3 { a: 0,0,100 }\n}'
    curve = 'AnimationCurve: 8, "AnimCurve::", "" {\nKeyTime: *2 { a: 0,46186158000 }\nKeyValueFloat: *2 { a: 1,5 }\n'
    curve += "KeyAttrFlags: *1 { a: 4 }\nKeyAttrDataFloat: *4 { a: 0,0,0,0 }\nKeyAttrRefCount: *1 { a: 2 }\n}"
    channel = element(
        "Deformer", 6, "smile", "BlendShapeChannel", "FullWeights: *1 { a: 100 }", DeformPercent=25
    )
    scene = read(
        element("Deformer", 5, "", "BlendShape"), channel, shape, curve, links=[(5, 1), (6, 5), (7, 6)]
    )
    assert world_corners(scene).max(axis=(0, 1)) == pytest.approx((1, 2, 0.25))
    assert "animation is not played" in scene.warnings[0]


def test_a_camera_looks_at_its_aim(read):
    scene = read(
        element("Model", 5, "eye", "Camera", Lcl_Translation=(0, 0, 500)),
        element("NodeAttribute", 6, "", "Camera", ApertureMode=2, FieldOfView=30),
        element("Model", 7, "aim", "Null", Lcl_Translation=(100, 0, 0)),
        links=[(5, 0), (6, 5), (7, 0), (7, 5, "LookAtProperty")],
    )
    assert [*scene.cameras[0].position, *scene.cameras[0].target] == pytest.approx([0, 0, 5, 1, 0, 0])


def test_a_cameras_film_offset_moves_its_frame(read):
    film = {"ApertureMode": 3, "FocalLength": 50.8, "FilmWidth": 1.5, "FilmHeight": 1}
    film |= {"FilmOffsetX": 0.3, "FilmOffsetY": 0.1, "UseDepthOfField": 1}
    scene = read(
        element("Model", 5, "eye", "Camera"),
        element("NodeAttribute", 6, "", "Camera", **film),
        links=[(5, 0), (6, 5)],
    )
    assert scene.cameras[0].shift == pytest.approx((-0.3, 0.1))
    assert any("depth of field" in text for text in scene.warnings)


def test_the_classic_materials(read):
    common = {
        "DiffuseColor": (1, 0.5, 0),
        "DiffuseFactor": 0.8,
        "TransparentColor": (0.25,) * 3,
        "TransparencyFactor": 1,
    }
    matte = read(material("lambert", **common), links=[(3, 2)]).objects[0].material
    assert matte == pt.Lambert((0.8, 0.4, 0), opacity=0.75, name="paint")
    scene = read(material("phong", SpecularColor=(0.5,) * 3, ShininessExponent=30, **common), links=[(3, 2)])
    assert scene.objects[0].material == pt.CookTorrance(
        (0.8, 0.4, 0), roughness=0.5, opacity=0.75, name="paint"
    )
    assert "Phong" in scene.warnings[0]


def test_arnolds_standard_surface(read):
    inputs = {
        "base": 0.5,
        "baseColor": (1, 0.5, 0),
        "metalness": 0.25,
        "specularRoughness": 0.125,
        "coat": 1,
        "subsurface": 0.5,
    }
    shader = element("Implementation", 5, "", RenderAPI="ARNOLD_SHADER_ID", ShaderLanguage="AiOSL")
    scene = read(material("unknown", **inputs), shader, links=[(3, 2), (3, 5)])
    expected = pt.CookTorrance((0.5, 0.25, 0), metallic=0.25, roughness=0.125, clearcoat=1, name="paint")
    assert scene.objects[0].material == expected
    assert "approximated" in scene.warnings[0]
    assert "subsurface_factor is ignored" in scene.warnings[1]


def test_vertex_colours_count_only_without_a_material(read):
    assert (read(color="1,0,0,1").objects[0].mesh.colors == (1, 0, 0)).all()
    scene = read(material("lambert"), links=[(3, 2)], color="1,0,0,1")
    assert scene.objects[0].mesh.colors is None
    assert "vertex colours are left out" in scene.warnings[0]


@pytest.mark.parametrize("folder", [".", "a.fbm", "Textures"])
def test_a_texture_from_another_machine_is_found_nearby(read, tmp_path, folder):
    (tmp_path / "model" / folder).mkdir(parents=True, exist_ok=True)
    image = unpacked("tiles.png", tmp_path / "model" / folder)
    used = texture(
        r"D:\work\Tiles.PNG", UVSet="detail", Scaling=(2, 3, 1), Translation=(0.5, 0, 0), WrapModeV=1
    )
    scene = read(material("lambert"), used, links=[(3, 2), (4, 3, "DiffuseColor")])
    color = scene.objects[0].material.base_color
    assert (color.uv_set, color.wrap, color.uv_transform) == (
        1,
        ("repeat", "clamp"),
        ((2, 0, 0.5), (0, 3, -2)),
    )
    assert image in scene.files
    assert not scene.warnings


def test_a_texture_may_be_embedded_in_text(read, tmp_path):
    image = unpacked("tiles.png", tmp_path)
    video = element("Video", 5, "", "Clip", f'Content: , "{base64.b64encode(image.read_bytes()).decode()}"')
    scene = read(
        material("lambert"), texture("gone.png"), video, links=[(3, 2), (4, 3, "DiffuseColor"), (5, 4)]
    )
    assert np.array_equal(scene.objects[0].material.base_color.image, pt.Texture(image).image)


def test_a_texture_that_is_missing_unused_or_outside(read, tmp_path):
    for use, warning in (("DiffuseColor", "is missing"), ("Bump", "texture of bump is left out")):
        assert (
            warning in read(material("lambert"), texture("gone.png"), links=[(3, 2), (4, 3, use)]).warnings[0]
        )
    unpacked("tiles.png", tmp_path)
    with pytest.raises(pt.InputError, match="--allow"):
        read(material("lambert"), texture(r"..\tiles.png"), links=[(3, 2), (4, 3, "DiffuseColor")])


def test_a_scene_file_places_fbx_and_stl_models(tmp_path):
    names = [unpacked(name, tmp_path).name for name in ("cones.fbx", "cones.stl")]
    (tmp_path / "a.toml").write_text("".join(f'[[objects]]\nfile = "{name}"\n' for name in names))
    with pytest.warns(pt.PathtracerWarning):
        assert len(pt.load(tmp_path / "a.toml").objects) == 5


def test_damage_is_never_an_internal_error(tmp_path, capfd):
    path = unpacked("cones.fbx", tmp_path)
    for copy in damaged_copies(path.read_bytes(), 40):
        path.write_bytes(copy)
        with suppress(pt.InputError), warnings.catch_warnings(action="ignore"):
            pt.load(path)
    path.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    with pytest.raises(pt.InputError, match="not an FBX file"):
        pt.load(path)
    assert capfd.readouterr() == ("", "")
