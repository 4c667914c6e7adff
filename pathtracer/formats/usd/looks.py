"""Gives each piece of geometry its material: the one that is bound, or else one of its display colour."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pathtracer.analysis.vertices import distinct_rows, rows_by_label
from pathtracer.errors import located
from pathtracer.formats import omissions
from pathtracer.formats.usd.assets import Assets
from pathtracer.formats.usd.materials import Shadings, Variant
from pathtracer.formats.usd.meshes import Wanted, flattened
from pathtracer.formats.usd.records import BY_COPY, Attribute, Geometry
from pathtracer.images.color_spaces import to_working
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Lambert
from pathtracer.scene.texture import Texture

_DISPLAY = Wanted(("",), "displayColor", "displayOpacity")
MOST_INSTANCE_LOOKS = 2**14  # Each is a material and an object of its own.
_GREY = (0.5, 0.5, 0.5)


class Look(NamedTuple):
    """A material, or None for the renderer's own, and the primvars that its mesh must carry."""

    material: Material | None
    wanted: Wanted


class Looks:
    """Reads each material once, and shares the copies that differ from it alike."""

    def __init__(self, networks: dict[str, Any], assets: Assets) -> None:
        self._shadings: dict[str, Shadings] = {}
        for path, network in networks.items():
            if network is None:
                omissions.add("a material has no surface that we read; the display colour is used", path)
                continue
            with located(path), omissions.about(path):
                self._shadings[path] = Shadings(network, assets)
        self._changed = functools.cache(self._change)

    def primvar_names(self, path: str) -> list[str]:
        return ["", *self._shadings[path].primvar_names] if path in self._shadings else list(_DISPLAY.widths)

    def _bound(self, path: str, variant: Variant | None) -> Look:
        if variant is None:
            return Look(None, _DISPLAY)
        material, uv_names, color_name = self._shadings[path].shading(variant)
        return Look(material, Wanted(uv_names or ("",), color_name))

    def look(self, path: str, geometry: Geometry, inherited: dict[str, Attribute]) -> Look:
        """A primvar that is one value for the whole prim goes into the material, so that instances share the mesh."""
        primvars = inherited | geometry.primvars
        variant = self._shadings[path].variant(geometry, primvars) if path in self._shadings else None
        material, wanted = self._bound(path, variant)
        color = _constant(primvars.get(wanted.color_name or "?"), 3)
        opacity = _constant(primvars.get(wanted.opacity_name or "?"), 1)
        if color and not (material is None or isinstance(material.get("base_color", None), tuple | Texture)):
            color = None
        has_colors = wanted.color_name in geometry.primvars and not color
        has_opacities = wanted.opacity_name in geometry.primvars and not opacity
        wanted = Wanted(
            wanted.uv_names,
            wanted.color_name if has_colors else None,
            wanted.opacity_name if has_opacities else None,
        )
        lacking = [name for name in wanted.uv_names if name not in primvars]
        if material and material.images and lacking and "" in geometry.primvars:
            omissions.add(
                f"a texture reads the primvar '{lacking[0]}', which its mesh lacks; its default coordinates are used"
            )
            wanted = wanted._replace(
                uv_names=tuple("" if name in lacking else name for name in wanted.uv_names)
            )
        if material and material.images and not all(name in geometry.primvars for name in wanted.uv_names):
            if "points" in geometry.values:
                omissions.add("a texture needs coordinates that its mesh lacks, and has one colour there")
        return Look(
            self._changed(path, variant, color, opacity, has_colors, geometry.values.get("doubleSided")),
            wanted,
        )

    def _change(
        self,
        path: str,
        variant: Variant | None,
        color: Any,
        opacity: Any,
        has_colors: bool,
        double_sided: bool | None,
    ) -> Material | None:
        material = self._bound(path, variant).material
        if material is None:
            if not (color or opacity or has_colors or double_sided is not None):
                return None
            material = Lambert(1 if color or has_colors else _GREY, opacity=opacity[0] if opacity else 1)
        changes: dict[str, Any] = {}
        if color:
            base = material.get("base_color", None)
            if isinstance(base, Texture):
                tinted = {name: np.multiply(getattr(base, name), color) for name in ("scale", "offset")}
                changes["base_color"] = base.replace(**tinted)
            else:
                changes["base_color"] = np.multiply(base, color)
        if double_sided is not None and not material.is_solid:
            changes["double_sided" if double_sided else "cull_backfaces"] = True
        return material.replace(**changes) if changes else material


def alike_copies(
    inherited: dict[str, Attribute], names: Iterable[str]
) -> list[tuple[np.ndarray | None, dict[str, Attribute]]]:
    """Groups the copies that agree in the named primvars. It returns the rows of each group, and what it inherits.

    The rows are None where all copies are in one group.
    """
    constant = {name: each for name, each in inherited.items() if each.interpolation != BY_COPY}
    varying = {
        name: flattened(inherited[name]) for name in names if name in inherited and name not in constant
    }
    if not varying:
        return [(None, constant)]
    examples, numbers = distinct_rows(np.nan_to_num(np.hstack(list(varying.values()), dtype=float)).T)
    if len(examples) > MOST_INSTANCE_LOOKS:
        omissions.add(
            f"primvars that give a prototype's instances over {MOST_INSTANCE_LOOKS:,} looks are ignored"
        )
        return [(None, constant)]
    return [
        (
            rows,
            constant
            | {
                name: Attribute("constant", values[rows[:1]], None, inherited[name].color_space)
                for name, values in varying.items()
            },
        )
        for rows in sorted(rows_by_label(numbers).values(), key=lambda rows: rows[0])
    ]


def in_working_space(geometry: Geometry) -> Geometry:
    named = {name: primvar for name, primvar in geometry.primvars.items() if primvar.color_space}
    return geometry._replace(
        primvars=geometry.primvars | {name: _converted(each) for name, each in named.items()}
    )


def _converted(primvar: Attribute) -> Attribute:
    if not primvar.color_space or primvar.values.shape[1] < 3:
        return primvar
    return primvar._replace(
        values=np.asarray(to_working(primvar.values[:, :3], primvar.color_space)), color_space=""
    )


def _constant(primvar: Attribute | None, width: int) -> tuple[float, ...] | None:
    """Returns the primvar's value, from 0 to 1, if it has only one."""
    if primvar is None or len(primvar.values) != 1 or primvar.values.shape[1] < width:
        return None
    written = _converted(primvar).values[0, :width].tolist()
    value = tuple(min(max(number, 0), 1) if number == number else 1 for number in written)
    omissions.repaired(value != tuple(written), "a colour or an opacity is outside 0 to 1, and is clamped")
    return value
