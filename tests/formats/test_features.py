"""Tiles, panes, curves, subdivision, and glTF as the web's tools write it."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pathtracer as pt
from pathtracer.film.filters import filter_quantiles
from tests.support.gltf_model import TRIANGLE, Model
from tests.support.scenes import BOX, QUAD, probe

CASES = Path(__file__).parent.parent / "cases"


def pbrt(folder, text):
    (folder / "a.pbrt").write_text(text)
    return pt.load(folder / "a.pbrt", strict=True)


def gltf(model, **options):
    (model.folder / "a.glb").write_bytes(model.glb())
    return pt.load(model.folder / "a.glb", strict=True, **options)


def test_udim_tiles_lie_side_by_side_and_upward(device, tmp_path):
    for number, size in (1001, 2), (1002, 4), (1011, 2):
        Image.new("L", (size, size), number - 1000).save(tmp_path / f"skin.{number}.png")
    (tmp_path / "a.mtl").write_text("newmtl a\nKd 0\nmap_Ke -colorspace linear skin.<UDIM>.png")
    corners = "".join(f"v {x - 1} {y - 1} 0\nvt {x} {y}\n" for x, y in [(0, 0), (2, 0), (2, 2), (0, 2)])
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\nusemtl a\n{corners}f 1/1 2/2 3/3 4/4")
    image = pt.render(tmp_path / "a.obj", camera=probe(height=2), size=(2, 2), spp=1, filter="center")
    assert 255 * image.rgb[..., 0] == pytest.approx(np.array([[11, 0], [1, 2]]), abs=1e-3)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"P6 1 2 255\n\x01\x02\x03\x04\x05\x06", [(1, 2, 3), (4, 5, 6)]),
        (b"P3\n# text\n1 2\n255\n1 2 3 4 5 6\n", [(1, 2, 3), (4, 5, 6)]),
        (b"PF\n1 2\n-1.0\n" + np.arange(6, dtype="<f4").tobytes(), [(3, 4, 5), (0, 1, 2)]),
        (b"Pf\n1 2\n2.0\n" + np.array([1, 3], ">f4").tobytes(), [(6,), (2,)]),
    ],
)
def test_ppm_and_pfm_whose_rows_run_upward(tmp_path, data, expected):
    (path := tmp_path / ("a.ppm" if data[1:2].isdigit() else "a.pfm")).write_bytes(data)
    assert np.array_equal(pt.Texture(path).image[:, 0], expected)


def test_glass_in_an_obj_is_solid_only_where_it_is_closed(tmp_path):
    lines = ["mtllib a.mtl", "usemtl a"]
    dome = pt.shapes.sphere(16)
    dome = dome.replace(triangles=dome.triangles[dome.positions[dome.triangles, 1].min(axis=1) > -1e-6])
    for x, mesh in enumerate([QUAD, BOX, dome]):
        for corners in mesh.positions[mesh.triangles] + (3 * x, 0, 0):
            lines += [f"v {a:.5f} {b:.5f} {c:.5f}" for a, b, c in corners] + ["f -3 -2 -1"]
    (tmp_path / "a.obj").write_text("\n".join(lines))
    (tmp_path / "a.mtl").write_text("newmtl a\nillum 7\nNi 1.5\nTf 0.25")
    found = [
        (len(o.mesh.triangles), o.material.thin_walled, o.material.base_color[0])
        for o in pt.load(tmp_path / "a.obj").objects
    ]
    assert found == [(12, False, 0.5), (2 + len(dome.triangles), True, 0.25)]


def test_a_ply_with_a_texture_for_each_face(tmp_path):
    for value in 1, 2:
        Image.new("L", (1, 1), value).save(tmp_path / f"part {value}.png")
    (tmp_path / "a.ply").write_text(
        "ply\nformat ascii 1.0\ncomment TextureFile part 1.png\ncomment TextureFile part 2.png\nelement vertex 4\n"
        + "".join(f"property float {name}\n" for name in "xyzuv")
        + "element face 2\nproperty list uchar int vertex_indices\nproperty int texnumber\nend_header\n"
        + "0 0 0 0 0\n1 0 0 1 0\n1 1 0 1 1\n0 1 0 0 1\n4 0 1 2 3 1\n3 0 1 2 0\n"
    )
    objects = pt.load(tmp_path / "a.ply", strict=True).objects
    assert [(o.material.base_color.image.item(), len(o.mesh.triangles)) for o in objects] == [(1, 1), (2, 2)]


def test_pbrts_default_filter_and_its_repeated_parameters(tmp_path):
    scene = pbrt(tmp_path, 'WorldBegin Shape "sphere" "float radius" 2 "float radius" 3')
    assert np.linalg.norm(scene.objects[0].transform[:3, 0]) == 3
    x = np.linspace(-1.5, 1.5, 3001)
    weights = np.exp(-(x**2) / 0.5) - np.exp(-(1.5**2) / 0.5)
    assert np.mean(filter_quantiles(scene.settings.filter)[1:-1] < -0.5) == pytest.approx(
        weights[x < -0.5].sum() / weights.sum(), abs=2e-3
    )


@pytest.mark.parametrize("levels", [0, 1, 3])
def test_the_limit_of_a_subdivided_octahedron(tmp_path, levels):
    """Its corners have four neighbours, whose mean is the centre, so their limit is half way to that."""
    faces = "0 2 4 2 1 4 1 3 4 3 0 4 2 0 5 1 2 5 3 1 5 0 3 5"
    text = f'"point3 P" [1 0 0 -1 0 0 0 1 0 0 -1 0 0 0 1 0 0 -1] "integer indices" [{faces}] "integer levels" {levels}'
    mesh = pbrt(tmp_path, f'WorldBegin Shape "loopsubdiv" {text}').objects[0].mesh
    assert (len(mesh.triangles), len(mesh.positions)) == (8 * 4**levels, 4 * 4**levels + 2)
    assert mesh.positions[0] == pytest.approx((0.5, 0, 0))
    assert (np.sum(mesh.normals * mesh.positions, axis=1) > 0.4).all()


def test_the_rim_of_a_subdivided_surface_nears_a_cubic_b_spline(tmp_path):
    text = 'WorldBegin Shape "loopsubdiv" "point3 P" [0 0 0 6 0 0 0 6 0] "integer indices" [0 1 2] "integer levels" 5'
    assert pbrt(tmp_path, text).objects[0].mesh.positions[0] == pytest.approx((1, 1, 0), abs=1e-3)


@pytest.mark.parametrize(
    ("curve", "middle"),
    [
        ('"point3 P" [0 0 0 1 2 0 2 2 0 3 0 0]', 1.5),
        ('"point3 P" [0 0 0 1.5 2 0 3 0 0] "integer degree" 2', 1),
        ('"point3 P" [0 0 0 1 2 0 2 2 0 3 0 0] "string basis" "bspline"', 23 / 12),
        ('"point3 P" [0 0 0 1.5 2 0 3 0 0] "integer degree" 2 "string basis" "bspline"', 1.5),
    ],
)
@pytest.mark.parametrize("kind", ['"cylinder"', '"ribbon" "normal N" [0 0 1 0 0 1]'])
def test_a_curve_has_its_place_and_its_width(tmp_path, curve, middle, kind):
    shape = f'Shape "curve" {curve} "string type" {kind} "float width0" 0.1 "float width1" 0.3\n'
    (item,) = pbrt(tmp_path, 'Scale -1 1 1 Camera "perspective" WorldBegin ' + 2 * shape).objects
    mesh = item.mesh
    ring = mesh.positions[mesh.uvs[:, 0] == 0.5]
    assert (ring[:, 1].min(), ring[:, 1].max()) == pytest.approx((middle - 0.1, middle + 0.1), abs=1e-3)
    a, b, c = mesh.positions[mesh.triangles.T]
    assert (np.sum(np.cross(b - a, c - a) * mesh.normals[mesh.triangles[:, 0]], axis=1) > 0).all()


@pytest.mark.parametrize("name", ["ext", "khr"])
def test_what_gltfpack_compresses(name):
    """`pt.shapes.torus()`, saved as GLB and packed by gltfpack 1.3 with -cc and with -cz."""
    (item,) = pt.load(CASES / f"gltfpack/{name}.glb", strict=True).objects
    torus = pt.shapes.torus()
    points = item.mesh.positions @ item.transform[:3, :3].T + item.transform[:3, 3]
    nearest = np.linalg.norm(points[:, None] - torus.positions, axis=2).argmin(axis=1)
    assert points == pytest.approx(torus.positions[nearest], abs=1e-3)
    assert item.mesh.normals == pytest.approx(torus.normals[nearest], abs=0.02)
    assert len(item.mesh.triangles) == len(torus.triangles)


def test_basis_textures_have_their_fallback_or_advice(tmp_path):
    model = Model(tmp_path).material(pbrMetallicRoughness={"baseColorTexture": {"index": 0}})
    model["textures"][0]["extensions"] = {"KHR_texture_basisu": {"source": 0}}
    assert gltf(model).objects[0].material.base_color.image.ravel().tolist() == [10, 20, 30, 40]
    model["extensionsRequired"] = ["KHR_texture_basisu"]
    with pytest.raises(pt.InputError, match="gltf-transform ktxdecompress"):
        gltf(model)


def test_pointers_move_nodes_colours_and_visibility(tmp_path):
    model = Model(tmp_path).material(pbrMetallicRoughness={})
    model["nodes"] = [
        {"children": [1], "extensions": {"KHR_node_visibility": {"visible": False}}},
        {"mesh": 0},
    ]
    times = model.accessor(np.float32([0, 1]))
    tracks = {
        "/nodes/0/extensions/KHR_node_visibility/visible": (np.uint8([1, 0]), "STEP"),
        "/nodes/1/translation": (TRIANGLE[:2], "LINEAR"),
        "/materials/0/pbrMetallicRoughness/roughnessFactor": (np.float32([0, 1]), "LINEAR"),
        "/materials/0/emissiveFactor": (TRIANGLE[1:], "LINEAR"),
    }
    targets = [
        {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": name}}} for name in tracks
    ]
    channels = [{"sampler": index, "target": target} for index, target in enumerate(targets)]
    samplers = [
        {"input": times, "output": model.accessor(v), "interpolation": mode} for v, mode in tracks.values()
    ]
    model["animations"] = [{"channels": channels, "samplers": samplers}]
    assert gltf(model).objects == gltf(model, time=1).objects == ()
    (item,) = gltf(model, time=0.25).objects
    assert (item.transform[0, 3], item.material.roughness, item.material.emission) == (
        0.25,
        0.25,
        (0.75, 0.25, 0),
    )


def twice_over(folder, suffix, text, last):
    for level in range(40):
        (folder / f"{level}{suffix}").write_text(text.replace("NEXT", f"{level + 1}{suffix}"))
    (folder / f"40{suffix}").write_text(last)
    return folder / f"0{suffix}"


def test_toml_files_that_include_each_other_twice_over(tmp_path):
    twice_over(tmp_path, ".toml", 'include = ["NEXT", "NEXT"]', "materials.a.roughness = 0.25")
    (tmp_path / "a.toml").write_text('include = "0.toml"\nobjects = [{ shape = "quad", material = "a" }]')
    assert pt.load(tmp_path / "a.toml").objects[0].material.roughness == 0.25


@pytest.mark.parametrize(
    ("suffix", "text", "last"),
    [
        (".pbrt", 'Include "NEXT" Include "NEXT"', ""),
        (
            ".xml",
            '<scene version="3.0.0">' + 2 * '<include filename="NEXT"/>' + "</scene>",
            '<scene version="3.0.0"/>',
        ),
    ],
)
def test_others_are_refused_before_they_are_all_read(tmp_path, monkeypatch, suffix, text, last):
    path, reads, read = twice_over(tmp_path, suffix, text, last), [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda file: reads.append(file) or read(file))
    with pytest.raises(pt.InputError, match="included over 100,000 times"):
        pt.load(path)
    assert len(reads) < 1000


def test_too_many_emissive_instances_are_refused_before_they_are_copied():
    lamp = pt.Object(pt.shapes.sphere(256), pt.Lambert(emission=1))
    with pytest.raises(pt.InputError, match="the limit is 16,777,216"):
        pt.Renderer(pt.Scene([lamp] * 1000))


BALL = pt.shapes.sphere(segments=32)
IS_UPPER = BALL.positions[BALL.triangles].mean(axis=1)[:, 1] > 0
UPPER, LOWER = BALL.triangles[IS_UPPER], BALL.triangles[~IS_UPPER]


@pytest.mark.parametrize(
    ("faces", "gap", "is_thin", "warns"),
    [
        ([UPPER, LOWER], 2e-6, False, False),
        ([UPPER, LOWER[:, ::-1]], 0, False, False),
        ([BALL.triangles, BALL.triangles[:, ::-1]], 0, False, False),
        ([UPPER, UPPER[:, ::-1]], 0, True, False),
        ([UPPER, LOWER[BALL.positions[LOWER].mean(axis=1)[:, 1] > -0.35]], 0, True, True),
    ],
)
@pytest.mark.filterwarnings("ignore:.*not closed")
def test_seams_and_winding_do_not_decide_whether_glass_is_closed(tmp_path, faces, gap, is_thin, warns):
    (tmp_path / "a.mtl").write_text("newmtl a\nillum 7\nNi 1.5")
    points = np.vstack([BALL.positions, BALL.positions - [0, gap, 0]])
    triangles = np.vstack([faces[0], faces[1] + len(BALL.positions)]) + 1
    lines = [f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in points] + [f"f {a} {b} {c}" for a, b, c in triangles]
    (tmp_path / "a.obj").write_text("\n".join(["mtllib a.mtl", "usemtl a", *lines]))
    scene = pt.load(tmp_path / "a.obj")
    assert [item.material.thin_walled for item in scene.objects] == [is_thin]
    assert any("not closed" in message for message in scene.warnings) == warns


def test_a_mix_may_come_before_its_parts(tmp_path):
    text = '[[objects]]\nshape = "quad"\nmaterial = "a"\n[materials.a]\ntype = "mix"\nmaterials = ["gold", "gold"]\n'
    (path := tmp_path / "a.toml").write_text(text + '[materials.gold]\ntype = "lambert"')
    assert isinstance(pt.load(path).objects[0].material.materials[0], pt.Lambert)
    path.write_text(text + '[materials.gold]\ntype = "mix"\nmaterials = ["a", "a"]')
    with pytest.raises(pt.InputError, match="mixed from itself"):
        pt.load(path)


def test_a_mix_takes_its_opacity_out_of_its_parts_colours():
    texture = pt.Texture(np.full((1, 1, 4), 0.5, np.float32), premultiplied=True)
    mix = pt.Mix([pt.Lambert(texture), pt.Lambert(0.5)], opacity=texture.replace(channel="a"))
    assert mix.materials[0].base_color.values().tolist() == [[1, 1, 1]]


def test_curves_share_one_budget_however_they_are_grouped(tmp_path):
    curve = 'Translate 1 0 0 Shape "curve" "string type" "cylinder" "point3 P" [0 0 0 0 1 0 0 2 0 0 3 0]\n'
    long = curve.replace("0 3 0]", "0 3 0" + " 0 4 0 0 5 0 0 6 0" * 3000 + "]")
    (path := tmp_path / "a.pbrt").write_text("WorldBegin\n" + long + curve * 9)
    assert len(pt.load(path).objects[0].mesh.triangles) <= 2**21 / 10
