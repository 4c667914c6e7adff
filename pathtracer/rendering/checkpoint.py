"""Chooses the file in which a render keeps its state, and finds the earlier render that it goes on from."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.film.image import Image, check_output, errors_of
from pathtracer.film.provenance import PICTURE, SAMPLING, Provenance, sample_counts
from pathtracer.film.reading import read_image
from pathtracer.options.aovs import COLOR, LIGHT_AOVS
from pathtracer.options.path import AUTO_INTEGRATORS, Options
from pathtracer.rendering.unfinished import INTERRUPTED, free_name, make_room, spare_files
from pathtracer.util.atomic import remove_leftovers

File = str | os.PathLike[str]


class ResumeError(InputError):
    """Raised for a file that is of another render, or is damaged."""


@dataclass
class Checkpoint:
    """The files of one render's state. The finished state goes to `path` if a checkpoint was `asked` for.

    The state of a render that is long or is interrupted goes there too, unless that would replace another render or
    a finished image. It then goes to a free name beside it. `resume` is the file to go on from, or True to look for
    this render among all those files.
    """

    path: Path | None
    resume: Path | bool
    asked: bool
    source: Path | None = None  # The render goes on from this file.
    resumed_samples: int = 0
    working: Path | None = None  # This file holds the render while it is unfinished.
    saved: Image | None = None  # This image was the last to be written, and went to `saved_in`.
    saved_in: Path | None = None

    @classmethod
    def of(cls, checkpoint: "File | Self | None", resume: File | bool) -> "Checkpoint":
        if isinstance(checkpoint, Checkpoint):
            return checkpoint
        if not isinstance(checkpoint, str | os.PathLike | None) or (resume is True and checkpoint is None):
            raise InputError("checkpoint: should be the path of an .exr file")
        if not isinstance(resume, str | os.PathLike | bool):
            raise InputError("resume: should be True, or the path of an .exr file")
        path = None if checkpoint is None else check_output(checkpoint)
        source = resume if isinstance(resume, bool) else Path(resume)
        for file in path, source:
            if isinstance(file, Path) and file.suffix.lower() != ".exr":
                raise InputError(f"{file}: a checkpoint should end in .exr")
        return cls(path, True if source == path else source, asked=path is not None)

    def earlier(
        self, wanted: Provenance, options: Options, has_released_hash: Callable[[str], bool]
    ) -> tuple[Image, Provenance] | None:
        """Finds the file of this render that has the most samples. To find only other renders is an error.

        `has_released_hash` tells whether a hash of version 1 is that of the wanted scene.
        """
        found: tuple[Image, Provenance] | None = None
        refusals = []
        for path in self._candidates():
            try:
                image, made = _resumable(path, wanted, options, has_released_hash)
            except InputError as error:
                refusals.append(ResumeError(str(error)))
                continue
            if found is None or _worth(image) > _worth(found[0]):
                found, self.source = (image, made), path
        if refusals and not found:
            raise refusals[0]
        if found and self.resume is True and _is_interim(*found):
            self.working = self.source
        return found

    def _candidates(self) -> list[Path]:
        if isinstance(self.resume, Path):
            return [self.resume] * self.resume.exists()
        if not (self.resume and self.path):
            return []
        paths = list(dict.fromkeys([self.path, *spare_files(self.path)]))
        for path in [*paths, free_name(self.path)]:
            remove_leftovers(path)
        return [path for path in paths if path.exists()]

    def destination(self, image: Image, is_final: bool) -> Path:
        """Returns a path to which the image can be written without the loss of another render."""
        assert self.path
        if is_final:
            if self.path != self.working:
                make_room(self.path, image)
            return self.path
        self.working = self.working or (free_name(self.path) if self.path.exists() else self.path)
        return self.working

    def discard(self, kept: list[Path]) -> None:
        """Removes the unfinished state, once the finished image is safe in the files `kept`."""
        if self.working and self.working not in kept and not (self.asked and self.working == self.path):
            self.working.unlink(missing_ok=True)


def _resumable(
    path: Path, wanted: Provenance, options: Options, has_released_hash: Callable[[str], bool]
) -> tuple[Image, Provenance]:
    """Reads a file, and refuses it unless it is of the wanted render.

    Any count of replicates will do if the options name none, and `auto` takes the file's integrator.
    """
    image = read_image(path)
    with located(f"cannot resume: {path}"):
        made = Provenance.of(image)
        counts = sample_counts(image)
        if made.parts:
            raise InputError("is merged from several seeds or ranges")
        if image.metadata.get("composite") and not made.state:
            raise InputError(
                "has a backdrop or a matte, and so needs its exact sums, which --checkpoint keeps; "
                "render more samples with --first-sample, and merge the two"
            )
        if options.integrator == "auto" and made.integrator in AUTO_INTEGRATORS:
            wanted = wanted.model_copy(update={"integrator": made.integrator})
        if (
            made.hash_version == 1
            and not made.is_of_same_scene(wanted)
            and has_released_hash(made.scene_hash)
        ):
            wanted = wanted.model_copy(update={"released_hash": made.scene_hash})
        if difference := made.difference(wanted, PICTURE + SAMPLING):
            raise InputError(difference)
        if options.replicates not in (None, made.max_replicates):
            raise InputError(f"has {made.max_replicates} replicates, not {options.replicates}")
        if sum(name in image.aovs for name in LIGHT_AOVS) != options.splits_light * len(LIGHT_AOVS):
            raise InputError(
                f"has {'no' if options.splits_light else 'the'} layers of direct and indirect light"
            )
        if options.target_error and np.isinf(errors_of(image)[COLOR][counts > 1]).any():
            raise InputError("has an unknown standard error, and so could never reach a target error")
    return image, made


def _worth(image: Image) -> tuple[int, bool]:
    """Ranks files by their samples, and then by whether they have exact sums."""
    return int(sample_counts(image).sum(dtype=int)), "state" in image.metadata


def _is_interim(image: Image, made: Provenance) -> bool:
    """Whether the file was saved on the way to an output, and is not itself one that the user asked for."""
    return image.metadata.get("stopped_by") == INTERRUPTED or bool(made.state and not made.state.asked)
