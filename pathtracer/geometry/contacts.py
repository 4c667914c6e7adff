"""Parts glass and emitters from the surfaces that they are flush with.

Which of two coincident faces a ray meets is left to rounding, and the next ray starts beyond both. Glass on a
table would then make a hole in it, and light sampling would see a flush lamp that other rays miss. So such a
face is moved toward its front, by a little more than rounding: the glass sinks in, and the lamp stands out.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from pathtracer.geometry.faces import (
    FLUSH,
    Faces,
    faces_of,
    few_planes,
    overlap,
    parallel_pairs,
    reach_across,
    with_touching_boxes,
)
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import ExactSphere, Mesh

_STEP = 4 * FLUSH
# The search is cut short in scenes with more triangles than these: that may move, and near those.
_MOST_MOVABLE, _MOST_FIXED = 2**20, 2**24
_OBJECT_COST = 2**14  # in triangles


def parted(
    meshes: Sequence[Mesh], materials: Sequence[Material], transforms: np.ndarray, bounds: np.ndarray
) -> list[Mesh]:
    """Each object's mesh, changed where need be. `bounds` is (2, objects, 3): their low and high corners."""
    counts = np.array([len(mesh.triangles) for mesh in meshes], np.int64)
    movable = np.flatnonzero([material.emits or material.transmits for material in materials])
    movable = movable[[not isinstance(meshes[index], ExactSphere) for index in movable.tolist()]]
    movable = movable[np.argsort(counts[movable], kind="stable")]
    movable = movable[np.cumsum(counts[movable]) <= _MOST_MOVABLE]
    if not len(movable) or len(meshes) < 2:
        return list(meshes)
    boxes = bounds + 4 * FLUSH * np.abs(bounds).max() * np.array([-1, 1])[:, None, None]
    parts = [
        faces_of(i, meshes[i], transforms[i], _boxes_beside(i, boxes, counts[i])) for i in movable.tolist()
    ]
    ours = Faces(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
    ours = ours.taken(np.argsort(ours.key))
    sizes = (bounds[1] - bounds[0]).max(axis=1)
    # Of two that may move, the one that does is an emitter, else the larger, else the later.
    rank = np.full(len(meshes), -1)
    rank[sorted(movable.tolist(), key=lambda i: (materials[i].emits, sizes[i], i))] = range(len(movable))
    two_sided = np.array([material.emits and material.double_sided for material in materials])

    steps = np.zeros(len(ours.key))
    signs = np.ones(len(ours.key))
    for theirs in (ours, *_neighbours(meshes, transforms, boxes, movable, few_planes(ours))):
        mine, other = parallel_pairs(ours, theirs)
        outranks = rank[ours.owner[mine]] > rank[theirs.owner[other]]
        mine, other = with_touching_boxes(ours, theirs, mine[outranks], other[outranks])
        first, second = ours.taken(mine), theirs.taken(other)
        scale = sizes[first.owner] + np.maximum(reach_across(first), reach_across(second))
        opposed = two_sided[first.owner] & ((first.normal * second.normal).sum(axis=1) < 0)
        flush = overlap(first, second, FLUSH * scale)
        np.maximum.at(steps, mine[flush], _STEP * scale[flush])
        signs[mine[flush & opposed]] = -1  # a lamp with two fronts stands out on the front of its wall
    return _moved_meshes(meshes, transforms, ours.taken(steps > 0), (signs * steps)[steps > 0])


def _touching(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    return ((box[0] <= boxes[1]) & (box[1] >= boxes[0])).all(axis=1)


def _boxes_beside(index: int, boxes: np.ndarray, triangles: int) -> np.ndarray:
    """Those of the other objects that touch this one; or just its own, where to look would cost more than it saves."""
    if 64 * triangles < boxes.shape[1]:
        return boxes[:, [index]]
    return boxes[:, _touching(boxes[:, index], boxes) & (np.arange(boxes.shape[1]) != index)]


def _neighbours(
    meshes: Sequence[Mesh],
    transforms: np.ndarray,
    boxes: np.ndarray,
    movable: np.ndarray,
    planes: np.ndarray | None,
) -> Iterator[Faces]:
    """The faces of each fixed object that lie near movable ones; of the largest objects first."""
    ours = boxes[:, movable]
    budget = _MOST_FIXED
    near = _touching(np.array([ours[0].min(axis=0), ours[1].max(axis=0)]), boxes)
    near[movable] = False
    for index in np.flatnonzero(near)[
        np.argsort((boxes[0, near] - boxes[1, near]).min(axis=1), kind="stable")
    ].tolist():
        touched = _touching(boxes[:, index], ours)
        budget -= len(movable) + (
            len(meshes[index].triangles) + _OBJECT_COST if touched.any() else _OBJECT_COST // 128
        )
        if budget < 0:
            return
        if touched.any():
            yield faces_of(index, meshes[index], transforms[index], ours[:, touched], planes)


def _moved_meshes(
    meshes: Sequence[Mesh], transforms: np.ndarray, faces: Faces, steps: np.ndarray
) -> list[Mesh]:
    """Steps are rounded up, so that instances that are moved alike still share a mesh."""
    result = list(meshes)
    made = {}
    for owner in np.unique(faces.owner):
        mine = faces.owner == owner
        mesh = meshes[owner]
        numbers, order = np.unique(faces.number[mine], return_index=True)
        stretch = np.linalg.norm(faces.normal[mine][order] @ transforms[owner, :3, :3], axis=1)
        lengths = np.sign(steps[mine][order]) * 2.0 ** (
            np.ceil(4 * np.log2(np.abs(steps[mine][order]) / stretch)) / 4
        )
        key = id(mesh), numbers.tobytes(), lengths.tobytes()
        if key not in made:
            made[key] = _moved(mesh, numbers, lengths)
        result[owner] = made[key]
    return result


def _moved(mesh: Mesh, numbers: np.ndarray, lengths: np.ndarray) -> Mesh:
    """Vertices at one place move together, which keeps the mesh closed."""
    places, place_of = np.unique(mesh.positions.astype(np.float64), axis=0, return_inverse=True)
    corners = place_of.ravel()[mesh.triangles[numbers]]
    normals = np.cross(
        places[corners[:, 1]] - places[corners[:, 0]], places[corners[:, 2]] - places[corners[:, 0]]
    )
    shifts = normals * (lengths / np.linalg.norm(normals, axis=1))[:, None]
    # Along each axis a vertex goes as far as any of its faces asks, so that at an edge it serves both.
    ahead, back = np.zeros((2, *places.shape))
    np.maximum.at(ahead, corners, shifts[:, None])
    np.minimum.at(back, corners, shifts[:, None])
    return mesh.replace(positions=(places + ahead + back)[place_of.ravel()])
