"""Ambient occlusion, Whitted's integrator and light maps, against closed forms."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.command import run
from tests.support.scenes import (
    BOX,
    INSIDE_OUT_BOX,
    MIRROR,
    QUAD,
    assert_mean,
    glow,
    place,
    probe,
    small,
    wall,
)

pytestmark = pytest.mark.usefixtures("device")


def beside_a_wall(distance, radius):
    """The open share is that of the unit disc on one side of a chord."""
    chord = np.minimum(distance / radius, 1)
    return 1 - (np.arccos(chord) - chord * np.sqrt(1 - chord**2)) / np.pi


def side_wall(x):
    return place(QUAD, glow(5), rotate=(0, 90, 0), translate=(x, 0, 0), scale=100)


@pytest.mark.parametrize("radius", [0.2, 0.5, 10])
def test_occlusion_beside_a_wall(radius):
    image = small(wall(MIRROR, others=[side_wall(-0.3)]), integrator="ao", ao_radius=radius)
    assert_mean(image, beside_a_wall(0.3, radius), rounding=1e-4)


def test_gtao_is_exact_where_the_screen_shows_all_that_hides():
    scene, camera = wall(pt.Lambert(), others=[side_wall(-0.1)]), probe(45, distance=3, height=1.2)
    layers = pt.rasterize(
        scene, camera=camera, size=(129, 129), ao="gtao", ao_radius=0.3, ao_samples=4096
    ).aovs
    assert layers["ao"][62:67, 64].mean() == pytest.approx(beside_a_wall(0.1, 0.3), abs=0.02)


def test_whitted_follows_mirrors_and_stops_at_the_first_rough_surface():
    """The walls of a room glow and reflect half: unlimited paths give 2, and direct light 1.5."""
    room = place(INSIDE_OUT_BOX, pt.Lambert(0.5, emission=1), scale=4)
    for others in [], [place(QUAD, MIRROR, scale=0.01)]:
        assert_mean(small(pt.Scene([room, *others]), camera=probe(), integrator="whitted"), 1.5)


CARD = QUAD.replace(uvs=np.hstack([QUAD.uvs, 0.25 + 0.5 * QUAD.uvs]))
PLACES = (np.arange(8) + 0.5) / 8 - 0.5  # of the texels that the card covers in a map of 16


@pytest.mark.parametrize(
    ("material", "movable"),
    [(pt.CookTorrance(0.1, metallic=1, emission=3), False), (pt.Lambert(0.1, emission=3), True)],
)
def test_a_light_map_holds_the_irradiance_whatever_the_material(material, movable):
    card = pt.Object(CARD, material, name="card", movable=movable)
    aside = place(BOX, pt.Lambert(0), translate=(0, 0, -5)).replace(movable=movable)
    scene = pt.Scene([aside, card], lights=[pt.PointLight((0.2, 0.3, 1))], environment=0.25)
    image = pt.bake(scene, "card", size=(16, 16), padding=2, spp=16384)
    expected = (1 + (PLACES - 0.2) ** 2 + (-PLACES[:, None] - 0.3) ** 2) ** -1.5 + 0.25 * np.pi
    # The only noise is in the choice between the two lights, and that is stratified: a replicate is off by a sample.
    assert image.rgb[..., 0] == pytest.approx(np.pad(np.pad(expected, 2, "edge"), 2), rel=2 / 1024)
    assert (image.aovs["coverage"] == np.pad(np.ones((8, 8)), 4)).all()


def test_the_command_bakes_occlusion(capfd, tmp_path):
    (tmp_path / "a.toml").write_text(
        'environment = { radiance = 1 }\nobjects = [{ shape = "quad", material = "clay" },'
        '{ shape = "quad", material = "clay", rotate = [0, 90, 0], translate = [-0.5, 0, 0], scale = 9 }]'
    )
    words = [
        "bake",
        tmp_path / "a.toml",
        "--kind",
        "ao",
        "--size",
        "8x8",
        "--spp",
        4096,
        "-o",
        tmp_path / "a.exr",
    ]
    for more, cause in ([], "no object has texture coordinates 1"), (["--uv-set", 0], "overlap at"):
        ran = run(capfd, *words, *more)
        assert (ran.code, cause in ran.err) == (2, True), ran.err
    assert run(capfd, *words, "--uv-set", 0, "--object", 0, "--ao-radius", 0.6).code == 0
    image = pt.read_image(tmp_path / "a.exr")
    error = np.sqrt(np.mean(image.stderr[..., 0] ** 2, axis=0))  # a column's texels are alike
    assert (np.abs(image.rgb[..., 0] - beside_a_wall(PLACES + 0.5, 0.6)) <= 6 * error + 1e-6).all()
    assert image.stderr.max() < 0.005


def test_a_light_map_replaces_only_the_diffuse_light():
    paint, lights = pt.Phong(0.5, specular_color=0.2, shininess=8), [pt.DirectionalLight((0, 0, -1))]
    mapped = paint.replace(light_map=pt.Texture(np.full((2, 2, 3), 3.0), uv_set=1))
    image = pt.rasterize(wall(mapped, CARD, lights), size=(1, 1), shadows=False)
    assert image.rgb == pytest.approx((0.5 * 3 + 0.2 * 10 / 2) / np.pi, rel=1e-4)
