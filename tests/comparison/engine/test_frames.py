"""An OpenGL viewer's frames, judged as the manual says. `survey.py` tries every bug on every model."""

import json
import re
import shlex
from functools import cache

import numpy as np
import pytest
import typer
from PIL import Image as Picture

import pathtracer as pt
from pathtracer.cli import app
from pathtracer.comparison.engine.bugs.catalogue import BUGS as KINDS
from pathtracer.testing import assert_matches
from tests.comparison.engine.staging import MODELS, stage
from tests.comparison.engine.survey import BUGS, MODES, draw, is_visible, judge
from tools.manual import DOCS

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning"),
]
PAGE = (DOCS / "compare.md").read_text(encoding="utf-8")
MANUAL = PAGE.partition("\n## An engine's frame")[2].partition("\n## ")[0]


@pytest.fixture(scope="module")
def staged(corpus, tmp_path_factory):
    @cache
    def load(name):
        path = stage(corpus, name, tmp_path_factory.mktemp(name))
        return path, pt.load(path)

    return load


def kinds(result):
    return [(cause.kind, cause.sure) for cause in result.causes]


@pytest.mark.parametrize("name", MODELS)
def test_right_frames_pass(gl, staged, name):
    path, scene = staged(name)
    for mode in MODES:
        result = judge(scene, draw(gl, path, mode))
        assert (mode, result.verdict, result.causes) == (mode, "pass", [])
        assert result.to_dict()["judged"] > 0.7


@pytest.mark.parametrize(
    ("name", "mode", "bug"),
    [
        ("NormalTangentTest", "plain", "roughness-not-squared"),
        ("NormalTangentTest", "mipmaps", "metallic-roughness-swapped"),
        ("NormalTangentTest", "mipmaps and MSAA", "normal-green-flipped"),
        ("Duck", "plain", "specular-scale-wrong"),
        ("Duck", "MSAA", "color-not-decoded"),
        ("Duck", "mipmaps", "light-falloff-wrong"),
        ("TextureTransformTest", "plain", "texture-transform-ignored"),
        ("NegativeScaleTest", "mipmaps", "normals-not-inverse-transposed"),
    ],
)
def test_a_bug_is_named(gl, staged, name, mode, bug):
    path, scene = staged(name)
    frame = draw(gl, path, mode, [bug])
    assert is_visible(frame, draw(gl, path, mode))
    result = judge(scene, frame)
    assert (result.verdict, kinds(result)) == ("fail", [(BUGS[bug], True)])
    assert result.causes[0].explained > 0.8


def test_bugs_that_a_scene_cannot_tell_apart_are_both_given(device):
    """On an even surface whose map leans only up the image, the flipped green is the ignored handedness."""
    normals = np.broadcast_to(np.float32([0.5, 0.75, 0.93]), (2, 2, 3))
    light = pt.DirectionalLight((0, -0.5, -1), intensity=2)

    def scene(handedness):
        mesh = pt.shapes.quad().replace(normals=[(0, 0, 1)] * 4, tangents=[(1, 0, 0, handedness)] * 4)
        material = pt.CookTorrance(0.8, metallic=0, roughness=0.6, normal_map=pt.Texture(normals))
        return pt.Scene([pt.Object(mesh, material)], lights=[light], cameras=[pt.Camera((0, 0, 1))])

    result = judge(scene(-1), pt.rasterize(scene(1), size=(48, 48), shadows=False).rgb)
    assert {("normal-green-flipped", False), ("tangent-handedness-ignored", False)} <= set(kinds(result))
    assert "'normal-map-mirrored' shows tangent-handedness-ignored" in str(result)


def test_a_gain_of_two_percent_fails(gl, staged):
    path, scene = staged("Duck")
    result = judge(scene, 1.02 * draw(gl, path, "mipmaps and MSAA"))
    assert (result.verdict, kinds(result)) == ("fail", [("gain", True)])
    assert result.causes[0].parameters["gain"] == pytest.approx(1.02, abs=0.003)


def test_a_bug_is_named_beside_another_mistake(gl, staged):
    path, scene = staged("Duck")
    result = judge(scene, draw(gl, path, "plain", ["color-not-decoded"])[::-1])
    assert {cause.kind for cause in result.causes} == {"flip-y", "color-not-decoded"}


def test_an_unknown_bug_gets_no_cause(gl, staged):
    path, scene = staged("Duck")
    result = judge(scene, draw(gl, path, "plain", ["unknown"]))
    assert (result.verdict, result.causes) == ("fail", [])
    assert re.search(r"None of the usual bugs .* Most of it is on", str(result))


def test_the_manual_s_command(gl, staged, tmp_path, monkeypatch, capfd):
    path, _ = staged("Duck")
    monkeypatch.chdir(tmp_path)
    (line,) = re.findall(r"^pathtracer (compare .*)", MANUAL, re.MULTILINE)
    words = [str(path) if word == "model.gltf" else word for word in shlex.split(line)]
    for bugs, code, causes in ([], 0, []), (["v-flipped"], 1, ["v-flipped"]):
        Picture.fromarray(draw(gl, path, "mipmaps", bugs)).save("frame.png")
        assert (typer.main.get_command(app).main([*words, "--json"], standalone_mode=False) or 0) == code
        assert [cause["kind"] for cause in json.loads(capfd.readouterr().out)["causes"]] == causes


def test_the_manual_s_assertion(gl, staged, tmp_path, monkeypatch):
    path, _ = staged("Duck")
    monkeypatch.setattr("pathtracer.testing.places.report_folders", [tmp_path])
    (line,) = re.findall(r"^assert_matches\(.*", MANUAL, re.MULTILINE)
    code, names = line.replace('"model.gltf"', "path"), {"assert_matches": assert_matches, "path": path}
    exec(code, names | {"frame": draw(gl, path, "plain")})
    with pytest.raises(AssertionError, match="spot-cone-wrong"):
        exec(code, names | {"frame": draw(gl, path, "plain", ["spot-cone-wrong"])})
    (page,) = tmp_path.glob("*/index.html")
    assert "test_the_manual_s_assertion" in page.read_text(encoding="utf-8")


def test_a_frame_of_another_size_is_refused(staged):
    with pytest.raises(pt.InputError, match="the sizes differ"):
        judge(staged("Duck")[1], np.zeros((8, 8, 3)), size=(16, 16))


def test_the_manual_lists_every_bug():
    listed = (DOCS / "engines.md").read_text(encoding="utf-8")
    assert [kind for kind in KINDS if f"`{kind}`" not in listed] == []
