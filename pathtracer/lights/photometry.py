"""Packs a lamp's `Profile`, looks it up, and samples the directions that it shines in."""

from typing import Any

import numpy as np

from pathtracer.compute.elementary import atan2pi
from pathtracer.compute.records import Heap, Table
from pathtracer.compute.types import (
    ArrayRef,
    Direction3,
    PunctualRef,
    SceneRef,
    f32,
    i32,
    ti,
    u32,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import cross, dot, normalize, project
from pathtracer.sampling import discrete, warps
from pathtracer.scene.light import Light
from pathtracer.scene.lights import PointLight
from pathtracer.scene.lights.profile import RINGS, ROUNDING, SECTORS, Beam, Web

# This is a `Web`. Each array has an address, and those of the angles have a count after it.
_WEB = np.dtype([("axes", "f4", (3, 3)), ("azimuths", "i4", 2), ("polar", "i4", 2), ("candelas", "i4")])
# An angle lies at `fraction` of the way from the entry at `index` to the next.
_Span: Any = ti.types.struct(index=i32, fraction=f32, is_inside=i32)


class ProfilePacker:
    """Adds each profile's tables to the heap once, however many lights share them."""

    def __init__(self, heap: Heap) -> None:
        self._heap = heap
        self._addresses: dict[int, int] = {}

    def fields(self, light: Light) -> dict[str, Any]:
        """Returns the fields of the PUNCTUAL record that the light's profile sets, if it has one."""
        if not isinstance(light, PointLight) or light.profile is None:
            return {}
        axes, beam = light.axes(), light.profile.beam(light.cone[1])
        return {
            "direction": axes[2],
            "up": axes[0],
            "web": self._address(light.profile.web),
            "beam": self._address(beam),
            "solid_angle": beam.flux,
            "mean_direction": beam.mean_direction @ axes,
        }

    def _address(self, table: Web | Beam) -> int:
        if id(table) not in self._addresses:
            packed = self._web(table) if isinstance(table, Web) else _beam_sums(table)
            self._addresses[id(table)] = self._heap.add(packed)
        return self._addresses[id(table)]

    def _web(self, web: Web) -> np.ndarray:
        azimuths, polar, candelas = (self._heap.add(array.astype(np.float32)) for array in web[1:])
        return np.array((web.axes, (azimuths, len(web.azimuths)), (polar, len(web.polar)), candelas), _WEB)


def _beam_sums(beam: Beam) -> np.ndarray:
    """Returns the CDF of the rings, and after it that of each ring's sectors."""
    return np.append(discrete.cumulative(beam.weights.sum(axis=1)), discrete.cumulative(beam.weights))


@ti.func
def axes_of(light: PunctualRef) -> tuple[Direction3, Direction3]:
    """Returns the light's up and its left. They are made square, since a motion may shear them."""
    left = normalize(cross(light.up, light.direction))
    return cross(light.direction, left), left


@ti.func
def _in_frame(light: PunctualRef, direction: Direction3) -> vec3:
    up, left = axes_of(light)
    return vec3(dot(up, direction), dot(left, direction), dot(light.direction, direction))


@ti.func
def _turn(flat: vec2) -> f32:
    """Returns the azimuth as a fraction of a turn, from 0 to 1."""
    half_turns = atan2pi(flat.y, flat.x)
    return 0.5 * half_turns + ti.select(half_turns < 0, 1, 0)


@ti.func
def _span(floats: ArrayRef, start: i32, count: i32, angle: f32) -> _Span:
    low, items = start, count - 1
    while items > 1:
        half = items >> 1
        low += ti.select(floats[low + half] <= angle, half, 0)
        items -= half
    first, second = floats[low], floats[low + 1]
    fraction = ti.min(ti.max((angle - first) / ti.max(second - first, 1e-9), 0), 1)
    return _Span(low - start, fraction, first - ROUNDING <= angle <= second + ROUNDING)


@ti.func
def candelas(scene: SceneRef, light: PunctualRef, direction: Direction3) -> f32:
    """Returns the value of the light's profile for a direction in which light leaves."""
    floats = ti.static(Table(scene.heap, "f4"))
    web = ti.static(Table(scene.heap, _WEB, 1))[light.web]
    local = project(web.axes, _in_frame(light, direction))
    azimuths, polar = web.azimuths, web.polar
    row = _span(floats, azimuths.x, azimuths.y, 360 * _turn(local.xy))
    column = _span(floats, polar.x, polar.y, 180 * atan2pi(local.xy.norm(), local.z))
    first = web.candelas + row.index * polar.y + column.index
    second = first + polar.y
    pair = vec2(floats[first], floats[first + 1]) * (1 - row.fraction)
    pair += vec2(floats[second], floats[second + 1]) * row.fraction
    value = pair.x * (1 - column.fraction) + pair.y * column.fraction
    return ti.select(row.is_inside and column.is_inside, value, 0.0)


@ti.func
def _sector_sums(light: PunctualRef, ring: i32) -> i32:
    return light.beam + (RINGS + 1) + ring * (SECTORS + 1)


@ti.func
def sample_beam(scene: SceneRef, light: PunctualRef, u: vec2) -> Direction3:
    """Samples a direction within the light's cone, by its profile."""
    bits = ti.cast(ti.min(u, 0.9999999) * discrete.TOTAL, u32) << 2
    ring = discrete.choose(scene.heap, light.beam, RINGS, bits.x)
    sector = discrete.choose(scene.heap, _sector_sums(light, ring.index), SECTORS, bits.y)
    drop = (ring.index * ring.index + ring.remainder * (2 * ring.index + 1)) / RINGS**2
    local = warps.spherical_cap(vec2(drop, (sector.index + sector.remainder) / SECTORS), 1 - light.cutoff)
    up, left = axes_of(light)
    return local.x * up + local.y * left + local.z * light.direction


@ti.func
def beam_density(scene: SceneRef, light: PunctualRef, direction: Direction3) -> f32:
    """Returns the density of `sample_beam` over that of a uniform cone, for a direction within the cone."""
    drop = 0.5 * (direction - light.direction).norm_sqr() / (1 - light.cutoff)
    ring = ti.min(i32(ti.sqrt(drop) * RINGS), RINGS - 1)
    sector = ti.min(i32(_turn(_in_frame(light, direction).xy) * SECTORS), SECTORS - 1)
    probability = discrete.probability_of(scene.heap, light.beam, ring) * discrete.probability_of(
        scene.heap, _sector_sums(light, ring), sector
    )
    return probability * (RINGS**2 * SECTORS) / (2 * ring + 1)
