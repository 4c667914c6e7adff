"""The lobes of Phong (1975) and Blinn (1977), as reciprocal BRDFs that reflect `specular_color` head-on.

Phong's is that of Lafortune and Willems, Using the Modified Phong Reflectance Model for Physically Based
Rendering (1994). The exponent travels as a microfacet width, so that the rasterizer can blur it like the others.
"""

from math import pi as PI

from pathtracer.scene.kernel import (
    AnglesRef,
    Direction,
    Lobes,
    MaterialRef,
    Response,
    Scattering,
    SceneRef,
    SurfaceRef,
    Vec3Ref,
    dot,
    elementary,
    f32,
    func,
    largest,
    normalize,
    ti,
    vec2,
    vec3,
    warps,
)
from pathtracer.scene.material import Material
from pathtracer.scene.parameter import (
    Exponent,
    Reflectance,
)


class Phong(Material):
    """Diffuse, plus a power of the cosine around the mirror direction that reflects `specular_color` head-on."""

    model = "phong"
    switches = ("is_blinn",)
    positional = ("base_color",)

    base_color: Reflectance = (0.5, 0.5, 0.5)
    specular_color: Reflectance = (0.2, 0.2, 0.2)
    shininess: Exponent = 32.0

    @property
    def is_blinn(self) -> bool:
        return self.model == "blinn-phong"


class BlinnPhong(Phong):
    """The same with the cosine of the half vector. Four times the `shininess` gives about the same highlight."""

    model = "blinn-phong"


@func
def _to_blinn(material: MaterialRef) -> f32:
    return ti.select(material.is_blinn, 1.0, 4.0)


@func
def set_widths(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> None:
    surface.alpha = vec2(ti.sqrt(2 / (material.shininess * _to_blinn(material) + 2)))


@func
def _exponent(material: MaterialRef, surface: SurfaceRef) -> f32:
    return ti.max(2 / (surface.alpha.x * surface.alpha.x) - 2, 1e-3) / _to_blinn(material)


@func
def lobe_weights(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref) -> Lobes:
    return Lobes(diffuse=largest(material.base_color), reflection=largest(material.specular_color))


@func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    """`reflection` is the albedo of a narrow lobe, for the rasterizer's sky."""
    falloff = angles.view * ti.select(material.is_blinn, angles.view, 1.0)
    return Response(diffuse=material.base_color * (1 / PI), reflection=material.specular_color * falloff)


@func
def sample(material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref, u: vec2) -> Direction:
    axis = ti.select(material.is_blinn, vec3(0, 0, 1), outgoing * vec3(-1, -1, 1))
    drop = 1 - elementary.power(u.x, 1 / (_exponent(material, surface) + 1))
    incoming = warps.cone(vec2(drop, u.y), axis, 1)
    faces = True
    if material.is_blinn:
        faces = dot(outgoing, incoming) > 0
        incoming = 2 * dot(outgoing, incoming) * incoming - outgoing
    return Direction(incoming, False, faces and incoming.z > 0)


@func
def lobe(material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref, incoming: Vec3Ref) -> Scattering:
    """Its value times the cosine, and the density of `sample`."""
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
