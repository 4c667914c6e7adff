"""Weighs the techniques that can make a path, by the power heuristic.

A vertex has a *width*: the cosine toward the light, over the density with which a path from the camera takes that
direction. It is pi on a Lambert surface, and 0 for a delta lobe. In a medium the scattering coefficient stands for the
cosine. If both kinds of path are taken to scatter by those widths, the techniques' densities share most factors.
What is left of each is its *score*, which depends only on the place where its two parts meet:

    path tracing                    hypot(width, cosine / light's density) / density of light paths, at the first vertex
    connecting two vertices         connections * both widths * distance^2 / both cosines
    splatting, to the camera        light paths * width * a pixel's cross-section / cosine
    merging                         light paths * width * the kernel's area or volume

The *first vertex* is the one next to the light, panes apart. A technique's weight is its squared score over the sum of
all squared scores, so each part of a path carries only the root of its own share of that sum, in `others`.
The weights add up to 1 however far the true densities are from these, since both parts compute the same scores.
"""

from typing import Any

from pathtracer.compute.elementary import atan2pi
from pathtracer.compute.types import (
    Direction3,
    Direction3Ref,
    Lane,
    LightSampleRef,
    Point3,
    ScatteringRef,
    Spectrum,
    WaveRef,
    f32,
    i32,
    ti,
    vec3,
)
from pathtracer.compute.vectors import FAR, PI, dot, largest
from pathtracer.integrator.core.medium import scattering_at
from pathtracer.lights.emission_tree import quarter_at
from pathtracer.lights.types import SKY
from pathtracer.packed.shading import needs_turning

LEAST_COSINE = 1e-6
_MOST_SCORE = 1e18  # The square of a larger one would overflow.

# If a path's next ray finds a light, this was its first vertex. `rivals` are the other techniques' scores.
FirstVertex: Any = ti.types.struct(
    position=Point3, rivals=f32, width=f32, cosine=f32, targets=f32, emitting=f32
)
# The technique that would join the path's last vertex to its next has a score of `edge` times the next one's width,
# times the spread of the ray, over its cosine. At that vertex, `arrival` and `merging` are the scores for a width of 1.
Scores: Any = ti.types.struct(
    others=f32,
    edge=f32,
    arrival=f32,
    merging=f32,
    at_camera=i32,  # The path has no vertex behind it.
    may_connect=i32,  # It has met only delta lobes.
    connects=i32,  # Connections start at this vertex, which is its first with another lobe.
    targets=f32,  # Light paths are aimed here with this density.
    emitting=f32,  # This is the job's `emitting`, or 0 where no light path has its first vertex.
    light_pdf=f32,  # One that started here would have this density for the light that was sampled.
    heading=Direction3,  # The path collided in a medium while it went this way.
    last=FirstVertex,
    last_rough=FirstVertex,  # Light sampling from there may pass the panes that the path has passed since.
)


@ti.func
def hypot(first: f32, second: f32) -> f32:
    return ti.sqrt(ti.min(first, _MOST_SCORE) ** 2 + ti.min(second, _MOST_SCORE) ** 2)


@ti.func
def weight_of(score: f32, rivals: f32) -> f32:
    """A technique with no rivals has all the weight."""
    return 1 / (1 + ti.min(rivals / ti.max(score, 1e-30), _MOST_SCORE) ** 2)


@ti.func
def use_of(score: f32, rivals: f32) -> f32:
    """Returns the probability that roulette keeps what only a technique with that score will use."""
    return ti.min(2 * score / ti.max(rivals, 1e-30), 1)


@ti.func
def width_of(cosine: f32, scattered: ScatteringRef) -> f32:
    return ti.select(scattered.pdf > 0, ti.min(cosine / ti.max(scattered.pdf, 1e-30), _MOST_SCORE), 0.0)


@ti.func
def survival_at(wave: WaveRef, width: f32) -> f32:
    """Returns the factor on the score of each technique whose light path scatters at a vertex of that width.

    Roulette ends so many light paths there. A collision in a medium counts as a diffuse vertex.
    """
    return 1 / (1 + wave.job.guide.techniques.thinning * ti.min(width * (1 / PI), 1))


