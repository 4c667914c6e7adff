"""Separates glass and emitters from the surfaces that they are flush with.

Which of two coincident faces a ray meets is left to rounding, and the next ray starts beyond both. Glass on a table
would then make a hole in it, and light sampling would see a flush lamp that other rays miss. So such a face is moved
toward its front, by a little more than rounding: the glass sinks in, and the lamp stands out.

A file with few digits leaves such faces slightly apart, or crossing. Those are moved by as much more, if need be.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from pathtracer.analysis.bounds import overlap
from pathtracer.analysis.flush.faces import (
    FEW_FACES,
    FLUSH,
    FacePairs,
    Faces,
    FaceSubset,
    boxes_of,
    chosen_faces,
    few_planes,
    in_batches,
    joined,
    magnitude_along_normal,
)
from pathtracer.analysis.flush.pairs import BoxTree, touching_pairs
from pathtracer.analysis.flush.patches import Tolerances, faces_near_others
from pathtracer.analysis.flush.rounding import Rounding
from pathtracer.analysis.vertices import distinct_rows, rows_by_label
from pathtracer.errors import warn
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.util.distinct import map_distinct

_STEP, _STEP_PER_GAP = 4 * FLUSH, 1.25
# Rounded faces are flush up to the angles with these sines. Curved glass that touches a table at a point is not.
_TILT_OF_LAMP, _TILT_OF_GLASS = 0.7, 5e-3
# The search is cut short past these counts of triangles that may move, and of fixed ones near them.
_MAX_MOVABLE, _MAX_FIXED = 2**22, 2**25
_OBJECT_COST = 2**9  # Each object costs the search as much as this many triangles.
# Patches are searched first if more faces than this lie in the boxes of other objects. That pays only if they are
# also a large enough fraction of the meshes, since every face of a mesh goes into its patches.
_CROWD, _MIN_CROWDED_FRACTION = 2**16, 1 / 4
# Patches are used if the largest mesh has more triangles than the first, and all have at most the second.
_FEW_FOR_PATCHES, _MAX_IN_PATCHES = 64, 2**22
_MAX_OBJECT_PAIRS = 2**22
# So many of the copies in arrays of instances are searched. To allow for rounding, the box of each grows by these
# fractions of its size and of its distance from the origin.
_MAX_COPIES, _SLACK_BY_SIZE, _SLACK_BY_PLACE = 2**15, 0.05, 2.0**-11
_PAIRS_AT_ONCE = 2**13  # This many pairs fit in the processor's cache.
_CUT_SHORT = (
    "the scene is too large to search it all for lamps and glass that lie in other surfaces; "
    "any that do may lose light, unless they are moved a little apart"
)


def may_move(material: Material) -> bool:
    return material.emits or material.admits_light


def copies_to_search(bounds: np.ndarray, is_movable: np.ndarray, first: int) -> np.ndarray:
    """Returns those of the rows from `first` on that may move, or lie near one that may; or none, if too many do."""
    if not is_movable.any():
        return np.zeros(0, int)
    is_near = is_movable[first:].copy()
    if np.count_nonzero(is_near) <= _MAX_COPIES:
        movable, later = bounds[:, is_movable], bounds[:, first:]
        sizes, places = (later[1] - later[0]).max(axis=1), np.abs(later).max(axis=(0, 2))
        slack = _SLACK_BY_SIZE * sizes + _SLACK_BY_PLACE * places + 8 * FLUSH * np.abs(bounds).max()
        boxes = later + slack[:, None] * np.array([-1, 1])[:, None, None]
        around = np.array([movable[0].min(axis=0), movable[1].max(axis=0)])
        rows = np.flatnonzero(overlap(boxes.swapaxes(0, 1), around))
        for touching, _ in touching_pairs(boxes[:, rows], movable) if len(rows) else ():
            is_near[rows[touching]] = True
    if np.count_nonzero(is_near) > _MAX_COPIES:
        warn(_CUT_SHORT)
        return np.zeros(0, int)
    return first + np.flatnonzero(is_near)


def parted(
    meshes: Sequence[Mesh],
    materials: Sequence[Material],
    transforms: np.ndarray,
    bounds: np.ndarray,
    written: np.ndarray,
) -> list[Mesh]:
    """Returns each object's mesh, with its flush faces moved.

    `bounds` is (2, objects, 3), the objects' low and high corners. `written` are the transforms as the scene has them,
    before it was moved to another origin.
    """
    movable = np.flatnonzero(map_distinct(may_move, materials))
    movable = movable[[not isinstance(meshes[index], ExactSphere) for index in movable.tolist()]]
    if not len(movable) or len(meshes) < 2:
        return list(meshes)
    margin = 4 * FLUSH * np.abs(bounds).max()
    rounding = Rounding.of(meshes, written)
    gaps = rounding.most(transforms)
    boxes = bounds + (margin + gaps[:, None]) * np.array([-1, 1])[:, None, None]
    most_tilts = np.full(len(meshes), _TILT_OF_LAMP)
    most_tilts[[index for index in movable.tolist() if not materials[index].emits]] = _TILT_OF_GLASS
    tolerances = Tolerances(margin / 2 + gaps, gaps, most_tilts, np.abs(bounds).max(axis=(0, 2)))
    searched = _faces_to_search(meshes, transforms, boxes, movable, tolerances)

    counts = np.array(list(map(len, searched)), np.int64)
    movable = movable[np.argsort(counts[movable], kind="stable")]
    if counts[movable].sum() > _MAX_MOVABLE:
        warn(_CUT_SHORT)
    movable = movable[(np.cumsum(counts[movable]) <= _MAX_MOVABLE) & (counts[movable] > 0)]
    if not len(movable):
        return list(meshes)
    parts = (
        chosen_faces(i, meshes[i], transforms[i], searched[i], _boxes_beside(i, boxes, counts[i]))
        for i in movable.tolist()
    )
    ours = joined(list(in_batches(parts, transforms, rounding)))
    sizes = (bounds[1] - bounds[0]).max(axis=1)
    # Of two faces that may move, an emitter's does, or else the larger object's, or else the later object's.
    rank = np.full(len(meshes), -1)
    rank[sorted(movable.tolist(), key=lambda i: (materials[i].emits, sizes[i], i))] = range(len(movable))
    two_sided = np.array([material.double_sided and material.emits for material in materials])

    steps = np.zeros(len(ours.key))
    signs = np.ones(len(ours.key))
    our_magnitudes = magnitude_along_normal(ours)
    neighbours = _neighbours(meshes, transforms, gaps, boxes, searched, movable, ours, margin)
    others = in_batches(neighbours, transforms, rounding)
    batches = chain([ours.taken(rank[ours.owner] < rank.max())], others)
    for mine, second, their_magnitudes in _candidates(ours, batches, rank, margin, most_tilts):
        first = ours.taken(mine)
        pairs = FacePairs(first, second)
        scale = sizes[first.owner] + np.maximum(our_magnitudes[mine], their_magnitudes)
        opposed = two_sided[first.owner] & (pairs.cosines() < 0)
        flush = pairs.overlap(FLUSH * scale)
        gap = np.maximum(first.gap, second.gap) * ~flush
        if (loose := (gap > 0) & (pairs.sines() <= most_tilts[first.owner])).any():
            flush |= pairs.sunk(loose, np.where(opposed, -1, 1), FLUSH * scale)
        np.maximum.at(steps, mine[flush], (_STEP * scale + _STEP_PER_GAP * gap)[flush])
        signs[mine[flush & opposed]] = -1  # A lamp with two fronts stands out on the front of its wall.
    return _moved_meshes(meshes, transforms, ours.taken(steps > 0), (signs * steps)[steps > 0])


def _faces_to_search(
    meshes: Sequence[Mesh],
    transforms: np.ndarray,
    boxes: np.ndarray,
    movable: np.ndarray,
    tolerances: Tolerances,
) -> list[np.ndarray]:
    """Returns each object's faces to test: all of them, unless many lie within other objects' boxes."""
    counts = np.array([len(mesh.triangles) for mesh in meshes])
    is_large = counts[movable].sum() > FEW_FACES and counts.sum() > _CROWD and counts.max() > _FEW_FOR_PATCHES
    if is_large and (pairs := _object_pairs(boxes, movable)) is not None:
        if not pairs.size:
            return [np.zeros(0, int)] * len(meshes)
        stored = sum({id(meshes[index]): counts[index] for index in np.unique(pairs).tolist()}.values())
        crowd = counts @ _covered_fractions(boxes, pairs)
        is_crowded = crowd > max(_CROWD, _MIN_CROWDED_FRACTION * stored)
        if stored <= _MAX_IN_PATCHES and (is_crowded or counts[movable].sum() > _MAX_MOVABLE):
            return faces_near_others(meshes, transforms, tolerances, pairs)
    numbers = np.arange(counts.max())
    return [numbers[:count] for count in counts.tolist()]


def _object_pairs(boxes: np.ndarray, movable: np.ndarray) -> np.ndarray | None:
    """Returns, as (2, n), the pairs of objects whose boxes touch and of which one may move; None if too many."""
    is_movable = np.isin(np.arange(boxes.shape[1]), movable)
    found, count = [np.zeros((2, 0), int)], 0
    for rows, others in touching_pairs(boxes[:, movable], boxes):
        found.append(np.array([movable[rows], others])[:, (movable[rows] < others) | ~is_movable[others]])
        if (count := count + found[-1].shape[1]) > _MAX_OBJECT_PAIRS:
            return None
    return np.concatenate(found, axis=1)


def _covered_fractions(boxes: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Estimates the fraction of each object's box that lies in the boxes of those that it is paired with."""
    low, high = boxes
    common = (high[pairs].min(axis=0) - low[pairs].max(axis=0)).prod(axis=1)
    covered = np.bincount(pairs.ravel(), np.tile(common, 2), len(low))
    return np.minimum(covered / np.maximum((high - low).prod(axis=1), 1e-300), 1)


