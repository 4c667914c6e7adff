"""`compare` with a scene heeds its lens, its filter and its lamps, or says what it has set aside."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.comparison.ladder.compare_scene import compare_scene
from pathtracer.comparison.verdict.criteria import Criteria
from tests.support.scenes import QUAD, place

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning"),
]
PINHOLE = pt.Camera((0, 1, 4), fov=30, focus_distance=2)
LENS = PINHOLE.replace(lens_radius=0.5)
FLOOR = place(QUAD, pt.Lambert(0.6), translate=(0, -0.6, 0), rotate=(-90, 0, 0), scale=10)
SCENE = pt.Scene(
    [place(pt.shapes.sphere(32), pt.Lambert(0.6), scale=0.6), FLOOR],
    lights=[pt.DirectionalLight((-1, -2, -1), intensity=3)],
    cameras=[LENS],
)
DIRECT = {"max_bounces": 1, "shadows": False}


def frame(scene=SCENE, **options):
    return pt.render(
        scene, **{"size": (64, 48), "filter": "center", "spp": 256, "pilot": False} | options
    ).rgb


@pytest.mark.parametrize("options", [DIRECT, {}], ids=["direct", "all light"])
@pytest.mark.parametrize(
    ("camera", "note"), [(LENS, "with the depth of field"), (PINHOLE, "no depth of field")]
)
def test_a_frame_may_have_the_lens_or_not(options, camera, note):
    result = pt.compare(SCENE, frame(camera=camera, **options), **options)
    assert result.verdict == "pass" and note in str(result)


def test_a_frame_with_another_lens_fails():
    result = pt.compare(SCENE, frame(camera=LENS.replace(lens_radius=0.25), **DIRECT), **DIRECT)
    assert result.verdict == "fail" and "both with the scene's lens and without" in str(result)


def test_a_mistake_is_named_through_the_lens():
    (cause,) = pt.compare(SCENE, 1.2 * frame(**DIRECT), **DIRECT).causes
    assert (cause.kind, cause.parameters["gain"]) == ("gain", pytest.approx(1.2, rel=0.02))


@pytest.mark.parametrize(
    ("used", "note"), [("gaussian", "with the scene's"), ("center", "without the scene's")]
)
def test_a_frame_may_have_the_scenes_filter_or_not(used, note):
    scene = SCENE.replace(cameras=[PINHOLE], settings=pt.Settings(filter="gaussian"))
    result = pt.compare(scene, frame(scene, filter=used, **DIRECT), **DIRECT)
    assert result.verdict == "pass" and f"{note} filter 'gaussian'" in str(result)


@pytest.mark.parametrize("option", [{"clamp": 0.2}, {"filter": "gaussian"}], ids=str)
def test_an_option_is_not_dropped_in_direct_light(option):
    scene = SCENE.replace(cameras=[PINHOLE])
    assert pt.compare(scene, frame(scene, **option, **DIRECT), **option, **DIRECT).verdict == "pass"


def test_the_light_of_an_emissive_surface_is_expected():
    truth = pt.render("cornell-box", size=(48, 48), filter="center", spp=256, seed=1)
    assert pt.compare("cornell-box", truth).verdict != "fail"
    (cause,) = pt.compare("cornell-box", np.float32(1.5) * truth.rgb).causes
    assert (cause.kind, cause.parameters["gain"]) == ("gain", pytest.approx(1.5, rel=0.02))


def test_a_scene_alone_says_what_is_set_aside():
    scene = SCENE.replace(settings=pt.Settings(filter="tent", max_bounces=3))
    notes = " ".join(compare_scene(scene, Criteria(), size=(16, 12), spp=4).notes)
    assert all(words in notes for words in ("scene's lens", "3 bounces", "filter 'tent'"))
