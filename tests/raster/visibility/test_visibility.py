"""Coverage, depth and interpolation: against OpenGL, the tracer, and the rules themselves."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import Delaunay

import pathtracer as pt
from pathtracer.raster.visibility import nearest as visibility
from pathtracer.rendering import drawing
from tests.raster.likeness import assert_alike
from tests.support.scenes import BLACK, BOX, QUAD, glow, place, probe
from tools import opengl

pytestmark = pytest.mark.usefixtures("device")
AOVS = ["depth", "distance", "normal", "albedo", "object_id"]
SIZE = (160, 120)
# Its albedo is (u, v, 0).
RAMP = pt.Texture(
    np.dstack([*np.mgrid[:2, :2][::-1], np.zeros((2, 2))]), uv_transform=((0.5, 0, 0.25), (0, 0.5, 0.25))
)


def soup(rng, count, size):
    corners = rng.normal(size=(count, 1, 3)) * 1.5 + rng.normal(size=(count, 3, 3)) * size
    return pt.Mesh(
        corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3), uvs=rng.random((3 * count, 2))
    )


def jumble(seed, projection):
    """Triangles of all sizes around the camera, so that many cross its near and far planes."""
    rng = np.random.default_rng(seed)
    plain, culled, small = pt.Lambert(RAMP), pt.Lambert(RAMP, cull_backfaces=True), soup(rng, 300, 0.1)
    objects = [
        place(soup(rng, 12, 1), plain),
        place(soup(rng, 12, 1), culled),
        place(small, culled, rotate=(10, 20, 30), scale=(1, -1, 1)),
        place(small, plain, translate=(0.2, 0, 0)),
        place(QUAD, plain, rotate=(-90, 0, 7), translate=(0, -1, 0), scale=30),
        place(QUAD, plain, rotate=(0, 70, 20), translate=(0.3, 0.2, 0.8), scale=(1.5, 0.2, 1)),
    ]
    camera = pt.Camera(
        (0.3, 0.2, 1.5), rng.normal(size=3) / 2, fov=70, near=0.7, far=4, projection=projection, height=3
    )
    return pt.Scene(objects, cameras=[camera], environment=0)


@pytest.mark.parametrize("projection", ["perspective", "orthographic"])
@pytest.mark.parametrize("seed", range(6))
def test_coverage_depth_and_uvs_equal_opengl(gl, seed, projection):
    scene = jumble(seed, projection)
    theirs, ours = opengl.draw(gl, scene, SIZE), pt.rasterize(scene, size=SIZE, aovs=AOVS).aovs
    covered = theirs[..., 3] > 0
    assert covered.mean() > 0.3
    assert (theirs[covered, 2] < 0.71).any()  # something is cut by the near plane
    # OpenGL interpolates between snapped vertices, which moves values by up to 1/512 of a pixel's worth.
    same = (ours["object_id"] == theirs[..., 3]) & (
        ~covered
        | (np.abs(ours["depth"] - theirs[..., 2]) < 1e-3)
        & (np.abs(ours["albedo"] - theirs[..., :3])[..., :2] < 0.01).all(axis=2)
    )
    assert (~same).sum() <= 1e-3 * same.size
    assert_alike(ours["object_id"], theirs[..., 3], 0.999)
    assert np.quantile(np.abs(ours["albedo"] - theirs[..., :3])[covered, :2], 0.9) < 2e-4
    assert np.quantile(np.abs(ours["depth"] - theirs[..., 2])[covered], 0.9) < 1e-4


def test_four_samples_cover_as_in_opengl(gl):
    scene = pt.Scene([place(soup(np.random.default_rng(0), 60, 0.4), BLACK)], environment=1)
    scene = scene.replace(cameras=[pt.Camera((0, 0, 6), near=1, far=20)])
    theirs, ours = (
        opengl.draw(gl, scene, SIZE, 4)[..., 3],
        pt.rasterize(scene, size=SIZE, msaa=4, transparent=True),
    )
    assert ((theirs > 0) & (theirs < 1)).mean() > 0.05
    assert (ours.alpha != theirs).mean() < 2e-4
    assert np.abs(ours.alpha - theirs).max() <= 1 / 4


@pytest.mark.parametrize("projection", ["perspective", "orthographic"])
def test_layers_equal_the_tracers(projection):
    scene = jumble(7, projection)
    bumpy = pt.Lambert(
        RAMP, normal_map=pt.Texture(np.random.default_rng(0).uniform(0.4, 1, (4, 4, 3))), opacity=RAMP
    )
    scene = scene.replace(
        objects=[*scene.objects, place(pt.shapes.sphere(16), bumpy, scale=(0.6, -0.5, 0.4))]
    )
    ours, traced = (
        pt.rasterize(scene, size=SIZE, msaa=4, aovs=AOVS),
        pt.render(scene, size=SIZE, spp=1, aovs=AOVS),
    )
    assert set(ours.aovs["object_id"].ravel()) >= {1, 2, 3, 4, 5, 6, 7}
    for name in AOVS:
        assert ours.aovs[name].dtype == traced.aovs[name].dtype
        assert_alike(ours.aovs[name], traced.aovs[name], 0.998, rtol=1e-5, atol=2e-4, slack=0.02)


def layers_of_cover(mesh, camera, size, **options):
    """How many times each pixel is drawn, on average over its samples: each time lets half of the sky through."""
    scene = pt.Scene([place(mesh, BLACK.replace(opacity=0.5))], environment=1, cameras=[camera])
    return -np.log2(pt.rasterize(scene, size=size, **options).rgb[..., 0])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([3, 40, 3000]),
    grid=st.sampled_from([2, 16, 1e6]),
    msaa=st.sampled_from([1, 2, 4, 8]),
)
def test_a_mesh_has_no_hole_and_no_doubled_sample(seed, count, grid, msaa):
    """On a coarse grid, many vertices and edges lie exactly on samples."""
    rng = np.random.default_rng(seed)
    points = np.vstack(
        [np.round(rng.uniform(-30, 30, (count, 2)) * grid) / grid, QUAD.positions[:, :2] * 200]
    )
    triangles = rng.permuted(Delaunay(points).simplices, axis=1)
    assert (
        layers_of_cover(
            pt.Mesh(np.pad(points, ((0, 0), (0, 1))), triangles), probe(height=64), (64, 64), msaa=msaa
        )
        == 1
    ).all()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([8, 30, 500]),
    scale=st.sampled_from([1e-3, 1, 1e4]),
    near=st.sampled_from([0, 1e-3]),
)
def test_nor_has_a_closed_mesh_around_the_camera_once_it_is_clipped(seed, count, scale, near):
    rng = np.random.default_rng(seed)
    points = np.vstack([rng.normal(size=(count, 3)), BOX.positions])
    points = np.unique(points / np.linalg.norm(points, axis=1, keepdims=True), axis=0)
    mesh = pt.Mesh(points * scale, Delaunay(points).convex_hull)
    camera = pt.Camera(
        rng.uniform(-0.3, 0.3, 3) * scale, rng.normal(size=3) * scale, fov=140, near=near * scale
    )
    assert (layers_of_cover(mesh, camera, (96, 64), msaa=2) == 1).all()


@pytest.mark.parametrize("turn", [0, 90, 180])
def test_top_and_left_edges_own_their_samples(turn):
    square = QUAD.replace(
        positions=np.round(QUAD.positions @ pt.transform(rotate=(0, turn // 180 * 180, turn))[:3, :3] * 3, 6)
    )
    expected = np.zeros((6, 6))
    expected[1:4, 1:4] = 1  # its edges pass through the centres of rows and columns 1 and 4
    assert np.array_equal(layers_of_cover(square, probe(height=6), (6, 6)), expected)


@pytest.mark.parametrize(
    ("msaa", "positions"),
    [
        (1, [(0, 0)]),
        (2, [(4, 4), (-4, -4)]),
        (4, [(-2, -6), (6, -2), (-6, 2), (2, 6)]),
        (8, [(1, -3), (-1, 3), (5, 1), (-3, -5), (-5, 5), (-7, -1), (3, 7), (7, -7)]),
    ],
)
def test_the_standard_sample_positions(msaa, positions):
    """Direct3D's, in sixteenths from the centre. Pixel (x, y) has a speck at its own x and y sixteenths."""
    specks = [
        place(QUAD, BLACK, translate=(x * 17 / 16 - 8, 8 - y * 17 / 16, 0), scale=1 / 32)
        for x in range(16)
        for y in range(16)
    ]
    image = pt.rasterize(
        pt.Scene(specks, environment=1), camera=probe(height=16), size=(16, 16), msaa=msaa, transparent=True
    )
    assert {(x - 8, y - 8) for y, x in np.argwhere(image.alpha)} == set(positions)
    assert image.alpha.max() == 1 / msaa


