"""Starts the rays of a smooth-shaded triangle from the curved surface that its normals describe.

Hanika, Hacking the Shadow Terminator (2021). Light may then come from below the triangle's own plane, which is a bias.
"""

from pathtracer.compute.types import Lane, Normal3, WaveRef, f32, ti, vec3
from pathtracer.compute.vectors import dot, normalize
from pathtracer.geometry.ray import NONE
from pathtracer.packed.interaction import facing_normal, to_local
from pathtracer.packed.shading import vertex_normals

_LEAST_LIFT = 4  # This is in ray offsets.


@ti.func
def lift(wave: WaveRef, lane: Lane) -> None:
    """What transmits keeps its place, since its rays must leave from both sides."""
    scene = ti.static(wave.scene)
    here = wave.interactions[lane]
    vertex, shape, weights = here.vertex, here.shape, here.coords.weights
    item = scene.objects[here.coords.object]
    lobes = vertex.surface.lobes
    if item.normals != 0 and item.radius == 0 and lobes.glass + lobes.translucent == 0:
        facing = facing_normal(vertex)
        first, second = shape.b - shape.a, shape.c - shape.a
        place = first * weights.y + second * weights.z
        step = vec3(0)
        smooth = Normal3(0)
        for index, corner in ti.static(enumerate([vec3(0), first, second])):
            normal = normalize(vertex_normals(scene, here.coords, ti.Vector.unit(3, index, f32)))
            normal = ti.select(dot(normal, facing) < 0, -normal, normal)
            step += weights[index] * ti.max(dot(corner - place, normal), 0) * normal
            smooth += weights[index] * normal
        if dot(step, facing) > _LEAST_LIFT * vertex.point.ray_offset:
            vertex.point.position += step
            vertex.surface.true_normal = to_local(scene, vertex, normalize(smooth))
            here.hit.primitive.slot = NONE  # Its own triangle can now block a ray.
            if ti.static(wave.features.lights.tree):
                wave.paths[lane].normal = normalize(smooth)
