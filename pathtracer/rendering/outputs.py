"""Checks and writes the files that one image goes to."""

import contextlib
import secrets
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pathtracer.errors import InputError, located
from pathtracer.film.image import Image, check_output
from pathtracer.film.tonemap import Exposure, check_display
from pathtracer.formats.webp import check_webp_size
from pathtracer.rendering.unfinished import make_room, spare_names
from pathtracer.util.atomic import check_not_inputs


@dataclass(frozen=True)
class Outputs:
    paths: Sequence[Path]
    exposure: Exposure = 0
    tonemap: str = "none"
    bloom: float = 0

    def check(self, has_layers: bool) -> None:
        check_display(self.exposure, self.tonemap, self.bloom)
        for path in self.paths:
            check_output(path)
        if has_layers and not self.exr:
            raise InputError("--aov: a picture has no layers; add an .exr output")

    def check_for(self, inputs: Sequence[Path], size: Sequence[int]) -> None:
        """Refuses an output that would replace one of the `inputs`, or that cannot hold an image of that size."""
        check_not_inputs([*self.paths, *self._spare_pictures.values()], inputs)
        self.check_size(size)

    def check_size(self, size: Sequence[int]) -> None:
        for path in self.paths:
            if path.suffix.lower() == ".webp":
                with located(path):
                    check_webp_size(size)

    @property
    def exr(self) -> Path | None:
        return next((path for path in self.paths if path.suffix.lower() == ".exr"), None)

    @property
    def beside(self) -> Path:
        """The name for a checkpoint that is not one of the outputs."""
        return next(spare_names(self.paths[0]))

    def save(self, image: Image, but: Path | None = None) -> None:
        """Writes each output except `but`. One that fails is saved somewhere else, and the error says where."""
        failures = []
        for path in self.paths:
            write = partial(image.save, exposure=self.exposure, tonemap=self.tonemap, bloom=self.bloom)
            try:
                if path != but:
                    make_room(path, image)
                    write(path)
            except InputError as error:
                failures.append(f"{error}; {rescued(write, path)}")
        if failures:
            raise InputError(". ".join(failures))

    @property
    def _spare_pictures(self) -> dict[Path, Path]:
        """Maps each picture among the outputs to the name that its unfinished form takes if the output exists."""
        pictures = (path for path in self.paths if path.suffix.lower() != ".exr")
        return {path: next(spare_names(path)).with_suffix(path.suffix) for path in pictures}

    def save_unfinished(self, image: Image) -> list[Path]:
        """Writes the pictures of a render that has stopped short, over no output, and returns their paths."""
        paths = [spare if path.exists() else path for path, spare in self._spare_pictures.items()]
        replace(self, paths=paths).save(image)
        return paths

    def remove_unfinished(self) -> None:
        for path in set(self._spare_pictures.values()) - set(self.paths):
            with contextlib.suppress(OSError):
                path.unlink()


def rescued(write: Callable[[Path], object], path: Path) -> str:
    """Writes under a new name, beside `path` or else in another folder, and returns words that say where."""
    name = f"{path.stem[:64]}.rescued-{secrets.token_hex(3)}{path.suffix}"
    for folder in (path.parent.absolute, lambda: Path(tempfile.gettempdir()), Path.home, Path.cwd):
        with contextlib.suppress(InputError, OSError, RuntimeError):
            write(folder() / name)
            return f"the image is saved as {folder() / name}"
    return "and no other folder would take it"
