"""The ways in which an engine may decode a texture from sRGB. Each image is packed ready for all of them."""

from typing import Any

import numpy as np

from pathtracer.compute.types import SceneRef, SpreadRef, TextureRef, ti, vec2, vec4
from pathtracer.packed.layout import IMAGE
from pathtracer.packed.pack_textures import TexturePacker
from pathtracer.packed.texels import from_srgb
from pathtracer.packed.texture import lookup, plan_probes
from pathtracer.scene.texture import Texture

# The packer's `srgb` chooses between the first two. AFTER_ROUNDING is AFTER_FILTER with mipmaps that round up, and
# PLAIN_GAMMA is AFTER_FILTER with a power of 2.2 for sRGB's curve. UNDONE is BEFORE_FILTER, and then the inverse power.
UNDECODED, BEFORE_FILTER, AFTER_FILTER, AFTER_ROUNDING, PLAIN_GAMMA, UNDONE = _DECODINGS = range(6)
_DECODED_TEXELS = [BEFORE_FILTER, UNDONE]
# The mean of four 8-bit codes is too high by this, if it is taken as two means of two that round up.
_ROUNDING = 0.5 / 255


def _table_layout(last_level: int) -> np.dtype:
    """A texture's `mipmaps` points at the `levels` of such a table, so its decoding is in the word before them."""
    return np.dtype([("decoding", "i4"), ("levels", IMAGE, (last_level + 1,))])


class DecodingPacker(TexturePacker):
    """Gives each image a table of mipmaps for each decoding. Those of _DECODED_TEXELS hold decoded means."""

    def _add_mipmaps(self, texture: Texture, srgb: bool) -> tuple[int, int]:
        levels = self._add_levels(texture, srgb=False)
        tables = np.zeros(len(_DECODINGS), _table_layout(len(levels) - 1))
        tables["decoding"], tables["levels"] = _DECODINGS, levels
        tables["levels"][_DECODED_TEXELS] = self._add_levels(texture, srgb=True)
        return self._heap.add(tables) + srgb * tables.itemsize // 4 + 1, len(levels) - 1


def decoding_of(heap: np.ndarray, texture: Any) -> int:
    return int(heap[texture["mipmaps"] - 1])


def set_decoding(heap: np.ndarray, texture: Any, decoding: int) -> None:
    table_words = _table_layout(texture["last_level"]).itemsize // 4
    texture["mipmaps"] += (decoding - decoding_of(heap, texture)) * table_words
    texture["srgb"] = decoding in _DECODED_TEXELS


@ti.func
def decoded_lookup(scene: SceneRef, texture: TextureRef, uv: vec2, spread: SpreadRef) -> vec4:
    value = lookup(scene, texture, uv, spread)
    decoding = scene.heap[texture.mipmaps - 1]
    if decoding == AFTER_FILTER:
        value.rgb = from_srgb(value.rgb)
    elif decoding == AFTER_ROUNDING:
        value.rgb = from_srgb(value.rgb + _ROUNDING * plan_probes(texture, spread).level)
    elif decoding >= PLAIN_GAMMA:
        value.rgb = abs(value.rgb) ** ti.select(decoding == UNDONE, 1 / 2.2, 2.2)
    return value