def test_a_triangle_is_shaded_once_in_a_pixel():
    """Shading each sample would see both texels."""
    stripes = pt.Texture([[0.0, 1.0]], filter="nearest", uv_transform=((8, 0, -3.4), (0, 1, 0)))
    scene = pt.Scene([place(QUAD, glow(stripes), scale=8, translate=(0, 2, 0))], cameras=[probe(height=1)])
    assert (
        pt.rasterize(scene, size=(1, 1), msaa=8, texture_filter="bilinear", shadows=False).rgb[0, 0, 0] == 1
    )


def test_the_first_of_equal_depths_wins():
    cloud = soup(np.random.default_rng(1), 2000, 0.3)
    scene = pt.Scene([place(cloud, BLACK)] * 3, environment=1, cameras=[pt.Camera((0, 0, 5))])
    assert set(pt.rasterize(scene, size=SIZE, aovs=["object_id"]).aovs["object_id"].ravel()) == {0, 1}


def test_crops_bands_and_a_full_list_change_nothing(monkeypatch):
    scene = jumble(1, "perspective").replace(lights=[pt.PointLight((0, 1, 1))], environment=0.1)
    whole = pt.rasterize(scene, size=SIZE, msaa=4, aovs=["depth"])
    monkeypatch.setattr(drawing, "_BAND_SAMPLES", 9000)
    monkeypatch.setattr(visibility, "_FIRST_DEFERRED", 1)
    part = pt.rasterize(scene, size=SIZE, msaa=4, aovs=["depth"], crop=(31, 17, 90, 77))
    assert np.array_equal(part.rgb, whole.rgb[17:94, 31:121])
    assert np.array_equal(part.aovs["depth"], whole.aovs["depth"][17:94, 31:121])