def _candidates(
    ours: Faces, batches: Iterable[Faces], rank: np.ndarray, margin: float, most_tilts: np.ndarray
) -> Iterator[tuple[np.ndarray, Faces, np.ndarray]]:
    """Yields pairs of faces that are near and parallel, and in which ours has the higher rank.

    The rank is tested as one more axis of the boxes. Each chunk holds the indices of our faces, the other faces, and
    the `magnitude_along_normal` of those.
    """
    below = np.array([np.full(len(ours.key), -1), rank[ours.owner] - 1])
    our_boxes = np.dstack([boxes_of(ours, margin, most_tilts[ours.owner] / 2), below])

    @functools.lru_cache(1)
    def ranked_above(least: int) -> tuple[np.ndarray, BoxTree]:
        rows = np.flatnonzero(rank[ours.owner] > least)
        return rows, BoxTree(our_boxes.take(rows, axis=1))

    for theirs in batches:
        if not len(theirs.key):
            continue
        rows, tree = ranked_above(rank[theirs.owner].min())
        their_boxes = np.dstack(
            [boxes_of(theirs, 0, most_tilts[theirs.owner] / 2), np.array([rank[theirs.owner]] * 2)]
        )
        reach = magnitude_along_normal(theirs)
        for mine, other in tree.touching(BoxTree(their_boxes)):
            for start in range(0, len(mine), _PAIRS_AT_ONCE):
                part = slice(start, start + _PAIRS_AT_ONCE)
                yield rows[mine[part]], theirs.taken(other[part]), reach[other[part]]


