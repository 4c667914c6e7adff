"""Cameras from OpenCV and back, orbits and panoramas, against OpenCV itself and the geometry."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.command import run
from tests.support.scenes import BOX, QUAD, place

pytestmark = pytest.mark.usefixtures("device")

SIZE = (64, 40)
K = np.array([[70.0, 0, 25.25], [0, 55, 23.5], [0, 0, 1]])
TURN, MOVE = np.array([2.9, 0.3, -0.4]), np.array([0.2, -0.1, 3.0])
PAINT = pt.Lambert(0.5)
FAR_AWAY = np.array([300.0, 0, 0])


@pytest.fixture(scope="module")
def calibrated(opencv):
    """A camera that looks at a box far from the origin, and OpenCV's own projection for it."""
    rotation = opencv.Rodrigues(TURN)[0]
    move = MOVE - rotation @ FAR_AWAY

    def project(points, turn=TURN, move=move):
        return opencv.projectPoints(points.astype(float), turn, move, K, None)[0][:, 0]

    return pt.Camera.from_opencv(K, np.column_stack([rotation, move]), SIZE), project


def box_at(centre):
    return pt.Scene([place(BOX, PAINT, translate=centre)], environment=1)


@pytest.mark.parametrize("make", [pt.render, pt.rasterize])
def test_depth_goes_back_onto_the_geometry_and_opencv_agrees(calibrated, make):
    camera, project = calibrated
    layers = make(box_at(FAR_AWAY), camera=camera, size=SIZE, aovs=["depth", "position"]).aovs
    rows, columns = np.nonzero(np.isfinite(layers["depth"]))
    intrinsics, pose = camera.to_opencv(SIZE)
    local = np.linalg.solve(intrinsics, [columns, rows, np.ones(len(rows))]) * layers["depth"][rows, columns]
    points = np.linalg.solve(pose, np.vstack([local, np.ones(len(rows))]))[:3].T
    assert len(points) > 400
    assert np.abs(points - FAR_AWAY).max(axis=1) == pytest.approx(0.5, abs=1e-5)
    assert layers["position"][rows, columns] == pytest.approx(points, abs=4e-5)
    assert project(points) == pytest.approx(np.column_stack([columns, rows]), abs=1e-6)
    assert intrinsics == pytest.approx(K)


def test_the_image_has_the_outline_that_opencv_gives(calibrated, opencv):
    camera, project = calibrated
    outline = opencv.moments(opencv.convexHull(project(BOX.positions + FAR_AWAY).astype(np.float32)))
    alpha = pt.render(box_at(FAR_AWAY), camera=camera, size=SIZE, spp=256, transparent=True).alpha
    seen = opencv.moments(alpha)
    assert [seen[key] for key in ("m00", "m10", "m01")] == pytest.approx(
        [outline[key] for key in ("m00", "m10", "m01")], rel=1e-3
    )


@pytest.mark.parametrize("make", [pt.render, pt.rasterize])
def test_motion_leads_to_where_opencv_puts_the_point(calibrated, opencv, make):
    (camera, project), turn = calibrated, TURN + 0.1
    move = MOVE + 0.2 - opencv.Rodrigues(turn)[0] @ FAR_AWAY
    second = pt.Camera.from_opencv(K, np.column_stack([opencv.Rodrigues(turn)[0], move]), SIZE)
    options = {"size": SIZE, "crop": (3, 2, 50, 36), "aovs": ["position", "motion"], "motion_camera": second}
    layers = make(box_at(FAR_AWAY), camera=camera, **options).aovs
    pixels = np.dstack(np.indices((36, 50))[::-1]).reshape(-1, 2) + np.array([3, 2])
    points, sky = (
        layers["position"].reshape(-1, 3).astype(float),
        np.isinf(layers["position"][..., 0]).ravel(),
    )
    rays = np.linalg.solve(K, np.column_stack([pixels, np.ones(len(pixels))]).T).T @ opencv.Rodrigues(TURN)[0]
    points[sky] = 1e12 * rays[sky]
    assert 0.2 < sky.mean() < 0.8
    assert layers["motion"].reshape(-1, 2) == pytest.approx(project(points, turn, move) - pixels, abs=2e-3)


