"""Subdivision surfaces, against B-splines, known limit points, and their own finer levels."""

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.spatial import KDTree

import pathtracer as pt
from pathtracer.formats import omissions
from pathtracer.formats.subdivision import surface
from pathtracer.formats.subdivision.controls import Polygons, Primvar, Rules, checked
from pathtracer.formats.subdivision.surface import triangle_count
from pathtracer.scene.transform import unit

CUBE_POINTS = [(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]
CUBE_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
OCTAHEDRON_POINTS = [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)]
OCTAHEDRON_FACES = [(0, 2, 4), (2, 1, 4), (1, 3, 4), (3, 0, 4), (2, 0, 5), (1, 2, 5), (3, 1, 5), (0, 3, 5)]
HEIGHTS = np.random.default_rng(0).normal(size=(6, 6))


@pytest.fixture(autouse=True)
def omitted():
    with omissions.collecting() as record:
        yield record


def subdivided(shape, rules, level):
    surface.check_level(control := checked(shape, rules), level)
    return surface.subdivided(control, level)


def polygons(points, faces, **primvars):
    sizes, vertices = np.array([len(face) for face in faces]), np.concatenate(faces)
    return Polygons(np.array(points, float), sizes, vertices, primvars, np.arange(len(faces)))


def sheet(heights, **primvars):
    """Vertex 6x + y lies above (x, y)."""
    points = [(x, y, heights[x, y]) for x in range(6) for y in range(6)]
    return polygons(
        points, [6 * x + y + np.array([0, 6, 7, 1]) for x in range(5) for y in range(5)], **primvars
    )


def creased(edges, sharpness, **rules):
    return Rules(crease_edges=np.array(edges), crease_sharpness=np.full(len(edges), sharpness), **rules)


def basis(places, count=6, derivative=0):
    """Gives the weights of a cubic B-spline whose control points go on straight past each end."""
    identity = np.eye(count)
    points = np.vstack([2 * identity[0] - identity[1], identity, 2 * identity[-1] - identity[-2]])
    return BSpline(np.arange(-3, count + 3), points, 3)(places, derivative)


def spline(x, y, heights=HEIGHTS, dx=0, dy=0):
    return np.einsum("ni,ij,nj->n", basis(x, len(heights), dx), heights, basis(y, 6, dy))


def at_corners(result, name):
    primvar = result.primvars[name]
    return primvar.flattened() if primvar.interpolation == "faceVarying" else primvar.values[result.vertices]


@pytest.mark.parametrize("level", [0, 1, 3])
def test_a_regular_sheet_is_a_b_spline(level):
    values = Primvar("vertex", HEIGHTS.T.reshape(-1, 1))
    result = subdivided(sheet(HEIGHTS, other=values), Rules(), level)
    x, y, z = result.positions[result.vertices].T
    assert len(result.sizes) == 25 * 4**level == triangle_count(np.full(25, 4), "catmullClark", level) / 2
    assert z == pytest.approx(spline(x, y))
    assert at_corners(result, "other")[:, 0] == pytest.approx(spline(x, y, HEIGHTS.T))
    slopes = np.column_stack([-spline(x, y, dx=1), -spline(x, y, dy=1), np.ones(len(x))])
    assert at_corners(result, "normals") == pytest.approx(unit(slopes))
    centres = result.positions[result.vertices].reshape(-1, 4, 3).mean(axis=1).astype(int)
    assert (result.labels == 5 * centres[:, 0] + centres[:, 1]).all()


def test_an_infinitely_sharp_crease_parts_two_b_splines():
    result = subdivided(sheet(HEIGHTS), creased([(12 + y, 13 + y) for y in range(5)], 10), 2)
    is_left = np.repeat(result.labels < 10, 4)
    for side, start, heights in ((is_left, 0, HEIGHTS[:3]), (~is_left, 2, HEIGHTS[2:])):
        x, y, z = (result.positions[result.vertices[side]] - (start, 0, 0)).T
        slopes = np.column_stack(
            [-spline(x, y, heights, dx=1), -spline(x, y, heights, dy=1), np.ones(len(x))]
        )
        assert z == pytest.approx(spline(x, y, heights))
        assert at_corners(result, "normals")[side] == pytest.approx(unit(slopes))


@pytest.mark.parametrize("level", [0, 1, 4])
@pytest.mark.parametrize(
    ("sharpness", "drop"), [(0, 1 / 3), (0.5, 1 / 4), (1, 1 / 6), (2.25, 7 / 96), (10, 0)]
)
def test_each_level_of_sharpness_halves_the_rounding_of_a_ridge(level, sharpness, drop):
    """The limit of a ridge with slopes of 1 lies a third of the spacing below it, when it turns smooth."""
    ridge = -np.abs(np.arange(6.0) - 2)[:, None].repeat(6, axis=1)
    result = subdivided(sheet(ridge), creased([(12 + y, 13 + y) for y in range(5)], sharpness), level)
    assert result.positions[14] == pytest.approx((2, 2, -drop))


