"""STL files, binary and text, as real exporters write them."""

import struct
import warnings
from contextlib import suppress

import numpy as np
import pytest

import pathtracer as pt
from tests.support.exported import damaged_copies, unpacked, world_corners

CORNERS = np.array([[(0, 0, 0), (1.5, 0, 0), (0, 2, 0)], [(0, 0, 1), (1, 0, 1), (0, 0.25, 1)]])
FACETS = "".join(
    "facet normal 0 0 1\n outer loop\n"
    + "".join(f"  vertex {x:e} {y:e} {z:e}\n" for x, y, z in corners)
    + " endloop\nendfacet\n"
    for corners in CORNERS
)
TEXT = f"solid part\n{FACETS}endsolid part\n"


def binary(header=b"", count=2, attributes=(0, 0), normal=(0, 0, 1)):
    facets = (
        struct.pack("<12fH", *normal, *each.ravel(), bits)
        for each, bits in zip(CORNERS, attributes, strict=True)
    )
    return header.ljust(80) + struct.pack("<I", count) + b"".join(facets)


@pytest.fixture
def read(tmp_path):
    def read(data, strict=True):
        (tmp_path / "a.STL").write_bytes(data.encode() if isinstance(data, str) else data)
        return pt.load(tmp_path / "a.STL", strict=strict)

    return read


@pytest.mark.parametrize(
    "data",
    [
        binary(),
        binary(b"solid made by a CAD program"),
        binary(b"solid") + b"\r\n",
        binary() + bytes(100),
        binary(normal=(np.nan, 0, 0), attributes=(0x2020, 0x2020)),
        TEXT,
        TEXT.upper(),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", " "),
        TEXT.replace(".", ","),
        TEXT.replace("part", "a solid vertex, endloop"),
        TEXT.replace("normal 0 0 1", "normal -1.#IND00 0 0"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-8-sig"),
    ],
    ids=lambda data: str(len(data)),
)
def test_each_form_gives_the_same_triangles(read, data):
    assert np.array_equal(world_corners(read(data)), CORNERS)


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        (binary(count=0), "counts 0 facets"),
        (binary(normal=(0, 0, -1)), "oppose"),
        (f"solid\n{FACETS}", "endsolid"),
    ],
    ids=range(3),
)
def test_a_harmless_fault_gets_a_warning(read, data, warning):
    with pytest.warns(pt.PathtracerWarning, match=warning):
        assert np.array_equal(world_corners(read(data, strict=False)), CORNERS)


def test_each_solid_is_an_object_and_a_loop_may_be_a_polygon(read):
    square = TEXT.replace("part", "Lid").replace("  vertex 0.000000e+00 2", "vertex 1.5 2 0\nvertex 0 2", 1)
    assert [(item.name, len(item.mesh.triangles)) for item in read(TEXT + square).objects] == [
        ("part", 2),
        ("Lid", 3),
    ]


@pytest.mark.parametrize(
    ("data", "colors"),
    [
        (binary(attributes=(0x8000 | 31, 0)), [(0, 0, 1), (1, 1, 1)]),
        (binary(b"COLOR=\0\xff\0\xff", attributes=(31, 0x8000)), [(1, 0, 0), (0, 1, 0)]),
    ],
    ids=["VisCAM", "Materialise"],
)
def test_the_colours_of_facets(read, data, colors):
    assert read(data).objects[0].mesh.colors[::3] == pytest.approx(np.array(colors))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not an STL file"),
        (binary()[:-1], "1 of 2 facets"),
        (binary(count=2**32 - 1), "cut short"),
        (binary(count=0)[:84], "no facets"),
        ("solid\nendsolid", "no facets"),
        (TEXT[:-50], "within facet 2"),
        (TEXT.replace("1.500000e+00", "x"), "three numbers"),
        (TEXT.replace("1.500000e+00", "nan"), "not finite"),
        (TEXT.replace("vertex", "", 1), "fewer than three"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused(read, data, message):
    with pytest.raises(pt.InputError, match=message):
        read(data)


@pytest.mark.parametrize("data", [binary(), TEXT.encode()], ids=["binary", "text"])
def test_damage_is_never_an_internal_error(read, data):
    for copy in damaged_copies(data, 60):
        with suppress(pt.InputError), warnings.catch_warnings(action="error"):
            read(copy)


def test_blenders_stl_is_the_solid_in_its_gltf(tmp_path):
    ours, theirs = (world_corners(pt.load(unpacked(name, tmp_path))) for name in ("cones.stl", "cones.glb"))
    assert len(ours) == len(theirs)
    assert np.linalg.det(ours).sum() == pytest.approx(np.linalg.det(theirs).sum(), rel=1e-3)
    assert ours.max(axis=(0, 1)) == pytest.approx(theirs.max(axis=(0, 1)), abs=1e-5)
