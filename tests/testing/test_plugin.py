"""The plugin as a user meets it: in a project of their own."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.testing.cache import cached_render
from pathtracer.testing.places import file_name
from tests.support.scenes import wall

EXAMPLE = Path(__file__).parents[2] / "docs/examples/test_opengl_renderer.py"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "pytest.ini").touch()

    def run(source, *options):
        (tmp_path / "test_it.py").write_text(source, encoding="utf-8")
        done = subprocess.run(
            [sys.executable, "-B", "-m", "pytest", *options], cwd=tmp_path, capture_output=True, text=True
        )
        return done.returncode, done.stdout

    return run


def test_it_costs_nothing_until_it_is_used(project):
    source = """import sys
def test_it(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("pathtracer")
    assert not {"taichi", "pydantic", "scipy", "OpenEXR", "pathtracer.scene"} & set(sys.modules)
"""
    assert project(source)[0] == 0


def test_the_opengl_example_passes_and_its_truth_is_rendered_once(project, gl, tmp_path):
    source = EXAMPLE.read_text(encoding="utf-8")
    code, out = project(source)
    assert code == 0, out
    cached = source + "\ndef test_cached():\n    import sys\n    assert 'taichi' not in sys.modules"
    assert project(cached, "-k", "not direct")[0] == 0
    code, out = project(source.replace("[::-1]", ""), "-k", "direct", "--pathtracer-reports", "out")
    (page,) = (tmp_path / "out").glob("*test_direct_light*/index.html")
    assert (code, "flip-y" in out, str(page) in out) == (1, True, True)


def test_golden_images(project, tmp_path):
    source = """import numpy as np, pytest
@pytest.mark.parametrize("case", ["../a", "A", "a"])
def test_it(golden_image, case):
    frame = np.random.default_rng(list(case.encode())).random((20, 30, 3))
    golden_image(frame * GAIN)
    golden_image((255 * frame).astype("uint8"), name="shown")
"""
    code, out = project("GAIN = 1\n" + source)
    assert (code, out.count("there is no golden image") >= 3) == (1, True)
    assert project("GAIN = 1\n" + source, "--pathtracer-update")[0] == 0
    stored = {path: path.read_bytes() for path in (tmp_path / "golden/test_it").glob("*.exr")}
    assert len({path.name.lower() for path in stored}) == 6
    assert project("GAIN = 1.01\n" + source, "-p", "no:cacheprovider")[0] == 0
    code, out = project("GAIN = 2\n" + source)
    assert (code, "gain" in out, "--pathtracer-update" in out) == (1, True, True)
    assert project("GAIN = float('nan')\n" + source, "--pathtracer-update")[0] == 1
    assert {path: path.read_bytes() for path in stored} == stored


def test_file_names_are_short_and_distinct():
    names = [file_name(text) for text in ("a" * 300, "a" * 301, "..", "é", "è", "test_a")]
    assert len(set(names)) == 6
    assert max(map(len, names)) < 120
    assert names[-1] == "test_a"


def test_the_cache_follows_the_scene_and_the_settings(device, tmp_path, monkeypatch):
    def truth(albedo=0.5, **options):
        return cached_render(
            tmp_path, wall(pt.Lambert(albedo), environment=1), **{"size": (2, 2), "spp": 2} | options
        )

    first, again = truth(), truth(seed=0, filter="box")
    assert (np.array_equal(first.rgb, again.rgb), first.metadata) == (True, again.metadata)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:100])
    assert (truth().rgb == 0.5).all()
    assert (truth(0.25).rgb == 0.25).all()
    assert (truth(env=2).rgb == 1).all()
    assert "depth" in truth(aovs=["depth"]).aovs
    monkeypatch.setattr("pathtracer.testing.cache.__version__", "99")
    truth()
    assert len(list(tmp_path.iterdir())) == 5


def test_the_cache_takes_the_time_and_the_stage_of_a_render(device, tmp_path):
    box = pt.Object(pt.shapes.box(), pt.Lambert(0), motion=pt.Motion(velocity=(100, 0, 0)))
    scene = pt.Scene([box], environment=1, cameras=[pt.Camera((0, 0, 1.5))])
    given = {}, {"time": 1}, {"time": 1, "backdrop": 0.5}
    found = [cached_render(tmp_path, scene, size=(2, 2), spp=2, **each).rgb.mean() for each in given]
    assert found == pytest.approx([0, 1, 0.5])
