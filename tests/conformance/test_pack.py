"""The renderer against the pack, and the exported pack as another engine would use it."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer import conformance
from pathtracer.conformance import checking
from pathtracer.conformance.pack import all_cases

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("error::pathtracer.PathtracerWarning"),
]
CASES = all_cases()


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    conformance.export(folder)
    return folder


def graded(pack, name, frames, alter=lambda scene: scene, **options):
    """Of a frame made from the exported files alone."""
    description = json.loads((pack / f"{name}.json").read_text())
    sky = description["environment"]
    scene = pt.load(pack / description["model"]).replace(environment=sky["color"] or pack / sky["map"])
    options = {"size": description["size"], "max_bounces": description["max_bounces"], "spp": 64} | options
    pt.render(alter(scene), **options).save(frames / f"{name}.exr")
    return conformance.grade(frames, [name]).scenes[0]


@pytest.mark.parametrize("name", CASES)
def test_the_renderer_conforms(name):
    report = conformance.check([name])
    assert report, str(report)


@pytest.mark.parametrize("name", CASES)
def test_the_exported_scene_has_the_same_answer_under_a_wide_filter(pack, name, tmp_path):
    result = graded(pack, name, tmp_path, filter="gaussian")
    assert result.verdict in ("pass", "inconclusive"), str(result)
    for region in result.regions:
        assert max(region["allowed"]) < 0.15 * max(region["expected"]) + 0.01, (
            "too noisy for this test to fail"
        )


def flip_green(scene):
    (item,) = scene.objects
    image = item.material.normal_map.image ^ np.uint8([0, 255, 0])
    return scene.replace(objects=[item.replace(material=item.material.replace(normal_map=pt.Texture(image)))])


def turn_sky(scene):
    return scene.replace(environment=scene.environment.replace(rotation=-90))


def lose_range(scene):
    return scene.replace(lights=[scene.lights[0].replace(range=None)])


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("normal-map", {"alter": flip_green}, "Green is flipped."),
        ("environment-orientation", {"alter": turn_sky}, "The map's centre is at +Z, not +X."),
        ("environment-lighting", {"alter": turn_sky}, "The map's centre is at +Z, not +X."),
        ("point-range", {"alter": lose_range}, "`range` is ignored."),
        ("bounces-1", {"max_bounces": 2}, "There is one bounce too many."),
        ("shadow", {"shadows": False}, "There is no shadow."),
    ],
)
def test_an_engine_with_a_mistake_fails_with_its_cause(pack, tmp_path, name, options, cause):
    result = graded(pack, name, tmp_path, **options)
    assert (result.verdict, result.causes[0].description) == ("fail", cause)


def test_the_check_sees_a_bias_of_one_percent(monkeypatch):
    case = CASES["form-factor-perpendicular"]
    wall, lamp = case.scene.objects
    brighter = case.scene.replace(objects=[wall, lamp.replace(material=lamp.material.replace(emission=1.01))])
    monkeypatch.setitem(CASES, case.name, type(case)(**vars(case) | {"scene": brighter}))
    assert conformance.check([case.name]).verdict == "fail"


def test_the_check_does_not_pass_what_noise_hides(monkeypatch):
    monkeypatch.setattr(checking, "_SAMPLE_COUNTS", (32,))
    assert conformance.check(["bounces-unlimited"]).verdict == "inconclusive"


def test_the_manual_lists_every_scene():
    manual = (Path(__file__).parents[2] / "docs" / "testing.md").read_text(encoding="utf-8")
    listed = manual.partition("## The scenes")[2].partition("\n## ")[0]
    assert set(re.findall(r"`([\w-]+)`", listed)) >= CASES.keys()
    assert f"{len(CASES)} small scenes" in manual
