"""What a light sample adds if nothing is in its way, and the shadow ray that finds out."""

from pathtracer.compute.types import Lane, LightSampleRef, WaveRef, ti
from pathtracer.compute.vectors import FAR, dot, largest
from pathtracer.geometry.ray import NONE, Ray
from pathtracer.integrator.core.job import LIGHT_ALONE
from pathtracer.integrator.core.state import diffuse_fraction, transmittance
from pathtracer.integrator.lighting.mis import power_heuristic
from pathtracer.integrator.surface.scatter import skips_shadows
from pathtracer.lights.types import SKY
from pathtracer.packed.interaction import spawn_ray


@ti.func
def shadow_ray(ray: Ray, light: LightSampleRef) -> Ray:
    """Returns the ray aimed at the light's point, and ending there."""
    if light.distance < FAR:
        span = light.end - ray.origin
        ray.far = ti.sqrt(dot(span, span))
        ray.direction = span * (1 / ti.max(ray.far, 1e-30))
        ray.target = light.slot
    return ray


@ti.func
def set_up_direct_light(wave: WaveRef, lane: Lane) -> None:
    path, here, light = wave.paths[lane], wave.interactions[lane], wave.light_samples[lane]
    point = here.vertex.point
    lit = here.lit
    direct = here.direct
    transmits = dot(light.direction, point.normal) * dot(path.ray.direction, point.normal) > 0
    unshadowed = skips_shadows(wave, lane, transmits)
    alone = light.is_delta or wave.job.strategy == LIGHT_ALONE or (unshadowed and light.slot != NONE)
    weight = ti.select(alone, 1.0, power_heuristic(light.pdf, lit.pdf))
    radiance = path.throughput * lit.value * (light.radiance * (weight / light.pdf))
    if ti.static(wave.features.bsdf.transmissive):
        absorption = ti.select(transmits and here.solid, here.boundary.absorption, path.absorption)
        radiance *= transmittance(wave.features, absorption, light.distance)
    arrives = largest(lit.value) > 0 and largest(abs(light.radiance)) > 0
    if ti.static(wave.features.lights.glows):  # Only a shadow ray can tell that it has reached a medium.
        arrives = arrives and not (unshadowed and light.slot < SKY)
    direct.radiance = ti.select(arrives, radiance, 0.0)
    direct.needs_ray = arrives and not unshadowed
    direct.ray = shadow_ray(spawn_ray(point, here.hit.primitive, light.direction), light)
    if ti.static(wave.features.paths.light_aovs):
        direct.diffuse_fraction = ti.select(path.bounces == 0, diffuse_fraction(lit), path.diffuse_fraction)
