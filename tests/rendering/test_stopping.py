import numpy as np
import pytest

import pathtracer as pt
from pathtracer.film import store
from pathtracer.integrator.host.launcher import Launcher
from pathtracer.rendering import scheduler, session
from tests.support.command import run
from tests.support.scenes import probe

SIZE = (16, 16)


@pytest.fixture(scope="module")
def box(device):
    with pt.Renderer("cornell-box") as renderer:
        yield renderer


@pytest.fixture
def clock(monkeypatch):
    """Stands in for time: a sample of every pixel takes one second."""
    now, advance = [0.0], Launcher.advance

    def timed(launcher, film, goal, gained):
        now[0] += goal - film.samples.mean()
        advance(launcher, film, goal, gained)

    monkeypatch.setattr(Launcher, "advance", timed)
    for module in scheduler, session:
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])


def assert_reproduced(box, image, **options):
    again = box.render(size=SIZE, spp=image.metadata["spp"], **options)
    assert (again.rgb.tobytes(), again.stderr.tobytes()) == (image.rgb.tobytes(), image.stderr.tobytes())


@pytest.mark.parametrize("target", [0.06, 0.025])
def test_the_target_is_the_true_error_and_is_not_far_overshot(box, target):
    image, truth = box.render(size=SIZE, target_error=target), box.render(size=SIZE, spp=16384, seed=1).rgb
    assert image.metadata["stopped_by"] == "target_error"
    assert 0.85 * target < image.metadata["relative_error"] <= target
    assert np.sqrt(np.mean(((image.rgb - truth) / (truth + 0.01)) ** 2)) == pytest.approx(target, rel=0.25)
    assert_reproduced(box, image)


@pytest.mark.parametrize("limit", [0.1, 7, 100, 1234])
def test_the_time_is_used_and_not_overrun(box, clock, limit, monkeypatch):
    monkeypatch.setattr(store, "_MOST_IN_MEMORY", 1000)
    shown = []
    image = box.render(size=SIZE, time_limit=limit, first_sample=250, progress=shown.append)
    assert image.metadata["stopped_by"] == "time_limit"
    assert 0.95 * limit - 1 <= image.metadata["spp"] <= max(limit, 1)
    assert shown == sorted(shown)
    assert (shown[0], shown[-1]) == (0, 1)
    assert_reproduced(box, image, first_sample=250)


@pytest.mark.parametrize(("cap", "stop"), [({"spp": 100}, "spp"), ({"time_limit": 100}, "time_limit")])
def test_a_target_that_is_missed_is_reported(box, clock, cap, stop):
    with pytest.warns(pt.PathtracerWarning, match=r"before the target of 0\.001"):
        image = box.render(size=SIZE, target_error=0.001, **cap)
    assert image.metadata["stopped_by"] == stop
    assert image.metadata["relative_error"] > 0.001


def test_a_few_samples_without_noise_are_not_trusted(device):
    image = pt.render(pt.Scene(environment=1), camera=probe(), size=(2, 2), target_error=0.5)
    assert (image.metadata["spp"], image.metadata["relative_error"]) == (64, 0)


def test_the_command(device, capfd, tmp_path):
    words = ["render", "cornell-box", "--size", "8x8", "-o", tmp_path / "a.exr", "--json"]
    summary = run(capfd, *words, "--target-error", 0.03).json
    assert (
        summary["spp"]
        == summary["samples_rendered"]
        == pt.read_image(tmp_path / "a.exr").metadata["spp"]
        > 256
    )
    assert summary["relative_error"] <= 0.03
    for option in ("--target-error", "--time-limit"):
        assert {run(capfd, *words, option, value).code for value in ("0", "nan", "-1")} == {2}


@pytest.mark.parametrize("catchers", [0, 1])
def test_a_black_image_does_not_meet_its_target_in_silence(device, catchers):
    floor = pt.Object(pt.shapes.quad(), pt.Lambert(0.5), shadow_catcher=True)
    with pytest.warns(pt.PathtracerWarning, match="no sample found any light"):
        pt.render(pt.Scene([floor] * catchers, environment=0), camera=probe(), size=(2, 2), target_error=0.1)


def test_numpy_numbers_and_generators_are_options_too(box):
    image = box.render(
        size=SIZE, first_sample=np.int64(4), target_error=np.float32(0.9), aovs=iter(["depth"])
    )
    assert (image.metadata["first_sample"], list(image.aovs)) == (4, ["depth"])
