"""The anisotropic GGX (Trowbridge-Reitz) distribution of microfacet normals."""

from pathtracer.compute.types import Direction3, Normal3, f32, ti, vec2, vec3
from pathtracer.compute.vectors import PI, dot, normalize
from pathtracer.sampling.warps import spherical_cap


@ti.func
def density(half: Normal3, alpha: vec2) -> f32:
    """Evaluates the distribution D. Summing squares avoids the cancellation in 1 - cos^2 at low roughness."""
    stretched = vec3(half.xy / alpha, half.z)
    square = dot(stretched, stretched)
    return 1 / (PI * alpha.x * alpha.y * square * square + 1e-30)


@ti.func
def smith_lambda(direction: Direction3, alpha: vec2) -> f32:
    """Computes Smith's lambda (Heitz, Understanding the Masking-Shadowing Function in Microfacet-Based BRDFs, 2014)."""
    slope = direction.xy * alpha * (1 / ti.max(abs(direction.z), 1e-9))
    return 0.5 * (ti.sqrt(1 + slope.x * slope.x + slope.y * slope.y) - 1)


@ti.func
def sample_visible(outgoing: Direction3, alpha: vec2, u: vec2) -> Normal3:
    """Samples a microfacet normal (Dupuy and Benyoub, Sampling Visible GGX Normals with Spherical Caps, 2023)."""
    stretch = vec3(alpha, 1)
    view = normalize(outgoing * stretch)
    return normalize((spherical_cap(u, 1 + view.z) + view) * stretch)
