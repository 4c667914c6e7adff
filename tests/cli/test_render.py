import signal
import subprocess
from contextlib import suppress

import numpy as np
import PIL.Image
import pytest

import pathtracer as pt
from pathtracer.compute import backend
from tests.support.command import PROCESS, run, run_process

pytestmark = pytest.mark.usefixtures("device")
TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"


def test_a_real_model_under_a_real_sky(corpus, tmp_path):
    (model,) = (corpus / "gltf/Suzanne").rglob("*.gltf")
    sky = corpus / "env/spruit_sunrise_1k_HDR.hdr"
    options = ["--spp", 20, "--size", "48x32", "--seed", 3, "--aov", "object_id", "--json"]
    ran = run_process("render", model, "--env", sky, *options, "-o", "out.exr", "-o", "out.png", cwd=tmp_path)
    assert ran.code == 0
    assert "Rendering" in ran.err
    assert (ran.json["spp"], ran.json["samples_rendered"], ran.json["seed"]) == (20, 20, 3)
    seconds = ran.json["seconds"]
    assert seconds.keys() == {"start", "load", "prepare", "compile", "build", "render", "save", "total"}
    assert min(seconds.values()) > 0
    assert seconds.pop("total") == pytest.approx(sum(seconds.values()))
    image = pt.read_image(tmp_path / "out.exr")
    assert 0.1 < image.aovs["object_id"].mean() < 0.6
    assert image.rgb.min() > 0
    assert PIL.Image.open(tmp_path / "out.png").size == (48, 32)


def test_options_mean_what_the_keywords_do(capfd, tmp_path):
    words = "--size 20x10 --crop 8,1,4,3 --spp 5 --first-sample 2 --seed 9 --max-bounces 1 --filter tent --env 1,2,3"
    assert (
        run(capfd, "render", "cornell-box", *words.split(), "--camera", 0, "-o", tmp_path / "a.exr").code == 0
    )
    keywords = {
        "size": (20, 10),
        "crop": (8, 1, 4, 3),
        "spp": 5,
        "first_sample": 2,
        "seed": 9,
        "max_bounces": 1,
    }
    expected = pt.render("cornell-box", filter="tent", env=(1, 2, 3), **keywords)
    image = pt.read_image(tmp_path / "a.exr")
    assert np.array_equal(image.rgb, expected.rgb)
    assert image.metadata == expected.metadata


def test_raster(capfd, tmp_path):
    words = "--size 20x10 --crop 8,1,4,3 --msaa 4 --no-shadows --texture-filter trilinear --env 0.5 --aov depth --json"
    ran = run(capfd, "raster", "cornell-box", *words.split(), "-o", tmp_path / "a.exr")
    assert (ran.code, ran.json["msaa"]) == (0, 4)
    keywords = {
        "size": (20, 10),
        "crop": (8, 1, 4, 3),
        "msaa": 4,
        "shadows": False,
        "texture_filter": "trilinear",
    }
    expected, image = pt.rasterize("cornell-box", env=0.5, **keywords), pt.read_image(tmp_path / "a.exr")
    assert np.array_equal(image.rgb, expected.rgb)
    assert (image.metadata, image.stderr, list(image.aovs)) == (expected.metadata, None, ["depth"])
    assert "1, 2, 4 or 8" in run(capfd, "raster", "cornell-box", "--msaa", 3, "-o", tmp_path / "a.exr").err


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("gone.glb", None, "", "gone.glb: no such file"),
        ("cut.gltf", '{"asset": {"version": "2.0"}, "nodes": [', "", "cut.gltf: "),
        ("index.obj", TRIANGLE + "f 1 2 9\n", "", "index.obj: line 5"),
        ("nan.obj", "v nan 0 0\n" + TRIANGLE, "", "nan.obj: line 1"),
        (
            "key.toml",
            "[[objects]]\nshape = 'box'\nscael = 2",
            "",
            "key.toml: objects[0]: unknown key 'scael'",
        ),
        (
            "eye.toml",
            "[[cameras]]\nposition = [0, 5, 0]",
            "",
            "eye.toml: cameras[0]: the camera looks along its up",
        ),
        ("a.obj", TRIANGLE, "--spp 0", "spp"),
        ("a.obj", TRIANGLE, "--size 99999x5", "size"),
        ("a.obj", TRIANGLE, "--size 10", "--size"),
        ("a.obj", TRIANGLE, "--size 8x8 --crop 4,4,5,1", "outside the 8x8 image"),
        ("a.obj", TRIANGLE, "--aov dpeth", "did you mean 'depth'"),
        ("a.obj", TRIANGLE, "--camera top", "no camera 'top'"),
        ("a.obj", TRIANGLE, "--env gone.hdr", "gone.hdr"),
        ("a.obj", TRIANGLE, "--env nan", "--env"),
        ("a.obj", TRIANGLE, "--tonemap filmic", "unknown tone map"),
        ("a.obj", TRIANGLE, "--device gpu", "unknown device"),
        ("a.obj", TRIANGLE, "-o no/such/folder.exr", "does not exist"),
        ("a.obj", TRIANGLE, "-o picture.tif", ".exr, .png, .jpg or .webp"),
        ("a.obj", "mtllib gone.mtl\n" + TRIANGLE, "--strict", "gone.mtl"),
    ],
)
def test_bad_input(name, text, options, message, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if text is not None:
        (tmp_path / name).write_text(text)
    (tmp_path / "out.exr").write_text("old")
    ran = run(capfd, "render", name, "-o", "out.exr", "--json", *options.split())
    assert ran.code == 2
    assert message in ran.json["error"]
    assert ran.err.count("error:") == 1
    assert "Traceback" not in ran.err
    assert (tmp_path / "out.exr").read_text() == "old"


def test_a_missing_device_is_an_error(tmp_path):
    absent = next(name for name in ("cuda", "metal") if name not in backend.available_devices())
    ran = run_process("render", "cornell-box", "--device", absent, "-o", tmp_path / "a.exr")
    assert (ran.code, ran.out) == (4, "")
    assert f"device '{absent}' is not available" in ran.err


def test_ctrl_c(tmp_path):
    command = [*PROCESS, "render", "cornell-box", "--spp", "1000000", "-o", tmp_path / "a.exr"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Rendering" in process.stderr.readline()
            for _ in range(5):  # Python drops an interrupt that lands in a finaliser
                process.send_signal(signal.SIGINT)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(15)
            assert process.returncode == 130
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
    assert not list(tmp_path.iterdir())


def test_info(capfd, tmp_path):
    assert {"cornell-box", "material-grid", "veach-mis"} < set(run(capfd, "info", "--json").json["scenes"])
    (tmp_path / "a.toml").write_text(
        'objects = [{shape = "box"}]\ncameras = [{name = "a\\u001b[2J", position = [1, 2, 3]}]'
    )
    assert run(capfd, "info", tmp_path / "a.toml", "--json").json["triangles"] == 12
    assert "a\\x1b[2J" in run(capfd, "info", tmp_path / "a.toml").out
    pt.render(pt.Scene(environment=0.25), size=(3, 2), spp=2, camera=pt.Camera((0, 0, 1))).save(
        tmp_path / "a.exr"
    )
    held = run(capfd, "info", tmp_path / "a.exr", "--json").json
    assert (held["width"], held["spp"], held["mean"]) == (3, 2, [0.25] * 3)
