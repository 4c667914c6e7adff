"""Poses the nodes as the animations leave them at one time (glTF 2.0, Appendix C)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.gltf import schema
from pathtracer.formats.gltf.accessors import read_floats
from pathtracer.formats.gltf.container import LEADS_NOWHERE, Container, element
from pathtracer.formats.selection import Selection, chosen_index

_TYPES = {"translation": "VEC3", "rotation": "VEC4", "scale": "VEC3", "weights": "SCALAR"}
_ANY_TYPE = ("SCALAR", "VEC2", "VEC3", "VEC4")
_OF_NODE = re.compile(rf"/nodes/(\d{{1,9}})/({'|'.join(_TYPES)})(?:/(\d{{1,9}}))?")
_MESH_WEIGHTS = re.compile(r"/meshes/(\d{1,9})/weights(?:/(\d{1,9}))?")


class Target(NamedTuple):
    """Names a node and its animated property, with the index of the `component` if only one number moves.

    Without a node, `path` is a JSON pointer.
    """

    node: int | None
    path: str
    component: int | None = None


class Channel(NamedTuple):
    """`keys` is (times, parts, numbers). A cubic spline has three parts: in-tangent, value and out-tangent."""

    target: Target
    times: np.ndarray
    keys: np.ndarray
    interpolation: str


def playing_channels(container: Container, selection: Selection) -> list[Channel]:
    """Reads and checks the keys of the animations that play."""
    channels = []
    times: dict[int, np.ndarray] = {}  # Most channels share their times.
    for index in _playing(container, selection):
        with element(container.document.animations, "animations", index) as animation:
            for channel in animation.channels:
                node, path, component = target = _target(channel.target)
                if not (path.startswith("/") if node is None else path in _TYPES):
                    omissions.add(f"a channel that moves '{path}' is ignored", f"animations[{index}]")
                    continue
                with element(animation.samplers, "samplers", channel.sampler) as keyframes:
                    if keyframes.input not in times:
                        stored = read_floats(container, keyframes.input, "SCALAR")
                        times[keyframes.input] = stored[:, 0].astype(float)
                    kind = path if component is None else "component"
                    keys = _keys(container, keyframes, kind, times[keyframes.input])
                if node is not None:
                    with element(container.document.nodes, "nodes", node):
                        pass
                channels.append(Channel(target, times[keyframes.input], keys, keyframes.interpolation))
    return channels


def posed_nodes(
    container: Container, channels: list[Channel], time: float, only_nodes: bool = False
) -> list[schema.Node]:
    """Returns the nodes at `time`. Unless `only_nodes`, other animated properties are changed in the document."""
    moves: dict[Target, tuple[float, ...]] = {}
    others: dict[str, Any] = {}
    for (target, *_), value in zip(channels, _values_at(channels, time), strict=True):
        if target.node is not None:
            moves[target] = tuple(value)
        elif _MESH_WEIGHTS.fullmatch(target.path):
            moves = dict.fromkeys(_moved_by(container.document, target), tuple(value)) | moves
        elif target.path.endswith("/visible"):
            others[target.path] = bool(value[0])
        else:
            others[target.path] = value if value[1:] else value[0]
    if others and not only_nodes:
        container.revise(others)
    nodes = list(container.document.nodes)
    for (node, path, component), values in moves.items():
        assert node is not None
        if component is not None:
            whole = _weights(container, nodes[node]) if path == "weights" else getattr(nodes[node], path)
            if component >= len(whole):
                omissions.add(LEADS_NOWHERE, f"/nodes/{node}/{path}/{component}")
                continue
            values = (*whole[:component], values[0], *whole[component + 1 :])
        nodes[node] = nodes[node].model_copy(update={path: values})
    return nodes


def animated_paths(container: Container, selection: Selection) -> Iterator[tuple[int, str, int]]:
    """Yields each animated node, with the property that moves and the accessor of the times of its keys."""
    for index in _playing(container, selection):
        animation = container.document.animations[index]
        for channel in animation.channels:
            for node, path, _ in _moved_by(container.document, _target(channel.target)):
                if node is not None and path in _TYPES and channel.sampler < len(animation.samplers):
                    yield node, path, animation.samplers[channel.sampler].input


def pointers_of(document: schema.Document) -> set[str]:
    """Returns the JSON pointers of all that any animation changes, other than the nodes' transforms and weights."""
    targets = (_target(channel.target) for animation in document.animations for channel in animation.channels)
    return {target.path for target in targets if target.node is None}


def _target(target: schema.ChannelTarget) -> Target:
    if target.path != "pointer" or target.extensions.pointer is None:
        return Target(target.node, target.path)
    pointer = target.extensions.pointer.pointer
    if found := _OF_NODE.fullmatch(pointer):
        return Target(int(found[1]), found[2], int(found[3]) if found[3] else None)
    return Target(None, pointer)


