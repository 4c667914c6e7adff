"""Concave polygons, which a library cuts."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.digest import content_hash
from tests.migration.stored_scenes import COMB, CROSSED, FRAME, obj


def cut(folder, outline):
    mesh = pt.load(obj(folder, outline), strict=True).objects[0].mesh
    return mesh.positions[mesh.triangles]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("outline", "area"), [(COMB, 12), (FRAME, 8), ([*COMB[:3], *COMB[2:]], 12), ([*COMB, COMB[0]], 12)]
)
def test_holes_and_repeated_points_are_covered_once(tmp_path, outline, area, side):
    a, b, c = cut(tmp_path, outline[::side]).swapaxes(0, 1)
    areas = side * np.cross(b - a, c - a)[:, 2] / 2
    assert (len(areas), areas.min() >= 0, areas.sum()) == (len(outline) - 2, True, area)


def test_a_corner_within_a_straight_edge_is_kept_for_the_faces_that_meet_there(tmp_path):
    assert {(x, y) for x, y, _ in cut(tmp_path, COMB).reshape(-1, 3).tolist()} == set(COMB)


def test_a_face_that_crosses_itself_is_reported(tmp_path):
    with pytest.raises(pt.InputError, match="a face crosses itself"):
        cut(tmp_path, CROSSED)


def test_the_library_cuts_the_triangles_that_stored_hashes_cover(tmp_path):
    """If another version of it does not, `HASH_VERSION` has to be raised, with a migration."""
    angles = np.arange(100) * 2 * np.pi / 100
    radii = 500 + np.arange(100) ** 2 * 37 % 499
    star = np.round(radii * [np.cos(angles), np.sin(angles)]).T.tolist()
    found = [
        content_hash([pt.load(obj(tmp_path, each)).objects[0].mesh.triangles]) for each in (COMB, FRAME, star)
    ]
    assert [each[:8] for each in found] == ["be146ae0", "c787036f", "99e12f66"]


@pytest.mark.parametrize("size", [1e-12, 1e-3, 1, 1e9])
def test_no_half_of_a_flat_quadrilateral_is_folded_over(size):
    from pathtracer.formats.polygons import triangulate

    random = np.random.default_rng(0)
    turns = np.arange(4) * np.pi / 2 + random.uniform(-0.7, 0.7, (5000, 4))
    radii = size * 10 ** random.uniform(-3, 0, (5000, 4))
    points = np.stack([radii * np.cos(turns), radii * np.sin(turns), 0 * radii], axis=2).reshape(-1, 3)
    points = points.astype(np.float32)
    triangles = triangulate(points, np.arange(len(points)), np.full(5000, 4))
    a, b, c = points.astype(float)[triangles].swapaxes(0, 1)
    assert np.cross(b - a, c - a)[:, 2].min() > 0 and 100 < (triangles[::2, 0] % 4 == 1).sum() < 4000
