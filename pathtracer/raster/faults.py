"""The parts of `bsdf.faults` that only the rasterizer knows enough for."""

from pathtracer.bsdf.types import parameter_layout
from pathtracer.compute.records import word_offset
from pathtracer.compute.types import (
    CoordsRef,
    InteractionRef,
    LampRef,
    LightSampleRef,
    MaterialRef,
    ScatteringRef,
    SceneRef,
    ValueRef,
    Vec3Ref,
    f32,
    i32,
    ti,
    vec3,
)
from pathtracer.compute.vectors import cross, dot, normalize
from pathtracer.lights import punctual
from pathtracer.packed.point import interpolate

_ROUGHNESS = word_offset(parameter_layout(), "roughness")


@ti.func
def alter_surface(scene: SceneRef, coords: CoordsRef, values: ValueRef) -> None:
    roughness = ti.max(ti.bit_cast(values[_ROUGHNESS], f32), scene.faults.least_roughness)
    values[_ROUGHNESS] = ti.bit_cast(roughness**scene.faults.roughness_exponent, i32)
    item = scene.objects[coords.object]
    scene.normal_length = 1.0
    if scene.faults.short_normals != 0 and item.normals != 0:
        scale = abs(dot(cross(item.linear[0], item.linear[1]), item.linear[2])) ** (1 / 3)
        length = interpolate(scene, coords, scene.vec3s, item.normals, 3).norm()
        scene.normal_length = length * scale**scene.faults.scale_exponent


@ti.func
def lamp_gain(scene: SceneRef, lamp: LampRef, light: LightSampleRef) -> f32:
    gain = 1.0
    if not (lamp.source.distant or lamp.is_patch):
        ramp = ti.max(punctual.profile(lamp.source, -light.direction), 1e-12)
        gain = light.distance**scene.faults.falloff_exponent * ramp**scene.faults.cone_exponent
        gain *= ti.select(scene.faults.cone_smoothstep != 0, 3 - 2 * ti.sqrt(ramp), 1.0)
        gain /= 1 + scene.faults.falloff_offset / light.distance**2
    return gain


@ti.func
def _highlight(square: f32, cosines: vec3) -> f32:
    """GGX with correlated masking, but for a factor, from the cosines of the half vector, the view and the light."""
    half, view, light = ti.min(ti.max(cosines, 1e-6), 1)
    hidden = light * ti.sqrt(view * view * (1 - square) + square) + view * ti.sqrt(
        light * light * (1 - square) + square
    )
    return light / (hidden * (half * half * (square - 1) + 1) ** 2)


@ti.func
def with_short_normal(
    scene: SceneRef, vertex: InteractionRef, material: MaterialRef, incoming: Vec3Ref, found: ScatteringRef
) -> None:
    """A shader normalises what a normal map gives, so only other normals stay short."""
    length = scene.normal_length
    is_mapped = material.normal.x != 0 or material.normal.y != 0
    if length != 1 and not is_mapped:
        normal, square = vertex.surface.diffuse_normal, ti.max(vertex.surface.alpha.x**2, 1e-6)
        half = normalize(vertex.outgoing + incoming)
        cosines = vec3(dot(half, normal), dot(vertex.outgoing, normal), dot(incoming, normal))
        specular = (found.value - found.diffuse) * (
            _highlight(square, length * cosines) / _highlight(square, cosines)
        )
        found.diffuse *= ti.min(length, 1 / ti.max(cosines.z, 1e-6))
        found.value = found.diffuse + specular
