"""What is put around a model to photograph it: lamps, a ground, a backdrop and a studio."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from pathtracer import shapes
from pathtracer.analysis.bounds import subject_of
from pathtracer.analysis.defaults import LAMP_OFF
from pathtracer.errors import InputError
from pathtracer.images.cube_map import latlong_directions
from pathtracer.scene.base import MAX_COORDINATE, Amount, Color, Description
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.materials import Lambert
from pathtracer.scene.scene import Object, Scene, outlines
from pathtracer.scene.texture import Texture
from pathtracer.scene.transform import look_at, transform

# These two are in units of the model's diagonal. Without the gap, a model's flat base would lie in the ground.
_GROUND_SIDE, _GROUND_GAP = 40, 1e-4
_GROUND_ALBEDO, _SHADOW_FADE = 0.7, 0.15
_Floats = tuple[float, ...]
_KEY_LIGHT = (-0.3, 1, 0.55)
# Each panel of the studio has a direction, the tangents of its half width and half height, and a radiance.
_SOFT_BOXES: tuple[tuple[_Floats, _Floats, float], ...] = (
    (_KEY_LIGHT, (0.36, 0.36), 6.0),
    ((0.1, 1, -0.3), (0.55, 0.3), 1.6),
    ((1, 0.3, 0.5), (0.16, 0.55), 2.6),
    ((-1, 0.3, -0.1), (0.1, 0.55), 2.6),
    ((-0.1, 0.2, 1), (0.45, 0.2), 1.0),
)
# Black flags give chrome its dark bands, and glass an outline against white.
_FLAGS: tuple[tuple[_Floats, _Floats], ...] = (
    ((0.7, 0.2, -1), (0.5, 0.7)),
    ((-1, 0.2, -0.7), (0.5, 0.7)),
    ((-1, 0.15, 0.7), (0.22, 0.4)),
    ((1, 0.15, -0.05), (0.16, 0.4)),
)
_WALL_AT_HORIZON, _WALL_ABOVE, _FLAG_RADIANCE = 0.16, 0.34, 0.01
# The studio's floor is plain within the first of these distances, in diagonals, and fully painted beyond the second.
_PLAIN_FLOOR, _PAINTED_FLOOR = 0.5, 1.5
_FAR_ALBEDO, _ALBEDO_BY_FLAG, _ALBEDO_BY_BOX = 0.4, 0.02, 0.95
_FLOOR_TEXELS, _FLOOR_ANGLES = 256, 1024
# `env` takes this name for the lighting that the studio had in release 0.2, so that its renders can go on.
RELEASED_STUDIO = "studio-0.2"
_RELEASED_SOFT_BOXES = (
    ((-0.55, 0.75, 0.6), (0.36, 0.36), 3.6),
    ((0, 1, -0.1), (0.55, 0.4), 1.1),
    ((1, 0.35, 0.35), (0.16, 0.5), 1.6),
    ((-0.8, 0.4, -0.8), (0.1, 0.45), 2.0),
)
_RELEASED_WALL = 0.3

_Side = Annotated[float, Field(gt=0, le=MAX_COORDINATE)]


class _AreaLight(Description):
    size: Annotated[
        tuple[_Side, _Side], BeforeValidator(lambda value: (value,) * 2 if np.ndim(value) == 0 else value)
    ]
    intensity: Amount
    color: Color


def area_light(
    position: Any,
    target: Any = (0, 0, 0),
    *,
    size: Any = 1,
    intensity: float = 1,
    color: Any = 1,
    **fields: Any,
) -> Object:
    """A glowing rectangle at `position` that faces `target`. `size` is its side, or its width and height.

    From afar it is as bright as a point light of that `intensity`, whatever its size. The camera does not see it.
    `fields` are those of `Object`.
    """
    light = _AreaLight(size=size, intensity=intensity, color=color)
    glow = Lambert(0, emission=np.multiply(light.color, light.intensity / np.prod(light.size)))
    glow = glow if glow.emits else glow.replace(name=LAMP_OFF)
    matrix = look_at(position, target) @ transform(scale=(*light.size, 1))
    return Object(shapes.quad(), glow, matrix, **{"name": "area light", "visible_to_camera": False} | fields)


class StudioGround(Object):
    """The shadow catcher of a studio. A scene that has one is framed and shaded as a studio shot."""


def is_studio(scene: Scene) -> bool:
    return any(type(item) is StudioGround for item in scene.objects)


def key_shadow(scene: Scene) -> Iterator[np.ndarray]:
    """Yields the points of the ground that the key light's centre casts the subject on. Only a studio has any."""
    for ground in (item for item in scene.objects if type(item) is StudioGround):
        for outline in outlines(subject_of(scene).objects):
            yield outline - np.outer(outline[:, 1] - ground.transform[1, 3], _KEY_LIGHT) / _KEY_LIGHT[1]


