import numpy as np
import pytest
from scipy import ndimage

import pathtracer as pt
from pathtracer.options.aovs import MOTION_AOVS
from tests.support.scenes import QUAD, place

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.exact_kernels]
BOTH = pytest.mark.parametrize(
    "make", [lambda *a, **k: pt.render(*a, spp=4, **k), pt.rasterize], ids=["path", "raster"]
)
GREY = pt.Lambert(0.5)


@BOTH
def test_a_card_that_moves_right_and_down(make):
    """A pixel is a metre."""
    card = place(QUAD, GREY, scale=8).replace(motion=pt.Motion(velocity=(3 * 24, -2 * 24, 0)))
    camera = pt.Camera((0, 0, 5), projection="orthographic", height=16)
    scene = pt.Scene(
        [card, place(QUAD, GREY, scale=99, translate=(0, 0, -1))], cameras=[camera], environment=1
    )
    layers = make(scene, size=(24, 16), aovs=MOTION_AOVS).aovs
    on_card = np.zeros((16, 24), bool)
    on_card[4:12, 8:16] = True
    for name, step in ("motion", (3, 2)), ("motion_backward", (-3, -2)):
        assert layers[name] == pytest.approx(on_card[..., None] * np.array(step), abs=1e-4)
        assert np.array_equal(layers[f"{name}_occluded"], np.roll(on_card, step[::-1], (0, 1)) & ~on_card)


@BOTH
def test_nothing_moves_in_a_still_scene_whatever_the_filter(make):
    jitter = {"msaa": 4} if make is pt.rasterize else {"filter": "gaussian"}
    scene = pt.Scene(
        [place(pt.shapes.torus(16), GREY, rotate=(40, 0, 0))], cameras=[pt.Camera((0, 1, 3))], environment=1
    )
    layers = make(scene, size=(24, 16), aovs=MOTION_AOVS, **jitter).aovs
    assert max(np.abs(values).max() for values in layers.values()) < 1e-4


@pytest.mark.parametrize("sign", [1, -1])
def test_the_vectors_warp_one_frame_into_the_next(sign):
    """Texture coordinates stay with a surface, so they show where each of its points has gone."""
    ball = pt.shapes.sphere(32)
    swollen = [ball.replace(positions=ball.positions * (size, 1, 1 / size)) for size in (0.7, 1.4)]
    objects = [
        place(QUAD, GREY, scale=5, translate=(0, 0, -1)).replace(motion=pt.Motion(spin=(0, 0, 8))),
        place(ball, GREY, scale=0.6).replace(
            motion=pt.Motion(velocity=(0.5, 0, 0), times=[-1, 1], meshes=swollen)
        ),
    ]
    camera = pt.Camera((0, 0, 4), motion=pt.Motion(spin=(0, 6, 0)))
    scene, name = pt.Scene(objects, cameras=[camera], environment=1), "motion" + "_backward" * (sign < 0)
    options = {"size": (128, 96), "spp": 1, "pilot": False}
    here = pt.render(scene, aovs=[*MOTION_AOVS, "uv", "object_id"], motion_interval=1, **options).aovs
    there = pt.render(scene, time=sign, aovs=["uv", "object_id"], **options).aovs
    places = np.indices((96, 128)) + np.moveaxis(here[name], 2, 0)[::-1]

    def warped(layer, order):
        return ndimage.map_coordinates(layer.astype(float), places, order=order, mode="nearest")

    ids = there["object_id"]
    is_inner = warped(ndimage.minimum_filter(ids, 5) == ndimage.maximum_filter(ids, 5), 0) > 0
    is_inside = ((places > 0) & (places < np.reshape((95, 127), (2, 1, 1)))).all(axis=0)
    is_hidden, is_same = here[f"{name}_occluded"] > 0, warped(ids, 0) == here["object_id"]
    seen = is_inner & ~is_hidden & (here["object_id"] > 0) & is_inside
    error = np.abs(np.dstack([warped(there["uv"][..., i], 1) for i in range(2)]) - here["uv"]).max(axis=2)
    assert error[seen].max() < 5e-3 < np.median(np.abs(there["uv"] - here["uv"]).max(axis=2)[seen])
    assert seen.mean() > 0.5 and (is_inner & ~is_same).sum() > 50
    assert is_hidden[is_inner & ~is_same].all()


def test_a_motion_camera_has_no_last_frame():
    with pytest.raises(pt.InputError, match="says nothing of the last frame"):
        pt.render("cornell-box", aovs=["motion", "motion_backward"], motion_camera=0)
