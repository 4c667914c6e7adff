"""Camera rays."""

from typing import Any

import numpy as np

from pathtracer.compute.elementary import sincospi
from pathtracer.compute.types import CameraRef, Direction3, Point3, ValueRef, f32, ti, vec2, vec3
from pathtracer.compute.vectors import FAR, combine, dot, normalize, project
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.sampling import warps
from pathtracer.scene.camera import Camera, image_plane

CAMERA = np.dtype(
    [
        ("position", "f4", 3),
        ("axes", "f4", (3, 3)),  # They point right, up and forward.
        ("centre", "f4", 2),  # This and the height of a pixel are as in `image_plane`.
        ("pixel_size", "f4"),
        ("pixel_aspect", "f4"),
        ("orthographic", "i4"),
        ("panoramic", "i4"),
        ("lens_radius", "f4"),
        ("focus_distance", "f4"),
        ("near", "f4"),
        ("far", "f4"),
    ]
)
# `place` is in pixels from the image's top left corner, and `direction` is that of the camera's ray.
_Seen: Any = ti.types.struct(place=vec2, depth=f32, direction=Direction3)


def camera_record(camera: Camera, size: tuple[int, int], origin: np.ndarray) -> Any:
    record = np.zeros((), CAMERA)
    record["position"] = camera.position - origin
    record["axes"] = camera.axes()
    record["orthographic"] = camera.projection == "orthographic"
    record["panoramic"] = camera.projection == "equirectangular"
    record["centre"], (width, height) = image_plane(camera, size)
    record["pixel_size"] = height
    record["pixel_aspect"] = width / height
    record["lens_radius"] = camera.lens_radius
    record["focus_distance"] = camera.focus_distance or np.linalg.norm(
        np.subtract(camera.target, camera.position)
    )
    record["near"] = camera.near
    record["far"] = min(camera.far or FAR, FAR)
    return record


@ti.func
def camera_ray(camera: CameraRef, pixel: ValueRef, offset: vec2, u_lens: vec2) -> Ray:
    """Returns the ray through the point at `offset` from the centre of a pixel."""
    film = (pixel - camera.centre + 0.5 + offset) * camera.pixel_size * vec2(camera.pixel_aspect, -1)
    start, slope = ti.select(camera.orthographic, film, 0.0), ti.select(camera.orthographic, 0.0, film)
    if camera.lens_radius > 0:
        lens = camera.lens_radius * warps.disk(u_lens)
        start += lens
        slope -= lens / camera.focus_distance
    axes = camera.axes
    local = normalize(vec3(slope, 1))
    origin = camera.position + combine(axes, vec3(start, 0))
    cosine = local.z
    if camera.panoramic:
        sin, cos = sincospi(2 * film)
        local = normalize(vec3(sin.x * cos.y, sin.y, cos.x * cos.y))
        cosine = 1.0
    far = ti.min(camera.far / cosine, FAR)
    return Ray(origin, combine(axes, local), camera.near / cosine, far, PrimitiveId(NONE, NONE), NONE)


@ti.func
def pixel_width_at(camera: CameraRef, depth: f32) -> vec2:
    """Returns the width and the height of a pixel at that depth, in metres."""
    return (
        vec2(camera.pixel_aspect, 1)
        * camera.pixel_size
        * ti.select(camera.orthographic, 1, ti.max(depth, 1e-20))
    )


@ti.func
def image_place(camera: CameraRef, position: Point3) -> vec3:
    """Projects a point to pixels from the image's top left corner, and its depth. A panorama is not supported."""
    local = project(camera.axes, position - camera.position)
    return vec3(local.xy * vec2(1, -1) / pixel_width_at(camera, local.z) + camera.centre, local.z)


@ti.func
def seen_through_lens(camera: CameraRef, position: Point3, u_lens: vec2) -> _Seen:
    """Inverts `camera_ray` for one point of the lens. A panorama is not supported."""
    local, lens = project(camera.axes, position - camera.position), camera.lens_radius * warps.disk(u_lens)
    local.xy -= lens * (1 - local.z / camera.focus_distance)
    slope = (
        ti.select(camera.orthographic, 0.0, local.xy / ti.max(local.z, 1e-20)) - lens / camera.focus_distance
    )
    place = local.xy * vec2(1, -1) / pixel_width_at(camera, local.z) + camera.centre
    return _Seen(place, local.z, combine(camera.axes, normalize(vec3(slope, 1))))


@ti.func
def pixel_cross_section(camera: CameraRef, position: Point3, direction: Direction3) -> f32:
    """Returns the area across a camera's ray that one pixel covers, at a point on that ray."""
    widths = pixel_width_at(camera, dot(position - camera.position, camera.axes[2]))
    return widths.x * widths.y * abs(dot(direction, camera.axes[2]))


@ti.func
def from_camera(camera: CameraRef, position: Point3) -> Direction3:
    """Returns the direction in which the camera sees a point."""
    return ti.select(camera.orthographic, camera.axes[2], normalize(position - camera.position))
