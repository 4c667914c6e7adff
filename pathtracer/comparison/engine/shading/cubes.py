"""Prefilters a sky as engines do: into a cube whose levels get smaller as they get rougher.

The sizes matter, since a level of a few texels blurs a sun more than its lobe does, and moves it.
"""

import functools
import hashlib
import io
from collections.abc import Callable
from typing import NamedTuple

import mmh3
import numpy as np
from numpy.polynomial import Polynomial

from pathtracer.comparison.engine.conventions.choices import Conventions
from pathtracer.comparison.engine.shading.convolution import convolved, tree_of
from pathtracer.compute.backend import current_device
from pathtracer.compute.native.request import toolchain
from pathtracer.images.cube_map import bordered, cube_directions, halved, solid_angles, to_cube
from pathtracer.raster.lighting.prefilter import band_limited_cosine
from pathtracer.util.caches import DiskCache

MOST_LEVELS = 12
LEVELS_IN_OCTAVE = 0.8  # Logarithmic levels advance by this as alpha doubles.
_LEAST_SIZE = 256  # A cube that takes its size from the map has at least this side.
# For speed, the first level and the others are made with at most these sides.
_SHARPEST, _SHARPEST_ROUGH = 256, 128
_COARSE, _DIFFUSE = 16, 32
_Source = tuple[int, str, float]  # These are the first three fields of a Recipe.
_last: dict[object, "SkyCubes"] = {}
_disk = DiskCache("skies")


class Recipe(NamedTuple):
    size: int
    resampling: str
    clip: float
    levels: str
    roughest_size: int
    filter: str
    irradiance: str
    harmonics_clip: float


