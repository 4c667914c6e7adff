"""UsdShade's networks: UsdPreviewSurface with its nodes, MaterialX's nodes, and references to MaterialX files."""

import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

import pathtracer as pt
from pathtracer.formats import isolation, omissions
from tests.conftest import installed
from tests.support import mtlx_document as mtlx
from tests.support.reference_patterns import reference
from tests.support.usd_stage import prim, square, write

TEXELS = np.random.default_rng(0).integers(0, 256, (4, 4, 4), np.uint8)
LINEAR = np.where(TEXELS <= 10, TEXELS / 255 / 12.92, ((TEXELS / 255 + 0.055) / 1.055) ** 2.4)
BOUND = "rel material:binding = </M>"
READS_ST = "float2 inputs:st.connect = </M/uv.outputs:result>"
API = 'prepend apiSchemas = ["MaterialBindingAPI"]'


@pytest.fixture(autouse=True)
def _image(tmp_path):
    Image.fromarray(TEXELS).save(tmp_path / "a.png")


def shader(name, identifier, *body):
    return prim("Shader", name, f'uniform token info:id = "{identifier}"', *body)


def texture(*body, name="image", file="a.png"):
    return shader(name, "UsdUVTexture", f"asset inputs:file = @{file}@", *body)


def reader(name):
    return shader("uv", "UsdPrimvarReader_float2", f'string inputs:varname = "{name}"')


def preview(*body, nodes=()):
    surface = shader("surface", "UsdPreviewSurface", *body)
    return prim(
        "Material", "M", "token outputs:surface.connect = </M/surface.outputs:surface>", surface, *nodes
    )


def linked(name, output="rgb", node="image"):
    return f"float3 inputs:{name}.connect = </M/{node}.outputs:{output}>"


def card(*body, name="card", size=1, uv_name="st"):
    corners = f"[(0, 0), ({size}, 0), ({size}, {size}), (0, {size})]"
    coordinates = f'texCoord2f[] primvars:{uv_name} = {corners} (interpolation = "vertex")'
    return square(name, BOUND, coordinates, *body, meta=API)


@pytest.fixture
def read(stage):
    return lambda *prims, **options: stage(*prims, card(), **options).objects[0].material


def at(texture, s, t, gives_color=True):
    uv = np.array([(s, 1 - t)])
    return reference(texture, uv, np.zeros((1, 3)), np.zeros((1, 3)), gives_color)[0]


def test_the_defaults_are_those_of_the_specification(read):
    assert read(preview()) == pt.CookTorrance(0.18, name="M")


def test_both_workflows(read):
    given = [
        "float inputs:metallic = 1",
        "color3f inputs:specularColor = (0.5, 0.25, 1)",
        "float inputs:ior = 2",
    ]
    metal, specular = read(preview(*given)), read(preview(*given, "int inputs:useSpecularWorkflow = 1"))
    assert (metal.metallic, metal.ior, metal.specular_color) == (1, 2, (1, 1, 1))
    reflectance = ((specular.ior - 1) / (specular.ior + 1)) ** 2 * np.array(specular.specular_color)
    assert specular.metallic == 0 and reflectance == pytest.approx((0.5, 0.25, 1))


def test_opacity_is_a_mask_a_presence_or_glass(read):
    masked = read(preview(linked("opacity", "a"), "float inputs:opacityThreshold = 0.25", nodes=[texture()]))
    assert masked.alpha_cutoff == 0.25 and masked.opacity.channel == "a"
    present = read(preview("float inputs:opacity = 0.25", 'token inputs:opacityMode = "presence"'))
    assert present == pt.CookTorrance(0.18, opacity=0.25, name="M")
    glass = read(preview("float inputs:opacity = 0", "float inputs:roughness = 0", "float inputs:ior = 1.25"))
    assert glass == pt.Glass(ior=1.25, name="M")


@pytest.mark.parametrize("metallic", [0, 1])
@pytest.mark.parametrize("opacity", [0, 0.25])
def test_a_transparent_surface_keeps_its_reflection_and_dims_the_rest(read, opacity, metallic):
    given = f"float inputs:opacity = {opacity}", f"float inputs:metallic = {metallic}"
    with pytest.warns(pt.PathtracerWarning, match="without refraction"):
        found = read(preview(*given, "color3f inputs:emissiveColor = (2, 2, 2)"), strict=False)
    own = found.base_color[0] if metallic else 0.04 * found.specular_color[0]
    reflected = 0.18 if metallic else 0.04
    assert found.opacity * own == pytest.approx(reflected)
    assert 1 - found.opacity == pytest.approx((1 - opacity) * (1 - reflected))
    assert found.opacity * found.emission[0] == pytest.approx(2 * opacity)
    if not metallic:
        assert found.opacity * (1 - own) * found.base_color[0] == pytest.approx(
            opacity * 0.96 * 0.18, abs=1e-9
        )


