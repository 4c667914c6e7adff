"""Burley, Physically-Based Shading at Disney (2012), as in his `disney.brdf` but with a linear base colour.

`transmission` blends the dielectric part into rough glass, as in Burley, Extending the Disney BRDF to a BSDF
with Integrated Subsurface Scattering (2015). Seen from inside, a solid that transmits is that glass alone.

Mitsuba 3's variant differs in four ways: the untinted dielectric has the exact Fresnel term; luminance is that of
Rec. 709; the clearcoat is multiplied by 4 and both cosines; and from inside, the glass keeps its weight in the blend.
"""

from pathtracer.bsdf import fresnel, ggx
from pathtracer.bsdf.types import Lobes, Response, Scattering
from pathtracer.compute import elementary
from pathtracer.compute.types import (
    AnglesRef,
    Direction3Ref,
    MaterialRef,
    Normal3,
    Normal3Ref,
    ResponseRef,
    SceneRef,
    Spectrum,
    SurfaceRef,
    f32,
    ti,
    vec2,
)
from pathtracer.compute.vectors import PI, dot, largest
from pathtracer.images.color import LUMINANCE
from pathtracer.sampling import warps

LEAST_ALPHA = 0.001
_COAT_MASKING_ALPHA = 0.25
_BURLEY_LUMINANCE, REC_709_LUMINANCE = (0.3, 0.6, 0.1), tuple(LUMINANCE.tolist())


@ti.func
def widths(material: MaterialRef, roughness: f32) -> vec2:
    aspect = ti.sqrt(1 - 0.9 * material.anisotropy)
    return ti.max(roughness * roughness * vec2(1 / aspect, aspect), LEAST_ALPHA)


