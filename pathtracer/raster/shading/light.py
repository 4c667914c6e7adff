"""Lights a point, from its lamps, the sky and its light map.

Transmission does not refract: what lies straight behind shows through, dimmed by each face's Fresnel term and
tint, and by absorption between a front face and the next face.
"""

from typing import Any

from pathtracer.bsdf import albedos as tabulated
from pathtracer.bsdf import scattering
from pathtracer.bsdf.models import unlit_radiance
from pathtracer.bsdf.types import Response
from pathtracer.compute.types import MaterialRef, SeenRef, ShadeContextRef, Vec3Ref, f32, i32, ti, vec3
from pathtracer.compute.vectors import PI
from pathtracer.packed.interaction import interaction_within
from pathtracer.packed.point import Point
from pathtracer.raster.lighting.lamps import lamp_light
from pathtracer.raster.lighting.sky import lobe_albedos, sky_light

# `absorption` is negative where the surface bounds no solid.
Fragment: Any = ti.types.struct(radiance=vec3, coverage=f32, transmission=vec3, absorption=vec3, distance=f32)


@ti.func
def light(
    context: ShadeContextRef, seen: SeenRef, material: MaterialRef, direction: Vec3Ref, openness: f32
) -> Fragment:
    """`openness` dims the sky."""
    scene, lighting, shader = ti.static(context.stage.scene, context.lighting, context.shader)
    point = Point(seen.position, seen.normal)
    vertex = interaction_within(scene, point, material, seen.shading, -direction, shader.horizon(seen))
    sees_back = vertex.surface.inside
    is_baked = i32(seen.baked.w)
    baked = seen.baked.xyz
    if ti.static(scene.features.bsdf.translucent):
        if material.has_subsurface and context.job.hides_subsurface:
            is_baked, baked = 1, vec3(0)
    vertex.surface.inside = False  # unrefracted, the view meets both faces alike
    tabulated.fill_in(scene, material, vertex.surface, vertex.outgoing)
    scattering.prepare(scene, material, vertex.surface, vertex.outgoing)
    fragment = Fragment(seen.emission, seen.coverage, absorption=vec3(-1))
    if scattering.bounds_solid(scene, material, vertex.surface):
        scattering.set_eta(vertex.surface, material.ior)
        fragment.absorption = ti.select(sees_back, 0.0, material.absorption)
    if not seen.is_black:
        albedos = Response()
        if lighting.contents.has_sky or vertex.surface.lobes.glass > 0 or is_baked:
            albedos = lobe_albedos(scene, shader, lighting, vertex, material)
        if is_baked:
            fragment.radiance += albedos.diffuse * baked * (1 / PI)
            albedos.diffuse, albedos.translucent = vec3(0), vec3(0)
        fragment.radiance += lamp_light(
            scene, shader, lighting, vertex, material, context.job.shadows, is_baked
        )
        fragment.radiance += sky_light(scene, lighting, vertex, material, albedos) * (
            material.occlusion * openness
        )
        fragment.radiance += unlit_radiance(scene.features, material)
        fragment.transmission = albedos.transmission
    return fragment
