"""Checks and writes the files that one image goes to."""

import contextlib
import secrets
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from pathtracer.errors import InputError, located
from pathtracer.film.exr_space import exr_space
from pathtracer.film.image import Image, check_output
from pathtracer.film.layer_pictures import PNG_LAYERS
from pathtracer.film.tonemap import Exposure, check_display, tonemap_or_view
from pathtracer.formats.png import data_png_bytes
from pathtracer.formats.webp import check_webp_size
from pathtracer.rendering.unfinished import make_room, spare_names
from pathtracer.util.atomic import check_not_inputs, replacing

LAYER = "{layer}"


@dataclass(frozen=True)
class Outputs:
    """`paths` get the image. Each of the `layer_patterns` gets a PNG for each of the `aovs` that one can hold."""

    paths: Sequence[Path]
    exposure: Exposure = 0
    tonemap: str = "none"
    bloom: float = 0
    layer_patterns: Sequence[Path] = ()
    aovs: Sequence[str] = ()
    view: str | None = None
    color_space: str | None = None

    @property
    def look(self) -> tuple[Exposure, str, float]:
        """The exposure, the tone map or view, and the bloom of a picture."""
        return self.exposure, tonemap_or_view(self.tonemap, self.view), self.bloom

    def to(self, paths: Sequence[Path]) -> Self:
        """Takes these outputs, among which those with `{layer}` in their paths are for the layers."""
        patterns = [path for path in paths if LAYER in str(path)]
        if patterns == list(paths):
            raise InputError(f"{paths[0]}: is for the layers; add an output for the image itself")
        return replace(self, paths=[path for path in paths if path not in patterns], layer_patterns=patterns)

    def with_aovs(self, aovs: Any) -> Self:
        """Takes the option as it was given. Whatever is wrong with that is refused with the other options."""
        names = aovs if isinstance(aovs, Iterable) and not isinstance(aovs, str) else [aovs] if aovs else []
        return replace(self, aovs=list(map(str, names)))

    @property
    def layers(self) -> dict[Path, str]:
        """Maps the path of each layer's PNG to that layer."""
        return {
            Path(str(pattern).replace(LAYER, name)): name
            for pattern in self.layer_patterns
            for name in self.aovs
            if name in PNG_LAYERS
        }

    def check(self, has_layers: bool) -> None:
        check_display(*self.look)
        if exr_space(self.color_space) and not self.exr:
            raise InputError("--color-space: is for an .exr output; a picture is sRGB, and takes --view")
        for path in self.paths:
            check_output(path)
        for pattern in self.layer_patterns:
            if pattern.suffix.lower() != ".png":
                raise InputError(f"{pattern}: an output for the layers should end in .png")
        for path in self.layers:
            with located(path):
                path.parent.mkdir(parents=True, exist_ok=True)
            if check_output(path) in self.paths:
                raise InputError(f"{path}: is the output of both the image and a layer")
        if has_layers and not (self.exr or self.layer_patterns):
            raise InputError(
                f"--aov: a picture has no layers; add an .exr output, or a .png with {LAYER} in its name"
            )
        for name in () if self.exr else self.aovs:
            if name not in PNG_LAYERS:
                raise InputError(
                    f"--aov: a PNG can hold {', '.join(PNG_LAYERS)}; add an .exr output for '{name}'"
                )
        if self.layer_patterns and not self.layers:
            raise InputError(f"{self.layer_patterns[0]}: needs --aov with one of {', '.join(PNG_LAYERS)}")

    def check_for(self, inputs: Sequence[Path], size: Sequence[int]) -> None:
        """Refuses an output that would replace one of the `inputs`, or that cannot hold an image of that size."""
        check_not_inputs([*self.paths, *self.layers, *self._spare_pictures.values()], inputs)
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
        writers: dict[Path, Callable[[Path], None]] = dict.fromkeys(self.paths, partial(self._write, image))
        writers |= {path: partial(_save_layer, image, name) for path, name in self.layers.items()}
        for path, write in writers.items():
            try:
                if path != but:
                    make_room(path, image)
                    write(path)
            except InputError as error:
                failures.append(f"{error}; {rescued(write, path)}")
        if failures:
            raise InputError(". ".join(failures))

    def _write(self, image: Image, path: Path) -> None:
        space = self.color_space if path.suffix.lower() == ".exr" else None
        exposure, tonemap, bloom = self.look
        image.save(path, exposure=exposure, tonemap=tonemap, bloom=bloom, color_space=space)

    @property
    def _spare_pictures(self) -> dict[Path, Path]:
        """Maps each picture among the outputs to the name that its unfinished form takes if the output exists."""
        pictures = (path for path in self.paths if path.suffix.lower() != ".exr")
        return {path: next(spare_names(path)).with_suffix(path.suffix) for path in pictures}

    def save_unfinished(self, image: Image) -> list[Path]:
        """Writes the pictures of a render that has stopped short, over no output, and returns their paths."""
        paths = [spare if path.exists() else path for path, spare in self._spare_pictures.items()]
        replace(self, paths=paths, layer_patterns=()).save(image)
        return paths

    def remove_unfinished(self) -> None:
        for path in set(self._spare_pictures.values()) - set(self.paths):
            with contextlib.suppress(OSError):
                path.unlink()


def _save_layer(image: Image, name: str, path: Path) -> None:
    with located(path), replacing(path) as temporary:
        temporary.write_bytes(data_png_bytes(PNG_LAYERS[name](image.aovs[name])))


def rescued(write: Callable[[Path], object], path: Path) -> str:
    """Writes under a new name, beside `path` or else in another folder, and returns words that say where."""
    name = f"{path.stem[:64]}.rescued-{secrets.token_hex(3)}{path.suffix}"
    for folder in (path.parent.absolute, lambda: Path(tempfile.gettempdir()), Path.home, Path.cwd):
        with contextlib.suppress(InputError, OSError, RuntimeError):
            write(folder() / name)
            return f"the image is saved as {folder() / name}"
    return "and no other folder would take it"
