"""Light paths that are splatted through a distorted lens or a fisheye, against path tracing and a closed form."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.selftest.scenes import ROWS
from tests.support.scenes import small
from tests.support.techniques import CAMERA, SIZE, by_mix, room

pytestmark = [pytest.mark.photons, pytest.mark.usefixtures("device")]
BARREL = CAMERA.replace(distortion=[-0.3, 0.1, 0.02, -0.03, 0], shift=(0.05, 0), pixel_aspect=1.1)
FISHEYE = CAMERA.replace(projection="fisheye", fov=240, distortion=[-0.03, 0.002, 0, 0], image_circle=250)
CAMERAS = {
    "barrel": BARREL.replace(lens_radius=0.08, focus_distance=0.4),
    "fisheye": FISHEYE.replace(position=(0, -0.5, 0.2), near=0.05),
}


@pytest.mark.parametrize("name", CAMERAS)
def test_splats_agree_with_path_tracing(monkeypatch, name):
    """Splats bring most of the room's light."""
    scene = room(cameras=[CAMERAS[name]])
    by_paths = small(scene, 2048, SIZE, seed=1, integrator="path", filter="tent")
    image = by_mix(monkeypatch, "splats", scene, 512, filter="tent")
    found, expected = (each.rgb.reshape(4, 4, 4, 4, 3).mean(axis=(1, 3, 4)) for each in (image, by_paths))
    assert found == pytest.approx(expected, rel=0.03)
    assert found.mean() == pytest.approx(expected.mean(), rel=0.006)


@pytest.mark.parametrize(
    "lens",
    [
        {"fov": 12, "distortion": [2, 0, 0, 0]},
        {"projection": "fisheye", "fov": 12, "distortion": [2, 0, 0, 0]},
        {"projection": "fisheye", "fov": 12, "lens_radius": 0.002},
    ],
)
def test_a_caustic_far_from_the_axis_has_its_closed_form(lens):
    """Only light paths find it. It lies 30 degrees from the axis, where the lens enlarges areas several times.

    A fisheye with a lens takes no splats, so there photons are merged.
    """
    row = ROWS["photons"]()
    camera = pt.Camera((0, 0, 0.4), (0.4 * np.tan(np.radians(30)), 0, 0), **lens)
    camera = camera.replace(shift=(3.5 - camera.project((0, 0, 0), (8, 8))) / 8)
    image = small(row.scene(), 256, camera=camera)
    assert image.metadata["integrator"] in ("bdpt", "photon")
    assert image.rgb.mean(axis=(0, 1)) == pytest.approx(row.tiles[0].expected, rel=0.03)
