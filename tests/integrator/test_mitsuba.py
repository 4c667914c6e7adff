"""Whole images against Mitsuba 3, within the noise of both."""

import numpy as np
import pytest
from scipy import stats

import pathtracer as pt
from tests.support.scenes import BOX, FALSE_ALARM, QUAD, place
from tools.mitsuba_scene import mitsuba_dict

pytestmark = pytest.mark.usefixtures("device")
SIZE, TILE, RUNS, SPP = 32, 8, 16, 128
BALL = pt.shapes.sphere(24).replace(normals=None)  # renderers differ in how they treat shading normals


def cornell(first, second):
    """With a larger lamp, so that caustics converge."""
    box = pt.load("cornell-box")
    room = [item for item in box.objects if item.name not in ("light", "short block", "tall block")]
    lamp = place(QUAD, pt.Lambert(0, emission=3), rotate=(90, 0, 0), translate=(0.28, 0.54, 0.28), scale=0.35)
    ball = place(BALL, first, translate=(0.39, 0.13, 0.25), scale=0.12)
    block = place(BOX, second, translate=(0.15, 0.13, 0.2), rotate=(0, 25, 0), scale=(0.17, 0.24, 0.17))
    return box.replace(objects=[*room, lamp, ball, block])


def outdoors():
    rng = np.random.default_rng(0)
    sky = rng.random((8, 16, 3)) ** 4
    sky[2, 10] = 30
    floor = pt.Lambert(pt.Texture(rng.integers(0, 256, (4, 4, 3), np.uint8)))
    objects = [
        place(QUAD, floor, rotate=(-90, 0, 0), scale=5),
        place(BALL, "rough-gold", translate=(0, 1, 0)),
    ]
    lights = [pt.PointLight((2, 3, 2), intensity=5), pt.DirectionalLight((1, -1, -0.3), color=(1, 0.5, 0.2))]
    camera = pt.Camera((1, 2.5, 5), (0, 0.7, 0), lens_radius=0.3, focus_distance=4)
    return pt.Scene(objects, lights=lights, cameras=[camera], environment=pt.Environment(sky, rotation=25))


SCENES = {
    "diffuse": lambda: pt.load("cornell-box"),
    "direct": lambda: pt.load("cornell-box").replace(settings=pt.Settings(max_bounces=1)),
    "metal": lambda: cornell(pt.material("copper", roughness=0.4), pt.material("silver", roughness=0)),
    "beckmann": lambda: cornell(
        pt.material("gold", roughness=0.5, distribution="beckmann"),
        pt.CookTorrance((0.9, 0.5, 0.2), metallic=1, roughness=0.4, masking="separable"),
    ),
    "glass": lambda: cornell(pt.Glass(), pt.Glass(ior=1.33, roughness=0.5)),
    "disney": lambda: cornell(
        pt.Disney(
            0.6, metallic=0.3, roughness=0.35, specular=0.8, specular_tint=1, sheen=0.7, subsurface=0.4
        ),
        pt.Disney((0.9, 0.6, 0.3), metallic=1, roughness=0.5),
    ),
    "outdoors": outdoors,
}


def z_scores(ours, theirs, tile):
    """For each tile and channel, the difference over its standard error; and that error, relative."""

    def tiles(image):
        return image.reshape(*image.shape[:-3], SIZE // tile, tile, SIZE // tile, tile, 3).mean(axis=(-4, -2))

    variance = tiles(ours.stderr.astype(float) ** 2 + theirs.var(axis=0, ddof=1) / RUNS) / tile**2
    reference = tiles(theirs.mean(axis=0))
    return (tiles(ours.rgb.astype(float)) - reference) / np.sqrt(variance), np.sqrt(variance) / reference


@pytest.mark.parametrize("name", SCENES)
def test_agrees_with_mitsuba(name, mitsuba, tmp_path):
    scene = SCENES[name]()
    loaded = mitsuba.load_dict(mitsuba_dict(mitsuba, scene, (SIZE, SIZE), tmp_path))
    theirs = np.array([mitsuba.render(loaded, spp=SPP, seed=seed) for seed in range(RUNS)], float)
    ours = pt.render(scene, size=(SIZE, SIZE), spp=RUNS * SPP)
    for tile in (SIZE, TILE):
        z, noise = z_scores(ours, theirs, tile)
        limit = stats.t.isf(
            FALSE_ALARM / (2 * z.size), 60
        )  # a few pixels may carry most of a tile's variance
        assert np.abs(z).max() < limit
        assert limit * np.median(noise) < (0.015 if tile == SIZE else 0.05), "too noisy to judge"
