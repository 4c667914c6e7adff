"""The microfacet terms, in whichever form a material asks for."""

from typing import Any

from pathtracer.bsdf import beckmann, ggx
from pathtracer.bsdf.types import DISTRIBUTIONS, MASKINGS
from pathtracer.compute.types import (
    Direction3Ref,
    FeaturesRef,
    MaterialRef,
    Normal3,
    Normal3Ref,
    ValueRef,
    f32,
    ti,
    vec2,
)
from pathtracer.scene.material import MIRROR_ALPHA

_CORRELATED, _SEPARABLE, _SCHLICK_DIRECT = map(MASKINGS.index, ("correlated", "separable", "schlick-direct"))

# `density` is D, and `masking` is the G that the material asks for. `visible` is the true Smith G1 of the view, which
# the pdf needs whatever G is, and `lit` is that of the light.
Terms: Any = ti.types.struct(density=f32, masking=f32, visible=f32, lit=f32)


@ti.func
def alpha_of(roughness: f32) -> f32:
    """Returns the width of a lobe, which is the square of its roughness, or 0 if it is sampled as a mirror."""
    return ti.select(roughness * roughness < MIRROR_ALPHA, 0.0, roughness * roughness)


@ti.func
def widths(material: MaterialRef) -> vec2:
    """Stretches the lobe's width along the tangent, as in Burley, Physically-Based Shading at Disney (2012)."""
    aspect = ti.sqrt(1 - 0.9 * material.anisotropy)
    alpha = alpha_of(material.roughness)
    return vec2(alpha / aspect, alpha * aspect)


@ti.func
def terms(
    features: FeaturesRef,
    material: MaterialRef,
    alpha: vec2,
    outgoing: Direction3Ref,
    incoming: Direction3Ref,
    half: Normal3Ref,
) -> Terms:
    density, view, light = 0.0, 0.0, 0.0
    if alpha.x > 0:
        for code, distribution in ti.static(_distributions(features)):
            if material.distribution == code:
                density = distribution.density(half, alpha)
                view = distribution.smith_lambda(outgoing, alpha)
                light = distribution.smith_lambda(incoming, alpha)
    masking = vec2(1, 1 + view + light + ti.select(material.masking == _SEPARABLE, view * light, 0))
    if material.masking != _CORRELATED and material.masking != _SEPARABLE:
        masking = _schlick_masking(material, vec2(outgoing.z, abs(incoming.z)))
    return Terms(density, masking.x / masking.y, 1 / (1 + view), 1 / (1 + light))


@ti.func
def _schlick_masking(material: MaterialRef, cosines: vec2) -> vec2:
    """Returns the numerator and the denominator of G in Karis, Real Shading in Unreal Engine 4 (2013).

    It has one k for punctual lights, and another for the sky.
    """
    r = material.roughness
    k = ti.select(material.masking == _SCHLICK_DIRECT, (r + 1) * (r + 1) / 8, r * r / 2)
    below = cosines * (1 - k) + k
    return vec2(cosines.x * cosines.y, below.x * below.y + 1e-30)


@ti.func
def sample_visible(
    features: FeaturesRef, which: ValueRef, alpha: vec2, outgoing: Direction3Ref, u: vec2
) -> Normal3:
    """Samples a microfacet normal from the distribution with the code `which`. A mirror gives +Z."""
    half = Normal3(0, 0, 1)
    if alpha.x > 0:
        for code, distribution in ti.static(_distributions(features)):
            if which == code:
                half = distribution.sample_visible(outgoing, alpha, u)
    return half


def _distributions(features: Any) -> list[tuple[int, Any]]:
    """Returns the code and the module of each distribution that the scene uses."""
    modules = {"ggx": ggx, "beckmann": beckmann}
    return [(code, modules[name]) for code, name in enumerate(DISTRIBUTIONS) if getattr(features.bsdf, name)]
