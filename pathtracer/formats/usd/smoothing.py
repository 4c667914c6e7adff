"""Subdivides the meshes that USD says are subdivision surfaces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pathtracer.analysis.vertices import normal_sums
from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.polygons import triangulate
from pathtracer.formats.subdivision.batches import each_at_limit, each_subdivided
from pathtracer.formats.subdivision.controls import Control, Polygons, Primvar, Rules, checked
from pathtracer.formats.subdivision.surface import check_level, triangle_count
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


class Smoothing(NamedTuple):
    """A mesh that is yet to be subdivided. Without a `level`, it gets one that keeps to a `budget` of triangles."""

    control: Control
    is_left_handed: bool
    level: int | None
    budget: int


def planned(geometry: Geometry, cage: Polygons, level: int | None, budget: int) -> Smoothing | Polygons:
    """Returns the surface itself if it needs no subdivision. A level of 0 is the control mesh, shaded smooth."""
    if not is_subdivided(geometry):
        if "subdivisionScheme" not in geometry.values:
            omissions.add(
                "a mesh has normals but no subdivisionScheme; it is taken for polygons, and not subdivided"
            )
        return cage
    is_left_handed = geometry.values.get("orientation") == "leftHanded"
    rules = _rules(geometry)
    if level == 0:
        is_shaded = "normals" in cage.primvars or rules.scheme == "bilinear"
        return cage if is_shaded else _shaded(cage, -1 if is_left_handed else 1)
    if not np.isfinite(cage.positions).all():
        raise InputError("points: are not all finite")
    control = checked(cage, rules)
    check_level(control, level or 0)
    return (
        Smoothing(control, is_left_handed, level, budget) if len(control.polygons.sizes) else control.polygons
    )


def smoothed(plans: Sequence[Smoothing]) -> Iterator[tuple[int, Polygons, int | None]]:
    """Yields each plan's index, its surface, and the level that gives it again, in no set order.

    That is None if the control mesh's points were only moved to the limit surface.
    """
    levels = [plan.level or 0 for plan in plans]
    open_to_choice = [index for index, plan in enumerate(plans) if not plan.level and _fits(plan, 1)]
    for number, limits in each_at_limit([plans[index].control for index in open_to_choice]):
        index = open_to_choice[number]
        levels[index] = _automatic_level(plans[index], limits)
    for index, surface in each_subdivided([plan.control for plan in plans], levels):
        if plans[index].is_left_handed and (normals := surface.primvars.get("normals")):
            turned = Primvar("faceVarying", -normals.flattened())
            surface = replace(surface, primvars=surface.primvars | {"normals": turned})
        yield index, surface, levels[index] or None


def _fits(plan: Smoothing, level: int) -> bool:
    return triangle_count(plan.control.polygons.sizes, plan.control.rules.scheme, level) <= plan.budget


def _automatic_level(plan: Smoothing, limits: np.ndarray) -> int:
    """Each level quarters the distance to the limit surface, which starts at about that of the control points."""
    cage, rules = plan.control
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
    while level < MOST_AUTOMATIC and distance > tolerance * 4**level and _fits(plan, level + 1):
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
