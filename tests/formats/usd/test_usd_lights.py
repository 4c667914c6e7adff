"""UsdLux's lights, read from stages and lit by the kernels, against the specification's formulas."""

import warnings

import numpy as np
import pytest
from scipy.stats import qmc

import pathtracer as pt
from tests.conftest import installed
from tests.support.profiles import CANDELAS, even_directions, ies_text, uneven
from tests.support.scenes import BLACK, QUAD, assert_mean, place, probe, small

X, Y, Z = np.eye(3)
NUMBERS = qmc.Sobol(3, seed=0).random(4096)
NORMALIZE = "bool inputs:normalize = 1"


def prim(kind, *lines, apply=None, name="lamp", **floats):
    """A keyword such as `shaping_focus` sets the input `shaping:focus`."""
    inputs = [f"float inputs:{key.replace('_', ':')} = {value}" for key, value in floats.items()]
    schemas = f'(prepend apiSchemas = ["{apply}"])' if apply else ""
    return f'def {kind} "{name}" {schemas} {{\n' + "\n".join([*inputs, *lines]) + "\n}\n"


def placed(matrix):
    rows = ", ".join(str(tuple(row)) for row in np.transpose(matrix).tolist())
    return f'matrix4d xformOp:transform = ({rows})\nuniform token[] xformOpOrder = ["xformOp:transform"]'


@pytest.fixture
def load(tmp_path):
    """Unless a warning is `expected`, there must be none."""
    installed("pxr")
    (tmp_path / "lamp.ies").write_text(ies_text())

    def loader(*prims, unit=1, up="Y", expected=None):
        head = f'#usda 1.0\n(\nmetersPerUnit = {unit}\nupAxis = "{up}"\n)\n'
        (tmp_path / "stage.usda").write_text(head + "".join(prims))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pt.PathtracerWarning)
            scene = pt.load(tmp_path / "stage.usda")
        assert [expected in text for text in scene.warnings] == [True] if expected else not scene.warnings
        return scene

    return loader


@pytest.fixture
def picture(tmp_path):
    def saved(pixels, name="map.exr"):
        pixels = np.broadcast_to(np.atleast_3d(pixels), (*np.shape(pixels)[:2], 3)).astype(np.float32)
        pt.Image(pixels, np.ones(pixels.shape[:2], np.float32)).save(tmp_path / name)
        return f"asset inputs:texture:file = @{name}@"

    return saved


def irradiance(scene, positions, normal=None):
    """Integrates light samples. Without a normal, each ray counts head-on. Nothing casts a shadow."""
    positions = np.atleast_2d(positions)
    with pt.Renderer(
        scene.replace(objects=[*scene.objects, place(QUAD, BLACK, translate=(9, 9, 9))])
    ) as renderer:
        found = renderer.sample_lights(positions[:, None].repeat(len(NUMBERS), 1), NUMBERS[None])
    cosines = 1 if normal is None else (found.direction @ normal).clip(0)
    weights = np.divide(cosines, found.pdf, out=np.zeros(found.pdf.shape), where=found.pdf > 0)
    return (found.radiance * weights[..., None]).mean(axis=1, dtype=float)


def under_rectangle(width, height, distance):
    """The irradiance on the axis of a rectangle whose radiance is 1."""
    sides = np.array([width, height]) / 2
    slants = np.hypot(sides, distance)
    return 2 * (sides / slants) @ np.arctan(sides[::-1] / slants)


