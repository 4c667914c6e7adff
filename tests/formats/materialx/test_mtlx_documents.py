"""MaterialX documents: their surfaces, their structure, the files that they name, and their faults."""

import math
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import pathtracer as pt
from pathtracer.errors import RefusedError
from tests.conftest import installed
from tests.support.mtlx_document import EXPOSED, Typed, color, file, material, node, write

# This is the published matrix from ACEScg to linear Rec. 709, with Bradford's adaptation.
FROM_ACESCG = np.array(
    [(1.70505, -0.62179, -0.08326), (-0.13026, 1.14080, -0.01055), (-0.024, -0.12897, 1.15297)]
)
RED = color(0.8, 0.2, 0.1)
PHOTO = node("image", "color3", file=file("a.png"))
GREY = node("image", "float", file=file("a.png"))
INCLUDE = '<xi:include href="{}"/>'.format


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    installed("MaterialX")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)).save("a.png")


@pytest.fixture
def read(tmp_path):
    def read(*parts, attributes="", strict=True):
        return pt.material(write(tmp_path / "work/m.mtlx", *parts, attributes=attributes), strict=strict)

    return read


def test_the_corpus_loads_with_no_warning(corpus):
    found = {path.stem: pt.material(path, strict=True) for path in (corpus / "materialx").rglob("*.mtlx")}
    assert len(found) == 83 and all(isinstance(item, pt.OpenPBR) for item in found.values())
    coffee = next(item for item in found.values() if item.name == "Coffee")
    assert coffee.transmission_color == pytest.approx(FROM_ACESCG @ (0.321, 0.154, 0.053), abs=1e-4)
    assert (coffee.specular_ior, coffee.transmission_depth, coffee.abbe) == (1.34, 0.1, 55.78)


def test_every_input_of_openpbr_arrives(read):
    from pathtracer.formats.materialx.document import standard_library

    given = {}
    for index, port in enumerate(
        standard_library().getNodeDef("ND_open_pbr_surface_surfaceshader").getInputs()
    ):
        value = 0.1 + index / 100 + ("ior" in port.getName() or "abbe" in port.getName())
        kinds = {"float": value, "color3": color(value, 0.2, 0.3), "boolean": True}
        given |= {port.getName(): kinds[port.getType()]} if port.getType() in kinds else {}
    found = read(material("open_pbr_surface", **given))
    assert len(given) == 37
    for name, value in given.items():
        assert getattr(found, name) == pytest.approx(getattr(value, "value", value)), name


def test_the_defaults_of_openpbr_are_ours(read):
    assert read(material("open_pbr_surface")) == pt.OpenPBR(name="M")


def test_standard_surface_keeps_its_widths_and_its_units(read):
    given = {"specular_roughness": 0.4, "specular_anisotropy": 0.6, "specular_rotation": 0.1, "specular": 0.2}
    given |= {"thin_film_thickness": 300.0, "emission": 3.0, "emission_color": RED, "metalness": 0.5}
    given |= {"transmission": 1.0, "transmission_dispersion": 40.0, "opacity": color(0.7, 0.7, 0.7)}
    found = read(
        material("standard_surface", transmission_depth=Typed("float", 5, 'unit="centimeter"'), **given)
    )
    stretch = 1 - found.specular_roughness_anisotropy
    along = found.specular_roughness**2 * math.sqrt(2 / (1 + stretch**2))
    assert (along, along * stretch) == pytest.approx((0.16 / math.sqrt(0.4), 0.16 * math.sqrt(0.4)))
    assert (found.anisotropy_rotation, found.ior) == pytest.approx((-36, 1.5))
    assert (found.thin_film_weight, found.thin_film_thickness, found.abbe) == pytest.approx((1, 0.3, 40))
    assert (found.transmission_depth, found.opacity, *found.emission) == pytest.approx(
        (0.05, 0.7, 2.4, 0.6, 0.3)
    )


def test_a_coat_does_not_weaken_the_reflection_of_standard_surface(read):
    found = read(material("standard_surface", coat=1.0, coat_IOR=1.6, specular_IOR=1.4))
    assert found.specular_ior / found.coat_ior == pytest.approx(1.4)