@pytest.mark.parametrize(
    ("rules", "limit"),
    [
        (Rules(), 0.5),
        (Rules(corners=np.array([7]), corner_sharpness=np.array([np.inf])), 1),
        (creased([(7, 3), (7, 5), (6, 7)], 10), 1),
        (Rules("bilinear"), 1),
    ],
)
def test_the_limit_of_a_cubes_corner(rules, limit):
    assert subdivided(polygons(CUBE_POINTS, CUBE_FACES), rules, 2).positions[7] == pytest.approx([limit] * 3)


def test_the_limit_of_an_octahedrons_corner():
    """Loop gives its four neighbours 31/64 at each level, and so 31/55 at the limit."""
    result = subdivided(polygons(OCTAHEDRON_POINTS, OCTAHEDRON_FACES), Rules("loop"), 2)
    assert result.positions[0] == pytest.approx((24 / 55, 0, 0))
    assert (len(result.sizes), len(result.positions)) == (128, 66)


def test_the_smooth_rule_for_triangles_gives_their_centres_more_weight():
    """An edge's point is (1/2, 1/2, 0) at its middle, and (1/3, 1/3, 0) between the centres of its faces."""
    shape, sharp = polygons(OCTAHEDRON_POINTS, OCTAHEDRON_FACES), np.full(6, 10)
    plain, smooth = (
        subdivided(shape, Rules(triangle_rule=rule, corners=np.arange(6), corner_sharpness=sharp), 1)
        for rule in ("catmullClark", "smooth")
    )
    # The limit of a face's centre gives 1/6 to each of its three edges' points.
    moved = 2 / 6 * 2 * (0.47 - 0.25) * (1 / 3 - 1 / 2)
    assert smooth.positions[18] - plain.positions[18] == pytest.approx([moved] * 3)


@pytest.mark.parametrize("scheme", ["catmullClark", "loop"])
@pytest.mark.parametrize(
    ("size", "is_open"), [(3, False), (5, False), (7, False), (2, True), (3, True), (5, True)]
)
def test_the_limit_at_an_irregular_vertex_is_where_finer_levels_go(scheme, size, is_open):
    count = size + is_open
    angles = np.arange(count) * (np.pi if is_open else 2 * np.pi) / size
    rim = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])
    points = np.vstack([(0, 0, 0), rim]) + 0.15 * np.random.default_rng(size).normal(size=(count + 1, 3))
    fan = polygons(points, [(0, 1 + index, 1 + (index + 1) % count) for index in range(size)])
    coarse, fine = (subdivided(fan, Rules(scheme), level) for level in (0, 6))
    assert coarse.positions[0] == pytest.approx(fine.positions[0])
    assert at_corners(coarse, "normals")[0] == pytest.approx(at_corners(fine, "normals")[0])
    corners = fine.positions[fine.vertices.reshape(len(fine.sizes), -1)]
    chords = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, -1] - corners[:, 0]))
    assert (chords * at_corners(fine, "normals")[:: fine.sizes[0]]).sum(axis=1).min() > 0.995


def test_the_rules_for_the_boundary():
    flat = sheet(np.zeros((6, 6)))
    assert subdivided(flat, Rules(boundary="edgeOnly"), 1).positions[0] == pytest.approx((1 / 6, 1 / 6, 0))
    assert set(subdivided(flat, Rules(boundary="none"), 1).labels) == {6, 7, 8, 11, 12, 13, 16, 17, 18}
    result = subdivided(sheet(HEIGHTS), Rules(boundary="none"), 1)
    x, y, z = result.positions[result.vertices].T
    assert z == pytest.approx(spline(x, y))
    assert len(at_corners(result, "normals")) == len(x)


