"""Finds a point's material, shading frame and emission, which are all that is needed to light it."""

from typing import Any

from pathtracer.compute.records import Table
from pathtracer.compute.types import (
    CoordsRef,
    CornersRef,
    Direction3Ref,
    DrawViewRef,
    MaterialRef,
    Normal3,
    Point3,
    PointRef,
    SceneRef,
    ShaderRef,
    Spectrum,
    f32,
    i32,
    ti,
    vec2,
    vec4,
)
from pathtracer.compute.vectors import dot
from pathtracer.packed.material import coverage, material_of, resolve
from pathtracer.packed.point import uv_at
from pathtracer.packed.shading import Shading, attributes_at, emission_at, shading_of
from pathtracer.packed.texture import Spread, lookup, value_of
from pathtracer.raster.shading import parallax
from pathtracer.raster.visibility.triangle import footprint_at

# `normal` is the triangle's. `baked` holds a light map's irradiance, and its w is 1 if there is a light map.
# Without one, a subsurface material has there the fraction of the light behind its object that comes through.
ShadingPoint: Any = ti.types.struct(
    position=Point3,
    normal=Normal3,
    shading=Shading,
    emission=Spectrum,
    baked=vec4,
    coverage=f32,
    is_black=i32,
)


@ti.func
def material_at(
    view: DrawViewRef,
    shader: ShaderRef,
    corners: CornersRef,
    place: vec2,
    coords: CoordsRef,
    point: PointRef,
    direction: Direction3Ref,
) -> Any:
    """Gives the words of the material's parameters, with textures that are filtered over the pixel."""
    scene = ti.static(view.scene)
    read = coords
    record = scene.materials[scene.objects[coords.object].material]
    if ti.static(scene.features.passes.parallax and scene.features.surface.bumped):
        read = parallax.shifted(scene, coords, point, direction, view.viewport.parallax_steps)
    values = resolve(
        scene, read, record.all_textures, footprint_at(view, corners, place, coords), shader.lookup
    )
    shader.alter_material(view, corners, place, coords, point, values)
    return values


@ti.func
def shading_point_at(
    scene: SceneRef,
    shader: ShaderRef,
    coords: CoordsRef,
    point: PointRef,
    material: MaterialRef,
    direction: Direction3Ref,
) -> ShadingPoint:
    address = material_of(scene, coords, 0.5)
    record = scene.materials[address]
    attributes = attributes_at(scene, coords, material, address)
    shader.alter_attributes(scene, coords, attributes)
    sees_back = dot(direction, point.normal) > 0
    shaded = ShadingPoint(
        point.position, point.normal, shading_of(scene.features, attributes, point, material), coverage=1
    )
    shaded.is_black = record.black_back and sees_back
    if record.alpha_cutoff < 0:  # A masked material has passed its test at each sample already.
        shaded.coverage = coverage(scene, coords, material.opacity)
    if record.double_sided or not sees_back:
        shaded.emission = emission_at(scene, coords, point, material, -direction)
    if ti.static(scene.features.bsdf.translucent):
        if scene.objects[coords.object].interior != 0:
            through = ti.static(Table(scene.heap, ("f4", 3), 1))[scene.objects[coords.object].interior]
            shaded.baked = vec4(through, 0)
    if ti.static(scene.features.surface.light_mapped):
        if record.light_map != 0 and not sees_back:
            texture = scene.textures[record.light_map]
            texel = lookup(scene, texture, uv_at(scene, coords, texture.uv_set), Spread())
            shaded.baked = vec4(value_of(texture, texel), 1)
    shader.alter_shading(scene, coords, point, material, direction, shaded)
    return shaded
