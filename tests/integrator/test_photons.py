"""The photon integrator, against closed forms, the path tracer and another renderer's picture."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.options.path import Options
from tests.support.cases import copied
from tests.support.caustics import SPOT, SPOT_RADIANCE, ball_under_lamp, in_mirror
from tests.support.scenes import BLACK, BOX, MIRROR, QUAD, glow, place, probe, same, small, wall

pytestmark = [pytest.mark.photons, pytest.mark.usefixtures("device")]


def photons(scene, spp=64, **options):
    return small(scene, spp, integrator="photon", **options)


def test_a_spot_in_a_mirror_gives_the_light_of_its_image():
    image = photons(in_mirror(SPOT))
    assert image.rgb.mean() == pytest.approx(SPOT_RADIANCE, rel=0.02)
    assert "photon mapping" in Options.biases(image.metadata)[0]
    assert not image.metadata["missing_paths"]


def test_a_photon_knows_the_solids_that_it_starts_in():
    """A lamp in the hollow of a ball that only absorbs, and that bends no ray."""
    ball = pt.shapes.sphere(exact=True)
    shell = [
        place(ball, pt.Glass(ior=1, absorption=absorption), translate=(0, 0, 1), scale=radius)
        for absorption, radius in ((10, 0.1), (0, 0.05))
    ]
    lamp = pt.PointLight((0, 0, 1), intensity=np.pi)
    image = photons(wall(pt.Lambert(0.5), lights=[lamp], others=shell, camera=probe(50, height=0.1)))
    assert image.rgb.mean() == pytest.approx(0.5 * np.exp(-0.5), rel=0.03)


def test_a_photon_is_absorbed_on_its_way_to_a_mirror_under_water():
    scene = in_mirror(SPOT)
    water = place(BOX, pt.Glass(ior=1, absorption=0.2), scale=1000)
    scene = scene.replace(objects=[*scene.objects, water], cameras=[probe(0, 0.01, 0.1)])
    assert photons(scene).rgb.mean() == pytest.approx(
        SPOT_RADIANCE * np.exp(-0.2 * (13**0.5 + 0.01)), rel=0.03
    )


def shaded(scene):
    """From the light itself, which is toward +X."""
    return scene.replace(
        objects=[*scene.objects, place(QUAD, BLACK, scale=(0.6, 0.6, 1), translate=(0.45, 0, 0.26))]
    )


@pytest.mark.parametrize("angle", [0, 0.53])
def test_the_cosine_counts_once(angle):
    scene = in_mirror(pt.DirectionalLight((-np.sqrt(3), 0, -1), angle=angle))
    assert photons(shaded(scene)).rgb.mean() == pytest.approx(0.25 / np.pi, rel=0.02)


def test_a_sun_over_a_large_scene():
    scene = shaded(in_mirror(pt.DirectionalLight((-np.sqrt(3), 0, -1))))
    far = place(QUAD, MIRROR, scale=100, rotate=(0, 90, 0), translate=(-50, 900, 50))
    large = scene.replace(objects=[place(QUAD, pt.Lambert(0.5), scale=4000), *scene.objects[1:], far])
    assert photons(large).rgb.mean() == pytest.approx(0.25 / np.pi, rel=0.02)


@pytest.mark.parametrize("radius", [0, 0.01])
def test_a_point_light_is_counted_once_directly_and_once_in_the_mirror(radius):
    image = photons(in_mirror(pt.PointLight((0, 0, 3), intensity=40, radius=radius)))
    assert image.rgb.mean() == pytest.approx(SPOT_RADIANCE + 0.5 / np.pi * 40 / 9, rel=0.01)


def test_the_back_of_a_sheet_gets_none_of_its_photons():
    scene = in_mirror(SPOT)
    assert not photons(scene, camera=probe(180, 0.1, 0.1)).rgb.any()


def test_refraction_does_not_scale_flux():
    """The floor is under still water. Radiance that leaves it would be 1.5^2 times less; the camera is in it."""
    water = place(QUAD, pt.Glass(relative_ior=True), scale=4, translate=(0, 0, 1))
    sun = pt.DirectionalLight((0, 0, -1), intensity=np.pi)
    scene = wall(pt.Lambert(0.5), lights=[sun], others=[water], camera=probe(0, 0.1, 0.3))
    assert photons(scene, max_bounces=2).rgb.mean() == pytest.approx(0.5 * 0.96, rel=0.01)
    assert not photons(scene, max_bounces=1).rgb.any()


@pytest.mark.parametrize(
    "ball", [pt.shapes.sphere(exact=True), pt.shapes.sphere(8)], ids=["exact", "smooth-shaded"]
)
def test_photons_and_paths_agree_where_both_converge(ball):
    scene, size = ball_under_lamp(ball), (32, 32)
    by_paths = small(scene, 4096, size, seed=1)
    assert pt.compare(by_paths, photons(scene, 512, size=size), tolerance=0.01).verdict == "pass"


def test_the_brightest_parts_of_a_sky_emit():
    sky = np.full((16, 32, 3), 0.1, np.float32)
    sky[6:8, 14:18] = sky[6:8, :2] = 60
    scene = ball_under_lamp(pt.shapes.sphere(exact=True))
    scene = scene.replace(objects=scene.objects[::2], environment=pt.Environment(sky))
    by_paths = small(scene, 4096, (24, 24), seed=1)
    assert pt.compare(by_paths, photons(scene, 512, size=(24, 24)), tolerance=0.01).verdict == "pass"


def test_seeds_crops_resume_and_merge_keep_their_rules(tmp_path):
    scene = in_mirror(SPOT)
    whole = photons(scene, 512)
    assert not same(whole, photons(scene, 512, seed=1))
    assert np.array_equal(photons(scene, 512, crop=(2, 1, 3, 4)).rgb, whole.rgb[1:5, 2:5])
    photons(scene, 200, checkpoint=tmp_path / "a.exr")
    assert same(photons(scene, 512, checkpoint=tmp_path / "a.exr", resume=True), whole)
    merged = pt.merge([photons(scene, 256), photons(scene, 256, first_sample=256)])
    assert merged.rgb == pytest.approx(whole.rgb, rel=1e-5)


def test_the_stated_error_is_the_noise():
    images = [photons(in_mirror(SPOT), seed=seed) for seed in range(6)]
    spread = np.var([image.rgb for image in images], axis=0, ddof=1).mean()
    assert 0.7 < spread / np.mean([image.stderr**2 for image in images]) < 1.4


def test_direct_light_is_left_to_path_tracing():
    scene = wall(pt.Lambert(0.5), others=[place(QUAD, glow(1), rotate=(180, 0, 0), translate=(0, 0, 2))])
    image = photons(scene, pilot=False)
    assert image.rgb == pytest.approx(small(scene, 64, pilot=False).rgb, rel=1e-5)
    assert image.metadata["photon_share"] == 0


@pytest.mark.parametrize("options", [{"strategy": "bsdf"}, {"shadows": False}])
def test_what_it_cannot_do_is_refused(options):
    with pytest.raises(pt.InputError, match="photon"):
        photons(in_mirror(SPOT), **options)


def test_a_pool_against_tungsten(corpus):
    folder = corpus / "scenes/water-caustic"
    expected = pt.read_image(folder / "TungstenRender.exr").rgb.reshape(64, 16, 64, 16, 3).mean(axis=(1, 3))
    with pytest.warns(pt.PathtracerWarning):
        ours = photons(folder / "scene-v4.pbrt", 64, size=(64, 64)).rgb.copy()
    is_lamp = np.maximum(expected, ours).max(axis=2) > 5  # or its glint, which overflows in the reference
    assert is_lamp.sum() < 16
    ours[is_lamp] = expected[is_lamp] = 0
    for part in np.s_[:], np.s_[44:62, 4:60]:
        assert ours[part].mean() == pytest.approx(expected[part].mean(), rel=0.05)


@pytest.mark.filterwarnings("ignore:the resumed samples are from")
def test_a_render_of_release_1485aed_merges_and_resumes(tmp_path):
    folder = copied("released-photons", tmp_path)
    scene, path = folder / "scene.toml", folder / "photons.exr"
    merged = pt.merge([pt.read_image(path), photons(scene, seed=1)])
    resumed = small(scene, 128, resume=path)
    for image in merged, resumed:
        assert (image.metadata["integrator"], image.metadata["spp"]) == ("photon", 128)
        assert image.rgb.mean() == pytest.approx(SPOT_RADIANCE, rel=0.02)
