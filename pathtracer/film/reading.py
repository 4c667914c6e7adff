"""Reads an image from a file or an array, whichever program made it."""

import json
import os
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from pathtracer.errors import InputError, located, suggestion
from pathtracer.film.exr_space import HEADER_KEY, from_file, space_in
from pathtracer.film.image import FORMAT_VERSION, HEADER_PREFIX, Image
from pathtracer.formats.exr import ExrFile, read_attributes, read_exr
from pathtracer.formats.jpeg import jpeg_labels
from pathtracer.formats.png import png_labels
from pathtracer.formats.webp import webp_labels
from pathtracer.images.color import full_scale
from pathtracer.images.color_spaces import LINEAR, SRGB, ColorSpace
from pathtracer.images.color_spaces import color_space as find_color_space
from pathtracer.images.pixels import check_size, read_picture
from pathtracer.images.primaries import to_rec_709
from pathtracer.images.stated_spaces import Stated
from pathtracer.options.aovs import ALPHA, AOV_CHANNELS, COLOR, DENOISED, STATE, STDERR_CHANNELS

IMAGE_SUFFIXES = (
    ".exr",
    ".png",
    ".hdr",
    ".jpg",
    ".jpeg",
    ".webp",
    ".tga",
    ".bmp",
    ".tif",
    ".tiff",
    ".ppm",
    ".pgm",
    ".pfm",
    ".npy",
)
# Other programs give these names to the layer that holds the finished picture.
_MAIN_LAYERS = ("combined", "beauty", "rgba", "rgb", "color", "finalimage")
_LABELS = {".png": png_labels, ".webp": webp_labels, ".jpg": jpeg_labels, ".jpeg": jpeg_labels}
_ENCODINGS = {"uint8": "srgb8", "uint16": "srgb16", "float16": "half"}
_SUFFIX_FACTS: dict[str, dict[str, Any]] = {
    ".hdr": {"encoding": "rgbe"},
    ".jpg": {"lossy": True},
    ".jpeg": {"lossy": True},
}


def read_image(
    path: str | os.PathLike[str], *, layer: str | None = None, color_space: str | None = None
) -> Image:
    """Read an EXR with all that `Image.save` put in it, or any other picture or `.npy` file as linear Rec. 709.

    `layer` names the layer, part or single channel of an EXR that becomes `rgb`. `color_space` overrides what the file
    says of its colours. Values stored in less than float32 are marked in `metadata["encoding"]`: "srgb8" or "srgb16" if
    they are for a display, "log8" or "log16" if they hold light above white, "half" or "rgbe".
    """
    path, space = Path(path), named_space(color_space)
    suffix = path.suffix.lower()
    if layer is not None and suffix != ".exr":
        raise InputError(f"{path}: only an EXR file has layers")
    if suffix not in (".exr", ".npy"):
        stored = read_picture(path)
        space = space or Stated(stored.primaries, stored.encoding).space(stored.pixels.dtype.kind == "u")
        image = from_pixels(stored.straight(), premultiplied=False, space=space)
        image.metadata.update(_SUFFIX_FACTS.get(suffix, {}))
        if suffix in _LABELS and HEADER_PREFIX + DENOISED in _LABELS[suffix](path):
            image.metadata[DENOISED] = True
        return image
    with located(path):
        if suffix == ".npy":
            return from_pixels(_read_array(path), space=space)
        return _from_exr(read_exr(path, without=STATE), layer, space)


def named_space(name: str | None) -> ColorSpace | None:
    with located("color_space"):
        return None if name in (None, "auto") else find_color_space(name)


def read_metadata(path: Path) -> dict[str, Any]:
    """Returns the `metadata` in an EXR file's header, and reads no pixel."""
    with located(path):
        return _our_metadata(read_attributes(path))


