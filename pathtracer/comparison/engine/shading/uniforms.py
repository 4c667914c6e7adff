"""Packs what the engine's shader reads: the conventions, the departures, the tables and the prefiltered sky."""

import functools
from typing import Any

import numpy as np

from pathtracer.analysis.copies import Copies
from pathtracer.bsdf import kulla_conty, sheen, tables
from pathtracer.comparison.engine.conventions.choices import CHOICES, Conventions, code_of, is_prefiltered
from pathtracer.comparison.engine.shading.cubes import MOST_LEVELS, cubes_of
from pathtracer.comparison.engine.shading.departures import Departures
from pathtracer.compute.lazy_taichi import builds_code
from pathtracer.compute.records import Heap, words_of
from pathtracer.scene.scene import Scene

_DEPARTURES = np.dtype([(name, "f4", np.shape(value)) for name, value in Departures()._asdict().items()])
_CUBE = np.dtype([("texels", "i4"), ("side", "i4")])
# A place in the viewport times `stride`, plus `origin`, is a place in the engine's own pixels. `quad` is in `Sampling`.
_PIXELS = np.dtype([("stride", "f4"), ("origin", "f4", 2), ("quad", "i4")])
OBJECT_FLAGS = np.dtype([("lacks_tangents", "i4"), ("is_one_sided", "i4")])
UNIFORMS = np.dtype(
    [
        ("conventions", [(name, "f4") for name in CHOICES]),
        ("departures", _DEPARTURES),
        ("sky_departures", _DEPARTURES),
        ("pixels", _PIXELS),
        ("albedos", "i4"),  # This and the next two are the addresses of two tables, and of the OBJECT_FLAGS.
        ("sheen_albedos", "i4"),
        ("objects", "i4"),
        ("cubes", "i4"),  # This is the address of a _CUBE for the diffuse light, and then one for each level.
        ("sky_size", "f4"),
        ("last_level", "i4"),
    ]
)


@builds_code
def follows(shader: Any, name: str, value: str) -> Any:
    """Builds the test of whether the engine makes that choice."""
    return getattr(shader.conventions, name) == code_of(name, value)


class Uniforms:
    """Keeps an array for each set of tables and cubes, and rewrites only its first record from draw to draw."""

    def __init__(self, scene: Scene) -> None:
        sky = scene.environment
        self._cubes = sky and cubes_of(sky.radiance * np.float32(sky.intensity))
        flags = [
            (each.mesh.tangents is None, getattr(each.material, "cull_backfaces", 0))
            for each in scene.objects
        ]
        self._objects = Copies(scene.objects).spread(np.array(flags, OBJECT_FLAGS))
        self._arrays: dict[Any, np.ndarray] = {}

    def words(self, conventions: Conventions, departures: Departures, pixels: tuple[Any, ...]) -> np.ndarray:
        cubes = self._cubes if is_prefiltered(conventions) else None
        recipe = cubes and cubes.recipe(conventions, departures.sky_clip)
        key = conventions["albedo_table_size"], conventions["sheen_albedo"], recipe
        if key not in self._arrays:
            self._arrays[key] = self._packed(*key)
        words = self._arrays[key]
        (record,) = words[: UNIFORMS.itemsize // 4].view(UNIFORMS)
        record["conventions"] = tuple(code_of(name, conventions[name]) for name in CHOICES)
        record["departures"], record["pixels"] = tuple(departures), pixels
        record["sky_departures"] = tuple(Departures() if departures.spares_sky else departures)
        return words

    def _packed(self, table_size: int, sheen_albedo: str, recipe: Any) -> np.ndarray:
        record = np.zeros((), UNIFORMS)
        heap = Heap(first=record)
        record["albedos"] = heap.add(_specular_albedos(table_size))
        record["sheen_albedos"] = heap.add(_sheen_albedos(sheen_albedo))
        record["objects"] = heap.add(self._objects)
        if self._cubes and recipe:
            cubes = self._cubes.made(recipe)
            places = np.zeros(MOST_LEVELS + 1, _CUBE)
            places[: len(cubes)] = [(heap.add(cube), cube.shape[1] - 2) for cube in cubes]
            record["cubes"] = heap.add(words_of(places))
            record["sky_size"], record["last_level"] = recipe.size, len(cubes) - 2
        return heap.words()


@functools.cache
def _specular_albedos(size: int) -> np.ndarray:
    """Gives GGX's albedos as they are read from a texture of that side, which is clamped at its edges."""
    table = kulla_conty.albedo_table("ggx", "correlated").copy()
    if size:
        centres, rows = (np.arange(size) + 0.5) / size, np.linspace(0, 1, tables.SIZE)

        def resampling(places: np.ndarray) -> np.ndarray:
            return _hats(places, centres) @ _hats(centres, places)

        plain = table[:, : tables.SIZE].copy()
        table[:, : tables.SIZE] = np.einsum(
            "ar,bc,rcf->abf", resampling(rows), resampling(tables.COSINES), plain, optimize=True
        )
    return table


def _hats(places: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Gives the matrix that interpolates values at the nodes linearly to the places."""
    return np.transpose([np.interp(places, nodes, unit) for unit in np.eye(len(nodes))])


@functools.cache
def _sheen_albedos(kind: str) -> np.ndarray:
    """Tabulates the albedo of Neubelt's sheen, or else three.js's fit to it."""
    if kind == "exact":
        return tables.tabulated(sheen.table_row, range(tables.SIZE), True)
    roughness = np.linspace(0, 1, tables.SIZE)[:, None]
    powers = np.hstack([roughness**0, roughness, roughness**2, 1 / (roughness + 0.1)])
    slope, start = (
        np.array([(-1.9362, 1.0678, 0.4573, -0.8469), (-0.6014, 0.5538, -0.4670, -0.1255)]) @ powers.T
    )
    table = np.zeros((tables.SIZE, tables.SIZE + 1, 2), np.float32)
    table[:, :-1, 0] = np.exp(slope[:, None] * tables.COSINES + start[:, None]).clip(max=1)
    return table
