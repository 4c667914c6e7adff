"""Joins renders of one picture that took different samples."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from pathtracer.errors import InputError, located, warn
from pathtracer.film.accuracy import image_error
from pathtracer.film.composite import shadow_of
from pathtracer.film.cryptomatte import MergedMattes
from pathtracer.film.exr_space import Conversion
from pathtracer.film.image import Image, errors_of, layers_of
from pathtracer.film.provenance import PICTURE, Part, Provenance, sample_counts
from pathtracer.film.reading import read_image
from pathtracer.options.aovs import (
    ALPHA,
    BACKDROP,
    CATCHER_PARTS,
    CATCHER_WEIGHT,
    COLOR,
    DENOISED,
    DENOISED_AOVS,
    LIGHT_AOVS,
    SAMPLES,
    SHADOW_CATCHER,
    TRANSMITTANCE,
    WITH_OBJECTS,
    WITHOUT_OBJECTS,
)
from pathtracer.scene.settings import MAX_SAMPLES

_GREY_SHADOW = (
    "one image is from a release with a grey shadow; that is averaged in, and `shadow_catcher` is left out"
)
_RENEW_HASH = (
    ". One is from a release that hashed some scenes differently; if they are of one scene, "
    "render the older one again with --resume, which renews its hash, and name it first"
)


def merge(images: Iterable[Image | str | os.PathLike[str]]) -> Image:
    """Return the mean of images or EXR files, weighted by their samples. Only one file is in memory at a time.

    Other scenes or settings, and samples that are in two of them, are an `InputError`. The result is saved in the
    colour space of the images, if they all have the same one.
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
    """Adds up images one by one. Each pixel is weighted by its count of samples."""

    def __init__(self, name: str, first: Image) -> None:
        self._first_name = name
        self._first = Provenance.of(first)
        self._metadata = dict(first.metadata)
        self._counts = np.zeros((*first.alpha.shape, 1))
        self._variances: dict[str, np.ndarray] = {}
        self._space = first.conversion.space if first.conversion else None
        self._converted_variances: dict[str, np.ndarray] = {}
        self._sums = {name: np.zeros(values.shape) for name, values in _averaged(first).items()}
        self._surface: dict[str, np.ndarray] = {}
        self._mattes = MergedMattes()
        self._provenances: list[Provenance] = []
        self._parts: list[tuple[Part, str]] = []
        self.notes: list[str] = []

    def add(self, name: str, image: Image) -> None:
        provenance = Provenance.of(image)
        if difference := provenance.difference(self._first, PICTURE):
            is_older = (
                provenance.hash_version != self._first.hash_version
                and not provenance.is_of_same_scene(self._first)
            )
            advice = _RENEW_HASH if is_older else ""
            raise InputError(f"{difference}, and so cannot be merged with {self._first_name}{advice}")
        # An image that has both versions of the hash links them, so the rest are compared with it.
        if provenance.released_hash:
            self._first = provenance
            self._metadata |= provenance.model_dump(include={"scene_hash", "hash_version", "released_hash"})
        counts = sample_counts(image)
        averaged = _averaged(image)
        for part in provenance.parts or [
            Part(seed=provenance.seed, first_sample=provenance.first_sample, spp=counts.max())
        ]:
            self._claim(part, name)
        self._provenances.append(provenance)
        self._mattes.add(image.aovs, counts)
        weights = counts[..., None].astype(float)
        self._add_errors(self._variances, errors_of(image), weights)
        if image.conversion and image.conversion.space == self._space:
            self._add_errors(self._converted_variances, image.conversion.errors, weights)
        else:
            self._space = None
        self._counts += weights
        if self._counts.max() > MAX_SAMPLES:
            raise InputError(f"takes the samples of a pixel past the limit of {MAX_SAMPLES}")
        for layer in sorted(self._sums.keys() ^ averaged.keys() | {DENOISED} & image.aovs.keys()):
            self._sums.pop(layer, None)
            cause = "is no mean of samples" if layer == DENOISED else "is not in every image"
            note = f"the layer `{layer}` {cause}, and is left out"
            is_of_catcher = layer in (SHADOW_CATCHER, *CATCHER_PARTS)
            self.notes = list(dict.fromkeys([*self.notes, _GREY_SHADOW if is_of_catcher else note]))
        for layer, sums in self._sums.items():
            sums += weights * averaged[layer]
        if "motion" in image.aovs and "motion" not in self._surface:
            self._metadata["motion_camera"] = image.metadata.get("motion_camera")
        self._metadata = image.metadata | self._metadata  # A later image may bring the tables that name ids.
        if image.metadata.get("missing_paths"):
            self._metadata["missing_paths"] = True
        self._surface = {
            k: v for k, v in image.aovs.items() if k not in (*averaged, *DENOISED_AOVS, SAMPLES)
        } | self._surface

    def _add_errors(
        self, variances: dict[str, np.ndarray], errors: dict[str, np.ndarray], weights: np.ndarray
    ) -> None:
        """Adds the errors as independent. One that only some images have is unknown where the others have samples."""
        for layer in variances | errors:
            before = variances.get(layer, np.where(self._counts > 0, np.inf, 0))
            stderr = np.where(weights > 0, np.atleast_3d(errors.get(layer, np.inf)), 0)
            variances[layer] = np.square(weights * stderr) + before

    def _claim(self, part: Part, name: str) -> None:
        """Records that the image `name` has that range of samples, or refuses it if another image has any of them."""
        for other, owner in self._parts:
            first, end = max(part.first_sample, other.first_sample), min(_end(part), _end(other))
            if part.seed == other.seed and first < end:
                raise InputError(
                    f"samples {first} to {end - 1} of seed {part.seed} are in {owner} too; "
                    "render with another seed or first sample"
                )
        self._parts.append((part, name))

    def image(self) -> Image:
        counts = np.maximum(self._counts, 1)
        means = {layer: _as_layer(sums / counts) for layer, sums in self._sums.items()}
        errors, converted = (
            {
                layer: _as_layer(np.where(self._counts > 0, np.sqrt(variance) / counts, np.inf))
                for layer, variance in variances.items()
                if layer in means
            }
            for variances in (self._variances, self._converted_variances)
        )
        if SHADOW_CATCHER in means:
            _divide_anew(means, self._surface.get(BACKDROP))
        error = image_error(means, errors)
        rgb, alpha, stderr = means.pop(COLOR), means.pop(ALPHA), errors.pop(COLOR)
        is_even = np.ptp(self._counts) == 0
        uneven = {} if is_even else {SAMPLES: self._counts[..., 0].astype(np.uint32)}
        metadata = self._header(is_even) | {"relative_error": error if math.isfinite(error) else None}
        mattes = self._mattes.layers(alpha, bool(metadata.get("transparent")))
        aovs = self._surface | mattes | means | uneven
        conversion = Conversion(self._space, converted) if self._space else None
        return Image(rgb, alpha, stderr, aovs, metadata, stderr_of=errors, conversion=conversion)

    def _header(self, is_even: bool) -> dict[str, Any]:
        parts = _joined([part for part, _ in self._parts])
        is_one_range = len(parts) == 1 and is_even and parts[0].spp == self._counts.min()
        header = {key: value for key, value in self._metadata.items() if key not in ("state", "parts")}
        for key in "device", "version", "sampler":
            header[key] = "+".join(
                sorted({word for each in self._provenances for word in getattr(each, key).split("+")})
            )
        paths = sum(each.paths_per_sample * each.spp for each in self._provenances) / max(
            sum(each.spp for each in self._provenances), 1
        )
        replicates = min(each.max_replicates for each in self._provenances)
        header |= {} if is_one_range else {"parts": [part.model_dump() for part in parts]}
        return header | {
            "spp": int(self._counts.min()),
            "seed": parts[0].seed if parts[0].seed == parts[-1].seed else None,
            "first_sample": parts[0].first_sample if is_one_range else None,
            "replicates": min(replicates, int(self._counts.min())),
            "max_replicates": replicates,
            "pilot": any(each.pilot for each in self._provenances),
            "paths_per_sample": paths,
            "non_finite_samples": sum(each.non_finite_samples for each in self._provenances),
            "stopped_by": "spp",
            "target_error": None,
            "time_limit": None,
            "denoise": False,
            "warnings": list(
                dict.fromkeys([*(text for each in self._provenances for text in each.warnings), *self.notes])
            ),
        }


