"""Each image keeps its own count of replicates."""

import shutil
from pathlib import Path

import numpy as np
import OpenImageIO
import pytest

import pathtracer as pt
from tests.support.scenes import same

pytestmark = pytest.mark.usefixtures("device")
RELEASED = Path(__file__).parents[1] / "released" / "cea8022"
VIEW = {"size": (12, 12), "max_bounces": 1}


@pytest.fixture(scope="module")
def box(device):
    with pt.Renderer("cornell-box") as renderer:
        yield renderer


def test_fewer_replicates_have_less_noise(box):
    def spread(replicates):
        images = [
            box.render(**VIEW, spp=64, seed=seed, replicates=replicates, pilot=False).rgb
            for seed in range(16)
        ]
        return np.var(images, axis=0).sum()

    assert 2 * spread(1) < spread(16)


def test_one_replicate_has_an_unknown_error(box):
    first, second = (box.render(**VIEW, spp=32, seed=seed, replicates=1) for seed in (0, 1))
    assert np.isinf(first.stderr).all()
    assert first.unsure.all()
    assert (first.metadata["replicates"], first.metadata["relative_error"]) == (1, None)
    result = pt.compare(first, second)
    assert result.verdict == "inconclusive"
    assert "one replicate" in str(result)
    with pytest.raises(pt.InputError, match="one replicate"):
        box.render(**VIEW, target_error=0.1, replicates=1)


@pytest.mark.parametrize("replicates", [0, 65, 2.5])
def test_counts_that_are_refused(box, replicates):
    with pytest.raises(pt.InputError, match="replicates"):
        box.render(replicates=replicates)


@pytest.mark.parametrize(("replicates", "first"), [(1, 21), (3, 2), (3, 50), (16, 7), (64, 100)])
def test_resuming_keeps_the_count_and_the_pixels(box, tmp_path, replicates, first):
    path = tmp_path / "out.exr"
    assert box.render(**VIEW, spp=first, replicates=replicates, checkpoint=path).metadata[
        "replicates"
    ] == min(first, replicates)
    with pytest.raises(pt.InputError, match=f"has {replicates} replicates, not 5"):
        box.render(**VIEW, spp=130, replicates=5, resume=path)
    assert same(box.render(**VIEW, spp=130, resume=path), box.render(**VIEW, spp=130, replicates=replicates))


def test_a_checkpoint_grows_with_them(box, tmp_path):
    def channels(replicates):
        box.render(**VIEW, spp=256, replicates=replicates, checkpoint=tmp_path / "out.exr")
        return OpenImageIO.ImageBuf(str(tmp_path / "out.exr")).nchannels

    assert (channels(None), channels(16)) == (31, 67)


def test_a_merged_image_claims_the_least_of_them(box):
    images = [box.render(**VIEW, spp=32, seed=count, replicates=count) for count in (16, 3, 8)]
    assert pt.merge(images).metadata["replicates"] == 3
    assert pt.merge(images[::2]).metadata["replicates"] == 8


def test_ranges_of_one_seed_with_different_counts_share_no_samples(box):
    """Each is the second point of the first replicate."""
    first, second = (
        box.render(**VIEW, spp=1, first_sample=count, replicates=count, pilot=False) for count in (4, 16)
    )
    assert (first.rgb != second.rgb)[first.rgb > 0].mean() > 0.9


def test_a_released_checkpoint_goes_on_with_its_16(tmp_path):
    path = Path(shutil.copy(RELEASED / "checkpoint.exr", tmp_path))
    old = pt.read_image(path)
    view = {key: old.metadata[key] for key in ("size", "seed")}
    with pytest.warns(pt.PathtracerWarning, match="version"):
        resumed = pt.render(RELEASED / "scene.toml", **view, spp=512, checkpoint=path, resume=True)
    assert (resumed.metadata["spp"], resumed.metadata["replicates"]) == (512, 16)
    fresh = pt.render(RELEASED / "scene.toml", **view | {"seed": 99}, spp=512)
    assert pt.compare(fresh, resumed, tolerance=0).verdict == "pass"
    assert pt.merge([old, fresh]).metadata["replicates"] == 4
