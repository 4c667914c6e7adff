"""An image together with the exact sums of its film, in one EXR file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.film.film import IOR_STACK_OVERFLOWS, NON_FINITE, PATHS, Film
from pathtracer.film.image import Image, exr_attributes, exr_channels
from pathtracer.film.provenance import Provenance, sample_counts
from pathtracer.film.sums import Sums
from pathtracer.formats.exr_bands import Band, read_bands, write_bands
from pathtracer.options.aovs import LIGHT_AOVS, STATE

_RUN_PIXELS = 2**14


def save_with_sums(path: Path, image: Image, more_metadata: dict[str, Any], film: Film) -> None:
    assert film.store
    (closed, unfinished) = film.store.sheets
    channels = exr_channels(image)
    width = image.rgb.shape[1]
    ends = film.first_sample + film.samples[film.samples > 0]
    sheets = [
        sheet
        for sheet in (closed, unfinished)
        if sheet.is_used and (sheet is closed or (ends % film.block).any())
    ]

    def band(rows: range) -> Band:
        planes = {name: values[rows.start : rows.stop] for name, values in channels.items()}
        for sheet in sheets:
            sums = sheet.read(rows.start * width, len(rows) * width).reshape(-1, len(rows), width)
            planes |= zip(sheet.names, sums, strict=True)
        return planes

    write_bands(path, (width, len(image.rgb)), exr_attributes(image.metadata | more_metadata), band)


@np.errstate(all="ignore")
def restore(film: Film, path: Path, image: Image, made: Provenance) -> None:
    """Fill an empty film from a file and its image. Without the sums, they are right to rounding."""
    assert film.store and image.stderr is not None
    light = [image.aovs[name] for name in LIGHT_AOVS if name in image.aovs]
    is_composite = bool(image.metadata.get("composite"))  # its pixels are then not the film's means
    if not is_composite:
        film.mean[:] = np.dstack([image.rgb, image.alpha, *light]).reshape(film.mean.shape)
    film.stderr[:] = image.stderr.reshape(-1, 3)
    film.samples[:] = sample_counts(image).ravel()
    film.tally[NON_FINITE] = made.non_finite_samples
    film.tally[PATHS] = made.state.paths if made.state else round(made.paths_per_sample * film.samples.sum())
    film.tally[IOR_STACK_OVERFLOWS] = made.state.media_overflows if made.state else 0
    for rows, planes in read_bands(path, STATE):
        sheets = [sheet for sheet in film.store.sheets if planes.keys() >= set(sheet.names)]
        if sum(len(sheet.names) for sheet in sheets) != len(planes):
            raise InputError(f"some of its `{STATE}*` channels are missing")
        for sheet in sheets:
            sheet.write(
                rows.start * image.rgb.shape[1], np.array([planes[name].ravel() for name in sheet.names])
            )
    has_sums = any(sheet.is_used for sheet in film.store.sheets)
    for run in _sampled_runs(film):
        if is_composite:
            film.mean[run.start : run.stop] = film.sums(run).mean_and_error()[0].T
        mean = film.mean[run.start : run.stop].T
        stderr = film.stderr[run.start : run.stop].T
        if not (has_sums or is_composite) and np.isfinite(mean).all():
            end = film.first_sample + int(film.samples[run.start])
            film.store.write(run.start, Sums.guessed(mean, stderr, film.replicates, film.first_sample, end))
        elif not _agree(film.sums(run), mean, stderr):
            raise InputError("is damaged or has been edited: its pixels are not those of its sums")


def _agree(sums: Sums, mean: np.ndarray, stderr: np.ndarray) -> bool:
    """Sums that were once guessed give the error only roughly, and one even where it was unknown."""
    found, error = sums.mean_and_error()
    is_close = np.isclose(error, stderr, 1e-2, 1e-4 * np.abs(mean[:3])) | np.isinf(stderr)
    return bool(np.allclose(found, mean, 1e-6, 1e-30) and is_close.all())


def _sampled_runs(film: Film) -> Iterator[range]:
    for run in film.runs(film.samples.max() + 1):
        if film.samples[run.start]:
            yield from (run[start : start + _RUN_PIXELS] for start in range(0, len(run), _RUN_PIXELS))
