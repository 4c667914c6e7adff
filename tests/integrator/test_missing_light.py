"""Light that takes routes which paths cannot find is brought by light paths, or else is owned up to."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.cases import copied
from tests.support.caustics import SPOT, SPOT_RADIANCE, ball_under_lamp, in_mirror
from tests.support.command import run
from tests.support.scenes import MIRROR, QUAD, place, probe, same, small, wall

pytestmark = [pytest.mark.photons, pytest.mark.usefixtures("device")]
SKY = 2 * SPOT_RADIANCE  # lights the floor as much as the spot does


def lacking(scene, **options):
    with pytest.warns(pt.PathtracerWarning) as caught:
        image = small(scene, integrator="path", **options)
    assert any("--integrator photon" in str(warning.message) for warning in caught)
    return image


@pytest.mark.parametrize("as_windows_saves", [False, True])
def test_a_lamp_in_a_bulb_needs_no_flag(tmp_path, capfd, as_windows_saves):
    folder = copied("lamp-in-bulb", tmp_path, as_windows_saves)
    flags = "--spp 256 --size 16x16 --strict --json -o".split()
    ran = run(capfd, "render", folder / "bulb.toml", *flags, folder / "a.exr")
    assert (ran.code, ran.json["integrator"]) == (0, "bdpt") and "photon_share" not in ran.json
    assert pt.read_image(folder / "a.exr").rgb.mean() == pytest.approx(0.92, rel=0.02)


@pytest.mark.parametrize(("name", "expected"), [("bulb", 0.92), ("window", 0.97)])
def test_nearly_smooth_glass_loses_no_light(tmp_path, name, expected):
    image = pt.render(copied("nearly-smooth-glass", tmp_path) / f"{name}.toml", size=(16, 16), strict=True)
    assert image.metadata["integrator"] == "bdpt"
    assert np.median(image.rgb) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("roughness", [0.02, 0.1])
def test_paths_alone_say_that_a_nearly_smooth_mirror_loses_light(roughness):
    scene = in_mirror(SPOT, SKY, MIRROR.replace(roughness=roughness))
    assert lacking(scene).metadata["missing_light"] == pytest.approx(0.5, abs=0.15)
    assert small(scene, strict=True).rgb.mean() == pytest.approx(2 * SPOT_RADIANCE, rel=0.03)


def under_water(sky=0):
    """Light can reach this floor only by refraction, and the camera sees it only through the same surface."""
    water = place(QUAD, pt.Glass(relative_ior=True), scale=4, translate=(0, 0, 1))
    sun = pt.DirectionalLight((0, 0, -1), intensity=np.pi)
    return wall(pt.Lambert(0.5), lights=[sun], others=[water], environment=sky, camera=probe(0, 2, 0.3))


def test_only_light_that_nothing_else_finds_is_merged():
    image = small(under_water(), max_bounces=3, strict=True)
    assert image.metadata["integrator"] == "photon" and image.metadata["photon_share"] > 0.95
    assert image.rgb.mean() == pytest.approx(0.5 * 0.96**2 / 1.5**2, rel=0.02)
    with pytest.warns(pt.PathtracerWarning, match="use --integrator photon"):
        unbiased = small(under_water(), max_bounces=3, integrator="bdpt")
    assert unbiased.metadata["missing_light"] > 0.95 and not unbiased.rgb.any()


def test_compare_allows_for_merged_light_by_its_share():
    image = small(under_water(), 1024, max_bounces=3)
    brighter = np.full_like(image.rgb, 1.035 * image.rgb.mean())
    assert pt.compare(image, brighter, tolerance=0.01).verdict != "fail"
    assert pt.compare(image, np.float32(1.1) * brighter, tolerance=0.01).verdict == "fail"
    image.metadata["photon_share"] = 0.001
    assert pt.compare(image, brighter, tolerance=0.01).verdict == "fail"


def test_auto_is_the_integrator_that_it_names_through_resumes_and_merges(tmp_path):
    scene, path = in_mirror(SPOT, SKY), tmp_path / "a.exr"
    whole = small(scene, 96, strict=True)
    assert same(whole, small(scene, 96, integrator="bdpt"))
    assert whole.rgb.mean() == pytest.approx(2 * SPOT_RADIANCE, rel=0.03)
    small(scene, 40, checkpoint=path)
    resumed = small(scene, 96, resume=path)
    assert same(resumed, whole) and resumed.metadata == whole.metadata
    assert pt.merge([whole, small(scene, 4, seed=1)]).metadata["integrator"] == "bdpt"
    lacking(scene, spp=8, checkpoint=path)
    with pytest.warns(pt.PathtracerWarning, match="--integrator photon"):
        assert same(small(scene, 16, resume=path), lacking(scene, spp=16))


def test_where_photons_cannot_be_used_auto_warns():
    with pytest.warns(pt.PathtracerWarning, match="visible light"):
        assert (
            small(in_mirror(SPOT.replace(radius=0.002), SKY), strategy="bsdf").metadata["integrator"]
            == "path"
        )


def test_a_catcher_takes_a_caustic_for_light(tmp_path):
    """Behind a ball that is nearly air the floor is brighter than without it: a real one has 0.889 for 0.75."""
    image = pt.render(copied("catcher-photons", tmp_path) / "scene.toml", size=(16, 16), strict=True)
    assert image.metadata["integrator"] == "bdpt"
    real = (
        pt.render(tmp_path / "catcher-photons" / "real-floor.toml", size=(16, 16), spp=256)
        .rgb[7:9, 7:9]
        .mean()
    )
    assert real > 0.8 and image.rgb[7:9, 7:9].mean() == pytest.approx(real / 0.75, rel=0.03)


def test_the_share_is_of_the_light_and_not_of_the_pixels(tmp_path):
    """The light's image in the mirror, as a second lamp, gives the truth."""
    scene = pt.load(copied("missing-light-understated", tmp_path) / "scene.toml")
    image = lacking(scene, size=(24, 24))
    whole = scene.replace(objects=scene.objects[:1], lights=[*scene.lights, pt.PointLight((0, 1.5, 1))])
    share = 1 - image.rgb.sum() / small(whole, size=(24, 24)).rgb.sum()
    assert image.metadata["missing_light"] == pytest.approx(share, rel=0.2)
    assert f"{image.metadata['missing_light']:.1%} of the visible light" in image.metadata["warnings"][0]


