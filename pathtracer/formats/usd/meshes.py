"""Reads a USD mesh's faces, with its primvars, subsets and holes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.subdivision.controls import Polygons, Primvar
from pathtracer.formats.usd.records import Attribute, Geometry

NORMALS = "normals"


class Wanted(NamedTuple):
    """Names the primvars that become a mesh's sets of texture coordinates, its colours and their alpha."""

    uv_names: tuple[str, ...] = ()
    color_name: str | None = None
    opacity_name: str | None = None

    @property
    def widths(self) -> dict[str, tuple[int, ...]]:
        """Gives the counts of numbers that an element of each may have."""
        widths = dict.fromkeys(self.uv_names, (2, 3)) | {self.color_name: (3, 4), self.opacity_name: (1,)}
        return {name: counts for name, counts in widths.items() if name is not None}


def control_mesh(geometry: Geometry, wanted: Sequence[Wanted]) -> Polygons | None:
    """Returns the faces as they are written, with the primvars that fit them. It is None if there are none.

    A face's label is its subset's number from 1, or 0 if it has none, or -1 if it is a hole.
    """
    values = geometry.values
    points = values.get("points")
    sizes, vertices = (whole_numbers(geometry, name) for name in ("faceVertexCounts", "faceVertexIndices"))
    if points is None or not len(points) or not len(sizes):
        omissions.add("a mesh has no points or no faces, and is left out")
        return None
    if sizes.min() < 0 or sizes.sum() != len(vertices):
        raise InputError(
            f"faceVertexCounts add up to {sizes.sum():,}, but there are {len(vertices):,} faceVertexIndices"
        )
    if len(vertices) and (vertices.min() < 0 or vertices.max() >= len(points)):
        raise InputError(f"faceVertexIndices: has an index out of range, with {len(points):,} points")
    extent = values.get("extent", ())
    if np.shape(extent) == (2, 3) and ((sides := extent[1] - extent[0]).min() < 0 or not sides.any()):
        omissions.add("a mesh's extent is empty, so that viewers may hide it; it is shown")
    widths = {NORMALS: (3,)} | {name: counts for each in wanted for name, counts in each.widths.items()}
    counts = {"constant": 1, "uniform": len(sizes), "faceVarying": len(vertices)}
    counts |= {"vertex": len(points), "varying": len(points)}
    primvars = {}
    for name in widths.keys() & geometry.primvars.keys():
        if found := fitting(name, geometry.primvars[name], counts, widths[name]):
            primvars[name] = _for_polygons(found, sizes, len(points))
    positions = points if points.dtype == np.float64 else points.astype(np.float32, copy=False)
    return Polygons(positions, sizes, vertices, primvars, _face_parts(geometry, len(sizes)))


def whole_numbers(geometry: Geometry, name: str) -> np.ndarray:
    values = np.asarray(geometry.values.get(name, ()))
    if values.size and (values.ndim != 1 or values.dtype.kind not in "iu"):
        raise InputError(f"{name}: should be an array of whole numbers")
    return values if values.size else np.zeros(0, np.int32)


def fitting(
    name: str, primvar: Attribute, counts: dict[str, int], widths: tuple[int, ...]
) -> Attribute | None:
    """Returns the primvar if it has a value for each element, with one of these `widths`. Spare values are dropped."""
    values, indices = primvar.values, primvar.indices
    count = counts.get(primvar.interpolation, 0)
    is_whole = indices is None or (indices.min() >= 0 and indices.max() < len(values))
    if (
        values.shape[1] not in widths
        or not is_whole
        or not 0 < count <= len(values if indices is None else indices)
    ):
        omissions.add(f"the primvar '{name or 'st'}' has the wrong type or too few values, and is left out")
        return None
    if len(values if indices is None else indices) > count:
        omissions.add(
            f"the primvar '{name or 'st'}' has more values than its interpolation needs; the first are used"
        )
    values = values.astype(np.float32, copy=False)
    if indices is None:
        return primvar._replace(values=values[:count])
    return primvar._replace(values=values, indices=indices[:count])


def flattened(primvar: Attribute) -> np.ndarray:
    return primvar.values if primvar.indices is None else primvar.values[primvar.indices]


def _for_polygons(primvar: Attribute, sizes: np.ndarray, point_count: int) -> Primvar:
    if primvar.interpolation == "constant":
        return Primvar("varying", flattened(primvar).repeat(point_count, axis=0))
    if primvar.interpolation == "uniform":
        return Primvar("faceVarying", flattened(primvar), np.arange(len(sizes)).repeat(sizes))
    return Primvar(primvar.interpolation, primvar.values, primvar.indices)


def _face_parts(geometry: Geometry, count: int) -> np.ndarray:
    parts = np.zeros(count, np.int32)
    for number, faces in (*enumerate(geometry.subsets, 1), (-1, whole_numbers(geometry, "holeIndices"))):
        if len(faces):
            is_face = (faces >= 0) & (faces < count)
            omissions.repaired(
                (~is_face).sum(), "a subset or a hole names faces that do not exist, which are ignored"
            )
            parts[faces[is_face]] = number
    return parts


def surface_attributes(
    rows: dict[str, np.ndarray], wanted: Wanted, count: int
) -> dict[str, np.ndarray | None]:
    """Returns the `uvs` and `colors` of a mesh with `count` vertices, from the `rows` of the primvars that it has."""
    uvs = colors = None
    if any(name in rows for name in wanted.uv_names):
        uvs = np.zeros((count, 2 * len(wanted.uv_names)), np.float32)
        for index, name in enumerate(wanted.uv_names):
            if name in rows:
                uvs[:, 2 * index : 2 * index + 2] = rows[name][:, :2]
        uvs[:, 1::2] = 1 - uvs[:, 1::2]
    if wanted.color_name in rows:
        colors = rows[wanted.color_name][:, :3]
    if wanted.opacity_name in rows:
        colors = np.hstack(
            [np.ones((count, 3), np.float32) if colors is None else colors, rows[wanted.opacity_name]]
        )
    if colors is not None and (negative := np.count_nonzero(colors < 0)):
        omissions.repaired(negative, "vertex colours are negative, and become 0")
        colors = colors.clip(0)
    return {"uvs": uvs, "colors": colors}
