"""The rasterizer's fog and subsurface diffusion, against the path tracer's single scattering."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.comparison.ladder.compare_scene import compare_scene
from pathtracer.comparison.verdict.criteria import Criteria
from tests.support.media import as_grid, filled
from tests.support.reference_open_pbr import subsurface_ball
from tests.support.scenes import QUAD, glow, place, probe
from tools.technique_cases import CASES

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.media]

COLOR = np.array([0.5, 1, 2])
SUN = pt.DirectionalLight((1, 0, 0))


@pytest.mark.parametrize("medium", [pt.Medium(absorption=COLOR), as_grid(pt.Medium(absorption=COLOR))])
def test_volumes_nest_and_dim_what_lies_behind_and_through_glass(medium):
    ball = filled(pt.Medium(emission=0.2), pt.shapes.sphere(16), scale=(1, 1, 0.25))
    veil = place(QUAD, pt.Lambert(0, opacity=0.5), translate=(0, 0, -0.6))
    things = [filled(medium, scale=(3, 3, 1)), ball, veil, place(QUAD, glow(2), translate=(0, 0, -2))]
    image = pt.rasterize(pt.Scene(things, cameras=[probe(0, 3)]), size=(2, 2))
    assert np.allclose(image.rgb, np.exp(-0.5 * COLOR) + 0.1 * np.exp(-0.25 * COLOR), rtol=1e-3)


def test_shafts_dim_the_light_on_its_way_and_distance_fog_does_not():
    scene = pt.Scene([filled(pt.Medium(scattering=COLOR))], lights=[SUN], cameras=[probe(0, 3)])
    lit = (1 - np.exp(-COLOR)) / (4 * np.pi)
    with pt.Renderer(scene) as renderer:
        for fog, expected in {"shafts": lit * np.exp(-COLOR / 2), "distance": lit, "none": 0}.items():
            assert np.allclose(renderer.rasterize(size=(2, 2), fog=fog).rgb, expected, rtol=1e-3)
        image = renderer.rasterize(size=(2, 2), transparent=True)
    assert np.allclose(image.alpha, 1 - np.exp(-COLOR).mean(), rtol=1e-3)
    assert np.allclose(image.rgb, lit * np.exp(-COLOR / 2), rtol=1e-3)


@pytest.mark.parametrize(("name", "most"), [("fog", 0.2), ("smoke", 0.2), ("subsurface", 0.3)])
def test_the_better_technique_is_nearer_to_the_truth(name, most):
    """A blur on the screen cannot bring light through an object, which is most of what is left of the last."""
    case, size = CASES[name], (64, 36)
    truth = case.true_image(size)
    with pt.Renderer(case.scene) as renderer:
        first, last = (
            case.error(renderer.rasterize(size=size, **case.techniques[i]), truth) for i in (0, -1)
        )
    assert last < 0.85 * first
    assert last < most


@pytest.mark.filterwarnings("ignore:the mesh around")
def test_diffusion_keeps_even_light_and_a_crop_is_a_part_of_the_whole():
    with pt.Renderer("subsurface") as renderer:
        whole, part = (renderer.rasterize(size=(64, 36), crop=crop).rgb for crop in (None, (20, 10, 9, 9)))
    assert (part == whole[10:19, 20:29]).all()
    wax = pt.CookTorrance(COLOR / 2, specular=0, mean_free_path=0.3)
    image = pt.rasterize(
        pt.Scene([place(QUAD, wax, scale=4)], environment=1, cameras=[probe(0, 3, 1)]), size=(16, 16)
    )
    assert np.allclose(image.rgb, COLOR / 2, rtol=1e-3)
    ball = pt.Object(pt.shapes.sphere(16), wax)
    image = pt.rasterize(pt.Scene([ball], environment=1, cameras=[probe(0, 3, 1)]), size=(16, 16))
    assert np.allclose(
        image.rgb, subsurface_ball(COLOR / 2, [0.3 / ball.mesh.positions.max()] * 3, 0), atol=0.05
    )
    assert np.allclose(image.rgb, image.rgb[0, 0], rtol=1e-3)


def test_a_shape_that_is_no_box_is_named():
    scene = pt.Scene([filled(pt.Medium(absorption=1), pt.shapes.torus(8))], environment=1)
    with pytest.warns(pt.PathtracerWarning, match="fills the box around"):
        pt.rasterize(scene, size=(2, 2))


def test_a_holdout_that_is_drawn_as_fog_is_reported():
    scene = pt.Scene([filled(pt.Medium(absorption=1)).replace(holdout=True)], environment=1)
    with pytest.warns(pt.PathtracerWarning, match="as ordinary fog"):
        pt.rasterize(scene, size=(2, 2))


def test_the_ladder_has_a_rung_for_single_scattering():
    """The rasterizer fills the torus's whole box, which is wrong from the first scattering on."""
    ring = filled(pt.Medium(scattering=0.05), pt.shapes.torus(16), rotate=(90, 0, 0))
    scene = pt.Scene([ring], lights=[SUN.replace(intensity=500)], cameras=[probe(0, 3, 2.4)])
    result = compare_scene(scene, Criteria(), size=(16, 16), spp=64)
    assert [cause.kind for cause in result.causes] == ["single-scattering"]
    assert result.causes[0].explained > 0.9
