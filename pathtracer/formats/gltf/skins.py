"""Poses meshes by linear blend skinning."""

import itertools

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats.gltf.accessors import read_floats
from pathtracer.formats.gltf.container import Container, element
from pathtracer.formats.gltf.vertices import Vertices
from pathtracer.scene.mesh import Mesh


def joint_matrices(container: Container, index: int, worlds: dict[int, np.ndarray]) -> np.ndarray:
    """Returns the matrix from the mesh's space to the world for each joint of a skin."""
    with element(container.document.skins, "skins", index) as skin:
        if missing := [joint for joint in skin.joints if joint not in worlds]:
            raise InputError(f"its joint nodes[{missing[0]}] is not in the scene")
        matrices = np.array([worlds[joint] for joint in skin.joints])
        if skin.inverse_bind_matrices is None:
            return matrices
        inverses = read_floats(container, skin.inverse_bind_matrices, "MAT4").reshape(-1, 4, 4)
        if len(inverses) < len(matrices):
            raise InputError(f"has {len(inverses)} inverse bind matrices for {len(matrices)} joints")
        return matrices @ inverses[: len(matrices)].transpose(0, 2, 1)


def skinned(mesh: Mesh, vertices: Vertices, joints: np.ndarray) -> Mesh:
    """Returns the mesh in world space. Joints that mirror it leave its front outward, as a node's transform does."""
    blended = _blended(vertices, joints, len(mesh.positions))
    linear = blended[:, :, :3]
    cofactors = np.cross(linear[:, [1, 2, 0]], linear[:, [2, 0, 1]])
    side = -1 if np.sign((linear[:, 0] * cofactors[:, 0]).sum(axis=1)).sum() < 0 else 1
    changes = {
        "positions": _times(linear, mesh.positions) + blended[:, :, 3],
        "triangles": mesh.triangles[:, ::side],
    }
    if mesh.normals is not None:
        changes["normals"] = _unit(side * _times(cofactors, mesh.normals))
    if mesh.tangents is not None:
        changes["tangents"] = np.column_stack(
            [_unit(_times(linear, mesh.tangents[:, :3])), side * mesh.tangents[:, 3]]
        )
    return mesh.replace(**changes)


def _blended(vertices: Vertices, joints: np.ndarray, count: int) -> np.ndarray:
    """Returns a 3x4 matrix for each vertex. The weights are normalised, since quantised ones seldom sum to 1."""
    blended, total = np.zeros((count, 3, 4)), np.zeros(count)
    for number in itertools.count():
        if number and f"JOINTS_{number}" not in vertices.primitive.attributes:
            break
        chosen = vertices.attribute(f"JOINTS_{number}", "VEC4").astype(np.int64)
        weights = vertices.attribute(f"WEIGHTS_{number}", "VEC4", fractions=True)
        if not len(chosen) == len(weights) == count:
            raise InputError(
                f"JOINTS_{number} and WEIGHTS_{number} should have a row for each of {count} vertices"
            )
        chosen[weights == 0] = 0
        if not 0 <= chosen.min() <= chosen.max() < len(joints):
            raise InputError(f"JOINTS_{number} names a joint that the skin, which has {len(joints)}, lacks")
        for joint, weight in zip(chosen.T, weights.T, strict=True):
            blended += weight[:, None, None] * joints[joint, :3]
            total += weight
    if not (total > 0).all():
        raise InputError(f"vertex {int(np.argmin(total))} has no weight on any joint")
    return blended / total[:, None, None]


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("nij,nj->ni", matrices, vectors)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
