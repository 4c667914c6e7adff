"""Reads a material's tables of albedos. The models get the numbers, so that they read no memory themselves."""

from pathtracer.bsdf.tables import MEAN, column_of, look_up
from pathtracer.bsdf.types import Albedos
from pathtracer.compute.types import FeaturesRef, MaterialRef, SceneRef, SurfaceRef, Vec3Ref, f32, i32, ti
from pathtracer.compute.vectors import dot


@ti.func
def has_tables(material: MaterialRef, features: FeaturesRef) -> i32:
    tables = material.albedo_table
    if ti.static(features.bsdf.sheen):
        tables |= material.sheen_table
    return tables


@ti.func
def at_cosine(scene: SceneRef, material: MaterialRef, cosine: f32) -> Albedos:
    """For a direction at that cosine with the diffuse normal."""
    result = Albedos()
    if ti.static(scene.features.bsdf.albedo_tables):
        if material.albedo_table != 0:
            result.base = look_up(scene, material.albedo_table, material.roughness, column_of(cosine))
    if ti.static(scene.features.bsdf.sheen):
        if material.sheen_table != 0:
            result.sheen = look_up(scene, material.sheen_table, material.sheen_roughness, column_of(cosine)).x
    return result


@ti.func
def fill_in(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Vec3Ref) -> None:
    """The surface's own, which `scattering.prepare` needs."""
    surface.view_albedos = at_cosine(scene, material, dot(outgoing, surface.diffuse_normal))
    if ti.static(scene.features.bsdf.albedo_tables):
        if material.albedo_table != 0:
            surface.mean_albedos = look_up(scene, material.albedo_table, material.roughness, MEAN)


@ti.func
def light_cosine(surface: SurfaceRef, incoming: Vec3Ref) -> f32:
    """With the diffuse normal, or with its opposite for light from behind."""
    side = ti.select(dot(incoming, surface.true_normal) < 0, -1.0, 1.0)
    return ti.max(dot(incoming, surface.diffuse_normal) * side, 0)


@ti.func
def toward(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, incoming: Vec3Ref) -> Albedos:
    """Those that `scattering.evaluate` needs."""
    return at_cosine(scene, material, light_cosine(surface, incoming))
