"""Of two faces that lie back to back, the one that faces the ray is seen."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis import twins
from tests.support.scenes import BOX, QUAD, assert_mean, place, probe, small

RED, BLUE = pt.Lambert((0.8, 0, 0)), pt.Lambert((0, 0, 0.8))
HEXAGON = np.array([(np.cos(a), np.sin(a), 0) for a in np.arange(6) * np.pi / 3])
FAN = pt.Mesh(HEXAGON, [(0, i, i + 1) for i in range(1, 5)])
BACKS = {
    "reversed": (FAN.replace(triangles=FAN.triangles[:, ::-1]), np.eye(4)),
    "cut otherwise": (pt.Mesh(HEXAGON, [(4, 2, 0), (2, 1, 0), (4, 3, 2), (0, 5, 4)]), np.eye(4)),
    "turned over": (FAN, pt.transform(rotate=(180, 0, 0))),
}


def flags_of(*objects):
    looks = np.array([twins.look_of(item.mesh, item.material) for item in objects])
    flags = twins.twin_flags(
        [item.mesh for item in objects], looks, np.array([item.transform for item in objects])
    )
    return [0 if each is None else int(each.sum()) for each in flags]


def doubled(name, front=RED, back=BLUE):
    tilt = pt.transform(rotate=(20, 25, 0))
    return [pt.Object(FAN, front, tilt), pt.Object(BACKS[name][0], back, tilt @ BACKS[name][1])]


@pytest.mark.parametrize("name", BACKS)
def test_both_renderers_show_the_face_toward_the_camera(device, name):
    with pt.Renderer(pt.Scene(doubled(name), environment=1)) as renderer:
        for degrees, color in (0, RED.base_color), (180, BLUE.base_color):
            view = {"camera": probe(degrees, 3, 0.8), "size": (16, 16)}
            for image in renderer.render(**view, spp=4), renderer.rasterize(**view):
                assert np.abs(image.rgb - color).max() < 1e-4


def test_so_do_later_rays(device):
    mirror = place(QUAD, pt.Conductor(eta=0, k=1e4), translate=(0, 0, -3), scale=0.01)
    camera = pt.Camera((0, 0, -2), (0, 0, -3), fov=0.1)
    assert_mean(
        small(pt.Scene([*doubled("cut otherwise"), mirror], environment=1, cameras=[camera])),
        BLUE.base_color,
        rounding=1e-3,
    )


def test_a_half_clear_pair_is_one_layer(device):
    leaf = pt.Lambert(0, opacity=0.5)
    assert_mean(small(pt.Scene(doubled("reversed", leaf, leaf), environment=1, cameras=[probe()]), 1024), 0.5)


def test_every_twin_of_a_large_mesh_is_found_and_nothing_else():
    ball = pt.shapes.sphere(512)
    back = ball.replace(triangles=ball.triangles[::7, ::-1])
    assert flags_of(place(ball, RED), place(back, BLUE), place(BOX, BLUE)) == [len(back.triangles)] * 2 + [0]


def test_twins_that_look_alike_or_bound_a_solid_are_left_alone():
    assert (
        flags_of(*doubled("cut otherwise", RED, RED))
        == flags_of(*doubled("reversed", pt.Glass(), RED))
        == [0, 0]
    )
    assert flags_of(place(BOX, RED), place(BOX, BLUE, translate=(1, 0, 0))) == [2, 2]
