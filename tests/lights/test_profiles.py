"""Lamps with a profile, in both renderers, against sums over the table in float64."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.integrator.host.light_paths.effort import Effort
from pathtracer.lights.pack import pack_lights
from pathtracer.packed.pack import pack_surfaces
from pathtracer.packed.pack_bvh import with_bvh
from tests.support.profiles import CANDELAS, HORIZONTAL, VERTICAL, even_directions, uneven
from tests.support.scenes import BLACK, INSIDE_OUT_BOX, assert_mean, mean_and_error, place, small, wall
from tests.support.techniques import use_mix

pytestmark = [pytest.mark.exact_kernels, pytest.mark.usefixtures("device")]

PROFILE = pt.Profile(CANDELAS, VERTICAL, HORIZONTAL)
X, Y, Z = np.eye(3)
ABOVE = {"position": Z, "direction": -Z, "up": X, "profile": PROFILE}  # Horizontal angle 90 is then +Y.
VIEW = pt.Camera(3 * Z, projection="orthographic", height=4)
SIDE = 8


def arriving(lights, positions, u=0.5):
    """Returns each sample's irradiance on a surface that faces it."""
    with pt.Renderer(wall(BLACK, lights=lights)) as renderer:
        found = renderer.sample_lights(positions, np.broadcast_to(u, np.shape(positions)))
    return found.radiance[:, 0] / found.pdf


def on_wall(origins, points):
    """Returns the irradiance at points of the wall, as the mean over lamps at the origins."""
    offsets = points[..., None, :] - origins
    distances = np.linalg.norm(offsets, axis=-1)
    return (uneven(offsets / distances[..., None], -Z, X, Y) * -offsets[..., 2] / distances**3).mean(axis=-1)


def expected_picture(origins, steps):
    """Returns what VIEW shows of a white wall, as the mean of steps^2 points in each pixel."""
    across = ((np.arange(SIDE * steps) + 0.5) / (SIDE * steps) - 0.5) * VIEW.height
    points = np.dstack(np.broadcast_arrays(across, -across[:, None], 0))
    return on_wall(origins, points).reshape(SIDE, steps, SIDE, steps).mean(axis=(1, 3)) / np.pi


def panel_points(width, height, is_round=False):
    up, left = (np.mgrid[:16, :16].reshape(2, -1) + 0.5) / 8 - 1
    if is_round:
        up, left = np.sqrt((up + 1) / 2) * [np.cos(np.pi * left), np.sin(np.pi * left)]
    return Z + np.outer(up, X) * height / 2 + np.outer(left, Y) * width / 2


TURN = pt.transform(rotate=(20, 50, -70), scale=3)
MIRRORED = TURN @ pt.transform(scale=(1, 1, -1))


@pytest.mark.parametrize("matrix", [np.eye(4), TURN, MIRRORED])
def test_the_candelas_turn_with_the_light_and_add_up_to_its_flux(matrix):
    """By default the nadir is down, and the horizontal angles run counter-clockwise from +X as seen from above."""
    light, directions = pt.PointLight((0, 0, 0), intensity=2, profile=PROFILE), even_directions(4000)
    found = 9 * arriving([light.placed(matrix)], 3 * directions)
    nadir, zero, ninety = (matrix[:3, :3] @ axis / np.linalg.norm(matrix[0, :3]) for axis in (-Y, X, -Z))
    assert found == pytest.approx(2 * uneven(directions, nadir, zero, ninety), abs=1e-3)
    assert 4 * np.pi * found.mean() == pytest.approx(2 * PROFILE.flux, rel=1e-3)


def test_kernels_read_a_floodlights_angles_as_the_host_does():
    profile = pt.Profile([[1, 2, 7], [4, 9, 3]], [-50, 10, 80], [-30, 60], photometry="B")
    directions = even_directions(1000)
    light = pt.PointLight((0, 0, 0), direction=-Z, profile=profile)
    expected = profile.toward(directions @ np.transpose([Y, -X, -Z]))
    assert arriving([light], directions) == pytest.approx(expected, abs=1e-3)


def test_a_spots_cone_multiplies_its_profile():
    spot, positions = (
        {"position": Z, "direction": -Z, "inner_angle": 10, "outer_angle": 70},
        even_directions(500),
    )
    offsets = positions - Z
    plain = arriving([pt.SpotLight(**spot, profile=pt.Profile([1, 1], [0, 180]))], positions)
    cosines = -offsets[:, 2] / np.linalg.norm(offsets, axis=1)
    inner, outer = np.cos(np.radians([10, 70]))
    ramp = ((cosines - outer) / (inner - outer)).clip(0, 1)
    assert plain == pytest.approx(ramp**2 / np.square(offsets).sum(axis=1), abs=1e-4)


def test_lights_are_chosen_by_their_flux():
    narrow = pt.Profile([900, 900], [0, 3])
    scene = wall(BLACK, lights=[pt.PointLight(Z, profile=narrow), pt.PointLight(Z), pt.PanelLight(**ABOVE)])
    fluxes = np.array([1800 * np.pi * (1 - np.cos(np.radians(3))), 4 * np.pi, PROFILE.flux])
    pmf = pack_lights(scene, with_bvh(pack_surfaces(scene))).pmf
    assert pmf[1:] == pytest.approx(fluxes / fluxes.sum(), rel=1e-3)


