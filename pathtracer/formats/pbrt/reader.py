"""Reads a pbrt-v4 file as a `Scene`."""

from functools import partial
from pathlib import Path

from pathtracer.errors import located
from pathtracer.formats.foreign.includes import Includes
from pathtracer.formats.foreign.world import World, check_object_count
from pathtracer.formats.pbrt.description import Description, named
from pathtracer.formats.pbrt.lights import add_light
from pathtracer.formats.pbrt.materials import Materials
from pathtracer.formats.pbrt.media import Media
from pathtracer.formats.pbrt.shapes import Shapes
from pathtracer.formats.pbrt.statements import included_by, read_statements
from pathtracer.formats.pbrt.textures import Textures
from pathtracer.formats.pbrt.view import read_view
from pathtracer.scene.scene import Scene


def read_pbrt(path: Path) -> Scene:
    folder = path.parent
    described = Description()
    for statement in read_statements(path, folder, Includes(partial(included_by, folder))):
        with located(f"{statement.parameters.place}: {statement.parameters}"):
            described.follow(statement)
    described.finish()

    view, settings, integrator, gain = read_view(described.view, described.camera_matrix)
    world = World(views=[view])
    textures = Textures(described, folder)
    media = Media(described, textures, integrator, gain)
    world.camera_medium = media.of(described.camera_medium)
    shapes = Shapes(Materials(described.materials, textures, integrator), media, textures, folder, gain)
    instanced = sum(len(described.objects.get(instance.type, ())) for instance, _ in described.instances)
    check_object_count(len(described.shapes) + instanced)
    world.parts += shapes.parts(described.shapes)
    used = {instance.type for instance, _ in described.instances}
    objects = {
        name: shapes.parts(members if name in used else [], True)
        for name, members in described.objects.items()
    }
    for instance, state in described.instances:
        with instance.reading():
            world.parts += [part.moved(state.matrix) for part in named(objects, instance.type, "object")]
    for light, state in described.lights:
        with light.reading():
            add_light(light, state.matrix, world, textures, gain)
    return world.scene(settings)
