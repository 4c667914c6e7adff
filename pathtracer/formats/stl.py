"""Reads an STL file, binary or text, as flat-shaded triangles. Its numbers are taken as they are."""

import re
from pathlib import Path

import numpy as np

from pathtracer.analysis.vertices import dot, face_normals
from pathtracer.errors import InputError, as_name, located
from pathtracer.formats import omissions
from pathtracer.formats.polygons import triangulate
from pathtracer.formats.reading import display_colors, read_bytes, utf8_bytes
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Object, Scene

_HEADER_SIZE = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_TEXT_START = re.compile(rb"\s*(solid|facet)", re.IGNORECASE)
_SOLID = re.compile(rb"solid((?:(?!\sfacet\s+normal\s)[^\r\n])*)")
_THREE_NUMBERS = rb"[ \t]+(\S+[ \t]+\S+[ \t]+\S+)"


def read_stl(path: Path) -> Scene:
    data = read_bytes(path)
    # Many binary files begin with "solid" too, but only they have a zero byte in their count of facets.
    is_exact = len(data) == _HEADER_SIZE + _FACET.itemsize * _stated_count(data)
    is_marked = data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
    if not is_exact and (is_marked or (_TEXT_START.match(data) and b"\0" not in data[:_HEADER_SIZE])):
        solids = _text_solids(utf8_bytes(data))
    else:
        solids = [("", _binary_mesh(data))]
    return Scene([Object(mesh, name=name or as_name(path.stem)) for name, mesh in solids])


def _stated_count(data: bytes) -> int:
    return int.from_bytes(data[80:_HEADER_SIZE], "little")


def _binary_mesh(data: bytes) -> Mesh:
    count, (stored, left_over) = _stated_count(data), divmod(len(data) - _HEADER_SIZE, _FACET.itemsize)
    if stored < 0:
        raise InputError("is not an STL file, or is cut short")
    if count < stored and not left_over and np.frombuffer(data, np.uint8)[-_FACET.itemsize :].any():
        omissions.add(f"the header counts {count:,} facets; all {stored:,} that the file holds are read")
        count = stored
    if count > stored:
        raise InputError(f"is not an STL file, or is cut short: it has {stored:,} of {count:,} facets")
    if not count:
        raise InputError("has no facets")
    facets = np.frombuffer(data, _FACET, count, _HEADER_SIZE)
    return _mesh(facets["corners"], facets["normal"], _colors(data[:80], facets["attribute"]))


def _colors(header: bytes, attributes: np.ndarray) -> np.ndarray | None:
    """Decodes five bits a channel. Materialise's have red lowest and the top bit clear, and VisCAM's the opposite."""
    written, is_flagged = (
        (attributes[:, None] >> np.array([0, 5, 10]) & 31) / 31,
        attributes[:, None] >= 2**15,
    )
    if overall := re.search(rb"COLOR=(...)", header, re.DOTALL):
        return display_colors(np.where(is_flagged, np.frombuffer(overall[1], np.uint8) / 255, written))
    return display_colors(np.where(is_flagged, written[:, ::-1], 1)) if is_flagged.any() else None


def _text_solids(text: bytes) -> list[tuple[str, Mesh]]:
    """A line that begins or ends a solid is cut out whole, since a name may hold any word."""
    lowered = text.lower()
    solids: list[tuple[str, Mesh]] = []
    lines = list(_SOLID.finditer(lowered))
    names = [b"", *(text[slice(*line.span(1))] for line in lines)]
    starts, ends = [0, *(line.end() for line in lines)], [*(line.start() for line in lines), len(text)]
    for name, start, end in zip(names, starts, ends, strict=True):
        if b"vertex" in (body := lowered[start:end]):
            with located(f"solid {len(solids) + 1}"):
                solids.append((name.decode(errors="replace").strip(' \t"'), _text_mesh(body)))
    if not solids:
        raise InputError("has no facets")
    if not lines or not lowered.endswith(b"end", 0, lines[-1].start()):
        omissions.add("the file does not end with endsolid, and may be cut short")
    return solids


def _text_mesh(body: bytes) -> Mesh:
    body = body.replace(b",", b".")  # Some exporters follow the locale.
    *loops, rest = body.split(b"endloop")
    sizes = np.array([loop.count(b"vertex") for loop in loops], np.int64)
    if b"vertex" in rest:
        raise InputError(f"is cut short within facet {len(sizes) + 1}")
    if sizes.min() < 3:
        raise InputError(f"facet {np.argmax(sizes < 3) + 1} has fewer than three vertices")
    points = _triples(b"vertex", body)
    if points is None or len(points) != sizes.sum():
        raise InputError("a vertex is not followed by three numbers")
    corners = points[triangulate(np.nan_to_num(points), np.arange(len(points)), sizes)]
    normals = _triples(b"normal", body)
    if normals is None or len(normals) != len(sizes):
        normals = np.zeros((len(sizes), 3))
    return _mesh(corners, normals.repeat(sizes - 2, axis=0), None)


def _triples(keyword: bytes, body: bytes) -> np.ndarray | None:
    rows = re.findall(keyword + _THREE_NUMBERS, body)
    try:
        return np.loadtxt(rows, comments=None, ndmin=2) if rows else None
    except ValueError:
        return None


def _mesh(corners: np.ndarray, normals: np.ndarray, colors: np.ndarray | None) -> Mesh:
    with np.errstate(invalid="ignore", over="ignore"):
        if (opposed := np.count_nonzero(dot(face_normals(corners), normals) < -0.5)) > 0:
            omissions.repaired(
                opposed, "facets' normals oppose the order of their vertices, which is followed"
            )
    triangles = np.arange(3 * len(corners)).reshape(-1, 3)
    return Mesh(
        corners.reshape(-1, 3), triangles, colors=None if colors is None else colors.repeat(3, axis=0)
    )
