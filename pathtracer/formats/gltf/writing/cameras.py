"""Writes cameras. glTF needs clipping planes where ours may have none, so those are put where they hide nothing."""

import math

import numpy as np

from pathtracer.analysis.bounds import object_bounds, world_bounds
from pathtracer.analysis.vertices import dot, face_normals
from pathtracer.formats import omissions
from pathtracer.formats.gltf.writing.document import Document, Json, present
from pathtracer.formats.gltf.writing.nodes import add_node, facing
from pathtracer.scene.camera import Camera
from pathtracer.scene.scene import Scene
from pathtracer.scene.transform import transform_points

# These are fractions of the camera's reach. A depth buffer wants the near plane as far out as it can be.
_USUAL_NEAR, _MIN_NEAR = 1e-3, 1e-9


def add_camera(document: Document, scene: Scene, camera: Camera) -> None:
    if camera.projection == "equirectangular":
        omissions.add("an equirectangular camera is left out")
        return
    if camera.projection == "fisheye":
        omissions.add("a fisheye camera is left out")
        return
    if camera.is_distorted:
        omissions.add("a camera's distortion is left out")
    if any(camera.shift) or camera.pixel_aspect != 1:
        omissions.add("a camera's shift and pixel_aspect are left out")
    if camera.lens_radius > 0:
        omissions.add("depth of field is left out; the lens is a pinhole")
    size = scene.settings.size
    aspect = size[0] / size[1] if size else camera.aspect
    if camera.projection == "perspective":
        near = camera.near or _harmless_near(scene, camera, aspect)
        lens = present(yfov=math.radians(camera.fov), aspectRatio=aspect, znear=near, zfar=camera.far)
    else:
        far = camera.far or camera.near + 2 * _reach(scene, camera)
        lens = present(xmag=aspect * camera.height / 2, ymag=camera.height / 2, znear=camera.near, zfar=far)
    fields: Json = present(name=camera.name, type=camera.projection) | {camera.projection: lens}
    _, up, forward = camera.axes()
    content = present(name=camera.name, camera=document.append("cameras", fields))
    add_node(document, facing(camera.position, forward, up), content)


def _reach(scene: Scene, camera: Camera) -> float:
    """Returns an upper bound on the distance from the camera to any surface."""
    offsets = np.abs(np.subtract(world_bounds(scene), camera.position))
    return float(np.linalg.norm(offsets.max(axis=0))) or 1.0


def _harmless_near(scene: Scene, camera: Camera, aspect: float) -> float:
    reach = min(_reach(scene, camera), camera.far or math.inf)
    to_corner = math.hypot(1, math.tan(math.radians(camera.fov) / 2) * math.hypot(1, aspect))
    margin = 2 * to_corner  # This leaves room for a wider image.
    near = _clearance(scene, np.array(camera.position), _USUAL_NEAR * reach * margin) / margin
    if near < _MIN_NEAR * reach:
        near = _MIN_NEAR * reach
        omissions.add("a camera touches a surface, which the near plane that it needs may cut")
    return near


def _clearance(scene: Scene, point: np.ndarray, most: float) -> float:
    """Returns a distance from the point, up to `most`, within which there is no surface."""
    for index in np.flatnonzero(_box_distance(point, *object_bounds(scene)) < most):
        item = scene.objects[index]
        corners = transform_points(item.transform, item.mesh.positions)[item.mesh.triangles]
        to_boxes = _box_distance(point, corners.min(axis=1), corners.max(axis=1))
        to_planes = np.abs(dot(face_normals(corners), corners[:, 0] - point))
        most = min(most, float(np.maximum(to_boxes, to_planes).min()))
    return most


def _box_distance(point: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.linalg.norm(point - np.clip(point, low, high), axis=1)
