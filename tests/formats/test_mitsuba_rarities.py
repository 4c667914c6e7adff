"""Blends, projectors and emitters that light passes through, rendered here and by Mitsuba 3 or in closed form."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.foreign import SPP, assert_same_picture, mitsuba_picture, write_assets, write_exr
from tests.support.mitsuba_xml import CUBE, PAINTED, ROLL, TURN, bitmap, bsdf, plugin, shape, stage, steps
from tests.support.scenes import assert_mean

pytestmark = pytest.mark.usefixtures("device")
SKY = plugin("emitter", "constant", radiance=(0.2, 0.3, 0.4))
METAL = bsdf("roughconductor", alpha=0.3, distribution="ggx")
AIM = 'lookat origin="2, 1, 3" target="0, 0, -1" up="0.3, 1, 0"'
GLOW = plugin("emitter", "area", radiance=bitmap())
UV = steps('scale x="2.5" y="1.5"', 'rotate z="1" angle="20"', 'translate x="0.3" y="-0.6"', name="to_uv")
CHECKS = plugin("texture", "checkerboard", color0=0.1, color1=0.9)


def sheet(material):
    return stage(shape("rectangle", *TURN, material=material), lights=SKY, depth=-1)


SCENES = {
    "blend": stage(
        shape(
            "cube",
            'scale value="0.7"',
            *ROLL,
            material=bsdf("blendbsdf", PAINTED, METAL, weight=bitmap("grey.png", raw=True)),
        ),
        lights=SKY,
    ),
    "nested blend": sheet(
        bsdf(
            "twosided",
            bsdf("blendbsdf", bsdf("blendbsdf", METAL, PAINTED, weight=0.7), bsdf("diffuse"), weight=CHECKS),
        )
    ),
    "blend with nothing": sheet(bsdf("blendbsdf", PAINTED, bsdf("null"), weight=CHECKS)),
    "blend of masks": sheet(bsdf("blendbsdf", bsdf("mask", PAINTED, opacity=0.3), METAL, weight=0.4)),
    "null emitter": sheet(bsdf("null") + GLOW),
    "masked emitter": sheet(bsdf("mask", PAINTED, opacity=0.4) + GLOW),
    "projector": stage(
        CUBE,
        lights=SKY + plugin("emitter", "projector", steps(AIM), fov=50.0, irradiance=bitmap(), scale=9.0),
    ),
    **{
        f"spot with {name}": stage(
            CUBE,
            lights=SKY
            + plugin(
                "emitter",
                "spot",
                steps(*placing),
                texture=texture,
                cutoff_angle=35.0,
                beam_width=15.0,
                intensity=(40, 30, 20),
            ),
        )
        for name, placing, texture in (
            ("bitmap", [AIM], bitmap()),
            ("checks", [AIM], plugin("texture", "checkerboard", UV, color0=(1, 0, 0.5))),
            ("mirrors", ['scale x="-1"', AIM], bitmap("colours.png", UV, wrap_mode="mirror")),
        )
    },
    "stretched projector": stage(
        CUBE,
        lights=SKY
        + plugin(
            "emitter",
            "projector",
            steps('scale x="0.5"', AIM),
            fov=50.0,
            irradiance=bitmap("colours.png", UV),
            scale=9.0,
        ),
    ),
    "mirrored projector": stage(
        CUBE,
        lights=SKY
        + plugin(
            "emitter",
            "projector",
            steps('scale x="-1"', AIM),
            fov=40.0,
            fov_axis="y",
            irradiance=bitmap(filter_type="nearest"),
            scale=9.0,
        ),
    ),
}


@pytest.mark.filterwarnings("ignore:.*spectra are reduced")
@pytest.mark.parametrize("name", SCENES)
def test_the_same_picture(mitsuba, tmp_path, name):
    write_assets(tmp_path)
    (path := tmp_path / "scene.xml").write_text(SCENES[name])
    assert_same_picture(pt.render(path, spp=SPP), *mitsuba_picture(mitsuba, path))


def test_the_camera_does_not_see_pbrts_lamp_of_no_alpha(tmp_path):
    """It lights a wall on its axis as a sphere of radiance 1 does, with an irradiance of pi (radius / distance)^2."""
    (path := tmp_path / "a.pbrt").write_text(
        """Camera "perspective" "float fov" 0.1 Film "rgb" "integer xresolution" 8 "integer yresolution" 8 WorldBegin
        Shape "bilinearmesh" "point3 P" [-9 -9 5  9 -9 5  -9 9 5  9 9 5]
        AreaLightSource "diffuse" Translate 0 0 3 Shape "sphere" "float alpha" 0"""
    )
    with pytest.warns(pt.PathtracerWarning, match="alpha of 0"):
        assert_mean(pt.render(path, spp=SPP), 0.5 / 4, rounding=1e-3)


def lit_wall(tmp_path, light, spp=1, distance=2):
    """The intensity that pbrt's light sends to each pixel of a white wall along +Z, and the directions to them."""
    corners = " ".join(f"{x} {y} {distance}" for y in (-9, 9) for x in (-9, 9))
    (path := tmp_path / "a.pbrt").write_text(
        f"""Camera "perspective" "float fov" 120 Film "rgb" "integer xresolution" 32 "integer yresolution" 32
        WorldBegin LightSource {light}
        Material "diffuse" "rgb reflectance" [1 1 1] Shape "bilinearmesh" "point3 P" [{corners}]"""
    )
    image = pt.render(pt.load(path, strict=True), spp=spp, filter="center").rgb
    down, right = ((np.mgrid[:32, :32] + 0.5) / 16 - 1) * np.sqrt(3)
    lengths = np.sqrt(1 + down**2 + right**2)
    return image * np.pi * distance**2 * lengths[..., None] ** 3, right, -down


def test_pbrts_projection_light(tmp_path):
    """Its image has the light's X to the right and its Y at the top, and the field spans the shorter side."""
    slide = np.random.default_rng(0).random((3, 2, 3))
    write_exr(tmp_path / "slide.exr", slide)
    found, x, y = lit_wall(tmp_path, '"projection" "string filename" "slide.exr" "float scale" 5')
    row, column = np.floor(1.5 - y).astype(int), np.floor(x + 1).astype(int)
    expected = np.pad(5 * slide, [(1, 1), (1, 1), (0, 0)])[row + 1, column + 1]
    assert found == pytest.approx(expected, rel=1e-4)


def test_pbrts_goniometric_light(tmp_path):
    """The image holds a linear function of the direction. The mapping from the square is Clarberg's, with Y for Z."""
    v, u = (np.mgrid[:256, :256] + 0.5) / 128 - 1
    inward = 1 - np.abs(u) - np.abs(v)
    radius = 1 - np.abs(inward)
    angle = ((np.abs(v) - np.abs(u)) / radius + 1) * np.pi / 4
    sine = radius * np.sqrt(2 - radius**2)
    x, z, y = (
        np.copysign(np.cos(angle), u) * sine,
        np.copysign(np.sin(angle), v) * sine,
        np.copysign(1 - radius**2, inward),
    )
    write_exr(tmp_path / "lamp.exr", np.dstack([4 + x + 2 * y + z] * 3))
    found, x, y = lit_wall(tmp_path, '"goniometric" "string filename" "lamp.exr" "rgb I" [1 2 3]', spp=4096)
    expected = (4 + (x + 2 * y + 1) / np.sqrt(1 + x * x + y * y))[..., None] * (1, 2, 3)
    assert found == pytest.approx(expected, rel=0.02)
