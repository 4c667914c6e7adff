"""A glTF or GLB file: its validated JSON, and the bytes and images that the JSON points to."""

import base64
import binascii
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, unquote_to_bytes

import numpy as np
from pydantic import ValidationError

from pathtracer.errors import InputError, located
from pathtracer.formats.gltf import schema
from pathtracer.formats.reading import Images, Omissions, find_file, read_bytes, utf8_text
from pathtracer.scene.base import explain
from pathtracer.scene.pixels import decode_pixels

SUPPORTED_EXTENSIONS = {
    "EXT_mesh_gpu_instancing",
    "EXT_texture_webp",
    "KHR_draco_mesh_compression",
    "KHR_lights_punctual",
    "KHR_materials_anisotropy",
    "KHR_materials_clearcoat",
    "KHR_materials_emissive_strength",
    "KHR_materials_ior",
    "KHR_materials_iridescence",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_sheen",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_unlit",
    "KHR_materials_variants",
    "KHR_materials_volume",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
    "KHR_xmp",  # this and the next are metadata, with no effect on the picture
    "KHR_xmp_json_ld",
}
_Item = TypeVar("_Item")


@contextmanager
def element(items: Sequence[_Item], array_name: str, index: int) -> Iterator[_Item]:
    """One element of a JSON array. Errors raised while it is in use carry its path."""
    with located(f"{array_name}[{index}]"):
        if index >= len(items):
            raise InputError(f"does not exist; the file has {len(items)}")
        yield items[index]


class Container:
    """Buffers and images are read when first used, and once."""

    def __init__(self, path: Path) -> None:
        data = read_bytes(path)
        text, self._binary_chunk = _glb_chunks(data) if data.startswith(b"glTF") else (data, None)
        self.omissions = Omissions()
        self.document = _document(utf8_text(text), self.omissions)
        self._folder = path.parent
        self._buffers: dict[int, memoryview] = {}
        self._images: dict[int, np.ndarray] = {}
        self._image_files = Images()

    def view(self, index: int) -> memoryview:
        with element(self.document.buffer_views, "bufferViews", index) as view:
            buffer = self._buffer(view.buffer)
            end = view.byte_offset + view.byte_length
            if end > len(buffer):
                raise InputError(f"ends at byte {end} of a buffer of {len(buffer)} bytes")
            return buffer[view.byte_offset : end]

    def image(self, index: int) -> np.ndarray:
        if index not in self._images:
            with element(self.document.images, "images", index) as image:
                self._images[index] = self._pixels(image)
        return self._images[index]

    def _pixels(self, image: schema.Image) -> np.ndarray:
        if image.buffer_view is not None:
            return decode_pixels(self.view(image.buffer_view))
        if image.uri is None:
            raise InputError("has neither a uri nor a bufferView")
        source = self._resolve(image.uri)
        return self._image_files.read(source) if isinstance(source, Path) else decode_pixels(source)

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            with element(self.document.buffers, "buffers", index) as buffer:
                self._buffers[index] = self._buffer_bytes(buffer, index)
        return self._buffers[index]

    def _buffer_bytes(self, buffer: schema.Buffer, index: int) -> memoryview:
        if buffer.uri is None:
            if index or self._binary_chunk is None:
                raise InputError("has no uri, and is not the binary chunk of a GLB file")
            return _first_bytes(self._binary_chunk, buffer.byte_length)
        source = self._resolve(buffer.uri)
        if not isinstance(source, Path):
            return _first_bytes(source, buffer.byte_length)
        with located(source):
            return _first_bytes(read_bytes(source), buffer.byte_length)

    def _resolve(self, uri: str) -> bytes | Path:
        if uri[:5].lower() == "data:":
            return _data_uri(uri)
        name = unquote(uri)
        if re.match(r"[A-Za-z][A-Za-z0-9+.-]*:|[/\\]{2}", name):
            raise InputError(f"the uri '{uri[:80]}' is not a relative path; only local files are read")
        return find_file(self._folder, name)


def _first_bytes(data: bytes | memoryview, length: int) -> memoryview:
    if len(data) < length:
        raise InputError(f"is cut off: it has {len(data)} of {length} bytes")
    return memoryview(data)[:length]


def _data_uri(uri: str) -> bytes:
    kind, _, payload = uri.partition(",")
    content = unquote_to_bytes(payload)
    try:
        return base64.b64decode(content) if kind.lower().endswith(";base64") else content
    except binascii.Error as error:
        raise InputError(f"the data uri is not valid base64 ({error})") from None


def _glb_chunks(data: bytes) -> tuple[bytes, memoryview | None]:
    """The JSON chunk and the binary chunk."""
    version, length = struct.unpack_from("<II", _first_bytes(data, 12), 4)
    if version != 2:
        raise InputError(f"is GLB version {version}; only version 2 is read")
    rest = _first_bytes(data, length)[12:]
    chunks: dict[bytes, memoryview] = {}
    while len(rest):
        with located(f"GLB chunk {len(chunks)}"):
            size, kind = struct.unpack("<I4s", _first_bytes(rest, 8))
            chunks[kind] = _first_bytes(rest[8:], size)
            rest = rest[8 + size :]
        if kind != b"JSON":  # the binary chunk is the second, if there is one
            break
    if b"JSON" not in chunks:
        raise InputError("the GLB file does not start with a JSON chunk")
    return bytes(chunks[b"JSON"]), chunks.get(b"BIN\0")


def _document(text: str, omissions: Omissions) -> schema.Document:
    undeclared: set[str] = set()
    try:
        _check_readable(schema.Header.model_validate_json(text))
        document = schema.Document.model_validate_json(text, context=undeclared)
    except ValidationError as error:
        raise InputError(explain(error, schema.Document)) from None
    for name in sorted({*document.extensions_used, *undeclared} - SUPPORTED_EXTENSIONS):
        omissions.add(f"the extension {name} is not supported and is ignored")
    return document


def _check_readable(header: schema.Header) -> None:
    if not header.asset.version.startswith("2."):
        raise InputError(f"asset.version: is glTF {header.asset.version}; only 2.0 is read")
    if header.asset.min_version != "2.0":
        raise InputError(f"asset.minVersion: needs glTF {header.asset.min_version}; only 2.0 is read")
    if missing := sorted(set(header.extensions_required) - SUPPORTED_EXTENSIONS):
        raise InputError(f"extensionsRequired: needs {', '.join(missing)}, which is not supported")
