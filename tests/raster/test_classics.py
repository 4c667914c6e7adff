"""Other ways to find what is visible, in shadow or reflected; SMAA; culling; and the filters of a noisy image."""

import numpy as np
import pytest
from scipy import ndimage

import pathtracer as pt
from pathtracer.raster.passes.antialiasing.smaa import smaa
from pathtracer.raster.visibility import draws
from tests.raster.likeness import assert_alike
from tests.support.scenes import BOX, QUAD, glow, place, probe

pytestmark = pytest.mark.usefixtures("device")

SIZE = (96, 54)
SCENE = pt.load("mirrors")
# From afar; in parallel; and from within the shadow of a box, which the near plane cuts.
CAMERAS = [
    SCENE.cameras[0],
    pt.Camera((1, 2, 6), target=(0, 0.3, 0), projection="orthographic", height=3),
    pt.Camera((-0.9, 0.1, -0.9), target=(0.5, 0.3, -0.3), fov=90, near=0.4),
]


def differing(first, second):
    return (np.abs(first.rgb - second.rgb) > 0.01 * (second.rgb + 0.05)).any(axis=2).mean()


@pytest.fixture(scope="module")
def renderer(device):
    with pt.Renderer(SCENE) as renderer:
        yield renderer


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("options", [{}, {"msaa": 4, "crop": (9, 5, 60, 40)}])
def test_the_scan_line_sees_what_the_z_buffer_does(renderer, camera, options):
    options = options | {"size": SIZE, "camera": camera, "shadows": False}
    swept, buffered = (renderer.rasterize(visibility=name, **options) for name in ("scan-line", "z-buffer"))
    assert_alike(swept.rgb, buffered.rgb, 0.996, rtol=0.01, atol=5e-4)


def test_the_scan_line_culls_backs_and_refuses_masks():
    card = place(QUAD, glow(1).replace(cull_backfaces=True, double_sided=True))
    for degrees, expected in (0, 1), (180, 0):
        scene = pt.Scene([card], cameras=[probe(degrees)])
        assert (pt.rasterize(scene, size=(4, 4), visibility="scan-line").rgb == expected).all()
    masked = pt.Scene([place(QUAD, pt.Lambert(opacity=0.7, alpha_cutoff=0.5))], environment=1)
    with pytest.raises(pt.InputError, match="no alpha test"):
        pt.rasterize(masked, size=(4, 4), visibility="scan-line")


def test_the_painter_puts_the_nearer_centre_on_top():
    """The tilted card cuts through the other, and is behind it on one side."""
    card = pt.Mesh([(-9, -9, 0), (9, -9, 0), (0, 18, 0)], [(0, 1, 2)])
    cards = [place(card, glow(1)), place(card, glow(2), translate=(0, 0, 0.01), rotate=(0, 20, 0))]
    with pt.Renderer(pt.Scene(cards, cameras=[probe(0, 10, 1)])) as renderer:
        assert renderer.rasterize(size=(2, 1)).rgb[0, :, 0].tolist() == [2, 1]
        assert renderer.rasterize(size=(2, 1), visibility="painter").rgb[0, :, 0].tolist() == [2, 2]


@pytest.mark.parametrize("camera", CAMERAS)
def test_shadow_volumes_give_the_traced_shadows(camera):
    matt = SCENE.replace(objects=[item.replace(material=pt.Lambert(0.5)) for item in SCENE.objects])
    with pt.Renderer(matt) as renderer:
        view = {"size": SIZE, "camera": camera}
        truth = renderer.render(spp=256, max_bounces=1, filter="center", pilot=False, **view)
        assert differing(renderer.rasterize(shadows=False, **view), truth) > 0.04
        assert_alike(
            renderer.rasterize(shadow_filter="volumes", **view).rgb, truth.rgb, 0.996, rtol=0.01, atol=5e-4
        )