def _in_rec_709(image: Image, space: ColorSpace) -> Image:
    """Converts the colour, and leaves the other layers alone, since they may not be colours.

    The standard error becomes an upper bound, which holds however the channels are correlated.
    """
    if space.is_working:
        return image
    if not space.is_linear:
        coverage = np.where(image.alpha > 0, image.alpha, 1)[:, :, None]
        return replace(
            image, rgb=space.decoded(image.rgb / coverage) * coverage, stderr=None, stored_in=space
        )
    stderr = None if image.stderr is None else to_rec_709(image.stderr, np.abs(space.primaries or 1).tolist())
    return replace(image, rgb=space.decoded(image.rgb), stderr=stderr, stored_in=space)


def _read_array(path: Path) -> np.ndarray:
    try:
        # The file is mapped, so that a false size in its header allocates nothing.
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"is cut off, or is not a NumPy array of numbers ({error})") from None


def from_pixels(pixels: np.ndarray, premultiplied: bool = True, space: ColorSpace | None = None) -> Image:
    """Makes an image of an array. Unless a `space` is given, floats are linear and uint8 and uint16 are sRGB.

    The alpha of integers is always straight.
    """
    _check_pixels(pixels)
    encoded = pixels.dtype.kind == "u"
    usual = SRGB if encoded else LINEAR
    space = space or usual
    values = np.atleast_3d(pixels / full_scale(pixels.dtype) if encoded else np.asarray(pixels))
    rgb = values[:, :, [0, 1, 2] if values.shape[2] >= 3 else [0, 0, 0]]
    alpha = values[:, :, -1] if values.shape[2] in (2, 4) else np.ones(values.shape[:2])
    metadata = _encoding(pixels)
    if encoded and space.exceeds_white():
        metadata["encoding"] = metadata["encoding"].replace("srgb", "log")
    with np.errstate(all="ignore"):  # Whoever uses the image reports pixels that are not finite.
        if premultiplied and not encoded:
            return _in_rec_709(
                Image(rgb.astype(np.float32), alpha.astype(np.float32), metadata=metadata), space
            )
        rgb = (space.decoded(rgb) * alpha[:, :, None]).astype(np.float32)
        return Image(
            rgb, alpha.astype(np.float32), metadata=metadata, stored_in=None if space == usual else space
        )


def _check_pixels(pixels: np.ndarray) -> None:
    if pixels.dtype.kind != "f" and pixels.dtype.name not in _ENCODINGS:
        raise InputError(f"should hold floats (linear), or uint8 or uint16 (sRGB), got {pixels.dtype}")
    if pixels.ndim not in (2, 3) or pixels.size == 0 or np.atleast_3d(pixels).shape[2] > 4:
        raise InputError(f"should have shape (height, width) or (height, width, 1 to 4), got {pixels.shape}")
    check_size(pixels.shape[1], pixels.shape[0])


def _encoding(stored: np.ndarray) -> dict[str, Any]:
    return {"encoding": _ENCODINGS[stored.dtype.name]} if stored.dtype.name in _ENCODINGS else {}


