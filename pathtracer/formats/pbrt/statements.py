"""Parses the directives of a file and of those that it includes, in order."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pathtracer.errors import InputError, located, suggestion
from pathtracer.formats.foreign.includes import Includes
from pathtracer.formats.foreign.meshes import unzipped
from pathtracer.formats.foreign.properties import Properties, finite_numbers
from pathtracer.formats.paths import find_file
from pathtracer.formats.pbrt.parameters import UPGRADE, unquoted, value_of
from pathtracer.formats.reading import utf8_bytes

# A list of bare numbers is one token, which keeps large meshes quick.
# In 1.#IND, an old compiler's NaN, no comment starts.
_TOKEN = re.compile(r"""[-+]?1\.#[A-Z]+\d*|#[^\r\n]*|"(?:[^"\\\n]|\\.)*+"|\[[^\[\]"#]*+\]|[^\s\[\]"#]+|\S""")
_NUMBERS = {
    "Translate": 3,
    "Scale": 3,
    "Rotate": 4,
    "LookAt": 9,
    "Transform": 16,
    "ConcatTransform": 16,
    "TransformTimes": 2,
}
# Each directive has this many names before its parameters.
_NAMES = {
    **dict.fromkeys(("AttributeBegin", "AttributeEnd", "TransformBegin", "TransformEnd", "ObjectEnd"), 0),
    **dict.fromkeys(("Identity", "ReverseOrientation", "WorldBegin", "Option"), 0),
    **dict.fromkeys(("Include", "Import", "CoordinateSystem", "CoordSysTransform", "ActiveTransform"), 1),
    **dict.fromkeys(("Camera", "Film", "Sampler", "PixelFilter", "Integrator", "Accelerator"), 1),
    **dict.fromkeys(("Shape", "LightSource", "AreaLightSource", "ObjectBegin", "ObjectInstance"), 1),
    **dict.fromkeys(("Material", "MakeNamedMaterial", "NamedMaterial", "Attribute", "ColorSpace"), 1),
    **dict.fromkeys(("MakeNamedMedium", "MediumInterface"), 1),
    "Texture": 3,
}


@dataclass(frozen=True)
class Statement:
    """Holds one directive. The `kind` of its `parameters` is its keyword, and their `type` the last of its names.

    `colors` are the names of the parameters that were declared as `rgb`.
    """

    parameters: Properties
    names: list[str]
    numbers: np.ndarray
    colors: frozenset[str] = frozenset()


def included_by(folder: Path, path: Path) -> list[Path]:
    words = (match[0] for match in _TOKEN.finditer(_text(path)) if match[0][0] != "#")
    pairs = itertools.pairwise(words)
    return [find_file(folder, unquoted(name)) for word, name in pairs if word in ("Include", "Import")]


def _text(path: Path) -> str:
    """pbrt reads bytes, so a comment or a file's name may be in any encoding."""
    return utf8_bytes(unzipped(path)).decode(errors="surrogateescape")


def read_statements(path: Path, folder: Path, includes: Includes, prefix: str = "") -> Iterator[Statement]:
    """Yields the file's directives. Names of files are relative to `folder`, even in an included file."""
    with includes.entering(path):
        with located(prefix[:-2]):
            text = _text(path)
        tokens = _Tokens(text)
        while tokens.next:
            place = f"{prefix}line {tokens.line()}"
            with located(place):
                statement = _statement(tokens, place, folder)
            directive, name = statement.parameters.kind, statement.parameters.type
            if directive not in ("Include", "Import"):
                yield statement
                continue
            included = read_statements(find_file(folder, name), folder, includes, f"{name}, ")
            if directive == "Import":  # The state that an imported file changes ends with it.
                begin, end = (
                    Statement(Properties(f"Attribute{edge}", "", place), [], np.zeros(0))
                    for edge in ("Begin", "End")
                )
                included = itertools.chain([begin], included, [end])
            yield from included


class _Tokens:
    def __init__(self, text: str) -> None:
        self._text = text
        self._line = 1
        self._counted = 0
        self._start = 0
        self._matches = (match for match in _TOKEN.finditer(text) if text[match.start()] != "#")
        self.next = "."
        self.take()

    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._start)
        self._counted = self._start
        return self._line

    def take(self) -> str:
        if not self.next:
            raise InputError("the file ends in the middle of this directive")
        if self.next == '"':
            raise InputError(f"a string on line {self.line()} has no closing quote")
        taken = self.next
        match = next(self._matches, None)
        self.next, self._start = (match[0], match.start()) if match else ("", self._start)
        return taken

    def values(self) -> list[str]:
        """Takes one word, or all those between brackets."""
        if (first := self.take()) == "[":
            return list(iter(self.take, "]"))
        return first[1:-1].split() if first.startswith("[") else [first]


def _statement(tokens: _Tokens, place: str, folder: Path) -> Statement:
    directive = tokens.take()
    if directive not in _NUMBERS | _NAMES:
        advice = f"is not a directive; {suggestion(directive[:40], _NUMBERS | _NAMES)}"
        raise InputError(f"'{directive[:40]}' {UPGRADE if directive == 'WorldEnd' else advice}")
    with located(directive):
        count = _NUMBERS.get(directive, 0)
        words = list[str]()
        while len(words) < count:
            words += tokens.values()
        if len(words) != count:
            raise InputError(f"should have {count} numbers, got {len(words)}")
        read_name = str if directive == "ActiveTransform" else unquoted
        names = [read_name(tokens.take()) for _ in range(_NAMES.get(directive, 0))]
        if directive == "MediumInterface" and tokens.next.startswith('"'):
            names.append(unquoted(tokens.take()))
        parameters = Properties(directive, names[-1] if names else "", place)
        kinds: dict[str, str] = {}
        while tokens.next.startswith('"'):
            _add_parameter(parameters, kinds, tokens, folder)
        colors = frozenset(name for name, kind in kinds.items() if kind == "rgb")
        return Statement(parameters, names, finite_numbers(words), colors)


def _add_parameter(parameters: Properties, kinds: dict[str, str], tokens: _Tokens, folder: Path) -> None:
    declaration = unquoted(tokens.take())
    with located(f'"{declaration[:40]}"'):
        if parameters.kind == "Option":
            parameters.values[declaration.rpartition(" ")[2]] = tokens.values()
        elif len(declaration.split()) == 2:
            kind, name = declaration.split()
            kinds[name] = kind
            parameters.values[name] = value_of(kind, name, tokens.values(), folder)
        else:
            raise InputError("should be a type and a name")
