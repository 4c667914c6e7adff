"""pbrt's lights that are not on a shape."""

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats.foreign import environments, matrices
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.foreign.world import World
from pathtracer.formats.pbrt.textures import Textures
from pathtracer.scene.light import Light
from pathtracer.scene.lights import DirectionalLight, PointLight, SpotLight
from pathtracer.scene.lights.environment import Environment

# Columns: where the axes of a resampled map lie among the light's.
_MAP_AXES = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


def add_light(given: Properties, matrix: np.ndarray, world: World, textures: Textures, gain: float) -> None:
    scale = given.number("scale", 1) * gain
    if given.type == "infinite":
        world.add_environment(_infinite(given, matrix, textures, scale))
    elif given.type in ("point", "spot", "distant"):
        world.lights.append(_punctual(given, textures, scale).placed(matrix))
    else:
        given.skip()
        world.omissions.add("lights that are unknown or not supported are left out", given.type)


def _normalised(given: Properties, name: str, unscaled: float) -> float:
    """The factor that gives a light its stated power or illuminance."""
    wanted = given.number(name, -1)
    return wanted / unscaled if wanted > 0 and unscaled > 0 else 1


def _punctual(given: Properties, textures: Textures, scale: float) -> Light:
    position = given.vector("from", (0, 0, 0))
    if given.type == "point":
        return PointLight(
            position,
            color=textures.light(given, "I"),
            intensity=scale * _normalised(given, "power", 4 * np.pi),
        )
    direction = given.vector("to", (0, 0, 1)) - position
    if given.type == "distant":
        return DirectionalLight(
            direction,
            color=textures.light(given, "L"),
            intensity=scale * _normalised(given, "illuminance", 1),
        )
    outer = given.number("coneangle", 30)
    inner = abs(outer - given.number("conedeltaangle", 5))
    solid_angle = 2 * np.pi * (1 - np.cos(np.radians([inner, outer])).mean())
    return SpotLight(
        position,
        direction=direction,
        color=textures.light(given, "I"),
        intensity=scale * _normalised(given, "power", solid_angle),
        inner_angle=inner,
        outer_angle=outer,
        falloff="smoothstep",
    )


def _infinite(given: Properties, matrix: np.ndarray, textures: Textures, scale: float) -> Environment:
    if "filename" not in given:
        return Environment(
            textures.light(given, "L"), intensity=scale * _normalised(given, "illuminance", np.pi)
        )
    if "L" in given:
        raise InputError("give L or filename, not both")
    square = Environment(textures.image(name := given.text("filename"))).radiance
    with located(name):
        image = environments.from_equal_area(square)
    # pbrt counts half of a map's true illuminance.
    scale *= _normalised(given, "illuminance", environments.upper_illuminance(image) / 2)
    return Environment(image, intensity=scale, orientation=matrices.turn_of(matrix) @ _MAP_AXES)
