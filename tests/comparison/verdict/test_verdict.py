from dataclasses import replace

import numpy as np
import OpenImageIO
import pytest
from scipy import stats

import pathtracer as pt
from pathtracer.comparison.verdict.criteria import Criteria
from pathtracer.comparison.verdict.frame import load_frame
from pathtracer.comparison.verdict.judgement import judge
from pathtracer.comparison.verdict.pair import make_pair
from pathtracer.film.tonemap import to_display
from tests.comparison.images import eight_bit, image, kinds, noisy, picture

TRUTH = picture()
GREY = np.full((64, 64, 3), 0.49, np.float32)


def verdict(reference, candidate, **criteria):
    """Without the search for causes."""
    frames = load_frame(reference, "reference"), load_frame(candidate, "candidate")
    return judge(make_pair(*frames, Criteria(**criteria), None)).verdict


def reasons(result):
    return " ".join(result.to_dict()["reasons"])


@pytest.mark.parametrize("value", [0, 0.03, 0.49, 1000])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_tolerance_is_relative_to_the_reference_plus_a_hundredth(value, sign):
    reference = np.full((8, 8, 3), value, np.float32)
    assert verdict(reference, reference + sign * 0.0199 * (value + 0.01)) == "pass"
    assert verdict(reference, reference + sign * 0.0201 * (value + 0.01)) == "fail"


def test_a_tile_fails_where_the_mean_and_the_pixel_count_do_not():
    candidate = GREY.copy()
    candidate[16:32, 32:48, 1] += 0.025
    result = pt.compare(GREY, candidate, outliers=0.1)
    assert reasons(result) == "1 of 16 tiles differ; the worst, 16x16 at x=32, y=16, is off by +5% in green."
    assert not result


def test_a_region_forgives_one_pixel_whose_replicates_agreed_by_chance():
    def with_lamps(level, count, replicates=4):
        rgb, stderr = GREY.copy(), np.full_like(GREY, 0.01)
        rgb[5, 2 : 2 + 4 * count : 4], stderr[5, 2 : 2 + 4 * count : 4] = level, 3
        return image(rgb, stderr=stderr, replicates=replicates)

    assert verdict(with_lamps(30, 1), with_lamps(92, 1), tolerance=0) == "pass"
    assert verdict(with_lamps(30, 1, 16), with_lamps(92, 1, 16), tolerance=0) == "fail"
    assert verdict(with_lamps(30, 3), with_lamps(92, 3), tolerance=0) == "fail"
    assert verdict(with_lamps(30, 1), with_lamps(300, 1), tolerance=0) == "fail"


def test_outliers_are_counted():
    candidate = GREY.copy()
    candidate.reshape(-1, 3)[np.arange(40) * 101] *= 1.1
    assert verdict(GREY, candidate) == "pass"  # 1% of 4096 is 40.96
    assert verdict(GREY, candidate, outliers=0.005) == "fail"
    candidate[-1, -5:] *= 0.9
    assert verdict(GREY, candidate) == "fail"


@pytest.mark.parametrize(
    ("replicates", "both", "outliers"), [(16, True, 0.01), (16, False, 0), (2, False, 0), (4, True, 0)]
)
def test_false_alarms_keep_to_the_level(replicates, both, outliers):
    truth, trials = picture(32, 32), 200
    pairs = [
        (noisy(truth, 0.1, 2 * n, replicates), noisy(truth, 0.1, 2 * n + 1, replicates) if both else truth)
        for n in range(trials)
    ]
    verdicts = [verdict(*pair, tolerance=0, outliers=outliers) for pair in pairs]
    assert verdicts.count("fail") <= stats.binom.isf(1e-3, trials, 0.01)
    assert "inconclusive" not in verdicts


def test_a_black_background_does_not_lower_the_detectable_bias():
    lit = np.zeros_like(GREY)
    lit[:16, :16] = 0.49
    detectable = pt.compare(eight_bit(lit), lit).detectable
    whole = pt.compare(eight_bit(GREY), GREY).detectable
    assert [detectable[name] for name in ("tile", "pixel")] == pytest.approx([whole["tile"], whole["pixel"]])


