"""Reads those of pbrt's lights that are not on a shape."""

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats.foreign import environments, matrices
from pathtracer.formats.foreign.properties import Properties
from pathtracer.formats.foreign.world import World
from pathtracer.formats.pbrt.textures import Textures
from pathtracer.images.color import LUMINANCE
from pathtracer.scene.light import Light
from pathtracer.scene.lights import DirectionalLight, PointLight, ProjectorLight, SpotLight
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.transform import nearest_rotation, unit

# The columns are the axes of a resampled map, in the light's space.
_MAP_AXES = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
_PER_STERADIAN = {"quantity": "intensity", "filter": "nearest"}
# A goniometric light is a cube of projectors. It is turned, so that its dark seams lie on no plane of symmetry.
_CUBE_AXES = matrices.rotation(np.array([1.0, 2.0, 3.0]), 37)[:3, :3]
_FACE_TEXELS = 256, 1024  # A face of that cube has between these counts of texels across.


def add_light(given: Properties, matrix: np.ndarray, world: World, textures: Textures, gain: float) -> None:
    scale = given.number("scale", 1) * gain
    if given.type == "infinite":
        world.add_environment(_infinite(given, matrix, textures, scale))
    elif given.type in ("point", "spot", "distant"):
        world.lights.append(_punctual(given, textures, scale).placed(matrix))
    elif given.type == "projection":
        world.lights.append(_projection(given, textures, scale).placed(matrix @ matrices.MIRROR))
    elif given.type == "goniometric":
        world.lights += [light.placed(matrix) for light in _goniometric(given, textures, scale)]
    else:
        given.unsupported("lights", "are left out")


def _normalised(given: Properties, name: str, unscaled: float) -> float:
    """Returns the factor that gives a light its stated power or illuminance."""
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


def _projection(given: Properties, textures: Textures, scale: float) -> ProjectorLight:
    """pbrt's `fov` spans the shorter side of the image. The caller must still mirror the result in X."""
    image = Environment(textures.image(given.text("filename"))).radiance.clip(0)
    half_height = np.tan(np.radians(given.fov(90) / 2)) * max(1, image.shape[0] / image.shape[1])
    fov = 2 * np.degrees(np.arctan(half_height))
    light = ProjectorLight((0, 0, 0), direction=(0, 0, 1), image=image, fov=fov, **_PER_STERADIAN)
    return light.replace(intensity=scale * _normalised(given, "power", light.image_flux() @ LUMINANCE))


def _goniometric(given: Properties, textures: Textures, scale: float) -> list[Light]:
    """Returns a projector for each face of a cube that gives light. The pole of the image is the light's Y axis."""
    color = textures.light(given, "I")
    if "filename" not in given:
        return [PointLight((0, 0, 0), color=color, intensity=scale * _normalised(given, "power", 4 * np.pi))]
    square = Environment(textures.image(name := given.text("filename"))).radiance.mean(axis=2).clip(0)
    fields = {"color": color, "intensity": scale * _normalised(given, "power", 4 * np.pi * square.mean())}
    count = int(np.clip(len(square), *_FACE_TEXELS))
    down, across = (np.mgrid[:count, :count, :1][:2] + 0.5) / count * 2 - 1
    lights: list[Light] = []
    for forward, up in zip([*_CUBE_AXES, *-_CUBE_AXES], [*np.roll(_CUBE_AXES, 1, axis=0)] * 2, strict=True):
        x, y, z = np.moveaxis(unit(forward + across * np.cross(forward, up) - down * up), 2, 0)
        with located(name):
            image = environments.equal_area_texels(square, y, np.arctan2(z, x))
        if image.any():
            aim = {"direction": forward, "up": up, "fov": 90}
            lights.append(ProjectorLight((0, 0, 0), image=image, **aim, **fields, **_PER_STERADIAN))
    return lights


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
    return Environment(image, intensity=scale, orientation=nearest_rotation(matrix) @ _MAP_AXES)
