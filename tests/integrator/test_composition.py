"""What must hold whichever features a scene has together, on seeded random scenes and on pairs with closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import pathtracer as pt
from pathtracer.analysis.sweep import swept
from pathtracer.compute import backend
from pathtracer.selftest.scenes import ROWS
from tests.support.caustics import SPOT, SPOT_RADIANCE, in_mirror
from tests.support.media import filled
from tests.support.random_scenes import BALL, random_scene, with_everything
from tests.support.scenes import (
    BLACK,
    BOX,
    FALSE_ALARM,
    INSIDE_OUT_BOX,
    QUAD,
    assert_mean,
    glow,
    place,
    probe,
    same,
    small,
    wall,
)

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.exact_kernels,
    pytest.mark.filterwarnings("ignore:light that comes from small lights", "ignore:BSDF sampling alone"),
]
SEEDS = range(8)
INK, WAX = pt.Medium(absorption=1), pt.CookTorrance(0.7, specular=0, mean_free_path=(0.2,) * 3)


def render(scene, spp=256, **options):
    return small(with_everything(scene), spp, **{"shutter": 1, "pilot": False} | options)


def quadrants(images):
    """The mean of each quadrant of the mean of those images, and its variance."""
    means, variances = (
        np.mean(layers, axis=0, dtype=float).reshape(2, 4, 2, 4, 3).mean(axis=(1, 3))
        for layers in ([image.rgb for image in images], [image.stderr**2 for image in images])
    )
    return means, variances / (16 * len(images))


def assert_agree(first, second, slack=0):
    """Each side is a list of images. `slack` is a relative allowance for bias. The noise may not be large."""
    (first, variance), (second, other) = quadrants(first), quadrants(second)
    limit = (
        stats.t.isf(FALSE_ALARM / (2 * first.size), 60) * np.sqrt(variance + other) + (slack + 1e-5) * first
    )
    assert (np.abs(first - second) <= limit).all(), (first, second, limit)
    assert np.median(limit / first) < 0.06


@pytest.mark.parametrize("seed", range(24))
def test_a_white_furnace_stays_white(seed):
    assert_mean(render(random_scene(seed, is_white=True), pilot=seed < 4), 1, power=0.03)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_blurred_image_is_the_mean_of_its_stills(seed):
    """The slack is for the error of the midpoint rule."""
    scene = random_scene(seed)
    stills = [render(scene.at((step + 0.5) / 12), 128, seed=1 + step, shutter=0.002) for step in range(12)]
    assert_agree([render(scene, 2048)], stills, slack=0.005)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_ways_of_finding_light_agree(seed):
    scene = random_scene(seed)
    usual = [render(scene, 2048)]
    for other in {"integrator": "naive", "spp": 4096}, {"strategy": "light"}, {"pilot": True, "spp": 512}:
        assert_agree(usual, [render(scene, **{"spp": 2048, "seed": 1} | other)])


@pytest.mark.parametrize("seed", SEEDS)
def test_what_does_nothing_changes_nothing(seed):
    scene = random_scene(seed)
    idle = [place(QUAD, pt.Lambert(0, opacity=0), translate=(0, 0, 0.2), scale=3)]
    idle.append(filled(pt.Medium(), translate=(0, 0, 1.9), scale=(1.5, 1.5, 0.2)))
    assert_agree(
        [render(scene, 2048)], [render(scene.replace(objects=[*scene.objects, *idle]), 2048, seed=1)]
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_what_is_far_away_changes_nothing_and_photons_agree_with_paths(seed):
    """Without the far objects, a scene has its own lean kernels. The slack is for the blur of the photons."""
    scene = random_scene(seed, only=("matte", "mirror", "glass"), moves=False)
    usual = [render(scene, 2048)]
    assert_agree(usual, [small(scene, 1024, integrator="photon", pilot=False, seed=1)], slack=0.01)


@pytest.mark.parametrize("seed", [0, 1])
def test_crops_threads_and_resumes_give_the_same_bytes(seed, tmp_path, monkeypatch):
    scene, options = random_scene(seed), {"pilot": True}
    whole = render(scene, 80, **options)
    part = render(scene, 80, crop=(1, 2, 5, 3), **options)
    assert same(part, pt.Image(*(layer[2:5, 1:6] for layer in (whole.rgb, whole.alpha, whole.stderr))))
    render(scene, 23, checkpoint=tmp_path / "begun.exr", **options)
    assert same(whole, render(scene, 80, resume=tmp_path / "begun.exr", **options))
    monkeypatch.setattr(backend, "_running", replace(backend.current_device(), threads=5))
    assert same(whole, render(scene, 80, **options))


@pytest.mark.parametrize(
    "ink", [filled(INK), place(BOX, pt.Glass(ior=1, absorption=1))], ids=["medium", "solid"]
)
def test_a_boundary_that_crosses_the_camera(ink):
    """For the first quarter of the shutter, the camera looks through 0.5 m of ink."""
    ink = ink.replace(transform=pt.transform(translate=(-0.25, 0, 1)), motion=pt.Motion(velocity=(-1, 0, 0)))
    assert_mean(render(pt.Scene([ink], environment=1, cameras=[probe()])), 0.75 + 0.25 * np.exp(-0.5))


@pytest.mark.parametrize(
    ("camera", "fraction"),
    [
        (probe(height=0.1), 0.5),
        (pt.Camera((0, 0, 1), fov=0.01, lens_radius=0.1, focus_distance=1e6), 0.5),
        (pt.Camera((0.1, 0, 2), (0.1, 0, 0), fov=0.01, near=1), 1),
    ],
    ids=["orthographic", "lens", "near plane"],
)
def test_rays_that_start_on_both_sides_of_a_boundary(camera, fraction):
    """Nothing is added here, so that it is the camera which makes paths probe their interiors."""
    scene = pt.Scene([filled(INK, translate=(0.5, 0, 1))], environment=1, cameras=[camera])
    assert_mean(small(scene, pilot=False), 1 - fraction + fraction * np.exp(-0.5))


@pytest.mark.parametrize("material", [WAX.replace(base_color=1), pt.Glass(ior=1.5)], ids=["wax", "glass"])
def test_a_wall_within_a_hidden_solid_stays_white(material):
    solid = place(BOX, material).replace(visible_to_camera=False)
    assert_mean(render(wall(pt.Lambert(1), environment=1, others=[solid]), 1024), 1, power=0.03)


def test_so_does_one_within_a_hidden_solid_that_casts_no_shadows():
    solid = place(BOX, pt.Glass()).replace(visible_to_camera=False, casts_shadows=False)
    assert_mean(render(wall(pt.Lambert(1), environment=1, others=[solid])), 1)


def test_passing_a_shadowless_solid_does_not_leave_the_solid_around_it():
    """The shadow ray passes the bead, and must stay in the clear water, which displaces the ink."""
    water = place(BOX, pt.Glass(ior=1), scale=3)
    bead = place(BOX, pt.Glass(), translate=(0.5, 0, 0.5), scale=0.1).replace(casts_shadows=False)
    lamp = pt.PointLight((1, 0, 1), intensity=2**1.5 * np.pi)
    scene = wall(pt.Lambert(0.5), lights=[lamp], others=[filled(INK, scale=4), water, bead])
    assert_mean(render(scene, max_bounces=1), 0.5)


def test_a_near_plane_within_a_solid_is_where_absorption_begins():
    ink, camera = place(BOX, pt.Glass(ior=1, absorption=1)), probe(distance=5).replace(near=5.2)
    assert_mean(render(pt.Scene([ink], environment=1, cameras=[camera])), np.exp(-0.3), rounding=1e-4)


def test_a_holdout_medium_stays_one_behind_transparent_glass():
    fog = filled(pt.Medium(absorption=1, emission=9)).replace(holdout=True)
    pane = place(QUAD, pt.Glass(ior=1, thin_walled=True), translate=(0, 0, 0.3), scale=0.5)
    image = render(
        pt.Scene([fog, pane], environment=0, cameras=[probe()]), transparent=True, transparent_glass=True
    )
    assert image.rgb.max() < 1e-6 and image.alpha.max() < 0.02


def test_a_walk_finds_a_lamp_within_its_material():
    lamp = pt.PointLight((0, 0, 0), radius=0.3)
    scene = pt.Scene([place(BOX, WAX)], lights=[lamp], environment=0, cameras=[probe()])
    assert_agree([render(scene, 4096, strategy="light")], [render(scene, 8192, seed=1, strategy="bsdf")])


def test_photons_pass_a_shadowless_solid_around_their_lamp():
    row = ROWS["photons"]()
    water = place(BOX, pt.Glass(absorption=1), translate=(-0.5, 0, 2.5), scale=3).replace(casts_shadows=False)
    scene = row.scene().replace(objects=[*row.scene().objects, water])
    assert_mean(
        small(scene, 64, integrator="photon"), row.tiles[0].expected, power=0.2, rounding=row.tolerance
    )


def test_a_hidden_solid_neither_absorbs_nor_dims_what_the_camera_sees():
    solid = place(BOX, pt.Glass(absorption=3)).replace(visible_to_camera=False)
    assert_mean(render(wall(glow(2), others=[solid])), 2)


def test_a_shadowless_solid_absorbs_only_what_the_camera_sees():
    water = place(BOX, pt.Glass(ior=1, absorption=1)).replace(casts_shadows=False)
    sun = pt.DirectionalLight((0, 0, -1), intensity=np.pi)
    assert_mean(render(wall(pt.Lambert(0.5), lights=[sun], others=[water])), 0.5 * np.exp(-0.5))


@pytest.mark.parametrize("grid", [{}, {"density": np.ones((2, 2, 2))}], ids=["even", "grid"])
def test_a_medium_as_a_holdout_shows_the_background_for_all_that_it_stops(grid):
    fog = filled(pt.Medium(scattering=(0.5, 1, 2), absorption=0.5, emission=9, **grid)).replace(holdout=True)
    behind = place(QUAD, glow(3), translate=(0, 0, -0.6), scale=9)
    scene, kept = pt.Scene([fog, behind], environment=1, cameras=[probe()]), np.exp(-np.array([1, 1.5, 2.5]))
    assert_mean(render(scene, 1024), 3 * kept + 1 - kept, power=0.02)
    clear = render(scene, 1024, transparent=True)
    assert_mean(clear, 3 * kept, power=0.03)
    assert clear.alpha.mean() == pytest.approx(kept.mean(), abs=0.01)


@pytest.mark.parametrize(
    "medium",
    [
        INK.replace(bounds=((-0.5, -0.5, -0.5), (0, 0.5, 0.5))),
        INK.replace(density=np.array([[[1.0, 0]]]), filter="nearest"),
    ],
    ids=["bounds", "grid"],
)
def test_a_medium_moves_with_its_object(medium):
    """Only the left half of the box holds ink. It is before the camera for the last quarter of the shutter."""
    ink = filled(medium, translate=(-0.3, 0, 0)).replace(motion=pt.Motion(velocity=(0.4, 0, 0)))
    assert_mean(
        render(pt.Scene([ink], environment=1, cameras=[probe()])), 0.75 + 0.25 * np.exp(-1), power=0.02
    )


@pytest.mark.parametrize(
    ("light", "expected"),
    [
        # The mean of (1 + x^2)^-1.5 for x from 0 to 2, of the cosine up to 90 degrees, and the time within the beam.
        (pt.PointLight((0, 0, 1), motion=pt.Motion(velocity=(2, 0, 0))), 5**-0.5),
        (pt.DirectionalLight((0, 0, -1), motion=pt.Motion(spin=(0, 90, 0))), 2 / np.pi),
        (
            pt.SpotLight(
                (0, 0, 1),
                direction=(0, 0, -1),
                inner_angle=20,
                outer_angle=20,
                motion=pt.Motion(spin=(80, 0, 0), pivot=(0, 0, 1)),
            ),
            0.25,
        ),
    ],
    ids=["point", "directional", "spot"],
)
def test_a_punctual_light_moves(light, expected):
    assert_mean(
        render(wall(pt.Lambert(1), lights=[light]), 1024), expected / np.pi, power=0.03, rounding=1e-3
    )


def test_a_spot_that_shines_all_round_still_turns():
    spot = pt.SpotLight((0, 0, 0), outer_angle=180, motion=pt.Motion(spin=(90, 0, 0)))
    bulb = pt.PointLight((0, 0, 0), motion=spot.motion)
    assert list(swept(pt.Scene(lights=[bulb, spot]), 1).sweeps) == [1]


def test_subsurface_solids_that_overlap_are_their_union():
    def lit(*boxes):
        objects = [
            place(BOX, WAX, translate=(0, 0, z), scale=(size, size, depth)) for z, depth, size in boxes
        ]
        lamp = place(QUAD, glow(1), translate=(0, 0, -0.6), scale=30)
        return [render(pt.Scene([*objects, lamp], cameras=[probe()]), 4096)]

    assert_agree(lit((0, 0.4, 9)), lit((0.08, 0.24, 9), (-0.08, 0.24, 8.9)))


def test_a_room_is_baked_within_its_own_medium_but_a_solid_is_not():
    def may_hold(item):
        with pt.Renderer(pt.Scene([item], environment=1)) as renderer:
            return renderer._context.tracer.interiors.may_hold(0)

    assert may_hold(filled(INK, INSIDE_OUT_BOX, BLACK)) and not may_hold(place(BOX, pt.Glass()))


@pytest.mark.parametrize(
    "ink", [filled(INK), place(BOX, pt.Glass(ior=1, absorption=1))], ids=["medium", "solid"]
)
def test_a_light_map_within_an_object(ink):
    """The lamp is in the ink too, 0.4 m from the map."""
    scene = pt.Scene(
        [place(QUAD, BLACK, scale=1e-3), ink], lights=[pt.PointLight((0, 0, 0.4))], environment=0
    )
    baked = pt.bake(scene, [0], uv_set=0, size=(4, 4), spp=16, max_bounces=1)
    assert baked.rgb == pytest.approx(np.exp(-0.4) / 0.16, rel=1e-4)


@pytest.mark.parametrize(
    ("seen", "others"),
    [
        ({"casts_shadows": False}, []),
        ({"casts_shadows": False}, [place(QUAD, BLACK, translate=(0, 0, -1e-4))]),
        (
            {},
            [
                place(QUAD, BLACK, translate=(0, 0, 1e-4)).replace(
                    visible_to_camera=False, casts_shadows=False
                )
            ],
        ),
        (
            {"casts_shadows": False},
            [place(BALL, BLACK, translate=(-0.5, 0, 0.75), scale=0.4).replace(casts_shadows=False)],
        ),
    ],
    ids=["alone", "over another floor", "under a rug", "behind a ball"],
)
def test_a_point_lights_caustic_is_the_same_on_and_behind_objects_without_shadows(seen, others):
    scene = in_mirror(SPOT)
    floor, mirror = scene.objects
    scene = scene.replace(objects=[floor.replace(**seen), mirror, *others])
    assert_mean(small(scene, 256), SPOT_RADIANCE, power=0.1, rounding=0.02)


def test_an_object_without_shadows_keeps_a_caustic_from_itself():
    scene = in_mirror(SPOT)
    floor, mirror = scene.objects
    roof = QUAD.positions + np.array([-0.5, 0, 0.75])
    mesh = pt.Mesh(np.vstack([QUAD.positions, roof]), np.vstack([QUAD.triangles, QUAD.triangles + 4]))
    floor = pt.Object(mesh, floor.material, casts_shadows=False)
    assert (
        small(scene.replace(objects=[floor, mirror]), 16, integrator="photon", max_bounces=2).rgb.max() == 0
    )


def test_an_object_without_shadows_does_not_put_out_a_caustic():
    floor, lamp = (
        place(QUAD, pt.Lambert(0.6), rotate=(-90, 0, 0), scale=10),
        pt.area_light((-5, 4.5, 0), size=1.5, intensity=60),
    )
    objects = [floor, lamp, place(BALL, pt.Glass(), translate=(-1.6, 1.5, 0), scale=0.5)]
    box = place(BOX, pt.Lambert(0.5), translate=(-3, 2.8, 0)).replace(casts_shadows=False)
    scene = pt.Scene(objects, environment=0, cameras=[pt.Camera((0, 4, 0.01), fov=25)])
    shaded = scene.replace(objects=[*objects, box])
    assert_agree(
        [render(scene, 65536, integrator="path")], [render(shaded, 65536, seed=1, integrator="path")]
    )
