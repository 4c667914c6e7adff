"""The lobes of Phong (1975) and Blinn (1977), as reciprocal BRDFs that reflect `specular_color` head-on.

Phong's is that of Lafortune and Willems, Using the Modified Phong Reflectance Model for Physically Based
Rendering (1994). The exponent travels as a microfacet width, so that the rasterizer can blur it like the others.
"""

from pathtracer.backend import Ref, f32, i32, ti, vec2, vec3
from pathtracer.bsdf.types import MODEL_CODES, Direction, Lobes, Response, Scattering
from pathtracer.elementary import power
from pathtracer.sampling import warps
from pathtracer.vectors import PI, dot, largest, normalize

_PHONG, _BLINN = MODEL_CODES["phong"], MODEL_CODES["blinn-phong"]


@ti.func
def is_either(material: Ref) -> i32:
    return material.model == _PHONG or material.model == _BLINN


@ti.func
def _to_blinn(material: Ref) -> f32:
    return ti.select(material.model == _PHONG, 4.0, 1.0)


@ti.func
def widths(material: Ref) -> vec2:
    return vec2(ti.sqrt(2 / (material.shininess * _to_blinn(material) + 2)))


@ti.func
def _exponent(material: Ref, surface: Ref) -> f32:
    return ti.max(2 / (surface.alpha.x * surface.alpha.x) - 2, 1e-3) / _to_blinn(material)


@ti.func
def lobe_weights(scene: Ref, material: Ref, surface: Ref, outgoing: Ref) -> Lobes:
    return Lobes(diffuse=largest(material.base_color), reflection=largest(material.specular_color))


@ti.func
def response(scene: Ref, material: Ref, surface: Ref, angles: Ref) -> Response:
    """`reflection` is the albedo of a narrow lobe, for the rasterizer's sky."""
    falloff = angles.view * ti.select(material.model == _PHONG, 1.0, angles.view)
    return Response(diffuse=material.base_color * (1 / PI), reflection=material.specular_color * falloff)


@ti.func
def sample(material: Ref, surface: Ref, outgoing: Ref, u: vec2) -> Direction:
    axis = ti.select(material.model == _PHONG, outgoing * vec3(-1, -1, 1), vec3(0, 0, 1))
    drop = 1 - power(u.x, 1 / (_exponent(material, surface) + 1))
    incoming, faces = warps.cone(vec2(drop, u.y), axis, 1), True
    if material.model == _BLINN:
        faces = dot(outgoing, incoming) > 0
        incoming = 2 * dot(outgoing, incoming) * incoming - outgoing
    return Direction(incoming, False, faces and incoming.z > 0)


@ti.func
def lobe(material: Ref, surface: Ref, outgoing: Ref, incoming: Ref) -> Scattering:
    """Its value times the cosine, and the density of `sample`."""
    n, half = _exponent(material, surface), normalize(outgoing + incoming)
    cosine, scale, spread = dot(outgoing * vec3(-1, -1, 1), incoming), (n + 2) / (2 * PI), 1.0
    if material.model == _BLINN:
        cosine, spread = half.z, ti.max(4 * dot(outgoing, half), 1e-9)
        scale = (n + 2) * (n + 4) / (8 * PI * (n + power(2.0, -0.5 * n)))
    peak = ti.select(cosine > 0, power(ti.math.clamp(cosine, 1e-30, 1), n), 0)
    return Scattering(
        material.specular_color * (scale * peak * incoming.z), (n + 1) * peak / (2 * PI * spread)
    )
