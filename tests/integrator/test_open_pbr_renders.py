"""OpenPBR in both renderers. Most cases are tiles of one scene, so that they share a kernel."""

import math

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.selftest.scenes import Row, Tile
from tests.support.reference_bsdfs import fresnel
from tests.support.reference_open_pbr import subsurface_ball
from tests.support.scenes import BOX, QUAD, assert_mean, mean_and_error, place, small
from tests.support.techniques import LAMP, SIZE, by_mix, room

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.exact_kernels]
COLOR, OTHER = np.array([0.8, 0.4, 0.1]), np.array([0.2, 0.5, 0.9])
BALL, F0, COAT_F0 = pt.shapes.sphere(16).replace(normals=None), 0.04, fresnel(1, 1.6)
WHITE = pt.OpenPBR(1, subsurface_color=1, subsurface_radius=0.1, specular_roughness=0.5)
LAYERED = WHITE.replace(coat_weight=1, coat_roughness=0.3, fuzz_weight=0.7, thin_film_weight=1)
SMOOTH, MATTE = pt.OpenPBR(COLOR, specular_roughness=0), pt.OpenPBR(COLOR, specular_weight=0)
CLEAR = SMOOTH.replace(transmission_weight=1)


def image_of(value):
    return pt.Texture(np.full((2, 2, 3), value, np.float32))


def card(material):
    return [place(QUAD, material)]


def ball(material):
    """The camera sees all of it."""
    return [place(BALL, material, scale=0.1 / BALL.positions.max())]


def slab(material, depth=0.2):
    return [place(BOX, material, scale=(40, 40, depth), translate=(0, 0, -depth / 2))]


def through_slab(kept):
    return F0 + (1 - F0) ** 2 * kept / (1 - F0 * kept)


def darkened(color):
    """The interfaced Lambertian, whose coat returns 0.6500 of the base's light at an index of 1.6."""
    return COAT_F0 + (1 - COAT_F0) * color * (1 - 0.65) / (1 - 0.65 * color)


FURNACE = {
    "metal": LAYERED.replace(base_metalness=1, specular_roughness=1, specular_roughness_anisotropy=0.8),
    "rough glass": WHITE.replace(transmission_weight=1, specular_roughness=0.8),
    "coated glass": LAYERED.replace(transmission_weight=1),
    "half glass": LAYERED.replace(transmission_weight=0.5, base_metalness=0.2),
    "milky glass": WHITE.replace(transmission_weight=1, transmission_depth=0.1, transmission_scatter=1),
    "half subsurface": LAYERED.replace(subsurface_weight=0.5, subsurface_radius_scale=1),
    "a thin blend": LAYERED.replace(
        geometry_thin_walled=True, subsurface_weight=0.5, transmission_weight=0.5
    ),
    "a mix": pt.Mix([LAYERED, pt.Lambert(1)]),
}
# In the rasterizer these would show an error most at their rims.
GRAZED = {
    "rough diffuse": WHITE.replace(base_diffuse_roughness=1, specular_weight=0),
    "polished subsurface": WHITE.replace(subsurface_weight=1, specular_roughness=0, specular_ior=2.5),
    "a film on rare glass": LAYERED.replace(transmission_weight=1, specular_ior=0.7, specular_roughness=1),
}
_DEEP = MATTE.replace(subsurface_color=OTHER, subsurface_radius=0.1, subsurface_radius_scale=1)
_GLOWING = {"emission_luminance": 2, "emission_color": COLOR, "coat_color": OTHER, "coat_ior": 1}
COATED_LAMP = MATTE.replace(base_weight=0, coat_weight=1, **_GLOWING)
# The tracer's scene has no lamp, for which it would compile a second kernel to look for caustics.
LAMPS = [
    Tile("a coated lamp", 2 * COLOR * OTHER, card(COATED_LAMP.replace(emission_color=image_of(COLOR)))),
    Tile(
        "the back of a thin lamp",
        2 * COLOR * OTHER,
        [place(QUAD, COATED_LAMP.replace(geometry_thin_walled=True), rotate=(0, 180, 0))],
    ),
    Tile("a lamp's light", 2 * COLOR, card(MATTE), [pt.PointLight((0, 0, 10), intensity=100 * math.pi)]),
]
BOTH = [
    Tile("paint", F0 + (1 - F0) * COLOR, card(SMOOTH)),
    Tile("textured weights", 0.5 * COLOR + 0.5 * (0.02 + 0.98 * COLOR), card(
        SMOOTH.replace(base_metalness=image_of(0.5), specular_ior=image_of((1 + 0.02**0.5) / (1 - 0.02**0.5))))),
    Tile("a coat's darkening", darkened(COLOR), card(MATTE.replace(coat_weight=1))),
    Tile("opacity", 0.75 + 0.25 * COLOR, card(MATTE.replace(geometry_opacity=0.25))),
    Tile("a pane", through_slab(OTHER), card(CLEAR.replace(transmission_color=OTHER, geometry_thin_walled=True))),
    Tile("glass with a depth", through_slab(OTHER**2), slab(
        CLEAR.replace(transmission_color=image_of(OTHER), transmission_depth=0.1))),
    Tile("half subsurface of another colour", (COLOR + OTHER) / 2, slab(_DEEP.replace(subsurface_weight=0.5), 9)),
    Tile("forward subsurface", OTHER, slab(_DEEP.replace(subsurface_weight=1, subsurface_scatter_anisotropy=0.5), 40)),
]  # fmt: skip
# The mean free paths are 2, 0.5 and 0.1 of the ball's radius.
THIN = MATTE.replace(
    subsurface_weight=1,
    subsurface_color=(0.05, 0.3, 0.6),
    subsurface_radius=0.2,
    subsurface_radius_scale=(1, 0.25, 0.05),
    subsurface_scatter_anisotropy=0.4,
)
WALKED = subsurface_ball(THIN.subsurface_color, (2, 0.5, 0.1), 0.4)
TILES = [
    *BOTH,
    Tile("a thin ball", WALKED, ball(THIN)),
    *(Tile(name, 1, ball(material)) for name, material in FURNACE.items()),
]
NAMES = [tile.name for tile in TILES]
CAMERA = pt.Camera((0, 0, 0.5), projection="orthographic", height=0.14)
SCENE = Row(TILES, camera=CAMERA).scene()


