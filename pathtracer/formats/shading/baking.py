"""Computes an expression at each texel of the images that it reads, where one image has to stand for it."""

from typing import Any

import numpy as np

from pathtracer.formats.shading.expressions import (
    Result,
    Scalar,
    Term,
    Texel,
    UnevaluableError,
    Vector,
    leaves,
)
from pathtracer.scene.operations import applied
from pathtracer.scene.texture import Texture

_BAND = 2**15  # So many texels are computed at a time, which keeps the intermediate results small.


def baked(values: Vector) -> Texture:
    """Returns an image with a channel for each value, as large as the largest that they read. Borders are left out."""
    texels = [term for term in leaves(values) if isinstance(term, Texel) and not term.lookup.projection]
    textures = [texel.lookup.texture for texel in texels]
    places = {(item.uv_set, item.uv_transform, item.wrap, item.tiles) for item in textures}
    if len(texels) != len(leaves(values)) or len(places) != 1 or textures[0].tiles:
        raise UnevaluableError("it is not made only of images that lie alike")
    height, width = np.max([texture.image.shape[:2] for texture in textures], axis=0)
    channels = {texel: _channel(texel, height, width).ravel() for texel in texels}
    image = np.empty((height * width, len(values)), np.float32)
    for start in range(0, len(image), _BAND):
        band = slice(start, start + _BAND)
        known: dict[Term, Any] = {texel: channel[band] for texel, channel in channels.items()}
        for index, value in enumerate(values):
            image[band, index] = _computed(value, known)
    placed = {name: getattr(textures[0], name) for name in ("uv_set", "uv_transform", "wrap", "filter")}
    return Texture(image.reshape(height, width, -1), color_space="linear", **placed)


def _channel(texel: Texel, height: int, width: int) -> np.ndarray:
    """Decodes one channel of an image, and enlarges it to that size."""
    texture = texel.lookup.texture.replace(channel="rgba"[texel.channel])
    values = texture.values()[:, 0].reshape(texture.image.shape[:2])
    if values.shape == (height, width):
        return values
    from scipy.ndimage import zoom

    factors = np.divide((height, width), values.shape)
    mode = "grid-wrap" if texture.wrap == ("repeat", "repeat") else "nearest"
    return zoom(values, factors, order=int(texture.filter == "bilinear"), mode=mode, grid_mode=True)


def _computed(value: Scalar, known: dict[Term, Any]) -> Any:
    total: Any = np.float32(value.constant)
    for term, factor in value.terms.items():
        if term not in known:
            assert isinstance(term, Result)
            known[term] = applied(term.operation, _computed(term.first, known), _computed(term.second, known))
        total = total + factor * known[term]
    return total
