"""Ambient occlusion: the share of cosine-weighted directions that meet nothing within a radius.

Zhukov, Iones and Kronin, An Ambient Light Illumination Model (1998), with no falloff.
"""

from pathtracer.backend import Ref, ti, vec3
from pathtracer.device.material import by_name, resolve
from pathtracer.device.point import point_at, spot_at
from pathtracer.device.shading import shading_at
from pathtracer.geometry.traversal import NONE
from pathtracer.integrator.scatter import leaving
from pathtracer.sampling import warps
from pathtracer.sampling.sobol import vertex_numbers
from pathtracer.vectors import dot, normalize


@ti.func
def arrive(context: Ref, path: Ref, hit: Ref, sampler: Ref) -> None:
    """The background is open, and so is a direction that a shading normal puts below its own triangle."""
    scene = ti.static(context.scene)
    path.alive, path.bounces = False, 1
    if hit.place.slot == NONE:
        path.alpha = 1.0 - context.job.transparent
        path.radiance = vec3(path.alpha)
    else:
        spot = spot_at(scene, hit.place, hit.u, hit.v)
        point = point_at(scene, hit.place.slot, spot)
        values = resolve(scene, spot, scene.materials[scene.objects[spot.object].material].all_textures, None)
        side = ti.select(dot(path.ray.direction, point.normal) > 0, -1, 1)
        normal = side * shading_at(scene, spot, point, by_name(values)).normal
        direction = normalize(normal + warps.spherical_cap(vertex_numbers(sampler, 0).direction, 2))
        path.shadow, path.direct = leaving(point, hit.place, direction), vec3(1)
        path.shadow.far = ti.select(side * dot(direction, point.normal) > 0, context.job.ao_radius, 0)
        path.shadow.any_hit = True
