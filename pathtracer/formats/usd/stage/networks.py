"""Reads a UsdShade material as a plain `Network`. Only MaterialX's own nodes need that library."""

from typing import Any

import numpy as np
from pxr import Sdf, UsdGeom, UsdShade

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.shading.graph import (
    Builder,
    File,
    Link,
    Network,
    Node,
    Source,
    Value,
    shaders_of,
    shallow,
    unknown_surface,
)
from pathtracer.formats.usd.records import Asset
from pathtracer.formats.usd.stage.preview_nodes import (
    COLOR_INPUTS,
    COORDINATES_NODE,
    DEFAULT_COORDINATES,
    DOCUMENT_KEY,
    METRES_KEY,
    PREVIEW_NODES,
)
from pathtracer.formats.usd.stage.values import color_space_of, plain_value
from pathtracer.util.extras import require

_CONTEXTS = ("mtlx:", "")
# MaterialX upgrades only its own documents. These are the nodes that 1.39 changed, with their inputs' new names.
_OLD_NODES: dict[str, tuple[str, dict[str, str]]] = {
    "ND_normalmap": ("ND_normalmap_float", {"space": ""}),
    "ND_normalmap_vector2": ("ND_normalmap_vector2", {"space": ""}),
    "ND_geompropvalue_string": ("ND_geompropvalueuniform_string", {}),
} | {
    f"ND_atan2_{kind}": (f"ND_atan2_{kind}", {"in1": "iny", "in2": "inx"})
    for kind in ("float", "vector2", "vector3", "vector4")
}


def read_network(material: Any, time: Any) -> Network | None:
    """Reads the material's MaterialX surface or, failing that, its universal one.

    Each surface that cannot be used is named in a warning. The result is None if none can.
    """
    path = str(material.GetPath())
    with located(path), omissions.about(path), shallow():
        networks = (_Reader(material.GetStage(), time).network(material, context) for context in _CONTEXTS)
        network = next(filter(None, networks), None)
        for output in UsdShade.Material(material).GetOutputs():
            context, _, kind = output.GetBaseName().rpartition(":")
            is_foreign = kind == "surface" and not network and context not in ("", "mtlx")
            if (is_foreign or kind == "volume") and output.GetAttr().GetConnections():
                omissions.add(f"a material's {output.GetFullName()} is not read")
    return network


def mtlx_layer(path: Any) -> Any:
    """Returns an anonymous layer with the prims that USD's own MaterialX plugin makes of the document at that path."""
    require("MaterialX", "materialx", "a MaterialX document")
    from pathtracer.formats.usd.stage.mtlx_layers import layer_of

    return layer_of(str(path))


class _MissingLibraryError(InputError):
    pass