@pytest.mark.parametrize("has_indices", [False, True])
@pytest.mark.parametrize("rule", ["cornersPlus1", "cornersOnly", "all"])
def test_face_varying_values_are_smooth_on_each_side_of_a_seam(rule, has_indices):
    base, table = sheet(HEIGHTS), np.vstack([HEIGHTS, HEIGHTS.T + 1])
    indices = base.vertices + 36 * (np.arange(100) >= 40)
    values = table.reshape(-1, 1)
    primvar = (
        Primvar("faceVarying", values, indices) if has_indices else Primvar("faceVarying", values[indices])
    )
    result = subdivided(sheet(HEIGHTS, st=primvar), Rules(face_varying=rule), 2)
    is_left = np.repeat(result.labels < 10, 4)
    for side, start, heights in ((is_left, 0, table[:3]), (~is_left, 2, table[8:])):
        x, y, _ = (result.positions[result.vertices[side]] - (start, 0, 0)).T
        along_x, along_y = (
            (1 - np.abs(t[:, None] - np.arange(n))).clip(0) for t, n in ((x, len(heights)), (y, 6))
        )
        expected = (
            np.einsum("ni,ij,nj->n", along_x, heights, along_y) if rule == "all" else spline(x, y, heights)
        )
        assert at_corners(result, "st")[side, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rule", "pinned"),
    [
        ("none", set()),
        ("cornersOnly", {"tip"}),
        ("cornersPlus1", {"tip", "junction"}),
        ("cornersPlus2", {"tip", "junction", "notch"}),
        ("boundaries", {"tip", "junction", "notch", "side"}),
    ],
)
def test_which_face_varying_values_stay(rule, pinned):
    """The faces with x < 2 are one island. Of the others, face 12 is a second, and the rest are a third."""
    base = sheet(HEIGHTS)
    islands = np.where(np.arange(25) < 10, 0, np.where(np.arange(25) == 12, 1, 2)).repeat(4)
    primvar = Primvar("faceVarying", np.random.default_rng(1).random((108, 2)), base.vertices + 36 * islands)
    result = subdivided(sheet(HEIGHTS, st=primvar), Rules(face_varying=rule), 0)
    stays = np.isclose(at_corners(result, "st"), primvar.flattened()).all(axis=1)
    places = {"tip": (20, 1), "junction": (14, 0), "notch": (20, 2), "side": (13, 0), "inside": (7, 0)}
    assert {
        name
        for name, (vertex, island) in places.items()
        if stays[primvar.indices == vertex + 36 * island].all()
    } == pinned


def test_varying_values_are_linear():
    result = subdivided(
        polygons(CUBE_POINTS, CUBE_FACES, p=Primvar("varying", np.array(CUBE_POINTS))), Rules(), 2
    )
    linear = subdivided(polygons(CUBE_POINTS, CUBE_FACES), Rules("bilinear"), 2)
    assert "normals" not in linear.primvars
    assert np.abs(linear.positions).max(axis=1) == pytest.approx(1)
    assert result.primvars["p"].values == pytest.approx(linear.positions)


def test_sheets_that_meet_along_a_line_share_a_crease():
    base = sheet(HEIGHTS)
    fin = [(12 + y, 13 + y, 37 + y, 36 + y) for y in range(5)]
    points = [*base.positions, *((2, y, 9) for y in range(6))]
    result = subdivided(polygons(points, [*base.vertices.reshape(-1, 4), *fin]), Rules(), 2)
    alone = subdivided(
        base,
        creased([face[:2] for face in fin], 10, corners=np.array([12, 17]), corner_sharpness=np.full(2, 10)),
        2,
    )
    assert KDTree(result.positions).query(alone.positions)[0].max() < 1e-12


@pytest.mark.parametrize("scheme", ["catmullClark", "loop", "bilinear"])
def test_tangled_and_degenerate_faces_stay_within_their_points(scheme):
    random = np.random.default_rng(2)
    for trial in range(40):
        faces = [random.integers(7, size=random.integers(1, 6)) for _ in range(random.integers(1, 9))]
        seams = Primvar("faceVarying", random.random((3, 2)), random.integers(3, size=sum(map(len, faces))))
        shape = polygons(random.random((8, 3)).round(trial % 2), faces, st=seams)
        result = subdivided(
            shape, creased(random.integers(-1, 9, size=(6, 2)), 1.5, scheme=scheme), trial % 3
        )
        for values in (result.positions, at_corners(result, "st")):
            assert (np.abs(values - 0.5) <= 0.5 + 1e-9).all()
        assert all(np.isfinite(each.values).all() for each in result.primvars.values())


def test_what_is_repaired_is_named(omitted):
    subdivided(polygons(CUBE_POINTS, [*CUBE_FACES, (0, 1)]), creased([(0, 7)], 3, scheme="loop"), 1)
    assert [message.split()[0] for message in omitted.messages()] == ["faces", "Loop", "creases"]


@pytest.mark.parametrize(
    ("rules", "level", "message"),
    [
        (Rules(), 12, "at most 33,554,432"),
        (Rules(), -1, "0 or more"),
        (Rules(boundary="x"), 1, "interpolateBoundary"),
    ],
)
def test_what_is_refused(rules, level, message):
    with pytest.raises(pt.InputError, match=message):
        subdivided(polygons(CUBE_POINTS, CUBE_FACES), rules, level)
