"""The image that a render gives, and its files."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from pathtracer.errors import InputError, located, suggestion
from pathtracer.film.accuracy import unsure_pixels
from pathtracer.film.cryptomatte import crypto_attributes
from pathtracer.film.picture import picture_of
from pathtracer.film.smoothing import smoothed
from pathtracer.film.tonemap import Exposure
from pathtracer.formats.exr import ExrFile, read_attributes, read_exr, write_exr
from pathtracer.formats.jpeg import jpeg_bytes, jpeg_labels
from pathtracer.formats.png import png_bytes, png_labels
from pathtracer.formats.webp import webp_bytes, webp_labels
from pathtracer.images.color import srgb_to_linear
from pathtracer.images.pixels import check_size, read_picture
from pathtracer.images.primaries import Primaries, to_rec_709
from pathtracer.options.aovs import AOV_CHANNELS, DENOISED, DENOISED_ALPHA, STATE, TRANSMITTANCE
from pathtracer.util.atomic import check_not_inputs, check_writable, replacing

FORMAT_VERSION = 1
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
_PREFIX = "pathtracer."
_STDERR = ("stderr.R", "stderr.G", "stderr.B")
_MAIN_LAYERS = ("combined", "beauty", "rgba", "rgb", "color", "finalimage")
_ENCODERS = {".png": png_bytes, ".webp": webp_bytes, ".jpg": jpeg_bytes, ".jpeg": jpeg_bytes}
_LABELS = {".png": png_labels, ".webp": webp_labels, ".jpg": jpeg_labels, ".jpeg": jpeg_labels}
_ENCODINGS = {"uint8": "srgb8", "uint16": "srgb16", "float16": "half"}
_SUFFIX_FACTS: dict[str, dict[str, Any]] = {
    ".hdr": {"encoding": "rgbe"},
    ".jpg": {"lossy": True},
    ".jpeg": {"lossy": True},
}


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """Linear, premultiplied `rgb` (height, width, 3) and `alpha` (height, width), row 0 at the top.

    `stderr` is the standard error of `rgb`, or None for an image from elsewhere. `inputs` are the files that its
    scene read, which `save` refuses to replace.
    """

    rgb: np.ndarray
    alpha: np.ndarray
    stderr: np.ndarray | None = None
    aovs: dict[str, np.ndarray] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    inputs: tuple[Path, ...] = ()

    @property
    def unsure(self) -> np.ndarray | None:
        """(height, width): where `stderr` is unknown, or is so far below its neighbours' that it may be too low."""
        return None if self.stderr is None else unsure_pixels(self.stderr)

    def filtered(self, name: str, radius: int = 2) -> "Image":
        """Smoothed by `box`, `gaussian`, `bilateral` or `joint-bilateral`, and labelled as denoised."""
        rgba = smoothed(np.dstack([self.rgb, self.alpha]), name, radius, self.aovs)
        aovs = {
            key: values
            for key, values in self.aovs.items()
            if key not in (DENOISED, DENOISED_ALPHA, TRANSMITTANCE)
        }
        return Image(rgba[..., :3], rgba[..., 3], None, aovs, self.metadata | {DENOISED: True}, self.inputs)

    def __repr__(self) -> str:
        return f"<Image {self.rgb.shape[1]}x{self.rgb.shape[0]}, aovs={list(self.aovs)}>"

    def _repr_png_(self) -> bytes:
        return png_bytes(*picture(self, 0, "none", 0))

    def save(
        self, path: str | os.PathLike[str], *, exposure: Exposure = 0, tonemap: str = "none", bloom: float = 0
    ) -> None:
        """Write everything to an `.exr`, or a picture to a `.png`, `.jpg` or `.webp`.

        Only a picture is exposed, bloomed and tone-mapped; `exposure` is in stops, or "auto".
        It shows the layer `denoised` if there is one, and is
        then labelled so.
        """
        path = check_output(path)
        check_not_inputs([path], self.inputs)
        with located(path):
            if path.suffix.lower() == ".exr":
                write_exr(path, exr_channels(self), exr_attributes(self.metadata))
            else:
                encode = _ENCODERS[path.suffix.lower()]
                with replacing(path) as temporary:
                    temporary.write_bytes(encode(*picture(self, exposure, tonemap, bloom)))


def exr_channels(image: Image) -> dict[str, np.ndarray]:
    layers = [(tuple("RGB"), image.rgb), (("A",), image.alpha), (_STDERR, image.stderr)]
    layers += [(AOV_CHANNELS.get(name, (name,)), values) for name, values in image.aovs.items()]
    return {
        name: np.atleast_3d(values)[:, :, index]
        for names, values in layers
        if values is not None
        for index, name in enumerate(names)
    }


def exr_attributes(metadata: dict[str, Any]) -> dict[str, str]:
    entries = metadata | {"format_version": FORMAT_VERSION}
    return {_PREFIX + key: json.dumps(value) for key, value in entries.items()} | crypto_attributes(metadata)


def picture(image: Image, exposure: Exposure, tonemap: str, bloom: float) -> tuple[np.ndarray, list[str]]:
    """The pixels and the labels."""
    pixels = picture_of(image.rgb, image.alpha, image.aovs, exposure, tonemap, bloom)
    is_denoised = DENOISED in image.aovs or image.metadata.get(DENOISED)
    return pixels, [_PREFIX + DENOISED] if is_denoised else []


def check_output(path: str | os.PathLike[str]) -> Path:
    path = Path(path)
    with located(path):
        if path.suffix.lower() not in (".exr", *_ENCODERS):
            raise InputError("the output should end in .exr, .png, .jpg or .webp")
        check_writable(path)
    return path


