"""Finds surfaces so large that their rays, which start beyond any rounding error, pass over the things on them."""

import numpy as np

from pathtracer.scene.bounds import object_bounds, origin_of
from pathtracer.scene.mesh import ExactSphere
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import transform_points
from pathtracer.scene.vertices import face_normals

_EPSILON = 2.0**-24
_NOTICEABLE = 1e-3  # of a thing's size
_MOST_ROUNDINGS = 64
_MOST_TRIANGLES, _LARGEST_FACES, _LARGEST_OBJECTS = 2**16, 16, 16


def lost_contacts(scene: Scene) -> str | None:
    """A warning, if a thing lies mostly within such an offset, or the offset is a twentieth of its size."""
    bounds = np.array(object_bounds(scene))
    origin = origin_of(bounds)
    centres, halves = bounds.mean(axis=0) - origin, (bounds[1] - bounds[0]) / 2
    sizes = 2 * halves.max(axis=1)
    for index in np.argsort(-sizes)[:_LARGEST_OBJECTS].tolist():
        small = np.flatnonzero(
            (_NOTICEABLE * sizes < _MOST_ROUNDINGS * _EPSILON * sizes[index]) & (sizes > 0)
        )
        item = scene.objects[index]
        if not len(small) or len(item.mesh.triangles) > _MOST_TRIANGLES:
            continue
        offsets, normals, heights = _around(item, origin, centres[small], halves[small])
        reach = (np.abs(normals) * halves[small]).sum(axis=-1)
        is_within = (np.abs(heights) + reach < 2 * offsets) & (offsets > _NOTICEABLE * sizes[small])
        is_lost = is_within | ((np.abs(heights) - reach < offsets) & (20 * offsets > sizes[small]))
        for face, thing in np.argwhere(is_lost):
            names = [
                f"'{scene.objects[i].name}'" if scene.objects[i].name else f"objects[{i}]"
                for i in (index, small[thing])
            ]
            return (
                f"{names[0]} is so large that its rays start {offsets[face, thing]:.2g} m above it, and miss "
                f"the contact shadow of {names[1]}; make it smaller, or a level plane at y = 0"
            )
    return None


def _around(
    item: Object, origin: np.ndarray, centres: np.ndarray, halves: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For each large face and each box: the offset, as `geometry` bounds it; the normal; and the centre's height."""
    if isinstance(item.mesh, ExactSphere):
        centre, radius = item.transform[:3, 3] - origin, np.linalg.norm(item.transform[:3, 0])
        distances = np.linalg.norm(centres - centre, axis=1)
        outward = (centres - centre) / np.maximum(distances, 1e-300)[:, None]
        offsets = _EPSILON * (4 * np.abs(outward) @ np.abs(centre) + 16 * radius)
        return offsets[None], outward[None], (distances - radius)[None]
    corners = (transform_points(item.transform, item.mesh.positions) - origin)[item.mesh.triangles]
    corners = corners[np.argsort(-np.ptp(corners, axis=1).max(axis=1))[:_LARGEST_FACES]]
    normals = face_normals(corners)
    extents = np.abs(corners[:, 1:] - corners[:, :1]).sum(axis=1)
    offsets = _EPSILON * (np.abs(normals) * (4 * np.abs(corners).max(axis=1) + 6 * extents)).sum(axis=1)
    heights = np.einsum("fj,fnj->fn", normals, centres - corners[:, :1])
    beyond = np.abs(centres - (corners.min(axis=1) + corners.max(axis=1))[:, None] / 2) - halves
    is_over = (beyond <= np.ptp(corners, axis=1)[:, None] / 2 + 2 * offsets[:, None, None]).all(axis=2)
    return offsets[:, None] * is_over, normals[:, None], heights
