"""Photons that pass through media or scatter in them, against closed forms and the path tracer."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.caustics import SPOT, SPOT_RADIANCE, ball_under_lamp, in_mirror
from tests.support.media import as_grid, filled, henyey_greenstein
from tests.support.scenes import BLACK, BOX, QUAD, place, probe, same, small

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.media]

BALL = pt.shapes.sphere(exact=True)
FOG = pt.Medium(scattering=(0.4, 0.6, 0.9), absorption=0.1, anisotropy=0.4)
NOISE = 0.3 + np.random.default_rng(0).random((4, 4, 4))


def photons(scene, spp=64, **options):
    return small(scene, spp, integrator="photon", **options)


def with_objects(scene, *objects):
    return scene.replace(objects=[*scene.objects, *objects])


def tank(medium):
    """The sun and the camera both face the top of a cube of glass."""
    sun = pt.DirectionalLight((0, 0, -1))
    return pt.Scene(
        [filled(medium, BOX, pt.Glass())], lights=[sun], environment=0, cameras=[probe(0, 3, 0.5)]
    )


def test_a_medium_elsewhere_changes_nothing():
    scene = with_objects(in_mirror(SPOT), filled(FOG, translate=(10, 0, 1), scale=0.01))
    image = small(scene, 64)
    assert (image.metadata["integrator"], image.metadata["missing_paths"]) == ("bdpt", False)
    assert image.rgb.mean() == pytest.approx(SPOT_RADIANCE, rel=0.02)


@pytest.mark.parametrize("where", ["everywhere", "around all", "before the mirror"])
def test_a_photon_is_dimmed_on_both_sides_of_a_mirror(where):
    """The light's way is sqrt(13) long, and a third of it lies above z = 2. The camera's adds 0.1."""
    ink, scene, length = pt.Medium(absorption=0.2), in_mirror(SPOT), 13**0.5 + 0.1
    if where == "everywhere":
        scene = scene.replace(medium=ink)
    elif where == "around all":
        scene = with_objects(scene, filled(ink, scale=20))
    else:
        scene, length = with_objects(scene, filled(ink, translate=(0, 0, 4), scale=4)), 13**0.5 / 3
    assert photons(scene).rgb.mean() == pytest.approx(SPOT_RADIANCE * np.exp(-0.2 * length), rel=0.02)


@pytest.mark.parametrize("kind", [lambda medium: medium, as_grid], ids=["homogeneous", "grid"])
def test_single_scattering_within_glass(kind):
    """Light passes the top twice, and its radiance is 1.5^2 times less outside. No path can find this sun."""
    scattering = np.array(FOG.scattering)
    extinction = scattering + 0.1
    depth = scattering * (1 - np.exp(-2 * extinction)) / (2 * extinction)
    expected = 0.96**2 / 1.5**2 * henyey_greenstein(0.4, -1) * depth
    image = small(tank(kind(FOG)), 512, max_bounces=3)
    assert image.metadata["integrator"] == "photon" and image.metadata["photon_share"] > 0.9
    assert image.rgb.mean(axis=(0, 1)) == pytest.approx(expected, rel=0.04)
    assert not photons(tank(kind(FOG)), max_bounces=2).rgb.any()


def test_paths_alone_say_that_the_light_within_glass_is_missing():
    with pytest.warns(pt.PathtracerWarning, match="use --integrator photon"):
        assert small(tank(FOG), 4, integrator="path").metadata["missing_light"] > 0.9


def _scenes():
    plain = ball_under_lamp(BALL)
    floor, lamp, ball = plain.objects
    around = {"translate": (0, 0, 0.9), "scale": (3, 3, 1.7)}
    pane = place(QUAD, pt.Glass(thin_walled=True), translate=(0, 0, 2), scale=6)
    wax = place(BOX, "wax", translate=(-0.1, 0, 0.11), scale=(1, 1, 0.2))
    # Black walls close all but the side toward the camera, as they do in pbrt's scenes.
    walls = BOX.replace(triangles=BOX.triangles[BOX.positions[BOX.triangles][..., 1].max(axis=1) > 0])
    front = filled(FOG, QUAD, rotate=(90, 0, 0), translate=(0, -2, 1.5), scale=4)
    room = with_objects(plain, place(walls, BLACK, translate=(0, 0, 1.5), scale=4), front)
    return {
        "fog": with_objects(plain, filled(FOG, **around)),
        "a grid": with_objects(plain, filled(FOG.replace(density=NOISE), **around)),
        "behind an open mesh": room,
        "within the ball": plain.replace(objects=[floor, lamp, ball.replace(medium=FOG)]),
        "under a pane": with_objects(plain, pane, filled(FOG, **around)),
        "on wax": with_objects(plain, wax),
    }


@pytest.mark.filterwarnings("ignore:the mesh around a medium")
@pytest.mark.parametrize("name", list(_scenes()))
def test_photons_and_paths_agree_where_both_converge(name):
    scene, size = _scenes()[name], (16, 16)
    by_paths = small(scene, 8192, size, seed=1, integrator="path")
    assert pt.compare(by_paths, photons(scene, 2048, size=size), tolerance=0.015).verdict == "pass"


def test_crops_and_resume_keep_their_rules(tmp_path):
    scene = tank(FOG)
    whole = photons(scene, 256)
    assert np.array_equal(photons(scene, 256, crop=(2, 1, 3, 4)).rgb, whole.rgb[1:5, 2:5])
    photons(scene, 100, checkpoint=tmp_path / "a.exr")
    assert same(photons(scene, 256, checkpoint=tmp_path / "a.exr", resume=True), whole)


def test_samples_that_lack_light_are_still_said_to_after_a_merge_or_a_resume(tmp_path):
    """Released images of this scene were made with no photons, and say so in their header."""
    whole, later = (photons(tank(FOG), 16, first_sample=first) for first in (0, 16))
    for image in later, whole:
        assert not image.metadata["missing_paths"]
        image.metadata["missing_paths"] = True
        assert pt.merge([whole, later]).metadata["missing_paths"]
    whole.save(tmp_path / "a.exr")
    with pytest.warns(pt.PathtracerWarning, match="the resumed samples lack light"):
        assert photons(tank(FOG), 32, resume=tmp_path / "a.exr").metadata["missing_paths"]
