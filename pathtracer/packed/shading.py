"""The shading frame: vertex normals, normal and bump maps, and the rule for where they contradict the triangle.

The triangle's own normal decides sides, and no light passes to its wrong side. Diffuse lobes use the shading
normal as it is. Specular lobes use it too, unless a mirror would then reflect the view into the surface: it is
then turned just far enough (Keller et al., The Iray Light Transport Simulation and Rendering System, 2017).
"""

from typing import Any

from pathtracer.bsdf import clearcoat
from pathtracer.bsdf.types import MODEL_CODES
from pathtracer.compute.types import (
    AttributesRef,
    CoordsRef,
    Direction3,
    Direction3Ref,
    FeaturesRef,
    MaterialRef,
    Normal3,
    Normal3Ref,
    PointRef,
    SceneRef,
    Spectrum,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import combine, cross, dot, normalize, perpendicular
from pathtracer.geometry.motion import blend_at, cofactors, placement_at, turned
from pathtracer.packed.material import material_of
from pathtracer.packed.point import SurfaceCoords, interpolate, is_sphere, uv_step
from pathtracer.packed.texels import mapped_step
from pathtracer.sampling.warps import circle

_LEAST_ELEVATION = 0.01

# These are the mesh's attributes at a point, in world space. `normal` is zero if it has no normals, and `handedness` if
# it has no tangents. `rises` are how much a bump map's height grows along the two edges.
Attributes: Any = ti.types.struct(
    normal=Normal3, tangent=vec3, handedness=f32, on_sphere=i32, bumped=i32, rises=vec2
)
# `tangent` is the direction of anisotropy, or zero where the mesh gives none.
Shading: Any = ti.types.struct(normal=Normal3, tangent=vec3, coat_normal=Normal3)


@ti.func
def vertex_normals(scene: SceneRef, coords: CoordsRef, weights: vec3) -> Normal3:
    """Sums the corners' normals by those weights, in world space. The mesh must have normals."""
    item = scene.objects[coords.object]
    normal = interpolate(
        scene, SurfaceCoords(coords.object, coords.triangle, weights), scene.vec3s, item.normals, 3
    )
    result = combine(item.normal_matrix, normal)
    if ti.static(scene.features.bvh.moving):
        if item.motion != 0:
            bvh = ti.static(scene.bvh)
            motion = bvh.motions[item.motion]
            if motion.normals != 0:
                blend, step = blend_at(bvh, item.motion, coords.time), 3 * motion.vertex_count
                normal = Normal3(0)
                for corner in range(3):
                    vertex = bvh.integers[motion.triangles + 3 * coords.triangle + corner]
                    row = motion.normals + blend.segment * step + 3 * vertex
                    normal += weights[corner] * ti.math.mix(
                        bvh.vectors[row], bvh.vectors[row + step], blend.fraction
                    )
            matrix, volume, _ = cofactors(placement_at(bvh, item.motion, coords.time))
            result = turned(matrix, normal) * ti.select(volume < 0, -1.0, 1.0)
    return result


@ti.func
def attributes_at(scene: SceneRef, coords: CoordsRef, material: MaterialRef, address: i32) -> Attributes:
    """Interpolates the mesh's attributes. `address` is that of the material's record."""
    item = scene.objects[coords.object]
    found = Attributes()
    found.on_sphere = is_sphere(scene, coords)
    if item.normals != 0 and not found.on_sphere and ti.static(scene.features.passes.shading != "flat"):
        found.normal = vertex_normals(scene, coords, coords.weights)
    if ti.static(scene.features.surface.tangents):
        if item.tangents != 0:
            stored = interpolate(scene, coords, scene.vec4s, item.tangents, 4)
            found.tangent = combine(item.linear, stored.xyz)
            if ti.static(scene.features.bvh.moving):
                if item.motion != 0:
                    found.tangent = turned(placement_at(scene.bvh, item.motion, coords.time), stored.xyz)
            found.handedness = ti.select(stored.w * item.handedness < 0, -1.0, 1.0)
    if ti.static(scene.features.surface.bumped):
        bump = scene.materials[address].bump
        found.bumped = bump != 0
        rises = vec2(0)
        for edge in range(2 * found.bumped):
            step = uv_step(scene, coords, scene.textures[bump].uv_set, vec3(-1, 1 - edge, edge))
            step = ti.select(found.on_sphere, vec2(1 - edge, edge), step)
            rises[edge] = material.slope.dot(mapped_step(scene.textures[bump], step))
        if ti.static(scene.features.surface.procedural):
            if found.bumped and scene.textures[bump].steps != 0:
                rises = material.slope
        found.rises = rises
    return found


@ti.func
def shading_of(
    features: FeaturesRef, attributes: AttributesRef, point: PointRef, material: MaterialRef
) -> Shading:
    """Applies the normal and bump maps.

    The results are on the triangle's front, whichever way the mesh's normals point.
    """
    normal = _unit_or(attributes.normal, point.normal)
    tangent = vec3(0)
    side = ti.select(dot(normal, point.normal) < 0, -1.0, 1.0)
    coat_normal = normal
    if ti.static(features.surface.tangents):
        if attributes.handedness != 0:
            tangent, bitangent = _tangents(features, attributes, point, normal)
            frame = [tangent, bitangent, normal]
            if ti.static(features.bsdf.extended):
                coat_normal = _unit_or(combine(frame, material.clearcoat_normal), normal)
                tangent = combine(frame, vec3(_turned_anisotropy(material), 0))
            normal = _unit_or(combine(frame, material.normal), normal)
    if ti.static(features.surface.bumped):
        if attributes.bumped:
            normal = _bumped(point, attributes.rises, normal)
    return Shading(normal * side, tangent, coat_normal * side)


@ti.func
def shading_at(scene: SceneRef, coords: CoordsRef, point: PointRef, material: MaterialRef) -> Shading:
    address = 0
    if ti.static(scene.features.surface.bumped):
        address = material_of(scene, coords, 0.5)
    return shading_of(scene.features, attributes_at(scene, coords, material, address), point, material)


@ti.func
def _unit_or(vector: vec3, otherwise: Normal3Ref) -> vec3:
    unit = normalize(vector)
    return ti.select(dot(unit, unit) > 0.5, unit, otherwise)


@ti.func
def _tangents(
    features: FeaturesRef, attributes: AttributesRef, point: PointRef, normal: Normal3Ref
) -> tuple[Direction3, Direction3]:
    tangent = normalize(attributes.tangent)
    bitangent = cross(normal, tangent) * attributes.handedness
    if ti.static(features.bvh.spheres):
        if attributes.on_sphere:
            tangent = normalize(point.first)
            bitangent = -normalize(point.second)
    return tangent, bitangent


@ti.func
def _turned_anisotropy(material: MaterialRef) -> vec2:
    turn = material.anisotropy_rotation / 360
    anisotropy_direction = material.anisotropy_direction
    cosine, sine = circle(turn)
    return vec2(
        cosine * anisotropy_direction.x - sine * anisotropy_direction.y,
        sine * anisotropy_direction.x + cosine * anisotropy_direction.y,
    )


@ti.func
def _bumped(point: PointRef, rises: vec2, normal: Normal3) -> Normal3:
    """Tilts the normal as the two edges rise with the height (Blinn, Simulation of Wrinkled Surfaces, 1978)."""
    first = point.first + (rises.x - dot(point.first, normal)) * normal
    result = _unit_or(cross(first, point.second + (rises.y - dot(point.second, normal)) * normal), normal)
    return ti.select(dot(result, normal) < 0, -result, result)


@ti.func
def emission_at(
    scene: SceneRef, coords: CoordsRef, point: PointRef, material: MaterialRef, to_viewer: Direction3
) -> Spectrum:
    """Returns the emitted radiance toward the viewer, which glTF's coat dims."""
    emission = material.emission
    if ti.static(scene.features.bsdf.coated_emitters):
        if material.model == MODEL_CODES["cook-torrance"] and material.clearcoat > 0:
            normal = shading_at(scene, coords, point, material).coat_normal
            emission *= 1 - clearcoat.weight(material, dot(to_viewer, normal))
    return emission


@ti.func
def _lack(mirrored: Direction3Ref, true_normal: Normal3Ref, outgoing: Direction3Ref) -> f32:
    return ti.min(0.9 * dot(outgoing, true_normal), _LEAST_ELEVATION) - dot(mirrored, true_normal)


@ti.func
def needs_turning(normal: Normal3Ref, true_normal: Normal3Ref, outgoing: Direction3Ref) -> i32:
    mirrored = 2 * dot(outgoing, normal) * normal - outgoing
    return _lack(mirrored, true_normal, outgoing) > 0 or dot(outgoing, normal) <= 0


@ti.func
def specular_normal(normal: Normal3, true_normal: Normal3Ref, outgoing: Direction3Ref) -> Normal3:
    """Turns `normal` just so far that a mirror reflects the view above the triangle. Both normals face the viewer."""
    result = normal
    if needs_turning(normal, true_normal, outgoing):
        mirrored = 2 * dot(outgoing, normal) * normal - outgoing
        lack = _lack(mirrored, true_normal, outgoing)
        result = normalize(outgoing + normalize(mirrored + ti.max(lack, 0) * true_normal))
    return result


@ti.func
def frame_around(scene: SceneRef, normal: Normal3, tangent: vec3) -> Any:
    """Returns three orthonormal axes. The last is `normal`, and the first follows `tangent` where there is one."""
    first = perpendicular(normal)
    if ti.static(scene.features.surface.tangents):
        along = tangent - dot(tangent, normal) * normal
        if dot(along, along) > 1e-6:
            first = normalize(along)
    return [first, cross(normal, first), normal]