STRETCH = placed(pt.transform(scale=(2, 3, 1)))
# Each has a prim, its area, and the irradiance 2 m along -Z for a radiance of 1.
SHAPES = {
    "sphere": (("SphereLight", placed(pt.transform(scale=3))), 9 * np.pi, np.pi * 1.5**2 / 4),
    "point": (("SphereLight", "bool treatAsPoint = 1"), np.pi, np.pi / 16),
    "disk": (("DiskLight", "float inputs:radius = 1.5"), 2.25 * np.pi, np.pi * 2.25 / 6.25),
    "rectangle": (("RectLight", "float inputs:width = 2", STRETCH), 12, under_rectangle(4, 3, 2)),
    "long tube": (("CylinderLight", "float inputs:length = 20"), 20 * np.pi, np.pi * 0.5 / 2),
}


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("name", SHAPES)
def test_the_intensity_is_a_luminance_and_normalize_divides_it_by_the_area(load, name):
    lines, area, expected = SHAPES[name]
    color = "color3f inputs:color = (1, 0.5, 0.25)"
    plain = load(prim(*lines, color, intensity=3, exposure=2))
    found = irradiance(plain, -2 * Z, Z)[0]
    assert found == pytest.approx(12 * expected * np.array([1, 0.5, 0.25]), rel=0.01)
    # The area is in the stage's units, so a stage looks the same whatever they are.
    normalized = load(prim(*lines, color, NORMALIZE, intensity=12 * area), unit=0.01)
    assert irradiance(normalized, -0.02 * Z, Z)[0] == pytest.approx(found, rel=0.01)


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("kind", ["DiskLight", "RectLight"])
@pytest.mark.parametrize("focus", [0, 2])
def test_a_flat_light_shines_along_its_minus_z_even_if_mirrored(load, kind, focus):
    for side in 1, -1:
        scene = load(prim(kind, placed(pt.transform(scale=(1, 1, side))), shaping_focus=focus))
        front, back = irradiance(scene, [-side * Z, side * Z])[:, 0]
        assert back == 0 < front


@pytest.mark.usefixtures("device")
def test_a_normalized_light_may_have_no_size(load):
    for kind, expected in ("SphereLight", 1 / 4), ("DiskLight", 1), ("CylinderLight", 1 / np.pi):
        scene = load(prim(kind, NORMALIZE, radius=0, length=0.01))
        assert irradiance(scene, -Z, Z) == pytest.approx(expected, rel=0.02)
    assert not load(prim("DiskLight", radius=0), expected="no area").lights[0].intensity


@pytest.mark.exact_kernels
@pytest.mark.usefixtures("device")
def test_an_area_light_is_not_seen_and_casts_no_shadow(load):
    lamp = prim("RectLight", placed(pt.transform(translate=(0, 0, 0.5))), intensity=2)
    scene = load(lamp, prim("DomeLight", name="sky"))
    scene = scene.replace(objects=[*scene.objects, place(QUAD, pt.Lambert(1), scale=100)], cameras=[probe()])
    assert_mean(small(scene, 1024, integrator="path"), 1 + 2 * under_rectangle(1, 1, 0.5) / np.pi)


def test_a_rectangles_texture_starts_at_its_plus_x_and_plus_y(load, picture):
    (lamp,) = load(prim("RectLight", picture([[1, 2], [3, 4]]), intensity=5)).objects
    assert lamp.mesh.positions[~lamp.mesh.uvs.any(axis=1)].tolist() == [[0.5, 0.5, 0]]
    assert lamp.material.emission.values(True)[:, 0].tolist() == [5, 10, 15, 20]


@pytest.mark.parametrize(
    ("lines", "angle", "expected"),
    [
        ((), 0.53, 50000 * np.pi * np.sin(np.radians(0.265)) ** 2),
        (("float inputs:angle = 60", "float inputs:intensity = 2"), 60, np.pi / 2),
        (("float inputs:angle = 60", "float inputs:intensity = 2", NORMALIZE), 60, 2),
        (("float inputs:angle = 0", "float inputs:intensity = 2"), 0, 2),
        (("float angle = 0", "float intensity = 2", "float exposure = 5", "float inputs:exposure = 1"), 0, 4),
    ],
)
def test_a_distant_light(load, lines, angle, expected):
    """The last case is an old file, without the prefix."""
    (sun,) = load(prim("DistantLight", *lines), up="Z", unit=0.01).lights
    assert (sun.angle, sun.intensity, *sun.direction) == pytest.approx((angle, expected, 0, -1, 0), abs=1e-5)


@pytest.mark.parametrize("kelvin", [2000, 3200, 6500, 10000])
def test_colour_temperature_is_usds_own_with_6500_as_white(load, kelvin):
    of = installed("pxr.UsdLux").BlackbodyTemperatureAsRgb
    expected = np.divide(of(kelvin), of(6500))
    scene = load(prim("DomeLight", "bool inputs:enableColorTemperature = 1", colorTemperature=kelvin))
    assert scene.environment.radiance[0, 0] == pytest.approx(
        expected / (expected @ (0.2126, 0.7152, 0.0722)), abs=0.02
    )


