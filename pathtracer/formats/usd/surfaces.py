"""Chooses how each kind of USD geometry becomes meshes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pathtracer.errors import located
from pathtracer.formats import omissions
from pathtracer.formats.subdivision.controls import Polygons
from pathtracer.formats.usd.meshes import Wanted, control_mesh, face_parts, triangle_mesh
from pathtracer.formats.usd.records import Geometry
from pathtracer.formats.usd.shapes import implicit_shape, sized
from pathtracer.formats.usd.smoothing import Smoothing, planned, smoothed
from pathtracer.formats.usd.strands import curves_mesh, point_spheres
from pathtracer.scene.mesh import Mesh


class Recipe(NamedTuple):
    """Has what the prim's material wants, and then each subset's. `level` and `budget` are those of a `Smoothing`."""

    wanted: tuple[Wanted, ...]
    level: int | None
    budget: int


class Piece(NamedTuple):
    """The mesh of one material, by its `number` in a `Recipe`. `local` and `copies` place it in its prim's space."""

    number: int
    mesh: Mesh
    local: np.ndarray | None = None
    copies: np.ndarray | None = None


def pieces_of(orders: Sequence[tuple[Geometry, Recipe]]) -> list[tuple[list[Piece], Recipe]]:
    """Returns the pieces of each geometry, and the recipe that gives the same vertices in another pose."""
    made: list[tuple[list[Piece], Recipe]] = [([], recipe) for _, recipe in orders]
    waiting: list[tuple[int, Smoothing]] = []
    for index, (geometry, recipe) in enumerate(orders):
        with located(geometry.path), omissions.about(geometry.path):
            if geometry.kind != "Mesh":
                made[index] = _other_pieces(geometry, recipe), recipe
            elif cage := control_mesh(geometry, recipe.wanted):
                if isinstance(plan := planned(geometry, cage, recipe.level, recipe.budget), Smoothing):
                    waiting.append((index, plan))
                else:
                    made[index] = _mesh_pieces(geometry, plan, recipe), recipe
    for number, surface, level in smoothed([plan for _, plan in waiting]) if waiting else ():
        geometry, recipe = orders[index := waiting[number][0]]
        with located(geometry.path), omissions.about(geometry.path):
            if not len(surface.sizes):
                omissions.add(
                    'interpolateBoundary is "none" and all faces touch the boundary; nothing is left'
                )
            made[index] = _mesh_pieces(geometry, surface, recipe), Recipe(recipe.wanted, level, 0)
    return made


def _other_pieces(geometry: Geometry, recipe: Recipe) -> list[Piece]:
    wanted, piece = recipe.wanted[0], None
    if geometry.kind == "Points":
        if spheres := point_spheres(geometry, wanted):
            piece = Piece(0, spheres[0], copies=spheres[1])
    elif geometry.kind == "BasisCurves":
        if mesh := curves_mesh(geometry, wanted):
            piece = Piece(0, mesh)
    elif shape := implicit_shape(geometry):
        piece = Piece(0, sized(*shape)) if geometry.deforms else Piece(0, *shape)
        if wanted.color_name or wanted.opacity_name:
            omissions.add("colours that vary over an implicit shape are ignored")
    return [piece] if piece else []


def _mesh_pieces(geometry: Geometry, surface: Polygons, recipe: Recipe) -> list[Piece]:
    parts = face_parts(geometry, len(geometry.values["faceVertexCounts"]))[surface.faces]
    is_left_handed = geometry.values.get("orientation") == "leftHanded"
    meshes = (
        triangle_mesh(surface, parts == index, wanted, is_left_handed, geometry.deforms)
        for index, wanted in enumerate(recipe.wanted)
    )
    return [Piece(index, mesh) for index, mesh in enumerate(meshes) if mesh]