class _Reader:
    def __init__(self, stage: Any, time: Any) -> None:
        self._stage, self._time = stage, time
        self._meters_per_unit = UsdGeom.GetStageMetersPerUnit(stage)
        self._builder = Builder()
        self._builder.nodes[DEFAULT_COORDINATES] = COORDINATES_NODE

    def network(self, material: Any, context: str) -> Network | None:
        surface_output, displacement_output = (
            material.GetAttribute(f"outputs:{context}{name}") for name in ("surface", "displacement")
        )
        if not (surface_output and surface_output.GetConnections()):
            return None
        try:
            surface, displacement = shaders_of(self._builder.nodes, self._source(surface_output))
            heights = self._source(displacement_output)
        except _MissingLibraryError as error:
            omissions.add(f"{error}; the shader is left out")
            return None
        if unknown := unknown_surface(self._builder.nodes, surface):
            omissions.add(f"{unknown} cannot be evaluated, and is left out")
            return None
        assert isinstance(surface, Link)
        displacement = heights if isinstance(heights, Link) else displacement
        return Network(material.GetName(), self._builder.nodes, surface, displacement, self._meters_per_unit)

    def _source(self, attribute: Any, is_color: bool = False) -> Source | None:
        """Follows connections through node graphs and interfaces. The farthest input that has a value gives it."""
        if not attribute:
            return None
        for target in attribute.GetConnections()[:1]:
            prim = self._stage.GetPrimAtPath(target.GetPrimPath())
            if prim and prim.IsA(UsdShade.Shader) and not target.name.startswith("inputs:"):
                return self._shader(prim, target.name.removeprefix("outputs:"))
            if not (other := prim and target.IsPropertyPath() and prim.GetAttribute(target.name)):
                omissions.add(f"{attribute.GetName()} is connected to {target}, which does not exist")
            elif found := self._builder.once(
                f"{target}{' ' * is_color}", lambda: self._source(other, is_color)
            ):
                return found
        return self._value(attribute, is_color or attribute.GetRoleName() == Sdf.ValueRoleNames.Color)

    def _value(self, attribute: Any, is_color: bool) -> Value | None:
        value = plain_value(attribute, self._time)
        if attribute.ValueMightBeTimeVarying():
            omissions.add(
                "a material is animated, but keeps its values at the time that the stage is loaded for"
            )
        if isinstance(value, Asset):
            file = File(value.written, value.layer or attribute.GetCustomDataByKey(DOCUMENT_KEY) or "")
            is_preview = attribute.GetPrim().GetAttribute("info:id").Get() == "UsdUVTexture"
            return Value(file, attribute.GetColorSpace() if is_preview else color_space_of(attribute))
        if value is None or isinstance(value, str):
            return None if value is None else Value(value)
        if (numbers := np.ravel(value)).dtype.kind not in "biuf":
            return Value(None)
        unit = self._meters_per_unit if attribute.GetCustomDataByKey(METRES_KEY) else 1
        return Value(
            tuple((numbers.astype(float) / unit).tolist()), color_space_of(attribute) if is_color else ""
        )

    def _shader(self, prim: Any, output: str) -> Source | None:
        shader, key, name = UsdShade.Shader(prim), str(prim.GetPath()), prim.GetName()
        identifier = str(shader.GetIdAttr().Get() or "")
        if identifier.startswith("ND_normalmap") and self._is_in_object_space(shader):
            identifier = "normalmap in object space"
        identifier, renamed = _OLD_NODES.get(identifier, (identifier, {}))

        def inputs() -> dict[str, Source]:
            ports = {
                renamed.get(port.GetBaseName(), port.GetBaseName()): port.GetAttr()
                for port in shader.GetInputs()
            }
            sources = {name: self._source(port, name in COLOR_INPUTS) for name, port in ports.items() if name}
            return {name: source for name, source in sources.items() if source}

        if identifier in PREVIEW_NODES:
            node = PREVIEW_NODES[identifier]._replace(name=name, inputs=self._builder.once(key, inputs))
        elif identifier.startswith("ND_swizzle_"):
            kind = identifier.rpartition("_")[2]
            node = Node("swizzle", kind, name, self._builder.once(key, inputs), {"in": Value((0.0,))})
        elif definition := self._definition(prim, identifier):
            from pathtracer.formats.materialx.flattening import Flattener

            return Flattener(self._builder).instance(
                definition, key, name, self._builder.once(key, inputs), output
            )
        else:
            node = Node(identifier or "without an id", "", name, {}, None)
        self._builder.nodes[key] = node
        return Link(key, output)

    def _is_in_object_space(self, shader: Any) -> bool:
        return self._source(shader.GetInput("space").GetAttr()) == Value("object")

    def _definition(self, prim: Any, identifier: str) -> Any:
        """Returns the MaterialX nodedef of that name, or None."""
        document = prim.GetCustomDataByKey(DOCUMENT_KEY)
        if not (document or identifier.startswith("ND_")):
            return None
        try:
            require("MaterialX", "materialx", "a MaterialX shader")
        except InputError as error:
            raise _MissingLibraryError(str(error)) from None
        from pathtracer.formats.materialx.document import standard_library
        from pathtracer.formats.usd.stage.mtlx_layers import document_at

        library = (
            self._builder.once(document, lambda: document_at(document)) if document else standard_library()
        )
        return library.getNodeDef(identifier)
