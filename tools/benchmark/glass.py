"""Time to a given error on light that comes through glass. The glass is out of view, which `ptracer` needs."""

import functools
import statistics
from typing import Any

import numpy as np

import pathtracer as pt
from tools.benchmark.measures import Bench, load_mitsuba, timed

SPP, SEEDS, REFERENCE_RUNS = 256, range(1, 4), 48
_SCENE = """<scene version="3.0.0">
<sensor type="perspective"><float name="fov" value="55"/>
  <transform name="to_world"><lookat {view} up="0,0,1"/></transform>
  <sampler type="independent"/>
  <film type="hdrfilm"><integer name="width" value="96"/><integer name="height" value="96"/><rfilter type="box"/></film>
</sensor>
<bsdf type="twosided" id="paint"><bsdf type="diffuse"><rgb name="reflectance" value="0.6"/></bsdf></bsdf>
{content}</scene>"""


def _rectangle(scale: str, axis: str, degrees: float, place: str, inside: str = '<ref id="paint"/>') -> str:
    steps = f'<scale value="{scale},1"/><rotate {axis}="1" angle="{degrees}"/><translate value="{place}"/>'
    return f'<shape type="rectangle"><transform name="to_world">{steps}</transform>{inside}</shape>'


_ROOM = [
    *(_rectangle("2,2", "x", 0, f"0,0,{z}") for z in (0, 3)),
    *(_rectangle("1.5,2", "y", 90, f"{x},0,1.5") for x in (-2, 2)),
    _rectangle("2,1.5", "x", 90, "0,2,1.5"),
    *(_rectangle("0.6,1.5", "x", 90, f"{x},-2,1.5") for x in (-1.4, 1.4)),
    *(_rectangle("0.8,0.4", "x", 90, f"0,-2,{z}") for z in (0.4, 2.6)),
    _rectangle("0.8,0.7", "x", 90, "0,-2,1.5", '<bsdf type="thindielectric"/>'),
    '<shape type="cube"><transform name="to_world"><scale value="0.3"/><translate value="0.5,0.6,0.3"/></transform>',
    '<ref id="paint"/></shape><emitter type="directional"><vector name="direction" value="0.3,1,-0.65"/>',
    '<rgb name="irradiance" value="10"/></emitter>',
]
_LENS = [
    _rectangle("3,3", "x", 0, "0,0,0"),
    _rectangle(
        "0.02,0.02", "x", 180, "-2,0,4", '<emitter type="area"><rgb name="radiance" value="2e4"/></emitter>'
    ),
    '<shape type="sphere"><point name="center" value="-0.8,0,1.5"/><float name="radius" value="0.6"/>',
    '<bsdf type="dielectric"/></shape>',
]
# The file's text, and our integrators.
SCENES = {
    "sunlit room": (
        _SCENE.format(view='origin="-1.5,-1.7,1.7" target="0.6,1,0.5"', content="".join(_ROOM)),
        ["auto", "path"],
    ),
    "caustic": (
        _SCENE.format(view='origin="0.4,-1.6,1.2" target="0.2,-0.15,0"', content="".join(_LENS)),
        ["auto", "path"],
    ),
}


def glass(bench: Bench) -> None:
    """The error includes bias: it is taken against many runs of `ptracer`, less their own noise."""
    mi = load_mitsuba("cuda_ad_rgb" if bench.device == "cuda" else "llvm_ad_rgb")

    def ours(scene: pt.Scene, integrator: Any, seed: int) -> tuple[float, np.ndarray]:
        with pt.Renderer(scene, device=bench.device) as renderer:
            image = renderer.render(spp=SPP, seed=seed, integrator=integrator, max_bounces=16)
            return renderer.seconds["render"], image.rgb

    def theirs(scene: Any, name: str, seed: int) -> tuple[float, np.ndarray]:
        integrator = mi.load_dict({"type": name, "max_depth": 17})
        return timed(lambda: np.array(mi.render(scene, integrator=integrator, spp=SPP, seed=seed)))

    print("\n| Scene | Integrator | Seconds | MSE | Time to equal error, over ours |\n|---|---|---|---|---|")
    for title, (text, integrators) in SCENES.items():
        (path := bench.folder / "glass.xml").write_text(text, encoding="utf-8")
        # Mitsuba leaves merged shapes out of the bounds from which it starts a sun's rays.
        loaded = mi.load_file(str(path), optimize=False)
        runs = [theirs(loaded, "ptracer", 100 + run)[1] for run in range(REFERENCE_RUNS)]
        truth, its_variance = np.mean(runs, axis=0), np.var(runs, axis=0, ddof=1) / len(runs)
        renders = {name: functools.partial(ours, pt.load(path), name) for name in integrators}
        renders |= {
            f"Mitsuba's {name}": functools.partial(theirs, loaded, name) for name in ("path", "ptracer")
        }
        costs = []
        for name, render in renders.items():
            times, images = zip(*map(render, SEEDS), strict=True)
            seconds, error = (
                statistics.median(times),
                np.mean(((images - truth) ** 2 - its_variance) / (truth**2 + 0.01)),
            )
            costs.append(seconds * error)
            print(
                f"| {title} | {name} | {seconds:.2f} | {error:.2g} | {costs[-1] / costs[0]:.2f} |", flush=True
            )
