"""Unpacks the files that Blender 5.0 and its OpenVDB 12 wrote for the tests, which say what is in them."""

import lzma
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "formats" / "exported"


def unpacked(name, folder):
    (folder / name).write_bytes(lzma.decompress((FOLDER / f"{name}.xz").read_bytes()))
    return folder / name


def world_corners(scene):
    """Returns (n, 3, 3) positions, counter-clockwise in front."""
    found = []
    for item in scene.objects:
        corners = (item.mesh.positions @ item.transform[:3, :3].T + item.transform[:3, 3])[
            item.mesh.triangles
        ]
        found.append(corners[:, ::-1] if np.linalg.det(item.transform) < 0 else corners)
    return np.concatenate(found)


def damaged_copies(data, count):
    """Yields the data cut short, and with a few bytes changed, by turns."""
    random = np.random.default_rng(0)
    for _ in range(count):
        yield data[: random.integers(len(data))]
        changed = np.frombuffer(data, np.uint8).copy()
        changed[random.choice(np.flatnonzero(changed), 3)] = random.integers(256, size=3)
        yield changed.tobytes()
