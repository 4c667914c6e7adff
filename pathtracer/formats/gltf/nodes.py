"""Walks the node hierarchy, to find which nodes are shown and where."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.gltf import schema
from pathtracer.formats.gltf.accessors import read_floats
from pathtracer.formats.gltf.container import Container, element
from pathtracer.formats.selection import chosen_index
from pathtracer.scene.transform import affine_matrix

MAX_INSTANCES = 2**20
_INSTANCE_DEFAULTS = {"TRANSLATION": (0, 0, 0), "ROTATION": (0, 0, 0, 1), "SCALE": (1, 1, 1)}
_UNMOVED = affine_matrix(np.eye(4))


def placed_nodes(
    container: Container, nodes: Sequence[schema.Node], scene: int | str | None
) -> Iterator[tuple[int, np.ndarray]]:
    """Yields the index and the world matrix of each node of a scene, or of the default one, parents first."""
    pending = [(index, np.eye(4)) for index in reversed(_roots(container, scene))]
    seen = set()
    steps = _steps_of(nodes)
    while pending:
        index, parent = pending.pop()
        with element(nodes, "nodes", index) as node:
            if index in seen:
                raise InputError("is reached twice: it is in a cycle, or has two parents")
            world = _checked(parent @ _local_matrix(node, None if steps is None else steps[index]))
        seen.add(index)
        pending += [(child, world) for child in reversed(node.children)]
        yield index, world


def hidden_nodes(nodes: Sequence[schema.Node], parents_first: Iterable[int]) -> set[int]:
    """Returns the nodes that KHR_node_visibility hides. That applies to meshes and lights, but not to cameras."""
    hidden: set[int] = set()
    for index in parents_first:
        if index in hidden or not nodes[index].extensions.visibility.visible:
            hidden.update((index, *nodes[index].children))
    return hidden


def with_direction(nodes: Sequence[schema.Node], index: int, world: np.ndarray) -> np.ndarray:
    """Restores, from the rotations, the axes of a light or a camera that a scale of zero has wiped out."""
    if np.cross(world[:3, 1], world[:3, 2]).any():
        return world
    omissions.repaired(1, "lights or cameras have a scale of zero, which is ignored", f"nodes[{index}]")
    parents = {child: parent for parent, node in enumerate(nodes) for child in node.children}
    turned = np.eye(4)
    for _ in nodes:
        scale = tuple(factor or 1 for factor in nodes[index].scale)
        local = _local_matrix(nodes[index].model_copy(update={"scale": scale})).copy()
        for axis in np.flatnonzero(~local[:3, :3].any(axis=0)):
            local[:3, axis] = np.cross(local[:3, (axis + 1) % 3], local[:3, (axis + 2) % 3])
        turned = local @ turned if np.linalg.det(local) else turned
        if (index := parents.get(index, -1)) < 0:
            break
    turned[:, 3] = world[:, 3]
    return turned


def instance_matrices(container: Container, node: schema.Node, place: str) -> np.ndarray:
    """Returns the matrices of EXT_mesh_gpu_instancing, which apply before the node's own."""
    attributes = node.extensions.instancing.attributes if node.extensions.instancing else {}
    for name in sorted(attributes.keys() - _INSTANCE_DEFAULTS.keys()):
        omissions.add(f"the instance attribute {name} is ignored", place)
    given = {
        name: read_floats(container, attributes[name], f"VEC{len(default)}")
        for name, default in _INSTANCE_DEFAULTS.items()
        if name in attributes
    }
    if not given:
        return _UNMOVED[None]
    counts = sorted({len(rows) for rows in given.values()})
    if len(counts) > 1 or counts[0] > MAX_INSTANCES:
        raise InputError(f"instance attributes should have one count, up to {MAX_INSTANCES}, got {counts}")
    steps = [given.get(name, [default] * counts[0]) for name, default in _INSTANCE_DEFAULTS.items()]
    return _composed(*(np.array(rows, np.float64) for rows in steps))


def _roots(container: Container, wanted: int | str | None) -> Sequence[int]:
    document = container.document
    if wanted is not None:
        return document.scenes[chosen_index(wanted, document.scenes, "scene")].nodes
    if not document.scenes:
        omissions.add("the file has no scene; all of its root nodes are shown")
        children = {child for node in document.nodes for child in node.children}
        return [index for index in range(len(document.nodes)) if index not in children]
    if len(document.scenes) > 1:
        omissions.add(f"of {len(document.scenes)} scenes, only scenes[{document.scene}] is shown")
    with element(document.scenes, "scenes", document.scene) as scene:
        return scene.nodes


def _steps_of(nodes: Sequence[schema.Node]) -> np.ndarray | None:
    """Composes all nodes' TRS at once. Returns None if one has a fault, which counts only if that node is shown."""
    try:
        return _composed_nodes(nodes) if nodes else None
    except InputError:
        return None


def _composed_nodes(nodes: Sequence[schema.Node]) -> np.ndarray:
    return _composed(*map(np.array, zip(*((n.translation, n.rotation, n.scale) for n in nodes), strict=True)))


def _local_matrix(node: schema.Node, steps: np.ndarray | None = None) -> np.ndarray:
    steps = _composed_nodes([node])[0] if steps is None else steps
    if node.matrix is None:
        return steps
    if not (steps == _UNMOVED).all():
        raise InputError("has both a matrix and a translation, rotation or scale")
    with located("matrix"):
        return _checked(np.reshape(node.matrix, (4, 4)).T)


def _checked(matrix: np.ndarray) -> np.ndarray:
    try:
        return affine_matrix(matrix)
    except ValueError as error:
        raise InputError(f"the transform is not usable: {error}") from None


def _composed(translations: np.ndarray, quaternions: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Returns translation times rotation times scale for each row. SciPy's rotations would slow every load."""
    lengths = np.linalg.norm(quaternions, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise InputError("rotation: should be a unit quaternion")
    x, y, z, w = (quaternions / lengths).T
    rotations = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]
    matrices = np.tile(np.eye(4), (len(x), 1, 1))
    matrices[:, :3, :3] = np.transpose(rotations, (2, 0, 1)) * scales[:, None, :]
    matrices[:, :3, 3] = translations
    return matrices
