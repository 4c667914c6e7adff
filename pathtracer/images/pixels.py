"""Decodes the image files that textures and environments come from."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from pathtracer.errors import InputError, as_name, located
from pathtracer.images.atlas import Tile
from pathtracer.images.color import full_scale
from pathtracer.images.conversion import in_working_space
from pathtracer.images.kept_pictures import kept_or_decoded
from pathtracer.images.primaries import Primaries, converted, of_chromaticities
from pathtracer.images.stated_spaces import Stated, of_cicp, of_exr, of_icc
from pathtracer.util.files import check_file

MAX_PIXELS = 16384 * 16384
_FORMATS = {"png", "jpeg", "webp", "targa", "bmp", "tiff", "hdr", "openexr", "pnm"}
_EXPECTED = "PNG, JPEG, WebP, TGA, BMP, TIFF, PPM, PFM, Radiance HDR or OpenEXR"
NOT_FINITE = (
    "texels are not finite: NaN becomes 0, and infinity 65504 or the image's largest value if that is more"
)
KTX2 = "KTX2 (Basis) textures are not read; convert them with `gltf-transform ktxdecompress` or `ktx extract`"
_LARGEST_HALF = 65504.0
_WITH_EXIF_AND_ICC = ("jpeg", "png", "webp", "tiff")
# These are the axes in a Radiance file's resolution line, for each EXIF orientation from 1 to 8.
_RADIANCE_AXES = (b"-Y+X", b"-Y-X", b"+Y-X", b"+Y+X", b"+X-Y", b"-X-Y", b"-X+Y", b"+X+Y")


class Picture(NamedTuple):
    """Holds an image file's values, with no transfer curve applied, in its own `primaries` (None for Rec. 709).

    `pixels` is a read-only (height, width, 1 to 4) array of uint8, uint16 or float32. `tiles` counts the columns and
    rows of UDIM tiles that it is made of. If it has a `layout`, they are not joined, but stored as `Atlas` describes.
    `encoding` names the file's colour space, if the file says that it has a transfer curve.
    """

    pixels: np.ndarray
    premultiplied: bool = False
    tiles: tuple[int, int] = (1, 1)
    primaries: Primaries | None = None
    layout: tuple[Tile, ...] = ()
    encoding: str | None = None

    def colors(self) -> np.ndarray:
        """Returns the pixels in Rec. 709. Integers are sRGB there, and floats are linear."""
        if self.encoding:
            space = Stated(self.primaries, self.encoding).space(False)
            return in_working_space(self.pixels, space, self.premultiplied)
        return converted(self.pixels, self.primaries, self.pixels.dtype.kind == "u")

    def straight(self) -> np.ndarray:
        if not self.premultiplied:
            return self.pixels
        pixels = self.pixels.copy()
        one = full_scale(pixels.dtype)
        alpha = pixels[:, :, -1:] / np.float32(one)
        with np.errstate(all="ignore"):  # Pixels that are not finite are reported where the image is used.
            color = pixels[:, :, :-1] / np.where(alpha > 0, alpha, 1)
        pixels[:, :, :-1] = color if one == 1 else np.minimum(color.round(), one)
        pixels.flags.writeable = False
        return pixels

    def finite(self) -> tuple[Self, int]:
        """Returns the picture repaired as `NOT_FINITE` says, and the count of texels that needed it."""
        pixels = self.pixels
        if pixels.dtype.kind != "f" or (is_finite := np.isfinite(pixels)).all():
            return self, 0
        peak = max(float(pixels[is_finite].max(initial=0)), _LARGEST_HALF)
        pixels = np.nan_to_num(pixels, nan=0, posinf=peak, neginf=0)
        pixels.flags.writeable = False
        return self._replace(pixels=pixels), int((~is_finite).any(axis=2).sum())


def read_picture(path: Path, as_viewed: bool = True) -> Picture:
    """Reads an image as viewers show it, or else as model formats do: without its EXIF orientation and ICC profile."""
    with located(path):
        check_file(path)
        with utf8_path(path) as named:
            return kept_or_decoded(path, as_viewed, lambda: _decode(named, as_viewed))


def decode_picture(data: bytes | memoryview) -> Picture:
    """Decodes an image that a model embeds. Its EXIF orientation and ICC profile are ignored."""
    return kept_or_decoded(data, False, lambda: _decode_bytes(data))


def _decode_bytes(data: bytes | memoryview) -> Picture:
    with tempfile.TemporaryDirectory() as folder:  # OpenImageIO's Python binding reads only files.
        path = Path(folder, "image.png")  # The suffix only says which decoder to try first.
        path.write_bytes(data)
        return _decode(path, as_viewed=False)


@contextmanager
def decoding() -> Iterator[None]:
    """Turns the image libraries' failure on a header that is not UTF-8 into an `InputError`."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError("the header is damaged: it has a name that is not text") from None


@contextmanager
def utf8_path(path: Path) -> Iterator[Path]:
    """Gives the path, or a temporary link to it if its name is not UTF-8, which OpenImageIO cannot take."""
    if os.fsencode(path) == str(path).encode(errors="replace"):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, as_name(path.name)[-64:])
        link.symlink_to(path.resolve())
        yield link


