import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pathtracer.errors import InputError, PathtracerWarning
from pathtracer.formats.load import load
from pathtracer.scene.materials import CookTorrance, Disney, Glass, Lambert

POINTS = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
TRIANGLE = POINTS + "vt 0 0\nvt 1 0.25\nvn 0 0 1\nf 1/1/1 2/2/1 3/1/1\n"
FOLD = POINTS + "v 0 0 1\n{}f 1 2 3\n{}f 2 1 4\n"  # facing +Z and +Y, joined along X
SEEDED = settings(derandomize=True, deadline=None)


def read(folder, text):
    (folder / "a.obj").write_bytes(text.encode())
    return load(folder / "a.obj")


def read_material(folder, statements):
    (folder / "a.mtl").write_text(f"newmtl m\n{statements}")
    return read(folder, f"mtllib a.mtl\nusemtl m\n{TRIANGLE}").objects[0].material


def corners(scene, name):
    (placed,) = scene.objects
    return getattr(placed.mesh, name)[placed.mesh.triangles]


@pytest.mark.parametrize(
    "text",
    [
        TRIANGLE,
        "\ufeff" + TRIANGLE.replace("\n", "\r\n"),
        TRIANGLE.replace("\n", "\r"),
        TRIANGLE.replace(" ", " \t ").replace("\n", " # note\n\n  ").rstrip(),
        "# C:\\\n" + TRIANGLE.replace(" 2/2/1 ", " \\\r\n2/2/1\\\n").rstrip(),
        "g one \\\ntwo\n" + TRIANGLE,
        TRIANGLE.replace("1/1/1 2/2/1 3/1/1", "-3/-2/-1 -2/-1/-1 -1/-2/-1") + "v 9 9 9\nvt 9 9\n",
        TRIANGLE.replace("v 1 0 0", "v +1.E0 -.0 0e-5 1")
        .replace("0.25", "25e-2 0")
        .replace("vt 0 0", "vt 0"),
    ],
)
def test_every_spelling_gives_the_same_triangle_with_v_flipped(tmp_path, text):
    scene = read(tmp_path, text)
    assert corners(scene, "positions").tolist() == [[[0, 0, 0], [1, 0, 0], [0, 1, 0]]]
    assert corners(scene, "uvs").tolist() == [[[0, 1], [1, 0.75], [0, 1]]]
    assert corners(scene, "normals").tolist() == [[[0, 0, 1]] * 3]


@SEEDED
@given(st.floats(-1e9, 1e9), st.sampled_from(["{!r}", "{:.6f}", "{:.9E}", "{:.30f}"]))
def test_numbers_agree_with_python(tmp_path_factory, value, form):
    word = form.format(value)
    scene = read(tmp_path_factory.getbasetemp(), f"v {word} 0 0\nf 1 1 1")
    assert corners(scene, "positions")[0, 0, 0] == pytest.approx(float(word), rel=1e-15, abs=1e-280)


def signed_areas(points):
    return np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0]) / 2


@SEEDED
@given(st.lists(st.integers(1, 9), min_size=4, max_size=14), st.integers(0, 2), st.sampled_from([1, -1]))
def test_polygons_are_covered_once_with_their_winding(tmp_path_factory, radii, axis, side):
    step = 2 * np.pi / len(radii)
    angle = side * step * np.arange(len(radii))
    points = np.roll(np.column_stack([0 * angle, radii * np.cos(angle), radii * np.sin(angle)]), axis, axis=1)
    text = (
        "".join(f"v {x} {y} {z}\n" for x, y, z in points)
        + "f "
        + " ".join(map(str, range(1, len(radii) + 1)))
    )
    areas = side * signed_areas(corners(read(tmp_path_factory.getbasetemp(), text), "positions"))[:, axis]
    assert areas.min() > -1e-9
    assert areas.sum() == pytest.approx(np.dot(radii, np.roll(radii, 1)) * np.sin(step) / 2)


def test_a_polygon_with_a_hole_among_other_faces(tmp_path):
    outline = [(0, 0), (3, 0), (3, 3), (0, 3), (1, 1), (1, 2), (2, 2), (2, 1)]
    text = "".join(f"v {x} {y} 0\n" for x, y in outline) + "f 1 2 3\nf 1 2 3 4 1 5 6 7 8 5\nf 5 8 7 6"
    areas = signed_areas(corners(read(tmp_path, text), "positions"))[:, 2]
    assert (areas[0], np.abs(areas[1:9]).sum(), areas[9:].sum()) == (4.5, 8, 1)


def test_smoothing_groups(tmp_path):
    assert read(tmp_path, FOLD.format("", "s off\n")).objects[0].mesh.normals is None
    smooth = corners(read(tmp_path, FOLD.format("s 1\n", "")), "normals")
    np.testing.assert_allclose(smooth[0], [(0, 0.5**0.5, 0.5**0.5)] * 2 + [(0, 0, 1)], atol=1e-7)
    for second in ("s 2\n", "s off\n"):
        creased = corners(read(tmp_path, FOLD.format("s 1\n", second)), "normals")
        assert creased.tolist() == [[[0, 0, 1]] * 3, [[0, 1, 0]] * 3]


