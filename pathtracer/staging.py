"""What is put around a model to photograph it: lamps, a ground, a backdrop and a studio."""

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
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import look_at, transform

# These two are in units of the model's diagonal. Without the gap, a model's flat base would lie in the ground.
_GROUND_SIDE, _GROUND_GAP = 40, 1e-4
_GROUND_ALBEDO, _SHADOW_FADE = 0.7, 0.15
# Each soft box of the studio has a direction, the tangents of its half width and half height, and a radiance.
_SOFT_BOXES = (
    ((-0.55, 0.75, 0.6), (0.36, 0.36), 3.6),
    ((0, 1, -0.1), (0.55, 0.4), 1.1),
    ((1, 0.35, 0.35), (0.16, 0.5), 1.6),
    ((-0.8, 0.4, -0.8), (0.1, 0.45), 2.0),
)
_WALL_RADIANCE = 0.3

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
            self._ground = self._ground or _ground_under(scene)
            changes["objects"] = [*scene.objects, self._ground]
        return scene.replace(**changes) if changes else scene


def _ground_under(scene: Scene) -> Object:
    low, high = subject_of(scene).bounds
    size = float(np.linalg.norm(high - low)) or 1
    x, _, z = (low + high) / 2
    matrix = transform(
        translate=(x, low[1] - _GROUND_GAP * size, z), rotate=(-90, 0, 0), scale=_GROUND_SIDE * size
    )
    return Object(
        shapes.quad(), Lambert(_GROUND_ALBEDO, name="ground"), matrix, name="ground", shadow_catcher=True
    )


def _studio_lighting() -> Environment:
    directions = latlong_directions(128)
    radiance = np.full(directions.shape[:2], _WALL_RADIANCE)
    for direction, half_sizes, level in _SOFT_BOXES:
        local = directions @ look_at((0, 0, 0), direction)[:3, :3]
        offsets = np.abs(local[..., :2]) / np.maximum(local[..., 2:], 1e-6) / half_sizes
        radiance += level * (4 * (1.125 - offsets)).clip(0, 1).prod(axis=2)
    return Environment(radiance)
