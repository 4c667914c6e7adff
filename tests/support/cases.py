"""Working copies of the folders in `tests/cases`."""

import shutil
from pathlib import Path

CASES = Path(__file__).parents[1] / "cases"
TEXT = (".obj", ".mtl", ".ply", ".xml", ".pbrt", ".gltf", ".toml")


def copied(name, folder, as_windows_saves=False):
    """Windows ends lines with a carriage return too, and Notepad may begin a file with a byte-order mark."""
    copy = Path(shutil.copytree(CASES / name, folder / name))
    for path in copy.rglob("*") if as_windows_saves else ():
        if path.suffix in TEXT:
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    return copy


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
