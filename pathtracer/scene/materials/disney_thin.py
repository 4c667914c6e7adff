"""The specular lobes of a thin surface, from Burley, Extending the Disney BRDF to a BSDF with Integrated Subsurface
Scattering (2015), in the form that Mitsuba 3's `principledthin` gives them.

The two lobes have different widths. Transmission is the shared microfacet lobe, and reflection takes the coat's place.
"""

from pathtracer.scene.color import LUMINANCE
from pathtracer.scene.kernel import (
    AnglesRef,
    Lobes,
    MaterialRef,
    Response,
    Scattering,
    SceneRef,
    SurfaceRef,
    Vec3Ref,
    dot,
    f32,
    fresnel,
    func,
    ggx,
    largest,
    ti,
    vec2,
    vec3,
)
from pathtracer.scene.material import Material
from pathtracer.scene.materials.disney import LEAST_ALPHA
from pathtracer.scene.parameter import Fraction, Ior, Reflectance

_LUMINANCE = tuple(LUMINANCE.tolist())
_LEAST_REFLECTED = 0.1  # of the weights for sampling


class DisneyThin(Material):
    """A thin, clear sheet whose two rough faces blur the light that passes it, the more the higher its `ior`.

    `base_color` tints that light. `specular_tint` gives its hue to the reflection too.
    """

    model = "disney-thin"
    switches = ("thin_walled",)
    positional = ("base_color",)

    base_color: Reflectance = (1.0, 1.0, 1.0)
    roughness: Fraction = 0.5
    anisotropy: Fraction = 0.0
    specular_tint: Fraction = 0.0
    ior: Ior = 1.5

    @property
    def thin_walled(self) -> bool:
        return True

    @property
    def transmits(self) -> bool:
        return True

    @property
    def has_delta(self) -> bool:
        return False


@func
def _widths(material: MaterialRef, roughness: f32) -> vec2:
    aspect = ti.sqrt(1 - 0.9 * material.anisotropy)
    return ti.max(roughness * roughness * vec2(1 / aspect, aspect), LEAST_ALPHA)


@func
def set_widths(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> None:
    surface.alpha = _widths(material, (0.65 * material.ior - 0.35) * material.roughness)


@func
def lobe_weights(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref) -> Lobes:
    reflected = ti.min(ti.max(fresnel.dielectric(outgoing.z, material.ior), _LEAST_REFLECTED), 0.5)
    return Lobes(coat=reflected, glass=(1 - reflected) * largest(material.base_color))


@func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    """As in Mitsuba, no light passes in a direction that lies on the front of its facet."""
    reflected = fresnel.dielectric(angles.half, material.ior)
    is_behind = angles.half * angles.half < angles.light * (angles.view + angles.light)
    return Response(
        transmission=material.base_color * ti.select(is_behind, 1 - reflected, 0.0), coat=reflected
    )


@func
def coat_alpha(material: MaterialRef) -> f32:
    return ti.max(material.roughness * material.roughness, LEAST_ALPHA)


@func
def coat_lobe(material: MaterialRef, outgoing: Vec3Ref, incoming: Vec3Ref, half: Vec3Ref) -> Scattering:
    """The reflection, divided by the untinted Fresnel term, by which `response` multiplies it."""
    alpha, ior = _widths(material, material.roughness), material.ior
    cosine = ti.max(dot(outgoing, half), 1e-9)
    luminance = dot(material.base_color, vec3(_LUMINANCE))
    f0 = fresnel.normal_reflectance(ior) * ti.select(luminance > 0, material.base_color / luminance, 1.0)
    grazing = fresnel.schlick_weight(ti.select(ior > 1, cosine, fresnel.refracted_cosine(cosine, ior)))
    tinted = (f0 + (1 - f0) * grazing) / ti.max(fresnel.dielectric(cosine, ior), 1e-20)
    density = ggx.density(half, alpha)
    hidden = (1 + ggx.smith_lambda(outgoing, alpha)) * (1 + ggx.smith_lambda(incoming, alpha))
    return Scattering(
        (1 + (tinted - 1) * material.specular_tint) * (density / (4 * outgoing.z * hidden)),
        density * half.z / (4 * cosine),
    )


@func
def sample_coat(material: MaterialRef, u: vec2) -> vec3:
    """The facets that are visible from straight above have the density that `coat_lobe` states."""
    return ggx.sample_visible(vec3(0, 0, 1), _widths(material, material.roughness), u)
