import numpy as np
import pytest

import pathtracer as pt
from tests.support.command import run

VIEW = {"size": (64, 64), "crop": (16, 24, 24, 24), "max_bounces": 1}


@pytest.fixture(scope="module")
def box(device):
    with pt.Renderer("cornell-box") as renderer:
        yield lambda **options: renderer.render(**VIEW | options)


def test_ranges_join_to_the_whole_which_can_be_resumed(box, capfd, tmp_path):
    for first, spp in (37, 63), (0, 37):
        box(first_sample=first, spp=spp, aovs=["emission", "depth"]).save(tmp_path / f"{first}.exr")
    ran = run(capfd, "merge", tmp_path / "37.exr", tmp_path / "0.exr", "-o", tmp_path / "both.exr", "--json")
    assert (ran.code, ran.json["spp"]) == (0, 100)
    merged, whole = pt.read_image(tmp_path / "both.exr"), box(spp=100, aovs=["emission", "depth"])
    for name in whole.aovs:
        assert merged.aovs[name] == pytest.approx(whole.aovs[name], rel=1e-5)
    more = box(spp=150, aovs=["emission"], resume=tmp_path / "both.exr")
    assert more.rgb == pytest.approx(box(spp=150).rgb, rel=1e-5)


def test_the_error_is_the_spread_between_merges(box):
    """The ratio of two variance estimates, pooled over 576 pixels. Ranges of one seed may only err on the safe side."""

    def claimed_over_true(groups):
        merges = [pt.merge(group) for group in groups]
        return (
            np.mean([m.stderr**2 for m in merges], axis=0).sum()
            / np.var([m.rgb for m in merges], 0, ddof=1).sum()
        )

    seeds = [[box(spp=16, seed=2 * index), box(spp=80, seed=2 * index + 1)] for index in range(12)]
    assert claimed_over_true(seeds) == pytest.approx(1, abs=0.2)
    assert (
        claimed_over_true([[box(spp=32, seed=seed, first_sample=i) for i in (0, 32)] for seed in range(12)])
        > 0.8
    )


def test_each_pixel_of_an_unfinished_render_has_its_own_weight(box):
    first, second = box(spp=4), box(spp=12, seed=1)
    counts = np.full((24, 24), 4, np.uint32)
    counts[12:], first.rgb[12:], first.stderr[12:], first.aovs["samples"] = 0, 0, np.inf, counts
    merged = pt.merge([first, second])
    assert merged.rgb[:12] == pytest.approx((first.rgb + 3 * second.rgb)[:12] / 4, rel=1e-6)
    assert merged.stderr[12:] == pytest.approx(second.stderr[12:], rel=1e-6)
    assert (merged.metadata["spp"], merged.aovs["samples"].max()) == (12, 16)


def test_samples_are_never_counted_twice(box, tmp_path):
    pt.merge([box(spp=8), box(spp=8, seed=1)]).save(tmp_path / "a.exr")
    with pytest.raises(pt.InputError, match=r"samples 6 to 7 of seed 1 are in .*a\.exr too"):
        pt.merge([tmp_path / "a.exr", box(spp=4, seed=1, first_sample=6)])
    with pytest.raises(pt.InputError, match="merged from several"):
        box(resume=tmp_path / "a.exr")
    assert pt.merge([tmp_path / "a.exr", box(spp=4, seed=1, first_sample=8)]).metadata["spp"] == 20


def test_other_pictures_are_refused(box):
    others = {
        "another scene": pt.render("cornell-box", env=1, spp=1, seed=1, **VIEW),
        "has max_bounces 2, not 1": box(spp=1, seed=1, max_bounces=2),
        "has filter": box(spp=1, seed=1, filter="tent"),
        "not a path-traced image": pt.Image(np.ones((24, 24, 3)), np.ones((24, 24))),
    }
    for cause, other in others.items():
        with pytest.raises(pt.InputError, match=cause):
            pt.merge([box(spp=1), other])


def test_a_layer_that_is_dropped_is_named(box):
    with pytest.warns(pt.PathtracerWarning, match="is not in every image"):
        assert pt.merge([box(spp=1, aovs=["emission"]), box(spp=1, seed=1)]).aovs == {}