def _boxes_beside(index: int, boxes: np.ndarray, triangles: int) -> np.ndarray | None:
    """Returns the other objects' boxes that touch this one's, or None if the search would cost more than it saves."""
    if triangles <= FEW_FACES or 64 * triangles < boxes.shape[1]:
        return None
    return boxes[:, overlap(boxes.swapaxes(0, 1), boxes[:, index]) & (np.arange(boxes.shape[1]) != index)]


def _neighbours(
    meshes: Sequence[Mesh],
    transforms: np.ndarray,
    gaps: np.ndarray,
    boxes: np.ndarray,
    searched: list[np.ndarray],
    movable: np.ndarray,
    ours: Faces,
    margin: float,
) -> Iterator[FaceSubset]:
    """Yields the faces of fixed objects that lie near movable faces, beginning with the largest objects."""
    fixed = np.setdiff1d(np.flatnonzero(list(map(len, searched))), movable)
    if not len(fixed):
        return
    face_boxes, planes = boxes_of(ours, margin, 0)[..., :3], few_planes(ours)
    around = np.full((2, len(meshes), 3), np.inf) * np.array([1, -1])[:, None, None]
    for objects, faces in touching_pairs(boxes[:, fixed], face_boxes):
        for axis in range(3):
            np.minimum.at(around[0, :, axis], fixed[objects], face_boxes[0, faces, axis])
            np.maximum.at(around[1, :, axis], fixed[objects], face_boxes[1, faces, axis])
    near = np.flatnonzero(around[0, :, 0] < np.inf)
    around += gaps[:, None] * np.array([-1, 1])[:, None, None]
    budget = _MAX_FIXED
    for i in near[np.argsort((boxes[0, near] - boxes[1, near]).min(axis=1), kind="stable")].tolist():
        if (budget := budget - len(searched[i]) - _OBJECT_COST) < 0:
            warn(_CUT_SHORT)
            break
        yield chosen_faces(i, meshes[i], transforms[i], searched[i], around[:, i : i + 1], planes, gaps[i])


