"""A diffuse base under a clear surface, as in Mitsuba's `plastic` and `roughplastic`, and pbrt's `coateddiffuse`.

Light that has got in is scattered evenly by the base, and a fraction of it is sent back by the surface, again and
again. The sum of that series is the diffuse lobe. `plastic_table` has the fractions.
"""

from pathtracer.bsdf import fresnel, plastic_table, tables
from pathtracer.bsdf.types import Lobes, Response, Tables
from pathtracer.compute import elementary
from pathtracer.compute.types import AnglesRef, Direction3Ref, MaterialRef, SceneRef, SurfaceRef, f32, ti
from pathtracer.compute.vectors import PI, largest
from pathtracer.scene.materials import Plastic

_USUAL_RETURN = 0.6  # At an index of 1.5, the surface sends back this fraction of the base's light.


def needed_tables(material: Plastic) -> Tables:
    rows = tables.rows_for(material.roughness)
    coat = plastic_table.Coat(
        material.distribution, material.ior, material.variant, material.masking, material.thickness
    )
    yield "albedo_table", tables.tabulated, (plastic_table.table_row, rows, coat)


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    reflected = ti.min(ti.max(fresnel.dielectric(outgoing.z, material.ior), 0.02), 0.9)
    albedo = largest(material.base_color)
    if material.nonlinear:
        albedo *= (1 - _USUAL_RETURN) / (1 - albedo * _USUAL_RETURN)
    return Lobes(diffuse=(1 - reflected) * albedo, reflection=reflected * largest(material.specular_color))


@ti.func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    entering = surface.view_albedos.base.x * angles.light_albedos.base.x
    color, ior = material.base_color, material.ior
    ratio = surface.mean_albedos.x * ti.select(material.nonlinear, color, 1.0)
    series = color / (1 - ratio)
    if ti.static(scene.features.bsdf.depth_limited):
        rest = elementary.power(ti.max(ratio, 1e-9), f32(material.base_visits))
        series *= ti.select(material.base_visits > 0, 1 - rest, 1.0)
    return Response(
        diffuse=series * (entering / (PI * ior * ior)),
        reflection=material.specular_color * fresnel.dielectric(angles.half, ior),
    )
