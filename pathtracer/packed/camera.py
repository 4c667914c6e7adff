"""Camera rays."""

from typing import Any

import numpy as np

from pathtracer.compute.elementary import atan2pi, sincospi
from pathtracer.compute.types import CameraRef, Constant, Direction3, Point3, ValueRef, f32, ti, vec2, vec3
from pathtracer.compute.vectors import FAR, PI, combine, cross, dot, normalize, perpendicular, project
from pathtracer.geometry.ray import NONE, PrimitiveId, Ray
from pathtracer.packed.distortion import DISTORTION, bent, distortion_record, magnification, unbent
from pathtracer.sampling import warps
from pathtracer.scene.camera import Camera, image_plane, lens_distortion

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
        ("fisheye", "i4"),
        ("distortion", DISTORTION),
    ]
)
# `place` is in pixels from the image's top left corner, and `direction` is that of the camera's ray.
# `depth` is measured as `near` is, and grows by `cosine` for each metre of the ray. It is 0 where a lens cannot see.
_Seen: Any = ti.types.struct(place=vec2, depth=f32, cosine=f32, direction=Direction3)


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
    record["fisheye"] = camera.projection == "fisheye"
    if distortion := lens_distortion(camera):
        record["distortion"] = distortion_record(distortion)
    return record


@ti.func
def _film_place(camera: CameraRef, pixel: ValueRef, offset: vec2) -> vec2:
    return (pixel - camera.centre + 0.5 + offset) * camera.pixel_size * vec2(camera.pixel_aspect, -1)


@ti.func
def camera_ray(camera: CameraRef, pixel: ValueRef, offset: vec2, u_lens: vec2) -> Ray:
    """Returns the ray through the point at `offset` from the centre of a pixel, for a camera without distortion."""
    film = _film_place(camera, pixel, offset)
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
def _distorted_ray(camera: CameraRef, pixel: ValueRef, offset: vec2, u_lens: vec2) -> Ray:
    """A fisheye is sharp on a sphere, and its lens faces each ray. Outside its circle, a ray has a `far` of 0."""
    film = _film_place(camera, pixel, offset)
    ideal = unbent(camera.distortion, film)
    chief, lens = vec3(ideal, 1), vec3(camera.lens_radius * warps.disk(u_lens), 0)
    if camera.fisheye:
        angle = ti.sqrt(ideal.x * ideal.x + ideal.y * ideal.y + 1e-30)
        sin, cos = sincospi(angle * (1 / PI))
        chief = vec3(ideal * (sin / angle), cos)
        across = perpendicular(chief)
        lens = lens.x * across + lens.y * cross(chief, across)
    local = normalize(chief - lens / camera.focus_distance)
    cosine = ti.select(camera.fisheye, 1.0, local.z)
    is_blank = film.x * film.x + film.y * film.y > camera.distortion.circle * camera.distortion.circle
    far = ti.select(is_blank, 0.0, ti.min(camera.far / cosine, FAR))
    origin, direction = camera.position + combine(camera.axes, lens), combine(camera.axes, local)
    return Ray(origin, direction, camera.near / cosine, far, PrimitiveId(NONE, NONE), NONE)


@ti.func
def path_ray(is_distorted: Constant, camera: CameraRef, pixel: ValueRef, offset: vec2, u_lens: vec2) -> Ray:
    """Is `camera_ray` for a kernel that is compiled either for distorted cameras or for the others."""
    return ti.static(_distorted_ray if is_distorted else camera_ray)(camera, pixel, offset, u_lens)


@ti.func
def probe_ray(camera: CameraRef, pixel: ValueRef, offset: vec2, u_lens: vec2) -> Ray:
    """Is `camera_ray` for a kernel that serves all cameras."""
    ray = camera_ray(camera, pixel, offset, u_lens)
    if camera.distortion.reach > 0:
        ray = _distorted_ray(camera, pixel, offset, u_lens)
    return ray


@ti.func
def pixel_width_at(camera: CameraRef, depth: f32) -> vec2:
    """Returns the width and the height of a pixel at that depth, in metres."""
    return (
        vec2(camera.pixel_aspect, 1)
        * camera.pixel_size
        * ti.select(camera.orthographic, 1, ti.max(depth, 1e-20))
    )


@ti.func
def _fisheye_ideal(local: vec3) -> vec2:
    aside = ti.sqrt(local.x * local.x + local.y * local.y + 1e-30)
    return local.xy * (PI * atan2pi(aside, local.z) / aside)


@ti.func
def seen_through_lens(camera: CameraRef, position: Point3, u_lens: vec2) -> _Seen:
    """Inverts `probe_ray` for one point of the lens. A panorama is not supported, nor a fisheye with a lens."""
    local, lens = project(camera.axes, position - camera.position), camera.lens_radius * warps.disk(u_lens)
    local.xy -= lens * (1 - local.z / camera.focus_distance)
    slope = (
        ti.select(camera.orthographic, 0.0, local.xy / ti.max(local.z, 1e-20)) - lens / camera.focus_distance
    )
    place = local.xy * vec2(1, -1) / pixel_width_at(camera, local.z) + camera.centre
    direction = combine(camera.axes, normalize(vec3(slope, 1)))
    seen = _Seen(place, local.z, dot(direction, camera.axes[2]), direction)
    if camera.distortion.reach > 0:
        ideal = local.xy / ti.max(local.z, 1e-20)
        if camera.fisheye:
            ideal = _fisheye_ideal(local)
            seen.depth, seen.cosine, seen.direction = local.norm(), 1, normalize(position - camera.position)
        if ideal.norm() < camera.distortion.reach:
            seen.place = (
                bent(camera.distortion, ideal) * vec2(1, -1) / pixel_width_at(camera, 1) + camera.centre
            )
        else:
            seen.depth = 0
    return seen


@ti.func
def _distorted_cross_section(camera: CameraRef, position: Point3, direction: Direction3, plain: f32) -> f32:
    local, heading = project(camera.axes, position - camera.position), project(camera.axes, direction)
    ideal, area = heading.xy / ti.max(heading.z, 1e-6), plain
    if camera.lens_radius > 0:  # The ideal place is where the ray meets the plane of focus.
        ideal += (local.xy - ideal * local.z) / camera.focus_distance
    if camera.fisheye:  # An area of ideal places is a solid angle that is sin(angle) / angle times as large.
        ideal, pixel = _fisheye_ideal(heading), pixel_width_at(camera, 1)
        ratio = ti.sqrt((heading.xy.norm_sqr() + 1e-20) / (ideal.norm_sqr() + 1e-20))
        area = pixel.x * pixel.y * dot(local, local) * ratio
    return area / magnification(camera.distortion, ideal)


@ti.func
def pixel_cross_section(
    may_distort: Constant, camera: CameraRef, position: Point3, direction: Direction3
) -> f32:
    """Returns the area across a camera's ray that one pixel covers, at a point on that ray."""
    widths = pixel_width_at(camera, dot(position - camera.position, camera.axes[2]))
    area = widths.x * widths.y * abs(dot(direction, camera.axes[2]))
    if ti.static(may_distort):
        if camera.distortion.reach > 0:
            area = _distorted_cross_section(camera, position, direction, area)
    return area


@ti.func
def from_camera(camera: CameraRef, position: Point3) -> Direction3:
    """Returns the direction in which the camera sees a point."""
    return ti.select(camera.orthographic, camera.axes[2], normalize(position - camera.position))
