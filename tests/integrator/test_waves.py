"""A path's value does not depend on its lane or its neighbours, and the shading loops are vectorised."""

import re
import subprocess
import sys

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.compute.native import threads
from pathtracer.packed import pack_bvh
from tests.support.scenes import same, write_everything

# Compiles a scene with a mark before and after each loop over all lanes, and prints the name of each mark's step.
# One more step calls libm. The compiler's work is done in this process, which writes the optimised code to a file.
SCRIPT = """
import os, pathlib
from pathtracer.compute import lanes
from pathtracer.compute.types import ti
from pathtracer.compute.types import Ref
from pathtracer.compute.lazy_taichi import builds_code

names, counters, for_all, for_first, visit = ["end"], [], lanes.for_all, lanes.for_first, lanes.visit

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

@ti.func
def marked_visit(queue: Ref, step: Ref, wave: Ref, empties: Ref):
    mark(number_of(step)), visit(queue, step, wave, empties), mark(0)

lanes.for_all, lanes.for_first, lanes.visit = marked_all, marked_first, marked_visit

import pathtracer as pt
from pathtracer.integrator import transport, wave
from pathtracer.compute.native import __main__ as compiler, compilers, lowering

@ti.func
def control(wave: Ref, lane: Ref):
    wave.paths[lane].alpha = ti.sin(wave.paths[lane].alpha)

@ti.func
def control_stage(wave: Ref):
    marked_all(control, wave)

set_up = wave.Wave._set_up_lanes
wave.Wave._set_up_lanes = lambda self: (counters.append(self.counters), set_up(self))
transport.VISITORS["lighting"] = transport.LIGHTING._replace(in_media=control_stage)
code_for = compilers.code_for

def finish(module):
    pathlib.Path("code.txt").write_text(str(module))
    print(*names, flush=True)
    os._exit(0)

lowering.object_code = finish
compilers.code_for = lambda request, count: (
    compiler.compiled(request, "code") if request.name == "add_samples" else code_for(request, count)
)
pt.render("scene.toml", size=(1, 1), spp=1, pilot=False, aovs=["emission"])
"""
# The other steps read the scene, and LLVM vectorises those only where the processor gathers quickly.
HOT = {
    "_test_boxes", "_test_triangles",
    "_find_point", "_find_shading", "_build_vertex", "_draw_numbers", "_find_texels", "_apply",
    "_prepare_bsdf", "_sample_surface", "_sample_triangle", "_sample_requested_facet", "_sample_bsdf", "_evaluate_bsdf",
    "set_up_direct_light", "_bounce", "play_roulette", "_cull_last_ray", "_advance", "_look_for_sky",
}  # fmt: skip
MARK = re.compile(r"atomicrmw xor .*, i32 7654(\d{3}) ")


def steps_in(code):
    """For each mark's number, the code that can run between it and the next mark."""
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
            yield int(marks[-1][1]), block[marks[-1].end() :] + "".join(blocks[label] for label in found)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The names of the steps, and the code."""
    folder = tmp_path_factory.mktemp("compiled")
    write_everything(folder)
    (folder / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=folder, check=True, stdout=subprocess.PIPE, text=True
    )
    return done.stdout.splitlines()[-1].split(), (folder / "code.txt").read_text()


def vector_shares(compiled):
    """For each step, the share of its products, sums and choices of floats that are vector instructions."""
    names, code = compiled
    shares = {}
    for number, text in steps_in(code):
        types = re.findall(r"= f(?:mul|add) (float|<)|= select \S+ (?:x i1> )?\S+ (float|<)", text)
        vector = sum("<" in each for each in types)
        shares[names[number]] = min(shares.get(names[number], 1), vector / max(len(types), 1))
    return shares


def test_the_hot_loops_are_vectorised(compiled):
    shares = vector_shares(compiled)
    assert {name: shares[name] for name in HOT if shares[name] < 0.9} == {}, shares
    assert shares["control"] == 0


def test_a_wave_fits_in_the_stack_of_a_thread(compiled):
    words = sum(map(int, re.findall(r"alloca \[(\d+) x (?:i32|float)\]", compiled[1])))
    assert 2**17 < 4 * words < threads._STACK_BYTES / 16


def test_a_wave_of_one_lane_gives_the_same_pixels(device, tmp_path, monkeypatch):
    scene, options = write_everything(tmp_path), {"size": (24, 16), "spp": 20}
    wide = pt.render(scene, **options)
    monkeypatch.setattr(pack_bvh, "_WAVE_WIDTH", 1)
    assert np.all(wide.rgb > 0)
    assert same(wide, pt.render(scene, **options))
