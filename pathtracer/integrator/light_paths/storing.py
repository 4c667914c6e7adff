"""The visitor that stores a light path's vertices, with the scores of the techniques that lie behind each.

Roulette keeps a vertex only as often as splatting or merging may have a use for it. The records are appended in any
order, and the host sorts them.
"""

from typing import Any

from pathtracer.bsdf import scattering
from pathtracer.compute.lanes import any_of, for_all, for_each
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
from pathtracer.compute.vectors import FAR, PI, dot, is_finite, largest
from pathtracer.film.filters import FILTER_REACH
from pathtracer.geometry.ray import NONE, PrimitiveId
from pathtracer.geometry.traversal import trace
from pathtracer.integrator.bidirectional.scores import cosine_at, hypot, survival_at, use_of
from pathtracer.integrator.core.interfaces import Visitor
from pathtracer.integrator.core.job import STORED
from pathtracer.integrator.core.light_vertices import TRACED_WORDS, receiver_of
from pathtracer.integrator.core.medium import scattering_at
from pathtracer.integrator.glass import panes
from pathtracer.integrator.light_paths import adjoint
from pathtracer.integrator.light_paths.shadowless import pass_shadowless
from pathtracer.integrator.light_paths.source import arrive
from pathtracer.integrator.volume.segments import collision_of
from pathtracer.media import phase
from pathtracer.packed.camera import pixel_cross_section, seen_through_lens
from pathtracer.packed.interaction import facing_normal
from pathtracer.packed.layout import HIDDEN
from pathtracer.packed.material import coverage, opacity_and_emission
from pathtracer.packed.point import coords_at
from pathtracer.sampling.sobol import keyed_number

_Words: Any = ti.types.vector(TRACED_WORDS, f32)
_NUMBER = 0x4C000000  # This names its random numbers, four for each vertex.
_KEPT_VERTICES = 16  # A longer path keeps ever fewer of its vertices.
_SHORT_OF_CAMERA = 0.999
_SPARED_BOUNCES, _MOST_SURVIVAL, _FAINT, _LEAST_USE = 32, 0.9, 0.25, 1 / 16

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
def _passes_panes(wave: WaveRef, lane: Lane) -> i32:
    """Tells whether the path has only passed panes since its target. One that starts here finds the same light."""
    passes = 0
    if ti.static(wave.features.surface.panes):
        passes = not wave.emitted[lane].is_first and wave.runs[lane].state == panes.OUTSIDE
    return passes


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
        spread = pixel_cross_section(camera, vertex.position, seen.direction)
        score = (
            wave.job.guide.techniques.splatting * spread * ti.select(vertex.normal.norm_sqr() > 0, PI, 4 * PI)
        )
        use = use_of(score, wave.emitted[lane].others)
        offset = (
            ti.select(cosine < 0, 2, -2) * wave.interactions[lane].vertex.point.ray_offset * vertex.normal
        )
        far = _SHORT_OF_CAMERA * (seen.depth - camera.near) / dot(seen.direction, camera.axes[2])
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
def _store(wave: WaveRef) -> None:
    direct = wave.interactions.direct
    for_each(wave.landings.is_new, _find_uses, wave)
    if any_of(direct.needs_ray, wave):
        hides = ti.static(_hides if wave.features.surface.alpha_tested else None)
        trace(wave.traversal, direct.ray, direct.needs_ray, direct.hit, True, hides, wave)
    for_each(wave.landings.is_new, _write, wave)


@ti.func
def _leave(wave: WaveRef, lane: Lane, width: f32, cosine: f32, merging: f32, survival: f32) -> None:
    """Adds the vertex's own score. The path's `likelihood` then tells roulette how much use the rest can be."""
    path, emitted = wave.paths[lane], wave.emitted[lane]
    emitted.others = (
        hypot(emitted.others, ti.select(emitted.is_first, emitted.per_width, merging) * width) / survival
    )
    emitted.edge, emitted.is_first = width / (cosine * survival), False
    emitted.survival *= survival
    if wave.tasks[lane].index >= wave.job.cached_paths:
        path.likelihood = emitted.survival * ti.max(
            use_of(wave.job.usual_score, emitted.others * emitted.survival), _LEAST_USE
        )


@ti.func
def _collide(wave: WaveRef, lane: Lane) -> None:
    path, emitted = wave.paths[lane], wave.emitted[lane]
    position, _ = collision_of(wave, lane)
    coefficient = scattering_at(wave, lane, position)
    cosine = ti.max(largest(coefficient), 1e-20)
    if not emitted.has_arrived:
        arrive(wave, lane, position, cosine, 0)
    if path.alive and not (_passes_panes(wave, lane) or wave.path_media[lane].properties.is_subsurface):
        flux = ti.select(coefficient > 0, collision_of(wave, lane)[1] / coefficient, 0.0)
        wave.landings[lane] = Landing(True, position, Normal3(0), flux, cosine, 0, True)
        emitted.to_light = -path.ray.direction
    else:
        path.alive, path.has_ray, wave.segments[lane].collides = False, False, False


