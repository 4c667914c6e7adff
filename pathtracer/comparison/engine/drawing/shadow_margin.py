"""Finds the pixels at which a sensible shadow map may or may not hide a lamp.

A map's texels and its filter move the edge of a shadow, and its bias lets light past a near blocker. An engine may also
draw only the fronts or only the backs of one-sided surfaces into it, and may leave out blended ones. A bias along the
casters' normals shrinks them, which lets light pass between two whose shadows overlap.
"""

from typing import Any, NamedTuple

import numpy as np

from pathtracer.comparison.engine.drawing.trials import Trials
from pathtracer.compute.driver_quirks import group_size
from pathtracer.compute.launching import kernel
from pathtracer.compute.lazy_taichi import builds_code
from pathtracer.compute.records import Table, words_of
from pathtracer.compute.types import (
    FeaturesRef,
    LampRef,
    LightingRef,
    Nothing,
    Ref,
    Words,
    f32,
    i32,
    ti,
    vec2,
)
from pathtracer.compute.vectors import FAR, cross, dot, largest, perpendicular
from pathtracer.packed.aovs import AOVS
from pathtracer.packed.features import Features
from pathtracer.raster.lighting.lamps import arriving
from pathtracer.raster.lighting.layout import LightingView, records_at
from pathtracer.raster.shadows.lookup import map_for, nearest_gap, receiver_in
from pathtracer.raster.shadows.maps import SHADOW_MAP, draw_maps
from pathtracer.sampling.warps import circle

# An edge may move by this fraction of the casters' size, or by this fraction of the half width of a lamp's view.
_OF_CASTERS, _OF_VIEW = 0.02, 6 / 512
_BIAS = 2.5  # A blocker may be missed if it is nearer than this many margins.
_SHRINKING = 0.5  # A caster may shrink by this many margins.
_GRAZING = 0.3  # A triangle may shadow itself where the light's cosine is below this.
_TAPS = 40
_DOUBTFUL, _SHADOWED = 1, 2


class Shadows(NamedTuple):
    is_doubtful: np.ndarray
    is_shadowed: np.ndarray  # Some lamp is surely hidden here.


def find_shadows(trials: Trials, layers: np.ndarray) -> Shadows:
    flags = np.zeros(layers.shape, np.int32)
    pipeline, lighting = trials.pipeline, trials.records().lighting
    lamps = lighting.lamps[lighting.lamps["is_patch"] == 0]
    if trials.options.shadows and lamps["map_count"].any():
        maps = records_at(lighting.heap, lighting.contents["maps"], lamps["map_count"].sum(), SHADOW_MAP)
        low, high = pipeline.models.reach(np.eye(3))
        kept = pipeline.models.without_floor(np.linalg.norm(high - low, axis=1))
        margin = _OF_CASTERS * np.max(high[kept].max(axis=0) - low[kept].min(axis=0)) if kept.any() else 0
        heap, depths = trials.records().heap, []
        for side, shown in (0, heap), (1, pipeline.models.shrunk(heap, _SHRINKING * margin)), (-1, heap):
            drawn = pipeline.edited(shown, side * pipeline.models.fronts)
            casters = ~(pipeline.is_blended & bool(side))
            depths.append(draw_maps(maps, drawn.models, drawn.visibility, casters, True))
        arguments = lighting.heap, *depths, words_of(layers), flags.ravel()
        _classify(flags.size, len(lamps), float(margin), Features(), *arguments)
    return Shadows(flags & _DOUBTFUL > 0, flags & _SHADOWED > 0)


@builds_code
def _views(features: Features, heap: Any, *depths: Any) -> tuple[LightingView, ...]:
    return tuple(LightingView(features, heap, depth) for depth in depths)


@ti.func
def _gaps(views: Ref, lamp: LampRef, pixel: Ref, light: Ref, least_margin: f32) -> vec2:
    """Gives the least and the greatest distance to a blocker around the point, in margins."""
    lighting = ti.static(views[0])
    record = map_for(lighting, lamp, pixel.position)
    margin = ti.max(
        least_margin, ti.select(lamp.source.distant, 0, light.distance * record.half_width * _OF_VIEW)
    )
    across = perpendicular(light.direction)
    down = cross(light.direction, across)
    lit_side = pixel.geometric_normal * ti.select(dot(pixel.geometric_normal, light.direction) < 0, -1, 1)
    least, most = FAR, 0.0
    for tap in range(_TAPS):
        x, y = circle(tap * 0.618034 % 1) * margin * ti.sqrt(tap / (_TAPS - 1))
        aside = x * across + y * down
        own = map_for(lighting, lamp, pixel.position + aside)
        receiver = receiver_in(own, pixel.position, lit_side, aside)
        gap = nearest_gap(lighting, own, receiver)
        most, least = ti.max(most, gap), ti.min(least, gap)
        if least > 0:
            for view in ti.static(views[1:]):
                least = ti.min(least, nearest_gap(view, own, receiver))
    return vec2(least, most) / margin


@ti.func
def _flags(views: Ref, lighting: LightingRef, index: i32, pixel: Ref, margin: f32) -> i32:
    lamp = lighting.lamps[index]
    light = arriving(lighting, lamp, pixel.position)
    flags = 0
    if lamp.map_count > 0 and largest(light.radiance) > 0 and dot(pixel.normal, light.direction) > -0.1:
        least, most = _gaps(views, lamp, pixel, light, margin)
        if least > _BIAS:
            flags = _SHADOWED
        elif most > 0 or dot(pixel.geometric_normal, light.direction) < _GRAZING:
            flags = _DOUBTFUL
    return flags


@kernel
def _classify(
    pixels: i32,
    lamps: i32,
    margin: f32,
    features: FeaturesRef,
    heap: Words,
    of_all: Words,
    of_fronts: Words,
    of_backs: Words,
    layers: Words,
    flags: Words,
) -> Nothing:
    ti.loop_config(block_dim=ti.static(group_size()))
    for number in range(pixels):
        views = ti.static(_views(features, heap, of_all, of_fronts, of_backs))
        pixel = ti.static(Table(layers, AOVS))[number]
        found = 0
        for index in range(lamps * (pixel.object_id > 0)):
            found |= _flags(views, views[0], index, pixel, margin)
        flags[number] = found
