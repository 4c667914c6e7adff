"""Rays a second through `Renderer.intersect` and `occluded`, beside Mitsuba's and beside our own paths."""

import statistics
from typing import Any

import numpy as np

import pathtracer as pt
from tools.benchmark.efficiency import SCENES
from tools.benchmark.measures import Bench, load_mitsuba, timed

_SIZE, _RUNS = (1500, 1500), 3


def queries(bench: Bench) -> None:
    import drjit

    mi = load_mitsuba("cuda_ad_rgb" if bench.device == "cuda" else "llvm_ad_rgb")
    print(
        "\n| Million rays a second | `intersect` | `occluded` | Mitsuba's `ray_intersect` | A render with no bounce |"
    )
    print("|---" * 5 + "|")
    for name in "cornell-box", "staircase":
        path = bench.corpus / "scenes" / SCENES[name][0]
        theirs = mi.load_file(str(path))
        with pt.Renderer(path, device=bench.device) as renderer:
            rays = [array.reshape(-1, 3) for array in renderer.camera_rays(size=_SIZE)]

            def mitsuba(rays: list[np.ndarray] = rays, scene: Any = theirs) -> object:
                found = scene.ray_intersect(mi.Ray3f(mi.Point3f(rays[0].T), mi.Vector3f(rays[1].T)))
                wanted = found.t, found.p, found.n, found.sh_frame.n, found.uv, found.prim_index
                drjit.eval(wanted)
                return [np.array(values) for values in wanted]

            actions = [
                lambda rays=rays, renderer=renderer: renderer.intersect(*rays),
                lambda rays=rays, renderer=renderer: renderer.occluded(*rays),
                mitsuba,
                lambda renderer=renderer: renderer.render(
                    size=(375, 375), spp=16, max_bounces=0, pilot=False
                ),
            ]
            seconds = np.array([[timed(action)[0] for action in actions] for _ in range(_RUNS + 1)])[1:]
        rates = (f"{np.prod(_SIZE) / statistics.median(column) / 1e6:.1f}" for column in seconds.T)
        print(f"| {name} | {' | '.join(rates)} |", flush=True)
