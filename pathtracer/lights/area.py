"""Samples emissive surfaces, with the code that `triangle` and `sphere` share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pathtracer.compute.types import (
    AreaLightRef,
    Direction3,
    EmitterRef,
    FeaturesRef,
    Normal3,
    Point3Ref,
    Ref,
    SceneRef,
    ShapeRef,
    Spectrum,
    f32,
    i32,
    ti,
    vec2,
    vec3,
    vec4,
)
from pathtracer.compute.vectors import EPSILON, dot
from pathtracer.geometry.triangle import corner
from pathtracer.lights import sphere, triangle
from pathtracer.lights.types import EMITTER, LightSample
from pathtracer.packed.material import by_name, emitting_fraction, opacity_and_emission, resolve
from pathtracer.packed.point import (
    Point,
    Shape,
    SurfaceCoords,
    point_at,
    point_of,
    point_on_sphere,
    shape_at,
    slot_at,
)
from pathtracer.packed.shading import emission_at
from pathtracer.scene.material import Material
from pathtracer.scene.patterns import Pattern
from pathtracer.scene.texture import BaseTexture
from pathtracer.util.distinct import map_distinct

_LEAST_LEVEL = 0.01  # A pattern counts as at least this fraction of its brightest colour.
_DISTANCE_ROUNDINGS = 64  # This bounds the error of a long ray's distance to the triangles beside the light.

# An area light is one triangle or sphere. If it `varies`, a texture, opacity or a coat changes its emission.
AreaLight: Any = ti.types.struct(
    shape=Shape,
    slot=i32,
    normal=Normal3,
    area=f32,
    ray_offset=f32,
    emission=Spectrum,
    double_sided=i32,
    varies=i32,
)
# `weights` are those of a `SurfaceCoords`, and `by_angle` is `triangle.pdf`.
AreaSample: Any = ti.types.struct(point=Point, weights=vec3, by_angle=f32)


def _level(emission: Any) -> float:
    """Estimates the mean radiance. It is above 0 if any point may emit, even one that a pattern's sample misses."""
    values = emission.values(gives_color=True) if isinstance(emission, BaseTexture) else emission
    least = 0.0
    if isinstance(emission, Pattern):
        peak = max(map(_level, emission.ends())) if emission.is_blend else float(np.abs(values).max()) or 1
        least = _LEAST_LEVEL * peak
    return max(float(np.abs(values).mean(dtype=float)), least)


def _exitance(material: Material) -> float:
    """Estimates the flux that leaves a unit of area."""
    return _level(material.emission) * np.pi * (2 if material.double_sided else 1)


def exitances(materials: Sequence[Material]) -> np.ndarray:
    """Estimates for each material the flux that leaves a unit of its area."""
    return np.array(map_distinct(lambda material: _exitance(material) if material.emits else 0.0, materials))


def normals_and_areas(corners: np.ndarray, handedness: Any) -> tuple[np.ndarray, np.ndarray]:
    edges = corners[:, 1:] - corners[:, :1]
    normals = np.cross(edges[:, 0], edges[:, 1]) * handedness
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    return normals / np.where(lengths > 0, lengths, 1), lengths[:, 0] / 2


def emitter_records(corners: np.ndarray, slots: np.ndarray, handedness: np.ndarray) -> np.ndarray:
    records = np.empty(len(slots), EMITTER)
    corners = corners.astype(np.float64)
    edges = corners[:, 1:] - corners[:, :1]
    normals, areas = normals_and_areas(corners, handedness)
    records["slot"], records["normal"], records["area"] = slots, normals, areas
    offsets = (np.abs(normals) * np.abs(corners).max(axis=1)).sum(axis=1)
    records["ray_offset"] = EPSILON * (4 * offsets + 32 * np.abs(edges).max(axis=(1, 2)))
    return records


@ti.func
def solid_angle_pdf(
    features: FeaturesRef,
    shape: ShapeRef,
    area: f32,
    position: Point3Ref,
    distance: f32,
    cosine: f32,
    by_angle: f32,
) -> f32:
    """Returns the density of a point on a light, as seen from `position` at that `cosine` with the light's front.

    `by_angle` is what `triangle.pdf` gives.
    """
    pdf = ti.select(by_angle > 0, by_angle, distance * distance / ti.max(area * abs(cosine), 1e-37))
    if ti.static(features.bvh.spheres):
        if shape.radius != 0:
            pdf = sphere.pdf(shape, position, cosine * shape.radius > 0, pdf)
    return pdf


