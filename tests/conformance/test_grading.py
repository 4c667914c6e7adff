"""Frames drawn from the closed forms, with mistakes planted in them."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.conformance import grade
from pathtracer.conformance.cases.stage import PAINT
from pathtracer.film.tonemap import TONEMAPS
from pathtracer.images.color import linear_to_srgb, srgb_to_linear
from tests.conformance.drawing import CASES, drawn, save


@pytest.fixture
def graded(tmp_path):
    def result(case, rgb, suffix=".exr", **options):
        path = save(tmp_path, case, rgb, suffix)
        (scene,) = grade(tmp_path, [case.name], **options).scenes
        path.unlink()
        return scene

    return result


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_answer_passes_in_eight_bits_and_blurred(graded, case):
    assert 0.05 < case.expected.max() < 0.98
    assert graded(case, drawn(case), ".png").verdict == "pass"
    fine = drawn(case, zoom=2)
    blurred = np.mean([np.roll(fine, (x, y), (0, 1)) for x in (-3, 0, 3) for y in (-3, 0, 3)], axis=0)
    assert graded(case, blurred).verdict == "pass"


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_usual_mistakes_fail_at_three_times_the_tolerance_and_are_named(graded, case):
    for description, picture in case.mistakes.items():
        result = graded(case, drawn(case, picture), ".png", tolerance=0.06)
        assert result.verdict == "fail", description
        assert ("scene", description) in result.causes
    assert graded(case, drawn(case) * 1.05).verdict == "fail"


@pytest.mark.parametrize("suffix", [".exr", ".png"])
@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda rgb: rgb * np.pi, "gain", "bright by a factor of pi"),
        (lambda rgb: rgb / (4 * np.pi), "gain", "dark by a factor of 4 pi"),
        (lambda rgb: rgb * 0.5, "gain", "times as bright"),
        (lambda rgb: rgb[::-1], "flip-y", "upside down"),
        (lambda rgb: rgb[:, ::-1], "flip-x", "mirrored"),
        (lambda rgb: rgb[:, :, ::-1], "channel-order", "BGR"),
        (linear_to_srgb, "gamma", "encoded once too often"),
        (srgb_to_linear, "gamma", "not sRGB-encoded"),
        (TONEMAPS["aces"], "tonemap", "aces"),
        (lambda rgb: rgb * 0, "blank", "black"),
    ],
)
def test_mistakes_of_the_whole_image(graded, mistake, kind, words, suffix):
    case = CASES["image-orientation"]
    result = graded(case, mistake(drawn(case)), suffix)
    (cause,) = result.causes
    assert (result.verdict, cause.kind) == ("fail", kind) and words in cause.description


@pytest.mark.parametrize("name", ["furnace", "furnace-rough-metal", "image-orientation", "point-falloff"])
@pytest.mark.parametrize("gain", [3.27, 40, 683, 1 / 400, 1 / 900])
def test_no_factor_is_named_that_eight_bits_cannot_show(graded, name, gain):
    result = graded(CASES[name], drawn(CASES[name]) * gain, ".png", engine="gltf")
    assert result.verdict == "fail"
    assert not [cause for cause in result.causes if "683" in cause.description or "4 pi" in cause.description]


def test_no_gain_is_fitted_to_a_single_grey_value(graded):
    case = CASES["furnace-rough-metal"]
    result = graded(case, drawn(case) * 1.7)
    assert (result.verdict, result.causes) == ("fail", [])


def test_a_gain_is_fitted_to_the_channels_that_are_not_clipped(graded):
    (cause,) = graded(CASES["furnace"], drawn(CASES["furnace"]) * 2.2, ".png").causes
    assert "2.2" in cause.description


@pytest.mark.parametrize(("suffix", "kinds"), [(".png", ["scene"]), (".exr", ["scene", "flip-y"])])
def test_a_frame_of_the_same_format_that_passes_rules_out_a_flip(tmp_path, suffix, kinds):
    upright, textured = CASES["image-orientation"], CASES["texture-orientation"]
    save(tmp_path, upright, drawn(upright), suffix)
    save(tmp_path, textured, drawn(textured)[::-1], ".png")
    (result,) = (scene for scene in grade(tmp_path).scenes if scene.verdict == "fail")
    assert [cause.kind for cause in result.causes] == kinds


def test_ignored_vertex_colours_are_named_in_plain_words(graded):
    case = CASES["vertex-colors"]
    (cause,) = graded(case, drawn(case, lambda _: PAINT)).causes
    assert cause.description == "Vertex colours are ignored."


def test_a_gain_too_dark_for_the_tolerance_to_see_is_still_told_apart(graded):
    case = CASES["point-units"]
    assert [cause.description for cause in graded(case, drawn(case) / 683).causes] == [
        "The frame is too dark by a factor of 683."
    ]


@pytest.mark.parametrize(
    ("noise", "gain", "verdict"), [(0.005, 1, "pass"), (0.2, 1, "inconclusive"), (0.2, 1.6, "fail")]
)
def test_noise_is_neither_a_failure_nor_a_pass(graded, noise, gain, verdict):
    case, random = CASES["furnace"], np.random.default_rng(0)
    frames = [drawn(case) * random.normal(gain, noise, (64, 64, 3)) for _ in range(20)]
    assert {graded(case, frame).verdict for frame in frames} == {verdict}


def test_a_frame_of_another_size_is_refused(graded):
    with pytest.raises(
        pt.InputError, match=r"field-of-view\.exr: should be 96x64 or a whole multiple.*64x64"
    ):
        graded(CASES["field-of-view"], np.ones((64, 64, 3)))


def test_a_radiance_file_is_graded_and_its_environment_map_is_no_frame(tmp_path):
    codes = np.append(CASES["furnace"].expected[0] * 256, 128).astype(np.uint8)
    (tmp_path / "Furnace.HDR").write_bytes(
        b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 64 +X 64\n" + codes.tobytes() * 64**2
    )
    (tmp_path / "environment-lighting.environment.hdr").touch()
    report = grade(tmp_path, ["furnace", "environment-lighting"])
    assert [scene.verdict for scene in report.scenes] == ["pass", "missing"] and not report
