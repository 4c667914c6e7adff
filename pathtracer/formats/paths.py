"""Finds the file that a scene means, though the scene was written on another system."""

import contextlib
import unicodedata
from pathlib import Path, PureWindowsPath

from pathtracer.errors import InputError, as_name, located

# Windows's, for Western, Japanese, simplified Chinese, Cyrillic, Korean, traditional Chinese and Central European.
_CODE_PAGES = ("cp1252", "cp932", "gbk", "cp1251", "cp949", "cp950", "cp1250")


def find_file(folder: Path, name: str) -> Path:
    """The path that `name` means: with either slash, in any letter case and Unicode form. It may not exist.

    Bytes that are not UTF-8 are surrogates in `name`. They match the same bytes, or what they mean in a code page.
    """
    with located(name):
        paths = [_followed(folder, reading) for reading in _readings(name)]
    return next((path for path in paths if path.exists()), paths[0])


def find_exported_file(folder: Path, name: str) -> Path:
    """As `find_file`, but an absolute path from the exporter's machine may mean a file in `folder`."""
    name = name.strip('"')
    written = PureWindowsPath(name)
    on_network = written.drive.startswith("\\")
    if not on_network and (not written.anchor or find_file(folder, name).is_file()):
        return find_file(folder, name)
    paths = [find_file(folder, PureWindowsPath(reading).name) for reading in _readings(name)]
    return next((path for path in paths if path.exists()), paths[0])


def _readings(name: str) -> list[str]:
    readings = [name]
    for code_page in _CODE_PAGES if as_name(name) != name else ():
        with contextlib.suppress(UnicodeDecodeError):
            readings.append(name.encode(errors="surrogateescape").decode(code_page))
    return readings


def _followed(path: Path, name: str) -> Path:
    for part in Path(name.replace("\\", "/")).parts:
        if (path / part).exists() or not path.is_dir():
            path /= part
            continue
        wanted = _folded(part)
        matches = sorted(
            entry.name for entry in path.iterdir() if wanted in map(_folded, _readings(entry.name))
        )
        if len(matches) > 1:
            raise InputError(f"could be {' or '.join(matches)}; give the exact letter case")
        path /= matches[0] if matches else part
    return path


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).lower()