@ti.func
def _fetch_moving(scene: SceneRef, slot: i32, time: f32, target: AreaLightRef) -> None:
    bvh = ti.static(scene.bvh)
    coords = SurfaceCoords(bvh.slots[slot].owner, bvh.slots[slot].triangle, vec3(1 / 3), time)
    target.slot = slot_at(scene, slot, coords)
    shape = shape_at(scene, target.slot, coords)
    point = point_of(scene.features, shape, coords.weights)
    target.shape.a, target.shape.b, target.shape.c = shape.a, shape.b, shape.c
    target.normal, target.area, target.ray_offset = point.normal, point.area, 2 * point.ray_offset


@ti.func
def fetch(scene: SceneRef, emitter: EmitterRef, time: f32, target: AreaLightRef) -> None:
    """Copies what `sample` needs of an EMITTER to the AreaLight `target`."""
    slot = emitter.slot
    shape = target.shape
    item = scene.objects[scene.bvh.slots[slot].owner]
    record = scene.materials[item.material]
    shape.a = corner(scene.bvh, slot, 0)
    shape.b = corner(scene.bvh, slot, 1)
    shape.c = corner(scene.bvh, slot, 2)
    target.slot = slot
    target.normal = emitter.normal
    target.area, target.ray_offset = emitter.area, emitter.ray_offset
    target.emission = record.parameters.emission
    target.double_sided = record.double_sided
    if ti.static(scene.features.bvh.spheres):
        shape.radius = item.radius
    if ti.static(scene.features.bvh.moving):
        if item.motion != 0:
            _fetch_moving(scene, slot, time, target)
    if ti.static(may_vary(scene.features)):
        coated = ti.static(scene.features.bsdf.coated_emitters) and record.parameters.clearcoat != 0
        target.varies = record.emission_textures != 0 or not item.opaque or coated


def may_vary(features: Any) -> bool:
    return features.surface.textured or features.surface.alpha_tested or features.bsdf.coated_emitters


@ti.func
def sample_triangle(light: AreaLightRef, position: Point3Ref, u: vec2) -> AreaSample:
    shape = light.shape
    sampled = triangle.sample(shape, position, u)
    flat = sampled.xy
    a = shape.a
    point = Point(
        a + ((shape.b - a) * flat.x + (shape.c - a) * flat.y), light.normal, light.area, light.ray_offset
    )
    return AreaSample(point, vec3(1 - flat.x - flat.y, flat), sampled.z)


@ti.func
def sample_sphere(light: AreaLightRef, position: Point3Ref, u: vec2) -> AreaSample:
    outward = sphere.sample_outward(light.shape, position, u)
    return AreaSample(point_on_sphere(light.shape, outward), outward, 0)


@ti.func
def light_sample(
    features: FeaturesRef, light: AreaLightRef, position: Point3Ref, sampled: Ref
) -> LightSample:
    """Turns an AreaSample into a LightSample.

    If the light `varies`, its radiance is yet to be multiplied by `emission`.
    """
    point = sampled.point
    offset = point.position - position
    distance = ti.sqrt(dot(offset, offset) + 1e-37)
    direction = offset * (1 / distance)
    cosine = -dot(direction, point.normal)
    radiance = ti.select(cosine > 0 or light.double_sided, ti.select(light.varies, 1.0, light.emission), 0.0)
    gap = ti.select(cosine > 0, 1, -1) * (point.ray_offset + _DISTANCE_ROUNDINGS * EPSILON * distance)
    pdf = solid_angle_pdf(features, light.shape, point.area, position, distance, cosine, sampled.by_angle)
    end = point.position + gap * point.normal
    return LightSample(direction, distance, radiance, pdf, False, end, light.slot)


@ti.func
def emission(scene: SceneRef, slot: i32, weights: vec3, time: f32, to_viewer: Direction3) -> Spectrum:
    """Returns the radiance that leaves a point toward the viewer, with textures, opacity and a coat applied."""
    coords = SurfaceCoords(scene.bvh.slots[slot].owner, scene.bvh.slots[slot].triangle, weights, time)
    record = scene.materials[scene.objects[coords.object].material]
    found = vec4(0)
    if ti.static(scene.features.bsdf.coated_emitters):
        values = resolve(scene, coords, record.emission_textures, None)
        radiance = emission_at(
            scene, coords, point_at(scene, slot, coords), by_name(scene, values), to_viewer
        )
        found = vec4(by_name(scene, values).opacity, radiance)
    else:
        found = opacity_and_emission(scene, coords, record.emission_textures)
    return found.yzw * emitting_fraction(scene, coords, found.x)
