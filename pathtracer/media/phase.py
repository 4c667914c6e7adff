"""Henyey and Greenstein's phase function (1941). Its cosine is between the old and the new direction of travel."""

from pathtracer.compute.types import Direction3, f32, ti, vec2
from pathtracer.compute.vectors import PI, normalize
from pathtracer.sampling.warps import cone


@ti.func
def evaluate(anisotropy: f32, cosine: f32) -> f32:
    """Returns the phase function, which is also the density of `sample`."""
    g = abs(anisotropy)
    square = (1 - g) * (1 - g) + 2 * g * ti.max(1 - ti.select(anisotropy < 0, -cosine, cosine), 0)
    return (1 - g) * (1 + g) / (4 * PI * square * ti.sqrt(square))


@ti.func
def sample(anisotropy: f32, direction: Direction3, u: vec2) -> Direction3:
    """Samples the new direction by inverting the CDF, in a form that holds at an anisotropy of 0 too."""
    g = abs(anisotropy)
    spread = 1 + g - 2 * g * u.x
    drop = u.x * ((1 - g) / spread) ** 2 * (1 + g - g * u.x)  # This is half of 1 - cosine.
    return normalize(cone(vec2(drop, u.y), ti.select(anisotropy < 0, -direction, direction), 2))