@decoding()
def _decode(path: Path, as_viewed: bool) -> Picture:
    import OpenImageIO

    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"\xabKTX":
        raise InputError(KTX2)
    if signature in (b"PF\r\n", b"Pf\r\n", b"P5\r\n", b"P6\r\n"):
        raise InputError(
            "has Windows line ends, which damage a binary image; write and copy it in binary mode"
        )
    if signature == b"\x89PNG":
        _check_png(path)
    options = OpenImageIO.ImageSpec()
    options["oiio:UnassociatedAlpha"] = 1
    image = OpenImageIO.ImageInput.open(str(path), options)
    if image is None:
        cause = _first_line(OpenImageIO.geterror()).replace(str(path), path.name)
        raise InputError(f"cannot be read as {_EXPECTED} ({cause})")
    try:
        picture = _read(image)
        orientation, stated = _interpretation(image, path, as_viewed)
    finally:
        image.close()
    picture = picture._replace(pixels=_upright(picture.pixels, orientation), **stated._asdict())
    picture.pixels.flags.writeable = False
    return picture


def _interpretation(image: Any, path: Path, as_viewed: bool) -> tuple[int, Stated]:
    """Returns the EXIF orientation and the colour space."""
    header, kind = image.spec(), image.format_name()
    if kind == "openexr":
        return 1, of_exr(header.getattribute)
    if kind == "hdr":
        return _radiance_header(path)
    if kind not in _WITH_EXIF_AND_ICC or not as_viewed:
        return 1, Stated()
    if (profile := header.getattribute("ICCProfile")) is not None:
        stated = of_icc(bytes(profile), str(header.format) in ("uint8", "uint16"))
    else:
        stated = of_cicp(header.get_string_attribute("oiio:ColorSpace")) if "CICP" in header else Stated()
    return header.get_int_attribute("Orientation", 1), stated


def _radiance_header(path: Path) -> tuple[int, Stated]:
    """Reads the orientation and primaries, since OpenImageIO ignores PRIMARIES and confuses the quarter turns."""
    chromaticities = None
    with path.open("rb") as file:
        for line in file:
            if line.startswith(b"PRIMARIES="):
                chromaticities = line.removeprefix(b"PRIMARIES=").split()
            elif resolution := re.match(rb"([-+][XY]) *\d+ *([-+][XY])", line):
                axes = b"".join(resolution.groups())
                orientation = _RADIANCE_AXES.index(axes) + 1 if axes in _RADIANCE_AXES else 1
                return orientation, Stated(of_chromaticities(chromaticities))
    raise InputError("the header is damaged: it has no resolution")


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undoes an EXIF orientation. Like viewers, it takes a value that is not from 1 to 8 as 1."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def _check_png(path: Path) -> None:
    """Finds a damaged PNG by its checksums, because libpng would write its complaint to stderr."""
    from PIL.PngImagePlugin import PngImageFile

    with path.open("rb") as file:
        try:
            PngImageFile(file).verify()
        except (OSError, SyntaxError, ValueError, IndexError) as error:
            raise InputError(f"the image is cut off or damaged ({error})") from None


def _read(image: Any) -> Picture:
    header = image.spec()
    kind = image.format_name()
    if kind not in _FORMATS or header.deep or header.depth > 1:
        raise InputError(f"is not a flat {_EXPECTED} image")
    check_size(header.width, header.height)
    check_size(header.full_width, header.full_height)
    stored = {"uint8": "uint8", "uint16": "uint16"}.get(str(header.format), "float")
    pixels = image.read_image(0, 0, 0, _channel_count(header.channelnames, kind), stored)
    if pixels is None or image.has_error:  # A cut-off JPEG gives both pixels and an error.
        raise InputError(f"the image is cut off or damaged ({_first_line(image.geterror())})")
    premultiplied = kind in ("openexr", "tiff") and not header.get_int_attribute("oiio:UnassociatedAlpha")
    if kind == "openexr":
        left, top = header.full_x - header.x, header.full_y - header.y
        pixels = in_window(pixels, left, top, header.full_width, header.full_height)
    has_alpha = header.alpha_channel == pixels.shape[2] - 1 > 0
    premultiplied = premultiplied and has_alpha and (pixels[:, :, -1] != full_scale(pixels.dtype)).any()
    return Picture(pixels, bool(premultiplied))


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is above the limit of {MAX_PIXELS:,} pixels")


def _channel_count(names: tuple[str, ...], kind: str) -> int:
    """Counts the leading channels that are colour and alpha. OpenImageIO puts those first."""
    if kind != "openexr" or len(names) == 1:
        return min(len(names), 4)
    letters = [name.rpartition(".")[2].upper() for name in names]
    for layout in "RGBA", "RGB", "YA":
        if letters[: len(layout)] == list(layout):
            return len(layout)
    raise InputError(f"has no R, G and B channels, only {', '.join(names)}")


def in_window(pixels: np.ndarray, left: int, top: int, width: int, height: int) -> np.ndarray:
    """Cuts an EXR file's display window from its data window. The result is zero where the file stores nothing."""
    if (top, left, height, width) == (0, 0, *pixels.shape[:2]):
        return pixels
    rows = (np.arange(height) + top).clip(-1, pixels.shape[0])
    columns = (np.arange(width) + left).clip(-1, pixels.shape[1])
    bordered = np.pad(pixels, [(0, 1), (0, 1), (0, 0)][: pixels.ndim])
    return bordered[np.ix_(rows, columns)]


def _first_line(message: str) -> str:
    return message.partition("\n")[0].rstrip(".")