def test_a_cluster_traces_the_same_light_paths(distributed, device):
    options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    scene = in_mirror(SPOT, SKY)
    with (
        distributed.LocalCluster(1, processes=False, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        spread = small(scene, 150, scheduler=client, device=device)
    assert spread.metadata["integrator"] == "bdpt" and same(spread, small(scene, 150))


@pytest.mark.parametrize("radius", [0, 0.002])
@pytest.mark.parametrize(("sky", "share"), [(0, 1), (SKY, 0.5)])
def test_the_share_is_measured(sky, share, radius):
    header = lacking(in_mirror(SPOT.replace(radius=radius), sky)).metadata
    assert header["missing_paths"]
    assert header["missing_light"] == pytest.approx(share, abs=0.1)


@pytest.mark.parametrize(
    "scene",
    [
        in_mirror(SPOT, 1000 * SKY),
        in_mirror(SPOT.replace(direction=(0, 0, -1))),
        ball_under_lamp(pt.shapes.sphere(exact=True)),
    ],
    ids=["faint", "aimed past the mirror", "a large lamp"],
)
def test_no_warning_where_it_does_not_matter(scene):
    image = small(scene, strict=True)
    assert (image.metadata["missing_paths"], image.metadata["integrator"]) == (False, "path")
    assert same(image, small(scene, integrator="path"))


def test_a_target_error_is_not_claimed():
    assert (
        lacking(in_mirror(SPOT, SKY), spp=4096, target_error=0.05).metadata["stopped_by"] == "missing_light"
    )


def test_compare_does_not_blame_a_candidate_that_has_the_light():
    scene = in_mirror(SPOT, SKY)
    reference = lacking(scene, size=(16, 16))
    found = pt.compare(reference, small(scene, size=(16, 16), integrator="photon", seed=1))
    assert found.verdict == "inconclusive"
    assert "--integrator photon" in str(found)
    assert pt.compare(reference, np.float32(0.5) * reference.rgb).verdict == "fail"


def test_a_scene_past_the_limit_of_light_paths_is_still_path_traced(monkeypatch):
    for module in "rendering.light_path_planner", "integrator.host.light_paths.targets":
        monkeypatch.setattr(f"pathtracer.{module}.MAX_TARGETS", 1)
    with pytest.warns(pt.PathtracerWarning, match="whether light is missing"):
        image = small(in_mirror(SPOT, SKY))
    assert image.rgb.mean() == pytest.approx(SPOT_RADIANCE, rel=0.05)
    assert "whether light is missing" in image.metadata["warnings"][0]
    with pytest.raises(pt.InputError, match="whether light is missing"):
        small(in_mirror(SPOT, SKY), strict=True)


def test_a_filament_in_an_atlas_is_known_for_a_small_light(tmp_path):
    image = pt.render(copied("filament-in-atlas", tmp_path) / "lamp.toml", size=(16, 16), spp=64, strict=True)
    assert image.metadata["integrator"] == "bdpt"
    # The bare filament gives 0.9. It shines only downward, so what the two faces of the bulb reflect is lost.
    assert image.rgb.mean() == pytest.approx(0.9 * 0.96 / 1.04, rel=0.02)


def test_a_light_map_has_the_light_of_a_lamp_in_a_bulb(tmp_path):
    folder = copied("lamp-in-bulb", tmp_path)
    image = pt.bake(folder / "bulb.toml", "floor", uv_set=0, size=(16, 16), spp=64, strict=True)
    x, z = np.meshgrid(*[(np.arange(16) + 0.5) / 4 - 2] * 2)
    assert image.metadata["integrator"] == "photon"
    assert image.rgb[1:-1, 1:-1].mean() == pytest.approx(
        (2 * np.pi / (1 + x * x + z * z) ** 1.5)[1:-1, 1:-1].mean(), rel=0.02
    )
