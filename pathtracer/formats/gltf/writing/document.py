"""Builds a glTF document: its JSON and its one buffer."""

import base64
import hashlib
import json
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.version import __version__

Json = dict[str, Any]

VERTICES, INDICES = 34962, 34963
_COMPONENTS = {"uint16": 5123, "uint32": 5125, "float32": 5126}
_MAX_GLB_BYTES = 2**32 - 1


class Document:
    """Collects the arrays of a glTF file. `share` and `view` store equal elements and equal bytes once."""

    def __init__(self) -> None:
        self.roots: list[int] = []
        self._arrays: dict[str, list[Json]] = {}
        self._indices: dict[tuple[str, str], int] = {}
        self._buffer = bytearray()
        self._offsets: dict[tuple[bytes, int | None], int] = {}

    def append(self, array: str, element: Json) -> int:
        elements = self._arrays.setdefault(array, [])
        elements.append(element)
        return len(elements) - 1

    def share(self, array: str, element: Json) -> int:
        key = array, json.dumps(element)
        if key not in self._indices:
            self._indices[key] = self.append(array, element)
        return self._indices[key]

    def view(self, data: bytes, target: int | None = None, stride: int | None = None) -> int:
        key = hashlib.sha256(data).digest(), target
        if key not in self._offsets:
            self._offsets[key] = len(self._buffer)
            self._buffer += _padded(data, b"\0")
        place = {"buffer": 0, "byteOffset": self._offsets[key], "byteLength": len(data)}
        return self.share("bufferViews", place | present(byteStride=stride, target=target))

    def accessor(self, rows: np.ndarray, bounded: bool = False) -> int:
        """Stores indices if `rows` has one dimension, and otherwise a vertex attribute."""
        data = rows.astype(rows.dtype.newbyteorder("<")).tobytes()
        if rows.ndim == 1:
            form = {"bufferView": self.view(data, INDICES), "type": "SCALAR"}
        else:
            form = {"bufferView": self.view(data, VERTICES, rows[0].nbytes), "type": f"VEC{rows.shape[1]}"}
        bounds = {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()} if bounded else {}
        sizes = {"componentType": _COMPONENTS[rows.dtype.name], "count": len(rows)}
        return self.share("accessors", form | sizes | bounds)

    def as_gltf(self) -> list[bytes]:
        """Returns the pieces of a text file that embeds its buffer, so that it needs no other file."""
        uri = "data:application/octet-stream;base64," + base64.b64encode(self._buffer).decode()
        return [json.dumps(self._root(uri), indent=1, allow_nan=False).encode(), b"\n"]

    def as_glb(self) -> list[bytes]:
        text = _padded(json.dumps(self._root(None), separators=(",", ":"), allow_nan=False).encode(), b" ")
        chunks = {b"JSON": text} | ({b"BIN\0": bytes(self._buffer)} if self._buffer else {})
        length = 12 + sum(8 + len(data) for data in chunks.values())
        if length > _MAX_GLB_BYTES:
            raise InputError(f"would take {length:,} bytes, and a GLB file holds {_MAX_GLB_BYTES:,}")
        parts = [struct.pack("<4sII", b"glTF", 2, length)]
        for kind, data in chunks.items():
            parts += [struct.pack("<I4s", len(data), kind), data]
        return parts

    def _root(self, uri: str | None) -> Json:
        body: Json = {"scene": 0, "scenes": [{"nodes": self.roots}], **self._arrays}
        if "lights" in body:
            body["extensions"] = {"KHR_lights_punctual": {"lights": body.pop("lights")}}
        if self._buffer:
            body["buffers"] = [present(byteLength=len(self._buffer), uri=uri)]
        asset = {"version": "2.0", "generator": f"pathtracer {__version__}"}
        return present(asset=asset, extensionsUsed=sorted(set(_extension_names(body)))) | body


def present(**fields: Any) -> Json:
    """Drops the fields that are None or empty, which glTF wants left out."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _padded(data: bytes, filler: bytes) -> bytes:
    return data + filler * (-len(data) % 4)


def _extension_names(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value.get("extensions", ())
        value = list(value.values())
    if isinstance(value, list):
        for part in value:
            yield from _extension_names(part)
