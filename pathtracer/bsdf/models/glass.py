"""Smooth or rough glass, after Walter et al., Microfacet Models for Refraction through Rough Surfaces (2007)."""

from pathtracer.bsdf import fresnel
from pathtracer.bsdf.types import Lobes, Response
from pathtracer.compute.types import AnglesRef, Direction3Ref, MaterialRef, SceneRef, SurfaceRef, f32, ti


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    return Lobes(glass=1)


@ti.func
def glass_reflectance(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, cosine: f32) -> f32:
    """Returns the Fresnel reflectance. A thin wall's includes all the reflections between its two faces."""
    reflectance = fresnel.dielectric(cosine, surface.eta)
    if ti.static(scene.features.bsdf.extended):
        both = ti.min(2 * reflectance / (1 + reflectance), 1)  # A GPU's approximate x / x may exceed 1.
        reflectance = ti.select(material.thin_walled, both, reflectance)
    return reflectance


@ti.func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    return Response(
        reflection=material.specular_color * angles.dielectric,
        transmission=material.base_color * (1 - angles.dielectric),
    )
