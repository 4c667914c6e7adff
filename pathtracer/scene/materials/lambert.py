"""The ideal diffuse reflector."""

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
)
from pathtracer.scene.material import Material
from pathtracer.scene.parameter import (
    Reflectance,
)


class Lambert(Material):
    """An ideal diffuse reflector."""

    model = "lambert"
    positional = ("base_color",)

    base_color: Reflectance = (0.5, 0.5, 0.5)

    def features(self) -> set[str]:
        return set()


@func
def lobe_weights(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref) -> Lobes:
    return Lobes(diffuse=1)


@func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    return Response(diffuse=material.base_color * (1 / PI))