def test_vertex_colours_are_srgb(tmp_path):
    scene = read(tmp_path, "v 0 0 0 1 0.5 0\nv 1 0 0\nv 0 1 0 0 0 1\nf 1 2 3")
    np.testing.assert_allclose(
        corners(scene, "colors")[0], [(1, 0.214041, 0), (1, 1, 1), (0, 0, 1)], atol=1e-6
    )


def test_groups_and_materials_make_objects(tmp_path):
    (tmp_path / "My Things.mtl").write_bytes(
        b"\xef\xbb\xbfnewmtl M #1\r\nKd 1 0 0\r\nnewmtl M #2\r\nKd 0 1 0"
    )
    steps = ["o chair\nusemtl M #1", "g left leg", "usemtl M #2", "usemtl M #1 # again", "o table"]
    scene = read(
        tmp_path, "mtllib my things.MTL\n" + POINTS + "".join(f"{step}\nf 1 2 3\n" for step in steps)
    )
    assert [(o.name, o.material.base_color[0], len(o.mesh.triangles)) for o in scene.objects] == [
        ("chair", 1, 1),
        ("chair/left leg", 1, 2),
        ("chair/left leg", 0, 1),
        ("table", 1, 1),
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("statements", "model", "fields"),
    [
        (
            "Ka 1 1 1\nKd 0.1 0.2 0.3 # blue\nKs 0 0 0\nNs 9\nNi 1.5\nillum 2",
            Lambert,
            {"base_color": (0.1, 0.2, 0.3)},
        ),
        ("kd 0.5\nKs 1 1 1\nillum 1\nKe 3 2 1", Lambert, {"emission": (3, 2, 1)}),
        ("Kd 0.5\nd 1\nTr 0", Lambert, {}),
        ("Kd 0.5\nTr 0\nd 1", Lambert, {}),
        ("Kd 0.5\nTr 0.25", Lambert, {"opacity": 0.75}),
        ("Kd 0.5\nillum 4\nNi 1\nTf 1 1 1", Lambert, {}),
        (
            "Ni 1.33\nillum 7\nTf 1 0.25 1\nd 0.1",
            Glass,
            {"ior": 1.33, "base_color": (1, 0.25, 1), "thin_walled": True},
        ),
        ("Kd 0\nKs 0.9\nillum 5", CookTorrance, {"base_color": 0.9, "metallic": 1, "roughness": 0}),
        (
            "Kd 1\nKs 0.5\nPr 0.2\nPm 1\nPc 0\nNi 2",
            CookTorrance,
            {"base_color": 1, "metallic": 1, "roughness": 0.2, "ior": 2},
        ),
        (
            "Pr 0.2\nPc 1\nPcr 0.25\nPs 0.5",
            Disney,
            {"roughness": 0.2, "clearcoat": 1, "clearcoat_gloss": 0.75, "sheen": 0.5},
        ),
    ],
)
def test_materials(tmp_path, statements, model, fields):
    assert read_material(tmp_path, statements) == model(name="m", **fields)


def test_phong_is_approximated_with_a_warning(tmp_path):
    with pytest.warns(PathtracerWarning, match="Phong"):
        material = read_material(tmp_path, "Kd 0.5\nKs 0.5\nNs 30")
    assert material == CookTorrance(0.5, roughness=0.5, name="m")


@pytest.mark.parametrize(
    "name", ["Maps/Old Wood.png", ".\\maps\\old wood.PNG", '"Maps/Old Wood.png"', "C:\\Art\\b.png"]
)
def test_texture_names_and_options(tmp_path, name):
    (tmp_path / "Maps").mkdir()
    for path in ("Maps/Old Wood.png", "b.png"):
        Image.fromarray(np.uint8([[(1, 2, 3, 4), (5, 6, 7, 8)]])).save(tmp_path / path)
    statements = f"Kd 0.5\nmap_Kd -s 2 3 1 -o 0.5 0.25 -clamp on {name}\nmap_d {name}\nnorm -bm 2 {name}"
    material = read_material(tmp_path, statements)
    texture = material.base_color
    assert (texture.scale, texture.wrap, texture.image[0, 1, 0]) == ((0.5,) * 3, ("clamp",) * 2, 5)
    assert (np.array(texture.uv_transform) @ (1, 1 - 0.125, 1)).tolist() == [2.5, 1 - (3 * 0.125 + 0.25)]
    assert (material.opacity.channel, material.normal_scale) == ("a", 2)
    assert material.normal_map.image is texture.image


