"""Turns a MaterialX document into a layer of UsdShade prims, since usd-core lacks the plugin that does so.

As with that plugin, a material is /MaterialX/Materials/NAME, and has the inputs of its surface shader.
"""

from typing import Any

import MaterialX as mx
from pxr import Gf, Sdf, Tf, Usd, UsdShade

from pathtracer.errors import located
from pathtracer.formats.materialx.document import (
    definition_of,
    inputs_of,
    materials_of,
    read_document,
    report_unread,
    restated_space,
    standard_library,
    upstream,
    value_of,
)
from pathtracer.formats.reading import utf8_text
from pathtracer.formats.shading.graph import File, shallow
from pathtracer.formats.usd.assets import Assets, find_asset
from pathtracer.formats.usd.records import Asset
from pathtracer.formats.usd.stage.preview_nodes import DOCUMENT_KEY, METRES_KEY

_NAMES = Sdf.ValueTypeNames
# For each of MaterialX's types, this has USD's, and the function that makes a value of it from numbers.
_TYPES: dict[str, tuple[Any, Any]] = {
    "boolean": (_NAMES.Bool, bool),
    "integer": (_NAMES.Int, int),
    "float": (_NAMES.Float, float),
    "vector2": (_NAMES.Float2, Gf.Vec2f),
    "vector3": (_NAMES.Float3, Gf.Vec3f),
    "vector4": (_NAMES.Float4, Gf.Vec4f),
    "color3": (_NAMES.Color3f, Gf.Vec3f),
    "color4": (_NAMES.Color4f, Gf.Vec4f),
    "matrix33": (_NAMES.Matrix3d, Gf.Matrix3d),
    "matrix44": (_NAMES.Matrix4d, Gf.Matrix4d),
    "string": (_NAMES.String, None),
    "filename": (_NAMES.Asset, None),
}


def document_at(path: str) -> Any:
    """Reads a document, which may lie in a package, as "a.usdz[b.mtlx]" does."""

    def opened(file: File) -> tuple[str, str]:
        found, member = find_asset(Asset(*file))
        return f"{found}[{member}]" if member else str(found), utf8_text(Assets().data(Asset(*file)))

    return read_document(File(path, ""), opened)


def layer_of(path: str) -> Any:
    layer = Sdf.Layer.CreateAnonymous(".usda")
    stage = Usd.Stage.Open(layer)
    stage.SetDefaultPrim(stage.DefinePrim("/MaterialX"))
    stage.DefinePrim("/MaterialX/Materials")
    with located(path), shallow():
        document = document_at(path)
        for name, node in materials_of(document).items():
            place = f"/MaterialX/Materials/{Tf.MakeValidIdentifier(name)}"
            _MaterialWriter(UsdShade.Material.Define(stage, place), path).write(node)
    return layer


class _MaterialWriter:
    """Writes one material, with a copy of each node that it depends on."""

    def __init__(self, material: Any, document: str) -> None:
        self._material, self._document = material, document
        self._stage = material.GetPrim().GetStage()
        self._written: dict[str, Any] = {}

    def write(self, node: Any) -> None:
        surface = node
        if node.getType() == "material":
            surface = (port := node.getInput("surfaceshader")) and port.getConnectedNode()
            if (port := node.getInput("displacementshader")) and upstream(port):
                self._fill(self._material.CreateDisplacementOutput("mtlx").GetAttr(), port)
        if surface:
            output = self._surface(surface).CreateOutput("surface", _NAMES.Token)
            self._material.CreateSurfaceOutput("mtlx").ConnectToSource(output)

    def _surface(self, node: Any) -> Any:
        """The shader is named for its nodedef. It inherits any overrides of a prim that is named for the node."""
        if not (definition := definition_of(node)):
            return self._shader(node)
        shader = self._defined(node, self._child(definition.getName()))
        shader.GetPrim().GetInherits().AddInherit(self._child(node.getName()))
        for port in (*inputs_of(node), *definition.getActiveInputs()):
            outer, inner = (
                owner.CreateInput(port.getName(), _usd_type(port)) for owner in (self._material, shader)
            )
            inner.ConnectToSource(outer)
        for port in inputs_of(node):
            self._fill(self._material.GetInput(port.getName()).GetAttr(), port)
        return shader

    def _child(self, *names: str) -> Any:
        return self._material.GetPath().AppendPath("/".join(map(Tf.MakeValidIdentifier, names)))

    def _graph(self, graph: Any) -> Any:
        """Nodes that are in no graph go in one called NodeGraphs."""
        name = graph.getName() if graph.isA(mx.NodeGraph) else "NodeGraphs"
        return UsdShade.NodeGraph.Define(self._stage, self._child(name))

    def _defined(self, node: Any, place: Any) -> Any:
        shader, definition = UsdShade.Shader.Define(self._stage, place), definition_of(node)
        shader.CreateIdAttr(definition.getName() if definition else node.getCategory())
        if definition and definition.getDocument() != standard_library():
            shader.GetPrim().SetCustomDataByKey(DOCUMENT_KEY, self._document)
        return shader

    def _shader(self, node: Any) -> Any:
        if (key := node.getNamePath()) not in self._written:
            place = (
                self._graph(node.getParent()).GetPath().AppendChild(Tf.MakeValidIdentifier(node.getName()))
            )
            shader = self._written[key] = self._defined(node, place)
            for port in inputs_of(node):
                self._fill(shader.CreateInput(port.getName(), _usd_type(port)).GetAttr(), port)
        return self._written[key]

    def _graph_port(self, port: Any) -> Any:
        if (key := port.getNamePath()) not in self._written:
            graph = self._graph(port.getParent())
            create = graph.CreateOutput if port.isA(mx.Output) else graph.CreateInput
            self._written[key] = create(port.getName(), _usd_type(port)).GetAttr()
            self._fill(self._written[key], port)
        return self._written[key]

    def _fill(self, attribute: Any, port: Any) -> None:
        """Gives the attribute the port's connection, or its value."""
        report_unread(port, found := upstream(port))
        if found:
            if found.isA(mx.Node):
                other = (
                    self._shader(found)
                    .CreateOutput(port.getOutputString() or "out", _usd_type(port))
                    .GetAttr()
                )
            else:
                other = self._graph_port(found)
                if space := restated_space(port, found):  # In USD the space belongs with the value.
                    other.SetColorSpace(space)
            attribute.SetConnections([other.GetPath()])
        elif value := value_of(port):
            if isinstance(value.data, File):
                attribute.Set(Sdf.AssetPath(value.data.written))
                attribute.SetCustomDataByKey(DOCUMENT_KEY, value.data.document)
            else:
                attribute.Set(
                    value.data if isinstance(value.data, str) else _TYPES[port.getType()][1](*value.data)
                )
            if value.color_space:
                attribute.SetColorSpace(value.color_space)
            if port.getUnit() and port.getUnit() not in ("degree", "radian"):
                attribute.SetCustomDataByKey(METRES_KEY, True)


def _usd_type(port: Any) -> Any:
    return _TYPES.get(port.getType(), (_NAMES.Token,))[0]