def test_standard_surface_keeps_the_order_and_the_meaning_of_its_layers(read):
    glass = read(material("standard_surface", transmission=1.0, specular=0.25, specular_IOR=1.4))
    assert (glass.ior, *glass.specular_color) == pytest.approx((1.4, 0.25, 0.25, 0.25))
    assert read(material("standard_surface", specular=0.2, metalness=0.5)).specular_weight == pytest.approx(
        0.6
    )
    cloth = read(material("standard_surface", sheen=0.8, metalness=0.5, transmission=0.25))
    assert cloth.fuzz_weight == pytest.approx(0.3)
    paper = read(material("standard_surface", subsurface=0.5, thin_walled=True))
    assert paper.subsurface_scatter_anisotropy == 1


def test_an_image_of_colours_that_names_no_space_is_data_where_it_gives_no_colour(read):
    texels = np.asarray(Image.open("a.png")).reshape(-1, 3) / 255
    given = {"normal": node("normalmap", "vector3", node("convert", "vector3", PHOTO)), "base_color": PHOTO}
    found = read(material("gltf_pbr", roughness=node("extract", "float", PHOTO, index=1), **given))
    assert found.normal_map.values() == pytest.approx(texels, abs=1e-6)
    assert found.roughness.values()[:, 0] == pytest.approx(texels[:, 1])
    assert found.base_color.is_srgb(True)


def test_a_normal_map_without_a_file_is_flat(read):
    normals = node("normalmap", "vector3", node("image", "vector3", file=file("")))
    assert read(material("standard_surface", normal=normals)).normal_map is None


def test_the_numbers_of_a_computation_are_not_taken_for_colours(read):
    def shown(graph):
        return read(material("gltf_pbr", base_color=graph), attributes='colorspace="acescg"').base_color

    tint, weights = (0.5, 0.4, 0.3), (0.2722, 0.6741, 0.0537)
    darker = node("add", "color3", in1=color(*tint), in2=color(-0.2, -0.1, 0.0))
    assert shown(darker) == pytest.approx((0.3,) * 3, abs=1e-4)
    grey = node("luminance", "color3", color(*tint), lumacoeffs=color(*weights))
    assert shown(grey) == pytest.approx((np.dot(tint, weights),) * 3, abs=1e-4)


def test_a_shader_inherits_and_a_node_names_the_space_of_its_graphs_file(read):
    found = read(EXPOSED, attributes='colorspace="lin_rec709"')
    assert found.ior == 3 and found.base_color.is_srgb(True)


@pytest.mark.parametrize("disable", [False, True])
def test_a_disabled_node_passes_its_input_on(read, disable):
    halved = node("multiply", "float", in1=0.5, in2=0.5, disable=disable)
    assert read(material("gltf_pbr", roughness=halved)).roughness == (0.5 if disable else 0.25)


def test_materials_of_one_name_in_two_graphs_are_told_apart(read):
    graphs = [
        f'<nodegraph name="{name}">{"".join(material("gltf_pbr", ior=ior).xml)}</nodegraph>'
        for name, ior in (("a", 2.0), ("b", 3.0))
    ]
    with pytest.raises(pt.InputError, match="'a_M', 'b_M'; choose one"):
        read(*graphs)
    assert pt.material("m.mtlx#a_M").ior == 2


def test_a_triplanar_projection_keeps_its_size(read):
    files = {f"file{axis}": file("a.png") for axis in "xyz"}
    doubled = node("multiply", "vector3", in1=node("position", "vector3"), in2=2.0)
    projected = node("triplanarprojection", "color3", position=doubled, blend=0.25, **files)
    with pytest.warns(pt.PathtracerWarning, match="has the size of MaterialX's projections"):
        found = read(
            material("gltf_pbr", base_color=node("invert", "color3", projected)), strict=False
        ).base_color
    assert (found.scale, found.sharpness, found.texture.scale) == ((2, 2, 2), 4, (-1, -1, -1))


