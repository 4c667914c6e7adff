"""Evaluates the nodes that read an image."""

from dataclasses import replace
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.shading.evaluation import Call, Evaluate
from pathtracer.formats.shading.expressions import (
    Coordinate,
    Lookup,
    Scalar,
    Texel,
    UnevaluableError,
    Vector,
    as_scalar,
    as_vector,
    constant_of,
    each,
    resized,
)
from pathtracer.formats.shading.geometry_nodes import affine_map
from pathtracer.formats.shading.graph import COLOR_TYPES, Value
from pathtracer.images.color import full_scale
from pathtracer.images.origins import made_once
from pathtracer.images.pixels import Picture
from pathtracer.scene.patterns import Triplanar
from pathtracer.scene.texture import Texture

# The modes that are not listed give a constant outside the image.
_WRAPS = {"periodic": "repeat", "repeat": "repeat", "clamp": "clamp", "mirror": "mirror"}
_BORDERS = ("constant", "black", "useMetadata")
_CORNERS = np.array([(0, 0, 1, 1), (0, 1, 0, 1), (1, 1, 1, 1)])
_ROUNDING = 1e-4


def is_within_unit(coordinates: np.ndarray) -> bool:
    return bool(coordinates.min() >= -_ROUNDING and coordinates.max() <= 1 + _ROUNDING)


def _picture(call: Call, name: str = "file") -> tuple[Picture | None, str]:
    """Returns the node's image, or None if its fallback applies, and the colour space that is stated for it."""
    if not isinstance(file := call.value(name), Value):
        return None, ""
    try:
        return call.surroundings.picture(file.data), file.color_space
    except InputError as error:
        omissions.add(f"an image cannot be read, so its node's fallback is used: {error}")
        return None, ""


def _texels(
    call: Call, picture: Picture, space: str, point: Vector, modes: list[str], border: Vector, **fields: Any
) -> Vector:
    """Returns red, green, blue and alpha. With the `space` "auto", an image of integers is sRGB."""
    s, t = resized(point, 2)
    uv_set, matrix = affine_map((s, 1 - t))
    if uv_set is None:
        raise UnevaluableError("it is placed by position, and not by texture coordinates")
    if unknown := set(modes) - {*_WRAPS, *_BORDERS}:
        raise UnevaluableError(f"there is no wrap mode '{min(unknown)}'")
    matrix = matrix[:, [0, 1, 3]]
    texture = Texture(
        picture,
        color_space=space,
        wrap=[_WRAPS.get(mode, "clamp") for mode in modes],
        uv_transform=matrix.tolist(),
        uv_set=uv_set,
        **fields,
    ).without_primaries(True)
    is_srgb = texture.is_srgb(True)
    bounded = tuple(
        mode in _BORDERS
        and picture.tiles == (1, 1)
        and not (is_within_unit(row @ _CORNERS) and call.surroundings.uvs_within_unit())
        for mode, row in zip(modes, matrix, strict=True)
    )
    outside = tuple(constant_of(part, "its default") for part in resized(border, 4)) if any(bounded) else ()
    lookup = Lookup(
        texture.replace(color_space="srgb" if is_srgb else "linear"),
        bounded,
        outside,
        is_srgb and space == "auto",
    )
    colors = (Texel(lookup, channel) for channel in range(3))
    return as_vector([*colors, Texel(lookup, 3) if any(bounded) or _has_alpha(picture.pixels) else 1])


def _has_alpha(pixels: np.ndarray) -> bool:
    """An alpha that is 1 everywhere does not count. An image that many materials share is searched once."""
    if pixels.shape[2] not in (2, 4):
        return False
    return bool(
        made_once(pixels, "least alpha", lambda: np.array(pixels[..., -1].min())) != full_scale(pixels.dtype)
    )


def _own_space(call: Call, stated: str) -> str:
    return (stated or call.evaluator.unnamed_space) if call.node.type in COLOR_TYPES else "data"


def _triplanar(call: Call) -> Vector:
    picture, space = _picture(call, "filex")
    if picture is None:
        return call.vector("default")
    uv_set, matrix = affine_map(resized(call.vector("position"), 3))
    if (
        uv_set is not None
        or call.source("filey") != call.source("filex")
        or call.source("filez") != call.source("filex")
    ):
        raise UnevaluableError("it has several images, or is not placed by position")
    call.warn("has the size of MaterialX's projections, but they lie as those of a triplanar texture do")
    u, v = (as_scalar(Coordinate(0, axis)) for axis in range(2))
    texels = _texels(call, picture, _own_space(call, space), (u, 1 - v), ["periodic"] * 2, ())[: call.width]
    (texel,) = texels[0].terms
    assert isinstance(texel, Texel)
    sharpness = 1 / np.clip(call.constant("blend"), 0.03, 1)
    projection = Triplanar(
        texel.lookup.texture, scale=np.linalg.norm(matrix[:, :3], axis=0), sharpness=sharpness
    )
    lookup = replace(texel.lookup, projection=projection)
    return as_vector(Texel(lookup, channel) if part.terms else part for channel, part in enumerate(texels))


def _image(call: Call) -> Vector:
    picture, space = _picture(call)
    if picture is None:
        return call.vector("default")
    if call.text("layer"):
        raise UnevaluableError("it names a layer of its file")
    if (kind := call.text("filtertype")) == "cubic":
        omissions.add("cubic filtering of images is replaced by bilinear")
    point, modes = call.vector("texcoord"), [call.text(f"{axis}addressmode") or "periodic" for axis in "uv"]
    if call.node.category == "hextiledimage":
        call.warn("repeats plainly, without its random hexagons")
        point = each(Scalar.__mul__, point, call.vector("tiling"))
    filtering = "nearest" if kind == "closest" else "bilinear"
    texels = _texels(
        call, picture, _own_space(call, space), point, modes, call.vector("default"), filter=filtering
    )
    return (texels[0], texels[3]) if call.width == picture.pixels.shape[2] == 2 else texels[: call.width]


def _usd_texture(call: Call) -> dict[str, Vector]:
    picture, space = _picture(call)
    texels = resized(call.vector("fallback"), 4)
    if picture is not None:
        is_like_srgb = picture.pixels.dtype == np.uint8 and picture.pixels.shape[2] >= 3
        source = call.text("sourceColorSpace") or "auto"
        spaces = {"auto": space or ("auto" if is_like_srgb or picture.encoding else "linear"), "sRGB": "srgb"}
        modes = [call.text("wrapS"), call.text("wrapT")]
        if "st" not in call.node.inputs:
            # As specified, it would read one corner, and never the black border.
            modes = ["clamp" if mode == "useMetadata" else mode for mode in modes]
        texels = _texels(call, picture, spaces.get(source, source), call.vector("st"), modes, as_vector([0]))
    rgba = each(
        lambda texel, scale, bias: texel * scale + bias, texels, call.vector("scale"), call.vector("bias")
    )
    return {"rgb": rgba[:3], "rgba": rgba} | {name: (part,) for name, part in zip("rgba", rgba, strict=True)}


IMAGE_NODES: dict[str, Evaluate] = {
    "image": _image,
    "hextiledimage": _image,
    "triplanarprojection": _triplanar,
    "UsdUVTexture": _usd_texture,
}
