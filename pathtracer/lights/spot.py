"""Finds the fraction of a spot light's intensity that leaves in a direction."""

from typing import get_args

from pathtracer.compute import elementary
from pathtracer.compute.types import Direction3, PunctualRef, f32, ti
from pathtracer.compute.vectors import dot
from pathtracer.scene.lights.spot import Falloff

_LINEAR, _SMOOTHSTEP = map(get_args(Falloff).index, ("linear", "smoothstep"))


@ti.func
def profile(light: PunctualRef, direction: Direction3) -> f32:
    falloff = light.falloff
    measure = dot(light.direction, direction)
    if falloff == _LINEAR:
        measure = -elementary.acos(measure)
    ramp = ti.min(ti.max(light.cone_offset + measure * light.cone_scale, 0), 1)
    return ramp * ti.select(falloff == _LINEAR, 1, ramp * ti.select(falloff == _SMOOTHSTEP, 3 - 2 * ramp, 1))
