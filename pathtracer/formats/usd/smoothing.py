"""Subdivides the meshes that USD says are subdivision surfaces."""

from dataclasses import replace

import numpy as np

from pathtracer.analysis.vertices import normal_sums
from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.polygons import triangulate
from pathtracer.formats.subdivision.surface import (
    Polygons,
    Primvar,
    Rules,
    limit_positions,
    subdivided,
    triangle_count,
)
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


def smoothed(
    geometry: Geometry, cage: Polygons, level: int | None, budget: int
) -> tuple[Polygons, int | None]:
    """Returns the surface, and the `level` that gives it again. A level of 0 is the control mesh, shaded smooth.

    Without a level it chooses one that keeps to a `budget` of triangles. If that is 0, the control mesh's points are
    only moved to the limit surface, and the level is still None.
    """
    if not is_subdivided(geometry):
        if "subdivisionScheme" not in geometry.values:
            omissions.add(
                "a mesh has normals but no subdivisionScheme; it is taken for polygons, and not subdivided"
            )
        return cage, level
    sign = -1 if geometry.values.get("orientation") == "leftHanded" else 1
    rules = _rules(geometry)
    if level == 0:
        return cage if "normals" in cage.primvars or rules.scheme == "bilinear" else _shaded(cage, sign), 0
    if not np.isfinite(cage.positions).all():
        raise InputError("points: are not all finite")
    level = level or _automatic_level(cage, rules, budget) or None
    surface = subdivided(cage, rules, level or 0)
    if sign < 0 and (normals := surface.primvars.get("normals")):
        surface = replace(
            surface, primvars=surface.primvars | {"normals": replace(normals, values=-normals.values)}
        )
    return surface, level


def _automatic_level(cage: Polygons, rules: Rules, budget: int) -> int:
    """Each level quarters the distance to the limit surface, which starts at about that of the control points."""
    if not len(cage.vertices) or triangle_count(cage.sizes, rules.scheme, 1) > budget:
        return 0
    if rules.scheme == "bilinear":
        distance = _twist(cage)
    else:
        distance = np.quantile(
            np.abs(limit_positions(cage, rules) - cage.positions).max(axis=1)[cage.vertices], 0.9
        )
    tolerance = _TOLERANCE * np.linalg.norm(np.ptp(cage.positions, axis=0))
    level = 0
    while (
        level < MOST_AUTOMATIC
        and distance > tolerance * 4**level
        and triangle_count(cage.sizes, rules.scheme, level + 1) <= budget
    ):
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
        **{field: values[name] for name, field in _RULES.items() if name in values},
        crease_edges=np.stack([points[starts], points[starts + 1]], axis=1),
        crease_sharpness=of_creases,
        corners=corners,
        corner_sharpness=of_corners,
    )
