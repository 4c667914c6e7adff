"""Turns procedural textures into the steps that `pattern` runs, and packs the meshes' own coordinates for them.

Every matrix is composed here in float64, and the whole cells are taken out of its offset. So a pattern is as sharp far
from the origin as near it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pathtracer.compute.records import Heap
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import Mesh, rest_of
from pathtracer.scene.operations import OPERATIONS
from pathtracer.scene.patterns import (
    MAX_DEPTH,
    Arithmetic,
    Cells,
    Checker,
    Coordinates,
    MixTexture,
    Noise,
    Pattern,
    Ramp,
    Triplanar,
)
from pathtracer.scene.texture import Texture
from pathtracer.scene.transform import transform
from pathtracer.util.distinct import map_distinct

# A step sets one slot of a stack. NOISE adds an octave to its slot, RAMP maps it, and MIX blends it with the next slot
# by the one after that. ARITHMETIC joins it with the next. The kinds from SHARE on have a MAPPING.
CONSTANT, MIX, RAMP, ARITHMETIC, SHARE, IMAGE, CHECKER, NOISE, CELLS, LINEAR, RADIAL = range(11)
SLOTS = 2 * MAX_DEPTH + 1
POSITION, NORMAL = -1, -2  # These stand in for a set of texture coordinates, and are in object space.
# A point maps to `columns` times (point, 1), plus the whole numbers `cell`.
MAPPING = np.dtype([("columns", "f4", (4, 3)), ("cell", "i4", 3)])
STOP = np.dtype([("position", "f4"), ("color", "f4", 3)])
STEP = np.dtype(
    [
        ("kind", "i4"),
        ("slot", "i4"),
        ("source", "i4"),  # This is the set of texture coordinates to map, or POSITION or NORMAL.
        ("mapping", "i4"),  # The MAPPING after this one serves where the normal points away from `facing`.
        ("facing", "f4", 3),
        ("color", "f4", 3),  # ARITHMETIC multiplies its result by this, and adds `offset`.
        ("offset", "f4", 3),
        # This is an octave's amplitude, a projection's sharpness, the jitter of cells, or 1 for a smooth ramp.
        ("number", "f4"),
        # These are an image's TEXTURE, or a ramp's STOPs. A SHARE is that of the last of `count` axes among them.
        # For NOISE and CELLS they are the component or the rank, and 1 in a plane. ARITHMETIC has its code in `count`.
        ("address", "i4"),
        ("count", "i4"),
    ]
)
Centre = tuple[float, ...]
ORIGIN: Centre = (0.0, 0.0, 0.0)
# Cubes move back by this fraction of their side, so that a face on their border has one colour.
_NUDGE = 1e-4
_SEED_STRIDES = np.array(
    [0x2545F491, 0x4F6CDD1D, 0x1B873593], np.int64
)  # A seed moves noise by so many cells.
_SIZES_TO_A_CENTRE = 16
# For each axis, these are the directions of u and v on the side that faces along it, and on the side that faces away.
_PLANES = [
    [[(0, 0, -1), (0, -1, 0)], [(0, 0, 1), (0, -1, 0)]],
    [[(1, 0, 0), (0, 0, 1)], [(1, 0, 0), (0, 0, -1)]],
    [[(1, 0, 0), (0, -1, 0)], [(-1, 0, 0), (0, -1, 0)]],
]


class _Coordinates(NamedTuple):
    """`matrices` is (sides, 4, 4), and maps the `source`. Only a projection has two sides, and a `facing`."""

    source: int
    matrices: np.ndarray
    facing: Any = 0

    def mapped(self, matrix: np.ndarray) -> "_Coordinates":
        return self._replace(matrices=matrix @ self.matrices)


class _Context(NamedTuple):
    """Within a `projection`, that takes the place of texture coordinates."""

    slot: int
    gives_color: bool
    projection: _Coordinates | None = None

    def above(self, slots: int, **changes: Any) -> "_Context":
        return self._replace(slot=self.slot + slots, **changes)


class Program:
    """Makes the STEP records of one pattern, for meshes whose packed positions are relative to `centre`.

    `add_image` packs an image, given whether it gives a colour, and returns the addresses of the TEXTUREs to look up.
    """

    def __init__(self, heap: Heap, add_image: Callable[[Texture, bool], list[int]], centre: Centre) -> None:
        self._heap, self._add_image = heap, add_image
        self._object = _Coordinates(POSITION, np.eye(4)[None])
        self._object.matrices[0, :3, 3] = centre
        self._steps: list[np.ndarray] = []

    def steps(self, pattern: Pattern, gives_color: bool) -> np.ndarray:
        self._add(pattern, _Context(0, gives_color))
        return np.array(self._steps, STEP)

    def _add(self, value: Any, context: _Context) -> None:
        """Adds the steps that leave the value in the context's slot. They change no slot below it."""
        if isinstance(value, Texture):
            self._image(value, context)
        elif isinstance(value, Ramp):
            self._ramp(value, context)
        elif isinstance(value, Triplanar):
            self._triplanar(value, context)
        elif isinstance(value, Coordinates):
            matrix = np.vstack([value.matrix, (0, 0, 0, 1)])
            self._step(LINEAR, context, **self._mapping(self._coordinates(value, context).mapped(matrix)))
        elif isinstance(value, Cells):
            rank = -1 if value.solid else value.rank
            self._step(CELLS, context, number=value.jitter, address=rank, **self._lattice(value, context))
        elif isinstance(value, Arithmetic):
            self._add(value.first, context)
            self._add(value.second, context.above(1))
            code = OPERATIONS.index(value.operation)
            self._step(ARITHMETIC, context, count=code, color=value.scale, offset=value.offset)
        elif isinstance(value, Checker | Noise | MixTexture):
            self._add(value.color0, context)
            self._add(value.color1, context.above(1))
            self._weight(value, context.above(2, gives_color=False))
            self._step(MIX, context)
        else:
            self._step(CONSTANT, context, color=value)

    def _weight(self, pattern: Checker | Noise | MixTexture, context: _Context) -> None:
        if isinstance(pattern, MixTexture):
            self._add(pattern.amount, context)
            return
        if isinstance(pattern, Checker):
            cells = self._coordinates(pattern, context).mapped(pattern.to_cells)
            nudge = transform(translate=[_NUDGE * (pattern.space == "object")] * 3)
            self._step(CHECKER, context, **self._mapping(cells.mapped(nudge), period=1))
            return
        self._add(0.5, context)
        for octave, amplitude in enumerate(pattern.amplitudes):
            lattice = self._lattice(pattern, context, pattern.lacunarity**octave)
            self._step(NOISE, context, number=amplitude / 2, address=pattern.component, **lattice)

    def _lattice(self, pattern: Noise | Cells, context: _Context, frequency: float = 1) -> dict[str, Any]:
        """Returns a step's fields for the cells of a noise."""
        axes = np.arange(3) < pattern.dimensions
        cells = (
            self._coordinates(pattern, context)
            .mapped(pattern.to_cells)
            .mapped(np.diag([*frequency * axes, 1]))
        )
        return self._mapping(cells, period=1, shift=pattern.seed * _SEED_STRIDES * axes) | {
            "count": not axes[2]
        }

    def _image(self, texture: Texture, context: _Context) -> None:
        matrix = np.diag([0.0, 0, 0, 1])
        matrix[:2, [0, 1, 3]] = texture.uv_transform
        periods = [0 if mode == "clamp" else 2 for mode in (*texture.wrap, "clamp")]
        mapping = self._mapping(self._coordinates(texture, context).mapped(matrix), periods)
        plain = texture.model_copy(update={"uv_transform": np.eye(2, 3)})
        for address in self._add_image(plain, context.gives_color):
            self._step(IMAGE, context, address=address, **mapping)

    def _ramp(self, ramp: Ramp, context: _Context) -> None:
        if ramp.input:
            self._add(ramp.input, context._replace(gives_color=False))
        else:
            line, matrix = np.subtract(ramp.end, ramp.start), np.eye(4)
            matrix[:3, :3] = np.eye(3) / np.linalg.norm(line) if ramp.radial else line / (line @ line)
            matrix[:3, 3] = -matrix[:3, :3] @ ramp.start
            mapping = self._mapping(self._coordinates(ramp, context).mapped(matrix))
            self._step(RADIAL if ramp.radial else LINEAR, context, **mapping)
        stops = np.array(list(zip(*ramp.stops(), strict=True)), STOP)
        is_smooth = ramp.interpolation == "smooth"
        self._step(RAMP, context, address=self._heap.add(stops), count=len(stops), number=is_smooth)

    def _triplanar(self, pattern: Triplanar, context: _Context) -> None:
        turn = np.eye(4)
        turn[:3, :3] = pattern.rotation
        normals = self._mapping(_Coordinates(NORMAL, turn[None]))
        for axis, directions in enumerate(_PLANES):
            planes = np.zeros((2, 4, 4))
            planes[:, :2, :3], planes[:, :, 3] = directions, (0.5, 0.5, 0, 1)
            projection = self._object.mapped(planes @ pattern.to_cells)._replace(facing=turn[axis, :3])
            self._add(pattern.texture, context.above(min(axis, 1), projection=projection))
            if axis:
                self._step(SHARE, context.above(2), count=axis + 1, number=pattern.sharpness, **normals)
                self._step(MIX, context)

    def _coordinates(
        self, texture: Texture | Checker | Noise | Ramp | Coordinates | Cells, context: _Context
    ) -> _Coordinates:
        if not isinstance(texture, Texture) and texture.space == "object":
            return self._object
        return context.projection or _Coordinates(texture.uv_set, np.eye(4)[None])

    def _mapping(self, coordinates: _Coordinates, period: Any = 0, shift: Any = 0) -> dict[str, Any]:
        """Returns a step's fields for those coordinates. Along an axis with a `period`, its multiples go to `cell`."""
        records = np.zeros(len(coordinates.matrices), MAPPING)
        columns = coordinates.matrices[:, :3].transpose(0, 2, 1).copy()
        whole = np.floor(columns[:, 3] / np.maximum(period, 1)) * period
        columns[:, 3] -= whole
        records["columns"] = columns
        records["cell"] = ((whole % 2**32).astype(np.int64) + shift).astype(np.int32)
        return {
            "source": coordinates.source,
            "mapping": self._heap.add(records),
            "facing": coordinates.facing,
        }

    def _step(self, kind: int, context: _Context, **fields: Any) -> None:
        self._steps.append(step := np.zeros((), STEP))
        for name, value in (fields | {"kind": kind, "slot": context.slot}).items():
            step[name] = value


