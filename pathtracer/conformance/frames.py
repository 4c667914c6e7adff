"""Finds another engine's frames in a folder, and measures their regions."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pathtracer.comparison.verdict.frame import Frame, load_frame
from pathtracer.conformance.case import Case
from pathtracer.conformance.measurement import Measurement, noise_bound
from pathtracer.conformance.pack import all_cases
from pathtracer.errors import InputError, located
from pathtracer.images.color import linear_to_srgb

_SUFFIXES = (".exr", ".hdr", ".png")  # The most exact format is preferred.


class Reading(NamedTuple):
    """`by_encoding` measures a frame under each encoding that its file could have. A linear file has only "srgb"."""

    path: Path
    by_encoding: dict[str, Measurement]
    broken_pixels: int

    @property
    def measured(self) -> Measurement:
        return self.by_encoding["srgb"]


def find_frames(folder: str | os.PathLike[str]) -> dict[str, Path]:
    """Returns the file of each scene of the pack that has one."""
    with located(folder):
        files = {path.name.lower(): path for path in sorted(Path(folder).iterdir())}
    return {
        name: files[name + suffix]
        for name in all_cases()
        for suffix in reversed(_SUFFIXES)
        if name + suffix in files
    }


def read_frame(case: Case, path: Path) -> Reading:
    frame = load_frame(path, "frame")
    with located(path):
        zoom = _zoom(case, frame)
    frames = {"srgb": frame} | ({"gamma-2.2": _decoded_by_power(frame)} if frame.levels else {})
    by_encoding = {encoding: _measure(case, decoded, zoom) for encoding, decoded in frames.items()}
    return Reading(path, by_encoding, int(frame.broken.sum()))


def _decoded_by_power(frame: Frame) -> Frame:
    """Undoes sRGB's curve, by which the file was read, and decodes it with a power of 2.2."""
    rgb, upper = (linear_to_srgb(values) ** 2.2 for values in (frame.rgb, frame.rgb + frame.rounding))
    return replace(frame, rgb=rgb, rounding=upper - rgb)


def _zoom(case: Case, frame: Frame) -> int:
    height, width = frame.rgb.shape[:2]
    least_width, least_height = case.size
    zoom = height // least_height
    if (width, height) != (zoom * least_width, zoom * least_height):
        raise InputError(
            f"should be {least_width}x{least_height} or a whole multiple of that, got {width}x{height}"
        )
    return zoom


def _measure(case: Case, frame: Frame, zoom: int) -> Measurement:
    windows = [
        np.s_[y : y + height, x : x + width] for x, y, width, height in np.multiply(case.regions, zoom)
    ]
    pixels, rounding = (np.array([layer[w] for w in windows]) for layer in (frame.rgb, frame.rounding))
    white = np.inf if frame.levels is None else 1
    return Measurement(pixels.mean(axis=(1, 2)), _noise(pixels), rounding.mean(axis=(1, 2)), white)


def _noise(pixels: np.ndarray) -> np.ndarray:
    """Bounds the noise from diagonal differences in blocks of 2x2, which keep a pixel's variance but no gradient."""
    differences = (
        pixels[:, ::2, ::2] + pixels[:, 1::2, 1::2] - pixels[:, ::2, 1::2] - pixels[:, 1::2, ::2]
    ) / 2
    blocks = differences[0, :, :, 0].size
    return noise_bound(np.sqrt(np.square(differences).mean(axis=(1, 2)) / (4 * blocks)), blocks)
