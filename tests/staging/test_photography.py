"""Lenses, cameras' matrices, lamps, the clamp, pictures and previews."""

import numpy as np
import pytest
from PIL import Image as Picture

import pathtracer as pt
from pathtracer.film.tonemap import TONEMAPS
from pathtracer.options.path import Options
from tests.conftest import installed
from tests.support.command import run
from tests.support.scenes import BOX, QUAD, assert_mean, glow, place, probe, same, small, wall

pytestmark = pytest.mark.exact_kernels


def test_a_lens_in_millimetres():
    camera = pt.Camera((0, 0, 1), focal_length=50, f_stop=2, sensor_size=(36, 24))
    assert (camera.fov, camera.lens_radius, camera.aspect) == pytest.approx((26.9915, 0.0125, 1.5), abs=1e-4)
    longer = camera.replace(focal_length=100)
    assert (longer.fov, longer.lens_radius) == pytest.approx((13.6855, 0.025), abs=1e-4)
    assert camera.replace(fov=90).lens_radius == pytest.approx(0.003)
    assert camera.replace(lens_radius=0).replace(position=(0, 0, 2)).lens_radius == 0
    assert pt.Camera(**camera.model_dump(mode="json")).fov == camera.fov
    with pytest.raises(pt.InputError, match="fov: follows from focal_length"):
        pt.Camera((0, 0, 1), focal_length=50, fov=45)
    with pytest.raises(pt.InputError, match="f_stop"):
        camera.replace(f_stop=0)


def test_focus_on_an_object(device, tmp_path, capfd):
    (tmp_path / "s.toml").write_text("""environment.radiance = 1
        cameras = [{ position = [0, 0, 5], focus_distance = 1 }]
        objects = [{ shape = "box", name = "cup", translate = [1, 0, 2] }]""")
    command = [
        "render",
        tmp_path / "s.toml",
        "--size",
        "4x4",
        "--spp",
        1,
        "-o",
        tmp_path / "a.exr",
        "--f-stop",
        2,
    ]
    assert run(capfd, *command, "--focal-length", 80, "--focus-on", "cup").code == 0
    camera = pt.read_image(tmp_path / "a.exr").metadata["camera"]
    assert (camera["focus_distance"], camera["lens_radius"]) == pytest.approx((3, 0.02))
    assert "did you mean 'cup'" in run(capfd, *command, "--focus-on", "cap").err


@pytest.mark.parametrize("fields", [{"far": 9}, {}, {"projection": "orthographic", "far": 9}])
def test_the_matrices_put_a_point_where_it_is_rendered(device, fields):
    camera, size = pt.Camera((1, 2, 3), shift=(0.1, -0.2), pixel_aspect=1.2, near=0.5, **fields), (12, 8)
    layers = small(
        pt.Scene([place(BOX, glow(1), scale=3)]), 1, size, camera=camera, aovs=["position", "depth"]
    ).aovs
    point = np.append(layers["position"][2, 9], 1)
    viewed, projection = camera.view_matrix() @ point, camera.projection_matrix(size)

    def divided(vector):
        return vector[:-1] / vector[-1]

    assert -viewed[2] == pytest.approx(layers["depth"][2, 9]) == (camera.view_matrix("opencv") @ point)[2]
    assert (divided(projection @ viewed)[:2] + 1) / 2 * size == pytest.approx((9.5, 5.5), abs=1e-4)
    ends = [divided(projection @ (0, 0, -depth, 1))[2] for depth in (0.5, camera.far or 1e12)]
    assert ends == pytest.approx([-1, 1])
    if camera.projection == "perspective":
        assert divided(camera.projection_matrix(size, "opencv") @ point) == pytest.approx((9, 2), abs=1e-4)
        assert divided(camera.intrinsic_matrix(size, "opengl") @ viewed[:3]) == pytest.approx(
            (9.5, 5.5), abs=1e-4
        )
    with pytest.raises(pt.InputError, match="convention"):
        camera.view_matrix("directx")


def test_bounds_are_those_of_the_vertices():
    scene = pt.Scene([place(pt.shapes.sphere(), None, rotate=(0, 45, 0), translate=(1, 2, 3))])
    assert scene.bounds == pytest.approx(np.array([(0, 1, 2), (2, 3, 4)]))
    assert not pt.Scene().bounds.any()


@pytest.mark.parametrize("position", [(0, 0, 2), (0, 2, 0.001), (1, 1, 1)])
def test_look_at_turns_the_front_to_the_target(position):
    matrix = pt.look_at(position, (0, 0, 0.001))
    way = np.subtract((0, 0, 0.001), position)
    assert matrix @ (0, 0, np.linalg.norm(way), 1) == pytest.approx((0, 0, 0.001, 1))
    assert np.linalg.det(matrix) == pytest.approx(1) and matrix[1, 1] >= 0


