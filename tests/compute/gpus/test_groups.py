"""Each group of features is checked on a GPU before its first use."""

import json
import os
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.compute.gpus import trust
from pathtracer.integrator.host import launch
from pathtracer.packed.feature_groups import FEATURE_GROUPS, RASTER_GROUP, flags_of, groups_of
from pathtracer.packed.features import Features, MediaFeatures, PathFeatures
from pathtracer.selftest import checks
from pathtracer.selftest.scenes import ROWS, Tile
from tests.support.command import run

pytestmark = pytest.mark.exact_kernels
_OF_THE_RASTERIZER = {"mipmapped", "light_mapped"}


def test_every_feature_is_in_one_group_and_every_group_has_a_scene():
    groups = [group for name, group in vars(Features()).items() if name != "passes"]
    flags = {
        field.name for group in groups for field in fields(group) if field.type is bool
    } - _OF_THE_RASTERIZER
    flags |= {"texel", "storing", "occlusion"}
    assert sorted(flag for group in FEATURE_GROUPS.values() for flag in group) == sorted(flags)
    assert list(ROWS) == [*FEATURE_GROUPS, RASTER_GROUP]
    assert groups_of(Features()) == []
    assert groups_of(Features(media=MediaFeatures(grids=True), paths=PathFeatures(moving_camera=True))) == [
        "media",
        "motion",
    ]


@pytest.mark.parametrize("group", [name for name in FEATURE_GROUPS if name != "photons"])
def test_a_groups_scene_has_all_its_features(device, monkeypatch, group):
    """It stops at the first launch, before anything is compiled."""

    class LaunchedError(Exception):
        pass

    def stop(_threads, _tasks, features, *_):
        raise LaunchedError(features)

    monkeypatch.setattr(launch, "add_samples", stop)
    with pytest.raises(LaunchedError) as launched:
        checks.run_check(group, device)
    assert set(FEATURE_GROUPS[group]) - flags_of(launched.value.args[0]) == set()


def test_a_tile_is_judged_by_its_noise_but_not_excused_by_it():
    def fault(value, stderr):
        rgb = np.full((8, 8, 3), value, np.float32)
        image = pt.Image(rgb, np.ones((8, 8), np.float32), np.full_like(rgb, stderr))
        return checks.tile_fault(Tile("fog", 0.5, []), image, tolerance=0.01)

    assert not fault(0.504, 0) and not fault(0.52, 0.04)
    assert fault(0.52, 0) == "fog: (0.52, 0.52, 0.52) should be (0.5, 0.5, 0.5)"
    assert fault(0.6, np.inf) and fault(np.nan, 0)


def test_each_group_has_its_own_remembered_verdict(child):
    runs = child("end(checks != ['media'])")
    for _ in range(2):
        assert trust.verdict("cuda", "media") == ("wrong", "gave a wrong picture in the check 'media'")
        assert (trust.verdict("cuda", "motion"), trust.objection("cuda"), runs()) == (("pass", ""), "", 3)


def test_groups_are_tried_side_by_side_and_alone_if_that_goes_badly(child, tmp_path):
    """Each child waits until all three have begun. That of `glass` runs out of memory the first time."""
    runs = child(f"""
while len(open({str(tmp_path / "runs")!r}).read()) < 3:
    time.sleep(0.01)
if checks == ["glass"] and len(open({str(tmp_path / "runs")!r}).read()) == 3:
    os._exit(1)
end(checks != ["media"])
""")
    groups = ["media", "glass", "motion"]
    trust.try_together("cuda", groups, 3)
    assert runs() == 3
    assert [trust.verdict("cuda", group).outcome for group in groups] == ["wrong", "pass", "pass"]
    trust.try_together("cuda", groups, 3)
    assert runs() == 4


def test_the_self_test_gives_each_group_its_verdict(child, capfd):
    runs = child("""
for check in checks:
    if check == "motion":
        os._exit(6)
    find(check=check, passed=check != "media", detail="", seconds=1, paths_per_second=1)
""")
    assert run(capfd, "selftest", "--device", "cuda").code == 1
    outcomes = [
        trust.verdict("cuda", name).outcome for name in (trust.FIRST_CHECK, "media", "photons", "motion")
    ]
    assert (outcomes, runs()) == (["pass", "wrong", "pass", "crash"], 2)


# Software Vulkan stands in for a GPU that `auto` takes. Its trials go to the `child`.
ON_A_GPU = """
import json, sys, warnings
import pathtracer as pt
from pathtracer.compute import backend
from pathtracer.compute.gpus import trial
backend._AUTOMATIC_GPUS, trial.COMMAND = ("vulkan",), json.loads(sys.argv[1])
warnings.simplefilter("ignore")
wall = pt.Scene([pt.Object(pt.shapes.quad(), pt.Lambert(0.5))], environment=1, cameras=[pt.Camera((0, 0, 1), fov=9)])
lit = wall.replace(lights=[pt.DirectionalLight((0, 0, -1), intensity=3.14159)])
tiny = {"size": (2, 2), "spp": 4, "pilot": False}
def say(image):
    print(json.dumps([image.metadata["device"], round(float(image.rgb.mean()), 3), image.metadata["warnings"]]))
"""


def on_a_gpu(script):
    from pathtracer.compute.gpus.trial import COMMAND

    command = [sys.executable, "-c", ON_A_GPU + script, json.dumps(COMMAND)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"GALLIVM_PERF": "nopt"})
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith('["')]


@pytest.mark.usefixtures("vulkan")
def test_auto_leaves_a_gpu_at_the_first_feature_that_it_gets_wrong(child):
    runs = child("end(checks != ['lights'])")
    before, *after = on_a_gpu("""
with pt.Renderer(wall) as earlier:
    say(earlier.render(**tiny))
    say(pt.render(lit, **tiny))
    say(earlier.render(**tiny))
""")
    notice = (
        "device 'vulkan' gave a wrong picture in the check 'lights', so 'cpu' is used; "
        "`pathtracer selftest --device vulkan` tries it again"
    )
    assert (before, after, runs()) == (["vulkan", 0.5, []], [["cpu", 1, [notice]], ["cpu", 0.5, [notice]]], 2)


@pytest.mark.usefixtures("vulkan")
def test_a_named_gpu_is_refused_if_it_is_wrong_and_doubted_if_its_check_does_not_end(child):
    child("end(False) if checks == ['raster'] else os._exit(6)")
    refusal, (device, value, (warning,)) = on_a_gpu("""
try:
    pt.rasterize(wall, device="vulkan")
except pt.DeviceError as error:
    print(json.dumps([str(error)]))
say(pt.render(wall, device="vulkan", clamp=0.25, **tiny))
""")
    assert refusal[0].startswith(
        "device 'vulkan' gave a wrong picture in the check 'raster', so use --device cpu"
    )
    assert (device, value) == ("vulkan", 0.25) and "crashed in the check 'compositing'" in warning
