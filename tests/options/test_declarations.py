"""All that follows from an option's one declaration."""

import inspect
from typing import Annotated

import pytest

import pathtracer as pt
from pathtracer.batches.frames import check_keys
from pathtracer.film.provenance import PICTURE, SAMPLING
from pathtracer.options.declaration import Effect, Option
from pathtracer.options.path import BAKING, PathKeywords
from pathtracer.options.raster import RasterKeywords
from tests.support.command import run


@pytest.mark.parametrize(
    ("keywords", "method", "commands"),
    [
        (PathKeywords, pt.Renderer.render, ["render", "batch"]),
        (RasterKeywords, pt.Renderer.rasterize, ["raster"]),
    ],
)
def test_each_is_a_keyword_and_a_flag(keywords, method, commands, capfd):
    assert keywords.options().keys() == keywords.model_fields.keys()
    parameters = inspect.signature(method).parameters
    helps = [run(capfd, command, "--help").out for command in commands]
    for name, option in keywords.options().items():
        assert parameters[name].default == keywords.model_fields[name].default
        assert all(f"  {option.flag_for(name)} " in text for text in helps)


def test_each_can_be_swept():
    check_keys(dict.fromkeys(PathKeywords.options()))
    with pytest.raises(pt.InputError, match="unknown key 'progress'"):
        check_keys({"progress": None})


def test_bake_has_those_that_it_lists():
    assert inspect.signature(pt.bake).parameters.keys() & PathKeywords.options().keys() == {*BAKING, "size"}


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("action", [pt.render, pt.rasterize])
def test_an_unknown_keyword_is_a_type_error(action):
    with pytest.raises(TypeError, match="unexpected keyword argument 'clip_filter'"):
        action("cornell-box", clip_filter=True)


def test_an_option_that_says_nothing_of_its_effect_counts_as_a_bias():
    class Extended(PathKeywords):
        clamp: Annotated[float | None, Option("V", "The most that a path adds.")] = None

    assert "clamp" in Extended.having(Effect.BIAS)
    assert Extended.biases({"clamp": 10, "max_bounces": 2, "seed": 5, "integrator": "naive"}) == [
        "its paths end after max_bounces=2",
        "it has clamp=10",
    ]
    assert Extended.biases({}) == Extended.biases({"clamp": None, "shadows": True}) == []


def test_what_keeps_renders_from_being_joined():
    assert set(PICTURE) == {
        "scene_hash", "camera", "size", "crop", "filter", "clip_filter", "transparent", "max_bounces", "shadows",
        "integrator", "strategy", "ao_radius", "smooth_terminator", "shutter", "transparent_glass", "clamp",
    }  # fmt: skip
    assert set(SAMPLING) == {"seed", "first_sample", "sampler", "pilot"}
