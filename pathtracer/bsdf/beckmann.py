"""The anisotropic Beckmann distribution of microfacet normals, with its exact Smith term."""

from pathtracer.compute.elementary import acos, erf, erfinv, exp, polynomial, power, scaled_erfc
from pathtracer.compute.types import Direction3, Normal3, f32, ti, vec2, vec3
from pathtracer.compute.vectors import PI, normalize

_ROOT_PI = PI**0.5
_SLOPE_LIMIT = 4.0  # Less of the distribution lies beyond this than a random number resolves.
_GUESS = (1, -0.876, 0.4265, -0.0594)
_NEWTON_STEPS = 2  # These leave an error of 3e-6 in the CDF.
_BELOW_ONE = 1 - 2.0**-23


@ti.func
def _gauss(square: f32) -> f32:
    """Returns exp(-square), cut off where products with it would be denormal, and so slow."""
    return exp(ti.select(square < 50, -square, -100.0))


@ti.func
def density(half: Normal3, alpha: vec2) -> f32:
    cosine = ti.max(half.z, 1e-6)
    inverse = 1 / (alpha.x * alpha.y * cosine)
    slope = half.xy * alpha.yx * inverse
    return _gauss(slope.x * slope.x + slope.y * slope.y) * inverse / (PI * cosine**3)


@ti.func
def smith_lambda(direction: Direction3, alpha: vec2) -> f32:
    """Computes Smith's lambda exactly, and not by the rational fit that is usually taken with it.

    Walter et al., Microfacet Models for Refraction through Rough Surfaces (2007), give both.
    """
    spread = direction.xy * alpha
    a = ti.max(abs(direction.z), 1e-9) / ti.sqrt(spread.x * spread.x + spread.y * spread.y + 1e-30)
    return ti.max(0.5 * exp(ti.select(a < 5, -a * a, -100.0)) * (1 / (a * _ROOT_PI) - scaled_erfc(a)), 0)


@ti.func
def _visible_slope(cos: f32, sin: f32, u: f32) -> f32:
    """Samples the slope along the view, whose density is (cos - slope sin) exp(-slope^2).

    Newton's method finds erf(slope), from the first guess of Jakob, An Improved Visible Normal Sampling Routine for the
    Beckmann Distribution (2014).
    """
    steepest = ti.min(cos / ti.max(sin, 1e-9), _SLOPE_LIMIT)
    angle = acos(cos)
    top = ti.min(erf(steepest), _BELOW_ONE)
    target = u * (cos * (1 + top) + sin * (1 / _ROOT_PI) * exp(-steepest * steepest))
    x = ti.max(top - (1 + top) * power(1 - u, polynomial(angle, _GUESS)), -_BELOW_ONE)
    slope = erfinv(x)
    for _ in ti.static(range(_NEWTON_STEPS)):
        excess = cos * (1 + x) + sin * (1 / _ROOT_PI) * exp(-slope * slope) - target
        x = ti.min(ti.max(x - excess / ti.max(cos - sin * slope, 1e-9), -_BELOW_ONE), top)
        slope = erfinv(x)
    return slope


@ti.func
def sample_visible(outgoing: Direction3, alpha: vec2, u: vec2) -> Normal3:
    """Samples a microfacet normal in proportion to its area as seen from `outgoing`.

    It follows Heitz and d'Eon, Importance Sampling Microfacet-Based BSDFs using the Distribution of Visible Normals.
    """
    view = normalize(outgoing * vec3(alpha, 1))
    tilt = ti.sqrt(view.x * view.x + view.y * view.y)
    along = ti.select(tilt > 1e-9, view.xy / tilt, vec2(1, 0))
    across = erfinv(ti.min(ti.max(2 * u.y - 1, -_BELOW_ONE), _BELOW_ONE))
    slope = _visible_slope(view.z, tilt, u.x) * along + across * vec2(-along.y, along.x)
    return normalize(vec3(-alpha * slope, 1))
