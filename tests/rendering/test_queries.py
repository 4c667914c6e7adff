"""Rays and lights on arrays, against brute force and closed forms."""

import numpy as np
import pytest
from scipy import stats

import pathtracer as pt
from pathtracer.scene.transform import transform_points
from tests.support.manual import example
from tests.support.scenes import FALSE_ALARM, QUAD, glow, place, wall

pytestmark = pytest.mark.usefixtures("device")
RANDOM = np.random.default_rng(0)
ORIGINS, DIRECTIONS = RANDOM.uniform(-2, 2, (3001, 3)), RANDOM.normal(size=(3001, 3))
GREY = pt.Lambert(0.5)


def things(offset=0, movable=False):
    steps = {"rotate": (20, 30, 0), "scale": (1, -0.6, 0.8)}
    torus = place(pt.shapes.torus(12), GREY, translate=np.add(offset, (0.5, 0, 0)), **steps)
    box = place(pt.shapes.sphere(8), GREY, translate=np.add(offset, (-1, 0.3, 0)), scale=0.7)
    return pt.Scene([torus.replace(movable=movable), box], environment=(1, 2, 3))


def brute_force(scene, origins, directions):
    """For each object, ray and triangle: the distance, and the weights of the second and third corner."""
    for item in scene.objects:
        a, b, c = transform_points(item.transform, item.mesh.positions)[item.mesh.triangles].transpose(
            1, 0, 2
        )
        matrices = np.stack(np.broadcast_arrays(-directions[:, None], b - a, c - a), axis=-1)
        distance, u, v = np.linalg.solve(matrices, (origins[:, None] - a)[..., None])[..., 0].transpose(
            2, 0, 1
        )
        yield np.where((distance > 0) & (u >= 0) & (v >= 0) & (u + v <= 1), distance, np.inf), u, v


@pytest.mark.parametrize(("offset", "movable"), [(0, False), (1e6, False), (0, True)])
def test_hits_are_those_of_brute_force(offset, movable):
    scene, origins = things(offset, movable), ORIGINS + offset
    unit = DIRECTIONS / np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)
    with pt.Renderer(scene) as renderer:
        hits = renderer.intersect(origins, DIRECTIONS)
        near = renderer.occluded(origins, DIRECTIONS, 1)
        assert np.array_equal(renderer.intersect(origins, DIRECTIONS, 1).object_id > 0, near)
    found = list(brute_force(scene, origins, unit))
    nearest = np.array([distances.min(axis=1) for distances, *_ in found])
    distance = nearest.min(axis=0)
    hit = np.isfinite(distance)
    assert 0.03 < near.mean() < hit.mean() < 0.5
    assert hits.distance == pytest.approx(distance, abs=1e-4)
    assert np.array_equal(near, distance < 1)
    assert np.array_equal(hits.object_id, (nearest.argmin(axis=0) + 1) * hit)
    assert hits.position[hit] - origins[hit] == pytest.approx(distance[hit, None] * unit[hit], abs=1e-4)
    assert (hits.emission == np.outer(~hit, (1, 2, 3))).all()
    assert (hits.triangle[~hit] == -1).all() and np.isinf(hits.position[~hit]).all()
    for object_id, (item, (distances, u, v)) in enumerate(zip(scene.objects, found, strict=True), 1):
        rays = np.flatnonzero(hits.object_id == object_id)
        triangles = distances[rays].argmin(axis=1)
        assert np.array_equal(hits.triangle[rays], triangles)
        weights = np.column_stack([1 - (u + v)[rays, triangles], u[rays, triangles], v[rays, triangles]])
        uv, normal = (
            np.einsum("nk,nkj->nj", weights, values[item.mesh.triangles[triangles]])
            for values in (item.mesh.uvs, item.mesh.normals)
        )
        normal = normal @ np.linalg.inv(item.transform[:3, :3])
        assert hits.uv[rays] == pytest.approx(uv, abs=2e-4)
        assert hits.normal[rays] == pytest.approx(normal / np.linalg.norm(normal, axis=1)[:, None], abs=1e-3)


@pytest.mark.parametrize("mesh", [pt.shapes.sphere(24), pt.shapes.sphere(exact=True)], ids=["mesh", "exact"])
def test_a_spawned_ray_does_not_hit_the_surface_that_it_leaves(mesh):
    with pt.Renderer(pt.Scene([place(mesh, GREY, translate=(9, 7, 5))], environment=1)) as renderer:
        hits = renderer.intersect((9, 7, 5), DIRECTIONS)
        inward = (hits.geometric_normal * ORIGINS).sum(axis=1) < 0
        again = renderer.intersect(hits.spawn(ORIGINS), ORIGINS)
    assert ((hits.geometric_normal * DIRECTIONS).sum(axis=1) > 0).all()
    assert np.array_equal(again.object_id > 0, inward)
    assert np.median(again.distance[inward]) > 0.5
    assert hits.to_world(hits.to_local(ORIGINS)) == pytest.approx(ORIGINS, abs=1e-5)
    assert hits.to_local(hits.normal) == pytest.approx(np.tile((0, 0, 1), (len(ORIGINS), 1)), abs=1e-5)


