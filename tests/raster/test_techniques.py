"""Each technique nears its truth as its quality rises, or beats the simpler one where theory says that it should."""

import functools
from itertools import pairwise

import numpy as np
import pytest

import pathtracer as pt
from tests.raster.likeness import assert_alike
from tests.support.command import run
from tests.support.scenes import QUAD, place, probe, wall
from tools.technique_cases import CASES

pytestmark = [
    pytest.mark.exact_kernels,  # each technique has a kernel of its own anyway
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("error::pathtracer.PathtracerWarning"),
]

SIZE = (96, 54)
# Chains of techniques, from the worst to the best; and the most error that the best may have.
CLAIMS = {
    "antialiasing": (
        [
            [{}, {"aa": "fxaa"}, {"msaa": 4}, {"msaa": 8}],
            [{}, {"aa": "smaa"}],
            [{}, *({"aa": "ssaa", "aa_samples": count} for count in (4, 16, 256))],
            [{}, {"aa": "taa", "previous_camera": "aside"}],
            [{}, *({"aa": "taa", "aa_samples": count} for count in (4, 16, 128))],
        ],
        0.02,
    ),
    "shading": ([[{"shading": name} for name in ("flat", "gouraud", "phong")]], 1e-3),
    "shadows": (
        [
            [{"shadow_filter": name, "shadow_size": 512} for name in ("hard", "pcf")],
            [{"shadow_filter": name, "shadow_size": 512} for name in ("hard", "variance")],
            [{}, *({"shadow_filter": "pcss", "shadow_taps": taps} for taps in (3, 8))],
        ],
        0.04,
    ),
    "cascades": ([[{"cascades": count, "shadow_size": 1024} for count in (0, 2, 4)]], 0.1),
    "occlusion": (
        [
            [{}, *({"ao": "ssao", "ao_samples": count} for count in (4, 256))],
            [{"ao": "ssao", "ao_samples": 16}, *({"ao": "gtao", "ao_samples": count} for count in (16, 256))],
        ],
        0.05,
    ),
    "harmonics": ([[{"harmonics": order} for order in (1, 2, 4, 0)]], 0.01),
    "transparency": ([[{"transparency": name}, {}] for name in ("weighted", "sorted")], 0.005),
    "relief": ([[{}, {"parallax": 1}, {"parallax": 16}], [{}, {"displace": 100}, {"displace": 400}]], 0.03),
    "light-maps": ([[{}, {"bake": 16}, {"bake": 64}]], 0.04),
    "filtering": (
        [
            [{"texture_filter": name} for name in ("nearest", "bilinear", "trilinear", best)]
            for best in ("ewa", "anisotropic")
        ],
        0.04,
    ),
    "skybox": ([[{"skybox": side} for side in (8, 32, 128)]], 0.02),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_the_error_falls(name):
    case, (chains, limit) = CASES[name], CLAIMS[name]
    truth = case.true_image(SIZE)

    @functools.cache
    def error(*technique):
        renderer, options = case.prepared(dict(technique))
        with renderer:
            return case.error(case.draw(renderer, SIZE, options), truth)

    for chain in chains:
        errors = [error(*technique.items()) for technique in chain]
        assert all(worse > better for worse, better in pairwise(errors)), (chain, errors)
    assert errors[-1] < limit


def test_deferred_shading_gives_the_forward_picture():
    """With shadows, and a blended pane that is drawn forward over it."""
    scene = pt.load("material-grid")
    pane = place(
        QUAD,
        pt.Lambert(0.5, opacity=0.5),
        translate=np.mean([scene.cameras[0].position, scene.cameras[0].target], 0),
    )
    with pt.Renderer(scene.replace(objects=[*scene.objects, pane])) as renderer:
        forward, deferred = (renderer.rasterize(size=SIZE, pipeline=name) for name in ("forward", "deferred"))
    assert_alike(deferred.rgb, forward.rgb, 0.999, rtol=1e-3, atol=1e-5)


def test_the_gbuffer_is_written_as_layers(capfd, tmp_path):
    words = [
        "--size",
        "32x18",
        "--pipeline",
        "deferred",
        "--aov",
        "depth,normal,albedo",
        "-o",
        tmp_path / "a.exr",
    ]
    assert run(capfd, "raster", "sundial", *words).code == 0
    layers = pt.read_image(tmp_path / "a.exr").aovs
    for ours, theirs in ("depth", "depth"), ("normal", "normal"), ("base_color", "albedo"):
        assert layers[f"gbuffer.{ours}"] == pytest.approx(layers[theirs], rel=1e-5, abs=1e-6)
    assert layers["gbuffer.emission"].shape == (18, 32, 3)


def test_gouraud_shading_is_the_mean_of_the_corners_and_flat_shading_the_centres():
    mesh = pt.Mesh([(-1, -1, 0), (2, -1, 0), (-1, 2, 0)], [(0, 1, 2)])
    scene = pt.Scene([pt.Object(mesh, pt.Lambert(1))], lights=[pt.PointLight((0, 0, 1), intensity=np.pi)])
    for shading, expected in ("gouraud", np.mean([3**-1.5, 6**-1.5, 6**-1.5])), ("flat", 1):
        image = pt.rasterize(scene, camera=probe(height=0.5), size=(3, 3), shading=shading, shadows=False)
        assert image.rgb[1, 1] == pytest.approx(expected, rel=1e-5)
    assert image.rgb == pytest.approx(1, rel=1e-5)


def test_weighted_blending_is_the_papers_sum_and_sorting_is_exact_for_panes_apart():
    panes = [(1, 0.6, np.array([1, 0, 0])), (6, 0.3, np.array([0, 1, 0]))]
    objects = [
        place(QUAD, pt.Unlit(color, opacity=alpha), translate=(0, 0, 10 - z)) for z, alpha, color in panes
    ]
    weights = [alpha * 10 / (1e-5 + (z / 5) ** 2 + (z / 200) ** 6) for z, alpha, _ in panes]
    expected = {
        "weighted": np.append(weights, 0) / sum(weights) * 0.72 + 0.28,
        "sorted": np.add([0.6, 0.12, 0], 0.28),
    }
    for name, color in expected.items():
        scene = pt.Scene(objects[::-1], environment=1)
        image = pt.rasterize(scene, camera=probe(distance=10), size=(1, 1), transparency=name)
        assert image.rgb[0, 0] == pytest.approx(color, rel=1e-5)


def test_harmonics_are_the_nine_published_terms():
    """The map has one bright texel, so its irradiance is Ramamoorthi and Hanrahan's quadratic in the cosine."""
    sky = np.ones((64, 128, 3))
    sky[31:33, 95:97] += 1 / (4 * (np.pi / 64) ** 2)  # an irradiance of 1 from +Z
    for degrees in 0, 60, 120, 180:
        turned = place(QUAD, pt.Lambert(1), rotate=(0, degrees, 0))
        image = pt.rasterize(
            pt.Scene([turned], environment=sky), camera=probe(degrees), size=(1, 1), harmonics=2
        )
        cosine = np.cos(np.radians(degrees))
        assert np.pi * (image.rgb[0, 0] - 1) == pytest.approx(
            1 / 4 + cosine / 2 + 5 / 32 * (3 * cosine**2 - 1), abs=4e-3
        )


def test_soft_shadows_of_the_sun_are_as_wide_as_its_disc():
    """A half plane one metre up hides the part of the disc on one side of a chord."""
    roof = place(QUAD, pt.Lambert(0), translate=(-2, 0, 1), scale=4)
    scene = wall(
        pt.Lambert(1), others=[roof], lights=[pt.DirectionalLight((0, 0, -1), intensity=np.pi, angle=20)]
    )
    camera, radius = probe(distance=0.5, height=0.4 / 16), np.sin(np.radians(10))
    lit = pt.rasterize(scene, camera=camera, size=(16, 1), shadow_filter="pcss", shadow_taps=24).rgb[0, :, 0]
    chords = ((np.arange(16) - 7.5) * 0.4 / 16 / radius).clip(-1, 1)
    assert lit == pytest.approx(0.5 + (np.arcsin(chords) + chords * np.sqrt(1 - chords**2)) / np.pi, abs=0.03)


@pytest.mark.parametrize(
    "technique",
    [
        {"aa": "fxaa"},
        {"aa": "smaa"},
        {"aa": "ssaa", "aa_samples": 4, "ao": "gtao"},
        {"aa": "taa", "aa_samples": 3, "ao": "ssao"},
    ],
)
def test_a_crop_has_the_pixels_of_the_whole(technique):
    with pt.Renderer("steps") as renderer:
        whole, part = (
            renderer.rasterize(size=(40, 24), crop=crop, **technique) for crop in (None, (11, 5, 17, 9))
        )
    assert (part.rgb == whole.rgb[5:14, 11:28]).all()


def test_occlusion_dims_the_sky_by_its_layer():
    image = pt.rasterize("steps", size=(40, 24), ao="gtao")
    assert image.aovs["ao"].min() < 0.7
    assert image.rgb[..., 0] == pytest.approx(0.8 * image.aovs["ao"], rel=1e-4)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--reflections", "planar", "--msaa", 4], "no MSAA"),
        (["--aa", "mlaa"], "aa: should be"),
        (["--aa", "ssaa", "--aa-samples", 8], "square number"),
        (["--aa", "ssaa", "--size", "20000x2"], "past the limit"),
        (["--pipeline", "deferred", "--msaa", 4], "no MSAA"),
        (["--previous-camera", "aside"], "is for aa 'taa'"),
        (["--displace", -1], "displace"),
        (["--bloom", 2], "bloom"),
    ],
)
def test_what_cannot_be_combined_is_refused(capfd, tmp_path, words, cause):
    ran = run(capfd, "raster", "pickets", "-o", tmp_path / "a.png", *words)
    assert (ran.code, cause in ran.err) == (2, True), ran.err