def test_the_detectable_bias_is_detected_nine_times_in_ten():
    detectable = pt.compare(noisy(GREY, 0.1, 0), GREY, tolerance=0).detectable
    z, tile_z = (stats.norm.isf(0.01 / 3 / tests / 2) + stats.norm.ppf(0.9) for tests in (3, 3 * (16 + 4)))
    assert detectable["mean"] == pytest.approx(z * 0.049 / 64 / 0.5, rel=0.02)
    assert detectable["tile"] == pytest.approx(tile_z * 0.049 / 16 / 0.5, rel=0.03)
    assert detectable["pixel"] > 4 * 0.1
    biased = GREY + 0.5 * detectable["mean"]
    caught = sum(verdict(noisy(GREY, 0.1, seed), biased, tolerance=0) == "fail" for seed in range(100))
    assert caught >= stats.binom.ppf(1e-3, 100, 0.9)


def test_too_much_noise_is_inconclusive_until_the_samples_asked_for_are_taken():
    grey = GREY[:16, :16]

    def at(spp):
        return noisy(grey, 1 / np.sqrt(spp), 1, spp=spp)

    result = pt.compare(at(16), grey)
    assert (result.verdict, bool(result), result.causes) == ("inconclusive", False, [])
    assert verdict(at(int(1.05 * result.samples_needed)), grey) == "pass"
    assert verdict(at(int(0.95 * result.samples_needed)), grey) == "inconclusive"


def test_unknown_noise_never_passes_unless_the_images_are_the_same():
    single = image(TRUTH, stderr=np.inf, spp=1, replicates=1)
    result = pt.compare(single, TRUTH * 1.001, tolerance=0)
    assert (result.verdict, result.detectable["mean"]) == ("inconclusive", np.inf)
    assert result.to_dict()["detectable"]["mean"] is None
    assert pt.compare(single, single)
    stderr = np.zeros_like(TRUTH)
    stderr[3, 4] = np.nan
    assert verdict(image(TRUTH, stderr=stderr), TRUTH * 1.001) == "inconclusive"
    assert verdict(image(TRUTH, stderr=stderr), TRUTH * 1.1) == "fail"


def test_a_sliver_that_every_sample_missed_is_not_a_failure():
    truth = np.zeros((32, 32, 3), np.float32)
    truth[:, :10] = 10
    sampled = image(truth.copy(), stderr=0, spp=64)
    truth[:, 10] = 0.01  # a thousandth of the pixel
    assert verdict(sampled, truth, tolerance=0) == "pass"
    truth[:, 10] = 5
    assert verdict(sampled, truth, tolerance=0) == "fail"


@pytest.mark.parametrize("tonemap", ["none", "reinhard", "aces", "pbr-neutral"])
def test_a_display_referred_frame_is_judged_after_the_tone_map(tonemap):
    frame = eight_bit(TRUTH, 1.5, tonemap)
    brighter = frame + (frame < 255).astype(np.uint8)
    for order in 1, -1:
        assert verdict(*(TRUTH, frame)[::order], tolerance=0, exposure=1.5, tonemap=tonemap) == "pass"
        assert verdict(*(TRUTH, brighter)[::order], tolerance=0, exposure=1.5, tonemap=tonemap) == "fail"
        assert verdict(*(TRUTH, frame)[::order], tonemap=tonemap) == "fail"


@pytest.mark.parametrize(("exposure", "tonemap"), [(4, "reinhard"), (1.5, "none"), (-3, "aces")])
def test_noise_goes_through_the_tone_map(exposure, tonemap):
    truth = picture(96, 128)
    frame = np.rint(65535 * to_display(truth, exposure, tonemap)).astype(np.uint16)
    options = {"tolerance": 0, "exposure": exposure, "tonemap": tonemap}
    assert verdict(noisy(truth, 0.2, 0), frame, **options) == "pass"
    assert verdict(noisy(truth * 1.12, 0.2, 0), frame, **options) == "fail"


def test_clipping_is_not_taken_for_agreement():
    assert verdict(100 * TRUTH, eight_bit(300 * TRUTH)) == "inconclusive"
    assert "clipped in both" in str(pt.compare(3 * TRUTH, eight_bit(3 * TRUTH)))
    assert verdict(2 * GREY / 0.98, eight_bit(2 * GREY / 0.98)) == "pass"  # a white furnace


