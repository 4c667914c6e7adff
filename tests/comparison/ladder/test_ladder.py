import numpy as np
import pytest

import pathtracer as pt
from pathtracer.comparison.ladder.compare_scene import compare_scene, explain
from pathtracer.comparison.verdict.criteria import Criteria
from tests.comparison.images import image, kinds, noisy, picture
from tests.support.scenes import BOX, place, probe, wall

TRUTH = picture()


def shares(result, key="share"):
    return {step["kind"]: step[key] for step in result.to_dict()["ladder"]}


def ladder(rasters, references, noise=0, seed=0):
    """Each image is a multiple of one picture."""
    traced = [noisy(TRUTH * gain, noise, 4 * seed + index) for index, gain in enumerate(references)]
    return explain([image(TRUTH * gain) for gain in rasters], traced, Criteria(), None)


def test_the_shares_are_those_of_the_terms():
    """The raster lacks 0.4: it has 0.1 too much direct light, loses 0.2 too much to shadows, and 0.3 in bounces."""
    result = ladder(rasters=(0.9, 0.6), references=(0.8, 0.7, 0.96, 1))
    expected = {"direct-light": -0.25, "shadows": 0.5, "one-bounce": 0.65, "more-bounces": 0.1}
    assert shares(result) == pytest.approx(expected, abs=1e-5)
    assert kinds(result) == ["one-bounce", "shadows", "more-bounces"]
    assert "-25%  Direct light" in str(result)


def test_noise_is_not_taken_for_error_and_its_effect_is_stated():
    """The noise of a pixel is as large as the whole error, which is all in the first bounce."""
    results = [ladder((0.9, 0.9), (0.9, 0.9, 1, 1), noise=0.1, seed=seed) for seed in range(12)]
    assert all(kinds(result) == ["one-bounce"] for result in results)
    found, errors = (
        np.array([list(shares(r, key).values()) for r in results]) for key in ("share", "share_error")
    )
    scores = (found - [0, 0, 1, 0]) / errors
    assert np.abs(scores.mean(axis=0)).max() < 4 / np.sqrt(12)
    assert 0.5 < scores.std() < 1.5


def test_no_share_is_given_of_an_error_that_is_only_noise():
    result = ladder((1, 1), (1, 1, 1, 1), noise=0.05)
    assert result
    assert set(shares(result).values()) == {None}


def test_a_lone_wall_under_a_point_light_has_nothing_to_explain(device):
    scene = wall(pt.Lambert(0.5), lights=[pt.PointLight((0.3, 0, 1))], camera=probe(height=2))
    assert compare_scene(scene, Criteria(tolerance=0.001), size=(24, 24), spp=16, device=device)


def test_the_skys_occlusion_is_put_down_to_shadows(device):
    """A black box on a wall hides part of the sky. Nothing bounces, and the raster's sky casts no shadows."""
    scene = wall(
        pt.Lambert(0.5), environment=1, others=[place(BOX, pt.Lambert(0))], camera=probe(distance=5, height=3)
    )
    result = compare_scene(scene, Criteria(), size=(32, 32), spp=64, device=device)
    assert kinds(result) == ["shadows"]
    assert shares(result)["shadows"] == pytest.approx(
        1, abs=4 * shares(result, "share_error")["shadows"] + 0.01
    )


def test_the_cornell_box_lacks_its_bounces_whatever_its_own_limit(device):
    scene = pt.load("cornell-box")
    scene = scene.replace(settings=scene.settings.replace(max_bounces=1))
    result = compare_scene(scene, Criteria(), size=(32, 32), spp=32, device=device)
    assert set(kinds(result)[:2]) == {"one-bounce", "more-bounces"}
    assert sum(shares(result).values()) == pytest.approx(1)
    assert "biased" not in str(result)
