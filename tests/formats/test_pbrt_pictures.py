"""pbrt files against Mitsuba's render of the same scene in its own terms, and against closed forms."""

import re

import numpy as np
import pytest

import pathtracer as pt
from tests.support import foreign
from tests.support.foreign import SIZE, assert_same_picture, mitsuba_picture, our_picture, write_exr
from tests.support.mitsuba_xml import (
    LOOK,
    MIRROR,
    ROLL,
    bitmap,
    bsdf,
    glowing,
    plugin,
    sensor,
    shape,
    steps,
    xml,
)

pytestmark = pytest.mark.usefixtures("device")
EYE = "LookAt 1 1.5 4  0 0 0  0.1 1 0"
TURN = "Translate 0.2 0 0 Rotate -25 0 1 0 Scale 1.1 0.8 0.9 "
ROLLED = "Rotate 50 0 1 0 Rotate -40 1 0 0 "
PAINT = 'Texture "c" "spectrum" "imagemap" "string filename" "colours.png" {} '
PAINT += 'Material "diffuse" "texture reflectance" "c" '
PAINTED = PAINT.format("")
ROOF = 'Shape "plymesh" "string filename" "roof.ply" '
INLINE = " ".join(
    f'"{name}" [{" ".join(map(str, values.ravel()))}]'
    for name, values in (
        ("point3 P", foreign.ROOF),
        ("integer indices", foreign.ROOF_FACES),
        ("normal N", foreign.ROOF_NORMALS),
        ("point2 uv", foreign.ROOF_UVS),
    )
)
SQUARE = 'Shape "bilinearmesh" "point3 P" [-1 -1 0  1 -1 0  -1 1 0  1 1 0] '
GLOW = 'AreaLightSource "diffuse" "rgb L" [3 2 1] Material "diffuse" "rgb reflectance" [0 0 0] '
UPSIDE_DOWN = ('scale y="-1"', 'translate y="1"')


def pbrt(*things, view=f"Scale -1 1 1 {EYE}", camera='"perspective" "float fov" 35', size=SIZE):
    return f"""{view}
Camera {camera}
Film "rgb" "integer xresolution" {size[0]} "integer yresolution" [ {size[1]} ]
PixelFilter "box"
Integrator "path" "integer maxdepth" 5
WorldBegin
""" + "".join(f"AttributeBegin\n{thing}\nAttributeEnd\n" for thing in things)


def staged(thing, **view):
    lights = (
        'LightSource "infinite" "rgb L" [.2 .3 .4] LightSource "point" "point3 from" [2 2 3] "rgb I" [9 8 7]'
    )
    return pbrt(lights, f"Translate 0 0 -1.2 Scale 3 3 3 {SQUARE}", thing, **view)


def twin(*things, camera=None):
    return xml(
        plugin("integrator", "path", max_depth=6)
        + (camera or sensor(fov=35.0, fov_axis="smaller"))
        + plugin("emitter", "constant", radiance=(0.2, 0.3, 0.4))
        + plugin("emitter", "point", position=[2, 2, 3], intensity=(9, 8, 7))
        + shape("rectangle", 'scale value="3"', 'translate z="-1.2"', material=two_sided(0.5))
        + "".join(things)
    )


def two_sided(reflectance):
    return bsdf("twosided", bsdf("diffuse", reflectance=reflectance))


def painted(*mapping):
    return two_sided(bitmap("colours.png", steps(*mapping, *UPSIDE_DOWN, name="to_uv")))


def roof(*placing, material=None):
    return shape("ply", *placing, filename="roof.ply", material=material or painted())


