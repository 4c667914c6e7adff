"""Each way to render reads, prepares, hashes and sweeps a scene once."""

import cProfile
import pstats

import pytest

import pathtracer as pt
from pathtracer.analysis.defaults import with_defaults
from pathtracer.analysis.digest import scene_hash
from pathtracer.analysis.sweep import swept
from pathtracer.batches import frames
from pathtracer.formats.load import load
from pathtracer.options.resolve import prepare
from tests.support.command import run

pytestmark = pytest.mark.usefixtures("device")
SCENE = """
environment = { radiance = 1 }
settings = { size = [4, 4], spp = 4 }
cameras = [{ position = [0, 0, 4] }, { position = [0, 1, 4] }]
objects = [{ shape = "box", material = { type = "lambert" }, motion = { velocity = [1, 0, 0] } }]
"""
STEPS = load, prepare, pt.Scene.with_origins, scene_hash


@pytest.fixture(autouse=True)
def _scenes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "a.toml", "b.toml":
        (tmp_path / name).write_text(SCENE)


def calls(work, functions=STEPS):
    """How often the work calls each function. It is done once before, so that no compiling is profiled."""
    work("warm")
    with cProfile.Profile() as profile:
        work("counted")
    counts = {(file, name): row[1] for (file, _, name), row in pstats.Stats(profile).stats.items()}
    return [counts.get((each.__code__.co_filename, each.__name__), 0) for each in functions]


@pytest.mark.parametrize(
    ("words", "count"),
    [
        ("render a.toml --env 0.5 -o {}.exr", 1),
        ("batch a.toml --cameras all --sweep seed=1,2 -o {}/#.exr", 1),
        ("batch a.toml --frames 0:2 --cameras all -o {}/#.exr", 3),
    ],
)
def test_a_command(capfd, words, count):
    def work(name):
        assert run(capfd, *words.format(name).split()).code == 0

    assert calls(work) == [count] * len(STEPS)


@pytest.mark.parametrize("time", [None, 1])
def test_a_render_in_python(time):
    assert calls(lambda _: pt.render("a.toml", time=time), [*STEPS, with_defaults]) == [1] * (len(STEPS) + 1)


@pytest.mark.parametrize(("kept_bytes", "loads"), [(2**30, 2), (-(2**40), 4)])
def test_a_batch_keeps_the_scenes_of_its_survey_while_there_is_memory(monkeypatch, kept_bytes, loads):
    def work(name):
        pt.batch("a.toml", [{}, {"seed": 1}, {"scene": "b.toml"}], f"{name}/#.exr")

    monkeypatch.setattr(frames, "_KEPT_BYTES", kept_bytes)
    assert calls(work, [load, prepare, scene_hash]) == [loads, loads, 2]


def test_a_blurred_batch_follows_its_motions_once():
    def work(name):
        pt.batch("a.toml", [{}, {"seed": 1}], f"{name}/#.exr", shutter=0.1)

    assert calls(work, [*STEPS, swept]) == [1] * (len(STEPS) + 1)
