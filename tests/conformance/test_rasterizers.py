"""A rasterizer is excused from light transport, and a path tracer with a fault is not."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.conformance import grade
from tests.conformance.drawing import CASES, drawn, save, verdicts

WALLS = ["form-factor-parallel", "form-factor-perpendicular", "emissive-strength", "emission-sides"]
ROOMS = ["bounces-1", "bounces-3", "bounces-unlimited"]
GLASS = ["glass-slab", "glass-absorption", "glass-refraction"]
TRANSPORT = [*WALLS, *ROOMS, *GLASS, "white-furnace"]
# A value is an even colour, or None for the right answer.
RASTERIZED = dict.fromkeys(WALLS, 0) | dict.fromkeys(ROOMS, 0.15) | dict.fromkeys(GLASS, 0.5)


def draw(folder, colors):
    for name, color in colors.items():
        save(folder, CASES[name], drawn(CASES[name]) if color is None else np.full((64, 64, 3), color))


@pytest.mark.parametrize("engine", [None, "three.js"])
def test_a_rasterizer_passes_whether_it_draws_those_scenes_or_leaves_some_out(tmp_path, engine):
    draw(tmp_path, {name: RASTERIZED[name] for name in [*WALLS, "bounces-1", "glass-slab"]})
    report = grade(tmp_path, TRANSPORT, engine=engine)
    assert report and set(verdicts(report).values()) == {"not-applicable"}
    assert verdicts(grade(tmp_path, ["glass-slab"], engine=engine)) == {"glass-slab": "not-applicable"}
    assert verdicts(grade(tmp_path, engine=engine))["shadow"] == "missing"


def test_the_letter_excuses_nothing(tmp_path):
    draw(tmp_path, RASTERIZED)
    assert set(verdicts(grade(tmp_path, RASTERIZED, engine="gltf")).values()) == {"fail"}


def test_with_no_such_frame_only_a_profile_tells_that_the_engine_is_a_rasterizer(tmp_path):
    draw(tmp_path, {"furnace": None})
    assert grade(tmp_path, ["furnace", *TRANSPORT], engine="babylon")
    report = grade(tmp_path, ["furnace", *TRANSPORT])
    assert report.verdict == "inconclusive" and "--engine" in str(report)


@pytest.mark.parametrize(
    ("colors", "failing"),
    [
        pytest.param(RASTERIZED | dict.fromkeys([*WALLS, "bounces-1"]), "bounces-3", id="no second bounce"),
        pytest.param(RASTERIZED | dict.fromkeys(WALLS), "bounces-1", id="no light in closed rooms"),
        pytest.param(dict.fromkeys(TRANSPORT) | {"emission-sides": 0}, "emission-sides", id="one dark lamp"),
        pytest.param(dict.fromkeys(TRANSPORT) | {"glass-slab": 0.5}, "glass-slab", id="wrong glass"),
        pytest.param(RASTERIZED | dict.fromkeys(GLASS), "bounces-3", id="traced glass and no emitters"),
        pytest.param(RASTERIZED | {"white-furnace": 0.05}, "white-furnace", id="a traced sky and no bounce"),
        pytest.param(dict.fromkeys(TRANSPORT, 0), "emission-sides", id="all black"),
        pytest.param(dict.fromkeys(WALLS, 0), "emission-sides", id="only black frames"),
        pytest.param({"bounces-1": 0.15}, "bounces-1", id="one frame"),
    ],
)
def test_a_tracer_with_a_fault_fails_even_when_one_scene_is_graded(tmp_path, colors, failing):
    draw(tmp_path, colors)
    assert verdicts(grade(tmp_path, [failing])) == {failing: "fail"}


def test_a_rasterizer_gets_its_pass_and_fails_on_pixels_that_are_not_finite(tmp_path):
    draw(tmp_path, {"white-furnace": None, "glass-slab": np.nan})
    report = grade(tmp_path, ["white-furnace", "glass-slab"], engine="filament")
    assert verdicts(report) == {"white-furnace": "pass", "glass-slab": "fail"}


def test_a_damaged_frame_matters_only_to_its_own_scene(tmp_path):
    draw(tmp_path, RASTERIZED)
    (tmp_path / "bounces-3.exr").write_text("text")
    assert grade(tmp_path, ["bounces-1"])
    with pytest.raises(pt.InputError, match="bounces-3"):
        grade(tmp_path)


def test_an_empty_folder_never_passes(tmp_path):
    with pytest.raises(pt.InputError, match="holds no frame"):
        grade(tmp_path, ["glass-slab"], engine="three.js")
