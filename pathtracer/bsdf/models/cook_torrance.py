"""Metallic-roughness: glTF 2.0 Appendix B (revision 77b44be7) with its material extensions.

From the top down: the clearcoat, the sheen, and the mix of metal and dielectric. In the dielectric a Fresnel
term puts the specular lobe over a mix of the diffuse lobe and the transmitting one.
"""

from pathtracer.bsdf import clearcoat, fresnel, iridescence, kulla_conty, microfacet, sheen, tables
from pathtracer.bsdf.types import Lobes, Response, Tables
from pathtracer.compute.types import (
    AnglesRef,
    Direction3Ref,
    LobesRef,
    MaterialRef,
    SceneRef,
    Spectrum,
    SurfaceRef,
    f32,
    i32,
    ti,
    vec2,
)
from pathtracer.compute.vectors import PI, dot, largest
from pathtracer.scene.materials import CookTorrance

# A rough surface reflects at steep half angles even where the view sees a Fresnel term of zero.
_LEAST_GRAZING_WEIGHT = 0.02
_USUAL_FILM_REFLECTANCE = 0.15


def needed_tables(material: CookTorrance) -> Tables:
    if material.energy_preserving:
        yield "albedo_table", kulla_conty.albedo_table, (material.distribution, material.masking)
    if material.has("sheen_color"):
        yield "sheen_table", tables.tabulated, (sheen.table_row, tables.rows_for(material.sheen_roughness))


