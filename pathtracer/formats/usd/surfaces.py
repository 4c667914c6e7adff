"""Chooses how each kind of USD geometry becomes meshes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.subdivision.controls import Control, Polygons, Rules
from pathtracer.formats.subdivision.joining import form_of, joined, joined_control
from pathtracer.formats.subdivision.surface import triangle_count
from pathtracer.formats.usd.batches import in_batches
from pathtracer.formats.usd.meshes import Wanted, control_mesh
from pathtracer.formats.usd.records import Geometry
from pathtracer.formats.usd.shapes import implicit_shape, sized
from pathtracer.formats.usd.smoothing import automatic_levels, prepared, smoothed
from pathtracer.formats.usd.strands import curves_mesh, point_spheres
from pathtracer.formats.usd.triangles import Manner, triangle_meshes
from pathtracer.scene.mesh import Mesh


class Recipe(NamedTuple):
    """Has what the prim's material wants, and then each subset's. `level` is that of subdivision."""

    wanted: tuple[Wanted, ...]
    level: int | None


class Piece(NamedTuple):
    """The mesh of one material, by its `number` in a `Recipe`. `local` and `copies` place it in its prim's space."""

    number: int
    mesh: Mesh
    local: np.ndarray | None = None
    copies: np.ndarray | None = None


class _Draft(NamedTuple):
    """A mesh that has been checked. It is subdivided if it has `rules`."""

    path: str
    polygons: Polygons
    rules: Rules | None
    level: int
    wanted: tuple[Wanted, ...]
    manner: Manner

    @property
    def control(self) -> Control:
        assert self.rules
        return Control(self.polygons, self.rules)

    @property
    def size(self) -> int:
        if self.rules is None:
            return len(self.polygons.vertices) - 2 * len(self.polygons.sizes)
        return triangle_count(self.polygons.sizes, self.rules.scheme, self.level)


def pieces_of(orders: Sequence[tuple[Geometry, Recipe]], budget: int = 0) -> list[tuple[list[Piece], Recipe]]:
    """Returns the pieces of each geometry, and the recipe that gives the same vertices in another pose with no budget.

    `budget` is the most triangles that the automatic level may give a mesh.
    """
    made: list[tuple[list[Piece], Recipe]] = [([], recipe) for _, recipe in orders]
    drafts: dict[int, _Draft] = {}
    for index, (geometry, recipe) in enumerate(orders):
        with located(geometry.path), omissions.about(geometry.path):
            if geometry.kind != "Mesh":
                made[index] = _other_pieces(geometry, recipe), recipe
            elif draft := _draft(geometry, recipe):
                drafts[index] = draft
    automatic = [index for index, draft in drafts.items() if draft.rules and not draft.level]
    levels = automatic_levels([drafts[index].control for index in automatic], budget)
    drafts |= {
        index: drafts[index]._replace(level=level) for index, level in zip(automatic, levels, strict=True)
    }
    jobs = [
        (each, (form_of(each.polygons, each.rules), each.level, each.wanted, each.manner), each.size)
        for each in drafts.values()
    ]
    for (index, draft), (pieces, omitted) in zip(drafts.items(), in_batches(_reported, jobs), strict=True):
        omissions.add_all(omitted)
        made[index] = pieces, Recipe(draft.wanted, draft.level or orders[index][1].level)
    return made


def _draft(geometry: Geometry, recipe: Recipe) -> _Draft | None:
    if (cage := control_mesh(geometry, recipe.wanted)) is None:
        return None
    polygons, rules = prepared(geometry, cage, recipe.level)
    manner = Manner(
        geometry.values.get("orientation") == "leftHanded", geometry.deforms, bool(geometry.subsets)
    )
    draft = _Draft(geometry.path, polygons, rules, recipe.level or 0, recipe.wanted, manner)
    return draft if len(polygons.sizes) else None


def _reported(drafts: list[_Draft]) -> list[tuple[list[Piece], omissions.Record]]:
    """If anything is wrong with a batch, its meshes are made one by one, so that the report names the right one."""
    if len(drafts) == 1:
        with located(drafts[0].path), omissions.about(drafts[0].path), omissions.collecting() as omitted:
            return [(_mesh_pieces(drafts)[0], omitted)]
    with suppress(InputError), omissions.collecting() as omitted:
        found = _mesh_pieces(drafts)
        if not omitted.places:
            return [(pieces, omitted) for pieces in found]
    return [result for draft in drafts for result in _reported([draft])]


def _mesh_pieces(drafts: list[_Draft]) -> list[list[Piece]]:
    _, _, rules, level, wanted, manner = drafts[0]
    if rules:
        control = joined_control([draft.control for draft in drafts], len(wanted))
        surface = smoothed(control, level, manner.is_left_handed)
    else:
        surface = joined([draft.polygons for draft in drafts], len(wanted))
    meshes: dict[int, Mesh] = {}
    for each in dict.fromkeys(wanted):
        labels = surface.labels
        if not all(is_alike := [other == each for other in wanted]):
            labels = np.where(np.array(is_alike)[labels % len(wanted)], labels, -1)
        meshes |= triangle_meshes(replace(surface, labels=labels), each, manner)
    pieces: list[list[Piece]] = [[] for _ in drafts]
    for label in sorted(meshes):
        pieces[label // len(wanted)].append(Piece(label % len(wanted), meshes[label]))
    if rules and rules.boundary == "none" and not all(pieces):
        omissions.add('interpolateBoundary is "none" and all faces touch the boundary; nothing is left')
    return pieces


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