@pytest.mark.parametrize(("space", "values"), [("raw", TEXELS / 255), ("sRGB", LINEAR), ("auto", LINEAR)])
def test_a_texture_has_its_space_scale_bias_and_channels(read, space, values):
    terms = "float4 inputs:scale = (0.5, 0.25, 1, 0.5)", "float4 inputs:bias = (0, 0.5, 0, 0.25)"
    image = texture(f'token inputs:sourceColorSpace = "{space}"', *terms)
    found = read(
        preview(linked("diffuseColor"), linked("roughness", "g"), linked("metallic", "a"), nodes=[image])
    )
    assert isinstance(found.base_color, pt.Texture)
    place = 1.5 / 4, 0.5 / 4  # This is in the bottom row.
    assert at(found.base_color, *place) == pytest.approx(values[3, 1, :3] * (0.5, 0.25, 1) + (0, 0.5, 0))
    assert at(found.roughness, *place, False)[0] == pytest.approx(values[3, 1, 1] / 4 + 0.5)
    assert at(found.metallic, *place, False)[0] == pytest.approx(TEXELS[3, 1, 3] / 255 / 2 + 0.25)


def test_a_transform_scales_then_turns_then_moves_the_named_coordinates(stage):
    reader = shader("reader", "UsdPrimvarReader_float2", "string inputs:varname.connect = </M.inputs:set>")
    steps = (
        "float2 inputs:scale = (2, 4)",
        "float inputs:rotation = 90",
        "float2 inputs:translation = (1, 0.25)",
    )
    moved = shader("moved", "UsdTransform2d", linked("in", "result", "reader"), *steps)
    image = texture(
        linked("st", "result", "moved"), *(f'token inputs:wrap{axis} = "repeat"' for axis in "ST")
    )
    shown = preview(linked("diffuseColor"), nodes=[reader, moved, image, 'token inputs:set = "other"'])
    (item,) = stage(shown, card(uv_name="other", size=3)).objects
    assert np.ptp(item.mesh.uvs) == 5
    # This point is scaled to (0.375, 0.125), turned to (-0.125, 0.375), and moved to (0.875, 0.625).
    assert at(item.material.base_color, 0.375 / 2, 0.125 / 4) == pytest.approx(LINEAR[1, 3, :3])


def test_an_image_is_black_outside_its_square_where_a_mesh_reaches_there(stage):
    image = texture('token inputs:wrapT = "clamp"', "float4 inputs:bias = (0.25, 0, 0, 0)", READS_ST)
    scene = stage(
        preview(linked("diffuseColor"), nodes=[image, reader("st")]), card(), card(name="wide", size=2)
    )
    inside, wide = (item.material.base_color for item in scene.objects)
    assert isinstance(inside, pt.Texture)
    assert at(wide, 1.01, 0.5) == pytest.approx((0.25, 0, 0))
    assert at(wide, 0.99, 1.5) == pytest.approx(LINEAR[0, 3, :3] + (0.25, 0, 0))


def test_udim_tiles_lie_side_by_side_and_upward(read, tmp_path):
    for number, value in ((1001, "red"), (1002, "lime"), (1011, "blue")):
        Image.new("RGB", (2, 2), value).save(tmp_path / f"t.{number}.png")
    found = read(preview(linked("diffuseColor"), nodes=[texture(file="t.<UDIM>.png")])).base_color
    assert [at(found, *place).argmax() for place in ((0.5, 0.5), (1.5, 0.5), (0.5, 1.5))] == [0, 1, 2]


def test_a_missing_image_gives_the_fallback(read):
    image = texture("float4 inputs:fallback = (0, 1, 0, 1)", file="none.png")
    with pytest.warns(pt.PathtracerWarning, match=r"none\.png"):
        assert read(preview(linked("diffuseColor"), nodes=[image]), strict=False).base_color == (0, 1, 0)


