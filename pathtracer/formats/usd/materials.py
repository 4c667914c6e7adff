"""Makes a material of a UsdShade network."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pathtracer.errors import InputError
from pathtracer.formats.shading.evaluation import Surroundings
from pathtracer.formats.shading.geometry_nodes import DISPLAY_COLOR
from pathtracer.formats.shading.graph import Network, Value
from pathtracer.formats.shading.materials import network_material
from pathtracer.formats.usd.assets import Assets
from pathtracer.formats.usd.records import Asset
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
    network: Network, assets: Assets, primvars: Mapping[str, Any] | None = None, uvs_within_unit: bool = False
) -> Shading:
    """Makes the material for the meshes that the last two arguments describe.

    `primvars` has the value of each of the `primvar_names` that is constant on the mesh, and None for each that the
    mesh lacks. If `uvs_within_unit`, no texture coordinate lies outside 0 to 1, so an image whose border is black needs
    no procedural texture.
    """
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


def primvar_names(network: Network) -> list[str]:
    """Lists the primvars that the network reads as anything but texture coordinates."""
    nodes = [node for node in network.nodes.values() if node.type != "vector2"]
    sources = [node.inputs.get(name) for node in nodes for name in ("varname", "geomprop")]
    names = [source.data for source in sources if isinstance(source, Value) and isinstance(source.data, str)]
    return sorted({*names, *(DISPLAY_COLOR for node in nodes if node.category == "geomcolor")})