def _moved_meshes(
    meshes: Sequence[Mesh], transforms: np.ndarray, faces: Faces, steps: np.ndarray
) -> list[Mesh]:
    """Moves the faces by their steps, which are rounded up so that instances that move alike still share a mesh."""
    result = list(meshes)
    made = {}
    for owner, mine in rows_by_label(faces.owner).items():
        mesh = meshes[owner]
        numbers, order = np.unique(faces.number[mine], return_index=True)
        rows = mine[order]
        stretch = np.linalg.norm(faces.normal[rows] @ transforms[owner, :3, :3], axis=1)
        lengths = np.sign(steps[rows]) * 2.0 ** (np.ceil(4 * np.log2(np.abs(steps[rows]) / stretch)) / 4)
        key = id(mesh), numbers.tobytes(), lengths.tobytes()
        if key not in made:
            made[key] = _moved(mesh, numbers, lengths)
        result[owner] = made[key]
    return result


def _moved(mesh: Mesh, numbers: np.ndarray, lengths: np.ndarray) -> Mesh:
    """Moves faces along their normals. Vertices at one position move together, which keeps the mesh closed."""
    examples, position_of = distinct_rows(mesh.positions.T)
    positions = mesh.positions[examples].astype(np.float64)
    corners = position_of[mesh.triangles[numbers]]
    a, b, c = positions[corners.T]
    normals = np.cross(b - a, c - a)
    shifts = normals * (lengths / np.linalg.norm(normals, axis=1))[:, None]
    # Along each axis a vertex goes as far as any of its faces asks, so that at an edge it serves both.
    ahead, back = np.zeros((2, *positions.shape))
    for axis in range(3):
        np.maximum.at(ahead[:, axis], corners.ravel(), shifts[:, axis].repeat(3))
        np.minimum.at(back[:, axis], corners.ravel(), shifts[:, axis].repeat(3))
    return mesh.replace(positions=(positions + ahead + back)[position_of])