def read_image(path: str | os.PathLike[str], *, layer: str | None = None) -> Image:
    """Read an EXR with all that `Image.save` put in it, or any other picture or `.npy` file as linear Rec. 709.

    `layer` names the layer, part or single channel of an EXR that becomes `rgb`. Values stored in less than
    float32 are marked in `metadata["encoding"]`: "srgb8", "srgb16", "half" or "rgbe".
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if layer is not None and suffix != ".exr":
        raise InputError(f"{path}: only an EXR file has layers")
    if suffix not in (".exr", ".npy"):
        stored = read_picture(path)
        image = _in_rec_709(from_pixels(stored.straight(), premultiplied=False), stored.primaries)
        image.metadata.update(_SUFFIX_FACTS.get(suffix, {}))
        if suffix in _LABELS and _PREFIX + DENOISED in _LABELS[suffix](path):
            image.metadata[DENOISED] = True
        return image
    with located(path):
        if suffix == ".npy":
            return from_pixels(_read_array(path))
        return _from_exr(read_exr(path, without=STATE), layer)


def read_metadata(path: Path) -> dict[str, Any]:
    """The `metadata` that an EXR file's header holds. No pixel is read."""
    with located(path):
        return _our_metadata(read_attributes(path))


def _in_rec_709(image: Image, primaries: Primaries | None) -> Image:
    """The error becomes a bound that holds however the channels are correlated. Other layers may be data."""
    if primaries is None:
        return image
    stderr = None if image.stderr is None else to_rec_709(image.stderr, np.abs(primaries).tolist())
    return replace(image, rgb=to_rec_709(image.rgb, primaries), stderr=stderr)


def _read_array(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")  # mapped, so that a false size allocates nothing
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"is cut off, or is not a NumPy array of numbers ({error})") from None


def from_pixels(pixels: np.ndarray, premultiplied: bool = True) -> Image:
    """Floats are linear. uint8 and uint16 are sRGB, and their alpha is always straight."""
    _check_pixels(pixels)
    encoded = pixels.dtype.kind == "u"
    values = np.atleast_3d(pixels / np.iinfo(pixels.dtype).max if encoded else np.asarray(pixels))
    rgb = values[:, :, [0, 1, 2] if values.shape[2] >= 3 else [0, 0, 0]]
    alpha = values[:, :, -1] if values.shape[2] in (2, 4) else np.ones(values.shape[:2])
    with np.errstate(all="ignore"):  # whoever uses the image reports pixels that are not finite
        if encoded or not premultiplied:
            rgb = (srgb_to_linear(rgb) if encoded else rgb) * alpha[:, :, None]
        return Image(rgb.astype(np.float32), alpha.astype(np.float32), metadata=_encoding(pixels))


def _check_pixels(pixels: np.ndarray) -> None:
    if pixels.dtype.kind != "f" and pixels.dtype.name not in _ENCODINGS:
        raise InputError(f"should hold floats (linear), or uint8 or uint16 (sRGB), got {pixels.dtype}")
    if pixels.ndim not in (2, 3) or pixels.size == 0 or np.atleast_3d(pixels).shape[2] > 4:
        raise InputError(f"should have shape (height, width) or (height, width, 1 to 4), got {pixels.shape}")
    check_size(pixels.shape[1], pixels.shape[0])


def _encoding(stored: np.ndarray) -> dict[str, Any]:
    return {"encoding": _ENCODINGS[stored.dtype.name]} if stored.dtype.name in _ENCODINGS else {}


def _from_exr(file: ExrFile, wanted: str | None) -> Image:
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

    def take(*names: str) -> np.ndarray | None:
        if not all(name in channels for name in names):
            return None
        planes = [channels.pop(name) for name in names]
        return planes[0] if len(planes) == 1 else np.dstack(planes)

    prefix = layer and layer + "."
    rgb = _colour(colour_names, [channels.pop(name) for name in colour_names], file.luminance)
    alpha = take(next((name for name in (prefix + "A", prefix + "a") if name in channels), "A"))
    stderr = take(*(prefix + name for name in _STDERR))
    aovs = {name: values for name, names in AOV_CHANNELS.items() if (values := take(*names)) is not None}
    aovs |= {name: values for name, values in channels.items() if name not in (*"RGBA", *_STDERR)}
    image = Image(rgb, np.ones_like(rgb[:, :, 0]) if alpha is None else alpha, stderr, aovs, metadata)
    return _in_rec_709(image, file.primaries if len(colour_names) == 3 else None)


def _our_metadata(attributes: dict[str, str]) -> dict[str, Any]:
    try:
        ours = {key: text for key, text in attributes.items() if key.startswith(_PREFIX)}
        metadata = {key.removeprefix(_PREFIX): json.loads(text) for key, text in ours.items()}
    except ValueError as error:
        raise InputError(f"the header is damaged ({error})") from None
    if metadata.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"format version {metadata['format_version']} needs a newer pathtracer")
    return metadata


def _colour_layers(channels: list[str]) -> dict[str, tuple[str, ...]]:
    """The channels that make a picture, by the name of their layer."""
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
    if len(planes) == 1:
        planes = planes * 3
    elif names[1].upper().endswith("RY"):
        luminance = planes[0]
        red = (planes[1] + 1) * planes[0]
        blue = (planes[2] + 1) * planes[0]
        planes = [red, (luminance - weights[0] * red - weights[2] * blue) / weights[1], blue]
    return np.dstack(planes).astype(np.float32, copy=False)
