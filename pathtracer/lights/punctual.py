"""Samples any punctual light. The kinds are in `scene.lights`.

From any point, a light with a size is a cone of uniform radiance that gives a surface facing it the same irradiance as
the light without a size. It casts no shadow, and the camera sees it only if it is `visible`.
A `Profile` then scales each ray by its own direction, as on a real lamp, and so the edges of the beam are soft.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pathtracer.compute.lazy_taichi import Static
from pathtracer.compute.records import Heap
from pathtracer.compute.types import (
    Direction3,
    Direction3Ref,
    LightSampleRef,
    LightsRef,
    Point3,
    Point3Ref,
    PunctualRef,
    Ref,
    SceneRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import FAR, PI, cross, dot
from pathtracer.geometry.motion import between_keys, turned
from pathtracer.geometry.ray import NONE
from pathtracer.lights import panel, photometry, projector, spot
from pathtracer.lights.types import PUNCTUAL, LightSample
from pathtracer.sampling import warps
from pathtracer.scene.light import Light
from pathtracer.scene.lights import LIGHT_KINDS

_LEAST_SINE_SQUARED = 1e-12
_WORDS = PUNCTUAL.itemsize // 4

# A point sees the light as a cone around the direction to its centre. `sine_squared` is of the half angle, and `height`
# is 1 minus that angle's cosine.
_Cone: Any = ti.types.struct(axis=Direction3, distance=f32, sine_squared=f32, height=f32)


def punctual_records(lights: Sequence[Light], origin: np.ndarray, heap: Heap) -> np.ndarray:
    records, profiles = np.zeros(len(lights), PUNCTUAL), photometry.ProfilePacker(heap)
    for record, light in zip(records, lights, strict=True):
        record["kind"] = list(LIGHT_KINDS).index(light.kind)
        for name, value in (light.record(origin) | profiles.fields(light)).items():
            record[name] = heap.add(value) if np.ndim(value) == 3 else value
    return records


# The kinds that are not the same in all directions have a `profile`, which is a number, or a `tint`, which is a colour.
_KERNEL_CODE = {"spot": spot, "projector": projector}


def _kinds_with(function: str) -> list[tuple[int, Any]]:
    modules = enumerate(map(_KERNEL_CODE.get, LIGHT_KINDS))
    return [(code, module) for code, module in modules if hasattr(module, function)]


def punctual_power(records: np.ndarray) -> np.ndarray:
    """Estimates each light's flux or, for a distant light, its irradiance."""
    return records["intensity"].mean(axis=1, dtype=np.float64) * records["solid_angle"]


class _Moved(Static):
    """A PUNCTUAL record in which some fields have other values."""

    def __init__(self, record: Any, **fields: Any) -> None:
        vars(self).update(fields, _record=record)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._record, name)


@ti.func
def _rotated(placement: Ref, vector: vec3) -> vec3:
    """Turns a vector of the light by its motion, and keeps its length even if the motion scales."""
    moved = turned(placement, vector)
    return moved * ti.sqrt(dot(vector, vector) / ti.max(dot(moved, moved), 1e-30))


@ti.func
def light_at(scene: SceneRef, lights: LightsRef, number: i32, time: f32) -> Any:
    """Returns the record of the punctual light with that number, placed where it is at that time."""
    light = lights.punctual[lights.table.punctual + number * _WORDS]
    if ti.static(scene.features.lights.moving_lights):
        placement = between_keys(scene.vec3s, light.keys, light.segments, time)
        return _Moved(
            light,
            position=placement.translation,
            direction=_rotated(placement, light.direction),
            across=_rotated(placement, light.across),
            down=_rotated(placement, light.down),
            up=_rotated(placement, light.up),
        )
    else:  # noqa: RET505  # Taichi compiles what follows a return.
        return light


@ti.func
def _cone(light: PunctualRef, position: Point3Ref) -> _Cone:
    axis = -light.direction
    distance = FAR
    sine = light.radius
    if not light.distant:
        offset = light.position - position
        distance = ti.sqrt(dot(offset, offset) + 1e-30)
        axis = offset / distance
        sine = ti.min(sine / distance, 1)
    square = sine * sine
    return _Cone(axis, distance, square, square / (1 + ti.sqrt(1 - square)))


