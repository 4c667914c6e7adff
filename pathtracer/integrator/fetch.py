"""Copies what a hit needs from the scene into its lane, with textures applied, and makes the vertex from that."""

from pathtracer.backend import Ref, ti
from pathtracer.bsdf import albedos
from pathtracer.device.material import by_name, resolve
from pathtracer.device.point import point_of, shape_at, spot_at
from pathtracer.device.shading import attributes_at, shading_of
from pathtracer.device.vertex import vertex_at
from pathtracer.lanes import for_all, for_each
from pathtracer.sampling.sobol import vertex_numbers


@ti.func
def read_surface(wave: Ref, lane: Ref) -> None:
    scene = ti.static(wave.scene)
    here = wave.interactions[lane]
    spot = spot_at(scene, here.hit.place, here.hit.u, here.hit.v)
    item = scene.objects[spot.object]
    record = scene.materials[item.material]
    values = resolve(scene, spot, record.all_textures, None)
    material = by_name(values)
    here.spot, here.shape = spot, shape_at(scene, here.hit.place.slot, spot)
    here.attributes, wave.materials[lane] = attributes_at(scene, spot, material), material
    here.material_address, here.black_back = item.material, record.black_back
    here.emits = item.first_light >= 0


@ti.func
def _build_vertex(wave: Ref, lane: Ref) -> None:
    path, here, material = wave.paths[lane], wave.interactions[lane], wave.materials[lane]
    point = point_of(wave.features, here.shape, here.spot.weights)
    shading = shading_of(wave.features, here.attributes, point, material)
    here.vertex = vertex_at(wave.scene, point, material, shading, -path.ray.direction)
    here.numbers = vertex_numbers(path.sampler, path.bounces)
    here.emits &= path.alive
    here.has_tables = ti.select(path.alive, albedos.has_tables(material, wave.features), 0)


@ti.func
def _read_albedos(wave: Ref, lane: Ref) -> None:
    vertex = wave.interactions[lane].vertex
    albedos.fill_in(wave.scene, wave.materials[lane], vertex.surface, vertex.outgoing)


@ti.func
def build_vertices(wave: Ref) -> None:
    for_all(_build_vertex, wave)
    if ti.static(wave.features.albedo_tables or wave.features.sheen):
        for_each(wave.interactions.has_tables, _read_albedos, wave)


@ti.func
def fetch(wave: Ref) -> None:
    for_each(wave.paths.alive, read_surface, wave)
    build_vertices(wave)
