"""The cost of many copies of a small mesh, from their matrices to a first picture, each in a process of its own."""

import json
import subprocess
import sys
import time

import numpy as np

import pathtracer as pt
from tools.benchmark.measures import Bench, peak_gigabytes

CASES = [
    ("instances", 10**4),
    ("instances", 10**5),
    ("instances", 10**6),
    ("objects", 10**4),
    ("objects", 10**5),
]


def field(count: int, form: str = "instances") -> pt.Scene:
    """Boxes that are turned and stretched at random, one to a square metre, as one object or as many."""
    random, side = np.random.default_rng(1), count**0.5
    angles, matrices = random.uniform(0, 7, count), np.zeros((count, 3, 4), np.float32)
    matrices[:, 0, 0] = matrices[:, 2, 2] = 0.3 * np.cos(angles)
    matrices[:, 0, 2], matrices[:, 2, 0] = 0.3 * np.sin(angles), -0.3 * np.sin(angles)
    matrices[:, 1, 1] = random.uniform(0.3, 2, count)
    matrices[:, ::2, 3] = random.uniform(-side / 2, side / 2, (count, 2))
    boxes = pt.Object(pt.shapes.box(), pt.Lambert((0.3, 0.6, 0.2)), instances=matrices)
    ground = pt.Object(pt.shapes.quad(), pt.Lambert(), pt.transform(rotate=(-90, 0, 0), scale=side))
    objects = [boxes] if form == "instances" else boxes.copies()
    camera = pt.Camera((0, 8, side / 2 + 5), (0, 0, side / 2 - 25))
    return pt.Scene([ground, *objects], cameras=[camera], environment=1)


def _measure(form: str, count: str, method: str, device: str) -> tuple[float, float]:
    """A smaller field goes first, so that the kernels are loaded."""
    for size in 6000, int(count):
        started = time.process_time()
        with pt.Renderer(field(size, form), device=device) as renderer:
            getattr(renderer, method)(size=(64, 64), **{"spp": 1} if method == "render" else {})
    return time.process_time() - started, peak_gigabytes()


def instances(bench: Bench) -> None:
    print("\n| Boxes | Given as | Traced, CPU seconds | Peak GB | Rasterized, CPU seconds | Peak GB |")
    print("|---|---|---|---|---|---|")
    for form, count in CASES:
        cells = []
        for method in "render", "rasterize":
            command = [sys.executable, "-m", __name__, form, str(count), method, bench.device]
            for _ in range(2 if count == CASES[0][1] else 1):  # The first run may compile.
                figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            cells += [f"{figure:.2f}" for figure in figures]
        print(f"| {count:,} | {form} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
