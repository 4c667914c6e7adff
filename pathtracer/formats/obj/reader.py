"""Reads a Wavefront OBJ file, with one object for each combination of object name, group and material."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pathtracer.analysis.labels import as_parts
from pathtracer.analysis.vertices import rows_by_label
from pathtracer.errors import InputError
from pathtracer.formats import omissions, scanner
from pathtracer.formats.obj.geometry import Geometry
from pathtracer.formats.obj.mtl import Library, checked_text, decode, uncommented
from pathtracer.formats.obj.panes import with_panes
from pathtracer.formats.reading import read_bytes
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Object, Scene

_CONTINUATION = re.compile(rb"(?<![\x80-\xff])\\(?:\r\n|\r|\n)")
_LINE = re.compile(rb"(?:%b|[^\r\n])*" % _CONTINUATION.pattern)
_FIELDS = {"o": "name", "g": "group", "usemtl": "material"}
_UNSUPPORTED = {
    *("vp", "cstype", "deg", "bmat", "step", "curv", "curv2", "surf", "parm", "trim", "hole", "scrv", "sp"),
    *("end", "con", "mg", "bevel", "c_interp", "d_interp", "lod", "maplib", "usemap", "shadow_obj"),
    *("trace_obj", "ctech", "stech", "call", "csh", "vc", "vw", "t"),
}


@dataclass(frozen=True)
class _Part:
    name: str = ""
    group: str = ""
    material: str = ""


class _State:
    """Follows the statements that are not geometry. Entry i of each list holds from byte `offsets[i]` on."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self.offsets, self.parts, self.smoothing = [-1], [_Part()], ["0"]

    def read(self, offset: int, line: str) -> None:
        keyword, rest = [*line.split(maxsplit=1), "", ""][:2]
        part = self.parts[-1]
        smoothing = self.smoothing[-1]
        rest = rest.strip()
        if keyword in _FIELDS:
            rest = uncommented(rest)
            part = replace(replace(part, group="") if keyword == "o" else part, **{_FIELDS[keyword]: rest})
        elif keyword == "s":
            smoothing = rest.partition("#")[0].strip().lower()
            smoothing = "0" if smoothing in ("", "off", "null") else smoothing
        elif keyword == "mtllib":
            self._library.add(rest)
        elif keyword in ("p", "l"):
            omissions.add("points and lines have no area and are left out")
        elif keyword in _UNSUPPORTED:
            omissions.add("statements that are not supported are ignored", keyword)
        else:
            raise InputError(f"{keyword[:40]!r} is not an OBJ statement")
        self.offsets.append(offset)
        self.parts.append(part)
        self.smoothing.append(smoothing)


def read_obj(path: Path) -> Scene:
    text = checked_text(read_bytes(path))
    statements = scanner.scan_statements(text)
    library = Library(path.parent)
    state = _State(library)
    for offset in statements.offsets[statements.kinds == scanner.OTHER].tolist():
        try:
            state.read(offset, _line(text, offset))
        # `located` is not used, since counting the lines takes a pass over the text.
        except InputError as error:
            raise InputError(f"line {scanner.line_number(text, offset)}: {error}") from None
    geometry = Geometry(text, statements)
    in_force = np.searchsorted(state.offsets, geometry.face_offsets) - 1
    geometry.smooth(_numbered(state.smoothing)[in_force])
    groups = rows_by_label(_numbered(state.parts)[in_force]).values()
    objects = [
        _object(geometry, triangles, state.parts[in_force[triangles[0]]], library)
        for triangles in sorted(groups, key=lambda group: group[0])
    ]
    return Scene(as_parts(with_panes(objects)))


def obj_mesh(data: bytes) -> Mesh:
    """Returns all the faces as one mesh, whatever their groups, materials and smoothing."""
    text = checked_text(data)
    geometry = Geometry(text, scanner.scan_statements(text))
    return geometry.mesh(np.arange(len(geometry.corners)))


def _line(text: bytes, offset: int) -> str:
    return decode(_CONTINUATION.sub(b" ", next(_LINE.finditer(text, offset))[0]))


def _numbered(values: list) -> np.ndarray:
    """Gives equal values equal numbers, from 0 in order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])


def _object(geometry: Geometry, triangles: np.ndarray, part: _Part, library: Library) -> Object:
    mesh = geometry.mesh(triangles)
    material = library.find(part.material)
    name = "/".join(filter(None, dict.fromkeys([part.name, part.group])))
    if material and mesh.uvs is None and material.textures:
        omissions.add("faces have no texture coordinates; textures are looked up at (0, 0)", part.material)
    return Object(mesh, material, name=name)
