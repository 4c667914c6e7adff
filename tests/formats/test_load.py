import subprocess
import sys
from pathlib import Path

import pytest

from pathtracer.errors import InputError, PathtracerWarning
from pathtracer.formats.load import load
from pathtracer.formats.models import bundled_scenes
from pathtracer.util import bundled

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"


def test_the_suffix_may_be_in_any_case_and_nothing_is_added_to_a_bare_model(tmp_path):
    (tmp_path / "A.OBJ").write_text(TRIANGLE)
    scene = load(str(tmp_path / "A.OBJ"))
    assert [placed.material for placed in scene.objects] == [None]
    assert (scene.cameras, scene.lights, scene.environment, scene.warnings) == ((), (), None, ())


def test_bundled_names(tmp_path, monkeypatch):
    monkeypatch.setattr(bundled, "SCENES", tmp_path)
    (tmp_path / "one-box.toml").write_text('[[objects]]\nshape = "box"')
    assert bundled_scenes() == ["one-box"]
    assert len(load("one-box").objects[0].mesh.triangles) == 12
    with pytest.raises(InputError, match="did you mean 'one-box'"):
        load("one_box")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.glb", "no such file"),
        ("a.toml", "no such file"),
        ("a.dae", "not a scene file"),
        ("d.obj", "regular"),
    ],
)
def test_files_that_cannot_be_read(tmp_path, name, cause):
    (tmp_path / "d.obj").mkdir()
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        load(tmp_path / name)


def test_an_omission_is_warned_of_once_and_strict_refuses_it(tmp_path):
    path = tmp_path / "a.obj"
    path.write_text(TRIANGLE + "l 1 2\nl 2 3\n")
    with pytest.warns(PathtracerWarning) as issued:
        scene = load(path)
    assert scene.warnings == (f"{path}: points and lines have no area and are left out",)
    assert tuple(str(warning.message) for warning in issued) == scene.warnings
    with pytest.raises(InputError, match=r"a\.obj: .*strict.*points and lines"):
        load(path, strict=True)


def test_a_small_toml_scene_imports_no_heavy_library(tmp_path):
    (tmp_path / "a.toml").write_text('[environment]\nradiance = 1\n[[objects]]\nshape = "box"')
    script = "import sys; from pathtracer.formats.load import load; load(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, tmp_path / "a.toml"]
    modules = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2]).split()
    assert "tomllib" in modules
    assert not {"numba", "OpenImageIO", "PIL", "taichi"} & set(modules)


@pytest.mark.filterwarnings("ignore::pathtracer.errors.PathtracerWarning")
def test_public_models_load_or_are_refused_with_their_cause(corpus):
    causes = {"points.ply": "point cloud"}
    paths = [*corpus.glob("gltf/*/*/*.gl*"), *corpus.glob("obj/*/*.obj"), *corpus.glob("obj/*/*.ply")]
    paths += [*corpus.glob("scenes/*/*.xml"), *corpus.glob("scenes/*/*.pbrt")]
    assert paths
    for path in paths:
        if cause := next((causes[part] for part in path.parts if part in causes), None):
            with pytest.raises(InputError, match=cause):
                load(path)
        else:
            assert load(path).objects
