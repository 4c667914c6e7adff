"""Splats, connections and merging, each alone and all together, against path tracing and closed forms."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.integrator.host.light_paths import launcher
from pathtracer.integrator.host.light_paths.effort import Effort
from tests.support.command import run_process
from tests.support.scenes import BOX, INSIDE_OUT_BOX, MIRROR, QUAD, glow, place, probe, same, small
from tests.support.techniques import CAMERA, LAMP, MIXES, assert_all_mixes_agree, by_mix, room, use_mix

pytestmark = [pytest.mark.photons, pytest.mark.usefixtures("device")]
BALL, FACETED = pt.shapes.sphere(exact=True), pt.shapes.sphere(8)
RANDOM = np.random.default_rng(0)


def on_floor(mesh, material, **flags):
    return place(mesh, material, scale=0.6 if mesh is BOX else 0.35, translate=(-0.1, 0.3, -0.55)).replace(
        **flags
    )


def sheet(material, height=-0.2):
    return place(QUAD, material, scale=1.2, translate=(0, 0.3, height))


def roofless(*objects, **others):
    is_roof = INSIDE_OUT_BOX.positions[INSIDE_OUT_BOX.triangles][..., 2].min(axis=1) > 0
    scene = room(*objects, lamps=(), **others)
    shell = scene.objects[0].replace(
        mesh=INSIDE_OUT_BOX.replace(triangles=INSIDE_OUT_BOX.triangles[~is_roof])
    )
    return scene.replace(objects=[shell, *objects])


def _scenes():
    glass, sun = on_floor(BALL, pt.Glass()), pt.DirectionalLight((0.3, 0.4, -1), intensity=4, angle=25)
    sky = np.full((16, 32, 3), 0.1, np.float32)
    sky[1:5] = sky[5:11, 6:12] = 6
    normals = np.dstack([0.25 + 0.5 * RANDOM.random((4, 4, 2)), np.ones((4, 4))]).astype(np.float32)
    bumpy = pt.CookTorrance(0.7, metallic=0.5, roughness=0.5, normal_map=pt.Texture(normals))
    speckled = pt.Texture((60 * RANDOM.random((8, 8, 1)) ** 6).repeat(3, 2).astype(np.float32))
    lamps = [
        pt.PointLight((0.3, 0, 0.5), intensity=1, range=2.5),
        pt.SpotLight((-0.4, 0, 0), direction=(0, 0, 1), intensity=4, outer_angle=30, radius=0.15),
    ]
    bulb = place(BALL, glow(5), scale=0.2, translate=(0.4, 0.3, 0.4))
    lantern = place(
        pt.shapes.sphere(4), glow(5, double_sided=True, opacity=0.6), scale=0.25, translate=(0.4, 0.3, 0.4)
    )
    hidden = place(BOX, pt.Lambert(0.3), scale=0.3, translate=(0.3, -0.2, -0.3)).replace(
        visible_to_camera=False
    )
    coated = pt.CookTorrance(0.6, metallic=0.3, roughness=0.6, clearcoat=1, clearcoat_roughness=0.4)
    lens = CAMERA.replace(lens_radius=0.08, shift=(0.1, 0), pixel_aspect=1.2)
    flat = CAMERA.replace(projection="orthographic", height=0.8, position=(0, -0.5, 0), near=0.1)
    rolling = on_floor(FACETED, pt.Glass(), motion=pt.Motion(velocity=(0.4, 0, 0)))
    return {
        "smooth-shaded glass": (room(on_floor(FACETED, pt.Glass(absorption=(0, 1, 2)))), {}),
        "a smooth-shaded mirror": (room(on_floor(FACETED, MIRROR)), {}),
        "rough glass": (room(on_floor(FACETED, pt.Glass(roughness=0.4))), {}),
        "coats": (room(on_floor(BALL, pt.CookTorrance(0.7, roughness=0, metallic=0)), walls=coated), {}),
        "dispersion": (room(on_floor(BALL, pt.Glass(abbe=10))), {}),
        "a veil": (room(sheet(pt.Lambert(0.7, opacity=0.4))), {}),
        "a thin pane": (room(glass, sheet(pt.Glass(thin_walled=True), 0.8)), {}),
        "a window": (
            roofless(
                glass, place(BOX, pt.Glass(), scale=(2.4, 2.4, 0.05), translate=(0, 0, 1.04)), lights=[sun]
            ),
            {},
        ),
        "a sky": (roofless(glass, environment=pt.Environment(sky), lights=[sun]), {}),
        "lamps": (room(on_floor(BOX, pt.Lambert(0.8)), lamps=[bulb], lights=lamps), {}),
        "many lights": (room(on_floor(BALL, MIRROR), lamps=[lantern]), {}),
        "maps": (room(sheet(bumpy), lamps=[LAMP.replace(material=pt.Lambert(0, emission=speckled))]), {}),
        "flags": (room(on_floor(BOX, pt.Lambert(0.8), casts_shadows=False), hidden), {}),
        "a lens": (room(cameras=[lens]), {"filter": "gaussian"}),
        "an orthographic view": (room(cameras=[flat]), {"filter": "tent", "max_bounces": 3}),
        "motion": (
            room(rolling, lamps=[LAMP.replace(motion=pt.Motion(velocity=(-0.5, 0, 0)))]),
            {"shutter": 1},
        ),
    }


SCENES = _scenes()


@pytest.mark.parametrize("name", SCENES)
def test_each_technique_and_all_together_agree_with_path_tracing(monkeypatch, name):
    scene, options = SCENES[name]
    assert_all_mixes_agree(monkeypatch, scene, **options)


@pytest.mark.parametrize("mix", MIXES)
def test_a_glowing_room_has_its_closed_form(monkeypatch, mix):
    scene = room(on_floor(BALL, pt.Glass()), lamps=(), walls=pt.Lambert(0.5, emission=1))
    assert by_mix(monkeypatch, mix, scene).rgb.mean() == pytest.approx(2, rel=0.005)


def test_the_weights_of_a_path_add_up_to_one(monkeypatch):
    """Light goes from a lamp to three small tiles in turn, and no other way.

    Each technique's part is measured alone. The noise of their sum is about 1%.
    """
    grey, size = pt.Lambert(0.8), 0.16
    first, last = (place(QUAD, grey, scale=size, translate=(x, 0, 0)) for x in (-0.4, 0))
    middle = place(QUAD, grey, scale=size, rotate=(180, 0, 0), translate=(-0.2, 0, 0.2))
    spot = pt.SpotLight((-0.4, 0, 1), direction=(0, 0, -1), intensity=1e4, outer_angle=5, inner_angle=4.5)
    scene = pt.Scene([first, middle, last], lights=[spot], environment=0, cameras=[probe(0, 0.1, 0.09)])
    add_set, parts = launcher.add_set, {}
    use_mix(
        monkeypatch, Effort(2**17, 2, True, True), {"splatting": 0.22, "connecting": 0.01, "merging": 0.2}
    )
    for kept in "", "splatted", "merged", "cached":

        def with_one_kind(heap, paths, *others, kept=kept):
            for name in {"splatted", "merged"} - {kept}:
                paths.traced[name] = 0
            return add_set(heap, paths._replace(cached=paths.cached * (kept == "cached")), *others)

        monkeypatch.setattr(launcher, "add_set", with_one_kind)
        parts[kept] = small(scene, 2048, (16, 16), integrator="photon", max_bounces=3, pilot=False).rgb.mean()
    whole = small(scene, 2**15, (16, 16), integrator="path", max_bounces=3).rgb.mean()
    weights = np.array([parts[""], *(parts[name] - parts[""] for name in list(parts)[1:])]) / whole
    assert weights.min() > 0.05, weights
    assert weights.sum() == pytest.approx(1, abs=0.04)


def test_light_layers_agree_with_path_tracing(monkeypatch):
    scene, layers = (
        SCENES["smooth-shaded glass"][0],
        ["indirect_diffuse", "indirect_specular", "direct_diffuse"],
    )
    image, by_paths = (
        by_mix(monkeypatch, "all", scene, aovs=layers),
        small(scene, 2048, (16, 16), aovs=layers),
    )
    for name in layers:
        assert image.aovs[name].mean() == pytest.approx(by_paths.aovs[name].mean(), rel=0.02, abs=1e-6)


def test_threads_give_the_same_bytes(tmp_path):
    for threads in 1, 2:
        flags = f"--integrator photon --size 24x24 --spp 8 --device cpu --threads {threads} -o".split()
        assert run_process("render", "cornell-box", *flags, tmp_path / f"{threads}.exr").code == 0
    assert same(*(pt.read_image(tmp_path / f"{threads}.exr") for threads in (1, 2)))


def test_crops_and_resuming_give_the_same_bytes(tmp_path):
    scene, options = (
        SCENES["smooth-shaded glass"][0],
        {"size": (12, 12), "integrator": "photon", "filter": "tent"},
    )
    whole = small(scene, 150, **options)
    assert np.array_equal(small(scene, 150, crop=(2, 1, 3, 4), **options).rgb, whole.rgb[1:5, 2:5])
    small(scene, 70, checkpoint=tmp_path / "a.exr", **options)
    assert same(small(scene, 150, resume=tmp_path / "a.exr", **options), whole)


def test_a_large_image_has_a_set_for_fewer_samples(monkeypatch, tmp_path):
    scene, options = room(), {"size": (16, 16), "integrator": "bdpt"}
    expected = small(scene, 1024, (16, 16), integrator="path")
    monkeypatch.setattr("pathtracer.integrator.host.light_paths.effort._MOST_IN_SETS", 2**11)
    whole = small(scene, 256, **options)
    assert pt.compare(expected, whole, tolerance=0.02).verdict == "pass"
    small(scene, 21, checkpoint=tmp_path / "a.exr", **options)
    assert same(small(scene, 256, resume=tmp_path / "a.exr", **options), whole)


def test_the_stated_error_is_the_noise_of_pixels_and_of_tiles(monkeypatch):
    images = [by_mix(monkeypatch, "all", room(), 64, seed=seed) for seed in range(12)]
    values, stated = np.array([image.rgb for image in images]), np.mean([image.stderr**2 for image in images])
    assert 0.8 < values.var(axis=0, ddof=1).mean() / stated < 1.25
    assert (
        values.reshape(12, 4, 4, 4, 4, 3).mean(axis=(2, 4)).var(axis=0, ddof=1).mean() / (stated / 16) < 1.5
    )


def test_an_ordinary_room_is_path_traced_and_needs_no_light_paths(monkeypatch):
    monkeypatch.setattr("pathtracer.rendering.tracer.Tracer.packed_for_light_paths", None)
    assert pt.render("cornell-box", size=(16, 16), spp=4).metadata["integrator"] == "path"
