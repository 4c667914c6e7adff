"""Light sampling through panes of glass."""

from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from tests.support.scenes import BOX, QUAD, assert_mean, glow, mean_and_error, place, probe, small, wall

pytestmark = [pytest.mark.photons, pytest.mark.usefixtures("device")]
CASES = Path(__file__).parent.parent / "cases"
BELOW = probe(distance=0.5)


def transmittance(cosine, ior=1.5):
    inside = np.sqrt(1 - (1 - cosine**2) / ior**2)
    across, along = (
        (cosine - ior * inside) / (cosine + ior * inside),
        (ior * cosine - inside) / (ior * cosine + inside),
    )
    reflected = (across**2 + along**2) / 2
    return (1 - reflected) / (1 + reflected)


def pane(is_thin, height, width=1, x=0, **fields):
    glass = pt.Glass(thin_walled=is_thin, **fields)
    return place(QUAD if is_thin else BOX, glass, scale=(width, width, 0.01), translate=(x, 0, height))


def sunlit(is_thin, count, degrees, angle):
    """The panes are small and far apart, so that little light goes back and forth between them."""
    toward = np.array([np.sin(np.radians(degrees)), 0, np.cos(np.radians(degrees))])
    panes = [
        pane(is_thin, z, 0.3 * n + 0.2, z * toward[0] / toward[2]) for n, z in enumerate([5, 10, 15][:count])
    ]
    sun = pt.DirectionalLight(-toward, intensity=np.pi, angle=angle)
    return wall(pt.Lambert(0.5), lights=[sun], others=panes, camera=BELOW), toward[2]


@pytest.mark.parametrize("angle", [0, 0.53])
@pytest.mark.parametrize("is_thin", [True, False])
@pytest.mark.parametrize(("count", "degrees"), [(1, 0), (1, 60), (3, 40)])
def test_the_sun_through_panes(is_thin, count, degrees, angle):
    scene, cosine = sunlit(is_thin, count, degrees, angle)
    image = small(scene)
    assert image.rgb.mean() == pytest.approx(0.5 * cosine * transmittance(cosine) ** count, rel=0.01)
    assert image.rgb.std() < 0.1 * image.rgb.mean()


@pytest.mark.parametrize("integrator", ["path", "photon", "whitted"])
@pytest.mark.parametrize("is_thin", [True, False])
def test_every_integrator_counts_that_light_once(integrator, is_thin):
    image = small(sunlit(is_thin, 1, 0, 0.53)[0], integrator=integrator)
    assert image.rgb.mean() == pytest.approx(0.5 * 0.96 / 1.04, rel=2e-3)


@pytest.mark.parametrize("is_thin", [True, False])
def test_the_rasterizer_lets_the_same_light_through(is_thin):
    scene, cosine = sunlit(is_thin, 3, 40, 0)
    image = pt.rasterize(scene, size=(8, 8))
    assert image.rgb == pytest.approx(0.5 * cosine * transmittance(cosine) ** 3, rel=1e-3)


LIGHTS = {
    "area": {"others": [place(QUAD, glow(3), scale=2, rotate=(180, 0, 0), translate=(0.5, 0, 2))]},
    "ball": {"lights": [pt.PointLight((0.5, 0, 2), intensity=5, radius=0.7)]},
    "sun": {"lights": [pt.DirectionalLight((1, 0, -2), intensity=3, angle=40)]},
    "sky": {"environment": 1},
}


def lit_by(light, panes):
    given = {"others": []} | LIGHTS[light]
    return wall(pt.Lambert(0.5), camera=BELOW, **given | {"others": given["others"] + panes})


@pytest.mark.parametrize("strategy", ["mis", "light"])
@pytest.mark.parametrize("is_thin", [True, False])
@pytest.mark.parametrize("light", LIGHTS)
def test_light_sampling_agrees_with_paths_that_find_the_light_by_chance(light, is_thin, strategy):
    tinted = {"base_color": (0.9, 0.6, 1)} if is_thin else {"absorption": (20, 0, 50)}
    scene = lit_by(light, [pane(is_thin, 0.8, **tinted), pane(not is_thin, 1, x=0.4)])
    (ours, error), (plain, its_error) = (
        mean_and_error(small(scene, 8192, strategy=name, seed=seed))
        for seed, name in enumerate([strategy, "bsdf"])
    )
    assert (np.abs(ours - plain) < 4.5 * np.hypot(error, its_error)).all()
    assert (4.5 * np.hypot(error, its_error) < 0.015 * plain).all()


@pytest.mark.parametrize("integrator", ["path", "whitted"])
@pytest.mark.parametrize("light", LIGHTS)
def test_a_pane_of_index_one_dims_no_light(light, integrator):
    bare = small(lit_by(light, []), 2**14, integrator=integrator).rgb.mean()
    assert_mean(
        small(lit_by(light, [pane(True, 1, 3, ior=1)]), 1024, integrator=integrator), bare, rounding=5e-4
    )


def test_a_wedge_is_no_pane():
    """Its faces are a degree apart, so the sun that comes through it lands elsewhere."""
    wedge = BOX.replace(positions=BOX.positions * (1, 1, 0.03) * (1 + BOX.positions[:, :1] * (0, 0, 0.6)))
    scene = sunlit(True, 0, 0, 0)[0]
    scene = scene.replace(
        objects=[*scene.objects, place(wedge, pt.Glass(), scale=0.05, translate=(0, 0, 20))]
    )
    assert small(scene, integrator="photon").rgb.max() < 1e-3


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sun-through-window/thin.gltf", 0.48),
        ("sun-through-window/solid.gltf", 0.4615),
        ("sun-through-window/thin-0.53.toml", 0.4615),
        ("sun-through-window/sun-and-sky.toml", 0.51),
        ("sun-through-window/hdri-pane.toml", 0.37),
        ("tiny-light/tiny_light.pbrt", 0.92),
    ],
)
def test_a_case(name, expected):
    options = {"env": 0} if "thin" in name or "solid" in name else {}
    camera = pt.Camera((0, 0, 3), fov=10) if name.endswith("gltf") else None
    image = small(CASES / name, camera=camera, **options)
    assert image.rgb == pytest.approx(expected, rel=0.1)
    assert image.rgb.mean() == pytest.approx(expected, rel=0.025)
    assert not image.metadata["missing_paths"]
