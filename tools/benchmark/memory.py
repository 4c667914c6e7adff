"""The peak memory of large renders, each in a process of its own."""

import functools
import json
import subprocess
import sys
import warnings

import numpy as np

import pathtracer as pt
from tools.benchmark.measures import Bench, peak_gigabytes
from tools.benchmark.meshes import knot, terrain


def _distinct(triangles: int) -> tuple[pt.Scene, tuple[int, int]]:
    return pt.Scene([pt.Object(terrain(triangles), pt.Lambert())], environment=1), (64, 64)


def _instanced() -> tuple[pt.Scene, tuple[int, int]]:
    mesh, grey = knot(100_000), pt.Lambert()
    places = [pt.transform(translate=(2 * x, 2 * y, 0)) for x in range(100) for y in range(100)]
    return pt.Scene([pt.Object(mesh, grey, place) for place in places], environment=1), (64, 64)


def _grid() -> tuple[pt.Scene, tuple[int, int]]:
    """The caller's array is still held, beside the medium's copy."""
    _held.append(np.random.default_rng(1).random((512, 512, 512), np.float32))
    smoke = pt.Medium(scattering=20, absorption=2, density=_held[0])
    return pt.Scene([pt.Object(pt.shapes.box(), medium=smoke)], environment=1), (256, 256)


_held: list[np.ndarray] = []
CASES = {
    "1,000,000 distinct triangles": functools.partial(_distinct, 10**6),
    "10,000,000 distinct triangles": functools.partial(_distinct, 10**7),
    "1,000,000,000 instanced triangles": _instanced,
    "A grid of 512x512x512, and its array": _grid,
    "Cornell box at 3840x2160": lambda: (pt.load("cornell-box"), (3840, 2160)),
}


def _measure(case: str, device: str) -> tuple[float, float]:
    warnings.simplefilter("ignore", pt.PathtracerWarning)
    scene, size = CASES[case]()
    with pt.Renderer(scene, device=device) as renderer:
        renderer.render(size=size, spp=1)
        return renderer.seconds["build"], peak_gigabytes()


def memory(bench: Bench) -> None:
    print("\n| Scene | Seconds to build | Peak GB |\n|---|---|---|")
    for case in CASES:
        command = [sys.executable, "-m", __name__, case, bench.device]
        seconds, peak = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        print(f"| {case} | {seconds:.2f} | {peak:.2f} |", flush=True)


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
