"""Light in media, against closed forms, quadrature and each other."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.packed import pack_bvh
from tests.support.manual import example
from tests.support.media import as_grid, filled, h_function, henyey_greenstein
from tests.support.scenes import (
    BOX,
    INSIDE_OUT_BOX,
    QUAD,
    assert_mean,
    glow,
    mean_and_error,
    place,
    probe,
    same,
    small,
)

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.media]

COLOR = np.array([0.5, 1, 2])
INK, FOG = pt.Medium(absorption=COLOR), pt.Medium(scattering=(0.5, 2, 6), anisotropy=0.4)
NOISE = np.random.default_rng(0).random((6, 7, 8, 3)) ** 3 * 3
HEAD_ON, BALL = probe(distance=3), pt.shapes.sphere(exact=True)
BOTH_KINDS = pytest.mark.parametrize("kind", [lambda medium: medium, as_grid], ids=["homogeneous", "grid"])


def seen(*objects, environment=1, camera=HEAD_ON, **fields):
    return pt.Scene(objects, environment=environment, cameras=[camera], **fields)


def assert_same_mean(first, second, power=0.02):
    (one, one_error), (other, other_error) = mean_and_error(first), mean_and_error(second)
    limit = 4.5 * np.hypot(one_error, other_error)
    assert (np.abs(one - other) <= limit).all(), f"{one} is not {other} within {limit}"
    assert (limit < power * one.max()).all()


@BOTH_KINDS
def test_beer_lambert_through_a_slab(kind):
    assert_mean(small(seen(filled(kind(INK))), 2048), [0.6065, 0.3679, 0.1353], rounding=4e-4)


@BOTH_KINDS
def test_a_shadow_ray_is_dimmed_by_the_media_that_it_crosses(kind):
    """The inner box replaces the outer one's medium, and the sun passes both."""
    floor = place(QUAD, pt.Lambert(1), scale=100)
    boxes = (
        filled(kind(INK), translate=(0, 0, 3), scale=2),
        filled(kind(pt.Medium(absorption=0.7)), translate=(0, 0, 3), scale=0.5),
    )
    scene = seen(floor, *boxes, environment=0, camera=probe(), lights=[pt.DirectionalLight((0, 0, -1))])
    assert_mean(small(scene, max_bounces=1), np.exp(-1.5 * COLOR - 0.35) / np.pi, rounding=1e-4)


@pytest.mark.parametrize(
    "thing",
    [
        filled(FOG),
        filled(FOG.replace(density=NOISE, anisotropy=-0.6)),
        filled(FOG.replace(density=NOISE[..., 0], fades=True), BALL, scale=0.6),
        filled(FOG, BALL, pt.Glass(), scale=0.6),
        filled(pt.Medium(scattering=(100, 200, 300))),
    ],
    ids=["homogeneous", "colour grid", "grid in a ball", "in glass", "dense"],
)
def test_a_furnace_stays_white(thing):
    assert_mean(small(seen(thing, camera=probe(20, 3, 0.8)), 2048), 1, power=0.02)


@pytest.mark.parametrize("strategy", ["mis", "light", "bsdf"])
@pytest.mark.exact_kernels
def test_a_furnace_of_glowing_walls_stays_white(strategy):
    """Light sampling crosses boundaries and a pane, from a camera that is in the fog."""
    walls = place(pt.shapes.sphere(exact=True, inward=True), glow(1), scale=5)
    pane = place(QUAD, pt.Glass(thin_walled=True), translate=(0, 0, 1), scale=3)
    things = (
        walls,
        pane,
        filled(FOG.replace(density=NOISE)),
        filled(FOG, BALL, translate=(0.6, 0, 0), scale=0.5),
    )
    haze = pt.Medium(scattering=(0.3, 0.1, 0.05))
    if strategy == "light":  # alone, its variance is infinite where a medium touches a light
        things, haze = (*things, filled(haze, BALL, scale=3.5)), None
    scene = seen(*things, environment=0, medium=haze, camera=probe(10, 3, 1))
    assert_mean(small(scene, 4096, strategy=strategy), 1, power=0.03)


