"""Scatters copies of models on a level surface."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from pathtracer.analysis.copies import plain_objects
from pathtracer.analysis.things import world_corners
from pathtracer.errors import InputError, located, suggestion
from pathtracer.placement.body import Body
from pathtracer.placement.kept import kept_by_geometry
from pathtracer.placement.plan import Level, Polygons
from pathtracer.scene.base import Description, Length
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import unit

Model = Scene | Object | Sequence[Object]
MAX_COPIES = 10**4
_PLACES, _POSES, _ARRANGEMENTS = 25, 8, 10  # So many of each are tried.
_SIDES = 24  # Seen from above, a copy is bounded by a polygon with so many sides.
_ANGLES = np.arange(_SIDES) * (2 * np.pi / _SIDES)
_NORMALS = np.column_stack([np.cos(_ANGLES), np.zeros(_SIDES), np.sin(_ANGLES)])
# Each of these matrices takes the distances of two neighbouring sides to their common corner.
_TO_CORNERS = np.linalg.inv(np.stack([_NORMALS, np.roll(_NORMALS, -1, axis=0)], axis=1)[..., ::2])
_DOWN = np.array([0.0, -1.0, 0.0])
_body_of, _level_of = kept_by_geometry(Body, 4096), kept_by_geometry(Level, 8)
_corners_of = kept_by_geometry(world_corners, 8)

_Count = Annotated[
    int,
    Field(ge=0, le=MAX_COPIES, strict=True),
    BeforeValidator(lambda value: int(value) if isinstance(value, np.integer) else value),
]


class _Request(Description):
    count: _Count = 0
    counts: dict[str, _Count] = Field(default_factory=dict)
    size: Annotated[Length, Field(gt=0)] | None
    area: tuple[tuple[float, float], tuple[float, float]] | None
    gap: Length
    upright: bool


class _Kind(NamedTuple):
    parts: Sequence[Object]
    body: Body
    scale: float
    class_id: int
    class_name: str


def scatter(
    models: Mapping[str, Model],
    on: Model,
    count: int | Mapping[str, int] | None = None,
    *,
    seed: int | np.random.Generator = 0,
    size: float | None = None,
    area: Any = None,
    gap: float = 0,
    upright: bool = False,
    avoid: Model = (),
) -> list[Object]:
    """Return copies of the `models` that rest `on` a level surface in stable poses, and do not touch each other.

    `models` maps the name of each class to a scene, an object or a list of objects. `count` is the number of copies,
    each of a random model, or a number for each name; by default there is one of each. Every copy shares its model's
    meshes and has an `id` of its own. Its `class_id` is the model's, or else the model's place in `models`, from 1.

    `size` scales each model so that its longest side is that long. The copies lie within the `area`
    ((x0, z0), (x1, z1)), and at least `gap` from each other and from the objects to `avoid`. If `upright`, they are
    only turned about the vertical.
    """
    counted = {"counts": count} if isinstance(count, Mapping) else {"count": 0 if count is None else count}
    request = _Request(size=size, area=area, gap=gap, upright=upright, **counted)
    try:
        random = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed: should be a whole number from 0 or a Generator, got {seed!r:.60}") from None
    kinds = _kinds(models, request.size)
    for name in request.counts.keys() - kinds.keys():
        raise InputError(f"count: no model '{name}'; {suggestion(name, kinds)}")
    copies = list(kinds.values())
    if isinstance(count, Mapping):
        copies = [kind for name, kind in kinds.items() for _ in range(request.counts.get(name, 0))]
    elif count is not None:
        copies = [copies[index] for index in random.integers(len(copies), size=request.count)]
    with located("avoid"):
        others = _parts(avoid, may_be_empty=True)
    with located("on"):
        surface = _parts(on)
        level = _level_of(surface)
    matrices = _Arranger(level, others, request, random).arrange(copies)
    first = max(item.id or 0 for item in (*surface, *others)) + 1
    return [
        item.replace(
            transform=matrix @ item.transform,
            id=id_,
            name=f"{kind.class_name} {id_}",
            class_id=kind.class_id,
            class_name=kind.class_name,
        )
        for id_, (kind, matrix) in enumerate(zip(copies, matrices, strict=True), first)
        for item in kind.parts
    ]


def _parts(model: Any, may_be_empty: bool = False) -> Sequence[Object]:
    parts = model.objects if isinstance(model, Scene) else [model] if isinstance(model, Object) else model
    if not isinstance(parts, Sequence) or not all(isinstance(item, Object) for item in parts):
        raise InputError(f"should be a Scene, an Object or a list of objects, got {type(model).__name__}")
    if not (parts or may_be_empty):
        raise InputError("has no objects")
    return plain_objects(dict(enumerate(parts)), "that are given to scatter")


def _kinds(models: Mapping[str, Model], size: float | None) -> dict[str, _Kind]:
    if not (
        isinstance(models, Mapping) and models and all(name and isinstance(name, str) for name in models)
    ):
        raise InputError("models: should be a dict of names and models, such as {'cup': pt.load('cup.glb')}")
    kinds = {}
    for number, (name, model) in enumerate(models.items(), 1):
        with located(f"models['{name}']"):
            body = _body_of(parts := _parts(model))
        class_id = next((item.class_id for item in parts if item.class_id), number)
        kinds[name] = _Kind(parts, body, size / body.size if size else 1, class_id, name)
    return kinds


class _Arranger:
    """Tries random poses and places, and keeps those whose outlines from above meet nothing."""

    def __init__(
        self, level: Level, others: Sequence[Object], request: _Request, random: np.random.Generator
    ) -> None:
        self._level, self._request, self._random = level, request, random
        self._others = Polygons(level.above(_corners_of(others)) if others else np.empty((0, 3, 2)))
        low, high = np.sort(request.area, axis=0) if request.area else level.bounds
        self._low, self._high = np.maximum(low, level.bounds[0]), np.minimum(high, level.bounds[1])
        if (self._low >= self._high).any():
            (x0, z0), (x1, z1) = level.bounds
            raise InputError(f"area: has no part of the surface, from ({x0:g}, {z0:g}) to ({x1:g}, {z1:g})")

    def arrange(self, copies: list[_Kind]) -> list[np.ndarray]:
        """Returns each copy's transform. The largest are placed first, since they are the hardest to fit."""
        order = sorted(range(len(copies)), key=lambda index: -copies[index].body.size * copies[index].scale)
        most = 0
        for _ in range(_ARRANGEMENTS):
            matrices, outlines = {}, np.empty((len(copies), _SIDES, 2))
            for rank, index in enumerate(order):
                if not (found := self._place(copies[index], Polygons(outlines[:rank]))):
                    most = max(most, rank)
                    break
                matrices[index], outlines[rank] = found
            else:
                return [matrices[index] for index in range(len(copies))]
        kind, (width, depth) = copies[order[most]], self._high - self._low
        raise InputError(
            f"found room for only {most} of {len(copies)} copies within {width:.3g} by {depth:.3g} m, and none for a "
            f"'{kind.class_name}' of {kind.body.size * kind.scale:.3g} m; give a lower count or size, or more room"
        )

    def _place(self, kind: _Kind, placed: Polygons) -> tuple[np.ndarray, np.ndarray] | None:
        body, level, random, gap = kind.body, self._level, self._random, self._request.gap
        for _ in range(_POSES):
            down = _DOWN if self._request.upright else random.choice(body.downs, p=body.chances)
            rotation = _rotation(down, random.uniform(0, 2 * np.pi))
            *sides, height = kind.scale * body.reach(np.vstack([_NORMALS @ rotation, down]))
            shape = np.einsum("kij,jk->ki", _TO_CORNERS, [sides, np.roll(sides, -1)])
            low, high = self._low - shape.min(axis=0), self._high - shape.max(axis=0)
            for spot in random.uniform(low, high, (_PLACES, 2)) if (low <= high).all() else ():
                outline = shape + spot
                is_free = not (placed.meet(outline, gap) or self._others.meet(outline, gap))
                if is_free and level.faces.cover(spot) and not level.obstacles.meet(outline):
                    matrix = np.eye(4)
                    matrix[:3, :3] = kind.scale * rotation
                    matrix[:3, 3] = (spot[0], level.height + height, spot[1]) - matrix[:3, :3] @ body.centre
                    return matrix, outline
        return None


def _rotation(down: np.ndarray, angle: float) -> np.ndarray:
    """Returns the rotation that takes `down` to -Y, and then turns by `angle` about the vertical."""
    axis = np.abs(down).argmin()
    first = unit(np.eye(3)[axis] - down[axis] * down)
    right = np.cos(angle) * first + np.sin(angle) * np.cross(down, first)
    return np.array([right, -down, np.cross(down, right)])