def test_a_normal_map_is_read_as_written_or_repaired(read):
    proper = 'token inputs:sourceColorSpace = "raw"', "float4 inputs:scale = (2, -2, 2, 1)"
    image = texture(*proper, "float4 inputs:bias = (-1, 1, -1, 0)")
    found = read(preview(linked("normal"), "float inputs:clearcoat = 1", nodes=[image]))
    texels = TEXELS.reshape(-1, 4)[:, :3] / 255
    assert found.normal_map.values() == pytest.approx(texels * (1, -1, 1) + (0, 1, 0), abs=1e-6)
    assert found.clearcoat_normal_map is found.normal_map
    with pytest.warns(pt.PathtracerWarning, match="a normal map has no") as caught:
        found = read(preview(linked("normal"), nodes=[texture()]), strict=False)
    assert len(caught) == 2 and found.normal_map.values() == pytest.approx(texels, abs=1e-6)


def test_displacement_is_a_bump_map_in_metres(read):
    nodes = [texture(), "token outputs:displacement.connect = </M/surface.outputs:displacement>"]
    with pytest.warns(pt.PathtracerWarning, match="read as a bump map"):
        found = read(
            preview(linked("displacement", "r"), nodes=nodes), meta="metersPerUnit = 0.01", strict=False
        )
    assert found.bump_scale == 0.01 and found.bump_map.channel == "r"


def test_primvars_are_vertex_colours_constants_or_fallbacks(stage):
    tint = shader(
        "tint",
        "UsdPrimvarReader_float3",
        'string inputs:varname = "tint"',
        "float3 inputs:fallback = (0, 0, 1)",
    )
    wear = shader(
        "wear", "UsdPrimvarReader_float", 'string inputs:varname = "wear"', "float inputs:fallback = 0.75"
    )
    shown = preview(
        linked("diffuseColor", "result", "tint"), linked("roughness", "result", "wear"), nodes=[tint, wear]
    )
    colors = (
        'color3f[] primvars:tint = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)] (interpolation = "vertex")'
    )
    full, bare = stage(shown, card(colors, "float primvars:wear = 0.25"), card(name="bare")).objects
    assert (full.material.base_color, full.material.roughness) == (
        (1, 1, 1),
        0.25,
    ) and full.mesh.colors.std() > 0.4
    assert (bare.material.base_color, bare.material.roughness) == ((0, 0, 1), 0.75)
    with pytest.warns(pt.PathtracerWarning, match="the primvar 'wear'"):
        stage(shown, card('float[] primvars:wear = [0, 1, 0, 1] (interpolation = "vertex")'), strict=False)


def test_an_interface_overrides_and_has_a_colour_space(read):
    own = "color3f inputs:diffuseColor = (1, 1, 1)", "color3f inputs:diffuseColor.connect = </M.inputs:tint>"
    assert read(preview(*own, nodes=["color3f inputs:tint"])).base_color == (1, 1, 1)
    tint = 'color3f inputs:tint = (0.5, 0.5, 0.5) (colorSpace = "srgb_rec709_scene")'
    assert read(preview(*own, nodes=[tint])).base_color == pytest.approx([0.21404] * 3, abs=1e-5)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([shader("image", "PxrTexture")], "the node PxrTexture 'image' cannot be evaluated"),
        ([], "connected to /M/image.outputs:rgb, which does not exist"),
    ],
)
def test_what_cannot_be_evaluated_is_named(read, nodes, message):
    with pytest.warns(pt.PathtracerWarning, match=message):
        assert read(preview(linked("diffuseColor"), nodes=nodes), strict=False).base_color == (0.18,) * 3


def test_an_animated_input_has_its_value_at_the_time(read):
    shown = preview("float inputs:roughness.timeSamples = {0: 0, 48: 1}")
    with pytest.warns(pt.PathtracerWarning, match="is animated"):
        assert read(shown, strict=False, time=0.5).roughness == 0.25


def test_a_cycle_is_refused(read):
    with pytest.raises(pt.InputError, match="connected to itself"):
        read(preview(linked("diffuseColor"), nodes=[texture(linked("st"))]))


def test_a_preview_surface_does_not_import_materialx(read):
    isolation._stop()
    read(preview(linked("diffuseColor"), nodes=[texture()]))
    modules = isolation.isolated("builtins:eval", "list(__import__('sys').modules)", library="Python")
    assert "pxr" in modules and not {"MaterialX", "pydantic"} & set(modules)


def with_materialx(identifier, *body, nodes=()):
    output = "token outputs:mtlx:surface.connect = </M/x.outputs:out>"
    return preview(nodes=[output, shader("x", identifier, *body), *nodes])


