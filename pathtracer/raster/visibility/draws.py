"""The objects that one view draws, each with its model-view-projection transform.

Clip space is (x, y, z): z is the depth along the camera's axis, and x / w and y / w are pixels to the right of
and below the image's centre. w is z in perspective, and 1 in an orthographic view.
"""

from typing import Any, NamedTuple

import numpy as np

from pathtracer.compute.arrays import upload
from pathtracer.compute.records import words_of
from pathtracer.errors import InputError
from pathtracer.packed.features import Features
from pathtracer.packed.layout import HIDDEN, SHADOWLESS
from pathtracer.packed.pack import Surfaces
from pathtracer.raster.visibility.culling import ObjectTree
from pathtracer.scene.transform import transform_points

# Triangles are numbered through all draws. Each draw starts a new chunk, which makes it quick to look up.
CHUNK_BITS = 5
_MANY_OBJECTS = 4096  # Fewer objects are quicker to test one by one than through a tree.
_MAX_IDS = 2**31 - 2**24
DRAW = np.dtype(
    [
        ("object", "i4"),
        ("first_id", "i4"),
        ("count", "i4"),
        ("triangles", "i4"),
        ("positions", "i4"),
        # This is 1 if the front is counter-clockwise, -1 if it is clockwise, and 0 if backs are not culled.
        ("front", "i4"),
        # These are the object's `twins`, and the `front` of those triangles, whose backs are always culled.
        ("twins", "i4"),
        ("twins_front", "i4"),
        ("to_clip", "f4", (4, 3)),  # The matrix is stored by columns.
    ]
)


class PackedSurfaces(NamedTuple):
    """The arguments of `SurfacesView`. The arrays are on the device."""

    features: Features
    heap: Any
    texels: Any


class DrawList(NamedTuple):
    viewport: Any
    arrays: tuple[Any, Any, Any]  # These are the `chunks`, the `draws` and the `viewport` of `DrawView`.
    ids: int
    objects: np.ndarray  # This has the index of each chunk's object.