@BOTH_KINDS
@pytest.mark.parametrize("light", ["point", "spot", "ball"])
def test_single_scattering_from_a_small_light_against_quadrature(kind, light):
    medium = pt.Medium(scattering=0.4 * COLOR, absorption=0.2, anisotropy=0.5)
    position, axis = np.array([0.1, 0.05, 0.2]), np.array([-0.8, 0, -0.6])
    z = 1 - 2 * (np.arange(20_000) + 0.5) / 20_000
    ways = position - np.outer(z, (0, 0, 1))
    distances = np.linalg.norm(ways, axis=1)
    shares = henyey_greenstein(0.5, -ways[:, 2] / distances) / distances**2
    lamp = pt.PointLight(position, radius=0.002 * (light == "ball"))
    if light == "spot":
        lamp = pt.SpotLight(position, direction=axis, inner_angle=20, outer_angle=40)
        inner, outer = np.cos(np.radians([20, 40]))
        shares *= ((-ways @ axis / distances - outer) / (inner - outer)).clip(0, 1) ** 2
    through = np.exp(-np.outer(1 - z + distances - lamp.radius * 2 / 3, medium.extinction))
    expected = 2 * (shares[:, None] * through).mean(axis=0) * medium.scattering
    scene = seen(filled(kind(medium), scale=2), environment=0, lights=[lamp], camera=probe(0, 3, 1e-5))
    assert_mean(small(scene, 2048, max_bounces=1), expected, power=0.02, rounding=1e-3)


def test_a_light_in_thin_haze_needs_few_samples():
    """Without equiangular sampling, one sample in a thousand would fall where the light is."""
    scene = seen(environment=0, medium=pt.Medium(scattering=0.01), lights=[pt.PointLight((0.05, 0, 0))])
    image = small(scene, 64, max_bounces=1, pilot=False)
    assert image.rgb.std() < 0.05 * image.rgb.mean()


@pytest.mark.parametrize("degrees", [0, 70])
def test_a_half_space_reflects_as_the_h_function_says(degrees):
    albedos, cosine = np.array([0.99, 0.8, 0.3]), np.cos(np.radians(degrees))
    extinction = np.array([10, 40, 20])
    ground = filled(
        pt.Medium(scattering=extinction * albedos, absorption=extinction * (1 - albedos)),
        translate=(0, 0, -10),
        scale=20,
    )
    expected = [1 - np.sqrt(1 - albedo) * h_function(albedo, cosine) for albedo in albedos]
    assert_mean(small(seen(ground, camera=probe(degrees)), 4096), expected, power=0.015)


def test_a_constant_grid_is_the_homogeneous_medium():
    medium, lamp = FOG.replace(absorption=COLOR, emission=0.2), place(QUAD, glow(9), translate=(0.7, 0, -1))
    lights = [pt.PointLight((0.2, 0.3, 0.7))]
    images = [
        small(seen(filled(each), lamp, lights=lights, environment=0.2), 4096, seed=seed)
        for seed, each in enumerate([medium, as_grid(medium)])
    ]
    assert_same_mean(*images)


@BOTH_KINDS
@pytest.mark.parametrize("absorption", [COLOR, np.zeros(3)])
def test_emission(kind, absorption):
    medium = kind(pt.Medium(absorption=absorption, emission=(3, 2, 1)))
    length = np.where(absorption > 0, -np.expm1(-absorption) / np.maximum(absorption, 1e-9), 1)
    assert_mean(small(seen(filled(medium), environment=None), 1024), length * (3, 2, 1), rounding=1e-4)


