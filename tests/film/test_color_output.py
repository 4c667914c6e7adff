import json

import numpy as np
import OpenEXR
import pytest
from PIL import Image

import pathtracer as pt
from tests.support.command import run
from tests.support.ocio import PLATES_TO_AP0, WORKING, converted, use_config, viewed

SHOT = {"size": (16, 16), "max_bounces": 1}
FLAGS = ["--size", "16x16", "--max-bounces", 1]
RADIANCE = np.exp(np.random.default_rng(0).uniform(-5, 2, (8, 8, 3))).astype(np.float32)
OPAQUE = np.ones((8, 8), np.float32)


@pytest.fixture(scope="module")
def box(device):
    with pt.Renderer("cornell-box") as renderer:
        yield lambda **options: renderer.render(**SHOT | options)


def stored(path, layer="", letters="RGB"):
    channels = OpenEXR.File(str(path), separate_channels=True).channels()
    return np.dstack([channels[f"{layer}.{letter}".lstrip(".")].pixels for letter in letters])


def header_of(path):
    return OpenEXR.File(str(path), header_only=True).header()


def codes(path):
    with Image.open(path) as picture:
        return np.asarray(picture).astype(float)


@pytest.mark.parametrize(
    ("name", "interop_id", "red"),
    [
        ("acescg", "lin_ap1_scene", (0.713, 0.293)),
        ("ACES2065-1", "lin_ap0_scene", (0.7347, 0.2653)),
        ("lin_rec709", "lin_rec709_scene", (0.64, 0.33)),
        ("lin_ciexyzd65_scene", "lin_ciexyzd65_scene", (1, 0)),
        ("Linear ARRI Wide Gamut 4", "ocio:lin_awg4_scene", (0.7347, 0.2653)),
    ],
)
def test_an_exr_has_its_colours_in_the_space_and_its_data_as_they_were(tmp_path, name, interop_id, red):
    aovs = dict.fromkeys(("albedo", "emission", "denoised", "normal", "catcher_with_objects"), RADIANCE)
    image = pt.Image(RADIANCE, OPAQUE, RADIANCE / 10, aovs | {"shadow_catcher": np.ones_like(RADIANCE)})
    image.save(path := tmp_path / "a.exr", color_space=name)
    assert header_of(path)["colorInteropID"] == interop_id
    assert header_of(path)["chromaticities"][:2] == pytest.approx(red, abs=5e-3)
    for layer in "", "albedo", "emission", "denoised":
        np.testing.assert_allclose(stored(path, layer), converted(RADIANCE, WORKING, name), atol=1e-4)
    np.testing.assert_array_equal(stored(path, "normal", "XYZ"), RADIANCE)
    np.testing.assert_array_equal(stored(path, "catcher_with_objects"), RADIANCE)
    assert (stored(path, "shadow_catcher") == 1).all()
    back = pt.read_image(path)
    assert (back.aovs.keys(), back.metadata.keys()) == (image.aovs.keys(), {"format_version"})
    np.testing.assert_array_equal(back.stderr, image.stderr)
    for colors in (
        back.rgb,
        back.aovs["albedo"],
        pt.read_image(path, layer="emission").rgb,
        pt.Environment(path).radiance,
    ):
        np.testing.assert_allclose(colors, RADIANCE, atol=2e-5)


def test_a_space_of_the_users_config_is_read_back_without_it(tmp_path, monkeypatch):
    use_config(monkeypatch, tmp_path)
    pt.Image(RADIANCE, OPAQUE).save(path := tmp_path / "a.exr", color_space="plates")
    np.testing.assert_allclose(
        stored(path) @ PLATES_TO_AP0.T, converted(RADIANCE, WORKING, "aces"), atol=2e-4
    )
    with pytest.raises(pt.InputError, match="cannot be described by the chromaticities"):
        pt.Image(RADIANCE, OPAQUE).save(path, color_space="doubled")
    monkeypatch.setenv("OCIO", "gone.ocio")
    np.testing.assert_allclose(pt.read_image(path).rgb, RADIANCE, atol=2e-5)


def test_a_file_that_another_program_has_converted_since_is_read_as_it_now_says(tmp_path):
    pt.Image(RADIANCE, OPAQUE).save(path := tmp_path / "a.exr", color_space="acescg")
    ours = {key: value for key, value in header_of(path).items() if key.startswith("pathtracer.")}
    pixels = converted(RADIANCE, WORKING, "lin_rec2020")
    OpenEXR.File(ours | {"colorInteropID": "lin_rec2020_scene"}, {"RGB": pixels}).write(str(path))
    np.testing.assert_allclose(pt.read_image(path).rgb, RADIANCE, atol=1e-4)


