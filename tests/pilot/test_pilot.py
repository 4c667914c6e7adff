"""What the pilot learns must lower the noise and leave the picture as it is."""

import numpy as np
import pytest
from scipy import stats

import pathtracer as pt
from pathtracer.integrator.host import launch
from tests.support.scenes import (
    BLACK,
    BOX,
    FALSE_ALARM,
    INSIDE_OUT_BOX,
    QUAD,
    assert_mean,
    glow,
    place,
    probe,
    small,
    wall,
)

pytestmark = pytest.mark.usefixtures("device")
SIZE, GREY = (48, 48), pt.Lambert(0.6)
INSIDE = pt.Camera((0.8, 0.3, 0.8), (-0.2, -0.8, -1), fov=60)


def room_with_a_window(**more):
    """The window is a hole of 0.4 by 0.4 in the wall at x = 1, behind the camera."""
    walls = INSIDE_OUT_BOX.replace(positions=BOX.positions / np.abs(BOX.positions).max())
    walls = walls.replace(triangles=walls.triangles[walls.positions[walls.triangles][..., 0].min(axis=1) < 1])
    corners = [(1, y * size, z * size) for size in (1, 0.2) for y, z in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    sides = [(i, (i + 1) % 4, 4 + (i + 1) % 4, 4 + i) for i in range(4)]
    frame = pt.Mesh(corners, [triangle for a, b, c, d in sides for triangle in ((a, b, c), (a, c, d))])
    sky = np.random.default_rng(0).uniform(20, 60, (4, 8))
    return pt.Scene(
        [pt.Object(walls, GREY), pt.Object(frame, GREY)], environment=sky, cameras=[INSIDE], **more
    )


def room_lit_by_a_spot_on_the_ceiling():
    walls = INSIDE_OUT_BOX.replace(positions=BOX.positions / np.abs(BOX.positions).max())
    lamp = pt.SpotLight((0, 0.4, 0), direction=(0, 1, 0), intensity=30, inner_angle=20, outer_angle=25)
    return pt.Scene([pt.Object(walls, pt.Lambert(0.4))], lights=[lamp], cameras=[INSIDE])


def room_with_a_sunlit_spot():
    sun = pt.DirectionalLight((-0.8, -0.4, 0.6), intensity=30, angle=0.5)
    return room_with_a_window(lights=[sun]).replace(environment=0)


def tiles(image):
    """The means of 16 tiles, and their variances."""
    parts = (part.astype(float)[..., 1].reshape(4, 12, 4, 12) for part in (image.rgb, image.stderr**2 / 144))
    return [part.mean(axis=(1, 3)) for part in parts]


@pytest.mark.parametrize(
    ("scene", "least_gain"),
    [
        (room_with_a_window(), 3),
        (room_with_a_window(lights=[pt.PointLight((0, 0.6, 0), intensity=0.3, radius=0.2)]), 2),
        (room_lit_by_a_spot_on_the_ceiling(), 10),
        (room_with_a_sunlit_spot(), 5),
    ],
    ids=["window", "window and lamp", "spot on the ceiling", "spot of sun"],
)
def test_less_noise_for_each_path_and_the_same_picture(scene, least_gain):
    with pt.Renderer(scene) as renderer:
        guided = renderer.render(size=SIZE, spp=256)
        plain = renderer.render(size=SIZE, spp=1536, seed=1, pilot=False)
    (ours, our_variance), (theirs, their_variance) = tiles(guided), tiles(plain)
    limit = stats.norm.isf(FALSE_ALARM / 32) * np.sqrt(our_variance + their_variance)
    assert (np.abs(ours - theirs) < limit).all()
    assert np.median(limit / theirs) < 0.1
    assert plain.metadata["paths_per_sample"] == 1
    assert (
        their_variance.sum() * 1536
        > least_gain * our_variance.sum() * 256 * guided.metadata["paths_per_sample"]
    )


def test_what_has_no_noise_gets_none():
    image = small(wall(pt.Lambert(0.5), environment=1), spp=16, size=(64, 64))
    assert np.abs(image.rgb - 0.5).max() < 1e-6
    assert image.metadata["paths_per_sample"] == 1


def test_noisy_pixels_get_the_paths():
    """Only the pixels on the edge of a bright square have any noise."""
    scene = pt.Scene(
        [place(QUAD, glow(9), rotate=(0, 0, 20), scale=0.4)], environment=0.1, cameras=[probe(height=2)]
    )
    guided, plain = (small(scene, spp=64, size=(64, 64), pilot=on) for on in (True, False))
    assert 1 < guided.metadata["paths_per_sample"] < 4
    assert (guided.stderr**2).sum() * 8 < (plain.stderr**2).sum()
    assert_mean(guided, 0.1 + 8.9 * (0.4 * np.ptp(QUAD.positions[:, 0])) ** 2 / 4)


def test_nothing_learned_depends_on_crop_samples_or_earlier_renders():
    with pt.Renderer(room_with_a_window()) as renderer:
        renderer.render(size=SIZE, spp=1, max_bounces=1)
        head, tail = (
            renderer.render(size=SIZE, spp=n, first_sample=i, crop=(5, 9, 30, 4))
            for i, n in ((0, 5), (5, 15))
        )
    whole = pt.render(room_with_a_window(), size=SIZE, spp=20)
    assert whole.metadata["paths_per_sample"] > 1
    assert (5 * head.rgb + 15 * tail.rgb) / 20 == pytest.approx(whole.rgb[9:13, 5:35], rel=1e-5)


@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
def test_exposure_changes_nothing_else(factor):
    scene = room_with_a_window()
    usual, scaled = (
        small(scene.replace(environment=scene.environment.replace(intensity=level)), spp=4, size=SIZE)
        for level in (1, factor)
    )
    np.testing.assert_allclose(scaled.rgb / np.float32(factor), usual.rgb, rtol=1e-4)


def test_a_view_that_shows_no_light():
    assert not small(wall(BLACK), spp=2).rgb.any()


@pytest.mark.parametrize("strategy", ["mis", "light", "bsdf"])
def test_more_sized_lights_than_a_ray_looks_for(strategy):
    places = np.random.default_rng(0).uniform((-2, -2, 1), (2, 2, 3), (60, 3))
    lights = [pt.PointLight(centre, radius=0.1 + index / 200) for index, centre in enumerate(places)]
    expected = (places[:, 2] / np.linalg.norm(places, axis=1) ** 3).sum() / np.pi
    assert_mean(small(wall(pt.Lambert(1), lights=lights), spp=4096, strategy=strategy), expected, power=0.02)


def test_the_first_samples_wait_for_one_path_a_pixel_and_later_ones_for_the_rest(monkeypatch):
    paths, run = [], launch.launch

    def counted(scene, job, plan, first, budget, sums, records=None):
        if records is not None:
            paths.append(sums[0].size)
        return run(scene, job, plan, first, budget, sums, records)

    monkeypatch.setattr(launch, "launch", counted)
    pt.render(room_lit_by_a_spot_on_the_ceiling(), size=SIZE, spp=1, integrator="path")
    assert sum(paths) == 16 * np.prod(SIZE)  # unless most light is rare
    paths.clear()
    with pt.Renderer("cornell-box") as renderer:
        renderer.render(size=SIZE, spp=16)
        assert sum(paths) == np.prod(SIZE)
        renderer.render(size=SIZE, spp=17)
        assert sum(paths) == 16 * np.prod(SIZE)


@pytest.mark.filterwarnings("ignore:about .* of the visible light")
def test_no_path_adds_more_than_twice_what_it_could_without_the_pilot():
    """Behind glass that is no pane, only a rare bounce finds the sun. Without a pilot that adds one known value."""
    glass = place(QUAD, pt.Glass(ior=1, relative_ior=True), translate=(0, 0, 2), scale=100)
    scene = wall(
        pt.Lambert(0.5), lights=[pt.DirectionalLight((0, 0, -1), angle=1)], others=[glass], environment=0.01
    )
    with pt.Renderer(scene) as renderer:
        plain, guided = (
            np.array(
                [
                    renderer.render(size=SIZE, spp=1, first_sample=16 + i, pilot=on, integrator="path").rgb[
                        ..., 0
                    ]
                    for i in range(400)
                ]
            )
            for on in (False, True)
        )
    assert plain.max() == pytest.approx(0.5 / np.pi / np.sin(np.radians(0.5)) ** 2, rel=0.01)
    assert guided.max() < 2.01 * plain.max()
    assert (plain > 1).sum() > 40
    assert (guided > 1).sum() > (plain > 1).sum() / 2


@pytest.mark.parametrize("hidden", [3, 63], ids=["a few", "a tree"])
def test_lights_that_are_hidden_are_chosen_less(hidden):
    lamps = [pt.PointLight((3, 0, 1), intensity=10, radius=0.5)]
    lamps += [pt.PointLight((-2, y, 1), intensity=40 / hidden) for y in np.linspace(-1, 1, hidden)]
    screen = place(QUAD, BLACK, translate=(-1, 0, 0), rotate=(0, 90, 0), scale=50)
    with pt.Renderer(wall(GREY, lights=lamps, others=[screen], camera=probe(height=0.1))) as renderer:
        plain, guided = (
            renderer.render(
                size=SIZE, spp=64, first_sample=64, sampler="independent", max_bounces=1, pilot=on
            )
            for on in (False, True)
        )
    assert_mean(guided, 0.6 / np.pi * 10 / 10**1.5, power=0.03, rounding=0.005)
    assert (guided.stderr**2).sum() * guided.metadata["paths_per_sample"] * 2 < (plain.stderr**2).sum()
