"""Reads glTF cameras, which look down their node's -Z and ignore its scale."""

import math
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.gltf import schema
from pathtracer.formats.gltf.container import Container, element
from pathtracer.scene.camera import Camera


def read_camera(container: Container, index: int, world: np.ndarray, node_name: str) -> Camera:
    with element(container.document.cameras, "cameras", index) as camera:
        lengths = np.linalg.norm(world[:3, 1:3], axis=0)
        up, backward = (world[:3, 1:3] / lengths).T
        if np.linalg.det(world) < 0:
            omissions.add("a camera's transform mirrors it; the view is not mirrored", f"cameras[{index}]")
        position = world[:3, 3]
        return Camera(position, position - backward, up=up, name=node_name or camera.name, **_lens(camera))


def _lens(camera: schema.Camera) -> dict[str, Any]:
    lens = camera.perspective if camera.type == "perspective" else camera.orthographic
    if lens is None:
        raise InputError(f"{camera.type} is missing")
    fields = {"projection": camera.type, "near": lens.znear, "far": lens.zfar}
    if isinstance(lens, schema.Perspective):
        return fields | {"fov": math.degrees(lens.yfov), "aspect": lens.aspect_ratio}
    if lens.xmag <= 0 or lens.ymag <= 0:
        raise InputError(
            f"orthographic: xmag and ymag should be above 0, got {lens.xmag:g} and {lens.ymag:g}"
        )
    return fields | {"height": 2 * lens.ymag, "aspect": lens.xmag / lens.ymag}
