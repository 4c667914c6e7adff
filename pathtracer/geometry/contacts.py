"""Parts glass and emitters from the surfaces that they are flush with.

Which of two coincident faces a ray meets is left to rounding, and the next ray starts beyond both. Glass on a
table would then make a hole in it, and light sampling would see a flush lamp that other rays miss. So such a
face is moved toward its front, by a little more than rounding: the glass sinks in, and the lamp stands out.

A file with few digits leaves such faces slightly apart, or crossing. Those are moved by as much more, if need be.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from pathtracer.errors import warn
from pathtracer.geometry.faces import (
    FLUSH,
    Faces,
    boxes_of,
    faces_of,
    few_planes,
    joined,
    overlap,
    reach_across,
    sines,
    sunk,
)
from pathtracer.geometry.pairs import touching_pairs
from pathtracer.geometry.rounding import Rounding
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import ExactSphere, Mesh

_STEP, _STEP_OF_PLAY = 4 * FLUSH, 1.25
# The sines of the angles up to which rounded faces are flush. Curved glass that touches a table at a point is not.
_TILT_OF_LAMP, _TILT_OF_GLASS = 0.7, 5e-3
# The search is cut short in scenes with more triangles than these: that may move, and near those.
_MOST_MOVABLE, _MOST_FIXED = 2**22, 2**25
_OBJECT_COST = 2**9  # in triangles
_BATCH = 2**17
_CUT_SHORT = (
    "the scene is too large to search it all for lamps and glass that lie in other surfaces; "
    "any that do may lose light, unless they are moved a little apart"
)


def parted(
    meshes: Sequence[Mesh],
    materials: Sequence[Material],
    transforms: np.ndarray,
    bounds: np.ndarray,
    written: np.ndarray,
) -> list[Mesh]:
    """Each object's mesh, changed where need be. `bounds` is (2, objects, 3): their low and high corners.

    `written` are the transforms as the scene has them, before it was moved to another origin.
    """
    counts = np.array([len(mesh.triangles) for mesh in meshes], np.int64)
    movable = np.flatnonzero([material.emits or material.admits_light for material in materials])
    movable = movable[[not isinstance(meshes[index], ExactSphere) for index in movable.tolist()]]
    movable = movable[np.argsort(counts[movable], kind="stable")]
    if len(meshes) > 1 and counts[movable].sum() > _MOST_MOVABLE:
        warn(_CUT_SHORT)
    movable = movable[np.cumsum(counts[movable]) <= _MOST_MOVABLE]
    if not len(movable) or len(meshes) < 2:
        return list(meshes)
    margin = 4 * FLUSH * np.abs(bounds).max()
    rounding = Rounding.of(meshes, written)
    boxes = bounds + (margin + rounding.most(transforms)[:, None]) * np.array([-1, 1])[:, None, None]
    parts = [
        faces_of(i, meshes[i], transforms[i], rounding[i], _boxes_beside(i, boxes, counts[i]))
        for i in movable.tolist()
    ]
    ours = joined(parts)
    sizes = (bounds[1] - bounds[0]).max(axis=1)
    # Of two that may move, the one that does is an emitter, else the larger, else the later.
    rank = np.full(len(meshes), -1)
    rank[sorted(movable.tolist(), key=lambda i: (materials[i].emits, sizes[i], i))] = range(len(movable))
    two_sided = np.array([material.emits and material.double_sided for material in materials])
    most_tilts = np.full(len(meshes), _TILT_OF_LAMP)
    most_tilts[[index for index in movable.tolist() if not materials[index].emits]] = _TILT_OF_GLASS

    steps = np.zeros(len(ours.key))
    signs = np.ones(len(ours.key))
    neighbours = _neighbours(
        meshes, transforms, rounding, boxes, movable, boxes_of(ours, margin, 0)[..., :3], few_planes(ours)
    )
    for mine, second in _candidates(ours, chain([ours], neighbours), rank, margin, most_tilts):
        first = ours.taken(mine)
        scale = sizes[first.owner] + np.maximum(reach_across(first), reach_across(second))
        opposed = two_sided[first.owner] & ((first.normal * second.normal).sum(axis=1) < 0)
        flush = overlap(first, second, FLUSH * scale)
        play = np.maximum(first.play, second.play) * ~flush
        if (loose := (play > 0) & (sines(first, second) <= most_tilts[first.owner])).any():
            fronts = np.where(opposed[loose], -1, 1)
            flush[loose] = sunk(first.taken(loose), second.taken(loose), fronts, FLUSH * scale[loose])
        np.maximum.at(steps, mine[flush], (_STEP * scale + _STEP_OF_PLAY * play)[flush])
        signs[mine[flush & opposed]] = -1  # a lamp with two fronts stands out on the front of its wall
    return _moved_meshes(meshes, transforms, ours.taken(steps > 0), (signs * steps)[steps > 0])


def _candidates(
    ours: Faces, batches: Iterable[Faces], rank: np.ndarray, margin: float, most_tilts: np.ndarray
) -> Iterator[tuple[np.ndarray, Faces]]:
    """Pairs that are near and parallel, where ours has the higher rank. One more axis of the boxes tests that."""
    below = np.array([np.full(len(ours.key), -1), rank[ours.owner] - 1])
    our_boxes = np.dstack([boxes_of(ours, margin, most_tilts[ours.owner] / 2), below])
    for theirs in batches:
        their_boxes = np.dstack(
            [boxes_of(theirs, 0, most_tilts[theirs.owner] / 2), np.array([rank[theirs.owner]] * 2)]
        )
        for mine, other in touching_pairs(our_boxes, their_boxes):
            yield mine, theirs.taken(other)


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
    rounding: Rounding,
    boxes: np.ndarray,
    movable: np.ndarray,
    face_boxes: np.ndarray,
    planes: np.ndarray | None,
) -> Iterator[Faces]:
    """In batches, the faces of the fixed objects that lie near movable faces; of the largest objects first."""
    around = np.full((2, len(meshes), 3), np.inf) * np.array([1, -1])[:, None, None]
    fixed = np.setdiff1d(np.arange(len(meshes)), movable)
    for objects, faces in touching_pairs(boxes[:, fixed], face_boxes):
        np.minimum.at(around[0], fixed[objects], face_boxes[0, faces])
        np.maximum.at(around[1], fixed[objects], face_boxes[1, faces])
    near = np.flatnonzero(around[0, :, 0] < np.inf)
    budget = _MOST_FIXED
    batch: list[Faces] = []
    gathered = 0
    for index in near[np.argsort((boxes[0, near] - boxes[1, near]).min(axis=1), kind="stable")].tolist():
        if (budget := budget - len(meshes[index].triangles) - _OBJECT_COST) < 0:
            warn(_CUT_SHORT)
            break
        box = around[:, [index]] + rounding[index].most(transforms[index]) * np.array([-1, 1])[:, None, None]
        batch.append(faces_of(index, meshes[index], transforms[index], rounding[index], box, planes))
        if (gathered := gathered + len(batch[-1].key)) > _BATCH:
            yield joined(batch)
            batch, gathered = [], 0
    if batch:
        yield joined(batch)


def _moved_meshes(
    meshes: Sequence[Mesh], transforms: np.ndarray, faces: Faces, steps: np.ndarray
) -> list[Mesh]:
    """Steps are rounded up, so that instances that are moved alike still share a mesh."""
    result = list(meshes)
    made = {}
    by_owner = np.argsort(faces.owner, kind="stable")
    owners, firsts = np.unique(faces.owner[by_owner], return_index=True)
    for owner, mine in zip(owners, np.split(by_owner, firsts[1:]), strict=False):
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
