"""Efficiency with the pilot over that without, on every bundled scene and the corpus's."""

import math
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np

import pathtracer as pt
from pathtracer.options.resolve import resolve_options
from pathtracer.util.bundled import SCENES as BUNDLED
from tools.benchmark.efficiency import SCENES, Run
from tools.benchmark.measures import Bench, relative_mse

PIXELS = 6400
SEEDS = {256: range(1, 5), 16: range(5, 17)}
_MORE_FILES = [f"{name}/scene-v4.pbrt" for name in ("coffee", "water-caustic", "volumetric-caustic")]


def _scenes(bench: Bench) -> Iterator[tuple[str, pt.Scene]]:
    for path in sorted(BUNDLED.glob("*.toml")):
        if (scene := pt.load(path)).objects:
            yield path.stem, scene
    for file in dict.fromkeys([*(file for file, *_ in SCENES.values()), *_MORE_FILES]):
        yield file, pt.load(bench.corpus / "scenes" / file)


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
    for name, scene in _scenes(bench):
        size = np.array(resolve_options(scene, {}).size)
        with pt.Renderer(scene, device=bench.device) as renderer:
            ratios = _ratios(renderer, np.rint(size * math.sqrt(PIXELS / size.prod())).astype(int).tolist())
            print(f"| {name} |", " | ".join(f"{ratio:.2f}" for ratio in ratios), "|", flush=True)
