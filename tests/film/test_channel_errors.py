"""Alpha and the light layers have standard errors, which go wherever that of the colour goes."""

from dataclasses import replace

import numpy as np
import OpenEXR
import pytest
from scipy import stats

import pathtracer as pt
from pathtracer.options.aovs import LIGHT_AOVS
from tests.support.scenes import FALSE_ALARM, QUAD, place, same, wall

NAMES = ("alpha", *LIGHT_AOVS)
VIEW = {"size": (8, 8), "transparent": True, "aovs": ["emission"], "pilot": False}


@pytest.fixture(scope="module")
def render(device):
    """Every pixel shows the same point of a glowing, glossy gauze. A panel behind the camera hides part of its sky."""
    gauze = pt.CookTorrance(0.5, metallic=0, roughness=0.8, emission=0.3, opacity=0.37)
    panel = place(QUAD, pt.Lambert(0.8, emission=0.5), translate=(0, 0, 2), rotate=(180, 0, 0), scale=4)
    with pt.Renderer(wall(gauze, environment=1, others=[panel])) as renderer:
        yield lambda **options: renderer.render(**VIEW | options)


def errors(image):
    return {name: (values.shape, values.tobytes()) for name, values in image.stderr_of.items()}


def channels(path):
    return OpenEXR.File(str(path), separate_channels=True).channels()


def copy_without(source, target, names):
    file = OpenEXR.File(str(source), separate_channels=True)
    for name in names:
        del file.channels()[name]
    file.write(str(target))
    return target


@pytest.mark.parametrize("merged", [False, True])
def test_each_error_is_the_spread_between_seeds(render, merged):
    """A pixel's mean squared error and its variance between seeds estimate the same value, each without bias.

    Pixels are independent and alike, so Student's t bounds the mean difference. That bound is itself under 15%.
    """
    images = [render(size=(32, 32), spp=40 - 16 * (seed % 2), seed=seed) for seed in range(24)]
    images = list(map(pt.merge, zip(images[::2], images[1::2], strict=True))) if merged else images[::2]
    for name in NAMES:
        values = np.array([image.aovs.get(name, image.alpha) for image in images], float)
        claimed = np.mean([image.stderr_of[name].astype(float) ** 2 for image in images], axis=0)
        difference = (claimed - values.var(axis=0, ddof=1)).reshape(32 * 32, -1)
        limit = stats.t.isf(FALSE_ALARM / 32, 32 * 32 - 1) * stats.sem(difference)
        assert (np.abs(difference.mean(axis=0)) < limit).all(), name
        assert limit.max() < 0.15 * claimed.mean(), name


def test_they_are_saved_and_read_by_name(render, tmp_path):
    image, path = render(spp=12), tmp_path / "a.exr"
    image.save(path)
    back = pt.read_image(path)
    assert (tuple(back.stderr_of), back.aovs.keys()) == (NAMES, set(LIGHT_AOVS))
    assert errors(back) == errors(image)
    assert np.array_equal(channels(path)["stderr.A"].pixels, image.stderr_of["alpha"])
    assert np.array_equal(channels(path)["emission.stderr.G"].pixels, image.stderr_of["emission"][..., 1])
    for name in LIGHT_AOVS:
        assert np.array_equal(pt.read_image(path, layer=name).stderr, image.stderr_of[name])
    assert np.array_equal(pt.read_image(path, layer="stderr.A").rgb[..., 0], image.stderr_of["alpha"])
    assert np.array_equal(pt.read_image(path, layer="stderr").alpha, image.alpha)


def test_a_smoothed_or_denoised_alpha_has_none(render, tmp_path):
    image = render(spp=12)
    assert tuple(image.filtered("box").stderr_of) == LIGHT_AOVS
    image.aovs.update({"denoised": image.rgb, "denoised.A": image.alpha / 2})
    image.save(tmp_path / "a.exr")
    assert tuple(pt.read_image(tmp_path / "a.exr", layer="denoised").stderr_of) == LIGHT_AOVS


def test_an_opaque_alpha_has_none_and_takes_no_room(render, tmp_path):
    image = render(spp=64, transparent=False, checkpoint=tmp_path / "a.exr")
    assert (image.alpha == 1).all() and tuple(image.stderr_of) == LIGHT_AOVS
    spreads = {name[:-3] for name in channels(tmp_path / "a.exr") if name.startswith("state.spread")}
    assert spreads == {f"state.spread.{row:02}" for row in range(19) if row != 3}