def test_materialx_nodes_come_before_the_preview(read):
    installed("MaterialX")
    image = shader(
        "image", "ND_tiledimage_color3", "asset inputs:file = @a.png@", "float2 inputs:uvtiling = (2, 2)"
    )
    given = linked("base_color", "out"), "float inputs:subsurface_radius = 2"
    found = read(
        with_materialx("ND_open_pbr_surface_surfaceshader", *given, nodes=[image]),
        meta="metersPerUnit = 0.01",
    )
    assert found.subsurface_radius == 0.02
    assert at(found.base_color, 1.5 / 8, 0.5 / 8) == pytest.approx(LINEAR[3, 1, :3])
    with pytest.warns(pt.PathtracerWarning, match="the shader disney_principled 'x'"):
        assert read(with_materialx("ND_disney_principled"), strict=False) == pt.CookTorrance(0.18, name="M")


def test_without_the_library_the_preview_is_used_and_the_extra_is_named(tmp_path, monkeypatch):
    from pxr import Usd

    from pathtracer.formats.usd.stage.networks import read_network

    monkeypatch.setitem(sys.modules, "MaterialX", None)
    opened = Usd.Stage.Open(str(write(tmp_path / "m.usda", with_materialx("ND_gltf_pbr_surfaceshader"))))
    with omissions.collecting() as omitted:
        network = read_network(opened.GetPrimAtPath("/M"), Usd.TimeCode(0))
    assert network.nodes[network.surface.node].category == "UsdPreviewSurface"
    assert "pip install 'pathtracer[materialx]'" in omitted.messages()[0]


def test_a_volume_is_named(read):
    with pytest.warns(pt.PathtracerWarning, match="outputs:volume is not read"):
        read(preview(nodes=["token outputs:volume.connect = </M/surface.outputs:volume>"]), strict=False)


DOCUMENT = """
<nodedef name="ND_half" node="half"><input name="in" type="color3"/><output name="out" type="color3"/></nodedef>
<nodegraph name="NG_half" nodedef="ND_half">
  <multiply name="m" type="color3">
    <input name="in1" type="color3" interfacename="in"/> <input name="in2" type="float" value="0.5"/>
  </multiply>
  <output name="out" type="color3" nodename="m"/>
</nodegraph>
<nodegraph name="graph">
  <input name="map" type="filename" value="../a.png" colorspace="lin_rec709"/>
  <image name="i" type="color3"><input name="file" type="filename" interfacename="map"/></image>
  <half name="h" type="color3"><input name="in" type="color3" nodename="i"/></half>
  <output name="out" type="color3" nodename="h"/>
</nodegraph>
<open_pbr_surface name="shader" type="surfaceshader">
  <input name="base_color" type="color3" nodegraph="graph" output="out"/>
  <input name="coat_color" type="color3" value="0.5, 0.4, 0.3" colorspace="acescg"/>
  <input name="subsurface_radius" type="float" value="3" unit="millimeter" unittype="distance"/>
  <input name="specular_roughness" type="float" value="0.5"/>
</open_pbr_surface>
<surfacematerial name="Paint" type="material">
  <input name="surfaceshader" type="surfaceshader" nodename="shader"/>
</surfacematerial>"""


def referring(*body):
    return prim("Material", "M", *body, meta="references = @lib/m.mtlx@</MaterialX/Materials/Paint>")


def test_a_reference_gives_the_documents_material(read, tmp_path):
    installed("MaterialX")
    direct = pt.material(mtlx.write(tmp_path / "lib/m.mtlx", DOCUMENT), allow=[tmp_path], strict=True)
    found = read(referring(), meta="metersPerUnit = 0.01")
    assert at(found.base_color, 1.5 / 4, 0.5 / 4) == pytest.approx(TEXELS[3, 1, :3] / 255 / 2)
    assert found.coat_color == pytest.approx(direct.coat_color) != (0.5, 0.4, 0.3)
    assert (found.subsurface_radius, found.specular_roughness) == pytest.approx((0.003, 0.5))


def test_a_reference_follows_the_documents_inheritance_and_inner_colour_spaces(read, tmp_path):
    installed("MaterialX")
    document = mtlx.EXPOSED.replace('"M"', '"Paint"').replace("a.png", "../a.png")
    mtlx.write(tmp_path / "lib/m.mtlx", document, attributes='colorspace="lin_rec709"')
    found = read(referring())
    assert found.ior == 3 and found.base_color.is_srgb(True)


def test_a_referenced_material_takes_overrides(read, tmp_path):
    installed("MaterialX")
    mtlx.write(tmp_path / "lib/m.mtlx", DOCUMENT)
    Image.new("RGB", (3, 1)).save(tmp_path / "b.png")
    inner = (
        'over "graph" {\nasset inputs:map = @b.png@\n}',
        'over "shader" {\nfloat inputs:fuzz_weight = 1\n}',
    )
    found = read(referring("float inputs:specular_roughness = 0.25", "float inputs:coat_weight = 1", *inner))
    assert (found.specular_roughness, found.coat_weight, found.fuzz_weight) == (0.25, 1, 1)
    assert found.base_color.size == (3, 1)


