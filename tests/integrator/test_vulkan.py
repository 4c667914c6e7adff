"""The same kernels on Vulkan, against the CPU. Each render is a process of its own, as a process has one device."""

import os

import numpy as np
import pytest
from scipy import stats

import pathtracer as pt
from tests.support.command import run_process
from tests.support.scenes import FALSE_ALARM, assert_mean

pytestmark = pytest.mark.usefixtures("device", "vulkan")

EVERYTHING = """
environment = { radiance = "sky.exr" }
cameras = [{ position = [0, 2.5, 7], target = [0, 0.6, 0], lens_radius = 0.05 }]
lights = [{ type = "spot", position = [0, 5, 1], intensity = 30, radius = 0.6 }]
objects = [
  { shape = "quad", rotate = [-90, 0, 0], scale = 12, material = "floor" },
  { shape = "quad", rotate = [90, 0, 0], translate = [2, 4, 0], scale = 2, material = { emission = 3 } },
  { shape = "quad", translate = [0, 0.5, 2], material = { opacity = 0.5, cull_backfaces = true } },
  { shape = "sphere", segments = 24, translate = [-2, 1, 0], material = "frosted-glass", movable = true },
  { shape = "sphere", segments = 24, translate = [0, 1, 0], material = { base = "gold", distribution = "beckmann" } },
  { shape = "sphere", segments = 24, translate = [2, 1, 0], material = { base = "car-paint", transmission = 0.3 } },
]
materials.floor = { base_color = "noise.png", normal_map = "noise.png", normal_scale = 0.1, energy_preserving = true }
"""


def on_vulkan(scene, path, *options, action="render"):
    """The driver's optimiser takes longer over a large kernel than these few pixels could repay."""
    environment = os.environ | {"GALLIVM_PERF": "nopt"} if "--aov" in options else None
    ran = run_process(action, scene, "--device", "vulkan", "--json", "-o", path, *options, env=environment)
    return ran.code, ran.json


def assert_same_as_cpu(scene, folder, pilot=True):
    """The driver is slow. Twenty samples are enough to use both of the pilot's plans."""
    code, summary = on_vulkan(
        scene,
        folder / "out.exr",
        "--size",
        "32x32",
        "--spp",
        "20",
        "--aov",
        "depth,object_id",
        "--pilot" if pilot else "--no-pilot",
    )
    assert (code, summary.get("device"), summary.get("non_finite_samples")) == (0, "vulkan", 0), summary
    theirs = pt.read_image(folder / "out.exr")
    ours = pt.render(scene, size=(32, 32), spp=20, seed=1, aovs=["depth", "object_id"])
    difference, variance = theirs.rgb - ours.rgb, theirs.stderr**2 + ours.stderr**2
    z = difference.reshape(2, 16, 2, 16, 3).sum((1, 3)) / np.sqrt(
        variance.reshape(2, 16, 2, 16, 3).sum((1, 3))
    )
    assert np.abs(z).max() < stats.t.isf(FALSE_ALARM / (2 * z.size), 60)
    assert np.array_equal(theirs.aovs["object_id"], ours.aovs["object_id"])
    assert theirs.aovs["depth"] == pytest.approx(ours.aovs["depth"], rel=1e-4)

    # The same seed gives the same paths until rounding parts them, which is a far finer check than the noise.
    twin = pt.render(scene, size=(32, 32), spp=20, pilot=pilot)
    assert np.median(np.abs(twin.rgb - theirs.rgb) / (twin.rgb + 0.01)) < 1e-3


def test_cornell_box(tmp_path):
    assert_same_as_cpu("cornell-box", tmp_path, pilot=False)


@pytest.fixture
def everything(tmp_path):
    rng = np.random.default_rng(0)
    noise = pt.Image(rng.uniform(0.3, 1, (8, 16, 3)).astype(np.float32), np.ones((8, 16), np.float32))
    noise.save(tmp_path / "sky.exr")
    noise.save(tmp_path / "noise.png")
    (tmp_path / "scene.toml").write_text(EVERYTHING)
    return tmp_path / "scene.toml"


def test_every_feature(everything, tmp_path):
    assert_same_as_cpu(everything, tmp_path)


@pytest.mark.filterwarnings("ignore:the rasterizer has no depth of field")
def test_the_rasterizer(everything, tmp_path):
    options = ["--size", "160x120", "--msaa", "4", "--shadow-size", "256", "--aov", "object_id,normal"]
    code, summary = on_vulkan(everything, tmp_path / "out.exr", *options, action="raster")
    assert (code, summary.get("device")) == (0, "vulkan"), summary
    theirs = pt.read_image(tmp_path / "out.exr")
    ours = pt.rasterize(everything, size=(160, 120), msaa=4, shadow_size=256, aovs=["object_id", "normal"])
    assert np.isclose(theirs.rgb, ours.rgb, rtol=2e-3, atol=1e-4).mean() > 0.998
    assert (theirs.aovs["object_id"] == ours.aovs["object_id"]).mean() > 0.9995
    assert np.isclose(theirs.aovs["normal"], ours.aovs["normal"], atol=1e-3).mean() > 0.998


def test_long_paths_are_finished_or_refused_but_never_cut_in_silence(tmp_path):
    """A thread of software Vulkan can trace one path of 100 bounces, but not sixteen, nor one of 600."""
    (tmp_path / "room.toml").write_text(
        'cameras = [{ position = [0, 0, 0.1] }]\n[[objects]]\nshape = "torus"\nsegments = 64\nthickness = 0.9\n'
        'translate = [1, 0, 0]\nmaterial = { type = "lambert", base_color = 0.99, emission = 1, double_sided = true }'
    )
    room, options = tmp_path / "room.toml", ["--size", "4x4", "--spp", "64", "--no-pilot"]
    for bounces in (100, 10_000):
        code, summary = on_vulkan(room, tmp_path / "out.exr", *options, "--max-bounces", str(bounces))
        if code and bounces > 100:
            assert "the driver stopped a path" in summary["error"]
        else:
            expected = pt.render(
                room, size=(4, 4), spp=4096, seed=1, pilot=False, max_bounces=bounces
            ).rgb.mean()
            assert_mean(pt.read_image(tmp_path / "out.exr"), expected, power=0.1)
