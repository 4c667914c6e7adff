"""What distorted cameras and fisheyes see, against OpenCV and closed forms."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.compute.native.kernel import NativeKernel
from tests.support.lenses import LENSES, POSE, SIZE, calibrated, opencv_pixels
from tests.support.scenes import BOX, INSIDE_OUT_BOX, QUAD, assert_mean, glow, place, same, small

pytestmark = pytest.mark.usefixtures("device")
ROOM = place(INSIDE_OUT_BOX, glow(1), scale=12)
PIXELS = np.moveaxis(np.indices(SIZE[::-1])[::-1], 0, 2)
FISHEYE = pt.Camera((0, 0, 0), (0, 0, -1), projection="fisheye", fov=360)


def ahead(mesh, material, centre, scale):
    """Places a mesh in the calibrated cameras' own frame."""
    local = pt.transform(translate=centre, scale=scale)
    return pt.Object(mesh, material, np.linalg.inv(np.vstack([POSE, (0, 0, 0, 1)])) @ local)


@pytest.mark.parametrize("name", LENSES)
def test_each_pixels_point_is_where_opencv_projects_it(opencv, name):
    """The image is 4,096 pixels wide, and the crops are at its corners and its centre."""
    with pt.Renderer(pt.Scene([ROOM])) as renderer:
        for corner in (0, 0), (4032, 0), (0, 2520), (4032, 2520), (1870, 1390):
            view = {"camera": calibrated(name), "size": (4096, 2560), "crop": (*corner, *SIZE)}
            points = renderer.render(**view, spp=1, pilot=False, aovs=["position"]).aovs["position"]
            expected = (PIXELS + corner).reshape(-1, 2)
            assert opencv_pixels(opencv, name, points, 64) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("name", LENSES)
def test_the_image_and_its_mattes_have_the_outline_that_opencv_gives(opencv, name):
    card = ahead(QUAD, glow(1, double_sided=True), (0.8, -0.3, 2), (1.2, 0.9, 1))
    corners = (
        np.array([(-1, -1, 0, 2), (1, -1, 0, 2), (1, 1, 0, 2), (-1, 1, 0, 2)]) / 2 @ card.transform[:3].T
    )
    edges = np.linspace(corners, np.roll(corners, -1, axis=0), 200, axis=1)
    outline = opencv.moments(opencv_pixels(opencv, name, edges).astype(np.float32))
    image = small(pt.Scene([card], environment=0), 256, SIZE, camera=calibrated(name), aovs=["cryptomatte"])
    seen = opencv.moments(image.rgb[..., 0].copy())
    assert seen["m00"] == pytest.approx(outline["m00"], rel=0.002)
    for moment in "m10", "m01":
        assert seen[moment] / seen["m00"] == pytest.approx(outline[moment] / outline["m00"], abs=0.01)
    assert image.aovs["CryptoObject00"][..., 1] == pytest.approx(image.rgb[..., 0], abs=1e-5)


@pytest.mark.parametrize("name", LENSES)
def test_motion_leads_to_where_opencv_puts_the_point(opencv, name):
    step = np.array([0.5, 0.2, -0.3])
    camera = calibrated(name, motion=pt.Motion(velocity=step))
    options = {"camera": camera, "aovs": ["position", "motion", "motion_occluded"], "motion_interval": 1}
    layers = small(pt.Scene([ROOM]), 1, SIZE, **options).aovs
    expected = opencv_pixels(opencv, name, layers["position"] - step).reshape(PIXELS.shape)
    assert PIXELS + layers["motion"] == pytest.approx(expected, abs=1e-3)
    is_outside = ((expected < -0.5) | (expected > np.subtract(SIZE, 0.5))).any(axis=2)
    assert is_outside.any() and np.array_equal(layers["motion_occluded"], is_outside)