def _averaged(image: Image) -> dict[str, np.ndarray]:
    """Returns the layers that a merge averages, each as a (height, width, channels) array."""
    layers = layers_of(image)
    names = COLOR, ALPHA, *LIGHT_AOVS, TRANSMITTANCE, SHADOW_CATCHER, *CATCHER_PARTS
    averaged = {name: np.atleast_3d(layers[name]) for name in names if name in layers}
    if averaged.keys() >= {SHADOW_CATCHER, *CATCHER_PARTS}:
        return averaged | {SHADOW_CATCHER: averaged[SHADOW_CATCHER] * averaged[CATCHER_WEIGHT]}
    return {name: values for name, values in averaged.items() if name != SHADOW_CATCHER}


def _divide_anew(means: dict[str, np.ndarray], backdrop: np.ndarray | None) -> None:
    """Replaces the mean of the images' weighted shadows by the ratio of all their light, in every layer that has it."""
    weight, shadow = means[CATCHER_WEIGHT], shadow_of(means[WITH_OBJECTS], means[WITHOUT_OBJECTS])
    change = weight * shadow - means[SHADOW_CATCHER]
    means[SHADOW_CATCHER] = shadow
    if TRANSMITTANCE not in means:
        means[COLOR] += change
        return
    means[TRANSMITTANCE] += change
    if backdrop is not None:
        means[COLOR] += change * backdrop
    else:
        np.copyto(means[ALPHA], (1 - means[TRANSMITTANCE].mean(axis=2)).clip(0, 1), where=weight.any(axis=2))


def _as_layer(values: np.ndarray) -> np.ndarray:
    return (values[..., 0] if values.shape[2] == 1 else values).astype(np.float32)


def _end(part: Part) -> int:
    return part.first_sample + part.spp


def _joined(parts: list[Part]) -> list[Part]:
    """Sorts the ranges of samples, and joins those that follow one another in the same seed."""
    joined: list[Part] = []
    for part in sorted(parts, key=lambda part: (part.seed, part.first_sample)):
        if joined and (joined[-1].seed, _end(joined[-1])) == (part.seed, part.first_sample):
            joined[-1] = joined[-1].replace(spp=joined[-1].spp + part.spp)
        else:
            joined.append(part)
    return joined
