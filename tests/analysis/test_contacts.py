"""Glass and emitters that are flush with other surfaces."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.flush.pairs import touching_pairs
from pathtracer.packed.pack import pack_surfaces
from tests.support.scenes import BLACK, BOX, QUAD, assert_mean, glow, place, probe, small

pytestmark = pytest.mark.usefixtures("device")
PLACINGS = [
    pt.transform(),
    pt.transform(rotate=(23, 37, 11), translate=(3, -2, 5)),
    pt.transform(rotate=(90, 0, 0), scale=(1e-3, -1e-3, 1e-3)),
]


def placed(matrix, objects, camera, **rest):
    eye, target = (matrix[:3, :3] @ point + matrix[:3, 3] for point in (camera.position, camera.target))
    view = pt.Camera(eye, target, up=matrix[:3, 1], fov=0.1)
    return pt.Scene(
        [item.replace(transform=matrix @ item.transform) for item in objects], cameras=[view], **rest
    )


@pytest.mark.parametrize("matrix", PLACINGS)
@pytest.mark.parametrize("floor_size", [3, 1000])
def test_glass_on_a_floor_makes_no_hole_in_it(matrix, floor_size):
    objects = [
        place(QUAD, BLACK, scale=floor_size),
        place(BOX, pt.Glass(), translate=(0, 0, 0.25), scale=(2, 2, 0.5)),
    ]
    assert_mean(small(placed(matrix, objects, probe(distance=4), environment=1), 4096), 0.04, power=0.03)


@pytest.mark.parametrize("matrix", PLACINGS)
def test_blocks_of_glass_that_touch_are_one(matrix):
    blocks = [place(BOX, pt.Glass(), translate=(0, 0, z), scale=(5, 5, 1)) for z in (1, 2, 3)]
    assert_mean(
        small(placed(matrix, [place(QUAD, glow(1)), *blocks], probe(distance=5)), 4096), 0.923077, power=0.003
    )


@pytest.mark.parametrize("matrix", PLACINGS)
@pytest.mark.parametrize("strategy", ["mis", "light", "bsdf"])
@pytest.mark.parametrize(("lamp", "turn"), [(glow(1), 180), (glow(1, double_sided=True), 0)])
def test_a_lamp_flush_with_the_ceiling_shines(matrix, strategy, lamp, turn):
    ceiling = place(QUAD, BLACK, translate=(0, 0, 1), rotate=(180, 0, 0), scale=10)
    objects = [
        ceiling,
        place(QUAD, lamp, translate=(0, 0, 1), rotate=(turn, 0, 0), scale=2),
        place(QUAD, pt.Lambert(1)),
    ]
    image = small(placed(matrix, objects, probe(distance=0.5)), 2048, strategy=strategy)
    # The lamp is moved out by about 1e-5 of its size and its coordinates, and so is that much nearer.
    assert_mean(image, 4 / np.pi * 0.5**0.5 * np.arctan(0.5**0.5), rounding=2e-4)


@pytest.mark.parametrize("matrix", PLACINGS)
def test_fine_meshes_are_searched_too(matrix):
    rod = place(
        pt.shapes.cylinder(300).replace(normals=None),
        pt.Glass(),
        rotate=(90, 0, 0),
        translate=(0.3, 0.2, 0.5),
    )
    block = place(BOX, pt.Glass(), translate=(0, 0, 0.5))
    for glass in (rod, block):
        scene = placed(
            matrix,
            [place(pt.shapes.disk(1100), BLACK, scale=3, translate=(0.5, 0, 0)), glass],
            probe(distance=4),
            environment=1,
        )
        assert_mean(small(scene, 4096), 0.04, power=0.03)


def test_the_rasterizer_shows_it_too():
    objects = [place(QUAD, BLACK, scale=10), place(QUAD, glow(1), scale=2)]
    assert (
        pt.rasterize(placed(PLACINGS[1], objects, probe(30, 3)), size=(32, 32), shadows=False).rgb == 1
    ).all()


def test_water_that_shares_the_facets_of_its_glass():
    rod = pt.shapes.cylinder(64).replace(normals=None)
    hollow = pt.Mesh(
        np.vstack([rod.positions * 2, rod.positions]),
        np.vstack([rod.triangles, rod.triangles[:, ::-1] + len(rod.positions)]),
    )
    objects = [
        place(hollow, pt.Glass()),
        place(rod, pt.Glass()),
        place(QUAD, glow(1), translate=(0, 0, -3), scale=9),
    ]
    camera = pt.Camera((0.15, 0.1, 3), (0, 0.1, 0), fov=0.1)
    solid = small(
        pt.Scene([place(rod, pt.Glass(), scale=2), objects[2]]), 8192, camera=camera, seed=1
    ).rgb.mean()
    assert_mean(small(pt.Scene(objects), 1024, camera=camera), solid, rounding=2e-3)


def test_what_only_comes_near_is_left_alone_and_instances_stay_shared():
    for scene in (
        pt.load("cornell-box"),
        pt.Scene([place(QUAD, BLACK), place(QUAD, glow(1), translate=(0, 0, 4e-5))]),
    ):
        assert all(
            packed is item.mesh
            for packed, item in zip(pack_surfaces(scene).meshes, scene.objects, strict=True)
        )
    blocks = [place(BOX, pt.Glass(), translate=(2 * x, 0, 0.5)) for x in range(20)]
    meshes = list(pack_surfaces(pt.Scene([*blocks, place(QUAD, BLACK, scale=100)])).meshes)
    assert len(set(map(id, meshes[:20]))) == 1
    assert 0 < np.abs(meshes[0].positions - BOX.positions).max() < 5e-5


def test_every_one_of_many_flush_lamps_is_found():
    ticks = np.linspace(-6, 6, 71)
    corners = np.arange(71 * 71).reshape(71, 71)
    a, b, c, d = corners[:-1, :-1], corners[:-1, 1:], corners[1:, 1:], corners[1:, :-1]
    grid = pt.Mesh([(x, y, 0) for y in ticks for x in ticks], np.stack([a, b, c, a, c, d], -1).reshape(-1, 3))
    rim = [(0.3 * np.cos(angle), 0.3 * np.sin(angle), 0) for angle in np.arange(256) * np.pi / 128]
    disk = pt.Mesh([*rim, (0, 0, 0)], [(256, i, (i + 1) % 256) for i in range(256)])
    tilt = pt.transform(rotate=(20, 35, 10))
    lamps = [
        pt.Object(disk, pt.Lambert(0, emission=1), tilt @ pt.transform(translate=(x - 5.5, y - 5.5, 0)))
        for x, y in np.ndindex(12, 12)
    ]
    moved = list(pack_surfaces(pt.Scene([pt.Object(grid, pt.Lambert(), tilt), *lamps])).meshes)
    assert moved[0] is grid
    assert all(mesh.positions[:, 2].min() > 0 for mesh in moved[1:])


@pytest.mark.parametrize("counts", [(1, 1), (1, 50), (700, 301)])
def test_the_search_for_pairs_equals_brute_force(counts):
    rng = np.random.default_rng(0)
    first, second = (
        np.cumsum([rng.random((count, 4)), 2 * rng.random((count, 4)) ** 6], axis=0) for count in counts
    )
    second[:, 0] = first[:, 0]
    expected = ((first[0, :, None] <= second[1]) & (first[1, :, None] >= second[0])).all(axis=2)
    found = np.concatenate([np.transpose(pairs) for pairs in touching_pairs(first, second)])
    assert sorted(found.tolist()) == np.argwhere(expected).tolist()
