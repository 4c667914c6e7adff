"""Turns expressions into a colour, an image with a scale and an offset, or a procedural texture."""

from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.shading.baking import baked
from pathtracer.formats.shading.expressions import (
    Coordinate,
    Grain,
    Lookup,
    Primvar,
    Result,
    Scalar,
    Term,
    Texel,
    UnevaluableError,
    Vector,
    leaves,
    resized,
)
from pathtracer.formats.shading.geometry_nodes import affine_map, space_fields
from pathtracer.scene.patterns import Arithmetic, Cells, Coordinates, MixTexture
from pathtracer.scene.texture import BaseTexture, Texture

_Group = list[dict[Term, float]]  # These are the terms of each channel that one texture gives.


def texture_of(values: Vector) -> tuple[float, ...] | BaseTexture:
    """Takes one channel or three. An expression that is too large for a procedural texture becomes an image."""
    if not any(value.terms for value in values):
        return tuple(value.constant for value in resized(values, 3))
    try:
        return _texture(resized(values, 3))
    except InputError as error:
        try:
            return _baked(values)
        except UnevaluableError:
            raise UnevaluableError(f"its graph is too large for a procedural texture ({error})") from None


def image_of(values: Vector) -> Texture:
    """Returns one image that gives three channels, for the maps that take nothing else."""
    groups = _groups(values)
    if not groups:
        return Texture(np.array([[[value.constant for value in values]]], np.float32))
    if len(groups) == 1 and isinstance(leader := _leader(groups[0]), Texel) and not leader.lookup.projection:
        return _image(groups[0], [value.constant for value in values])
    return _baked(values)


def _baked(values: Vector) -> Texture:
    texture = baked(values)
    has_border = any(isinstance(term, Texel) and any(term.lookup.bounded) for term in leaves(values))
    if has_border or any(isinstance(term, Result) for value in values for term in value.terms):
        omissions.add("a graph is computed once for each texel of its images, and interpolated between them")
    return texture


def _texture(values: Vector) -> Any:
    offset = np.array([value.constant for value in values])
    parts = [_part(group, offset * (index == 0)) for index, group in enumerate(_groups(values))]
    while len(parts) > 1:
        parts = [*parts[2:], Arithmetic("add", *parts[:2])]
    return parts[0] if parts else tuple(offset.tolist())


def _groups(values: Vector) -> list[_Group]:
    """Sorts the channels' terms into as few groups as it readily can."""
    remaining, groups = [dict(value.terms) for value in values], []
    while any(remaining):
        first = next(index for index, terms in enumerate(remaining) if terms)
        leader = next(iter(remaining[first]))
        partners = [
            _partners(leader, first, index, terms, remaining) for index, terms in enumerate(remaining)
        ]
        groups.append(
            [
                {term: terms.pop(term) for term in found}
                for found, terms in zip(partners, remaining, strict=True)
            ]
        )
    return groups


def _partners(
    leader: Term, first: int, index: int, terms: dict[Term, float], remaining: _Group
) -> list[Term]:
    """Lists those of the terms of channel `index` that one texture can give along with `leader`, of channel `first`."""
    if isinstance(leader, Coordinate):
        return [term for term in terms if isinstance(term, Coordinate) and term.uv_set == leader.uv_set]
    if (
        isinstance(leader, Texel)
        and leader.channel == first
        and sum(leader in others for others in remaining) == 1
    ):
        leader = Texel(leader.lookup, index)
    if isinstance(leader, Result) and leader not in terms:
        return [term for term in terms if isinstance(term, Result) and term.operation == leader.operation][:1]
    return [leader] if leader in terms else []


def _leader(group: _Group) -> Term:
    return next(term for terms in group for term in terms)


def _factors(group: _Group) -> np.ndarray:
    return np.array([sum(terms.values()) for terms in group], float)


def _part(group: _Group, offset: np.ndarray) -> Any:
    leader, scale = _leader(group), _factors(group)
    terms: list[Any] = [next(iter(terms), leader) for terms in group]
    if isinstance(leader, Texel):
        image = _image(group, offset)
        if leader.lookup.projection:
            return leader.lookup.projection.replace(texture=image)
        if not any(leader.lookup.bounded):
            return image
        border = np.array([leader.lookup.border[term.channel] for term in terms])
        return MixTexture(border * scale + offset, image, _inside(leader.lookup))
    if isinstance(leader, Coordinate):
        uv_set, matrix = affine_map(tuple(map(Scalar, offset, group)))
        return Coordinates(matrix=matrix.tolist(), **space_fields(uv_set))
    if isinstance(leader, Grain) and isinstance(leader.noise, Cells):
        return Arithmetic("multiply", leader.noise, scale, offset=offset)
    if isinstance(leader, Grain):
        return leader.noise.replace(color0=offset - scale, color1=offset + scale)
    if isinstance(leader, Primvar):
        omissions.add(
            f"the primvar '{leader.name}' can only multiply the base colour, so its fallback is used"
        )
        return tuple((leader.fallback * scale + offset).tolist())
    first, second = (_texture(tuple(getattr(term, name) for term in terms)) for name in ("first", "second"))
    return Arithmetic(leader.operation, first, second, scale=scale, offset=offset)


def _image(group: _Group, offset: Any) -> Texture:
    placed = [(index, term) for index, terms in enumerate(group) for term in terms if isinstance(term, Texel)]
    texel = placed[0][1]
    channel = None if all(term.channel == index for index, term in placed) else "rgba"[texel.channel]
    return texel.lookup.texture.replace(channel=channel, scale=_factors(group), offset=offset)


def _inside(lookup: Lookup) -> Texture:
    """Returns a mask that is 1 within the image's borders: the middle one of three texels along each bounded axis."""
    across, down = ((0, 1, 0) if is_bounded else (1, 1, 1) for is_bounded in lookup.bounded)
    matrix = np.add(lookup.texture.uv_transform, (0, 0, 1)) / 3
    texels = np.outer(down, across).astype(np.float32)
    return Texture(
        texels, filter="nearest", wrap="clamp", uv_transform=matrix.tolist(), uv_set=lookup.texture.uv_set
    )
