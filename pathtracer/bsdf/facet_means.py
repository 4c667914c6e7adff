"""Averages over the GGX facets that a viewer sees, for albedos that depend on too many parameters for a table.

The facets lie on a lattice. A `seed` shifts a small one at random, so that its error averages out over a pixel's paths.
With a seed of 0 the lattice is fixed, and larger.
"""

from typing import Any

from pathtracer.bsdf import fresnel, ggx
from pathtracer.compute.types import Constant, Direction3, Normal3, Ref, f32, i32, ti, u32, uvec2, vec2
from pathtracer.compute.vectors import dot
from pathtracer.sampling.sobol import mix, to_unit

_SHIFTED, _FIXED = 32, 256
_AT_CRITICAL_ANGLE = 8  # A fixed lattice is so many times larger where total reflection puts a step in it.
_GOLDEN_TURN = 0x9E3779B9  # This is the golden ratio's fraction, in 32 bits.
# The sums are integers with this unit, because LLVM vectorises no sum of floats.
_ONE = 2**18


@ti.func
def mean_over_facets(
    weigh: Constant, size: Constant, given: Ref, view: Direction3, alpha: vec2, eta: f32, seed: i32
) -> Any:
    """Returns the mean of `weigh(given, view, half)`, a vector of `size` numbers from 0 to 1.

    `eta` is the index behind the facets over the one in front. With an `alpha` of 0 there is one facet.
    """
    count = ti.select(seed != 0, _SHIFTED, ti.select(eta < 1, _AT_CRITICAL_ANGLE * _FIXED, _FIXED))
    count = ti.select(alpha.x > 0, count, 1)
    key = mix(u32(seed))
    shift = ti.select(seed != 0 and count > 1, to_unit(uvec2(key, 0)).x, 0.5)
    first_turn, step = mix(key), 1 / count
    sums, total = ti.Vector([0] * size), 0
    for index in range(count):
        # The facets crowd toward the rim of the cap, where the steep ones lie, and weigh less there.
        weight = (index + shift) * step
        turn = to_unit(uvec2(first_turn + u32(index) * u32(_GOLDEN_TURN), 0)).x
        half = ggx.sample_visible(view, alpha, vec2(ti.min(1 - weight * weight, 0.999999), turn))
        sums += ti.cast(weigh(given, view, half) * (weight * _ONE) + 0.5, i32)
        total += i32(weight * _ONE + 0.5)
    return sums / total


@ti.func
def unmasked_reflection(view: Direction3, half: Normal3, alpha: vec2) -> f32:
    """Returns the fraction of a visible facet's reflection that leaves the surface, by height-correlated masking."""
    light = 2 * dot(view, half) * half - view
    hidden = 1 + ggx.smith_lambda(view, alpha)
    return ti.select(light.z > 0, hidden / (hidden + ggx.smith_lambda(light, alpha)), 0.0)


@ti.func
def unmasked_transmission(view: Direction3, half: Normal3, alpha: vec2, eta: f32, is_thin: i32) -> f32:
    """Does the same for transmission, whose masking is separable. A thin wall mirrors the reflected direction."""
    cosine = dot(view, half)
    refracted = (cosine / eta - fresnel.refracted_cosine(cosine, eta)) * half - view / eta
    light = ti.select(is_thin, 2 * cosine * half - view, -refracted)
    return ti.select(light.z > 0, 1 / (1 + ggx.smith_lambda(light, alpha)), 0.0)
