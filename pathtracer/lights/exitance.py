"""Finds how much light each emissive triangle gives, by the part of its texture that it shows."""

from typing import NamedTuple

import numpy as np

from pathtracer.lights.area import exitances
from pathtracer.lights.brightness import Brightness
from pathtracer.lights.emission_tree import pack_emission_trees
from pathtracer.packed.pack import Surfaces
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.texture import Texture

# All textures together get the first count of nodes, and each gets at least the second.
_MOST_NODES, _LEAST_NODES = 2**17, 2**7


class EmitterPowers(NamedTuple):
    exitances: np.ndarray  # Each emitter gives this flux from a unit of its area.
    roots: np.ndarray  # Each emitter has the address of its emission tree, or 0.
    emitting_fractions: np.ndarray  # These are as in `PackedLights`.


def pack_emitter_powers(surfaces: Surfaces, rows: dict[int, slice], areas: np.ndarray) -> EmitterPowers:
    """Packs the emission trees. `rows` maps each emissive object to its emitters, which have those `areas`."""
    materials = surfaces.materials
    textures: dict[int, tuple[Texture, list[int]]] = {}
    for index in rows:
        if isinstance(emission := materials[index].emission, Texture):
            textures.setdefault(id(emission), (emission, []))[1].append(index)
    plain = [index for index in rows if not isinstance(materials[index].emission, Texture)]
    powers = EmitterPowers(np.zeros(len(areas)), np.zeros(len(areas), np.int32), np.ones(len(materials)))
    for index, exitance in zip(plain, exitances([materials[index] for index in plain]), strict=True):
        powers.exitances[rows[index]] = exitance
    for texture, users in textures.values():
        brightness = Brightness(texture)
        # The instances of a mesh share their trees. An exact sphere has no triangles, and is sampled evenly.
        meshes = {id(surfaces.meshes[index]): index for index in users if not surfaces.radii[index]}
        ends = np.cumsum([0, *(len(areas[rows[index]]) for index in meshes.values())])
        parts = dict(zip(meshes, map(slice, ends, ends[1:]), strict=True))
        all_moments, roots = pack_emission_trees(
            surfaces.heap,
            brightness,
            np.concatenate(
                [np.zeros((0, 3, 2)), *(_corner_uvs(surfaces.meshes[i], texture) for i in meshes.values())]
            ),
            np.concatenate([[], *(areas[rows[index]] for index in meshes.values())]),
            max(_MOST_NODES // len(textures), _LEAST_NODES),
        )
        for index in users:
            moments = brightness.whole()[None]
            if not surfaces.radii[index]:
                part = parts[id(surfaces.meshes[index])]
                moments, powers.roots[rows[index]] = all_moments[part], roots[part]
            powers.exitances[rows[index]] = (
                moments[:, 0] * np.pi * (2 if materials[index].double_sided else 1)
            )
            weights = areas[rows[index]].astype(float)
            power, squares = weights @ moments
            powers.emitting_fractions[index] = min(power**2 / (squares * weights.sum()), 1) if squares else 1
    return powers


def _corner_uvs(mesh: Mesh, texture: Texture) -> np.ndarray:
    """Returns each triangle's texture coordinates. A mesh without that set shows the texture's value at (0, 0)."""
    if mesh.uvs is None or mesh.uv_sets <= texture.uv_set:
        return np.zeros((len(mesh.triangles), 3, 2))
    return mesh.uvs[:, 2 * texture.uv_set : 2 * texture.uv_set + 2][mesh.triangles]
