"""A surface that reflects nothing."""

from pathtracer.bsdf.types import Lobes
from pathtracer.compute.types import Direction3Ref, MaterialRef, SceneRef, Spectrum, SurfaceRef, ti


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    return Lobes(diffuse=1)


@ti.func
def radiance(material: MaterialRef) -> Spectrum:
    return material.base_color
