"""Mattes by name, as in Friedman and Jones, Cryptomatte Specification 1.2."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from pathtracer.options.aovs import CRYPTO_LAYERS, CRYPTO_NAMES, CRYPTOMATTE
from pathtracer.scene.labels import material_labels, object_labels
from pathtracer.scene.scene import Scene

_RANKS = 2 * CRYPTO_LAYERS


def name_hash(name: str) -> int:
    """The bits of its id, which as a float is neither denormal, infinite nor NaN."""
    import mmh3

    bits = mmh3.hash(name.encode(errors="backslashreplace"), signed=False)
    return bits ^ 1 << 23 if bits >> 23 & 255 in (0, 255) else bits


def _names(scene: Scene) -> dict[str, list[str]]:
    return dict(zip(CRYPTO_NAMES, (object_labels(scene), material_labels(scene)), strict=True))


def manifests(scene: Scene) -> dict[str, dict[str, str]]:
    return {
        layer: {name: f"{name_hash(name):08x}" for name in names} for layer, names in _names(scene).items()
    }


def crypto_layers(scene: Scene, runs: Iterable[np.ndarray], shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Each run has a row for each of some pixels: for each of its samples, the index of an object plus 1, or 0."""
    ids = {layer: np.array([0, *map(name_hash, names)], np.uint32) for layer, names in _names(scene).items()}
    parts = [[_ranked(table[run]) for table in ids.values()] for run in runs]
    return {
        f"{layer}{index:02}": np.ascontiguousarray(plane)
        for layer, ranks in zip(ids, np.concatenate(parts, axis=1), strict=True)
        for index, plane in enumerate(np.split(ranks.reshape(*shape, -1), CRYPTO_LAYERS, axis=2))
    }


def _ranked(samples: np.ndarray) -> np.ndarray:
    """(pixels, ranks, 2): each id and its coverage, the largest first."""
    samples = np.sort(samples, axis=1)
    is_first = np.ones(samples.shape, bool)
    is_first[:, 1:] = samples[:, 1:] != samples[:, :-1]
    starts = np.flatnonzero(is_first)
    ids, pixels = samples.ravel()[starts], starts // samples.shape[1]
    shares = np.diff(starts, append=samples.size) / samples.shape[1]
    order = np.lexsort([-shares, pixels])
    order = order[ids[order] != 0]
    ranks = np.arange(len(order)) - np.searchsorted(pixels[order], pixels[order])
    order, ranks = order[ranks < _RANKS], ranks[ranks < _RANKS]
    ranked = np.zeros((len(samples), _RANKS, 2), np.float32)
    ranked[pixels[order], ranks, 0], ranked[pixels[order], ranks, 1] = (
        ids[order].view(np.float32),
        shares[order],
    )
    return ranked


def crypto_attributes(metadata: dict[str, Any]) -> dict[str, str]:
    """What a compositor reads in the header of an EXR file."""
    attributes = {}
    for layer, manifest in metadata.get(CRYPTOMATTE, {}).items():
        fields = {"name": layer, "hash": "MurmurHash3_32", "conversion": "uint32_to_float32"}
        for name, text in (fields | {"manifest": json.dumps(manifest)}).items():
            attributes[f"cryptomatte/{name_hash(layer) >> 4:07x}/{name}"] = text
    return attributes
