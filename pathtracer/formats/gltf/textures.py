"""Reads a material's references to textures: the image, the sampler and KHR_texture_transform."""

import math
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.gltf.container import Container, element
from pathtracer.formats.gltf.material_schema import TextureTransform, TextureUse
from pathtracer.images.pixels import KTX2
from pathtracer.scene.texture import Texture

WRAPS = {10497: "repeat", 33071: "clamp", 33648: "mirror"}
NEAREST, LINEAR = 9728, 9729


def read_texture(container: Container, use: TextureUse) -> Texture | None:
    """Returns None if the texture has no image, or has one only through an unsupported extension."""
    with element(container.document.textures, "textures", use.index) as texture:
        webp = texture.extensions.webp if texture.extensions else None
        source = webp.source if webp and webp.source is not None else texture.source
        if source is None and texture.extensions and texture.extensions.basis:
            raise InputError(KTX2)
        if source is None:
            omissions.add("a texture with no image is left out", f"textures[{use.index}]")
            return None
        sampling = _sampling(container, texture.sampler)
        transform = (use.extensions.transform if use.extensions else None) or TextureTransform()
        uv_set = use.tex_coord if transform.tex_coord is None else transform.tex_coord
        return Texture(container.image(source), uv_transform=_matrix(transform), uv_set=uv_set, **sampling)


def driven(
    container: Container, factor: Any, use: TextureUse | None, channel: str | None = None, start: float = 0
) -> Any:
    """Returns a parameter that is `start` where the texture is 0, and `factor` where it is 1 or absent."""
    span = np.subtract(factor, start)
    texture = read_texture(container, use) if use and span.any() else None
    if texture is None or (channel == "a" and texture.image.shape[2] in (1, 3)):
        return factor
    return texture.replace(scale=span.tolist(), offset=start, channel=channel)


def _sampling(container: Container, index: int | None) -> dict[str, Any]:
    if index is None:
        return {}
    with element(container.document.samplers, "samplers", index) as sampler:
        wrap = WRAPS[sampler.wrap_s], WRAPS[sampler.wrap_t]
        return {"wrap": wrap, "filter": "nearest" if sampler.mag_filter == NEAREST else "bilinear"}


def _matrix(transform: TextureTransform) -> tuple[tuple[float, float, float], ...]:
    """Scales, rotates and then offsets. The rotation is counter-clockwise as the image is seen, with v downward.

    That is the sense of the extension's text and worked example; its GLSL listing has the opposite one.
    """
    cos = math.cos(transform.rotation)
    sin = math.sin(transform.rotation)
    (scale_u, scale_v), (offset_u, offset_v) = transform.scale, transform.offset
    return (cos * scale_u, sin * scale_v, offset_u), (-sin * scale_u, cos * scale_v, offset_v)
