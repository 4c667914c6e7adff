"""Decoding of the image files that textures and environments come from."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.scene.confinement import check_inside

MAX_PIXELS = 16384 * 16384
_FORMATS = {"png", "jpeg", "webp", "targa", "bmp", "tiff", "hdr", "openexr"}
_EXPECTED = "PNG, JPEG, WebP, TGA, BMP, TIFF, Radiance HDR or OpenEXR"


def read_pixels(path: Path) -> np.ndarray:
    """A read-only (height, width, 1 to 4) array at the file's own bit depth, with straight alpha.

    It is uint8, uint16 or float32, and no transfer curve or colour profile is applied.
    """
    check_inside(path)
    with located(path):
        if not path.is_file():
            raise InputError("no such file")
        return _decode(path)


def decode_pixels(data: bytes | memoryview) -> np.ndarray:
    """What `read_pixels` gives for a file with this content."""
    with tempfile.TemporaryDirectory() as folder:  # OpenImageIO's Python binding reads only files
        path = Path(folder, "image.png")  # the suffix only says which decoder to try first
        path.write_bytes(data)
        return _decode(path)


@contextmanager
def decoding() -> Iterator[None]:
    """The image libraries raise on a name, or on a message of their own about it, that is not UTF-8."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError("the header is damaged: it has a name that is not text") from None


@decoding()
def _decode(path: Path) -> np.ndarray:
    import OpenImageIO

    _check_png(path)
    options = OpenImageIO.ImageSpec()
    options["oiio:UnassociatedAlpha"] = 1
    image = OpenImageIO.ImageInput.open(str(path), options)
    if image is None:
        cause = _first_line(OpenImageIO.geterror()).replace(str(path), path.name)
        raise InputError(f"cannot be read as {_EXPECTED} ({cause})")
    try:
        pixels = _read(image)
    finally:
        image.close()
    pixels.flags.writeable = False
    return pixels


def _check_png(path: Path) -> None:
    """Find a damaged PNG by its checksums, because libpng would write its complaint to stderr."""
    from PIL.PngImagePlugin import PngImageFile

    with path.open("rb") as file:
        if file.read(4) != b"\x89PNG":
            return
        file.seek(0)
        try:
            PngImageFile(file).verify()
        except (OSError, SyntaxError, ValueError, IndexError) as error:
            raise InputError(f"the image is cut off or damaged ({error})") from None


def _read(image: Any) -> np.ndarray:
    header = image.spec()
    kind = image.format_name()
    if kind not in _FORMATS or header.deep or header.depth > 1:
        raise InputError(f"is not a flat {_EXPECTED} image")
    check_size(header.width, header.height)
    check_size(header.full_width, header.full_height)
    stored = {"uint8": "uint8", "uint16": "uint16"}.get(str(header.format), "float")
    pixels = image.read_image(0, 0, 0, _channel_count(header.channelnames, kind), stored)
    if pixels is None or image.has_error:  # a cut-off JPEG gives pixels and an error
        raise InputError(f"the image is cut off or damaged ({_first_line(image.geterror())})")
    premultiplied = kind in ("openexr", "tiff") and not header.get_int_attribute("oiio:UnassociatedAlpha")
    if premultiplied and header.alpha_channel == pixels.shape[2] - 1 > 0:
        pixels = _straight(pixels)
    if kind != "openexr":
        return pixels
    left, top = header.full_x - header.x, header.full_y - header.y
    return in_window(pixels, left, top, header.full_width, header.full_height)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is above the limit of {MAX_PIXELS:,} pixels")


def _channel_count(names: tuple[str, ...], kind: str) -> int:
    """How many of the leading channels are colour and alpha. OpenImageIO puts those first."""
    if kind != "openexr" or len(names) == 1:
        return min(len(names), 4)
    letters = [name.rpartition(".")[2].upper() for name in names]
    for layout in "RGBA", "RGB", "YA":
        if letters[: len(layout)] == list(layout):
            return len(layout)
    raise InputError(f"has no R, G and B channels, only {', '.join(names)}")


def _straight(pixels: np.ndarray) -> np.ndarray:
    one = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    alpha = pixels[:, :, -1:] / np.float32(one)
    with np.errstate(all="ignore"):  # whoever uses the image reports pixels that are not finite
        color = pixels[:, :, :-1] / np.where(alpha > 0, alpha, 1)
    pixels[:, :, :-1] = color if one == 1 else np.minimum(color.round(), one)
    return pixels


def in_window(pixels: np.ndarray, left: int, top: int, width: int, height: int) -> np.ndarray:
    """The picture that an EXR file shows, which is zero where the file stores nothing."""
    if (top, left, height, width) == (0, 0, *pixels.shape[:2]):
        return pixels
    rows = (np.arange(height) + top).clip(-1, pixels.shape[0])
    columns = (np.arange(width) + left).clip(-1, pixels.shape[1])
    bordered = np.pad(pixels, [(0, 1), (0, 1), (0, 0)][: pixels.ndim])
    return bordered[np.ix_(rows, columns)]


def _first_line(message: str) -> str:
    return message.partition("\n")[0].rstrip(".")
