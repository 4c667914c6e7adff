"""three.js and Babylon.js draw the exported pack in Chromium, and their frames are graded."""

import json

import numpy as np
import pytest
from PIL import Image

from pathtracer import conformance
from pathtracer.conformance.cases.stage import BLUE, PAINT
from tests.conformance.drawing import CASES, save, verdicts

# The engines take an even sky only as a map, so they scale one that is white.
BRIGHTNESS = "scene.environmentIntensity = {};"
# The lights' nodes are in the wall, so the blocker is behind them, where a shadow map does not reach by default.
SHADOW_REACH = {
    "three.js": "for (const light of lights) light.shadow.camera.near = -6;",
    "babylon": "for (const light of lights) light.shadowMinZ = -6;",
}
# Babylon's loader finds out what is behind its glass in timers, and the scene is ready before they have run.
WAIT_FOR_GLASS = (
    "const wait = {}; scene.addPendingData(wait); setTimeout(() => scene.removePendingData(wait), 100);"
)
SHARED_CONVENTIONS = {
    "point-range": ["range_window"],
    "brdf-masking": ["multiple_scattering"],
    "furnace-rough-metal": ["sky_multiple_scattering"],
}
CONVENTIONS = {"three.js": SHARED_CONVENTIONS | {"spot-ramp": ["spot_ramp"]}, "babylon": SHARED_CONVENTIONS}
EMITTERS = {
    *("form-factor-parallel", "form-factor-perpendicular", "emissive-strength", "emission-sides"),
    *("bounces-1", "bounces-3", "bounces-unlimited"),
}
GLASS = {
    "three.js": {"glass-slab", "glass-absorption", "glass-refraction"},
    "babylon": {"glass-absorption", "glass-refraction"},
}


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    conformance.export(folder)
    return folder


def even_sky(folder, color):
    """Writes a Radiance file for a colour whose channels are at most 1."""
    exponent = int(max(color) == 1)
    texel = bytes([*np.rint(np.multiply(color, 256 >> exponent)).astype(np.uint8), 128 + exponent])
    path = folder / f"{texel.hex()}.hdr"
    path.write_bytes(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 32 +X 64\n" + texel * (32 * 64))
    return path


def draw(engine, pack, name, change="", **options):
    """Draws a scene from its exported files alone."""
    description = json.loads((pack / f"{name}.json").read_text())
    color, sky, brightness = description["environment"]["color"], None, 1
    if color is None:
        sky = pack / description["environment"]["map"]
    elif len(set(color)) > 1:
        sky = even_sky(pack, color)
    elif color[0]:
        sky, brightness = even_sky(pack, (1, 1, 1)), color[0]
    if name == "shadow":
        change += SHADOW_REACH[engine.name]
    if description["needs"] == "refraction" and engine.name == "babylon":
        change += WAIT_FOR_GLASS
    options |= {"shadows": name == "shadow", "change": BRIGHTNESS.format(brightness) + change}
    return engine.frame(pack / description["model"], description["size"], sky, **options)


@pytest.fixture(scope="module", params=CONVENTIONS)
def drawer(request, engine):
    return engine(request.param)


@pytest.fixture(scope="module")
def frames(drawer, pack, tmp_path_factory):
    """The folder has the engine's linear frames in `exr`, and its canvas in `png`."""
    folder = tmp_path_factory.mktemp("frames")
    for kind in "exr", "png":
        (folder / kind).mkdir()
    for name, case in CASES.items():
        save(folder / "exr", case, draw(drawer, pack, name, linear=True))
        Image.fromarray(draw(drawer, pack, name)).save(folder / "png" / f"{name}.png")
    return folder


def named(report, verdict):
    return {name for name, found in verdicts(report).items() if found == verdict}


@pytest.mark.parametrize("is_named", [True, False], ids=["by its profile", "fitted"])
def test_linear_frames_pass(drawer, frames, is_named):
    report = conformance.grade(frames / "exr", engine=drawer.name if is_named else None)
    assert report, str(report)
    assert named(report, "not-applicable") == EMITTERS | GLASS[drawer.name]
    departures = {scene.name: [each.name for each in scene.conventions] for scene in report.scenes}
    assert {name: departures[name] for name in named(report, "permitted")} == CONVENTIONS[drawer.name]


def test_by_the_letter_each_of_those_scenes_fails_for_its_true_reason(drawer, frames):
    report = conformance.grade(frames / "exr", engine="gltf")
    assert named(report, "fail") == {*EMITTERS, *GLASS[drawer.name], *CONVENTIONS[drawer.name]}
    causes = {scene.name: scene.causes for scene in report.scenes}
    for name in CONVENTIONS[drawer.name]:
        assert [cause.kind for cause in causes[name]] == ["convention"]
    for name in EMITTERS:
        assert "as in a rasterizer" in causes[name][-1].description


def test_the_glass_is_one_surface_with_a_thickness(drawer, frames):
    """three.js reflects at one face. Babylon.js reflects at two, and scales the thickness by the longest axis."""
    (region,) = conformance.grade(frames / "exr", ["glass-absorption"]).scenes[0].regions
    faces, thickness = {"three.js": (1, 2.5), "babylon": (2, 8)}[drawer.name]
    assert region["found"] == pytest.approx(PAINT * 0.96**faces * np.exp(-BLUE / 2 * thickness), rel=0.01)


@pytest.mark.parametrize("is_named", [True, False], ids=["by its profile", "fitted"])
def test_the_canvas_fails_only_for_blending_encoded_values(drawer, frames, is_named):
    engine = drawer.name if is_named else None
    report = conformance.grade(frames / "png", engine=engine)
    failures = {scene.name: scene.causes for scene in report.scenes if scene.verdict == "fail"}
    assert failures == {"alpha-blend": [("scene", "Blending is done on sRGB-encoded values.")]}
    assert conformance.grade(frames / "png", engine=engine, expected_failures=["alpha-blend"])


def test_a_white_metal_on_the_canvas_is_blamed_on_no_gain(frames):
    (result,) = conformance.grade(frames / "png", ["furnace-rough-metal"], engine="gltf").scenes
    assert [cause.kind for cause in result.causes] == ["convention"]


@pytest.mark.parametrize("name", ["point-range", "spot-ramp", "brdf-masking"])
def test_lights_that_are_a_tenth_too_bright_do_not_hide_behind_a_convention(drawer, pack, tmp_path, name):
    brighter = draw(drawer, pack, name, "for (const light of lights) light.intensity *= 1.1;", linear=True)
    save(tmp_path, CASES[name], brighter)
    assert named(conformance.grade(tmp_path), "fail") == {name}