def test_a_package_may_hold_a_document(read, tmp_path):
    installed("MaterialX")
    mtlx.write(tmp_path / "lib/m.mtlx", DOCUMENT)
    expected = read(referring()).base_color
    with zipfile.ZipFile(tmp_path / "all.usdz", "w") as package:
        for name in ("stage.usda", "lib/m.mtlx", "a.png"):
            package.write(tmp_path / name, name)
            (tmp_path / name).unlink()
    found = pt.load(tmp_path / "all.usdz", strict=True).objects[0].material.base_color
    assert np.array_equal(found.values(), expected.values())


def test_a_swatch_that_names_no_coordinates_is_not_black_beyond_its_edge(stage, tmp_path):
    Image.new("RGB", (2, 2), "red").save(tmp_path / "a.png")
    scene = stage(preview(linked("diffuseColor"), nodes=[texture()]), card(size=9))
    assert at(scene.objects[0].material.base_color, 5, 5) == pytest.approx([1, 0, 0])


def test_coordinates_that_the_exporter_renamed_are_found(stage):
    shown = preview(linked("diffuseColor"), nodes=[texture(READS_ST), reader("UVMap")])
    with pytest.warns(pt.PathtracerWarning, match="'UVMap', which its mesh lacks"):
        (found,) = stage(shown, card(size=2), strict=False).objects
    (expected,) = stage(shown, card(size=2, uv_name="UVMap")).objects
    assert np.array_equal(found.mesh.uvs, expected.mesh.uvs)
    assert not at(found.material.base_color, 1.5, 0.5).any()


def test_nodes_have_the_names_that_materialx_1_38_gave_them(read):
    installed("MaterialX")

    def shown(identifier, *body):
        nodes = [
            shader("image", "ND_image_vector3", "asset inputs:file = @a.png@"),
            shader("map", identifier, linked("in", "out"), *body),
            shader("angle", "ND_atan2_float", "float inputs:in1 = 1", "float inputs:in2 = 2"),
            shader(
                "turned",
                "ND_swizzle_vector3_color3",
                "float3 inputs:in = (0.25, 0.5, 0.75)",
                'string inputs:channels = "z1x"',
            ),
        ]
        links = {"geometry_normal": "map", "specular_roughness": "angle", "base_color": "turned"}
        given = [linked(name, "out", node) for name, node in links.items()]
        return with_materialx("ND_open_pbr_surface_surfaceshader", *given, nodes=nodes)

    found = read(shown("ND_normalmap", 'string inputs:space = "tangent"'))
    assert found.base_color == (0.75, 1, 0.25) and found.specular_roughness == pytest.approx(np.arctan(0.5))
    assert np.array_equal(found.normal_map.values(), read(shown("ND_normalmap_float")).normal_map.values())
    with pytest.warns(pt.PathtracerWarning, match="normalmap in object space"):
        assert read(shown("ND_normalmap", 'string inputs:space = "object"'), strict=False).normal_map is None


def package(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, source in files.items():
            archive.write(source, name)
    return path


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    ("written", "width"), [("t/a.1001.png", 4), ("T/A.1001.png", 4), ("t/a.<UDIM>.png", 8)]
)
def test_a_package_holds_tiles_and_other_packages(tmp_path, is_nested, written, width):
    layer = write(
        tmp_path / "in.usda", preview(linked("diffuseColor"), nodes=[texture(file=written)]), card()
    )
    tiles = dict.fromkeys(("t/a.1001.png", "t/a.1002.png", "other/a.1003.png"), tmp_path / "a.png")
    path = package(tmp_path / "in.usdz", {"in.usda": layer} | tiles)
    if is_nested:
        outer = write(tmp_path / "out.usda", meta="subLayers = [@0/in.usdz@]")
        path = package(tmp_path / "out.usdz", {"out.usda": outer, "0/in.usdz": path})
    found = pt.load(path, strict=True).objects[0].material.base_color
    assert found.size == (width, 4) and np.array_equal(found.image[:, -4:, :3], TEXELS[..., :3])


def test_a_documents_image_is_not_taken_for_its_namesake_beside_the_stage(read, tmp_path):
    installed("MaterialX")
    mtlx.write(tmp_path / "lib/m.mtlx", DOCUMENT.replace("../a.png", "a.png"))
    Image.new("RGB", (3, 1)).save(tmp_path / "lib/a.png")
    assert read(referring()).base_color.size == (3, 1)
