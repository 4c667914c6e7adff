"""Scattered copies rest, stay on their surface and keep apart. A linear program judges, on their own vertices."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

import pathtracer as pt

BOX = pt.shapes.box()


def block(scale, translate=(0, 0, 0), **fields):
    return pt.Object(BOX, transform=pt.transform(translate=translate, scale=scale), **fields)


FLOOR = block((4, 1, 4), (0, 0.25, 0))
# The hammer's centre of mass lies far from the middle of its box. Its handle is mirrored.
HAMMER = [block((0.2, 0.2, 0.4), (0.4, 0, 0)), block((-0.8, 0.05, 0.05), (-0.1, 0, 0))]
MODELS = {
    "hammer": HAMMER,
    "brick": block((0.5, 0.2, 0.3), (7, 8, 9)),
    "ring": pt.Scene([pt.Object(pt.shapes.torus(12), transform=pt.transform(scale=0.2), class_id=9)]),
}


def things(objects):
    return [[item for item in objects if item.id == id_] for id_ in sorted({item.id for item in objects})]


def points(parts):
    return np.vstack(
        [item.mesh.positions @ item.transform[:3, :3].T + item.transform[:3, 3] for item in parts]
    )


def hulls_meet(first, second):
    """Tells whether some point is a convex combination of each set."""
    sums = np.repeat(np.eye(2), [len(first), len(second)], axis=1)
    rows = np.vstack([np.vstack([first, -second]).T, sums])
    return linprog(np.zeros(rows.shape[1]), A_eq=rows, b_eq=[0] * first.shape[1] + [1, 1]).success


def test_copies_rest_on_the_surface_and_keep_apart():
    copies = things(pt.scatter(MODELS, FLOOR, {"hammer": 12, "brick": 8, "ring": 6}, seed=1))
    assert len(copies) == 26
    for parts in copies:
        vertices = points(parts)
        assert vertices[:, 1].min() == pytest.approx(0.75, abs=1e-9) and np.abs(vertices[:, ::2]).max() <= 2
        volumes = [abs(np.linalg.det(item.transform)) for item in parts]
        centre = np.average([item.transform[:3, 3] for item in parts], axis=0, weights=volumes)
        assert hulls_meet(vertices[vertices[:, 1] < 0.75 + 1e-6][:, ::2], centre[None, ::2])
    assert not any(hulls_meet(points(a), points(b)) for a, b in combinations(copies, 2))


def test_a_brick_lies_on_each_face_as_often_as_its_solid_angle_says():
    sides, count = np.array([0.03, 0.02, 0.01]), 600
    copies = pt.scatter({"brick": block(sides)}, FLOOR, count)
    shares = np.bincount([np.abs(item.transform[1, :3]).argmax() for item in copies], minlength=3) / count
    expected = np.arctan(sides.prod() / sides**2 / np.linalg.norm(sides)) * 2 / np.pi
    assert (np.abs(shares - expected) < 3.5 * np.sqrt(expected * (1 - expected) / count)).all()


def test_a_leaning_tower_never_stands_on_its_end():
    lean = np.array([[0.01, 0.02, 0, 0], [0, 0.02, 0, 0], [0, 0, 0.01, 0], [0, 0, 0, 1]])
    for item in pt.scatter({"tower": pt.Object(BOX, transform=lean)}, FLOOR, 100):
        assert np.abs(item.transform[1, [0, 2]]).max() > 1e-3


def test_copies_share_meshes_and_have_labels_and_a_seed_repeats_them():
    objects = pt.scatter(MODELS, FLOOR.replace(id=4), seed=2)
    labels = [(item.id, item.class_id, item.class_name) for item in objects]
    assert labels == [(5, 1, "hammer"), (5, 1, "hammer"), (6, 2, "brick"), (7, 9, "ring")]
    assert objects[0].mesh is BOX and objects[3].mesh is MODELS["ring"].objects[0].mesh
    again, other = (pt.scatter(MODELS, FLOOR, seed=seed) for seed in (np.random.default_rng(2), 3))
    assert np.array_equal(points(objects), points(again)) and not np.allclose(points(objects), points(other))
    assert np.linalg.det(objects[2].transform) == pytest.approx(0.03)


def test_copies_keep_off_holes_edges_and_what_stands_there():
    washer = pt.shapes.revolve(np.array([(0.4, 0), (1, 0)]), np.array([(0, 1), (0, 1)]), 64)
    post, vase = block((0.1, 1, 0.5), (0.7, 0, 0)), block((0.5, 1, 0.5), (-0.7, 0.5, 0))
    table = [pt.Object(washer), post, block((0.5, 0.1, 0.5), (0, -1, 0))]
    for parts in things(pt.scatter(MODELS, table, 30, size=0.15, avoid=vase)):
        radii = np.linalg.norm(points(parts)[:, ::2], axis=1)
        assert 0.399 < radii.min() and radii.max() < 1 and points(parts)[:, 1].min() == pytest.approx(0)
        assert not any(hulls_meet(points(parts), points([other])) for other in (post, vase))


def test_a_thin_thing_on_a_vast_floor_is_avoided():
    floor, mat = block((1e4, 1, 1e4), (0, -0.5, 0)), block((1, 0.002, 2), (0.5, 0.001, 0))
    objects = pt.scatter(MODELS, floor, 10, size=0.2, area=((-1, -1), (1, 1)), avoid=mat)
    assert points(objects)[:, 0].max() < 0


def test_size_area_gap_and_upright():
    ball = pt.Object(pt.shapes.sphere(6, exact=True))
    balls = pt.scatter({"ball": ball}, FLOOR, 12, size=0.2, gap=0.1, area=((0, -1), (1.5, 0.5)))
    centres = np.array([item.transform[:3, 3] for item in balls])
    assert centres[:, 1] == pytest.approx(0.85) and (cdist(centres, centres) + np.eye(12)).min() >= 0.3
    assert (centres[:, ::2] >= (0.1, -0.9)).all() and (centres[:, ::2] <= (1.4, 0.4)).all()
    for item in pt.scatter({"pole": block((0.1, 1, 0.1))}, FLOOR, 5, upright=True):
        assert item.transform[:3, 1] == pytest.approx((0, 1, 0)) and item.transform[1, 3] == pytest.approx(
            1.25
        )


def test_a_flat_model_lies_flat():
    for item in pt.scatter({"card": pt.Object(pt.shapes.quad())}, FLOOR, 4):
        assert points([item])[:, 1] == pytest.approx(0.75, abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models": [FLOOR]}, "models: should be a dict"),
        ({"models": {"a": BOX}}, r"models\['a'\]: should be a Scene"),
        ({"models": {"a": block(0)}}, "has no area"),
        ({"on": pt.Object(pt.shapes.quad())}, "on: has no level face"),
        ({"count": -1}, "count: should be greater"),
        ({"count": {"hamer": 1}}, "no model 'hamer'"),
        ({"count": 9, "size": 3}, r"found room for only \d of 9 copies within 4 by 4 m"),
        ({"area": ((5, 5), (6, 6))}, "area: has no part of the surface"),
        ({"size": 0}, "size: should be greater"),
        ({"seed": -1}, "seed: should be"),
    ],
)
def test_bad_values_are_refused(changes, message):
    with pytest.raises(pt.InputError, match=message):
        pt.scatter(**{"models": MODELS, "on": FLOOR} | changes)
