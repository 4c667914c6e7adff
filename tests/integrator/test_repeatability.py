"""The same version, device, scene and seed give the same pixels."""

import subprocess
import sys

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.integrator.host import launcher
from tests.support.scenes import QUAD, glow, place, probe, same

pytestmark = pytest.mark.usefixtures("device")


@pytest.fixture(scope="module")
def box(device):
    with pt.Renderer("cornell-box") as renderer:
        yield renderer


def test_threads_and_processes(tmp_path):
    images = []
    for run, threads in enumerate([1, 3, 3]):
        path = tmp_path / f"{run}.exr"
        options = ["--size", "40x40", "--spp", "40", "--device", "cpu", "--threads", str(threads), "-o", path]
        subprocess.run([sys.executable, "-m", "pathtracer", "render", "cornell-box", *options], check=True)
        images.append(path.read_bytes())
    assert images[0] == images[1] == images[2]


def test_crop(box):
    whole, part = (
        box.render(size=(24, 16), spp=300, filter="tent", crop=crop) for crop in (None, (5, 3, 9, 1))
    )
    assert part.rgb.shape == (1, 9, 3)
    assert same(part, pt.Image(whole.rgb[3:4, 5:14], whole.alpha[3:4, 5:14], whole.stderr[3:4, 5:14]))


@pytest.mark.parametrize("first_sample", [0, 250])
def test_batch_size(box, monkeypatch, first_sample):
    options = {"size": (6, 6), "spp": 1100, "first_sample": first_sample}
    usual = box.render(**options)
    monkeypatch.setattr(launcher, "_MAX_TASKS", 4)
    assert same(usual, box.render(**options))


def test_stopping_within_a_block_and_going_on(box, monkeypatch):
    """A driver that cuts long threads short makes the launcher take a few samples at a time."""
    usual, run = box.render(size=(6, 6), spp=700), launcher.launch

    def cut_short(scene, job, *rest):
        return run(scene, job, *rest) if job["end_sample"] - job["first_sample"] <= 20 else None

    monkeypatch.setattr(launcher, "launch", cut_short)
    assert same(usual, box.render(size=(6, 6), spp=700))


def test_sample_ranges_join_to_the_whole(box):
    whole, head, tail = (
        box.render(size=(8, 8), spp=n, first_sample=i) for i, n in ((0, 100), (0, 37), (37, 63))
    )
    assert (37 * head.rgb + 63 * tail.rgb) / 100 == pytest.approx(whole.rgb, rel=1e-5)


def test_seeds_are_independent(box):
    images = [
        box.render(size=(64, 64), spp=16, seed=seed).rgb[8:-8, 8:-8, 1] for seed in (0, 1, 2**32, 2**32 + 1)
    ]
    first, second = np.sign(images[0] - images[1]).ravel(), np.sign(images[2] - images[3]).ravel()
    assert (first != 0).mean() > 0.99
    assert abs(np.mean(first * second)) < 4.5 / np.sqrt(first.size)
    assert abs(np.mean(first[1:] * first[:-1])) < 4.5 / np.sqrt(first.size)


def test_an_emitter_of_many_unequal_triangles():
    rng = np.random.default_rng(0)
    corners = (
        rng.normal(size=(100_000, 1, 3)) + rng.normal(size=(100_000, 3, 3)) * rng.random((100_000, 1, 1)) / 50
    )
    cloud = pt.Mesh(corners.reshape(-1, 3), np.arange(300_000).reshape(-1, 3))
    scene = pt.Scene(
        [place(QUAD, pt.Lambert(1)), place(cloud, glow(1), translate=(0, 0, 6))], cameras=[probe()]
    )
    first, *others = (pt.render(scene, size=(8, 8), spp=16) for _ in range(4))
    assert first.rgb.all()
    assert all(same(first, other) for other in others)


def test_stderr_is_the_spread_between_seeds(box):
    """Unequal replicates too. The ratio of two variance estimates, pooled over 1,024 pixels."""
    for spp in (5, 40, 256):
        images = [
            box.render(size=(64, 64), crop=(16, 24, 32, 32), spp=spp, seed=seed, max_bounces=1)
            for seed in range(12)
        ]
        spread = np.var([image.rgb for image in images], axis=0, ddof=1).sum()
        assert np.mean([image.stderr**2 for image in images], axis=0).sum() == pytest.approx(spread, rel=0.2)
    assert np.isinf(box.render(size=(2, 2), spp=1).stderr).all()
