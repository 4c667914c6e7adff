"""The sun and sky, against Mitsuba's `sunsky`."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.images.cube_map import latlong_directions
from tests.support.mitsuba_xml import plugin, steps, xml

SKIES = [
    {},
    {
        "sun_direction": [0.3, 0.8, 0.4],
        "turbidity": 6.4,
        "albedo": (0.9, 0.5, 0.1),
        "sky_scale": 2.0,
        "sun_scale": 0.5,
    },
    {
        "latitude": -33.9,
        "longitude": 18.4,
        "timezone": 2.0,
        "year": 2026,
        "month": 12,
        "hour": 8.5,
        "sun_aperture": 3.0,
    },
]


@pytest.mark.parametrize("fields", SKIES)
def test_the_radiance_of_the_sky_and_of_the_sun(mitsuba, tmp_path, fields):
    (path := tmp_path / "a.xml").write_text(
        xml(plugin("emitter", "sunsky", steps('rotate x="1" angle="-70"'), **fields))
    )
    scene, theirs = pt.load(path, strict=True), mitsuba.load_file(str(path)).emitters()[0]

    def radiance(direction):
        ray = mitsuba.SurfaceInteraction3f()
        ray.wi = -mitsuba.Vector3f(direction)
        return np.array(theirs.eval(ray))

    sky, (sun,) = scene.environment, scene.lights
    texels = np.s_[3::29, 5::97]
    directions = latlong_directions(len(sky.radiance))[texels].reshape(-1, 3) @ sky.axes()
    expected = np.array(list(map(radiance, directions)))
    assert sky.intensity * sky.radiance[texels].reshape(-1, 3) == pytest.approx(expected, rel=5e-3, abs=1e-6)
    disc = np.multiply(sun.color, sun.intensity) / (np.pi * np.sin(np.radians(sun.angle / 2)) ** 2)
    assert disc == pytest.approx(radiance(np.negative(sun.direction)), rel=3e-3)


def test_a_scene_file_has_the_noon_sun_in_the_south_and_the_camera_sees_it(device, tmp_path):
    (tmp_path / "a.toml").write_text(
        "[sky]\ntime = 2026-03-20T12:07:30Z\nlatitude = 50\nlongitude = 0\nsky_intensity = 0"
    )
    scene = pt.load(tmp_path / "a.toml")
    (sun,) = scene.lights
    assert sun.direction == pytest.approx((0, -np.cos(np.radians(50)), -np.sin(np.radians(50))), abs=2e-3)
    camera = pt.Camera((0, 0, 0), np.negative(sun.direction), fov=0.1)
    expected = np.array(sun.color) / (np.pi * np.sin(np.radians(sun.angle / 2)) ** 2)
    assert pt.render(scene, camera=camera, size=(1, 1), spp=4).rgb[0, 0] == pytest.approx(expected, rel=1e-3)
