"""Joins renders of one picture that took different samples."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from pathtracer.errors import InputError, located, warn
from pathtracer.film.accuracy import relative_error
from pathtracer.film.cryptomatte import MergedMattes
from pathtracer.film.image import Image, read_image
from pathtracer.film.provenance import PICTURE, Part, Provenance, sample_counts
from pathtracer.options.aovs import DENOISED, DENOISED_ALPHA, LIGHT_AOVS, SAMPLES, TRANSMITTANCE
from pathtracer.scene.settings import MAX_SAMPLES

_RENEW_HASH = (
    ". One is from a release that hashed some scenes differently; if they are of one scene, "
    "render the older one again with --resume, which renews its hash, and name it first"
)


def merge(images: Iterable[Image | str | os.PathLike[str]]) -> Image:
    """The mean of images or EXR files, by their counts of samples. Only one file is in memory at a time.

    Other scenes or settings, and samples that are in two of them, are an `InputError`.
    """
    if isinstance(images, Image | str | os.PathLike):
        raise InputError("merge takes a list of images")
    total: _Total | None = None
    for index, source in enumerate(images):
        name, image = (
            (f"images[{index}]", source) if isinstance(source, Image) else (str(source), read_image(source))
        )
        with located(name):
            total = total or _Total(name, image)
            total.add(name, image)
    if total is None:
        raise InputError("merge needs at least one image")
    for message in total.notes:
        warn(message, stacklevel=3)
    return total.image()


class _Total:
    def __init__(self, name: str, first: Image) -> None:
        self._first_name = name
        self._first = Provenance.of(first)
        self._metadata = dict(first.metadata)
        self._counts, self._variance = np.zeros(first.alpha.shape), np.zeros(first.rgb.shape)
        self._sums = {name: np.zeros(values.shape) for name, values in _averaged(first).items()}
        self._surface: dict[str, np.ndarray] = {}
        self._mattes = MergedMattes()
        self._made: list[Provenance] = []
        self._parts: list[tuple[Part, str]] = []
        self.notes: list[str] = []

    def add(self, name: str, image: Image) -> None:
        made = Provenance.of(image)
        if difference := made.difference(self._first, PICTURE):
            is_older = made.hash_version != self._first.hash_version and not made.is_of_same_scene(
                self._first
            )
            advice = _RENEW_HASH if is_older else ""
            raise InputError(f"{difference}, and so cannot be merged with {self._first_name}{advice}")
        if (
            made.released_hash
        ):  # This image links both versions of the hash, so the rest are compared with it.
            self._first = made
            self._metadata |= made.model_dump(include={"scene_hash", "hash_version", "released_hash"})
        counts = sample_counts(image)
        averaged = _averaged(image)
        for part in made.parts or [Part(seed=made.seed, first_sample=made.first_sample, spp=counts.max())]:
            self._claim(part, name)
        self._made.append(made)
        self._mattes.add(image.aovs, counts)
        self._counts += counts
        if self._counts.max() > MAX_SAMPLES:
            raise InputError(f"takes the samples of a pixel past the limit of {MAX_SAMPLES}")
        assert image.stderr is not None
        weights = counts[..., None].astype(float)
        self._variance += np.square(weights * np.where(weights > 0, image.stderr, 0))
        for layer in sorted(self._sums.keys() ^ averaged.keys() | {DENOISED} & image.aovs.keys()):
            self._sums.pop(layer, None)
            cause = "is no mean of samples" if layer == DENOISED else "is not in every image"
            self.notes = list(dict.fromkeys([*self.notes, f"the layer `{layer}` {cause}, and is left out"]))
        for layer, sums in self._sums.items():
            sums += weights * averaged[layer]
        if "motion" in image.aovs and "motion" not in self._surface:
            self._metadata["motion_camera"] = image.metadata.get("motion_camera")
        self._metadata = image.metadata | self._metadata  # with the tables of names
        self._surface = {
            k: v for k, v in image.aovs.items() if k not in (*averaged, DENOISED, DENOISED_ALPHA, SAMPLES)
        } | self._surface

    def _claim(self, part: Part, name: str) -> None:
        for other, owner in self._parts:
            first, end = max(part.first_sample, other.first_sample), min(_end(part), _end(other))
            if part.seed == other.seed and first < end:
                raise InputError(
                    f"samples {first} to {end - 1} of seed {part.seed} are in {owner} too; "
                    "render with another seed or first sample"
                )
        self._parts.append((part, name))

    def image(self) -> Image:
        counts = np.maximum(self._counts, 1)[..., None]
        means = {layer: (sums / counts).astype(np.float32) for layer, sums in self._sums.items()}
        stderr = np.where(self._counts[..., None] > 0, np.sqrt(self._variance) / counts, np.inf).astype(
            np.float32
        )
        rgb = means.pop("rgb")
        alpha = means.pop("alpha")[..., 0]
        is_even = np.ptp(self._counts) == 0
        uneven = {} if is_even else {SAMPLES: self._counts.astype(np.uint32)}
        error = relative_error(rgb, stderr)
        metadata = self._header(is_even) | {"relative_error": error if math.isfinite(error) else None}
        mattes = self._mattes.layers(alpha, bool(metadata.get("transparent")))
        return Image(rgb, alpha, stderr, self._surface | mattes | means | uneven, metadata)

    def _header(self, is_even: bool) -> dict[str, Any]:
        made = self._made
        parts = _joined([part for part, _ in self._parts])
        is_one_range = len(parts) == 1 and is_even and parts[0].spp == self._counts.min()
        header = {key: value for key, value in self._metadata.items() if key not in ("state", "parts")}
        for key in "device", "version", "sampler":
            header[key] = "+".join(sorted({word for each in made for word in getattr(each, key).split("+")}))
        paths = sum(each.paths_per_sample * each.spp for each in made) / max(
            sum(each.spp for each in made), 1
        )
        replicates = min(each.max_replicates for each in made)
        header |= {} if is_one_range else {"parts": [part.model_dump() for part in parts]}
        return header | {
            "spp": int(self._counts.min()),
            "seed": parts[0].seed if parts[0].seed == parts[-1].seed else None,
            "first_sample": parts[0].first_sample if is_one_range else None,
            "replicates": min(replicates, int(self._counts.min())),
            "max_replicates": replicates,
            "pilot": any(each.pilot for each in made),
            "paths_per_sample": paths,
            "non_finite_samples": sum(each.non_finite_samples for each in made),
            "stopped_by": "spp",
            "target_error": None,
            "time_limit": None,
            "denoise": False,
            "warnings": list(
                dict.fromkeys([*(text for each in made for text in each.warnings), *self.notes])
            ),
        }


def _averaged(image: Image) -> dict[str, np.ndarray]:
    light = {name: image.aovs[name] for name in (*LIGHT_AOVS, TRANSMITTANCE) if name in image.aovs}
    return {"rgb": image.rgb, "alpha": image.alpha[..., None]} | light


def _end(part: Part) -> int:
    return part.first_sample + part.spp


def _joined(parts: list[Part]) -> list[Part]:
    joined: list[Part] = []
    for part in sorted(parts, key=lambda part: (part.seed, part.first_sample)):
        if joined and (joined[-1].seed, _end(joined[-1])) == (part.seed, part.first_sample):
            joined[-1] = joined[-1].replace(spp=joined[-1].spp + part.spp)
        else:
            joined.append(part)
    return joined
