"""The language of Mitsuba's XML. `test_mitsuba_pictures` checks what its plugins mean."""

import re

import numpy as np
import pytest

import pathtracer as pt
from tests.support.command import run
from tests.support.foreign import ROOF, write_assets
from tests.support.mitsuba_xml import bsdf, plugin, sensor, steps, xml

SQUARE = plugin("shape", "rectangle")


@pytest.fixture
def read(tmp_path):
    def read(body, version="3.0.0", **options):
        (tmp_path / "a.xml").write_text(xml(body, version))
        return pt.load(tmp_path / "a.xml", **options)

    write_assets(tmp_path)
    return read


def square(*children):
    return plugin("shape", "rectangle", *children)


def test_the_file_gives_the_settings(read):
    film = plugin("film", "hdrfilm", plugin("rfilter", "tent"), width=40, height=30)
    camera = plugin("sensor", "perspective", film, plugin("sampler", "ldsampler", sample_count=9), fov=40.0)
    scene = read(plugin("integrator", "volpath", max_depth=7) + camera, strict=True)
    assert scene.settings == pt.Settings(size=(40, 30), spp=9, max_bounces=6, filter="tent", clip_filter=True)


def test_old_names_mean_the_same(read):
    def body(to_world, color, index, depth):
        material = bsdf("plastic", **{color: (0.1, 0.2, 0.3), index: 1.7})
        return square(steps('translate x="2"', name=to_world), material) + plugin(
            "integrator", "path", **{depth: 3}
        )

    old = read(body("toWorld", "diffuseReflectance", "intIOR", "maxDepth"), "0.6.0", strict=True)
    new = read(body("to_world", "diffuse_reflectance", "int_ior", "max_depth"), strict=True)
    assert old.objects[0].material == new.objects[0].material
    assert old.objects[0].transform[0, 3] == 2 and old.settings.max_bounces == 2


def test_transforms_are_mitsubas(read, mitsuba):
    matrix = 'matrix value="1 0.2 0 1  0 2 0 0  0.1 0 1 3  0 0 0 1"'
    look = 'lookat origin="1,2,3" target="0 1 0" up="0, 0, 1"'
    body = square(
        steps('scale value="2 3 4"', 'rotate value="0.6, 0, 0.8" angle="33"', matrix, look, 'translate y="5"')
    )
    theirs = mitsuba.traverse(mitsuba.load_string(xml(body), optimize=False).shapes()[0])["to_world"]
    assert read(body).objects[0].transform == pytest.approx(np.array(theirs.matrix), abs=1e-5)


def test_defines_override_defaults(read, tmp_path, capfd):
    body = '<default name="r" value="0.1"/><default name="red" value="0.2"/>'
    body += square(bsdf("diffuse", reflectance=("$red", "$r", "$r"))) + sensor(fov=30.0).replace(
        '"32"', '"$w"'
    )
    assert read(body, defines={"w": 8}).objects[0].material.base_color == (0.2, 0.1, 0.1)
    assert read(body, defines={"w": 8, "r": 0.5}).objects[0].material.base_color == (0.2, 0.5, 0.5)
    with pytest.raises(pt.InputError, match=r"no parameter 'rde'.*'red'"):
        read(body, defines={"w": 8, "rde": 1})
    assert run(capfd, "export", tmp_path / "a.xml", "-D", "w=8", "-o", tmp_path / "a.glb").code == 0
    assert "$w has no value" in run(capfd, "info", tmp_path / "a.xml").err
    assert "NAME=VALUE" in run(capfd, "info", tmp_path / "a.xml", "-D", "w").err


def test_includes_references_aliases_and_paths(read, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "roof.ply").rename(tmp_path / "parts/my roof.ply")
    (tmp_path / "parts/red.xml").write_text(
        xml('<bsdf type="diffuse" id="red"><rgb name="reflectance" value="1,0,0"/></bsdf>')
    )
    roof = plugin("shape", "ply", '<ref id="paint"/>', filename="My Roof.ply")
    body = rf'<path value="parts"/>{roof}<include filename="parts\red.xml"/><alias id="red" as="paint"/>'
    (placed,) = read(body, strict=True).objects
    assert placed.material.base_color == (1, 0, 0) and np.array_equal(placed.mesh.positions, ROOF)