@pytest.mark.parametrize(("size", "shift"), [(1e3, 0), (1e5, 0), (1e3, 1e7)])
def test_a_huge_floor_reaches_the_horizon(size, shift):
    floor = QUAD.replace(positions=QUAD.positions[:, [0, 2, 1]].astype(float) * size + shift)
    camera = pt.Camera(np.add((0.3, 1, 0), shift), np.add((1, 1, -1), shift), fov=90)
    depth = pt.rasterize(
        pt.Scene([place(floor, BLACK)], environment=1), camera=camera, size=(64, 64), aovs=["depth"]
    ).aovs["depth"]
    assert np.isinf(depth[:32]).all()
    assert depth[32:] == pytest.approx(np.tile(32 / (np.arange(32)[:, None] + 0.5), 64), rel=2e-7 * size)


def test_an_empty_scene_and_one_behind_the_camera():
    for objects in ([], [place(BOX, BLACK, translate=(0, 0, 5))]):
        image = pt.rasterize(
            pt.Scene(objects, environment=2), camera=probe(), size=(3, 2), aovs=["object_id"]
        )
        assert (image.rgb == 2).all()
        assert image.stderr is None
        assert not image.aovs["object_id"].any()


@pytest.mark.parametrize("seed", range(8))
def test_a_wall_through_the_eye_is_not_seen(seed):
    rng = np.random.default_rng(seed)
    matrix = pt.transform(rotate=rng.uniform(0, 360, 3) * (seed > 3), translate=(0, 3, 6), scale=10)
    eye = matrix[:3] @ [*rng.uniform(-0.3, 0.3, 2) * (seed % 2), 0, 1]
    scene = pt.Scene(
        [pt.Object(QUAD, BLACK, matrix)], environment=1, cameras=[pt.Camera(eye, rng.normal(size=3), fov=100)]
    )
    assert pt.rasterize(scene, size=(32, 32)).rgb.mean() > 0.99
