"""OpenPBR Surface 1.1, as the mixture of lobes that its specification derives.

From the top down: fuzz, the coat, and a mix of metal, glass, subsurface scattering and diffuse reflection. Each layer
leaves to the next what it does not reflect toward the viewer, and `measure` finds those albedos at each point. Rough
metal and glass are scaled to make up for the light that meets more than one facet (Turquin, Practical Multiple
Scattering Compensation for Microfacet Models, 2019). The parameters in `OpenPBR.shared_names` have glTF's names here.
"""

from typing import Any

from pathtracer.bsdf import clearcoat, eon, fresnel, fuzz, iridescence
from pathtracer.bsdf.facet_means import mean_over_facets, unmasked_reflection, unmasked_transmission
from pathtracer.bsdf.microfacet import alpha_of
from pathtracer.bsdf.types import SMOOTH_COAT, Direction, Lobes, Response, Scattering
from pathtracer.compute import elementary
from pathtracer.compute.lazy_taichi import builds_code, variable
from pathtracer.compute.types import (
    AnglesRef,
    Direction3,
    Direction3Ref,
    MaterialRef,
    Normal3,
    Ref,
    ResponseRef,
    SceneRef,
    Spectrum,
    SurfaceRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import PI, dot, largest, normalize, project
from pathtracer.scene.material import MIRROR_ALPHA
from pathtracer.scene.materials.open_pbr import LEAST_TRANSMITTANCE, weighted_ior

_FILM_LOW, _FILM_HIGH = 0.2, 0.7  # In sampling, a film's reflectance lies between these.
# In sampling, no layer takes more of the light than this, and no metal less than that.
_MOST_TAKEN, _LEAST_TAKEN = 0.9, 0.02
_Sums: Any = ti.types.vector(7, f32)


@builds_code
def _weighted_ior(ior: Any, weight: Any) -> Any:
    return weighted_ior(variable(ior), variable(weight))


@ti.func
def derive(material: MaterialRef) -> None:
    """Under a coat, the Fresnel term has the ratio of the two indices, inverted if need be so that it has no TIR."""
    coat, index = material.clearcoat, material.specular_ior
    coated = ti.math.mix(index, ti.max(index / material.coat_ior, material.coat_ior / index), coat)
    material.ior = _weighted_ior(index, material.specular_weight)
    material.coated_ior = _weighted_ior(coated, material.specular_weight) - (1 - coat) * material.ior
    optical_depth = -elementary.log(ti.max(material.transmission_color, LEAST_TRANSMITTANCE))
    left = optical_depth - material.transmission_scatter
    material.absorption = (left + ti.max(largest(-left), 0)) * material.inverse_depth
    material.emission *= ti.math.mix(1.0, material.coat_color, coat)


@ti.func
def color(material: MaterialRef) -> Spectrum:
    """Blends the colours of the base's slabs by their weights. Glass with a depth counts as white."""
    base = material.base_weight * material.base_color
    opaque = ti.math.mix(base, material.subsurface_color, material.subsurface_weight)
    glass = ti.select(material.inverse_depth > 0, 1.0, material.transmission_color)
    return ti.math.mix(ti.math.mix(opaque, glass, material.transmission), base, material.metallic)


@ti.func
def _widths(alpha: f32, anisotropy: f32) -> vec2:
    along = alpha * ti.sqrt(2 / (1 + (1 - anisotropy) ** 2))
    return ti.select(alpha > 0, vec2(along, ti.max(along * (1 - anisotropy), MIRROR_ALPHA)), 0.0)


@ti.func
def set_widths(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> None:
    """A rough coat roughens the base."""
    roughened = ti.sqrt(ti.sqrt(ti.min(material.roughness**4 + 2 * material.clearcoat_roughness**4, 1)))
    roughness = ti.math.mix(material.roughness, roughened, material.clearcoat)
    surface.alpha = _widths(alpha_of(roughness), material.anisotropy)
    surface.coat_alpha = alpha_of(material.clearcoat_roughness)


@ti.func
def coat_widths(material: MaterialRef, surface: SurfaceRef) -> vec2:
    """A smooth coat stays round where the rasterizer widens it by a lamp's size."""
    is_rough = alpha_of(material.clearcoat_roughness) > 0
    return _widths(surface.coat_alpha, ti.select(is_rough, material.coat_roughness_anisotropy, 0.0))


@ti.func
def _fuzz_normal(material: MaterialRef, surface: SurfaceRef) -> Normal3:
    return normalize(ti.math.mix(surface.diffuse_normal, surface.coat_normal, material.clearcoat))


@ti.func
def _is_within(material: MaterialRef, surface: SurfaceRef) -> i32:
    """Tells whether the viewer is within the glass, and so below the coat and the fuzz."""
    return surface.inside and material.is_solid


@ti.func
def _is_matched(material: MaterialRef, surface: SurfaceRef) -> i32:
    """Tells whether light passes into the glass unbent, as if each facet lay flat."""
    return material.is_solid and surface.eta == 1


@ti.func
def _outer_ratio(material: MaterialRef, surface: SurfaceRef) -> f32:
    """Returns the index of the base over that of what surrounds the object."""
    return ti.select(_is_within(material, surface), 1 / surface.eta, surface.eta)


@ti.func
def _outer_cosine(material: MaterialRef, surface: SurfaceRef, cosine: f32) -> f32:
    return ti.select(_is_within(material, surface), fresnel.refracted_cosine(cosine, surface.eta), cosine)


@ti.func
def _bare_dielectric(material: MaterialRef, surface: SurfaceRef, cosine: f32) -> f32:
    """Takes the Fresnel term on the side with the lower index, so that it is the same for light from either."""
    ratio = material.coated_ior + (1 - material.clearcoat) * _outer_ratio(material, surface)
    ratio = ti.max(ratio, 1e-3)
    outer = ti.select(surface.eta < 1, fresnel.refracted_cosine(cosine, surface.eta), ti.max(cosine, 1e-9))
    return ti.select(outer > 0, fresnel.dielectric(outer, ti.max(ratio, 1 / ratio)), 1.0)


@ti.func
def _with_film(material: MaterialRef, bare: Spectrum, base_ior: Spectrum, outer_cosine: f32) -> Spectrum:
    """Blends in the reflectance of the film, which lies between the base and the coat."""
    above = ti.math.mix(1.0, material.coat_ior, material.clearcoat)
    filmed = iridescence.airy_reflectance(
        fresnel.refracted_cosine(outer_cosine, above),
        material.iridescence_ior / above,
        base_ior / above,
        1000 * material.thin_film_thickness * above,
    )
    return ti.math.mix(bare, filmed, material.iridescence)


@ti.func
def _dielectric(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, cosine: f32) -> Spectrum:
    cosine = ti.select(_is_matched(material, surface), material.view_cosine, cosine)
    reflected = Spectrum(_bare_dielectric(material, surface, cosine))
    if ti.static(scene.features.bsdf.iridescent):
        if material.iridescence > 0 and reflected.x < 1:
            base = Spectrum(_outer_ratio(material, surface))
            reflected = _with_film(material, reflected, base, _outer_cosine(material, surface, cosine))
    return reflected


@ti.func
def _metal(scene: SceneRef, material: MaterialRef, cosine: f32) -> Spectrum:
    """Under a film the metal stands in for the real index that reflects as much head-on."""
    reflected = fresnel.f82_tint(cosine, material.base_weight * material.base_color, material.specular_color)
    if ti.static(scene.features.bsdf.iridescent):
        if material.iridescence > 0 and material.metallic > 0:
            amplitude = ti.min(ti.sqrt(reflected), 0.9999)
            above = ti.math.mix(1.0, material.coat_ior, material.clearcoat)
            reflected = _with_film(material, reflected, above * (1 + amplitude) / (1 - amplitude), cosine)
    return ti.min(material.specular_weight * reflected, 1)


@ti.func
def _clear_glass(material: MaterialRef, surface: SurfaceRef, face: Ref) -> Any:
    """Returns the reflectance of glass that absorbs nothing, given that of one `face`.

    A thin wall has two. From within, what the coat and the fuzz do not let out is reflected too.
    """
    passed = material.under_fuzz * (1 - material.clearcoat * material.coat_albedo)
    solid = ti.select(_is_within(material, surface), 1 - passed * (1 - face), face)
    return ti.min(ti.select(material.thin_walled, 2 * face / (1 + face), solid), 1)


@ti.func
def _for_sampling(material: MaterialRef, surface: SurfaceRef, cosine: f32) -> f32:
    """Stands in for the dielectric's reflectance, without the cost of the film."""
    bare = _bare_dielectric(material, surface, cosine)
    filmed = ti.select(bare < 1, ti.math.clamp(bare, _FILM_LOW, _FILM_HIGH), 1.0)
    return ti.math.mix(bare, filmed, material.iridescence)


@ti.func
def glass_reflectance(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, cosine: f32) -> f32:
    cosine = ti.select(_is_matched(material, surface), material.view_cosine, cosine)
    face = _for_sampling(material, surface, cosine)
    return _clear_glass(material, surface, face)


@ti.func
def _typical_cosine(cosine: f32, alpha: f32) -> f32:
    """The rougher a surface is, the more its visible facets face the viewer."""
    return ti.math.mix(cosine, 1.0, 0.6 * ti.sqrt(alpha))


@ti.func
def _entering(scene: SceneRef, material: MaterialRef) -> f32:
    """Returns the fraction of the subsurface slab's light that goes to the other side."""
    fraction = 0.0
    if ti.static(scene.features.bsdf.translucent):
        thin = 0.5 + 0.5 * material.subsurface_scatter_anisotropy
        fraction = ti.select(material.thin_walled, thin, material.diffuse_transmission)
    return fraction


@ti.func
def lobe_weights(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> Lobes:
    """Uses no measured albedo, so that the density is the same for every seed."""
    is_outside = not _is_within(material, surface)
    fuzzy = 0.0
    if ti.static(scene.features.bsdf.sheen):
        fuzzy = fuzz.albedo(dot(outgoing, _fuzz_normal(material, surface)), material.fuzz_roughness)
        fuzzy = ti.select(is_outside, ti.min(material.fuzz_weight * fuzzy, _MOST_TAKEN), 0.0)
    cosine = _typical_cosine(dot(outgoing, surface.coat_normal), surface.coat_alpha)
    coat = material.clearcoat * ti.min(fresnel.dielectric(cosine, material.coat_ior), _MOST_TAKEN)
    coat = ti.select(is_outside, coat, 0.0)
    base = (1 - fuzzy) * (1 - coat)

    cosine = _typical_cosine(outgoing.z, ti.min(surface.alpha.x, 1))
    dielectric = ti.select(is_outside, ti.min(_for_sampling(material, surface, cosine), _MOST_TAKEN), 0.0)
    own = material.base_weight * largest(material.base_color)
    metal = ti.max(ti.math.mix(own, 1.0, fresnel.schlick_weight(cosine)), _LEAST_TAKEN)
    opaque = base * (1 - material.metallic) * (1 - material.transmission)
    entering, tint = _entering(scene, material), largest(material.subsurface_color)
    below = opaque * (1 - dielectric)
    return Lobes(
        diffuse=below * ti.math.mix(own, (1 - entering) * tint, material.subsurface_weight),
        reflection=base * material.metallic * metal + opaque * dielectric,
        glass=base * (1 - material.metallic) * material.transmission,
        coat=(1 - fuzzy) * coat,
        sheen=fuzzy * largest(material.fuzz_color),
        translucent=below
        * material.subsurface_weight
        * entering
        * ti.select(material.thin_walled, tint, 1.0),
    )


@ti.func
def _weigh_coat_facet(given: Ref, view: Direction3, half: Normal3) -> Any:
    alpha, ior = ti.static(given)
    return ti.Vector([fresnel.dielectric(dot(view, half), ior) * unmasked_reflection(view, half, alpha)])


@ti.func
def _weigh_base_facet(given: Ref, view: Direction3, half: Normal3) -> Any:
    scene, material, surface, alpha = ti.static(given)
    reflected = unmasked_reflection(view, half, alpha)
    passed = unmasked_transmission(view, half, alpha, surface.eta, material.thin_walled)
    passed = ti.select(_is_matched(material, surface), 1.0, passed)
    face = _dielectric(scene, material, surface, dot(view, half))
    glass = _clear_glass(material, surface, face)
    return _Sums(reflected, face * reflected, glass * reflected + (1 - glass) * passed)


@ti.func
def _coat_transmittance(material: MaterialRef, cosine: f32) -> Spectrum:
    """Returns what one crossing of the coat leaves of light that has this cosine outside it."""
    inner = ti.max(fresnel.refracted_cosine(cosine, material.coat_ior), 1e-3)
    return elementary.power(ti.max(material.coat_color, 1e-30), 0.5 / inner)


@ti.func
def _darkening(material: MaterialRef, cosine: f32) -> Spectrum:
    """Returns the factor for the light that the coat sends back to the base, which absorbs some of it each time."""
    ior = material.coat_ior
    denser = ti.max(ior, 1 / ior)
    mean = (denser - 1) / (4.08567 + 1.00071 * denser)  # Kulla and Conty fit this to the mean Fresnel term.
    rough = ti.select(ior > 1, 1 - (1 - mean) / (ior * ior), mean)
    f0 = fresnel.normal_reflectance(material.coated_ior + (1 - material.clearcoat) * material.ior)
    roughness = ti.math.mix(ti.math.mix(1.0, material.roughness, f0), material.roughness, material.metallic)
    returned = ti.min(ti.math.mix(fresnel.dielectric(cosine, ior), rough, roughness), 0.999)
    own = material.base_weight * material.base_color
    opaque = ti.math.mix(ti.math.mix(own, material.subsurface_color, material.subsurface_weight), 1.0, f0)
    dielectric = ti.math.mix(opaque, 1.0, material.transmission)
    albedo = ti.math.mix(dielectric, ti.min(material.specular_weight * own, 1), material.metallic)
    darkened = (1 - returned) / (1 - albedo * returned)
    return ti.math.mix(1.0, darkened, material.clearcoat * material.coat_darkening)


@ti.func
def _measure_layers(
    scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref
) -> None:
    """From within, the layers are taken as smooth, and are met in the direction in which the view leaves."""
    view = project(clearcoat.frame_along_tangent(surface.coat_normal), outgoing)
    fuzz_cosine, alpha = dot(outgoing, _fuzz_normal(material, surface)), coat_widths(material, surface)
    if _is_within(material, surface):
        least = ti.min(ti.sqrt(surface.alpha.x), 1)  # Rough glass lets light out past the critical angle too.
        fuzz_cosine = ti.math.clamp(_outer_cosine(material, surface, outgoing.z), least, 1)
        view, alpha = Direction3(ti.sqrt(1 - fuzz_cosine**2), 0, fuzz_cosine), vec2(0)
    view.z = ti.max(view.z, 1e-7)
    surface.view_albedos.sheen = 0
    if ti.static(scene.features.bsdf.sheen):
        surface.view_albedos.sheen = fuzz.albedo(fuzz_cosine, material.fuzz_roughness)
    material.under_fuzz = 1 - material.fuzz_weight * surface.view_albedos.sheen
    material.coat_albedo, material.coat_tint, material.darkening = 0.0, Spectrum(1), Spectrum(1)
    if material.clearcoat > 0:
        ior = material.coat_ior
        given = ti.static((alpha, ior))
        material.coat_albedo = mean_over_facets(_weigh_coat_facet, 1, given, view, alpha, ior, material.seed)[
            0
        ]
        material.coat_tint = _coat_transmittance(material, view.z)
        material.darkening = _darkening(material, view.z)


@ti.func
def measure(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref) -> None:
    material.view_cosine = outgoing.z
    _measure_layers(scene, material, surface, outgoing)
    alpha = ti.select(surface.lobes.reflection + surface.lobes.glass > 0, surface.alpha, 0.0)
    given = ti.static((scene, material, surface, alpha))
    means = mean_over_facets(_weigh_base_facet, 7, given, outgoing, alpha, surface.eta, material.seed)
    material.unmasked = means[0]
    material.specular_albedo = vec3(means[1], means[2], means[3])
    material.glass_albedo = vec3(means[4], means[5], means[6])


@ti.func
def _mean_face(material: MaterialRef) -> Spectrum:
    return ti.min(material.specular_albedo / ti.max(material.unmasked, 1e-6), 1)


@ti.func
def facet_albedos(material: MaterialRef, surface: SurfaceRef) -> tuple[Spectrum, Spectrum]:
    """Clear glass transmits all of its measured albedo that it does not reflect."""
    glass = _clear_glass(material, surface, _mean_face(material))
    passed = ti.max(material.glass_albedo - glass * material.unmasked, 0)
    return Spectrum(material.unmasked), passed / ti.max(1 - glass, 1e-6)


@ti.func
def _glass(
    material: MaterialRef, surface: SurfaceRef, face: Spectrum, cosine: f32
) -> tuple[Spectrum, Spectrum]:
    """Returns what the glass reflects and transmits. A thin wall absorbs at each of the crossings within it."""
    reflected = _clear_glass(material, surface, face)
    transmitted = (1 - face) * ti.select(material.inverse_depth > 0, 1.0, material.transmission_color)
    if material.thin_walled:
        inner = ti.max(fresnel.refracted_cosine(cosine, surface.eta), 1e-3)
        kept = elementary.power(ti.max(material.transmission_color, 1e-30), 1 / inner)
        transmitted = (1 - face) ** 2 * kept / ti.max(1 - (face * kept) ** 2, 1e-6)
        reflected = face * (1 + transmitted * kept)
    scale = (1 - material.metallic) * material.transmission / ti.max(material.glass_albedo, 1e-3)
    return reflected * scale, transmitted * scale


@ti.func
def _diffuse(scene: SceneRef, material: MaterialRef, angles: AnglesRef) -> tuple[Spectrum, Spectrum]:
    """Returns the BRDF and the BTDF of what lies under the opaque dielectric's surface."""
    white = eon.terms(material.base_diffuse_roughness, angles)
    if angles.is_mean:
        white = eon.mean_terms(material.base_diffuse_roughness, angles.view)
    own = material.base_weight * eon.brdf(material.base_color, material.base_diffuse_roughness, white)
    sheet = material.subsurface_color * ti.select(material.thin_walled, white.x + white.y, 1 / PI)
    entering, weight = _entering(scene, material), material.subsurface_weight
    passed = ti.select(material.thin_walled, sheet, 1 / PI)
    return ti.math.mix(own, (1 - entering) * sheet, weight), weight * entering * passed


@ti.func
def response(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    """From within glass the opaque slabs have no surface of their own, since they share its index."""
    is_within = _is_within(material, surface)
    face, metal = _dielectric(scene, material, surface, angles.half), _metal(scene, material, angles.half)
    if angles.is_mean:
        face = _mean_face(material)
    metal *= 1 + metal * (1 / ti.max(material.unmasked, 1e-3) - 1)
    reflected, transmitted = _glass(material, surface, face, angles.half)
    opaque = (1 - material.metallic) * (1 - material.transmission)
    tint = ti.min(material.specular_color, 1)
    reflected = ti.select(is_within, reflected, (reflected + opaque * face) * tint)
    below = opaque * ti.select(is_within, 1.0, 1 - material.specular_albedo)
    diffuse, translucent = _diffuse(scene, material, angles)

    coat, entered = material.clearcoat, (1 - material.coat_albedo) * material.coat_tint
    once = material.under_fuzz * ti.math.mix(1.0, entered, coat)
    twice = material.under_fuzz * ti.math.mix(
        1.0, entered * _coat_transmittance(material, angles.light), coat
    )
    covered = ti.select(is_within, 1.0, twice * material.darkening)
    return Response(
        diffuse=covered * below * diffuse,
        reflection=covered * (material.metallic * metal + reflected),
        transmission=ti.select(material.thin_walled, twice, once) * transmitted,
        coat=material.under_fuzz * coat * material.coat_albedo,
        sheen=material.fuzz_weight * material.fuzz_color,
        translucent=covered * below * translucent,
    )


@ti.func
def layer_lobes(
    scene: SceneRef,
    material: MaterialRef,
    surface: SurfaceRef,
    response: ResponseRef,
    outgoing: Direction3Ref,
    incoming: Direction3Ref,
) -> Scattering:
    """Evaluates the fuzz and a rough coat."""
    result = Scattering()
    if surface.lobes.coat > 0 and surface.coat_alpha > 0 and dot(incoming, surface.coat_normal) > 0:
        frame = clearcoat.frame_along_tangent(surface.coat_normal)
        coat = clearcoat.lobe_in(frame, coat_widths(material, surface), outgoing, incoming)
        reflected = fresnel.dielectric(dot(outgoing, normalize(outgoing + incoming)), material.coat_ior)
        result.value = coat.value * (material.under_fuzz * material.clearcoat * reflected)
        result.pdf = surface.lobes.coat * coat.pdf
    if ti.static(scene.features.bsdf.sheen):
        if surface.lobes.sheen > 0:
            density = fuzz.pdf(_fuzz_normal(material, surface), outgoing, incoming, material.fuzz_roughness)
            result.value += response.sheen * (surface.view_albedos.sheen * density)
            result.pdf += surface.lobes.sheen * density
    return result


@ti.func
def sample_layers(
    scene: SceneRef,
    material: MaterialRef,
    surface: SurfaceRef,
    outgoing: Direction3Ref,
    is_coat: i32,
    u: vec2,
) -> Direction:
    """Samples the coat, or else the fuzz."""
    frame = clearcoat.frame_along_tangent(surface.coat_normal)
    half = clearcoat.sample_half_in(frame, coat_widths(material, surface), outgoing, u)
    incoming = 2 * dot(outgoing, half) * half - outgoing
    is_valid = dot(outgoing, half) > 0 and dot(incoming, surface.coat_normal) > 0
    result = Direction(incoming, SMOOTH_COAT * (surface.coat_alpha == 0), is_valid)
    if ti.static(scene.features.bsdf.sheen):
        if not is_coat:
            normal = _fuzz_normal(material, surface)
            result = Direction(fuzz.sample(normal, outgoing, material.fuzz_roughness, u), False, True)
    return result
