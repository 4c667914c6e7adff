"""Mipmaps and the choice among them."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.packed.pack_textures import smaller_levels
from tests.support.scenes import QUAD, glow, place, probe

pytestmark = pytest.mark.usefixtures("device")


def shown(texture, size, texture_filter, **steps):
    scene = pt.Scene([place(QUAD, glow(texture), **steps)], cameras=[probe(height=1)])
    return pt.rasterize(scene, size=size, texture_filter=texture_filter, shadows=False).rgb[..., 0]


@pytest.mark.parametrize("shape", [(16, 4), (7, 13), (1, 5)])
def test_every_level_keeps_the_mean(shape):
    image = np.random.default_rng(0).random((*shape, 4), np.float32)
    levels = list(smaller_levels(image, srgb=False))
    assert [level.shape[:2] for level in levels] == [
        tuple(max(side >> n, 1) for side in shape) for n in range(1, max(shape).bit_length())
    ]
    for level in levels:
        assert level.mean(axis=(0, 1)) == pytest.approx(image.mean(axis=(0, 1)), rel=1e-5)


@pytest.mark.parametrize("texture_filter", ["trilinear", "anisotropic"])
@pytest.mark.parametrize("step", [1, 2, 8])
def test_a_pixel_is_the_mean_of_its_texels(texture_filter, step):
    image, size = np.random.default_rng(0).random((32, 32)), 32 // step
    expected = image.reshape(size, step, size, step).mean(axis=(1, 3))
    assert shown(pt.Texture(image), (size, size), texture_filter) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_srgb_is_averaged_as_light(dtype):
    checks = (np.indices((8, 8)).sum(axis=0) % 2 * np.iinfo(dtype).max).astype(dtype)
    assert shown(pt.Texture(checks), (1, 1), "trilinear")[0, 0] == pytest.approx(0.5, abs=0.004)


def test_the_level_follows_opengls_formula_in_perspective():
    """Stripes of one texel are gone at level 1, so their contrast is 1 - level. Here u runs across the image."""
    stripes = pt.Texture([[0.0, 1.0]] * 2, filter="nearest", uv_transform=((800, 0, 0), (0, 0, 0)))
    floor = place(QUAD, glow(stripes), rotate=(-90, 0, 0), scale=100)
    camera = pt.Camera((0, 1, 0), (0, 1, -1), fov=90)
    image = pt.rasterize(
        pt.Scene([floor]), camera=camera, size=(64, 64), texture_filter="trilinear", shadows=False
    )
    down, across = np.mgrid[:32, -32:32] + 0.5
    level = np.log2(
        16 * np.maximum(1 / down, np.abs(across) / down**2)
    )  # x = across / down, at 16 texels a metre
    assert ((level > 0.1) & (level < 0.9)).sum() > 300
    assert np.abs(2 * image.rgb[33:, :, 0] - 1) == pytest.approx(np.clip(1 - level, 0, 1)[1:], abs=1e-3)


@pytest.mark.parametrize("turn", [0, 40])
def test_on_a_far_floor_each_better_filter_is_nearer_the_truth(turn):
    rng = np.random.default_rng(0)
    texels = np.kron(rng.random((32, 32)), np.ones((8, 8))) + rng.random((256, 256))
    floor = place(QUAD, glow(pt.Texture(texels)), rotate=(-90, turn, 0), scale=20)
    with pt.Renderer(pt.Scene([floor], cameras=[pt.Camera((0, 1, 9), (0, 0, 2), fov=30)])) as renderer:
        view = {"size": (64, 64), "crop": (8, 26, 48, 10), "shadows": False}
        truth = renderer.render(**view, spp=512, max_bounces=0).rgb
        errors = {
            name: np.std(renderer.rasterize(**view, texture_filter=name).rgb - truth)
            for name in ("bilinear", "trilinear", "anisotropic")
        }
    assert errors["anisotropic"] < 0.6 * min(errors["trilinear"], errors["bilinear"])
