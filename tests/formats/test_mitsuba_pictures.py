"""One XML file, rendered here and by Mitsuba 3."""

import pytest

from tests.support.foreign import MODELS, assert_same_picture, mitsuba_picture, our_picture, write_assets
from tests.support.mitsuba_xml import (
    CUBE,
    LOOK,
    MIRROR,
    PAINTED,
    ROLL,
    SKY,
    attribute,
    ball,
    bitmap,
    bsdf,
    glass_ball,
    glowing,
    plugin,
    sensor,
    shape,
    sheet,
    stage,
    steps,
)

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.filterwarnings("ignore:.*with no meaning")]
GROUP = plugin("shape", "shapegroup", shape("ply", filename="roof.ply"), shape("sphere", *ROLL, radius=0.5))
UV = steps('scale x="2.5" y="1.5"', 'rotate z="1" angle="20"', 'translate x="0.3" y="-0.6"', name="to_uv")
CROP = {
    "width": 70,
    "height": 40,
    "crop_offset_x": 25,
    "crop_offset_y": 5,
    "crop_width": 32,
    "crop_height": 24,
}
RED = bsdf("diffuse", reflectance=(0.8, 0.1, 0.1))


def painted(material, *placing):
    return shape("ply", *placing, filename="painted.ply", material=material)


PLAIN = {
    **{kind: stage(shape(kind)) for kind in ("rectangle", "disk")},
    "cube": stage(CUBE),
    "sphere": stage(shape("sphere", *ROLL, center=[0.2, 0.1, 0], radius=0.9)),
    "cylinder": stage(shape("cylinder", *ROLL, p0=[-0.5, -1, 0], p1=[0.5, 1, 0.2], radius=0.6)),
    "obj": stage(shape("obj", filename="roof.obj")),
    "flat obj": stage(shape("obj", filename="roof.obj", face_normals=True, flip_tex_coords=False)),
    "obj without uvs": stage(shape("obj", filename="bare.obj")),
    "ply": stage(shape("ply", filename="roof.ply")),
    "serialized": stage(shape("serialized", filename="roofs.serialized", shape_index=1)),
    "mirrored rectangle": stage(shape("rectangle", MIRROR)),
    "mirrored cube": stage(shape("cube", MIRROR, 'scale value="0.7"', *ROLL)),
    "mirrored obj": stage(shape("obj", MIRROR, filename="roof.obj")),
    "mirrored ply": stage(shape("ply", MIRROR, filename="roof.ply")),
    "flipped": stage(shape("rectangle", 'rotate y="1" angle="170"', flip_normals=True)),
    "back": stage(shape("rectangle", 'rotate y="1" angle="170"')),
    "twosided": sheet(bsdf("twosided", PAINTED), 'rotate y="1" angle="170"'),
    # Mitsuba counts a pass through a mask as a bounce, and lets no point light through.
    "mask": stage(
        shape("rectangle", material=bsdf("mask", PAINTED, opacity=bitmap("grey.png", raw=True))),
        lights=SKY,
        depth=-1,
    ),
    "instances": stage(
        GROUP.replace(">", ' id="group">', 1),
        plugin("shape", "instance", '<ref id="group"/>', steps('scale value="0.6"', 'translate x="-0.8"')),
        plugin(
            "shape", "instance", '<ref id="group"/>', steps('scale value="0.5"', *ROLL, 'translate x="1"')
        ),
    ),
    "bitmap": sheet(bsdf("diffuse", reflectance=bitmap("colours.png", UV, wrap_mode="mirror", raw=True))),
    "nearest": sheet(bsdf("diffuse", reflectance=bitmap(filter_type="nearest", wrap_mode="clamp"))),
    "checkerboard": sheet(
        bsdf("diffuse", reflectance=plugin("texture", "checkerboard", UV, color0=(1, 0, 0.5)))
    ),
    "normalmap": sheet(
        bsdf("normalmap", PAINTED, normalmap=bitmap("normals.png", raw=True), use_shadowing_function=False)
    ),
    "bumpmap": sheet(
        bsdf("bumpmap", PAINTED, bitmap("grey.png", raw=True), scale=0.2, use_shadowing_function=False)
    ),
    "bumpy sphere": ball(
        bsdf("bumpmap", PAINTED, bitmap("grey.png", raw=True), scale=0.3, use_shadowing_function=False)
    ),
    "area": stage(glowing("rectangle", 'rotate y="1" angle="60"', radiance=bitmap()), lights=""),
    "sphere light": stage(CUBE, glowing("sphere", 'translate x="-1" y="1" z="1"', radius=0.4), lights=""),
    "inside a sphere": stage(CUBE, glowing("sphere", *ROLL, radius=8.0, flip_normals=True), lights=""),
    "spot": stage(CUBE, lights=plugin("emitter", "spot", steps(LOOK), cutoff_angle=20.0, beam_width=5.0)),
    "directional": stage(CUBE, lights=plugin("emitter", "directional", steps(*ROLL, 'scale z="-1"'))),
    "constant": stage(CUBE, lights=plugin("emitter", "constant", radiance=(1, 2, 3))),
    "envmap": stage(CUBE, lights=plugin("emitter", "envmap", steps(*ROLL), filename="sky.exr", scale=2.0)),
    "direct": stage(CUBE, depth=2),
    **{axis: stage(CUBE, camera=sensor(fov=50.0, fov_axis=axis)) for axis in ("y", "diagonal", "smaller")},
    "focal length": stage(CUBE, camera=sensor(focal_length="35mm")),
    "thinlens": stage(CUBE, camera=sensor("thinlens", fov=45.0, aperture_radius=0.4, focus_distance=3.0)),
    "orthographic": stage(CUBE, camera=sensor("orthographic", 'scale x="2" y="2"', LOOK)),
    "clipped": stage(CUBE, camera=sensor(fov=45.0, near_clip=3.6, far_clip=6.0)),
    "principal point": stage(
        CUBE, camera=sensor(fov=45.0, principal_point_offset_x=0.2, principal_point_offset_y=-0.1)
    ),
    "crop": stage(CUBE, camera=sensor(fov=60.0, film=CROP, principal_point_offset_x=-0.1)),
    "stretched orthographic": stage(
        CUBE, camera=sensor("orthographic", 'scale x="2" y="3"', LOOK, film=CROP)
    ),
    **{
        kind: stage(shape(kind, filename="curves.txt", material=RED))
        for kind in ("linearcurve", "bsplinecurve")
    },
    "two faces": stage(
        shape(
            "rectangle",
            'rotate y="1" angle="140"',
            'translate x="-1"',
            material=bsdf("twosided", RED, PAINTED),
        ),
        shape("obj", 'translate x="1"', filename="roof.obj", material=bsdf("twosided", RED, PAINTED)),
    ),
    **{
        name: stage(painted(bsdf("diffuse", reflectance=attribute(name, scale=0.9))))
        for name in ("vertex_color", "face_color", "vertex_glow", "face_dirt_color")
    },
    "attribute as radiance": stage(
        painted(
            bsdf("diffuse", reflectance=attribute("face_color"))
            + plugin("emitter", "area", radiance=attribute("vertex_glow", scale=0.7))
        ),
        lights=SKY,
        depth=1,  # Mitsuba crashes when it samples such a light
    ),
    "attribute as opacity": stage(
        painted(
            bsdf(
                "mask",
                bsdf("diffuse", reflectance=attribute("vertex_color")),
                opacity=attribute("vertex_wear"),
            ),
        ),
        lights=SKY,
        depth=-1,
    ),
    "mirrored camera": stage(CUBE, camera=sensor("perspective", MIRROR, LOOK, fov=45.0)),
}
METAL = {"eta": (0.2, 0.9, 1.1), "k": (3.9, 2.4, 2.2)}
GLOSSY = {
    "conductor": ball(bsdf("conductor", material="Au", specular_reflectance=(0.9, 0.8, 1))),
    "mirror": ball(bsdf("conductor")),
    "roughconductor": ball(bsdf("roughconductor", alpha=0.3, **METAL)),
    "brushed along": ball(bsdf("roughconductor", alpha_u=0.5, alpha_v=0.1, distribution="ggx", **METAL)),
    "brushed across": sheet(bsdf("roughconductor", alpha_u=0.1, alpha_v=0.5, **METAL)),
    "dielectric": glass_ball(bsdf("dielectric", int_ior="water", specular_transmittance=(1, 0.9, 0.6))),
    "bubble": glass_ball(bsdf("dielectric", int_ior=1.0, ext_ior=1.3)),
    "roughdielectric": stage(
        shape("sphere", *ROLL, material=bsdf("roughdielectric", alpha=0.3, distribution="ggx")),
        lights=SKY,
        depth=8,
    ),
    "thindielectric": glass_ball(bsdf("thindielectric", int_ior="diamond")),
    "plastic": ball(bsdf("plastic", diffuse_reflectance=bitmap())),
    "roughplastic": ball(
        bsdf("roughplastic", diffuse_reflectance=(0.5, 0.2, 0.1), alpha=0.3, nonlinear=True)
    ),
    "principled": ball(
        bsdf("principled", base_color=bitmap(), metallic=0.3, sheen=0.8, clearcoat=0.7, anisotropic=0.6)
    ),
    "attribute as tint": stage(
        painted(bsdf("roughconductor", alpha=0.4, specular_reflectance=attribute("vertex_color")))
    ),
    "clear principled": ball(bsdf("principled", base_color=(0.9, 0.7, 0.5), spec_trans=0.8, eta=1.4)),
}


