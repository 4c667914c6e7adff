"""Reads primvars, with those that a prim hands down to the prims and the instances below it."""

from typing import Any

import numpy as np
from pxr import UsdGeom

from pathtracer.formats import omissions
from pathtracer.formats.usd.records import BY_COPY, Attribute
from pathtracer.formats.usd.stage.values import color_space_of, known_value, typed_value


def read_primvar(primvar: Any, time: Any) -> Attribute | None:
    written = known_value(primvar.GetAttr(), time) if primvar else None
    if written is None:
        return None
    attribute, values = primvar.GetAttr(), np.asarray(written)
    if values.dtype.kind not in "fiu":
        typed_value(attribute, time)  # Text is refused where the schema asks for numbers.
        return None
    values = (
        values.reshape(len(values) if attribute.GetTypeName().isArray else 1, -1) if values.size else values
    )
    indices = primvar.GetIndices(time)
    color_space = color_space_of(attribute) if attribute.GetRoleName() == "Color" else ""
    found = Attribute(
        primvar.GetInterpolation(), values, np.asarray(indices) if indices else None, color_space
    )
    return found if values.size else None


def constant_primvars(prim: Any, time: Any) -> dict[str, Attribute]:
    return _authored(prim, time, are_constant=True)


def instance_primvars(instancer: Any, count: int, time: Any) -> dict[str, Attribute]:
    """Returns those that have a value for each of a point instancer's `count` instances. Each has indices."""
    primvars = {}
    for name, found in _authored(instancer, time, are_constant=False).items():
        indices = np.arange(len(found.values)) if found.indices is None else found.indices
        if len(indices) == count and 0 <= indices.min() <= indices.max() < len(found.values):
            primvars[name] = found._replace(interpolation=BY_COPY, indices=indices)
        else:
            omissions.add(
                f"the primvar '{name}' does not have one value for each instance, and is left out",
                str(instancer.GetPath()),
            )
    return primvars


def for_copies(
    inherited: dict[str, Attribute], outer_count: int, own: dict[str, Attribute], is_chosen: np.ndarray
) -> dict[str, Attribute]:
    """Returns what the chosen instances inherit, in each of the `outer_count` copies of their instancer."""
    primvars = dict(inherited)
    for name, each in (inherited | own).items():
        if each.interpolation == BY_COPY and each.indices is not None:
            indices = (
                np.tile(each.indices[is_chosen], outer_count)
                if name in own
                else each.indices.repeat(is_chosen.sum())
            )
            primvars[name] = each._replace(indices=indices)
    return primvars


def _authored(prim: Any, time: Any, are_constant: bool) -> dict[str, Attribute]:
    return {
        primvar.GetPrimvarName(): found
        for primvar in UsdGeom.PrimvarsAPI(prim).GetPrimvarsWithAuthoredValues()
        if (primvar.GetInterpolation() == "constant") == are_constant
        and (found := read_primvar(primvar, time))
    }