def test_gltf_pbr_means_what_gltf_does(read):
    assert read(material("gltf_pbr", alpha=0.3, transmission=1.0, metallic=0.0)).thin_walled
    assert read(material("gltf_pbr", alpha=0.3)).opacity == 1
    volume = {"thickness": 1.0, "attenuation_distance": 2.0, "attenuation_color": RED, "dispersion": 0.5}
    given = {
        "alpha": 0.3,
        "alpha_mode": 1,
        "emissive": RED,
        "emissive_strength": 10.0,
        "anisotropy_rotation": 1.0,
    }
    found = read(material("gltf_pbr", transmission=1.0, metallic=0.0, **volume, **given))
    assert found.is_solid and (found.opacity, found.alpha_cutoff, found.abbe) == (0.3, 0.5, 40)
    assert np.exp(-2 * np.array(found.absorption)) == pytest.approx(RED.value)
    assert (*found.emission, found.anisotropy_rotation) == pytest.approx((8, 2, 1, math.degrees(1)))


def test_a_normal_map_has_its_scale_and_is_data(read):
    normals = node("normalmap", "vector3", node("image", "vector3", file=file("a.png")), scale=0.5)
    found = read(material("standard_surface", normal=normals), attributes='colorspace="acescg"').normal_map
    expected = (np.asarray(Image.open("a.png")).reshape(-1, 3) / 255 * 2 - 1) * (0.5, 0.5, 1)
    assert 2 * found.values() - 1 == pytest.approx(expected, abs=1e-6)


def test_a_turned_tangent_turns_the_anisotropy(read):
    tangent, normal = (node(name, "vector3", space="world") for name in ("tangent", "normal"))
    turned = node("normalize", "vector3", node("rotate3d", "vector3", tangent, amount=30.0, axis=normal))
    found = read(material("open_pbr_surface", geometry_tangent=turned, specular_roughness_anisotropy=0.5))
    assert found.anisotropy_rotation == pytest.approx(-30)


def test_images_are_converted_from_their_own_space_or_the_documents(read):
    texels = np.asarray(Image.open("a.png")).reshape(-1, 3) / 255
    own = node("image", "color3", file=file("a.png", "lin_rec709"))
    shown = material("gltf_pbr", base_color=PHOTO, sheen_color=own, roughness=GREY)
    found = read(shown, attributes='colorspace="acescg"')
    assert found.base_color.values(True).clip(0, 1) == pytest.approx(
        (texels @ FROM_ACESCG.T).clip(0, 1), abs=1e-3
    )
    assert found.sheen_color.values(True) == pytest.approx(texels)
    assert found.roughness.values()[:, 0] == pytest.approx(texels[:, 0])


def test_emission_may_be_any_graph(read):
    wave = node("sin", "float", node("extract", "float", node("texcoord", "vector2")))
    plain = read(
        material("open_pbr_surface", emission_luminance=1.0, emission_color=node("convert", "color3", wave))
    )
    for given in ({"emission_color": node("convert", "color3", wave), "emission_luminance": 5.0},
                  {"emission_color": color(5.0, 5, 5), "emission_luminance": wave}):  # fmt: skip
        found = read(material("open_pbr_surface", **given))
        assert found.emission.values() == pytest.approx(5 * plain.emission.values())


def test_two_shaders_mix(read):
    parts = {
        key: node("gltf_pbr", "surfaceshader", metallic=value) for key, value in (("bg", 0.0), ("fg", 1.0))
    }
    found = read(material("mix", mix=GREY, **parts))
    assert [part.metallic for part in found.materials] == [0, 1] and isinstance(found.weight, pt.Texture)