def test_a_boundary_without_a_surface_is_no_bounce():
    def picture(albedo, *others):
        fog = filled(pt.Medium(scattering=2 * albedo, absorption=2 - 2 * albedo))
        scene = seen(fog, *others, environment=0, lights=[pt.DirectionalLight((1, 0, 0))])
        return small(scene, max_bounces=1, pilot=False).rgb.mean()

    expected = 1.6 * np.exp(-1) * (1 - np.exp(-2)) / 2 / (4 * np.pi)
    assert picture(0.8) == pytest.approx(expected, rel=2e-3)
    assert picture(0.4) == pytest.approx(expected / 2, rel=2e-3)
    assert picture(0.8, filled(pt.Medium(), scale=2)) == pytest.approx(expected, rel=2e-3)


@pytest.mark.exact_kernels
def test_a_dense_voxel_off_the_ray_changes_nothing():
    density = np.ones((4, 4, 4))
    density[3, 3, 3] = 1000
    scene = seen(filled(pt.Medium(absorption=1, density=density), translate=(0.3, 0.3, 0)))
    assert_mean(small(scene, 8192), np.exp(-1), power=0.03)


@pytest.mark.parametrize("fades", [False, True])
def test_a_grid_is_indexed_z_y_x_and_interpolated_between_centres(fades):
    density = np.arange(8.0).reshape(2, 2, 2) / 4
    along = density[:, 1] @ (0.75, 0.25)  # at x = -0.125 and y = 0.25
    depth = along.mean() * (7 / 8 if fades else 1)
    scene = seen(filled(pt.Medium(absorption=1, density=density, fades=fades), translate=(0.125, -0.25, 0)))
    assert_mean(small(scene, 8192), np.exp(-depth), power=0.02, rounding=1e-3)


def test_a_huge_shell_and_a_very_dense_medium_end():
    shell = filled(pt.Medium(absorption=1e-9), BALL, scale=1e9)
    assert_mean(small(seen(shell), 16), np.exp(-1), rounding=1e-4)
    with pytest.warns(pt.PathtracerWarning, match="so dense and white"):
        image = small(seen(filled(pt.Medium(scattering=1e8))), 4)
    assert image.rgb.mean() > 0.9


@pytest.mark.exact_kernels
def test_glass_displaces_the_fog_and_a_camera_may_be_inside():
    room = filled(INK, INSIDE_OUT_BOX, glow(1), scale=4)
    block = place(BOX, pt.Glass(ior=1), scale=0.5)
    assert_mean(
        small(seen(room, block, environment=0, camera=probe()), 4), np.exp(-2.5 * COLOR), rounding=1e-4
    )


def test_fog_that_stands_on_a_floor_makes_no_hole_in_it():
    floor, fog = place(QUAD, glow(1), scale=9), filled(INK, translate=(0, 0, 0.5))
    assert_mean(
        small(seen(floor, fog, environment=0, camera=probe(0, 3, 0.9)), 4), np.exp(-COLOR), rounding=1e-3
    )


def test_the_scenes_medium_may_have_bounds_and_warns_if_it_hides_the_sky():
    assert_mean(small(seen(medium=INK.replace(bounds=[(-1, -1, 0), (1, 1, 1)])), 4), np.exp(-COLOR))
    with pytest.warns(pt.PathtracerWarning, match="give it bounds"):
        assert not small(seen(medium=INK), 4).rgb.any()


def test_the_sun_reaches_fog_through_a_solid_pane():
    def picture(*others):
        sun = pt.DirectionalLight((1, 0, 0), angle=2)
        return small(seen(filled(FOG), *others, environment=0, lights=[sun]), 2048).rgb.mean()

    pane = place(BOX, pt.Glass(), translate=(-30, 0, 0), scale=(0.1, 9, 9))
    assert picture(pane) / picture() == pytest.approx(0.9231, rel=0.01)


def test_without_shadows_nothing_dims_the_light_on_its_way():
    fog, wall = filled(pt.Medium(scattering=COLOR)), place(BOX, pt.Lambert(0), translate=(-2, 0, 0))
    backdrop = place(QUAD, pt.Lambert(0), translate=(0, 0, -1))
    scene = seen(fog, wall, backdrop, environment=0.25, lights=[pt.DirectionalLight((1, 0, 0))])
    expected = (1 - np.exp(-COLOR)) * (0.25 + 1 / (4 * np.pi))
    assert_mean(small(scene, 1024, max_bounces=1, shadows=False), expected)


