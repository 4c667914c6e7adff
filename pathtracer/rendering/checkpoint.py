"""Where a render keeps its state, which earlier render it goes on from, and when it may be interrupted."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pathtracer.errors import InputError, located
from pathtracer.film.image import Image, check_output, read_image
from pathtracer.film.provenance import PICTURE, SAMPLING, Provenance
from pathtracer.formats.atomic import remove_leftovers
from pathtracer.options.aovs import LIGHT_AOVS
from pathtracer.options.path import Options

File = str | os.PathLike[str]
INTERRUPTED = "interruption"  # what an unfinished image was stopped by


@dataclass
class Checkpoint:
    """Unless it was `asked` for, `path` is written only by a render that is long or is interrupted."""

    path: Path | None
    source: Path | None
    asked: bool
    # What the render leaves here:
    resumed_samples: int = 0
    saved: Image | None = None

    @classmethod
    def of(cls, checkpoint: "File | Self | None", resume: File | bool) -> "Checkpoint":
        if isinstance(checkpoint, Checkpoint):
            return checkpoint
        if not isinstance(checkpoint, str | os.PathLike | None) or (resume is True and checkpoint is None):
            raise InputError("checkpoint: should be the path of an .exr file")
        if not isinstance(resume, str | os.PathLike | bool):
            raise InputError("resume: should be True, or the path of an .exr file")
        path = None if checkpoint is None else check_output(checkpoint)
        source = path if resume is True else Path(resume) if resume else None
        for file in filter(None, (path, source)):
            if file.suffix.lower() != ".exr":
                raise InputError(f"{file}: a checkpoint should end in .exr")
        return cls(path, source, asked=path is not None)

    def earlier(self, wanted: Provenance, options: Options) -> tuple[Image, Provenance] | None:
        """The render to go on from, if its file exists. Unless `options` name their replicates, any will do."""
        if self.source and self.path:
            remove_leftovers(self.path)
        if self.source is None or not self.source.exists():
            return None
        image = read_image(self.source)
        with located(f"cannot resume: {self.source}"):
            made = Provenance.of(image)
            if made.parts:
                raise InputError("is merged from several seeds or ranges")
            if image.metadata.get("composite") and not made.state:
                raise InputError(
                    "has a backdrop or a matte, and so needs its exact sums, which --checkpoint keeps; "
                    "render more samples with --first-sample, and merge the two"
                )
            if difference := made.difference(wanted, PICTURE + SAMPLING):
                raise InputError(difference)
            if options.replicates not in (None, made.max_replicates):
                raise InputError(f"has {made.max_replicates} replicates, not {options.replicates}")
            splits_light = options.splits_light
            if sum(name in image.aovs for name in LIGHT_AOVS) != splits_light * len(LIGHT_AOVS):
                raise InputError(f"has {'no' if splits_light else 'the'} layers of direct and indirect light")
        return image, made


class _Stop(BaseException):
    pass


@contextmanager
def held_signals() -> Iterator[Callable[[], None]]:
    """Holds back Ctrl-C and SIGTERM until the work can be saved.

    Gives a function that raises once a signal has come. On the way out, the signal takes its usual course.
    """
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    usual = {n: handler for n in numbers if (handler := signal.getsignal(n)) not in (None, signal.SIG_IGN)}

    def check() -> None:
        if caught:
            raise _Stop

    for number in usual:
        signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield check
    except _Stop:
        pass
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
        raise KeyboardInterrupt  # the program's own handler has returned
