"""A scene file reads only what the user meant it to, whichever way it is opened."""

import json
import os
import shlex
from pathlib import Path

import pytest

import pathtracer as pt
from pathtracer.testing.cache import cached_render
from tests.support.cases import contents, copied
from tests.support.command import run
from tests.support.valid_files import write_valid_files

pytestmark = pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning")
TEXTURED = 'objects = [{{ shape = "quad", material = {{ base_color = "{}" }} }}]'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scene").mkdir()
    write_valid_files(tmp_path / "scene")
    return tmp_path / "scene"


@pytest.fixture(params=[False, True], ids=["plain", "as Windows saves it"])
def download(request, tmp_path, monkeypatch):
    """The working folder. It holds `model.toml`, which names `../private.png`."""
    monkeypatch.chdir(folder := copied("confine-skipped", tmp_path / "a b", request.param) / "download")
    return folder


@pytest.mark.parametrize(
    ("scene", "named"),
    [
        *(("scene.toml", name) for name in ("paints.toml", "model.obj", "model.mtl", "map.jpg", "sky.hdr")),
        *(("scene.xml", name) for name in ("map.png", "mesh.serialized")),
        *(("scene.pbrt", name) for name in ("map.png", "binary.ply")),
    ],
)
def test_a_link_out_of_the_folder(folder, scene, named):
    assert folder / named in pt.load(folder / scene, confine=True).files
    (folder / named).rename(folder.parent / named)
    (folder / named).symlink_to(folder.parent / named)
    with pytest.raises(pt.InputError, match=f"{named} .a link to .*, which is outside its own folder"):
        pt.load(folder / scene)
    assert folder.parent / named in pt.load(folder / scene, allow=[folder.parent]).files


@pytest.mark.parametrize("uri", ["../data.bin", "..%2Fdata.bin", "{}/data.bin"])
def test_a_path_out_of_the_folder(folder, capfd, uri):
    (folder.parent / "data.bin").write_bytes(bytes(36))
    (folder / "a.gltf").write_text(
        '{"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],'
        '"meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],'
        '"accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],'
        '"bufferViews": [{"buffer": 0, "byteLength": 36}],'
        f'"buffers": [{{"byteLength": 36, "uri": "{uri.format(folder.parent)}"}}]}}'
    )
    ran = run(capfd, "info", folder / "a.gltf")
    assert (ran.code, "data.bin, which is outside" in ran.err) == (2, True)
    assert run(capfd, "info", folder / "a.gltf", "--allow", folder.parent).code == 0


def test_the_flag_in_the_refusal_is_the_one_that_works(download, capfd):
    refused = run(capfd, "export", "model.toml", "-o", "shared.glb")
    assert (refused.code, "../private.png" in refused.err, (download / "shared.glb").exists()) == (
        2,
        True,
        False,
    )
    flag = shlex.split(refused.err.partition(" add ")[2].partition(" (in Python")[0])
    assert flag == ["--allow", str(download.parent)]
    ran = run(capfd, "export", "model.toml", "-o", "shared.glb", "--json", *flag)
    assert ran.json["files"] == [str(download / "model.toml"), str(download.parent / "private.png")]
    assert all(name in ran.err for name in ran.json["files"])


@pytest.mark.parametrize(
    "words",
    [
        "render model.toml -o a.png",
        "raster model.toml -o a.png",
        "bake model.toml -o a.png",
        "converge model.toml",
        "compare model.toml",
        "compare model.toml ../private.png",
        "batch model.toml --turntable 2 -o #.png",
        "batch plain.toml --sweep scene=plain.toml,model.toml -o #.png",
        "batch plain.toml --cameras model.toml -o #.png",
    ],
)
@pytest.mark.parametrize("is_confined", [False, True])
def test_every_command_refuses(download, capfd, monkeypatch, words, is_confined):
    before = contents(download)
    if is_confined:
        monkeypatch.setenv("PATHTRACER_ALLOW", str(download.parent))
    ran = run(capfd, *words.split(), *["--confine"] * is_confined)
    assert (ran.code, "private.png, which is outside" in ran.err, contents(download)) == (2, True, before)


