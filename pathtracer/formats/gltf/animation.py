"""The nodes as the animations leave them at one time (glTF 2.0, Appendix C)."""

import re

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats.gltf import schema
from pathtracer.formats.gltf.accessors import read_floats
from pathtracer.formats.gltf.container import Container, element
from pathtracer.formats.selection import Selection, chosen_index

_TYPES = {"translation": "VEC3", "rotation": "VEC4", "scale": "VEC3", "weights": "SCALAR"}
_ANY_TYPE = ("SCALAR", "VEC2", "VEC3", "VEC4")


def posed_nodes(container: Container, selection: Selection, only_nodes: bool = False) -> list[schema.Node]:
    """What else KHR_animation_pointer moves is changed in the container's document, unless `only_nodes`."""
    moves, others = {}, {}
    for index in _playing(container, selection):
        with element(container.document.animations, "animations", index) as animation:
            for channel in animation.channels:
                node, path = _target(channel.target)
                if not (path.startswith("/") if node is None else path in _TYPES):
                    container.omissions.add(
                        f"a channel that moves '{path}' is ignored", f"animations[{index}]"
                    )
                    continue
                with element(animation.samplers, "samplers", channel.sampler) as keyframes:
                    value = _value_at(container, keyframes, path, selection.time or 0).tolist()
                if node is None:
                    others[path] = (
                        bool(value[0]) if path.endswith("/visible") else value if value[1:] else value[0]
                    )
                else:
                    with element(container.document.nodes, "nodes", node):
                        moves[node, path] = tuple(value)
    if others and not only_nodes:
        container.revise(others)
    nodes = list(container.document.nodes)
    for (node, path), value in moves.items():
        nodes[node] = nodes[node].model_copy(update={path: value})
    return nodes


def animated_paths(container: Container, selection: Selection) -> set[tuple[int, str]]:
    """Each node that moves, with what moves of it."""
    animations = container.document.animations
    targets = (
        _target(c.target) for index in _playing(container, selection) for c in animations[index].channels
    )
    return {(node, path) for node, path in targets if node is not None and path in _TYPES}


def _target(target: schema.ChannelTarget) -> tuple[int | None, str]:
    """A node and what moves of it; or else no node, and a JSON pointer."""
    if target.path != "pointer" or target.extensions.pointer is None:
        return target.node, target.path
    pointer = target.extensions.pointer.pointer
    of_node = re.fullmatch(rf"/nodes/(\d{{1,9}})/({'|'.join(_TYPES)})", pointer)
    return (int(of_node[1]), of_node[2]) if of_node else (None, pointer)


def _playing(container: Container, selection: Selection) -> list[int]:
    """The one that is named; or else, given a time, each that moves nothing that an earlier one moves."""
    animations = container.document.animations
    if selection.animation is not None:
        return [chosen_index(selection.animation, animations, "animation")]
    if selection.time is None:
        return []
    if not animations:
        container.omissions.add("the file has no animation, so the time changes nothing")
    playing: list[int] = []
    moved: set[tuple[int | None, str]] = set()
    for index, animation in enumerate(animations):
        targets = {_target(channel.target) for channel in animation.channels}
        if targets & moved:
            message = "an animation that moves what an earlier one moves is not played; name it to choose it"
            container.omissions.add(message, animation.name or f"animations[{index}]")
        else:
            playing.append(index)
            moved |= targets
    return playing


def _value_at(container: Container, keyframes: schema.Keyframes, path: str, time: float) -> np.ndarray:
    times = read_floats(container, keyframes.input, "SCALAR")[:, 0].astype(np.float64)
    values = read_floats(
        container, keyframes.output, *([_TYPES[path]] if path in _TYPES else _ANY_TYPE)
    ).astype(np.float64)
    parts = 3 if keyframes.interpolation == "CUBICSPLINE" else 1  # the tangent in, the value, the tangent out
    rows, rest = divmod(len(values), parts * len(times))
    if rest or (rows != 1 and not path.endswith("weights")):
        raise InputError(f"has {len(values)} values for {len(times)} times")
    if (np.diff(times) < 0).any():
        raise InputError("its times do not increase")
    keys = values.reshape(len(times), parts, -1)
    time = float(np.float32(np.clip(time, times[0], times[-1])))  # so that 0.1 is at a key stored as 0.1
    key = int(np.searchsorted(times, time, "right")) - 1
    if key == len(times) - 1 or keyframes.interpolation == "STEP":
        return keys[key, parts // 2]
    span = times[key + 1] - times[key]
    t = (time - times[key]) / span
    before = keys[key]
    after = keys[key + 1]
    if parts == 3:
        ease = t * t * (3 - 2 * t)
        return (
            before[1]
            + ease * (after[1] - before[1])
            + span * t * (1 - t) * ((1 - t) * before[2] - t * after[0])
        )
    return _slerp(before[0], after[0], t) if path == "rotation" else before[0] + t * (after[0] - before[0])


def _slerp(start: np.ndarray, end: np.ndarray, t: float) -> np.ndarray:
    """By the shorter way. The result is normalised where it is used."""
    cosine = start @ end / max(np.linalg.norm(start) * np.linalg.norm(end), 1e-300)
    half_turns = np.arccos(min(abs(cosine), 1)) / np.pi
    return (1 - t) * np.sinc((1 - t) * half_turns) * start + np.copysign(
        t * np.sinc(t * half_turns), cosine
    ) * end
