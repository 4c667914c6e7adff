"""A path's value does not depend on its lane or its neighbours, and the shading loops are vectorised."""

import re
import subprocess
import sys

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.packed import pack_bvh
from tests.support.scenes import same, write_everything

# Compiles a scene with a mark before and after each loop over all lanes, and prints the name of each mark's step.
# One more step calls libm. Taichi writes the optimised code to the working folder.
SCRIPT = """
from pathtracer import lanes
from pathtracer.backend import ti
from pathtracer.refs import Ref
from pathtracer.lazy_taichi import builds_code

names, counters, for_all, for_first = ["end"], [], lanes.for_all, lanes.for_first

@builds_code
def number_of(step):
    names.append(step.__name__)
    return len(names) - 1

@ti.func
def mark(number: Ref):
    ti.atomic_xor(ti.static(counters[0])[0], 7_654_000 + number)

@ti.func
def marked_all(step: Ref, wave: Ref):
    mark(number_of(step)), for_all(step, wave), mark(0)

@ti.func
def marked_first(count: Ref, step: Ref, wave: Ref):
    mark(number_of(step)), for_first(count, step, wave), mark(0)

lanes.for_all, lanes.for_first = marked_all, marked_first

import pathtracer as pt
from pathtracer.integrator import kernels, wave

@ti.func
def control(wave: Ref, lane: Ref):
    wave.paths[lane].alpha = ti.sin(wave.paths[lane].alpha)

@ti.func
def control_stage(wave: Ref):
    marked_all(control, wave)

set_up = wave.Wave._set_up_lanes
wave.Wave._set_up_lanes = lambda self: (counters.append(self.counters), set_up(self))
kernels._stages_for = lambda _: kernels.Stages(take_notes=control_stage)
ti.init(
    ti.cpu, advanced_optimization=False, fast_math=False, unrolling_limit=0, offline_cache=False,
    print_kernel_llvm_ir_optimized=True,
)
pt.render("scene.toml", size=(1, 1), spp=1, pilot=False, aovs=["emission"])
print(*names)
"""
# The other steps read the scene, and LLVM vectorises those only where the processor gathers quickly.
SHADING = {
    "_find_point", "_find_shading", "_build_vertex", "_draw_numbers", "_find_texels", "_apply",
    "prepare_bsdf", "_sample_surface", "_sample_triangle", "_sample_requested_facet", "sample_bsdf", "_evaluate_bsdf",
    "set_up_direct_light", "bounce", "_play", "_cull_last_ray", "reach_end",
}  # fmt: skip
MARK = re.compile(r"atomicrmw xor .*, i32 7654(\d{3}) ")


def steps_in(code):
    """For each mark's number, the labels of the blocks that can run between it and the next mark."""
    blocks = dict(re.findall(r"^([\w.-]+):(.*?)\n(?=\n|})", code, re.M | re.S))
    for block in blocks.values():
        marks = list(MARK.finditer(block))
        if marks and int(marks[-1][1]):
            found, waiting = set(), re.findall(r"label %([\w.-]+)", block)
            while waiting:
                label = waiting.pop()
                if label not in found and not MARK.search(blocks[label]):
                    found.add(label)
                    waiting += re.findall(r"label %([\w.-]+)", blocks[label])
            yield int(marks[-1][1]), found


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The names of the steps, and the code."""
    folder = tmp_path_factory.mktemp("compiled")
    write_everything(folder)
    (folder / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=folder, check=True, stdout=subprocess.PIPE, text=True
    )
    return done.stdout.splitlines()[-1].split(), max(
        (path.read_text() for path in folder.glob("*.ll")), key=len
    )


def test_the_shading_loops_are_vectorised(compiled):
    names, code = compiled
    steps = [
        (names[number], any("vector.body" in label for label in labels)) for number, labels in steps_in(code)
    ]
    # On a processor that LLVM does not know it plans for 128 bits, and then finds one step not worth it.
    is_narrow = code.count("fmul <8 x float>") < code.count("fmul <4 x float>") / 10
    expected = SHADING - {"_sample_requested_facet"} if is_narrow else SHADING
    assert {name for name, is_vector in steps if is_vector} >= expected
    assert ("control", False) in steps


def test_a_wave_fits_in_the_smallest_stack_of_a_thread(compiled):
    """That is 512 KiB, on macOS. The rest is for the registers that are spilled, and for the callers."""
    words = sum(map(int, re.findall(r"alloca \[(\d+) x (?:i32|float)\]", compiled[1])))
    assert 100 < 4 * words / 1024 < 400


def test_a_wave_of_one_lane_gives_the_same_pixels(device, tmp_path, monkeypatch):
    scene, options = write_everything(tmp_path), {"size": (24, 16), "spp": 20}
    wide = pt.render(scene, **options)
    monkeypatch.setattr(pack_bvh, "_WAVE_WIDTH", 1)
    assert np.all(wide.rgb > 0)
    assert same(wide, pt.render(scene, **options))
