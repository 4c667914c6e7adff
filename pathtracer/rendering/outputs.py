"""The files that one image goes to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pathtracer.errors import InputError
from pathtracer.film.image import Image, check_output
from pathtracer.film.tonemap import check_display


@dataclass(frozen=True)
class Outputs:
    paths: Sequence[Path]
    exposure: float = 0
    tonemap: str = "none"
    bloom: float = 0

    def check(self, has_layers: bool) -> None:
        check_display(self.exposure, self.tonemap, self.bloom)
        for path in self.paths:
            check_output(path)
        if has_layers and not self.exr:
            raise InputError("--aov: a PNG has no layers; add an .exr output")

    @property
    def exr(self) -> Path | None:
        return next((path for path in self.paths if path.suffix.lower() == ".exr"), None)

    @property
    def beside(self) -> Path:
        """For a checkpoint that is not one of the outputs."""
        return self.paths[0].with_suffix(".checkpoint.exr")

    def save(self, image: Image, but: Path | None = None) -> None:
        for path in self.paths:
            if path != but:
                image.save(path, exposure=self.exposure, tonemap=self.tonemap, bloom=self.bloom)