def test_half_and_rgbe_are_allowed_their_rounding_and_no_more(tmp_path):
    OpenImageIO.ImageBuf(TRUTH).write(str(tmp_path / "a.hdr"))
    for stored, step in (TRUTH.astype(np.float16), 2**-10), (tmp_path / "a.hdr", 2**-6):
        assert verdict(TRUTH, stored, tolerance=0, outliers=0) == "pass"
        assert verdict(TRUTH * (1 + step), stored, tolerance=0) == "fail"
    assert verdict(TRUTH, TRUTH.astype(np.float16).astype(np.float32), tolerance=0) == "fail"


def test_a_transparent_png_matches_its_source_and_alpha_is_judged(tmp_path):
    alpha = np.linspace(-0.2, 1.2, 64).clip(0, 1) * np.ones((48, 1))
    source = image(TRUTH * alpha[:, :, None], alpha)
    source.save(tmp_path / "a.png", exposure=1, tonemap="aces")
    assert pt.compare(source, tmp_path / "a.png", tolerance=0, outliers=0, exposure=1, tonemap="aces")
    assert "in alpha" in reasons(pt.compare(source, image(source.rgb, alpha**2)))
    assert "alpha is not judged" in str(pt.compare(source, source.rgb))


def _shot(backdrop=None, seed=None):
    """A bright disc with a soft edge, and a coloured shadow that is caught beside it. Only the shadow has noise."""
    y, x = np.mgrid[:48, :64]
    cover = (15 - np.hypot(x - 20, y - 22)).clip(0, 1)[..., None]
    shadow = np.where((x > 36)[..., None], (0.3, 0.7, 0.5), 1)
    caught = image(shadow) if seed is None else noisy(shadow, 0.05, seed)
    error = 0 * shadow if seed is None else caught.stderr * (shadow < 1)
    shadow = np.where(shadow < 1, caught.rgb, 1)
    through = (1 - cover) * shadow
    layers = {"transmittance": through, "shadow_catcher": shadow}
    if backdrop is None:
        shot = image(3 * TRUTH * cover, 1 - through.mean(axis=2), 0, layers, replicates=16)
        return replace(shot, stderr_of={"shadow_catcher": error})
    layers["backdrop"] = backdrop
    return image(3 * TRUTH * cover + through * backdrop, 1, error * backdrop, layers, replicates=16)


@pytest.mark.parametrize("backdrop", [TRUTH[::-1], None], ids=["backdrop", "transparent"])
@pytest.mark.parametrize("look", [{"exposure": -3}, {"tonemap": "agx", "exposure": 1}, {"view": "aces"}])
def test_a_shots_picture_matches_its_source(tmp_path, backdrop, look):
    shot, path = _shot(backdrop), tmp_path / "a.png"
    shot.save(path, **look)
    for order in 1, -1:
        assert pt.compare(*(shot, path)[::order], tolerance=0, outliers=0, **look)
    assert pt.compare(_shot(backdrop, seed=0), path, **look).verdict != "fail"
    assert not pt.compare(shot, path, diagnosis=False, **look | {"exposure": look.get("exposure", 0) + 0.2})


def test_a_backdrop_may_be_tone_mapped_or_not_and_hides_no_cause(tmp_path):
    shot = _shot(TRUTH[::-1])
    assert pt.compare(shot, eight_bit(shot.rgb, 1, "aces"), tolerance=0, exposure=1, tonemap="aces")
    shot.save(tmp_path / "a.png", tonemap="aces")
    assert "leave its backdrop as it is" in str(pt.compare(shot, tmp_path / "a.png", tonemap="aces"))
    assert kinds(pt.compare(shot, tmp_path / "a.png")) == ["tonemap"]
    assert not pt.compare(_shot(0.9 * TRUTH[::-1]), tmp_path / "a.png", tonemap="aces")


def test_a_mask_hides_errors_and_broken_pixels(tmp_path):
    candidate, mask = TRUTH.copy(), np.ones((48, 64), bool)
    candidate[:20, :20], candidate[0, 0], mask[:20, :20] = 5, np.nan, False
    image(np.dstack([mask] * 3)).save(tmp_path / "mask.png")
    for given in mask, mask.astype(np.uint8), tmp_path / "mask.png":
        assert pt.compare(candidate, TRUTH, mask=given)
        assert pt.compare(TRUTH, candidate, mask=given).metrics["flip"] == 0
    assert not pt.compare(TRUTH, candidate, mask=np.roll(mask, 5, 0))


