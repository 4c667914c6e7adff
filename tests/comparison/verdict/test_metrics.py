import json

import flip_evaluator
import numpy as np
import pytest

import pathtracer as pt
from tests.comparison.images import eight_bit, image, noisy, picture
from tests.conftest import missing

TRUTH = picture()
ROUGH = noisy(TRUTH, 0.1, 0).rgb


def test_closed_forms():
    metrics = pt.compare(np.full((12, 12), 0.3), np.full((12, 12), 0.4)).metrics
    shown = [1.055 * value ** (1 / 2.4) - 0.055 for value in (0.3, 0.4)]
    assert metrics["bias"] == pytest.approx(0.1 / 0.31)
    assert metrics["rmse"] == pytest.approx(0.1)
    assert metrics["relative_mse"] == pytest.approx(0.01 / (0.09 + 0.01))
    assert metrics["psnr"] == pytest.approx(-20 * np.log10(shown[1] - shown[0]))


def test_psnr_and_ssim_match_scikit_image():
    try:
        from skimage import metrics as oracle
    except ImportError:
        missing("scikit-image is not installed")
    frames = eight_bit(TRUTH), eight_bit(ROUGH)
    metrics = pt.compare(*frames).metrics
    ssim = oracle.structural_similarity(
        *frames, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert metrics["ssim"] == pytest.approx(ssim, abs=1e-6)
    assert metrics["psnr"] == pytest.approx(oracle.peak_signal_noise_ratio(*frames), abs=1e-4)


def test_flip_is_given_what_its_own_interface_expects():
    assert pt.compare(TRUTH, ROUGH).metrics["flip"] == pytest.approx(
        flip_evaluator.evaluate(TRUTH, ROUGH, "HDR")[1], rel=1e-4
    )
    frames = eight_bit(TRUTH), eight_bit(ROUGH)
    expected = flip_evaluator.evaluate(*(np.float32(frame / 255) for frame in frames), "LDR")[1]
    assert pt.compare(*frames).metrics["flip"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (2, 19)])
@pytest.mark.parametrize("value", [0, 1e-30, -1, 3e38])
def test_extreme_references_give_finite_metrics(shape, value):
    result = pt.compare(np.full(shape, value, np.float32), np.full(shape, 0.5, np.float32))
    assert result.verdict == "fail"
    assert np.isfinite(list(result.metrics.values())).all()
    assert result.metrics["flip"] > 0.1


def test_the_same_image_is_strictly_valid_json():
    result = pt.compare(TRUTH, TRUTH)
    assert result.metrics == {
        "bias": 0,
        "rmse": 0,
        "relative_mse": 0,
        "psnr": np.inf,
        "ssim": pytest.approx(1),
        "flip": 0,
    }
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["metrics"]["psnr"] is None


def test_by_object_and_by_material():
    ids = np.repeat(np.uint32([0, 7, 8, 4_000_000_000]), 8) * np.ones((16, 1), np.uint32)
    names = {
        "object_names": {"7": "cup", "8": "plate"},
        "object_materials": {"7": "china", "8": "china", "4000000000": "oak"},
    }
    reference = image(np.full((16, 32, 3), 0.49), aovs={"object_id": ids}, **names)
    candidate = reference.rgb + np.select([ids == 7, ids == 8], [0.1, -0.05])[:, :, None]
    figures = pt.compare(reference, candidate).to_dict()
    objects = [
        (row["name"], row["pixels"], round(row["share"], 4), round(row["bias"], 4))
        for row in figures["objects"]
    ]
    assert objects == [
        ("cup", 128, 0.8, 0.2),
        ("plate", 128, 0.2, -0.1),
        ("(background)", 128, 0, 0),
        ("object 4000000000", 128, 0, 0),
    ]
    china = figures["materials"][0]
    assert (china["name"], china["pixels"], china["share"]) == ("china", 256, pytest.approx(1))
    assert china["rmse"] == pytest.approx(np.sqrt((0.1**2 + 0.05**2) / 2), rel=1e-5)
    bare = pt.compare(candidate, image(reference.rgb, aovs={"object_id": ids})).to_dict()
    assert (len(bare["objects"]), bare["materials"]) == (4, [])
