"""Files with the faults of real ones, each also with other line ends, letter case and a byte-order mark."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.precision import lost_contacts
from tests.support.command import run

CASES = Path(__file__).with_name("cases")
TEXT = (".obj", ".mtl", ".ply", ".xml", ".pbrt", ".gltf", ".toml")
FRONT, BACK = (["--eye", f"0,0,{z}", "--look-at", "0,0,0", "--fov", "10", "--env", "1"] for z in (3, -3))
TEXEL = (0.578, 0.127, 0.032)
# The options, the mean of the image, and what the one warning says.
PICTURES = [
    ("env-alpha/s.xml", [], 0.5, ""),
    ("env-inf/m.obj", [*FRONT[:-1], "inf.exr"], 0.5, "texels are not finite"),
    (
        "gltf-factor-above-1/m.gltf",
        FRONT,
        (1, 0.5, 0.5),
        "just outside their range, and are clamped (1 in all",
    ),
    ("gltf-factor-above-1/ulp.gltf", FRONT, (1, 0.5, 0.5), "just outside their range"),
    ("mitsuba-vertex-colours/s.xml", [], (0.8, 0.2, 0.1), ""),
    ("mtl-tr-1/m.obj", FRONT, TEXEL, "Tr 1 and no d"),
    ("null-emitter/s.xml", [], 0.545, ""),
    ("obj-back-to-back/tilted.obj", BACK, (0, 0, 0.8), ""),
    ("obj-back-to-back/tilted.obj", FRONT, (0.8, 0, 0), ""),
    ("obj-back-to-back/flat.obj", BACK, (0, 0, 0.8), ""),
    ("obj-diffuse-alpha/m.obj", FRONT, 1, "alpha of map_Kd is 0 everywhere"),
    ("obj-nan-normal/m.obj", FRONT, 0.5, "normals are not finite"),
    ("obj-single-pane/m.obj", FRONT, 1, ""),
    ("obj-single-pane/m.obj", BACK, 1, ""),
    ("ply-texturefile/m.ply", FRONT, TEXEL, ""),
]


@pytest.fixture(params=["as written", "from Windows"])
def saved(request, tmp_path, monkeypatch):
    def save(name):
        folder, name = name.split("/")
        shutil.copytree(CASES / folder, tmp_path, dirs_exist_ok=True)
        for file in list(tmp_path.iterdir()) if request.param == "from Windows" else ():
            if file.suffix in TEXT:
                file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
            if file.name not in (name, "inf.exr"):
                file.rename(file.with_name(file.name.upper()))
        monkeypatch.chdir(tmp_path)
        return name

    return save


def loaded(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pt.load(name)


@pytest.mark.parametrize(("name", "options", "expected", "warning"), PICTURES)
def test_a_picture(device, capfd, saved, name, options, expected, warning):
    words = ["render", saved(name), *options, "--size", "16x16", "--spp", 64, "--json", "-o", "out.exr"]
    ran = run(capfd, *words)
    assert ran.code == 0, ran.err
    assert pt.read_image("out.exr").rgb.mean(axis=(0, 1)) == pytest.approx(np.ones(3) * expected, abs=0.004)
    assert [warning in text for text in ran.json["warnings"]] == [True] * bool(warning)
    assert not warning or run(capfd, *words, "--strict").code == 2


def test_a_checkerboard_of_numbers(device, saved):
    image = pt.render(saved("mitsuba-oddities/checker_scalar.xml"))
    assert image.rgb[..., 0] == pytest.approx(np.array([[0, 1], [1, 0]]), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("mitsuba-oddities/area_ref.xml", ""),
        ("mitsuba-oddities/neg_eta.xml", "slightly negative"),
        ("mitsuba-oddities/depth.xml", "integrator 'depth'"),
        ("mitsuba-oddities/inst.xml", "sdfgrid"),
        ("pbrt-oddities/plain.pbrt", ""),
        ("pbrt-oddities/ao.pbrt", "--integrator ao"),
    ],
)
def test_a_warning_or_none(saved, name, warning):
    scene = loaded(saved(name))
    assert [warning in text for text in scene.warnings] == [True] * bool(warning)
    assert len(scene.objects) == 1
    assert scene.objects[0].material.emits == ("area_ref" in name)


def test_an_old_compilers_nan_is_a_nan(saved):
    with pytest.raises(pt.InputError, match="line 3: a vertex is not finite"):
        pt.load(saved("obj-misread/msvc-nan.obj"))


def test_a_name_in_shift_jis_continues_no_line(saved):
    assert len(pt.load(saved("obj-misread/shift-jis.obj")).objects[0].mesh.triangles) == 2


@pytest.mark.parametrize(
    ("ground", "warns"),
    [
        (
            pt.Object(pt.shapes.sphere(exact=True), None, pt.transform(scale=1e4, translate=(0, -1e4, 0))),
            True,
        ),
        (
            pt.Object(pt.shapes.sphere(exact=True), None, pt.transform(scale=1e3, translate=(0, -1e3, 0))),
            False,
        ),
        (pt.Object(pt.shapes.quad(), None, pt.transform(scale=2e4, rotate=(-70, 30, 0))), True),
        (pt.Object(pt.shapes.quad(), None, pt.transform(scale=2e5, rotate=(-90, 0, 0))), False),
    ],
)
def test_a_ground_that_is_too_large_for_its_shadows(ground, warns):
    scene = pt.load(CASES / "huge-ground/sphere.toml")
    assert bool(lost_contacts(scene.replace(objects=[ground, scene.objects[1]]))) == warns


@pytest.mark.parametrize(("height", "warns"), [(0.005, True), (1, False)])
def test_tiles_in_one_mesh_with_their_tilted_ground(height, warns):
    quad = pt.shapes.quad()
    parts = [
        quad.positions * 2e4,
        quad.positions + np.array([0, 0, height]),
        quad.positions + np.array([30, 0, 2]),
    ]
    mesh = pt.Mesh(np.vstack(parts), np.vstack([quad.triangles + 4 * part for part in range(3)]))
    assert bool(lost_contacts(pt.Scene([pt.Object(mesh, None, pt.transform(rotate=(-60, 0, 0)))]))) == warns
