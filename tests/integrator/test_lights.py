"""Lights against closed forms."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.scenes import BLACK, MIRROR, QUAD, assert_mean, glow, place, probe, small, wall

pytestmark = pytest.mark.usefixtures("device")
WHITE = pt.Lambert(1)
STRATEGIES = ["mis", "bsdf", "light"]


@pytest.mark.parametrize(
    ("light", "irradiance"),
    [
        (pt.PointLight((0, 0, 1)), 1),
        (pt.PointLight((0, 0, 2), intensity=3, color=(1, 0.5, 0)), np.array([0.75, 0.375, 0])),
        (pt.PointLight((3, 0, 4), intensity=25), 0.8),
        (pt.PointLight((0, 0, 1), range=2), 1 - 0.5**4),
        (pt.PointLight((0, 0, 1), range=0.9), 0),
        (pt.PointLight((0, 0, -1)), 0),
        (pt.DirectionalLight((0, 0, -5), intensity=2), 2),
        (pt.DirectionalLight((0, 3, -4)), 0.8),
        (pt.SpotLight((0, 0, 1), direction=(0, 1, -3), inner_angle=20, outer_angle=30), 1),
        (pt.SpotLight((0, 0, 1), direction=(0, 1, -1), inner_angle=20, outer_angle=30), 0),
        (pt.SpotLight((0, 0, 1), direction=(0, 3, -4), outer_angle=60), ((0.8 - 0.5) / 0.5) ** 2),
    ],
)
def test_punctual_lights(light, irradiance):
    assert_mean(small(wall(WHITE, lights=[light]), spp=16, filter="center", size=(1, 1)), irradiance / np.pi)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "light",
    [
        pt.PointLight((3, 0, 4), intensity=25, radius=2),
        pt.SpotLight((3, 0, 4), direction=(-3, 0, -4), inner_angle=2, outer_angle=5, intensity=25, radius=2),
        pt.DirectionalLight((0, 3, -4), angle=50),
    ],
)
def test_a_light_with_a_size_gives_the_irradiance_of_one_without(light, strategy):
    assert_mean(small(wall(WHITE, lights=[light]), spp=16384, strategy=strategy), 0.8 / np.pi)


def test_a_mirror_shows_a_light_with_a_size_but_the_camera_does_not():
    light = pt.PointLight((0, 0, 3), radius=0.5, intensity=2)
    assert_mean(small(wall(MIRROR, lights=[light])), 2 / (np.pi * 0.5**2))
    assert not small(pt.Scene(lights=[light]), camera=pt.Camera((0, 0, 0), (0, 0, 1))).rgb.any()


def test_many_kinds_of_light_add_up():
    lights = [pt.PointLight((0, 0, 1), intensity=n) for n in (1, 2)] + [
        pt.DirectionalLight((0, 0, -1), angle=30)
    ]
    lights.append(pt.PointLight((3, 0, 4), intensity=25, radius=1))
    sky = np.full((4, 8, 3), 0.25)
    assert_mean(small(wall(WHITE, lights=lights, environment=sky), spp=4096), 4.8 / np.pi + 0.25)


def square_form_factor(half_side, height):
    """From a point to a parallel square centred above it."""
    x = half_side / np.hypot(half_side, height)
    return 4 / np.pi * x * np.arctan(x)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    ("material", "turn", "share"),
    [
        (glow(3), 180, 1),
        (glow(3), 0, 0),
        (glow(3, double_sided=True), 0, 1),
        (glow(3, opacity=0.25), 180, 0.25),
        (glow(pt.Texture(np.array([[0.0, 2.0]]), scale=3, filter="nearest")), 180, 1),
    ],
)
def test_area_light(material, turn, share, strategy):
    lamp = place(QUAD, material, rotate=(turn, 0, 0), translate=(0, 0, 1), scale=2)
    image = small(wall(WHITE, others=[lamp], camera=probe(distance=0.5)), spp=16384, strategy=strategy)
    assert_mean(image, 3 * share * square_form_factor(1, 1))


def test_a_mirrored_emitter_keeps_its_front():
    for scale, expected in (((-1, 1, 1), 1), ((1, 1, -1), 0)):
        assert_mean(small(pt.Scene([place(QUAD, glow(1), scale=scale)]), camera=probe()), expected)


@pytest.mark.parametrize("opacity", [1, 0.7, 0])
def test_shadows(opacity):
    blocker = place(QUAD, BLACK.replace(opacity=opacity), translate=(0, 0, 2))
    lights = [pt.PointLight((0, 0, 3), intensity=9), pt.PointLight((0, 0, 1.9), intensity=1.9**2)]
    assert_mean(small(wall(WHITE, lights=lights, others=[blocker]), spp=4096), (2 - opacity) / np.pi)


def bilinear(image, directions):
    """The environment convention, in float64."""
    x, y, z = np.moveaxis(directions, -1, 0)
    height, width = image.shape
    column = (np.arctan2(z, x) / (2 * np.pi) + 0.5) * width - 0.5
    row = np.arccos(y) / np.pi * height - 0.5
    across = np.abs((column[..., None] - np.arange(width) + width / 2) % width - width / 2)
    down = np.abs(np.clip(row, 0, height - 1)[..., None] - np.arange(height))
    return np.einsum(
        "...r,rc,...c->...", np.maximum(1 - down, 0), image, np.maximum(1 - across, 0), optimize=True
    )


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    ("texel", "normal"), [((3, 11), (0, 0, 1)), ((4, 0), (-1, 0, 0)), ((0, 5), (0, 1, 0))]
)
def test_one_bright_texel_equals_quadrature(texel, normal, strategy):
    sky = np.zeros((8, 16))
    sky[texel] = 100
    polar, around = np.meshgrid((np.arange(400) + 0.5) * np.pi / 400, (np.arange(800) + 0.5) * np.pi / 400)
    directions = np.dstack([np.sin(polar) * np.cos(around), np.cos(polar), np.sin(polar) * np.sin(around)])
    expected = (
        (bilinear(sky, directions) * np.maximum(directions @ normal, 0) * np.sin(polar)).mean() * 2 * np.pi
    )
    scene = pt.Scene([place(pt.shapes.box(), WHITE)], environment=sky)
    camera = pt.Camera(normal, up=(1, 1, 1), projection="orthographic", height=0.1)
    assert_mean(small(scene, 65536, camera=camera, strategy=strategy), expected, power=0.03, rounding=2e-4)


@pytest.mark.parametrize("rotation", [0, 90, -200])
def test_the_environment_is_seen_where_the_convention_puts_it(rotation):
    rng = np.random.default_rng(0)
    sky = rng.random((8, 16))
    directions = np.vstack([np.eye(3), -np.eye(3)[[0, 2]], rng.normal(size=(20, 3))]) + 1e-3
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    turned = directions @ pt.transform(rotate=(0, rotation, 0))[:3, :3].T
    with pt.Renderer(pt.Scene(environment=pt.Environment(sky, rotation=rotation, intensity=2))) as renderer:
        options = {"size": (1, 1), "spp": 1, "filter": "center"}
        seen = [
            renderer.render(camera=pt.Camera((0, 0, 0), d, up=(1, 2, 3)), **options).rgb[0, 0, 0]
            for d in turned
        ]
    assert seen == pytest.approx(2 * bilinear(sky, directions), abs=1e-4)


def test_a_turned_environment_lights_alike_by_either_sampling():
    sky = np.zeros((8, 16))
    sky[3, 8] = 50  # near +X; a turn of -90 degrees brings it to +Z
    scene = wall(WHITE, environment=pt.Environment(sky, rotation=-90))
    expected = small(scene, spp=65536, strategy="bsdf").rgb.mean()
    assert expected > 2
    assert_mean(small(scene, strategy="light"), expected, power=0.02, rounding=0.01)


@pytest.mark.parametrize(("height", "aside"), [(1, 0), (0.1, 0), (1e-3, 0), (30, 40)])
def test_a_triangle_near_or_far(height, aside):
    """The irradiance is Lambert's formula for a polygon. Only the farthest is sampled by area."""
    corners = np.array([(-1, -0.7, height), (-0.2, 1.3, height), (1.1, -0.4, height)]) + np.array(
        [aside, 0, 0]
    )
    directions = corners / np.linalg.norm(corners, axis=1, keepdims=True)
    normals = np.cross(directions, np.roll(directions, 1, axis=0))
    angles = np.arccos((directions * np.roll(directions, 1, axis=0)).sum(axis=1))
    expected = abs(angles @ (normals[:, 2] / np.linalg.norm(normals, axis=1))) / (2 * np.pi)
    lamp = pt.Object(pt.Mesh(corners, [(0, 1, 2)]), glow(1))
    scene = wall(pt.Lambert(1), others=[lamp], camera=probe(distance=height / 2, height=1e-4))
    strategy = "light" if height > 0.01 else "mis"
    assert_mean(
        small(scene, strategy=strategy, max_bounces=1, pilot=False), expected, power=0.003, rounding=2e-4
    )


@pytest.mark.parametrize("light", ["surface", "unlit", "sky", "sized", "sphere"])
def test_the_last_ray_still_finds_every_kind_of_light(light):
    """BSDF sampling alone, so that all light comes by the ray that may be left out. Each gives sin^2(30 degrees)."""
    ball, far = pt.shapes.sphere(8, exact=True), place(QUAD, glow(1), translate=(0, 0, -9))
    disk = place(pt.shapes.disk(256), glow(1, double_sided=True), translate=(0, 0, 2), scale=2 / 3**0.5)
    more = {
        "surface": {"others": [disk]},
        "unlit": {"others": [far, disk.replace(material=pt.Unlit(1))]},
        "sky": {"others": [far], "environment": 0.25},
        "sized": {"others": [far], "lights": [pt.PointLight((0, 0, 4), radius=2, intensity=4 * np.pi)]},
        "sphere": {"others": [place(ball, glow(1), translate=(0, 0, 4), scale=2)]},
    }
    assert_mean(small(wall(pt.Lambert(1), **more[light]), strategy="bsdf", max_bounces=1), 0.25, 0.03, 1e-3)
