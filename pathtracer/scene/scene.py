"""A scene, and the objects placed in it."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, InstanceOf, field_validator, model_validator

from pathtracer.scene import library
from pathtracer.scene.base import Description
from pathtracer.scene.camera import Camera
from pathtracer.scene.light import Light
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.material import Material
from pathtracer.scene.materials import model_of
from pathtracer.scene.medium import Medium
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.settings import Settings
from pathtracer.scene.transform import affine_matrix, is_similarity


class Object(Description):
    """A mesh placed in the world. Objects that hold the same `Mesh` are instances of it.

    `material` may be the name of one in the library. A mirroring `transform` keeps the front outward.
    A `movable` object has a BVH of its own, so that `Renderer.update` can move it without building one.
    A `medium` fills the mesh. Without a material, it then has no surface.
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

    @field_validator("material", mode="before")
    @classmethod
    def _from_library(cls, value: Any) -> Any:
        if isinstance(value, Material):
            model_of(type(value))
        return library.material(value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _still_round(self) -> Self:
        if isinstance(self.mesh, ExactSphere) and not is_similarity(self.transform):
            raise ValueError("an exact sphere must be scaled alike along all axes, and not to nothing")
        return self

    @model_validator(mode="after")
    def _filled_once(self) -> Self:
        if (
            self.medium is not None
            and self.material
            and any(part.has_subsurface for part in self.material.parts)
        ):
            raise ValueError(
                "a material with a mean_free_path fills its object, so it cannot have a medium too"
            )
        return self


class Scene(Description):
    """Everything that is rendered. `warnings` name what a file held that the scene does not.

    `medium` fills all space that no object does.
    """

    positional = ("objects",)

    objects: tuple[InstanceOf[Object], ...] = ()
    lights: tuple[InstanceOf[Light], ...] = ()
    cameras: tuple[InstanceOf[Camera], ...] = ()
    environment: InstanceOf[Environment] | None = None
    settings: Settings = Field(default_factory=Settings)
    warnings: tuple[str, ...] = ()
    medium: InstanceOf[Medium] | None = None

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
