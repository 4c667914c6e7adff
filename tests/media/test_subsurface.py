"""Subsurface scattering by random walk, and diffuse transmission."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.subsurface import single_scattering_albedo
from pathtracer.testing import assert_bsdf_follows_pdf
from tests.support.media import filled, half_space_reflectance
from tests.support.scenes import BOX, QUAD, assert_mean, glow, place, probe, small, wall

pytestmark = pytest.mark.media

COLOR = np.array([0.9, 0.5, 0.1])
OF_HALF_SPACE = [half_space_reflectance(albedo) for albedo in single_scattering_albedo(COLOR)]
LEAF = pt.DiffuseTransmission((0.1, 0.4, 0.2), (0.5, 0.3, 0.1))
SHEETS = [
    LEAF,
    pt.CookTorrance(
        COLOR, diffuse_transmission=0.4, transmittance=(0.2, 1, 0.5), transmission=0.3, thin_walled=True
    ),
    pt.Disney(COLOR, diffuse_transmission=0.6, sheen=1, clearcoat=1, clearcoat_gloss=0.3),
]


def matt(color, mean_free_path):
    return pt.CookTorrance(color, specular=0, mean_free_path=mean_free_path)


@pytest.mark.parametrize("color", [0.02, 0.2, 0.5, 0.8, 0.97])
def test_the_albedo_gives_the_colour_back(color):
    assert half_space_reflectance(single_scattering_albedo(color)) == pytest.approx(color, abs=0.003)


def test_a_thick_piece_has_its_colour(device):
    texture = pt.Texture(np.array([[COLOR, COLOR[::-1]]], np.float32), filter="nearest")
    block = place(BOX, matt(texture, (0.002, 0.001, 0.0005)), translate=(0.25, 0, 0))
    scene = pt.Scene([block], environment=1, cameras=[probe()])
    assert_mean(small(scene, 2048), OF_HALF_SPACE)


def test_a_thin_slab_that_only_absorbs_does_not_bleach(device):
    slab = place(BOX, matt(0, 0.02), scale=(50, 50, 0.01))
    behind = place(QUAD, glow(1), translate=(0, 0, -0.01), scale=100)
    assert_mean(small(pt.Scene([slab, behind], cameras=[probe()]), 1024), 0.4432, rounding=2e-3)


@pytest.mark.parametrize("material", [matt(1, (0.05, 0.1, 0.4)), pt.Mix([matt(1, 0.2), pt.Lambert(1)], 0)])
def test_a_coarse_white_ball_vanishes_in_a_furnace(device, material):
    scene = pt.Scene([pt.Object(pt.shapes.sphere(6), material)], environment=1, cameras=[probe(20, 3, 2)])
    image = small(scene, 4096)
    assert_mean(image, 1)
    assert np.abs(image.rgb.mean(axis=2) - 1).max() < 0.04


@pytest.mark.parametrize("material", [matt(COLOR, 0.001), pt.Disney(COLOR, specular=0, mean_free_path=0.001)])
def test_the_walk_is_no_bounce(device, material):
    scene = wall(material, lights=[pt.DirectionalLight((0, 0, -1), intensity=np.pi)])
    scene = scene.replace(objects=[place(BOX, material)])
    assert_mean(small(scene, 2048, max_bounces=1), COLOR, power=0.02, rounding=0.01)
    assert not small(scene, 4, max_bounces=0).rgb.any()


def test_an_open_mesh_is_a_half_space_in_front_and_diffuse_behind(device):
    for degrees in 0, 180:
        scene = wall(matt(COLOR, 0.01), environment=1, camera=probe(degrees))
        with pytest.warns(pt.PathtracerWarning, match="not closed"):
            assert_mean(small(scene, 2048), COLOR if degrees else OF_HALF_SPACE)


def test_a_lamp_inside_shines_out(device):
    """All the power of a point light leaves a white ball, which is then a Lambertian emitter."""
    ball = pt.Object(pt.shapes.sphere(exact=True), matt(1, 0.5))
    scene = pt.Scene([ball], lights=[pt.PointLight((0, 0, 0))], cameras=[probe(0, 3, 0.5)])
    assert_mean(small(scene, 16384), 1 / np.pi, power=0.02)


def test_fog_does_not_displace_a_subsurface_material(device):
    block = place(BOX, matt(COLOR, 0.01), translate=(0, 0, -4.5), scale=10)
    clear = filled(pt.Medium(absorption=1e-6), translate=(0, 0, -4.501), scale=(20, 20, 9.999))
    scene = pt.Scene([block, clear], environment=1, cameras=[probe()])
    assert_mean(small(scene, 2048), OF_HALF_SPACE)


@pytest.mark.parametrize("degrees", [30, 150])
def test_a_sheet_reflects_and_transmits_in_both_renderers(device, degrees):
    sun = pt.DirectionalLight((0, 0.6, -0.8), intensity=np.pi)
    scene = wall(LEAF, lights=[sun], environment=0.5, camera=probe(degrees))
    lit = LEAF.base_color if degrees < 90 else LEAF.transmittance
    expected = 0.8 * np.array(lit) + 0.5 * np.add(LEAF.base_color, LEAF.transmittance)
    assert_mean(small(scene, 1024), expected)
    assert np.allclose(pt.rasterize(scene, size=(4, 4)).rgb, expected, rtol=2e-3)


def test_a_translucent_solid_absorbs(device):
    """Its inner faces transmit all, so the light crosses once, in a direction that is weighted by the cosine."""
    material = pt.CookTorrance(0, specular=0, diffuse_transmission=1, absorption=50)
    things = [
        place(BOX, material, scale=(50, 50, 0.01)),
        place(QUAD, glow(1), translate=(0, 0, -0.01), scale=100),
    ]
    assert_mean(small(pt.Scene(things, cameras=[probe()]), 1024), 0.4432, rounding=2e-3)


@pytest.mark.parametrize("material", SHEETS)
def test_the_translucent_lobe_is_sampled_by_its_density(device, material):
    assert_bsdf_follows_pdf(material, cosines=(0.9, 0.3), count=100_000)


def test_gltf_shares_the_diffuse_lobe_under_its_fresnel_term(device):
    plain = pt.CookTorrance(COLOR, roughness=0.4)
    sheet = plain.replace(diffuse_transmission=0.25, transmittance=COLOR[::-1])
    view, light = (0.8, 0, 0.6), np.array([-0.6, 0, 0.8])
    whole, specular = (pt.bsdf_of(plain.replace(base_color=c)).evaluate(view, light)[0] for c in (COLOR, 0))
    front, back = (pt.bsdf_of(sheet).evaluate(view, light * (1, 1, side))[0] for side in (1, -1))
    assert np.allclose(front, specular + 0.75 * (whole - specular), rtol=1e-4)
    assert np.allclose(back, 0.25 * (whole - specular) / COLOR * COLOR[::-1], rtol=1e-4)


def test_principledthin_is_mitsubas(device, mitsuba, tmp_path):
    values = {"roughness": 0.7, "diff_trans": 0.8, "flatness": 0.3, "sheen": 0.5, "sheen_tint": 0.4}
    floats = "".join(f'<float name="{name}" value="{value}"/>' for name, value in values.items())
    bsdf = f'<bsdf type="principledthin"><rgb name="base_color" value="0.9,0.5,0.1"/>{floats}</bsdf>'
    (tmp_path / "a.xml").write_text(f'<scene version="3.0.0"><shape type="rectangle">{bsdf}</shape></scene>')
    ours = pt.bsdf_of(pt.load(tmp_path / "a.xml", strict=True).objects[0].material)
    theirs = mitsuba.load_file(str(tmp_path / "a.xml")).shapes()[0].bsdf()
    for view, light in np.random.default_rng(0).normal(size=(20, 2, 3)):
        point = mitsuba.SurfaceInteraction3f()
        point.wi, light = (view := view / np.linalg.norm(view)), light / np.linalg.norm(light)
        assert np.allclose(
            ours.evaluate(view, light)[0], theirs.eval(mitsuba.BSDFContext(), point, light), atol=1e-5
        )