def test_motion_behind_the_other_camera_is_not_a_number():
    cameras = {"camera": pt.Camera((0, 0, 3)), "motion_camera": pt.Camera((0, 0, 3), (0, 0, 9))}
    image = pt.render(box_at((0, 0, 0)), size=(4, 4), spp=1, aovs=["motion"], **cameras)
    assert np.isnan(image.aovs["motion"]).all()


@pytest.mark.parametrize(
    ("intrinsics", "pose", "cause"),
    [
        (K.T, np.eye(4), "intrinsics: should be"),
        (K + np.diag([1, 0], 1), np.eye(4), "skew"),
        (K, np.diag([1, 1, -1, 1]), "neither scales nor mirrors"),
        (K, pt.transform(translate=(1, 2, 3)).T, "last row"),
    ],
)
def test_matrices_that_are_not_opencvs_are_refused(intrinsics, pose, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.Camera.from_opencv(intrinsics, pose, SIZE)


def test_a_scene_file_takes_opencvs_matrices(tmp_path):
    text = f"[[cameras]]\nintrinsics = {K.tolist()}\npose = {np.eye(4).tolist()}\nsize = {list(SIZE)}\nname = 'a'\n"
    (tmp_path / "a.toml").write_text(text)
    assert pt.load(tmp_path / "a.toml").cameras == (pt.Camera.from_opencv(K, np.eye(4), SIZE, name="a"),)


def test_a_panorama_that_looks_along_x_is_the_environment_map():
    sky = np.random.default_rng(0).uniform(1, 2, (8, 16, 3))
    camera = pt.Camera((0, 0, 0), (1, 0, 0), projection="equirectangular")
    image = pt.render(pt.Scene(environment=sky), camera=camera, size=(16, 8), spp=1, filter="center")
    assert image.rgb == pytest.approx(sky, rel=1e-4)
    with pytest.raises(pt.InputError, match="only the path tracer"):
        pt.rasterize(pt.Scene(environment=sky), camera=camera)


def test_a_panorama_measures_along_its_rays_and_turns_the_short_way():
    camera = pt.Camera((0, 0, 0), (1, 0, 0), projection="equirectangular")
    options = {"aovs": ["depth", "position", "motion"], "motion_camera": camera.replace(target=(0, 0, 1))}
    layers = pt.render(box_at((0, 0, 0)), camera=camera, size=(16, 8), spp=1, **options).aovs
    assert layers["depth"] == pytest.approx(np.linalg.norm(layers["position"], axis=2), rel=1e-5)
    assert layers["motion"] == pytest.approx(np.broadcast_to((-4, 0), (8, 16, 2)), abs=1e-4)


@pytest.mark.parametrize(
    ("words", "position", "target"),
    [
        (["--eye", "-1,2,3"], (-1, 2, 3), (5, 0, 0)),
        (["--eye", "1, 2, 3", "--look-at", "0,1,0"], (1, 2, 3), (0, 1, 0)),
        (["--orbit", "90,0,2"], (7, 0, 0), (5, 0, 0)),
        (["--orbit", "0,90,2", "--look-at", "0,0,0"], (0, 2, 0), (0, 0, 0)),
        (["--orbit", "180,0", "--fov", "90"], (5, 0, -1), (5, 0, 0)),  # the quad's corners just fit
    ],
)
def test_the_command_places_the_camera(capfd, tmp_path, words, position, target):
    pt.save(pt.Scene([place(QUAD, pt.CookTorrance(), translate=(5, 0, 0))]), tmp_path / "a.glb")
    ran = run(
        capfd, "render", tmp_path / "a.glb", "--size", "2x2", "--spp", 1, "-o", tmp_path / "a.exr", *words
    )
    assert ran.code == 0, ran.err
    camera = pt.read_image(tmp_path / "a.exr").metadata["camera"]
    assert [*camera["position"], *camera["target"]] == pytest.approx([*position, *target], abs=1e-6)
