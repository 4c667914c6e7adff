import os
from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, field_validator, model_validator

from pathtracer.errors import located
from pathtracer.images.arrays import image_array, read_user_picture
from pathtracer.images.atlas import MAX_SIDE, Atlas, Tile
from pathtracer.images.color import full_scale, srgb_to_linear
from pathtracer.images.color_spaces import ColorSpace, color_space
from pathtracer.images.conversion import in_working_space
from pathtracer.images.origins import derived
from pathtracer.images.pixels import Picture
from pathtracer.images.primaries import Primaries, converted
from pathtracer.images.stated_spaces import Stated
from pathtracer.scene.base import MAX_RADIANCE, Description, grey_or_three

Wrap = Literal["repeat", "clamp", "mirror"]
_TO_RGBA = {1: [0, 0, 0], 2: [0, 0, 0, 1], 3: [0, 1, 2], 4: [0, 1, 2, 3]}
UvTransform = tuple[tuple[float, float, float], tuple[float, float, float]]
_Term = Annotated[float, Field(ge=-MAX_RADIANCE, le=MAX_RADIANCE)]
_Terms = Annotated[tuple[_Term, _Term, _Term], BeforeValidator(grey_or_three)]
MAX_UV_SETS = 8
_CURVES = ("auto", "srgb", "linear")  # These say nothing of the primaries.


class BaseTexture(Description):
    """What may stand in place of a parameter's value: a `Texture`, which is an image, or one of the `patterns`."""

    @property
    @abstractmethod
    def images(self) -> list["Texture"]:
        """Lists the images that it reads."""

    @property
    @abstractmethod
    def uv_sets(self) -> int:
        """Gives the count of sets of texture coordinates that a mesh needs for it."""

    @property
    def uses_object_space(self) -> bool:
        return False

    @property
    def has_slopes(self) -> bool:
        """Tells whether it may change gradually, and not only in steps."""
        return True

    @property
    @abstractmethod
    def may_be_positive(self) -> bool:
        """Is false only if no channel is above 0 anywhere."""

    @abstractmethod
    def with_images(self, change: Callable[["Texture", bool], "Texture"], gives_color: bool) -> "BaseTexture":
        """Returns a copy with each image changed. `change` is also told whether that image gives a colour."""

    @abstractmethod
    def values(self, gives_color: bool = False) -> np.ndarray:
        """Returns (n, 3) values that the texture gives, for estimates that are made outside the kernels."""

    @abstractmethod
    def value_range(self) -> tuple[np.floating, np.floating]:
        """Returns bounds on the values that it gives a scalar parameter."""


def _any_texture(value: Any) -> BaseTexture:
    if isinstance(value, dict):
        return Texture(**value)
    if not isinstance(value, BaseTexture):
        raise ValueError(f"should be a texture, such as Texture(image) or Noise(), got {repr(value)[:60]}")
    return value


AnyTexture = Annotated[BaseTexture, PlainValidator(_any_texture)]


