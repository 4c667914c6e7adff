"""What a Renderer fills in, warns of and records, and how it holds its device."""

import subprocess
import sys

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.formats.models import bundled_scenes
from pathtracer.scene.library import material_names
from tests.support.scenes import BOX, QUAD, place, probe, small, wall

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("size", [(48, 24), (24, 48)])
def test_a_bare_model_is_framed_lit_and_given_a_material(size):
    with pytest.warns(pt.PathtracerWarning) as notices:
        image = small(
            pt.Scene([place(BOX, None, translate=(500, 3, 0), scale=0.01)]), 4, size, aovs=["albedo"]
        )
    assert len(notices) == len(image.metadata["warnings"]) == 3
    covered = image.aovs["albedo"][..., 0] == 0.5
    assert covered.mean() > 0.1
    assert covered[1:-1, 1:-1].sum() == covered.sum()
    assert image.rgb[covered].mean() > 0.05


def test_the_scene_hash_follows_what_changes_the_picture():
    def hash_of(color=0.5, shift=0, name="", sky=1):
        item = place(QUAD, pt.Lambert(color), translate=(shift, 0, 0)).replace(name=name)
        return small(pt.Scene([item], environment=sky), 1, camera=probe()).metadata["scene_hash"]

    assert hash_of() == hash_of(name="renamed")
    assert len({hash_of(), hash_of(color=0.6), hash_of(shift=1e-9), hash_of(sky=2)}) == 4


def test_cameras_by_name_index_or_value():
    cameras = [probe(0).replace(name="front"), probe(60).replace(name="side", aspect=1 / 128)]
    with pt.Renderer(wall(pt.Lambert(), environment=1).replace(cameras=cameras)) as renderer:
        for choice in ("side", 1, cameras[1]):
            image = renderer.render(camera=choice, spp=1)
            assert (image.metadata["camera"]["name"], image.rgb.shape) == ("side", (512, 4, 3))
    with pytest.raises(pt.DeviceError, match="closed"):
        renderer.render()


@pytest.mark.parametrize("name", bundled_scenes())
def test_bundled_scenes_render_without_a_warning(name):
    image = small(name, 4, (24, 16))
    assert image.metadata["warnings"] == []
    assert 0.01 < np.median(image.rgb[4:-4, 8:-8]) < 2


def test_every_library_material_is_valid():
    assert {pt.material(name).name for name in material_names()} >= {"gold", "glass", "velvet", "car-paint"}


DEVICE_RULES = """
import sys, pytest, pathtracer as pt
pt.load("cornell-box")
assert "taichi" not in sys.modules
with pt.Renderer("cornell-box", device="cpu", threads=1):
    pt.Renderer("cornell-box").close()
    with pytest.raises(pt.DeviceError, match="another Renderer is open"):
        pt.Renderer("cornell-box", threads=2)
pt.Renderer("cornell-box", device="cpu", threads=2).close()

import taichi as ti
ti.init(ti.cpu, advanced_optimization=False)
theirs = ti.field(ti.i32, ())
theirs[None] = 7
assert pt.render("cornell-box", size=(8, 8), spp=64).rgb.mean() == pytest.approx(0.12, abs=0.03)
with pytest.raises(pt.DeviceError, match="initialised Taichi itself"):
    pt.Renderer("cornell-box", device="vulkan")
assert theirs[None] == 7
"""


def test_one_device_at_a_time_and_the_host_programs_taichi_is_left_alone():
    subprocess.run([sys.executable, "-c", DEVICE_RULES], check=True)
