"""The path tracer says when light takes routes that it cannot find."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.caustics import SPOT, SPOT_RADIANCE, ball_under_lamp, in_mirror
from tests.support.scenes import small

pytestmark = [pytest.mark.photons, pytest.mark.usefixtures("device")]
SKY = 2 * SPOT_RADIANCE  # lights the floor as much as the spot does


def lacking(scene, **options):
    with pytest.warns(pt.PathtracerWarning) as caught:
        image = small(scene, **options)
    assert any("--integrator photon" in str(warning.message) for warning in caught)
    return image


@pytest.mark.parametrize("radius", [0, 0.002])
@pytest.mark.parametrize(("sky", "share"), [(0, 1), (SKY, 0.5)])
def test_the_share_is_measured(sky, share, radius):
    header = lacking(in_mirror(SPOT.replace(radius=radius), sky)).metadata
    assert header["missing_paths"]
    assert header["missing_light"] == pytest.approx(share, abs=0.1)


@pytest.mark.parametrize(
    "scene",
    [
        in_mirror(SPOT, 1000 * SKY),
        in_mirror(SPOT.replace(direction=(0, 0, -1))),
        ball_under_lamp(pt.shapes.sphere(exact=True)),
    ],
    ids=["faint", "aimed past the mirror", "a large lamp"],
)
def test_no_warning_where_it_does_not_matter(scene):
    assert not small(scene, strict=True).metadata["missing_paths"]


def test_a_target_error_is_not_claimed():
    assert (
        lacking(in_mirror(SPOT, SKY), spp=4096, target_error=0.05).metadata["stopped_by"] == "missing_light"
    )


def test_compare_does_not_blame_a_candidate_that_has_the_light():
    scene = in_mirror(SPOT, SKY)
    reference = lacking(scene, size=(16, 16))
    found = pt.compare(reference, small(scene, size=(16, 16), integrator="photon", seed=1))
    assert found.verdict == "inconclusive"
    assert "--integrator photon" in str(found)
    assert pt.compare(reference, np.float32(0.5) * reference.rgb).verdict == "fail"


def test_a_scene_past_the_limit_of_photons_is_still_path_traced(monkeypatch):
    for module in "rendering.tracer", "integrator.photons.targets":
        monkeypatch.setattr(f"pathtracer.{module}.MAX_TARGETS", 1)
    with pytest.warns(pt.PathtracerWarning, match="whether light is missing"):
        assert small(in_mirror(SPOT, SKY)).rgb.mean() == pytest.approx(SPOT_RADIANCE, rel=0.05)
