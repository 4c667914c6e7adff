"""The files that one image goes to."""

import contextlib
import secrets
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pathtracer.errors import InputError
from pathtracer.film.image import Image, check_output
from pathtracer.film.tonemap import Exposure, check_display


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

    @property
    def exr(self) -> Path | None:
        return next((path for path in self.paths if path.suffix.lower() == ".exr"), None)

    @property
    def beside(self) -> Path:
        """For a checkpoint that is not one of the outputs."""
        return self.paths[0].with_suffix(".checkpoint.exr")

    def save(self, image: Image, but: Path | None = None) -> None:
        """Each that fails is saved somewhere else, and the error says where."""
        failures = []
        for path in self.paths:
            write = partial(image.save, exposure=self.exposure, tonemap=self.tonemap, bloom=self.bloom)
            try:
                if path != but:
                    write(path)
            except InputError as error:
                failures.append(f"{error}; {rescued(write, path)}")
        if failures:
            raise InputError(". ".join(failures))


def rescued(write: Callable[[Path], object], path: Path) -> str:
    """Writes under a new name: beside `path`, or else in another folder. Says where."""
    name = f"{path.stem[:64]}.rescued-{secrets.token_hex(3)}{path.suffix}"
    for folder in (path.parent.absolute, lambda: Path(tempfile.gettempdir()), Path.home, Path.cwd):
        with contextlib.suppress(InputError, OSError, RuntimeError):
            write(folder() / name)
            return f"the image is saved as {folder() / name}"
    return "and no other folder would take it"
