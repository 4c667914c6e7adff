"""Turns MaterialX's nodes into those of a `Network`. A node that is defined by a graph is replaced by that graph."""

from typing import Any, NamedTuple

import MaterialX as mx

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.materialx.document import (
    definition_of,
    inputs_of,
    report_unread,
    restated_space,
    upstream,
    value_of,
)
from pathtracer.formats.shading.graph import SURFACES, Builder, Link, Node, Source, Value

# The standard library has graphs for these, but they are evaluated whole, or named as a whole where they cannot be.
_KEPT = (
    *SURFACES, "UsdUVTexture", "UsdPrimvarReader", "UsdTransform2d", "smoothstep", "ramp", "hsvadjust", "blur",
    "triplanarprojection",
)  # fmt: skip


class _Scope(NamedTuple):
    """Within the graph of a node, this has that node's key, its name, and its inputs."""

    key: str = ""
    name: str = ""
    inputs: dict[str, Source] = {}  # noqa: RUF012


_TOP = _Scope()
_FALSE, _TRUE = Value((0.0,)), Value((1.0,))


class Flattener:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def source(self, port: Any, scope: _Scope = _TOP) -> Source | None:
        """Follows a port to the value or the node that feeds it."""
        if not port:
            return None
        found = upstream(port)
        report_unread(port, found)
        if found is None:
            return value_of(port) or self._geometry(port)
        if found.isA(mx.Node):
            return self.node(found, port.getOutputString(), scope)
        if found.getParent().isA(mx.NodeDef):
            source = scope.inputs.get(found.getName())
        else:
            source = self._builder.once(scope.key + found.getNamePath(), lambda: self.source(found, scope))
        if isinstance(source, Value) and (space := restated_space(port, found)):
            return source._replace(color_space=space)
        return source

    def node(self, node: Any, output: str = "", scope: _Scope = _TOP) -> Source | None:
        key, name = scope.key + node.getNamePath(), scope.name or node.getName()

        def inputs() -> dict[str, Source]:
            sources = {port.getName(): self.source(port, scope) for port in inputs_of(node)}
            return {name: source for name, source in sources.items() if source}

        if definition := definition_of(node):
            return self.instance(definition, key, name, self._builder.once(key, inputs), output)
        self._builder.nodes[key] = Node(node.getCategory(), node.getType(), name, {}, None)
        return Link(key, output)

    def instance(
        self, definition: Any, key: str, name: str, inputs: dict[str, Source], output: str
    ) -> Source | None:
        """Adds a node of that nodedef, and returns one of its outputs."""
        category, kind = definition.getNodeString(), definition.getType()
        sources = self._builder.once(
            f"{definition.getName()} defaults",
            lambda: {
                port.getName(): self.source(port) or Value(None) for port in definition.getActiveInputs()
            },
        )
        switch = inputs.get("disable")
        if switch == _TRUE and (passed := definition.getActiveOutputs()[0].getAttribute("defaultinput")):
            return (sources | inputs).get(passed)
        if category == "dot" and kind.endswith("shader"):
            return inputs.get("in")
        for unknown in inputs.keys() - sources.keys() - ({"disable"} if switch == _FALSE else set()):
            omissions.add(f"the node {category} '{name}' has no input {unknown}, which is left out")
        graph = definition.getImplementation()
        is_kept = category in _KEPT or (category == "convert" and kind != "surfaceshader")
        if is_kept or not (graph and graph.isA(mx.NodeGraph)):
            self._builder.nodes[key] = Node(category, kind, name, inputs, sources)
            return Link(key, output)
        ports = graph.getOutputs()
        port = next((port for port in ports if port.getName() == output or len(ports) == 1), None)
        if port is None:
            raise InputError(f"the node {category} '{name}' has no output '{output}'")
        scope = _Scope(f"{key}/", name, sources | inputs)
        result = self._builder.once(f"{key}.{port.getName()}", lambda: self.source(port, scope))
        if isinstance(result, Link) and (inner := self._builder.nodes[result.node]).category == "surface":
            # A shader that is built from BSDFs cannot be used, and is best named by its own category.
            self._builder.nodes[result.node] = inner._replace(category=category, defaults=None)
        return result

    def _geometry(self, port: Any) -> Link | None:
        """Returns the node that reads the property of the mesh which an input has by default."""
        if not (port.isA(mx.Input) and (default := port.getDefaultGeomProp())):
            return None
        category, key = default.getGeomProp(), f"{default.getName()} geometry"
        inputs: dict[str, Source] = {
            "space": Value(default.getSpace()),
            "index": Value((float(default.getIndex() if default.getIndex().isdecimal() else 0),)),
            "geomprop": Value(category),
            "default": Value((0.0,)),
        }
        is_standard = category in ("position", "normal", "tangent", "bitangent", "texcoord", "geomcolor")
        category = category if is_standard else "geompropvalue"
        self._builder.nodes[key] = Node(category, port.getType(), default.getName(), {}, inputs)
        return Link(key)
