"""IES files as people save them, and what their angles mean."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.digest import scene_hash
from pathtracer.images import ies
from tests.conftest import installed
from tests.support.profiles import CANDELAS, HORIZONTAL, VERTICAL, even_directions, ies_text, uneven

DIRECTIONS = even_directions(50_000)
UP, LEFT, FORWARD = np.eye(3)


@pytest.fixture
def read(tmp_path):
    def reader(text):
        (tmp_path / "lamp.ies").write_bytes(text if isinstance(text, bytes) else text.encode())
        return pt.Profile.read(tmp_path / "lamp.ies")

    return reader


def _rewrapped(text, separator):
    head, _, numbers = text.partition("NONE\n")
    return f"{head}NONE\n{separator.join(numbers.split())}"


SAVED = {
    "1986": ies_text(head="Some maker, no edition\n"),
    "no labels": ies_text(head=""),
    "1991": ies_text(head="IESNA91\n[TEST] 1\n"),
    "2019, which says how it was made": ies_text(head="IES:LM-63-2019\n", factors=(1, 1, 1.11)),
    "a multiplier and both ballast factors": ies_text(CANDELAS / 8, head="IESNA91\n", factors=(2, 0.5, 8)),
    "Latin-1": ies_text(head="IESNA:LM-63-1995\n[LUMINAIRE] 30° TILT=no\n").encode("latin-1"),
    "UTF-16": ies_text().encode("utf-16"),
    "a byte-order mark": ies_text(head="").encode("utf-8-sig"),
    "DOS": ies_text().replace("\n", "\r\n") + "\x1a",
    "old Mac": ies_text().replace("\n", "\r"),
    "commas": _rewrapped(ies_text(), ", "),
    "a number a line": _rewrapped(ies_text(), "\n"),
    "a last word": ies_text().replace("TILT=", " tilt = ") + "END\n",
    "tilt factors of 1": ies_text(tilt="INCLUDE\n1\n3\n0 45\n90\n1 1\n1"),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_table(read, name):
    profile = read(SAVED[name])
    assert profile.candelas == pytest.approx(CANDELAS)
    assert (profile.vertical.tolist(), profile.horizontal.tolist()) == (VERTICAL, HORIZONTAL)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ies_text(tilt="INCLUDE\n1 2 0 90 1 0.8"), "TILT factors"),
        (ies_text(tilt="other.tlt"), "TILT factors"),
        (ies_text(factors=(1, 0, 1)), "ballast factor is 0"),
        (ies_text(np.where(CANDELAS, CANDELAS, -0.01)), "negative"),
        (ies_text() + "4 5", "more numbers"),
    ],
)
def test_what_is_ignored_is_named(read, text, message):
    with pytest.warns(pt.PathtracerWarning, match=message):
        assert read(text).candelas == pytest.approx(CANDELAS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no line that starts with TILT"),
        (bytes(range(256)), "no line that starts with TILT"),
        (ies_text()[:-8], "ends within the candelas"),
        (ies_text().replace(" 11 ", " nan "), "'nan' is not a finite number"),
        (ies_text().replace(" 6 5 1 ", " 1e12 5 1 "), "ends within the vertical angles"),
        (ies_text().replace(" 6 5 1 ", " 0 5 1 "), "count of vertical angles"),
        (ies_text(kind=4), "photometric type"),
        (ies_text(factors=(-1, 1, 1)), "should not be negative"),
        (ies_text(factors=(1e300, 1e300, 1)), "should be finite"),
        (ies_text(vertical=VERTICAL[::-1]), "should rise"),
        (ies_text(vertical=np.subtract(VERTICAL, 90)), "from 0 to 180"),
        (ies_text(horizontal=[0, 10, 20, 30, 40]), "but span 40"),
        (ies_text(kind=2), "from -90 to 90"),
    ],
)
def test_a_bad_file_is_refused_for_its_cause(read, text, message):
    with pytest.raises(pt.InputError, match=f"lamp.ies: .*{message}"):
        read(text)


def test_a_huge_file_is_refused():
    with pytest.raises(pt.InputError, match="32 MiB"):
        ies.decode_ies(bytes(ies.MAX_BYTES + 1))


def test_values_and_flux_are_those_of_the_table(read):
    profile, expected = read(ies_text()), uneven(DIRECTIONS, FORWARD, UP, LEFT)
    assert profile.toward(DIRECTIONS) == pytest.approx(expected, abs=1e-9)
    assert profile.flux == pytest.approx(4 * np.pi * expected.mean(), rel=1e-4)
    assert profile.beam(180).flux == pytest.approx(profile.flux, rel=1e-3)


@pytest.mark.parametrize(
    ("horizontal", "shape"),
    [
        ([0], lambda turn: 1 + 0 * turn),
        (range(0, 91, 2), lambda turn: 2 + np.cos(2 * turn)),
        (range(0, 181, 2), lambda turn: 2 + np.cos(turn)),
        (range(90, 271, 2), lambda turn: 2 + np.sin(turn)),
        ([*range(270, 360, 2), *range(0, 91, 2)], lambda turn: 2 + np.sin(turn)),
        (range(0, 359, 2), lambda turn: 2 + np.sin(turn + 1)),
        (range(-180, 181, 2), lambda turn: 2 + np.sin(turn + 1)),
    ],
)
def test_each_symmetry_of_type_c(read, horizontal, shape):
    profile = read(ies_text(np.outer(shape(np.radians(horizontal)), [1, 1]), [0, 90], horizontal))
    up, left, forward = DIRECTIONS.T
    assert profile.toward(DIRECTIONS) == pytest.approx(shape(np.arctan2(left, up)) * (forward > 0), abs=1e-3)


@pytest.mark.parametrize("kind", [2, 3])
@pytest.mark.parametrize("first", [-90, 0])
def test_types_a_and_b(read, kind, first):
    """Type B tilts its planes about the level axis, and type A turns them about the upright one.

    LM-63-2002 counts their horizontal angles clockwise, so to the right. Radiance's source.cal does so for type B.
    """
    vertical, horizontal = np.array([-90, 90]), np.array([first, 90])
    profile = read(ies_text(500 + np.add.outer(2 * horizontal, vertical), vertical, horizontal, kind=kind))
    up, left, forward = DIRECTIONS.T
    rise, turn = np.degrees(
        [np.arctan2(up, forward), np.arcsin(-left)]
        if kind == 2
        else [np.arcsin(up), np.arctan2(-left, forward)]
    )
    expected = (500 + rise + 2 * (turn if first else abs(turn))) * (forward > 0)
    assert profile.toward(DIRECTIONS) == pytest.approx(expected)
    assert profile.flux == pytest.approx(4 * np.pi * expected.mean(), rel=1e-3)


def test_another_reader_finds_the_same_flux(read, tmp_path):
    vertical, horizontal = np.arange(0, 181, 2.5), np.arange(0, 181, 15)
    candelas = np.outer(2 + np.cos(np.radians(horizontal)), np.exp(-vertical / 60))
    profile = read(ies_text(candelas, vertical, horizontal, factors=(30, 1, 1)))
    other = installed("photompy").IESFile.read(tmp_path / "lamp.ies").photometry
    assert profile.flux == pytest.approx(other.total_optical_power(), rel=2e-3)


def _scene_file(folder, *lights):
    (folder / "lamp.ies").write_text(ies_text(tilt="a.tlt"))
    (folder / "scene.toml").write_text(
        "".join(f"[[lights]]\nposition = [0, 1, 0]\n{each}\n" for each in lights)
    )
    return folder / "scene.toml"


@pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning")
def test_a_scene_file_and_python_give_the_same_light(tmp_path):
    path = _scene_file(
        tmp_path, 'type = "point"\nprofile = "LAMP.ies"', 'type = "panel"\nprofile = "lamp.ies"'
    )
    file = tmp_path / "lamp.ies"
    lights = [pt.PointLight((0, 1, 0), profile=file), pt.PanelLight((0, 1, 0), profile=str(file))]
    loaded, made = pt.load(path), pt.Scene(lights=lights).with_origins()
    assert loaded.lights[0].profile is loaded.lights[1].profile
    assert scene_hash(loaded) == scene_hash(made)
    for scene in loaded, made:
        assert file in scene.files
        assert "TILT" in scene.warnings[0]
    file.write_text(ies_text(CANDELAS * 2))
    assert scene_hash(pt.load(path)) != scene_hash(made)


@pytest.mark.parametrize(
    ("light", "message"),
    [
        ('type = "point"\nprofile = "lost.ies"', "profile: .*no such file"),
        ('type = "point"\nprofile = "../outside.ies"', "--allow"),
        ('type = "point"\nprofile = 3', "name of an IES file"),
        ('type = "point"\ndirection = [1, 0, 0]', "only with a profile"),
        ('type = "spot"\nup = [1, 0, 0]', "only with a profile"),
        ('type = "spot"\nprofile = "lamp.ies"\nup = [0, 1, 0]', "parallel"),
        ('type = "area"\nprofile = "lamp.ies"', "panel"),
        ('type = "panel"', "profile is missing"),
        ('type = "panel"\nprofile = "lamp.ies"\nradius = 1', "no radius"),
        ('type = "projector"\nimage = 1\nprofile = "lamp.ies"', "has its image"),
    ],
)
def test_a_bad_light_is_refused(tmp_path, light, message):
    (tmp_path / "outside.ies").write_text(ies_text())
    (tmp_path / "in").mkdir()
    with pytest.raises(pt.InputError, match=message):
        pt.load(_scene_file(tmp_path / "in", light))


@pytest.mark.parametrize("candelas", [[4, 4, 0, 0], [4, 1, 3, 2]])
def test_gltf_gets_a_light_of_the_same_flux_and_a_warning(tmp_path, candelas):
    profile = pt.Profile(candelas, [0, 20, 30, 180])
    scene = pt.Scene(lights=[pt.PointLight((0, 1, 0), direction=(1, 0, 0), intensity=3, profile=profile)])
    with pytest.warns(pt.PathtracerWarning, match="profile is left out"):
        pt.save(scene, tmp_path / "out.glb")
    (light,) = pt.load(tmp_path / "out.glb").lights
    fractions = np.ones(1)
    if not candelas[-1]:
        assert (light.intensity, *light.direction) == pytest.approx((12, 1, 0, 0), abs=1e-4)
        inner, outer = np.cos(np.radians([light.inner_angle, light.outer_angle]))
        fractions = ((DIRECTIONS[:, 2] - outer) / (inner - outer)).clip(0, 1) ** 2
    assert 4 * np.pi * light.intensity * fractions.mean() == pytest.approx(3 * profile.flux, rel=1e-3)
