"""Glass with every face stored twice, wound both ways."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.doubles import single_faced
from pathtracer.analysis.vertices import dot, face_normals
from pathtracer.scene.transform import unit
from tests.support.scenes import BOX, QUAD, assert_mean, glow, place, probe, small

CUBE = np.array(list(np.ndindex(2, 2, 2))) - 0.5
SIDES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
LUMPY = CUBE + np.random.default_rng(0).uniform(-0.1, 0.1, (8, 3))  # its quads are not flat
# How the copy of each quad is written. The second is cut along its other diagonal.
BACKS = {"same cut": SIDES[:, [0, 3, 2, 1]], "other cut": SIDES[:, ::-1]}


def obj(folder, points, *groups, head=""):
    lines = ["mtllib a.mtl", head, *(f"v {x} {y} {z}" for x, y, z in points)]
    for material, faces in groups:
        lines += [f"usemtl {material}", *("f " + " ".join(map(str, face + 1)) for face in faces)]
    (folder / "a.mtl").write_text("".join(f"newmtl {name}\nillum 7\nNi 1.5\n" for name in ("front", "back")))
    (folder / "a.obj").write_text("\n".join(lines))
    return pt.load(folder / "a.obj", strict=True)


def faces(scene):
    """The corners of the triangles that are traced."""
    corners = np.concatenate(
        [item.mesh.positions[item.mesh.triangles] for item in single_faced(scene).objects]
    )
    return corners[face_normals(corners).any(axis=1)]


def volume(scene):
    return np.linalg.det(faces(scene)).sum() / 6


def doubled(mesh):
    return mesh.replace(triangles=np.vstack([mesh.triangles[:, ::-1], mesh.triangles]))


def joined(*parts):
    """From pairs of positions and triangles."""
    starts = np.cumsum([0, *(len(positions) for positions, _ in parts)])
    triangles = [own + start for (_, own), start in zip(parts, starts, strict=False)]
    return pt.Mesh(np.vstack([positions for positions, _ in parts]), np.vstack(triangles))


@pytest.mark.parametrize("points", [CUBE, LUMPY], ids=["flat", "lumpy"])
@pytest.mark.parametrize("back", BACKS)
@pytest.mark.parametrize("order", ["front first", "back first", "shuffled", "two materials"])
def test_the_outward_faces_are_kept(tmp_path, points, back, order):
    both = np.vstack([SIDES, BACKS[back]])
    groups = {
        "front first": [("front", both)],
        "back first": [("front", both[::-1])],
        "shuffled": [("front", np.random.default_rng(1).permutation(both))],
        "two materials": [("back", BACKS[back]), ("front", SIDES)],
    }[order]
    single = faces(obj(tmp_path, points, ("front", SIDES)))
    assert sorted(faces(obj(tmp_path, points, *groups)).tolist()) == sorted(single.tolist())


@pytest.mark.parametrize("back", BACKS)
def test_each_side_is_smoothed_by_itself(tmp_path, back):
    (item,) = obj(tmp_path, CUBE * 1.1, ("front", np.vstack([SIDES, BACKS[back]])), head="s 1").objects
    cosines = dot(item.mesh.normals, unit(item.mesh.positions))[item.mesh.triangles]
    assert cosines == pytest.approx(np.repeat([1, -1], 36).reshape(-1, 3), abs=1e-6)


def test_hollow_overlapping_and_touching_solids():
    def cubes(*placings):
        mesh = joined(*((BOX.positions * size + (x, 0, 0), BOX.triangles) for size, x in placings))
        return pt.Scene([pt.Object(doubled(mesh), pt.Glass())])

    assert volume(cubes((4, 0), (3, 0))) == pytest.approx(64 - 27)
    assert volume(cubes((1, 0), (4, 0), (3, 0))) == pytest.approx(64 - 27 + 1)
    assert volume(cubes((2, 0), (1, 1), (1, 5))) == pytest.approx(8 + 1 + 1)
    mirrored = BOX.positions * (-1, 1, 1) + (1, 0, 0), BOX.triangles[:, ::-1]
    touching = pt.Scene([pt.Object(doubled(joined((BOX.positions, BOX.triangles), mirrored)), pt.Glass())])
    assert (volume(touching), len(faces(touching))) == (pytest.approx(2), 20)


def test_a_ball_and_a_lone_sheet():
    ball = pt.shapes.sphere(32)
    assert np.array_equal(*(faces(pt.Scene([pt.Object(mesh, pt.Glass())])) for mesh in (ball, doubled(ball))))
    sheet = pt.Mesh(CUBE, [(0, 1, 3), (0, 3, 2), (2, 3, 1), (2, 1, 0)])
    assert np.array_equal(faces(pt.Scene([pt.Object(sheet, pt.Glass())])), CUBE[sheet.triangles[:2]])


def test_solids_that_share_faces_are_left_alone():
    small_box, inward = (BOX.positions, BOX.triangles), (BOX.positions, BOX.triangles[:, ::-1])
    hollow = joined((BOX.positions * 2, BOX.triangles), inward)
    stacked = joined(*((BOX.positions + np.array([x, 0, 0]), BOX.triangles) for x in range(3)))
    for meshes in [hollow, joined(small_box)], [stacked], [BOX, BOX]:
        scene = pt.Scene([pt.Object(mesh, pt.Glass()) for mesh in meshes])
        assert single_faced(scene) is scene


@pytest.mark.parametrize("back", BACKS)
@pytest.mark.parametrize("shape", ["slab", "sheet"])
def test_the_picture_is_that_of_a_pane(device, tmp_path, back, shape):
    which = slice(None) if shape == "slab" else slice(5, 6)
    glass = obj(tmp_path, CUBE * (4, 4, 0.1), ("front", np.vstack([BACKS[back][which], SIDES[which]])))
    scene = pt.Scene([*glass.objects, place(QUAD, glow(1), translate=(0, 0, -1), scale=4)], cameras=[probe()])
    assert_mean(small(scene, 4096), 0.96 / 1.04, power=0.005)


def test_the_camera_may_be_inside(device):
    block = place(doubled(BOX), pt.Glass(), scale=4)
    assert_mean(small(pt.Scene([block], environment=1, cameras=[probe()])), 1.5**2, rounding=1e-3)
