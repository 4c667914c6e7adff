"""glTF's layers, plastic, unlit, bumps and second UV sets: the two renderers against each other and closed forms."""

import numpy as np
import pytest

import pathtracer as pt
from tests.raster.likeness import assert_alike
from tests.support.scenes import BOX, QUAD, assert_mean, glow, place, probe, small, wall

pytestmark = pytest.mark.usefixtures("device")
RNG = np.random.default_rng(0)
NOISE = pt.Texture(RNG.integers(40, 256, (8, 8, 3), np.uint8))
TILTS = pt.Texture(RNG.uniform((0.35, 0.35, 0.9), (0.65, 0.65, 1), (8, 8, 3)))
RAMP = pt.Texture([[0.0, 1.0]], wrap="clamp")
MATERIALS = {
    "clearcoat": pt.CookTorrance(NOISE, clearcoat=0.8, clearcoat_roughness=0.3, clearcoat_normal_map=TILTS),
    "sheen": pt.CookTorrance(0.2, sheen_color=NOISE, sheen_roughness=0.5),
    "anisotropy": pt.CookTorrance(metallic=1, anisotropy=0.7, anisotropy_rotation=30, anisotropy_map=NOISE),
    "iridescence": pt.CookTorrance(
        0.3, metallic=0.5, iridescence=1, iridescence_thickness=NOISE.replace(scale=600)
    ),
    "plastic": pt.Plastic(NOISE, roughness=0.4),
    "unlit": pt.Unlit(NOISE),
    "bump": pt.Lambert(bump_map=NOISE, bump_scale=0.05),
}
# Out of sight, these make all the scenes here share their kernels.
UNSEEN = [
    place(QUAD, material, translate=(0, 500, 0), scale=1e-3)
    for material in (*MATERIALS.values(), pt.CookTorrance(clearcoat=1, emission=1e-20), pt.Glass())
]
FAINT = pt.PointLight((0, 500, 1), intensity=1e-20)


def shared(scene):
    return scene.replace(objects=[*scene.objects, *UNSEEN], lights=scene.lights or [FAINT])


def assert_both(scene, traced, drawn=None):
    scene = shared(scene)
    assert_mean(small(scene, 4096), traced, rounding=1e-3)
    frame = pt.rasterize(scene, size=(1, 1), shadows=False)
    assert frame.rgb[0, 0] == pytest.approx(np.broadcast_to(drawn or traced, 3), rel=1e-3)


@pytest.mark.parametrize("name", MATERIALS)
def test_punctual_light_is_the_same_in_both(name):
    ball, floor = (
        place(pt.shapes.sphere(24), MATERIALS[name]),
        place(QUAD, MATERIALS[name], rotate=(-50, 10, 0), scale=12),
    )
    lamp = pt.PointLight((2, 2, 3), intensity=9)
    scene = shared(pt.Scene([ball, floor], lights=[lamp], cameras=[pt.Camera((0.3, 0.5, 3.5))]))
    view = {"size": (64, 64), "shadows": False}
    frame = pt.rasterize(scene, texture_filter="bilinear", **view).rgb
    truth = pt.render(scene, spp=1, filter="center", max_bounces=1, **view).rgb
    assert (truth > 0).mean() > 0.8
    assert_alike(frame, truth, 0.99, rtol=1e-3)


@pytest.mark.parametrize("degrees", [0, 60])
@pytest.mark.parametrize(
    ("material", "tolerance"),
    [
        (pt.CookTorrance(0.5, clearcoat=1, clearcoat_roughness=0.3), 0.02),
        (pt.CookTorrance(0.2, sheen_color=1, sheen_roughness=0.5), 0.02),
        (pt.CookTorrance(0.6, metallic=1, roughness=0.3, iridescence=1), 0.06),
        (pt.CookTorrance(0.7, roughness=0, transmission=1, thin_walled=True), 0.01),
        (pt.Plastic(0.5, roughness=0.3), 0.02),
    ],
)
def test_in_an_even_sky_the_split_sum_is_the_albedo(material, tolerance, degrees):
    scene = shared(wall(material, environment=1, camera=probe(degrees)))
    truth = small(scene, 1024).rgb.mean(axis=(0, 1))
    assert pt.rasterize(scene, size=(1, 1), shadows=False).rgb[0, 0] == pytest.approx(truth, rel=tolerance)


def test_occlusion_dims_only_the_rasterizers_sky():
    sun = pt.DirectionalLight((0, 0, -1), intensity=np.pi)
    assert_both(wall(pt.Lambert(0.5, occlusion=0.25), environment=1, lights=[sun]), 1, 0.625)


def test_unlit_ignores_the_light_and_lights_its_neighbours():
    assert_both(wall(pt.Unlit((0.2, 0.4, 0.6)), environment=5, camera=probe(150)), (0.2, 0.4, 0.6))
    assert_mean(small(shared(wall(pt.Lambert(0.5), others=[place(BOX, pt.Unlit(0.8), scale=9)]))), 0.4)


@pytest.mark.parametrize(("degrees", "expected"), [(0, 0.5), (180, 0)])
def test_a_black_back(degrees, expected):
    assert_both(wall(pt.Lambert(0.5, black_back=True), environment=1, camera=probe(degrees)), expected)


@pytest.mark.parametrize("degrees", [0, 70])
def test_a_coat_dims_the_emission_by_its_fresnel_term(degrees):
    coated = pt.CookTorrance(0, specular=0, emission=2, clearcoat=0.5)
    fresnel = 0.04 + 0.96 * (1 - np.cos(np.radians(degrees))) ** 5
    assert_both(wall(coated, camera=probe(degrees)), 2 * (1 - 0.5 * fresnel))


def test_a_bump_map_tilts_the_normal_by_its_slope():
    """The ramp rises by 25 m over the middle 50 m of the wall, toward +X."""
    sun = pt.DirectionalLight((1, 0, -1), intensity=np.pi)
    cosine = np.dot((-0.5, 1), (-1, 1)) / np.hypot(0.5, 1) / np.hypot(1, 1)
    assert_both(wall(pt.Lambert(1, bump_map=RAMP, bump_scale=25), lights=[sun]), cosine)


@pytest.mark.parametrize(("uv_set", "expected"), [(0, 0.5), (1, 0.9), (2, 0)])
def test_each_texture_reads_its_own_uv_set(uv_set, expected):
    mesh = QUAD.replace(uvs=np.hstack([QUAD.uvs, QUAD.uvs + 0.2]))
    assert_both(wall(glow(RAMP.replace(uv_set=uv_set), bump_map=RAMP), mesh), expected)


@pytest.mark.parametrize(("relative", "ratio"), [(True, 1.5), (False, 1.5 / 1.2)])
def test_a_relative_index_ignores_the_solid_around_it(relative, ratio):
    """A black wall lies behind the surface, so only its reflection of the glowing box is seen."""
    around = place(BOX, pt.Glass(ior=1.2), scale=50)
    lamp = place(QUAD, glow(1), rotate=(180, 0, 0), translate=(0, 0, 2))
    inner = [
        place(QUAD, pt.Glass(relative_ior=relative), scale=9),
        place(QUAD, glow(0), translate=(0, 0, -1), scale=9),
    ]
    image = small(shared(pt.Scene([around, lamp, *inner], cameras=[probe()])), 2048)
    assert_mean(image, ((ratio - 1) / (ratio + 1)) ** 2, power=0.05)
