"""Makes the scene's objects of a stage's geometry."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from pathtracer.errors import located
from pathtracer.formats import omissions
from pathtracer.formats.usd.calls import stream_from_stage
from pathtracer.formats.usd.copies import of_copy, products
from pathtracer.formats.usd.lights import read_mesh_light
from pathtracer.formats.usd.looks import Looks, alike_copies, in_working_space
from pathtracer.formats.usd.player import Player
from pathtracer.formats.usd.records import Contents, Geometry, Gprim
from pathtracer.formats.usd.smoothing import MESH_TRIANGLES, STAGE_TRIANGLES, is_subdivided
from pathtracer.formats.usd.surfaces import Piece, Recipe, pieces_of
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import ExactSphere
from pathtracer.scene.scene import Object
from pathtracer.scene.transform import is_similarity

MOST_MOVING_COPIES = 2**14


class _Group(NamedTuple):
    """Those copies of the `Gprim` with this `number` that look alike. `rows` lists them, or is None for all."""

    number: int
    geometry: Geometry
    recipe: Recipe
    materials: list[Material | None]
    rows: np.ndarray | None


def read_objects(contents: Contents, looks: Looks, player: Player, level: int | None) -> list[Object]:
    """Meshes are built while the child process reads the next ones. Subdivision waits, since all share its budget."""
    uses: dict[str, dict[int, Gprim]] = {}
    for index, gprim in enumerate(contents.gprims):
        uses.setdefault(gprim.shared, {})[index] = gprim
    names = {
        shared: [name for path in _materials(gprims.values()) for name in looks.primvar_names(path)]
        for shared, gprims in uses.items()
    }
    objects: list[list[Object]] = [[] for _ in contents.gprims]

    def build(geometries: list[Geometry], budget: int) -> None:
        groups = [
            group
            for geometry in geometries
            for index in uses[geometry.path]
            for group in _groups(index, contents.gprims[index], geometry, looks, level)
        ]
        orders = {(group.geometry.path, group.recipe): (group.geometry, group.recipe) for group in groups}
        made = dict(zip(orders, pieces_of(list(orders.values()), budget), strict=True))
        for index, geometry, ordered, materials, rows in groups:
            gprim, (pieces, recipe) = contents.gprims[index], made[geometry.path, ordered]
            with located(gprim.place.path), omissions.about(geometry.path):
                for part, piece in enumerate(pieces if gprim.pose.matrix[:3, :3].any() else ()):
                    shape = (geometry.path, recipe, piece.number) if geometry.deforms else None
                    objects[index] += _placed(
                        gprim,
                        rows,
                        piece,
                        materials[piece.number],
                        part if pieces[1:] else None,
                        player,
                        shape,
                    )
        for index in dict.fromkeys(group.number for group in groups):
            if light := contents.gprims[index].light:
                objects[index] = list(read_mesh_light(light, contents.facts, objects[index]))

    cages: list[Geometry] = []
    with closing(
        stream_from_stage("geometries", contents.source, names, contents.time, contents.time)
    ) as stream:
        for sent in stream:
            geometries = list(map(in_working_space, sent))
            cages += filter(is_subdivided, geometries)
            build([each for each in geometries if not is_subdivided(each)], 0)
    if cages:
        build(cages, min(MESH_TRIANGLES, STAGE_TRIANGLES // len(cages)))
    return [item for parts in objects for item in parts]


def _materials(gprims: Iterable[Gprim]) -> Iterable[str]:
    return dict.fromkeys(path for gprim in gprims for path in gprim.materials)


def _groups(number: int, gprim: Gprim, geometry: Geometry, looks: Looks, level: int | None) -> list[_Group]:
    names = (
        name
        for path in gprim.materials
        for name in looks.primvar_names(path)
        if name not in geometry.primvars
    )
    groups = []
    with located(gprim.place.path), omissions.about(geometry.path):
        for rows, inherited in alike_copies(gprim.inherited, names):
            found = [looks.look(path, geometry, inherited) for path in gprim.materials]
            recipe = Recipe(tuple(look.wanted for look in found), level)
            groups.append(_Group(number, geometry, recipe, [look.material for look in found], rows))
    return groups


def _placed(
    gprim: Gprim,
    rows: np.ndarray | None,
    piece: Piece,
    material: Material | None,
    part: int | None,
    player: Player,
    shape: tuple[str, Recipe, int] | None,
) -> Iterator[Object]:
    matrix, copies = gprim.pose
    local = np.eye(4) if piece.local is None else piece.local
    copies_move = gprim.copies_move
    if copies is not None and copies_move and len(copies) > MOST_MOVING_COPIES:
        omissions.add(
            f"over {MOST_MOVING_COPIES:,} instances that move are placed for each time, but not blurred"
        )
        copies_move = False
    if copies is not None and rows is not None:
        copies = copies[rows]
    if piece.copies is not None:
        if shape or copies_move:
            omissions.add("points that move are placed for each time, but not blurred")
        copies = piece.copies if copies is None else products(copies, local, piece.copies)
        shape, copies_move = None, False

    def placed(
        transform: np.ndarray, name: str, copy: int | None, instances: np.ndarray | None = None
    ) -> Object:
        mesh, moves = piece.mesh, gprim.moves or copies_move or shape
        if isinstance(mesh, ExactSphere) and (instances is not None or not is_similarity(transform)):
            mesh = mesh.plain
        motion = player.mover(gprim.place, copy=copy, shape=shape) if moves else None
        return Object(
            mesh, material, transform, name=name, id=gprim.id, part=part, motion=motion, instances=instances
        )

    if copies is None:
        yield placed(matrix @ local, gprim.place.path, None)
    elif copies_move:
        for index, copy in zip(range(len(copies)) if rows is None else rows.tolist(), copies, strict=True):
            if copy[:, :3].any():
                yield placed(of_copy(matrix, copy) @ local, f"{gprim.place.path}[{index}]", index)
    else:
        name = gprim.place.path if rows is None else f"{gprim.place.path}[{rows[0]}]"
        yield placed(matrix, name, None, products(copies, local, None))
