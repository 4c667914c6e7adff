"""Copies of the folders in tests/cases."""

import shutil
from pathlib import Path

import pytest

CASES = Path(__file__).parent.parent / "cases"
in_both_encodings = pytest.mark.parametrize("from_windows", [False, True])


def text_case(name, folder, from_windows):
    """The path of a file in a copy of its case. From Windows, each file has CRLF line ends and a byte-order mark."""
    shutil.copytree((CASES / name).parent, folder, dirs_exist_ok=True)
    for file in folder.iterdir() if from_windows else ():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    return folder / Path(name).name
