"""Metallic-roughness: glTF 2.0 Appendix B (revision 77b44be7) with its material extensions.

From the top down: the clearcoat, the sheen, and the mix of metal and dielectric. In the dielectric a Fresnel
term puts the specular lobe over a mix of the diffuse lobe and the transmitting one.
"""

from pathtracer.backend import Ref, f32, i32, ti, vec2, vec3
from pathtracer.bsdf import clearcoat, fresnel, iridescence, kulla_conty, sheen
from pathtracer.bsdf.microfacet import MIRROR_ALPHA
from pathtracer.bsdf.types import Lobes, Response
from pathtracer.vectors import PI, dot, largest

# A rough surface reflects at steep half angles even where the view sees a Fresnel term of zero.
_LEAST_GRAZING_WEIGHT = 0.02
_USUAL_FILM_REFLECTANCE = 0.15


@ti.func
def widths(material: Ref) -> vec2:
    """KHR_materials_anisotropy widens the lobe along the tangent, toward an alpha of 1."""
    alpha = material.roughness * material.roughness
    along = alpha + (1 - alpha) * material.anisotropy**2
    return ti.select(along < MIRROR_ALPHA, 0.0, vec2(along, ti.max(alpha, MIRROR_ALPHA)))


@ti.func
def _dielectric_f0(material: Ref, ior: f32) -> vec3:
    return ti.min(fresnel.normal_reflectance(ior) * material.specular_color, 1) * material.specular


@ti.func
def lobe_weights(scene: Ref, material: Ref, surface: Ref, outgoing: Ref) -> Lobes:
    metallic, color = material.metallic, largest(material.base_color)
    f0 = largest(_dielectric_f0(material, material.ior))
    grazing = ti.max(fresnel.schlick_weight(outgoing.z), _LEAST_GRAZING_WEIGHT)
    opaque = 1 - metallic
    if ti.static(scene.features.extended):
        opaque *= 1 - material.transmission
        f0 += (_USUAL_FILM_REFLECTANCE - f0) * 0.5 * material.iridescence
    reflection = metallic * (color + (1 - color) * grazing)
    reflection += opaque * (f0 + (material.specular - f0) * grazing)
    diffuse = opaque * color * (1 - f0)
    if ti.static(scene.features.energy_preserving):
        if material.albedo_table != 0:
            lost = kulla_conty.lost_share(surface)
            diffuse += reflection * lost
            reflection *= 1 - lost
    lobes = Lobes(diffuse=diffuse, reflection=reflection)
    if ti.static(scene.features.extended):
        lobes.glass = (1 - metallic) * material.transmission
        _weigh_layers(scene, material, surface, outgoing, lobes)
    return lobes


@ti.func
def _weigh_layers(scene: Ref, material: Ref, surface: Ref, outgoing: Ref, lobes: Ref) -> None:
    """Also fills in the surface's coat. A layer's weight is relative to what it leaves of the base."""
    if ti.static(scene.features.sheen):
        if material.sheen_table != 0:
            albedo = ti.max(surface.view_albedos.sheen, _LEAST_GRAZING_WEIGHT)
            albedo = ti.min(largest(material.sheen_color) * albedo, 0.9)
            lobes.sheen = albedo / (1 - albedo)
    surface.coat_share = clearcoat.share(material, dot(outgoing, surface.coat_normal))
    surface.coat_alpha = clearcoat.width(material)
    lobes.coat = surface.coat_share / ti.max(1 - surface.coat_share, 1e-3)


@ti.func
def _is_matched(material: Ref, surface: Ref) -> i32:
    """Between media of one index there is no surface."""
    return surface.lobes.glass > 0 and not material.thin_walled and surface.eta == 1


@ti.func
def _outer_cosine(material: Ref, surface: Ref, cosine: f32) -> f32:
    """Schlick's term takes the angle in the thinner medium (KHR_materials_volume); 0 past the critical angle."""
    leaves = surface.lobes.glass > 0 and not material.thin_walled and surface.eta < 1
    return ti.select(leaves, fresnel.refracted_cosine(cosine, surface.eta), ti.max(cosine, 1e-9))


@ti.func
def reflected_share(scene: Ref, material: Ref, surface: Ref, cosine: f32) -> f32:
    share = 0.0
    if ti.static(scene.features.extended):
        outer, f0 = _outer_cosine(material, surface, cosine), largest(_dielectric_f0(material, surface.eta))
        share = f0 + (material.specular - f0) * fresnel.schlick_weight(outer)
        share += (_USUAL_FILM_REFLECTANCE - share) * 0.5 * material.iridescence
        share = ti.select(outer == 0, 1, ti.select(_is_matched(material, surface), 0, share))
    return share


@ti.func
def response(scene: Ref, material: Ref, surface: Ref, angles: Ref) -> Response:
    metallic, color, ior, cosine = material.metallic, material.base_color, material.ior, angles.half
    metal = color + (1 - color) * fresnel.schlick_weight(cosine)
    if ti.static(scene.features.extended):
        ior, cosine = surface.eta, _outer_cosine(material, surface, cosine)
    f0 = _dielectric_f0(material, ior)
    dielectric = f0 + (material.specular - f0) * fresnel.schlick_weight(cosine)
    if ti.static(scene.features.iridescent):
        if material.iridescence > 0:
            dielectric += (iridescence.reflectance(material, f0, cosine) - dielectric) * material.iridescence
            metal += (iridescence.reflectance(material, color, angles.half) - metal) * material.iridescence
    if ti.static(scene.features.extended):
        dielectric = ti.select(cosine == 0, 1.0, ti.select(_is_matched(material, surface), 0.0, dielectric))
    base = (1 - metallic) * ti.max(1 - largest(dielectric), 0) * color
    result = Response(diffuse=base * (1 / PI), reflection=metallic * metal + (1 - metallic) * dielectric)
    if ti.static(scene.features.energy_preserving):
        if material.albedo_table != 0:
            result.diffuse = kulla_conty.diffuse_lobes(material, surface, f0, angles)
    if ti.static(scene.features.extended):
        uncoated = under = 1 - surface.coat_share
        if ti.static(scene.features.sheen):
            if material.sheen_table != 0:
                under *= sheen.base_share(material, surface, angles)
        result = Response(
            diffuse=result.diffuse * (under * (1 - material.transmission)),
            reflection=result.reflection * under,
            transmission=base * (under * material.transmission),
            coat=surface.coat_share,
            sheen=material.sheen_color * uncoated,
        )
    return result
