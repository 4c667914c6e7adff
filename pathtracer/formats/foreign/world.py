"""Gathers what a reader finds, and makes a `Scene` of it."""

from dataclasses import dataclass, field, replace

import numpy as np

from pathtracer.analysis.tangents import with_tangents
from pathtracer.errors import InputError, as_name
from pathtracer.formats import omissions
from pathtracer.formats.foreign.cameras import View
from pathtracer.formats.foreign.matrices import MIRROR, mirrors
from pathtracer.formats.foreign.media import Sides, with_media
from pathtracer.scene.light import Light
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.material import Material
from pathtracer.scene.medium import Medium
from pathtracer.scene.mesh import ExactSphere, Mesh
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.settings import Settings
from pathtracer.scene.transform import is_similarity

MAX_OBJECTS = 10**7


def check_object_count(count: int) -> None:
    """Refuses too many objects. A reader calls it before it makes them."""
    if count > MAX_OBJECTS:
        raise InputError(f"the scene has more than {MAX_OBJECTS:,} objects")


@dataclass(frozen=True)
class Part:
    """Holds an object that may still be moved. One without a material is a boundary between media."""

    mesh: Mesh
    material: Material | None
    matrix: np.ndarray
    name: str = ""
    sides: Sides = field(default_factory=Sides)
    visible_to_camera: bool = True

    def moved(self, matrix: np.ndarray) -> "Part":
        return replace(self, matrix=matrix @ self.matrix)


@dataclass
class World:
    lights: list[Light] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    camera_medium: Medium | None = None
    parts: list[Part] = field(default_factory=list)
    _environment: Environment | None = None
    _meshes: dict[tuple[int, int], Mesh] = field(default_factory=dict)

    def add_environment(self, added: Environment) -> None:
        first, second = sorted(
            [self._environment or Environment(0), added], key=lambda sky: -sky.radiance.size
        )
        if second.radiance.size > 3:
            omissions.add("there are several environment maps; only the largest is used")
        elif second.radiance.any():
            radiance = first.radiance * first.intensity + second.radiance * second.intensity
            first = first.replace(radiance=radiance, intensity=1)
        self._environment = first if self._environment else added

    def scene(self, settings: Settings) -> Scene:
        """Builds the scene. Our cameras are right-handed, so for a left-handed one the world is mirrored."""
        mirrored = bool(self.views) and self.views[0].mirrored
        matrix = MIRROR if mirrored else np.eye(4)
        cameras = [view.camera for view in self.views if view.mirrored == mirrored]
        if len(cameras) < len(self.views):
            omissions.add("cameras whose handedness is not that of the first are left out")
        objects = [
            Object(
                self._mesh(part),
                part.material,
                matrix @ part.matrix,
                name=as_name(part.name),
                visible_to_camera=part.visible_to_camera,
            )
            for part in self.parts
        ]
        sky = self._environment
        scene = Scene(
            objects,
            lights=[light.placed(matrix) for light in self.lights],
            cameras=cameras,
            environment=sky and sky.replace(orientation=matrix[:3, :3] @ sky.orientation),
            settings=settings,
        )
        return with_media(scene, [part.sides for part in self.parts], self.camera_medium, matrix)

    def _mesh(self, part: Part) -> Mesh:
        """Adds tangents. In Mitsuba and pbrt the bitangent is normal x tangent, however the UVs are wound."""
        mesh = part.mesh
        is_exact = isinstance(part.mesh, ExactSphere)
        if is_exact and is_similarity(part.matrix):
            return mesh
        if is_exact:
            omissions.add("a sphere that is stretched is made of triangles", part.name)
        handedness = 0
        if part.material and part.material.tangent_uv_set is not None:
            handedness = -1 if mirrors(part.matrix) else 1
        key = id(mesh), handedness
        if key not in self._meshes:
            if handedness and mesh.uvs is not None:
                mesh = with_tangents(mesh)
                tangents = np.insert(np.asarray(mesh.tangents)[:, :3], 3, handedness, axis=1)
                mesh = mesh.replace(tangents=tangents)
            self._meshes[key] = mesh.replace() if is_exact else mesh
        return self._meshes[key]
