"""Parses an XML file into a tree of elements that know their line, and reads the numbers in their attributes."""

from dataclasses import dataclass, field
from xml.parsers import expat

import numpy as np

from pathtracer.errors import InputError, suggestion
from pathtracer.formats.foreign.properties import finite_numbers
from pathtracer.formats.reading import utf8_bytes
from pathtracer.util.files import is_utf8

MAX_DEPTH = 64
_SAVE_AS_UTF8 = "; it is not UTF-8, and if that is the cause, save the file as UTF-8"


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    place: str
    children: list["Element"] = field(default_factory=list)

    def __getitem__(self, name: str) -> str:
        if name not in self.attributes:
            raise InputError(f"<{self.tag}> needs the attribute '{name}'")
        return self.attributes[name]

    def allow(self, *names: str) -> None:
        for name in self.attributes:
            if name not in names:
                raise InputError(f"<{self.tag}> has no attribute '{name}'; {suggestion(name, names)}")

    def numbers(self, name: str, *counts: int) -> np.ndarray:
        numbers = finite_numbers(self[name].replace(",", " ").split())
        if len(numbers) not in counts:
            expected = " or ".join(map(str, counts))
            raise InputError(f"<{self.tag}>: '{name}' has {len(numbers)} numbers, and should have {expected}")
        return numbers

    def vector(self, default: float) -> np.ndarray:
        """Reads three numbers from `value`, or from `x`, `y` and `z`."""
        if "value" not in self.attributes:
            return np.array(
                [self.numbers(axis, 1)[0] if axis in self.attributes else default for axis in "xyz"]
            )
        if self.attributes.keys() & set("xyz"):
            raise InputError(f"<{self.tag}> takes either 'value' or 'x', 'y' and 'z'")
        return self.numbers("value", 1, 3) * np.ones(3)


def parse(data: bytes, prefix: str) -> Element:
    """Returns the top element. `prefix` goes before the line number in each element's place."""
    parser = expat.ParserCreate()
    open_elements = [Element("", {}, "")]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, f"{prefix}line {parser.CurrentLineNumber}")
        if len(open_elements) > MAX_DEPTH:
            raise InputError(f"line {parser.CurrentLineNumber}: elements are nested over {MAX_DEPTH} deep")
        open_elements[-1].children.append(element)
        open_elements.append(element)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    try:
        parser.Parse(data, True)
    except InputError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        hint = "" if is_utf8(utf8_bytes(data).decode(errors="surrogateescape")) else _SAVE_AS_UTF8
        raise InputError(f"is not well-formed XML: {error}{hint}") from None
    return open_elements[0].children[0]
