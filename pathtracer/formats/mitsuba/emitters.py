"""Mitsuba's emitters that are not on a shape."""

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats.foreign import environments, inputs, matrices
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.foreign.world import MEDIA, World
from pathtracer.formats.mitsuba.document import Document
from pathtracer.formats.mitsuba.textures import Textures, matrix_of
from pathtracer.scene.lights import DirectionalLight, PointLight, SpotLight
from pathtracer.scene.lights.environment import Environment

# Columns: where our environment's axes lie among an envmap's.
_ENVMAP_AXES = np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]])


def add_emitter(emitter: Properties, world: World, textures: Textures, document: Document) -> None:
    def color(name: str) -> np.ndarray:
        return inputs.uniform(textures.color(emitter, name, 1), str(emitter), world.omissions)

    emitter.skip("sampling_weight", "mis_compensation")
    matrix = matrix_of(emitter)
    name = emitter.name
    position, direction = matrix[:3, 3], matrix[:3, 2]
    if emitter.nested("medium"):
        world.omissions.add(MEDIA)
    match emitter.type:
        case "point":
            world.lights.append(
                PointLight(emitter.vector("position", position), color=color("intensity"), name=name)
            )
        case "spot":
            outer = emitter.number("cutoff_angle", 20)
            cone = {"inner_angle": emitter.number("beam_width", 0.75 * outer), "outer_angle": outer}
            world.lights.append(
                SpotLight(
                    position,
                    direction=direction,
                    color=color("intensity"),
                    falloff="linear",
                    name=name,
                    **cone,
                )
            )
        case "directional":
            direction = emitter.vector("direction", direction)
            world.lights.append(DirectionalLight(direction, color=color("irradiance"), name=name))
        case "constant":
            world.add_environment(Environment(color("radiance")))
        case "envmap":
            image = Environment(document.find(emitter.text("filename"))).radiance
            world.add_environment(
                Environment(
                    environments.from_rows_on_poles(image),
                    intensity=emitter.number("scale", 1),
                    orientation=matrices.turn_of(matrix) @ _ENVMAP_AXES,
                )
            )
        case "area":
            raise InputError("should be inside a shape")
        case _:
            emitter.skip()
            world.omissions.add("emitters that are unknown or not supported are left out", emitter.type)
