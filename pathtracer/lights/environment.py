"""The latitude-longitude environment.

A texel is chosen by its brightness and the point is then spread by a tent, which makes the density the same
bilinear blend as the radiance. So the sampling follows even a sun of one texel.
"""

from typing import Any

import numpy as np

from pathtracer.compute.elementary import atan2pi
from pathtracer.compute.records import Heap
from pathtracer.compute.types import (
    ChoiceRef,
    Direction3,
    Direction3Ref,
    EnvironmentRef,
    Point3,
    SceneRef,
    SkyPlaceRef,
    SpectrumRef,
    ValueRef,
    f32,
    i32,
    ti,
    vec2,
)
from pathtracer.compute.vectors import FAR, PI, combine, project
from pathtracer.lights.types import SKY, Emission, LightSample
from pathtracer.packed.build_cache import BuildCache
from pathtracer.sampling import discrete, warps
from pathtracer.scene.lights.environment import Environment

_COMPENSATION = 0.9

# `texel` is a position in the map, with the texels' centres at whole numbers. `sine` is that of the angle from the
# pole.
SkyPlace: Any = ti.types.struct(texel=vec2, sine=f32)


def pack_radiance(heap: Heap, record: Any, radiance: np.ndarray, axes: np.ndarray, density: Any = 0) -> None:
    """Fills in as much of an ENVIRONMENT record as `emission` needs."""
    height, width = radiance.shape[:2]
    texels = np.empty((height, width, 4), np.float32)
    texels[..., :3], texels[..., 3] = radiance, density
    record["constant"] = radiance[0, 0]
    record["texels"] = heap.add(texels)
    record["size"] = (width, height)
    record["axes"] = axes


def pack_environment(heap: Heap, record: np.ndarray, environment: Environment, cache: BuildCache) -> float:
    """Fills in an ENVIRONMENT record, and returns the integral of the radiance that is worth sampling.

    That is 0 for a constant, which BSDF sampling finds with less noise.
    """
    radiance = environment.radiance * np.float32(environment.intensity)
    height, width = radiance.shape[:2]
    if height == width == 1:
        pack_radiance(heap, record, radiance, np.eye(3))
        return 0
    inputs = [environment.radiance, environment.intensity]
    row_sums, column_sums, density, light = cache.made("environment", inputs, lambda: _tables(radiance))
    pack_radiance(heap, record, radiance, environment.axes(), density)
    record["row_sums"], record["column_sums"] = heap.add(row_sums), heap.add(column_sums)
    return light


def _tables(radiance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Returns the CDFs of the rows and of the columns, the density of each texel, and the integral of the radiance.

    BSDF sampling finds the even part of a sky well, so most of that is taken out of the tables. Karlík et al., MIS
    Compensation (2019), take out all of it. The rest keeps light sampling right on its own.
    """
    sines = np.sin(np.pi * (np.arange(len(radiance)) + 0.5) / len(radiance))[:, None]
    weights = (np.abs(radiance) @ np.full(3, 1 / 3, np.float32)) * sines
    level = float(weights.mean())
    weights -= _COMPENSATION * np.minimum(weights, level / sines.mean() * sines)
    row_sums, column_sums = discrete.cumulative(weights.sum(axis=1)), discrete.cumulative(weights)
    density = discrete.probabilities(row_sums)[:, None] * discrete.probabilities(column_sums) * weights.size
    return row_sums, column_sums, density.astype(np.float32), level * 2 * np.pi**2


@ti.func
def bilinear(scene: SceneRef, sky: EnvironmentRef, place: SkyPlaceRef) -> Emission:
    size, texels = sky.size, sky.texels
    cell = ti.floor(place.texel, i32)
    blend = place.texel - cell
    columns = cell.x + ti.Vector([0, 1])
    rows = ti.min(ti.max(cell.y + ti.Vector([0, 1]), 0), size.y - 1)
    columns = 4 * ti.select(columns < 0, size.x - 1, ti.select(columns < size.x, columns, 0))
    upper, lower = texels + 4 * size.x * rows
    value = (scene.vec4s[upper + columns.x] * (1 - blend.y) + scene.vec4s[lower + columns.x] * blend.y) * (
        1 - blend.x
    )
    value += (
        scene.vec4s[upper + columns.y] * (1 - blend.y) + scene.vec4s[lower + columns.y] * blend.y
    ) * blend.x
    return Emission(value.rgb, value.a / (2 * PI * PI * ti.max(place.sine, 1e-9)))


@ti.func
def place_of(sky: EnvironmentRef, direction: Direction3) -> SkyPlace:
    x, y, z = project(sky.axes, direction)
    sine = ti.sqrt(x * x + z * z)
    return SkyPlace((atan2pi(vec2(z, sine), vec2(x, y)) * vec2(0.5, 1) + vec2(0.5, 0)) * sky.size - 0.5, sine)


@ti.func
def emission(scene: SceneRef, sky: EnvironmentRef, direction: Direction3) -> Emission:
    result = Emission(sky.constant, 0)
    if ti.static(scene.features.lights.environment_map):
        result = bilinear(scene, sky, place_of(sky, direction))
    return result


@ti.func
def light_sample(direction: Direction3Ref, radiance: SpectrumRef, pdf: ValueRef) -> LightSample:
    return LightSample(direction, FAR, radiance, pdf, False, Point3(0), SKY)


@ti.func
def sample_texel(sky: EnvironmentRef, row: ChoiceRef, column: ChoiceRef) -> tuple[Direction3, SkyPlace]:
    """Samples a direction around the texel in the chosen row and column."""
    texel = vec2(column.index, row.index) + warps.tent(vec2(column.remainder, row.remainder))
    u, v = (texel + 0.5) / sky.size
    v = 1 - abs(1 - abs(v))  # What spills over a pole is folded back, since the look-up is clamped there.
    polar, around = warps.circle(0.5 * v), warps.circle(u + 0.5)
    sine = abs(polar.y)
    return combine(sky.axes, Direction3(sine * around.x, polar.x, sine * around.y)), SkyPlace(texel, sine)
