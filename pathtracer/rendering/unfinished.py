"""Keeps the samples of unfinished renders, in files beside the output that they were meant for.

The files for `out.exr` or `out.png` are `out.checkpoint.exr`, `out.checkpoint-2.exr` and so on.
"""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from pathtracer.errors import InputError, located, warn
from pathtracer.film.image import Image
from pathtracer.film.provenance import PICTURE, Provenance, sample_counts
from pathtracer.film.reading import read_image, read_metadata
from pathtracer.options.aovs import LIGHT_AOVS

INTERRUPTED = "interruption"  # This is the `stopped_by` of an unfinished image.
_SPARE = re.compile(r"(.*)\.checkpoint(-\d+)?\.exr", re.DOTALL)


def output_stem(name: str) -> str | None:
    """Returns the stem of the output that a checkpoint of this name belongs to, or None for any other name."""
    match = _SPARE.fullmatch(name)
    return match[1] if match else None


def spare_names(output: Path) -> Iterator[Path]:
    stem = output_stem(output.name) or output.stem
    for number in itertools.count(1):
        yield output.with_name(f"{stem}.checkpoint{f'-{number}' * (number > 1)}.exr")


def free_name(output: Path) -> Path:
    return next(name for name in spare_names(output) if not os.path.lexists(name))


def spare_files(output: Path) -> list[Path]:
    stem = output_stem(output.name) or output.stem
    with located(output.parent):
        return sorted(path for path in output.parent.iterdir() if output_stem(path.name) == stem)


def set_aside(path: Path) -> Path:
    """Moves a file to a free name beside it. If the path is a link, its target is moved."""
    with located(path):
        target = path.resolve() if path.is_symlink() else path
        return target.rename(free_name(target))


def make_room(path: Path, image: Image) -> None:
    """Sets aside an unfinished render at `path`, unless `image` holds all of its samples."""
    if _would_lose_samples(path, image):
        warn(
            f"{path} held the samples of an unfinished render; they are now in {set_aside(path)}, "
            "where --resume finds them"
        )


def _would_lose_samples(path: Path, image: Image) -> bool:
    try:
        if path.suffix.lower() != ".exr" or not path.is_file():
            return False
        if read_metadata(path).get("stopped_by") != INTERRUPTED:
            return False
        old = read_image(path)
    except InputError:  # The file is damaged, and could never be resumed.
        return False
    try:
        before, after = Provenance.of(old), Provenance.of(image)
    except InputError:
        return True
    if before.difference(after, PICTURE) or (old.aovs.keys() - image.aovs.keys()) & set(LIGHT_AOVS):
        return True
    starts = {(part.seed, part.first_sample) for part in after.parts or [after]}
    has_range = (before.seed, before.first_sample) in starts
    return not (has_range and (sample_counts(image) >= sample_counts(old)).all())
