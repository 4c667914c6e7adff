"""The error of the denoised image over that of the raw one, on every bundled scene and the corpus's."""

import numpy as np

import pathtracer as pt
from tools.benchmark.measures import Bench, squared_errors
from tools.benchmark.pilot import all_scenes, size_of

COUNTS, REFERENCE_SPP, PIXELS = (4, 16, 64, 256, 1024), 2048, 3000


def denoise(bench: Bench) -> None:
    """Each pixel's error is capped at 1, since no reference converges in the glints of a tiny lamp."""
    print(
        f"\n| Scene | {' | '.join(f'{spp} samples' for spp in COUNTS)} |\n" + "|---" * (1 + len(COUNTS)) + "|"
    )
    for name, scene in all_scenes(bench):
        with pt.Renderer(scene, device=bench.device) as renderer:
            truth, ratios = renderer.render(size=size_of(scene, PIXELS), spp=REFERENCE_SPP), []
            for spp in COUNTS:
                image = renderer.render(size=size_of(scene, PIXELS), spp=spp, seed=1, denoise=True)
                errors = np.clip(squared_errors([image.aovs["denoised"], image.rgb], truth), -1, 1).mean(
                    axis=(1, 2)
                )
                ratios.append(errors[0] / errors[1])
        print(f"| {name} |", " | ".join(f"{ratio:.2f}" for ratio in ratios), "|", flush=True)
