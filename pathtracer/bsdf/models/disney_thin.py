"""The specular lobes of a thin surface, from Burley, Extending the Disney BRDF to a BSDF with Integrated Subsurface
Scattering (2015), in the form that Mitsuba 3's `principledthin` gives them.

The two lobes have different widths. Transmission is the shared microfacet lobe, and reflection takes the coat's place.
"""

from pathtracer.bsdf import fresnel, ggx
from pathtracer.bsdf.models.disney import LEAST_ALPHA, REC_709_LUMINANCE, tint_of, widths
from pathtracer.bsdf.types import Lobes, Response, Scattering
from pathtracer.compute.types import (
    AnglesRef,
    Direction3,
    Direction3Ref,
    MaterialRef,
    Normal3,
    Normal3Ref,
    SceneRef,
    Spectrum,
    SurfaceRef,
    f32,
    ti,
    vec2,
)
from pathtracer.compute.vectors import dot, largest

_LEAST_REFLECTED = 0.1  # Reflection has at least this weight in sampling.


@ti.func
def set_widths(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> None:
    surface.alpha = widths(material, (0.65 * material.ior - 0.35) * material.roughness)


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    reflected = ti.min(ti.max(fresnel.dielectric(outgoing.z, material.ior), _LEAST_REFLECTED), 0.5)
    return Lobes(coat=reflected, glass=(1 - reflected) * largest(material.base_color))


@ti.func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    """As in Mitsuba, no light passes in a direction that lies on the front of its facet."""
    reflected = fresnel.dielectric(angles.half, material.ior)
    is_behind = angles.half * angles.half < angles.light * (angles.view + angles.light)
    return Response(
        transmission=material.base_color * ti.select(is_behind, 1 - reflected, 0.0), coat=reflected
    )


@ti.func
def coat_alpha(material: MaterialRef) -> f32:
    return ti.max(material.roughness * material.roughness, LEAST_ALPHA)


@ti.func
def coat_lobe(
    material: MaterialRef, outgoing: Direction3Ref, incoming: Direction3Ref, half: Normal3Ref
) -> Scattering:
    """Evaluates the reflection, divided by the untinted Fresnel term, by which `response` multiplies it."""
    alpha, ior = widths(material, material.roughness), material.ior
    cosine = ti.max(dot(outgoing, half), 1e-9)
    f0 = fresnel.normal_reflectance(ior) * tint_of(material.base_color, Spectrum(REC_709_LUMINANCE))
    grazing = fresnel.schlick_weight(ti.select(ior > 1, cosine, fresnel.refracted_cosine(cosine, ior)))
    tinted = (f0 + (1 - f0) * grazing) / ti.max(fresnel.dielectric(cosine, ior), 1e-20)
    density = ggx.density(half, alpha)
    hidden = (1 + ggx.smith_lambda(outgoing, alpha)) * (1 + ggx.smith_lambda(incoming, alpha))
    return Scattering(
        (1 + (tinted - 1) * material.specular_tint) * (density / (4 * outgoing.z * hidden)),
        density * half.z / (4 * cosine),
    )


@ti.func
def sample_coat(material: MaterialRef, u: vec2) -> Normal3:
    """The facets that are visible from straight above have the density that `coat_lobe` states."""
    return ggx.sample_visible(Direction3(0, 0, 1), widths(material, material.roughness), u)
