"""KHR_materials_clearcoat: a GGX lobe around a normal of its own, mixed in by the Fresnel term of the view."""

from typing import Any

from pathtracer.bsdf import fresnel, ggx
from pathtracer.bsdf.types import Scattering
from pathtracer.compute.types import Direction3Ref, MaterialRef, Normal3, Spectrum, SurfaceRef, f32, ti, vec2
from pathtracer.compute.vectors import combine, cross, dot, normalize, perpendicular, project


@ti.func
def weight(material: MaterialRef, cosine: f32) -> f32:
    """Returns the coat's weight in the mix. All that lies under the coat, emission too, gets the rest."""
    return material.clearcoat * (0.04 + 0.96 * fresnel.schlick_weight(abs(cosine)))


@ti.func
def _frame(normal: Normal3) -> Any:
    first = perpendicular(normal)
    return [first, cross(normal, first), normal]


@ti.func
def sample_half(surface: SurfaceRef, outgoing: Direction3Ref, u: vec2) -> Normal3:
    """Samples a visible microfacet normal of the coat, in the surface's shading frame."""
    half = surface.coat_normal
    if surface.coat_alpha > 0:
        frame = _frame(half)
        half = combine(frame, ggx.sample_visible(project(frame, outgoing), vec2(surface.coat_alpha), u))
    return half


@ti.func
def lobe(surface: SurfaceRef, outgoing: Direction3Ref, incoming: Direction3Ref) -> Scattering:
    """Evaluates a rough coat, without its `weight`. A smooth coat gives 0."""
    result = Scattering()
    if surface.coat_alpha > 0 and dot(incoming, surface.coat_normal) > 0:
        frame = _frame(surface.coat_normal)
        alpha = vec2(surface.coat_alpha)
        view, light = project(frame, outgoing), project(frame, incoming)
        visible = ggx.density(normalize(view + light), alpha) / (4 * ti.max(view.z, 1e-7))
        hidden = 1 + ggx.smith_lambda(view, alpha)
        result = Scattering(Spectrum(visible / (hidden + ggx.smith_lambda(light, alpha))), visible / hidden)
    return result