@pytest.fixture(scope="module")
def renderer():
    with pt.Renderer(SCENE) as opened:
        yield opened


def traced(renderer, name, spp=128):
    camera = SCENE.cameras[NAMES.index(name)]
    return renderer.render(camera=camera, size=(16, 16), spp=spp, integrator="path", pilot=False)


@pytest.mark.parametrize("name", FURNACE)
def test_a_white_ball_vanishes_in_the_furnace(renderer, name):
    mean, error = mean_and_error(traced(renderer, name, 768))
    assert (np.abs(mean - 1) + 2 * error < 0.01).all(), (mean, error)


@pytest.mark.parametrize("tile", BOTH, ids=lambda tile: tile.name)
def test_the_tracer_gives_the_closed_form(renderer, tile):
    """Van de Hulst's formula for a medium's colour is a fit."""
    assert_mean(
        traced(renderer, tile.name), tile.expected, 0.05, 0.03 if "subsurface" in tile.name else 0.004
    )


def test_light_passes_through_a_small_ball_as_in_a_random_walk(renderer):
    """The allowance is for the walk's own noise, and for the ball's facets."""
    assert_mean(traced(renderer, "a thin ball", 256), WALKED, 0.05, 0.015)


@pytest.mark.filterwarnings("ignore:the rasterizer")
def test_the_rasterizer_gives_the_closed_forms_and_the_albedo():
    """It sums the reflections within a slab only in part, and estimates what passes through a thin ball."""
    tiles = TILES + LAMPS + [Tile(name, 1, ball(material)) for name, material in GRAZED.items()]
    scene = Row(tiles, camera=CAMERA).scene()
    with pt.Renderer(scene) as opened:
        for tile, camera in zip(tiles, scene.cameras, strict=True):
            image = opened.rasterize(camera=camera, size=(8, 8), aovs=["albedo"])
            tolerance = {"glass with a depth": 0.06, "a thin ball": 0.1}.get(tile.name, 0.01)
            assert image.rgb.mean(axis=(0, 1)) == pytest.approx(tile.expected, rel=tolerance), tile.name
            assert any("passes through" in text for text in image.metadata["warnings"])
            if tile.name in FURNACE | GRAZED:
                whole = opened.rasterize(camera=camera.replace(height=0.2), size=(16, 16))
                assert abs(whole.rgb - 1).max() < 0.002, tile.name
            if tile.name == "forward subsurface":
                assert image.aovs["albedo"][4, 4] == pytest.approx(OTHER)


def test_light_paths_agree_with_camera_paths(monkeypatch):
    """The layers make the BSDF differ by direction, so a light path must weigh it for the next viewer."""
    coat = {"coat_weight": 1, "coat_color": (0.9, 0.7, 0.5)}
    walls = pt.OpenPBR(
        (0.7, 0.6, 0.5), base_diffuse_roughness=1, coat_weight=0.5, coat_roughness=0.4, coat_ior=2.5
    )
    balls = [
        place(
            BALL, CLEAR.replace(**coat, **fields), scale=0.3 / BALL.positions.max(), translate=(x, 0.3, -0.6)
        )
        for x, fields in ((-0.4, {"transmission_weight": 0.8}), (0.4, {"specular_roughness": 0.5}))
    ]
    scene = room(*balls, walls=walls, lamps=[LAMP.replace(material=COATED_LAMP)])
    by_paths = small(scene, 2048, SIZE, seed=1, integrator="path")
    assert pt.compare(by_paths, by_mix(monkeypatch, "splats", scene, 512), tolerance=0.02).verdict == "pass"
    above = pt.Camera((0.3, -0.2, 0.9), target=(0.3, -0.2, 0), fov=10)
    assert_mean(small(scene, 16, integrator="path", camera=above), 2 * COLOR * OTHER)