def test_opacity_and_culling():
    materials = [GREY.replace(opacity=0.4), GREY.replace(cull_backfaces=True), GREY.replace(opacity=0.6)]
    scene = pt.Scene(
        [place(QUAD, each, translate=(0, 0, z)) for z, each in enumerate(materials, 1)], environment=1
    )
    with pt.Renderer(scene) as renderer:
        ids = [
            renderer.intersect((0.1, 0, 0), (0, 0, 1), cull_backfaces=culls).object_id
            for culls in (False, True)
        ]
        assert ids == [2, 3]
        assert renderer.occluded((0.1, 0, 0), (0, 0, 1), [1.5, 2.5]).tolist() == [False, True]


def test_camera_rays_find_the_depth_of_a_render():
    view = {"size": (40, 30), "crop": (3, 5, 20, 10)}
    with pt.Renderer("cornell-box") as renderer:
        image = renderer.render(**view, spp=1, aovs=["distance", "object_id"])
        hits = renderer.intersect(*renderer.camera_rays(**view))
        corners = renderer.camera_rays(**view, u=np.array([0, 1])[:, None, None, None] * (1, 1)).directions
    assert hits.distance == pytest.approx(image.aovs["distance"], rel=1e-5)
    assert np.array_equal(hits.object_id, image.aovs["object_id"])
    assert corners[0, 1:, 1:] == pytest.approx(corners[1, :-1, :-1], abs=1e-6)


LAMP = place(pt.shapes.sphere(exact=True), glow(5), translate=(0, 0, 4))


@pytest.mark.parametrize(
    ("parts", "irradiance"),
    [
        ({"environment": 2}, 2 * np.pi),
        ({"environment": np.full((8, 16, 3), 2.0)}, 2 * np.pi),
        ({"lights": [pt.PointLight((0, 0, 2), intensity=8)], "environment": 1}, 2 + np.pi),
        ({"lights": [pt.DirectionalLight((0, 0, -1), intensity=3, angle=20)] * 6}, 18),
        ({"others": [LAMP]}, 5 * np.pi / 16),
        ({}, 0),
    ],
)
def test_light_samples_add_up_to_the_irradiance(parts, irradiance):
    point, u = (0, 0, 1e-4), np.random.default_rng(1).random((200_000, 3))
    with pt.Renderer(wall(GREY, **parts)) as renderer:
        light = renderer.sample_lights(point, u)
        visible = ~renderer.occluded(point, light.direction, light.distance)
    values = light.weight[:, 0] * light.direction[:, 2].clip(0).astype(float) * visible
    limit = stats.norm.isf(FALSE_ALARM / 2) * values.std() / np.sqrt(len(u)) + 2e-4 * irradiance
    assert abs(values.mean() - irradiance) <= limit <= 0.02 * irradiance


def test_the_manuals_integrator_agrees_with_ours():
    texture = pt.Texture(np.random.default_rng(2).uniform(0.1, 0.9, (4, 4, 3)))
    box = pt.load("cornell-box")
    metal = pt.CookTorrance(texture, metallic=0.5, roughness=0.4)
    scene = box.replace(
        objects=[*box.objects, place(pt.shapes.sphere(), metal, translate=box.cameras[0].target, scale=0.06)]
    )
    scene = scene.replace(environment=0.3)
    direct_light, size = example("research.md", 0)["direct_light"], (32, 32)
    runs = np.array([direct_light(scene, size, 32, seed) for seed in range(16)], np.float32)
    theirs = pt.Image(
        runs.mean(axis=0),
        np.ones(size, np.float32),
        runs.std(axis=0, ddof=1) / 4,
        metadata={"replicates": 16, "spp": 512},
    )
    ours = pt.render(scene, size=size, max_bounces=1)
    assert pt.compare(ours, theirs, tolerance=0).verdict == "pass"
    assert pt.compare(pt.render(scene, size=size, max_bounces=2), theirs, tolerance=0).verdict == "fail"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (((0, 0), (0, 0, 1)), r"origins: should have shape \(..., 3\)"),
        (((0, 0, 0), [(0, 0, 1), (0, 0, 0)]), "directions: one is zero"),
        (((0, np.nan, 0), (0, 0, 1)), "origins: .* is not finite"),
        (((0, 1e20, 0), (0, 0, 1)), "past the limit"),
        ((np.zeros((2, 3)), np.ones((3, 3))), "as many rows"),
        (((0, 0, 0), (0, 0, 1), np.nan), "max_distance"),
        (("here", (0, 0, 1)), "array of numbers"),
    ],
)
def test_bad_rays_are_refused(arguments, message):
    with pt.Renderer(things()) as renderer, pytest.raises(pt.InputError, match=message):
        renderer.intersect(*arguments)


def test_no_rays_and_a_closed_renderer():
    with pt.Renderer(things()) as renderer:
        assert renderer.intersect(np.zeros((0, 3)), (0, 0, 1)).normal.shape == (0, 3)
        assert renderer.sample_lights(np.zeros((0, 3)), (0.5, 0.5, 0.5)).weight.shape == (0, 3)
    with pytest.raises(pt.DeviceError, match="closed"):
        renderer.occluded((0, 0, 0), (0, 0, 1))
