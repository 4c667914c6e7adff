"""Reads a Mitsuba XML file as a `Scene`."""

from pathlib import Path

from pathtracer.formats import omissions
from pathtracer.formats.foreign.world import World, check_object_count
from pathtracer.formats.mitsuba.document import Document
from pathtracer.formats.mitsuba.emitters import add_emitter
from pathtracer.formats.mitsuba.integrators import read_integrator
from pathtracer.formats.mitsuba.media import Media
from pathtracer.formats.mitsuba.sensors import read_sensor
from pathtracer.formats.mitsuba.shapes import Shapes
from pathtracer.formats.mitsuba.textures import Textures
from pathtracer.formats.selection import Selection
from pathtracer.scene.scene import Scene
from pathtracer.scene.settings import Settings


def read_mitsuba(path: Path, selection: Selection) -> Scene:
    document = Document(path, selection.defines or {})
    root = document.root
    world = World()
    textures = Textures(document)
    integrator = read_integrator(root.only("integrator"))
    media = Media(document, textures, integrator)
    settings = []
    for sensor in root.nested("sensor"):
        with sensor.reading():
            view, own_settings = read_sensor(sensor)
            medium = media.of(sensor.only("medium"))
        world.camera_medium = world.camera_medium if world.views else medium
        world.views += [view] if view else []
        settings.append(own_settings)
    if len(set(settings)) > 1:
        omissions.add("every camera takes the film and the sample count of the first")
    shapes = Shapes(document, textures, media, integrator)
    check_object_count(
        sum(shapes.count(shape) for shape in root.nested("shape") if shape.type != "shapegroup")
    )
    for shape in root.nested("shape"):
        world.parts += shapes.parts(shape)
    for emitter in root.nested("emitter"):
        if emitter.type == "area" and emitter.name:  # It is there for shapes to refer to.
            continue
        with emitter.reading():
            add_emitter(emitter, world, textures)
    with root.reading():
        # These matter only where a shape refers to them.
        for kind in ("bsdf", "texture", "medium", "phase", "volume", "subsurface"):
            root.nested(kind)
    first = [*settings, Settings()][0]
    return world.scene(first.replace(max_bounces=integrator.max_bounces, transparent=integrator.hides_sky))
