"""Declares and parses the flags that commands share, other than the options of a render."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pathtracer.errors import InputError, located
from pathtracer.formats.load import load
from pathtracer.formats.selection import Selection
from pathtracer.images.color import css_color
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.scene import Scene


def option(metavar: str, help: str, *names: str) -> Any:
    """Declares a flag that takes a value. Its default is shown, unless the help speaks of that itself."""
    return Option(*names, metavar=metavar, help=help, show_default="default" not in help.lower())


SceneSource = Annotated[
    str,
    Argument(help="A glTF, GLB, USD, FBX, OBJ, PLY, STL, Mitsuba XML, pbrt or TOML file, or a bundled name."),
]
Outputs = Annotated[
    list[Path], option("OUT", "An .exr, .png, .jpg or .webp file; may repeat.", "-o", "--output")
]
TONEMAP = option("NAME", "For pictures only: none (default), reinhard, aces, pbr-neutral, agx.")
ViewName = Annotated[
    str | None,
    option("NAME", "For pictures only: an OpenColorIO view, such as aces, in place of a tone map."),
]
ColorSpaceName = Annotated[
    str | None, option("NAME", "The linear colour space of an EXR, such as acescg. Default: Rec. 709.")
]
Scheduler = Annotated[str | None, option("ADDRESS", "Render on the workers of this Dask scheduler.")]
Device = Annotated[str, option("NAME", "auto (default), cpu, cuda, vulkan or metal.")]
Threads = Annotated[int | None, option("N", "CPU threads. Default: one for each core.")]
Strict = Annotated[
    bool, Option("--strict", help="Stop at anything that cannot be rendered as the scene asks.")
]
Allow = Annotated[
    list[Path] | None, option("DIR", "Let the scene read files in this folder too; may repeat.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout.")]


@dataclass(frozen=True)
class Machine:
    """These flags are keywords of `Renderer`, under the same names."""

    device: Device = "auto"
    threads: Threads = None
    strict: Strict = False


@dataclass(frozen=True)
class Env:
    env: Annotated[str | None, option("FILE|V|R,G,B", "Replace the environment. 0 is black.")] = None
    env_color_space: Annotated[
        str | None, option("NAME", "The colour space of --env. Default: what its file says.")
    ] = None

    def value(self) -> Environment | Path | None:
        """Returns the keyword `env` of `Renderer`."""
        if self.env is None:
            if self.env_color_space is not None:
                raise InputError("--env-color-space: needs --env")
            return None
        if isinstance(given := _color_or_text(self.env), str) and self.env_color_space is None:
            return Path(given)
        with located("--env"):
            return Environment(given, color_space=self.env_color_space or "auto")

    def files(self) -> list[Path]:
        return [Path(self.env).absolute()] if self.env and isinstance(_color_or_text(self.env), str) else []


@dataclass(frozen=True)
class Staging:
    backdrop: Annotated[
        str | None,
        option("COLOR|FILE", "Show this in place of the environment: white, #rrggbb, V, R,G,B or an image."),
    ] = None
    backdrop_color_space: Annotated[
        str | None, option("NAME", "The colour space of --backdrop. Default: what its file says.")
    ] = None
    ground: Annotated[bool, Option("--ground", help="Put a shadow catcher under the scene.")] = False
    studio: Annotated[
        bool, Option("--studio", help="A ground, soft boxes, a white backdrop and the tone map pbr-neutral.")
    ] = False

    def keywords(self) -> dict[str, Any]:
        """Returns the flags as keywords of `Renderer`."""
        backdrop: Any = self.backdrop and _color_or_text(self.backdrop)
        if self.backdrop_color_space is not None:
            if self.backdrop is None or css_color(self.backdrop):
                raise InputError("--backdrop-color-space: needs --backdrop with an image or numbers")
            backdrop = {"image": backdrop, "color_space": self.backdrop_color_space}
        return {"backdrop": backdrop, "ground": self.ground, "studio": self.studio}


@dataclass(frozen=True)
class Display:
    """These flags say how linear radiance is written: as a picture, or in a colour space."""

    exposure: Annotated[str, option("STOPS|auto", "For pictures only. Default: 0.")] = "0"
    tonemap: Annotated[str | None, TONEMAP] = None
    bloom: Annotated[
        float, option("SHARE", "For pictures only: how much light to spread, from 0 (default) to 1.")
    ] = 0
    view: ViewName = None
    color_space: ColorSpaceName = None

    def keywords(self, studio: bool = False) -> dict[str, Any]:
        """Returns the flags as keywords of `Image.save`."""
        exposure: Any = self.exposure
        with suppress(ValueError):
            exposure = float(exposure)
        tonemap = self.tonemap or ("pbr-neutral" if studio and self.view is None else "none")
        return vars(self) | {"exposure": exposure, "tonemap": tonemap}


@dataclass(frozen=True)
class Loading:
    time: Annotated[float | None, option("S", "Pose the scene at this time. Default: at rest.")] = None
    animation: Annotated[str | None, option("NAME|INDEX", "Play only this glTF animation.")] = None
    variant: Annotated[
        str | None, option("NAME", "A glTF material variant, or USD variants as SET=NAME,...")
    ] = None
    gltf_scene: Annotated[str | None, option("NAME|INDEX", "One of a glTF file's scenes.")] = None
    subdivision: Annotated[
        int | None, option("LEVEL", "Of USD's subdivision surfaces. Default: by their shape.")
    ] = None
    defines: Annotated[
        list[str] | None, option("NAME=VALUE", "A Mitsuba file's parameter; may repeat.", "-D", "--define")
    ] = None
    confine: Annotated[
        bool, Option("--confine", help="Let the scene read only its own folder, and those of --allow.")
    ] = False
    allow: Allow = None

    def access(self) -> dict[str, Any]:
        """Returns the keywords of `load` that say which files may be read, if they were given."""
        return {name: value for name in ("confine", "allow") if (value := getattr(self, name))}

    def keywords(self) -> dict[str, Any]:
        """Returns the flags as keywords of `load`."""
        pairs = [text.partition("=") for text in self.defines or []]
        for name, equals, value in pairs:
            if not name or not equals:
                raise InputError(f"-D: should be NAME=VALUE, got '{name}{equals}{value}'")
        selection = {name: getattr(self, name) for name in Selection.model_fields}
        selection["defines"] = {name: value for name, _, value in pairs} or None
        return selection | self.access()

    def scene(self, source: str, strict: bool) -> Scene:
        return load(source, strict=strict, **self.keywords())


def whole_numbers(text: str | None, option: str, form: str) -> Any:
    """Parses a text of a form such as WxH or X,Y,W,H."""
    if text is None:
        return None
    separators = "[xX\N{MULTIPLICATION SIGN},]"
    parts = [part.strip() for part in re.split(separators, text)]
    if len(parts) != len(re.findall("[A-Z]", form)) or not all(p.isdecimal() and len(p) < 20 for p in parts):
        raise InputError(f"{option}: should be whole numbers as {form}, got '{text}'")
    return tuple(map(int, parts))


def numbers(text: str, option: str, form: str) -> list[float]:
    """Parses a text of a form such as X,Y,Z or A,B[,C]."""
    try:
        values = [float(part) for part in text.strip("()[] ").split(",")]
    except ValueError:
        values = []
    if len(values) not in (form.count(",") + 1, form.partition("[")[0].count(",") + 1):
        raise InputError(f"{option}: should be numbers as {form}, got '{text}'")
    return values


def names(lists: list[str] | None) -> list[str]:
    return [name.strip() for text in lists or [] for name in text.split(",") if name.strip()]


def _color_or_text(text: str) -> float | list[float] | str:
    """Parses V or R,G,B as numbers, and returns any other text as it is."""
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        return text
    return numbers[0] if len(numbers) == 1 else numbers
