"""Checks and triangulates the vertices and faces of an OBJ file."""

from dataclasses import dataclass

import numpy as np

from pathtracer.analysis.doubles import sides_of
from pathtracer.analysis.vertices import distinct_rows, dot, face_normals, normal_sums
from pathtracer.errors import InputError
from pathtracer.formats import omissions, scanner
from pathtracer.formats.polygons import triangulate
from pathtracer.formats.reading import display_colors
from pathtracer.formats.repairs import UNUSED_VERTICES, repaired_mesh
from pathtracer.scene.base import MAX_COORDINATE
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.transform import unit

# A vertex's normals cancel if their sum, weighted by angles in radians, is shorter than this.
_CANCELLED = 0.1
_ATTRIBUTES = ((scanner.POSITION, "vertex"), (scanner.UV, "texture coordinate"), (scanner.NORMAL, "normal"))


@dataclass(frozen=True)
class _Lines:
    """Holds the statements of one kind."""

    text: bytes
    offsets: np.ndarray
    firsts: np.ndarray
    counts: np.ndarray

    def refuse(self, faulty: np.ndarray, cause: str) -> None:
        if faulty.any():
            raise InputError(f"line {scanner.line_number(self.text, self.offsets[faulty.argmax()])}: {cause}")

    def columns(self, numbers: np.ndarray, start: int, width: int, is_repaired: bool = False) -> np.ndarray:
        """Returns `width` numbers of each statement, or 0 for absent ones. If `is_repaired`, a huge one is NaN."""
        places = start + np.arange(width)
        rows = np.where(
            places < self.counts[:, None], numbers.take(self.firsts[:, None] + places, mode="clip"), 0
        )
        if (is_huge := np.abs(rows) > MAX_COORDINATE).any():
            if is_repaired:
                return np.where(is_huge, np.nan, rows)
            self.refuse(is_huge.sum(axis=1) > 0, f"a number is beyond {MAX_COORDINATE:g}")
        return rows


class Geometry:
    """`corners` is (triangles, 3, 3). It holds each corner's position, uv and normal, as an index or -1.

    `face_offsets` holds the offset in the text of each triangle's face.
    """

    def __init__(self, text: bytes, statements: scanner.Statements) -> None:
        lines = {kind: _select(text, statements, kind) for kind in range(scanner.POSITION, scanner.FACE + 1)}
        points, uvs, normals, faces = lines.values()
        points.refuse(~np.isin(points.counts, (3, 4, 6, 7)), "a vertex should be x y z, or x y z r g b")
        uvs.refuse((uvs.counts < 1) | (uvs.counts > 3), "a texture coordinate should be u v")
        normals.refuse(normals.counts != 3, "a normal should be x y z")
        faces.refuse(faces.counts < 3, "a face needs at least 3 corners")
        if not len(faces.counts):
            raise InputError(f"has {len(points.counts)} vertices and no faces, so no surface to render")
        self.positions = points.columns(statements.numbers, 0, 3)
        self.colors, self.colored = _colors(points, statements.numbers)
        self.uvs = np.vstack([uvs.columns(statements.numbers, 0, 2, True), [0, 0]]) * (1, -1) + (0, 1)
        self.normals = normals.columns(statements.numbers, 0, 3, True)
        written = statements.corners[: faces.counts.sum()]
        corners = np.empty_like(written)
        for column, (kind, name) in enumerate(_ATTRIBUTES):
            corners[:, column] = _resolved(written[:, column], faces, lines[kind], name)
        if not np.isfinite(self.positions).all():
            is_broken = ~np.isfinite(self.positions).all(axis=1)
            points.refuse(
                is_broken & np.isin(np.arange(len(is_broken)), corners[:, 0]), "a vertex is not finite"
            )
            omissions.repaired(is_broken.sum(), UNUSED_VERTICES)
        self.corners = corners.take(triangulate(self.positions, corners[:, 0], faces.counts), axis=0)
        self.face_offsets = faces.offsets.repeat(faces.counts - 2)

    def smooth(self, smoothing_groups: np.ndarray) -> None:
        """Gives angle-weighted normals to the triangles that have none and are in a group other than 0."""
        chosen = (self.corners[:, 0, 2] < 0) & (smoothing_groups != 0)
        if chosen.any():
            vertices = self.corners[chosen, :, 0]
            shared = distinct_rows([vertices.ravel(), smoothing_groups[chosen].repeat(3)])[1]
            sums = normal_sums(self.positions[vertices], shared)
            # The normals of a face and of its reversed copy cancel, so each side is smoothed by itself.
            if dot(sums, sums).min() < _CANCELLED**2 and (sides := sides_of(self.positions, vertices)):
                shared = distinct_rows([shared, sides.is_inner.repeat(3)])[1]
                sums = normal_sums(self.positions[vertices], shared)
            self.corners[chosen, :, 2] = len(self.normals) + shared.reshape(-1, 3)
            self.normals = np.vstack([self.normals, unit(sums)])

    def mesh(self, triangles: np.ndarray) -> Mesh:
        """Returns the mesh of these triangles. If only some have normals, the others get their geometric ones."""
        corners = self.corners.take(triangles, axis=0)
        flat = corners[:, 0, 2] < 0
        if not flat.all():
            corners[flat, :, 2] = -1 - np.flatnonzero(flat)[:, None]
        kept, indices = distinct_rows(corners.reshape(-1, 3).T)
        position, uv, normal = corners.reshape(-1, 3)[kept].T
        normals = None
        if not flat.all():
            normals = self.normals.take(normal, axis=0, mode="clip").astype(np.float32)
            normals[normal < 0] = face_normals(self.positions[corners[-1 - normal[normal < 0], :, 0]])
        return repaired_mesh(
            self.positions[position],
            indices.reshape(-1, 3),
            normals=normals,
            uvs=self.uvs[uv].astype(np.float32) if uv.max() >= 0 else None,
            colors=self.colors[position] if self.colored[position].any() else None,
        )