@pytest.mark.parametrize("transparent", [False, True])
@pytest.mark.parametrize("first", [1, 23, 64, 70, 150])
def test_resumes_give_the_same_bytes(render, tmp_path, first, transparent):
    render(spp=first, transparent=transparent, checkpoint=tmp_path / "a.exr")
    resumed = render(spp=150, transparent=transparent, resume=tmp_path / "a.exr")
    assert errors(resumed) == errors(render(spp=150, transparent=transparent))


def test_a_crop_has_the_same_bytes(render):
    whole, part = render(spp=70), render(spp=70, crop=(1, 2, 5, 3))
    for name in NAMES:
        assert np.array_equal(part.stderr_of[name], whole.stderr_of[name][2:5, 1:6])


def test_an_image_without_sums_brings_its_errors_to_a_resumed_render(render, tmp_path):
    """Four samples added to 400 change a typical error by about 1%."""
    first = render(spp=400, sampler="independent")
    first.save(tmp_path / "a.exr")
    resumed = render(spp=404, sampler="independent", resume=tmp_path / "a.exr")
    for name in NAMES:
        assert resumed.stderr_of[name].mean() == pytest.approx(first.stderr_of[name].mean(), rel=0.05)


def test_what_a_release_did_not_keep_stays_unknown(render, tmp_path):
    render(spp=70, checkpoint=tmp_path / "a.exr")
    spreads = sorted(name for name in channels(tmp_path / "a.exr") if name.startswith("state.spread"))
    layers = [name for name in channels(tmp_path / "a.exr") if ".stderr." in name or name == "stderr.A"]
    released = copy_without(tmp_path / "a.exr", tmp_path / "old.exr", [*spreads[3 * 4 :], *layers])
    old = pt.read_image(released)
    assert old.stderr_of == {}
    images = [render(spp=spp, checkpoint=released, resume=True) for spp in (70, 100, 200)]
    assert same(*(replace(image, stderr_of={}) for image in (images[-1], render(spp=200))))
    new = render(spp=8, seed=1)
    for image in *images, pt.merge([old, new]), pt.merge([new, old]):
        assert image.stderr_of.keys() == set(NAMES) and np.isfinite(image.stderr).all()
        assert all(np.isposinf(values).all() for values in image.stderr_of.values())
    with pytest.raises(pt.InputError, match="channels are missing"):
        render(resume=copy_without(tmp_path / "a.exr", tmp_path / "damaged.exr", spreads[-1:]))


def test_a_released_checkpoint_within_its_first_block_has_all_the_replicates_sums(render, tmp_path):
    render(spp=23, checkpoint=tmp_path / "a.exr")
    layers = [name for name in channels(tmp_path / "a.exr") if ".stderr." in name or name == "stderr.A"]
    released = copy_without(tmp_path / "a.exr", tmp_path / "old.exr", layers)
    for spp in 23, 100:
        assert errors(render(spp=spp, resume=released)) == errors(render(spp=spp))


def test_an_unknown_error_of_the_colour_stays_unknown_too(render, tmp_path):
    """A single sample has no known error, and so neither has a merge with it."""
    pt.merge([render(spp=1), render(spp=99, first_sample=1)]).save(tmp_path / "a.exr")
    assert np.isposinf(render(spp=104, resume=tmp_path / "a.exr").stderr).all()
    with pytest.raises(pt.InputError, match="could never reach a target"):
        render(target_error=0.1, resume=tmp_path / "a.exr")
    render(spp=1).save(tmp_path / "a.exr")
    assert render(spp=8, resume=tmp_path / "a.exr").stderr == pytest.approx(render(spp=8).stderr, abs=1e-6)


def test_a_preview_keeps_the_error_that_it_had(device, monkeypatch):
    monkeypatch.setattr("pathtracer.rendering.scheduler._QUICK_PASS_SECONDS", 0)
    shown = []
    pt.render("cornell-box", size=(8, 8), spp=16, preview=shown.append)
    assert shown[0].metadata["spp"] == 1 and np.isinf(shown[0].stderr).all()
