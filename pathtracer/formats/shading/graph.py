"""Defines the plain, flat graph of nodes that the readers of MaterialX and of UsdShade make in their child process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pathtracer.errors import InputError
from pathtracer.formats import omissions

MAX_NODES = 20_000
SURFACES = ("open_pbr_surface", "standard_surface", "gltf_pbr", "UsdPreviewSurface", "surface_unlit")
COLOR_TYPES = ("color3", "color4")


class File(NamedTuple):
    """A file's name as it is `written`, and the `document` that it is relative to."""

    written: str
    document: str


class Value(NamedTuple):
    """`data` is a tuple of numbers, a string, a `File`, or None. Only a colour or a file has a `color_space`."""

    data: Any
    color_space: str = ""


class Link(NamedTuple):
    """Names a node by its key, and one of its outputs."""

    node: str
    output: str = "out"


Source = Value | Link


class Node(NamedTuple):
    """`category` and `type` are MaterialX's, such as "image" and "color3". `name` is what the author calls the node.

    `inputs` has those that the author sets. `defaults` has all that the node takes, and is None for an unknown node.
    """

    category: str
    type: str
    name: str
    inputs: dict[str, Source]
    defaults: dict[str, Source] | None


class Network(NamedTuple):
    """One material. Nodes that are defined by graphs have been replaced by those graphs.

    `displacement` is a node that has an input of that name. Lengths are in units of `meters_per_unit`.
    """

    name: str
    nodes: dict[str, Node]
    surface: Link
    displacement: Link | None = None
    meters_per_unit: float = 1.0


def unknown_surface(nodes: dict[str, Node], source: Source | None) -> str:
    """Describes the part of a surface shader that no material stands for. It is "" if there is none."""
    if not isinstance(source, Link):
        return "a missing surface shader"
    node = nodes[source.node]
    if node.category == "mix" and node.type == "surfaceshader":
        return unknown_surface(nodes, node.inputs.get("bg")) or unknown_surface(nodes, node.inputs.get("fg"))
    return "" if node.category in SURFACES and node.defaults else f"the shader {node.category} '{node.name}'"


def shaders_of(nodes: dict[str, Node], source: Source | None) -> tuple[Source | None, Link | None]:
    """Returns the surface and the displacement of a material node. Any other source is itself the surface."""
    if not (isinstance(source, Link) and nodes[source.node].category == "surfacematerial"):
        return source, None
    inputs = nodes[source.node].inputs
    surface, displacement = inputs.get("surfaceshader"), inputs.get("displacementshader")
    if inputs.get("backsurfaceshader") not in (None, surface):
        omissions.add("the back has the front's shader, in place of its own")
    return surface, displacement if isinstance(displacement, Link) else None


class Builder:
    """Gathers the nodes of a `Network`, and refuses a cycle or too large a graph."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self._results: dict[str, Any] = {}
        self._open: set[str] = set()

    def once(self, key: str, make: Callable[[], Any]) -> Any:
        """Returns the result of `make`, which is called only the first time for each key."""
        if key not in self._results:
            if key in self._open:
                raise InputError(f"'{key}' is connected to itself")
            if len(self._results) >= MAX_NODES:
                raise InputError(f"the material has more than {MAX_NODES:,} nodes")
            self._open.add(key)
            self._results[key] = make()
        return self._results[key]


@contextmanager
def shallow() -> Iterator[None]:
    """Refuses a graph that is too deep to follow."""
    try:
        yield
    except RecursionError:
        raise InputError("the chain of nodes is too long") from None
