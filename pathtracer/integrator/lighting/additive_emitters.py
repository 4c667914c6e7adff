"""Adds the light of the emitters that a ray passes through: those with `additive_emission`, or without shadows.

The ray is traced again, as far as its hit. Each such emitter on the way is offered once, counted, and rejected.
"""

from pathtracer.compute.lanes import for_all
from pathtracer.compute.types import Constant, Direction3Ref, HitRef, Lane, LanesRef, WaveRef, i32, ti
from pathtracer.compute.vectors import FAR, dot
from pathtracer.geometry.traversal import trace
from pathtracer.integrator.core.state import WITHOUT_OBJECTS
from pathtracer.integrator.lighting.mis import add_found_surface, transmittance_to
from pathtracer.integrator.rays import mattes
from pathtracer.lights import area
from pathtracer.packed.layout import LAMP
from pathtracer.packed.point import coords_at, point_of, shape_at


@ti.func
def _shorten(wave: WaveRef, lane: Lane) -> None:
    """The shadow ray's place is free until the vertex is shaded."""
    here = wave.interactions[lane]
    here.direct.ray = wave.paths.ray.load(lane)
    here.direct.ray.far = here.hit.distance


@ti.func
def _add_passed(wave: Constant, lane: Lane, hit: HitRef, direction: Direction3Ref) -> i32:
    scene = ti.static(wave.scene)
    path = wave.paths[lane]
    coords = coords_at(scene, hit.primitive, hit.u, hit.v)
    item = scene.objects[coords.object]
    record = scene.materials[item.material]
    is_passed = record.additive_emission
    if ti.static(wave.features.surface.flagged):
        if mattes.is_absent(wave, lane, coords.object, False):
            is_passed = mattes.passes_unshadowed(wave, lane, coords.object, False)
        is_passed = is_passed and not mattes.is_hidden(wave, lane, coords.object, False)
        if ti.static(wave.features.paths.composited):
            is_passed = is_passed and (path.matte.caught != WITHOUT_OBJECTS or (item.flags & LAMP) != 0)
    if is_passed and item.first_light >= 0 and not (path.unshadowed and path.pdf < FAR):
        shape = shape_at(scene, hit.primitive.slot, coords)
        point = point_of(wave.features, shape, coords.weights)
        heading = path.ray.direction
        cosine = -dot(heading, point.normal)
        if cosine > 0 or record.double_sided:
            radiance = area.emission(scene, hit.primitive.slot, coords.weights, coords.time, -heading)
            radiance *= transmittance_to(wave, lane, hit.distance)
            add_found_surface(wave, lane, radiance, hit, coords, shape, point)
    return False


@ti.func
def shade_additive_emitters(wave: WaveRef, wanted: LanesRef) -> None:
    direct = wave.interactions.direct
    for_all(_shorten, wave)
    trace(wave.traversal, direct.ray, wanted, direct.hit, False, _add_passed, wave)
