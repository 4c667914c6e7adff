"""Photons while things move, against closed forms and the path tracer."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.caustics import SPOT, SPOT_RADIANCE, ball_under_lamp, in_mirror
from tests.support.scenes import BLACK, BOX, place, same, small

pytestmark = [pytest.mark.photons, pytest.mark.usefixtures("device")]


def photons(scene, spp=128, **options):
    return small(scene, spp, integrator="photon", shutter=1, **options)


def moving(item, *velocity):
    return item.replace(motion=pt.Motion(velocity=velocity))


def test_motion_elsewhere_changes_nothing():
    scene, speck = in_mirror(SPOT), place(BOX, BLACK, translate=(10, 0, 1), scale=0.01)
    image = small(scene.replace(objects=[*scene.objects, moving(speck, 1, 0, 0)]), 128, shutter=0.02)
    assert (image.metadata["integrator"], image.metadata["missing_paths"]) == ("bdpt", False)
    assert image.rgb.mean() == pytest.approx(SPOT_RADIANCE, rel=0.02)


@pytest.mark.parametrize("mover", ["mirror", "lamp"])
def test_the_image_of_the_lamp_moves_off(mover):
    """Either way, it goes from 2 m to 3 m aside. The lamp that moves also lights the floor less directly."""
    scene, times = in_mirror(pt.PointLight((0, 0, 3), intensity=40)), (np.arange(100) + 0.5) / 100
    floor, mirror = scene.objects
    if mover == "mirror":
        scene = scene.replace(objects=[floor, moving(mirror, -0.5, 0, 0)])
    else:
        scene = scene.replace(lights=[moving(scene.lights[0], 1, 0, 0)])
    asides = np.array([2 + times, times * (mover == "lamp")])
    mirrored, direct = (0.5 / np.pi * 40 * 3 / (asides**2 + 9) ** 1.5).mean(axis=1)
    assert photons(scene, 1024).rgb.mean() - direct == pytest.approx(mirrored, rel=0.025)


def test_a_path_gathers_only_photons_of_its_own_time():
    """The floor falls with the ball, so that photons of other times lie above it or below."""
    scene = ball_under_lamp(pt.shapes.sphere(8))
    floor, lamp, ball = scene.objects
    scene = scene.replace(objects=[moving(floor, 0, 0, -0.4), lamp, moving(ball, 0.5, 0, -0.4)])
    by_paths = small(scene, 4096, (24, 24), seed=1, shutter=1, integrator="path")
    assert pt.compare(by_paths, photons(scene, 1024, size=(24, 24)), tolerance=0.015).verdict == "pass"


def test_crops_resume_and_the_stated_error_hold(tmp_path):
    scene = in_mirror(moving(SPOT, 1, 0, 0))
    images = [photons(scene, 256, seed=seed) for seed in range(8)]
    assert np.array_equal(photons(scene, 256, crop=(2, 1, 3, 4)).rgb, images[0].rgb[1:5, 2:5])
    photons(scene, 100, checkpoint=tmp_path / "a.exr")
    assert same(photons(scene, 256, checkpoint=tmp_path / "a.exr", resume=True), images[0])
    spread = np.var([image.rgb for image in images], axis=0, ddof=1).mean()
    assert 0.6 < spread / np.mean([image.stderr**2 for image in images]) < 1.6
