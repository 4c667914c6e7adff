"""Cases for colour spaces, texture coordinates, vertex colours and normal maps, lit so as to show the albedo."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pathtracer.conformance.case import Case, Picture
from pathtracer.conformance.cases.stage import (
    FRONT,
    PAINT,
    QUAD,
    QUARTERS,
    card,
    even,
    matte,
    quarters,
    stage,
)
from pathtracer.images.color import srgb_to_linear
from pathtracer.scene.lights import DirectionalLight
from pathtracer.scene.material import Material
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Scene
from pathtracer.scene.texture import Texture

_CODES = np.array([[(230, 90, 60), (70, 200, 110)], [(90, 120, 220), (190, 170, 128)]], np.uint8)
_COLORS = srgb_to_linear(_CODES / 255)
_TILES = _CODES.repeat(16, axis=0).repeat(16, axis=1)  # They are large enough for any texture filter.


def cases() -> Iterator[Case]:
    yield from _colors()
    yield from _coordinates()
    yield from _normal_maps()


def _shown(material: Material, mesh: Mesh = QUAD, source: np.ndarray = FRONT) -> Scene:
    return stage(card(material, mesh, scale=2), lights=[DirectionalLight(-source, intensity=math.pi)])


def plain(*codes: int, **options: Any) -> Texture:
    return Texture(np.full((4, 4, len(codes)), codes, np.uint8), **options)


def _colors() -> Iterator[Case]:
    codes, factor = np.array([200, 128, 90]), np.array([1, 0.8, 0.6])
    color = srgb_to_linear(codes / 255)
    yield Case(
        "texture-srgb",
        "A base colour texture is not decoded from sRGB, and then multiplied by its linear factor.",
        _shown(matte(plain(*codes, scale=factor))),
        even(color * factor),
        mistakes={
            "The texture is not decoded from sRGB.": even(codes / 255 * factor),
            "The factor is ignored.": even(color),
            "The factor is decoded from sRGB too.": even(color * srgb_to_linear(factor)),
        },
    )
    tint = np.array([0.5, 0.7, 0.4])
    yield Case(
        "vertex-colors",
        "`COLOR_0` is not a linear factor on the base colour.",
        _shown(matte(), QUAD.replace(colors=[tint] * 4)),
        even(PAINT * tint),
        mistakes={
            "Vertex colours are ignored.": even(PAINT),
            "Vertex colours replace the base colour.": even(tint),
            "Vertex colours are decoded from sRGB.": even(PAINT * srgb_to_linear(tint)),
        },
    )


def _coordinates() -> Iterator[Case]:
    yield Case(
        "texture-orientation",
        "Texture coordinates (0, 0) are not the top left of the image.",
        _shown(matte(Texture(_TILES))),
        quarters(_COLORS),
        QUARTERS,
        {"v runs upward.": quarters(_COLORS[::-1])},
    )
    quarter_turn = ((0, 1, 0), (-1, 0, 1))
    yield Case(
        "texture-transform",
        "KHR_texture_transform is not applied, or turns the wrong way.",
        _shown(matte(Texture(_TILES, uv_transform=quarter_turn))),
        quarters(np.rot90(_COLORS, -1)),
        QUARTERS,
        {
            "The transform is ignored.": quarters(_COLORS),
            "The rotation is reversed.": quarters(np.rot90(_COLORS)),
        },
    )
    beyond = QUAD.replace(uvs=np.asarray(QUAD.uvs) + 1)
    yield Case(
        "texture-wrap",
        "A sampler's `wrapS` (mirrored here) and `wrapT` (clamped) are not applied.",
        _shown(matte(Texture(_TILES, wrap=("mirror", "clamp"))), beyond),
        quarters(_COLORS[[1, 1], ::-1]),
        QUARTERS,
        {
            "The texture repeats.": quarters(_COLORS),
            "`wrapS` serves both axes.": quarters(_COLORS[::-1, ::-1]),
        },
    )


def _normal_maps() -> Iterator[Case]:
    codes, source = np.array([160, 180, 240]), np.array([0.36, 0.48, 0.8])
    normal = 2 * codes / 255 - 1
    material = matte(normal_map=plain(*codes))

    def shaded(tilt: np.ndarray) -> Picture:
        return even(PAINT * max(tilt @ source, 0) / np.linalg.norm(tilt))

    yield Case(
        "normal-map",
        "A normal map is not linear, with red to the right and green up the image.",
        _shown(material, source=source),
        shaded(normal),
        mistakes={
            "The normal map is ignored.": shaded(FRONT),
            "Green is flipped.": shaded(normal * (1, -1, 1)),
            "Red is flipped.": shaded(normal * (-1, 1, 1)),
            "The normal map is decoded from sRGB.": shaded(2 * srgb_to_linear(codes / 255) - 1),
        },
    )
    mirrored = QUAD.replace(uvs=np.asarray(QUAD.uvs) * (-1, 1))
    yield Case(
        "normal-map-mirrored",
        "The sign in a tangent's w is not applied to the bitangent, where texture coordinates are mirrored.",
        _shown(material, mirrored, source * (-1, 1, 1)),
        shaded(normal),
        mistakes={"The tangent's w is ignored, or green is flipped.": shaded(normal * (1, -1, 1))},
    )
