"""A dataset's frames, each with random objects, materials, lights and a camera: their cost, and Cycles' beside it."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest import mock

import numpy as np
import psutil

import pathtracer as pt
from pathtracer.compute.native.kernel import NativeKernel
from tools.benchmark.measures import Bench, relative_mse, timed
from tools.benchmark.meshes import knot

SIZE, SPP, SEEDS = (256, 256), 32, (1, 2)
FRAMES, COMPARED_FRAMES = 16, 3
LONG_RUN, LONG_RUN_VIEW = 1000, {"size": (16, 16), "spp": 1}
_MOST_CYCLES_SAMPLES = 128  # Past this its time is extrapolated, so that the part stays short.
_SKY = "env/studio.exr"


def random_scenes(count: int, sky: pt.Environment) -> Iterator[pt.Scene]:
    """Yields three to eight things on a floor, under the sky and up to six lamps, with only what glTF can hold."""
    random, quad, tube = np.random.default_rng(0), pt.shapes.quad(), knot(4000)
    meshes = [pt.shapes.box(), pt.shapes.sphere(32), tube]
    pictures = [pt.Texture(random.random((16, 16, 3))) for _ in range(4)]

    def material(mesh: pt.Mesh) -> pt.Material:
        color = pictures[random.integers(4)] if mesh.uv_sets and random.random() < 0.2 else random.random(3)
        kind = random.integers(8)
        layers: dict[str, Any] = {
            0: {"clearcoat": 1, "clearcoat_roughness": 0.3},
            1: {"sheen_color": 0.5},
        }.get(kind, {})
        return pt.CookTorrance(color, roughness=random.uniform(0.2, 0.9), metallic=float(kind > 5), **layers)

    def thing(cell: int) -> pt.Object:
        mesh = meshes[random.integers(len(meshes))]
        scale = random.uniform(0.6, 1) / np.ptp(mesh.bounds, axis=0).max()
        spot = (1.3 * (cell % 3 - 1), 1e-3 - scale * mesh.bounds[0][1], 1.3 * (cell // 3 - 1))
        place = pt.transform(translate=spot, rotate=(0, random.uniform(0, 360), 0), scale=scale)
        return pt.Object(mesh, material(mesh), place)

    for _ in range(count):
        floor = pt.Object(quad, material(quad), pt.transform(rotate=(-90, 0, 0), scale=30))
        things = map(thing, random.permutation(9)[: random.integers(3, 9)])
        lamps = [
            pt.PointLight(
                random.uniform((-3, 2, -3), (3, 4, 3)), color=random.uniform(0.5, 1, 3), intensity=8
            )
            for _ in range(random.integers(7))
        ]
        camera = pt.Camera.orbit(
            (0, 0.3, 0), random.uniform(0, 360), random.uniform(15, 50), random.uniform(4, 6)
        )
        yield pt.Scene([floor, *things], lights=lamps, cameras=[camera], environment=sky)


@dataclass
class _Launches:
    seconds: float = 0
    path_kernels: set[Any] = field(default_factory=set)


@contextmanager
def _watching_launches() -> Iterator[_Launches]:
    """Sees only the kernels of the CPU."""
    seen, launch = _Launches(), NativeKernel.launch

    def watched(kernel: NativeKernel, *arguments: Any) -> None:
        seen.seconds += timed(lambda: launch(kernel, *arguments))[0]
        if kernel._function.__name__ == "add_samples":
            seen.path_kernels.add(kernel.prepare(*arguments))

    with mock.patch.object(NativeKernel, "launch", watched):
        yield seen


def _batch(scenes: list[pt.Scene], output: Path, **options: Any) -> None:
    entries = pt.batch(scenes[0], [{"scene": scene} for scene in scenes], output, device="cpu", **options)
    assert all(entry["status"] == "done" for entry in entries)


def _long_run(bench: Bench, scenes: list[pt.Scene]) -> None:
    """Small frames, since neither the count of kernels nor a leak depends on their size. This also compiles."""
    process, memory = psutil.Process(), np.zeros(len(scenes) + 1)

    def note(fraction: float) -> None:
        memory[round(fraction * len(scenes))] = process.memory_info().rss

    with _watching_launches() as seen:
        _batch(scenes, bench.folder / "long/####.png", progress=note, pilot=False, **LONG_RUN_VIEW)
    tenth = len(scenes) // 10
    early, late = memory[tenth : 2 * tenth].max(), memory[-tenth:].max()
    print(
        "\n| Random frames | Path kernels | MB in the second tenth | Growth by the last |\n|---|---|---|---|"
    )
    print(
        f"| {len(scenes):,} | {len(seen.path_kernels)} | {early / 1e6:.0f} | {late / early - 1:+.1%} |",
        flush=True,
    )


def _full_size(bench: Bench, scenes: list[pt.Scene]) -> None:
    with _watching_launches() as seen:
        started = perf_counter()
        _batch(scenes, bench.folder / "full/####.png", size=SIZE, spp=SPP)
        seconds = perf_counter() - started
    print("\n| Random frames | Frames a second | Time outside the kernels |\n|---|---|---|")
    print(f"| {len(scenes)} | {len(scenes) / seconds:.2f} | {1 - seen.seconds / seconds:.1%} |", flush=True)


def _error(paths: list[list[Path]]) -> float:
    """Each frame has a file for each seed."""
    return float(np.mean([relative_mse([pt.read_image(path).rgb for path in frame]) for frame in paths]))


def _cycles_cost(bench: Bench, models: list[Path], samples: int) -> tuple[float, float]:
    """Returns the seconds of a frame, and the error."""
    numbers = map(str, (*SIZE, samples, len(SEEDS)))
    script = [bench.bpy, "-m", "tools.cycles_frames", bench.corpus / _SKY, *numbers, *models]
    subprocess.run(script, check=True, stdout=subprocess.DEVNULL)
    runs = [json.loads(model.with_suffix(".json").read_text(encoding="utf-8")) for model in models]
    seconds = np.mean([list(run.values()) for run in runs])
    return float(seconds), _error([list(map(Path, run)) for run in runs])


def _beside_cycles(bench: Bench, scenes: list[pt.Scene]) -> None:
    """Cycles' time at our error is read from the power laws through its two measurements."""
    models = [bench.folder / f"frame-{index}.glb" for index in range(len(scenes))]
    for scene, model in zip(scenes, models, strict=True):
        pt.save(scene.replace(environment=None), model)
    frames = [{"scene": scene, "seed": seed} for seed in SEEDS for scene in scenes]
    folder, options = bench.folder / "ours", {"size": SIZE, "spp": SPP, "device": "cpu"}
    pt.batch(
        scenes[0], frames, bench.folder / "warm/#.exr", **options | LONG_RUN_VIEW
    )  # These have their own kernel.
    seconds = timed(lambda: pt.batch(scenes[0], frames, folder / "#.exr", **options))[0] / len(frames)
    files = [folder / f"{index}.exr" for index in range(len(frames))]
    error = _error([files[index :: len(scenes)] for index in range(len(scenes))])
    counts = SPP, _MOST_CYCLES_SAMPLES
    times, errors = np.transpose([_cycles_cost(bench, models, count) for count in counts])
    needed = np.exp(np.polyval(np.polyfit(np.log(errors), np.log(counts), 1), np.log(error)))
    equal = np.polyval(np.polyfit(counts, times, 1), needed)
    print("\n| Random frames | Samples | Frames a second | MSE |\n|---|---|---|---|")
    print(f"| Ours | {SPP} | {1 / seconds:.2f} | {error:.2g} |")
    for count, its_seconds, its_error in zip(counts, times, errors, strict=True):
        print(f"| Cycles | {count} | {1 / its_seconds:.2f} | {its_error:.2g} |")
    print(f"| Cycles at our error, fitted | {needed:.0f} | {1 / equal:.2f} | {error:.2g} |")
    print(f"| Ratio at equal error | | {equal / seconds:.2f} | |", flush=True)


def random_frames(bench: Bench) -> None:
    scenes = list(random_scenes(LONG_RUN, pt.Environment(bench.corpus / _SKY)))
    _long_run(bench, scenes)
    _full_size(bench, scenes[:FRAMES])
    _beside_cycles(bench, scenes[:COMPARED_FRAMES])
