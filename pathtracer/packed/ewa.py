"""The elliptical weighted average: Heckbert, Fundamentals of Texture Mapping and Image Warping (1989).

The Gaussian has the variance of a square pixel, plus that of the bilinear surface through the texels.
"""

from pathtracer.compute.types import SceneRef, SpreadRef, TextureRef, i32, ti, vec2, vec3, vec4
from pathtracer.packed.texels import fetch, level_of, mapped_step, within_period, wrap_any

_CUTOFF = 9.0  # This is the square of three standard deviations.
_LEAST_VARIANCE = 0.2  # This is in texels squared. A narrower Gaussian would show their grid.
_MOST_STRETCH = 64


@ti.func
def _covariance(texture: TextureRef, spread: SpreadRef) -> vec3:
    """Returns the variances of a pixel's footprint along u and along v, and their covariance, in texels."""
    size = texture.image.size
    across = ti.math.clamp(mapped_step(texture, spread.across) * size, -1e6, 1e6)
    down = ti.math.clamp(mapped_step(texture, spread.down) * size, -1e6, 1e6)
    return vec3(across * across + down * down, across.x * across.y + down.x * down.y) / 12


@ti.func
def applies(texture: TextureRef, spread: SpreadRef) -> i32:
    """Tells whether to use this filter. It serves neither a pixel smaller than a texel nor a bump map's slopes."""
    return _covariance(texture, spread).xy.sum() > 1 / 6 and not any(texture.derivative)


@ti.func
def lookup(scene: SceneRef, texture: TextureRef, uv: vec2, spread: SpreadRef) -> vec4:
    covariance = _covariance(texture, spread) + vec3(1, 1, 0) / 6
    mean = 0.5 * (covariance.x + covariance.y)
    radius = vec2(0.5 * (covariance.x - covariance.y), covariance.z).norm()
    least = ti.max(mean - radius, (mean + radius) / _MOST_STRETCH**2)
    level = ti.math.clamp(
        ti.floor(0.5 * ti.math.log2(least / (_LEAST_VARIANCE + 1 / 12)), i32), 0, texture.last_level
    )
    image = level_of(scene, texture, level)
    scale = image.size / texture.image.size
    # A texel of a smaller level is already a box filter, whose variance is taken off.
    own = ti.max((1 / (scale * scale) - 1) / 12, 0)
    variances = (covariance.xy + (least - (mean - radius)) - own) * scale * scale
    variances = ti.max(variances, _LEAST_VARIANCE)
    shear = covariance.z * scale.x * scale.y
    slope = shear / variances.y
    narrow = ti.max(variances.x - slope * shear, 0.5 * _LEAST_VARIANCE)
    centre = within_period(texture, uv) * image.size - 0.5
    total = vec4(0)
    weights = 0.0
    reach = ti.sqrt(_CUTOFF * vec2(narrow, variances.y))
    if level == texture.last_level:
        centre = vec2(0)
        reach = vec2(0)
        slope = 0.0
    for row in range(ti.ceil(centre.y - reach.y, i32), ti.floor(centre.y + reach.y, i32) + 1):
        down = row - centre.y
        middle = centre.x + slope * down
        for column in range(ti.ceil(middle - reach.x, i32), ti.floor(middle + reach.x, i32) + 1):
            weight = ti.exp(-0.5 * ((column - middle) ** 2 / narrow + down * down / variances.y))
            texel = wrap_any(ti.Vector([column, row]), image.size, texture.wrap)
            total += weight * fetch(scene, texture, image, texel)
            weights += weight
    return total / weights