def _moved_by(document: schema.Document, target: Target) -> list[Target]:
    """Returns the target, or for a mesh's weights those of each node that has the mesh and no weights of its own."""
    if not (found := _MESH_WEIGHTS.fullmatch(target.path)):
        return [target]
    return [
        Target(index, "weights", int(found[2]) if found[2] else None)
        for index, node in enumerate(document.nodes)
        if node.mesh == int(found[1]) and not node.weights
    ]


def _weights(container: Container, node: schema.Node) -> tuple[float, ...]:
    """Returns the node's own weights, or else its mesh's, or else a zero for each morph target."""
    if node.weights or node.mesh is None:
        return node.weights
    with element(container.document.meshes, "meshes", node.mesh) as mesh:
        return mesh.weights or (0.0,) * max((len(each.targets) for each in mesh.primitives), default=0)


def _playing(container: Container, selection: Selection) -> list[int]:
    """Returns the animation that is named. Given only a time, returns all that clash with no earlier one."""
    animations = container.document.animations
    if selection.animation is not None:
        return [chosen_index(selection.animation, animations, "animation")]
    if selection.time is None:
        return []
    if not animations:
        omissions.add("the file has no animation, so the time changes nothing")
    playing: list[int] = []
    moved: set[Target] = set()
    touched: set[Target] = set()  # These are moved whole or in part.
    for index, animation in enumerate(animations):
        targets = {_target(channel.target) for channel in animation.channels}
        wholes = {Target(target.node, target.path) for target in targets}
        if (targets | wholes) & moved or targets & touched:
            message = "an animation that moves what an earlier one moves is not played; name it to choose it"
            omissions.add(message, animation.name or f"animations[{index}]")
        else:
            playing.append(index)
            moved |= targets
            touched |= wholes
    return playing


def _keys(container: Container, keyframes: schema.Keyframes, path: str, times: np.ndarray) -> np.ndarray:
    values = read_floats(container, keyframes.output, *([_TYPES[path]] if path in _TYPES else _ANY_TYPE))
    parts = 3 if keyframes.interpolation == "CUBICSPLINE" else 1
    rows, rest = divmod(len(values), parts * len(times))
    if rest or (rows != 1 and not path.endswith("weights")):
        raise InputError(f"has {len(values)} values for {len(times)} times")
    if (times[1:] < times[:-1]).any():
        raise InputError("its times do not increase")
    return values.reshape(len(times), parts, -1)


def _values_at(channels: list[Channel], time: float) -> list[list[float]]:
    """Returns each channel's value. Those with the same times and the same kind of keys are interpolated together."""
    alike = defaultdict(list)
    for index, (target, times, keys, interpolation) in enumerate(channels):
        is_rotation = target.path == "rotation" and target.component is None
        alike[id(times), keys.shape, interpolation, is_rotation].append(index)
    values: dict[int, list[float]] = {}
    for (*_, is_rotation), indices in alike.items():
        rows = _interpolated([channels[index] for index in indices], is_rotation, time)
        values.update(zip(indices, rows.tolist(), strict=True))
    return [values[index] for index in range(len(channels))]


def _interpolated(channels: list[Channel], is_rotation: bool, time: float) -> np.ndarray:
    """Returns a row for each of the channels, which differ only in their targets and the values of their keys."""
    times, interpolation = channels[0].times, channels[0].interpolation
    # The time is rounded as the keys are, so that 0.1 is at a key that was stored as 0.1.
    time = float(np.float32(np.clip(time, times[0], times[-1])))
    key = int(np.searchsorted(times, time, "right")) - 1
    keys = np.array([channel.keys[key : key + 2] for channel in channels], np.float64).transpose(1, 2, 0, 3)
    if key == len(times) - 1 or interpolation == "STEP":
        return keys[0, keys.shape[1] // 2]
    span = times[key + 1] - times[key]
    t = (time - times[key]) / span
    before, after = keys
    if interpolation == "CUBICSPLINE":
        ease = t * t * (3 - 2 * t)
        return (
            before[1]
            + ease * (after[1] - before[1])
            + span * t * (1 - t) * ((1 - t) * before[2] - t * after[0])
        )
    return _slerp(before[0], after[0], t) if is_rotation else before[0] + t * (after[0] - before[0])


def _slerp(start: np.ndarray, end: np.ndarray, t: float) -> np.ndarray:
    """Interpolates rows of quaternions along the shorter arc. The result is normalised where it is used."""
    lengths = np.sqrt(np.vecdot(start, start)) * np.sqrt(np.vecdot(end, end))
    cosine = (np.vecdot(start, end) / np.maximum(lengths, 1e-300))[:, None]
    half_turns = np.arccos(np.minimum(np.abs(cosine), 1)) / np.pi
    end_weight = np.copysign(t * np.sinc(t * half_turns), cosine)
    return (1 - t) * np.sinc((1 - t) * half_turns) * start + end_weight * end