@pytest.mark.parametrize(
    ("statements", "message", "has_normals"),
    [
        ("map_Bump blue.png", "used as one", True),
        ("bump grey.png", "heights", False),
        ("disp grey.png", "disp is ignored", False),
        ("map_Kd -mm 0.5 2 grey.png", "-mm is ignored", False),
        ("Kd 0 0 0\nmap_Kd grey.png", "used alone", False),
        ("d 0.75\nTr 0.5", "d is used", False),
        ("d 0", "invisible", False),
        ("Kd 2 0 0", "clamped", False),
    ],
)
def test_doubtful_materials_are_named(tmp_path, statements, message, has_normals):
    Image.new("RGB", (1, 1), (128, 128, 255)).save(tmp_path / "blue.png")
    Image.new("RGB", (1, 1), (90, 90, 90)).save(tmp_path / "grey.png")
    with pytest.warns(PathtracerWarning, match=message):
        assert (read_material(tmp_path, statements).normal_map is not None) == has_normals


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mtllib gone.mtl", r"missing.*gone\.mtl"),
        ("usemtl red", r"not defined.*\(red\)"),
        ("curv 0 1 1 2", "curv"),
    ],
)
def test_what_is_left_out_is_named(tmp_path, text, message):
    with pytest.warns(PathtracerWarning, match=message):
        assert read(tmp_path, f"{text}\n{TRIANGLE}").objects[0].material is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f 1 2 4", "line 4: vertex 4 is out of range"),
        ("f 1 2 -4", "line 4: vertex -4 is out of range"),
        ("f 1/1 2/1 3/2\nvt 0 0", "line 4: texture coordinate 2 is out of range"),
        ("f 0 1 2", "line 4: '0' is not a face corner"),
        ("f 1 2 4294967299", "line 4: '4294967299' is not a face corner"),
        ("f 1 2", "line 4: a face needs at least 3"),
        ("\r\nv 0 nan 0\nf 1 2 4", "line 5: a vertex is not finite"),
        ("v 0 1e999 0\nf 1 2 4", "line 4: a vertex is not finite"),
        ("v 0 1,5 0", "line 4: '1,5' is not a number"),
        ("v 0 1\nf 1 2 3", "line 4: a vertex should be"),
        ("<html>", "line 4: '<html>' is not an OBJ statement"),
        ("v 0\0 0 0", "zero bytes"),
        ("", "3 vertices and no faces"),
    ],
)
def test_bad_geometry_names_the_line(tmp_path, text, message):
    with pytest.raises(InputError, match=r"a\.obj: .*" + re.escape(message)):
        read(tmp_path, POINTS + text)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("Kd 1 0", "1 or 3 numbers"),
        ("d nan", "'nan'"),
        ("d -1.#IND00", "#IND"),
        ("map_Kd gone.png", "no such file"),
    ],
)
def test_bad_materials_name_the_line(tmp_path, statement, message):
    with pytest.raises(InputError, match=rf"a\.obj: a\.mtl: line 2: .*{message}"):
        read_material(tmp_path, statement)


@pytest.mark.filterwarnings("ignore::pathtracer.errors.PathtracerWarning", "error::RuntimeWarning")
@settings(SEEDED, max_examples=300)
@given(st.integers(0, 90), st.integers(0, 90), st.text("vtnfs019-+./e#\\ \r\n\x1f\xa0", max_size=6))
def test_any_damage_gives_a_scene_or_an_input_error(tmp_path_factory, start, length, insert):
    text = TRIANGLE + "s 1\nf 1 2 3 -1 2\n"
    try:
        read(tmp_path_factory.getbasetemp(), text[:start] + insert + text[start + length :])
    except InputError as error:
        assert "a.obj: " in str(error)


def test_a_public_model_agrees_with_mitsuba(corpus):
    import mitsuba

    mitsuba.set_variant("scalar_rgb")
    path = max(corpus.glob("scenes/living-room/models/*.obj"), key=lambda path: path.stat().st_size)
    theirs = mitsuba.traverse(mitsuba.load_dict({"type": "obj", "filename": str(path)}))
    scene = load(path)
    for name, key in ("positions", "vertex_positions"), ("uvs", "vertex_texcoords"):
        ours = corners(scene, name)
        expected = np.reshape(theirs[key], (-1, ours.shape[2]))[np.reshape(theirs["faces"], (-1, 3))]
        np.testing.assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize("tables", ["", "vt 0.5 0.5\nvn 0 1 0\n"])
@pytest.mark.parametrize("face", ["1//0 2//0 3//0", "1/0 2/0 3/0", "1/0/0 2/0/0 3/0/0"])
def test_an_index_of_zero_is_an_absent_normal_or_texture_coordinate(tmp_path, tables, face):
    (tmp_path / "a.obj").write_text(f"v 0 0 0\nv 1 0 0\nv 0 1 0\n{tables}f {face}\n")
    with pytest.warns(PathtracerWarning, match=r"of index 0, which is read as none \(3 in all"):
        (item,) = load(tmp_path / "a.obj").objects
    assert (item.mesh.triangles.tolist(), item.mesh.normals, item.mesh.uvs) == ([[0, 1, 2]], None, None)
