import numpy as np
import pytest

import pathtracer as pt
from tests.support.scenes import QUAD, glow, place, probe
from tools.calibration import ball_under_a_sky, coverage, detections, false_alarms

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize(
    ("scene", "counts"),
    [(ball_under_a_sky(), (16, 25, 100, 256)), ("cornell-box", (200, 256))],
    ids=["sky", "box"],
)
def test_95_percent_intervals_cover_the_truth(scene, counts):
    for share in coverage(scene, counts, size=(20, 20), seeds=12, true_spp=8192):
        assert 0.93 <= share.held <= 0.98


def test_where_the_noise_is_skewed_the_pixels_that_are_not_unsure_keep_the_coverage():
    (share,) = coverage("cornell-box", [4], size=(20, 20), seeds=12, true_spp=2048)
    assert share.held < 0.9
    assert share.held_if_sure > 0.93
    assert share.unsure < 0.5


@pytest.mark.parametrize("replicates", [4, 16])
@pytest.mark.parametrize("spp", [3, 17, 25, 40, 100])
def test_counts_that_the_replicates_do_not_divide(spp, replicates):
    """Each pixel averages the same ramp, where two Sobol points are worth far more than twice one."""
    ramp = pt.Texture([[0.0, 1.0]], wrap="clamp", uv_transform=((0.5, 0, 0.25), (0, 1, 0)))
    scene = pt.Scene([place(QUAD, glow(ramp), scale=(1, 1e4, 1))], cameras=[probe(height=1e4)])
    image = pt.render(scene, size=(1, 10_000), spp=spp, replicates=replicates, pilot=False)
    assert np.mean(image.stderr**2) == pytest.approx(np.mean((image.rgb - 0.5) ** 2), rel=0.07)


def test_two_hundred_pairs_of_seeds_rarely_fail():
    assert false_alarms("cornell-box", size=(32, 32), spp=32, pairs=200) <= 8


def test_small_errors_are_caught():
    assert detections(pairs=1) == (1, 16)
