"""Writes parameters as glTF's factor times texture, with images, samplers and KHR_texture_transform."""

import math
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import OpenImageIO

from pathtracer.formats import omissions
from pathtracer.formats.gltf.textures import LINEAR, NEAREST, WRAPS
from pathtracer.formats.gltf.writing.document import Document, Json, present
from pathtracer.formats.gltf.writing.texels import Slot, encoded, resampled, texels_for, values_for
from pathtracer.scene.texture import Texture

_WRAP_CODES = {name: code for code, name in WRAPS.items()}
_TRILINEAR = 9987
_Driven = list[tuple[Texture, Slot]]


class _Image(NamedTuple):
    number: int
    factors: dict[Slot, list[float]]
    changes: list[str]


class Textures:
    """Packs and encodes each image once, however many materials use it."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._images: dict[tuple, _Image] = {}

    def pack(self, inputs: list[tuple[Any, Slot]]) -> tuple[list[float], Json | None]:
        """Takes parameters that share one image. Returns their factors in a row, and the image's reference, if any."""
        driven = [(value, slot) for value, slot in inputs if isinstance(value, Texture)]
        image = self._image(driven) if driven else _Image(0, {}, [])
        factors: list[float] = []
        for value, slot in inputs:
            factors += image.factors.get(slot) or np.broadcast_to(value, len(slot.channels)).tolist()
        for change in image.changes:
            omissions.add(change)
        return factors, self._reference(image.number, driven[0][0]) if driven else None

    def _image(self, driven: _Driven) -> _Image:
        key = tuple(
            (id(t.image), t.scale, t.offset, t.channel, t.color_space, _mapping(t), s) for t, s in driven
        )
        if key not in self._images:
            pixels, factors, changes = _composed(driven)
            view = self._document.view(_png(pixels))
            number = self._document.share("images", {"bufferView": view, "mimeType": "image/png"})
            self._images[key] = _Image(number, factors, changes)
        return self._images[key]

    def _reference(self, image: int, texture: Texture) -> Json:
        nearest = texture.filter == "nearest"
        sampler = {
            "magFilter": NEAREST if nearest else LINEAR,
            "minFilter": NEAREST if nearest else _TRILINEAR,
            "wrapS": _WRAP_CODES[texture.wrap[0]],
            "wrapT": _WRAP_CODES[texture.wrap[1]],
        }
        fields = {"source": image, "sampler": self._document.share("samplers", sampler)}
        extensions = present(KHR_texture_transform=self._transform(np.array(texture.uv_transform)))
        index = self._document.share("textures", fields)
        return present(index=index, texCoord=texture.uv_set or None, extensions=extensions)

    def _transform(self, matrix: np.ndarray) -> Json:
        if np.array_equal(matrix, np.eye(2, 3)):
            return {}
        along_u, along_v, offset = matrix.T
        angle = math.atan2(-along_u[1], along_u[0]) if along_u.any() else math.atan2(*along_v)
        cos = math.cos(angle)
        sin = math.sin(angle)
        unturned = np.array([[cos, -sin], [sin, cos]]) @ matrix[:, :2]
        if abs(unturned[0, 1]) > 1e-6 * np.abs(unturned).max():
            omissions.add("the shear of a texture's uv_transform is left out")
        return {"offset": offset.tolist(), "rotation": angle + 0.0, "scale": np.diag(unturned).tolist()}


def _mapping(texture: Texture) -> tuple:
    return texture.image.shape[:2], texture.uv_transform, texture.wrap, texture.filter, texture.uv_set


def _composed(driven: _Driven) -> tuple[np.ndarray, dict[Slot, list[float]], list[str]]:
    """Returns one image that is laid out as the first texture is, each slot's factor, and what had to change."""
    first = driven[0][0]
    height, width = np.max([texture.image.shape[:2] for texture, _ in driven], axis=0).tolist()
    parts = {}
    changes = []
    for texture, slot in driven:
        if _mapping(texture) == ((height, width), *_mapping(first)[1:]):
            parts[slot] = texels_for(texture, slot)
        else:
            parts[slot] = encoded(resampled(values_for(texture, slot), texture, first, (height, width)), slot)
            changes.append(
                "textures that must share an image differ in size or mapping; they are resampled to one size, "
                "and mapped and repeated as the base colour or the roughness is"
            )
    depth = np.result_type(*(part.codes for part in parts.values()))
    white = np.iinfo(depth).max
    pixels = np.full((height, width, 4 if any(3 in slot.channels for slot in parts) else 3), white, depth)
    for slot, part in parts.items():
        pixels[:, :, slot.channels] = part.codes.astype(depth) * (white // np.iinfo(part.codes.dtype).max)
        if part.change:
            changes.append(f"a texture that glTF cannot hold as it is was {part.change}")
    return pixels, {slot: part.factor.tolist() for slot, part in parts.items()}, changes


def _png(pixels: np.ndarray) -> bytes:
    header = OpenImageIO.ImageSpec(pixels.shape[1], pixels.shape[0], pixels.shape[2], pixels.dtype.name)
    header["oiio:UnassociatedAlpha"] = 1
    with tempfile.TemporaryDirectory() as folder:  # OpenImageIO's Python binding writes only files.
        path = Path(folder, "image.png")
        output = OpenImageIO.ImageOutput.create("png")
        if not (output.open(str(path), header) and output.write_image(pixels) and output.close()):
            raise OSError(f"a texture could not be encoded ({output.geterror()})")
        return path.read_bytes()
