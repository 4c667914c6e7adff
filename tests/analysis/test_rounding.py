"""Lamps and glass that were flush with a surface before an exporter rounded their coordinates."""

import numpy as np
import pytest
from scipy.interpolate import LinearNDInterpolator

import pathtracer as pt
from pathtracer.packed.pack import pack_surfaces
from pathtracer.scene.transform import transform_points
from tests.support.scenes import BLACK, BOX, QUAD, assert_mean, glow, place, small
from tests.support.text_cases import in_both_encodings, text_case

TILT = pt.transform(rotate=(20, 35, 10))
WRITERS = {
    "3 decimals": lambda points: points.round(3),
    "4 decimals": lambda points: points.round(4),
    "5 decimals": lambda points: points.round(5),
    "4 decimals, then float32": lambda points: np.float32(points.round(4)),
    "5 digits": np.vectorize(lambda value: float(f"{value:.5g}")),
}


def grid(cells, half):
    ticks = np.linspace(-half, half, cells + 1)
    corners = np.arange(len(ticks) ** 2).reshape(len(ticks), -1)
    a, b, c, d = corners[:-1, :-1], corners[:-1, 1:], corners[1:, 1:], corners[1:, :-1]
    return pt.Mesh([(x, y, 0) for y in ticks for x in ticks], np.stack([a, b, c, a, c, d], -1).reshape(-1, 3))


def exported(item, write, frame=TILT):
    points = transform_points(frame @ item.transform, item.mesh.positions.astype(float))
    return pt.Object(pt.Mesh(write(points), item.mesh.triangles), item.material)


def wall_of_lamps(half=6):
    spots = (np.array(list(np.ndindex(12, 12))) - 5.5) * half / 6
    lamps = [place(pt.shapes.disk(32), glow(1), scale=half / 30, translate=(x, y, 0)) for x, y in spots]
    return [pt.Object(grid(70, half), BLACK), *lamps]


def packed_points(objects, frame=TILT):
    """Each object's vertices as they are traced, in the space of the frame."""
    meshes = pack_surfaces(pt.Scene(objects)).meshes
    return [
        transform_points(np.linalg.inv(frame) @ item.transform, mesh.positions.astype(float))
        for item, mesh in zip(objects, meshes, strict=True)
    ]


def is_left_alone(objects):
    return all(a is b.mesh for a, b in zip(pack_surfaces(pt.Scene(objects)).meshes, objects, strict=True))


@in_both_encodings
@pytest.mark.parametrize("name", ["attic4.obj", "attic6.obj"])
def test_lamps_in_a_roof_give_all_their_light(device, tmp_path, name, from_windows):
    scene = pt.load(text_case(f"flush-lamp-rounded/{name}", tmp_path, from_windows), strict=True)
    camera = pt.Camera((0, 0.5, 0), up=(0, 0, -1), fov=90)
    assert_mean(small(scene, 64, (16, 16), camera=camera), 0.450, power=0.03, rounding=2e-3)


@pytest.mark.parametrize("writer", ["4 decimals", "5 decimals"])
def test_144_lamps_on_a_finely_divided_wall_give_all_their_light(device, writer):
    """The floor is one white point, so its radiance is the sum of the lamps' form factors (Lambert, 1760)."""
    objects = wall_of_lamps(2)
    corners = np.concatenate(
        [transform_points(o.transform, o.mesh.positions)[o.mesh.triangles] for o in objects[1:]]
    )
    rays = corners - (0, 0, 1)
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    normals = np.cross(rays, np.roll(rays, 1, axis=1))
    sines = np.linalg.norm(normals, axis=2)
    expected = abs((np.arcsin(sines) * normals[..., 2] / sines).sum()) / (2 * np.pi)
    floor = pt.Object(QUAD, pt.Lambert(1), TILT @ pt.transform(translate=(0, 0, 1), scale=0.01))
    camera = pt.Camera(0.5 * TILT[:3, 2], TILT[:3, 2], fov=0.1)
    scene = pt.Scene([*(exported(item, WRITERS[writer]) for item in objects), floor], cameras=[camera])
    assert_mean(small(scene, 4096), expected, power=0.01, rounding=1e-3)


@pytest.mark.parametrize("offset", [(0, 0, 0), (4000, 30, -900)])
@pytest.mark.parametrize("writer", WRITERS)
def test_no_lamp_is_left_within_its_wall(writer, offset):
    if any(offset) and "digits" in writer:
        offset = (10, 3, -9)
    frame = pt.transform(translate=offset) @ TILT
    objects = [exported(item, WRITERS[writer], frame) for item in wall_of_lamps()]
    wall, *lamps = packed_points(objects, frame)
    points = np.concatenate(lamps)
    # Each cell's own diagonal is used: shearing the grid makes that the one that Delaunay's rule picks.
    shear = np.array([[1, -0.3], [0, 1]])
    gaps = points[:, 2] - LinearNDInterpolator(wall[:, :2] @ shear, wall[:, 2])(points[:, :2] @ shear)
    assert 0 < gaps.min() < gaps.max() < 5e-3


def test_placements_may_be_rounded_too():
    frame = pt.transform(translate=(0.4321, 2.1234, 0.777)) @ TILT
    objects = [place(QUAD, BLACK, scale=12), *wall_of_lamps()[1:]]
    objects = [item.replace(transform=(frame @ item.transform).round(4)) for item in objects]
    _, *lamps = packed_points(objects, objects[0].transform)
    assert np.concatenate(lamps)[:, 2].min() > 0


def test_glass_sinks_into_a_rounded_table():
    blocks = [place(BOX, pt.Glass(), translate=(x - 4.37, 0.21, 0.5)) for x in np.arange(6) * 1.713]
    objects = [exported(item, WRITERS["4 decimals"]) for item in [place(QUAD, BLACK, scale=12), *blocks]]
    table, *blocks = packed_points(objects)
    heights = np.concatenate(blocks)[:, 2]
    assert -1e-3 < heights[heights < 0.5].min() < heights[heights < 0.5].max() < table[:, 2].min()


@pytest.mark.parametrize("height", [-1e-3, 4e-4])
def test_a_lamp_that_is_clear_of_its_wall_stays_where_it_is(height):
    objects = [place(QUAD, BLACK, scale=4), place(QUAD, glow(1), translate=(0.3, 0.2, height))]
    assert is_left_alone([exported(item, WRITERS["4 decimals"]) for item in objects])


def test_numbers_that_were_typed_are_not_taken_for_rounded():
    def ramp(size, lift, material):
        corners = size * np.array([(-1, -1, 1), (1, -1, 1), (1, 1, -1), (-1, 1, -1)]) + (0, 2 + lift, 0)
        return pt.Object(pt.Mesh(corners.round(2), [(0, 1, 2), (0, 2, 3)]), material)

    assert is_left_alone([ramp(2, 0, BLACK), ramp(0.5, -0.01, glow(1))])
    for steps in {}, {"rotate": (-40, 0, 0)}:
        wall, lamp = (
            place(QUAD, BLACK, translate=(0, 2, 0), **steps),
            place(QUAD, glow(1), translate=(0, 2, -0.001), **steps),
        )
        assert is_left_alone([wall, lamp])
    level = pt.transform(translate=(0.123, 0.456, 1.789))
    objects = [place(QUAD, BLACK, scale=4), place(QUAD, glow(1), translate=(0, 0, -0.001))]
    assert is_left_alone([exported(item, WRITERS["3 decimals"], level) for item in objects])
    assert is_left_alone(pt.load("subsurface").objects)
