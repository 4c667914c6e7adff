"""Scenes whose hashes have changed. Only the public interface is used, so that a release can run this file too."""

import math
from typing import ClassVar

import numpy as np
import PIL.Image

import pathtracer as pt

COMB = [(3, 1), (2, 3), (1, 1), (1, 4), (0, 4), (0, 2), (0, 0), (4, 0), (4, 4), (3, 4)]
FRAME = [(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)]
CROSSED = [(0, 0), (4, 0), (4, 3), (1, -1), (0, 3)]
CAMERA = pt.Camera((2, 2, 9), (2, 2, 0))


class Tinted(pt.Material):
    GAIN: ClassVar[float] = 0.5

    def evaluate(self, outgoing, incoming):
        return self.GAIN / math.pi * incoming.z


def obj(folder, outline=COMB):
    points = "".join(f"v {x} {y} 0\nvt {x / 4} {y / 4}\n" for x, y in outline)
    corners = " ".join(f"{index}/{index}" for index in range(1, len(outline) + 1))
    (folder / "a.obj").write_text(f"{points}f {corners}\n")
    return folder / "a.obj"


def ply(folder):
    header = (
        "ply\nformat ascii 1.0\nelement vertex 10\nproperty float x\nproperty float y\nproperty float z\n"
    )
    header += "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    points = "".join(f"0 {y} {x}\n" for x, y in COMB)
    (folder / "a.ply").write_text(f"{header}{points}10 0 1 2 3 4 5 6 7 8 9\n")
    return folder / "a.ply"


def mitsuba(folder):
    shape = f'<shape type="obj"><string name="filename" value="{obj(folder).name}"/></shape>'
    (folder / "a.xml").write_text(f'<scene version="3.0.0">{shape}</scene>')
    return folder / "a.xml"


def tiles(folder):
    for number, side in (1001, 256), (1030, 128):
        PIL.Image.fromarray(np.full((side, side, 3), number % 256, np.uint8)).save(folder / f"a.{number}.png")
    return pt.Texture(folder / "a.<UDIM>.png")


def placed(path, material=None, **fields):
    """A new scene around the mesh of a model, which knows nothing of the model's file."""
    mesh = pt.load(path).objects[0].mesh
    return pt.Scene([pt.Object(mesh, material or pt.Lambert(0.5), **fields)], environment=1)


def boxed(material):
    return pt.Scene([pt.Object(pt.shapes.box(), material)], environment=1)


# Each makes a scene in a folder, and has the keywords of its render.
SCENES = {
    "bare model": (lambda folder: pt.load(obj(folder)), {}),
    "hole": (lambda folder: placed(obj(folder, FRAME)), {}),
    "crossed": (lambda folder: placed(obj(folder, CROSSED)), {}),
    "ply": (lambda folder: placed(ply(folder)), {}),
    "mitsuba": (lambda folder: placed(mitsuba(folder)), {}),
    "displaced": (
        lambda folder: placed(obj(folder), pt.Lambert(0.5, bump_map=pt.Texture(np.ones((2, 2))))),
        {"displace": 2},
    ),
    "moving": (
        lambda folder: placed(obj(folder), motion=pt.Motion(velocity=(1, 0, 0))),
        {"shutter": 0.5, "camera": CAMERA.replace(motion=pt.Motion(velocity=(0, 1, 0)))},
    ),
    "labelled": (
        lambda folder: placed(obj(folder), name="comb", class_id=3, motion=pt.Motion(velocity=(1, 0, 0))),
        {"aovs": ["motion", "cryptomatte"], "annotate": True, "motion_interval": 1 / 24},
    ),
    "tiles": (lambda folder: boxed(pt.Lambert(tiles(folder))), {}),
    "own bsdf": (lambda folder: boxed(Tinted()), {}),
}
