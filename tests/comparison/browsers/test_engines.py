"""Frames of real three.js and Babylon.js. `survey.py` tries every view and every bug, and counts the outcomes."""

import json
import re
import shutil
import subprocess
import sys
from functools import cache, partial

import pytest
import typer
from PIL import Image as Picture

import pathtracer as pt
from pathtracer.cli import app
from tests.comparison.browsers.bugs import BRIGHTER, BUGS, ODD
from tests.comparison.browsers.driver import FOLDER
from tests.comparison.browsers.views import MODES, view_of
from tests.comparison.engine.survey import is_visible
from tools.manual import blocks

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning"),
]


@pytest.fixture(scope="module")
def view(corpus, tmp_path_factory):
    return cache(partial(view_of, corpus, tmp_path_factory.mktemp("views")))


def kinds(result):
    return [(cause.kind, cause.sure) for cause in result.causes]


def bug_of(name, kind, index=0):
    return [bug for bug in BUGS[name] if bug.kind == kind][index].options()


@pytest.mark.parametrize("name", ["three.js", "babylon"])
@pytest.mark.parametrize(
    ("model", "light", "shadows", "mode"),
    [
        ("Duck", "spot", True, "canvas"),
        ("Duck", "sky", False, "MSAA"),
        ("Suzanne", "directional", True, "MSAA"),
        ("Fox", "point", True, "floats"),
        ("NormalTangentTest", "point", False, "canvas"),
        ("NegativeScaleTest", "spot", False, "floats"),
        ("ClearCoatTest", "directional", False, "canvas"),
        ("SheenChair", "sky", True, "floats"),
        ("SpecularTest", "directional", True, "floats"),  # The shadows of small spheres overlap.
    ],
)
def test_a_stock_frame_passes_with_its_engine_named_and_without(
    engine, view, name, model, light, shadows, mode
):
    seen = view(model, light, shadows)
    frame = seen.frame(engine(name), **MODES[mode])
    results = [seen.judge(frame, engine=named, diagnosis=False) for named in (name, None)]
    assert [result.verdict for result in results] == ["pass", "pass"], results[0]


@pytest.mark.parametrize(
    ("name", "model", "light", "shadows", "kind", "index"),
    [
        ("three.js", "Duck", "spot", False, "cosine-missing", 0),
        ("three.js", "Suzanne", "point", False, "view-vector-constant", 0),
        ("three.js", "NormalTangentTest", "point", False, "normal-green-flipped", 0),
        ("three.js", "Duck", "spot", True, "shadow-bias-wrong", 0),
        ("three.js", "Duck", "directional", True, "shadow-bias-wrong", 1),
        ("three.js", "Duck", "sky", False, "environment-intensity-wrong", 0),
        ("three.js", "Suzanne", "sky", False, "environment-mip-wrong", 0),
        ("babylon", "Suzanne", "point", False, "roughness-not-squared", 0),
        ("babylon", "Duck", "spot", False, "spot-cone-wrong", 0),
    ],
)
def test_a_bug_is_named(engine, view, name, model, light, shadows, kind, index):
    seen = view(model, light, shadows)
    frame = seen.frame(engine(name), **bug_of(name, kind, index))
    assert is_visible(frame, seen.frame(engine(name)))
    result = seen.judge(frame)
    assert (result.verdict, kinds(result)) == ("fail", [(kind, True)])
    is_acne = (kind, index) == ("shadow-bias-wrong", 1)  # It hides the shading, by which engines differ.
    assert is_acne or result.engine == name


@pytest.mark.parametrize(("model", "shadows"), [("Duck", False), ("NegativeScaleTest", True)])
def test_a_turn_of_the_sky_is_measured(engine, view, model, shadows):
    """Before the turn is found, the second frame is most like one of Babylon's."""
    seen = view(model, "sky", shadows)
    (cause,) = seen.judge(seen.frame(engine("three.js"), **bug_of("three.js", "environment-turned"))).causes
    assert (cause.kind, cause.parameters["form"]) == ("environment-turned", "by 37 degrees")


@pytest.mark.parametrize(
    ("model", "kind"), [("AlphaBlendModeTest", "normal-green-flipped"), ("SpecularTest", "color-not-decoded")]
)
def test_a_bug_that_shows_in_few_pixels_fails(engine, view, model, kind):
    """The first has a faint normal map, and the second changes only at the edges of printed letters."""
    seen = view(model, "spot", True)
    result = seen.judge(seen.frame(engine("babylon"), antialias=True, **bug_of("babylon", kind)))
    assert (result.verdict, result.causes[0].kind) == ("fail", kind)


def test_a_back_face_that_the_normal_bias_blackens_fails(engine, view):
    seen, three = view("TextureCoordinateTest", "spot", True), engine("three.js")
    assert seen.judge(seen.frame(three), diagnosis=False)
    assert kinds(seen.judge(seen.frame(three, showsBacks=False))) == [("shadow-bias-wrong", True)]


def test_a_sun_that_half_floats_cannot_hold(engine, view):
    seen = view("Duck", "sky", False, "spruit_sunrise_1k_HDR.hdr")
    result = seen.judge(seen.frame(engine("three.js"), linear=True), engine="three.js")
    assert kinds(result) == [("environment-clipped", True)] and "half floats" in result.causes[0].description


