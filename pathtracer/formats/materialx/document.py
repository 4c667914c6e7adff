"""Opens a document with the MaterialX library, and reads the values and the connections of its ports."""

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any

import MaterialX as mx

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.shading.graph import COLOR_TYPES, File, Value

MAX_INCLUDES = 256
# This returns the name of the file that is meant, and its text.
Opener = Callable[[File], tuple[str, str]]
_WIDTHS = {
    "boolean": 1, "integer": 1, "float": 1, "vector2": 2, "vector3": 3, "vector4": 4, "color3": 3, "color4": 4,
    "matrix33": 9, "matrix44": 16,
}  # fmt: skip
_TRUTHS = {"true": "1", "false": "0"}
_OUR_UNITS = {"distance": "meter", "angle": "degree"}


@functools.cache
def standard_library() -> Any:
    library = mx.createDocument()
    mx.loadLibraries(mx.getDefaultDataLibraryFolders(), mx.getDefaultDataSearchPath(), library)
    return library


def read_document(file: File, opener: Opener) -> Any:
    """Reads a document and those that it includes, which all come from `opener`. The library opens none itself."""
    includers: list[str] = []
    count = 0

    def read(document: Any, file: File) -> None:
        nonlocal count
        name, text = opener(file)
        if name in includers:
            raise InputError("includes itself")
        if (count := count + 1) > MAX_INCLUDES:
            raise InputError(f"includes more than {MAX_INCLUDES} documents")
        includers.append(name)
        options = mx.XmlReadOptions()
        options.readXIncludeFunction = include
        document.setSourceUri(name)
        try:
            mx.readFromXmlString(document, text, mx.FileSearchPath(), options)
        except (mx.Exception, mx.ExceptionParseError, LookupError) as error:
            raise InputError(f"is not a valid MaterialX document: {error}") from None
        document.setSourceUri(includers.pop())

    def include(document: Any, path: Any, *_: Any) -> None:
        with located(path.asString()):
            read(document, File(path.asString(), includers[-1]))

    document = mx.createDocument()
    read(document, file)
    document.setDataLibrary(standard_library())
    return document


def materials_of(document: Any) -> dict[str, Any]:
    """Returns the document's material nodes by name or, if it has none, its surface shaders.

    Those that share a name have that of their graph before it.
    """
    graphs = [document, *(graph for graph in document.getNodeGraphs() if not graph.hasNodeDefString())]
    nodes = [node for graph in graphs for node in graph.getChildren() if node.isA(mx.Node)]
    chosen = [node for node in nodes if node.getType() == "material"]
    chosen = chosen or [node for node in nodes if node.getType() == "surfaceshader"]
    chosen = [node for node in chosen if node.getDocument() == document]
    counts = Counter(node.getName() for node in chosen)
    return {
        node.getName() if counts[node.getName()] == 1 else node.getNamePath().replace("/", "_"): node
        for node in chosen
    }


def definition_of(node: Any) -> Any:
    """Returns the nodedef of a node, or None. One input that it lacks does not rule a definition out."""
    return node.getNodeDef() or node.getNodeDef("", True)


def upstream(port: Any) -> Any:
    """Returns the node, the output or the interface input that a port is connected to, or None.

    An input of a graph that implements a nodedef is that of the nodedef.
    """
    graph = port.getParent() if port.isA(mx.Output) else port.getParent().getParent()
    names = [port.getAttribute(key) for key in ("interfacename", "nodename", "nodegraph", "output")]
    interface, node, subgraph, output = names
    if not any(names):
        return None
    if interface:
        definition = graph.getNodeDef() if graph.isA(mx.NodeGraph) else None
        found = definition.getActiveInput(interface) if definition else graph.getInput(interface)
    else:
        name = node or subgraph or output
        found = graph.getChild(port.getQualifiedName(name)) or graph.getChild(name)
        if subgraph and not node and (found := found or port.getDocument().getChild(name)):
            outputs = found.getOutputs() if found.isA(mx.NodeGraph) else []
            found = next((item for item in outputs if item.getName() == output or not output), None)
    if not (found and (found.isA(mx.Node) or found.isA(mx.PortElement))):
        raise InputError(f"{port.getNamePath()}: there is no '{'/'.join(filter(None, names))}' to connect to")
    return found


def inputs_of(node: Any) -> list[Any]:
    """Lists a node's inputs, with those that it inherits from other nodes."""
    ports: dict[str, Any] = {}
    names = set()
    while node.getName() not in names:
        names.add(node.getName())
        ports = {port.getName(): port for port in node.getInputs()} | ports
        if name := node.getInheritString():
            parent = node.getParent().getNode(name) or node.getDocument().getNode(name)
            if not parent:
                raise InputError(f"{node.getNamePath()}: there is no '{name}' to inherit from")
            node = parent
    return list(ports.values())


def report_unread(port: Any, found: Any) -> None:
    """Warns of what a port says in vain. `found` is what it is connected to, if anything."""
    if port.getAttribute("channels"):
        omissions.add(
            f"{port.getNamePath()}: channels is left out, since MaterialX 1.39 has no such attribute"
        )
    elif found and port.getType() == "float" and found.getType().startswith(("color", "vector")):
        omissions.add(
            f"{port.getNamePath()} is a float, so it takes the first channel of its {found.getType()}"
        )
    is_repeated = found and found.isA(mx.PortElement) and found.getUnit() == port.getUnit()
    if port.getUnit() and (found or port.getType() == "filename") and not is_repeated:
        omissions.add(f"{port.getNamePath()}: the unit of a file or of a connection is left out")


def restated_space(port: Any, found: Any) -> str:
    """Returns the colour space that a node names for a colour or a file from `found`, if that names none itself."""
    if not port.isA(mx.Input) or port.getType() not in (*COLOR_TYPES, "filename") or found.hasColorSpace():
        return ""
    return port.getColorSpace() or port.getParent().getColorSpace()


def value_of(port: Any) -> Value | None:
    """Returns the value that is written on a port, in metres and degrees if it has a unit."""
    kind, text = port.getType(), port.getValueString()
    if not text and not (kind == "string" and port.hasValueString()):
        return None
    if kind == "filename":
        return Value(
            File(port.getResolvedValueString(), port.getActiveSourceUri()), port.getActiveColorSpace()
        )
    if kind not in _WIDTHS:
        return Value(text)
    try:
        numbers = [float(_TRUTHS.get(word, word)) for word in text.replace(",", " ").split()]
    except ValueError:
        numbers = []
    if len(numbers) != _WIDTHS[kind]:
        raise InputError(f"{port.getNamePath()}: '{text[:60]}' is not a {kind}")
    factor = _unit_factor(port)
    return Value(
        tuple(number * factor for number in numbers), port.getActiveColorSpace() * (kind in COLOR_TYPES)
    )


def _unit_factor(port: Any) -> float:
    if not (unit := port.getUnit()):
        return 1.0
    for kind, ours in _OUR_UNITS.items():
        converter = mx.LinearUnitConverter.create(standard_library().getUnitTypeDef(kind))
        if unit in (scales := converter.getUnitScale()):
            return scales[unit] / scales[ours]
    raise InputError(f"{port.getNamePath()}: unknown unit '{unit}'")
