"""Does arithmetic on a material's inputs. An input is a number, a colour or a texture with a stated colour space."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pathtracer.analysis.solids import typical
from pathtracer.formats import omissions
from pathtracer.scene.texture import Texture

Input = Any
REDUCED = (
    "spectra are reduced to RGB before rendering, so there is no dispersion and mixed colours may differ"
)
_NEGATIVE_TOLERANCE = 0.25
MEAN = np.full(3, 1 / 3)


def mean(value: Input) -> float:
    return float(np.mean(typical(value)))


def mapped(value: Input, function: Callable[[Any], Any]) -> Input:
    """Applies a function to an input. A texture is changed texel by texel, before it is filtered."""
    if not isinstance(value, Texture):
        return function(value)
    image = function(value.values().reshape(*value.image.shape[:2], 3))
    return value.replace(image=image, scale=1, offset=0, channel=None, color_space="linear")


def as_scalar(value: Input, weights: np.ndarray) -> Input:
    """Reduces an input to one channel. `weights` are those of a texture's red, green and blue."""
    if not isinstance(value, Texture):
        return float(np.mean(value))
    is_grey = value.channel is not None or value.image.shape[2] < 3
    if is_grey and np.ptp(value.scale) == np.ptp(value.offset) == 0:
        return value
    return mapped(value, lambda texels: texels @ weights)


def multiplied(first: Input, second: Input) -> Input:
    if not isinstance(first, Texture):
        first, second = second, first
    if not isinstance(first, Texture):
        return first * second
    factor = uniform_color(second, "a factor of a texture")
    return first.replace(scale=factor * first.scale, offset=factor * first.offset)


def uniform(value: Input, what: str) -> Input:
    if isinstance(value, Texture):
        omissions.add("textures are replaced by their mean where only a constant is supported", what)
    return typical(value)


def uniform_number(value: Input, what: str) -> float:
    return mean(uniform(value, what))


def uniform_color(value: Input, what: str) -> np.ndarray:
    return np.ones(3) * uniform(value, what)


def fraction(value: Input, what: str) -> Input:
    """Clamps a constant to the range from 0 to 1. A texture is only reported, since the renderer clamps it."""
    values = value
    if isinstance(value, Texture):
        values = (
            value.values()
            if value.image.dtype.kind == "f"
            else [value.offset, np.add(value.offset, value.scale)]
        )
    if np.min(values) < -1e-3 or np.max(values) > 1 + 1e-3:
        omissions.repaired(1, "values are clamped to the range from 0 to 1", what)
    return value if isinstance(value, Texture) else np.clip(value, 0, 1)


def not_negative(value: Input, what: str) -> Input:
    """Clamps the slightly negative colour that a spectrum outside the gamut gives. A larger fault is left alone."""
    if isinstance(value, Texture) or not 0 < -np.min(value) <= _NEGATIVE_TOLERANCE * max(np.max(value), 1):
        return value
    omissions.repaired(
        np.count_nonzero(np.less(value, 0)), "values are slightly negative, and become 0", what
    )
    return np.maximum(value, 0)


def checkerboard(even: Input, odd: Input, uv_transform: np.ndarray) -> Texture:
    """Returns a texture of two squares by two, with an `even` one at the origin."""
    first, second = (uniform_color(v, "a square of a checkerboard") for v in (even, odd))
    image = np.array([[first, second], [second, first]], np.float32)
    return Texture(image, filter="nearest", color_space="linear", uv_transform=uv_transform.tolist())


def microfacet_shape(alpha_u: Input, alpha_v: Input) -> dict[str, Input]:
    """Returns the fields of a material whose distribution has these widths along and across its tangent."""
    if alpha_u is alpha_v:
        if isinstance(alpha_u, Texture) and alpha_u.filter != "nearest":
            omissions.add("a texture of microfacet widths is filtered after its square root is taken")
        return {"roughness": mapped(fraction(alpha_u, "roughness"), lambda a: np.sqrt(a.clip(0)))}
    along, across = (max(uniform_number(a, "anisotropic roughness"), 0) for a in (alpha_u, alpha_v))
    if along == across:
        return microfacet_shape(along, along)
    wide = max(along, across)
    narrow = max(min(along, across), 1.001e-3 * wide)
    return {
        "roughness": fraction((wide * narrow) ** 0.25, "roughness"),
        "anisotropy": (1 - narrow / wide) / 0.9,
        "anisotropy_rotation": 90 * (across > along),
    }