class Texture(BaseTexture):
    """An image, from a file or an array, in place of a parameter's value: texel * `scale` + `offset`.

    One channel is grey, two are grey and alpha. A colour parameter takes red, green and blue unless `channel` names
    one; a scalar parameter takes `channel`, red by default. With `color_space="auto"`, integer images are sRGB where
    they give a colour and linear everywhere else; "srgb" and "linear" choose the curve. The name of any other colour
    space, such as "acescg", overrides what the file says, and the image is converted from it at once. `wrap` is one
    mode, or one for u and one for v. `uv_transform` is a 2x3 matrix applied to (u, v, 1) of the mesh's set `uv_set`.

    A file's name may have `<UDIM>` for the number of each tile. The colours of a `premultiplied` image, as EXR's are,
    are divided by alpha where that is the material's opacity. `primaries` are the image's red, green and blue in linear
    Rec. 709, and `encoding` names its space if that has a transfer curve; a material converts the image by them where
    it gives a colour. `tiles` has the number, width and height of each tile of a sparse UDIM set, whose `image` holds
    only their texels. Reading a file sets these four.
    """

    positional = ("image",)

    image: Annotated[np.ndarray, BeforeValidator(image_array)]
    scale: _Terms = (1.0, 1.0, 1.0)
    offset: _Terms = (0.0, 0.0, 0.0)
    channel: Literal["r", "g", "b", "a"] | None = None
    color_space: str = "auto"
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")
    filter: Literal["bilinear", "nearest"] = "bilinear"
    uv_transform: UvTransform = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0))
    uv_set: Annotated[int, Field(ge=0, lt=MAX_UV_SETS)] = 0
    premultiplied: bool = False
    primaries: Primaries | None = None
    encoding: str | None = None
    tiles: tuple[Tile, ...] = ()

    def __init__(self, /, *values: Any, **fields: Any) -> None:
        image = values[0] if values else fields.get("image")
        if isinstance(image, str | os.PathLike):
            with located("image"):
                image = read_user_picture(image)
        if isinstance(image, Picture):
            stated: dict[str, Any] = {"premultiplied": image.premultiplied, "primaries": image.primaries}
            stated["encoding"] = image.encoding
            values, fields = (), stated | fields | {"image": image.pixels}
        super().__init__(*values, **fields)
        if self.color_space not in _CURVES:
            with located("color_space"):
                fields |= self._converted_from(color_space(self.color_space))
            super().__init__(**fields)
        if isinstance(image, Picture) and image.tiles != (1, 1):
            fields |= {"wrap": "clamp", "tiles": image.layout}
            columns, rows = image.tiles
            to_atlas = np.add(self.uv_transform, [[0, 0, 0], [0, 0, rows - 1]]) / [[columns], [rows]]
            super().__init__(**fields | {"uv_transform": to_atlas.tolist()})

    @field_validator("wrap", mode="before")
    @classmethod
    def _both_axes(cls, value: Any) -> Any:
        return (value, value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _fits_its_tiles(self) -> Self:
        for number, width, height in self.tiles:
            if not (1001 <= number <= 1999 and 0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
                raise ValueError(f"tiles: should be from 1001 to 1999, with 1 to {MAX_SIDE} texels a side")
        if self.tiles and self.image.shape[:2] != (1, Atlas(self.tiles).stored_texels):
            raise ValueError("image: does not hold the texels of its tiles")
        if self.tiles and self.wrap != ("clamp", "clamp"):
            raise ValueError("wrap: UDIM tiles can only be clamped")
        return self

    @property
    def size(self) -> tuple[int, int]:
        """Gives the width and height of the image that `uv_transform` maps to."""
        return Atlas(self.tiles).size if self.tiles else (self.image.shape[1], self.image.shape[0])

    @property
    def images(self) -> list["Texture"]:
        return [self]

    @property
    def uv_sets(self) -> int:
        return self.uv_set + 1

    @property
    def may_be_positive(self) -> bool:
        return max(*self.scale, *self.offset) > 0

    def with_images(self, change: Callable[["Texture", bool], "Texture"], gives_color: bool) -> "Texture":
        return change(self, gives_color)

    def indices(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Returns the rows of `values` that hold these texels of an image of that `size`."""
        return Atlas(self.tiles).indices(columns, rows) if self.tiles else rows * self.size[0] + columns

    def is_srgb(self, gives_color: bool) -> bool:
        if self.color_space == "auto":
            return gives_color and self.image.dtype.kind == "u"
        return self.color_space == "srgb"

    def without_primaries(self, gives_color: bool) -> Self:
        """Returns the texture in Rec. 709 if it gives a colour, and with its values unchanged if it gives data."""
        if not self.needs_conversion:
            return self
        is_color = gives_color and self.channel is None
        if is_color and self.encoding and self.color_space == "auto":
            return self.replace(**self._converted_from(Stated(self.primaries, self.encoding).space(False)))
        image = converted(self.image, self.primaries if is_color else None, self.is_srgb(True))
        return self.replace(image=derived(image, self.image), primaries=None, encoding=None)

    @property
    def needs_conversion(self) -> bool:
        return bool(self.primaries or self.encoding)

    def _converted_from(self, space: ColorSpace) -> dict[str, Any]:
        """Returns the fields that change if the image is in that space. One in sRGB is decoded as it is sampled."""
        image, is_srgb = self.image, space.is_srgb
        if space.primaries or space.source or space.power:
            image = in_working_space(image, space, self.premultiplied)
            is_srgb = image.dtype.kind == "u"
        return {
            "image": image,
            "color_space": "srgb" if is_srgb else "linear",
            "primaries": None,
            "encoding": None,
        }

    def rgba(self) -> np.ndarray:
        rgba = np.full((*self.image.shape[:2], 4), full_scale(self.image.dtype), self.image.dtype)
        for target, source in enumerate(_TO_RGBA[self.image.shape[2]]):
            rgba[:, :, target] = self.image[:, :, source]
        return rgba

    def values(self, gives_color: bool = False) -> np.ndarray:
        """Returns a row for each texel. Each column is contiguous, since NumPy sums only those accurately."""
        channels = self.rgba().reshape(-1, 4).T
        picked = channels[:3] if self.channel is None else channels[None, "rgba".index(self.channel)]
        return self._decoded(np.ascontiguousarray(picked), gives_color).T

    def value_range(self) -> tuple[np.floating, np.floating]:
        """Returns the least and the greatest value that it gives a scalar parameter. Only two texels are decoded."""
        sources, channel = _TO_RGBA[self.image.shape[2]], "rgba".index(self.channel or "r")
        if channel < len(sources):
            texels = self.image[:, :, sources[channel]]
            ends = np.array([[texels.min(), texels.max()]])
        else:
            ends = np.ones((1, 1), np.float32)  # An image without alpha is opaque.
        values = self._decoded(ends, False)[0]
        return values.min(), values.max()

    def _decoded(self, picked: np.ndarray, gives_color: bool) -> np.ndarray:
        """Takes and returns a row for each channel. If texels outnumber codes, each code is decoded once."""
        most = full_scale(picked.dtype)
        by_table = picked.dtype.kind == "u" and picked.size > most
        unit = (np.arange(most + 1, dtype=picked.dtype) if by_table else picked) / np.float32(most)
        decoded = srgb_to_linear(unit) if self.is_srgb(gives_color) and self.channel != "a" else unit
        scale, offset = (np.array(each, np.float32).reshape(-1, 1) for each in (self.scale, self.offset))
        return (decoded[picked] if by_table else decoded) * scale + offset
