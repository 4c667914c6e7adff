"""The studio's framing, lights, defaults and turntable."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.batches.frames import FrameBuilder
from pathtracer.options.resolve import prepare, resolve_options
from pathtracer.staging import Stage
from tests.support.command import run
from tests.support.scenes import BOX, place

pytestmark = pytest.mark.filterwarnings("error::pathtracer.PathtracerWarning")
RELEASED = Path(__file__).parents[1] / "cases" / "released-studio"
MATTE = pt.CookTorrance(0.8, metallic=0, roughness=1)
CHROME = pt.CookTorrance(1, metallic=1, roughness=0)


def staged(scene, **stage):
    return prepare(scene, None, False, Stage(**stage))


def seen_by(camera, points):
    """Returns the points in the camera's own frame."""
    return np.c_[points, np.ones(len(points))] @ camera.view_matrix().T[:, :3]


@pytest.mark.parametrize("size", [(64, 64), (40, 80)])
def test_the_frame_holds_the_shadow_of_the_brightest_light(size):
    scene = staged(pt.Scene([place(BOX, MATTE, scale=(0.3, 2, 0.3))]), studio=True)
    radiance = scene.environment.radiance[..., 0]
    row, column = np.unravel_index(radiance.argmax(), radiance.shape)
    down, around = np.pi * (row + 0.5) / len(radiance), np.pi * ((column + 0.5) / len(radiance) - 1)
    light = np.array([np.sin(down) * np.cos(around), np.cos(down), np.sin(down) * np.sin(around)])
    tip = np.array([0, 1, 0]) - 2 * light / light[1]
    x, y, z = resolve_options(scene, {"size": size}).camera.projection_matrix(size, "opencv") @ (*tip, 1)
    assert 0 < x / z < size[0] - 1 and 0 < y / z < size[1] - 1


def test_only_a_studio_smooths_the_terminator_unasked():
    scene = pt.Scene([pt.Object(BOX)])
    assert resolve_options(staged(scene, studio=True), {}).smooth_terminator
    assert not resolve_options(staged(scene, studio=True), {"smooth_terminator": False}).smooth_terminator
    assert not resolve_options(staged(scene, ground=True, backdrop=1), {}).smooth_terminator


def test_a_coarse_ball_shows_no_facets_and_no_warning_is_given(device):
    light = np.array([0.8, 0.1, 0.3]) / np.sqrt(0.74)
    scene = pt.Scene(
        [pt.Object(pt.shapes.sphere(12), pt.Lambert(1))],
        lights=[pt.DirectionalLight(-light, intensity=np.pi)],
    )
    view = {"size": (48, 48), "spp": 1, "filter": "center", "max_bounces": 1, "pilot": False}
    image = pt.render(scene, studio=True, env=np.zeros((2, 4, 3)), aovs=["normal", "object_id"], **view)
    errors = np.abs(image.rgb[..., 0] - np.maximum(image.aovs["normal"] @ light, 0))
    assert np.quantile(errors[image.aovs["object_id"] == 1], 0.98) < 1e-3


def test_upright_chrome_shows_dark_and_light_bands(device):
    scene = pt.Scene([place(pt.shapes.cylinder(32), CHROME, scale=(0.4, 1, 0.4))])
    view = {
        "size": (64, 64),
        "spp": 64,
        "filter": "center",
        "pilot": False,
        "aovs": ["position", "object_id"],
    }
    image = pt.render(scene, studio=True, **view)
    height = image.aovs["position"][..., 1]
    side = image.rgb[(image.aovs["object_id"] == 1) & (height > 0) & (height < 0.9), 0]
    assert (side < 0.05).mean() > 0.15 and (side > 0.4).mean() > 0.1


