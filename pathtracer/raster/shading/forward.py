"""Lights a triangle as it is drawn: at the pixel, at its corners, or once at its centre.

Those are Phong's (1975), Gouraud's (1971) and flat shading. The material is always that of the pixel, which is how
a fixed pipeline modulates a texture by the light of the vertices.
"""

from pathtracer.compute.types import MaterialRef, ShadeContextRef, Vec3Ref, f32, i32, ti, vec2, vec3
from pathtracer.compute.vectors import dot
from pathtracer.packed.camera import from_camera
from pathtracer.packed.material import by_name
from pathtracer.raster.shading.light import Fragment, light
from pathtracer.raster.shading.surface import material_at, seen_at
from pathtracer.raster.visibility.triangle import coords_of, corners_of, point_of, weights_at


@ti.func
def _light_elsewhere(
    context: ShadeContextRef, id: i32, weights: vec3, material: MaterialRef, openness: f32
) -> Fragment:
    stage = ti.static(context.stage)
    coords = coords_of(stage, id, weights)
    point = point_of(stage, id, coords)
    direction = from_camera(stage.viewport.camera, point.position)
    return light(
        context,
        seen_at(stage.scene, context.shader, coords, point, material, direction),
        material,
        direction,
        openness,
    )


@ti.func
def shade_triangle(
    context: ShadeContextRef, id: i32, place: vec2, direction: Vec3Ref, openness: f32
) -> Fragment:
    stage = ti.static(context.stage)
    corners = corners_of(stage, id)
    coords = coords_of(stage, id, weights_at(corners, place))
    point = point_of(stage, id, coords)
    values = material_at(stage, context.shader, corners, place, coords, point, direction)
    material = by_name(stage.scene, values)
    fragment = Fragment()
    if ti.static(stage.scene.features.passes.shading == "phong"):
        seen = seen_at(stage.scene, context.shader, coords, point, material, direction)
        fragment = light(context, seen, material, direction, openness)
    elif ti.static(stage.scene.features.passes.shading == "flat"):
        fragment = _light_elsewhere(context, id, vec3(1 / 3), material, openness)
    else:
        radiance, transmission = vec3(0), vec3(0)
        for corner in range(3):
            fragment = _light_elsewhere(
                context, id, ti.select(ti.Vector([0, 1, 2]) == corner, 1.0, 0.0), material, openness
            )
            radiance += coords.weights[corner] * fragment.radiance
            transmission += coords.weights[corner] * fragment.transmission
        fragment.radiance, fragment.transmission = radiance, transmission
    fragment.distance = dot(coords.weights, corners.z) / dot(direction, stage.viewport.camera.axes[2])
    return fragment
