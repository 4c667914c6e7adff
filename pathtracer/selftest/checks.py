"""The checks, which run on the device. Each says whether it `passed`, and gives a `detail` for the report."""

from typing import Any

import numpy as np

from pathtracer import conformance
from pathtracer.rendering.renderer import Renderer

_MOST_TIMED_SIDE, _TIMED_SECONDS = 256, 1


def run_check(name: str, device: str) -> dict[str, Any]:
    """A name that is not that of a check here is that of a scene of the conformance pack."""
    if name == "repeatability":
        return _repeatability(device)
    return _speed(device) if name == "speed" else _closed_form(name, device)


def _closed_form(name: str, device: str) -> dict[str, Any]:
    (result,) = conformance.check([name], device=device).scenes
    detail = "\n".join(line.strip() for line in str(result).splitlines()[1:])
    return {"passed": result.verdict == "pass", "detail": detail}


def _repeatability(device: str) -> dict[str, Any]:
    """The crop has a Renderer of its own, so the BVH and the pilot must repeat too."""
    options: dict[str, Any] = {"size": (32, 32), "spp": 32}
    with Renderer("cornell-box", device=device) as renderer:
        first, again, other = (renderer.render(seed=seed, **options).rgb for seed in (1, 1, 2))
    with Renderer("cornell-box", device=device) as renderer:
        crop = renderer.render(seed=1, crop=(5, 9, 16, 8), **options).rgb
    faults = {
        "The same seed gave other pixels.": not np.array_equal(first, again),
        "A crop differs from the whole image.": not np.array_equal(first[9:17, 5:21], crop),
        "Another seed gave the same pixels.": np.array_equal(first, other),
    }
    return {"passed": not any(faults.values()), "detail": "\n".join(filter(faults.get, faults))}


def _speed(device: str) -> dict[str, Any]:
    """Of the first render that is long enough to time. Without a pilot, a sample is one path."""
    side, spp, seconds = 16, 16, 0.0
    with Renderer("cornell-box", device=device) as renderer:
        while seconds < _TIMED_SECONDS:
            side, spp = (2 * side, spp) if side < _MOST_TIMED_SIDE else (side, 4 * spp)
            before = renderer.seconds["render"]
            image = renderer.render(size=(side, side), spp=spp, pilot=False)
            seconds = renderer.seconds["render"] - before
    broken = image.metadata["non_finite_samples"]
    return {
        "passed": not broken,
        "detail": f"{broken} samples were not finite." if broken else "",
        "paths_per_second": image.alpha.size * spp / seconds,
    }
