"""A metal with a complex index of refraction, relative to whatever surrounds it."""

from pathtracer.bsdf import fresnel
from pathtracer.bsdf.types import Lobes, Response
from pathtracer.compute.types import AnglesRef, Direction3Ref, MaterialRef, SceneRef, SurfaceRef, ti


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    return Lobes(reflection=1)


@ti.func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    return Response(reflection=material.base_color * fresnel.conductor(angles.half, material.eta, material.k))
