import pathtracer as pt
from tests.support.command import run


def test_export_names_what_it_changed(capfd, tmp_path):
    ran = run(capfd, "export", "cornell-box", "-o", tmp_path / "a.glb", "--json")
    (warning,) = ran.json["warnings"]
    assert ran.code == 0 and "single-sided" in warning and warning in ran.err
    assert len(pt.load(ran.json["output"]).objects) == len(pt.load("cornell-box").objects)


def test_strict_writes_nothing(capfd, tmp_path):
    ran = run(capfd, "export", "cornell-box", "-o", tmp_path / "a.glb", "--strict")
    assert ran.code == 2 and "single-sided" in ran.err and not list(tmp_path.iterdir())


def test_the_scene_is_not_overwritten(capfd, tmp_path):
    run(capfd, "export", "cornell-box", "-o", tmp_path / "a.glb")
    before = (tmp_path / "a.glb").read_bytes()
    ran = run(capfd, "export", tmp_path / "a.glb", "-o", tmp_path / "." / "a.glb")
    assert ran.code == 2 and "overwrite a file that the scene reads" in ran.err
    assert (tmp_path / "a.glb").read_bytes() == before