def _from_exr(file: ExrFile, wanted: str | None, named: ColorSpace | None) -> Image:
    metadata = _our_metadata(file.attributes)
    layers = _colour_layers(list(file.channels))
    layer = _choose_layer(layers, list(file.channels), wanted)
    colour_names = layers.get(layer, (layer,))
    metadata |= {DENOISED: True} if layer.partition(".")[0] == DENOISED else {}
    metadata |= _encoding(file.channels[colour_names[0]]) | ({"lossy": True} if file.lossy else {})
    channels = {
        name: values.astype(np.float32) if values.dtype == np.float16 else values
        for name, values in file.channels.items()
    }
    stated = file.stated.space(False) if len(colour_names) == 3 else LINEAR
    conversion = None
    if (entry := metadata.pop(HEADER_KEY, None)) and not named:
        # Another program may have converted the file since we wrote it.
        if Stated((written := space_in(entry)).primaries) == file.stated:
            (channels, conversion), stated = from_file(channels, written), LINEAR

    def take(*names: str) -> np.ndarray | None:
        if not all(name in channels for name in names):
            return None
        planes = [channels.pop(name) for name in names]
        return planes[0] if len(planes) == 1 else np.dstack(planes)

    def take_layers(table: dict[str, tuple[str, ...]]) -> dict[str, np.ndarray]:
        return {name: values for name, names in table.items() if (values := take(*names)) is not None}

    prefix = layer and layer + "."
    rgb = _colour(colour_names, [channels.pop(name) for name in colour_names], file.luminance)
    stderr = take(*(prefix + name for name in STDERR_CHANNELS[COLOR]))
    errors = take_layers(STDERR_CHANNELS)
    alpha_name = next((name for name in (prefix + "A", prefix + "a") if name in channels), "A")
    # The errors of the main colour and alpha do not hold for those of another layer.
    errors = {name: errors[name] for name in errors if name != COLOR and (name != ALPHA or alpha_name == "A")}
    alpha = take(alpha_name)
    aovs = take_layers(AOV_CHANNELS)
    aovs |= {
        name: values for name, values in channels.items() if name not in (*"RGBA", *STDERR_CHANNELS[COLOR])
    }
    image = Image(
        rgb, np.ones_like(rgb[:, :, 0]) if alpha is None else alpha, stderr, aovs, metadata, stderr_of=errors
    )
    if conversion:
        stored_in = ColorSpace(conversion.space.name, primaries=conversion.space.primaries)
        errors_there = {} if layer else conversion.errors  # Another layer has taken the colour's place.
        return replace(image, conversion=conversion._replace(errors=errors_there), stored_in=stored_in)
    return _in_rec_709(image, named or stated)


def _our_metadata(attributes: dict[str, str]) -> dict[str, Any]:
    try:
        ours = {key: text for key, text in attributes.items() if key.startswith(HEADER_PREFIX)}
        metadata = {key.removeprefix(HEADER_PREFIX): json.loads(text) for key, text in ours.items()}
    except ValueError as error:
        raise InputError(f"the header is damaged ({error})") from None
    if metadata.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"format version {metadata['format_version']} needs a newer pathtracer")
    return metadata


def _colour_layers(channels: list[str]) -> dict[str, tuple[str, ...]]:
    """Finds the layers that can be shown as a picture, and returns the names of the colour channels of each."""
    groups: dict[str, dict[str, str]] = {}
    for name in channels:
        layer, _, letter = name.rpartition(".")
        groups.setdefault(layer, {})[letter.upper()] = name
    layers = {}
    for layer, group in groups.items():
        for letters in ("R", "G", "B"), ("RED", "GREEN", "BLUE"), ("Y", "RY", "BY"), ("Y",):
            if group.keys() >= set(letters) and (len(letters) == 3 or not group.keys() & {"X", "RY", "BY"}):
                layers[layer] = tuple(group[letter] for letter in letters)
                break
    return layers


def _choose_layer(layers: dict[str, tuple[str, ...]], channels: list[str], wanted: str | None) -> str:
    if wanted is not None:
        if wanted not in layers and wanted not in channels:
            raise InputError(
                f"has no layer '{wanted}'; {suggestion(wanted, filter(None, layers or channels))}"
            )
        return wanted
    main = [layer for layer in layers if layer.rpartition(".")[2].lower() in _MAIN_LAYERS]
    for choices in [""] * ("" in layers), main, list(layers), channels:
        if len(choices) == 1:
            return choices[0]
    if layers:
        raise InputError(f"has several layers, so name one of: {', '.join(layers)}")
    raise InputError(f"has neither R, G and B channels nor Y alone, but {', '.join(channels)}")


def _colour(names: tuple[str, ...], planes: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Makes RGB of one grey plane, of three colours, or of luminance and chroma with those luminance `weights`."""
    if len(planes) == 1:
        planes = planes * 3
    elif names[1].upper().endswith("RY"):
        luminance = planes[0]
        red, blue = ((chroma + 1) * luminance for chroma in planes[1:])
        planes = [red, (luminance - weights[0] * red - weights[2] * blue) / weights[1], blue]
    return np.dstack(planes).astype(np.float32, copy=False)
