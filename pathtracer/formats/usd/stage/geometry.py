"""Reads the arrays of a mesh, a shape, points or curves from the stage."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pxr import Sdf, UsdGeom, UsdShade, Vt

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.usd.records import Attribute, Geometry
from pathtracer.formats.usd.stage.posing import sample_to_follow
from pathtracer.formats.usd.stage.primvars import read_primvar
from pathtracer.formats.usd.stage.skinning import Skins
from pathtracer.formats.usd.stage.values import kind_of, known_value, typed_value

SHAPES = ("Sphere", "Cube", "Cylinder", "Cylinder_1", "Cone", "Capsule", "Capsule_1", "Plane")
KINDS = ("Mesh", "Points", "BasisCurves", *SHAPES)
_TOPOLOGY = ["faceVertexCounts", "faceVertexIndices", "curveVertexCounts", "ids"]
_SIZES = ("radius", "radiusTop", "radiusBottom", "height", "size", "width", "length", "axis")
# These are read only where the file sets them.
_AUTHORED = frozenset(
    [
        *_TOPOLOGY,
        *("doubleSided", "extent", "orientation", "holeIndices", "type", "basis", "wrap"),
        *(
            "subdivisionScheme",
            "interpolateBoundary",
            "faceVaryingLinearInterpolation",
            "triangleSubdivisionRule",
        ),
        *("creaseIndices", "creaseLengths", "creaseSharpnesses", "cornerIndices", "cornerSharpnesses"),
    ]
)
_USUAL_COORDINATES = ("st", "st0", "st_0", "UVMap", "uv", "map1")
_COORDINATE_TYPES = (
    Sdf.ValueTypeNames.TexCoord2fArray,
    Sdf.ValueTypeNames.TexCoord2dArray,
    Sdf.ValueTypeNames.TexCoord2hArray,
)


def read_geometry(prim: Any, wanted: Iterable[str], skins: Skins, time: Any, base: Any) -> Geometry:
    """Reads the primvars that are `wanted`, of which "" is the usual texture coordinates, and normals and widths.

    Its points are those at the time `time`, of the faces that it has at the time `base`.
    """
    kind, names = kind_of(prim), prim.GetAuthoredPropertyNames()
    authored = {name: prim.GetAttribute(name) for name in _AUTHORED.intersection(names)}
    values = {name: _plain(each, base) for name, each in authored.items() if each and each.HasAuthoredValue()}
    values = {name: value for name, value in values.items() if value is not None}
    primvars = {}
    for key in *wanted, "normals", "widths":
        name = key or _usual_coordinates(prim, names)
        if f"primvars:{name}" in names:
            found = read_primvar(UsdGeom.Primvar(prim.GetAttribute(f"primvars:{name}")), base)
        else:
            found = _built_in(prim, name, base) if name in names and name in ("normals", "widths") else None
        if found:
            primvars[key] = found
    if kind in SHAPES:
        attributes = [each for each in map(prim.GetAttribute, _SIZES) if each]
        values |= {each.GetName(): typed_value(each, time) for each in attributes}
        deforms = any(each.ValueMightBeTimeVarying() for each in attributes)
        return Geometry(str(prim.GetPath()), kind, values, primvars, [], deforms)
    geometry = Geometry(str(prim.GetPath()), kind, values, primvars, _subsets(prim, base), False)
    return _with_points(geometry, prim, "velocities" in names, skins, time, base)


def material_subsets(prim: Any) -> list[Any]:
    if not prim.GetAllChildrenNames():
        return []
    subsets = UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets()
    return [subset for subset in subsets if subset.GetElementTypeAttr().Get() == "face"]


def _subsets(prim: Any, time: Any) -> list[np.ndarray]:
    return [
        np.array(typed_value(subset.GetIndicesAttr(), time) or (), np.int64)
        for subset in material_subsets(prim)
    ]


def _with_points(
    geometry: Geometry, prim: Any, has_velocities: bool, skins: Skins, time: Any, base: Any
) -> Geometry:
    attribute, schema = prim.GetAttribute("points"), UsdGeom.PointBased(prim)
    start = sample_to_follow(schema, _TOPOLOGY, time, base)
    written = (schema.ComputePointsAtTime(time, start) if has_velocities else None) or attribute.Get(time)
    if written is None:
        return geometry
    points = np.asarray(written)
    if points.ndim != 2 or points.shape[1] != 3:
        omissions.add("points that are not an array of three numbers each are left out", geometry.path)
        return geometry
    deforms = has_velocities or attribute.ValueMightBeTimeVarying() or len(skins.key_times(prim)) > 1
    normals = geometry.primvars.get("normals")
    if normals and start != base:
        normals = read_geometry(prim, (), Skins(), time, time).primvars.get("normals", normals)
    if skins.is_bound(prim):
        try:
            if normals and normals.indices is not None:
                normals = Attribute(normals.interpolation, normals.values[normals.indices])
            points, normals = skins.deformed(prim, points, normals, time)
        except InputError:
            raise
        except (IndexError, ValueError):
            raise InputError("its normals or its faces do not fit its points") from None
    primvars = geometry.primvars | ({"normals": normals} if normals else {})
    return geometry._replace(values=geometry.values | {"points": points}, primvars=primvars, deforms=deforms)


def _built_in(prim: Any, name: str, time: Any) -> Attribute | None:
    attribute = prim.GetAttribute(name)
    values = np.asarray(known_value(attribute, time) if attribute.HasAuthoredValue() else ())
    if not values.size or values.dtype.kind not in "fiu":
        return None
    return Attribute(
        attribute.GetMetadata("interpolation") or "vertex", values.reshape(len(np.atleast_1d(values)), -1)
    )


def _usual_coordinates(prim: Any, names: list[str]) -> str:
    for name in _USUAL_COORDINATES:
        if f"primvars:{name}" in names:
            return name
    for name in names:
        if name.startswith("primvars:") and prim.GetAttribute(name).GetTypeName() in _COORDINATE_TYPES:
            return name.removeprefix("primvars:")
    return ""


def _plain(attribute: Any, time: Any) -> Any:
    if attribute.GetName() == "extent":  # Nothing depends on it, so one of another type does no harm.
        return np.asarray(extent) if isinstance(extent := attribute.Get(time), Vt.Vec3fArray) else None
    value = typed_value(attribute, time)
    return value if value is None or isinstance(value, int | float | str) else np.asarray(value)
