"""The values of a texture's texels."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.solids import typical

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channel", [None, "g"])
@pytest.mark.parametrize("side", [2, 300])
def test_texels_are_decoded_then_scaled(dtype, channel, side):
    most = np.iinfo(dtype).max
    image = np.random.default_rng(0).integers(most + 1, size=(side, side, 3), dtype=dtype)
    texture = pt.Texture(image, color_space="srgb", channel=channel, scale=(1, 2, 3), offset=(0.5, 0, 0))
    unit = image.reshape(-1, 3)[:, [1] if channel else [0, 1, 2]] / most
    linear = np.where(unit <= 0.04045, unit / 12.92, ((unit + 0.055) / 1.055) ** 2.4)
    assert np.allclose(texture.values(), linear * (1, 2, 3) + (0.5, 0, 0), atol=1e-5)


def test_the_mean_of_a_large_texture_is_not_lost_to_rounding():
    texture = pt.Texture(np.full((2048, 2048, 3), 204, np.uint8), color_space="linear")
    assert typical(texture) == pytest.approx([0.8] * 3, rel=1e-5)
