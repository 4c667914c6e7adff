"""The shader that draws engines' bugs, against the plain rasterizer and closed forms."""

from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.comparison.engine.drawing.records import departing
from pathtracer.comparison.engine.drawing.trials import Sampling, Trials
from pathtracer.comparison.engine.shading import decoding
from pathtracer.compute.native import request
from pathtracer.images.color import srgb_to_linear
from pathtracer.options.resolve import resolve_raster_options
from tests.support.scenes import QUAD, place, probe, wall

NOISE = pt.Texture(np.random.default_rng(0).integers(40, 256, (16, 16, 3), np.uint8))
SUN = pt.DirectionalLight((0, 0, -1), intensity=np.pi)


def trials_of(scene, side):
    return Trials(scene, resolve_raster_options(scene, {"size": (side, side), "shadows": False}))


def test_with_no_departure_it_draws_what_the_rasterizer_does(device):
    ball = place(pt.shapes.sphere(16), pt.CookTorrance(NOISE, metallic=0.5, roughness=0.5))
    scene = pt.Scene([ball], lights=[pt.PointLight((1, 1, 3))], environment=0.2, cameras=[probe(0, 3, 2.5)])
    trials = trials_of(scene, 16)
    plain = pt.rasterize(scene, size=(16, 16), shadows=False, texture_filter="trilinear").rgb
    np.testing.assert_allclose(trials.draw((), Sampling(1))[..., :3], plain, rtol=1e-4)


def test_a_departure_needs_no_new_trials(device):
    trials = trials_of(wall(pt.Lambert(0.25), lights=[SUN]), 1)
    for gain in 1, 3, 1:
        drawn = trials.draw([departing(diffuse_gain=gain)], Sampling())
        assert drawn[0, 0, 0] == pytest.approx(0.25 * gain)


@pytest.mark.parametrize(
    ("way", "expected"),
    [
        (decoding.UNDECODED, 150 / 255),
        (decoding.BEFORE_FILTER, srgb_to_linear(np.array([50, 250]) / 255).mean()),
        (decoding.AFTER_FILTER, srgb_to_linear(np.array(150 / 255))),
        (decoding.AFTER_ROUNDING, srgb_to_linear(np.array(151.5 / 255))),
        (decoding.PLAIN_GAMMA, (150 / 255) ** 2.2),
    ],
)
def test_the_last_mipmap_of_a_chequerboard_in_each_decoding(device, way, expected):
    """It lies three levels up. Only the mean of decoded values is not a whole code."""
    checks = pt.Texture((50 + 200 * (np.indices((8, 8)).sum(axis=0) % 2)).astype(np.uint8))
    trials = trials_of(
        pt.Scene([place(QUAD, pt.Lambert(checks))], lights=[SUN], cameras=[probe(height=1)]), 1
    )
    edits = [lambda records: decoding.set_decoding(records.heap, *records.textures(), way)]
    tolerance = 0.003 if way == decoding.BEFORE_FILTER else 1e-4
    assert trials.draw(edits, Sampling(1))[0, 0, 0] == pytest.approx(expected, abs=tolerance)


def test_no_kernel_code_is_left_out_of_the_key_of_compiled_code():
    package = Path(pt.__file__).parent
    sources = [path for name in request._WITHOUT_KERNELS for path in (package / name).rglob("*.py")]
    assert len(sources) > 20
    assert [path for path in sources if "\n@ti.func" in path.read_text(encoding="utf-8")] == []
