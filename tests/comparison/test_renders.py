"""The verdict and the causes on path-traced images, whose noise is skewed and whose edges are real."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import pathtracer as pt
from pathtracer.images.color import linear_to_srgb, srgb_to_linear
from tests.comparison.images import eight_bit, kinds

SIZE = (48, 36)
MISTAKES = {
    "gain": lambda rgb: rgb / np.pi,
    "gamma": srgb_to_linear,
    "gamma doubled": lambda rgb: eight_bit(linear_to_srgb(rgb)),
    "tonemap": lambda rgb: eight_bit(rgb, tonemap="aces"),
    "tonemap in floats": lambda rgb: rgb / (1 + rgb),
    "flip-y": lambda rgb: eight_bit(rgb[::-1]),
    "flip-x": lambda rgb: rgb[:, ::-1],
    "channel-order": lambda rgb: rgb[:, :, ::-1],
    "shift": lambda rgb: np.roll(rgb, (1, -2), axis=(0, 1)),
}


@pytest.fixture(scope="module", params=["cornell-box", "veach-mis", "material-grid"])
def renders(request, device):
    """Two seeds, and a third at twice the size, whose pixels can be joined with or without an offset."""
    with pt.Renderer(request.param, device=device) as renderer:
        first, second = (renderer.render(size=SIZE, spp=128, seed=seed) for seed in (1, 2))
        return first, second, renderer.render(size=(2 * SIZE[0], 2 * SIZE[1]), spp=32, seed=3)


def halved(image, left):
    """Rendered `left` half pixels further to the left, with the standard error that goes with it."""

    def blocks(values):
        moved = np.pad(values, ((0, 0), (0, left), (0, 0)), mode="edge")[:, left:]
        return moved.reshape(SIZE[1], 2, SIZE[0], 2, 3).sum(axis=(1, 3))

    return pt.Image(
        blocks(image.rgb) / 4, np.ones(SIZE[::-1]), np.sqrt(blocks(image.stderr**2)) / 4, {}, {"spp": 128}
    )


@pytest.mark.parametrize("name", MISTAKES)
def test_a_planted_mistake_is_named_first(renders, name):
    result = pt.compare(renders[0], MISTAKES[name](renders[1].rgb))
    assert result.verdict == "fail"
    assert kinds(result)[0] == name.split()[0]


def test_half_a_pixel(renders):
    assert pt.compare(renders[0], halved(renders[2], 0), tolerance=0)
    result = pt.compare(renders[0], halved(renders[2], 1), tolerance=0)
    assert [(cause.kind, cause.parameters) for cause in result.causes] == [("shift", {"x": -0.5, "y": 0})]


def test_two_seeds_get_no_cause_even_without_their_standard_errors(renders):
    first, second, _ = renders
    assert pt.compare(first, second, tolerance=0)
    for pair in (first.rgb, second.rgb), (eight_bit(first.rgb), eight_bit(second.rgb)), (first.rgb, second):
        assert pt.compare(*pair, tolerance=0).causes == []


def test_premultiplied_alpha(device, tmp_path):
    ball = pt.Scene(
        [pt.Object(pt.shapes.sphere(), pt.Lambert(0.8))], environment=1, cameras=[pt.Camera((0, 0, 4))]
    )
    first, second = (
        pt.render(ball, size=SIZE, spp=64, seed=seed, transparent=True, device=device) for seed in (1, 2)
    )
    replace(second, rgb=second.rgb * second.alpha[:, :, None]).save(tmp_path / "twice.png")
    assert kinds(pt.compare(first, tmp_path / "twice.png", tolerance=0)) == ["alpha"]
    assert pt.compare(first, second, tolerance=0)


def test_false_alarms_and_power_on_the_cornell_box(device):
    with pt.Renderer("cornell-box", device=device) as renderer:
        images = [renderer.render(size=(32, 32), spp=64, seed=seed) for seed in range(40)]
        direct = renderer.render(size=(32, 32), spp=64, seed=99, max_bounces=1)
    pairs = list(zip(images[::2], images[1::2], strict=True))
    failures = sum(not pt.compare(*pair, tolerance=0, outliers=0) for pair in pairs)
    assert failures <= stats.binom.isf(1e-3, len(pairs), 0.01)
    for reference, other in pairs[:3]:
        gain = 1 + 2 * pt.compare(reference, other, tolerance=0).detectable["tile"]
        rgb = other.rgb.copy()
        rgb[16:, :16] *= gain
        assert pt.compare(reference, replace(other, rgb=rgb), tolerance=0).verdict == "fail"
    lacking = pt.compare(images[0], direct)
    assert (lacking.verdict, lacking.causes) == ("fail", [])  # missing bounces are neither a gain nor a gamma
    assert kinds(pt.compare(images[0], direct.rgb[::-1])) == ["flip-y"]
