"""Finds surfaces so large that the offset of their rays skips the contact shadows of small objects."""

from collections.abc import Iterator

import numpy as np

from pathtracer.analysis.bounds import object_bounds, origin_of
from pathtracer.analysis.copies import Copies
from pathtracer.analysis.vertices import components, distinct_rows, face_normals
from pathtracer.scene.mesh import ExactSphere
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import transform_points, unit

_EPSILON = 2.0**-24
_NOTICEABLE = 1e-3  # An offset shows once it is this fraction of an object's size.
_MAX_ROUNDINGS = 64
_LARGE_OFFSET = 1e-3  # From this many metres on, each connected piece of a mesh is tested by itself.
_MAX_TRIANGLES, _LARGEST_OBJECTS, _MAX_FACES, _MAX_THINGS = 2**16, 16, 2**12, 2**10
_SIGNS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


def lost_contacts(scene: Scene) -> str | None:
    """Returns a warning if an object lies mostly within a surface's ray offset, or is under 20 offsets in size."""
    bounds = np.array(object_bounds(scene))
    copies, origin = Copies(scene.objects), origin_of(bounds)
    sizes = (bounds[1] - bounds[0]).max(axis=1)
    least = min(_LARGE_OFFSET, _NOTICEABLE * sizes[sizes > 0].min(initial=np.inf))
    for index in np.argsort(-sizes)[:_LARGEST_OBJECTS].tolist():
        item = copies[index]
        if _MAX_ROUNDINGS * _EPSILON * sizes[index] < least or len(item.mesh.triangles) > _MAX_TRIANGLES:
            continue
        ground = _Sphere(item, origin) if isinstance(item.mesh, ExactSphere) else _Faces(item, origin, least)
        if ground.largest_offset <= least:
            continue
        is_large = ground.largest_offset > _LARGE_OFFSET
        small = np.flatnonzero(is_large | (_NOTICEABLE * sizes < ground.largest_offset))
        for other in small[np.argsort(bounds[0, small, 1])][:_MAX_THINGS].tolist():
            for points in _outlines(copies[other], bounds[:, other], is_large):
                size = np.ptp(points, axis=0).max()
                if not 0 < _NOTICEABLE * size < ground.largest_offset:
                    continue
                offsets, heights = ground.below(points - origin)
                farthest = np.abs(heights).max(axis=1)
                nearest = np.maximum(heights.min(axis=1), -heights.max(axis=1))
                is_within = (farthest < 2 * offsets) & (offsets > _NOTICEABLE * size)
                for offset in offsets[is_within | ((nearest < offsets) & (20 * offsets > size))]:
                    large, thing = (
                        f"'{scene.objects[i].name}'" if scene.objects[i].name else f"objects[{i}]"
                        for i in copies.owners[[index, other]]
                    )
                    return (
                        f"{large} is so large that its rays start {offset:.2g} m above it, and miss the contact "
                        f"shadow of {thing}; make it smaller, or a level plane at y = 0"
                    )
    return None


def _outlines(item: Object, box: np.ndarray, in_pieces: bool) -> Iterator[np.ndarray]:
    """Yields, for the object or for each of its pieces, the vertices farthest along the eight diagonals."""
    triangles = item.mesh.triangles
    if len(triangles) > _MAX_TRIANGLES:
        yield np.where(_SIGNS > 0, box[1], box[0])
        return
    points = transform_points(item.transform, item.mesh.positions)
    pieces = np.zeros(len(points), int)
    if in_pieces:
        place = distinct_rows(points.T)[1]
        corners = place[triangles]
        pieces = components(corners.ravel(), np.roll(corners, 1, 1).ravel(), len(points))[place]
    for piece in np.unique(pieces[triangles[:, 0]])[:_MAX_THINGS]:
        own = points[pieces == piece]
        yield own[(own @ _SIGNS.T).argmax(axis=0)]


class _Sphere:
    """Bounds a sphere's ray offset. `below` returns the offset under some points, and their heights above it."""

    def __init__(self, item: Object, origin: np.ndarray) -> None:
        self._centre, self._radius = item.transform[:3, 3] - origin, np.linalg.norm(item.transform[:3, 0])
        self.largest_offset = _EPSILON * (4 * np.linalg.norm(self._centre) + 16 * self._radius)

    def below(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outward = unit(points.mean(axis=0) - self._centre)
        offset = _EPSILON * (4 * np.abs(outward) @ np.abs(self._centre) + 16 * self._radius)
        return np.array([offset]), np.linalg.norm(points - self._centre, axis=1)[None] - self._radius


class _Faces:
    """Does what `_Sphere` does, for each triangle whose ray offset is above `least`."""

    def __init__(self, item: Object, origin: np.ndarray, least: float) -> None:
        corners = (transform_points(item.transform, item.mesh.positions) - origin)[item.mesh.triangles]
        normals = face_normals(corners)
        extents = np.abs(corners[:, 1:] - corners[:, :1]).sum(axis=1)
        offsets = _EPSILON * (np.abs(normals) * (4 * np.abs(corners).max(axis=1) + 6 * extents)).sum(axis=1)
        self.largest_offset = offsets.max()
        kept = np.argsort(-offsets)[: min(np.count_nonzero(offsets > least), _MAX_FACES)]
        self._offsets, self._normals, self._first = offsets[kept], normals[kept], corners[kept, 0]
        margins = 2 * self._offsets[:, None]
        self._low, self._high = corners[kept].min(axis=1) - margins, corners[kept].max(axis=1) + margins

    def below(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        near = ((self._low <= points.max(axis=0)) & (self._high >= points.min(axis=0))).all(axis=1)
        heights = np.einsum("fj,fnj->fn", self._normals[near], points - self._first[near, None])
        return self._offsets[near], heights
