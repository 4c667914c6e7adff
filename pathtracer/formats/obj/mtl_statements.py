"""Reads the statements of one MTL material as numbers, colours and textures."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.paths import find_exported_file
from pathtracer.formats.reading import Images
from pathtracer.images import ocio
from pathtracer.images.color_spaces import looked_up
from pathtracer.scene.texture import Texture

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_OPTION = re.compile(
    rf"-(o|s|t|mm)((?:\s+{_NUMBER}(?=\s)){{1,3}})\s+"
    r"|-(bm|clamp|imfchan|blendu|blendv|boost|cc|texres|type|colorspace)\s+(\S+)\s+"
)
_COMMENT = re.compile(r"(?<!1\.)#")  # In 1.#IND, an old compiler's NaN, no comment starts.
_NEUTRAL_OPTIONS = {"t": [0, 0, 0], "mm": [0, 1]}
_CHANNELS = {"r": "r", "g": "g", "b": "b", "m": "a"}
_SYNONYMS = {"map_bump": "bump", "map_norm": "norm", "map_kn": "norm", "kt": "tf"}


@dataclass
class Statements:
    """Holds a material's lines by their keywords in lower case. `unused` lists those that were never asked for."""

    name: str
    path: Path
    images: Images
    _lines: dict[str, tuple[str, int, str]] = field(default_factory=dict)
    _asked: set[str] = field(default_factory=set)

    def add(self, keyword: str, rest: str, line: int) -> None:
        self._lines[_SYNONYMS.get(keyword.lower(), keyword.lower())] = (rest, line, keyword)

    def has(self, *keywords: str) -> bool:
        return any(keyword in self._lines for keyword in keywords)

    def unused(self, harmless: set[str]) -> list[str]:
        return [written for key, (_, _, written) in self._lines.items() if key not in self._asked | harmless]

    def note(self, message: str) -> None:
        omissions.add(message, self.name)

    def number(self, keyword: str, default: float, high: float = math.inf) -> float:
        return self._numbers(keyword, [default], (1,), high)[0]

    def color(self, keyword: str, default: float, high: float = math.inf) -> tuple[float, ...]:
        values = self._numbers(keyword, [default], (1, 3), high)
        return tuple(values * (3 // len(values)))

    def color_input(self, keyword: str, default: float, high: float = 1.0) -> tuple[float, ...] | Texture:
        return self._mapped(keyword, self.color(keyword, default, high))

    def scalar_input(self, keyword: str, default: float) -> float | Texture:
        value = self._mapped(keyword, (self.number(keyword, default, 1.0),) * 3)
        return value if isinstance(value, Texture) else value[0]

    def texture(self, keyword: str) -> tuple[Texture, float]:
        """Returns the texture, and its `-bm` multiplier."""
        rest, place = self._take(keyword)
        with located(place):
            options, name = _options(rest)
            path = find_exported_file(self.path.parent, name)
            if not path.is_file():
                path = find_exported_file(self.path.parent, name.partition(" #")[0].strip())
            texture = Texture(self.images.picture(path), **self._sampling(options))
            return texture, _floats(options.get("bm", "1"))[0]

    def _mapped(self, keyword: str, factor: tuple[float, ...]) -> tuple[float, ...] | Texture:
        if not self.has(f"map_{keyword}"):
            return factor
        if self.has(keyword) and not any(factor):
            self.note("a value of zero would hide its texture; the texture is used alone")
        scale = factor if self.has(keyword) and any(factor) else 1.0
        return self.texture(f"map_{keyword}")[0].replace(scale=scale)

    def _take(self, keyword: str) -> tuple[str, str]:
        rest, line, written = self._lines[keyword]
        self._asked.add(keyword)
        return rest, f"line {line}: {written}"

    def _numbers(
        self, keyword: str, default: list[float], counts: tuple[int, ...], high: float
    ) -> list[float]:
        if keyword not in self._lines:
            return default
        rest, place = self._take(keyword)
        with located(place):
            values = _floats(_COMMENT.split(rest)[0])
            if len(values) not in counts:
                raise InputError(f"should have {' or '.join(map(str, counts))} numbers, got {len(values)}")
        if min(values) < 0 or max(values) > high:
            message = f"{self._lines[keyword][2]} is outside 0 to {high:g}, and is clamped"
            omissions.repaired(1, message, self.name)
        return [min(max(value, 0.0), high) for value in values]

    def _sampling(self, options: dict[str, str]) -> dict[str, Any]:
        for name, neutral in _NEUTRAL_OPTIONS.items():
            if name in options and _floats(options[name]) != neutral[: len(options[name].split())]:
                self.note(f"the texture option -{name} is ignored")
        if options.get("imfchan", "r") not in _CHANNELS:
            self.note(f"the texture option -imfchan {options['imfchan']} is ignored")
        scale_u, scale_v = [*_floats(options.get("s", "1")), 1.0][:2]
        offset_u, offset_v = [*_floats(options.get("o", "0")), 0.0][:2]
        space = options.get("colorspace", "auto")
        if space.lower() in ("auto", "linear", "srgb"):
            space = space.lower()
        elif not looked_up(space, ocio.sources()):
            self.note(f"the texture option -colorspace {space} names no known space, and is ignored")
            space = "auto"
        return {
            "uv_transform": ((scale_u, 0, offset_u), (0, scale_v, 1 - scale_v - offset_v)),
            "wrap": "clamp" if options.get("clamp") == "on" else "repeat",
            "channel": _CHANNELS.get(options.get("imfchan", "")),
            "color_space": space,
        }


def _options(rest: str) -> tuple[dict[str, str], str]:
    """Returns the options of a texture statement, and the file name that follows them."""
    options = {}
    while match := _OPTION.match(rest):
        options[match[1] or match[3]] = match[2] or match[4]
        rest = rest[match.end() :]
    if trailing := re.search(rf"\s+-bm\s+({_NUMBER})$", rest):  # Some exporters put it after the name.
        options["bm"] = trailing[1]
        rest = rest[: trailing.start()]
    if not rest:
        raise InputError("names no file")
    return options, rest


def _floats(text: str) -> list[float]:
    for word in text.split():
        if not re.fullmatch(_NUMBER, word) or not math.isfinite(float(word)):
            raise InputError(f"{word[:40]!r} is not a finite number")
    return [float(word) for word in text.split()]
