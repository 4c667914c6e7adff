"""The lobes of Phong (1975) and Blinn (1977), as reciprocal BRDFs that reflect `specular_color` head-on.

Phong's is that of Lafortune and Willems, Using the Modified Phong Reflectance Model for Physically Based
Rendering (1994). The exponent travels as a microfacet width, so that the rasterizer can blur it like the others.
"""

from pathtracer.bsdf.types import Direction, Lobes, Response, Scattering
from pathtracer.compute import elementary
from pathtracer.compute.types import (
    AnglesRef,
    Direction3,
    Direction3Ref,
    MaterialRef,
    SceneRef,
    SurfaceRef,
    f32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import PI, dot, largest, normalize
from pathtracer.sampling import warps


@ti.func
def _to_blinn(material: MaterialRef) -> f32:
    """Returns the factor that turns the material's exponent into Blinn's for a highlight of the same width."""
    return ti.select(material.is_blinn, 1.0, 4.0)


@ti.func
def set_widths(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> None:
    surface.alpha = vec2(ti.sqrt(2 / (material.shininess * _to_blinn(material) + 2)))


@ti.func
def _exponent(material: MaterialRef, surface: SurfaceRef) -> f32:
    return ti.max(2 / (surface.alpha.x * surface.alpha.x) - 2, 1e-3) / _to_blinn(material)


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    return Lobes(diffuse=largest(material.base_color), reflection=largest(material.specular_color))


@ti.func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    """Gives as `reflection` the albedo of a narrow lobe, which only the rasterizer's sky uses."""
    falloff = angles.view * ti.select(material.is_blinn, angles.view, 1.0)
    return Response(diffuse=material.base_color * (1 / PI), reflection=material.specular_color * falloff)


@ti.func
def sample(material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref, u: vec2) -> Direction:
    axis = ti.select(material.is_blinn, Direction3(0, 0, 1), outgoing * vec3(-1, -1, 1))
    drop = 1 - elementary.power(u.x, 1 / (_exponent(material, surface) + 1))
    incoming = warps.cone(vec2(drop, u.y), axis, 1)
    faces = True
    if material.is_blinn:
        faces = dot(outgoing, incoming) > 0
        incoming = 2 * dot(outgoing, incoming) * incoming - outgoing
    return Direction(incoming, False, faces and incoming.z > 0)


@ti.func
def lobe(
    material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref, incoming: Direction3Ref
) -> Scattering:
    """Returns the specular lobe's value times the cosine, and the density of `sample`."""
    n = _exponent(material, surface)
    half = normalize(outgoing + incoming)
    cosine = dot(outgoing * vec3(-1, -1, 1), incoming)
    scale = (n + 2) / (2 * PI)
    spread = 1.0
    if material.is_blinn:
        cosine = half.z
        spread = ti.max(4 * dot(outgoing, half), 1e-9)
        scale = (n + 2) * (n + 4) / (8 * PI * (n + elementary.power(2.0, -0.5 * n)))
    peak = ti.select(cosine > 0, elementary.power(ti.math.clamp(cosine, 1e-30, 1), n), 0)
    return Scattering(
        material.specular_color * (scale * peak * incoming.z), (n + 1) * peak / (2 * PI * spread)
    )
