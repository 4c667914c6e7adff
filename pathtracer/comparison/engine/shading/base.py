"""The base of glTF's material, without its layers, as an engine's conventions and bugs change it."""

from typing import Any

from pathtracer.bsdf import fresnel, kulla_conty
from pathtracer.bsdf.types import Response
from pathtracer.comparison.engine.conventions.choices import code_of
from pathtracer.comparison.engine.shading.departures import IMPLICIT, KELEMEN, UNMASKED
from pathtracer.comparison.engine.shading.uniforms import follows
from pathtracer.compute.types import AnglesRef, MaterialRef, Ref, ShaderRef, Spectrum, f32, ti, vec2
from pathtracer.compute.vectors import PI, largest

Reflectances: Any = ti.types.struct(dielectric=Spectrum, metal=Spectrum)
_BY_CHANNEL, _MIXED, _F0, _NONE = (
    code_of("diffuse_weight", name) for name in ("fresnel-rgb", "mixed-fresnel", "f0", "none")
)


@ti.func
def rise_of(shader: ShaderRef, cosine: f32) -> f32:
    """Gives the weight of F90. The Gaussian is that of Karis, Real Shading in Unreal Engine 4 (2013)."""
    gaussian = 2 ** ((-5.55473 * cosine - 6.98316) * cosine)
    return ti.select(
        follows(shader, "fresnel", "spherical-gaussian"), gaussian, fresnel.schlick_weight(cosine)
    )


@ti.func
def albedos_of(shader: ShaderRef, roughness: f32, cosine: f32) -> vec2:
    """Gives the specular lobe's albedos that multiply F0 and F90."""
    return kulla_conty.specular_albedos(shader, shader.uniforms.albedos, roughness, cosine)


@ti.func
def mixed(reflectances: Ref, material: MaterialRef) -> Spectrum:
    return ti.math.mix(reflectances.dielectric, reflectances.metal, material.metallic)


@ti.func
def at_normal(departures: Ref, material: MaterialRef) -> Reflectances:
    f0 = ti.min(fresnel.normal_reflectance(material.ior) * material.specular_color, 1) * material.specular
    f0 = ti.min(f0 * departures.f0_gain, 1)
    return Reflectances(f0, ti.math.mix(f0, material.base_color, departures.metal_f0))


@ti.func
def risen(shader: ShaderRef, material: MaterialRef, f0: Ref, rise: f32) -> Reflectances:
    """Gives Schlick's terms, with that weight of F90."""
    f90 = vec2(material.specular, 1)
    if follows(shader, "f90", "specular"):
        f90 = vec2(material.specular)
    elif follows(shader, "f90", "from-f0"):
        f90 = vec2(ti.min(16.5 * mixed(f0, material).sum(), 1))
    return Reflectances(ti.math.mix(f0.dielectric, f90.x, rise), ti.math.mix(f0.metal, f90.y, rise))


@ti.func
def reflected(departures: Ref, material: MaterialRef, terms: Ref) -> Spectrum:
    dielectric = ti.select(departures.full_fresnel > 0, 1.0, terms.dielectric)
    return ti.math.mix(
        dielectric, ti.select(departures.full_fresnel > 1, 1.0, terms.metal), material.metallic
    )


@ti.func
def diffuse_color(departures: Ref, material: MaterialRef, weighting: f32, f0: Ref, terms: Ref) -> Spectrum:
    """`weighting` is the code of a `diffuse_weight`, and `terms` are what the specular lobe reflects."""
    taken = ti.select(weighting == _BY_CHANNEL, terms.dielectric, largest(terms.dielectric))
    taken = ti.select(weighting == _MIXED, mixed(terms, material), taken)
    taken = ti.select(weighting == _F0, f0.dielectric, ti.select(weighting == _NONE, 0.0, taken))
    weight = ti.select(departures.inverts_diffuse_weight != 0, taken, 1 - taken)
    return (1 - material.metallic * (1 - departures.metal_diffuse)) * weight * material.base_color


@ti.func
def compensation(f0: Spectrum, albedo: f32) -> Spectrum:
    """Is the factor of Turquin, Practical Multiple Scattering Compensation for Microfacet Models (2019)."""
    return 1 + f0 * (1 / albedo - 1)


@ti.func
def base_response(shader: ShaderRef, material: MaterialRef, angles: AnglesRef) -> Response:
    departures = shader.departures
    f0 = at_normal(departures, material)
    rise = rise_of(shader, ti.select(departures.view_fresnel != 0, angles.view, angles.half))
    terms = taken = risen(shader, material, f0, rise * departures.grazing)
    if departures.spares_diffuse != 0:
        taken = risen(shader, material, f0, rise_of(shader, angles.half))
    diffuse = diffuse_color(departures, material, shader.conventions.diffuse_weight, f0, taken)
    return Response(diffuse=diffuse * (1 / PI), reflection=reflected(departures, material, terms))


@ti.func
def correlated_visibility(alpha: f32, view: f32, light: f32) -> f32:
    square = alpha * alpha
    hidden = light * ti.sqrt(view * view * (1 - square) + square)
    return 0.5 / ti.max(hidden + view * ti.sqrt(light * light * (1 - square) + square), 1e-12)


@ti.func
def specular_factor(shader: ShaderRef, material: MaterialRef, angles: AnglesRef) -> Spectrum:
    """Gives what the engine's visibility term and its multiple scattering make of glTF's specular lobe."""
    alpha, view, light = material.roughness**2, angles.view, angles.light
    visibility = right = correlated_visibility(alpha, view, light)
    wrong = shader.departures.wrong_visibility
    if wrong == UNMASKED:
        visibility = 0.25 / ti.max(view * light, 1e-6)
    elif wrong == IMPLICIT:
        visibility = 0.25
    elif wrong == KELEMEN:
        visibility = 0.25 / ti.max(angles.half**2, 1e-6)
    elif follows(
        shader, "visibility", "fast"
    ):  # See Hammon, PBR Diffuse Lighting for GGX+Smith Microsurfaces (2017).
        visibility = 0.5 / ti.max(ti.math.mix(2 * view * light, view + light, alpha), 1e-12)
    factor = Spectrum(visibility / right)
    if follows(shader, "multiple_scattering", "turquin"):
        f0 = mixed(at_normal(shader.departures, material), material)
        factor *= compensation(f0, albedos_of(shader, shader.base.table, view).sum())
    return factor
