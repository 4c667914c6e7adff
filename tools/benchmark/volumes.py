"""Time to a given error in media, beside Mitsuba's `volpath`.

It gets the better of two samplers, with its roulette or without: that ends 5% of the paths at every collision.
"""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import pathtracer as pt
from tools.benchmark.efficiency import HEADER, SEEDS, SPP, Run, cost, our_run, print_table
from tools.benchmark.measures import Bench, load_mitsuba, timed

_SCENE = """<scene version="3.0.0">
<default name="size" value="96"/><default name="sampler" value="independent"/><default name="spp" value="256"/>
<sensor type="perspective"><float name="fov" value="40"/>
  <transform name="to_world"><lookat origin="0,1.4,5" target="0,0.9,0" up="0,1,0"/></transform>
  <sampler type="$sampler"><integer name="sample_count" value="$spp"/></sampler>
  <film type="hdrfilm"><integer name="width" value="$size"/><integer name="height" value="$size"/>
    <rfilter type="box"/></film>
</sensor>
<shape type="rectangle"><bsdf type="diffuse"/>
  <transform name="to_world"><scale value="4"/><rotate x="1" angle="-90"/></transform></shape>
{}</scene>"""
_LAMP = """<shape type="rectangle"><emitter type="area"><rgb name="radiance" value="30,28,24"/></emitter>
  <transform name="to_world"><scale value="0.6"/><rotate x="1" angle="90"/><translate value="-1.5,4,1"/></transform>
</shape><emitter type="constant"><rgb name="radiance" value="0.15,0.2,0.3"/></emitter>"""
_HAZE = """<shape type="cube"><bsdf type="null"/>
  <transform name="to_world"><scale value="3,2,3"/><translate y="1.9"/></transform>
  <medium type="homogeneous" name="interior"><rgb name="sigma_t" value="0.1,0.2,0.35"/>
    <rgb name="albedo" value="0.9,0.8,0.7"/><phase type="hg"><float name="g" value="0.4"/></phase></medium>
</shape>
<shape type="sphere"><point name="center" value="0,0.9,0"/><float name="radius" value="0.35"/></shape>
<emitter type="spot"><rgb name="intensity" value="150"/><float name="cutoff_angle" value="22"/>
  <transform name="to_world"><lookat origin="-2.2,4.2,0" target="0.6,0,0" up="0,0,1"/></transform></emitter>"""
_GLASS = """<shape type="sphere"><point name="center" value="0,1.02,0"/><bsdf type="dielectric"/>
  <medium type="homogeneous" name="interior"><rgb name="sigma_t" value="0.5,0.75,1"/>
    <float name="scale" value="20"/><rgb name="albedo" value="0.995,0.97,0.9"/></medium>
</shape>"""
_SMOKE = """<shape type="cube"><bsdf type="null"/>
  <transform name="to_world"><scale value="1.25,1.25,0.5"/><translate y="1.26"/></transform>
  <medium type="heterogeneous" name="interior"><float name="scale" value="40"/><rgb name="albedo" value="0.9"/>
    <volume type="gridvolume" name="sigma_t"><string name="filename" value="{}"/>
      <transform name="to_world"><translate value="-0.5"/><scale value="2.5,2.5,1"/><translate y="1.26"/></transform>
    </volume></medium>
</shape>"""
SCENES = ("haze in a spot's beam", "dense medium in glass", "smoke.vol")


def write_scene(name: str, folder: Path, corpus: Path) -> Path:
    contents = _HAZE, _GLASS + _LAMP, _SMOKE.format(corpus / "scenes/smoke/smoke.vol") + _LAMP
    (path := folder / "volume.xml").write_text(_SCENE.format(contents[SCENES.index(name)]), encoding="utf-8")
    return path


def _runs(bench: Bench, mi: Any) -> Iterator[tuple[str, list[Run], list[Run]]]:
    def theirs(scene: Any, integrator: Any, seed: int) -> Run:
        return timed(lambda: np.array(mi.render(scene, integrator=integrator, seed=seed)))

    for name in SCENES:
        path = write_scene(name, bench.folder, bench.corpus)
        renders = [functools.partial(our_run, bench, pt.load(path, allow=[bench.corpus]))]
        for sampler, roulette in itertools.product(("multijitter", "ldsampler"), (5, 1000)):
            loaded = mi.load_file(str(path), sampler=sampler, spp=SPP)
            renders.append(
                functools.partial(theirs, loaded, mi.load_dict({"type": "volpath", "rr_depth": roulette}))
            )
            renders[-1](0)  # compiles
        ours, *others = map(list, zip(*([run(seed) for run in renders] for seed in SEEDS), strict=True))
        yield name, ours, min(others, key=lambda runs: np.prod(cost(runs)))


def volumes(bench: Bench) -> None:
    variant = "cuda_ad_rgb" if bench.device == "cuda" else "llvm_ad_rgb"
    print("\n" + HEADER.format(f"In media, beside Mitsuba's `{variant}`"))
    print_table(_runs(bench, load_mitsuba(variant)))
