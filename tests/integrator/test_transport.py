"""Furnaces, glass, opacity and ray offsets, against closed forms."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.packed import pack_bvh
from tests.support.scenes import (
    BLACK,
    BOX,
    INSIDE_OUT_BOX,
    MIRROR,
    QUAD,
    assert_mean,
    glow,
    mean_and_error,
    place,
    probe,
    small,
    wall,
)

pytestmark = pytest.mark.usefixtures("device")
FROM_INSIDE = pt.Camera((0.1, 0.05, 0.2), (0, 0, -1), fov=120)


@pytest.mark.parametrize("strategy", ["mis", "bsdf"])
@pytest.mark.parametrize(
    ("albedo", "bounces"), [(0.5, None), (0.9, None), (0.5, 0), (0.5, 1), (0.9, 2), (0.9, 7)]
)
def test_glowing_box(albedo, bounces, strategy):
    scene = pt.Scene([place(INSIDE_OUT_BOX, pt.Lambert(albedo, emission=1))], cameras=[FROM_INSIDE])
    expected = (1 - albedo ** (np.inf if bounces is None else bounces + 1)) / (1 - albedo)
    assert_mean(small(scene, spp=4096, max_bounces=bounces, strategy=strategy), expected)


def test_paths_end_in_a_sealed_white_room_and_no_light_gets_in():
    scene = pt.Scene([place(pt.shapes.sphere(24), pt.Lambert(1))], cameras=[FROM_INSIDE], environment=1)
    assert not small(scene, spp=64).rgb.any()


@pytest.mark.parametrize("spp", [1, 7, 1000, 2**22 + 3])
def test_no_drift(spp):
    assert (small(wall(pt.Lambert(0.5), environment=1), spp, (1, 1)).rgb == 0.5).all()
    sunlit = wall(pt.Lambert(0.5), lights=[pt.DirectionalLight((0, 0, -1))])
    assert small(sunlit, spp, (1, 1)).rgb == pytest.approx(np.full((1, 1, 3), 0.5 / np.pi), rel=5e-7)


@pytest.mark.parametrize("instanced", [False, True])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("shift", [0, 1e4])
def test_a_tilted_plane_does_not_shadow_itself(scale, shift, instanced, monkeypatch):
    """The plane is there twice, so that skipping the ray's own triangle is not enough."""
    monkeypatch.setattr(pack_bvh, "COPY_BUDGET", 0 if instanced else 10)
    matrix = pt.transform(rotate=(23, 37, 11), scale=scale, translate=(shift,) * 3)
    normal, centre = matrix[:3, 2] / scale, matrix[:3, 3]
    objects = [pt.Object(QUAD, pt.Lambert(0.5), matrix)] * 2
    if scale == 1e3:  # keeps the scene's centre, and so its origin, far from the plane
        objects.append(place(BOX, BLACK, translate=-centre))
    scene = pt.Scene(objects, lights=[pt.DirectionalLight(-normal)])
    image = small(scene, 16, (32, 32), camera=pt.Camera(centre + scale * (normal + 0.3), centre, fov=15))
    assert image.rgb == pytest.approx(np.full((32, 32, 3), 0.5 / np.pi), rel=1e-5)


@pytest.mark.parametrize("turn", [(0, 0, 0), (20, 30, 0)])
def test_a_blocker_just_behind_glass_is_not_skipped(turn):
    behind = pt.transform(rotate=turn) @ pt.transform(translate=(0, 0, -4e-5))
    objects = [place(QUAD, pt.Glass(ior=1), rotate=turn), pt.Object(QUAD, BLACK, behind)]
    assert small(pt.Scene(objects, environment=1), camera=probe(height=0.5)).rgb.max() < 1e-9
    assert_mean(small(pt.Scene(objects[:1], environment=1), camera=probe(height=0.5)), 1)


def slabs(*materials, camera=None):
    """Nested slabs, the first 1 thick and each next half as thick, in front of an emitter."""
    objects = [place(BOX, m, scale=np.array([9, 9, 1]) / 2**i) for i, m in enumerate(materials)]
    backlight = place(QUAD, glow(1), translate=(0, 0, -2))
    return pt.Scene([*objects, backlight], cameras=[camera or probe()])


@pytest.mark.parametrize(
    ("indices", "expected"), [((1.5,), 0.923077), ((1.5, 1.5), 0.923077), ((1.5, 1.33), 0.916946)]
)
def test_nested_glass(indices, expected):
    assert_mean(small(slabs(*(pt.Glass(ior=ior) for ior in indices)), spp=8192), expected, power=0.002)


def test_absorption_follows_the_innermost_solid():
    outer, inner = np.array([0.2, 1, 3]), np.array([2, 0, 0.5])
    scene = slabs(pt.Glass(ior=1, absorption=outer), pt.Glass(ior=1, absorption=inner))
    assert_mean(small(scene, spp=4096), np.exp(-0.5 * outer - 0.5 * inner))


def test_absorbing_slab_with_its_inner_reflections():
    once = np.exp(-0.7)
    assert_mean(small(slabs(pt.Glass(absorption=0.7)), spp=8192), 0.96**2 * once / (1 - (0.04 * once) ** 2))


def test_a_camera_inside_glass_sees_through_it():
    lamp = place(QUAD, glow(1), translate=(0, 0, -0.25), scale=0.1)
    scene = pt.Scene([place(BOX, pt.Glass(absorption=2)), lamp], cameras=[probe(distance=0.25)])
    assert_mean(small(scene), np.exp(-1))


def test_radiance_inside_glass_is_greater_by_the_index_squared():
    scene = pt.Scene([place(pt.shapes.sphere(64).replace(normals=None), pt.Glass())], environment=1)
    assert_mean(small(scene, 1024, camera=FROM_INSIDE), 1.5**2)


