"""The search by patches, which must find every flush face and little else."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.flush.pairs import morton_codes
from pathtracer.analysis.flush.patches import Tolerances, faces_near_others
from pathtracer.packed.pack import pack_surfaces

BALL, BOX, QUAD = pt.shapes.sphere(), pt.shapes.box(), pt.shapes.quad()
PLACINGS = [
    pt.transform(),
    pt.transform(rotate=(23, 37, 11), translate=(3, -2, 5)),
    pt.transform(rotate=(10, 0, 50), scale=(3, -0.5, 1)),
]


def near(meshes, transforms):
    leeway = Tolerances(*np.outer([1e-4, 0, 5e-3, 20], np.ones(len(meshes))))
    return faces_near_others(meshes, np.array(transforms), leeway, np.array(np.triu_indices(len(meshes), 1)))


def crowd(matrix):
    places = (pt.transform(translate=(i % 10, i // 10, 0), scale=0.75) for i in range(100))
    return [pt.Object(BALL, pt.Glass(), matrix @ place) for place in places]


def test_balls_that_only_cross_leave_no_face_to_search():
    objects = crowd(np.eye(4))
    assert not any(map(len, near([BALL] * 100, [item.transform for item in objects])))
    assert all(mesh is BALL for mesh in pack_surfaces(pt.Scene(objects)).meshes)


@pytest.mark.parametrize("matrix", PLACINGS)
@pytest.mark.parametrize("winding", [1, -1])
def test_faces_that_two_meshes_share_are_kept_however_each_is_stored(matrix, winding):
    shared = np.random.default_rng(0).choice(len(BALL.triangles), 40, replace=False)
    baked = pt.transform(rotate=(70, -20, 5), scale=(1, 4, 0.3))
    piece = pt.Mesh(BALL.positions @ baked[:3, :3].T, BALL.triangles[shared, ::winding])
    of_ball, of_piece = near([BALL, piece], [matrix, matrix @ np.linalg.inv(baked)])
    assert set(shared) <= set(of_ball)
    assert len(of_ball) < len(BALL.triangles) / 4
    assert of_piece.tolist() == list(range(40))


@pytest.mark.parametrize("matrix", PLACINGS)
def test_a_crowd_does_not_change_what_is_moved_beside_it(matrix):
    rod = pt.shapes.cylinder(600).replace(normals=None)
    parts = [
        (QUAD, pt.Lambert(), pt.transform(scale=4)),
        (rod, pt.Glass(), pt.transform(rotate=(90, 0, 0), translate=(0.3, 0.2, 0.5))),
        (BOX, pt.Glass(), pt.transform(translate=(0.3, 0.2, 1.5))),
        (BOX, pt.Lambert(), pt.transform(scale=40)),  # This room gives both scenes the same origin.
    ]
    flush = [pt.Object(mesh, material, matrix @ place) for mesh, material, place in parts]
    alone = pack_surfaces(pt.Scene(flush)).meshes
    crowded = pack_surfaces(pt.Scene(flush + crowd(matrix @ pt.transform(translate=(-4, -4, 0.3))))).meshes
    assert alone[1] is not rod
    for before, after in zip(alone, crowded, strict=False):
        assert np.array_equal(before.positions, after.positions)


def test_instances_of_more_triangles_than_the_limit_are_all_searched():
    dome = BALL.replace(positions=np.maximum(BALL.positions, (-1, -1, -0.99)))
    domes = [
        pt.Object(dome, pt.Glass(), pt.transform(translate=(3 * (i % 20), 3 * (i // 20), 0.99)))
        for i in range(300)
    ]
    moved = list(
        pack_surfaces(pt.Scene([*domes, pt.Object(QUAD, pt.Lambert(), pt.transform(scale=200))])).meshes
    )
    assert all(mesh.positions[:, 2].min() < dome.positions[:, 2].min() for mesh in moved[:-1])


def test_morton_codes_interleave_the_bits():
    cells = np.random.default_rng(0).integers(0, 2**16, (3, 50))
    digits = ("".join(map("".join, zip(*(f"{n:016b}" for n in cell[::-1]), strict=True))) for cell in cells.T)
    assert morton_codes(cells).tolist() == [int(text, 2) for text in digits]
