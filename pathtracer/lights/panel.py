"""Samples a panel light by area. Its radiance is yet to be multiplied by its profile."""

from pathtracer.compute.types import Direction3, Point3, Point3Ref, PunctualRef, f32, i32, ti, vec2
from pathtracer.compute.vectors import EPSILON, dot, normalize
from pathtracer.geometry.ray import NONE
from pathtracer.lights.photometry import axes_of
from pathtracer.lights.types import LightSample
from pathtracer.sampling import warps
from pathtracer.scene.lights import LIGHT_KINDS

KIND = list(LIGHT_KINDS).index("panel")
_LEAST_COSINE = 1e-6
_ROUNDINGS = 32
# A ray meets the panel at this fraction of its distance, and so ahead of a ceiling that holds it.
_SHORT = 1 - 1e-4


@ti.func
def is_panel(light: PunctualRef) -> i32:
    """The rasterizer takes a light's radius away, and a panel is then a point."""
    return light.kind == KIND and light.radius > 0


@ti.func
def _point_on(light: PunctualRef, u: vec2) -> Point3:
    up, left = axes_of(light)
    flat = ti.select(light.is_round, warps.disk(u), 2 * u - 1) * light.half_sides
    return light.position + flat.x * left + flat.y * up


@ti.func
def origin_on(light: PunctualRef, u: vec2, heading: Direction3) -> Point3:
    """Samples the start of a ray that leaves the panel, just clear of a ceiling that holds it."""
    point = _point_on(light, u)
    gap = _ROUNDINGS * EPSILON * (abs(point).max() + light.radius)
    return point + ti.select(dot(heading, light.direction) < 0, -gap, gap) * light.direction


@ti.func
def outline(light: PunctualRef, direction: Direction3) -> f32:
    """Returns the panel's area as it is seen along a direction."""
    return light.area * ti.max(abs(dot(light.direction, direction)), _LEAST_COSINE)


@ti.func
def _from(light: PunctualRef, position: Point3Ref, direction: Direction3, distance: f32) -> LightSample:
    area, short = outline(light, direction), distance * _SHORT
    pdf = distance * distance / area
    return LightSample(
        direction, short, light.intensity / area, pdf, False, position + short * direction, NONE
    )


@ti.func
def sample(light: PunctualRef, position: Point3Ref, u: vec2) -> LightSample:
    offset = _point_on(light, u) - position
    return _from(light, position, normalize(offset), offset.norm())


@ti.func
def along(light: PunctualRef, origin: Point3Ref, direction: Direction3, may_miss: i32) -> LightSample:
    """Returns what a ray gets from the panel's plane. If it `may_miss`, the `pdf` is 0 beside the panel."""
    offset, slope = light.position - origin, dot(light.direction, direction)
    distance = dot(light.direction, offset) / ti.select(abs(slope) > _LEAST_COSINE, slope, _LEAST_COSINE)
    up, left = axes_of(light)
    place = distance * direction - offset
    flat = vec2(dot(left, place), dot(up, place)) / light.half_sides
    is_hit = distance > 0 and ti.select(light.is_round, flat.norm_sqr(), abs(flat).max()) < 1
    result = LightSample()
    if is_hit or not may_miss:
        result = _from(light, origin, direction, abs(distance))
    return result