def test_a_small_area_light_is_as_bright_as_a_point_light_and_is_not_seen(device):
    lamp = pt.area_light((0, 0, 2), size=(0.02, 0.01), intensity=4, color=(1, 0.5, 0.25))
    image = small(wall(pt.Lambert(1), others=[lamp], camera=probe(distance=5)))
    assert_mean(image, np.divide((1, 0.5, 0.25), np.pi), rounding=1e-3)


def test_the_clamp_keeps_the_hue_and_is_recorded(device):
    scene = pt.Scene([place(QUAD, glow((8, 4, 2)), translate=(0.5, 0, 0))], environment=1, cameras=[probe()])
    image = small(scene, spp=4, clamp=2)
    assert (image.rgb[:, 4:] == (2, 1, 0.5)).all() and (image.rgb[:, :4] == 1).all()
    assert Options.biases(image.metadata) == ["its samples are clamped at 2"]


def test_agx_keeps_grey_and_takes_bright_colours_to_white():
    """Its curve takes middle grey to a half, before the display's power of 2.2."""
    greys = TONEMAPS["agx"](np.geomspace(1e-3, 16, 30)[:, None] * np.ones(3))
    assert np.ptp(greys, axis=1).max() < 1e-3 and (np.diff(greys[:, 1]) > 0).all()
    assert TONEMAPS["agx"](np.full(3, 0.18)) ** (1 / 2.2) == pytest.approx(0.5, abs=5e-3)
    assert TONEMAPS["agx"](np.array([500.0, 0, 0])).min() > 0.9


def test_automatic_exposure_meters_what_is_covered(tmp_path):
    rgb, alpha = np.zeros((20, 20, 3), np.float32), np.zeros((20, 20), np.float32)
    rgb[:5], rgb[5:10], rgb[0, 0], alpha[:10] = 100, 400, 1e9, 1
    pt.Image(rgb, alpha).save(tmp_path / "a.png", exposure="auto")
    assert pt.read_image(tmp_path / "a.png").rgb[[2, 7], 5, 0] == pytest.approx([0.09, 0.36], rel=0.03)


def test_a_jpeg_lies_over_white_and_keeps_its_label(tmp_path):
    alpha = np.repeat(np.float32([1, 0]), 16 * 8).reshape(16, 16)
    pt.Image(np.dstack([alpha / 4] * 3), alpha, metadata={"denoised": True}).save(tmp_path / "a.JPG")
    assert np.asarray(Picture.open(tmp_path / "a.JPG"))[[2, 13], 8, 0] == pytest.approx([137, 255], abs=1)
    assert pt.read_image(tmp_path / "a.JPG").metadata["denoised"]


def test_a_preview_sharpens_and_changes_no_pixel(device, monkeypatch, tmp_path):
    monkeypatch.setattr("pathtracer.util.timing.CheckpointTimer.is_due", True)
    monkeypatch.setattr("pathtracer.rendering.scheduler._QUICK_PASS_SECONDS", 0)
    scene, shown = (
        wall(pt.Lambert(0.5), environment=1, others=[place(BOX, pt.Lambert(0.5), translate=(1, 0, 0))]),
        [],
    )
    image = small(scene, preview=shown.append)
    assert same(image, small(scene, preview=tmp_path / "a.png")) and shown[-1] is image
    counts = [each.metadata["spp"] for each in shown]
    assert counts == sorted(counts) and len(set(counts)) > 3
    assert pt.read_image(tmp_path / "a.png").rgb == pytest.approx(image.rgb, abs=0.01)
    with pytest.raises(pt.InputError, match="should end in"):
        small(scene, preview="a.txt")


def test_a_notebook_gets_one_display_that_is_updated(device, monkeypatch):
    monkeypatch.setattr("pathtracer.rendering.scheduler._QUICK_PASS_SECONDS", 0)
    shell, calls = installed("IPython").InteractiveShell.instance(), []
    monkeypatch.setattr(shell.display_pub, "publish", lambda **call: calls.append(call))
    small(wall(pt.Lambert(0.5), environment=1), preview=True)
    assert [call.get("update", False) for call in calls] == [False] + [True] * (len(calls) - 1) and len(
        calls
    ) > 1
    assert len({call["transient"]["display_id"] for call in calls}) == 1 and "image/png" in calls[-1]["data"]


def test_the_helpers_in_toml(tmp_path):
    (tmp_path / "s.toml").write_text("""
        lights = [{ type = "area", position = [0, 0, 2], size = [2, 1], intensity = 6 }]
        objects = [{ shape = "quad", translate = [1, 0, 0], look_at = [5, 0, 0], scale = 2 }]""")
    quad, lamp = pt.load(tmp_path / "s.toml").objects
    assert quad.transform == pytest.approx(pt.transform(translate=(1, 0, 0), rotate=(0, 90, 0), scale=2))
    assert lamp.transform == pytest.approx(
        pt.transform(translate=(0, 0, 2), rotate=(0, 180, 0), scale=(2, 1, 1))
    )
    assert lamp.material.emission == (3, 3, 3)
