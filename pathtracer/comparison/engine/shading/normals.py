"""Engines' tangent frames, and how their normals change from pixel to pixel."""

from typing import Any

from pathtracer.comparison.engine.shading.uniforms import follows
from pathtracer.compute.types import (
    CoordsRef,
    CornersRef,
    DrawViewRef,
    Normal3,
    PointRef,
    SceneRef,
    ShaderRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import combine, cross, dot, normalize
from pathtracer.packed.layout import TEXTURE_WORDS
from pathtracer.packed.material import material_of, offset_of
from pathtracer.packed.point import SurfaceCoords, interpolate, uv_at, uv_step
from pathtracer.packed.shading import vertex_normals
from pathtracer.packed.texels import mapped_step
from pathtracer.packed.texture import Spread, value_of
from pathtracer.raster.visibility.triangle import footprint_at, weights_beyond

# A GPU takes differences within a quad of 2x2 pixels: in the pixel's own row and column, or in the first column and
# the top or the bottom row.
FINE, COARSE_FROM_TOP, COARSE_FROM_BOTTOM = QUADS = range(3)
Frame: Any = ti.types.struct(tangent=vec3, bitangent=vec3, normal=Normal3)
# These are the changes of a unit normal from one pixel to the next.
Slopes: Any = ti.types.struct(across=vec3, down=vec3)


@ti.func
def normal_texture(scene: SceneRef, coords: CoordsRef, is_coat: i32) -> i32:
    """Gives the address of the normal map of the base or of the coat, or 0 if there is none."""
    target = ti.select(is_coat, offset_of(scene, "clearcoat_normal"), offset_of(scene, "normal"))
    found = 0
    if ti.static(scene.features.surface.tangents):
        record = scene.materials[material_of(scene, coords, 0.5)]
        for index in range(record.all_textures):
            if scene.textures[record.textures + index * TEXTURE_WORDS].target == target:
                found = record.textures + index * TEXTURE_WORDS
    return found


@ti.func
def has_own_frame(shader: ShaderRef, scene: SceneRef, coords: CoordsRef) -> i32:
    """Tells whether the engine's tangent frame is another than glTF's."""
    item = scene.objects[coords.object]
    is_derived = follows(shader, "tangents", "derivatives")
    is_turned = not follows(shader, "normal_map_matrix", "inverse-transpose") and item.normals != 0
    return item.tangents != 0 and ti.select(shader.objects[item.id - 1].lacks_tangents, is_derived, is_turned)


@ti.func
def frame_at(shader: ShaderRef, scene: SceneRef, coords: CoordsRef, point: PointRef, texture: i32) -> Frame:
    """Gives the frame of the normal map at the address `texture`. Its axes need not be orthogonal, or of length 1."""
    item = scene.objects[coords.object]
    frame = Frame(normal=point.normal)
    if item.normals != 0:
        frame.normal = normalize(vertex_normals(scene, coords, coords.weights))
    if ti.static(scene.features.surface.tangents):
        if texture != 0 and item.tangents != 0:
            stored = interpolate(scene, coords, scene.vec4s, item.tangents, 4)
            side = ti.select(stored.w < 0 and shader.departures.ignores_handedness == 0, -1.0, 1.0)
            frame.tangent = normalize(combine(item.linear, stored.xyz))
            frame.bitangent = cross(frame.normal, frame.tangent) * (side * item.handedness)
            if has_own_frame(shader, scene, coords):
                if shader.objects[item.id - 1].lacks_tangents:
                    frame = _cotangent_frame(scene, coords, point, texture, frame.normal)
                else:
                    frame = _turned_frame(shader, scene, coords, stored.xyz, side)
    return frame


@ti.func
def _turned_frame(shader: ShaderRef, scene: SceneRef, coords: CoordsRef, tangent: vec3, side: f32) -> Frame:
    """Turns the mesh's own frame by one matrix, which differs from glTF's way only under an uneven scale."""
    item = scene.objects[coords.object]
    normal = normalize(interpolate(scene, coords, scene.vec3s, item.normals, 3))
    bitangent = cross(normal, tangent) * side
    frame = Frame(
        combine(item.linear, tangent), combine(item.linear, bitangent), combine(item.linear, normal)
    )
    if follows(shader, "normal_map_matrix", "normal"):
        columns = item.normal_matrix
        scale = 1 / ti.max(columns[0].norm(), columns[1].norm(), columns[2].norm())
        frame.tangent, frame.normal = combine(columns, tangent) * scale, combine(columns, normal) * scale
        frame.bitangent = cross(frame.normal, frame.tangent) * (side * item.handedness)
    return frame


@ti.func
def _cotangent_frame(
    scene: SceneRef, coords: CoordsRef, point: PointRef, address: i32, normal: Normal3
) -> Frame:
    """Follows the gradients of the image's coordinates, as in Schüler, Normal Mapping Without Precomputed Tangents."""
    texture = scene.textures[address]
    first = mapped_step(texture, uv_step(scene, coords, texture.uv_set, vec3(-1, 1, 0)))
    second = mapped_step(texture, uv_step(scene, coords, texture.uv_set, vec3(-1, 0, 1)))
    size = ti.rsqrt(ti.max(point.first.norm_sqr() + point.second.norm_sqr(), 1e-36))
    size *= ti.select(dot(cross(point.first, point.second), point.normal) < 0, -1.0, 1.0)
    after, before = cross(point.second * size, normal), cross(normal, point.first * size)
    tangent, bitangent = after * first.x + before * second.x, after * first.y + before * second.y
    scale = ti.rsqrt(ti.max(tangent.norm_sqr(), bitangent.norm_sqr(), 1e-36))
    return Frame(tangent * scale, -bitangent * scale, normal)


@ti.func
def mapped_normal(frame: Frame, local: vec3) -> Normal3:
    return normalize(combine([frame.tangent, frame.bitangent, frame.normal], local))


@ti.func
def slopes_at(
    shader: ShaderRef,
    view: DrawViewRef,
    corners: CornersRef,
    place: vec2,
    coords: CoordsRef,
    point: PointRef,
    texture: i32,
) -> Slopes:
    """Takes differences as a GPU does, on the triangle's plane. They include the normal map at `texture`, if any."""
    scene = ti.static(view.scene)
    pixels = shader.pixels
    own = ti.floor(place * pixels.stride + pixels.origin, i32) & 1
    line = ti.select(pixels.quad == FINE, own, ti.Vector([0, i32(pixels.quad == COARSE_FROM_BOTTOM)]))
    footprint = footprint_at(view, corners, place, coords)
    slopes = Slopes()
    for tap in range(4):
        pixel = ti.select(tap < 2, ti.Vector([tap, line.y]), ti.Vector([line.x, tap - 2]))
        weights = weights_beyond(corners, place + (pixel - own) / pixels.stride)
        there = SurfaceCoords(coords.object, coords.triangle, weights)
        local = vec3(0, 0, 1)
        if ti.static(scene.features.surface.tangents):
            if texture != 0:
                record = scene.textures[texture]
                across = uv_step(scene, coords, record.uv_set, footprint.across)
                spread = Spread(
                    across, uv_step(scene, coords, record.uv_set, footprint.down), footprint.probes
                )
                local = value_of(
                    record, shader.lookup(scene, record, uv_at(scene, there, record.uv_set), spread)
                )
        normal = mapped_normal(frame_at(shader, scene, there, point, texture), local) * (2 * (tap & 1) - 1)
        slopes.across += ti.select(tap < 2, normal, 0.0)
        slopes.down += ti.select(tap < 2, 0.0, normal)
    return slopes
