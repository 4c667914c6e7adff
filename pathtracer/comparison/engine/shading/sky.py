"""Lights glTF's material from a prefiltered sky, as engines do."""

from typing import Any

from pathtracer.bsdf import fresnel
from pathtracer.comparison.engine.shading import base
from pathtracer.comparison.engine.shading.cubes import LEVELS_IN_OCTAVE
from pathtracer.comparison.engine.shading.layers import coat_reflectance, left_by_sheen, sheen_albedo
from pathtracer.comparison.engine.shading.uniforms import follows
from pathtracer.compute.types import (
    Direction3,
    InteractionRef,
    LightingRef,
    MaterialRef,
    Normal3,
    Ref,
    SceneRef,
    ShaderRef,
    Spectrum,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import cross, dot, largest, normalize, project
from pathtracer.packed.interaction import to_world
from pathtracer.raster.lighting.skybox import cube_at

_BASE, _COAT, _SHEEN = range(3)
_DIFFUSE_LEVEL = -1
# Each lobe reflects the fraction `albedo` of the sky. `under` is what the layer leaves to those below it.
_Lobe: Any = ti.types.struct(normal=Normal3, roughness=f32, albedo=Spectrum, under=f32)


@ti.func
def level_at(shader: ShaderRef, lighting: LightingRef, level: f32, direction: vec3) -> Spectrum:
    """Reads the sky between two of its levels, or its diffuse light."""
    local = project(lighting.skies[0].axes, normalize(direction)) + shader.departures.sky_shift
    first = ti.floor(level, i32)
    radiance = Spectrum(0)
    for step in range(1 + (level > first)):
        texels, side = shader.cubes[first + step + 1]
        radiance += (1 - abs(level - (first + step))) * cube_at(shader, texels, side, local)
    return radiance


@ti.func
def irradiance_at(shader: ShaderRef, lighting: LightingRef, normal: Normal3) -> Spectrum:
    """Gives the irradiance over pi."""
    total = Spectrum(0)
    is_at_vertices = shader.vertex_weights.sum() > 0
    for corner in range(1 + 2 * is_at_vertices):
        direction = ti.select(is_at_vertices, shader.vertex_normals[corner, :], normal)
        weight = ti.select(is_at_vertices, shader.vertex_weights[corner], 1.0)
        total += weight * level_at(shader, lighting, _DIFFUSE_LEVEL, direction)
    return total


@ti.func
def _level_for(shader: ShaderRef, roughness: f32) -> f32:
    departures = shader.departures
    last = shader.uniforms.last_level
    given = roughness**departures.level_exponent
    level = last * ti.min(given, 1)
    if follows(shader, "sky_levels", "quadratic"):
        level *= 2 - ti.min(given, 1)
    elif follows(shader, "sky_levels", "logarithmic"):
        level = LEVELS_IN_OCTAVE * ti.math.log2(ti.max(shader.uniforms.sky_size * given * given, 1e-6))
    return ti.math.clamp(level * departures.level_gain + departures.level_bias, 0, last)


@ti.func
def _multiple_bounces(single: Spectrum, f0: Spectrum, albedo: f32) -> Spectrum:
    """Adds those of Fdez-Agüera, A Multiple-Scattering Microfacet Model for Real-Time Image-based Lighting (2019)."""
    return single / (1 - (1 - albedo) * (f0 + (1 - f0) / 21))


@ti.func
def _base_albedos(shader: ShaderRef, material: MaterialRef, cosine: f32) -> tuple[Spectrum, Spectrum]:
    """Gives the diffuse and the specular albedo, by the split sum."""
    departures = shader.sky_departures
    parts = base.albedos_of(shader, shader.base.table, cosine)
    albedo = parts.sum()
    f0 = raised = base.at_normal(departures, material)
    if follows(shader, "sky_multiple_scattering", "rough-fdez-aguera"):
        ceiling, rise = 1 - shader.base.table, fresnel.schlick_weight(cosine)
        raised.dielectric += ti.max(ceiling * material.specular - f0.dielectric, 0) * rise
        raised.metal += ti.max(ceiling - f0.metal, 0) * rise
    terms = base.risen(shader, material, raised, departures.grazing * parts.y / albedo)
    terms = base.Reflectances(terms.dielectric * albedo, terms.metal * albedo)
    factor = Spectrum(ti.select(departures.full_fresnel > 0, albedo, 1.0))
    if follows(shader, "sky_multiple_scattering", "turquin"):
        factor *= base.compensation(base.mixed(f0, material), albedo)
    elif not follows(shader, "sky_multiple_scattering", "none"):
        terms.dielectric = _multiple_bounces(terms.dielectric, f0.dielectric, albedo)
        terms.metal = _multiple_bounces(terms.metal, f0.metal, albedo)
    diffuse = base.diffuse_color(departures, material, shader.conventions.sky_diffuse_weight, f0, terms)
    specular = base.reflected(departures, material, terms) * factor
    return diffuse * departures.diffuse_gain, specular * departures.specular_gain


@ti.func
def _with_bounces(visibility: f32, albedo: Spectrum) -> Spectrum:
    """Is the fit of Jimenez et al., Practical Realtime Strategies for Accurate Indirect Occlusion (2016)."""
    a, b, c = 2.0404 * albedo - 0.3324, 0.6417 - 4.7951 * albedo, 2.7552 * albedo + 0.6903
    return ti.max(visibility, ((a * visibility + b) * visibility + c) * visibility)


@ti.func
def _unoccluded(
    shader: ShaderRef, material: MaterialRef, kind: i32, lobe: Ref, to_viewer: Direction3
) -> Spectrum:
    """Gives the fraction of a lobe's reflection that the occlusion map leaves."""
    occlusion, cosine = material.occlusion, dot(lobe.normal, to_viewer)
    left = Spectrum(occlusion)
    if follows(shader, "occlusion", "multi-bounce") and kind != _SHEEN:
        # See Lagarde and de Rousiers, Moving Frostbite to Physically Based Rendering (2014).
        power = 2 ** (-16 * lobe.roughness - 1)
        left = Spectrum(ti.math.clamp((ti.max(cosine, 1e-6) + occlusion) ** power - 1 + occlusion, 0, 1))
        if kind == _BASE:
            left = _with_bounces(
                left.x, base.mixed(base.at_normal(shader.sky_departures, material), material)
            )
    elif follows(shader, "occlusion", "horizon"):
        height = dot(2 * cosine * lobe.normal - to_viewer, shader.mesh_normal)
        left = Spectrum(ti.select(shader.has_normal_map, ti.math.clamp(1 + 1.1 * height, 0, 1) ** 2, 1.0))
        if kind != _COAT:
            left *= ti.math.clamp((cosine + occlusion) ** 2 - 1 + occlusion, 0, 1)
    return left


@ti.func
def _layer(
    shader: ShaderRef, scene: SceneRef, vertex: InteractionRef, material: MaterialRef, kind: i32
) -> _Lobe:
    surface = vertex.surface
    lobe = _Lobe(to_world(scene, vertex, surface.diffuse_normal), shader.base.sky, under=1)
    if ti.static(scene.features.bsdf.extended):
        if kind == _COAT and surface.coat_weight > 0:
            cosine = dot(vertex.outgoing, surface.coat_normal)
            taken = coat_reflectance(shader, material, cosine)
            albedo = material.clearcoat * base.albedos_of(shader, shader.coat.table, cosine).dot(
                vec2(0.04, 1)
            )
            albedo = ti.select(follows(shader, "coat_fresnel", "view"), taken, albedo)
            lobe = _Lobe(to_world(scene, vertex, surface.coat_normal), shader.coat.sky, albedo, 1 - taken)
    if ti.static(scene.features.bsdf.sheen):
        if kind == _SHEEN and material.sheen_table != 0:
            cosine = dot(vertex.outgoing, surface.diffuse_normal)
            albedo = sheen_albedo(shader, material, cosine, surface.view_albedos.sheen)
            lobe.albedo, lobe.under = material.sheen_color * albedo, left_by_sheen(shader, material, albedo)
            lobe.roughness = shader.sheen.sky
    return lobe


@ti.func
def _reflected_direction(
    shader: ShaderRef, scene: SceneRef, vertex: InteractionRef, material: MaterialRef, kind: i32, lobe: Ref
) -> vec3:
    to_viewer, normal = to_world(scene, vertex, vertex.outgoing), lobe.normal
    if ti.static(scene.features.bsdf.extended):
        if kind == _BASE and material.anisotropy > 0:  # KHR_materials_anisotropy suggests this bent normal.
            bent = normalize(cross(cross(vertex.y, to_viewer), vertex.y))
            kept = (1 - material.anisotropy * (1 - shader.base.table)) ** 4
            normal = normalize(ti.math.mix(bent, normal, kept))
    lean = ti.select(follows(shader, "reflection", "leaning") and kind != _SHEEN, lobe.roughness**4, 0.0)
    return ti.math.mix(2 * dot(normal, to_viewer) * normal - to_viewer, normal, lean)


@ti.func
def prefiltered_light(
    shader: ShaderRef,
    scene: SceneRef,
    lighting: LightingRef,
    vertex: InteractionRef,
    material: MaterialRef,
    irradiance: Spectrum,
) -> Spectrum:
    """Adds up the base and then each layer above it. `irradiance` is over pi."""
    diffuse, specular = _base_albedos(shader, material, dot(vertex.outgoing, vertex.surface.diffuse_normal))
    radiance = diffuse * irradiance * material.occlusion
    if follows(shader, "occlusion", "multi-bounce"):
        color = material.base_color * (1 - material.metallic)
        radiance = diffuse * irradiance * _with_bounces(material.occlusion, color)
    for step in range(ti.static(3 if scene.features.bsdf.extended else 1)):
        kind = ti.Vector([_BASE, _SHEEN, _COAT])[step]
        lobe = _layer(shader, scene, vertex, material, kind)
        lobe.albedo = ti.select(kind == _BASE, specular, lobe.albedo)
        if largest(lobe.albedo) > 0:
            direction = _reflected_direction(shader, scene, vertex, material, kind, lobe)
            seen = level_at(shader, lighting, _level_for(shader, lobe.roughness), direction)
            if kind == _BASE and follows(shader, "reflection", "mixed"):
                seen = ti.math.mix(seen, irradiance, lobe.roughness ** (2 * shader.departures.level_exponent))
            elif kind == _SHEEN and follows(shader, "sheen_light", "irradiance"):
                seen = irradiance
            seen *= _unoccluded(shader, material, kind, lobe, to_world(scene, vertex, vertex.outgoing))
            radiance = radiance * lobe.under + lobe.albedo * seen
    return radiance