def test_colours_and_textures_are_converted(load, picture):
    space = ' (colorSpace = "lin_ap1_scene")'
    for line in "color3f inputs:color = (0.5, 0.4, 0.3)", picture([[(0.5, 0.4, 0.3)]]):
        sky = load(prim("DomeLight", line + space)).environment
        assert sky.radiance[0, 0] * sky.intensity == pytest.approx((0.5788, 0.3880, 0.2823), abs=1e-3)


def sky_toward(sky, directions):
    """Gives the nearest texels, in the layout that the manual states."""
    x, y, z = sky.axes() @ np.transpose(directions)
    height, width = sky.radiance.shape[:2]
    rows, columns = np.arccos(y.clip(-1, 1)) / np.pi * height, (np.arctan2(z, x) / (2 * np.pi) + 0.5) * width
    return sky.intensity * sky.radiance[rows.astype(int).clip(0, height - 1), columns.astype(int) % width]


def open_exr_map(rows=90):
    """Each texel has 2 plus its direction, by OpenEXR's latitudes and longitudes."""
    latitude = np.pi / 2 - (np.arange(rows)[:, None] + 0.5) * np.pi / rows
    longitude = np.pi - (np.arange(2 * rows) + 0.5) * np.pi / rows
    parts = np.cos(latitude) * np.sin(longitude), np.sin(latitude), np.cos(latitude) * np.cos(longitude)
    return 2 + np.dstack(np.broadcast_arrays(*parts))


@pytest.mark.parametrize(
    ("kind", "line", "up", "rotate"),
    [
        ("DomeLight", "", "Y", (0, 0, 0)),
        ("DomeLight", placed(pt.transform(rotate=(10, 70, 0), scale=5)), "Y", (10, 70, 0)),
        ("DomeLight", "", "Z", (-90, 0, 0)),
        ("DomeLight", placed(pt.transform(rotate=(90, 0, 0))), "Z", (0, 0, 0)),
        ("DomeLight_1", "", "Z", (0, 0, 0)),
        ("DomeLight_1", 'uniform token poleAxis = "Y"', "Z", (-90, 0, 0)),
        ("DomeLight_1", 'uniform token poleAxis = "Z"', "Y", (90, 0, 0)),
    ],
)
def test_a_domes_orientation(load, picture, kind, line, up, rotate):
    dome = prim(kind, picture(open_exr_map()), line, NORMALIZE, intensity=3)
    expected = "lies on its side" if (kind, line, up) == ("DomeLight", "", "Z") else None
    sky, directions = load(dome, up=up, expected=expected).environment, even_directions(99)
    turned = directions @ pt.transform(rotate=rotate)[:3, :3].T
    assert sky_toward(sky, turned) == pytest.approx(3 * (2 + directions), abs=0.1)


def test_a_plain_dome_has_no_side_to_lie_on(load, picture):
    assert load(prim("DomeLight", picture(np.ones((4, 4, 3)))), up="Z").environment.radiance.min() == 1


def _probe_image(layout):
    across, up = np.meshgrid(np.linspace(-1, 1, 201), np.linspace(1, -1, 201))
    radius = np.hypot(across, up).clip(1e-9)
    angle = 2 * np.arcsin(radius.clip(0, 1)) if layout == "mirroredBall" else np.pi * (1 - radius.clip(0, 1))
    return 2 + np.dstack([across * np.sin(angle) / radius, up * np.sin(angle) / radius, np.cos(angle)])


def _cross_image():
    across, up = np.meshgrid(*[(np.arange(32) + 0.5) / 16 - 1] * 2)
    front = np.dstack([across, -up, -np.ones_like(up)]) / np.sqrt(1 + across**2 + up**2)[..., None]
    turns = {
        (0, 1): (90, 0, 0),
        (1, 0): (0, 90, 0),
        (1, 1): (0, 0, 0),
        (1, 2): (0, -90, 0),
        (2, 1): (-90, 0, 0),
        (3, 1): (180, 0, 0),
    }
    image = np.zeros((4, 32, 3, 32, 3))
    for (row, column), rotate in turns.items():
        image[row, :, column] = 2 + front @ pt.transform(rotate=rotate)[:3, :3].T
    return image.reshape(128, 96, 3)