CALLS = {
    "render": lambda **options: pt.render("model.toml", size=(2, 2), spp=1, **options),
    "at a time": lambda **options: pt.render("model.toml", time=0, size=(2, 2), spp=1, **options),
    "batch": lambda **options: pt.batch(
        "plain.toml", [{"scene": "model.toml"}], "#.png", size=(2, 2), **options
    ),
    "ground_truth": lambda **options: cached_render(Path(), "model.toml", size=(2, 2), **options),
    "compare": lambda **options: pt.compare("model.toml", "../private.png", max_bounces=0, spp=1, **options),
    "converge": lambda **options: pt.converge("model.toml", size=(2, 2), spp=8, runs=4, **options),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_function_refuses_until_it_is_allowed(download, device, name):
    with pytest.raises(pt.InputError, match=r"private\.png, which is outside.*allow=\["):
        CALLS[name]()
    assert CALLS[name](allow=[".."]) is not None


def test_what_widens_and_what_narrows(download, monkeypatch):
    def loads(**options):
        try:
            return bool(pt.load(download / "model.toml", **options))
        except pt.InputError as error:
            assert "which is outside" in str(error)
            return False

    assert (loads(), loads(allow=download.parent), loads(allow=[download.parent], confine=True)) == (
        False,
        True,
        True,
    )
    monkeypatch.setenv("PATHTRACER_ALLOW", os.pathsep.join(["", "/no/such/folder", str(download.parent)]))
    assert (loads(), loads(confine=True)) == (True, False)
    monkeypatch.setenv("PATHTRACER_ALLOW", os.pathsep)
    assert not loads()
    monkeypatch.chdir(download.parent)
    assert (loads(), loads(confine=True)) == (True, False)
    monkeypatch.setenv("HOME", str(download.parent))
    assert (loads(), loads(allow="~")) == (False, True)
    monkeypatch.chdir("/")
    assert not loads()
    with pytest.raises(pt.InputError, match="allow: there is no folder 'tyop'"):
        pt.load(download / "model.toml", allow=["tyop"])


def test_a_scene_in_the_home_folder_reads_only_what_is_visibly_beside_it(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    (folder / "Pictures").mkdir()
    (folder / "own.toml").write_text(TEXTURED.format("map.png"))
    assert folder / "map.png" in pt.load(folder / "own.toml").files
    for name in "Pictures/a.png", ".hidden.png":
        (folder / name).write_bytes((folder / "map.png").read_bytes())
        (folder / "own.toml").write_text(TEXTURED.format(name))
        with pytest.raises(pt.InputError, match="the home folder and the root count only if they are named"):
            pt.load(folder / "own.toml")


def test_a_file_that_the_user_names_is_allowed(download):
    (download / "link.toml").symlink_to(real := download.parent / "real.toml")
    real.write_text("environment.radiance = 1")
    assert pt.load("link.toml", confine=True).files == (real,)
    (download / "sky.xml").write_text(
        '<scene version="3.0.0"><emitter type="envmap"><string name="filename" value="$sky"/></emitter></scene>'
    )
    assert download.parent / "private.png" in pt.load("sky.xml", defines={"sky": "../private.png"}).files


def test_all_textures_that_are_missing_or_outside_are_named_at_once(folder):
    def refusal(*names):
        tables = (
            f'[[objects]]\nshape = "quad"\nmaterial.base_color = {json.dumps(name)}\n' for name in names
        )
        (folder / "many.toml").write_text("".join(tables))
        with pytest.raises(pt.InputError) as caught:
            pt.load(folder / "many.toml")
        return str(caught.value)

    names = ["a.png", "b/c.jpg", "d.<UDIM>.png"]
    message = refusal(names[0], "map.png", *names[1:], names[0])
    assert [message.count(name) for name in [*names, "map.png"]] == [1, 1, 1, 0] and "objects[0]" in message
    for name in "one", "two":
        (folder.parent / name).mkdir()
        (folder.parent / name / "a.png").write_bytes((folder / "map.png").read_bytes())
    assert f"--allow {folder.parent}/one --allow {folder.parent}/two" in refusal(
        "../one/a.png", "../two/a.png"
    )
    (folder / "model.mtl").write_text("newmtl a\nmap_Kd x.png\nmap_Bump y.png\nnewmtl b\nmap_Kd z.png")
    (folder / "model.obj").write_text(
        "mtllib model.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl a\nf 1 2 3\nusemtl b\nf 3 2 1"
    )
    with pytest.raises(pt.InputError) as caught:
        pt.load(folder / "model.obj")
    assert all(f"{name}.png: no such file" in str(caught.value) for name in "xyz")
