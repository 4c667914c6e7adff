"""Reads a glTF file as a `Scene`."""

from pathlib import Path

import numpy as np

from pathtracer.analysis.defaults import kept_dark
from pathtracer.errors import InputError, located
from pathtracer.formats.gltf import schema
from pathtracer.formats.gltf.animation import playing_channels, posed_nodes
from pathtracer.formats.gltf.cameras import read_camera
from pathtracer.formats.gltf.container import Container, element
from pathtracer.formats.gltf.lights import holds_lights, read_light
from pathtracer.formats.gltf.meshes import Meshes, has_surface
from pathtracer.formats.gltf.nodes import hidden_nodes, instance_matrices, placed_nodes, with_direction
from pathtracer.formats.gltf.player import Player, animations_of
from pathtracer.formats.gltf.skins import joint_matrices
from pathtracer.formats.selection import Selection, chosen_index
from pathtracer.scene.scene import Object, Scene


@np.errstate(over="ignore", invalid="ignore")  # A transform that overflows is refused where it is used.
def read_gltf(path: Path, selection: Selection) -> Scene:
    container = Container(path)
    variants = container.document.extensions.variants.variants
    nodes = posed_nodes(container, playing_channels(container, selection), selection.time or 0)
    variant = None if selection.variant is None else chosen_index(selection.variant, variants, "variant")
    meshes = Meshes(container, variant)
    worlds = dict(placed_nodes(container, nodes, selection.gltf_scene))
    hidden = hidden_nodes(nodes, worlds)
    player = Player(container, selection, meshes, worlds)
    instances: list[list[Object]] = []  # Each instance of a node has its parts, or none if it is hidden.
    lights = []
    cameras = {}
    for index, world in worlds.items():
        node = nodes[index]
        with located(f"nodes[{index}]"):
            if index not in hidden:
                instances += _instances(container, meshes, player, node, index, worlds)
            elif container.document.animations:
                instances += [[]] * _count(container, node)
            if node.extensions.light or node.camera is not None:
                world = with_direction(nodes, index, world)
            if node.extensions.light and index not in hidden:
                light = read_light(container, node.extensions.light.light, world, node.name)
                lights.append(light.replace(motion=player.mover(index)))
            if node.camera is not None:
                camera = read_camera(container, node.camera, world, node.name)
                cameras[node.camera, index] = camera.replace(motion=player.mover(index))
    player.finish()
    objects = [item for parts in instances for item in parts]
    if container.document.animations and not all(instances):  # An instance that is hidden now keeps its id.
        objects = [item.replace(id=number) for number, parts in enumerate(instances, 1) for item in parts]
    if not objects and meshes.has_points_or_lines:
        raise InputError("holds only points or lines, which have no surface to render")
    if not (objects or lights or cameras or hidden):
        raise InputError("its scene holds no triangles, lights or cameras")
    in_file_order = [cameras[key] for key in sorted(cameras)]
    animations = animations_of(container)
    scene = Scene(objects, lights=lights, cameras=in_file_order, animations=animations)
    return kept_dark(scene) if holds_lights(container, worlds, variant) else scene


def _count(container: Container, node: schema.Node) -> int:
    """Counts the instances that the node would give if it were not hidden."""
    if node.mesh is None:
        return 0
    with element(container.document.meshes, "meshes", node.mesh) as mesh:
        return any(map(has_surface, mesh.primitives)) * len(instance_matrices(container, node, ""))


def _instances(
    container: Container,
    meshes: Meshes,
    player: Player,
    node: schema.Node,
    index: int,
    worlds: dict[int, np.ndarray],
) -> list[list[Object]]:
    """Returns the parts of each instance of the node. One with a scale of zero is hidden, and has none."""
    if node.mesh is None:
        return []
    place = f"nodes[{index}]"
    joints = None if node.skin is None else joint_matrices(container, node.skin, worlds)
    world = worlds[index] if joints is None else np.eye(4)  # The joints alone place a skinned mesh.
    parts = meshes.parts(node.mesh, node.weights, joints)
    name = node.name or container.document.meshes[node.mesh].name
    movers = [player.mover(index, part, mesh) for part, (mesh, _) in enumerate(parts)]
    return [
        [
            Object(mesh, material, matrix, name=name, motion=movers[part], part=part if parts[1:] else None)
            for part, (mesh, material) in enumerate(parts)
            if matrix[:3, :3].any()
        ]
        for matrix in world @ instance_matrices(container, node, place)
        if parts
    ]
