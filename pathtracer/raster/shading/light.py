"""Lights a point, from its lamps, the sky and its light map.

Transmission does not refract: what lies straight behind shows through, dimmed by each face's Fresnel term and
tint, and by absorption between a front face and the next face.
"""

from typing import Any

from pathtracer.bsdf import albedos as tabulated
from pathtracer.bsdf import scattering
from pathtracer.bsdf.models import unlit_radiance
from pathtracer.bsdf.types import Response
from pathtracer.compute.types import (
    Direction3Ref,
    MaterialRef,
    ShadeContextRef,
    ShadingPointRef,
    Spectrum,
    f32,
    i32,
    ti,
)
from pathtracer.compute.vectors import PI
from pathtracer.packed.interaction import interaction_at
from pathtracer.packed.point import Point
from pathtracer.raster.lighting.lamps import lamp_light
from pathtracer.raster.lighting.sky import entering_albedo, lobe_albedos

# A fragment is one shaded layer of a sample. Its `absorption` is negative if the surface bounds no solid.
Fragment: Any = ti.types.struct(
    radiance=Spectrum, coverage=f32, transmission=Spectrum, absorption=Spectrum, distance=f32
)


@ti.func
def light(
    context: ShadeContextRef,
    shaded: ShadingPointRef,
    material: MaterialRef,
    direction: Direction3Ref,
    ao: f32,
) -> Fragment:
    """`ao`, the ambient occlusion, multiplies the sky's light."""
    scene, lighting, shader = ti.static(context.view.scene, context.lighting, context.shader)
    point = Point(shaded.position, shaded.normal)
    to_viewer = shader.to_viewer(context.view.viewport.camera, direction)
    vertex = interaction_at(scene, point, material, shaded.shading, to_viewer, shader.horizon(shaded))
    sees_back = vertex.surface.inside
    is_baked = i32(shaded.baked.w)
    baked = shaded.baked.xyz
    if ti.static(scene.features.bsdf.translucent):
        if material.has_subsurface and context.job.subsurface_light >= 0:
            is_baked, baked = 1, Spectrum(PI * context.job.subsurface_light)
    vertex.surface.inside = False  # The view is not refracted, so it meets both faces alike.
    tabulated.fill_in(scene, material, vertex.surface, vertex.outgoing)
    scattering.prepare(scene, material, vertex.surface, vertex.outgoing)
    fragment = Fragment(shaded.emission, shaded.coverage, absorption=Spectrum(-1))
    if scattering.bounds_solid(scene, material, vertex.surface):
        scattering.set_eta(vertex.surface, material.ior)
        fragment.absorption = ti.select(sees_back, 0.0, material.absorption)
    scattering.measure(scene, material, vertex.surface, vertex.outgoing)
    if not shaded.is_black:
        albedos = Response()
        if shader.needs_albedos(lighting, material) or vertex.surface.lobes.glass > 0 or is_baked:
            albedos = lobe_albedos(scene, shader, lighting, vertex, material)
        if ti.static(scene.features.bsdf.translucent):
            if material.has_subsurface and not is_baked and any(baked > 0):
                albedos.translucent = baked * entering_albedo(scene, vertex, material)
        if is_baked:
            fragment.radiance += albedos.diffuse * baked * (1 / PI)
            albedos.diffuse, albedos.translucent = Spectrum(0), Spectrum(0)
        fragment.radiance += lamp_light(
            scene, shader, lighting, vertex, material, context.job.shadows, is_baked
        )
        fragment.radiance += shader.sky_light(scene, lighting, vertex, material, albedos) * ao
        fragment.radiance += unlit_radiance(scene.features, material)
        fragment.transmission = albedos.transmission
    return fragment
