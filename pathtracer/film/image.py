"""Defines the image that a render gives, and writes it to files."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.film.accuracy import unsure_pixels
from pathtracer.film.cryptomatte import crypto_attributes
from pathtracer.film.exr_space import HEADER_KEY, Conversion, ExrSpace, exr_space, to_file
from pathtracer.film.picture import picture_of
from pathtracer.film.smoothing import smoothed
from pathtracer.film.tonemap import Exposure, tonemap_or_view
from pathtracer.formats.exr import write_exr
from pathtracer.formats.jpeg import jpeg_bytes
from pathtracer.formats.png import png_bytes
from pathtracer.formats.webp import webp_bytes
from pathtracer.images.color_spaces import ColorSpace
from pathtracer.options.aovs import (
    ALPHA,
    AOV_CHANNELS,
    COLOR,
    DENOISED,
    DENOISED_AOVS,
    STDERR_CHANNELS,
    TRANSMITTANCE,
)
from pathtracer.util.atomic import check_not_inputs, check_writable, replacing

FORMAT_VERSION = 1
HEADER_PREFIX = "pathtracer."  # The names of our attributes and labels in a file start with this.
_ENCODERS = {".png": png_bytes, ".webp": webp_bytes, ".jpg": jpeg_bytes, ".jpeg": jpeg_bytes}


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """An image has linear, premultiplied `rgb` (height, width, 3) and `alpha` (height, width), with row 0 at the top.

    `stderr` is the standard error of `rgb`, or None for an image that was not path-traced. `stderr_of` has those of
    "alpha", "shadow_catcher" and the light layers, by name, where they vary. `inputs` are the files that
    the scene read, which `save` refuses to replace.

    The arrays are always in Rec. 709. A render with a `color_space` has a `conversion`, by which it is saved in that
    space. An image that was converted as it was read says what it was `stored_in`.
    """

    rgb: np.ndarray
    alpha: np.ndarray
    stderr: np.ndarray | None = None
    aovs: dict[str, np.ndarray] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    inputs: tuple[Path, ...] = ()
    stderr_of: dict[str, np.ndarray] = field(default_factory=dict)
    conversion: Conversion | None = None
    stored_in: ColorSpace | None = None

    @property
    def unsure(self) -> np.ndarray | None:
        """This mask is true where `stderr` is unknown, or is so far below its neighbours' that it may be too low."""
        return None if self.stderr is None else unsure_pixels(self.stderr)

    def filtered(self, name: str, radius: int = 2) -> "Image":
        """Return a copy smoothed by `box`, `gaussian`, `bilateral` or `joint-bilateral`, and labelled as denoised."""
        rgba = smoothed(np.dstack([self.rgb, self.alpha]), name, radius, self.aovs)
        aovs = {
            key: values for key, values in self.aovs.items() if key not in (*DENOISED_AOVS, TRANSMITTANCE)
        }
        errors = {key: values for key, values in self.stderr_of.items() if key != ALPHA}
        metadata = self.metadata | {DENOISED: True}
        return Image(rgba[..., :3], rgba[..., 3], None, aovs, metadata, self.inputs, errors, self.conversion)

    def __repr__(self) -> str:
        return f"<Image {self.rgb.shape[1]}x{self.rgb.shape[0]}, aovs={list(self.aovs)}>"

    def _repr_png_(self) -> bytes:
        return png_bytes(*picture(self, 0, "none", 0))

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        exposure: Exposure = 0,
        tonemap: str = "none",
        bloom: float = 0,
        view: str | None = None,
        color_space: str | ExrSpace | None = None,
    ) -> None:
        """Write everything to an `.exr`, or a picture to a `.png`, `.jpg` or `.webp`.

        Only a picture is exposed, bloomed and tone-mapped; `exposure` is in stops, or "auto". An OpenColorIO `view`,
        such as "aces", takes the place of the tone map. It shows the layer `denoised` if there is one, and is then
        labelled so. An EXR is in the linear `color_space`, such as "acescg": by default the render's, or Rec. 709.
        """
        path = check_output(path)
        check_not_inputs([path], self.inputs)
        with located(path):
            if path.suffix.lower() == ".exr":
                image = to_be_saved_in(self, exr_space(color_space))
                write_exr(path, exr_channels(image), exr_attributes(image))
            elif color_space is not None:
                raise InputError("color_space: is for an EXR; a picture is sRGB, and takes a view")
            else:
                encode = _ENCODERS[path.suffix.lower()]
                with replacing(path) as temporary:
                    temporary.write_bytes(
                        encode(*picture(self, exposure, tonemap_or_view(tonemap, view), bloom))
                    )


def to_be_saved_in(image: Image, space: ExrSpace | None) -> Image:
    if space is None or (image.conversion and image.conversion.space == space):
        return image
    return replace(image, conversion=Conversion(space, {}))


def layers_of(image: Image) -> dict[str, np.ndarray]:
    """Returns the colour, the alpha and the AOVs by their names."""
    return image.aovs | {COLOR: image.rgb, ALPHA: image.alpha}


def errors_of(image: Image) -> dict[str, np.ndarray]:
    """Returns all the standard errors that an image has, by the names of their layers."""
    return ({} if image.stderr is None else {COLOR: image.stderr}) | image.stderr_of


def exr_channels(image: Image) -> dict[str, np.ndarray]:
    layers = [(tuple("RGB"), image.rgb), (("A",), image.alpha)]
    layers += [(STDERR_CHANNELS[name], values) for name, values in errors_of(image).items()]
    layers += [(AOV_CHANNELS.get(name, (name,)), values) for name, values in image.aovs.items()]
    channels = {
        name: np.atleast_3d(values)[:, :, index]
        for names, values in layers
        for index, name in enumerate(names)
    }
    return to_file(channels, image.conversion) if image.conversion else channels


def exr_attributes(image: Image) -> dict[str, Any]:
    entries = image.metadata | {"format_version": FORMAT_VERSION}
    standard: dict[str, Any] = crypto_attributes(image.metadata)
    if image.conversion:
        entries[HEADER_KEY] = image.conversion.space._asdict()
        standard |= image.conversion.space.attributes
    return {HEADER_PREFIX + key: json.dumps(value) for key, value in entries.items()} | standard


def picture(image: Image, exposure: Exposure, tonemap: str, bloom: float) -> tuple[np.ndarray, list[str]]:
    """Returns the 8-bit pixels that show an image, and the labels that a file of them should have."""
    pixels = picture_of(image.rgb, image.alpha, image.aovs, exposure, tonemap, bloom)
    is_denoised = DENOISED in image.aovs or image.metadata.get(DENOISED)
    return pixels, [HEADER_PREFIX + DENOISED] if is_denoised else []


def check_output(path: str | os.PathLike[str]) -> Path:
    """Returns the path, or refuses it if no image could be saved there."""
    path = Path(path)
    with located(path):
        if path.suffix.lower() not in (".exr", *_ENCODERS):
            raise InputError("the output should end in .exr, .png, .jpg or .webp")
        check_writable(path)
    return path