class Stage:
    """Adds a backdrop, a ground and a studio to scenes. The first scene places the ground, so that it holds still."""

    def __init__(self, backdrop: Any = None, ground: bool = False, studio: bool = False) -> None:
        for name, value in ("ground", ground), ("studio", studio):
            if not isinstance(value, bool | np.bool_):
                raise InputError(f"{name}: should be true or false, got {value!r}")
        self._backdrop = Scene(backdrop=backdrop).backdrop
        self._has_ground = ground or studio
        self._lighting = _studio_lighting() if studio else None
        self._ground: Object | None = None

    def around(self, scene: Scene) -> Scene:
        changes: dict[str, Any] = {}
        if self._lighting:
            changes = {
                "environment": self._lighting,
                "backdrop": 1 if scene.backdrop is None else scene.backdrop,
                "settings": scene.settings.replace(shadow_fade=scene.settings.shadow_fade or _SHADOW_FADE),
            }
        if self._backdrop is not None:
            changes["backdrop"] = self._backdrop
        if self._has_ground and scene.objects:
            self._ground = self._ground or _ground_under(scene, in_studio=self._lighting is not None)
            changes["objects"] = [*scene.objects, self._ground]
        return scene.replace(**changes) if changes else scene


def _ground_under(scene: Scene, in_studio: bool) -> Object:
    low, high = subject_of(scene).bounds
    size = float(np.linalg.norm(high - low)) or 1
    x, _, z = (low + high) / 2
    matrix = transform(
        translate=(x, low[1] - _GROUND_GAP * size, z), rotate=(-90, 0, 0), scale=_GROUND_SIDE * size
    )
    kind, albedo = (StudioGround, _studio_floor()) if in_studio else (Object, _GROUND_ALBEDO)
    return kind(shapes.quad(), Lambert(albedo, name="ground"), matrix, name="ground", shadow_catcher=True)


def _studio_floor() -> Texture:
    """Upright chrome and glass reflect little but the floor, so each panel goes on over it as a dark or a light wedge.

    The camera does not see those, since a catcher shows only by what share its light changes.
    """
    places = ((np.arange(_FLOOR_TEXELS) + 0.5) / _FLOOR_TEXELS - 0.5) * _GROUND_SIDE
    x, z = np.meshgrid(places, places)
    distances = np.hypot(x, z)
    angles = np.linspace(-np.pi, np.pi, _FLOOR_ANGLES + 1)
    directions = np.dstack([np.cos(angles), 0 * angles, np.sin(angles)])
    nearest = np.rint((np.arctan2(z, x) / np.pi + 1) * (_FLOOR_ANGLES / 2)).astype(int)
    albedo = _FAR_ALBEDO + (_GROUND_ALBEDO - _FAR_ALBEDO) * np.exp(-distances / _PAINTED_FLOOR)
    wedges = [(*flag, _ALBEDO_BY_FLAG) for flag in _FLAGS]
    wedges += [
        (direction, sizes, _ALBEDO_BY_BOX) for direction, sizes, _ in _SOFT_BOXES if direction[1] < 0.5
    ]
    painted = np.interp(distances, (_PLAIN_FLOOR, _PAINTED_FLOOR), (0, 1))
    for (across, _, along), half_sizes, value in wedges:
        albedo += (
            (value - albedo) * painted * _panel(directions, (across, 0, along), half_sizes)[0].take(nearest)
        )
    return Texture(np.dstack([albedo] * 3))


def _studio_lighting() -> Environment:
    directions = latlong_directions(128)
    radiance = _WALL_AT_HORIZON + (_WALL_ABOVE - _WALL_AT_HORIZON) * np.abs(directions[..., 1])
    for direction, half_sizes in _FLAGS:
        radiance += (_FLAG_RADIANCE - radiance) * _panel(directions, direction, half_sizes)[0]
    for direction, half_sizes, level in _SOFT_BOXES:
        covered, offsets = _panel(directions, direction, half_sizes)
        # A soft box dims toward its rim, so that even a flat mirror shows a gradient.
        radiance += level * covered * np.exp(-0.5 * np.square(offsets).sum(axis=2))
    return Environment(radiance)


def released_studio_lighting() -> Environment:
    directions = latlong_directions(128)
    radiance = np.full(directions.shape[:2], _RELEASED_WALL)
    for direction, half_sizes, level in _RELEASED_SOFT_BOXES:
        radiance += level * _panel(directions, direction, half_sizes)[0]
    return Environment(radiance)


def _panel(directions: np.ndarray, centre: Any, half_sizes: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns how much of each direction a panel covers, and the offsets from its centre, which are 1 at its rim."""
    local = directions @ look_at((0, 0, 0), centre)[:3, :3]
    offsets = np.abs(local[..., :2]) / np.maximum(local[..., 2:], 1e-6) / half_sizes
    return (4 * (1.125 - offsets)).clip(0, 1).prod(axis=2), offsets
