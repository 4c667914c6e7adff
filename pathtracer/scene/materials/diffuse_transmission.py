"""A thin sheet that scatters evenly to both sides, as in pbrt."""

from math import pi as PI

from pathtracer.scene.kernel import (
    AnglesRef,
    Lobes,
    MaterialRef,
    Response,
    SceneRef,
    SurfaceRef,
    Vec3Ref,
    func,
    largest,
)
from pathtracer.scene.material import Material
from pathtracer.scene.parameter import Reflectance


class DiffuseTransmission(Material):
    """Paper, a leaf or a curtain. It reflects `base_color` and transmits `transmittance`; keep their sum below 1."""

    model = "diffuse-transmission"
    positional = ("base_color", "transmittance")

    base_color: Reflectance = (0.25, 0.25, 0.25)
    transmittance: Reflectance = (0.25, 0.25, 0.25)

    @property
    def is_translucent(self) -> bool:
        return True


@func
def lobe_weights(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref) -> Lobes:
    return Lobes(diffuse=largest(material.base_color) + 1e-9, translucent=largest(material.transmittance))


@func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    return Response(diffuse=material.base_color * (1 / PI), translucent=material.transmittance * (1 / PI))
