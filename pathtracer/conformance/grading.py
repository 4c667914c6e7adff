"""Grades another engine's frames against the pack."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pathtracer.comparison.verdict.frame import Frame, load_frame
from pathtracer.conformance.case import Case
from pathtracer.conformance.measurement import Measurement, noise_bound
from pathtracer.conformance.pack import select
from pathtracer.conformance.report import Report, Result, judge, not_finite
from pathtracer.errors import InputError, located

TOLERANCE = 0.02
_MAX_TOLERANCE = 0.5
_SUFFIXES = (".exr", ".hdr", ".png")  # The most exact format is preferred.


def grade(
    folder: str | os.PathLike[str], scenes: Iterable[str] = (), *, tolerance: float = TOLERANCE
) -> Report:
    """Judge the frames NAME.exr, NAME.hdr or NAME.png in a folder, for the named scenes or for all."""
    cases = select(scenes)
    if not 0 < tolerance <= _MAX_TOLERANCE:
        raise InputError(f"tolerance: should be above 0 and at most {_MAX_TOLERANCE}, got {tolerance}")
    with located(folder):
        files = {path.name.lower(): path for path in sorted(Path(folder).iterdir())}
        paths = [next(filter(None, (files.get(c.name + s) for s in _SUFFIXES)), None) for c in cases]
        if not any(paths):
            raise InputError(f"holds no frame, such as {cases[0].name}.exr, .hdr or .png")
    return Report([_grade_case(c, path, tolerance) for c, path in zip(cases, paths, strict=True)], tolerance)


def _grade_case(case: Case, path: Path | None, tolerance: float) -> Result:
    if path is None:
        return Result(case.name, "missing", case.failure)
    frame = load_frame(path, "frame")
    with located(path):
        zoom = _zoom(case, frame)
    if frame.broken.any():
        return not_finite(case, int(frame.broken.sum()), "pixels", str(path))
    return judge(case, _measure(case, frame, zoom), tolerance, tolerance, str(path))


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
