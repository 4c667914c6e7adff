"""Image-based light by the split sum: Karis, Real Shading in Unreal Engine 4 (2013).

Each lobe's albedo multiplies the environment as blurred by that lobe. The albedos come from the material's own
`response`. Where that has Schlick's Fresnel term, one well-chosen half angle gives the specular albedo exactly.
"""

from typing import Any

from pathtracer.bsdf.albedos import at_cosine
from pathtracer.bsdf.kulla_conty import specular_albedos
from pathtracer.bsdf.models import models_with
from pathtracer.bsdf.scattering import respond
from pathtracer.bsdf.types import MASKINGS, MODEL_CODES, Angles, Response, Scattering
from pathtracer.compute.records import View
from pathtracer.compute.types import (
    Constant,
    Direction3,
    Direction3Ref,
    InteractionRef,
    LightingRef,
    MaterialRef,
    Normal3,
    Normal3Ref,
    ResponseRef,
    SceneRef,
    ShaderRef,
    Spectrum,
    ValueRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
    vec4,
)
from pathtracer.compute.vectors import PI, dot, normalize
from pathtracer.lights import environment
from pathtracer.packed.interaction import to_world
from pathtracer.raster.lighting.layout import DIFFUSE_LEVEL
from pathtracer.raster.lighting.prefilter import ROUGH_LEVELS
from pathtracer.sampling.warps import cosine_hemisphere

_MASKINGS = len(MASKINGS)
# These are the nodes and weights of Gauss's rule for a cosine-weighted mean. Each node is taken at two azimuths.
_COSINES, _WEIGHTS = (0.2123405382, 0.5905331356, 0.9114120405), (0.0698269799, 0.2292411064, 0.2009319137)
_NODES = 2 * len(_COSINES)
_PROBES, _SAMPLES = 32, 64
# A probe is at least this fraction as wide as an anisotropic lobe is long, so that the probes overlap.
_PROBE_WIDTH = 0.08


@ti.func
def sky_at(lighting: LightingRef, level: i32, direction: vec3) -> Spectrum:
    return environment.emission(lighting, lighting.skies[level], direction).radiance


@ti.func
def _specular_lobe(lighting: LightingRef, vertex: InteractionRef, material: MaterialRef) -> vec2:
    """Gives the lobe's albedo without a Fresnel term, and the cosine at which Schlick's term has its mean over it."""
    table = lighting.heap[lighting.contents.tables + material.distribution * _MASKINGS + material.masking]
    roughness = ti.min(ti.sqrt(ti.sqrt(vertex.surface.alpha.x * vertex.surface.alpha.y)), 1)
    parts = specular_albedos(lighting, table, roughness, vertex.outgoing.z)
    cosine = 1 - (ti.max(parts.y, 1e-30) / ti.max(parts.sum(), 1e-20)) ** 0.2
    return vec2(parts.sum(), ti.select(vertex.surface.alpha.x == 0, vertex.outgoing.z, cosine))


@ti.func
def _node_angles(node: i32, view: f32) -> Angles:
    light = vec3(_COSINES)[node >> 1]
    sideways = ti.sqrt(0.5 * (1 - light * light) * ti.max(1 - view * view, 0)) * (1 - 2 * (node & 1))
    return Angles(view, light, ti.sqrt(0.5 + 0.5 * (view * light + sideways)), is_mean=True)


