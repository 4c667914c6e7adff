"""Lights a triangle as it is drawn: at the pixel, at its corners, or once at its centre.

Those are Phong's (1975), Gouraud's (1971) and flat shading. The material is always that of the pixel, which is how
a fixed pipeline modulates a texture by the light of the vertices.
"""

from pathtracer.compute.types import (
    Direction3Ref,
    MaterialRef,
    ShadeContextRef,
    Spectrum,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import dot
from pathtracer.packed.camera import from_camera
from pathtracer.packed.material import by_name
from pathtracer.raster.shading.light import Fragment, light
from pathtracer.raster.shading.surface import material_at, shading_point_at
from pathtracer.raster.visibility.triangle import coords_of, corners_of, point_of, weights_at


@ti.func
def _light_elsewhere(
    context: ShadeContextRef, id: i32, weights: vec3, material: MaterialRef, ao: f32
) -> Fragment:
    """Lights the point of the triangle that has those `weights`, with the material of the pixel."""
    view = ti.static(context.view)
    coords = coords_of(view, id, weights)
    point = point_of(view, id, coords)
    direction = from_camera(view.viewport.camera, point.position)
    shaded = shading_point_at(view.scene, context.shader, coords, point, material, direction)
    return light(context, shaded, material, direction, ao)


@ti.func
def shade_triangle(
    context: ShadeContextRef, id: i32, place: vec2, direction: Direction3Ref, ao: f32
) -> Fragment:
    view = ti.static(context.view)
    corners = corners_of(view, id)
    coords = coords_of(view, id, weights_at(corners, place))
    point = point_of(view, id, coords)
    values = material_at(view, context.shader, corners, place, coords, point, direction)
    material = by_name(view.scene, values)
    fragment = Fragment()
    if ti.static(view.scene.features.passes.shading == "phong"):
        shaded = shading_point_at(view.scene, context.shader, coords, point, material, direction)
        fragment = light(context, shaded, material, direction, ao)
    elif ti.static(view.scene.features.passes.shading == "flat"):
        fragment = _light_elsewhere(context, id, vec3(1 / 3), material, ao)
    else:
        radiance, transmission = Spectrum(0), Spectrum(0)
        for corner in range(3):
            fragment = _light_elsewhere(
                context, id, ti.select(ti.Vector([0, 1, 2]) == corner, 1.0, 0.0), material, ao
            )
            radiance += coords.weights[corner] * fragment.radiance
            transmission += coords.weights[corner] * fragment.transmission
        fragment.radiance, fragment.transmission = radiance, transmission
    fragment.distance = dot(coords.weights, corners.z) / dot(direction, view.viewport.camera.axes[2])
    return fragment