def test_instances_share_their_mesh(read):
    group = f'<shape type="shapegroup" id="g">{SQUARE}</shape>'
    first, second = read(group + 2 * plugin("shape", "instance", '<ref id="g"/>')).objects
    assert first.mesh is second.mesh


@pytest.mark.parametrize(("parent", "name"), [("bsdf", "reflectance"), ("emitter", "radiance")])
def test_a_spectrum_has_mitsubas_colour(read, mitsuba, parent, name):
    text = plugin(
        parent,
        "diffuse" if parent == "bsdf" else "area",
        f'<spectrum name="{name}" value="380:0.3, 550:0.4, 780:0.9"/>',
    )
    theirs = mitsuba.traverse(mitsuba.load_string(text.replace(">", ' version="3.0.0">', 1)))[f"{name}.value"]
    with pytest.warns(pt.PathtracerWarning, match="spectra are reduced"):
        material = read(square(text)).objects[0].material
    assert getattr(material, "base_color" if parent == "bsdf" else "emission") == pytest.approx(
        list(theirs), rel=0.01
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (square(plugin("subsurface", "dipole")), "Mitsuba 0.6 are left out"),
        (square(bsdf("hair")), "become Lambert 0.5 (hair)"),
        (square(bsdf("diffuse", reflectence=0.3)), "reflectence of bsdf 'diffuse'"),
        (square(bsdf("diffuse", reflectance=1.5)), "clamped"),
        (
            square(
                bsdf(
                    "blendbsdf",
                    bsdf("mask", bsdf("diffuse")),
                    bsdf("plastic"),
                    weight=plugin("texture", "checkerboard"),
                )
            ),
            "blend of masked",
        ),
        (square(bsdf("diffuse", reflectance=plugin("texture", "volume"))), "replaced by 0.5"),
        (plugin("shape", "sdfgrid"), "left out (sdfgrid)"),
        (plugin("shape", "sphere", steps('scale x="2"')), "made of triangles"),
        (plugin("emitter", "timed_sunsky"), "left out (timed_sunsky)"),
    ],
)
def test_each_approximation_is_one_warning(read, body, message):
    with pytest.warns(pt.PathtracerWarning, match=re.escape(message)):
        assert len(read(3 * body).warnings) == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<shape", "not well-formed XML"),
        ("\n<shap/>", "line 3: <shap> is unknown"),
        ('<include filename="a.xml"/>', "a.xml includes itself"),
        ('<include filename="b.xml"/>', "b.xml: no such file"),
        (square('<ref id="none"/>'), "nothing has the id 'none'"),
        ('<bsdf type="twosided" id="a"><ref id="a"/></bsdf>', "refers to itself"),
        (2 * '<bsdf type="diffuse" id="a"/>', "already used at line 2"),
        (70 * '<bsdf type="twosided">' + 70 * "</bsdf>", "nested over 64 deep"),
        (plugin("shape", "obj"), "filename is missing"),
        (plugin("shape", "obj", filename="gone.obj"), "gone.obj: no such file"),
        (plugin("shape", "serialized", filename="roof.obj"), "not a serialized mesh"),
        (plugin("shape", "serialized", filename="roofs.serialized", shape_index=2), "has 2 meshes"),
        (plugin("shape", "sphere", radius=-1.0), "radius: should be above zero"),
        (plugin("shape", "sphere", radius="1"), "radius: should be one number"),
        (plugin("shape", "sphere", '<float name="radius" value="0,5"/>'), "has 2 numbers"),
        (square(steps('translate x="nan"')), "not a finite number"),
        (square(steps('matrix value="1 0 0 0  0 1 0 0  0 0 1 0  5 0 0 1"')), "rows and columns swapped"),
        (square(bsdf("conductor", material="Gold")), "'Gold' is unknown"),
        (sensor(fov=180.0), "between 0 and 180"),
        (plugin("emitter", "area"), "should be inside a shape"),
    ],
)
def test_refusals_name_the_cause(read, body, message):
    with pytest.raises(pt.InputError, match=rf"a\.xml: .*{re.escape(message)}"):
        read(body)


def test_other_xml_is_refused(tmp_path):
    (tmp_path / "a.xml").write_text("<COLLADA version='1.4'/>")
    with pytest.raises(pt.InputError, match="not a Mitsuba scene"):
        pt.load(tmp_path / "a.xml")
