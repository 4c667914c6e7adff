"""A surface that reflects nothing."""

from pathtracer.scene.kernel import (
    AnglesRef,
    Lobes,
    MaterialRef,
    Response,
    SceneRef,
    SurfaceRef,
    Vec3Ref,
    func,
    vec3,
)
from pathtracer.scene.material import Material
from pathtracer.scene.parameter import Reflectance


class Unlit(Material):
    """Has the radiance `base_color` on both sides, whatever the light, and reflects nothing."""

    model = "unlit"
    positional = ("base_color",)

    base_color: Reflectance = (0.8, 0.8, 0.8)

    def features(self) -> set[str]:
        return {"unlit"}


@func
def lobe_weights(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref) -> Lobes:
    return Lobes(diffuse=1)


@func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    return Response()


@func
def radiance(material: MaterialRef) -> vec3:
    return material.base_color