@pytest.mark.parametrize("name", ["barrel", "fisheye"])
def test_a_box_holds_an_edge_that_bulges_past_its_corners(name):
    """The bar lies along the world's axes, and so along the camera's."""
    camera = calibrated(name).replace(position=(0, 0, 0), target=(0, 0, -1), up=(0, 1, 0))
    bar = place(BOX, glow(1), translate=(0, 0.8, -2), scale=(3, 0.2, 0.1))
    screen = place(QUAD, glow(1), translate=(0, 0, -1), scale=(0.6, 4, 1))
    options = {"size": (256, 160), "camera": camera, "spp": 1, "annotate": True}
    alone, hidden = (pt.render(pt.Scene(objects), **options) for objects in ([bar], [bar, screen]))
    rows, columns = np.nonzero(alone.aovs["object_id"])
    box = [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
    assert rows.min() < camera.project([(1.5, 0.9, -1.95), (-1.5, 0.9, -1.95)], (256, 160))[:, 1].min() - 4
    assert alone.metadata["annotations"][0]["box"] == box == hidden.metadata["annotations"][0]["full_box"]
    assert hidden.metadata["annotations"][0]["box"][1] > box[1]


def test_a_fisheye_sees_behind_itself_and_nothing_outside_its_circle():
    camera = FISHEYE.replace(image_circle=300)
    options = {"camera": camera, "aovs": ["position", "depth", "motion"], "transparent": True}
    image = small(pt.Scene([ROOM]), 64, (36, 36), **options)
    x, y = np.meshgrid(np.arange(36) - 17.5, 17.5 - np.arange(36))
    angles, points = np.radians(10 * np.hypot(x, y)), image.aovs["position"]
    is_inside = angles < np.radians(150)
    expected = np.dstack([*(np.sin(angles) / np.hypot(x, y) * (x, y)), -np.cos(angles)])[is_inside]
    found = points[is_inside] / np.linalg.norm(points[is_inside], axis=1, keepdims=True)
    assert found == pytest.approx(expected, abs=2e-6)
    assert image.aovs["depth"][is_inside] == pytest.approx(-points[is_inside, 2], abs=1e-4)
    assert np.isinf(points[~is_inside]).all() and np.isnan(image.aovs["motion"][~is_inside]).all()
    assert image.aovs["motion"][is_inside] == pytest.approx(0, abs=1e-4)
    assert (image.alpha == 1).all()
    assert_mean(image, np.pi * 15**2 / 36**2)
    assert_mean(
        small(pt.Scene([place(BOX, glow(1))], environment=1), 64, (36, 36), camera=camera.replace(near=1)),
        np.pi * 15**2 / 36**2,
    )
    with pt.Renderer(pt.Scene([ROOM])) as renderer:
        directions = renderer.camera_rays(camera=camera, size=(36, 36)).directions
    assert (
        directions[is_inside] == pytest.approx(expected, abs=2e-6) and np.isnan(directions[~is_inside]).all()
    )


@pytest.mark.parametrize("name", ["barrel", "fisheye"])
def test_a_lens_is_sharp_where_opencv_projects_the_surface_of_focus(opencv, name):
    camera, u = calibrated(name, lens_radius=0.1, focus_distance=2), np.full((3, 1, 1, 4), 0.5)
    u[:, 0, 0, 2:] = (1, 0), (1, 0.3), (0.5, 0.8)
    with pt.Renderer(pt.Scene([ROOM])) as renderer:
        origins, directions = renderer.camera_rays(camera=camera, size=SIZE, u=u)
    starts = origins - camera.position
    assert np.linalg.norm(starts[:2], axis=-1) == pytest.approx(0.1, abs=1e-6)
    if LENSES[name].is_fisheye:
        along = (starts * directions).sum(axis=-1)
        distances = np.sqrt(along**2 + 2**2 - (starts**2).sum(axis=-1)) - along
    else:
        distances = 2 / (directions @ POSE[2, :3])
    for points in origins + distances[..., None] * directions:
        assert opencv_pixels(opencv, name, points) == pytest.approx(PIXELS.reshape(-1, 2), abs=1e-3)


@pytest.mark.exact_kernels
@pytest.mark.parametrize("name", ["barrel", "fisheye"])
def test_rays_that_start_within_a_solid_are_dimmed_by_it(name):
    """The camera is outside, but the rays at the image's right edge start in the solid, past the undistorted frame."""
    camera = calibrated(name).replace(position=(0, 0, 0), target=(0, 0, -1), up=(0, 1, 0), near=1)
    solid = place(BOX, pt.Glass(ior=1, absorption=0.2), translate=(5.88, 0, 0), scale=10)
    with pt.Renderer(pt.Scene([solid], environment=1)) as renderer:
        origins, directions = renderer.camera_rays(camera=camera, size=SIZE)
        image = renderer.render(camera=camera, size=SIZE, spp=4, filter="center", pilot=False)
    is_within = origins[..., 0] > 0.88
    lengths = (np.where(directions > 0, (10.88, 5, 5), (0.88, -5, -5)) - origins) / directions
    assert is_within.sum() > 10
    assert image.rgb[is_within, 0] == pytest.approx(np.exp(-0.2 * lengths.min(axis=2)[is_within]), rel=1e-3)


def test_a_turning_fisheye_smears_a_ball_along_a_ring():
    """It rolls once about its axis, so the ball keeps its area, and each quarter of the image gets a quarter of it."""
    scene = pt.Scene([place(pt.shapes.sphere(32), glow(1), translate=(2, 0, 1))], environment=0)
    rolling = FISHEYE.replace(motion=pt.Motion(spin=(0, 0, 360)))
    still, blurred = (small(scene, 1024, (16, 16), camera=rolling, shutter=time).rgb for time in (0, 1))
    assert not still[:, :8].any()
    assert blurred.reshape(2, 8, 2, 8, 3).sum(axis=(1, 3, 4)) == pytest.approx(still.sum() / 4, rel=0.05)


def test_other_coefficients_compile_nothing_and_a_crop_has_the_same_pixels(monkeypatch):
    kernels, launch = set(), NativeKernel.launch

    def noted_launch(kernel, *arguments):
        kernels.add((kernel, kernel.prepare(*arguments)))
        launch(kernel, *arguments)

    monkeypatch.setattr(NativeKernel, "launch", noted_launch)
    options = {"size": SIZE, "spp": 32, "aovs": ["depth"], "filter": "gaussian"}
    with pt.Renderer(pt.Scene([ahead(BOX, pt.Lambert(0.5), (0.5, 0, 2), 1)], environment=1)) as renderer:
        whole = renderer.render(camera=calibrated("barrel"), **options)
        before = len(kernels)
        crop = renderer.render(camera=calibrated("barrel"), crop=(30, 5, 20, 20), **options)
        assert not same(whole, renderer.render(camera=calibrated("fisheye"), **options))
        renderer.render(camera=calibrated("barrel").replace(distortion=np.zeros(5)), **options)
    assert len(kernels) == before > 0
    assert np.array_equal(whole.rgb[5:25, 30:50], crop.rgb)


def test_renders_through_other_lenses_are_not_merged():
    scene = pt.Scene([ROOM])
    first, second = (
        small(scene, 4, seed=seed, camera=FISHEYE.replace(distortion=[k1, 0, 0, 0]))
        for seed, k1 in enumerate([0.01, 0.02])
    )
    with pytest.raises(pt.InputError, match=r"camera\.distortion"):
        pt.merge([first, second])


def test_an_engines_frame_is_not_judged_through_a_lens_that_it_cannot_have():
    with pytest.raises(pt.InputError, match="only the path tracer"):
        pt.compare(pt.Scene([ROOM]), np.ones((*SIZE[::-1], 3)), camera=calibrated("barrel"), diagnosis=False)