@pytest.mark.parametrize("layout", ["mirroredBall", "angular", "cubeMapVerticalCross"])
def test_a_domes_other_layouts(load, picture, layout):
    image = _cross_image() if "cube" in layout else _probe_image(layout)
    lines = picture(image), f'token inputs:texture:format = "{layout}"'
    sky, directions = load(prim("DomeLight", *lines), expected=layout).environment, even_directions(12)
    assert sky_toward(sky, directions) == pytest.approx(2 + directions, abs=0.06)


def test_domes_add_up(load, picture):
    turn, directions = pt.transform(rotate=(30, 100, 0)), even_directions(99)
    first = prim("DomeLight", picture(open_exr_map()), placed(pt.transform(rotate=(0, 90, 0))), name="a")
    second = prim("DomeLight", picture(open_exr_map(60), "b.exr"), placed(turn), intensity=2, name="b")
    others = prim("DomeLight", intensity=5), prim("PortalLight", name="window")
    expected = 7 + directions @ pt.transform(rotate=(0, 90, 0))[:3, :3]
    assert sky_toward(load(first, *others).environment, directions) == pytest.approx(expected, abs=0.04)
    expected += 2 * (2 + directions @ turn[:3, :3])
    assert sky_toward(load(first, second, *others).environment, directions) == pytest.approx(
        expected, abs=0.04
    )


def shaping(directions, cone=180, softness=0, focus=0, tint=0, scale=None):
    """The specification's factor, for directions in the light's space. With a `scale` it has the IES file."""
    angles = np.degrees(np.arccos(-directions[..., 2]))
    ramp = ((angles - cone * (1 - softness)) / max(cone * softness, 1e-9)).clip(0, 1)
    factor = (1 - ramp**2 * (3 - 2 * ramp)) * (tint + (1 - tint) * np.abs(directions[..., 2]) ** focus)
    if scale is None:
        return factor
    polar = np.radians(np.clip(180 + (angles - 180) / -scale if scale < 0 else angles / (scale or 1), 0, 180))
    flat = directions[..., :2] / np.linalg.norm(directions[..., :2], axis=-1, keepdims=True)
    return factor * uneven(
        np.concatenate([flat * np.sin(polar)[..., None], -np.cos(polar)[..., None]], -1), -Z, -X, -Y
    )


def shaped(kind, *lines, cone=180, softness=0, focus=0, tint=0, scale=None):
    lines += (f"color3f inputs:shaping:focusTint = ({tint}, 0, 1)",)
    if scale is not None:
        lines += (
            "asset inputs:shaping:ies:file = @lamp.ies@",
            f"float inputs:shaping:ies:angleScale = {scale}",
        )
    return prim(
        kind,
        *lines,
        apply="ShapingAPI",
        shaping_cone_angle=cone,
        shaping_cone_softness=softness,
        shaping_focus=focus,
    )


SHAPINGS = [
    {"cone": 50},
    {"cone": 120, "softness": 0.7, "focus": 3, "tint": 0.25},
    {"scale": 0},
    {"scale": 0.5, "cone": 60, "softness": 0.2},
    {"scale": -0.8},
]


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("controls", SHAPINGS)
@pytest.mark.parametrize("mirror", [1, -1])
def test_shaping_from_afar(load, controls, mirror):
    directions, turn = even_directions(40), pt.transform(rotate=(20, 30, 40), scale=(1, mirror, 1))
    outlines = {
        "SphereLight": np.pi / 4,
        "DiskLight": np.pi / 4 * (-directions[:, 2]).clip(0),
        "CylinderLight": np.hypot(*directions.T[1:]),
    }
    for kind, outline in outlines.items():
        scene = load(shaped(kind, placed(turn), **controls), expected="from afar" * (kind == "CylinderLight"))
        found = 300**2 * irradiance(scene, 300 * directions @ turn[:3, :3].T)[:, 0]
        assert found == pytest.approx(outline * shaping(directions, **controls), rel=0.01, abs=0.003), kind


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("kind", ["RectLight", "SphereLight"])
def test_shaping_holds_for_each_ray_of_a_near_light(load, kind):
    controls, position = {"scale": 0, "cone": 60, "softness": 0.3, "focus": 1}, np.array([0.5, 0.3, -0.8])
    rays = even_directions(200_000)
    if kind == "RectLight":
        hits = position - rays * position[2] / rays[:, 2:]
        is_hit = (np.abs(hits[:, :2]) < (1, 0.25)).all(axis=1) & (rays[:, 2] < 0)
    else:
        is_hit = (np.linalg.norm(np.cross(rays, position), axis=1) < 0.5) & (rays @ position > 0)
    expected = 4 * np.pi * (is_hit * shaping(rays, **controls) * -rays[:, 2]).mean()
    scene = load(shaped(kind, "float inputs:width = 2", "float inputs:height = 0.5", **controls))
    assert irradiance(scene, position, Z)[0, 0] == pytest.approx(expected, rel=0.01)