def test_a_light_inside_glass_is_absorbed_on_its_way():
    tank = place(BOX, pt.Glass(ior=1, absorption=0.5), scale=4)
    scene = wall(pt.Lambert(1), others=[tank], lights=[pt.PointLight((0, 0, 1))], camera=probe(distance=3))
    assert_mean(small(scene, max_bounces=2), np.exp(-0.5 * 2) * np.exp(-0.5) / np.pi)


def test_too_many_nested_solids_are_reported():
    sheets = [place(QUAD, pt.Glass(ior=1), translate=(0, 0, -i / 10)) for i in range(9)]
    with pytest.warns(pt.PathtracerWarning, match="more than 7 solids"):
        small(pt.Scene(sheets, environment=1), spp=1, camera=probe())


@pytest.mark.parametrize("material", [pt.Glass(), pt.Glass(ior=1, roughness=0.5), pt.Lambert(1), MIRROR])
def test_lossless_objects_vanish_in_a_furnace(material):
    objects = [
        place(BOX, material, rotate=(20, 30, 0)),
        place(BOX, material, translate=(0.7, 0.9, 1), scale=0.5),
    ]
    assert_mean(small(pt.Scene(objects, environment=1), 1024, camera=pt.Camera((0, 0, 3))), 1)


@pytest.mark.parametrize(("preserving", "expected"), [(False, 1 - np.log(2)), (True, 1)])
def test_rough_metal_furnace(preserving, expected):
    metal = pt.CookTorrance(1, metallic=1, roughness=1, energy_preserving=preserving)
    assert_mean(small(wall(metal, environment=1), spp=8192), expected, rounding=1e-3)


@pytest.mark.parametrize("roughness", [0.1, 0.5, 1])
def test_partial_metal_furnace(roughness):
    def sphere(metallic, **options):
        material = pt.CookTorrance(1, metallic=metallic, roughness=roughness, **options)
        scene = pt.Scene([place(pt.shapes.sphere(32).replace(normals=None), material)], environment=1)
        return small(
            scene, 2048, camera=probe(distance=3, height=1.4), max_bounces=1, seed=int(10 * metallic)
        )

    (low, a), (middle, b), (high, c) = (mean_and_error(sphere(metallic)) for metallic in (0, 0.5, 1))
    assert (np.abs(middle - (low + high) / 2) < 4.5 * np.sqrt(b**2 + (a**2 + c**2) / 4)).all()
    for metallic in (0, 0.5, 1):
        assert_mean(sphere(metallic, energy_preserving=True), 1, rounding=1e-3)


@pytest.mark.parametrize("roughness", [0, 1e-4, 1e-2, 1.1e-2])
def test_zero_roughness(roughness):
    metal = MIRROR.replace(roughness=roughness)
    assert_mean(small(wall(metal, environment=1, camera=probe(40))), 1)
    lit = small(
        wall(metal, lights=[pt.PointLight((-1, 0, 1))], camera=probe(45)), size=(1, 1), filter="center"
    )
    assert np.isfinite(lit.rgb).all()


def test_blended_layers_multiply_and_are_not_bounces():
    veils = [place(QUAD, BLACK.replace(opacity=0.5), translate=(0, 0, z)) for z in (0.1, 0.2, 0.2)]
    assert_mean(small(wall(glow(1), others=veils), spp=16384, max_bounces=0), 0.125, power=0.02)


@pytest.mark.parametrize(("opacity", "expected"), [(0.49, 1), (0.5, 0)])
def test_alpha_cutoff(opacity, expected):
    mask = place(QUAD, BLACK.replace(opacity=opacity, alpha_cutoff=0.5), translate=(0, 0, 0.1))
    assert_mean(small(wall(glow(1), others=[mask])), expected)


@pytest.mark.parametrize("instanced", [False, True])
@pytest.mark.parametrize(
    ("scale", "seen"), [((1, 1, 1), 1), ((-1, 1, 1), 1), ((1, 1, -1), 0), ((-1, 1, -1), 0)]
)
def test_only_the_camera_skips_culled_backs(scale, seen, instanced, monkeypatch):
    monkeypatch.setattr(pack_bvh, "COPY_BUDGET", 0 if instanced else 10)
    card = place(QUAD, BLACK.replace(cull_backfaces=True), translate=(0, 0, 0.5), scale=scale)
    floor = pt.Lambert(1, emission=1)
    scene = wall(floor, others=[card, card], lights=[pt.DirectionalLight((0, 0, -1))])
    assert_mean(small(scene, max_bounces=1), 1 - seen)


def test_non_finite_samples_are_counted_and_reported():
    scene = wall(
        pt.Lambert(1), lights=[pt.PointLight((0, 0, 1e-6), intensity=1e30)], camera=probe(height=1e-9)
    )
    with pytest.warns(pt.PathtracerWarning, match="20 samples were not finite"):
        image = pt.render(scene, size=(2, 2), spp=5)
    assert image.metadata["non_finite_samples"] == 20
    assert np.isfinite(image.rgb).all()


@pytest.mark.parametrize("transmission", [0.25, 0.75])
def test_a_partly_transmissive_solid_gains_no_light(transmission):
    """glTF's own model is within 2% of white at this angle."""
    ball = pt.Object(pt.shapes.sphere(32), pt.CookTorrance(1, roughness=0.05, transmission=transmission))
    scene = pt.Scene([ball], cameras=[pt.Camera((0, 0, 5), fov=15)], environment=1)
    assert_mean(small(scene), 1, power=0.05, rounding=0.02)
