"""Names and checks the numbered files of each frame of a batch, and joins the frames into movies."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from pathtracer.batches.manifest import Manifest
from pathtracer.datasets import coco, nerf
from pathtracer.errors import InputError, located, warn
from pathtracer.film.image import picture
from pathtracer.film.reading import read_image
from pathtracer.formats.movies import MOVIES, check_frames, check_movie, write_movie
from pathtracer.rendering.checkpoint import File
from pathtracer.rendering.outputs import LAYER, Outputs
from pathtracer.rendering.unfinished import output_stem
from pathtracer.util.atomic import check_not_inputs, replacing

_NUMBER = re.compile("#+(?!.*#)")


class BatchFiles:
    """The outputs of a batch. `display` says how pictures are made, and has no paths.

    If all outputs are movies, the frames wait in a folder beside the first, so that an interrupted batch can go on.
    """

    def __init__(self, outputs: File | Sequence[File], display: Outputs, fps: float) -> None:
        paths = [Path(outputs)] if isinstance(outputs, str | os.PathLike) else list(map(Path, outputs))
        if not paths:
            raise InputError("a batch needs at least one output")
        self.display, self._fps = display, fps
        for path in paths:
            if LAYER in str(path) and "#" not in path.stem:
                raise InputError(f"{path}: should have #### in its name, where the frame's number goes")
        numbered = [path for path in paths if "#" in path.stem]
        patterns = display.to(numbered) if numbered else display
        self._patterns, self._layer_patterns = patterns.paths, patterns.layer_patterns
        self._movies = [path for path in paths if "#" not in path.stem]
        for path in self._movies:
            if path.suffix.lower() not in MOVIES:
                raise InputError(
                    f"{path}: should have #### in its name, where the frame's number goes, "
                    "or be a movie: .webp, .gif or .mp4"
                )
        self.are_kept = bool(self._patterns)
        for path in *self._patterns, *self._movies:
            with located(path):
                path.parent.mkdir(parents=True, exist_ok=True)
        for path in self._movies:
            check_movie(path, fps)
        # Without layers for all frames, each frame names its own, and is checked in its turn.
        (patterns if display.aovs else replace(patterns, layer_patterns=())).check(bool(display.aovs))
        self._patterns = self._patterns or [paths[0].with_name(f"{paths[0].name}.frames") / "####.png"]
        self.folder, self.name = self._patterns[0].parent, self._patterns[0].name

    def open(self) -> Manifest:
        with located(self.folder):
            self.folder.mkdir(exist_ok=True)
            self._unfinished = {output_stem(path.name) for path in self.folder.iterdir()}
        return Manifest(self.folder / "manifest.json")

    def of(self, number: int) -> Outputs:
        def numbered(path: Path) -> Path:
            return path.with_name(_NUMBER.sub(lambda marks: f"{number:0{len(marks[0])}}", path.name))

        paths, layers = (list(map(numbered, each)) for each in (self._patterns, self._layer_patterns))
        return replace(self.display, paths=paths, layer_patterns=layers)

    def check_for(self, numbers: Iterable[int], sizes: set[tuple[int, int]], inputs: set[Path]) -> None:
        """Refuses an output that would replace one of the `inputs`, or that cannot hold frames of these sizes."""
        numbers = list(numbers)
        lists = (self.folder / name for name in ("manifest.json", coco.FILE, nerf.FILE, *nerf.SPLIT_FILES))
        frames = (path for files in map(self.of, numbers) for path in (*files.paths, *files.layers))
        check_not_inputs(chain(lists, self._movies, frames), inputs)
        for size in sizes:
            replace(self.display, paths=self._patterns).check_size(size)
        for path in self._movies:
            check_frames(path, sizes, len(numbers), self._fps)

    def has_checkpoint(self, number: int) -> bool:
        """Whether the folder held one for that frame when the batch began."""
        return self.of(number).paths[0].stem in self._unfinished

    def write_movies(self, numbers: list[int]) -> None:
        for path in self._movies:
            write_movie(path, self._pictures(numbers), len(numbers), self._fps)
        if not self.are_kept:
            for path in self.folder / "manifest.json", *(self.of(number).paths[0] for number in numbers):
                path.unlink()
            with suppress(OSError):  # The folder stays if it holds other files too.
                self.folder.rmdir()

    def _pictures(self, numbers: list[int]) -> Iterator[Any]:
        from PIL import Image

        for files in map(self.of, numbers):
            if files.exr:
                yield Image.fromarray(picture(read_image(files.exr), *files.look)[0])
            else:
                with Image.open(files.paths[0]) as frame:
                    yield frame.copy()


def write_json(path: Path, document: Any) -> None:
    with located(path), replacing(path) as temporary:
        temporary.write_text(json.dumps(document), encoding="utf-8")


def keep_as_old(path: Path) -> None:
    """Moves labels that are not those of the folder's manifest to a free name."""
    spares = (path.with_stem(f"{path.stem}.old-{number}") for number in count(1))
    with located(path):
        kept = path.rename(next(spare for spare in spares if not spare.exists()))
    warn(f"{path} did not describe the frames of this manifest, and is now {kept}")
