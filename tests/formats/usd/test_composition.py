"""Layers, variants, visibility, the files that may be read, and files that are damaged."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import pathtracer as pt
from tests.support.command import run
from tests.support.usd_stage import keyed, load_quietly, moved, prim, square, write

pytestmark = pytest.mark.quick


def names(scene):
    return [item.name for item in scene.objects]


def variant_set(name, choices):
    return (
        f'variantSet "{name}" = {{\n' + "".join(f'"{key}" {value}\n' for key, value in choices.items()) + "}"
    )


def chooses(name, choice):
    return f'variants = {{\nstring {name} = "{choice}"\n}}\nprepend variantSets = "{name}"'


@pytest.mark.parametrize("arc", ["references", "payload"])
@pytest.mark.parametrize("written", ["./parts/part.usda", "parts/part.usda", r".\Parts\PART.usda"])
def test_layers_are_composed_and_listed(stage, tmp_path, arc, written):
    part = write(tmp_path / "parts/part.usda", square("a"), meta='defaultPrim = "a"')
    scene = stage(prim("", "b", moved(2), meta=f"{arc} = @{written}@"))
    assert np.allclose(scene.bounds, [(2, 0, 0), (3, 1, 0)]) and set(scene.files) == {
        tmp_path / "stage.usda",
        part,
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(tmp_path, encoding):
    for path in (
        write(tmp_path / "a.usda", square("é")),
        write(tmp_path / "B.USDA", meta="subLayers = [@a.usda@]"),
    ):
        path.write_text(path.read_text(), encoding, newline="\r\n")
    assert names(pt.load(tmp_path / "B.USDA", strict=True)) == ["/é"]


def test_a_changed_file_is_read_again(stage):
    assert [names(stage(square(name))) for name in "ab"] == [["/a"], ["/b"]]


def test_variants_are_chosen_by_name_set_or_prim(stage):
    inner = prim(
        "Xform",
        "inner",
        variant_set("size", {n: f"{{\n{square(n)}}}" for n in ("small", "big")}),
        meta=chooses("size", "small"),
    )
    shapes = variant_set("shape", {"plain": f"{{\n{square('plain')}}}", "fancy": f"{{\n{inner}}}"})
    model = prim("Xform", "a", shapes, meta=chooses("shape", "plain"))
    holder = prim("Xform", "holder", prim("", "b", meta="references = </a>")).replace("def", "class", 1)
    prims = model, holder, prim("", "copy", meta="instanceable = true\nreferences = </holder>")
    assert names(stage(*prims)) == ["/a/plain", "/copy/b/plain"]
    assert names(stage(*prims, variant="fancy")) == ["/a/inner/small", "/copy/b/inner/small"]
    assert names(stage(*prims, variant="size=big, /copy/b{shape=fancy}")) == ["/a/plain", "/copy/b/inner/big"]
    with pytest.raises(pt.InputError, match="no variant 'shape=fanci'; did you mean 'shape=fancy'"):
        stage(*prims, variant="shape=fanci")


def test_purpose_and_visibility_are_inherited(stage):
    groups = [
        prim("Xform", each, f'uniform token purpose = "{each}"', square())
        for each in ("render", "proxy", "guide")
    ]
    hidden = prim(
        "Xform",
        "hidden",
        'token visibility.timeSamples = {0: "invisible", 24: "inherited"}',
        square(),
        prim("Camera", "eye"),
    )
    prims = *groups, hidden, square("off", meta="active = false")
    assert names(stage(*prims)) == ["/render/square"] and len(stage(*prims).cameras) == 1
    assert names(stage(*prims, time=1)) == ["/render/square", "/hidden/square"]


def test_ids_hold_while_other_objects_come_and_go(stage):
    blinking = prim(
        "Xform", "a", 'token visibility.timeSamples = {0: "invisible", 24: "inherited"}', square()
    )
    ids = [
        {item.name: item.id for item in stage(blinking, square("b"), time=time).objects} for time in (0, 1)
    ]
    assert ids == [{"/b": 2}, {"/a/square": 1, "/b": 2}]


@pytest.mark.parametrize(
    ("meta", "message"),
    [
        ("references = @gone.usda@", r"a layer is missing.*\(gone\.usda\)"),
        ("references = </nothing>", r"names a prim that does not exist.*\(/b\)"),
        ("references = </b>", "cycle"),
    ],
)
def test_what_cannot_be_composed_is_named(stage, meta, message):
    with pytest.raises(pt.InputError, match=message):
        stage(square(), prim("Xform", "b", meta=meta))


CLIPS = """clips = {
dictionary default = {
double2[] active = [(0, 0)]
asset[] assetPaths = [@../secret/part.usda@]
string primPath = "/a"
}
}"""


@pytest.mark.parametrize(
    ("stage_meta", "prim_meta"),
    [
        ("subLayers = [@../secret/part.usda@]", ""),
        ("", "references = @../secret/part.usda@"),
        ("", "payload = @link.usda@"),
        ("subLayers = [@middle.usda@]", ""),
        ('expressionVariables = {\nstring WHERE = "secret"\n}', 'references = @`"../${WHERE}/part.usda"`@'),
        ("", CLIPS),
    ],
)
def test_no_layer_outside_the_folder_is_opened(tmp_path, stage_meta, prim_meta):
    secret = write(tmp_path / "secret/part.usda", square("a"), meta='defaultPrim = "a"')
    path = write(tmp_path / "scene/stage.usda", square("b", meta=prim_meta), meta=stage_meta)
    write(path.with_name("middle.usda"), meta="subLayers = [@../secret/part.usda@]")
    path.with_name("link.usda").symlink_to(secret)
    assert secret in load_quietly(path, allow=[secret.parent]).files
    secret.unlink()
    os.mkfifo(secret)
    readers = []

    def answer():
        """Opening a pipe to write returns only when something has opened it to read."""
        while True:
            secret.open("w").close()
            readers.append(1)

    threading.Thread(target=answer, daemon=True).start()
    with pytest.raises(pt.InputError, match=r"outside .* --allow"):
        pt.load(path)
    with pytest.raises(pt.InputError, match="is not a regular file"):
        pt.load(path, allow=[secret.parent])
    assert not readers


def test_damaged_files_give_a_clear_error_and_no_chatter(tmp_path, capfd):
    from pxr import Sdf

    text = write(tmp_path / "whole.usda", square(), prim("Sphere", "ball", moved(1)))
    Sdf.Layer.FindOrOpen(str(text)).Export(str(tmp_path / "whole.usdc"))
    whole, random, refused = (tmp_path / "whole.usdc").read_bytes(), np.random.default_rng(0), 0
    for index in range(40):
        data = np.frombuffer(whole, np.uint8).copy()
        data[random.integers(len(data), size=3)] = random.integers(256, size=3)
        (path := tmp_path / f"{index}.usdc").write_bytes(data[: len(data) * index // 8])
        try:
            load_quietly(path)
        except pt.InputError as error:
            refused += 1
            assert path.name in str(error) and ".cpp" not in str(error)
    assert refused >= 8
    text.write_text(text.read_text().replace("point3f[]", "point3f[ = "))
    with pytest.raises(pt.InputError, match=r"whole\.usda: is not valid USD: .*\d"):
        pt.load(text)
    assert capfd.readouterr() == ("", "")


def test_a_stage_is_placed_in_toml_and_read_by_the_commands(tmp_path, capfd):
    write(tmp_path / "a.usda", prim("Mesh", "a", square().partition('"none"')[2].rpartition("}")[0]))
    (toml := tmp_path / "a.toml").write_text(
        '[[objects]]\nfile = "a.usda"\nsubdivision = 1\ntranslate = [0, 0, 2]'
    )
    scene = pt.load(toml, strict=True)
    assert len(scene.objects[0].mesh.triangles) == 8 and np.allclose(scene.bounds, [(0, 0, 2), (1, 1, 2)])
    assert run(capfd, "export", tmp_path / "a.usda", "--subdivision", "2", "-o", tmp_path / "a.glb").code == 0
    assert len(pt.load(tmp_path / "a.glb").objects[0].mesh.triangles) == 32


def test_a_missing_extra_gives_the_line_that_installs_it(stage, monkeypatch):
    monkeypatch.setitem(sys.modules, "pxr", None)
    with pytest.raises(pt.InputError, match=r"pip install 'pathtracer\[usd\]'"):
        stage(square())


def test_no_library_of_a_format_enters_the_users_process(tmp_path):
    code = f"""import sys, pathtracer as pt
pt.load('still-life')
ours = ' '.join(name for name in sys.modules if name.startswith('pathtracer'))
assert not any(part in ours for part in ('usd', 'materialx', 'fbx', 'vdb', 'images.ies', 'isolation'))
pt.load({str(write(tmp_path / "a.usda", square()))!r})
assert not {{'pxr', 'MaterialX', 'photompy', 'tinyvdb'}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_file_that_was_refused_is_read_afresh_once_it_is_mended(stage):
    with pytest.raises(pt.InputError, match="TypeTranslate"):
        stage(square("broken", keyed("translate", '{0: "far"}', "string")))
    assert names(stage(square("mended"))) == ["/mended"]
