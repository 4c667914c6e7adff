"""Sums, tone maps, and the files that an image is saved to."""

import errno
from pathlib import Path

import numpy as np
import OpenImageIO
import PIL.Image
import pytest

import pathtracer as pt
from pathtracer.film.channels import Channels
from pathtracer.film.sums import BLOCK_DEPTH, Sums
from pathtracer.film.tonemap import TONEMAPS, bloomed


def test_a_hundred_million_samples_do_not_drift():
    sums, step = Sums(Channels(), 16, 1, 0, 0), 4000 * 16 * BLOCK_DEPTH
    while sums.end < 10**8:
        sums.add(sums.blocks_until(sums.end + step) + np.float32(0.5 / np.pi * BLOCK_DEPTH), sums.end + step)
    assert sums.mean_and_error()[0] == pytest.approx(np.float32(0.5 / np.pi), rel=1e-9)


@pytest.mark.parametrize(
    ("channels", "rows"),
    [
        (Channels(), [0, 1, 2]),
        (Channels(is_clear=True), [0, 1, 2, 3]),
        (Channels(mattes=True), [0, 1, 2, *range(7, 16)]),
        (Channels(light_layers=True, mattes=True, is_clear=True), list(range(31))),
    ],
)
@pytest.mark.parametrize("replicates", [2, 4, 5, 16])
def test_the_error_is_that_of_the_replicates_means(replicates, channels, rows):
    sums = Sums(channels, replicates, 3, 0, 0)
    blocks = sums.blocks_until(2 * sums.block)
    blocks += np.random.default_rng(0).random(blocks.shape, np.float32)
    sums.add(blocks, 2 * sums.block)
    means = blocks[rows].sum(axis=1, dtype=float) / (2 * BLOCK_DEPTH)
    assert sums.mean_and_error()[1] == pytest.approx(
        means.std(axis=1, ddof=1) / np.sqrt(replicates), rel=1e-5, abs=1e-8
    )


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("reinhard", (0, 1, 3), (0, 0.5, 0.75)),
        ("aces", (1, 1, 1), [1.024488 / 1.654761] * 3),  # both matrices keep grey
        (
            "pbr-neutral",
            (0.84 - 0.04, 0.5, 0.08),
            (0.76, 0.46, 0.04),
        ),  # a colour plus its 4% comes back exactly
        ("pbr-neutral", (0.04, 0.04, 0.04), (0.01, 0.01, 0.01)),
        ("pbr-neutral", (1, 0, 0), (0.88, 0.88 * 0.018 / 1.018, 0.88 * 0.018 / 1.018)),
    ],
)
def test_tone_maps(name, given, expected):
    assert TONEMAPS[name](np.array(given, float)) == pytest.approx(expected, abs=2e-5)


@pytest.fixture
def image():
    rng = np.random.default_rng(0)
    # not contiguous
    rgb, stderr, normal = rng.normal(size=(3, 7, 5, 3)).astype(np.float32).transpose(0, 2, 1, 3)
    stderr[0, 0] = np.inf
    aovs = {"normal": normal, "depth": stderr[..., 0], "object_id": np.full((5, 7), 2**32 - 1, np.uint32)}
    return pt.Image(rgb, np.abs(rgb[..., 0]), stderr, aovs, {"seed": 2**64 - 1, "warnings": ['"naïve"\n\0']})


def test_an_exr_gives_everything_back(image, tmp_path):
    image.save(tmp_path / "ünï.EXR", exposure=3, tonemap="aces")
    back = pt.read_image(tmp_path / "ünï.EXR")
    for name in ("rgb", "alpha", "stderr"):
        assert getattr(back, name).tobytes() == getattr(image, name).tobytes()
    assert {k: (v.dtype, v.tobytes()) for k, v in back.aovs.items()} == {
        k: (v.dtype, v.tobytes()) for k, v in image.aovs.items()
    }
    assert back.metadata == image.metadata | {"format_version": 1}


def test_another_library_reads_the_same_channels(image, tmp_path):
    image.save(tmp_path / "a.exr")
    other = OpenImageIO.ImageBuf(str(tmp_path / "a.exr"))
    names = "R G B A Z object_id stderr.R stderr.G stderr.B normal.X normal.Y normal.Z".split()
    assert sorted(other.spec().channelnames) == sorted(names)
    assert np.array_equal(other.get_pixels()[..., :3], image.rgb)


def test_a_png_is_exposed_and_srgb(tmp_path):
    rgb = np.array([[[0.215861, -1, 9], [0.001, 0, 1]]], np.float32)
    pt.Image(rgb / 4, np.ones((1, 2), np.float32)).save(tmp_path / "a.png", exposure=2)
    assert np.array(PIL.Image.open(tmp_path / "a.png")).tolist() == [[[128, 0, 255], [3, 0, 255]]]


def test_bloom_spreads_a_share_of_the_light_and_adds_none(tmp_path):
    rgb = np.zeros((257, 301, 3), np.float32)
    rgb[128, 150] = 100
    spread = bloomed(rgb, 0.25)[..., 0]
    variance = (spread.sum(axis=1) * (np.arange(257) - 128) ** 2).sum() / 100
    assert (spread.sum(), variance) == pytest.approx(
        (100, 0.25 * np.mean((257 * 2.0 ** np.arange(-9, -3)) ** 2))
    )
    assert spread.min() > -1e-12
    pt.Image(rgb, np.ones((257, 301))).save(tmp_path / "a.png", bloom=0.25)
    assert 0 < np.array(PIL.Image.open(tmp_path / "a.png"))[128, 156, 0] < 255


def test_a_full_disk_leaves_the_old_file(image, tmp_path, monkeypatch):
    (tmp_path / "a.exr").write_text("old")

    def fill_up(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(pt.InputError, match=r"a\.exr: No space left"):
        image.save(tmp_path / "a.exr")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.exr": "old"}


def test_denoising_leaves_no_speckle_where_alpha_is_noisy(device, oidn, tmp_path):
    veil = pt.Object(pt.shapes.quad(), pt.Unlit(0.2, opacity=0.5))
    scene = pt.Scene(
        [veil], environment=0, cameras=[pt.Camera((0, 0, 1), projection="orthographic", height=1.5)]
    )
    pt.render(scene, size=(48, 48), spp=8, sampler="independent", transparent=True, denoise=True).save(
        tmp_path / "a.png"
    )
    picture = pt.read_image(tmp_path / "a.png")
    within = np.s_[10:38, 10:38]
    assert picture.rgb[within][..., 0] / picture.alpha[within] == pytest.approx(0.2, rel=0.15)
    assert picture.alpha[:5].max() == 0
