"""What the integrators, media and thin sheets of Mitsuba's and pbrt's files mean, by Mitsuba 3 and closed forms."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate

import pathtracer as pt
from tests.support.foreign import SPP, assert_same_picture, mitsuba_picture, write_assets
from tests.support.mitsuba_xml import ROLL, bsdf, glowing, plugin, shape, stage, steps
from tests.support.scenes import assert_mean

pytestmark = [pytest.mark.media, pytest.mark.usefixtures("device")]
CASES = Path(__file__).parents[1] / "cases"
SKY = plugin("emitter", "constant", radiance=(0.2, 0.3, 0.4))
LAMP = plugin("emitter", "point", position=[2, 2, 3], intensity=(20, 18, 15))


@pytest.fixture(params=["as written", "from Windows"])
def case(request, tmp_path):
    def case(name):
        shutil.copytree((CASES / name).parent, tmp_path, dirs_exist_ok=True)
        path = tmp_path / Path(name).name
        if request.param == "from Windows":
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        return path

    return case


def slab():
    """The light that crosses 2 m of a medium whose extinction is 1, toward a camera with a field of 5 degrees."""
    slopes = np.tan(np.radians(2.5)) * (np.arange(64) + 0.5) / 64
    return np.exp(-2 * np.sqrt(1 + np.add.outer(slopes**2, slopes**2))).mean()


def test_mitsubas_path_ignores_media(case):
    path = case("media-under-path/fog.xml")
    with pytest.warns(pt.PathtracerWarning, match="'path' ignores media"):
        assert pt.render(path).rgb == pytest.approx(1)
    scene = pt.load(path, defines={"integrator": "volpath"}, strict=True)
    assert_mean(pt.render(scene), slab(), rounding=1e-4)


@pytest.mark.parametrize("name", ["no-bsdf.xml", "density.xml"])
def test_the_media_of_mitsuba_06(case, name):
    assert_mean(
        pt.render(pt.load(case(f"mitsuba06-media/{name}"), strict=True), spp=1024), slab(), 0.03, 1e-4
    )


def test_a_grids_emission_fades_to_its_faces_in_pbrt(case):
    """Along each axis the density of two voxels and the scale of one are interpolated toward zeros outside."""
    z = (np.arange(200) + 0.5) / 200
    density, scale = np.minimum(1.5 - 2 * np.abs(z - 0.5), 1), 1 - np.abs(z - 0.5)
    columns = 0.1 * np.outer(density, density)[..., None]
    depth = columns * integrate.cumulative_trapezoid(density, z, initial=0) + columns * density[0] * z[0]
    expected = (10 * columns * density * np.outer(scale, scale)[..., None] * scale * np.exp(-depth)).mean()
    assert expected == pytest.approx(0.30, abs=0.005)
    assert_mean(pt.render(pt.load(case("pbrt-grid-le/glow.pbrt"), strict=True)), expected, 0.03, 1e-3)


def test_the_specular_part_of_principledthin(case):
    """The values are Mitsuba 3.9.1's: first from a short render, and then from 16,384 samples."""
    image = pt.render(pt.load(case("principledthin-specular/thinspec.xml"), strict=True), spp=4096)
    assert image.rgb.mean(axis=(0, 1)) == pytest.approx((0.0125, 0.0071, 0.0039), rel=0.05)
    assert_mean(image, (0.01278, 0.00713, 0.00391), 0.03, rounding=0.005)


def test_volpath_does_not_count_a_pass_through_a_pane(case):
    scene = pt.load(case("mitsuba-volpath-pane-depth/scene.xml"), strict=True)
    assert pt.render(scene, spp=1024).rgb.mean() == pytest.approx(0.4 * 0.96 / 1.04, rel=0.01)


def pane(*placing):
    return shape("rectangle", *placing, material=bsdf("thindielectric", int_ior="diamond"))


def write_grid(path, values):
    header = struct.pack("<3sB5i6f", b"VOL", 3, 1, *values.shape[2::-1], values.shape[3], 0, 0, 0, 1, 1, 1)
    path.write_bytes(header + values.astype("<f4").tobytes())


def grid(name, **values):
    return plugin(
        "volume", "gridvolume", steps('translate value="-0.5"', 'scale value="2"'), filename=name, **values
    )


def cloud(**values):
    medium = plugin("medium", "heterogeneous", **values).replace(" ", ' name="interior" ', 1)
    return shape("cube", 'scale value="1"', material=bsdf("null") + medium)


PANES = (
    pane('translate x="-0.5" z="1.5"'),
    pane('rotate y="1" angle="25"', 'translate x="0.5" z="1"'),
    shape("cube", 'scale value="0.4"', *ROLL),
    glowing(
        "rectangle",
        'rotate x="1" angle="180"',
        'scale value="3"',
        'translate x="2" z="5"',
        radiance=(1, 0.8, 0.6),
    ),
)
THIN = {
    "base_color": (0.9, 0.6, 0.3),
    "spec_trans": 0.7,
    "spec_tint": 0.6,
    "diff_trans": 0.5,
    "anisotropic": 0.5,
}
SCENES = {
    **{
        f"panes to depth {depth}": stage(*PANES, lights=SKY + LAMP, depth=depth, integrator="volpath")
        for depth in (2, 3)
    },
    "panes under path": stage(*PANES, lights=SKY, depth=3),
    "grid of albedos": stage(
        cloud(sigma_t=grid("density.vol"), albedo=grid("albedo.vol"), scale=3.0),
        lights=SKY + LAMP,
        integrator="volpath",
    ),
    "nearest voxels": stage(
        cloud(sigma_t=grid("density.vol", filter_type="nearest"), albedo=0.3, scale=3.0),
        lights=SKY + LAMP,
        integrator="volpath",
    ),
    "principledthin": stage(shape("rectangle", material=bsdf("principledthin", **THIN)), lights=SKY + LAMP),
}


@pytest.mark.parametrize("name", SCENES)
def test_the_same_picture(mitsuba, tmp_path, name):
    write_assets(tmp_path)
    rng = np.random.default_rng(0)
    write_grid(tmp_path / "density.vol", rng.random((3, 4, 5, 1)))
    write_grid(tmp_path / "albedo.vol", rng.random((2, 3, 2, 3)))
    (path := tmp_path / "scene.xml").write_text(SCENES[name])
    assert_same_picture(pt.render(pt.load(path, strict=True), spp=SPP), *mitsuba_picture(mitsuba, path))


def test_a_grid_of_mitsuba_06_has_values_on_its_faces(tmp_path):
    """The density rises from 0 to 1 along X, from one face of the file's box to the other."""
    write_grid(tmp_path / "ramp.vol", np.broadcast_to(np.arange(3.0)[:, None] / 2, (2, 2, 3, 1)))
    text = (CASES / "mitsuba06-media/density.xml").read_text().replace("ones.vol", "ramp.vol")
    (path := tmp_path / "ramp.xml").write_text(text)
    camera = pt.Camera((0.1, 0.5, 5), (0.1, 0.5, 0), projection="orthographic", height=1e-3)
    assert_mean(pt.render(pt.load(path, strict=True), camera=camera, spp=256), np.exp(-0.1))
