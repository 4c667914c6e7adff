"""The ideal diffuse reflector."""

from pathtracer.bsdf.types import Lobes, Response
from pathtracer.compute.types import AnglesRef, Direction3Ref, MaterialRef, SceneRef, SurfaceRef, ti
from pathtracer.compute.vectors import PI


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    return Lobes(diffuse=1)


@ti.func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    return Response(diffuse=material.base_color * (1 / PI))
