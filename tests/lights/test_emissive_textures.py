"""An emissive texture is sampled by its brightness, from triangle to triangle and within each."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pathtracer as pt
from pathtracer.lights import brightness
from tests.support.cases import copied
from tests.support.scenes import QUAD, assert_mean, glow, place, probe, small, wall

WRAPS = {"repeat": "wrap", "mirror": "symmetric"}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(WRAPS)),
    st.sampled_from(list(WRAPS)),
    st.lists(st.integers(-20, 20), min_size=4, max_size=4),
)
def test_the_mean_over_a_box_is_that_of_the_wrapped_image(across, down, numbers):
    image = np.random.default_rng(0).random((3, 5), np.float32)
    (left, right), (top, bottom) = sorted(numbers[:2]), sorted(numbers[2:])
    tiled = np.pad(np.pad(image, [(0, 0), (20, 20)], WRAPS[across]), [(20, 20), (0, 0)], WRAPS[down])
    part = tiled[20 + top : 21 + bottom, 20 + left : 21 + right]
    corners = np.array([[(left, top), (right, top), (left, bottom)]]) + 0.5
    found = brightness.Brightness(pt.Texture(image, wrap=(across, down))).moments(corners)[0]
    assert found == pytest.approx([part.mean(), np.square(part).mean()], rel=1e-5)


@pytest.mark.parametrize("wrap", ["clamp", "repeat", "mirror"])
def test_a_shrunk_table_never_loses_a_texel(monkeypatch, wrap):
    monkeypatch.setattr(brightness, "_MOST_CELLS", 8)
    for column in range(29):
        table = brightness.Brightness(pt.Texture(np.eye(1, 29, column), wrap=wrap))
        uvs = np.array([[((column + 0.5 + offset) / 29, 0.5)] * 3 for offset in (-0.99, 0, 0.99)])
        assert (table.moments(table.places(uvs)) > 1e-6).all()


@pytest.mark.parametrize(
    ("filter_", "wrap", "strategy"),
    [("bilinear", "repeat", "mis"), ("nearest", "clamp", "light"), ("bilinear", "mirror", "light")],
)
def test_one_texel_in_a_million_lights_a_floor_as_a_point_would(device, filter_, wrap, strategy):
    image = np.zeros((1024, 1024), np.float32)
    image[300, 700] = 1024**2 / 4  # On a lamp of side 2, its intensity is 1.
    lamp = place(
        QUAD,
        glow(pt.Texture(image, filter=filter_, wrap=wrap)),
        scale=2,
        rotate=(180, 0, 0),
        translate=(0, 0, 1),
    )
    squared = 1 + (2 * 700.5 / 1024 - 1) ** 2 + (2 * 300.5 / 1024 - 1) ** 2
    picture = small(
        wall(pt.Lambert(0.5), others=[lamp], camera=probe(0, 0.5)), strategy=strategy, max_bounces=1
    )
    assert_mean(picture, 0.5 / np.pi / squared**2, power=0.03)


@pytest.mark.parametrize("as_windows_saves", [False, True])
def test_a_filament_in_an_atlas(device, tmp_path, as_windows_saves):
    image = small(
        copied("filament-in-atlas", tmp_path, as_windows_saves) / "no-bulb.toml", size=(16, 16), strict=True
    )
    assert image.rgb.mean() == pytest.approx(0.9, rel=0.02) and image.rgb.min() > 0.7
