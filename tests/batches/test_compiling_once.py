"""Frames with different objects, materials, lights and cameras share one kernel, which changes none of their bytes."""

import gc
import weakref

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.batches.needs import Needs
from pathtracer.compute.native.kernel import NativeKernel
from pathtracer.packed.kernel_reuse import NEUTRAL_IN_GROUPS, Expected
from tests.support.scenes import BOX, QUAD, glow, place, same

pytestmark = pytest.mark.exact_kernels
VIEW = {"size": (16, 12), "spp": 32, "integrator": "path"}
NOISE = pt.Texture(np.random.default_rng(0).uniform(0.4, 0.9, (4, 4, 3)))
FLOOR = place(QUAD, pt.Lambert(0.5), translate=(0, -0.6, 0), rotate=(-90, 0, 0), scale=9)
LAMP = place(QUAD, glow(9), translate=(0, 2, 1), rotate=(90, 0, 0))
POINTS = [pt.PointLight((x - 2, 2, 2), intensity=2, radius=0.1) for x in range(5)]
# The first is the leanest, and each of the others needs something that none before it does.
CONTENTS = [
    ([place(BOX, pt.Lambert(0.3)), LAMP], []),
    ([place(BOX, pt.CookTorrance(NOISE, normal_map=NOISE))], POINTS[:2]),
    ([place(pt.shapes.sphere(exact=True), pt.Conductor(eta=0.2, k=3, roughness=0.3), scale=0.5)], POINTS),
    ([place(BOX, pt.Glass(), scale=(1, 1, 0.05)), pt.area_light((1, 2, 2))], []),
    ([place(BOX, pt.Lambert(0.4, opacity=0.5, bump_map=NOISE)), LAMP], []),
]
SCENES = [
    pt.Scene(
        [FLOOR, *objects], lights=lights, environment=0.3, cameras=[pt.Camera.orbit((0, 0, 0), 20 * i, 20, 4)]
    )
    for i, (objects, lights) in enumerate(CONTENTS)
]


def test_a_batch_compiles_one_kernel_with_the_bytes_of_a_lean_one(device, monkeypatch, tmp_path):
    variants, prepare = set(), NativeKernel.prepare

    def noted(kernel, *arguments):
        variant = prepare(kernel, *arguments)
        variants.update([variant] * (kernel._function.__name__ == "add_samples"))
        return variant

    monkeypatch.setattr(NativeKernel, "prepare", noted)
    pt.batch(SCENES[0], [{"scene": scene} for scene in SCENES], tmp_path / "#.exr", **VIEW)
    if not variants:
        pytest.skip("only the CPU's kernels are counted")
    assert len(variants) == 1
    features = next(each for each in next(iter(variants)) if hasattr(each, "surface"))
    for group, names in NEUTRAL_IN_GROUPS.items():
        assert [name for name in names if not getattr(getattr(features, group), name)] == []
    assert same(pt.read_image(tmp_path / "0.exr"), pt.render(SCENES[0], **VIEW))
    assert len(variants) == 2


def test_a_frame_s_arrays_are_freed_without_the_garbage_collector(device):
    with pt.Renderer(SCENES[0]) as renderer:
        gc.disable()
        try:
            renderer.render(**VIEW)
            heap = weakref.ref(renderer._context.tracer.surfaces.heap)
            renderer.update(SCENES[0].replace(environment=1))
            assert heap() is None
        finally:
            gc.enable()


def test_frames_that_need_the_same_keep_their_lean_kernel():
    needs = Needs()
    for turn in 0, 30:
        needs.add(pt.Scene([place(BOX, pt.Glass(), rotate=(0, turn, 0))]))
    assert needs.expected == Expected()
    needs.add(pt.Scene([place(pt.shapes.sphere(8), pt.Glass())]))
    assert "panes" in needs.expected.flags
