"""Estimates the light that passes a clear coat, is reflected by a metal, and leaves again.

It follows Guo, Hašan and Zhao, Position-Free Monte Carlo Simulation for Arbitrary Layered BSDFs (2018). A walk starts
from the viewer. At each visit to the metal it is joined to the light in two ways, which the balance heuristic weighs:
through a direction that the light takes into the coat, and through the walk's own next direction. The estimate has no
bias. `sample` draws from a GGX lobe of about the right width and a diffuse one, so its pdf is exact.

Within the coat every direction is taken to point up. Both surfaces are GGX, with height-correlated masking.
"""

from typing import Any

from pathtracer.bsdf import fresnel, ggx
from pathtracer.bsdf.microfacet import alpha_of
from pathtracer.compute import elementary
from pathtracer.compute.types import (
    Direction3,
    Direction3Ref,
    MaterialRef,
    Normal3,
    Spectrum,
    f32,
    i32,
    ti,
    u32,
    uvec2,
    vec2,
)
from pathtracer.compute.vectors import PI, dot, largest, normalize
from pathtracer.sampling import warps
from pathtracer.sampling.sobol import mix, to_unit

_WALKS_WITHOUT_SEED = 32
_LATTICE = (0xC13FA9A9, 0x91E10DA5)  # These are the steps of the R2 sequence, in 32 bits.
_FAINT = 0.02  # Below this weight a walk is subject to roulette.

# A step is one reflection or refraction. `weight` is the value times the cosine, over `pdf`. `cosine` is that of the
# view with the microfacet. At a smooth surface `pdf` is 0.
_Step: Any = ti.types.struct(direction=Direction3, weight=f32, pdf=f32, cosine=f32)


@ti.func
def lobe_width(material: MaterialRef) -> f32:
    """Refraction widens the metal's lobe by the index, and each crossing of a rough coat adds to it."""
    metal = material.ior * alpha_of(material.metal_roughness)
    coat = (material.ior - 1) * alpha_of(material.roughness)
    return ti.min(ti.sqrt(metal * metal + coat * coat), 1)


@ti.func
def transmittance(material: MaterialRef, cosine: f32) -> f32:
    return elementary.exp(-material.thickness / ti.max(cosine, 1e-6))


@ti.func
def metal_reflectance(material: MaterialRef, cosine: f32) -> Spectrum:
    return fresnel.conductor(cosine, material.eta / material.ior, material.k / material.ior)


@ti.func
def _step(alpha: f32, view: Direction3Ref, direction: Direction3, half: Normal3, jacobian: f32) -> _Step:
    """Weighs a step from `view` to `direction`. `jacobian` turns a density of half vectors into one of directions."""
    first, second = ggx.smith_lambda(view, vec2(alpha)), ggx.smith_lambda(direction, vec2(alpha))
    result = _Step(direction, 0, 0, dot(view, half))
    if direction.z > 0 and result.cosine > 0:
        result.weight = (1 + first) / (1 + first + second)
        if alpha > 0:
            result.pdf = ggx.density(half, vec2(alpha)) * result.cosine * jacobian / ((1 + first) * view.z)
    return result


@ti.func
def _reflection(alpha: f32, view: Direction3Ref, direction: Direction3) -> _Step:
    """Evaluates the reflection between two given directions, without a Fresnel term."""
    half = normalize(view + direction)
    return _step(alpha, view, direction, half, 0.25 / ti.max(dot(view, half), 1e-9))


@ti.func
def _reflect(alpha: f32, view: Direction3Ref, u: vec2) -> _Step:
    """Samples a reflection, without a Fresnel term."""
    half = ggx.sample_visible(view, vec2(alpha), u)
    return _step(alpha, view, 2 * dot(view, half) * half - view, half, 0.25 / ti.max(dot(view, half), 1e-9))


@ti.func
def _refraction(alpha: f32, eta: f32, outside: Direction3Ref, inside: Direction3, half: Normal3) -> _Step:
    """Evaluates the refraction of flux into the coat, between two given directions."""
    outer, inner = dot(outside, half), dot(inside, half)
    result = _step(
        alpha, outside, inside, half, eta * eta * inner / ti.max((eta * inner - outer) ** 2, 1e-12)
    )
    result.weight *= (1 - fresnel.dielectric(outer, eta)) * (half.z > 0 and inner > 0)
    return result


