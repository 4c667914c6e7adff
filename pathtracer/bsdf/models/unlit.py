"""A surface that reflects nothing."""

from pathtracer.bsdf.types import Lobes
from pathtracer.compute.types import MaterialRef, SceneRef, SurfaceRef, Vec3Ref, ti, vec3


@ti.func
def lobe_weights(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref) -> Lobes:
    return Lobes(diffuse=1)


@ti.func
def radiance(material: MaterialRef) -> vec3:
    return material.base_color