@ti.func
def set_widths(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> None:
    surface.alpha = widths(material, material.roughness)


@ti.func
def _glass_weight(material: MaterialRef) -> f32:
    return (1 - material.metallic) * material.transmission


@ti.func
def tint_of(color: Spectrum, weights: Spectrum) -> Spectrum:
    luminance = dot(color, weights)
    return ti.select(luminance > 0, color / luminance, 1.0)


@ti.func
def _schlick_part(material: MaterialRef, grazing: f32) -> Spectrum:
    """Returns the specular reflectance of the metal and of the opaque dielectric together."""
    opaque = (1 - material.metallic) * (1 - material.transmission)
    tint = tint_of(material.base_color, Spectrum(_BURLEY_LUMINANCE))
    dielectric = 0.08 * material.specular * (1 + (tint - 1) * material.specular_tint)
    f0 = material.metallic * material.base_color + opaque * dielectric
    return f0 + (material.metallic + opaque - f0) * grazing


@ti.func
def _diffuse(material: MaterialRef, angles: AnglesRef) -> f32:
    """Evaluates the retro-reflective diffuse term, blended by `subsurface` with the Hanrahan-Krueger one."""
    grazing = vec2(fresnel.schlick_weight(angles.view), fresnel.schlick_weight(angles.light))
    retro = material.roughness * angles.half * angles.half
    plain = 1 + (2 * retro - 0.5) * grazing
    flat = 1 + (retro - 1) * grazing
    subsurface = 1.25 * (flat.x * flat.y * (1 / ti.max(angles.view + angles.light, 1e-6) - 0.5) + 0.5)
    return (plain.x * plain.y * (1 - material.subsurface) + subsurface * material.subsurface) / PI


@ti.func
def _transmitted(material: MaterialRef) -> Spectrum:
    """Returns the albedo of diffuse transmission. A subsurface material enters white, since its medium is coloured."""
    fraction = (1 - material.metallic) * (1 - material.transmission) * material.diffuse_transmission
    return fraction * ti.select(material.has_subsurface, 1.0, material.base_color)


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    lobes = Lobes(glass=1)
    if not (surface.inside and _glass_weight(material) > 0):
        grazing = ti.max(fresnel.schlick_weight(outgoing.z), 0.02)
        diffuse = (1 - material.transmission) * largest(material.base_color) + 0.1 * material.sheen
        lobes = Lobes(
            diffuse=(1 - material.metallic) * diffuse,
            reflection=largest(_schlick_part(material, grazing)),
            glass=_glass_weight(material),
            coat=0.25 * material.clearcoat * (0.04 + 0.96 * grazing),
        )
        if ti.static(scene.features.bsdf.translucent):
            lobes.translucent = largest(_transmitted(material))
            lobes.diffuse -= (
                (1 - material.metallic) * (diffuse - 0.1 * material.sheen) * material.diffuse_transmission
            )
    return lobes


@ti.func
def glass_reflectance(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, cosine: f32) -> f32:
    return fresnel.dielectric(cosine, surface.eta)


@ti.func
def _as_in_mitsuba(
    material: MaterialRef, surface: SurfaceRef, angles: AnglesRef, result: ResponseRef
) -> None:
    glass = _glass_weight(material)
    metallic = material.metallic
    color = material.base_color
    if surface.inside and glass > 0:
        result.reflection *= glass
        result.transmission *= glass
    else:
        f0 = fresnel.normal_reflectance(surface.eta) * tint_of(color, Spectrum(REC_709_LUMINANCE))
        tinted = (1 - metallic) * material.specular_tint
        grazing = fresnel.schlick_weight(angles.half)
        result.reflection = metallic * (color + (1 - color) * grazing) + tinted * (f0 + (1 - f0) * grazing)
        result.reflection += (1 - metallic - tinted) * fresnel.dielectric(angles.half, surface.eta)
        result.coat *= 4 * angles.view * angles.light


@ti.func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    color = material.base_color
    glass = _glass_weight(material)
    luminance = Spectrum(_BURLEY_LUMINANCE)
    if ti.static(scene.features.bsdf.extended):
        luminance = ti.select(material.is_mitsuba, Spectrum(REC_709_LUMINANCE), luminance)
    result = Response(
        reflection=Spectrum(angles.dielectric), transmission=ti.sqrt(color) * (1 - angles.dielectric)
    )
    if not (surface.inside and glass > 0):
        grazing = fresnel.schlick_weight(angles.half)
        cloth = material.sheen * grazing * (1 + (tint_of(color, luminance) - 1) * material.sheen_tint)
        diffuse = (1 - material.transmission) * _diffuse(material, angles) * color
        if ti.static(scene.features.bsdf.translucent):
            diffuse *= 1 - material.diffuse_transmission
            cloth *= ti.select(material.has_subsurface, 1.0, 1 - material.diffuse_transmission)
        result = Response(
            diffuse=(1 - material.metallic) * (diffuse + cloth),
            reflection=_schlick_part(material, grazing) + glass * result.reflection,
            transmission=glass * result.transmission,
            coat=0.25 * material.clearcoat * (0.04 + 0.96 * grazing),
        )
        if ti.static(scene.features.bsdf.translucent):
            result.translucent = _transmitted(material) * (1 / PI)
    if ti.static(scene.features.bsdf.extended):
        if material.is_mitsuba:
            _as_in_mitsuba(material, surface, angles, result)
    return result


@ti.func
def coat_alpha(material: MaterialRef) -> f32:
    return 0.1 * (1 - material.clearcoat_gloss) + 0.001 * material.clearcoat_gloss


@ti.func
def coat_lobe(
    material: MaterialRef, outgoing: Direction3Ref, incoming: Direction3Ref, half: Normal3Ref
) -> Scattering:
    """Evaluates GTR1 with a fixed GGX masking term. No Smith term fits GTR1, so it has no visible normals to sample."""
    a2 = coat_alpha(material) ** 2
    density = (a2 - 1) / (
        PI * elementary.log(a2) * (half.x * half.x + half.y * half.y + a2 * half.z * half.z)
    )
    alpha = vec2(_COAT_MASKING_ALPHA)
    hidden = (1 + ggx.smith_lambda(outgoing, alpha)) * (1 + ggx.smith_lambda(incoming, alpha))
    pdf = density * half.z / (4 * ti.max(dot(outgoing, half), 1e-9))
    return Scattering(Spectrum(density / (4 * outgoing.z * hidden)), pdf)


@ti.func
def sample_coat(material: MaterialRef, u: vec2) -> Normal3:
    a2 = coat_alpha(material) ** 2
    sin2 = ti.min(ti.max((elementary.power(a2, 1 - u.x) - a2) / (1 - a2), 0), 1)
    return Normal3(ti.sqrt(sin2) * warps.circle(u.y), ti.sqrt(1 - sin2))
