"""Materials, lights and shadows, against the tracer and closed forms."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.raster.shadows import maps as shadow_maps
from pathtracer.scene.library import material_names
from tests.raster.likeness import assert_alike
from tests.support.scenes import BLACK, BOX, MIRROR, QUAD, assert_mean, glow, place, probe, small, wall

pytestmark = pytest.mark.usefixtures("device")
WHITE = pt.Lambert(1)
RNG = np.random.default_rng(0)
NOISE = pt.Texture(RNG.integers(40, 256, (8, 8, 3), np.uint8))
BUMPS = pt.Texture(RNG.uniform((0.35, 0.35, 0.9), (0.65, 0.65, 1), (8, 8, 3)))
LIBRARY = [pt.material(name) for name in material_names()]
OPAQUE = [
    *(material for material in LIBRARY if not isinstance(material, pt.Glass) and not material.has_subsurface),
    *(
        pt.CookTorrance(NOISE, metallic=0.4, roughness=0.4, distribution=d, masking=m, energy_preserving=e)
        for d, e in (("ggx", False), ("beckmann", True))
        for m in ("correlated", "separable", "schlick-direct", "schlick-ibl")
    ),
    pt.CookTorrance(roughness=NOISE, metallic=NOISE, normal_map=BUMPS, specular_color=(1, 0.5, 0.2), ior=1.8),
    pt.Disney(
        NOISE, subsurface=0.6, specular_tint=0.5, anisotropy=0.7, sheen=1, clearcoat=1, clearcoat_gloss=0.5
    ),
    pt.Lambert(NOISE, normal_map=BUMPS),
]
LIGHTS = [
    pt.PointLight((2, 2, 3), intensity=9, color=(1, 0.8, 0.6), range=12),
    pt.SpotLight((-2, 0, 3), direction=(1, 0, -1.2), intensity=9, inner_angle=5, outer_angle=25),
    pt.DirectionalLight((0.2, 1, -0.5)),
]
# Out of sight, these make all the scenes of a test share their kernels.
UNSEEN = [place(QUAD, material, translate=(0, 0, 50)) for material in (pt.material("gold"), *OPAQUE[-4:])]


@pytest.mark.parametrize("material", OPAQUE, ids=lambda material: material.name or material.model)
def test_punctual_light_equals_the_tracers(material):
    """The tracer picks one light for each sample, so it is exact only with one light at a time."""
    objects = [
        place(pt.shapes.sphere(24), material),
        place(QUAD, material, rotate=(-50, 10, 0), scale=12),
        *UNSEEN,
    ]
    scene = pt.Scene(objects, lights=LIGHTS, cameras=[pt.Camera((0.3, 0.5, 3.5))])
    view = {"size": (64, 64), "shadows": False}
    frame = pt.rasterize(scene, texture_filter="bilinear", **view).rgb
    truth = sum(
        pt.render(scene.replace(lights=[one]), spp=1, filter="center", max_bounces=1, **view).rgb
        for one in LIGHTS
    )
    if getattr(material, "roughness", 1) != 0:  # a mirror shows no light of zero size
        assert (truth > 0).mean() > 0.9
    assert_alike(frame, truth, 0.99, rtol=1e-3)


@pytest.mark.parametrize("strategy", ["mis", "light"])
def test_without_shadows_the_tracer_sees_every_light_through_a_blocker(strategy):
    lights = [pt.PointLight((0, 0, 3), intensity=9), pt.PointLight((3, 0, 4), intensity=25, radius=2)]
    lamps = [place(QUAD, glow(1), rotate=(180, 0, 0), translate=(0, 0, z), scale=2 * z) for z in (1.5, 3)]
    blocker = place(QUAD, BLACK, translate=(0, 0, 1.2), scale=1e3)
    scene = wall(WHITE, lights=lights, environment=0.25, others=[*lamps, blocker])
    square = 4 / np.pi * 0.5**0.5 * np.arctan(0.5**0.5)
    assert_mean(small(scene, 16384, shadows=False, strategy=strategy), 1.8 / np.pi + 0.25 + 2 * square)
    assert small(scene, 16).rgb.max() < 0.2


def yard(light, scale=1.0):
    objects = [
        place(QUAD, WHITE, rotate=(-90, 0, 0), scale=200 * scale),
        place(BOX, WHITE, translate=np.multiply((-0.9, 0.5, 0), scale), rotate=(0, 30, 0), scale=scale),
        place(pt.shapes.sphere(64), WHITE, translate=np.multiply((0.9, 0.8, 0.5), scale), scale=0.6 * scale),
    ]
    return pt.Scene(objects, lights=[light], cameras=[pt.Camera(np.multiply((1, 4, 5), scale))])


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize(
    "light",
    [
        lambda scale: pt.DirectionalLight((1, -0.7, 0.3)),
        lambda scale: pt.PointLight(np.multiply((0, 1.3, -0.5), scale), intensity=scale**2),
        lambda scale: pt.SpotLight(np.multiply((-2, 3, -1), scale), direction=(2, -3, 1), intensity=scale**2),
        lambda scale: pt.SpotLight(np.multiply((0, 2, 0), scale), outer_angle=85, intensity=scale**2),
    ],
    ids=["directional", "point", "spot", "wide-spot"],
)
def test_shadow_maps_equal_traced_shadows_but_at_their_edges(light, scale):
    with pt.Renderer(yard(light(scale), scale)) as renderer:
        frame, unshadowed = (
            renderer.rasterize(size=(128, 128), shadows=on).rgb[..., 0] for on in (True, False)
        )
        truth = renderer.render(size=(128, 128), spp=1, filter="center", max_bounces=1).rgb[..., 0]
    assert (truth < 0.5 * unshadowed).mean() > 0.04
    assert_alike(frame, truth, 0.985, rtol=2e-3, atol=1e-3 * truth.mean(), slack=0.1 * truth.max())
    assert ((frame > 0.1 * unshadowed) & (frame < 0.9 * unshadowed)).any()  # the edges are filtered


@pytest.mark.parametrize(
    ("blocker", "lit"),
    [({"opacity": 0.25}, 0.75), ({"opacity": 0.4, "alpha_cutoff": 0.5}, 1), ({"cull_backfaces": True}, 0)],
)
def test_shadows_of_thin_things(blocker, lit):
    card = place(QUAD, BLACK.replace(**blocker), translate=(0, 0, 2), rotate=(180, 0, 0))
    scene = wall(
        WHITE,
        lights=[pt.DirectionalLight((0, 0, -1), intensity=np.pi)],
        others=[card],
        camera=probe(height=0.5),
    )
    assert pt.rasterize(scene, size=(37, 37)).rgb.mean() == pytest.approx(lit, abs=0.01)


def test_many_lights_shrink_their_maps_and_too_many_are_refused(monkeypatch):
    monkeypatch.setattr(shadow_maps, "_MAX_TEXELS", 2**18)
    lights = [pt.PointLight((0.01 * index, 0, 3)) for index in range(10)]
    scene = wall(WHITE, lights=lights, others=[place(QUAD, BLACK, translate=(0, 0, 2))])
    assert not pt.rasterize(scene, size=(2, 2)).rgb.any()
    monkeypatch.setattr(shadow_maps, "MAX_MAPS", 59)
    with pytest.raises(pt.InputError, match="60 shadow maps"):
        pt.rasterize(scene, size=(2, 2))
    assert pt.rasterize(scene, size=(2, 2), shadows=False).rgb == pytest.approx(
        np.full((2, 2, 3), 10 / 9 / np.pi), rel=2e-3
    )


def test_the_cornell_box_has_the_tracers_direct_light():
    with pt.Renderer("cornell-box") as renderer:
        frame, truth = (
            renderer.rasterize(size=(64, 64)),
            renderer.render(size=(64, 64), spp=512, filter="center", max_bounces=1),
        )
    assert frame.rgb[16:].mean() == pytest.approx(truth.rgb[16:].mean(), rel=0.01)
    assert (np.abs(frame.rgb - truth.rgb) < 0.05 * (truth.rgb + 0.01)).mean() > 0.97
    assert np.abs(frame.rgb - truth.rgb).max() < 0.05


@pytest.mark.parametrize(
    "lamp",
    [
        place(QUAD, glow(3), rotate=(180, 0, 0), translate=(0, 0, 2), scale=2),
        place(QUAD, glow(3), rotate=(180, 0, 0), translate=(0, 0, 2), scale=(-2, 2, 2)),
        place(QUAD, glow(3, double_sided=True, opacity=0.5), translate=(1, 0, 2)),
        place(
            QUAD,
            glow(pt.Texture([[0.0, 5.0]], filter="nearest")),
            rotate=(150, 0, 0),
            translate=(1, 0, 2),
            scale=2,
        ),
        place(pt.shapes.sphere(32), glow((1, 2, 3)), translate=(1, 1, 3)),
    ],
    ids=["square", "mirrored", "double-sided", "textured", "sphere"],
)
def test_area_lights(lamp):
    scene = wall(WHITE, others=[lamp])
    truth = small(scene, 4096).rgb.mean(axis=(0, 1))
    assert pt.rasterize(scene, size=(1, 1)).rgb[0, 0] == pytest.approx(truth, rel=0.04)


@pytest.mark.parametrize("side", [10, 40, 400])
@pytest.mark.parametrize("turn", [0, 33])
def test_a_luminous_ceiling(side, turn):
    ceiling = place(QUAD, glow(1), rotate=(180, 0, turn), translate=(0, 0, 3), scale=side)
    x = side / np.hypot(side, 6)
    frame = pt.rasterize(wall(WHITE, others=[ceiling]), size=(1, 1))
    assert frame.rgb[0, 0, 0] == pytest.approx(4 / np.pi * x * np.arctan(x), rel=0.05)


def test_a_small_lamp_is_not_lost_beside_a_mighty_one():
    lamp = place(QUAD, glow(100), rotate=(180, 0, 0), translate=(0, 0, 2), scale=0.2)
    mighty = place(QUAD, glow(100), rotate=(180, 0, 0), translate=(0, 0, -2), scale=50)
    frame = pt.rasterize(wall(WHITE, others=[lamp, mighty]), size=(1, 1))
    assert frame.rgb[0, 0, 0] == pytest.approx(1 / np.pi, rel=0.01)


def test_a_mirror_shows_a_light_with_a_size_at_its_radiance():
    scene = wall(MIRROR, lights=[pt.PointLight((0, 0, 3), radius=0.3, intensity=2)])
    assert pt.rasterize(scene, size=(1, 1)).rgb[0, 0, 0] == pytest.approx(2 / (np.pi * 0.3**2), rel=1e-3)


@pytest.mark.parametrize("degrees", [0, 60])
@pytest.mark.parametrize(
    ("material", "tolerance"),
    [
        (pt.Lambert(0.5), 1e-5),
        (MIRROR, 1e-4),
        (pt.CookTorrance((1, 0.5, 0.1), metallic=1, roughness=0.6), 0.005),
        (
            pt.CookTorrance(0.3, metallic=1, roughness=1, masking="schlick-ibl", distribution="beckmann"),
            0.005,
        ),
        (pt.CookTorrance((1, 0.5, 0.1), roughness=0.3), 0.01),
        (pt.CookTorrance(1, metallic=0.5, roughness=0.8, energy_preserving=True), 0.01),
        (pt.material("gold", roughness=0.5), 0.02),
        (pt.Disney(0.5, sheen=1, clearcoat=1, subsurface=0.5), 0.02),
    ],
)
def test_in_an_even_sky_the_split_sum_is_the_albedo(material, tolerance, degrees):
    scene = wall(material, environment=1, others=UNSEEN, camera=probe(degrees))
    truth = small(scene, 2048, shadows=False, max_bounces=1).rgb.mean(axis=(0, 1))
    assert pt.rasterize(scene, size=(1, 1)).rgb[0, 0] == pytest.approx(truth, rel=tolerance + 2e-3)


def sunny_ball(material):
    sky = np.random.default_rng(1).random((100, 200, 3))
    sky[30, 140] = 8000
    return pt.Scene(
        [place(pt.shapes.sphere(128), material)], environment=pt.Environment(sky, rotation=20, intensity=2)
    )


@pytest.mark.parametrize("roughness", [0.25, 0.5, 0.75])
def test_seen_head_on_the_prefiltered_sky_is_the_lobes_mean(roughness):
    """The split sum takes every lobe to be this one."""
    with pt.Renderer(sunny_ball(MIRROR.replace(roughness=roughness))) as renderer:
        for degrees in range(-30, 90, 15):
            eye = 3 * np.array([np.sin(np.radians(degrees)), 0.7, np.cos(np.radians(degrees))])
            view = {"size": (1, 1), "camera": pt.Camera(eye)}
            truth = renderer.render(**view, spp=16384, filter="center", max_bounces=1).rgb
            assert renderer.rasterize(**view).rgb == pytest.approx(truth, rel=0.02)


@pytest.mark.parametrize(("material", "tolerance"), [(WHITE, 0.01), (MIRROR, 1e-3)])
def test_a_sky_with_a_sun(material, tolerance):
    scene = sunny_ball(material)
    with pt.Renderer(scene) as renderer:
        view = {"size": (24, 24), "camera": pt.Camera((0, 0, 3.5))}
        frame = renderer.rasterize(**view, aovs=["object_id"])
        truth = renderer.render(**view, spp=2048, filter="center", max_bounces=1, shadows=False)
    ball = frame.aovs["object_id"] > 0
    assert frame.rgb[~ball] == pytest.approx(truth.rgb[~ball], abs=1e-4)
    assert np.abs(frame.rgb - truth.rgb)[ball].mean() < tolerance * truth.rgb[ball].mean()


def test_a_brushed_metal_stretches_the_sky():
    scene, view = (
        sunny_ball(pt.material("brushed-aluminium")),
        {"size": (24, 24), "camera": pt.Camera((0, 0, 3.5))},
    )
    truth = pt.render(scene, **view, spp=1024, filter="center", max_bounces=1).rgb
    stretched, round_lobe = (
        np.abs(pt.rasterize(each, **view).rgb - truth).mean()
        for each in (scene, sunny_ball(pt.material("brushed-aluminium", anisotropy=0)))
    )
    assert stretched < 0.6 * round_lobe


def test_a_lens_is_not_dropped_in_silence():
    scene = wall(WHITE, environment=1, camera=pt.Camera((0, 0, 1), lens_radius=0.1))
    with pytest.warns(pt.PathtracerWarning, match="depth of field"):
        assert "depth of field" in pt.rasterize(scene, size=(1, 1)).metadata["warnings"][0]
    with pytest.raises(pt.InputError, match="depth of field"):
        pt.rasterize(scene, strict=True)