def test_the_error_is_that_of_the_converted_samples(box, tmp_path):
    """With one sample in each replicate, it is the deviation of single samples over the root of their count."""
    singles = [box(spp=1, first_sample=index, replicates=8).rgb for index in range(8)]
    expected = np.std([converted(each, WORKING, "aces") for each in singles], axis=0, ddof=1) / np.sqrt(8)
    box(spp=8, replicates=8, color_space="aces").save(tmp_path / "exact.exr")
    box(spp=8, replicates=8).save(tmp_path / "bound.exr", color_space="aces")
    np.testing.assert_allclose(stored(tmp_path / "exact.exr", "stderr"), expected, 1e-3, 1e-5)
    excess = stored(tmp_path / "bound.exr", "stderr") - expected
    assert excess.min() > -1e-5
    assert (excess > 0.02 * expected + 1e-5).any()


@pytest.mark.parametrize("staging", [[], ["--backdrop", "0.9,0.2,0.1", "--fov", 90]])
def test_a_checkpoint_in_acescg_resumes_to_the_bit(device, capfd, tmp_path, staging):
    def render(name, spp, *more):
        flags = [*FLAGS, *staging, "--aov", "emission", "--spp", spp, "-o", tmp_path / name, *more]
        assert run(capfd, "render", "cornell-box", *flags).code == 0
        return tmp_path / name

    whole = render("whole.exr", 12, "--color-space", "acescg")
    render("parts.exr", 5, "--color-space", "acescg", "--checkpoint")
    for _ in "with more samples", "with none":
        parts = render("parts.exr", 12, "--resume")
        assert header_of(parts)["chromaticities"] == header_of(whole)["chromaticities"]
        for layer in "", "stderr", "direct_diffuse", "direct_diffuse.stderr":
            np.testing.assert_array_equal(stored(parts, layer), stored(whole, layer))
    assert run(capfd, "compare", render("plain.exr", 12), parts, "--tolerance", 0).code == 0


def test_an_edited_checkpoint_is_still_refused(box, tmp_path):
    box(spp=4, color_space="acescg", checkpoint=(path := tmp_path / "a.exr"))
    file = OpenEXR.File(str(path), separate_channels=True)
    file.channels()["G"].pixels[8, 8] *= 1.001
    file.write(str(path))
    with pytest.raises(pt.InputError, match="has been edited"):
        box(spp=8, resume=path)


def test_files_merge_and_resume_whatever_their_spaces(box, capfd, tmp_path):
    a, b, plain, out = (tmp_path / f"{name}.exr" for name in ("a", "b", "plain", "out"))
    box(spp=8, color_space="acescg").save(a)
    box(spp=8, first_sample=8, color_space="acescg").save(b)
    box(spp=8, first_sample=8).save(plain)
    whole = box(spp=16).rgb
    assert run(capfd, "merge", a, b, "-o", out).code == 0
    np.testing.assert_allclose(stored(out), converted(whole, WORKING, "acescg"), 1e-5, 1e-6)
    np.testing.assert_allclose(
        stored(out, "stderr"), np.hypot(stored(a, "stderr"), stored(b, "stderr")) / 2, 1e-5
    )
    assert run(capfd, "merge", a, plain, "-o", out).code == 0
    np.testing.assert_allclose(stored(out), whole, 1e-5, 1e-6)
    np.testing.assert_allclose(box(spp=16, resume=a).rgb, whole, 1e-5, 1e-6)


def test_a_view_gives_the_codes_of_opencolorio(tmp_path):
    alpha = np.where(RADIANCE.max(axis=2) < 0.2, 0.5, 1).astype(np.float32)
    pt.Image(RADIANCE * alpha[..., None], alpha).save(tmp_path / "a.png", view="aces", exposure=1)
    np.testing.assert_allclose(codes(tmp_path / "a.png")[..., :3], viewed(2 * RADIANCE), atol=0.6)
    np.testing.assert_array_equal(codes(tmp_path / "a.png")[..., 3], np.rint(255 * alpha))
    assert (alpha < 1).any()


def test_a_view_leaves_a_white_backdrop_white_and_its_shadow_grey(tmp_path):
    shadow = np.broadcast_to(np.float32([1, 1, 0.2158, 0.2158, 0, 0, 0, 0])[:, None], RADIANCE.shape)
    layers = {"backdrop": np.ones_like(shadow), "transmittance": shadow, "shadow_catcher": shadow}
    pt.Image(np.where(shadow > 0, shadow, RADIANCE), OPAQUE, aovs=layers).save(
        tmp_path / "a.png", view="aces"
    )
    assert codes(tmp_path / "a.png")[0, :4, 0].tolist() == [255, 255, 128, 128]
    np.testing.assert_allclose(codes(tmp_path / "a.png")[:, 4:], viewed(RADIANCE)[:, 4:], atol=0.6)


