"""Media that glow are sampled as lights."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.media import filled
from tests.support.scenes import MIRROR, QUAD, place, small
from tests.support.techniques import SIZE, assert_all_mixes_agree, room

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.media]
COLOR = np.array([3.0, 2.0, 1.0])
BALL = pt.shapes.sphere(exact=True)
FLOOR = place(QUAD, pt.Lambert(1), scale=10)
FROM_ABOVE = pt.Camera((0, 0, 0.1), projection="orthographic", height=1)
SPARK = np.zeros((9, 7, 12))
SPARK[6, 2, 9] = 1


def on_floor(*objects, spp=256, height=1e-3, **options):
    """Returns the radiance of a white floor at the origin, and its relative noise."""
    scene = pt.Scene([FLOOR, *objects], cameras=[FROM_ABOVE.replace(height=height)], environment=0)
    image = small(scene, spp, (8, 8), **options)
    return image.rgb.mean(axis=(0, 1)), (image.stderr / image.rgb).max()


@pytest.mark.parametrize("absorption", [0, 200])
def test_a_small_ball_gives_its_closed_form_with_little_noise(absorption):
    """Rays alone would find it once in 10,000 tries."""
    radius, depth = 0.01, 0.01 * absorption
    escapes = 3 / (8 * depth**3) * (2 * depth**2 - 1 + (1 + 2 * depth) * np.exp(-2 * depth)) if depth else 1
    medium = pt.Medium(emission=1e5 * COLOR, absorption=absorption)
    found, noise = on_floor(filled(medium, BALL, scale=radius, translate=(0, 0, 1)), spp=1024)
    assert found == pytest.approx(1e5 * COLOR * 4 / 3 * radius**3 * escapes, rel=0.02)
    assert noise < 0.1


@pytest.mark.parametrize("key", ["density", "emission_scale"])
def test_one_voxel_of_a_large_grid_is_a_point_light(key):
    medium = pt.Medium(emission=1e3 * COLOR, **{"density": np.ones((2, 3, 2))} | {key: SPARK})
    found, noise = on_floor(filled(medium, scale=0.6, translate=(0, 0, 1)), spp=1024)
    centre = 0.6 * ((np.array([9, 2, 6]) + 0.5) / SPARK.shape[::-1] - 0.5) + (0, 0, 1)
    intensity = 1e3 * COLOR * 0.6**3 / SPARK.size
    assert found == pytest.approx(intensity * centre[2] / np.linalg.norm(centre) ** 3 / np.pi, rel=0.02)
    assert noise < 0.2


def test_many_flames_of_one_medium_are_lights_of_their_own():
    medium, turns = pt.Medium(emission=1e5), np.arange(12)
    flames = [filled(medium, scale=0.01, translate=(np.cos(turn), np.sin(turn), 1)) for turn in turns]
    found, noise = on_floor(*flames)
    assert found == pytest.approx(12 * 0.1 / 2**1.5 / np.pi, rel=0.01)
    assert noise < 0.05


FLAME = pt.Medium(
    emission=60 * COLOR, absorption=2, scattering=1, density=np.random.default_rng(0).random((3, 4, 5))
)
IN_ROOM = filled(FLAME, scale=(0.2, 0.3, 0.4), rotate=(20, 0, 30), translate=(0.2, 0.5, -0.3))
SCENES = {
    "in fog": room(IN_ROOM, lamps=(), medium=pt.Medium(scattering=0.5, anisotropy=0.3)),
    "partly displaced": room(IN_ROOM, filled(pt.Medium(absorption=1), scale=0.2, translate=(0.2, 0.5, -0.3))),
    "behind a pane": room(
        IN_ROOM, place(QUAD, pt.Glass(thin_walled=True), translate=(0, 0.5, -0.7)), lamps=()
    ),
}


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize("options", [{}, {"max_bounces": 1}], ids=["all", "direct"])
def test_light_sampling_agrees_with_rays_alone(name, options):
    by_rays = small(SCENES[name], 4096, SIZE, seed=1, integrator="path", strategy="bsdf", **options)
    for strategy in "mis", "light":
        image = small(SCENES[name], 1024, SIZE, integrator="path", strategy=strategy, **options)
        assert (result := pt.compare(by_rays, image, tolerance=0.03)).verdict == "pass", (
            f"{strategy}: {result}"
        )


def test_without_shadows_rays_still_find_it():
    flame = filled(pt.Medium(emission=10), BALL, scale=0.3, translate=(0, 0, 1))
    found, _ = on_floor(flame, spp=4096, shadows=False, max_bounces=1)
    assert found == pytest.approx(10 * 4 / 3 * 0.3**3, rel=0.02)


def test_light_paths_agree_with_path_tracing(monkeypatch):
    mirror = place(QUAD, MIRROR, rotate=(60, 0, 0), translate=(0, 0.8, -0.6), scale=0.5)
    assert_all_mixes_agree(monkeypatch, room(IN_ROOM, mirror), tolerance=0.03, max_bounces=8)


def test_a_mirror_throws_a_small_flames_light_with_no_flag():
    flame = filled(pt.Medium(emission=1e6), scale=0.01, translate=(0, 0, 1))
    found, noise = on_floor(
        flame, place(QUAD, MIRROR, rotate=(180, 0, 0), translate=(0, 0, 1.5)), height=0.1, max_bounces=2
    )
    assert found == pytest.approx((1 + 1 / 4) / np.pi, rel=0.03)
    assert noise < 0.2