@ti.func
def cosine_at(wave: WaveRef, lane: Lane, direction: Direction3) -> f32:
    return ti.max(abs(dot(direction, wave.interactions[lane].vertex.point.normal)), LEAST_COSINE)


@ti.func
def is_plain_view(wave: WaveRef, lane: Lane, to_viewer: Direction3Ref) -> i32:
    """Tells whether the shading normal serves that viewer as it is. Only then can a light path scatter that way."""
    here = wave.interactions[lane]
    side = ti.select(dot(to_viewer, here.vertex.point.normal) < 0, -1.0, 1.0)
    normal, true_normal = here.shading.normal * side, here.vertex.point.normal * side
    is_plain = dot(to_viewer, normal) > 0
    if ti.static(wave.features.bsdf.glossy):
        is_plain = is_plain and not (here.vertex.turned and needs_turning(normal, true_normal, to_viewer))
    return is_plain


@ti.func
def lets_light_on(wave: WaveRef, lane: Lane, to_light: Direction3Ref) -> i32:
    """Tells whether a light path from there can reach the vertex's viewer.

    It cannot from below the shading normal's horizon, through a surface that differs by side, or into a subsurface
    material.
    """
    here = wave.interactions[lane]
    cosine, is_one_way = dot(to_light, here.vertex.point.normal), here.black_back
    if ti.static(wave.features.bsdf.translucent):
        is_one_way = is_one_way or wave.materials[lane].has_subsurface
    transmits = (cosine < 0) != (here.vertex.surface.inside != 0)
    return cosine * dot(to_light, here.shading.normal) > 0 and not (transmits and is_one_way)


@ti.func
def mean_radiance(radiance: Spectrum) -> f32:
    return abs(radiance).sum() / 3


@ti.func
def emitted_radiance(light: LightSampleRef) -> f32:
    """Returns the mean radiance of a light that emits paths. Far lights and media emit none, and give 0."""
    return ti.select(0 < light.distance < FAR and light.slot >= SKY, mean_radiance(light.radiance), 0.0)


@ti.func
def has_no_size(light: LightSampleRef) -> i32:
    return light.is_delta and not light.is_sampled_only


@ti.func
def cosine_in_medium(wave: WaveRef, lane: Lane, position: Point3) -> f32:
    return ti.max(largest(scattering_at(wave, lane, position)), 1e-20)


@ti.func
def density_of_emission(emitting: f32, cosine: f32, radiance: f32, light_pdf: f32) -> f32:
    """Returns about the density of the paths that a near light emits, over that of a light sample from their end."""
    return ti.min(emitting * cosine * (radiance / ti.max(light_pdf, 1e-30)), _MOST_SCORE)


@ti.func
def density_of_targets(wave: WaveRef, lane: Lane) -> f32:
    """Returns the density by area with which light paths are aimed at the lane's hit.

    Each object has the address of its triangles' nodes, or 0. A node is a density or, if it is negative, minus the
    address of its four quarters' nodes. A sphere is two triangles of the numbers that would sample it.
    """
    words = ti.static(wave.guide.words)
    coords = wave.interactions[lane].coords
    item, node = wave.scene.objects[coords.object], 0
    triangle, weights = coords.triangle, vec3(coords.weights)
    if ti.static(wave.features.bvh.spheres):
        if item.radius != 0:
            turn = 0.5 * atan2pi(weights.y, weights.x)
            u, v = 0.5 - 0.5 * weights.z, turn - ti.floor(turn)
            triangle = i32(u + v > 1)
            weights = ti.select(triangle, vec3(u + v - 1, 1 - u, 1 - v), vec3(1 - u - v, u, v))
    if wave.job.guide.techniques.targets != 0:
        first = words[wave.job.guide.techniques.targets + item.id - 1]
        if first != 0:
            node = words[first + triangle]
    while node < 0:
        quarter = quarter_at(weights)
        weights = ti.select(
            quarter == 3, 1 - 2 * weights.zxy, 2 * weights - (ti.Vector([0, 1, 2]) == quarter)
        )
        node = words[quarter - node]
    return ti.bit_cast(node, f32)
