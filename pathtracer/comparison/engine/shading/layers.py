"""The sheen and the clear coat of glTF's material, as engines put them over the base."""

from pathtracer.bsdf import clearcoat, sheen, tables
from pathtracer.bsdf.types import Angles
from pathtracer.comparison.engine.shading.base import correlated_visibility, rise_of
from pathtracer.comparison.engine.shading.uniforms import follows
from pathtracer.compute.types import (
    AlbedosRef,
    Direction3Ref,
    MaterialRef,
    ScatteringRef,
    SceneRef,
    ShaderRef,
    SurfaceRef,
    f32,
    ti,
)
from pathtracer.compute.vectors import dot, largest, normalize


@ti.func
def coat_reflectance(shader: ShaderRef, material: MaterialRef, cosine: f32) -> f32:
    return material.clearcoat * (0.04 + 0.96 * rise_of(shader, abs(cosine)))


@ti.func
def sheen_albedo(shader: ShaderRef, material: MaterialRef, cosine: f32, of_charlie: f32) -> f32:
    """`of_charlie` is the albedo of glTF's own sheen at that cosine."""
    albedo = of_charlie
    if follows(shader, "sheen_visibility", "neubelt") or follows(shader, "sheen_albedo", "fitted"):
        table = shader.uniforms.sheen_albedos
        albedo = tables.look_up(shader, table, material.sheen_roughness, tables.column_of(cosine)).x
    return albedo


@ti.func
def left_by_sheen(shader: ShaderRef, material: MaterialRef, albedo: f32) -> f32:
    taken = ti.select(follows(shader, "sheen_scaling", "none"), 0.0, largest(material.sheen_color) * albedo)
    return ti.max(1 - taken, 0)


@ti.func
def add_layers(
    shader: ShaderRef,
    scene: SceneRef,
    material: MaterialRef,
    surface: SurfaceRef,
    outgoing: Direction3Ref,
    incoming: Direction3Ref,
    lit: AlbedosRef,
    found: ScatteringRef,
) -> None:
    """Dims the base's scattering, which is `found`, and adds that of the layers."""
    half = dot(outgoing, normalize(outgoing + incoming))
    under, sheen_light = 1.0, material.sheen_color * 0
    if ti.static(scene.features.bsdf.sheen):
        if material.sheen_table != 0:
            view, light = dot(outgoing, surface.diffuse_normal), dot(incoming, surface.diffuse_normal)
            angles = Angles(ti.max(view, 0), ti.max(light, 0), half)
            albedo = sheen_albedo(shader, material, view, surface.view_albedos.sheen)
            if follows(shader, "sheen_scaling", "both"):
                albedo = ti.max(albedo, sheen_albedo(shader, material, light, lit.sheen))
            under = left_by_sheen(shader, material, albedo)
            lobe = sheen.lobe(material, angles)
            if follows(shader, "sheen_visibility", "neubelt"):
                hidden = 4 * ti.max(angles.light + angles.view - angles.light * angles.view, 1e-6)
                alpha, least = ti.max(shader.sheen.lamp, 0.01) ** 2, shader.conventions.least_sheen_sine
                lobe = sheen.density(alpha, angles, ti.max(least, 1e-30)) * angles.light / hidden
            sheen_light = material.sheen_color * lobe
    coat_light, uncoated = 0.0, 1.0
    if surface.coat_weight > 0:
        view, light = dot(outgoing, surface.coat_normal), ti.max(dot(incoming, surface.coat_normal), 0)
        at_view, at_half = coat_reflectance(shader, material, view), coat_reflectance(shader, material, half)
        uncoated = 1 - ti.select(follows(shader, "coat_fresnel", "half"), at_half, at_view)
        coat_light = clearcoat.lobe(surface, outgoing, incoming).value.x
        coat_light *= ti.select(follows(shader, "coat_fresnel", "view"), at_view, at_half)
        if follows(shader, "coat_visibility", "kelemen"):
            coat_light *= 0.25 / (
                ti.max(half * half, 1e-6) * correlated_visibility(surface.coat_alpha, view, light)
            )
    found.value = (found.value * under + sheen_light) * uncoated + coat_light
    found.diffuse *= under * uncoated