PAIRS = {
    "plymesh": (staged(PAINTED + TURN + ROOF), twin(roof())),
    "trianglemesh": (staged(f'{PAINTED}{TURN}Shape "trianglemesh" {INLINE}'), twin(roof())),
    "bilinearmesh": (staged(PAINTED + TURN + SQUARE), twin(shape("rectangle", material=painted()))),
    # Its v runs up from the lowest z, and Mitsuba's down from the highest.
    "sphere": (staged(PAINTED + ROLLED + 'Shape "sphere"'), twin(shape("sphere", *ROLL))),
    "cylinder": (
        staged(PAINTED + ROLLED + 'Shape "cylinder" "float radius" 0.6 "float zmin" -0.5'),
        twin(shape("cylinder", *ROLL, radius=0.6, p0=[0, 0, -0.5], material=painted())),
    ),
    # The square spans -1 to 1, and its texture was defined in a space that is scaled by 2 and moved.
    "planar mapping": (
        staged(
            "Translate -1 0 0 Scale 2 2 2 "
            + PAINT.format('"string mapping" "planar" "vector3 v1" [3 0 0] "float vdelta" 0.7')
            + f"Identity {SQUARE}"
        ),
        twin(shape("rectangle", 'scale value="1"', material=painted('scale x="3"', 'translate y="0.2"'))),
    ),
    "mapping": (
        staged(PAINT.format('"float uscale" 2 "float vscale" 1.5 "float vdelta" 0.2') + TURN + ROOF),
        twin(roof(material=painted('scale x="2" y="1.5"', 'translate y="0.2"'))),
    ),
    "instances": (
        staged(
            f'ObjectBegin "r" {PAINTED} Scale .5 .5 .5 {ROOF} ObjectEnd Translate -.7 0 0 ObjectInstance "r" '
            'Translate 1.4 0 0 Scale -1 1 1 ObjectInstance "r"'
        ),
        twin(
            roof('scale value=".5"', 'translate x="-.7"'),
            roof('scale value=".5"', MIRROR, 'translate x=".7"'),
        ),
    ),
    "left-handed": (
        staged(PAINTED + TURN + ROOF, view=EYE),
        twin(roof(), camera=sensor("perspective", MIRROR, LOOK, fov=35.0, fov_axis="y")),
    ),
    "lens": (
        staged(
            PAINTED + TURN + ROOF,
            camera='"perspective" "float fov" 35 "float lensradius" .4 "float focaldistance" 3',
        ),
        twin(
            roof(), camera=sensor("thinlens", fov=35.0, fov_axis="y", aperture_radius=0.4, focus_distance=3.0)
        ),
    ),
    "area light": (staged(GLOW + TURN + SQUARE), twin(glowing("rectangle"))),
    "reversed light": (
        staged(f"{GLOW}{TURN}ReverseOrientation {SQUARE}"),
        twin(glowing("rectangle", flip_normals=True)),
    ),
    "sphere light": (
        staged(GLOW + 'Shape "sphere" "float radius" 0.5'),
        twin(glowing("sphere", *ROLL, radius=0.5)),
    ),
    "distant light": (
        staged(
            TURN
            + ROOF
            + 'Identity LightSource "distant" "point3 from" [1 0 1] "point3 to" [0 0 0] "float scale" 2'
        ),
        twin(
            roof(material=two_sided(0.5)),
            plugin("emitter", "directional", direction=[-1, 0, -1], irradiance=2.0),
        ),
    ),
}
METAL = 'Material "conductor" "rgb eta" [.2 .9 1.1] "rgb k" [3.9 2.4 2.2] '
GLOSSY = {
    "glass": ('Material "dielectric" "float eta" 1.33', bsdf("dielectric", int_ior=1.33, ext_ior=1.0)),
    "thin glass": ('Material "thindielectric"', bsdf("thindielectric", int_ior=1.5, ext_ior=1.0)),
    "metal": (
        METAL + '"float roughness" 0.01',
        bsdf("roughconductor", eta=(0.2, 0.9, 1.1), k=(3.9, 2.4, 2.2), distribution="ggx", alpha=0.1),
    ),
}


@pytest.fixture
def path(tmp_path):
    foreign.write_assets(tmp_path)
    return tmp_path / "scene.pbrt"


def assert_twins(mitsuba, path, ours, theirs, materials=(foreign.BUMPY,)):
    path.write_text(ours)
    path.with_suffix(".xml").write_text(theirs)
    assert_same_picture(our_picture(path, materials), *mitsuba_picture(mitsuba, path.with_suffix(".xml")))


@pytest.mark.parametrize("name", PAIRS)
def test_shapes_lights_and_cameras(mitsuba, path, name):
    assert_twins(mitsuba, path, *PAIRS[name])


