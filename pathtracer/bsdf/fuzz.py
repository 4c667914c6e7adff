"""A layer of fibres: Zeltner, Burley and Chiang, Practical Multiple-Scattering Sheen Using Linearly Transformed Cosines
(2022). Their tables are replaced by the fits that OpenPBR's reference implementation uses.
"""

from pathtracer.compute.elementary import exp
from pathtracer.compute.types import Direction3, Direction3Ref, Normal3, f32, ti, vec2, vec4
from pathtracer.compute.vectors import PI, dot, normalize
from pathtracer.sampling.warps import cosine_hemisphere

_LEAST_ROUGHNESS = 0.01  # The fits begin here.


@ti.func
def albedo(cosine: f32, roughness: f32) -> f32:
    """Returns the albedo of white fuzz, which is a Gaussian over the view's cosine, plus a constant."""
    r = ti.max(roughness, _LEAST_ROUGHNESS)
    deviation = r * (0.0206607 + 1.58491 * r) / (0.0379424 + r * (1.32227 + r))
    centre = r * (-0.193854 + r * (-1.14885 + r * (1.7932 - 0.95943 * r * r))) / (0.046391 + r)
    constant = r * (0.000654023 + r * (-0.0207818 + 0.119681 * r)) / (1.26264 + r * (r - 1.92021))
    distance = (ti.max(cosine, 0) - centre) / deviation
    return ti.math.clamp(exp(-0.5 * distance * distance) / (deviation * (2 * PI) ** 0.5) + constant, 0, 1)


@ti.func
def _transform(normal: Normal3, outgoing: Direction3Ref, roughness: f32) -> vec4:
    """Returns a shear and a scale. The map to a cosine lobe is scale * w + shear * (w . normal)."""
    r = ti.max(roughness, _LEAST_ROUGHNESS)
    x = ti.math.clamp(dot(outgoing, normal), 0, 1)
    scale = r * (2.58126 * x + 0.813703 * r) / (1 + x * (0.310327 * x + 2.60994 * r))
    lean = ti.sqrt(1 - x) * (r - 1) * r**3 / (0.0000254053 + x * (1.71228 - 1.71506 * r) + 1.34174 * r * r)
    toward_viewer = normalize(outgoing - dot(outgoing, normal) * normal)
    return vec4((1 - scale) * normal + lean * toward_viewer, scale)


@ti.func
def pdf(normal: Normal3, outgoing: Direction3Ref, incoming: Direction3Ref, roughness: f32) -> f32:
    """Returns the density of `sample`. Times the `albedo`, it is the BRDF times the cosine."""
    transform = _transform(normal, outgoing, roughness)
    shear, scale = transform.xyz, transform.w
    cosine = dot(incoming, normal)
    mapped = scale * incoming + cosine * shear
    return ti.max(cosine, 0) * (1 / PI) * (scale / ti.max(dot(mapped, mapped), 1e-15)) ** 2


@ti.func
def sample(normal: Normal3, outgoing: Direction3Ref, roughness: f32, u: vec2) -> Direction3:
    mapped = cosine_hemisphere(u, normal)
    shear = _transform(normal, outgoing, roughness).xyz
    return normalize(mapped - dot(mapped, normal) * shear)