@ti.func
def _sampled_lobe(
    model: Constant,
    scene: SceneRef,
    lighting: LightingRef,
    vertex: InteractionRef,
    material: MaterialRef,
    under_sky: Constant,
    side: Constant = 1,
) -> Spectrum:
    """Estimates by sampling what a user's BSDF or a base lobe reflects: of the sky if `under_sky`, or else of white.

    Each sample sees the sky blurred over the solid angle that it stands for (Colbert and Křivánek, GPU Gems 3, 2007).
    A BSDF without its own `sample` is sampled by the cosine, on the viewer's `side` if that is 1, and behind if -1.
    """
    total = Spectrum(0)
    for index in range(_SAMPLES):
        u = vec2((index + 0.5) / _SAMPLES, (index * 0.618034 + 0.5) % 1)
        incoming = Direction3(0)
        found = Scattering()
        if ti.static(hasattr(model, "base_lobe")):
            incoming = model.sample_base(material, vertex.outgoing, (index * 0.754878 + 0.5) % 1, u)
            if incoming.z > 0:
                found = model.base_lobe(material, vertex.outgoing, incoming, 1 + index)
        elif ti.static(not hasattr(model, "sample")):
            incoming = side * cosine_hemisphere(u, vertex.surface.diffuse_normal)
            if side * incoming.z > 0:
                found = model.lobe(material, vertex.surface, vertex.outgoing, incoming)
        else:
            chosen = model.sample(material, vertex.surface, vertex.outgoing, u)
            incoming = chosen.incoming
            if chosen.valid:
                found = model.lobe(material, vertex.surface, vertex.outgoing, incoming)
        if found.pdf > 0:
            weight = found.value / found.pdf
            if ti.static(under_sky):
                roughness = ti.min((4 * PI * _SAMPLES * found.pdf) ** -0.25, 1)
                direction = to_world(scene, vertex, incoming)
                weight *= sky_at(lighting, i32(roughness * ROUGH_LEVELS + 0.5), direction)
            total += weight
    return total / _SAMPLES


@ti.func
def lobe_albedos(
    scene: SceneRef, shader: ShaderRef, lighting: LightingRef, vertex: InteractionRef, material: MaterialRef
) -> Response:
    """Gives each lobe's directional albedo. The sheen's is added to the diffuse one.

    Transmission and Disney's coat are taken as smooth.
    """
    albedos = Response()
    specular = vec2(0)
    view = vertex.outgoing.dot(vertex.surface.diffuse_normal)
    if ti.static(scene.features.bsdf.glossy):
        specular = _specular_lobe(lighting, vertex, material)
    for node in range(_NODES + 2):
        angles = _node_angles(ti.min(node, _NODES - 1), ti.max(view, 0))
        if node >= _NODES:
            angles.half = ti.select(node == _NODES, specular.y, vertex.outgoing.z)
            angles.light = angles.view
        angles.light_albedos = at_cosine(scene, material, angles.light)
        response = shader.respond(scene, material, vertex.surface, angles)
        if node < _NODES:
            albedos.diffuse += response.diffuse * (PI * vec3(_WEIGHTS)[node >> 1])
        elif node == _NODES:
            albedos.reflection = response.reflection * specular.x
        else:
            albedos.coat, albedos.transmission = response.coat, response.transmission
            albedos.sheen = response.sheen
        if ti.static(scene.features.bsdf.translucent):
            if node < _NODES:
                albedos.translucent += response.translucent * (PI * vec3(_WEIGHTS)[node >> 1])
    if ti.static(scene.features.bsdf.extended):
        albedos.diffuse += albedos.sheen * vertex.surface.view_albedos.sheen
        if vertex.surface.coat_weight > 0:
            cosine = dot(vertex.outgoing, vertex.surface.coat_normal)
            table = lighting.heap[lighting.contents.tables]
            albedos.coat *= specular_albedos(lighting, table, material.clearcoat_roughness, cosine).sum()
    for code, model in ti.static(models_with(scene.features, "facet_albedos")):
        if material.model == code:  # Its response is scaled up by what masking takes, as it measured that.
            reflected, transmitted = model.facet_albedos(material, vertex.surface)
            albedos.reflection *= reflected / ti.max(specular.x, 1e-20)
            albedos.transmission *= transmitted
    for code, model in ti.static(models_with(scene.features, "is_custom_diffuse")):
        if material.model == code:
            albedos.diffuse = _sampled_lobe(model, scene, lighting, vertex, material, False)
            if ti.static(scene.features.bsdf.translucent):
                if vertex.surface.lobes.translucent > 0:
                    albedos.translucent = _sampled_lobe(model, scene, lighting, vertex, material, False, -1)
    return albedos


class _Entered(View):
    """A subsurface material as the tracer has it, where light enters in place of being diffusely reflected."""

    diffuse_transmission = 1.0

    def __init__(self, material: Any) -> None:
        self._material = material

    def __getattr__(self, name: str) -> Any:
        return getattr(self._material, name)


@ti.func
def entering_albedo(scene: SceneRef, vertex: InteractionRef, material: MaterialRef) -> Spectrum:
    """Gives the fraction of the view that passes a subsurface material's layers, and so reaches its medium."""
    angles = _node_angles(2, ti.max(vertex.outgoing.dot(vertex.surface.diffuse_normal), 0))
    angles.light_albedos = at_cosine(scene, material, angles.light)
    return PI * respond(scene, ti.static(_Entered(material)), vertex.surface, angles).translucent


