"""The host's work before and after the kernels: each awkward input beside a plain one of the same size."""

import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import PIL.Image

import pathtracer as pt
from pathtracer.analysis.digest import scene_hash
from pathtracer.analysis.sweep import swept
from pathtracer.packed.pack import pack_surfaces
from tools.benchmark.measures import Bench

_RUNS, _SHUTTER, _FRAMES = 3, 0.02, 20
_MATTE, _CAMERA = pt.Lambert(0.5), pt.Camera((0, 0, 40))
# Makes an input, and returns the work on it that is timed. Each run has its own input, so that nothing is cached.
Task = Callable[[], Callable[[], Any]]


def _grid(count: int, scale: float) -> list[np.ndarray]:
    return [pt.transform(translate=(i % 10, i // 10 % 10, i // 100), scale=scale) for i in range(count)]


def _packing(objects: Callable[[], list[pt.Object]], shutter: float = 0) -> Task:
    def pack(scene: pt.Scene) -> None:
        scene = swept(scene, shutter).scene if shutter else scene
        scene_hash(scene)
        pack_surfaces(scene)

    return lambda: partial(pack, pt.Scene(objects()))


def _glass_balls(count: int, radius: float) -> list[pt.Object]:
    ball, glass = pt.shapes.sphere(), pt.Glass()
    return [pt.Object(ball, glass, matrix) for matrix in _grid(count, radius)]


def _rounded_pair(distance: float) -> list[pt.Object]:
    ball = pt.shapes.sphere(512)
    meshes = [ball.replace(positions=ball.positions.round(4)) for _ in range(2)]
    return [
        pt.Object(mesh, pt.Glass(), pt.transform(translate=(i * distance, 0, 0)))
        for i, mesh in enumerate(meshes)
    ]


def _faceted(material: pt.Material) -> list[pt.Object]:
    return [pt.Object(pt.shapes.sphere(1000).replace(normals=None), material)]


def _boxes(count: int, **motion: Any) -> list[pt.Object]:
    box = pt.shapes.box()
    return [
        pt.Object(box, pt.Lambert(0.5), matrix, motion=pt.Motion(**motion) if motion else None)
        for matrix in _grid(count, 0.5)
    ]


def _batch(
    bench: Bench, folders: Iterator[int], scene: Any, frame: Callable[[int], dict], **options: Any
) -> Task:
    options |= {"size": (8, 8), "spp": 1, "pilot": False, "camera": _CAMERA, "device": bench.device}
    frames = list(map(frame, range(_FRAMES)))
    return lambda: partial(pt.batch, scene, frames, bench.folder / f"{next(folders)}/####.png", **options)


def _rows(bench: Bench) -> Iterator[tuple[str, Task, str, Task]]:
    for count in 100, 1000:
        overlapping, apart = (_packing(partial(_glass_balls, count, radius)) for radius in (0.75, 0.4))
        yield f"{count:,} glass balls that overlap", overlapping, "apart", apart
    coincident, apart = (_packing(partial(_rounded_pair, distance)) for distance in (0, 3))
    yield "Two rounded glass meshes of 260,000 triangles that coincide", coincident, "apart", apart
    glass, matte = (_packing(partial(_faceted, material)) for material in (pt.Glass(), _MATTE))
    yield "A million flat triangles of glass", glass, "matte", matte
    keys = [pt.transform(rotate=(0, angle, 0)) for angle in (0, 20, 5)]
    for name, motion in {
        "a velocity": {"velocity": (0.1, 0, 0)},
        "a spin": {"spin": (0, 500, 0)},
        "keys": {"times": (0, 0.01, 0.05), "transforms": keys},
    }.items():
        moving = _packing(partial(_boxes, 2000, **motion), _SHUTTER)
        yield f"2,000 boxes with {name}", moving, "still", _packing(partial(_boxes, 2000))

    batch = partial(_batch, bench, itertools.count())
    crowd, sky = pt.Scene(_boxes(2000), environment=1), bench.folder / "sky.png"
    PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (1024, 2048, 3), np.uint8)).save(sky)
    named, within = (
        batch(crowd, lambda i: {"seed": i}, env=sky),
        crowd.replace(environment=pt.Environment(sky)),
    )
    yield f"{_FRAMES} frames with `env=`", named, "the sky in the scene", batch(within, lambda i: {"seed": i})
    model = bench.folder / "textured.glb"
    pt.save(pt.Scene([pt.Object(pt.shapes.box(), pt.CookTorrance(pt.Texture(sky)))]), model)
    times, seeds = (batch(model, frame, env=1) for frame in (lambda i: {"time": i}, lambda i: {"seed": i}))
    yield f"{_FRAMES} times of a textured glTF file", times, "seeds", seeds


def _cpu_seconds(task: Task) -> float:
    work = task()
    started = time.process_time()
    work()
    return time.process_time() - started


def host(bench: Bench) -> None:
    print("\n| Input | CPU seconds | Beside | Its CPU seconds | Ratio |\n|---|---|---|---|---|")
    for name, task, plain_name, plain in _rows(bench):
        ours, its = np.min([(_cpu_seconds(task), _cpu_seconds(plain)) for _ in range(_RUNS)], axis=0)
        print(f"| {name} | {ours:.3f} | {plain_name} | {its:.3f} | {ours / its:.1f} |", flush=True)
