"""The alpha test, blending and transmission."""

import itertools

import numpy as np
import pytest

import pathtracer as pt
from tests.support.scenes import BLACK, BOX, QUAD, glow, place, probe, wall

pytestmark = pytest.mark.usefixtures("device")


def drawn(scene, size=(1, 1), **options):
    return pt.rasterize(scene, size=size, shadows=False, **options)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_each_sample_blends_in_its_own_order(order):
    """Red and green cross in the middle, so no order of whole objects is right."""
    cards = [
        place(QUAD, glow(color, opacity=0.5), rotate=(0, turn, 0), scale=3)
        for color, turn in (((1, 0, 0), 20), ((0, 1, 0), -20))
    ]
    cards.append(place(QUAD, glow((0, 0, 1), opacity=0.2), translate=(0, 0, 0.7), scale=3))
    image = drawn(
        pt.Scene([cards[index] for index in order], environment=9, cameras=[probe(height=1)]),
        (2, 1),
        msaa=4,
        transparent=True,
    )
    assert image.rgb[0] == pytest.approx(np.array([[0.4, 0.2, 0.2], [0.2, 0.4, 0.2]]))
    assert image.alpha == pytest.approx(np.full((1, 2), 0.8))


def test_layers_at_equal_depth_all_count_and_those_behind_a_wall_do_not():
    cards = [
        place(QUAD, BLACK.replace(opacity=0.1), translate=(0, 0, z), scale=100)
        for z in [0.5] * 20 + [0, -0.1]
    ]
    assert drawn(wall(pt.Lambert(1), environment=1, others=cards)).rgb[0, 0, 0] == pytest.approx(0.9**21)


@pytest.mark.parametrize("msaa", [1, 8])
def test_the_alpha_test_is_made_at_each_sample(msaa):
    ramp = pt.Texture([[0.0, 1.0]], uv_transform=((0.5, 0, 0.25), (0, 1, 0)))
    scene = pt.Scene(
        [place(QUAD, BLACK.replace(opacity=ramp, alpha_cutoff=0.3125))],
        environment=1,
        cameras=[probe(height=1)],
    )
    row = drawn(scene, (4, 4), msaa=msaa, transparent=True).alpha[1]
    assert row.tolist() == [0, 1 if msaa == 1 else 0.75, 1, 1]


def test_a_slab_of_glass_passes_what_two_faces_and_its_absorption_leave():
    slab = place(
        BOX, pt.Glass(absorption=(0, 1, 2), base_color=0.9), translate=(0, 0, 0.5), scale=(9, 9, 0.5)
    )
    assert drawn(wall(glow(1), others=[slab])).rgb[0, 0] == pytest.approx(
        (0.96 * 0.9) ** 2 * np.exp([0, -0.5, -1]), rel=1e-5
    )


@pytest.mark.parametrize("material", [pt.Glass(), pt.Disney(1, transmission=1, roughness=0)])
def test_clear_glass_vanishes_in_an_even_sky_and_is_opaque_to_alpha(material):
    scene = pt.Scene(
        [place(pt.shapes.sphere(64), material)], environment=1, cameras=[probe(distance=3, height=1.3)]
    )
    image = drawn(scene, (8, 8), transparent=True)
    assert image.rgb == pytest.approx(np.ones((8, 8, 3)), abs=0.01)
    assert (image.alpha == 1).all()


def test_a_camera_inside_a_solid_looks_through_its_absorption():
    scene = wall(
        glow(1),
        others=[place(BOX, pt.Glass(ior=1, absorption=(0, 1, 2)), scale=20)],
        camera=probe(distance=3),
    )
    assert drawn(scene).rgb[0, 0] == pytest.approx(np.exp([0, -3, -6]), rel=1e-5)
