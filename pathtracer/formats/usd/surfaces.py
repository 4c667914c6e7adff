"""Chooses how each kind of USD geometry becomes meshes."""

from typing import NamedTuple

import numpy as np

from pathtracer.formats import omissions
from pathtracer.formats.usd.meshes import Wanted, control_mesh, face_parts, triangle_mesh
from pathtracer.formats.usd.records import Geometry
from pathtracer.formats.usd.shapes import implicit_shape, sized
from pathtracer.formats.usd.smoothing import smoothed
from pathtracer.formats.usd.strands import curves_mesh, point_spheres
from pathtracer.scene.mesh import Mesh


class Recipe(NamedTuple):
    """Has what the prim's material wants, and then each subset's. `level` and `budget` are those of `smoothed`."""

    wanted: tuple[Wanted, ...]
    level: int | None
    budget: int


class Piece(NamedTuple):
    """The mesh of one material, by its `number` in a `Recipe`. `local` and `copies` place it in its prim's space."""

    number: int
    mesh: Mesh
    local: np.ndarray | None = None
    copies: np.ndarray | None = None


def pieces_of(geometry: Geometry, recipe: Recipe) -> tuple[list[Piece], Recipe]:
    """Also returns the recipe that gives the same vertices in another pose."""
    if geometry.kind == "Mesh":
        return _mesh_pieces(geometry, recipe)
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
    return [piece] if piece else [], recipe


def _mesh_pieces(geometry: Geometry, recipe: Recipe) -> tuple[list[Piece], Recipe]:
    if (cage := control_mesh(geometry, recipe.wanted)) is None:
        return [], recipe
    surface, level = smoothed(geometry, cage, recipe.level, recipe.budget)
    parts = face_parts(geometry, len(cage.sizes))[surface.faces]
    is_left_handed = geometry.values.get("orientation") == "leftHanded"
    meshes = (
        triangle_mesh(surface, parts == index, wanted, is_left_handed, geometry.deforms)
        for index, wanted in enumerate(recipe.wanted)
    )
    return [Piece(index, mesh) for index, mesh in enumerate(meshes) if mesh], Recipe(recipe.wanted, level, 0)
