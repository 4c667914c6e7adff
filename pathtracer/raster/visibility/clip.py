"""Clipping in homogeneous space, and snapping to the sub-pixel grid.

Only the near plane and a guard band far around the image cut triangles. The window cuts their scan instead,
and the depth test holds the far plane.
"""

from typing import Any

from pathtracer.compute.types import CameraRef, CornersRef, Ref, ValueRef, f32, i32, ti, vec3
from pathtracer.compute.vectors import EPSILON, cross, dot
from pathtracer.raster.visibility.viewport import SUBPIXELS

GUARD = 65536.0  # The guard band reaches this many pixels from the centre, which is twice the largest image.
_VOLUME_ROUNDINGS = 2
_PLANES = 5
MAX_VERTICES = 3 + _PLANES

_Coordinates: Any = ti.types.vector(MAX_VERTICES, f32)
Polygon: Any = ti.types.struct(count=i32, x=_Coordinates, y=_Coordinates, z=_Coordinates)


@ti.func
def snap(coordinate: ValueRef, w: ValueRef, centre: f32) -> Any:
    """Projects a coordinate of clip space, and rounds it to subpixels from the image's top left."""
    pixels = ti.min(ti.max(coordinate / ti.max(w, 1e-30), -GUARD), GUARD)
    return ti.floor((pixels + centre) * SUBPIXELS + 0.5, i32)


@ti.func
def needs_clipping(camera: CameraRef, corners: CornersRef) -> i32:
    return any(corners.z <= camera.near or ti.max(abs(corners.x), abs(corners.y)) > GUARD * corners.w)


@ti.func
def _margin(camera: CameraRef, plane: i32, vertex: vec3) -> f32:
    """Gives how far a vertex is inside a plane. Planes 0 to 3 are the guard band's +x, -x, +y and -y, and 4 is near."""
    outward = ti.select(plane < 2, vertex.x, vertex.y) * (1 - 2 * (plane & 1))
    return ti.select(
        plane < 4, GUARD * ti.select(camera.orthographic, 1, vertex.z) - outward, vertex.z - camera.near
    )


@ti.func
def _crossing(camera: CameraRef, plane: i32, inner: vec3, outer: vec3, inside: f32, outside: f32) -> vec3:
    """Cuts an edge by a plane. It starts from the inner end, so that both triangles of the edge get the same point."""
    vertex = inner + (outer - inner) * (inside / (inside - outside))
    if plane == 4:
        vertex.z = camera.near
    elif not camera.orthographic:  # z is tiny here, and would otherwise be mostly rounding error.
        vertex.z = ti.select(plane < 2, vertex.x, vertex.y) * (1 - 2 * (plane & 1)) / GUARD
    return vertex


@ti.func
def _append(polygon: Ref, vertex: vec3) -> None:
    if polygon.count < MAX_VERTICES:  # Only rounding, on a sliver with no area, could give more.
        polygon.x[polygon.count], polygon.y[polygon.count], polygon.z[polygon.count] = vertex
        polygon.count += 1


@ti.func
def _is_edge_on(corners: CornersRef) -> i32:
    """Whether the eye lies in the triangle's plane. Clipping would leave only rounding error of it."""
    x, y, w = [each / ti.max(abs(each).max(), 1e-30) for each in (corners.x, corners.y, corners.w)]
    x.yz, y.yz, w.yz = x.yz - x.x, y.yz - y.x, w.yz - w.x
    spans = abs(x.yz) + abs(y.yz) + abs(w.yz)
    return abs(dot(x, cross(y, w))) <= _VOLUME_ROUNDINGS * EPSILON * spans.x * spans.y


@ti.func
def clip(camera: CameraRef, corners: CornersRef) -> Polygon:
    """Cuts the triangle by each plane in turn: Sutherland and Hodgman, Reentrant Polygon Clipping (1974)."""
    polygon = Polygon(count=3)
    cuts = needs_clipping(camera, corners)
    if cuts and not camera.orthographic and corners.z.min() <= 0 and _is_edge_on(corners):
        polygon.count = 0
    polygon.x[:3], polygon.y[:3], polygon.z[:3] = corners.x, corners.y, corners.z
    for plane in range(ti.select(cuts, _PLANES, 0)):
        whole = polygon
        last = ti.max(polygon.count - 1, 0)
        polygon.count = 0
        start = vec3(whole.x[last], whole.y[last], whole.z[last])
        for index in range(whole.count):
            end = vec3(whole.x[index], whole.y[index], whole.z[index])
            before, after = _margin(camera, plane, start), _margin(camera, plane, end)
            if (before < 0) != (after < 0):
                inner, outer = ti.select(after < 0, start, end), ti.select(after < 0, end, start)
                _append(
                    polygon,
                    _crossing(camera, plane, inner, outer, ti.max(before, after), ti.min(before, after)),
                )
            if after >= 0:
                _append(polygon, end)
            start = end
    return polygon
