"""What a scene file may not reach, and work that is refused before it is begun."""

from types import SimpleNamespace

import psutil
import pytest

import pathtracer as pt
from pathtracer.scene import memory
from tests.support.command import run
from tests.support.valid_files import write_valid_files

pytestmark = pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scene").mkdir()
    write_valid_files(tmp_path / "scene")
    return tmp_path / "scene"


@pytest.mark.parametrize(
    ("scene", "named"),
    [
        *(("scene.toml", name) for name in ("paints.toml", "model.obj", "model.mtl", "map.jpg", "sky.hdr")),
        *(("scene.xml", name) for name in ("map.png", "mesh.serialized")),
        *(("scene.pbrt", name) for name in ("map.png", "binary.ply")),
    ],
)
def test_a_link_out_of_the_folder(folder, scene, named):
    pt.load(folder / scene, confine=True)
    (folder / named).rename(folder.parent / named)
    (folder / named).symlink_to(folder.parent / named)
    pt.load(folder / scene)
    with pytest.raises(pt.InputError, match=f"{named}, which is outside its own folder"):
        pt.load(folder / scene, confine=True)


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
    assert run(capfd, "info", folder / "a.gltf").code == 0
    ran = run(capfd, "render", folder / "a.gltf", "--confine", "-o", folder / "a.png")
    assert (ran.code, "outside its own folder" in ran.err) == (2, True)


def test_work_past_the_memory(device, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**5))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=0))
    with pytest.raises(pt.DeviceError, match=r"an image of 16000x16000 needs 12\.3 GB"):
        pt.render("cornell-box", size=(16000, 16000))
    monkeypatch.setattr(memory, "_SURELY_FREE", 0)
    with pytest.raises(pt.DeviceError, match=r"the BVH of [\d,]+ triangles needs"):
        pt.render(pt.Scene([pt.Object(pt.shapes.torus())]), size=(2, 2))
