"""Turns usd-core's values into plain ones."""

from typing import Any

import numpy as np
from pxr import Gf, Sdf, Usd

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.usd.records import Asset, Prim


def known_value(attribute: Any, time: Any) -> Any:
    """usd-core keeps a value of a misspelt type as text. That is left out."""
    value = attribute.Get(time)
    if isinstance(value, Sdf.UnregisteredValue):
        omissions.add(
            "an attribute has a type that USD does not know, and is ignored", str(attribute.GetPath())
        )
        return None
    return value


def plain_value(attribute: Any, time: Any) -> Any:
    """Returns the attribute's value as a number, a string, a NumPy array or an `Asset`. It is None if there is none."""
    value = known_value(attribute, time)
    if isinstance(value, Sdf.AssetPath):
        # A MaterialX document's layer has no file, so usd-core would look for its images beside the stage.
        if (layer := _layer_of(attribute, time)) and value.resolvedPath:
            return Asset(value.resolvedPath, "")
        return Asset(value.path, layer) if value.path else None
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Gf.Quatd | Gf.Quatf | Gf.Quath):
        return np.array([*value.imaginary, value.real])
    array = np.array(value)
    return None if array.dtype == object else array


def typed_value(attribute: Any, time: Any, exactly: bool = False) -> Any:
    """Returns the value, unless it is unlike what its schema asks for. Only `exactly` tells one precision from another.

    usd-core gives whatever the file holds, and its own computations pass over a value of another type in silence.
    """
    value, kind = attribute.Get(time), attribute.GetTypeName()
    usual = kind.defaultValue
    if value is None or type(value) is type(usual) or (not exactly and _form(value) == _form(usual)):
        return value
    raise InputError(f"{attribute.GetName()}: should have the type {kind}")


def _form(value: Any) -> tuple[Any, ...]:
    array = np.asarray(value)
    is_array = type(value).__name__.endswith("Array")
    return array.dtype.kind in "biuf", array.dtype.kind == "U", is_array, array.shape[is_array:]


def check_types(prim: Any, time: Any, exactly: bool = False) -> None:
    """Checks each attribute that the file sets and that the prim's schema defines, but for those that seldom matter."""
    for name in set(prim.GetPrimDefinition().GetPropertyNames()).intersection(
        prim.GetAuthoredPropertyNames()
    ):
        if (
            name not in ("extent", "ids")
            and not name.startswith("primvars:")
            and (attribute := prim.GetAttribute(name))
        ):
            with located(str(prim.GetPath())):
                typed_value(attribute, time, exactly)


def _layer_of(attribute: Any, time: Any) -> str:
    """Returns the file of the strongest layer that gives the attribute a value."""
    for spec in attribute.GetPropertyStack(time):
        if spec.HasDefaultValue() or spec.layer.GetNumTimeSamplesForPath(spec.path):
            return spec.layer.realPath
    return ""


def color_space_of(attribute: Any) -> str:
    """Returns the name of the colour space that the attribute states or inherits, or "" if there is none."""
    return Usd.ColorSpaceAPI.ComputeColorSpaceName(attribute, None)


def kind_of(prim: Any) -> str:
    """Returns the prim's type or, if usd-core does not know that, the stage's fallback for it."""
    return prim.GetPrimTypeInfo().GetSchemaTypeName() or prim.GetTypeName()


def plain_prim(prim: Any, matrix: np.ndarray, time: Any) -> Prim:
    attributes = {attribute.GetName(): attribute for attribute in prim.GetAttributes()}
    values = {name: plain_value(attribute, time) for name, attribute in attributes.items()}
    values |= {each.GetName(): list(map(str, each.GetTargets())) or None for each in prim.GetRelationships()}
    colors = {name: color_space_of(each) for name, each in attributes.items() if _may_be_color(each)}
    return Prim(
        str(prim.GetPath()),
        kind_of(prim),
        matrix,
        {name: value for name, value in values.items() if value is not None},
        frozenset(prim.GetAuthoredPropertyNames()),
        tuple(prim.GetAppliedSchemas()),
        {name: space for name, space in colors.items() if space},
    )


def _may_be_color(attribute: Any) -> bool:
    return attribute.GetRoleName() == "Color" or attribute.GetTypeName() == Sdf.ValueTypeNames.Asset