class SkyCubes:
    """`identity` tells the sky from any other."""

    def __init__(self, radiance: np.ndarray, identity: object) -> None:
        self._radiance, self._identity = radiance, identity
        self._peak = float(radiance.max())
        for name in "_level", "_harmonics":
            setattr(self, name, functools.partial(self._kept_on_disk, getattr(self, name)))
        for name, count in ("_source", 4), ("_tree", 2), ("_level", 256), ("_harmonics", 64):
            setattr(self, name, functools.lru_cache(count)(getattr(self, name)))

    def recipe(self, conventions: Conventions, clip: float) -> Recipe:
        """Without a size, the cube's is a quarter of the map's width, rounded down to a power of two."""
        size = conventions["sky_size"] or 2 ** (
            max(self._radiance.shape[1] // 4, _LEAST_SIZE).bit_length() - 1
        )
        return Recipe(
            min(size, 2 ** (MOST_LEVELS - 1)),
            conventions["sky_resampling"],
            min(clip or np.inf, self._peak),
            conventions["sky_levels"],
            min(conventions["roughest_size"], size // 2),
            conventions["sky_filter"],
            conventions["irradiance"].removeprefix("vertex-"),
            conventions["harmonics_clip"] or np.inf,
        )

    def made(self, recipe: Recipe) -> list[np.ndarray]:
        """Gives the diffuse light and then each level, as faces with a border."""
        source, last = recipe[:3], (recipe.size // recipe.roughest_size).bit_length() - 1
        if self._radiance.size == 3:
            return [np.tile(self._radiance, (6, 3, 3, 1))] * (last + 2)
        levels = [self._level(source, _SHARPEST, 0, 0)]
        for level in range(1, last + 1):
            side = min(recipe.size >> level, _SHARPEST_ROUGH)
            is_coarse = recipe.filter == "coarse-ggx" and side <= 2 * _COARSE
            alpha = 0 if recipe.filter == "box" else _alpha(recipe, level, last)
            levels.append(self._level(source, side, alpha, _COARSE if is_coarse else _SHARPEST_ROUGH))
        diffuse = levels[-1]
        if recipe.irradiance == "harmonics":
            diffuse = self._harmonics(source, recipe.harmonics_clip)
        elif recipe.irradiance == "coarse":
            diffuse = self._level(source, _COARSE // 2, 1, _COARSE // 2)
        elif recipe.irradiance == "exact":
            diffuse = self._level(source, _DIFFUSE, 1, _SHARPEST_ROUGH)
        return list(map(bordered, [diffuse, *levels]))

    def _kept_on_disk(self, make: Callable[..., np.ndarray], *arguments: object) -> np.ndarray:
        """A diagnosis tries dozens of recipes, which would take each new process several seconds."""
        parts = toolchain(), current_device().name, self._identity, make.__name__, arguments
        key = hashlib.sha256(repr(parts).encode()).hexdigest()[:40]
        if kept := _disk.read(key):
            return np.load(io.BytesIO(kept))
        np.save(file := io.BytesIO(), faces := make(*arguments))
        _disk.write(key, file.getvalue())
        return faces

    def _source(self, size: int, resampling: str, clip: float) -> np.ndarray:
        image = np.minimum(self._radiance, clip)
        if resampling == "nearest":
            return _nearest(image, size)
        side = min(size, _SHARPEST)
        while len(image) >= 4 * side and not np.remainder(image.shape[:2], 2).any():
            image = halved(image[None])[0]
        return to_cube(image, np.eye(3), side)[:, 1:-1, 1:-1]

    def _level(self, source: _Source, side: int, alpha: float, from_side: int) -> np.ndarray:
        return (
            convolved(self._tree(source, from_side), side, alpha)
            if alpha
            else _reduced(self._source(*source), side)
        )

    def _tree(self, source: _Source, side: int) -> np.ndarray:
        return tree_of(_reduced(self._source(*source), side))

    def _harmonics(self, source: _Source, clip: float) -> np.ndarray:
        return _by_harmonics(np.minimum(self._source(*source), np.float32(clip)))


def cubes_of(radiance: np.ndarray) -> SkyCubes:
    """Keeps the last sky's cubes, since a suite of tests judges many frames under one sky."""
    key = radiance.shape, mmh3.mmh3_x64_128_digest(np.ascontiguousarray(radiance))
    if key not in _last:
        _last.clear()
        _last[key] = SkyCubes(radiance, key)
    return _last[key]


def _alpha(recipe: Recipe, level: int, last: int) -> float:
    if recipe.levels == "logarithmic":
        return 2 ** (level / LEVELS_IN_OCTAVE) / recipe.size
    return (level / last if recipe.levels == "linear" else 1 - (1 - level / last) ** 0.5) ** 2


def _reduced(faces: np.ndarray, side: int) -> np.ndarray:
    return faces if faces.shape[1] <= side else _reduced(halved(faces), side)


def _nearest(image: np.ndarray, side: int) -> np.ndarray:
    """Reads the map at a corner of each texel, and takes a whole place in it for a texel's centre, as Babylon.js does.

    A sun of a few texels then gains or loses much of its light.
    """
    x, y, z = np.moveaxis(cube_directions(side, offset=(1, 0)), 3, 0)
    height, width = image.shape[:2]
    rows = np.rint(np.arccos(-y) * (height / np.pi)).astype(int).clip(max=height - 1)
    columns = np.rint((np.arctan2(z, x) / (2 * np.pi) + 0.5) * width).astype(int).clip(max=width - 1)
    return image[height - 1 - rows, columns]


def _by_harmonics(faces: np.ndarray) -> np.ndarray:
    """Convolves with the cosine's first three bands, which need only the moments of the light up to the second."""
    faces = _reduced(faces, _SHARPEST_ROUGH)
    flux = (faces * solid_angles(faces.shape[1])[..., None]).reshape(-1, 3)
    sources, normals = (_monomials(cube_directions(side)) for side in (faces.shape[1], _DIFFUSE))
    weights = np.repeat(band_limited_cosine(2).convert(kind=Polynomial).coef.astype(float), (1, 3, 9)) / np.pi
    return (normals * weights @ (sources.reshape(len(flux), -1).T @ flux)).astype(np.float32)


def _monomials(directions: np.ndarray) -> np.ndarray:
    products = directions[..., None] * directions[..., None, :]
    return np.concatenate(
        [directions[..., :1] ** 0, directions, products.reshape(*directions.shape[:3], 9)], axis=3
    )
