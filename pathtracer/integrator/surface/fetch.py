"""Copies what a hit needs from the scene into its lane, with textures applied, and makes the vertex from that."""

from pathtracer.bsdf import albedos
from pathtracer.bsdf.models import derive
from pathtracer.compute.lanes import fill, for_all, visit
from pathtracer.compute.types import Lane, WaveRef, i32, ti, u32, uvec2
from pathtracer.integrator.core.job import PAIRING_WORD
from pathtracer.integrator.surface.textures import apply_textures
from pathtracer.packed.interaction import interaction_at
from pathtracer.packed.material import material_of
from pathtracer.packed.point import coords_at, interpolate, point_of, shape_at
from pathtracer.packed.shading import attributes_at, shading_of
from pathtracer.sampling.sobol import keyed_number, pairing_index, vertex_numbers

_MIX, _WALK = 0x4D000000, 0x57000000  # These name their random numbers.


@ti.func
def _read_surface(wave: WaveRef, lane: Lane) -> None:
    scene = ti.static(wave.scene)
    here = wave.interactions[lane]
    coords = coords_at(scene, here.hit.primitive, here.hit.u, here.hit.v)
    item = scene.objects[coords.object]
    here.coords, here.shape = coords, shape_at(scene, here.hit.primitive.slot, coords)
    u = 0.0
    if ti.static(wave.features.bsdf.mixed):
        u = keyed_number(wave.paths.sampler.load(lane), u32(_MIX) + u32(wave.paths[lane].bounces))
    address = material_of(scene, coords, u)
    here.material_address = address
    here.emits = item.first_light >= 0
    if ti.static(wave.features.surface.panes):
        wave.runs[lane].kind = item.pane
    record = scene.materials[address]
    wave.materials[lane], here.black_back = record.parameters, record.black_back
    if ti.static(wave.features.bsdf.layered):
        u = keyed_number(wave.paths.sampler.load(lane), u32(_WALK) + u32(wave.paths[lane].bounces))
        wave.materials[lane].seed = ti.bit_cast(u, i32)
    if ti.static(wave.features.surface.textured):
        state = wave.textures[lane]
        state.texture = record.textures
        state.left = record.all_textures
        state.uv_set = -1


@ti.func
def _read_attributes(wave: WaveRef, lane: Lane) -> None:
    here, material = wave.interactions[lane], wave.materials[lane]
    here.attributes = attributes_at(wave.scene, here.coords, material, here.material_address)
    if ti.static(wave.features.surface.textured):
        colors = wave.scene.objects[here.coords.object].colors
        if colors != 0:
            tint = interpolate(wave.scene, here.coords, wave.scene.vec4s, colors, 4)
            material.base_color = ti.min(material.base_color * tint.rgb, 1)
    derive(wave.features, material)


@ti.func
def _find_point(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    here.vertex.point = point_of(wave.features, here.shape, here.coords.weights)


@ti.func
def _find_shading(wave: WaveRef, lane: Lane) -> None:
    here = wave.interactions[lane]
    here.shading = shading_of(wave.features, here.attributes, here.vertex.point, wave.materials[lane])


@ti.func
def _draw_numbers(wave: WaveRef, lane: Lane) -> None:
    path, here = wave.paths[lane], wave.interactions[lane]
    numbers = vertex_numbers(path.sampler, path.bounces, here.pairing)
    if ti.static(not wave.features.lights.takes_four_numbers):
        numbers.environment = uvec2(0)  # This spares computing it.
    here.numbers = numbers


@ti.func
def _read_pairing(wave: WaveRef, lane: Lane) -> None:
    index = pairing_index(wave.tasks[lane].index, wave.paths[lane].bounces)
    wave.interactions[lane].pairing = u32(wave.job_words[PAIRING_WORD + index])


@ti.func
def _build_vertex(wave: WaveRef, lane: Lane) -> None:
    path, here, material = wave.paths[lane], wave.interactions[lane], wave.materials[lane]
    point = wave.interactions.vertex.point.load(lane)
    here.vertex = interaction_at(wave.scene, point, material, here.shading, -path.ray.direction, point.normal)
    here.emits &= path.alive
    if ti.static(wave.features.bsdf.albedo_tables or wave.features.bsdf.sheen):
        here.has_tables = ti.select(path.alive, albedos.has_tables(material, wave.features), 0)


@ti.func
def _read_albedos(wave: WaveRef, lane: Lane) -> None:
    vertex = wave.interactions[lane].vertex
    albedos.fill_in(wave.scene, wave.materials[lane], vertex.surface, vertex.outgoing)


@ti.func
def build_vertices(wave: WaveRef) -> None:
    for step in ti.static([_find_point, _find_shading, _build_vertex, _read_pairing, _draw_numbers]):
        for_all(step, wave)
    if ti.static(wave.features.bsdf.albedo_tables or wave.features.bsdf.sheen):
        wave.tabulated.count = 0
        fill(wave.tabulated, wave.interactions.has_tables)
        visit(wave.tabulated, _read_albedos, wave, False)


@ti.func
def read_surfaces(wave: WaveRef) -> None:
    fill(wave.queue, wave.paths.alive)
    visit(wave.queue, _read_surface, wave, False)
    if ti.static(wave.features.surface.textured):
        apply_textures(wave)
    visit(wave.queue, _read_attributes, wave, True)