@ti.func
def profile(light: PunctualRef, direction: Direction3) -> f32:
    """Returns the fraction of the light's intensity that leaves in a direction."""
    fraction = 1.0
    for code, kind in ti.static(_kinds_with("profile")):
        if light.kind == code:
            fraction = kind.profile(light, direction)
    return fraction


@ti.func
def _along(
    scene: SceneRef, light: PunctualRef, cone: Ref, direction: Direction3, position: Point3Ref
) -> LightSample:
    """Returns the light that arrives from a direction within the cone."""
    result = LightSample(
        direction, FAR, light.intensity, 1, cone.sine_squared < _LEAST_SINE_SQUARED, Point3(0), NONE
    )
    if not light.distant:
        window = 1 - ti.min(cone.distance * light.inverse_range, 1) ** 4
        result.radiance *= profile(light, -cone.axis) * window / ti.max(cone.distance, light.radius) ** 2
        for code, kind in ti.static(_kinds_with("tint") if scene.features.lights.projectors else []):
            if light.kind == code:
                result.radiance *= kind.tint(scene, light, -cone.axis)
        aside = cross(cone.axis, direction)
        depth = dot(cone.axis, direction) - ti.sqrt(ti.max(cone.sine_squared - dot(aside, aside), 0))
        result.distance = ti.select(cone.sine_squared < 1, cone.distance * ti.max(depth, 0), 0.0)
        result.end = position + result.distance * (1 - 1e-5) * direction
    if not result.is_delta:
        result.radiance /= PI * cone.sine_squared
        result.pdf = 1 / (2 * PI * cone.height)
    return result


@ti.func
def _apply_profile(scene: SceneRef, light: PunctualRef, result: LightSampleRef) -> None:
    if light.web != 0 and result.pdf > 0:
        result.radiance *= photometry.candelas(scene, light, -result.direction)


@ti.func
def sample(scene: SceneRef, light: PunctualRef, position: Point3Ref, u: vec2) -> LightSample:
    cone = _cone(light, position)
    result = _along(scene, light, cone, warps.cone(u, cone.axis, cone.height), position)
    if ti.static(scene.features.lights.profiles):
        if panel.is_panel(light):
            result = panel.sample(light, position, u)
        _apply_profile(scene, light, result)
    return result


@ti.func
def received(scene: SceneRef, light: PunctualRef, position: Point3Ref, heading: Direction3Ref) -> Any:
    """Returns the sample for light that left the lamp along `heading` and came to `position`.

    The second value is the intensity that a radiance of 1 stands for.
    """
    cone = _cone(light, position)
    result = _along(scene, light, cone, warps.cone(vec2(0), cone.axis, cone.height), position)
    offset = position - light.position
    outline = ti.select(result.is_delta, dot(offset, offset), PI * light.radius**2)
    if ti.static(scene.features.lights.profiles):
        result.direction = -heading
        if panel.is_panel(light):
            result, outline = panel.along(light, position, -heading, False), panel.outline(light, heading)
        _apply_profile(scene, light, result)
    return result, outline


@ti.func
def crossing(scene: SceneRef, light: PunctualRef, origin: Point3Ref, direction: Direction3Ref) -> LightSample:
    """Returns what a ray gets from the light. The `pdf` is 0 if it misses."""
    cone = _cone(light, origin)
    result = LightSample()
    aside = cross(cone.axis, direction)
    has_size = cone.sine_squared >= _LEAST_SINE_SQUARED
    if has_size and dot(aside, aside) < cone.sine_squared and dot(cone.axis, direction) > 0:
        result = _along(scene, light, cone, direction, origin)
    if ti.static(scene.features.lights.profiles):
        if panel.is_panel(light):
            result = panel.along(light, origin, direction, True)
        _apply_profile(scene, light, result)
    return result
