"""A thin sheet that scatters evenly to both sides, as in pbrt."""

from pathtracer.bsdf.types import Lobes, Response
from pathtracer.compute.types import AnglesRef, Direction3Ref, MaterialRef, SceneRef, SurfaceRef, ti
from pathtracer.compute.vectors import PI, largest


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    return Lobes(diffuse=largest(material.base_color) + 1e-9, translucent=largest(material.transmittance))


@ti.func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    return Response(diffuse=material.base_color * (1 / PI), translucent=material.transmittance * (1 / PI))