@BOTH_KINDS
def test_alpha_is_what_the_medium_stops_and_depth_ignores_it(kind):
    scene = seen(filled(kind(pt.Medium(scattering=0.7, absorption=0.3))))
    image = small(scene, 1024, transparent=True, aovs=["depth", "object_id"])
    assert image.alpha.mean() == pytest.approx(1 - np.exp(-1), abs=0.005)
    assert np.isinf(image.aovs["depth"]).all()
    assert not image.aovs["object_id"].any()


def busy_scene():
    things = [
        place(QUAD, pt.Lambert(0.6), translate=(0, 0, -1), scale=9),
        filled(FOG.replace(density=NOISE, emission=0.1), translate=(-0.6, 0, 0)),
        filled(FOG, BALL, pt.Glass(roughness=0.3), translate=(0.6, 0.4, 0), scale=0.4),
        place(BALL, pt.material("jade", mean_free_path=0.1), translate=(0.6, -0.4, 0), scale=0.4),
        place(QUAD, pt.Glass(thin_walled=True), translate=(0, 0, 1)),
        place(pt.shapes.sphere(4), glow(3), translate=(0, 1, 1), scale=0.3),
    ]
    haze = pt.Medium(scattering=0.1, bounds=[(-3, -3, -3), (3, 3, 2)])
    lights = [pt.SpotLight((0, 2, 2), direction=(0, -1, -1), radius=0.5, intensity=5)]
    return seen(*things, lights=lights, medium=haze, environment=NOISE[0], camera=probe(10, 4, 2))


@pytest.mark.exact_kernels
def test_everything_together(tmp_path):
    """With many lights and a map: the layers add up, BSDF sampling agrees, and the pixels repeat."""
    options = {"aovs": ["emission"], "size": (12, 12)}
    with pt.Renderer(busy_scene()) as renderer:
        whole = renderer.render(spp=96, **options)
        renderer.render(spp=40, checkpoint=tmp_path / "a.exr", **options)
        assert same(renderer.render(spp=96, resume=tmp_path / "a.exr", **options), whole)
        assert (renderer.render(spp=96, crop=(3, 4, 5, 2), **options).rgb == whole.rgb[4:6, 3:8]).all()
        assert_same_mean(*(renderer.render(spp=2048, strategy=name, **options) for name in ("mis", "bsdf")))
        direct = renderer.render(spp=512, max_bounces=1, **options)
    assert np.allclose(sum(whole.aovs.values()), whole.rgb, rtol=1e-4, atol=1e-6)
    assert not direct.aovs["indirect_diffuse"].any()
    for layer in "emission", "direct_diffuse":
        assert whole.aovs[layer].mean() == pytest.approx(direct.aovs[layer].mean(), rel=0.03)


@pytest.mark.exact_kernels
def test_a_wave_of_one_lane_gives_the_same_pixels(monkeypatch):
    scene = busy_scene()
    scene = scene.replace(objects=scene.objects[:-1], environment=0.5)
    wide = small(scene, 20)
    monkeypatch.setattr(pack_bvh, "_WAVE_WIDTH", 1)
    assert same(small(scene, 20), wide)


def test_the_error_bars_are_those_of_other_seeds():
    scene = seen(filled(FOG.replace(density=NOISE)), lights=[pt.PointLight((0, 1, 0))], environment=0.3)
    first, second = (small(scene, 64, (32, 32), seed=seed) for seed in (1, 2))
    ratio = np.mean((first.rgb - second.rgb) ** 2) / np.mean(first.stderr**2 + second.stderr**2)
    assert 0.8 < ratio < 1.25


@pytest.mark.filterwarnings("error::pathtracer.PathtracerWarning")
def test_the_manuals_example_runs():
    image = example("media.md", 0)["image"]
    assert image.rgb[20:28, 20:28, 0].mean() > 1.2 * image.rgb[20:28, 20:28, 2].mean()