@pytest.mark.parametrize("camera", CAMERAS[:2])
def test_reflections_near_the_traced_ones(renderer, camera):
    """The wall and a box reach below the mirror, where they must not be reflected."""
    view = {"size": SIZE, "camera": camera, "shadows": False}
    truth = renderer.render(integrator="whitted", filter="center", spp=256, pilot=False, **view)
    none, screen, planar = (
        np.abs(renderer.rasterize(reflections=name, **view).rgb - truth.rgb).mean() / truth.rgb.mean()
        for name in ("none", "screen", "planar")
    )
    assert planar < 0.01 < screen < 0.8 * none


@pytest.mark.parametrize("name", ["screen", "planar"])
def test_a_crop_has_the_reflections_of_the_whole(renderer, name):
    whole, part = (
        renderer.rasterize(size=SIZE, crop=crop, reflections=name) for crop in (None, (11, 30, 40, 9))
    )
    np.testing.assert_allclose(part.rgb, whole.rgb[30:39, 11:51], atol=1e-6)


@pytest.mark.parametrize("turns", range(4))
def test_smaa_finds_the_area_under_a_straight_edge(turns):
    y, x = np.mgrid[:16, :48] + 0.5
    height = 4 + x / 6 - y
    frame = np.ones((16, 48, 4), np.float32)
    frame[..., :3] = (height < 0)[..., None]
    smooth = np.rot90(smaa(np.rot90(frame, turns)), -turns)
    np.testing.assert_allclose(smooth[:, 6:-6, 0], (0.5 - height).clip(0, 1)[:, 6:-6], atol=1e-6)


def test_the_tree_of_objects_culls_none_that_show(monkeypatch):
    material, places = pt.Lambert(), np.random.default_rng(0).uniform(-9, 9, (600, 3))
    scene = pt.Scene(
        [place(BOX, material, translate=each) for each in places], environment=1, cameras=[probe(0, 4, 9)]
    )
    plain = pt.rasterize(scene, size=SIZE, aovs=["object_id"]).aovs["object_id"]
    monkeypatch.setattr(draws, "_MANY_OBJECTS", 1)
    assert len(np.unique(plain)) > 30
    np.testing.assert_array_equal(pt.rasterize(scene, size=SIZE, aovs=["object_id"]).aovs["object_id"], plain)


def noisy_step():
    truth = np.where(np.arange(32)[:, None] < 16, 0.1, 1.0) * np.ones((24, 32, 3))
    aovs = {"albedo": truth, "normal": 0 * truth, "depth": np.ones((24, 32))}
    noise = np.random.default_rng(0).normal(1, 0.2, truth.shape)
    return truth, pt.Image(truth * noise, np.ones((24, 32)), aovs=aovs)


def test_the_box_and_the_gaussian_are_scipy_s():
    _, image = noisy_step()
    box = ndimage.uniform_filter(image.rgb, (7, 7, 1))
    gaussian = ndimage.gaussian_filter(image.rgb, 1.5, radius=3, axes=(0, 1))
    for name, expected in ("box", box), ("gaussian", gaussian):
        np.testing.assert_allclose(image.filtered(name, 3).rgb[3:-3, 3:-3], expected[3:-3, 3:-3], rtol=1e-5)


def test_bilateral_filters_keep_an_edge():
    truth, image = noisy_step()
    images = [
        image.filtered("gaussian"),
        image,
        image.filtered("bilateral"),
        image.filtered("joint-bilateral"),
    ]
    errors = [np.square(each.rgb / truth - 1).mean() for each in images]
    assert errors == sorted(errors, reverse=True)
    with pytest.raises(pt.InputError, match="is denoised"):
        pt.compare(images[-1], truth)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["median"], "one of box"),
        (["box", 0], "radius"),
        (["box", 1.5], "radius"),
        (["joint-bilateral"], "layers"),
    ],
)
def test_a_bad_filter_is_refused(arguments, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.Image(np.ones((2, 2, 3)), np.ones((2, 2))).filtered(*arguments)
