"""A hash that a release stored is recognised for its own scene, and for no other."""

import json
import warnings
from pathlib import Path

import pytest

import pathtracer as pt
from pathtracer.migration import hashes
from pathtracer.migration.hashes import is_released_hash, is_released_key
from pathtracer.options.resolve import resolve_options
from pathtracer.rendering.prepared import PreparedScene
from tests.migration.stored_scenes import CAMERA, COMB, SCENES, Tinted, obj, placed

# Release 1485aed gave these for the scenes in `stored_scenes`.
STORED = json.loads((Path(__file__).parents[1] / "released/1485aed/hashes.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning")


def options_for(name, scene, **changes):
    given = {"camera": CAMERA, "size": (4, 4), "spp": 4} | SCENES[name][1] | changes
    displace = given.pop("displace", 0)
    return resolve_options(scene, given), displace


def matches(name, scene, **changes):
    """Whether the release's image and its frame are each taken to be of this scene."""
    inputs = scene, *options_for(name, scene, **changes)
    return (
        is_released_hash(STORED[name]["scene_hash"], *inputs),
        is_released_key(STORED[name]["key"], *inputs, (0.0, "none", 0.0)),
    )


@pytest.mark.parametrize("name", SCENES)
def test_a_scene_is_recognised_and_a_changed_one_is_not(name, tmp_path):
    scene = SCENES[name][0](tmp_path)
    assert PreparedScene(scene).scene_hash(options_for(name, scene)[0]) != STORED[name]["scene_hash"]
    assert matches(name, scene) == (True, True)
    assert matches(name, scene, seed=1) == (True, False)
    moved = scene.objects[0].replace(transform=pt.transform(translate=(1e-6, 0, 0)))
    assert matches(name, scene.replace(objects=[moved])) == (False, False)


def test_it_is_the_loaded_polygon_that_counts_and_not_its_file(tmp_path):
    changed = pt.load(obj(tmp_path, [COMB[0], (2, 3.001), *COMB[2:]]))
    assert matches("bare model", pt.load(obj(tmp_path))) == (True, True)
    assert matches("bare model", changed) == (False, False)


def test_a_model_whose_file_is_gone_is_not_recognised(tmp_path):
    scene = pt.load(obj(tmp_path))
    (tmp_path / "a.obj").unlink()
    assert matches("bare model", scene) == (False, False)


@pytest.mark.parametrize(
    ("name", "caveat"), [("ply", "other triangles"), ("own bsdf", "no other value"), ("tiles", None)]
)
def test_what_a_match_cannot_promise_is_said(name, caveat, tmp_path):
    scene = SCENES[name][0](tmp_path)
    with warnings.catch_warnings(record=True, action="always") as caught:
        matches(name, scene)
    assert [caveat in str(each.message) for each in caught] == ([True, True] if caveat else [])


def test_a_changed_constant_of_a_bsdf_is_not_recognised(tmp_path, monkeypatch):
    monkeypatch.setattr(Tinted, "GAIN", 0.25)
    assert matches("own bsdf", SCENES["own bsdf"][0](tmp_path)) == (False, False)


def test_an_image_is_not_recognised_if_more_is_blurred_than_the_release_blurred(tmp_path, monkeypatch):
    def blurring_more(*given, swept=hashes.swept):
        vars(moving := swept(*given))["hash"] = "with the keys of something else"
        return moving

    monkeypatch.setattr(hashes, "swept", blurring_more)
    assert not matches("moving", placed(obj(tmp_path), motion=pt.Motion(velocity=(1, 0, 0))))[0]
