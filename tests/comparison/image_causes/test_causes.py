"""Mistakes planted in made-up images. test_renders.py plants them in path-traced ones."""

import numpy as np
import pytest

import pathtracer as pt
from tests.comparison.images import eight_bit, image, kinds, noisy, picture

TRUTH = picture()
ALPHA = np.clip(4 - np.hypot(*(np.mgrid[:48, :64] - 24)) / 5, 0, 1)[:, :, None]
CUT_OUT = image(TRUTH * ALPHA, ALPHA[:, :, 0])


def with_alpha(colour):
    return np.dstack([colour, np.rint(255 * ALPHA)]).astype(np.uint8)


@pytest.mark.parametrize(
    ("gain", "name"),
    [
        (np.pi, "pi"),
        (0.25 / np.pi, "1/4 pi"),
        (683, "683"),
        (1 / 683, "1/683"),
        (0.125, "-3 stops"),
        (1.3, None),
    ],
)
def test_gains_are_measured_and_named(gain, name):
    result = pt.compare(noisy(TRUTH, 0.05, 0), noisy(TRUTH * gain, 0.05, 1))
    assert kinds(result) == ["gain"]
    assert result.causes[0].parameters["gain"] == pytest.approx(gain, rel=0.006)
    assert result.causes[0].parameters["name"] == name
    assert "no longer fail" in str(result)


@pytest.mark.parametrize(
    ("candidate", "variant"),
    [
        (with_alpha(eight_bit(TRUTH * ALPHA)), "doubled"),
        (with_alpha(np.rint(eight_bit(TRUTH) * ALPHA)), "doubled-encoded"),
        (np.dstack([TRUTH * ALPHA**2, ALPHA]), "doubled"),
        (np.dstack([TRUTH * (ALPHA > 0), ALPHA]), "straight"),
        (eight_bit(TRUTH * ALPHA + 1 - ALPHA), "background"),
    ],
)
def test_alpha(candidate, variant):
    result = pt.compare(CUT_OUT, candidate)
    assert [(cause.kind, cause.parameters) for cause in result.causes] == [("alpha", {"alpha": variant})]


def test_several_mistakes_are_all_named_and_ranked():
    result = pt.compare(noisy(TRUTH, 0.03, 0), eight_bit(TRUTH[::-1, :, ::-1] / 16))
    assert kinds(result)[0] == "gain"
    assert set(kinds(result)) == {"gain", "flip-y", "channel-order"}
    shares = [cause.explained for cause in result.causes]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) + result.to_dict()["unexplained"] == pytest.approx(1)


def test_what_is_left_is_said():
    candidate = TRUTH.copy()
    candidate[:16, :16] *= 1.5
    result = pt.compare(TRUTH, candidate[::-1])
    assert [(cause.kind, cause.sure) for cause in result.causes] == [("flip-y", False)]
    assert "still differ" in str(result)
    assert 0.001 < result.to_dict()["unexplained"] < 0.3


def test_a_gain_that_leaves_error_in_the_shading_is_not_named():
    candidate = TRUTH * np.pi
    candidate[:16, :16] *= 1.5
    result = pt.compare(TRUTH, candidate)
    assert (result.verdict, result.causes) == ("fail", [])
    assert "Compare the frame with its scene" in str(result)


@pytest.mark.parametrize("display", ["candidate", "reference", "both"])
@pytest.mark.parametrize(
    ("mistake", "key", "value"),
    [
        (lambda rgb: rgb / 4, "name", "-2 stops"),
        (lambda rgb: np.roll(rgb, 2, axis=1), "x", 2),
        (lambda rgb: rgb[:, :, [1, 2, 0]], "order", "GBR"),
        (lambda rgb: rgb**2.2, "gamma", "missing-2.2"),
    ],
)
def test_a_cause_is_the_candidates_whichever_side_is_display_referred(display, mistake, key, value):
    reference, candidate = 2 * TRUTH, mistake(2 * TRUTH)  # a part clips
    reference = reference if display == "candidate" else eight_bit(reference)
    result = pt.compare(reference, candidate if display == "reference" else eight_bit(candidate))
    assert result.causes[0].parameters[key] == value


def test_a_wrong_exposure_under_the_right_tone_map_is_only_a_gain():
    result = pt.compare(TRUTH, eight_bit(TRUTH, 2, "aces"), exposure=1, tonemap="aces")
    assert [cause.parameters["name"] for cause in result.causes] == ["+1 stop"]


def test_a_mistake_at_the_few_edges_of_a_large_image_is_found():
    truth = np.full((400, 500, 3), 0.2, np.float32)
    truth[150:170, 200:230] = 0.9
    result = pt.compare(truth, (truth + np.roll(truth, -1, axis=0)) / 2, outliers=0)
    assert result.causes[0].parameters == {"x": 0, "y": -0.5}


def test_mistakes_that_cannot_be_told_apart_are_both_given():
    saddle = 0.6 + np.outer(np.linspace(-1, 1, 30), np.linspace(-1, 1, 30)) / 2
    assert set(kinds(pt.compare(saddle, saddle[::-1]))) == {"flip-x", "flip-y"}


def test_added_light_is_not_taken_for_a_curve():
    result = pt.compare(noisy(TRUTH, 0.03, 0), TRUTH + 0.1)
    assert [cause.parameters for cause in result.causes] == [{"offset": pytest.approx(0.1, rel=0.02)}]


def test_a_black_frame():
    assert kinds(pt.compare(TRUTH, 0 * TRUTH)) == ["blank"]
    assert kinds(pt.compare(TRUTH, np.dstack([eight_bit(TRUTH), np.zeros((48, 64), np.uint8)]))) == ["alpha"]


def test_a_small_gain_is_named_in_a_copy_that_shares_the_noise():
    reference = noisy(TRUTH, 0.1, 0)
    assert kinds(pt.compare(reference, reference.rgb * 1.01, tolerance=0)) == ["gain"]


def test_a_gain_is_named_in_a_noisy_furnace():
    flat = np.full((48, 64, 3), 0.5)
    assert kinds(pt.compare(noisy(flat, 0.1, 0), noisy(flat * 1.05, 0.1, 1))) == ["gain"]


@pytest.mark.parametrize(
    "candidate",
    [
        noisy(TRUTH, 0.2, 1).rgb,
        TRUTH * np.where(np.arange(64) < 24, 2, 1)[:, None],
        np.random.default_rng(0).random(TRUTH.shape),
        np.swapaxes(picture(64, 48), 0, 1),
    ],
    ids=["noise without standard errors", "a local error", "static", "another picture"],
)
def test_no_cause_is_named_where_none_fits(candidate):
    result = pt.compare(noisy(TRUTH, 0.2, 0).rgb, candidate)
    assert (result.verdict, result.causes) == ("fail", [])
    assert "None of the usual mistakes" in str(result)
