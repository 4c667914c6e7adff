"""Point, spot and directional lights, as KHR_lights_punctual defines them, with an optional size.

From any point, a light with a size is a cone of even radiance that gives a surface facing it the same
irradiance as the light without a size. It casts no shadow, and the camera does not see it.
"""

from typing import Any, get_args

import numpy as np

from pathtracer.backend import Ref, f32, ti, vec2, vec3
from pathtracer.elementary import acos
from pathtracer.geometry.ray import NONE
from pathtracer.lights.types import PUNCTUAL, LightSample
from pathtracer.sampling import warps
from pathtracer.scene.light import DirectionalLight, Light, PointLight, SpotLight
from pathtracer.vectors import FAR, PI, cross, dot

_LEAST_SINE_SQUARED = 1e-12
_FALLOFFS = get_args(SpotLight.model_fields["falloff"].annotation)
_LINEAR, _SMOOTHSTEP = _FALLOFFS.index("linear"), _FALLOFFS.index("smoothstep")

# The light as seen from a point: the way to its centre, and the squared sine and 1 - cosine of its half angle.
_Cone: Any = ti.types.struct(axis=vec3, distance=f32, sine_squared=f32, height=f32)


def punctual_record(light: Light, origin: np.ndarray) -> Any:
    record = np.zeros((), PUNCTUAL)
    record["intensity"], record["cone_offset"] = np.multiply(light.color, light.intensity), 1
    record["solid_angle"] = 1 if isinstance(light, DirectionalLight) else 4 * np.pi
    if isinstance(light, SpotLight | DirectionalLight):
        record["direction"] = np.divide(light.direction, np.linalg.norm(light.direction))
    if isinstance(light, DirectionalLight):
        record["distant"], record["radius"] = 1, np.sin(np.radians(light.angle / 2))
    if isinstance(light, PointLight):
        record["position"], record["radius"] = light.position - origin, light.radius
        record["inverse_range"] = 1 / (light.range or np.inf)
    if isinstance(light, SpotLight):
        angles = np.radians([light.inner_angle, light.outer_angle])
        inner, outer = -angles if light.falloff == "linear" else np.cos(angles)
        scale = 1 / max(inner - outer, 1e-6)
        record["cone_scale"], record["cone_offset"] = scale, -outer * scale
        record["falloff"] = _FALLOFFS.index(light.falloff)
        record["solid_angle"] = 2 * np.pi * max(1 - np.cos(angles[1]), 1e-9)
    return record


def punctual_power(records: np.ndarray) -> np.ndarray:
    """Roughly the flux; of a distant light, the irradiance."""
    return records["intensity"].mean(axis=1, dtype=np.float64) * records["solid_angle"]


@ti.func
def _cone(light: Ref, position: Ref) -> _Cone:
    axis, distance, sine = -light.direction, FAR, light.radius
    if not light.distant:
        offset = light.position - position
        distance = ti.sqrt(dot(offset, offset) + 1e-30)
        axis, sine = offset / distance, ti.min(sine / distance, 1)
    square = sine * sine
    return _Cone(axis, distance, square, square / (1 + ti.sqrt(1 - square)))


@ti.func
def _spot_share(light: Ref, cosine: f32) -> f32:
    falloff, measure = light.falloff, cosine
    if falloff == _LINEAR:
        measure = -acos(cosine)
    ramp = ti.min(ti.max(light.cone_offset + measure * light.cone_scale, 0), 1)
    return ramp * ti.select(falloff == _LINEAR, 1, ramp * ti.select(falloff == _SMOOTHSTEP, 3 - 2 * ramp, 1))


@ti.func
def _along(light: Ref, cone: Ref, direction: vec3, position: Ref) -> LightSample:
    """The light from a direction within the cone."""
    result = LightSample(
        direction, FAR, light.intensity, 1, cone.sine_squared < _LEAST_SINE_SQUARED, vec3(0), NONE
    )
    if not light.distant:
        window = 1 - ti.min(cone.distance * light.inverse_range, 1) ** 4
        result.radiance *= (
            _spot_share(light, -dot(light.direction, cone.axis))
            * window
            / ti.max(cone.distance, light.radius) ** 2
        )
        aside = cross(cone.axis, direction)
        depth = dot(cone.axis, direction) - ti.sqrt(ti.max(cone.sine_squared - dot(aside, aside), 0))
        result.distance = cone.distance * ti.max(depth, 0)
        result.end = position + result.distance * (1 - 1e-5) * direction
    if not result.singular:
        result.radiance /= PI * cone.sine_squared
        result.pdf = 1 / (2 * PI * cone.height)
    return result


@ti.func
def sample(light: Ref, position: Ref, u: vec2) -> LightSample:
    cone = _cone(light, position)
    return _along(light, cone, warps.cone(u, cone.axis, cone.height), position)


@ti.func
def crossing(light: Ref, origin: Ref, direction: Ref) -> LightSample:
    """What a ray gets from the light; `pdf` is 0 if it misses."""
    cone, result = _cone(light, origin), LightSample()
    aside = cross(cone.axis, direction)
    if dot(aside, aside) < cone.sine_squared and dot(cone.axis, direction) > 0:
        if cone.sine_squared >= _LEAST_SINE_SQUARED:
            result = _along(light, cone, direction, origin)
    return result