def test_a_view_of_the_users_config_is_that_of_its_srgb_display(tmp_path, monkeypatch):
    use_config(monkeypatch, tmp_path)
    for view, expected in (
        ("show", 255 * np.sqrt(converted(RADIANCE, WORKING, "aces")).clip(0, 1)),
        ("ACES", viewed(RADIANCE)),
    ):
        pt.Image(RADIANCE, OPAQUE).save(tmp_path / "a.png", view=view)
        np.testing.assert_allclose(codes(tmp_path / "a.png"), expected, atol=0.6)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "a.exr", "--color-space", "acescct"], "not a linear colour space"),
        (["-o", "a.exr", "--color-space", "raw"], "not a linear colour space"),
        (["-o", "a.png", "--color-space", "acescg"], "is for an .exr output"),
        (["-o", "a.png", "--view", "filmic"], "unknown view 'filmic'"),
        (["-o", "a.png", "--view", "lost"], "lost.cube"),
        (["-o", "a.png", "--view", "aces", "--tonemap", "agx"], "not both"),
        (["-o", "a.png", "--env-color-space", "acescg"], "needs --env"),
    ],
)
def test_bad_flags_are_refused_before_the_render(capfd, tmp_path, monkeypatch, flags, cause):
    use_config(monkeypatch, tmp_path)
    monkeypatch.chdir(tmp_path)
    ran = run(capfd, "render", "cornell-box", *flags)
    assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert cause in ran.err


def test_a_batch_has_the_space_and_the_view_and_renders_again_when_they_change(device, capfd, tmp_path):
    def batch(*flags):
        outputs = [part for name in ("#.exr", "#.png", "all.gif") for part in ("-o", tmp_path / name)]
        ran = run(
            capfd, "batch", "cornell-box", *FLAGS, "--spp", 4, "--sweep", "seed=1", *outputs, *flags, "--json"
        )
        return json.loads(ran.out)["frames"][0]["status"]

    both = ["--color-space", "acescg", "--view", "aces"]
    assert [batch(), batch(*both[:2]), batch(*both), batch(*both)] == ["done", "done", "done", "skipped"]
    expected = viewed(converted(stored(tmp_path / "0.exr"), "acescg", WORKING))
    np.testing.assert_allclose(codes(tmp_path / "0.png"), expected, atol=0.6)
    with Image.open(tmp_path / "all.gif") as movie:  # Its palette has room for every pixel.
        np.testing.assert_allclose(np.asarray(movie.convert("RGB")), expected, atol=0.6)


def test_the_rasterizer_has_them_too(device, capfd, tmp_path):
    outputs = [
        "-o",
        tmp_path / "a.exr",
        "-o",
        tmp_path / "a.png",
        "--color-space",
        "acescg",
        "--view",
        "aces",
    ]
    assert run(capfd, "raster", "cornell-box", "--size", "16x16", *outputs).code == 0
    rgb = pt.rasterize("cornell-box", size=(16, 16)).rgb
    np.testing.assert_allclose(stored(tmp_path / "a.exr"), converted(rgb, WORKING, "acescg"), 1e-5, 1e-6)
    np.testing.assert_allclose(codes(tmp_path / "a.png"), viewed(rgb), atol=0.6)
    pair = tmp_path / "a.exr", tmp_path / "a.png"
    assert [run(capfd, "compare", *pair, *flags).code for flags in (["--view", "aces"], [])] == [0, 1]


@pytest.mark.parametrize(
    ("space", "kind"),
    [("acescg", np.float16), ("acescct", np.uint16), ("srgb_displayp3", np.uint8), ("lin_rec709", np.uint8)],
)
def test_compare_converts_a_frame_and_allows_for_its_rounding_there(space, kind):
    truth = (RADIANCE * [1, 0.001, 0.01] / (8 if kind is np.uint8 else 1)).astype(np.float32)

    def verdict(rgb, **named):
        values = converted(rgb, WORKING, space)
        frame = values if kind is np.float16 else np.rint(values * np.iinfo(kind).max)
        return pt.compare(truth, frame.astype(kind), tolerance=0, diagnosis=False, **named).verdict

    assert [verdict(truth, color_space=space), verdict(truth), verdict(0.9 * truth, color_space=space)] == [
        "pass",
        "fail",
        "fail",
    ]