def _select(text: bytes, statements: scanner.Statements, kind: int) -> _Lines:
    chosen = np.flatnonzero(statements.kinds == kind)
    return _Lines(text, statements.offsets[chosen], statements.firsts[chosen], statements.counts[chosen])


def _colors(points: _Lines, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns linear colours, with white for a vertex that has none, and a mask of the vertices that have one."""
    colored = points.counts >= 6
    colors = np.ones((len(colored), 3), np.float32)
    if colored.any():
        written = points.columns(numbers, 3, 3)
        points.refuse(colored & (written < -0.25).any(axis=1), "a vertex colour is negative")
        omissions.repaired((written[colored] < 0).sum(), "vertex colours are slightly negative, and become 0")
        colors[colored] = display_colors(written[colored])
    if (points.counts == 7).any():
        omissions.add("vertices have seven numbers; they are read as x y z r g b, and the last is ignored")
    return colors, colored


def _resolved(written: np.ndarray, faces: _Lines, targets: _Lines, name: str) -> np.ndarray:
    """Returns indices from 0, or -1 where absent. A negative index in the file counts back from its face's line."""
    if name != "vertex" and (is_zero := written == scanner.WRITTEN_ZERO).any():
        omissions.repaired(is_zero.sum(), f"corners have a {name} of index 0, which is read as none")
        written = np.where(is_zero, 0, written)
    given = written != 0
    if name != "vertex" and not len(targets.counts):
        omissions.repaired(
            given.sum(), f"corners have a {name}, but the file holds none; they are left without"
        )
        return np.full_like(written, -1)
    if given.any() and not given.all():
        partial = np.add.reduceat(given, faces.firsts, dtype=np.int64) % faces.counts != 0
        omissions.repaired(partial.sum(), f"faces have a {name} at only some corners, and are left with none")
        written = np.where(partial.repeat(faces.counts), 0, written)
        given = written != 0
    indices = written - 1
    if written.min() < 0:
        earlier = np.searchsorted(targets.offsets, faces.offsets).repeat(faces.counts)
        indices = np.where(written < 0, written + earlier, indices)
    outside = given & ((indices < 0) | (indices >= len(targets.counts)))
    if outside.any():
        cause = f"{name} {written[outside.argmax()]} is out of range; the file has {len(targets.counts)}"
        faces.refuse(np.logical_or.reduceat(outside, faces.firsts), cause)
    return indices