@ti.func
def set_widths(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> None:
    """KHR_materials_anisotropy widens the lobe along the tangent, toward an alpha of 1."""
    if ti.static(scene.features.bsdf.extended):
        alpha = material.roughness * material.roughness
        least = microfacet.MIRROR_ALPHA
        along = alpha + (1 - alpha) * material.anisotropy**2
        surface.alpha = ti.select(along < least, 0.0, vec2(along, ti.max(alpha, least)))


@ti.func
def _dielectric_f0(material: MaterialRef, ior: f32) -> Spectrum:
    return ti.min(fresnel.normal_reflectance(ior) * material.specular_color, 1) * material.specular


@ti.func
def _transmission(material: MaterialRef, surface: SurfaceRef) -> f32:
    """Returns the weight of transmission, which is 1 from inside a solid.

    A diffuse lobe there would add to total internal reflection, and gain energy without end.
    """
    is_within = surface.inside and material.transmission > 0 and not material.thin_walled
    return ti.select(is_within, 1.0, material.transmission)


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    metallic = material.metallic
    color = largest(material.base_color)
    f0 = largest(_dielectric_f0(material, material.ior))
    grazing = ti.max(fresnel.schlick_weight(outgoing.z), _LEAST_GRAZING_WEIGHT)
    opaque = 1 - metallic
    if ti.static(scene.features.bsdf.extended):
        opaque *= 1 - _transmission(material, surface)
        f0 += (_USUAL_FILM_REFLECTANCE - f0) * 0.5 * material.iridescence
    reflection = metallic * (color + (1 - color) * grazing)
    reflection += opaque * (f0 + (material.specular - f0) * grazing)
    diffuse = opaque * color * (1 - f0)
    if ti.static(scene.features.bsdf.energy_preserving):
        if material.albedo_table != 0:
            lost = kulla_conty.lost_energy(surface)
            diffuse += reflection * lost
            reflection *= 1 - lost
    lobes = Lobes(diffuse=diffuse, reflection=reflection)
    if ti.static(scene.features.bsdf.translucent):
        lobes.diffuse *= 1 - material.diffuse_transmission
        lobes.translucent = (
            opaque * (1 - f0) * material.diffuse_transmission * largest(material.transmittance)
        )
    if ti.static(scene.features.bsdf.extended):
        lobes.glass = (1 - metallic) * _transmission(material, surface)
        _weigh_layers(scene, material, surface, outgoing, lobes)
    return lobes


@ti.func
def _weigh_layers(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref, lobes: LobesRef
) -> None:
    """Sets the sampling weights of the sheen and the coat, and the surface's coat.

    A layer's weight is relative to what it leaves of the base.
    """
    if ti.static(scene.features.bsdf.sheen):
        if material.sheen_table != 0:
            albedo = ti.max(surface.view_albedos.sheen, _LEAST_GRAZING_WEIGHT)
            albedo = ti.min(largest(material.sheen_color) * albedo, 0.9)
            lobes.sheen = albedo / (1 - albedo)
    surface.coat_weight = clearcoat.weight(material, dot(outgoing, surface.coat_normal))
    surface.coat_alpha = microfacet.alpha_of(material.clearcoat_roughness)
    lobes.coat = surface.coat_weight / ti.max(1 - surface.coat_weight, 1e-3)


@ti.func
def _is_matched(material: MaterialRef, surface: SurfaceRef) -> i32:
    """Tells whether the glass has the same index on both sides, so that it reflects nothing."""
    return surface.lobes.glass > 0 and not material.thin_walled and surface.eta == 1


@ti.func
def _outer_cosine(material: MaterialRef, surface: SurfaceRef, cosine: f32) -> f32:
    """Returns the cosine in the thinner medium, which Schlick's term takes (KHR_materials_volume).

    It is 0 past the critical angle.
    """
    leaves = surface.lobes.glass > 0 and not material.thin_walled and surface.eta < 1
    return ti.select(leaves, fresnel.refracted_cosine(cosine, surface.eta), ti.max(cosine, 1e-9))


@ti.func
def glass_reflectance(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, cosine: f32) -> f32:
    reflectance = 0.0
    if ti.static(scene.features.bsdf.extended):
        outer = _outer_cosine(material, surface, cosine)
        f0 = largest(_dielectric_f0(material, surface.eta))
        reflectance = f0 + (material.specular - f0) * fresnel.schlick_weight(outer)
        reflectance += (_USUAL_FILM_REFLECTANCE - reflectance) * 0.5 * material.iridescence
        reflectance = ti.select(outer == 0, 1, ti.select(_is_matched(material, surface), 0, reflectance))
    return reflectance


@ti.func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    metallic = material.metallic
    color = material.base_color
    ior = material.ior
    cosine = angles.half
    metal = color + (1 - color) * fresnel.schlick_weight(cosine)
    if ti.static(scene.features.bsdf.extended):
        ior = surface.eta
        cosine = _outer_cosine(material, surface, cosine)
    f0 = _dielectric_f0(material, ior)
    dielectric = f0 + (material.specular - f0) * fresnel.schlick_weight(cosine)
    if ti.static(scene.features.bsdf.iridescent):
        if material.iridescence > 0:
            dielectric += (iridescence.reflectance(material, f0, cosine) - dielectric) * material.iridescence
            metal += (iridescence.reflectance(material, color, angles.half) - metal) * material.iridescence
    if ti.static(scene.features.bsdf.extended):
        dielectric = ti.select(cosine == 0, 1.0, ti.select(_is_matched(material, surface), 0.0, dielectric))
    base = (1 - metallic) * ti.max(1 - largest(dielectric), 0) * color
    result = Response(diffuse=base * (1 / PI), reflection=metallic * metal + (1 - metallic) * dielectric)
    if ti.static(scene.features.bsdf.energy_preserving):
        if material.albedo_table != 0:
            result.diffuse = kulla_conty.diffuse_lobes(material, surface, f0, angles)
    if ti.static(scene.features.bsdf.extended):
        transmission = _transmission(material, surface)
        uncoated = under = 1 - surface.coat_weight
        if ti.static(scene.features.bsdf.sheen):
            if material.sheen_table != 0:
                under *= sheen.albedo_scaling(material, surface, angles)
        result = Response(
            diffuse=result.diffuse * (under * (1 - transmission)),
            reflection=result.reflection * under,
            transmission=base * (under * transmission),
            coat=surface.coat_weight,
            sheen=material.sheen_color * uncoated,
        )
        if ti.static(scene.features.bsdf.translucent):
            weight = (1 - metallic) * ti.max(1 - largest(dielectric), 0) * under * (1 - transmission)
            result.translucent = material.transmittance * (weight * material.diffuse_transmission * (1 / PI))
            result.diffuse *= 1 - material.diffuse_transmission
    return result
