"""Opens a glTF or GLB file, and gives its validated JSON and the bytes and images that the JSON points to."""

import base64
import binascii
import copy
import json
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import unquote, unquote_to_bytes

import numpy as np
from pydantic import ValidationError

from pathtracer.errors import InputError, located
from pathtracer.formats import omissions
from pathtracer.formats.gltf import schema
from pathtracer.formats.gltf.records import Extensions, Findings
from pathtracer.formats.paths import find_file
from pathtracer.formats.reading import Images, read_bytes, utf8_text
from pathtracer.images.pixels import KTX2, decode_picture
from pathtracer.scene.base import explain

# Quantization has no object of its own in the JSON, and XMP is metadata with no effect on the picture.
SUPPORTED_EXTENSIONS = {
    *("KHR_mesh_quantization", "KHR_xmp", "KHR_xmp_json_ld"),
    *(field.alias for record in Extensions.__subclasses__() for field in record.model_fields.values()),
} - {"KHR_texture_basisu"}  # The schema has this one only so that it can be refused.
LEADS_NOWHERE = "an animation's pointer leads to nothing, and is ignored"
_MAX_EXPANSION = 1024  # A byte of meshopt data cannot expand to more bytes than this.
_Item = TypeVar("_Item")


@contextmanager
def element(items: Sequence[_Item], array_name: str, index: int) -> Iterator[_Item]:
    """Gives one element of a JSON array. Errors that are raised while it is in use carry its path."""
    with located(f"{array_name}[{index}]"):
        if index >= len(items):
            raise InputError(f"does not exist; the file has {len(items)}")
        yield items[index]


class Container:
    """Reads each buffer and each image once, when it is first used."""

    def __init__(self, path: Path) -> None:
        data = read_bytes(path)
        text, self._binary_chunk = _glb_chunks(data) if data.startswith(b"glTF") else (data, None)
        self._text = utf8_text(text)
        self.document = _document(self._text)
        self._folder: Path | None = path.parent
        self._buffers: dict[int, memoryview] = {}
        self._images: dict[int, np.ndarray] = {}
        self._image_files = Images(as_viewed=False)
        self._unpacked: dict[int, memoryview] = {}

    def detached(self) -> Self:
        """Returns a copy that can be pickled. It has every readable buffer and no images, and reads no more files."""
        for index in range(len(self.document.buffers)):
            with suppress(InputError):
                self._buffer(index)
        other = copy.copy(self)
        other._folder, other._binary_chunk = None, None
        other._images, other._image_files, other._unpacked = {}, Images(), {}
        other._buffers = dict(self._buffers)
        return other

    def __getstate__(self) -> dict[str, Any]:
        buffers = {index: np.frombuffer(data, np.uint8) for index, data in self._buffers.items()}
        return vars(self) | {"_buffers": buffers, "_unpacked": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _buffers={index: data.data for index, data in state["_buffers"].items()})

    def view(self, index: int) -> memoryview:
        with element(self.document.buffer_views, "bufferViews", index) as view:
            packed = view.extensions.meshopt or view.extensions.khronos_meshopt
            if packed and index not in self._unpacked:
                self._unpacked[index] = _decompressed(self._stored(packed), packed)
            return self._unpacked[index] if packed else self._stored(view)

    def _stored(self, view: schema.BufferView | schema.Meshopt) -> memoryview:
        buffer = self._buffer(view.buffer)
        end = view.byte_offset + view.byte_length
        if end > len(buffer):
            raise InputError(f"ends at byte {end} of a buffer of {len(buffer)} bytes")
        return buffer[view.byte_offset : end]

    def revise(self, values: dict[str, Any]) -> None:
        """Sets each value at its JSON pointer. The property may be at its default, but its parent must exist."""
        tree = json.loads(self._text)
        for pointer, value in values.items():
            *parents, name = (
                key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:] or [""]
            )
            try:
                parent = tree
                for key in parents:
                    parent = parent[int(key)] if isinstance(parent, list) else parent[key]
                parent[int(name) if isinstance(parent, list) else name] = value
            except (LookupError, TypeError, ValueError):
                omissions.add(LEADS_NOWHERE, pointer)
        with omissions.collecting():  # Those of the document were recorded when it was first read.
            self.document = _document(json.dumps(tree))

    def image(self, index: int) -> np.ndarray:
        if index not in self._images:
            with element(self.document.images, "images", index) as image:
                self._images[index] = self._pixels(image)
        return self._images[index]

    def _pixels(self, image: schema.Image) -> np.ndarray:
        if image.buffer_view is not None:
            return self._decoded(self.view(image.buffer_view), image.name)
        if image.uri is None:
            raise InputError("has neither a uri nor a bufferView")
        source = self._resolve(image.uri)
        if isinstance(source, Path):  # The specification says to ignore an image's own colour space.
            return self._image_files.read(source, is_color=False)
        return self._decoded(source, image.name)

    def _decoded(self, data: bytes | memoryview, name: str) -> np.ndarray:
        return self._image_files.finite(decode_picture(data), name).pixels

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
        name = unquote(uri, errors="surrogateescape")
        if re.match(r"[A-Za-z][A-Za-z0-9+.-]*:|[/\\]{2}", name):
            raise InputError(f"the uri '{uri[:80]}' is not a relative path; only local files are read")
        if self._folder is None:
            raise InputError(f"'{name}' could not be read with the file")
        return find_file(self._folder, name)


def _decompressed(data: memoryview, packed: schema.Meshopt) -> memoryview:
    import meshopt

    if packed.count * packed.byte_stride > _MAX_EXPANSION * len(data):
        raise InputError(f"{len(data)} bytes of meshopt data cannot hold {packed.count} elements")
    try:
        rows = meshopt.decode_gltf_buffer(
            bytes(data), packed.count, packed.byte_stride, packed.mode, packed.filter
        )
    except (ValueError, RuntimeError) as error:
        raise InputError(f"the meshopt data cannot be decoded ({error})") from None
    return rows.reshape(-1).view(np.uint8).data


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
    """Returns the JSON chunk, and the binary chunk if there is one."""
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
        if kind != b"JSON":  # The binary chunk is the second, and later ones are ignored.
            break
    if b"JSON" not in chunks:
        raise InputError("the GLB file does not start with a JSON chunk")
    return bytes(chunks[b"JSON"]), chunks.get(b"BIN\0")


def _document(text: str) -> schema.Document:
    findings = Findings()
    try:
        _check_readable(schema.Header.model_validate_json(text))
        document = schema.Document.model_validate_json(text, context=findings)
    except ValidationError as error:
        raise InputError(explain(error, schema.Document)) from None
    for name in sorted({*document.extensions_used, *findings.unknown_extensions} - SUPPORTED_EXTENSIONS):
        omissions.add(f"the extension {name} is not supported and is ignored")
    for name in findings.clamped:
        omissions.repaired(1, "factors are just outside their range, and are clamped", name)
    return document


def _check_readable(header: schema.Header) -> None:
    if not header.asset.version.startswith("2."):
        raise InputError(f"asset.version: is glTF {header.asset.version}; only 2.0 is read")
    if header.asset.min_version != "2.0":
        raise InputError(f"asset.minVersion: needs glTF {header.asset.min_version}; only 2.0 is read")
    if "KHR_texture_basisu" in header.extensions_required:
        raise InputError(f"extensionsRequired: needs KHR_texture_basisu, but {KTX2}")
    if missing := sorted(set(header.extensions_required) - SUPPORTED_EXTENSIONS):
        raise InputError(f"extensionsRequired: needs {', '.join(missing)}, which is not supported")
