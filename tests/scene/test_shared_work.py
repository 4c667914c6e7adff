"""Work that many objects or frames share gives each what it would get alone."""

import numpy as np
import PIL.Image
import pytest

import pathtracer as pt
from pathtracer.analysis.digest import scene_hash
from pathtracer.analysis.sweep import swept
from pathtracer.batches.frames import FrameBuilder
from pathtracer.staging import Stage

BOX, SHUTTER = pt.shapes.box(), 0.02


def test_a_thousand_steady_boxes_each_get_two_keys_on_their_own_line():
    velocities = np.random.default_rng(0).normal(size=(1000, 3))
    boxes = [
        pt.Object(BOX, None, pt.transform(translate=(i, 0, 0)), motion=pt.Motion(velocity=velocity))
        for i, velocity in enumerate(velocities)
    ]
    sweeps = swept(pt.Scene(boxes), SHUTTER).sweeps
    places = np.array([sweep.transforms[:, :3, 3] for sweep in sweeps.values()])
    assert np.array_equal(places[:, 0], np.outer(range(1000), (1, 0, 0)))
    assert np.allclose(places[:, 1] - places[:, 0], SHUTTER * velocities, atol=1e-12)


def test_motions_of_every_kind_are_swept_together_as_they_are_alone():
    turns = [pt.transform(rotate=(0, angle, 0), scale=(1, 1 + angle / 9, 1)) for angle in (0, 20, 5)]
    motions = [
        pt.Motion(spin=(0, 9000, 0), pivot=(1, 2, 3)),
        None,
        pt.Motion(times=(0, 0.01, 0.05), transforms=turns),
        pt.Motion(),
        pt.Motion(velocity=(1, 0, 0)),
        pt.Motion(times=(0, 1), meshes=[BOX, BOX.replace(positions=2 * BOX.positions)]),
        pt.Motion(times=(0, 0.01, 0.05), transforms=turns[::-1], start=0.003),
        pt.Motion(spin=(300, 0, 0)),
    ]
    objects = [
        pt.Object(BOX, None, pt.transform(translate=(i, 0, 0)), motion=m) for i, m in enumerate(motions)
    ]
    together = swept(pt.Scene(objects), SHUTTER).sweeps
    assert list(together) == [0, 2, 4, 5, 6, 7]
    assert len({len(sweep.transforms) for sweep in together.values()}) > 2
    for index, sweep in together.items():
        alone = swept(pt.Scene([objects[index]]), SHUTTER).sweeps[0]
        assert np.array_equal(sweep.transforms, alone.transforms)
        assert np.array_equal(sweep.bounds, alone.bounds)
        assert len(sweep.meshes) == len(alone.meshes)


def test_a_new_mesh_does_not_get_the_digest_of_one_that_is_gone():
    hashes = {scene_hash(pt.Scene([pt.Object(BOX.replace(positions=BOX.positions + i))])) for i in range(200)}
    assert len(hashes) == 200


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("channel", [None, "g", "a"])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.float32])
def test_the_range_of_a_texture_is_that_of_all_its_values(channels, channel, kind):
    image = np.random.default_rng(0).uniform(3, 200, (5, 4, channels)).astype(kind)
    texture = pt.Texture(image, channel=channel, scale=-2, offset=0.5, color_space="srgb")
    values = texture.values()[:, 0]
    assert texture.value_range() == pytest.approx((values.min(), values.max()), rel=1e-6)


def paint(path, value):
    PIL.Image.fromarray(np.full((4, 8, 3), value, np.uint8)).save(path)
    return path


def test_frames_share_a_decoded_texture_until_it_changes(tmp_path):
    def save(value):
        material = pt.CookTorrance(pt.Texture(paint(tmp_path / "paint.png", value)))
        pt.save(pt.Scene([pt.Object(BOX, material)]), tmp_path / "model.glb")

    def image(time):
        with pytest.warns(pt.PathtracerWarning, match="no animation"):
            return builder.build({"time": time})[0].objects[0].material.base_color.image

    builder = FrameBuilder(tmp_path / "model.glb", False, Stage(), 24)
    save(50)
    assert np.shares_memory(image(0), image(1))
    save(90)
    assert (image(2)[..., :3] == 90).all()


def test_frames_share_a_staged_scene_until_the_sky_changes(tmp_path):
    builder = FrameBuilder(pt.Scene([pt.Object(BOX)]), False, Stage(ground=True), 24)
    skies = [str(paint(tmp_path / f"{value}.png", value)) for value in (255, 255, 0)]
    first, second, third = (builder.build({"env": sky})[0] for sky in skies)
    assert first is second
    assert (first.environment.radiance.min(), third.environment.radiance.max()) == (1, 0)
