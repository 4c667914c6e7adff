"""Makes the scene's objects of a stage's geometry."""

from collections.abc import Iterator

import numpy as np

from pathtracer.errors import located
from pathtracer.formats import omissions
from pathtracer.formats.usd.copies import of_copy, products
from pathtracer.formats.usd.lights import read_mesh_light
from pathtracer.formats.usd.looks import Looks, in_working_space
from pathtracer.formats.usd.player import Player, ask_stage
from pathtracer.formats.usd.records import Contents, Geometry, Gprim
from pathtracer.formats.usd.smoothing import MESH_TRIANGLES, STAGE_TRIANGLES, is_subdivided
from pathtracer.formats.usd.surfaces import Piece, Recipe, pieces_of
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import ExactSphere
from pathtracer.scene.scene import Object
from pathtracer.scene.transform import is_similarity

MOST_MOVING_COPIES = 2**14


def read_objects(contents: Contents, looks: Looks, player: Player, level: int | None) -> Iterator[Object]:
    geometries = _geometries(contents, looks)
    budget = min(MESH_TRIANGLES, STAGE_TRIANGLES // max(sum(map(is_subdivided, geometries.values())), 1))
    made: dict[tuple[str, Recipe], tuple[list[Piece], Recipe]] = {}
    for gprim in contents.gprims:
        geometry = geometries[gprim.shared]
        with located(gprim.place.path), omissions.about(gprim.shared):
            materials, wanted = zip(
                *(looks.look(path, geometry, gprim.inherited) for path in gprim.materials), strict=True
            )
            if (key := (gprim.shared, Recipe(wanted, level, budget))) not in made:
                made[key] = pieces_of(geometry, key[1])
            pieces, recipe = made[key]
            parts: list[Object] = []
            for part, piece in enumerate(pieces if gprim.pose.matrix[:3, :3].any() else ()):
                shape = (gprim.shared, recipe, piece.number) if geometry.deforms else None
                parts += _placed(
                    gprim, piece, materials[piece.number], part if pieces[1:] else None, player, shape
                )
        yield from read_mesh_light(gprim.light, contents.facts, parts) if gprim.light else parts


def _geometries(contents: Contents, looks: Looks) -> dict[str, Geometry]:
    wanted: dict[str, list[str]] = {}
    for shared, path in dict.fromkeys(
        (each.shared, path) for each in contents.gprims for path in each.materials
    ):
        wanted.setdefault(shared, []).extend(looks.primvar_names(path))
    found = ask_stage("geometries", contents.source, wanted, contents.time, contents.time)
    return {geometry.path: in_working_space(geometry) for geometry in found}


def _placed(
    gprim: Gprim,
    piece: Piece,
    material: Material | None,
    part: int | None,
    player: Player,
    shape: tuple[str, Recipe, int] | None,
) -> Iterator[Object]:
    matrix, copies = gprim.pose
    local = np.eye(4) if piece.local is None else piece.local
    copies_move = gprim.copies_move
    if piece.copies is not None:
        if shape or copies_move:
            omissions.add("points that move are placed for each time, but not blurred")
        copies, shape, copies_move = (
            piece.copies if copies is None else products(copies, local, piece.copies),
            None,
            False,
        )
    if copies is not None and copies_move and len(copies) > MOST_MOVING_COPIES:
        omissions.add(
            f"over {MOST_MOVING_COPIES:,} instances that move are placed for each time, but not blurred"
        )
        copies_move = False

    def placed(
        transform: np.ndarray, name: str, copy: int | None, instances: np.ndarray | None = None
    ) -> Object:
        mesh, moves = piece.mesh, gprim.moves or copies_move or shape
        if isinstance(mesh, ExactSphere) and (instances is not None or not is_similarity(transform)):
            mesh = mesh.plain
        motion = player.mover(gprim.place, copy=copy, shape=shape) if moves else None
        return Object(mesh, material, transform, name=name, part=part, motion=motion, instances=instances)

    if copies is None:
        yield placed(matrix @ local, gprim.place.path, None)
    elif copies_move:
        for index, copy in enumerate(copies):
            if copy[:, :3].any():
                yield placed(of_copy(matrix, copy) @ local, f"{gprim.place.path}[{index}]", index)
    else:
        yield placed(matrix, gprim.place.path, None, products(copies, local, None))
