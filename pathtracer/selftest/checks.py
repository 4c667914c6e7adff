"""The checks, which run on the device. Each says whether it `passed`, and gives a `detail` for the report."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pathtracer import conformance
from pathtracer.conformance.report import rgb_text
from pathtracer.film.image import Image
from pathtracer.packed.feature_groups import RASTER_GROUP
from pathtracer.rendering.bake import bake
from pathtracer.rendering.renderer import Renderer
from pathtracer.selftest.scenes import ROWS, Row, Tile

_MOST_TIMED_SIDE, _TIMED_SECONDS = 256, 1
_TILE_SIZE, _TILE_SAMPLES = (8, 8), 64
_STANDARD_ERRORS = 5  # A tile may be off by this many standard errors.
_MOST_NOISE = 0.02  # The relative standard error of a tile counts only up to this, so noise cannot excuse it.


def run_check(name: str, device: str) -> dict[str, Any]:
    """Runs the check of a group of features, `repeatability`, `speed`, or else a scene of the conformance pack."""
    if name in ROWS:
        return _group(name, device)
    if name == "repeatability":
        return _repeatability(device)
    return _speed(device) if name == "speed" else _closed_form(name, device)


def _group(name: str, device: str) -> dict[str, Any]:
    row = ROWS[name]()
    images = zip(row.tiles, _tile_images(name, row, device), strict=True)
    faults = [fault for tile, image in images if (fault := tile_fault(tile, image, row.tolerance))]
    return {"passed": not faults, "detail": "\n".join(faults)}


def _tile_images(name: str, row: Row, device: str) -> Iterator[Image]:
    scene = row.scene()
    if name == "baking":
        yield bake(scene, objects=[0], size=_TILE_SIZE, spp=_TILE_SAMPLES, device=device, **row.options)
        return
    options: dict[str, Any] = {"spp": _TILE_SAMPLES, "integrator": "path"} | row.options
    with Renderer(scene, device=device) as renderer:
        for camera in scene.cameras:
            if name == RASTER_GROUP:
                yield renderer.rasterize(camera=camera, size=_TILE_SIZE)
            else:
                yield renderer.render(camera=camera, size=_TILE_SIZE, **options)


def tile_fault(tile: Tile, image: Image, tolerance: float) -> str:
    """Says how the image's mean differs from the tile's answer. It is empty if they agree."""
    if broken := image.metadata.get("non_finite_samples"):
        return f"{tile.name}: {broken} samples were not finite"
    expected = np.broadcast_to(tile.expected, 3)
    found = (image.aovs[tile.layer] if tile.layer else image.rgb).mean(axis=(0, 1), dtype=float)
    noise = 0 if image.stderr is None else np.linalg.norm(image.stderr, axis=(0, 1)) / image.alpha.size
    allowed = tolerance * expected + _STANDARD_ERRORS * np.minimum(noise, _MOST_NOISE * expected)
    if (np.abs(found - expected) <= allowed).all():
        return ""
    return f"{tile.name}: {rgb_text(found)} should be {rgb_text(expected)}"


def _closed_form(name: str, device: str) -> dict[str, Any]:
    (result,) = conformance.check([name], device=device).scenes
    return {"passed": result.verdict == "pass", "detail": "\n".join(result.details())}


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
    """Doubles the image's side, then raises its samples, until it is slow enough to time. Each sample is one path."""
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
