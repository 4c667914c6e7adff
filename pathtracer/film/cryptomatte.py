"""Makes mattes of objects and materials by their names, as in Friedman and Jones, Cryptomatte Specification 1.2.

A Cryptomatte ranks the ids in each pixel by their coverage. Its `ranks` are a (pixels, ranks, 2) array, which holds
each id, as the bits of a float, and its coverage.
"""

import json
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from pathtracer.analysis.labels import material_labels, object_labels
from pathtracer.options.aovs import CRYPTO_LAYERS, CRYPTOMATTE
from pathtracer.options.path import Options
from pathtracer.options.view import ViewOptions
from pathtracer.scene.scene import Scene

_RANKS = 2 * len(CRYPTO_LAYERS["CryptoObject"])  # Each layer holds two ranks.
_ROUNDING = 1e-5  # Alpha and coverage are summed in different orders, and may differ by this much.
_NEIGHBOURS = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]

Layers = dict[str, np.ndarray]


class Coverage(NamedTuple):
    """Each entry says what fraction of a pixel an id covers. Entries of one pixel and id add up, and 0 is no id."""

    pixels: np.ndarray
    ids: np.ndarray
    fractions: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray, ids: np.ndarray, fraction: float) -> Self:
        """`ids` has a row for each of the pixels, with an entry for each ray. A ray covers that `fraction`."""
        ids = np.sort(ids, axis=1)
        is_first = np.ones(ids.shape, bool)
        is_first[:, 1:] = ids[:, 1:] != ids[:, :-1]
        starts = np.flatnonzero(is_first)
        return cls(
            pixels[starts // ids.shape[1]], ids.ravel()[starts], np.diff(starts, append=ids.size) * fraction
        )

    @classmethod
    def of_ranks(cls, ranks: np.ndarray, weights: Any = 1) -> Self:
        """Lists the entries in `ranks`, with the coverage of each pixel multiplied by its entry in `weights`."""
        fractions = ranks[..., 1] * np.reshape(weights, (-1, 1)).astype(float)
        return cls(
            np.nonzero(fractions)[0], ranks[..., 0][fractions != 0].view(np.uint32), fractions[fractions != 0]
        )

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def ranks(self, pixels: range) -> np.ndarray:
        """Ranks each pixel's ids, the largest first. Where some do not fit, the others are scaled up to the total."""
        is_id = self.ids != 0
        keys = (self.pixels[is_id].astype(np.int64) - pixels.start) << 32 | self.ids[is_id]
        keys, which = np.unique(keys, return_inverse=True)
        fractions = np.bincount(which, self.fractions[is_id])
        order = np.lexsort([-fractions, keys >> 32])
        rows, ids, fractions = keys[order] >> 32, keys[order].astype(np.uint32), fractions[order]
        rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
        kept = rank < _RANKS
        gain = np.bincount(rows, fractions)[rows] / np.bincount(rows, fractions * kept)[rows]
        ranks = np.zeros((len(pixels), _RANKS, 2), np.float32)
        ranks[rows[kept], rank[kept], 0] = ids[kept].view(np.float32)
        ranks[rows[kept], rank[kept], 1] = (fractions * gain)[kept]
        return ranks


def name_hash(name: str) -> int:
    """Returns the bits of a name's id, which as a float is neither denormal, infinite nor NaN."""
    import mmh3

    bits = mmh3.hash(name.encode(errors="backslashreplace"), signed=False)
    return bits ^ 1 << 23 if bits >> 23 & 255 in (0, 255) else bits


def _names(scene: Scene) -> dict[str, list[str]]:
    """Returns, for each Cryptomatte, the name that each object has in it, and last that of the scene's own medium."""
    atmosphere = [] if scene.medium is None else [scene.medium.name or "atmosphere"]
    labels = object_labels(scene) + atmosphere, material_labels(scene) + atmosphere
    return dict(zip(CRYPTO_LAYERS, labels, strict=True))


def manifests(scene: Scene) -> dict[str, dict[str, str]]:
    return {
        layer: {name: f"{name_hash(name):08x}" for name in names} for layer, names in _names(scene).items()
    }


def crypto_layers(scene: Scene, runs: Iterable[Coverage], shape: tuple[int, ...]) -> Layers:
    """Makes the layers from `runs` that cover all the pixels in order, and whose ids are an object's index plus 1."""
    tables = {
        layer: np.array([0, *map(name_hash, names)], np.uint32) for layer, names in _names(scene).items()
    }
    parts: dict[str, list[np.ndarray]] = {layer: [] for layer in tables}
    for run in runs:
        pixels = range(run.pixels.min(), run.pixels.max() + 1)
        for layer, table in tables.items():
            parts[layer].append(run._replace(ids=table[run.ids]).ranks(pixels))
    return _as_layers({layer: np.concatenate(ranks) for layer, ranks in parts.items()}, shape)


def _as_layers(ranks: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> Layers:
    return {
        name: np.ascontiguousarray(values.reshape(*shape, -1, 4)[:, :, index])
        for matte, values in ranks.items()
        for index, name in enumerate(CRYPTO_LAYERS[matte])
    }


def _ranks_in(aovs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns a copy of the ranks of each Cryptomatte whose layers are among the `aovs`."""
    return {
        matte: np.dstack([aovs[name] for name in names]).reshape(-1, _RANKS, 2)
        for matte, names in CRYPTO_LAYERS.items()
        if aovs.keys() >= set(names)
    }


def fitted_to_alpha(aovs: Layers, alpha: np.ndarray, scene: Scene, options: ViewOptions) -> Layers:
    """Returns the Cryptomatte layers among `aovs`, with a coverage that adds up to `alpha` in each pixel.

    Objects that let the background through get the alpha that the opaque ones leave. Without a clear background, alpha
    says nothing about the objects, and nothing is returned.
    """
    if CRYPTOMATTE not in options.aovs or not (options.transparent or scene.backdrop is not None):
        return {}
    names, is_partial = _names(scene), _lets_background_through(scene, options)
    fitted = {
        layer: _fitted(ranks, alpha, list(map(name_hash, compress(names[layer], is_partial))))
        for layer, ranks in _ranks_in(aovs).items()
    }
    return _as_layers(fitted, alpha.shape)


def _fitted(ranks: np.ndarray, alpha: np.ndarray, partial_ids: list[int]) -> np.ndarray:
    """Makes the coverage in `ranks` add up to `alpha`, in place, and returns them."""
    _borrow_ids(ranks.reshape(*alpha.shape, _RANKS, 2), alpha)
    wrong = np.flatnonzero(np.abs(ranks[..., 1].sum(axis=1) - alpha.ravel()) > _ROUNDING)
    ranks[wrong] = _scaled(ranks[wrong], alpha.ravel()[wrong].clip(0), np.array(partial_ids, np.uint32))
    return ranks


def _lets_background_through(scene: Scene, options: ViewOptions) -> list[bool]:
    """Tells, for each of the `_names`, whether a ray that meets it may have an alpha below 1."""
    has_clear_glass = not isinstance(options, Options) or bool(options.transparent_glass)
    return [
        item.shadow_catcher
        or item.medium is not None
        or (has_clear_glass and item.material is not None and item.material.transmits)
        for item in scene.objects
    ] + [True] * (scene.medium is not None)


def _borrow_ids(image: np.ndarray, alpha: np.ndarray) -> None:
    """Gives a pixel with alpha but no id its neighbours' largest. The matte follows only the first samples."""
    rows, columns = np.nonzero((alpha > 0) & (image[..., 0, 1] == 0))
    height, width = alpha.shape
    around = np.array(
        [image[(rows + y).clip(0, height - 1), (columns + x).clip(0, width - 1), 0] for y, x in _NEIGHBOURS]
    )
    image[rows, columns, 0] = around[around[..., 1].argmax(axis=0), np.arange(len(rows))]


def _scaled(ranks: np.ndarray, alpha: np.ndarray, partial_ids: np.ndarray) -> np.ndarray:
    """Scales the coverage to add up to `alpha`: that of the `partial_ids` if they suffice, and else the rest too."""
    fractions = ranks[..., 1]
    is_partial = np.isin(ranks[..., 0].view(np.uint32), partial_ids)
    partial, solid = ((fractions * which).sum(axis=1, dtype=float) for which in (is_partial, ~is_partial))
    left = np.where(partial > 0, (alpha - solid).clip(0), 0)
    tiny = np.finfo(np.float32).tiny
    fractions *= np.where(
        is_partial, (left / partial.clip(tiny))[:, None], ((alpha - left) / solid.clip(tiny))[:, None]
    )
    return Coverage.of_ranks(ranks).ranks(range(len(ranks)))


class MergedMattes:
    """Averages the Cryptomatte layers of several images, weighted by their counts of samples.

    An image that lacks the layers counts with the mattes of the others.
    """

    def __init__(self) -> None:
        self._ranks: dict[str, np.ndarray] = {}
        self._counts = np.zeros(1)

    def add(self, aovs: Layers, counts: np.ndarray) -> None:
        if not (added := _ranks_in(aovs)):
            return
        total = self._counts + counts
        weight = counts / np.maximum(total, 1)
        for layer, ranks in added.items():
            parts = [Coverage.of_ranks(ranks, weight)]
            parts += [Coverage.of_ranks(self._ranks[layer], 1 - weight)] if layer in self._ranks else []
            self._ranks[layer] = Coverage.joined(parts).ranks(range(len(ranks)))
        self._counts = total

    def layers(self, alpha: np.ndarray, is_transparent: bool) -> Layers:
        """Returns the averaged layers. In a transparent image their coverage adds up to its `alpha`."""
        if is_transparent:
            self._ranks = {layer: _fitted(ranks, alpha, []) for layer, ranks in self._ranks.items()}
        return _as_layers(self._ranks, alpha.shape)


def crypto_attributes(metadata: dict[str, Any]) -> dict[str, str]:
    """Returns the attributes by which a compositor finds the Cryptomattes of an EXR file, and their names."""
    attributes = {}
    for layer, manifest in metadata.get(CRYPTOMATTE, {}).items():
        fields = {"name": layer, "hash": "MurmurHash3_32", "conversion": "uint32_to_float32"}
        for name, text in (fields | {"manifest": json.dumps(manifest)}).items():
            attributes[f"cryptomatte/{name_hash(layer) >> 4:07x}/{name}"] = text
    return attributes
