"""Frames that depart from the letter of glTF by right are permitted, and those near them are not."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.comparison.engine.conventions.choices import LETTER
from pathtracer.conformance import grade
from pathtracer.conformance.cases.formulas import ggx_albedo
from pathtracer.images.color import srgb_to_linear
from tests.conformance.drawing import CASES, drawn, save

# Each row has a scene, a convention, a profile that has it, and one that lacks it.
CONVENTIONS = [
    ("point-range", "range_window", "squared", "babylon", "khronos"),
    ("point-range", "range_window", "none", None, "three.js"),
    ("spot-ramp", "spot_ramp", "smoothstep", "three.js", "babylon"),
    ("brdf-masking", "multiple_scattering", "turquin", "three.js", "khronos"),
    ("brdf-masking", "visibility", "separable", None, "three.js"),
    ("fresnel-dielectric", "fresnel", "exact", None, "babylon"),
    ("fresnel-metal", "sky_multiple_scattering", "rough-fdez-aguera", "khronos", "three.js"),
    ("furnace-rough-metal", "sky_multiple_scattering", "turquin", "babylon", "gltf"),
]


def following(case, **conventions):
    return drawn(case, case.variants.picture(LETTER | conventions))


def graded(folder, case, rgb, suffix=".exr", **options):
    save(folder, case, rgb, suffix)
    return grade(folder, [case.name], **options).scenes[0]


@pytest.mark.parametrize(("name", "choice", "value", "having", "lacking"), CONVENTIONS)
def test_a_convention_is_permitted_only_by_a_profile_that_has_it(
    tmp_path, name, choice, value, having, lacking
):
    case = CASES[name]
    frame = following(case, **{choice: value})
    for engine in having, None:
        result = graded(tmp_path, case, frame, engine=engine)
        (departure,) = result.conventions
        assert (result.verdict, departure.name, result.causes) == ("permitted", choice, [])
        assert value in departure.values
    for engine in lacking, "gltf":
        result = graded(tmp_path, case, frame, engine=engine)
        assert (result.verdict, {cause.kind for cause in result.causes}) == ("fail", {"convention"})
    assert graded(tmp_path, case, frame * 1.08, engine=having).verdict == "fail"


def test_a_small_convention_is_named_at_a_tolerance_that_sees_it(tmp_path):
    case = CASES["brdf-dielectric"]
    frame = following(case, diffuse_weight="none")
    (departure,) = graded(tmp_path, case, frame, engine="filament", tolerance=0.005).conventions
    assert departure.name == "diffuse_weight"
    assert graded(tmp_path, case, frame, engine="three.js", tolerance=0.005).verdict == "fail"


def test_a_value_between_two_conventions_fails(tmp_path):
    case = CASES["furnace-rough-metal"]
    assert graded(tmp_path, case, np.full((64, 64, 3), 0.5)).verdict == "fail"


def test_conventions_that_the_frame_cannot_tell_apart_are_all_named(tmp_path):
    (departure,) = graded(tmp_path, CASES["furnace-rough-metal"], np.full((64, 64, 3), 0.75)).conventions
    assert set(departure.values) == {"turquin", "fdez-aguera", "rough-fdez-aguera"}


def test_two_conventions_combine(tmp_path):
    case = CASES["brdf-masking"]
    frame = following(case, visibility="fast", multiple_scattering="turquin")
    result = graded(tmp_path, case, frame, engine="filament")
    assert {departure.name for departure in result.conventions} == {"visibility", "multiple_scattering"}


@pytest.mark.parametrize(
    ("suffix", "engine", "verdict"),
    [
        (".png", None, "permitted"),
        (".png", "babylon", "permitted"),
        (".png", "three.js", "fail"),
        (".exr", None, "fail"),
    ],
)
def test_only_a_picture_may_be_encoded_by_a_power(tmp_path, suffix, engine, verdict):
    case = CASES["texture-orientation"]
    frame = srgb_to_linear(drawn(case) ** (1 / 2.2))
    assert graded(tmp_path, case, frame, suffix, engine=engine).verdict == verdict


def test_a_mistake_is_named_through_a_permitted_encoding(tmp_path):
    case = CASES["texture-transform"]
    frame = srgb_to_linear(drawn(case, case.mistakes["The transform is ignored."]) ** (1 / 2.2))
    causes = graded(tmp_path, case, frame, ".png", engine="babylon").causes
    assert causes == [("scene", "The transform is ignored.")]


def test_noise_does_not_make_a_frame_permitted(tmp_path):
    frame = np.random.default_rng(0).normal(0.75, 0.15, (64, 64, 3))
    assert graded(tmp_path, CASES["furnace-rough-metal"], frame).verdict == "inconclusive"


def test_a_path_tracers_own_profile(tmp_path):
    (profile := tmp_path / "mine.toml").write_text('multiple_scattering = "turquin"\n')
    for name, value in ("furnace-rough-metal", 0.75), ("bounces-3", 0.15):
        save(tmp_path, CASES[name], np.full((64, 64, 3), value))
    report = grade(tmp_path, ["furnace-rough-metal", "bounces-3"], engine=profile)
    assert [scene.verdict for scene in report.scenes] == ["permitted", "fail"]
    assert report.to_dict()["engine"] == str(profile)


def test_an_unknown_engine_is_refused(tmp_path):
    with pytest.raises(pt.InputError, match=r"did you mean 'three\.js'"):
        grade(tmp_path, engine="threejs")


def test_the_albedo_by_quadrature_is_the_closed_form_at_roughness_one():
    cosines = np.array([0.2, 0.5, 1])
    assert ggx_albedo(cosines, 1) == pytest.approx(1 - cosines * np.log(1 + 1 / cosines), rel=3e-3)
