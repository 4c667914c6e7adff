"""A glTF file as a `Scene`."""

from pathlib import Path

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats.gltf import schema
from pathtracer.formats.gltf.animation import posed_nodes
from pathtracer.formats.gltf.cameras import read_camera
from pathtracer.formats.gltf.container import Container
from pathtracer.formats.gltf.lights import read_light
from pathtracer.formats.gltf.meshes import Meshes
from pathtracer.formats.gltf.nodes import hidden_nodes, instance_matrices, placed_nodes, with_direction
from pathtracer.formats.gltf.skins import joint_matrices
from pathtracer.formats.selection import Selection, chosen_index
from pathtracer.scene.scene import Object, Scene


@np.errstate(over="ignore", invalid="ignore")  # a transform that overflows is refused where it is used
def read_gltf(path: Path, selection: Selection) -> Scene:
    container = Container(path)
    variants = container.document.extensions.variants.variants
    nodes = posed_nodes(container, selection)
    variant = None if selection.variant is None else chosen_index(selection.variant, variants, "variant")
    meshes = Meshes(container, variant)
    worlds = dict(placed_nodes(container, nodes, selection.gltf_scene))
    hidden = hidden_nodes(nodes, worlds)
    objects = []
    lights = []
    cameras = {}
    for index, world in worlds.items():
        node = nodes[index]
        with located(f"nodes[{index}]"):
            if index not in hidden:
                objects += _objects(container, meshes, node, index, worlds)
            if node.extensions.light or node.camera is not None:
                world = with_direction(container, nodes, index, world)
            if node.extensions.light and index not in hidden:
                lights.append(read_light(container, node.extensions.light.light, world, node.name))
            if node.camera is not None:
                cameras[node.camera, index] = read_camera(container, node.camera, world, node.name)
    if not objects and meshes.has_points_or_lines:
        raise InputError("holds only points or lines, which have no surface to render")
    if not (objects or lights or cameras or hidden):
        raise InputError("its scene holds no triangles, lights or cameras")
    in_file_order = [cameras[key] for key in sorted(cameras)]
    return Scene(objects, lights=lights, cameras=in_file_order, warnings=container.omissions.messages())


def _objects(
    container: Container, meshes: Meshes, node: schema.Node, index: int, worlds: dict[int, np.ndarray]
) -> list[Object]:
    if node.mesh is None:
        return []
    place = f"nodes[{index}]"
    joints = None if node.skin is None else joint_matrices(container, node.skin, worlds)
    world = worlds[index] if joints is None else np.eye(4)  # the joints alone place a skinned mesh
    parts = meshes.parts(node.mesh, node.weights, joints)
    name = node.name or container.document.meshes[node.mesh].name
    return [
        Object(mesh, material, transform=matrix, name=name)
        for matrix in world @ instance_matrices(container, node, place)
        if matrix[:3, :3].any()  # a scale of zero is how glTF hides a node
        for mesh, material in parts
    ]
