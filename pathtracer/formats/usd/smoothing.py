"""Subdivides the meshes that USD says are subdivision surfaces."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pathtracer.analysis.vertices import normal_sums
from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.polygons import triangulate
from pathtracer.formats.subdivision.controls import Control, Polygons, Primvar, Rules, checked
from pathtracer.formats.subdivision.joining import form_of, joined_control, starts_of
from pathtracer.formats.subdivision.surface import check_level, limit_positions, subdivided, triangle_count
from pathtracer.formats.usd.batches import in_batches
from pathtracer.formats.usd.meshes import whole_numbers
from pathtracer.formats.usd.records import Geometry
from pathtracer.scene.transform import unit

MOST_AUTOMATIC = 4
STAGE_TRIANGLES, MESH_TRIANGLES = 2**22, 2**18  # The automatic level gives no more than these.
_TOLERANCE = 1e-3  # The triangles should lie this near to the limit surface, relative to the mesh's size.
_RULES = {
    "subdivisionScheme": "scheme",
    "interpolateBoundary": "boundary",
    "faceVaryingLinearInterpolation": "face_varying",
    "triangleSubdivisionRule": "triangle_rule",
}


def is_subdivided(geometry: Geometry) -> bool:
    """USD's default is Catmull-Clark, but an exporter that writes normals and no scheme means polygons."""
    default = "none" if "normals" in geometry.primvars else "catmullClark"
    return geometry.kind == "Mesh" and geometry.values.get("subdivisionScheme", default) != "none"


def prepared(geometry: Geometry, cage: Polygons, level: int | None) -> tuple[Polygons, Rules | None]:
    """Returns the polygons, and their rules if they are to be subdivided. A level of 0 is the cage, shaded smooth."""
    if not is_subdivided(geometry):
        if "subdivisionScheme" not in geometry.values:
            omissions.add(
                "a mesh has normals but no subdivisionScheme; it is taken for polygons, and not subdivided"
            )
        return cage, None
    rules = _rules(geometry)
    if level == 0:
        sign = -1 if geometry.values.get("orientation") == "leftHanded" else 1
        return cage if "normals" in cage.primvars or rules.scheme == "bilinear" else _shaded(cage, sign), None
    if not np.isfinite(cage.positions).all():
        raise InputError("points: are not all finite")
    check_level(control := checked(cage, rules), level or 0)
    return control


def smoothed(control: Control, level: int, is_left_handed: bool) -> Polygons:
    surface = subdivided(control, level)
    if is_left_handed and (normals := surface.primvars.get("normals")):
        return replace(
            surface, primvars=surface.primvars | {"normals": replace(normals, values=-normals.values)}
        )
    return surface


def automatic_levels(controls: Sequence[Control], budget: int) -> list[int]:
    """Chooses levels that keep each mesh to a `budget` of triangles. At 0 its points only move to the limit."""

    def work(batch: list[Control]) -> list[int]:
        if not any(_fits(control, 1, budget) for control in batch):
            return [0] * len(batch)
        starts = starts_of([control.polygons.positions for control in batch])
        limits = np.split(limit_positions(joined_control(batch)), starts[1:])
        return [_automatic_level(*pair, budget) for pair in zip(batch, limits, strict=True)]

    bare = [Control(replace(polygons, primvars={}), rules) for polygons, rules in controls]
    return in_batches(work, [(each, form_of(*each), len(each.polygons.vertices)) for each in bare])


def _fits(control: Control, level: int, budget: int) -> bool:
    return triangle_count(control.polygons.sizes, control.rules.scheme, level) <= budget


def _automatic_level(control: Control, limits: np.ndarray, budget: int) -> int:
    """Each level quarters the distance to the limit surface, which starts at about that of the control points."""
    cage, rules = control
    axes = np.ascontiguousarray(cage.positions.T)
    if rules.scheme == "bilinear":
        distance = _twist(cage)
    else:
        distances, rank = (
            np.abs(limits.T - axes, order="C").max(axis=0)[cage.vertices],
            9 * len(cage.vertices) // 10,
        )
        distance = np.partition(distances, rank)[rank]
    tolerance = _TOLERANCE * np.linalg.norm(axes.max(axis=1) - axes.min(axis=1))
    level = 0
    while level < MOST_AUTOMATIC and distance > tolerance * 4**level and _fits(control, level + 1, budget):
        level += 1
    return level


def _twist(cage: Polygons) -> float:
    """Returns how far the most twisted quadrilateral's patch lies from its two triangles."""
    firsts = (np.cumsum(cage.sizes) - cage.sizes)[cage.sizes == 4]
    a, b, c, d = (cage.positions[cage.vertices[firsts + corner]] for corner in range(4))
    return np.abs(((a - b + c - d) * unit(np.cross(c - a, d - b))).sum(axis=1)).max(initial=0) / 4


def _shaded(cage: Polygons, sign: int) -> Polygons:
    is_face = cage.sizes >= 3
    vertices = cage.vertices[is_face.repeat(cage.sizes)]
    triangles = vertices[triangulate(cage.positions, vertices, cage.sizes[is_face])]
    normals = np.zeros(cage.positions.shape)
    sums = normal_sums(cage.positions[triangles], triangles.ravel())
    normals[: len(sums)] = sign * unit(sums)
    return replace(cage, primvars=cage.primvars | {"normals": Primvar("vertex", normals)})


def _rules(geometry: Geometry) -> Rules:
    values = geometry.values
    tokens = {field: values[name] for name, field in _RULES.items() if name in values}
    if not any(name.startswith(("crease", "corner")) for name in values):
        return Rules(**tokens)
    points, lengths, corners = (
        whole_numbers(geometry, name) for name in ("creaseIndices", "creaseLengths", "cornerIndices")
    )
    of_creases, of_corners = (
        np.ravel(values.get(name, ())) for name in ("creaseSharpnesses", "cornerSharpnesses")
    )
    if lengths.sum() != len(points) or lengths.min(initial=1) < 1:
        raise InputError("creaseLengths: do not add up to the count of creaseIndices")
    starts = np.delete(np.arange(len(points)), np.cumsum(lengths) - 1)
    if len(of_creases) == len(lengths):
        of_creases = of_creases.repeat(lengths - 1)
    if len(of_creases) != len(starts):
        raise InputError("creaseSharpnesses: should have a value for each crease, or for each of their edges")
    if len(of_corners) != len(corners):
        raise InputError("cornerSharpnesses: should have a value for each of the cornerIndices")
    return Rules(
        **tokens,
        crease_edges=np.stack([points[starts], points[starts + 1]], axis=1),
        crease_sharpness=of_creases,
        corners=corners,
        corner_sharpness=of_corners,
    )
