"""A diffuse base under a clear surface, as in Mitsuba's `plastic` and `roughplastic`.

Light that has got in is scattered evenly by the base, and a share of it is sent back by the surface, again
and again. The sum of that series is the diffuse lobe. `plastic_table` has the shares.
"""

from pathtracer.backend import Ref, ti
from pathtracer.bsdf import fresnel
from pathtracer.bsdf.types import Lobes, Response
from pathtracer.vectors import PI, largest

_USUAL_RETURN = 0.6  # of the light that meets the surface from below, at an index of 1.5


@ti.func
def lobe_weights(scene: Ref, material: Ref, surface: Ref, outgoing: Ref) -> Lobes:
    reflected = ti.min(ti.max(fresnel.dielectric(outgoing.z, material.ior), 0.02), 0.9)
    albedo = largest(material.base_color)
    if material.nonlinear:
        albedo *= (1 - _USUAL_RETURN) / (1 - albedo * _USUAL_RETURN)
    return Lobes(diffuse=(1 - reflected) * albedo, reflection=reflected * largest(material.specular_color))


@ti.func
def response(scene: Ref, material: Ref, surface: Ref, angles: Ref) -> Response:
    entering = surface.view_albedos.base.x * angles.light_albedos.base.x
    color, ior = material.base_color, material.ior
    series = color / (1 - surface.mean_albedos.x * ti.select(material.nonlinear, color, 1.0))
    return Response(
        diffuse=series * (entering / (PI * ior * ior)),
        reflection=material.specular_color * fresnel.dielectric(angles.half, ior),
    )