@pytest.mark.parametrize("layer", ["object_id", "depth", None])
def test_an_aliased_frame_is_judged_on_its_shading(layer):
    y, x = (np.mgrid[:320, :320] + 0.5) / 5
    inside = np.hypot(x - 30, y - 33) < 20
    centres = inside[2::5, 2::5]
    smooth, aliased = (
        0.1 + cover[:, :, None] * GREY for cover in (inside.reshape(64, 5, 64, 5).mean((1, 3)), centres)
    )
    layers = {
        "object_id": centres.astype(np.uint32),
        "depth": np.where(centres, 0.5, 1 / (0.02 + y[2::5, 2::5] / 64)),
    }
    reference = image(smooth, aovs={layer: layers[layer]} if layer else {})
    assert "--no-silhouettes" in str(pt.compare(reference, aliased))
    result = pt.compare(reference, aliased, silhouettes=False, outliers=0)
    assert result
    assert (layer or "contrast") in result.notes[0]
    assert result.to_dict()["pixels"] > 0.88 * 64**2  # a ring three pixels wide, and none of the steep floor
    assert verdict(reference, aliased * np.where(centres, 1.05, 1)[:, :, None], silhouettes=False) == "fail"


def test_pixels_that_are_not_finite():
    broken = TRUTH.copy()
    broken[7, 9, 1], broken[20, 3] = np.nan, np.inf
    result = pt.compare(TRUTH, broken)
    assert (result.verdict, kinds(result), result.metrics["rmse"]) == ("fail", ["non-finite"], 0)
    assert "2 of 3,072 pixels are not finite (NaN or infinite), the first at x=9, y=7" in str(result)
    assert kinds(pt.compare(eight_bit(TRUTH), broken * 2)) == ["non-finite", "gain"]
    assert pt.compare(TRUTH, TRUTH * np.nan).to_dict()["metrics"]["rmse"] is None
    with pytest.raises(pt.InputError, match=r"reference: 2 of .* not finite"):
        pt.compare(broken, TRUTH)


@pytest.mark.parametrize(
    ("header", "note"),
    [
        ({"max_bounces": 0}, "biased: its paths end after max_bounces=0"),
        ({"shadows": False}, "biased: its light is unshadowed"),
        ({"missing_paths": True}, "biased: some of the scene's light paths"),
        ({"non_finite_samples": 3}, "biased: 3 samples"),
        ({"seed": 4, "first_sample": 15}, "correlated"),
        (
            {"seed": 4, "first_sample": 16, "max_bounces": None, "shadows": True, "non_finite_samples": 0},
            None,
        ),
    ],
)
def test_what_the_header_admits_is_passed_on(header, note):
    notes = pt.compare(image(TRUTH, stderr=0, spp=16, **header), image(TRUTH, stderr=0, spp=16, seed=4)).notes
    assert [note in text for text in notes] == [True] if note else notes == []


@pytest.mark.parametrize(
    ("candidate", "options", "message"),
    [
        (TRUTH[:, :50], {}, "sizes differ: reference is 64x48, and candidate is 50x48"),
        ("gone.png", {}, "gone.png: no such file"),
        ([[1], [2, 3]], {}, "candidate: should be an Image"),
        (None, {}, "candidate: should hold floats"),
        (TRUTH, {"tolerance": -1}, "tolerance: should be greater"),
        (TRUTH, {"outliers": float("nan")}, "outliers: should be a finite"),
        (TRUTH, {"tonemap": "acse"}, "did you mean 'aces'"),
        (TRUTH, {"mask": np.zeros((48, 64))}, "nothing is left"),
        (TRUTH, {"mask": np.ones((4, 4))}, "the mask is 4x4"),
        (TRUTH, {"layer": "beauty"}, "only an EXR file has layers"),
    ],
)
def test_bad_input(candidate, options, message):
    with pytest.raises(pt.InputError, match=message):
        pt.compare(TRUTH, candidate, **options)


def test_four_replicates_find_wrong_pixels_as_sixteen_do():
    """Errors of both signs leave the tiles' means alone. With a pixel's own 3 degrees of freedom they would pass."""
    truth = image(np.full((64, 64, 3), 0.5))
    wrong = truth.rgb.copy()
    wrong[::4, ::8] *= 1.12
    wrong[::4, 4::8] *= 0.88
    for replicates in 4, 16:
        result = pt.compare(noisy(truth.rgb, 0.01, 0, replicates), image(wrong), tolerance=0)
        assert "pixels differ" in str(result)
