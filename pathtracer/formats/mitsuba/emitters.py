"""Reads those of Mitsuba's emitters that are not on a shape."""

from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.formats import omissions
from pathtracer.formats.foreign import environments, inputs
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.foreign.world import World
from pathtracer.formats.mitsuba.sensors import half_height
from pathtracer.formats.mitsuba.textures import Textures, matrix_of
from pathtracer.scene.light import Light
from pathtracer.scene.lights import DirectionalLight, PointLight, SpotLight
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.lights.projector import ProjectorLight
from pathtracer.scene.lights.sky import Sky
from pathtracer.scene.texture import Texture
from pathtracer.scene.transform import nearest_rotation

# The columns are our environment's axes in an envmap's space.
_ENVMAP_AXES = np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]])
# These are the same axes in a sunsky's space, where Z is up and -X is north.
_SKY_AXES = np.array([[0, 0, 1], [-1, 0, 0], [0, 1, 0]])


def add_emitter(emitter: Properties, world: World, textures: Textures) -> None:
    def color(name: str) -> np.ndarray:
        return inputs.uniform(textures.color(emitter, name, 1), str(emitter))

    emitter.skip("sampling_weight", "mis_compensation")
    matrix = matrix_of(emitter)
    name = emitter.name
    emitter.nested("medium")  # Shadow rays find the emitter's medium themselves.
    match emitter.type:
        case "point":
            position = emitter.vector("position", matrix[:3, 3])
            world.lights.append(PointLight(position, color=color("intensity"), name=name))
        case "spot":
            world.lights.append(_spot(emitter, textures, color("intensity"), matrix))
        case "directional":
            direction = emitter.vector("direction", matrix[:3, 2])
            world.lights.append(DirectionalLight(direction, color=color("irradiance"), name=name))
        case "constant":
            world.add_environment(Environment(color("radiance")))
        case "envmap":
            image = environments.from_rows_on_poles(Environment(textures.image(emitter)).radiance)
            axes = nearest_rotation(matrix) @ _ENVMAP_AXES
            world.add_environment(Environment(image, intensity=emitter.number("scale", 1), orientation=axes))
        case "projector":
            scales = np.linalg.norm(matrix[:3, :3], axis=0)
            world.lights.append(_projector(emitter, textures, scales).placed(matrix))
        case "sunsky":
            turn = nearest_rotation(matrix)
            albedo = inputs.uniform(textures.color(emitter, "albedo", 0.3), "albedo")
            sky = _sky(emitter, turn, albedo)
            turned = np.eye(4)
            turned[:3, :3] = turn @ _SKY_AXES
            world.add_environment(sky.environment().replace(orientation=turned[:3, :3]))
            world.lights += [sun.placed(turned) for sun in sky.lights()]
        case "area":
            raise InputError("should be inside a shape")
        case _:
            emitter.unsupported("emitters", "are left out")


def _spot(emitter: Properties, textures: Textures, color: np.ndarray, matrix: np.ndarray) -> Light:
    """A textured spot becomes a projector that covers the square around its cone, with u along X and v along Y."""
    outer = emitter.number("cutoff_angle", 20)
    inner = emitter.number("beam_width", 0.75 * outer)
    omissions.repaired(inner > outer, "spots have a beam wider than their cutoff, and get a hard edge")
    fields: dict[str, Any] = {"inner_angle": min(inner, outer), "outer_angle": outer, "name": emitter.name}
    texture = textures.color(emitter, "texture", 1)
    if isinstance(texture, Texture) and outer < 90:
        fields |= {"up": (0, -1, 0), "fov": 2 * outer, "aspect": 1, "quantity": "intensity"}
        return _showing(texture, color=color, **fields).placed(matrix)
    color = color * inputs.uniform(texture, "a spot of 90 degrees or more")
    return SpotLight(matrix[:3, 3], direction=matrix[:3, 2], color=color, falloff="linear", **fields)


def _projector(emitter: Properties, textures: Textures, scales: np.ndarray) -> ProjectorLight:
    """Returns the light in its own space. Its true irradiance is Mitsuba's `irradiance` times pi and the Z scale."""
    given = textures.color(emitter, "irradiance", 1)
    if not isinstance(given, Texture):
        given = Texture(np.full((1, 1, 3), given, float))
    if not scales.all():
        raise InputError("to_world: the transform flattens space")
    aspect = given.image.shape[1] / given.image.shape[0]
    return _showing(
        given,
        fov=np.degrees(2 * np.arctan(half_height(emitter, aspect) * scales[1] / scales[2])),
        aspect=None if np.isclose(scales[0], scales[1], rtol=1e-4) else aspect * scales[0] / scales[1],
        intensity=np.pi * emitter.number("scale", 1) * scales[2],
        name=emitter.name,
    )


def _showing(texture: Texture, **fields: Any) -> ProjectorLight:
    """Returns a projector at the origin that shows the texture along Z."""
    image = texture.values().reshape(*texture.image.shape[:2], 3).clip(0)
    lookup = {"wrap": texture.wrap[0], "filter": texture.filter, "uv_transform": texture.uv_transform}
    return ProjectorLight((0, 0, 0), direction=(0, 0, 1), image=image, **lookup, **fields)


def _sky(emitter: Properties, turn: np.ndarray, albedo: np.ndarray) -> Sky:
    emitter.skip("complex_sun")
    fields = {
        "turbidity": emitter.number("turbidity", 3),
        "albedo": albedo,
        "sun_intensity": emitter.number("sun_scale", 1),
        "sky_intensity": emitter.number("sky_scale", 1),
        "sun_angle": emitter.number("sun_aperture", 0.5358),
    }
    if "sun_direction" in emitter:
        return Sky(emitter.vector("sun_direction") @ turn @ _SKY_AXES, **fields)
    clock = {
        "hours": emitter.number("hour", 15),
        "minutes": emitter.number("minute", 0),
        "seconds": emitter.number("second", 0),
    }
    date = emitter.integer("year", 2010), emitter.integer("month", 7), emitter.integer("day", 10)
    hours_ahead = emitter.number("timezone", 9)
    try:
        time = datetime(*date, tzinfo=timezone(timedelta(hours=hours_ahead))) + timedelta(**clock)
    except (ValueError, OverflowError) as error:
        raise InputError(f"the date and time are not valid ({error})") from None
    return Sky(
        time=time,
        latitude=emitter.number("latitude", 35.6894),
        longitude=emitter.number("longitude", 139.6917),
        **fields,
    )
