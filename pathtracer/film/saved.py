"""Saves an image together with the exact sums of its film in one EXR file, and restores the film from that."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.film.channels import SHADOWED, Channels, rows_of
from pathtracer.film.film import INTERIOR_OVERFLOWS, NON_FINITE, PATHS, Film
from pathtracer.film.image import Image, errors_of, exr_attributes, exr_channels, layers_of
from pathtracer.film.provenance import Provenance, sample_counts
from pathtracer.film.store import SumStore
from pathtracer.film.sums import Sums
from pathtracer.formats.exr_bands import Band, read_bands, write_bands
from pathtracer.options.aovs import COLOR, STATE

_RUN_PIXELS = 2**14  # The sums of at most so many pixels are checked at a time, which bounds the memory.
_CONVERSION_ROUNDING = 2e-6


def save_with_sums(path: Path, image: Image, more_metadata: dict[str, Any], film: Film) -> None:
    assert film.store
    channels = exr_channels(image)
    width = image.rgb.shape[1]
    has_open_block = ((film.first_sample + film.samples[film.samples > 0]) % film.block).any()
    tables = [film.store.closed, film.store.open] if has_open_block else [film.store.closed]

    def band(rows: range) -> Band:
        planes = {name: values[rows.start : rows.stop] for name, values in channels.items()}
        for table in filter(lambda table: table.is_used, tables):
            sums = table.read(rows.start * width, len(rows) * width).reshape(-1, len(rows), width)
            planes |= zip(table.names, sums, strict=True)
        return planes

    attributes = exr_attributes(replace(image, metadata=image.metadata | more_metadata))
    write_bands(path, (width, len(image.rgb)), attributes, band)


@np.errstate(all="ignore")
def restore(film: Film, path: Path, image: Image, provenance: Provenance) -> None:
    """Fills an empty film from a file and its image. If the file has no sums, they are made to fit the image."""
    assert film.store
    stated = errors_of(image)[COLOR].reshape(-1, 3)
    if not (is_composite := film.compositor is not None):  # A composite's pixels are not the film's means.
        _fill(film.mean, layers_of(image))
        _fill(film.stderr, errors_of(image))
    film.samples[:] = sample_counts(image).ravel()
    state = provenance.state
    film.tally[NON_FINITE] = provenance.non_finite_samples
    film.tally[PATHS] = state.paths if state else round(provenance.paths_per_sample * film.samples.sum())
    film.tally[INTERIOR_OVERFLOWS] = state.media_overflows if state else 0
    _read_sums(film.store, film.channels, path, image.rgb.shape[1])
    has_sums = is_composite or film.store.closed.is_used or film.store.open.is_used
    for run in _sampled_runs(film):
        mean, stderr = (rows_of(records[run.start : run.stop]) for records in (film.mean, film.stderr))
        if not has_sums and np.isfinite(mean).all():
            end = film.first_sample + int(film.samples[run.start])
            sums = Sums(film.channels, film.replicates, len(run), film.first_sample, end)
            sums.imitate(mean, stderr)
            film.store.write(run, sums)
            film.find_converted_errors(run, sums)
            continue
        sums = film.sums(run)
        summed_mean, summed_error = sums.mean_and_error()
        # Converting a colour to the file's space and back has rounded each channel by a part of the largest.
        is_rounded = np.abs(summed_mean - mean) <= _CONVERSION_ROUNDING * np.abs(summed_mean).max(axis=0)
        np.copyto(mean, summed_mean, where=is_composite | (is_rounded & bool(image.conversion)))
        np.copyto(stderr, summed_error, where=np.isinf(stderr))
        film.find_composite_errors(run, sums)
        film.find_converted_errors(run, sums)
        # Sums that were once made to fit an image give its error only roughly.
        slack = 1e-4 * np.abs(mean[film.channels.varying_rows])
        if is_composite:
            # The error that a file states is that of the whole, or that of the objects' light alone.
            part, kinds = slice(run.start, run.stop), (film.composite_errors[COLOR], film.stderr[COLOR])
            errors_agree = any(
                np.allclose(each[part], stated[part], 1e-2, slack[:3].T + 1e-6) for each in kinds
            )
        else:
            errors_agree = np.allclose(summed_error, stderr, 1e-2, slack)
        if not (errors_agree and np.allclose(summed_mean, mean, 1e-6, 1e-30)):
            raise InputError("is damaged or has been edited: its pixels are not those of its sums")


def _fill(records: np.ndarray, layers: dict[str, np.ndarray]) -> None:
    for name in layers.keys() & set(records.dtype.names or ()):
        records[name] = layers[name].reshape(records[name].shape)


def _read_sums(store: SumStore, channels: Channels, path: Path, width: int) -> None:
    """Copies the file's sums, if it has any, to the store. Those that a release did not keep are unknown."""
    for rows, planes in read_bands(path, STATE):
        planes = _with_colored_catchers(planes, channels)
        tables = [table for table in (store.closed, store.open) if planes.keys() & set(table.names)]
        if planes.keys() ^ {name for table in tables for name in table.names} not in (
            set(),
            store.newer_names,
        ):
            raise InputError(f"some of its `{STATE}*` channels are missing")
        unknown = np.full((len(rows), width), np.nan, np.float32)
        for table in tables:
            table.write(
                rows.start * width, np.array([planes.get(name, unknown).ravel() for name in table.names])
            )


def _with_colored_catchers(planes: Band, channels: Channels) -> Band:
    """Release 0.2 kept one grey row for each light of a catcher. That row then serves all three colours."""
    names = channels.row_names
    if SHADOWED not in names or any(f".{len(names) - 1:02}_" in name for name in planes):
        return planes
    first = names.index(SHADOWED)
    widened: Band = {}
    for name, plane in planes.items():
        kind, _, place = name.rpartition(".")
        row, _, part = place.partition("_")
        if row.isdecimal() and int(row) >= first:
            start = first + 3 * (int(row) - first)
            widened |= {f"{kind}.{start + color:02}_{part}": plane for color in range(3)}
        else:
            widened[name] = plane
    return widened


def _sampled_runs(film: Film) -> Iterator[range]:
    for run in film.runs(film.samples.max() + 1):
        if film.samples[run.start]:
            yield from (run[start : start + _RUN_PIXELS] for start in range(0, len(run), _RUN_PIXELS))
