"""Groups the objects of a scene into things, and tells their shapes apart."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pathtracer.analysis.digest import array_digest
from pathtracer.analysis.labels import object_ids
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import transform_points


def things_of(scene: Scene) -> dict[int, list[int]]:
    """Maps each id that a camera could see to the indices of its parts."""
    things = defaultdict(list)
    for index, id_ in enumerate(object_ids(scene)):
        if scene.objects[index].is_subject:
            things[id_].append(index)
    return dict(sorted(things.items()))


def geometry_digest(mesh: Mesh) -> bytes:
    """Hashes a mesh's positions and triangles, and none of its other attributes."""
    return array_digest(mesh.positions) + array_digest(mesh.triangles)


def front_triangles(mesh: Mesh, matrix: np.ndarray) -> np.ndarray:
    """Returns the triangles in an order that is counter-clockwise in front once the matrix has moved them."""
    return mesh.triangles[:, ::-1] if np.linalg.det(matrix[:3, :3]) < 0 else mesh.triangles


def world_corners(parts: Sequence[Object]) -> np.ndarray:
    """Returns the (n, 3, 3) corners of all the parts' triangles, counter-clockwise in front."""
    return np.concatenate(
        [
            transform_points(item.transform, item.mesh.positions)[front_triangles(item.mesh, item.transform)]
            for item in parts
        ]
    )
