"""Makes spheres of USD's points, and tubes or ribbons of its curves."""

import functools

import numpy as np

from pathtracer import shapes
from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.foreign.tubes import BSPLINE_TO_BEZIER, tessellation, tubes
from pathtracer.formats.usd.meshes import Wanted, fitting, flattened, surface_attributes, whole_numbers
from pathtracer.formats.usd.records import Geometry
from pathtracer.scene.mesh import Mesh

_TO_BEZIER = {
    "linear": np.array([[3, 0], [2, 1], [1, 2], [0, 3]]) / 3,
    "bezier": np.eye(4),
    "bspline": BSPLINE_TO_BEZIER,
    "catmullRom": np.array([[0, 6, 0, 0], [-1, 6, 1, 0], [0, 1, 6, -1], [0, 0, 6, 0]]) / 6,
}
_ball = functools.cache(functools.partial(shapes.sphere, 32))


def point_spheres(geometry: Geometry, wanted: Wanted) -> tuple[Mesh, np.ndarray] | None:
    """Returns a sphere, and the (n, 3, 4) matrix of each of its copies."""
    points = geometry.values.get("points")
    if points is None or not len(points):
        return None
    counts = {"constant": 1, "uniform": 1} | dict.fromkeys(("vertex", "varying", "faceVarying"), len(points))
    widths = geometry.primvars.get("widths")
    if widths and len(widths.values) == 1 and widths.indices is None:
        widths = widths._replace(interpolation="constant")
    widths = widths and fitting("widths", widths, counts, (1,))
    if wanted.color_name in geometry.primvars or wanted.opacity_name in geometry.primvars:
        omissions.add("colours that differ among points are ignored")
    copies = np.zeros((len(points), 3, 4), np.float32)
    copies[:, range(3), range(3)] = (np.abs(flattened(widths)) if widths else 1) / 2
    copies[:, :, 3] = points
    copies = copies[copies[:, 0, 0] != 0]
    return (_ball(), copies) if len(copies) else None


def curves_mesh(geometry: Geometry, wanted: Wanted) -> Mesh | None:
    values, sizes = geometry.values, whole_numbers(geometry, "curveVertexCounts").astype(np.int64)
    if (points := values.get("points")) is None or not len(sizes):
        return None
    if sizes.min() < 0 or sizes.sum() != len(points):
        raise InputError(f"curveVertexCounts add up to {sizes.sum():,}, but there are {len(points):,} points")
    basis = "linear" if values.get("type") == "linear" else values.get("basis", "bezier")
    if basis not in _TO_BEZIER:
        raise InputError(f"basis: should be bezier, bspline or catmullRom, got {basis!r:.60}")
    segments = _Segments(sizes, basis, values.get("wrap", "nonperiodic"))

    if segments.is_empty:
        return None

    def along(name: str, widths: tuple[int, ...]) -> np.ndarray | None:
        primvar = geometry.primvars.get(name)
        if primvar and len(primvar.values) == 1 and primvar.indices is None:
            primvar = primvar._replace(interpolation="constant")
        primvar = primvar and fitting(name, primvar, segments.counts, widths)
        return segments.controls(flattened(primvar), primvar.interpolation) if primvar else None

    controls = segments.controls(points, "vertex")
    widths, normals = along("widths", (1,)), along("normals", (3,))
    steps, sides = tessellation(len(controls), 1, is_straight=basis == "linear")
    positions, outward, uvs, triangles = tubes(
        controls,
        np.ones(controls.shape[:2]) if widths is None else widths[..., 0],
        np.zeros(0) if normals is None else normals[:, ::3],
        steps,
        sides if normals is None else 0,
    )
    rows = {}
    for name, counts in wanted.widths.items():
        if (found := along(name, counts)) is not None:
            t = uvs[:, :1].reshape(len(found), -1, 1)
            rows[name] = (found[:, :1] * (1 - t) + found[:, 3:] * t).reshape(len(uvs), -1)
    attributes = surface_attributes(rows, wanted, len(positions))
    return Mesh(positions, triangles, normals=outward, **attributes)


class _Segments:
    """Cuts curves into cubic Bezier segments. `counts` has the count of values that each interpolation needs."""

    def __init__(self, sizes: np.ndarray, basis: str, wrap: str) -> None:
        self._matrix, self._sizes = _TO_BEZIER[basis], sizes
        order, step = self._matrix.shape[1], 3 if basis == "bezier" else 1
        self._is_periodic = wrap == "periodic"
        is_pinned = wrap == "pinned" and basis in ("bspline", "catmullRom")
        spans = sizes if self._is_periodic else sizes + 2 * is_pinned - order + step
        omissions.repaired(
            np.count_nonzero((sizes > 0) & ((spans < step) | (spans % step > 0))),
            "curves have points that make no whole segment, which are left out",
        )
        self._per_curve = (spans // step).clip(0)
        self.is_empty = not self._per_curve.any()
        self._curves = np.arange(len(sizes)).repeat(self._per_curve)
        self._numbers = np.arange(len(self._curves)) - _starts(self._per_curve)[self._curves]
        self._local = self._numbers[:, None] * step + np.arange(order) - is_pinned
        self._ends = self._per_curve + (sizes > 0) * (not self._is_periodic)
        self.counts = {"constant": 1, "uniform": len(sizes), "vertex": int(sizes.sum())}
        self.counts |= dict.fromkeys(("varying", "faceVarying"), int(self._ends.sum()))

    def controls(self, values: np.ndarray, interpolation: str) -> np.ndarray:
        """Returns the four control values of each segment."""
        if interpolation in ("constant", "uniform"):
            return values[self._curves * (interpolation == "uniform"), None].repeat(4, axis=1)
        if interpolation != "vertex":
            ends = (self._numbers[:, None] + (0, 1)) % self._ends[self._curves, None]
            return _TO_BEZIER["linear"] @ values[_starts(self._ends)[self._curves, None] + ends]
        sizes, starts = self._sizes[self._curves, None], _starts(self._sizes)[self._curves, None]
        if self._is_periodic:
            return self._matrix @ values[starts + self._local % sizes]
        # A pinned curve has a phantom point past each end, where the next point is mirrored.
        nearest = self._local.clip(0, sizes - 1)
        return self._matrix @ (2 * values[starts + nearest] - values[starts + 2 * nearest - self._local])


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts) - counts