CUSTOM = """
<nodedef name="ND_darken" node="darken">
  <input name="in" type="color3" value="1, 1, 1"/> <input name="by" type="float" value="2"/>
  <output name="out" type="color3"/>
</nodedef>
<nodegraph name="NG_darken" nodedef="ND_darken">
  <divide name="d" type="color3">
    <input name="in1" type="color3" interfacename="in"/> <input name="in2" type="float" interfacename="by"/>
  </divide>
  <output name="out" type="color3" nodename="d"/>
</nodegraph>
<nodegraph name="graph">
  <input name="tint" type="color3" value="0.8, 0.4, 0.2"/>
  <darken name="first" type="color3"><input name="in" type="color3" interfacename="tint"/></darken>
  <darken name="second" type="color3">
    <input name="in" type="color3" nodename="first"/> <input name="by" type="float" value="4"/>
  </darken>
  <output name="other" type="color3" nodename="first"/> <output name="out" type="color3" nodename="second"/>
</nodegraph>
<gltf_pbr name="shader" type="surfaceshader">
  <input name="base_color" type="color3" nodegraph="graph" output="out"/>
</gltf_pbr>"""


def test_node_graphs_and_nodedefs_are_followed(read):
    assert read(CUSTOM).base_color == pytest.approx((0.1, 0.05, 0.025))


def test_an_included_file_has_its_own_folder_and_prefix(read, tmp_path):
    write(
        tmp_path / "work/lib/inner.mtlx",
        material("gltf_pbr", base_color=PHOTO),
        attributes='fileprefix="maps/"',
    )
    (tmp_path / "work/lib/maps").mkdir()
    Image.new("RGB", (3, 1)).save("lib/maps/a.png")
    write(tmp_path / "work/lib/outer.mtlx", INCLUDE("inner.mtlx"))
    assert read(INCLUDE("lib/outer.mtlx")).base_color.size == (3, 1)


def test_a_scene_chooses_among_materials_and_lists_their_files(tmp_path):
    write(
        tmp_path / "work/two.mtlx",
        material("gltf_pbr", "A", base_color=PHOTO),
        material("open_pbr_surface", "B"),
    )
    (scene := tmp_path / "work/scene.toml").write_text("""
        materials.rough = { base = "two.mtlx#B", specular_roughness = 0.9 }
        objects = [{ shape = "quad", material = "two.mtlx#A" }, { shape = "box", material = "rough" }]
    """)
    loaded = pt.load(scene, strict=True)
    first, second = (item.material for item in loaded.objects)
    assert (first.name, second.name, second.specular_roughness) == ("A", "rough", 0.9)
    assert {path.name for path in loaded.files} == {"scene.toml", "two.mtlx", "a.png"}
    assert pt.material("two.mtlx#B", coat_weight=1).coat_weight == 1
    with pytest.raises(pt.InputError, match=r"'A', 'B'; choose one, as in 'two.mtlx#A'"):
        pt.material("two.mtlx")
    with pytest.raises(pt.InputError, match="no material named 'C'"):
        pt.material("two.mtlx#C")
    with pytest.raises(pt.InputError, match=r"give pt.material\('two.mtlx#A'\)"):
        pt.Object(pt.shapes.quad(), "two.mtlx#A")


@pytest.mark.parametrize("way", ["include", "image", "prefix"])
def test_files_outside_the_folder_need_allow(tmp_path, way):
    write(tmp_path / "else/m.mtlx", material("gltf_pbr"))
    Image.new("RGB", (1, 1)).save(tmp_path / "else/a.png")
    image = node("image", "color3", file=file("../else/a.png" if way == "image" else "a.png"))
    part = INCLUDE("../else/m.mtlx") if way == "include" else material("gltf_pbr", base_color=image)
    path = write(tmp_path / "work/m.mtlx", part, attributes='fileprefix="../else/"' * (way == "prefix"))
    with pytest.raises(RefusedError, match="--allow"):
        pt.material(path)
    assert pt.material(path, allow=[tmp_path / "else"], strict=True).name == "M"


