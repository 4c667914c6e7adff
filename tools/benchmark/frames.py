"""Long runs in one process: whether memory grows, and what a frame costs beyond its rendering."""

import statistics
from time import perf_counter

import numpy as np
import psutil

import pathtracer as pt
from tools.benchmark.measures import Bench
from tools.benchmark.meshes import knot

FRAMES, SCENES, SIZE = 500, 100, (128, 128)
_FLOOR = pt.transform(translate=(0, -3, 0), rotate=(-90, 0, 0), scale=30)


def _scene(seed: int) -> pt.Scene:
    random = np.random.default_rng(seed)
    floor = pt.Object(pt.shapes.quad(), pt.Lambert(pt.Texture(random.random((512, 512, 3)))), _FLOOR)
    mesh = knot(100_000)
    mesh = mesh.replace(positions=mesh.positions * random.uniform(0.9, 1.1, 3))
    thing = pt.Object(mesh, pt.CookTorrance(random.random(3), name="paint"), name="knot", movable=True)
    return pt.Scene([floor, thing], environment=random.random((256, 512, 3)), cameras=[pt.Camera((0, 4, 9))])


def _row(name: str, marks: list[tuple[float, int]]) -> None:
    """Each mark is the seconds so far beyond rendering, and the bytes in use."""
    (seconds, memory), tenth = np.transpose(marks), len(marks) // 10
    early, late = memory[tenth : 2 * tenth].max(), memory[-tenth:].max()
    beyond = statistics.median(np.diff(seconds))
    print(f"| {name} | {early / 1e6:.0f} | {late / early - 1:+.1%} | {1e3 * beyond:.0f} |", flush=True)


def frames(bench: Bench) -> None:
    print(
        "\n| In one process | MB in the second tenth | Growth by the last | ms beyond rendering |\n|---|---|---|---|"
    )
    process, scene, options = (
        psutil.Process(),
        _scene(0),
        {"size": SIZE, "spp": 4, "aovs": ["depth"], "pilot": False},
    )
    floor, thing = scene.objects
    changes = {
        "cameras": lambda i: thing,
        "materials": lambda i: thing.replace(material=thing.material.replace(roughness=0.2 + i / FRAMES / 2)),
        "moves": lambda i: thing.replace(transform=pt.transform(rotate=(0, i, 0))),
    }
    for name, change in changes.items():
        with pt.Renderer(scene, device=bench.device) as renderer:
            marks = []
            for index in range(FRAMES):
                if name != "cameras":
                    renderer.update(scene.replace(objects=[floor, change(index)]))
                image = renderer.render(camera=pt.Camera.orbit((0, 0, 0), index, 20, 10), **options)
                image.save(bench.folder / "frame.exr")
                marks.append((perf_counter() - renderer.seconds["render"], process.memory_info().rss))
        _row(f"{FRAMES} {name}", marks)
    marks, rendering = [], 0.0
    for index in range(SCENES):
        with pt.Renderer(_scene(index), device=bench.device) as renderer:
            renderer.render(**options)
        rendering += renderer.seconds["render"]
        marks.append((perf_counter() - rendering, process.memory_info().rss))
    _row(f"{SCENES} scenes", marks)
