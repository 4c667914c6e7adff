"""Reads a material's tables of albedos. The models get the numbers, so that they read no memory themselves."""

from pathtracer.bsdf.tables import MEAN, column_of, look_up
from pathtracer.bsdf.types import Albedos
from pathtracer.compute.types import (
    Direction3Ref,
    FeaturesRef,
    MaterialRef,
    SceneRef,
    SurfaceRef,
    f32,
    i32,
    ti,
)
from pathtracer.compute.vectors import dot


@ti.func
def has_tables(material: MaterialRef, features: FeaturesRef) -> i32:
    """Returns a number that is not 0 if the material has a table of albedos."""
    tables = material.albedo_table
    if ti.static(features.bsdf.sheen):
        tables |= material.sheen_table
    return tables


@ti.func
def at_cosine(scene: SceneRef, material: MaterialRef, cosine: f32) -> Albedos:
    """Looks up the albedos for a direction that makes this cosine with the diffuse normal."""
    result = Albedos()
    if ti.static(scene.features.bsdf.albedo_tables):
        if material.albedo_table != 0:
            result.base = look_up(scene, material.albedo_table, material.roughness, column_of(cosine))
    if ti.static(scene.features.bsdf.sheen):
        if material.sheen_table != 0:
            result.sheen = look_up(scene, material.sheen_table, material.sheen_roughness, column_of(cosine)).x
    return result


@ti.func
def fill_in(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, outgoing: Direction3Ref) -> None:
    """Sets the surface's albedos for the view, and their means. `scattering.prepare` needs them."""
    surface.view_albedos = at_cosine(scene, material, dot(outgoing, surface.diffuse_normal))
    if ti.static(scene.features.bsdf.albedo_tables):
        if material.albedo_table != 0:
            surface.mean_albedos = look_up(scene, material.albedo_table, material.roughness, MEAN)


@ti.func
def light_cosine(surface: SurfaceRef, incoming: Direction3Ref) -> f32:
    """Returns the cosine of `incoming` with the diffuse normal, or with its opposite for light from behind."""
    side = ti.select(dot(incoming, surface.true_normal) < 0, -1.0, 1.0)
    return ti.max(dot(incoming, surface.diffuse_normal) * side, 0)


@ti.func
def toward(scene: SceneRef, material: MaterialRef, surface: SurfaceRef, incoming: Direction3Ref) -> Albedos:
    """Looks up the albedos for the light's direction, which `scattering.evaluate` needs."""
    return at_cosine(scene, material, light_cosine(surface, incoming))
