import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.digest import scene_hash
from tests.support.scenes import QUAD, assert_mean, place, probe, small, wall

pytestmark = pytest.mark.usefixtures("device")
RED, GREEN, BLUE = map(pt.Lambert, np.eye(3))
HALVES = pt.Texture([[0.25, 1.0]], filter="nearest")


def test_nested_mixes_are_weighted_sums():
    metal = pt.Conductor(eta=0, k=1e4, base_color=(0, 0, 1))
    mix = pt.Mix([pt.Mix([RED, GREEN], 0.25), metal], 0.4, emission=0.1, opacity=0.5)
    assert_mean(small(wall(mix, environment=1), 4096), 0.5 + 0.5 * (np.array([0.45, 0.15, 0.4]) + 0.1))


def test_a_texture_as_the_weight_and_in_a_part():
    painted = pt.Lambert(pt.Texture([[[0.0, 0.5, 0.0]]]))
    scene = pt.Scene(
        [place(QUAD, pt.Mix([RED, painted], HALVES))], environment=1, cameras=[probe(height=0.4)]
    )
    assert small(scene, 4096, (2, 1)).rgb[0] == pytest.approx(
        np.array([(0.75, 0.125, 0), (0, 0.5, 0)]), abs=0.005
    )
    with pytest.warns(pt.PathtracerWarning, match="heavier material"):
        assert pt.rasterize(scene, size=(2, 1)).rgb[0] == pytest.approx(
            np.array([(1, 0, 0), (0, 0.5, 0)]), abs=1e-4
        )


def test_the_hash_covers_every_texel_of_a_part():
    images = np.zeros((2, 64, 64))
    images[1, 30, 30] = 1
    assert len({scene_hash(wall(pt.Mix([RED, pt.Lambert(pt.Texture(image))]))) for image in images}) == 2


def test_in_a_scene_file_and_written_as_gltf(tmp_path):
    (tmp_path / "a.toml").write_text(
        'materials.red = { type = "lambert", base_color = [1, 0, 0] }\n[[objects]]\nshape = "quad"\n'
        'material = { type = "mix", materials = ["gold", "red"], weight = 0.8 }'
    )
    scene = pt.load(tmp_path / "a.toml")
    with pytest.warns(pt.PathtracerWarning, match="heavier material"):
        pt.save(scene.replace(lights=[pt.PointLight((0, 0, 1))]), tmp_path / "a.glb")
    assert pt.load(tmp_path / "a.glb").objects[0].material.base_color == (1, 0, 0)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [([RED, pt.Lambert(emission=1)], "to the mix"), ([pt.Glass(), pt.Glass(ior=2)], "relative_ior")],
)
def test_what_cannot_be_chosen_at_a_hit_is_refused(parts, cause):
    with pytest.raises(pt.InputError, match=cause):
        pt.Mix(parts)
