"""Profiles, and the conventions and the prefiltered sky against closed forms."""

import uuid
from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.comparison.engine.conventions.choices import CHOICES, LETTER, Number
from pathtracer.comparison.engine.conventions.profiles import load_profile, shipped
from pathtracer.comparison.engine.drawing.style import PLAIN, Style
from pathtracer.comparison.engine.shading.convolution import convolved, tree_of
from pathtracer.comparison.engine.shading.cubes import SkyCubes, cubes_of
from pathtracer.images.cube_map import bordered, cube_directions, latlong_directions, solid_angles
from tests.comparison.engine.test_shader import SUN, trials_of
from tests.support.scenes import wall

MANUAL = (Path(__file__).parents[3] / "docs" / "engines.md").read_text(encoding="utf-8")


def profile_of(tmp_path, text):
    (path := tmp_path / "mine.toml").write_bytes(text.encode())
    return load_profile(path)


def test_a_profile_changes_the_one_that_it_is_based_on(tmp_path):
    text = '\ufeffbased_on = "babylon"\r\nsky_size = [64, 32.0]\r\nleast_roughness = 0\r\n'
    expected = shipped()["babylon"].options | {"sky_size": (64, 32)}
    assert profile_of(tmp_path, text).options == expected
    assert load_profile("gltf").usual == LETTER


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('fresnell = "schlick"', "did you mean 'fresnel'"),
        ('spot_ramp = "smooth"', "spot_ramp: unknown value 'smooth'; did you mean 'smoothstep'"),
        ("sky_size = 100", "sky_size: should be a power of two"),
        ("sky_size = 65536", "from 16 to 2048"),
        ("least_roughness = nan", "should be a number"),
        ("least_roughness = true", "should be a number"),
        ("sky = []", "at least one value"),
        ('based_on = "three"', "based_on: unknown engine 'three'; did you mean 'three.js'"),
        ("version = 2", "newer than 1"),
    ],
)
def test_a_bad_profile_is_refused(tmp_path, text, message):
    with pytest.raises(pt.InputError, match=f"mine.toml: .*{message}"):
        profile_of(tmp_path, text)


@pytest.mark.parametrize(
    ("engine", "message"), [("threejs", "did you mean 'three.js'"), (3, "name or a TOML")]
)
def test_an_unknown_engine_is_refused(engine, message):
    with pytest.raises(pt.InputError, match=message):
        load_profile(engine)


def test_an_engine_needs_a_scene():
    with pytest.raises(TypeError, match="'engine' only with a scene"):
        pt.compare(np.ones((4, 4)), np.ones((4, 4)), engine="babylon")


def test_the_manual_lists_every_choice():
    rows = {line.split("`")[1]: line for line in MANUAL.splitlines() if line.startswith("| `")}
    for name, choice in CHOICES.items():
        values = [] if isinstance(choice, Number) else list(choice)
        assert [value for value in values if f"`{value}`" not in rows[name]] == []


@pytest.mark.parametrize(
    ("conventions", "expected"),
    [
        ({}, 0.96 * 0.5 + 0.01),
        ({"diffuse_weight": "none"}, 0.5 + 0.01),
        ({"multiple_scattering": "turquin"}, 0.96 * 0.5 + 0.01 * (1 + 0.04 * (1 / (1 - np.log(2)) - 1))),
    ],
    ids=str,
)
def test_a_rough_dielectric_that_is_lit_and_seen_head_on(device, conventions, expected):
    """Its highlight is F0 / 4, and a white one's albedo is 1 - ln 2."""
    trials = trials_of(wall(pt.CookTorrance(0.5, metallic=0, roughness=1), lights=[SUN]), 1)
    assert trials.draw([Style().but(**conventions).edit], PLAIN)[0, 0, 0] == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize(("side", "alpha"), [(32, 0.05), (16, 0.3), (8, 1), (2, 3)])
def test_the_tree_gives_the_sum_over_every_texel(device, side, alpha):
    faces = np.random.default_rng(0).uniform(0.5, 1, (6, 32, 32, 3)).astype(np.float32)
    faces[1, 9, 30] = 3e4
    cosines = cube_directions(side).reshape(-1, 3) @ cube_directions(32).reshape(-1, 3).T.astype(float)
    weights = (
        cosines.clip(0) / (1 - cosines + alpha**2 * (1 + cosines)) ** 2 * np.tile(solid_angles(32).ravel(), 6)
    )
    expected = weights @ faces.reshape(-1, 3) / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(convolved(tree_of(faces), side, alpha).reshape(-1, 3), expected, rtol=0.01)


@pytest.mark.parametrize("irradiance", ["exact", "harmonics", "roughest-level"])
def test_a_sky_that_rises_evenly_lights_by_two_thirds_of_its_slope(device, irradiance):
    slope = np.array([0.3, 0.5, -0.2])
    cubes = cubes_of(np.repeat(1 + latlong_directions(32) @ slope[:, None], 3, axis=2).astype(np.float32))
    diffuse = cubes.made(cubes.recipe(LETTER | {"sky_size": 32, "irradiance": irradiance}, 0))[0][
        :, 1:-1, 1:-1, 0
    ]
    np.testing.assert_allclose(diffuse, 1 + 2 / 3 * cube_directions(diffuse.shape[1]) @ slope, rtol=3e-3)


def test_another_process_reads_a_sky_s_levels_from_the_cache(device):
    """The second and the third have no sky to make levels from."""
    sky, identity = np.random.default_rng(0).random((16, 32, 3), np.float32), uuid.uuid4().hex
    first = SkyCubes(sky, identity)
    recipe = first.recipe(LETTER | {"sky_size": 16, "irradiance": "harmonics"}, 0)
    made, kept, other = (
        np.concatenate(cubes.made(recipe), axis=None)
        for cubes in (first, SkyCubes(0 * sky, identity), SkyCubes(0 * sky, "black"))
    )
    assert made.min() > 0 and np.array_equal(kept, made) and not other.any()


def test_a_face_s_border_holds_its_neighbours():
    """Each texel holds its own direction, so the border must point just past the face's edge."""
    faces = bordered(cube_directions(8))
    np.testing.assert_allclose(faces[4, 1:-1, -1], cube_directions(8)[0, :, 0])
    np.testing.assert_allclose(faces[4, 0, 1:-1], cube_directions(8)[2, -1])
    np.testing.assert_allclose(faces[4, 0, 0], np.array([-1, 1, 1]) * faces[4, 0, 0, 2], rtol=1e-6)