@pytest.mark.parametrize("name", GLOSSY)
def test_materials(mitsuba, path, name):
    ours, theirs = GLOSSY[name]
    theirs = twin(shape("sphere", *ROLL, material=theirs))
    ours = staged(f'{ours} Shape "sphere"')
    if name in ("glass", "thin glass"):  # Mitsuba cannot find a point light through it
        ours = ours.replace("[9 8 7]", "[0 0 0]")
        theirs = re.sub('<emitter type="point".*?</emitter>', "", theirs, flags=re.DOTALL)
    assert_twins(mitsuba, path, ours, theirs, foreign.MODELS)


def seen_from(path, eye, target, *things):
    path.write_text(
        pbrt(*things, view=f"LookAt {eye} {target} 0 1 0", camera='"perspective" "float fov" 0.01')
    )
    return our_picture(path).rgb.mean(axis=(0, 1), dtype=float)


@pytest.mark.parametrize("direction", [(0.6, 0, 0.8), (-0.36, 0.8, 0.48), (0.48, -0.36, -0.8)])
def test_an_equal_area_map_lies_in_the_frame_of_its_light(path, direction):
    """Each texel holds its own direction, by Clarberg's mapping from the square to the sphere."""
    v, u = (np.mgrid[:128, :128] + 0.5) / 64 - 1
    above = 1 - np.abs(u) - np.abs(v)
    radius = 1 - np.abs(above)
    angle = ((np.abs(v) - np.abs(u)) / radius + 1) * np.pi / 4
    reach = radius * np.sqrt(2 - radius**2)
    x, y = np.copysign(np.cos(angle), u) * reach, np.copysign(np.sin(angle), v) * reach
    write_exr(path.with_name("map.exr"), 1 + np.dstack([x, y, np.copysign(1 - radius**2, above)]))
    light = 'Rotate 90 1 0 0 LightSource "infinite" "string filename" "map.exr"'
    x, y, z = direction
    assert seen_from(path, "0 0 0", f"{x} {y} {z}", light) - 1 == pytest.approx((x, z, -y), abs=0.015)


EDGE = (np.cos(np.pi / 4) - np.cos(np.pi / 3)) / (np.cos(np.pi / 6) - np.cos(np.pi / 3))
IRRADIANCES = {
    '"point" "point3 from" [0 0 2] "float power" 100': 100 / (4 * np.pi) / 4,
    '"point" "point3 from" [0 0 2] "blackbody I" 6504': 1 / 4,
    '"distant" "point3 from" [0 0 1] "point3 to" [0 0 0] "float illuminance" 7': 7,
    '"infinite" "float illuminance" 7': 7,
    '"spot" "point3 from" [0 0 2] "point3 to" [2 0 0] "float coneangle" 60 "float conedeltaangle" 30': (
        EDGE**2 * (3 - 2 * EDGE) / 4
    ),
}


@pytest.mark.filterwarnings("ignore:.*spectra are reduced")
@pytest.mark.parametrize("light", IRRADIANCES)
def test_the_luminance_of_a_grey_wall(path, light):
    color = seen_from(path, "0 0 1", "0 0 0", f"LightSource {light}", SQUARE)
    assert color @ (0.2126, 0.7152, 0.0722) == pytest.approx(0.5 / np.pi * IRRADIANCES[light], rel=5e-3)


def test_the_cornell_box_is_that_of_the_xml_file_and_of_tungsten(corpus):
    folder = corpus / "scenes/cornell-box"
    first, second = (
        pt.render(pt.load(folder / name), size=(32, 32), spp=1024, filter="box", max_bounces=64).rgb
        for name in ("scene-v4.pbrt", "scene_v3.xml")
    )
    tungsten = pt.read_image(folder / "TungstenRender.exr").rgb
    ours, *others = (
        image.reshape(4, len(image) // 4, 4, -1, 3).mean(axis=(1, 3), dtype=float)
        for image in (first, second, tungsten)
    )
    for other in others:
        assert ours == pytest.approx(other, rel=0.02)
        assert ours.mean(axis=(0, 1)) == pytest.approx(other.mean(axis=(0, 1)), rel=0.005)
