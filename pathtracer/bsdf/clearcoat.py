"""KHR_materials_clearcoat: a GGX lobe around a normal of its own, mixed in by the Fresnel term of the view."""

from typing import Any

from pathtracer.bsdf import fresnel, ggx
from pathtracer.bsdf.types import Scattering
from pathtracer.compute.types import (
    Direction3,
    Direction3Ref,
    MaterialRef,
    Normal3,
    Spectrum,
    SurfaceRef,
    VectorsRef,
    f32,
    ti,
    vec2,
)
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
def frame_along_tangent(normal: Normal3) -> Any:
    """Returns the axes of an anisotropic coat, the first of which follows that of the shading frame."""
    second = cross(normal, Direction3(1, 0, 0))
    second = ti.select(dot(second, second) > 1e-12, normalize(second), Direction3(0, 1, 0))
    return [cross(second, normal), second, normal]


@ti.func
def sample_half_in(frame: VectorsRef, alpha: vec2, outgoing: Direction3Ref, u: vec2) -> Normal3:
    """Samples a visible microfacet normal of a coat with those axes, in the surface's shading frame."""
    half = frame[2]
    if alpha.x > 0:
        half = combine(frame, ggx.sample_visible(project(frame, outgoing), alpha, u))
    return half


@ti.func
def sample_half(surface: SurfaceRef, outgoing: Direction3Ref, u: vec2) -> Normal3:
    frame = _frame(surface.coat_normal)
    return sample_half_in(frame, vec2(surface.coat_alpha), outgoing, u)


@ti.func
def lobe_in(frame: VectorsRef, alpha: vec2, outgoing: Direction3Ref, incoming: Direction3Ref) -> Scattering:
    """Evaluates a rough coat with those axes, without a Fresnel term."""
    view, light = project(frame, outgoing), project(frame, incoming)
    visible = ggx.density(normalize(view + light), alpha) / (4 * ti.max(view.z, 1e-7))
    hidden = 1 + ggx.smith_lambda(view, alpha)
    return Scattering(Spectrum(visible / (hidden + ggx.smith_lambda(light, alpha))), visible / hidden)


@ti.func
def lobe(surface: SurfaceRef, outgoing: Direction3Ref, incoming: Direction3Ref) -> Scattering:
    """Evaluates a rough coat, without its `weight`. A smooth coat gives 0."""
    result = Scattering()
    if surface.coat_alpha > 0 and dot(incoming, surface.coat_normal) > 0:
        frame = _frame(surface.coat_normal)
        result = lobe_in(frame, vec2(surface.coat_alpha), outgoing, incoming)
    return result
