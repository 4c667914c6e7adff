"""Blends, projectors and emitters that light passes through, rendered here and by Mitsuba 3."""

import pytest

import pathtracer as pt
from tests.support.foreign import SPP, assert_same_picture, mitsuba_picture, write_assets
from tests.support.mitsuba_xml import CUBE, PAINTED, ROLL, TURN, bitmap, bsdf, plugin, shape, stage, steps

pytestmark = pytest.mark.usefixtures("device")
SKY = plugin("emitter", "constant", radiance=(0.2, 0.3, 0.4))
METAL = bsdf("roughconductor", alpha=0.3, distribution="ggx")
AIM = 'lookat origin="2, 1, 3" target="0, 0, -1" up="0.3, 1, 0"'
GLOW = plugin("emitter", "area", radiance=bitmap())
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