@ti.func
def _lobe_axis(outgoing: Direction3Ref, normal: Normal3Ref, roughness: f32) -> vec3:
    """A rough lobe leans to the normal (Lagarde and de Rousiers, Moving Frostbite to Physically Based Rendering)."""
    alpha = roughness * roughness
    fraction = (1 - alpha) * (ti.sqrt(1 - alpha) + alpha)
    return (2 * dot(outgoing, normal) * fraction + 1 - fraction) * normal - fraction * outgoing


@ti.func
def _specular_sky(
    scene: SceneRef, lighting: LightingRef, vertex: InteractionRef, normal: Normal3Ref, alpha: ValueRef
) -> Spectrum:
    """Gives the sky as blurred by a specular lobe.

    An anisotropic lobe is a row of round ones, whose normals lie at even quantiles of GGX's slope along it.
    """
    narrow = ti.max(alpha.y, alpha.x * _PROBE_WIDTH)
    spread = ti.sqrt(ti.max(alpha.x**2 - narrow**2, 0))
    roughness = ti.min(ti.sqrt(narrow), 1)
    probes = ti.select(alpha.x > alpha.y, _PROBES, 1)
    total = vec4(0)
    for lookup in range(2 * probes):
        level = ti.min(i32(roughness * ROUGH_LEVELS), ROUGH_LEVELS - 1) + (lookup & 1)
        quantile = ((lookup | 1) - probes) / probes
        tilted = normal + vec3(spread * quantile / ti.sqrt(1 - quantile * quantile), 0, 0)
        direction = _lobe_axis(vertex.outgoing, normalize(tilted), roughness)
        seen = ti.math.clamp(4 * dot(direction, normal), 0, 1) * dot(vertex.outgoing, tilted)
        weight = (1 - abs(roughness * ROUGH_LEVELS - level)) * ti.max(seen, 1e-6)
        total += weight * vec4(sky_at(lighting, level, to_world(scene, vertex, direction)), 1)
    return total.xyz / total.w


def _has_coats(features: Any) -> bool:
    return features.bsdf.extended or bool(models_with(features, "coat_alpha"))


@ti.func
def sky_light(
    scene: SceneRef,
    lighting: LightingRef,
    vertex: InteractionRef,
    material: MaterialRef,
    albedos: ResponseRef,
) -> Spectrum:
    direction = to_world(scene, vertex, vertex.surface.diffuse_normal)
    radiance = albedos.diffuse * sky_at(lighting, DIFFUSE_LEVEL, direction)
    if ti.static(scene.features.bsdf.translucent):
        radiance += albedos.translucent * sky_at(lighting, DIFFUSE_LEVEL, -direction)
    if ti.static(scene.features.bsdf.glossy):
        for is_coat in range(ti.static(1 + _has_coats(scene.features))):
            weight = albedos.reflection
            normal = Normal3(0, 0, 1)
            alpha = vertex.surface.alpha
            if is_coat:
                weight = albedos.coat
                for code, model in ti.static(models_with(scene.features, "coat_alpha")):
                    if material.model == code:
                        alpha = vec2(model.coat_alpha(material))
                for code, model in ti.static(models_with(scene.features, "coat_widths")):
                    if material.model == code:
                        normal, alpha = (
                            vertex.surface.coat_normal,
                            model.coat_widths(material, vertex.surface),
                        )
                if ti.static(scene.features.bsdf.extended):
                    if material.model == MODEL_CODES["cook-torrance"]:
                        normal = vertex.surface.coat_normal
                        alpha = vec2(material.clearcoat_roughness**2)
            if any(weight > 0):
                radiance += weight * _specular_sky(scene, lighting, vertex, normal, alpha)
    for code, model in ti.static(models_with(scene.features, "is_custom_specular")):
        if material.model == code and lighting.contents.has_sky:
            radiance += _sampled_lobe(model, scene, lighting, vertex, material, True)
    for code, model in ti.static(models_with(scene.features, "base_lobe")):
        if material.model == code and lighting.contents.has_sky and vertex.surface.lobes.coat > 0:
            radiance += _sampled_lobe(model, scene, lighting, vertex, material, True)
    return radiance
