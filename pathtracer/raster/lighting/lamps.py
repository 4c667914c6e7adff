"""The light that lamps give a point. A lamp is one of the scene's punctual lights, or a patch of an emitter."""

from pathtracer.bsdf import albedos
from pathtracer.compute.types import (
    InteractionRef,
    LampRef,
    LightingRef,
    LightSampleRef,
    MaterialRef,
    Point3Ref,
    SceneRef,
    ShaderRef,
    Spectrum,
    ValueRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import PI, cross, dot, largest, normalize
from pathtracer.lights import panel, punctual
from pathtracer.lights.types import LightSample
from pathtracer.packed.interaction import to_local
from pathtracer.raster.lighting.fog_volumes import fog_transmittance
from pathtracer.raster.shadows import hard, panes, pcf, pcss, variance

_FILTERS = {
    "hard": hard.lit_fraction,
    "pcf": pcf.lit_fraction,
    "pcss": pcss.lit_fraction,
    "variance": variance.lit_fraction,
}
# Within this many radii, a flat patch shines as a rectangle, unless it is too thin for float32.
_NEAR, _THINNEST = 8, 1e-3


@ti.func
def _patch_fraction(lamp: LampRef, light: LightSampleRef) -> f32:
    """Gives the factor by which a patch is dimmer than a point light of its intensity.

    As far as the patch is flat it shines as a disc. The rest shines as a sphere, whose outline is a quarter of its
    area.
    """
    facing = lamp.facing
    square = light.distance * light.distance
    outline = ti.max(-dot(facing, light.direction), 0) + 0.25 * ti.max(1 - facing.norm(), 0)
    return outline * square / (square + lamp.radius * lamp.radius)


@ti.func
def _rectangle_light(lamp: LampRef, position: Point3Ref) -> vec3:
    """Gives the vector irradiance of a flat patch with an intensity of 1, by Lambert's formula for a polygon."""
    first, second = lamp.half_sides
    centre = lamp.source.position - position
    total = vec3(0)
    start = normalize(centre + first - second)
    for edge in range(4):
        end = normalize(
            centre + ti.select(edge % 3 == 0, first, -first) + ti.select(edge < 2, second, -second)
        )
        across = cross(start, end)
        total += normalize(across) * ti.atan2(across.norm(), dot(start, end))
        start = end
    area = 4 * first.norm() * second.norm()
    return total * ti.select(
        dot(centre, lamp.facing) < 0, ti.select(dot(total, centre) < 0, -0.5, 0.5) / area, 0
    )


@ti.func
def arriving(lighting: LightingRef, lamp: LampRef, position: Point3Ref) -> LightSample:
    """Gives the lamp's unshadowed light, whose `radiance` is the irradiance on a surface that faces the lamp."""
    light = punctual.sample(lighting, lamp.source, position, vec2(0))
    shorter_side = ti.min(lamp.half_sides[0].norm(), lamp.half_sides[1].norm())
    if light.distance < _NEAR * lamp.radius and shorter_side > _THINNEST * lamp.radius:
        vector = _rectangle_light(lamp, position)
        light.direction = normalize(vector)
        light.radiance = lamp.source.intensity * vector.norm()
    elif lamp.is_patch:
        light.radiance *= _patch_fraction(lamp, light)
    elif ti.static(lighting.features.lights.profiles) and lamp.source.kind == panel.KIND:
        # It is dimmed as a disc of its area is along its axis.
        light.radiance /= 1 + lamp.source.area / (PI * light.distance**2)
    elif light.distance < lamp.radius:
        light.radiance *= (light.distance / lamp.radius) ** 2
    return light


@ti.func
def lamp_light(
    scene: SceneRef,
    shader: ShaderRef,
    lighting: LightingRef,
    vertex: InteractionRef,
    material: MaterialRef,
    shadows: i32,
    is_baked: ValueRef,
) -> Spectrum:
    """Sums what the surface reflects of all lamps, but for the diffuse part if that `is_baked`.

    A lamp with a size shines from its centre, and widens the highlight to the peak that a mirror would show.
    """
    radiance = Spectrum(0)
    surface = vertex.surface
    position = vertex.point.position
    for index in range(lighting.contents.lamp_count):
        lamp = lighting.lamps[index]
        light = arriving(lighting, lamp, position)
        shader.alter_light(scene, vertex, lamp, light)
        irradiance = light.radiance
        incoming = to_local(scene, vertex, light.direction)
        is_taken = dot(incoming, surface.true_normal) >= 0
        if ti.static(scene.features.bsdf.translucent):
            is_taken = is_taken or surface.lobes.translucent > 0
        if is_taken and largest(abs(irradiance)) > 0:
            if shadows and lamp.map_count > 0:
                side = ti.select(dot(light.direction, vertex.point.normal) < 0, -1, 1)
                lit_fraction = ti.static(_FILTERS[scene.features.passes.shadow_filter])
                irradiance *= lit_fraction(lighting, lamp, position, side * vertex.point.normal)
            if ti.static(scene.features.surface.panes):
                if shadows:
                    irradiance *= panes.transmittance(lighting, position, light.direction, light.distance)
            if ti.static(scene.features.passes.fog == "shafts"):
                if shadows:
                    irradiance *= fog_transmittance(lighting, position, light.direction, light.distance)
            blur = 0.5 * ti.min(lamp.radius / ti.select(lamp.source.distant, 1, light.distance), 1)
            surface.alpha = ti.min(
                ti.sqrt(vertex.surface.alpha**2 + blur * blur), ti.max(vertex.surface.alpha, 1)
            )
            if ti.static(scene.features.bsdf.extended):
                surface.coat_alpha = ti.min(ti.sqrt(vertex.surface.coat_alpha**2 + blur * blur), 1)
            lit = albedos.toward(scene, material, surface, incoming)
            found = shader.scatter(scene, vertex, material, surface, incoming, lit)
            radiance += irradiance * (found.value - ti.select(is_baked, found.diffuse, 0.0))
    return radiance