@pytest.fixture
def path(tmp_path):
    write_assets(tmp_path)
    return tmp_path / "scene.xml"


@pytest.mark.parametrize("name", PLAIN)
def test_shapes_lights_and_cameras(mitsuba, path, name):
    path.write_text(PLAIN[name])
    assert_same_picture(our_picture(path), *mitsuba_picture(mitsuba, path))


@pytest.mark.filterwarnings("ignore:.*spectra are reduced")
@pytest.mark.parametrize("name", GLOSSY)
def test_materials(mitsuba, path, name):
    path.write_text(GLOSSY[name])
    assert_same_picture(our_picture(path, MODELS), *mitsuba_picture(mitsuba, path))


@pytest.mark.parametrize(("rfilter", "border"), [("tent", False), ("gaussian", False), ("gaussian", True)])
def test_the_filter_reaches_past_the_image_only_if_asked(mitsuba, path, rfilter, border):
    """A lamp covers just what the camera sees."""
    lamp = glowing("rectangle", 'scale x="1" y="0.75"', radiance=bitmap())
    camera = sensor(
        "orthographic",
        'lookat origin="0, 0, 1" target="0, 0, 0" up="0, 1, 0"',
        rfilter=rfilter,
        border=border,
    )
    path.write_text(stage(lamp, lights="", camera=camera))
    assert_same_picture(our_picture(path), *mitsuba_picture(mitsuba, path), allowance=0.01)


def test_a_texture_that_is_upside_down_would_be_noticed(mitsuba, path):
    path.write_text(PLAIN["obj"])
    ours = our_picture(path)
    path.write_text(stage(shape("obj", filename="roof.obj", flip_tex_coords=False)))
    with pytest.raises(AssertionError, match="differ"):
        assert_same_picture(ours, *mitsuba_picture(mitsuba, path))
