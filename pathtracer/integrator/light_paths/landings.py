"""Writes the vertices of light paths to the records.

Roulette keeps a vertex only as often as splatting or merging may have a use for it. The records are appended in any
order, and the host sorts them.
"""

from typing import Any

from pathtracer.compute.lanes import any_of, for_each
from pathtracer.compute.records import store
from pathtracer.compute.types import (
    Constant,
    Direction3Ref,
    HitRef,
    Lane,
    Normal3,
    Point3,
    Spectrum,
    WaveRef,
    f32,
    i32,
    ti,
    u32,
    vec2,
    vec4,
)
from pathtracer.compute.vectors import PI, dot, is_finite
from pathtracer.geometry.ray import NONE, PrimitiveId
from pathtracer.geometry.traversal import trace
from pathtracer.integrator.bidirectional.scores import use_of
from pathtracer.integrator.core.job import STORED
from pathtracer.integrator.core.light_vertices import TRACED_WORDS
from pathtracer.packed.camera import pixel_cross_section, seen_through_lens
from pathtracer.packed.layout import HIDDEN
from pathtracer.packed.point import coords_at
from pathtracer.sampling.sobol import keyed_number
from pathtracer.scene.settings import FILTER_REACH

_Words: Any = ti.types.vector(TRACED_WORDS, f32)
_NUMBER = 0x4C000000  # This names its random numbers, four for each vertex.
_KEPT_VERTICES = 16  # A longer path keeps ever fewer of its vertices.
_SHORT_OF_CAMERA = 0.999  # A ray toward the camera goes this fraction of the way.

# This is a vertex on its way to the records. It is `two_sided` if a viewer may get its light from behind.
Landing: Any = ti.types.struct(
    is_new=i32,
    position=Point3,
    normal=Normal3,
    flux=Spectrum,
    cosine=f32,
    receiver=f32,
    two_sided=i32,
    place=vec2,
    lens=vec2,
    splatted=f32,
    merged=f32,
    is_cached=i32,
)


@ti.func
def _project(wave: WaveRef, lane: Lane, name: u32) -> f32:
    """Finds where the camera sees the vertex, and the ray from it to the lens. Returns its use as a splat."""
    vertex, camera, ray = wave.landings[lane], wave.job.camera, wave.interactions[lane].direct.ray
    sampler, use = wave.paths.sampler.load(lane), 0.0
    if camera.lens_radius > 0:
        vertex.lens = vec2(keyed_number(sampler, name + u32(1)), keyed_number(sampler, name + u32(2)))
    seen = seen_through_lens(camera, vertex.position, vertex.lens)
    vertex.place, cosine = seen.place, dot(seen.direction, vertex.normal)
    is_in_view = (seen.place > -FILTER_REACH).all() and (
        seen.place < wave.job.last_pixel + (1 + FILTER_REACH)
    ).all()
    if is_in_view and seen.depth > camera.near and (vertex.two_sided or cosine < 0):
        spread = pixel_cross_section(True, camera, vertex.position, seen.direction)
        score = (
            wave.job.guide.techniques.splatting * spread * ti.select(vertex.normal.norm_sqr() > 0, PI, 4 * PI)
        )
        use = use_of(score, wave.emitted[lane].others)
        offset = (
            ti.select(cosine < 0, 2, -2) * wave.interactions[lane].vertex.point.ray_offset * vertex.normal
        )
        far = _SHORT_OF_CAMERA * (seen.depth - camera.near) / seen.cosine
        ray.origin, ray.direction, ray.near, ray.far = vertex.position + offset, -seen.direction, 0, far
        ray.source, ray.target = PrimitiveId(NONE, NONE), NONE
    return use


@ti.func
def _find_uses(wave: WaveRef, lane: Lane) -> None:
    emitted, vertex, job = wave.emitted[lane], wave.landings[lane], wave.job
    name = u32(_NUMBER) + u32(4 * emitted.vertices)
    emitted.vertices += 1
    kept, u = ti.min(_KEPT_VERTICES / emitted.vertices, 1), keyed_number(wave.paths.sampler.load(lane), name)
    uses, merging = vec2(0), job.guide.techniques.merging
    if not emitted.is_first:
        score = ti.select(vertex.normal.norm_sqr() > 0, PI * merging.x, 4 * PI * vertex.cosine * merging.y)
        uses.y = use_of(score, emitted.others)
        if job.guide.techniques.splatting > 0:
            uses.x = _project(wave, lane, name)
    uses *= job.kept_vertices
    vertex.splatted, vertex.merged = ti.select(u < kept * uses, 1 / ti.max(uses, 1e-30), 0.0)
    vertex.is_cached = u < kept and wave.tasks[lane].index < job.cached_paths
    vertex.flux *= emitted.power / kept
    wave.interactions[lane].direct.needs_ray = vertex.splatted > 0


@ti.func
def _hides(wave: Constant, lane: Lane, hit: HitRef, direction: Direction3Ref) -> i32:
    """Tells whether the camera's ray would surely stop there. The path that takes the splat settles the rest."""
    item = wave.scene.objects[coords_at(wave.scene, hit.primitive, hit.u, hit.v).object]
    return (
        item.opaque and (item.flags & HIDDEN) == 0 and not wave.scene.materials[item.material].cull_backfaces
    )


@ti.func
def _write(wave: WaveRef, lane: Lane) -> None:
    path, emitted, vertex, direct = (
        wave.paths[lane],
        wave.emitted[lane],
        wave.landings[lane],
        wave.interactions[lane].direct,
    )
    splatted = ti.select(direct.needs_ray and direct.hit.primitive.slot == NONE, vertex.splatted, 0.0)
    vertex.is_new, direct.needs_ray = False, False
    if (splatted > 0 or vertex.merged > 0 or vertex.is_cached) and is_finite(vertex.flux.sum()):
        offset = vertex.position - path.ray.origin
        edge = emitted.edge * dot(offset, offset) / vertex.cosine
        scores = vec4(
            vertex.cosine, emitted.others, edge, ti.select(emitted.is_first, emitted.per_width, 0.0)
        )
        about = vec4(path.bounces, vertex.receiver, path.time, path.wavelength)
        uses = vec4(wave.tasks[lane].index + 1, emitted.target, splatted, vertex.merged)
        words = _Words(
            vertex.position,
            vertex.normal,
            -path.ray.direction,
            vertex.flux,
            scores,
            about,
            vertex.place,
            vertex.lens,
            uses,
            emitted.is_caustic,
        )
        record = ti.atomic_add(wave.counters[STORED], 1)
        if record < wave.job.most_stored:
            store(wave.records, record, words)


@ti.func
def store_landings(wave: WaveRef) -> None:
    """Stores each lane's landing that `is_new`."""
    direct = wave.interactions.direct
    for_each(wave.landings.is_new, _find_uses, wave)
    if any_of(direct.needs_ray, wave):
        hides = ti.static(_hides if wave.features.surface.alpha_tested else None)
        trace(wave.traversal, direct.ray, direct.needs_ray, direct.hit, True, hides, wave)
    for_each(wave.landings.is_new, _write, wave)