def test_the_shaping_api_brings_a_cone_of_90_degrees(load):
    (light,) = load(prim("SphereLight", NORMALIZE, apply="ShapingAPI")).lights
    assert light.intensity * light.profile.flux == pytest.approx(np.pi / 2)
    assert load(prim("RectLight", apply="ShapingAPI")).objects


@pytest.mark.parametrize(("last", "expected"), [(180, np.pi), (90, np.pi / 2)])
def test_a_normalized_profile_keeps_the_flux_of_its_sphere_or_hemisphere(load, tmp_path, last, expected):
    (tmp_path / "lamp.ies").write_text(ies_text(CANDELAS + 1, np.linspace(0, last, 6)))
    (light,) = load(shaped("SphereLight", NORMALIZE, "bool inputs:shaping:ies:normalize = 1", scale=0)).lights
    assert light.intensity * light.profile.flux == pytest.approx(expected, rel=1e-3)


GLOWING = """
def Material "glow" {
    token outputs:surface.connect = </glow/shader.outputs:surface>
    def Shader "shader" {
        uniform token info:id = "UsdPreviewSurface"
        color3f inputs:emissiveColor = (1, 2, 3)
        token outputs:surface
    }
}
"""


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", (5, 5, 5)),
        (NORMALIZE, np.full(3, 5 / 24)),
        ("rel material:binding = </glow>", (5, 10, 15)),
        ('rel material:binding = </glow>\nuniform token light:materialSyncMode = "independent"', (5, 5, 5)),
    ],
)
def test_a_mesh_light(load, line, expected):
    cube = prim("Cube", line, apply='MeshLightAPI", "MaterialBindingAPI', intensity=5)
    assert load(cube, GLOWING, unit=0.1).objects[0].material.emission == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "line", "message"),
    [
        ("SphereLight", "float inputs:diffuse = 0", "diffuse"),
        ("SphereLight", "float specular = 2", "specular"),
        ("SphereLight", "bool inputs:shadow:enable = 0", "shadow:enable"),
        ("SphereLight", "color3f inputs:shadow:color = (0, 0, 1)", "shadow:color"),
        ("SphereLight", "float inputs:shadow:distance = 4", "shadow:distance"),
        ("SphereLight", "uniform bool collection:lightLink:includeRoot = 0", "lightLink"),
        ("SphereLight", "rel collection:shadowLink:excludes = </a>", "shadowLink"),
        (
            "SphereLight",
            'uniform pathExpression collection:lightLink:membershipExpression = "/a"',
            "lightLink",
        ),
        ("SphereLight", "rel light:filters = </a>", "filters"),
        ("SphereLight", "color3f inputs:color.connect = </a.outputs:rgb>", "connected"),
        ("SphereLight", "float inputs:intensity = -1", "negative"),
        ("DistantLight", "float inputs:angle = 200", "180 degrees"),
        ("DomeLight", "float inputs:shaping:focus = 1", "shaping is ignored"),
        ("PortalLight", "float inputs:intensity = 2", "portal"),
        ("GeometryLight", "", "GeometryLight are left out"),
    ],
)
def test_what_is_ignored_is_named(load, kind, line, message):
    load(prim(kind, line), prim("DistantLight", name="sun"), expected=message)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("float inputs:intensity = nan", "inputs:intensity: should be a finite number"),
        ("float inputs:exposure = 5000", "should be less than"),
        ('string inputs:shaping:focus = "soft"', "shaping:focus: should be a finite number"),
        ("asset inputs:shaping:ies:file = @lost.ies@", "lost.ies: no such file"),
        ("asset inputs:shaping:ies:file = @stage.usda@", "is not an IES file"),
    ],
)
def test_a_bad_light_is_refused_by_its_path(load, line, message):
    with pytest.raises(pt.InputError, match=f"/lamp: .*{message}"):
        load(prim("SphereLight", line))
