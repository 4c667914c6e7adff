"""The same kernels on Vulkan, against the CPU. Each render is in another process, as a process has one device.

The software driver takes minutes to compile a kernel with every material. So these scenes have every kind of array,
loop and branch, and few models: `test_spirv.py` validates the code of the rest.
"""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import pathtracer as pt
from pathtracer.compute.gpus import trust
from pathtracer.compute.gpus.trial import Trial, run_trial
from pathtracer.selftest.scenes import ROWS
from tests.support.command import run_process
from tests.support.scenes import FALSE_ALARM, assert_mean, assert_mostly_close, place

pytestmark = [pytest.mark.usefixtures("device", "vulkan"), pytest.mark.exact_kernels]

FEATURES = """
environment = { radiance = "sky.exr" }
cameras = [{ position = [0, 2.5, 7], target = [0, 0.6, 0], lens_radius = 0.05 }]
lights = [{ type = "spot", position = [0, 5, 1], intensity = 30, radius = 0.6 }]
objects = [
  { shape = "quad", rotate = [-90, 0, 0], scale = 12, material = "floor" },
  { shape = "quad", rotate = [90, 0, 0], translate = [2, 4, 0], scale = 2, material = "lamp" },
  { shape = "quad", translate = [0, 0.5, 2], material = { type = "lambert", opacity = 0.5, cull_backfaces = true } },
  { shape = "sphere", segments = 24, translate = [-2, 1, 0], material = "frosted-glass", movable = true },
  { shape = "sphere", segments = 24, translate = [0, 1, 0], material = "rough-gold" },
]
materials.lamp = { type = "lambert", emission = 3 }
materials.floor = { type = "lambert", base_color = "noise.png", normal_map = "noise.png", normal_scale = 0.1 }
"""


# One process for all that needs only the smallest kernel.
PLAIN = """
import pickle
import pathtracer as pt

box, room, rays = pickle.load(open("scenes.pickle", "rb"))
with pt.Renderer(box, device="vulkan") as renderer:
    found = {"box": renderer.render(size=(32, 32), spp=20, aovs=["depth", "object_id"], pilot=False)}
    found["queries"] = renderer.intersect(*rays), renderer.occluded(*rays, max_distance=0.3)
    found["raster"] = renderer.rasterize(size=(64, 64), shadows=False)
for bounces in (100, 10_000):
    try:
        found[bounces] = pt.render(room, device="vulkan", size=(4, 4), spp=64, pilot=False, max_bounces=bounces)
    except pt.DeviceError as error:
        found[bounces] = str(error)
pickle.dump(found, open("found.pickle", "wb"))
"""
RAYS = (0.28, 0.4, 0.1), np.random.default_rng(0).normal(size=(500, 3))


def box():
    """With enough lights for a tree."""
    scene = pt.load("cornell-box")
    bulb = place(pt.shapes.box(), pt.Lambert(0, emission=2), translate=(0.1, 0.4, 0.1), scale=0.04)
    return scene.replace(objects=[*scene.objects, bulb])


def room():
    wall = pt.Lambert(0.99, emission=1, double_sided=True)
    ring = place(pt.shapes.torus(segments=64, thickness=0.9), wall, translate=(1, 0, 0))
    return pt.Scene([ring], cameras=[pt.Camera((0, 0, 0.1))])


@pytest.fixture(scope="module", autouse=True)
def _trusted(tmp_path_factory):
    """These tests check the device themselves, and spare it the trials of its features."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("caches")))
        for group in ROWS:
            trust.remember(Trial("vulkan"), None, group)
        yield


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    (folder / "scenes.pickle").write_bytes(pickle.dumps((box(), room(), RAYS)))
    subprocess.run([sys.executable, "-c", PLAIN], cwd=folder, check=True)
    return pickle.loads((folder / "found.pickle").read_bytes())


def on_vulkan(action, scene, path, *options):
    """The driver's optimiser takes longer over a large kernel than these few pixels could repay."""
    environment = os.environ | {"GALLIVM_PERF": "nopt"}
    ran = run_process(action, scene, "--device", "vulkan", "--json", "-o", path, *options, env=environment)
    assert (ran.code, ran.json.get("device")) == (0, "vulkan"), ran.json
    return pt.read_image(path)


