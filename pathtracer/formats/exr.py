"""Reads and writes OpenEXR files, as named channels and text attributes."""

import io
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import OpenEXR

from pathtracer.errors import InputError
from pathtracer.images.pixels import MAX_PIXELS, check_size, decoding, in_window, utf8_path
from pathtracer.images.primaries import luminance_weights
from pathtracer.images.stated_spaces import Stated, of_exr
from pathtracer.util.atomic import replacing

_MAX_VALUES = 16 * MAX_PIXELS
_VALUES_WORTH_THREADS, _MAX_THREADS = 2**20, 16
_LOSSY = ("PXR24", "B44", "DWA")
_DAMAGED = "the EXR file is cut off or damaged"


class ExrFile(NamedTuple):
    channels: dict[str, np.ndarray]  # Each fills the display window, as float16, float32 or uint32.
    attributes: dict[str, str]
    lossy: bool
    stated: Stated
    luminance: np.ndarray  # These are the weights of red, green and blue in a channel Y.


def stored_type(values: np.ndarray) -> Any:
    return np.uint32 if values.dtype.kind in "iu" else np.float32


def write_exr(path: Path, channels: dict[str, np.ndarray], attributes: dict[str, Any]) -> None:
    """Writes without loss, as float32 or, for integer channels, as uint32."""
    planes = {  # The library writes wrong pixels from an array that is not contiguous.
        name: np.ascontiguousarray(values, stored_type(values)) for name, values in channels.items()
    }
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage, **attributes}
    encoded = io.BytesIO()  # Python reports a full disk, which the library can miss when it closes the file.
    with _threads_for(sum(plane.size for plane in planes.values())):
        OpenEXR.File(header, planes).write(encoded)
    with replacing(path) as temporary:
        temporary.write_bytes(encoded.getbuffer())


@contextmanager
def _threads_for(values: int) -> Iterator[None]:
    """Lets a large image be compressed on all cores, and then restores the library's process-wide thread count."""
    before = OpenEXR.global_thread_count()
    if before or values < _VALUES_WORTH_THREADS:
        yield
        return
    OpenEXR.set_global_thread_count(min(os.cpu_count() or 1, _MAX_THREADS))
    try:
        yield
    finally:
        OpenEXR.set_global_thread_count(before)


@decoding()
def read_exr(path: Path, without: str) -> ExrFile:
    """Reads all flat parts, except for the channels whose names start with `without`.

    Where there are several parts, each channel's name starts with that of its part.
    """
    headers = [part.header for part in _parts(path, header_only=True)]
    flat = {index: h for index, h in enumerate(headers) if not h["type"].name.startswith("deep")}
    if not flat:
        raise InputError("holds deep data, not a flat image")
    _check_sizes(list(flat.values()), without)
    subsampled = any(c.xSampling * c.ySampling > 1 for header in headers for c in header["channels"])
    parts = _read_subsampled(path, len(headers)) if subsampled else _read_quietly(path, list(flat), without)
    channels = {}
    (corner, size) = _window(headers[0], "displayWindow")
    for index, header in flat.items():
        prefix = header["name"] + "." if len(flat) > 1 else ""
        offset = corner - _window(header, "dataWindow")[0]
        for name, values in parts[index].items():
            channels[prefix + name.removeprefix(prefix)] = in_window(values, *offset, *size)
    stated = of_exr(headers[0].get)
    return ExrFile(
        channels,
        _texts(headers[0]),
        lossy=subsampled or any(h["compression"].name.startswith(_LOSSY) for h in flat.values()),
        stated=stated,
        luminance=luminance_weights(stated.primaries, headers[0].get("chromaticities")),
    )


@decoding()
def read_attributes(path: Path) -> dict[str, str]:
    return _texts(_parts(path, header_only=True)[0].header)


def _texts(header: dict[str, Any]) -> dict[str, str]:
    return {key: value for key, value in header.items() if isinstance(value, str)}


def _parts(path: Path, header_only: bool) -> list[Any]:
    with path.open("rb") as stream:
        if stream.read(4) != b"v/1\x01":
            raise InputError("is not an EXR file")
        stream.seek(0)
        try:
            parts = OpenEXR.File(stream, separate_channels=True, header_only=header_only).parts
        except (RuntimeError, ValueError):
            raise InputError(_DAMAGED) from None
    if not parts:
        raise InputError(_DAMAGED)
    return parts


def _window(header: dict[str, Any], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns a window's top left corner and its size, x first."""
    first, last = np.array(header[name], np.int64)
    return first, last - first + 1


def _check_sizes(headers: list[dict[str, Any]], without: str) -> None:
    for name in ("dataWindow", "displayWindow"):
        values = 0
        for header in headers:
            width, height = _window(header, name)[1].tolist()
            check_size(width, height)
            values += width * height * sum(not c.name.startswith(without) for c in header["channels"])
        if values > _MAX_VALUES:
            raise InputError(f"its channels hold {values:,} values, above the limit of {_MAX_VALUES:,}")


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Opens a file with OpenImageIO, because OpenEXR's own binding prints its complaints to stdout and stderr."""
    import OpenImageIO

    with utf8_path(path) as named, decoding():
        file = OpenImageIO.ImageInput.open(str(named))
        if file is None:
            raise InputError(f"{_DAMAGED} ({OpenImageIO.geterror().splitlines()[0]})")
        try:
            yield file
        finally:
            file.close()


def checked(file: Any, pixels: np.ndarray | None) -> np.ndarray:
    """Returns the pixels that were just read from an `opened` file, unless reading them failed."""
    if file.geterror() or pixels is None:
        raise InputError(_DAMAGED)
    return pixels


def _read_quietly(path: Path, indices: list[int], without: str) -> dict[int, dict[str, np.ndarray]]:
    with opened(path) as file:
        return {index: _read_part(file, index, without) for index in indices}


def _read_part(file: Any, part: int, without: str) -> dict[str, np.ndarray]:
    header = file.spec(part)
    names = header.channelnames
    planes: dict[str, np.ndarray] = {}

    for is_skipped, run in groupby(range(len(names)), lambda index: names[index].startswith(without)):
        # Each read unpacks the whole file, so all channels of one type are read together, with those between them.
        of_kind = defaultdict(list)
        for index in () if is_skipped else run:
            of_kind[str(header.channelformat(index))].append(index)
        for kind, indices in of_kind.items():
            pixels = checked(file, file.read_image(part, 0, indices[0], indices[-1] + 1, kind))
            planes |= {names[index]: pixels[:, :, index - indices[0]].copy() for index in indices}
    return {name: planes[name] for name in names if name in planes}


def _read_subsampled(path: Path, count: int) -> dict[int, dict[str, np.ndarray]]:
    """Reads subsampled channels, which OpenImageIO refuses. Each sample is repeated over the pixels that it covers."""
    parts = _parts(path, header_only=False)
    if len(parts) != count:
        raise InputError(_DAMAGED)
    return {
        index: {n: c.pixels.repeat(c.ySampling, 0).repeat(c.xSampling, 1) for n, c in part.channels.items()}
        for index, part in enumerate(parts)
    }