@ti.func
def _refract(alpha: f32, eta: f32, outside: Direction3Ref, u: vec2) -> _Step:
    """Samples a refraction into the coat."""
    half = ggx.sample_visible(outside, vec2(alpha), u)
    cosine = dot(outside, half)
    inside = outside / eta + (fresnel.refracted_cosine(cosine, eta) - cosine / eta) * half
    return _refraction(alpha, eta, outside, inside, half)


@ti.func
def _numbers(seed: i32, walk: i32, dimension: i32) -> vec2:
    key = mix(u32(seed) ^ mix(u32(dimension) + u32(1)))
    return to_unit(uvec2(key, mix(key)) + u32(walk) * uvec2(u32(_LATTICE[0]), u32(_LATTICE[1])))


@ti.func
def estimate(material: MaterialRef, outgoing: Direction3Ref, incoming: Direction3Ref, seed: i32) -> Spectrum:
    """Estimates the BRDF times the cosine, by one random walk.

    With a `seed` of 0 it takes the mean of some fixed walks, which varies smoothly with the directions.
    """
    coat, metal, eta = alpha_of(material.roughness), alpha_of(material.metal_roughness), material.ior
    walks = ti.select(seed == 0, _WALKS_WITHOUT_SEED, 1)
    total = Spectrum(0)
    for walk in range(walks):
        light = _refract(coat, eta, incoming, _numbers(seed, walk, 0))
        start = _refract(coat, eta, outgoing, _numbers(seed, walk, 1))
        view = start.direction
        weight = Spectrum(start.weight)
        visit = 0
        while visit < material.base_visits and largest(weight) > 0:
            weight *= transmittance(material, view.z)
            if metal > 0 and light.weight > 0:
                joined = _reflection(metal, view, light.direction)
                mis_weight = ti.select(coat > 0, light.pdf / ti.max(light.pdf + joined.pdf, 1e-30), 1.0)
                value = (
                    joined.weight
                    * joined.pdf
                    * transmittance(material, light.direction.z)
                    / light.direction.z
                )
                total += (
                    weight * metal_reflectance(material, joined.cosine) * (value * light.weight * mis_weight)
                )
            rising = _reflect(metal, view, _numbers(seed, walk, 3 * visit + 2))
            up = rising.direction
            weight *= metal_reflectance(material, rising.cosine) * (
                rising.weight * transmittance(material, up.z)
            )
            if coat > 0 and rising.weight > 0:
                leaving = _refraction(coat, eta, incoming, up, normalize(eta * up - incoming))
                mis_weight = ti.select(metal > 0, rising.pdf / ti.max(rising.pdf + leaving.pdf, 1e-30), 1.0)
                total += weight * ti.select(
                    leaving.weight > 0, leaving.weight * leaving.pdf * mis_weight / up.z, 0.0
                )
            falling = _reflect(coat, up, _numbers(seed, walk, 3 * visit + 3))
            view = falling.direction
            weight *= falling.weight * fresnel.dielectric(falling.cosine, 1 / eta)
            survival = ti.min(largest(weight) / _FAINT, 1)
            weight = ti.select(_numbers(seed, walk, 3 * visit + 4).x < survival, weight / survival, 0.0)
            visit += 1
    return total * (incoming.z / (eta * eta * walks))


@ti.func
def _diffuse_probability(width: f32) -> f32:
    """Tells how often to sample a diffuse lobe, for the light that spreads by reflections within the coat."""
    return 0.1 + 0.7 * width


@ti.func
def sample(material: MaterialRef, outgoing: Direction3Ref, u_lobe: f32, u: vec2) -> Direction3:
    width = lobe_width(material)
    half = ggx.sample_visible(outgoing, vec2(width), u)
    diffuse = warps.cosine_hemisphere(u, Normal3(0, 0, 1))
    return ti.select(u_lobe < _diffuse_probability(width), diffuse, 2 * dot(outgoing, half) * half - outgoing)


@ti.func
def pdf(material: MaterialRef, outgoing: Direction3Ref, incoming: Direction3Ref) -> f32:
    width = lobe_width(material)
    diffuse = _diffuse_probability(width)
    return diffuse * incoming.z / PI + (1 - diffuse) * _reflection(width, outgoing, incoming).pdf
