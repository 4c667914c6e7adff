"""Evaluates and samples any material, as a mixture of the lobes that its model asks for.

`scene` gives the compile-time `features`. `material` is a record of `parameter_layout`.
"""

from pathtracer.bsdf import albedos, clearcoat, fresnel, microfacet, sheen
from pathtracer.bsdf.models import has, models_with
from pathtracer.bsdf.types import MODEL_CODES, SMOOTH_COAT, Angles, Direction, Lobes, Response, Scattering
from pathtracer.compute.types import (
    AlbedosRef,
    AnglesRef,
    Constant,
    Direction3,
    Direction3Ref,
    MaterialRef,
    Normal3,
    Normal3Ref,
    ResponseRef,
    ScatteringRef,
    SceneRef,
    Spectrum,
    SurfaceRef,
    TermsRef,
    ValueRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import PI, dot, largest, normalize
from pathtracer.sampling import warps

_LAMBERT, _COOK_TORRANCE = MODEL_CODES["lambert"], MODEL_CODES["cook-torrance"]
# Between media this much alike a ray goes straight on, however rough their boundary is.
_MATCHED_ETA = 1e-4


@ti.func
def _leaves_subsurface(material: MaterialRef, surface: SurfaceRef) -> i32:
    """Tells whether a subsurface material is met from within, where it is white and has only the translucent lobe."""
    return material.has_subsurface and surface.inside


@ti.func
def prepare(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref) -> None:
    """Sets the surface's widths and `lobes`, after `albedos.fill_in`. If it then `bounds_solid`, call `set_eta`."""
    if ti.static(scene.features.bsdf.glossy):
        if material.model != _LAMBERT:
            surface.alpha = microfacet.widths(material)
    for code, model in ti.static(models_with(scene.features, "set_widths")):
        if material.model == code:
            model.set_widths(scene, material, surface)
    if ti.static(scene.features.bsdf.extended):
        surface.eta = material.ior
    weights = Lobes()
    for code, model in ti.static(models_with(scene.features, "lobe_weights")):
        if material.model == code:
            weights = model.lobe_weights(scene, material, surface, outgoing)
    total = weights.diffuse + weights.reflection + weights.glass + weights.coat + weights.sheen
    if ti.static(scene.features.bsdf.translucent):
        total += weights.translucent
        if _leaves_subsurface(material, surface):
            weights, total = Lobes(translucent=1), 1.0
    scale = 1 / ti.max(total, 1e-30)
    surface.lobes = Lobes(
        weights.diffuse * scale,
        weights.reflection * scale,
        weights.glass * scale,
        weights.coat * scale,
        weights.sheen * scale,
        weights.translucent * scale,
    )


@ti.func
def _is_thin(scene: SceneRef, material: MaterialRef) -> i32:
    thin = 0
    if ti.static(scene.features.bsdf.extended):
        thin = material.thin_walled
    return thin


@ti.func
def bounds_solid(scene: SceneRef, material: MaterialRef, surface: SurfaceRef) -> i32:
    """Tells whether a path that passes the surface enters or leaves a solid, which refracts or absorbs."""
    is_entered = surface.lobes.glass > 0
    if ti.static(scene.features.bsdf.translucent):
        absorbs = largest(material.absorption) > 0 and not material.has_subsurface
        is_entered = is_entered or (surface.lobes.translucent > 0 and absorbs)
    return is_entered and not _is_thin(scene, material)


@ti.func
def set_eta(surface: SurfaceRef, eta: f32) -> None:
    surface.eta = ti.select(abs(eta - 1) < _MATCHED_ETA, 1.0, eta)


@ti.func
def measure(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref) -> None:
    """Finds the albedos of a model that has no tables for them. It follows `prepare` and `set_eta`."""
    for code, model in ti.static(models_with(scene.features, "measure")):
        if material.model == code:
            model.measure(scene, material, surface, outgoing)


@ti.func
def is_only_delta(surface: SurfaceRef) -> i32:
    """Tells whether all lobes are delta lobes, so that light sampling has nothing to find."""
    lobes = surface.lobes
    return (
        lobes.diffuse + lobes.translucent + lobes.sheen + surface.alpha.x + lobes.coat * surface.coat_alpha
        == 0
    )


@ti.func
def _refracts_sharply(surface: SurfaceRef) -> i32:
    return surface.alpha.x == 0 or surface.eta == 1


@ti.func
def _glass_reflectance(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, cosine: f32) -> f32:
    reflectance = 0.0
    if surface.lobes.glass > 0:
        for code, model in ti.static(models_with(scene.features, "glass_reflectance")):
            if material.model == code:
                reflectance = model.glass_reflectance(scene, material, surface, cosine)
    return reflectance


@ti.func
def sample(
    scene: SceneRef,
    material: MaterialRef,
    surface: SurfaceRef,
    outgoing: Direction3Ref,
    u_lobe: f32,
    u: vec2,
    facet: Normal3Ref,
) -> Direction:
    """Samples a direction with the density that `evaluate` gives. One that ends on the wrong side is not valid.

    `facet` is what `microfacet.sample_visible` gives for the same `u`. The diffuse lobe does not read it.
    """
    result = Direction(Direction3(0), False, False)
    transmits = False
    if u_lobe < surface.lobes.diffuse:
        result = Direction(warps.cosine_hemisphere(u, surface.diffuse_normal), False, True)
    elif ti.static(scene.features.bsdf.glossy):
        rest = u_lobe - surface.lobes.diffuse
        normal = Normal3(0, 0, 1)
        half = facet
        result.is_delta = surface.alpha.x == 0
        for code, model in ti.static(models_with(scene.features, "sample_coat")):
            if rest < surface.lobes.coat and material.model == code:
                half = model.sample_coat(material, u)
        if ti.static(scene.features.bsdf.extended):
            if rest < surface.lobes.coat and material.model == _COOK_TORRANCE:
                half = clearcoat.sample_half(surface, outgoing, u)
                normal = surface.coat_normal
                result.is_delta = SMOOTH_COAT * (surface.coat_alpha == 0)
        cosine = dot(outgoing, half)
        result.incoming = 2 * cosine * half - outgoing
        if ti.static(scene.features.bsdf.transmissive):
            transmits = 1 - u_lobe < surface.lobes.glass * (
                1 - _glass_reflectance(scene, material, surface, cosine)
            )
            if transmits and _is_thin(scene, material):
                result.incoming.z *= -1
            elif transmits:
                eta = surface.eta
                result.incoming = normalize(
                    (cosine / eta - fresnel.refracted_cosine(cosine, eta)) * half - outgoing / eta
                )
                result.is_delta = _refracts_sharply(surface)
        result.valid = cosine > 0 and (dot(result.incoming, normal) < 0) == transmits
        if ti.static(scene.features.bsdf.sheen):
            if surface.lobes.coat <= rest < surface.lobes.coat + surface.lobes.sheen:
                result = Direction(warps.cone(u, surface.diffuse_normal, 1), False, True)
        if ti.static(scene.features.bsdf.translucent):
            if 0 <= rest - (surface.lobes.coat + surface.lobes.sheen) < surface.lobes.translucent:
                result = Direction(-warps.cosine_hemisphere(u, surface.diffuse_normal), False, True)
                transmits = True
        for code, model in ti.static(models_with(scene.features, "sample_layers")):
            if rest < surface.lobes.coat + surface.lobes.sheen and material.model == code:
                result = model.sample_layers(scene, material, surface, outgoing, rest < surface.lobes.coat, u)
        for code, model in ti.static(models_with(scene.features, "sample_base")):
            if rest < surface.lobes.coat and material.model == code:
                result = Direction(
                    model.sample_base(material, outgoing, rest / surface.lobes.coat, u), False, True
                )
        for code, model in ti.static(models_with(scene.features, "sample")):
            if material.model == code:
                result = model.sample(material, surface, outgoing, u)
                transmits = result.incoming.z < 0
    result.valid = result.valid and (dot(result.incoming, surface.true_normal) < 0) == transmits
    return result


@ti.func
def respond(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, angles: AnglesRef) -> Response:
    """Returns what the material's model multiplies each lobe by, and sets `angles.dielectric`."""
    if ti.static(scene.features.bsdf.transmissive):
        angles.dielectric = _glass_reflectance(scene, material, surface, angles.half)
    response = Response()
    for code, model in ti.static(models_with(scene.features, "response")):
        if material.model == code:
            response = model.response(scene, material, surface, angles)
    if ti.static(scene.features.bsdf.translucent):
        if _leaves_subsurface(material, surface):
            response = Response(translucent=Spectrum(1 / PI))
    return response


@ti.func
def evaluate(
    scene: SceneRef,
    material: MaterialRef,
    surface: SurfaceRef,
    outgoing: Direction3Ref,
    incoming: Direction3,
    is_delta: i32,
    light_albedos: AlbedosRef,
    respond: Constant = respond,
) -> Scattering:
    """Returns the BSDF times the cosine, and the density of `sample`.

    They are those of the delta lobe if `is_delta` is set, and otherwise those of all the other lobes.
    """
    transmits = dot(incoming, surface.true_normal) < 0
    half = Normal3(0, 0, 1)
    angles = Angles(light=albedos.light_cosine(surface, incoming))
    angles.light_albedos = light_albedos
    if ti.static(scene.features.bsdf.glossy):
        if material.model != _LAMBERT:
            if not is_delta:
                is_mirrored = _is_thin(scene, material)
                if ti.static(scene.features.bsdf.translucent):
                    is_mirrored = is_mirrored or surface.lobes.glass == 0
                bend = ti.select(is_mirrored, vec3(1, 1, -1), surface.eta)
                half = normalize(outgoing + incoming * ti.select(transmits, bend, 1))
                half = ti.select(half.z < 0, -half, half)
            angles.view = ti.max(dot(outgoing, surface.diffuse_normal), 0)
            angles.half = abs(dot(outgoing, half))
    response = respond(scene, material, surface, angles)

    result = Scattering()
    if not transmits and not is_delta:
        result = Scattering(response.diffuse * angles.light, surface.lobes.diffuse * angles.light * (1 / PI))
        result.diffuse = result.value
    has_facets = surface.lobes.diffuse < 1
    for code, model in ti.static(models_with(scene.features, "lobe")):
        if material.model == code:
            has_facets = False
            if ti.select(transmits, incoming.z < 0 and surface.lobes.translucent > 0, incoming.z > 0):
                own = model.lobe(material, surface, outgoing, incoming)
                result.value += own.value
                result.diffuse += own.diffuse
                if ti.static(hasattr(model, "sample")):
                    result.pdf += (surface.lobes.reflection + surface.lobes.translucent) * own.pdf
    if ti.static(scene.features.bsdf.glossy):
        if has_facets and ti.select(transmits, -incoming.z, incoming.z) > 0:
            terms = microfacet.terms(scene.features, material, surface.alpha, outgoing, incoming, half)
            if not transmits:
                _add_reflection(result, surface, response, terms, angles, outgoing, is_delta)
                for code, model in ti.static(models_with(scene.features, "coat_lobe")):
                    if surface.lobes.coat > 0 and material.model == code:
                        coat = model.coat_lobe(material, outgoing, incoming, half)
                        result.value += response.coat * coat.value
                        result.pdf += surface.lobes.coat * coat.pdf
                for code, model in ti.static(models_with(scene.features, "base_lobe")):
                    if surface.lobes.coat > 0 and material.model == code and not is_delta:
                        base = model.base_lobe(material, outgoing, incoming, material.seed)
                        result.value += base.value
                        result.pdf += surface.lobes.coat * base.pdf
            elif ti.static(scene.features.bsdf.transmissive):
                lobe = _transmitted_lobe(scene, material, surface, terms, outgoing, incoming, half, is_delta)
                result = Scattering(
                    response.transmission * lobe.x, surface.lobes.glass * (1 - angles.dielectric) * lobe.y
                )
    if ti.static(scene.features.bsdf.extended):
        if is_delta == SMOOTH_COAT:
            result = Scattering(Spectrum(response.coat), surface.lobes.coat)
        elif material.model == _COOK_TORRANCE and not transmits and not is_delta:
            _add_layers(scene, result, material, surface, response, angles, outgoing, incoming)
    for code, model in ti.static(models_with(scene.features, "layer_lobes")):
        if material.model == code and not transmits and not is_delta:
            layers = model.layer_lobes(scene, material, surface, response, outgoing, incoming)
            result.value += layers.value
            result.pdf += layers.pdf
    if ti.static(scene.features.bsdf.translucent):
        if transmits and not is_delta and not has(scene.features, material, "sample"):
            _add_translucent(result, material, surface, response, angles)
    return result


@ti.func
def _add_translucent(
    result: ScatteringRef,
    material: MaterialRef,
    surface: SurfaceRef,
    response: ResponseRef,
    angles: AnglesRef,
) -> None:
    """Adds diffuse transmission.

    A subsurface material makes up for the part of the lobe that a shading normal tilts to the wrong side.
    """
    kept = ti.select(
        material.has_subsurface, 0.5 + 0.5 * dot(surface.diffuse_normal, surface.true_normal), 1.0
    )
    value = response.translucent * (angles.light / kept)
    result.value += value
    result.diffuse += value
    result.pdf += surface.lobes.translucent * angles.light * (1 / PI)


@ti.func
def _add_reflection(
    result: ScatteringRef,
    surface: SurfaceRef,
    response: ResponseRef,
    terms: TermsRef,
    angles: AnglesRef,
    outgoing: Direction3Ref,
    is_delta: ValueRef,
) -> None:
    lobe = ti.select(is_delta, 1.0, terms.density / (4 * outgoing.z))
    result.value += response.reflection * (lobe * terms.masking)
    result.pdf += (surface.lobes.reflection + surface.lobes.glass * angles.dielectric) * lobe * terms.visible


@ti.func
def _add_layers(
    scene: SceneRef,
    result: ScatteringRef,
    material: MaterialRef,
    surface: SurfaceRef,
    response: ResponseRef,
    angles: AnglesRef,
    outgoing: Direction3Ref,
    incoming: Direction3Ref,
) -> None:
    """Adds glTF's sheen and coat. The sheen is sampled uniformly, since it is brightest at the horizon."""
    if ti.static(scene.features.bsdf.sheen):
        if surface.lobes.sheen > 0 and angles.light > 0:
            result.value += response.sheen * sheen.lobe(material, angles)
            result.pdf += surface.lobes.sheen * (0.5 / PI)
    if surface.lobes.coat > 0:
        coat = clearcoat.lobe(surface, outgoing, incoming)
        result.value += response.coat * coat.value
        result.pdf += surface.lobes.coat * coat.pdf


@ti.func
def _transmitted_lobe(
    scene: SceneRef,
    material: MaterialRef,
    surface: SurfaceRef,
    terms: TermsRef,
    outgoing: Direction3Ref,
    incoming: Direction3Ref,
    half: Normal3Ref,
    is_delta: ValueRef,
) -> vec2:
    """Returns the value and the density of specular transmission, with separable masking.

    A thin wall has the reflected lobe, mirrored (KHR_materials_transmission). Into a solid, radiance is scaled by 1 /
    eta^2, as the refracted beam fills another solid angle.
    """
    eta = surface.eta
    view = dot(outgoing, half)
    light = dot(incoming, half)
    lobe = f32(is_delta)
    masking = ti.select(is_delta, 1.0, vec2(terms.visible * terms.lit, terms.visible))
    if _is_thin(scene, material):
        eta = 1.0
        lobe = lobe + terms.density / (4 * outgoing.z)
    elif view > 0 and light < 0 and not _refracts_sharply(surface):
        lobe = terms.density * view * -light * eta * eta / (outgoing.z * (view + eta * light) ** 2)
    return lobe * masking / vec2(eta * eta, 1)
