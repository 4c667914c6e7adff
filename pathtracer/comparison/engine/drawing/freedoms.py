"""Draws a view in each way that a rasterizer with given conventions is still free to."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pathtracer.comparison.engine.conventions.choices import is_prefiltered
from pathtracer.comparison.engine.drawing.records import Edit, Records, departing
from pathtracer.comparison.engine.drawing.style import Style
from pathtracer.comparison.engine.drawing.trials import Trials
from pathtracer.comparison.engine.shading.decoding import AFTER_FILTER, AFTER_ROUNDING, set_decoding
from pathtracer.comparison.engine.shading.normals import COARSE_FROM_TOP, FINE

# Each has the `probes` and the `blur` of a Sampling.
_FILTERS = ((0, 1), (1, 1), (1, 0.6), (1, 1.7), (16, 1))
_CORNER = 0.45  # MSAA's samples lie within this many pixels of the centre.
# An engine of which nothing is known may keep the roughness above some such value, so that no highlight overflows.
_LEAST_ROUGHNESS = 0.1
_DATA, _DRIFT = ("normal", "metallic", "roughness"), 1.5 / 255
# A prefiltered sky may be off by this fraction of a level, by this many radians, and by this fraction of its light.
_LEVEL, _SHIFT, SKY_GAIN = 0.15, 0.006, 0.008


class Drawings(NamedTuple):
    """The first of the RGBA `images` has the style's own sampling, and the last two have MSAA's.

    Each may also move by any of the `offsets`.
    """

    images: list[np.ndarray]
    offsets: list[np.ndarray]


def drawings(trials: Trials, style: Style, edits: Sequence[Edit], stride: int) -> Drawings:
    def draw(*more: Edit, **sampling: object) -> np.ndarray:
        return trials.draw([style.edit, *edits, *more], style.sampling._replace(**sampling), stride)  # type: ignore[arg-type]

    records = trials.records([style.edit, *edits])
    textures, has_data = records.textures(), bool(records.textures(*_DATA))
    has_colors = any(texture["srgb"] for texture in textures)
    may_be_clamped = not is_prefiltered(style.conventions) and records.is_smoother_than(_LEAST_ROUGHNESS)
    images = [draw()]
    if textures:
        images += [
            draw(probes=probes, blur=blur)
            for probes, blur in _FILTERS
            if (probes, blur) != style.sampling[:2]
        ]
    if style.sampling.is_coarse:  # Each texture has a sampler of its own.
        images += [draw(is_coarse=False, probes=probes) for probes in (1, 4)]
    if has_colors:
        images += [
            draw(_decoded_late, probes=probes, blur=blur) for probes, blur in ((0, 1), (1, 1), (1, 1.7))
        ]
        images.append(draw(partial(_decoded_late, decoding=AFTER_ROUNDING), probes=1))
    if has_data:
        images += [draw(partial(_drifted, side)) for side in (-1, 1)]
    if may_be_clamped:
        images.append(draw(departing(least_roughness=_LEAST_ROUGHNESS)))
    if style.conventions["curvature"] != "none":
        images.append(draw(quad=COARSE_FROM_TOP if style.sampling.quad == FINE else FINE))
    # Opposite corners cancel on a gradient, as MSAA's samples do, and not at a crease.
    for x, y in (_CORNER, _CORNER), (_CORNER, -_CORNER):
        images.append((draw(shift=(x, y)) + draw(shift=(-x, -y))) / 2)
    offsets = []
    if is_prefiltered(style.conventions) and trials.scene.environment is not None:
        levels, gain, *shifts = (draw(edit) - images[0] for edit in _SKY_EDITS)
        spread = np.abs(levels) + np.abs(gain) + np.abs(shifts).max(axis=0)
        offsets = [spread, -spread]
    return Drawings(images, offsets)


def _decoded_late(records: Records, decoding: int = AFTER_FILTER) -> None:
    """Decodes colours after they are filtered, since glTF only recommends doing so before."""
    for texture in records.textures():
        if texture["srgb"]:
            set_decoding(records.heap, texture, decoding if texture["depth"] == 1 else AFTER_FILTER)


def _drifted(side: int, records: Records) -> None:
    """Moves 8-bit data up or down, since filters and mipmaps of 8 bits round at every step, and always the same way."""
    for texture in records.textures(*_DATA):
        texture["bias"] += side * _DRIFT * texture["scale"] * (texture["depth"] == 1)


def _blurred_sky(records: Records) -> None:
    records.departures = records.departures._replace(level_bias=records.departures.level_bias + _LEVEL)


def _brighter_sky(records: Records) -> None:
    records.departures = records.departures._replace(sky_gain=records.departures.sky_gain * (1 + SKY_GAIN))


_SKY_EDITS = (_blurred_sky, _brighter_sky, *(departing(sky_shift=tuple(axis)) for axis in _SHIFT * np.eye(3)))
