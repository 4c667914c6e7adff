"""Distorted cameras and fisheyes as descriptions: their projection against OpenCV, their files and their refusals."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.options.resolve import resolve_options, resolve_raster_options
from tests.support.lenses import LENSES, POSE, SIZE, calibrated, opencv_pixels
from tests.support.scenes import BOX, place

SCENE = pt.Scene([place(BOX, pt.Lambert(0.5))])


@pytest.mark.parametrize("name", LENSES)
def test_points_are_projected_as_opencv_does(opencv, name):
    local = np.random.default_rng(0).uniform((-1, -1, 1.5), (1, 1, 3), (200, 3))
    points = (local - POSE[:, 3]) @ POSE[:, :3]
    camera = calibrated(name)
    assert camera.project(points, SIZE) == pytest.approx(opencv_pixels(opencv, name, points), abs=1e-9)
    assert camera.project(points[0], SIZE).shape == (2,)
    intrinsics, pose = camera.to_opencv(SIZE)
    assert intrinsics == pytest.approx(LENSES[name].intrinsics) and pose[:3] == pytest.approx(POSE)


def test_a_point_that_the_lens_cannot_see_has_no_pixel():
    """With k1 = -0.1 the radius turns back at a slope of 1.83, and OpenCV would put a slope of 3 near the centre."""
    barrel = pt.Camera((0, 0, 0), (0, 0, -1), distortion=[-0.1, 0, 0, 0])
    unseen = np.isnan(barrel.project([(1.8, 0, -1), (3, 0, -1), (0, 0, 1)], SIZE))
    assert unseen.all(axis=1).tolist() == [False, True, True]
    fisheye = pt.Camera((0, 0, 0), (0, 0, -1), projection="fisheye", fov=360, image_circle=280)
    behind, too_far = fisheye.project([(1, 0, 1), (1, 0, 2)], (360, 360))
    assert behind == pytest.approx((179.5 + 135, 179.5)) and np.isnan(too_far).all()


def test_coefficients_come_in_any_of_opencvs_shapes():
    for given in (
        [0.1, 0.2, 0, 0.01],
        np.array([[0.1, 0.2, 0, 0.01, 0]]),
        np.array([0.1, 0.2, 0, 0.01, *[0] * 10]),
    ):
        assert pt.Camera((0, 0, 1), distortion=given).distortion == (0.1, 0.2, 0, 0.01, 0)
    fisheye = pt.Camera((0, 0, 1), projection="fisheye", distortion=np.full((4, 1), 0.01), image_circle=200)
    assert fisheye.distortion == (0.01,) * 4 == fisheye.replace(fov=200).distortion
    assert fisheye.replace(projection="perspective") == pt.Camera((0, 0, 1))


def test_a_fisheyes_focal_length_is_the_radius_of_one_radian():
    camera = pt.Camera((0, 0, 0), (0, 0, -1), projection="fisheye", focal_length=6, f_stop=2)
    assert camera.project((np.sin(1), 0, -np.cos(1)), (36, 24)) == pytest.approx((17.5 + 6, 11.5))
    assert camera.lens_radius == pytest.approx(0.0015)
    scene = pt.Scene([place(BOX, None, translate=(3, 0, 4)).replace(name="behind")])
    assert resolve_options(scene, {"camera": camera.replace(focus_on="behind")}).camera.focus_distance == 5


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"distortion": [0.1, 0.2]}, r"distortion: should be \[k1, k2, p1, p2, k3\]"),
        ({"distortion": [0.1] * 8}, "rational"),
        ({"distortion": [np.nan, 0, 0, 0]}, r"distortion\[0\]: should be a finite number"),
        ({"distortion": ["much", 0, 0, 0]}, r"distortion\[0\]: should be a valid number"),
        ({"distortion": [0.1] * 5, "projection": "fisheye"}, "four coefficients"),
        ({"distortion": [0.1] * 5, "projection": "orthographic"}, "has no distortion"),
        ({"image_circle": 100}, "only a fisheye"),
        ({"fov": 200, "f_stop": 2}, "fov: should be less than 180"),
    ],
)
def test_bad_lenses_are_refused(fields, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.Camera((0, 0, 1), **fields)


def test_a_fold_within_the_frame_or_a_filters_reach_is_refused():
    """The radius r - r^3 / 3 is largest at r = 1, where it is 2 / 3. That is 50 pixels here."""

    def resolved(width):
        intrinsics = [[75, 0, (width - 1) / 2], [0, 75, 0], [0, 0, 1]]
        camera = pt.Camera.from_opencv(intrinsics, POSE, (width, 1), distortion=[-1 / 3, 0, 0, 0])
        return resolve_options(SCENE, {"camera": camera, "size": (width, 1)})

    resolved(96)
    with pytest.raises(pt.InputError, match=r"cannot be inverted within the 98x1 image .* 4[45]\.\d degrees"):
        resolved(98)


def test_a_fisheye_that_folds_in_its_corners_needs_an_image_circle():
    camera = pt.Camera((0, 0, 1), projection="fisheye", fov=150, distortion=[-0.1, 0, 0, 0])
    with pytest.raises(pt.InputError, match=r"image_circle below 20[89]"):
        resolve_options(SCENE, {"camera": camera})
    resolve_options(SCENE, {"camera": camera.replace(image_circle=200)})


@pytest.mark.parametrize("name", ["barrel", "fisheye"])
def test_what_needs_straight_lines_refuses_them(name, tmp_path):
    camera = calibrated(name)
    with pytest.raises(pt.InputError, match="only the path tracer"):
        resolve_raster_options(SCENE, {"camera": camera, "size": SIZE})
    for convention in "opengl", "opencv":
        with pytest.raises(pt.InputError, match="no matrix projects"):
            camera.projection_matrix(SIZE, convention)
    with pytest.raises(pt.InputError, match="no matrix projects"):
        camera.intrinsic_matrix(SIZE, "opengl")
    with pytest.warns(pt.PathtracerWarning, match=r"(distortion|fisheye camera) is left out"):
        pt.save(SCENE.replace(cameras=[camera.replace(shift=(0, 0), pixel_aspect=1)]), tmp_path / "a.glb")


@pytest.mark.parametrize("name", ["barrel", "fisheye"])
def test_a_scene_file_takes_a_calibration(name, tmp_path):
    lens = LENSES[name]
    (tmp_path / "a.toml").write_text(
        f"[[cameras]]\nintrinsics = {lens.intrinsics.tolist()}\npose = {POSE.tolist()}\nsize = {list(SIZE)}\n"
        f"distortion = {lens.distortion}\nprojection = '{'fisheye' if lens.is_fisheye else 'perspective'}'"
    )
    assert pt.load(tmp_path / "a.toml").cameras == (calibrated(name),)