def test_a_turntable_s_frame_is_that_of_the_turned_model(device, tmp_path, capfd):
    scene = """cameras = [{{ position = [0, 1, 4] }}]
        lights = [{{ type = "point", position = [2, 2, 2], intensity = 4 }}]
        objects = [{{ shape = "box", scale = [1, 1, 0.3], rotate = [0, {}, 0] }}]"""
    (tmp_path / "still.toml").write_text(scene.format(0))
    (tmp_path / "turned.toml").write_text(scene.format(-120))
    flags = "--studio --size 16x16 --spp 256 --no-pilot".split()
    ran = run(
        capfd, "batch", tmp_path / "still.toml", "--turntable", 3, *flags, "-o", tmp_path / "#.exr", "--json"
    )
    for name, view in ("turned", []), ("still", ["--eye", "3.4641,1,-2"]):
        output = tmp_path / f"{name}.exr"
        assert run(capfd, "render", tmp_path / f"{name}.toml", *flags, *view, "-o", output).code == 0
    frame, turned, orbited = (pt.read_image(tmp_path / f"{name}.exr").rgb for name in (1, "turned", "still"))
    assert np.abs(frame - turned).mean() < 0.004 and np.abs(orbited - turned).mean() > 0.012
    # The pose is in the model's frame, as a dataset needs.
    eye = np.linalg.inv(ran.json["frames"][1]["pose"])[:3, 3]
    assert eye == pytest.approx((4 * np.sin(np.radians(120)), 1, -2))


def test_the_model_and_its_bulb_go_on_turning_while_the_shutter_is_open():
    bulb, lamp = pt.PointLight((0.2, 0, 0)), pt.PointLight((3, 0, 0), motion=pt.Motion(velocity=(1, 0, 0)))
    parts = [pt.Object(BOX), pt.Object(BOX, motion=pt.Motion(velocity=(1, 0, 0)))]
    scene = pt.Scene(parts, lights=[bulb, lamp], cameras=[pt.Camera((0, 0, 5))])
    scene, options = FrameBuilder(scene, False, Stage(studio=True), 24).build(
        {"turn": {"degrees": 30, "speed": 60}}
    )
    later, camera = scene.at(0.4).at(0.6), options["camera"].at(1)  # A quarter turn takes +X to -Z.
    points = [(item.transform @ (0.5, 0, 0, 1))[:3] for item in later.objects[:2]]
    points += [light.position for light in later.lights]
    expected = [(0, 0, -5.5), (0, 0, -6.5), (0, 0, -5.2), (4, 0, -5)]
    assert seen_by(camera, points) == pytest.approx(np.array(expected), abs=1e-9)


@pytest.mark.parametrize("turn", ["half", np.nan, {"degrees": 1, "sped": 2}])
def test_a_bad_turn_is_refused(turn):
    with pytest.raises(pt.InputError, match="turn: "):
        FrameBuilder(pt.Scene([pt.Object(BOX)]), False, Stage(), 24).build({"turn": turn})


def test_a_released_shot_is_refused_with_the_flags_that_resume_and_merge_it(device, tmp_path, capfd):
    old = shutil.copy(RELEASED / "shot.exr", tmp_path)
    command = "render", RELEASED / "scene.toml", "--size", "12x12", "--no-pilot"
    refused = run(capfd, *command, "--studio", "--resume", "--spp", 32, "-o", old)
    assert refused.code == 2 and "the lights of --studio changed" in refused.err
    flags = refused.err.split("`")[1].split()
    resumed = run(capfd, *command, *flags, "--resume", "--spp", 32, "-o", old, "--json")
    assert (resumed.code, resumed.json["samples_rendered"]) == (0, 16)
    for name, staging in ("same.exr", flags), ("new.exr", ["--studio"]):
        assert run(capfd, *command, *staging, "--seed", 1, "--spp", 16, "-o", tmp_path / name).code == 0
    with pytest.warns(pt.PathtracerWarning, match="grey shadow"):
        assert pt.merge([RELEASED / "shot.exr", tmp_path / "same.exr"]).metadata["spp"] == 32
    with pytest.raises(pt.InputError, match="the lights of --studio changed"):
        pt.merge([RELEASED / "shot.exr", tmp_path / "new.exr"])
