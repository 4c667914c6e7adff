"""The size of launches on a simulated GPU, whose clock advances with the paths that it is given."""

from types import SimpleNamespace

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.compute import backend, driver_quirks
from pathtracer.integrator.core.job import FINISHED
from pathtracer.integrator.host import launch, launcher, pilot
from pathtracer.raster.visibility import nearest as visibility

pytestmark = pytest.mark.usefixtures("device")
WATCHDOG_SECONDS = 2


@pytest.fixture
def simulate(monkeypatch):
    """`rate` is in paths a second, at a launch's pixels. Returns a list that gets the seconds of each launch."""

    def install(rate, overhead=0.002, traces=False):
        seconds, run = [], launch.launch

        def timed(scene, job, plan, first_pixel, budget, sums, *records):
            samples = sums.shape[2] if job["records_vertices"] else job["end_sample"] - job["first_sample"]
            rates = rate(first_pixel + np.arange(len(budget)))
            seconds.append(overhead + float((budget["paths"] / rates).sum() * samples))
            if traces:
                return run(scene, job, plan, first_pixel, budget, sums, *records)
            return np.zeros(FINISHED, np.int32)

        monkeypatch.setattr(backend, "on_gpu", lambda: True)
        for module in launcher, launch:
            monkeypatch.setattr(module, "launch", timed)
        for module in launcher, pilot:
            monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: sum(seconds)))
        return seconds

    return install


@pytest.mark.parametrize("spp", [1, 64, 1000])
def test_a_slow_gpu_stays_far_below_the_watchdog(simulate, spp):
    seconds = simulate(lambda _: 5e4)
    pt.render("cornell-box", size=(400 if spp < 1000 else 80,) * 2, spp=spp, pilot=False)
    assert max(seconds) < WATCHDOG_SECONDS / 3 < sum(seconds)


def test_so_does_its_pilot(simulate):
    seconds = simulate(lambda _: 5e4, traces=True)
    pt.render("cornell-box", size=(128, 128), crop=(0, 0, 1, 1), spp=17)
    assert max(seconds) < WATCHDOG_SECONDS / 3 < sum(seconds)


def test_pixels_that_cost_forty_times_as_much_as_those_before(simulate):
    seconds = simulate(lambda pixels: np.where(pixels < 400 * 300, 2e7, 5e5))
    pt.render("cornell-box", size=(400, 400), spp=256, pilot=False)
    assert max(seconds) < WATCHDOG_SECONDS / 2


@pytest.mark.parametrize(("rate", "overhead"), [(3e8, 0.002), (1e7, 0.05), (1e7, 0.25)])
def test_the_overhead_of_a_launch_does_not_take_over(simulate, rate, overhead):
    seconds = simulate(lambda _: rate, overhead)
    pt.render("cornell-box", size=(256, 256), spp=4096, pilot=False)
    assert len(seconds) * overhead < 0.7 * sum(seconds)


def test_the_pixels_do_not_depend_on_the_speed(simulate):
    options = {"size": (80, 80), "spp": 20}
    usual = pt.render("cornell-box", **options)
    simulate(lambda _: 1e4, traces=True)
    assert np.array_equal(pt.render("cornell-box", **options).rgb, usual.rgb)


@pytest.mark.parametrize(
    ("module", "kernel", "action"), [(launch, "add_samples", "render"), (visibility, "draw", "rasterize")]
)
def test_a_launch_that_does_not_finish_means_a_lost_device(monkeypatch, module, kernel, action):
    def lose_device(*_):
        monkeypatch.setattr(backend, "on_cpu", lambda: False)
        monkeypatch.setattr(driver_quirks, "_cuts_loops", False)

    monkeypatch.setattr(module, kernel, lose_device)
    with pytest.raises(pt.DeviceError, match="device was lost"):
        getattr(pt, action)("cornell-box", size=(4, 4))