def pack_rest_poses(
    heap: Heap, objects: np.ndarray, meshes: Sequence[Mesh], materials: Sequence[Material]
) -> list[Centre]:
    """Sets the `rest` of each object that has a pattern in object space. Returns what their positions are relative to.

    Objects with the same centre get the same tuple.
    """
    needs = map_distinct(lambda material: material.uses_object_space, materials)
    centres, distinct = [ORIGIN] * len(meshes), {ORIGIN: ORIGIN}
    packed: dict[int, tuple[Centre, tuple[int, int, int]]] = {}
    for index in np.flatnonzero(needs).tolist():
        mesh = meshes[index]
        if id(mesh) not in packed:
            positions, normals = np.hsplit(rest_of(mesh), [3])
            centre = _centre_of(positions)
            packed[id(mesh)] = distinct.setdefault(centre, centre), (
                heap.add(mesh.triangles),
                heap.add((positions - centre).astype(np.float32)),
                heap.add(normals.astype(np.float32)) if normals.size else 0,
            )  # fmt: skip
        centres[index], objects["rest"][index] = packed[id(mesh)]
    return centres


def _centre_of(positions: np.ndarray) -> Centre:
    """Returns the nearest point of a coarse grid, usually the origin, since each costs a copy of a material."""
    low, high = positions.min(axis=0).astype(float), positions.max(axis=0).astype(float)
    spacing = _SIZES_TO_A_CENTRE * 2.0 ** np.frexp((high - low).max())[1]
    return tuple((np.round((low + high) / 2 / spacing) * spacing).tolist())
