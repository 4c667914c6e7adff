"""Makes materials of a UsdShade network, for the meshes that it is bound to."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.shading.evaluation import Surroundings
from pathtracer.formats.shading.geometry_nodes import DISPLAY_COLOR
from pathtracer.formats.shading.graph import Network, Value
from pathtracer.formats.shading.image_nodes import is_within_unit
from pathtracer.formats.shading.materials import network_material
from pathtracer.formats.usd.assets import Assets
from pathtracer.formats.usd.records import Asset, Attribute, Geometry
from pathtracer.images.color_spaces import to_working
from pathtracer.scene.material import Material
from pathtracer.scene.texture import MAX_UV_SETS


class Shading(NamedTuple):
    """`uv_names` has the primvar of each of our sets of texture coordinates, where "" is the default set.

    `color_name` is the primvar that should become the mesh's vertex colours, which multiply the base colour.
    """

    material: Material
    uv_names: tuple[str, ...] = ()
    color_name: str | None = None


def read_material(
    network: Network,
    assets: Assets,
    primvars: Mapping[str, Any] | None = None,
    uvs_within_unit: Callable[[], bool] = lambda: False,
) -> Shading:
    """The last two arguments describe the mesh, as those of `Surroundings` do."""
    names: list[str] = []

    def uv_set(name: str) -> int:
        if name not in names:
            names.append(name)
        if len(names) > MAX_UV_SETS:
            raise InputError(f"reads more than {MAX_UV_SETS} sets of texture coordinates")
        return names.index(name)

    surroundings = Surroundings(
        lambda file: assets.picture(Asset(*file)), uv_set, primvars or {}, uvs_within_unit
    )
    material, color_name = network_material(network, surroundings)
    return Shading(material, tuple(names), color_name)


class Variant(NamedTuple):
    """Holds what a material depends on in its mesh: the constant or missing primvars, and where its coordinates lie."""

    primvars: tuple[tuple[str, tuple[float, ...] | None], ...] = ()
    uvs_within_unit: bool = True


class Shadings:
    """Reads a network once for each `Variant`. Most networks have only one."""

    def __init__(self, network: Network, assets: Assets) -> None:
        self._network, self._assets = network, assets
        self._names = _primvar_names(network)
        self._has_borders = False
        self._read: dict[Variant, Shading] = {}
        self._within_unit: dict[str, bool] = {}
        if self._names:
            # The warnings depend on the mesh, so this first reading gives none, and keeps no image.
            with omissions.collecting():
                self._usual = self._shading(Variant(), Assets())
        else:
            self._usual = self.shading(Variant())

    @property
    def primvar_names(self) -> list[str]:
        return [*self._usual.uv_names, *self._names]

    def variant(self, geometry: Geometry, primvars: dict[str, Attribute]) -> Variant:
        """`primvars` are the geometry's, with those that it inherits."""
        known: dict[str, Any] = {}
        for name in self._names:
            if name not in primvars:
                known[name] = None
            elif name != self._usual.color_name and len((primvar := primvars[name]).values) == 1:
                is_color = primvar.color_space and primvar.values.shape[1] == 3
                value = to_working(primvar.values[0], primvar.color_space) if is_color else primvar.values[0]
                known[name] = tuple(np.nan_to_num(value).tolist())
        if self._has_borders and geometry.path not in self._within_unit:
            sets = (
                each.values[:, :2]
                for name in self._usual.uv_names
                if (each := primvars.get(name, primvars.get("")))
            )
            self._within_unit[geometry.path] = all(map(is_within_unit, sets))
        return Variant(tuple(known.items()), self._within_unit.get(geometry.path, True))

    def shading(self, variant: Variant) -> Shading:
        if variant not in self._read:
            self._read[variant] = self._shading(variant, self._assets)
        return self._read[variant]

    def _shading(self, variant: Variant, assets: Assets) -> Shading:
        def uvs_within_unit() -> bool:
            self._has_borders = True
            return variant.uvs_within_unit

        return read_material(self._network, assets, dict(variant.primvars), uvs_within_unit)


def _primvar_names(network: Network) -> list[str]:
    """Lists the primvars that the network reads as anything but texture coordinates."""
    nodes = [node for node in network.nodes.values() if node.type != "vector2"]
    sources = [node.inputs.get(name) for node in nodes for name in ("varname", "geomprop")]
    names = [source.data for source in sources if isinstance(source, Value) and isinstance(source.data, str)]
    return sorted({*filter(None, names), *(DISPLAY_COLOR for node in nodes if node.category == "geomcolor")})
