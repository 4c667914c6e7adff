"""Finds the boxes around a scene and its objects."""

import numpy as np

from pathtracer.analysis.copies import Copies
from pathtracer.errors import InputError
from pathtracer.scene.base import MAX_COORDINATE
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import box_corners


def object_bounds(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Returns the low and the high corner around each row of `Copies`, and refuses one that lies too far out."""
    box = np.array([item.mesh.bounds for item in scene.objects]).reshape(-1, 2, 3).transpose(0, 2, 1).copy()
    copies, middles, sides = Copies(scene.objects), box.mean(axis=2), box[:, :, 1] - box[:, :, 0]
    low, high = np.empty((2, len(copies), 3))
    for rows, matrices in copies.blocks():
        owners, linear = copies.owners[rows], matrices[:, :3, :3]
        centre = np.einsum("nij,nj->ni", linear, middles.take(owners, axis=0)) + matrices[:, :3, 3]
        half = np.einsum("nij,nj->ni", np.abs(linear), sides.take(owners, axis=0)) / 2
        reach = np.abs(centre) + half
        for row in np.flatnonzero(~(reach <= MAX_COORDINATE)) // 3:
            raise InputError(
                f"objects[{owners[row]}] '{scene.objects[owners[row]].name}' reaches {reach[row].max():g} m "
                f"from the origin; the limit is {MAX_COORDINATE:g}"
            )
        low[rows], high[rows] = centre - half, centre + half
    return low, high


def world_bounds(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    if not scene.objects:
        return np.zeros(3), np.zeros(3)
    low, high = object_bounds(scene)
    return low.min(axis=0), high.max(axis=0)


def subject_of(scene: Scene) -> Scene:
    """Leaves out the objects that only stage the scene, such as a shadow catcher, unless there are no others.

    If there are none, and the scene's medium has bounds, the corners of its box stand for the subject.
    """
    objects = [item for item in scene.objects if item.is_subject]
    if not objects and scene.medium and scene.medium.bounds:
        corners = Mesh(box_corners(np.array(scene.medium.bounds)), [(0, 1, 2)])
        objects = [
            Object(corners, transform=np.eye(4) if scene.medium.transform is None else scene.medium.transform)
        ]
    return scene.replace(objects=objects or scene.objects)


def origin_of(bounds: np.ndarray) -> np.ndarray:
    """Returns the centre of the boxes along each axis on which they lie so far out that float32 blurs them, else 0."""
    if not bounds.size:
        return np.zeros(3)
    low, high = bounds[0].min(axis=0), bounds[1].max(axis=0)
    centre = (low + high) / 2
    return np.where(np.abs(centre) > (high - low).max(), centre, 0)


def overlap(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Marks those of the (count, 2, 3) `boxes` that touch the `box`. Each has its low corner and then its high one."""
    return ((boxes[:, 0] <= box[1]) & (boxes[:, 1] >= box[0])).all(axis=1)
