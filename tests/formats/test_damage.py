"""A valid file that is cut or corrupted gives a picture or an `InputError`, never a crash or a hang."""

import faulthandler
import re
import shutil

import numpy as np
import pytest

import pathtracer as pt
from tests.support.valid_files import write_valid_files

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning"),
]

CASES = 100
NUMBERS = [
    b"-1",
    b"0",
    b"1e38",
    b"1e-38",
    b"nan",
    b"inf",
    b"2147483648",
    b"9" * 20,
    b"0.5",
    b"70000",
    b'"a"',
    b"[]",
    b"",
]
VIEW = {"size": (4, 4), "pilot": False}


def damaged(data, random):
    at, kind = random.integers(len(data)), random.integers(6)
    numbers, lines = list(re.finditer(rb"-?\d+(\.\d+)?", data)), data.splitlines(keepends=True)
    if kind == 0:
        return data[:at]
    if kind == 1:
        return data[:at] + bytes([random.integers(256)]) + data[at + 1 :]
    if kind == 2:
        return data[:at] + [b"\xff\xff\xff\x7f", bytes(4), b"\xff" * 4][random.integers(3)] + data[at + 4 :]
    if kind == 3 or not numbers:
        row = random.integers(len(lines))
        return b"".join(lines[:row] + lines[row : row + 1] * random.choice([0, 2]) + lines[row + 1 :])
    number = numbers[random.integers(len(numbers))]
    return data[: number.start()] + NUMBERS[random.integers(len(NUMBERS))] + data[number.end() :]


def rendered(name):
    return lambda folder: pt.render(folder / name, spp=1, **VIEW)


def textured(name):
    return lambda folder: pt.Texture(folder / name)


USES = {
    **{name: rendered(name) for name in ("scene.toml", "model.obj", "model.gltf", "model.glb", "ascii.ply")},
    **{name: rendered(name) for name in ("binary.ply", "scene.xml", "scene.pbrt")},
    **{
        name: rendered("scene.toml") for name in ("paints.toml", "model.mtl", "map.png", "map.jpg", "sky.hdr")
    },
    **{f"map.{kind}": textured(f"map.{kind}") for kind in ("exr", "tga", "bmp", "tif", "webp")},
    "mesh.serialized": rendered("scene.xml"),
    "frame.npy": lambda folder: pt.read_image(folder / "frame.npy"),
    "plain.exr": lambda folder: pt.merge([folder / "plain.exr"]),
    "state.exr": lambda folder: pt.render("cornell-box", spp=9, resume=folder / "state.exr", **VIEW),
    "manifest.json": lambda folder: pt.batch("cornell-box", [{}], folder / "#.png", spp=1, **VIEW),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_valid_files(folder := tmp_path_factory.mktemp("valid"))
    pt.render("cornell-box", spp=4, checkpoint=folder / "state.exr", aovs=["object_id"], **VIEW).save(
        folder / "plain.exr"
    )
    USES["manifest.json"](folder)
    return folder


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("scene.toml", b"scale = 0.5", b'scale = "a"'),
        ("frame.npy", b"}", b"("),
        ("map.exr", b"G\0\2", b"G\xa0\0"),
    ],
)
def test_damage_that_is_rarely_drawn(folder, tmp_path, name, right, wrong):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes((folder / name).read_bytes().replace(right, wrong))
    with pytest.raises(pt.InputError):
        USES[name](tmp_path)


@pytest.mark.parametrize("name", USES)
def test_a_damaged_file(folder, name):
    valid, random, messages = (folder / name).read_bytes(), np.random.default_rng(0), []
    USES[name](folder)
    faulthandler.dump_traceback_later(600, exit=True)
    try:
        for _ in range(CASES):
            (folder / name).write_bytes(damaged(valid, random))
            try:
                USES[name](folder)
            except pt.InputError as error:
                messages.append(str(error))
    finally:
        faulthandler.cancel_dump_traceback_later()
        (folder / name).write_bytes(valid)
    assert 0 < max(map(len, messages)) < 1000