@ti.func
def _in_media(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present):
        for_each(wave.segments.collides, _collide, wave)
        _store(wave)


@ti.func
def _leave_collision(wave: WaveRef, lane: Lane) -> None:
    ray, anisotropy = wave.paths[lane].ray, wave.path_media[lane].properties.anisotropy
    coefficient = ti.max(largest(scattering_at(wave, lane, ray.origin)), 1e-20)
    value = phase.evaluate(anisotropy, -dot(wave.emitted[lane].to_light, ray.direction))
    _leave(
        wave,
        lane,
        coefficient / value,
        coefficient,
        wave.job.guide.techniques.merging.y,
        survival_at(wave, PI),
    )


@ti.func
def _after_collisions(wave: WaveRef) -> None:
    if ti.static(wave.features.media.present):
        for_each(wave.segments.collides, _leave_collision, wave)


@ti.func
def _land(wave: WaveRef, lane: Lane) -> None:
    """The path that meets the vertex has an opacity to pass too, and chooses its own part of a mix."""
    path, here = wave.paths[lane], wave.interactions[lane]
    item, surface = wave.scene.objects[here.coords.object], here.vertex.surface
    is_mix = ti.static(wave.features.bsdf.mixed) and here.material_address != item.material
    receiver = receiver_of(wave, here.coords.object)
    if (is_mix or not scattering.is_only_delta(surface)) and not _passes_panes(wave, lane):
        flux = path.throughput
        if ti.static(wave.features.surface.alpha_tested):
            if not item.opaque:
                textures = wave.scene.materials[item.material].opacity_textures
                opacity = opacity_and_emission(wave.scene, here.coords, textures).x
                flux /= ti.min(ti.max(coverage(wave.scene, here.coords, opacity), 1e-6), 1)
        cosine = cosine_at(wave, lane, path.ray.direction)
        two_sided = is_mix or surface.lobes.glass + surface.lobes.translucent > 0
        wave.landings[lane] = Landing(
            True, here.vertex.point.position, facing_normal(here.vertex), flux, cosine, receiver, two_sided
        )
    wave.emitted[lane].only_delta = _passes_panes(wave, lane)
    if receiver != 0:  # No light comes by way of an object that casts no shadows.
        path.alive, here.scatters = False, False


@ti.func
def _visit(wave: WaveRef) -> None:
    for_each(wave.paths.alive, _land, wave)
    _store(wave)


@ti.func
def _connect(wave: WaveRef) -> None:
    for_all(adjoint.leave_out_value, wave)


@ti.func
def _follow_panes(wave: WaveRef, lane: Lane) -> None:
    """Light that passes panes and then meets a delta lobe is that of a path whose target is the first pane."""
    path, emitted, is_delta = wave.paths[lane], wave.emitted[lane], wave.interactions[lane].chosen.is_delta
    if (emitted.only_delta and not is_delta) or (emitted.is_first and emitted.is_through_panes and is_delta):
        path.alive = False
    wave.runs[lane].state *= wave.runs[lane].kind != 0
    panes.advance(wave, lane, emitted.light_distance >= FAR)


@ti.func
def _go_on(wave: WaveRef, lane: Lane) -> None:
    """Plays roulette by the flux that is left, and by its use."""
    path = wave.paths[lane]
    cosine = cosine_at(wave, lane, path.ray.direction)
    width = wave.emitted[lane].width
    _leave(wave, lane, width, cosine, wave.job.guide.techniques.merging.x, survival_at(wave, width))
    survival = ti.min(largest(path.throughput) * path.likelihood / _FAINT, 1)
    survival = ti.min(survival, ti.select(path.bounces < _SPARED_BOUNCES, 1.0, _MOST_SURVIVAL))
    path.alive = wave.interactions[lane].numbers.roulette < survival and not path.is_last
    path.has_ray = path.alive
    path.throughput *= ti.select(path.alive, 1 / survival, 0.0)


@ti.func
def _depart(wave: WaveRef) -> None:
    if ti.static(wave.features.surface.panes):
        for_each(wave.paths.alive, _follow_panes, wave)
    adjoint.weigh_bounces(wave)
    for_each(wave.paths.alive, _go_on, wave)


STORING = Visitor(
    along_rays=pass_shadowless,
    in_media=_in_media,
    after_collisions=_after_collisions,
    visit=_visit,
    connect=_connect,
    depart=_depart,
)