def assert_same_as_cpu(theirs, scene, pilot):
    """The driver is slow. Twenty samples are enough to use both of the pilot's plans."""
    assert (theirs.metadata["device"], theirs.metadata["non_finite_samples"]) == ("vulkan", 0)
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


def test_cornell_box(plain):
    assert_same_as_cpu(plain["box"], box(), pilot=False)


def test_the_rasterizers_emitters(plain):
    ours = pt.rasterize(box(), size=(64, 64), shadows=False)
    assert_mostly_close(plain["raster"].rgb, ours.rgb, 0.998, rtol=2e-3, atol=1e-4)


def test_queries(plain):
    hits, occluded = plain["queries"]
    with pt.Renderer(box()) as renderer:
        ours = renderer.intersect(*RAYS)
    assert np.array_equal(hits.object_id, ours.object_id)
    assert hits.distance == pytest.approx(ours.distance, rel=1e-4)
    assert np.array_equal(occluded, ours.distance < 0.3)
    assert 0.2 < occluded.mean() < 0.8


def test_media_photons_and_interiors(monkeypatch):
    monkeypatch.setenv("GALLIVM_PERF", "nopt")
    # On a busy machine, the software driver takes longer to compile than a real one is given.
    monkeypatch.setattr("pathtracer.compute.gpus.trial.SECONDS_PER_CHECK", 900)
    trial = run_trial("vulkan", ["media", "photons", "interiors"])
    assert trial.outcome == "pass", (trial.problem, trial.checks)


@pytest.fixture
def features(tmp_path):
    rng = np.random.default_rng(0)
    noise = pt.Image(rng.uniform(0.3, 1, (8, 16, 3)).astype(np.float32), np.ones((8, 16), np.float32))
    noise.save(tmp_path / "sky.exr")
    noise.save(tmp_path / "noise.png")
    (tmp_path / "scene.toml").write_text(FEATURES)
    return tmp_path / "scene.toml"


def test_textures_instances_glass_and_the_pilot(features, tmp_path):
    options = ["--size", "32x32", "--spp", "20", "--aov", "depth,object_id"]
    assert_same_as_cpu(on_vulkan("render", features, tmp_path / "out.exr", *options), features, pilot=True)


@pytest.mark.filterwarnings("ignore:the rasterizer has no depth of field")
def test_the_rasterizer(features, tmp_path):
    """Without the emitter, whose many shadow maps would take the driver a minute."""
    features.write_text(FEATURES.replace("emission = 3", "base_color = 0.3"))
    options = ["--size", "160x120", "--msaa", "4", "--shadow-size", "256", "--aov", "object_id,normal"]
    theirs = on_vulkan("raster", features, tmp_path / "out.exr", *options)
    ours = pt.rasterize(features, size=(160, 120), msaa=4, shadow_size=256, aovs=["object_id", "normal"])
    assert_mostly_close(theirs.rgb, ours.rgb, 0.998, rtol=2e-3, atol=1e-4)
    assert (theirs.aovs["object_id"] == ours.aovs["object_id"]).mean() > 0.9995
    assert_mostly_close(theirs.aovs["normal"], ours.aovs["normal"], 0.998, atol=1e-3)


@pytest.mark.parametrize("bounces", [100, 10_000])
def test_long_paths_are_finished_or_refused_but_never_cut_in_silence(plain, bounces):
    """A thread of software Vulkan can trace one path of 100 bounces, but not sixteen, nor one of 600."""
    if isinstance(plain[bounces], str) and bounces > 100:
        assert "the driver stopped a path" in plain[bounces]
    else:
        expected = pt.render(room(), size=(4, 4), spp=4096, seed=1, pilot=False, max_bounces=bounces)
        assert_mean(plain[bounces], expected.rgb.mean(), power=0.1)