def test_the_tree_prefers_the_lights_that_face_a_point():
    half = pt.Profile([1, 1], [0, 60])
    lights = [
        pt.PointLight((x, 0, 2), direction=z * Z, profile=half) for x in (-0.1, 0, 0.1) for z in (-1, 1)
    ]
    found = arriving(lights, np.zeros((1000, 3)), (np.arange(1000)[:, None] + 0.5) / 1000)
    assert (found > 0).mean() > 0.9
    assert found.mean() == pytest.approx(3 / 4, rel=0.01)


PANELS = {
    "point": (pt.PointLight(**ABOVE), Z[None]),
    "rectangle": (pt.PanelLight(**ABOVE, size=(0.5, 3)), panel_points(0.5, 3)),
    "ellipse": (pt.PanelLight(**ABOVE, size=(3, 1), round=True), panel_points(3, 1, True)),
}


@pytest.mark.parametrize("name", PANELS)
def test_a_wall_shows_the_profile(name):
    light, origins = PANELS[name]
    scene = wall(pt.Lambert(1), lights=[light], camera=VIEW)
    image = small(scene, 1024, integrator="path", filter="box")
    assert image.rgb[..., 0] == pytest.approx(expected_picture(origins, 8), rel=0.02, abs=0.002)


def test_rays_find_a_panel_as_light_samples_do():
    light, origins = PANELS["ellipse"]
    scene = wall(pt.Lambert(1), lights=[light], camera=VIEW)
    image = small(scene, 4096, integrator="path", strategy="bsdf", filter="box")
    assert_mean(image, expected_picture(origins, 4).mean(), power=0.02, rounding=2e-3)


NARROW = pt.Profile([3000, 1000, 0, 0, 1e-6], [0, 2, 4, 179, 180])
AIM = {"position": (0.1, 0, 0), "direction": (1, 2, 0)}
LAMPS = {
    "point": pt.PointLight(**AIM, profile=PROFILE),
    "spot": pt.SpotLight(**AIM, inner_angle=50, outer_angle=50, profile=PROFILE),
    "panel": pt.PanelLight(**AIM, size=(1, 0.3), profile=PROFILE),
    "narrow": pt.PointLight(**AIM, profile=NARROW),
    "narrow sphere": pt.PointLight(**AIM, radius=0.3, profile=NARROW),
}


def by_light_paths(monkeypatch, scene, **options):
    """Paths that leave the light and are joined to the camera take all of the indirect light."""
    use_mix(monkeypatch, Effort(2**16, 0, True, False), {"splatting": 1e3})
    return small(scene, 128, integrator="bdpt", max_bounces=2, **options)


@pytest.mark.parametrize("name", LAMPS)
def test_light_paths_follow_the_profile_and_carry_its_flux(monkeypatch, name):
    """A white sphere's inside spreads all light evenly. The camera looks at a part that the lamp does not light.

    Paths in even directions would be too noisy for a narrow beam.
    """
    light = LAMPS[name]
    room = place(pt.shapes.sphere(inward=True), pt.Lambert(1))
    camera = pt.Camera((0, 0, 0), target=(-1, -2, 0), fov=40)
    image = by_light_paths(monkeypatch, pt.Scene([room], lights=[light], cameras=[camera], environment=0))
    directions = even_directions(100_000)
    in_cone = uneven(directions, Z, X, Y) * (directions[:, 2] > np.cos(np.radians(50)))
    flux = 4 * np.pi * in_cone.mean() if name == "spot" else light.profile.flux
    assert_mean(image, flux / (4 * np.pi**2), power=0.03, rounding=2e-3)


@pytest.mark.parametrize("name", ["point", "panel"])
def test_light_paths_go_where_light_samples_come_from(monkeypatch, name):
    """Each wall has its own colour, so the colour of the indirect light tells which way the lamp shines."""
    colors = np.maximum([(1, 1, 1), (1, 0, 0), (0, 1, 0), (0.9, 0.9, 1), (1, 1, 0), (0, 0, 1)], 0.1)
    pairs = INSIDE_OUT_BOX.triangles.reshape(6, 2, 3)
    walls = [
        place(INSIDE_OUT_BOX.replace(triangles=pair), pt.Lambert(color), scale=2)
        for pair, color in zip(pairs, colors, strict=True)
    ]
    camera = pt.Camera((0, 0, 0), target=-X, fov=60)
    scene = pt.Scene(walls, lights=[LAMPS[name]], cameras=[camera], environment=0)
    expected, error = mean_and_error(small(scene, 8192, integrator="path", max_bounces=2))
    assert_mean(by_light_paths(monkeypatch, scene), expected, power=0.05, rounding=4 * error / expected)


def test_a_profile_turns_while_the_shutter_is_open():
    light = pt.PointLight(**ABOVE, motion=pt.Motion(spin=(0, 0, 180)))
    scene = wall(
        pt.Lambert(1), lights=[light], camera=pt.Camera(X + Z, X, projection="orthographic", height=1e-3)
    )
    turns = -np.pi * (np.arange(180) + 0.5) / 180
    points = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    assert_mean(
        small(scene, shutter=1, integrator="path"), on_wall(Z[None], points).mean() / np.pi, rounding=2e-3
    )


@pytest.mark.parametrize(
    ("light", "tolerance"), [(PANELS["point"][0], 1e-3), (pt.PanelLight(**ABOVE, size=0.1), 0.01)]
)
def test_the_rasterizer_shows_the_profile(light, tolerance):
    image = pt.rasterize(wall(pt.Lambert(1), lights=[light], camera=VIEW), size=(SIDE, SIDE))
    assert image.rgb[..., 0] == pytest.approx(expected_picture(Z[None], 1), rel=tolerance)