BENT = node(
    "tiledimage", "float", file=file("a.png"), texcoord=node("sin", "vector2", node("texcoord", "vector2"))
)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"roughness": node("sin", "float", node("flake", "float", name="odd"))}, "default: the node flake 'odd'"),
        ({"roughness": node("blur", "float", GREY, name="soft")}, "the node blur 'soft' cannot"),
        ({"roughness": BENT}, "'tiledimage.*' cannot be evaluated, since its coordinates are warped"),
        ({"roughness": node("extract", "float", node("normal", "vector3", space="world"))}, "surface's direction"),
        ({"roughness": node("image", "float", file=file("none.png"), default=1.0)}, r"fallback is used: .*none.png"),
        ({"roughness": node("geompropvalue", "float", geomprop="wear", default=1.0)}, "the primvar 'wear'"),
        ({"base_color": node("geompropvalue", "color3", geomprop="tint")}, "'tint' is taken to be the mesh's vertex"),
        ({"metallic": PHOTO.out("", "float")}, "takes the first channel of its color3"),
        ({"metallic": Typed("float", 1, 'channels="g"')}, "channels is left out"),
        ({"metallic": node("image", "float", file=Typed("filename", "a.png", 'unit="inch"'))}, "the unit of a file"),
        ({"roughness": 1.5}, "roughness is outside its range"),
        ({"roughnes": 0.5}, "has no input roughnes"),
        ({"normal": node("image", "vector3", file=file("a.png"))}, "not relative to the surface"),
        ({"normal": node("bump", "vector3", height=node("noise3d", "float"))}, "not made only of images"),
    ],
)  # fmt: skip
def test_what_cannot_be_evaluated_is_named(read, inputs, message):
    with pytest.warns(pt.PathtracerWarning, match=message):
        assert read(material("gltf_pbr", **inputs), strict=False).roughness == 1
    with pytest.raises(pt.InputError, match="strict"):
        read(material("gltf_pbr", **inputs))


def test_a_branch_that_is_not_taken_may_hold_anything(read):
    chosen = node("switch", "float", in1=node("flake", "float"), in2=0.25, which=1)
    assert read(material("gltf_pbr", roughness=chosen)).roughness == 0.25


def chain(length, step):
    value = GREY
    for _ in range(length):
        value = step(value)
    return material("gltf_pbr", roughness=value)


def test_shared_nodes_are_evaluated_once(read):
    found = read(chain(40, lambda x: node("mix", "float", fg=x, bg=x, mix=0.5)))
    assert isinstance(found.roughness, pt.Texture)
    with pytest.warns(pt.PathtracerWarning, match="once for each texel"):
        found = read(chain(40, lambda x: node("max", "float", in1=x, in2=x)), strict=False)
    assert found.roughness.values()[:, 0] == pytest.approx(
        np.asarray(Image.open("a.png"))[..., 0].ravel() / 255
    )


LOOP = '<add name="a" type="float"><input name="in1" type="float" nodename="a"/></add>'
USING = '<gltf_pbr name="s" type="surfaceshader"><input name="ior" type="float" {}/></gltf_pbr>'.format


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([""], "has no material"),
        (["<open"], "is not a valid MaterialX document"),
        ([INCLUDE("m.mtlx")], "includes itself"),
        ([INCLUDE("none.mtlx")], "none.mtlx: no such file"),
        ([LOOP, USING('nodename="a"')], "'a' is connected to itself"),
        ([USING('nodename="b"')], "there is no 'b' to connect to"),
        ([USING('nodegraph="b" output="c"')], "there is no 'b/c' to connect to"),
        ([USING('value="1, 2"')], "'1, 2' is not a float"),
        ([USING('value="nan"')], "ior: should be finite"),
        ([USING('value="1" unit="league"')], "unknown unit"),
        ([material("gltf_pbr", base_color=color(1.0, 1, 1, space="odd"))], "unknown colour space 'odd'"),
        ([material("disney_principled")], "the shader disney_principled .* cannot be evaluated"),
        ([chain(500, lambda x: node("dot", "float", x))], "too long"),
    ],
)
def test_a_fault_has_a_clear_error(read, parts, message):
    with pytest.raises(pt.InputError, match=message):
        read(*parts)


def test_a_missing_library_gives_the_line_that_installs_it(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "MaterialX", None)
    with pytest.raises(pt.InputError, match=r"pip install 'pathtracer\[materialx\]'"):
        read(material("gltf_pbr"))


def test_a_scene_without_a_document_imports_no_reader_of_them():
    code = "import sys, pathtracer as pt; pt.load('cornell-box'); pt.material('gold'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert (
        "formats.toml" in modules and "formats.shading" not in modules and "materialx" not in modules.lower()
    )