class Models:
    """Adds the meshes' positions to the surfaces' heap, and knows where each object is."""

    def __init__(self, surfaces: Surfaces) -> None:
        meshes, objects = surfaces.meshes, surfaces.objects
        self._meshes, self._transforms, self.addresses = meshes, surfaces.transforms, surfaces.addresses
        distinct = {id(mesh): mesh for mesh in meshes.values}
        packed = {key: _add_positions(surfaces, mesh.positions) for key, mesh in distinct.items()}
        objects["positions"] = meshes.map(lambda mesh: packed[id(mesh)][0], np.int32)
        boxes = meshes.map(lambda mesh: packed[id(mesh)][1], float).reshape(-1, 3, 3)
        shift, self._centres, self._halves = boxes.transpose(1, 0, 2)
        self._linear = surfaces.transforms[:, :3, :3]
        self._translation = surfaces.transforms[:, :3, 3] + np.einsum("nij,nj->ni", self._linear, shift)
        objects["translation"] = self._translation

        self._draws = np.zeros(len(meshes), DRAW)
        self._draws["object"] = surfaces.addresses
        self._draws["count"] = surfaces.triangle_counts
        self._draws["triangles"], self._draws["positions"] = objects["triangles"], objects["positions"]
        self.fronts = objects["handedness"].astype(np.int32) * surfaces.materials.map(
            lambda each: each.cull_backfaces, bool
        )
        self._draws["twins"], self._draws["twins_front"] = objects["twins"], objects["handedness"]
        self.is_shown, self.casts_shadows = ((objects["flags"] & flag) == 0 for flag in (HIDDEN, SHADOWLESS))
        self.is_flat = (self._halves == 0).any(axis=1)
        self._tree = ObjectTree(*self.reach(np.eye(3))) if len(meshes) >= _MANY_OBJECTS else None

    def reach(self, axes: np.ndarray, objects: Any = np.s_[:]) -> tuple[np.ndarray, np.ndarray]:
        """Gives the least and the greatest coordinate of each object's box along each of the `axes`."""
        turned = axes @ self._linear[objects]
        centres = (
            np.einsum("naj,nj->na", turned, self._centres[objects]) + self._translation[objects] @ axes.T
        )
        halves = np.einsum("naj,nj->na", np.abs(turned), self._halves[objects])
        return centres - halves, centres + halves

    def without_floor(self, sizes: np.ndarray) -> np.ndarray:
        """Marks every object but the flat one that has the greatest of those sizes."""
        return ~self.is_flat | (np.arange(len(sizes)) != np.argmax(np.where(self.is_flat, sizes, -1)))

    def corners(self, index: int) -> np.ndarray:
        """Gives one object's triangles, relative to the scene's origin, with shape (triangles, 3, 3)."""
        mesh = self._meshes[index]
        return transform_points(self._transforms[index], mesh.positions)[mesh.triangles]

    def shrunk(self, heap: np.ndarray, distance: float) -> np.ndarray:
        """Gives a copy of the heap with the vertices moved inward. A shared mesh moves so far in its last object."""
        heap = heap.copy()
        for address, index in dict(
            zip(self._draws["positions"], range(len(self._draws)), strict=True)
        ).items():
            if (normals := self._meshes[index].normals) is not None:
                step = distance * np.sqrt(3) / np.linalg.norm(self._linear[index])
                heap[address : address + normals.size].view(np.float32)[:] -= step * normals.ravel()
        return heap

    def distances(self, position: np.ndarray) -> np.ndarray:
        """Gives the distance from `position` to the centre of each object's box."""
        return np.linalg.norm(np.mean(self.reach(np.eye(3)), axis=0) - position, axis=1)

    def draw_list(
        self,
        viewport: Any,
        wanted: np.ndarray | bool = True,
        cull_backs: bool = True,
        from_light: bool = False,
    ) -> DrawList:
        """Lists those of the `wanted` objects that may show in the viewport."""
        allowed = wanted & (
            self.casts_shadows if from_light else self.is_shown | bool(viewport["is_mirrored"])
        )
        camera = viewport["camera"]
        eye = camera["position"].astype(np.float64)
        view = view_matrix(camera)
        planes = _frustum(viewport)
        normals = planes[:, :3] @ view
        heights = normals @ eye - planes[:, 3]
        chosen = np.arange(len(self._draws)) if self._tree is None else self._tree.within(normals, heights)
        low, high = self.reach(normals, chosen)
        slack = 1e-5 * (np.abs(low) + np.abs(high))  # This allows for the kernels' rounding.
        chosen = chosen[allowed[chosen] & (high + slack >= heights).all(axis=1)]

        draws = self._draws[chosen]
        draws["to_clip"][:, :3] = (view @ self._linear[chosen]).transpose(0, 2, 1)
        draws["to_clip"][:, 3] = (self._translation[chosen] - eye) @ view.T
        draws["front"] = self.fronts[chosen] * cull_backs
        if viewport["is_mirrored"]:
            draws["front"] *= -1
            draws["twins_front"] *= -1
        chunks = -(-draws["count"].astype(np.int64) >> CHUNK_BITS)
        ids = int(chunks.sum()) << CHUNK_BITS
        if ids > _MAX_IDS:
            raise InputError(f"{ids:,} triangles are in one view; the rasterizer's limit is {_MAX_IDS:,}")
        draws["first_id"] = (np.cumsum(chunks) - chunks) << CHUNK_BITS
        draw_of_chunk = np.repeat(np.arange(len(draws), dtype=np.int32), chunks)
        arrays = upload(draw_of_chunk), upload(words_of(draws)), words_of(viewport)
        return DrawList(viewport, arrays, ids, chosen[draw_of_chunk])


def view_matrix(camera: Any) -> np.ndarray:
    """Gives the matrix that takes a point's offset from a CAMERA record's position to clip space."""
    scale = 1 / np.float64(camera["pixel_size"])
    return camera["axes"] * np.array([[scale / camera["pixel_aspect"]], [-scale], [1]])


def _add_positions(surfaces: Surfaces, positions: np.ndarray) -> tuple[int, np.ndarray]:
    """Adds them to the heap. Returns their address, and three rows: a shift, their box's centre and its half size.

    The shift is taken off the positions of a mesh that is far from its origin, which float32 would otherwise blur.
    """
    low, high = np.array([(axis.min(), axis.max()) for axis in positions.T], np.float64).T
    centre, half = (low + high) / 2, (high - low) / 2
    shift = np.where(np.abs(centre) > 2 * half.max(), centre, 0)
    stored = (positions - shift if shift.any() else positions).astype(np.float32, copy=False)
    return surfaces.heap.add(stored), np.array([shift, centre - shift, half])


def _frustum(viewport: Any) -> np.ndarray:
    """Gives six planes in clip space, which are positive inside. The sides lie a pixel outside the window."""
    camera = viewport["camera"]
    x, y, z, one = np.eye(4)
    w = one if camera["orthographic"] else z
    left, top = viewport["corner"] - camera["centre"] - 1
    width, height = viewport["extent"] + 2
    sides = [x - left * w, (left + width) * w - x, y - top * w, (top + height) * w - y]
    return np.array([*sides, z - camera["near"] * one, camera["far"] * one - z])
