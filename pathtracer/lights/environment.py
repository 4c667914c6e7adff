"""The latitude-longitude environment.

A texel is chosen by its brightness and the point is then spread by a tent, which makes the density the same
bilinear blend as the radiance. So the sampling follows even a sun of one texel.
"""

from typing import Any

import numpy as np

from pathtracer.backend import Ref, f32, i32, ti, uvec2, vec2, vec3, vec4
from pathtracer.device.reuse import Reuse
from pathtracer.elementary import atan2pi
from pathtracer.lights.types import Emission
from pathtracer.records import Heap
from pathtracer.sampling import discrete, warps
from pathtracer.scene.light import Environment
from pathtracer.vectors import PI, combine, project

_COMPENSATION = 0.9


def pack_radiance(heap: Heap, record: Any, radiance: np.ndarray, axes: np.ndarray, density: Any = 0) -> None:
    """Fill in as much of an ENVIRONMENT record as `emission` needs."""
    height, width = radiance.shape[:2]
    texels = np.empty((height, width, 4), np.float32)
    texels[..., :3], texels[..., 3] = radiance, density
    record["constant"], record["texels"] = radiance[0, 0], heap.add(texels)
    record["size"], record["axes"] = (width, height), axes


def pack_environment(heap: Heap, record: np.ndarray, environment: Environment, reuse: Reuse) -> float:
    """Fill an ENVIRONMENT record, and return the light worth sampling: the integral of the radiance.

    That is 0 for a constant, which BSDF sampling finds with less noise.
    """
    radiance = environment.radiance * np.float32(environment.intensity)
    height, width = radiance.shape[:2]
    if height == width == 1:
        pack_radiance(heap, record, radiance, np.eye(3))
        return 0
    inputs = [environment.radiance, environment.intensity]
    row_sums, column_sums, density, light = reuse.made("environment", inputs, lambda: _tables(radiance))
    pack_radiance(heap, record, radiance, environment.axes(), density)
    record["row_sums"], record["column_sums"] = heap.add(row_sums), heap.add(column_sums)
    return light


def _tables(radiance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """BSDF sampling finds the even part of a sky well, so most of that is taken out of the table.

    Karlík et al., MIS Compensation (2019), take out all of it; the rest keeps light sampling right on its own.
    """
    sines = np.sin(np.pi * (np.arange(len(radiance)) + 0.5) / len(radiance))[:, None]
    weights = (np.abs(radiance) @ np.full(3, 1 / 3, np.float32)) * sines
    level = float(weights.mean())
    weights -= _COMPENSATION * np.minimum(weights, level / sines.mean() * sines)
    row_sums, column_sums = discrete.cumulative(weights.sum(axis=1)), discrete.cumulative(weights)
    density = discrete.probabilities(row_sums)[:, None] * discrete.probabilities(column_sums) * weights.size
    return row_sums, column_sums, density.astype(np.float32), level * 2 * np.pi**2


@ti.func
def _bilinear(scene: Ref, sky: Ref, place: vec2, sine: f32) -> Emission:
    """`place` is in texels, with their centres at whole numbers."""
    size = sky.size
    cell = ti.floor(place, i32)
    blend = place - cell
    value = vec4(0)
    for corner in range(4):
        step = ti.Vector([corner & 1, corner >> 1])
        texel, weight = cell + step, ti.select(step, blend, 1 - blend)
        column = ti.select(texel.x < 0, size.x - 1, ti.select(texel.x < size.x, texel.x, 0))
        row = ti.min(ti.max(texel.y, 0), size.y - 1)
        value += weight.x * weight.y * scene.vec4s[sky.texels + 4 * (row * size.x + column)]
    return Emission(value.rgb, value.a / (2 * PI * PI * ti.max(sine, 1e-9)))


@ti.func
def emission(scene: Ref, sky: Ref, direction: vec3) -> Emission:
    result = Emission(sky.constant, 0)
    if ti.static(scene.features.environment_map):
        x, y, z = project(sky.axes, direction)
        sine = ti.sqrt(x * x + z * z)
        place = (atan2pi(vec2(z, sine), vec2(x, y)) * vec2(0.5, 1) + vec2(0.5, 0)) * sky.size - 0.5
        result = _bilinear(scene, sky, place, sine)
    return result


@ti.func
def sample(scene: Ref, sky: Ref, bits: uvec2) -> tuple[vec3, Emission]:
    size = sky.size
    row = discrete.choose(scene.heap, sky.row_sums, size.y, bits.y)
    column = discrete.choose(scene.heap, sky.column_sums + row.index * (size.x + 1), size.x, bits.x)
    place = vec2(column.index, row.index) + warps.tent(vec2(column.remainder, row.remainder))
    u, v = (place + 0.5) / size
    v = 1 - abs(1 - abs(v))  # what spills over a pole is folded back, where the lookup is clamped
    polar, around = warps.circle(0.5 * v), warps.circle(u + 0.5)
    sine = abs(polar.y)
    return combine(sky.axes, vec3(sine * around.x, polar.x, sine * around.y)), _bilinear(
        scene, sky, place, sine
    )
