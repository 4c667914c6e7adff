"""What the pilot and the choice of integrator gain, on every bundled scene and the corpus's."""

import math
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np

import pathtracer as pt
from pathtracer.options.resolve import resolve_options
from pathtracer.util.bundled import SCENES as BUNDLED
from tools.benchmark.efficiency import SCENES, Run, our_run
from tools.benchmark.measures import Bench, relative_mse, squared_errors

PIXELS = 6400
SEEDS = {256: range(1, 5), 16: range(5, 17)}
_MORE_FILES = [
    f"{name}/scene-v4.pbrt" for name in ("coffee", "veach-bidir", "water-caustic", "volumetric-caustic")
]


def all_scenes(bench: Bench) -> Iterator[tuple[str, pt.Scene]]:
    for path in sorted(BUNDLED.glob("*.toml")):
        if (scene := pt.load(path)).objects:
            yield path.stem, scene
    for file in dict.fromkeys([*(file for file, *_ in SCENES.values()), *_MORE_FILES]):
        yield file, pt.load(bench.corpus / "scenes" / file)


def size_of(scene: pt.Scene, pixels: int = PIXELS) -> list[int]:
    size = np.array(resolve_options(scene, {}).size)
    return np.rint(size * math.sqrt(pixels / size.prod())).astype(int).tolist()


def _run(renderer: pt.Renderer, **options: Any) -> Run:
    renderer.render(size=(1, 1), spp=1)  # compiles, and displaces the last pilot
    before, image = renderer.seconds["render"], renderer.render(filter="box", **options)
    return renderer.seconds["render"] - before, image.rgb


def _ratios(renderer: pt.Renderer, size: list[int]) -> Iterator[float]:
    """Errors are relative to the mean of all renders of 256 samples: that of a few would follow their noise."""
    mean = None
    for spp, seeds in SEEDS.items():
        pairs = [
            [_run(renderer, seed=seed, spp=spp, size=size, pilot=on) for on in (False, True)]
            for seed in seeds
        ]
        if mean is None:
            mean = np.mean([image for pair in pairs for _, image in pair], axis=0)
        plain, guided = (
            statistics.median(seconds for seconds, _ in runs)
            * relative_mse([image for _, image in runs], mean)
            for runs in zip(*pairs, strict=True)
        )
        yield plain / guided


def pilot(bench: Bench) -> None:
    print("\n| Scene | With the pilot over without, 256 samples | 16 samples |\n|---|---|---|")
    for name, scene in all_scenes(bench):
        with pt.Renderer(scene, device=bench.device) as renderer:
            ratios = _ratios(renderer, size_of(scene))
            print(f"| {name} |", " | ".join(f"{ratio:.2f}" for ratio in ratios), "|", flush=True)


def choice(bench: Bench) -> None:
    """Where `auto` is `path`, the pixels are the same. Elsewhere the truth is a further render by `auto`."""
    print(
        "\n| Scene | `auto` is | Its seconds | Those of `path` | Efficiency over `path` |\n"
        + "|---" * 5
        + "|"
    )
    for name, scene in all_scenes(bench):
        options: dict[str, Any] = {"size": size_of(scene), "filter": "box", "device": bench.device}
        chosen = pt.render(scene, spp=1, **options).metadata["integrator"]
        runs = [
            [our_run(bench, scene, seed, size=options["size"], integrator=kind) for kind in ("auto", "path")]
            for seed in (1, 2)
        ]
        seconds, errors = np.min([[run[0] for run in pair] for pair in runs], axis=0), np.ones(2)
        if chosen != "path":
            truth = pt.render(scene, spp=512, **options)
            errors = np.array(
                [squared_errors([pair[k][1] for pair in runs], truth).clip(-1, 1).mean() for k in (0, 1)]
            )
        ratio = seconds[1] * errors[1] / (seconds[0] * errors[0])
        print(f"| {name} | `{chosen}` | {seconds[0]:.2f} | {seconds[1]:.2f} | {ratio:.2f} |", flush=True)
