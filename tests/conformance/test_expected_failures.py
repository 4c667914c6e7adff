"""A list of expected failures lets the pack gate a build."""

import pytest

import pathtracer as pt
from pathtracer.conformance import grade
from tests.conformance.drawing import CASES, drawn, save, verdicts
from tests.support.command import run

SCENES = ["furnace", "shadow", "alpha-blend"]


@pytest.fixture
def frames(tmp_path):
    """`furnace` passes, and the other two scenes fail."""
    for name, gain in zip(SCENES, (1, 0.5, 0.5), strict=True):
        save(tmp_path, CASES[name], drawn(CASES[name]) * gain)
    return tmp_path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_command_passes_once_every_failure_is_listed(capfd, frames, encoding, newline):
    listed = frames / "known.txt"
    command = ["conformance", "grade", frames, *SCENES, "--engine", "khronos", "--expected-failures", listed]
    listed.write_text("shadow\n", encoding, newline=newline)
    assert run(capfd, *command).code == 1
    listed.write_text("shadow  # no maps, naïvely\n\n# Blending\n\t Alpha-Blend ", encoding, newline=newline)
    ran = run(capfd, *command, "--json")
    assert (ran.code, ran.json["verdict"], ran.json["engine"]) == (0, "pass", "khronos")
    assert [(scene["verdict"], scene["note"]) for scene in ran.json["scenes"]] == [
        ("pass", None),
        ("expected-failure", "no maps, naïvely"),
        ("expected-failure", None),
    ]


def test_a_listed_scene_that_passes_is_reported(frames):
    report = grade(frames, SCENES, expected_failures=[*SCENES, "spot-cone"])
    assert report and report.to_dict()["no_longer_failing"] == ["furnace"]
    assert "furnace no longer fails" in str(report)


def test_a_listed_scene_needs_no_frame(frames):
    report = grade(frames, ["furnace", "orthographic"], expected_failures=["orthographic"])
    assert report and verdicts(report)["orthographic"] == "expected-failure"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"shadow\n\nalpha-blnd\n", r"known\.txt: line 3: .*did you mean 'alpha-blend'"),
        (b"shadow alpha-blend\n", "line 1: should be one scene's name"),
        (b"shadow\n# na\xefve\n", "line 2: is not UTF-8"),
    ],
)
def test_a_bad_file_is_refused(frames, content, message):
    (frames / "known.txt").write_bytes(content)
    with pytest.raises(pt.InputError, match=message):
        grade(frames, expected_failures=frames / "known.txt")


@pytest.mark.parametrize(
    ("given", "message"),
    [("absent.txt", "absent.txt: "), (["shadows"], "did you mean 'shadow'"), (3, "should be")],
)
def test_a_bad_keyword_is_refused(frames, given, message):
    with pytest.raises(pt.InputError, match=message):
        grade(frames, expected_failures=given)
