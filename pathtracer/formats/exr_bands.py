"""Reads and writes EXR files that are too large to hold in memory, a band of rows at a time.

They are written here, uncompressed, as the OpenEXR File Layout gives it: OpenEXR's binding takes only whole images, and
OpenImageIO's takes only one type for all channels.
"""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.formats.exr import checked, opened, stored_type
from pathtracer.util.atomic import replacing

_START = b"v/1\x01" + struct.pack("<i", 2 | 0x400)  # This is version 2, with long names.
_PIXEL_TYPES: dict[type, int] = {np.uint32: 0, np.float32: 2}
_BAND_PIXELS = 2**13

Band = dict[str, np.ndarray]  # It maps each channel's name to a (rows, width) array.


def _bands(width: int, height: int) -> list[range]:
    step = max(1, _BAND_PIXELS // width)
    return [range(row, min(row + step, height)) for row in range(0, height, step)]


def write_bands(
    path: Path, size: tuple[int, int], attributes: dict[str, Any], band: Callable[[range], Band]
) -> None:
    (width, height) = size
    types = {name: stored_type(plane) for name, plane in sorted(band(range(1)).items())}
    header = _header(size, types, attributes)
    words = len(types) * width
    offsets = len(header) + 8 * height + np.arange(height, dtype="<i8") * (8 + 4 * words)
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(header + offsets.tobytes())
        for rows in _bands(width, height):
            planes = band(rows)
            chunks = np.empty((len(rows), 2 + words), "<u4")
            chunks[:, 0] = rows
            chunks[:, 1] = 4 * words
            for index, (name, kind) in enumerate(types.items()):
                chunks.view(kind)[:, 2 + index * width : 2 + (index + 1) * width] = planes[name]
            file.write(chunks.data)


def _header(size: tuple[int, int], types: dict[str, type], more: dict[str, Any]) -> bytes:
    channels = [
        name.encode() + struct.pack("<xi4xii", _PIXEL_TYPES[kind], 1, 1) for name, kind in types.items()
    ]
    window, one = struct.pack("<4i", 0, 0, size[0] - 1, size[1] - 1), struct.pack("<f", 1)
    attributes = [
        ("channels", "chlist", b"".join(channels) + b"\0"),
        ("compression", "compression", b"\0"),
        ("dataWindow", "box2i", window),
        ("displayWindow", "box2i", window),
        ("lineOrder", "lineOrder", b"\0"),
        ("pixelAspectRatio", "float", one),
        ("screenWindowCenter", "v2f", bytes(8)),
        ("screenWindowWidth", "float", one),
        *((name, *_typed(value)) for name, value in more.items()),
    ]
    parts = [
        f"{name}\0{kind}\0".encode() + struct.pack("<i", len(data)) + data for name, kind, data in attributes
    ]
    return _START + b"".join(parts) + b"\0"


def _typed(value: str | tuple[float, ...]) -> tuple[str, bytes]:
    if isinstance(value, str):
        return "string", value.encode()
    return "chromaticities", struct.pack("<8f", *value)


def read_bands(path: Path, prefix: str) -> Iterator[tuple[range, Band]]:
    """Yields, as float32, the first part's channels whose names start with `prefix`; nothing if there are none."""
    with opened(path) as file:
        header = file.spec()
        wanted = {name: index for index, name in enumerate(header.channelnames) if name.startswith(prefix)}
        for rows in _bands(header.width, header.height) if wanted else []:
            first, end = header.y + rows.start, header.y + rows.stop
            pixels = checked(file, file.read_scanlines(0, 0, first, end, 0, 0, header.nchannels, "float"))
            yield rows, {name: pixels[:, :, index] for name, index in wanted.items()}