def test_babylon_s_own_layout_of_the_sky_and_a_plain_background_are_conventions(engine, view):
    seen = view("Duck", "sky", False)
    frame = seen.frame(engine("babylon"), background=False, change="scene.environmentTexture.rotationY = 0;")
    result = seen.judge(frame)
    found = {each.kind: each.value for each in result.conventions}
    assert result and (abs(found["sky_turn"]), found["background"], found["sky_size"]) == (90, "plain", 128)


@pytest.mark.parametrize("name", ["three.js", "babylon"])
@pytest.mark.parametrize(
    ("model", "light"), [("Duck", "spot"), ("Fox", "point"), ("Box With Spaces", "point")]
)
def test_a_gain_of_three_percent_fails(engine, view, name, model, light):
    """On the fox it looks much like diffuse light with no Fresnel term. On the dark box it is under half a code."""
    seen = view(model, light, False)
    assert seen.judge(seen.frame(engine(name), change=BRIGHTER), diagnosis=False).verdict == "fail"


def test_the_letter_fails_a_stock_frame_but_calls_no_convention_a_bug(engine, view):
    seen = view("Duck", "spot", False)
    result = seen.judge(seen.frame(engine("three.js")), engine="gltf")
    ramp = next(each for each in result.conventions if each.kind == "spot_ramp")
    assert (result.verdict, result.causes, ramp.value, ramp.permitted) == ("fail", [], "smoothstep", False)
    assert ramp.bias > 0.02 and "spot_ramp (not permitted)" in str(result)


def test_a_users_profile_permits_what_it_lists(engine, view, tmp_path):
    seen, profile = view("Suzanne", "point", False), tmp_path / "mine.toml"
    frame = seen.frame(engine("three.js"), **bug_of("three.js", "geometry-term-wrong"))
    assert kinds(seen.judge(frame, engine="three.js"))[0][0] == "geometry-term-wrong"
    profile.write_text('based_on = "three.js"\nvisibility = "schlick-direct"\n')
    assert seen.judge(frame, engine=profile)


def test_a_baseline_serves_an_engine_that_no_profile_fits(engine, view):
    seen, three = view("Duck", "point", False), engine("three.js")
    good = seen.frame(three, patches=ODD)
    assert seen.judge(good, diagnosis=False).verdict == "fail"
    assert seen.judge(seen.frame(three, patches=ODD), baseline=good)
    for kind in "light-falloff-wrong", "color-not-decoded", "normals-not-inverse-transposed":
        bug = bug_of("three.js", kind)
        result = seen.judge(
            seen.frame(three, patches=ODD + bug["patches"], change=bug["change"]), baseline=good
        )
        assert (result.verdict, result.causes[0].kind) == ("fail", kind)
    assert kinds(seen.judge(seen.frame(three, patches=ODD, change=BRIGHTER), baseline=good))[0][0] == "gain"
    with pytest.raises(pt.InputError, match="the sizes differ"):
        seen.judge(good, baseline=good[:9])


def test_a_bug_that_explains_only_most_of_the_error_is_not_sure(engine, view):
    seen = view("Duck", "point", False)
    patches = ODD + bug_of("three.js", "light-falloff-wrong")["patches"]
    result = seen.judge(seen.frame(engine("three.js"), patches=patches, linear=True))
    assert result.causes and not any(cause.sure for cause in result.causes)
    assert re.search(r"leaves [\d.]+% of the error", str(result))


def test_the_command_takes_the_engine_the_camera_and_a_baseline(engine, view, tmp_path, capfd):
    seen = view("Duck", "spot", False)
    moved = "const eye = scene.getObjectByProperty('isCamera', true); eye.position.set(-1, 1, 3); eye.lookAt(0, 0, 0);"
    for name, change in ("moved", moved), ("own", ""):
        Picture.fromarray(seen.frame(engine("three.js"), change=change)).save(tmp_path / f"{name}.png")

    def run(*flags):
        words = ["compare", str(seen.model), str(tmp_path / "moved.png"), "--no-shadows", "--json", *flags]
        code = typer.main.get_command(app).main(words, standalone_mode=False) or 0
        return code, json.loads(capfd.readouterr().out)

    code, figures = run("--engine", "three.js", "--eye", "-1,1,3", "--look-at", "0,0,0")
    assert (code, figures["engine"]) == (0, "three.js") and figures["conventions"]
    code, figures = run("--engine", "three.js", "--no-diagnosis")
    assert (code, figures["causes"], figures["conventions"]) == (1, [], [])
    assert [
        run("--baseline", str(tmp_path / name), "--no-diagnosis")[0] for name in ("moved.png", "own.png")
    ] == [0, 1]


def test_the_manual_s_recipe(engine, view, tmp_path):
    """It runs as a user would run it, beside the engine and a model."""
    files = [block for block in blocks("engines.md") if "three" in block.title]
    assert sum(len(file.text.splitlines()) for file in files) < 30
    shutil.copytree(view("Duck", "spot", False).model.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "staged.gltf").rename(tmp_path / "model.gltf")
    (tmp_path / "node_modules").symlink_to(FOLDER / "node_modules")
    for file in files:
        (tmp_path / file.title).write_text(file.text, encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout
