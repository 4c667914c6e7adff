"""Checks our own path tracer against the pack."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pathtracer.conformance.case import REGION_SIDE, Case
from pathtracer.conformance.causes import likely_causes
from pathtracer.conformance.measurement import Measurement, noise_bound
from pathtracer.conformance.pack import select
from pathtracer.conformance.report import Report, Result, judge, not_finite
from pathtracer.film.image import Image

if TYPE_CHECKING:
    from pathtracer.rendering.renderer import Renderer

TOLERANCE, RESOLUTION = 0.001, 0.004
_SAMPLE_COUNTS = (256, 2048, 16384)
_PIXELS = REGION_SIDE**2


def check(
    scenes: Iterable[str] = (),
    *,
    device: str = "auto",
    threads: int | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Report:
    """Path-trace the named scenes, or all of them, and judge each against its closed form."""
    cases = select(scenes)

    from pathtracer.compute import gpu_checks
    from pathtracer.rendering.renderer import Renderer

    results: list[Result] = []
    tell = progress or (lambda fraction: None)
    tell(0)
    for case in cases:
        with (
            gpu_checks.unchecked(),
            Renderer(case.scene, device=device, threads=threads, strict=True) as renderer,
        ):
            result, used = _check_case(case, renderer, seed)
        results.append(result)
        tell(len(results) / len(cases))
    return Report(results, TOLERANCE, used)


def _check_case(case: Case, renderer: "Renderer", seed: int) -> tuple[Result, str]:
    """Renders only the regions, with more samples until the noise allows a verdict. Also returns the device."""
    for spp in _SAMPLE_COUNTS:
        crops = [
            renderer.render(size=case.size, crop=region, spp=spp, seed=seed, max_bounces=case.max_bounces)
            for region in case.regions
        ]
        if broken := sum(crop.metadata["non_finite_samples"] for crop in crops):
            result = not_finite(case, broken, "samples")
        else:
            measured = _measure(crops)
            result = judge(case, measured, TOLERANCE, RESOLUTION)
            if result.verdict == "fail":
                result = replace(result, causes=likely_causes(case, [measured]))
        if result.verdict != "inconclusive":
            break
    return result, crops[0].metadata["device"]


def _measure(crops: list[Image]) -> Measurement:
    """Averages independent pixels. It counts one degree of freedom for each, far fewer than their replicates give."""
    found = np.array([crop.rgb.mean(axis=(0, 1), dtype=np.float64) for crop in crops])
    error = (
        np.sqrt(np.square(np.array([crop.stderr for crop in crops], np.float64)).sum(axis=(1, 2))) / _PIXELS
    )
    return Measurement(found, noise_bound(error, _PIXELS), np.zeros_like(found))
