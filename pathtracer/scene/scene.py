"""Describes a scene, and the objects that are placed in it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, InstanceOf, field_validator, model_validator

from pathtracer.errors import InputError
from pathtracer.images.color import css_color
from pathtracer.images.origins import origin_of
from pathtracer.scene import library
from pathtracer.scene.base import Description, is_real
from pathtracer.scene.camera import Camera
from pathtracer.scene.light import Light
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.material import Material
from pathtracer.scene.materials import model_of
from pathtracer.scene.medium import GRIDS, Medium
from pathtracer.scene.mesh import ExactSphere, Mesh, rest_of
from pathtracer.scene.motion import Movers, OptionalMover
from pathtracer.scene.settings import Settings
from pathtracer.scene.transform import (
    affine_matrices,
    affine_matrix,
    box_corners,
    is_similarity,
    placed_points,
    pseudo_inverse,
    transform_points,
)

MAX_ID = 2**31 - 1
_MAX_COPIES = 10**7  # The instances of one mesh may add this many vertices to `outlines`.
_POINTS_AT_ONCE = 2**15
_Whole = BeforeValidator(lambda value: int(value) if isinstance(value, np.integer) else value)


class Animation(NamedTuple):
    name: str
    duration: float  # It is in seconds.


class Object(Description):
    """A mesh placed in the world. Objects that hold the same `Mesh` are instances of it.

    `material` may be the name of one in the library. A mirroring `transform` keeps the front outward. A `movable`
    object has a BVH of its own, so that `Renderer.update` can move it without building one. A `medium` fills the mesh.
    Without a material, it then has no surface.

    `instances`, of shape (n, 4, 4) or (n, 3, 4), repeats the mesh: copy i stands at `transform @ instances[i]`. The
    copies are still one object, with one name and one id, and a million of them cost little.

    `id` is its value in the layer `object_id`, which the parts of one thing may share. `class_id` and `class_name`
    label it in a dataset. `part` numbers the pieces into which a model's materials split one thing: without an `id`,
    they share one for as long as they have the same name, class and transform.

    Four flags depart from physics. Without `visible_to_camera`, the camera sees through it. The camera sees the
    background in place of a `holdout`, and in place of a `shadow_catcher` too, but darkened by the shadows on it.
    Without `casts_shadows`, only the camera, mirrors and glass see it.
    """

    positional = ("mesh", "material", "transform")

    mesh: InstanceOf[Mesh]
    material: InstanceOf[Material] | None = None
    transform: Annotated[np.ndarray, BeforeValidator(affine_matrix)] = Field(
        default_factory=lambda: np.eye(4)
    )
    name: str = ""
    movable: bool = False
    medium: InstanceOf[Medium] | None = None
    motion: OptionalMover = Field(None, repr=False)
    id: Annotated[int, Field(ge=1, le=MAX_ID, strict=True), _Whole] | None = None
    class_id: Annotated[int, Field(ge=0, le=MAX_ID, strict=True), _Whole] = 0
    class_name: str = ""
    shadow_catcher: bool = False
    holdout: bool = False
    visible_to_camera: bool = True
    casts_shadows: bool = True
    part: Annotated[int, Field(ge=0, strict=True), _Whole] | None = None
    instances: Annotated[np.ndarray, BeforeValidator(affine_matrices)] | None = Field(None, repr=False)

    def replace(self, **changes: Any) -> Self:
        """Returns a validated copy with some fields changed. A glTF file's animation follows a new `transform`."""
        changed = super().replace(**changes)
        if self.motion and changes.keys() & {"transform", "motion"} == {"transform"}:
            return changed.replace(
                motion=self.motion.following(changed.transform @ pseudo_inverse(self.transform))
            )
        return changed

    def at(self, time: float) -> "Object":
        """Returns the object where its motion takes it in `time` seconds."""
        return _objects_at([self], time)[0]

    @property
    def copy_count(self) -> int:
        """Gives the number of `instances`, or 1 without them."""
        return 1 if self.instances is None else len(self.instances)

    def placements(self, which: Any = np.s_[:]) -> np.ndarray:
        """Returns the (n, 4, 4) transforms to the world of all its copies, or of those that `which` indexes."""
        if self.instances is None:
            return self.transform[None][which]
        return self.transform @ self.instances[which]

    def copies(self, which: Any = np.s_[:]) -> list[Self]:
        """Returns a plain object for each of its `instances`, or for those that a slice or a list selects.

        They keep its name and its `id`, and without one each gets its own. With no `instances` it returns itself.
        """
        if self.instances is None:
            return [self]
        matrices = self.placements(which).reshape(-1, 4, 4)
        matrices.flags.writeable = False
        return [self.model_copy(update={"transform": matrix, "instances": None}) for matrix in matrices]

    @property
    def is_subject(self) -> bool:
        """Tells whether the camera sees the object itself, and not what lies behind it."""
        return self.visible_to_camera and not (self.shadow_catcher or self.holdout)

    @field_validator("material", mode="before")
    @classmethod
    def _from_library(cls, value: Any) -> Any:
        if isinstance(value, Material):
            model_of(type(value))
        return library.material(value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.shadow_catcher and self.holdout:
            raise ValueError("an object is a shadow_catcher or a holdout, not both")
        if isinstance(self.mesh, ExactSphere) and not is_similarity(self.placements()):
            raise ValueError("an exact sphere must be scaled alike along all axes, and not to nothing")
        if self.medium and self.material and any(part.has_subsurface for part in self.material.parts):
            raise ValueError(
                "a material with a mean_free_path fills its object, so it cannot have a medium too"
            )
        if self.medium and self.material and self.material.interior_medium:
            raise ValueError(
                "a material with transmission_scatter fills its object, so it cannot have a medium too"
            )
        return self

    @property
    def holds_medium(self) -> bool:
        """Tells whether it has a medium of its own, or one within its material's glass."""
        return self.medium is not None or (
            self.material is not None and self.material.interior_medium is not None
        )


def _objects_at(objects: Sequence[Object], time: float) -> list[Object]:
    movers = {index: item.motion for index, item in enumerate(objects) if item.motion}
    matrices = Movers(list(movers.values())).matrices(np.array([time], float))[:, 0]
    moved = list(objects)
    for (index, mover), matrix in zip(movers.items(), matrices, strict=True):
        item = objects[index]
        mesh, transform = mover.deformed(item.mesh, time), matrix @ item.transform
        if mesh is not item.mesh and item.material and item.material.uses_object_space:
            mesh = mesh.replace(rest=rest_of(item.mesh))
        if isinstance(mesh, ExactSphere) and not is_similarity(matrix @ item.placements()):
            mesh = mesh.plain
        moved[index] = item.replace(mesh=mesh, transform=transform, motion=mover.later(time))
    return moved


def outlines(objects: Sequence[Object]) -> Iterator[np.ndarray]:
    """Yields each object's vertices in world space, or the corners of its box if its mesh has too many instances.

    An object with `instances` may take several arrays, each with the points of many copies.
    """
    meshes = {id(item.mesh): item.mesh.positions for item in objects}
    uses: Counter[int] = Counter()
    for item in objects:
        uses[id(item.mesh)] += item.copy_count
    meshes |= {
        key: box_corners(rows) for key, rows in meshes.items() if (uses[key] - 1) * len(rows) > _MAX_COPIES
    }
    for item in objects:
        points = meshes[id(item.mesh)]
        if item.instances is None:
            yield transform_points(item.transform, points)
        else:
            step = max(_POINTS_AT_ONCE // len(points), 1)
            for start in range(0, item.copy_count, step):
                yield placed_points(item.placements(np.s_[start : start + step]), points).reshape(-1, 3)


def materials_of(objects: Sequence[Object]) -> list[Material]:
    """Lists the objects' materials, each once."""
    return list({id(item.material): item.material for item in objects if item.material}.values())


class Scene(Description):
    """Everything that is rendered. `warnings` name what a file held that the scene does not.

    `medium` fills all space that no object does. The camera sees the `backdrop`, a colour or an image, in place of
    the environment, which still gives the light. `animations` are those of its file. `files` are all that were read
    to load it, and no output may replace one of them.
    """

    positional = ("objects",)

    objects: tuple[InstanceOf[Object], ...] = ()
    lights: tuple[InstanceOf[Light], ...] = ()
    cameras: tuple[InstanceOf[Camera], ...] = ()
    environment: InstanceOf[Environment] | None = None
    settings: Settings = Field(default_factory=Settings)
    warnings: tuple[str, ...] = ()
    medium: InstanceOf[Medium] | None = None
    backdrop: np.ndarray | None = None
    animations: tuple[Animation, ...] = ()
    files: tuple[Path, ...] = Field((), repr=False)

    @property
    def bounds(self) -> np.ndarray:
        """Gives the lowest and the highest corner of the objects' box, as a (2, 3) array. It is 0 with no objects."""
        boxes = list(map(box_corners, outlines(self.objects)))
        return box_corners(np.concatenate(boxes or [np.zeros((1, 3))]))[[0, -1]]

    @property
    def has_motion(self) -> bool:
        """Tells whether any object, light or camera has a motion."""
        return any(part.motion for parts in (self.objects, self.lights, self.cameras) for part in parts)

    def at(self, time: float) -> Self:
        """Returns the scene with its objects, lights and cameras where their motions take them in `time` seconds."""
        if not is_real(time) or not np.isfinite(time):
            raise InputError(f"time: should be a number of seconds, got {time!r}")
        return self.replace(
            objects=_objects_at(self.objects, time),
            lights=[light.at(time) for light in self.lights],
            cameras=[camera.at(time) for camera in self.cameras],
        )

    def with_origins(self) -> Self:
        """Adds the files and the warnings of the images that were read in Python, and not by a scene file."""
        materials = materials_of(self.objects)
        media = filter(None, [self.medium, *(item.medium for item in self.objects)])
        images: list[Any] = [getattr(medium, name) for medium in media for name in GRIDS]
        images += [texture.image for material in materials for texture in material.images]
        images += [getattr(light, "image", None) for light in self.lights]
        images += [profile.candelas for light in self.lights if (profile := getattr(light, "profile", None))]
        origin = origin_of([*images, self.backdrop, self.environment and self.environment.radiance])
        files = [path for path in origin.files if path not in self.files]
        warnings = [text for text in origin.warnings if text not in self.warnings]
        if not (files or warnings):
            return self
        return self.replace(files=[*self.files, *files], warnings=[*self.warnings, *warnings])

    @field_validator("medium")
    @classmethod
    def _finite(cls, medium: Medium | None) -> Medium | None:
        if medium is not None and not medium.bounds:
            if medium.density is not None:
                raise ValueError("a grid that fills no object needs bounds")
            if (np.greater(medium.emission, 0) & (medium.extinction == 0)).any():
                raise ValueError("it would emit without end; give it absorption or bounds")
        return medium

    @field_validator("environment", mode="before")
    @classmethod
    def _from_radiance(cls, value: Any) -> Any:
        return value if value is None or isinstance(value, Environment) else Environment(value)

    @field_validator("backdrop", mode="before")
    @classmethod
    def _backdrop_image(cls, value: Any) -> np.ndarray | None:
        """Takes what an environment does, and also a CSS colour such as "white" or "#f0e8d8".

        A dict has the `image` and its `color_space`.
        """
        if value is None:
            return None
        if not isinstance(value, dict):
            pixels = Environment((isinstance(value, str) and css_color(value)) or value).radiance
        elif value.keys() == {"image", "color_space"}:
            pixels = Environment(value["image"], color_space=value["color_space"]).radiance
        else:
            raise ValueError("a table should have the keys image and color_space")
        if pixels.min() < 0:
            raise ValueError("should not be negative")
        return pixels
