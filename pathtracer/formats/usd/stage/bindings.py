"""Finds the materials that are bound to a stage's geometry."""

from collections.abc import Iterator
from typing import Any

from pxr import UsdShade

from pathtracer.formats import omissions
from pathtracer.formats.usd.stage.geometry import KINDS, material_subsets
from pathtracer.formats.usd.stage.values import kind_of


class Bindings:
    """`materials` has the prim of each bound material, by its path. Those in instances of one prototype are one."""

    def __init__(self, time: Any) -> None:
        self._time = time
        self.materials: dict[str, Any] = {}
        self._groups: list[tuple[list[Any], bool]] = []
        self._shared: dict[Any, str] = {}

    def add(self, prim: Any, expects_material: bool) -> None:
        self._groups.append(([prim, *(each.GetPrim() for each in material_subsets(prim))], expects_material))

    def paths(self) -> Iterator[tuple[str, ...]]:
        """Yields the `materials` of each `Gprim`. One call finds all, which shares the work on common ancestors."""
        prims = [prim for group, _ in self._groups for prim in group]
        bound = iter(UsdShade.MaterialBindingAPI.ComputeBoundMaterials(prims, UsdShade.Tokens.full)[0])
        for (prim, *subsets), expects_material in self._groups:
            paths = tuple(self._path(next(bound)) for _ in (prim, *subsets))
            expected = expects_material, *(names_material(subset, self._time) for subset in subsets)
            if any(expects and not path for expects, path in zip(expected, paths, strict=True)):
                omissions.add(
                    "a material binding names no material, or one outside what is referenced, and is ignored",
                    str(prim.GetPath()),
                )
            yield paths

    def _path(self, material: Any) -> str:
        if not material:
            return ""
        prim = material.GetPrim()
        path = str(prim.GetPath())
        if prim.IsInstanceProxy():
            path = self._shared.setdefault(prim.GetPrimInPrototype().GetPath(), path)
        self.materials.setdefault(path, prim)
        return path


def names_material(prim: Any, time: Any) -> bool:
    binding = prim.GetRelationship("material:binding")
    specs = binding.GetPropertyStack(time) if binding else ()
    return bool(specs and specs[0].targetPathList.GetAddedOrExplicitItems())


def with_looks(looks: tuple[Any, ...], prim: Any, names: list[str], time: Any) -> tuple[Any, ...] | None:
    """Adds these bindings and primvars of the prim's. A collection may bind each instance differently."""
    if kind_of(prim) in (*KINDS, "PointInstancer") or any(":collection:" in name for name in names):
        return None
    for name in names:
        if relationship := prim.GetRelationship(name):
            own = prim.GetPath()
            targets = [
                each.MakeRelativePath(own) if prim.IsInstance() and each.HasPrefix(own) else each
                for each in relationship.GetTargets()
            ]
            looks += (name, *targets, relationship.GetMetadata("bindMaterialAs"))
        else:
            looks += (name, repr(prim.GetAttribute(name).Get(time)))
    return looks
