"""The coverage of Cryptomatte's ids adds up to alpha, and each id has the share that it has in the picture."""

from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.film.cryptomatte import Coverage, name_hash
from pathtracer.rendering import cryptomatte
from tests.support.command import run
from tests.support.scenes import BOX, QUAD, glow, place

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.exact_kernels]
CASE = Path(__file__).parents[1] / "cases" / "cryptomatte-alpha"
CAMERA = pt.Camera((0, 0, 5))
OPTIONS = {"size": (16, 16), "aovs": ["cryptomatte"], "transparent": True}
# Each card glows in one channel with a radiance of 1, so that channel of the picture is its true matte.
RED = place(QUAD, glow((1, 0, 0), opacity=0.5), scale=2, rotate=(0, 0, 20), translate=(0, 0, 1)).replace(
    name="red"
)
GREEN = place(QUAD, glow((0, 1, 0)), scale=2, rotate=(0, 0, 50), translate=(0.8, 0, 0)).replace(name="green")
HOLDOUT = place(QUAD, glow(1), rotate=(0, 0, 10), translate=(0.3, 0.6, 2)).replace(
    name="holdout", holdout=True
)
CARDS = pt.Scene([RED, GREEN, HOLDOUT], cameras=[CAMERA], environment=0)


def coverage(image, name=None, layer="CryptoObject"):
    ranks = np.dstack([image.aovs[f"{layer}{index:02}"] for index in range(3)])
    ids, shares = ranks[..., ::2].view(np.uint32), ranks[..., 1::2]
    assert (np.diff(shares) <= 0).all() and ((ids == 0) == (shares == 0)).all()
    return (shares * (name is None or ids == name_hash(name))).sum(axis=2)


def assert_adds_up(image):
    for layer in "CryptoObject", "CryptoMaterial":
        assert coverage(image, layer=layer) == pytest.approx(image.alpha, abs=2e-5)


def assert_mattes_are_the_picture(image):
    assert ((image.rgb[..., :2] > 0.01) & (image.rgb[..., :2] < 0.99)).any(axis=(0, 1)).all()
    for channel, name in enumerate(["red", "green"]):
        assert coverage(image, name) == pytest.approx(image.rgb[..., channel], abs=2e-5)
    assert not coverage(image, "holdout").any()


@pytest.mark.parametrize(("name", "most"), [("card", 0.5), ("holdout", 0)])
@pytest.mark.parametrize(("mark", "line_end"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_a_veil_and_a_holdout(capfd, tmp_path, name, most, mark, line_end):
    scene, out = tmp_path / "scene.toml", tmp_path / "out.exr"
    scene.write_bytes(mark + (CASE / f"{name}.toml").read_bytes().replace(b"\n", line_end))
    words = ["--transparent", "--aov", "cryptomatte", "--spp", 16, "--size", "32x32"]
    assert run(capfd, "render", scene, *words, "-o", out).code == 0
    image = pt.read_image(out)
    assert np.array_equal(coverage(image), image.alpha)
    assert image.alpha[12:20, 12:20].mean() == pytest.approx(most, abs=5 * 0.5 / 32)  # 1,024 samples at least


@pytest.mark.parametrize(
    "options",
    [
        {"spp": 1},
        {"spp": 37, "replicates": 3, "first_sample": 5, "seed": 7},
        {"spp": 300, "filter": "blackman-harris"},
        {"sampler": "independent", "pilot": False, "filter": "gaussian", "crop": (3, 2, 11, 12)},
        {"camera": CAMERA.replace(lens_radius=0.3, focus_distance=2), "filter": "center"},
        {"transparent": False},
    ],
    ids=str,
)
def test_each_matte_is_its_share_of_the_picture(options):
    assert_mattes_are_the_picture(pt.render(CARDS, **OPTIONS | {"spp": 20} | options))


def test_with_motion():
    moving = CARDS.replace(objects=[RED.replace(motion=pt.Motion(velocity=(1, 0, 0))), GREEN, HOLDOUT])
    assert_mattes_are_the_picture(pt.render(moving, spp=20, shutter=1, **OPTIONS))


def test_resumed_and_merged(tmp_path):
    pt.render(CARDS, spp=6, checkpoint=tmp_path / "state.exr", **OPTIONS)
    resumed = pt.render(CARDS, spp=21, resume=tmp_path / "state.exr", **OPTIONS)
    assert_mattes_are_the_picture(resumed)
    assert_mattes_are_the_picture(pt.merge([resumed, pt.render(CARDS, spp=8, seed=1, **OPTIONS)]))


def test_merged_with_an_image_that_has_no_mattes():
    plain = pt.render(CARDS, spp=8, seed=1, **OPTIONS | {"aovs": []})
    assert_adds_up(pt.merge([plain, pt.render(CARDS, spp=64, **OPTIONS)]))


def test_with_more_or_fewer_samples_than_the_mattes_follow(monkeypatch):
    stopped = pt.render(CARDS, target_error=0.5, **OPTIONS)
    assert stopped.metadata["spp"] < 256
    assert_adds_up(stopped)
    monkeypatch.setattr(cryptomatte, "_MOST_SAMPLES", 4)
    assert_adds_up(pt.render(CARDS, spp=256, **OPTIONS))


def test_a_catcher_has_its_shadow_and_glass_its_reflection():
    catcher = place(QUAD, pt.Lambert(0.5), scale=9, translate=(0, 0, -0.5)).replace(
        shadow_catcher=True, name="floor"
    )
    glass = place(BOX, pt.Glass(), translate=(-0.5, 0, 1), scale=(1, 1, 0.1)).replace(name="glass")
    # An even glow would be a lamp, which casts no shadow on a catcher.
    green = GREEN.replace(material=glow(pt.Texture(np.tile(np.float32([0, 1, 0]), (2, 2, 1)))))
    scene = pt.Scene([green, catcher], cameras=[CAMERA], environment=(1, 0, 0))
    image = pt.render(scene, spp=32, **OPTIONS)
    assert_adds_up(image)
    assert coverage(image, "green") == pytest.approx(image.rgb[..., 1], abs=2e-5)
    assert 0.1 < coverage(image, "floor").max() < 1
    image = pt.render(scene.replace(objects=[glass]), spp=256, transparent_glass=True, **OPTIONS)
    assert_adds_up(image)
    assert 0.04 < coverage(image, "glass")[8, 5] < 0.12  # Two faces reflect 7.7%.


@pytest.mark.parametrize("msaa", [1, 4])
def test_the_rasterizer(msaa):
    faint = RED.replace(material=glow((1, 0, 0), opacity=0.25))
    image = pt.rasterize(CARDS.replace(objects=[faint, GREEN, HOLDOUT]), msaa=msaa, shadows=False, **OPTIONS)
    assert_adds_up(image)
    assert coverage(image, "red")[9, 5] == pytest.approx(0.25)
    assert not coverage(image, "holdout").any()


def test_the_ids_that_are_kept_share_what_the_others_cover():
    shares = np.arange(1, 9) / 40
    ranks = Coverage(np.zeros(8, int), np.arange(1, 9, dtype=np.uint32), shares).ranks(range(1))
    assert ranks[0, :, 0].view(np.uint32).tolist() == [8, 7, 6, 5, 4, 3]
    assert ranks[0, :, 1] == pytest.approx(shares[:1:-1] * 36 / 33)
