"""The language of pbrt-v4. `test_pbrt_pictures` checks what its directives mean."""

import gzip
import re

import numpy as np
import pytest

import pathtracer as pt
from tests.support.foreign import ROOF, write_assets

TRIANGLE = 'Shape "trianglemesh" "point3 P" [0 0 0  1 0 0  0 1 0]\n'
HEAD = 'Scale -1 1 1 Camera "perspective" PixelFilter "box"\nWorldBegin\n'


@pytest.fixture
def read(tmp_path):
    def read(body, head=HEAD, **options):
        (tmp_path / "a.pbrt").write_bytes((head + body).encode())
        return pt.load(tmp_path / "a.pbrt", **options)

    write_assets(tmp_path)
    return read


def test_the_file_gives_the_settings(read):
    head = """Film "rgb" "integer xresolution" 40 "integer yresolution" [30] Sampler "halton" "integer pixelsamples" 9
        Integrator "bdpt" "integer maxdepth" 7 PixelFilter "triangle" "float xradius" 1 "float yradius" 1 WorldBegin """
    assert read(TRIANGLE, head, strict=True).settings == pt.Settings(
        size=(40, 30), spp=9, max_bounces=7, filter="tent"
    )


@pytest.mark.parametrize(
    "text",
    [
        TRIANGLE.replace(" 1 ", ' +1.e0 # a [ comment " here\r\n'),
        TRIANGLE.replace('" ', '"').replace("  ", "\t"),
        TRIANGLE + '"integer indices" [ 0 1 2 ]',
    ],
)
def test_spelling_does_not_matter(read, text):
    (placed,) = read(text, "\ufeff" + HEAD, strict=True).objects
    assert placed.mesh.positions[placed.mesh.triangles].tolist() == [[[0, 0, 0], [1, 0, 0], [0, 1, 0]]]


def test_attributes_and_imports_keep_their_changes_and_includes_do_not(read, tmp_path):
    (tmp_path / "step.pbrt").write_text("Translate 1 0 0 " + TRIANGLE)
    body = f'AttributeBegin Translate 9 0 0 {TRIANGLE} AttributeEnd Import "step.pbrt" Include "step.pbrt" {TRIANGLE}'
    body += 'CoordinateSystem "c" Transform [1 0 0 0  0 1 0 0  0 0 1 0  5 0 0 1]' + TRIANGLE
    body += (
        'CoordSysTransform "c" Scale 2 2 2 ConcatTransform [1 0 0 0  0 1 0 0  0 0 1 0  3 0 0 1]' + TRIANGLE
    )
    assert [placed.transform[0, 3] for placed in read(body).objects] == [9, 1, 1, 1, 5, 7]


def test_named_materials_and_textures(read):
    body = """Texture "half" "float" "constant" "float value" 0.5
        Texture "t" "spectrum" "scale" "rgb tex" [1 .5 0] "texture scale" "half"
        MakeNamedMaterial "m" "string type" "diffuse" "texture reflectance" "t" NamedMaterial "m" """
    assert read(body + TRIANGLE, strict=True).objects[0].material == pt.Lambert((0.5, 0.25, 0), name="m")


def test_a_zipped_mesh(read, tmp_path):
    (tmp_path / "roof.ply.gz").write_bytes(gzip.compress((tmp_path / "roof.ply").read_bytes()))
    assert np.array_equal(
        read('Shape "plymesh" "string filename" "roof.ply.gz"').objects[0].mesh.positions, ROOF
    )


def test_a_conductor_given_by_reflectance_has_it_head_on(read):
    metal = read('Material "conductor" "rgb reflectance" [.9 .5 .1]' + TRIANGLE).objects[0].material
    index = np.array(metal.eta) + 1j * np.array(metal.k)
    assert np.abs((index - 1) / (index + 1)) ** 2 == pytest.approx([0.9, 0.5, 0.1])


def test_power_and_film_speed_scale_an_area_light(read):
    light = 'AreaLightSource "diffuse" "float power" 3 "bool twosided" true '
    material = read(light + TRIANGLE, 'Film "rgb" "float iso" 200 ' + HEAD).objects[0].material
    assert material.double_sided and 2 * np.pi * 0.5 * np.array(material.emission) == pytest.approx([6] * 3)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('Material "coateddiffuse" "rgb albedo" [1 1 1]', "does not scatter"),
        (
            'Material "conductor" "spectrum eta" "metal-Au-eta" "spectrum k" "metal-Au-k"',
            "spectra are reduced",
        ),
        ('Material "hair"', "become diffuse (hair)"),
        ('Material "diffuse" "float sigma" 1', "sigma of Material 'diffuse'"),
        ('Material "subsurface"', "become a random walk"),
        ('LightSource "laser"', "left out (laser)"),
        ('Shape "nurbs"', "left out (nurbs)"),
    ],
)
def test_each_approximation_is_one_warning(read, body, message):
    with pytest.warns(pt.PathtracerWarning, match=re.escape(message)):
        assert len(read(3 * f"{body} {TRIANGLE}").warnings) == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("\nShap", "line 4: 'Shap' is not a directive"),
        ("WorldEnd", "pbrt --upgrade"),
        ('Material "matte"' + TRIANGLE, "pbrt --upgrade"),
        ('Material "diffuse" "color Kd" [1 1 1]', "pbrt --upgrade"),
        ('Include "a.pbrt"', "a.pbrt includes itself"),
        ('Include "b.pbrt"', "b.pbrt: no such file"),
        ("AttributeBegin", "never ended"),
        ("AttributeEnd", "has no AttributeBegin"),
        ('Camera "perspective"', "should come before WorldBegin"),
        ('NamedMaterial "m"' + TRIANGLE, "no material is named 'm'"),
        ('ObjectInstance "o"', "no object is named 'o'"),
        ("Translate 1 2", "ends in the middle"),
        ("Translate 1,5 2 3", "should be numbers"),
        ('Shape "sphere', "no closing quote"),
        (TRIANGLE + '"integer indices" [0 1 3]', "out of range"),
        ('Shape "trianglemesh" "point3 P" [0 0 0 1]', "groups of 3"),
        ('LightSource "infinite" "string filename" "sky.exr"', "makeequiarea"),
        (
            'Texture "t" "spectrum" "scale" "texture tex" "t" Material "diffuse" "texture reflectance" "t"'
            + TRIANGLE,
            "refers to itself",
        ),
    ],
)
def test_refusals_name_the_cause(read, body, message):
    with pytest.raises(pt.InputError, match=rf"a\.pbrt: .*{re.escape(message)}"):
        read(body)
