"""What the cases are built from. The camera frames the plane z = 0 from -1 to 1, so a place is a point of it."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from pathtracer import shapes
from pathtracer.conformance.case import Picture
from pathtracer.scene.camera import Camera
from pathtracer.scene.light import Light
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Lambert
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Object, Scene
from pathtracer.scene.transform import transform

DISTANCE = 4.0
CAMERA = Camera((0, 0, DISTANCE), fov=math.degrees(2 * math.atan(1 / DISTANCE)), near=0.1, far=100)
QUAD, BOX = shapes.quad(), shapes.box()
FRONT = np.array([0.0, 0.0, 1.0])
# Unequal channels tell a gain from a gamma, and show their own order.
PAINT, BLUE, BLACK = np.array([0.8, 0.5, 0.3]), np.array([0.1, 0.3, 0.7]), np.zeros(3)
HALVES = {"left": (-0.5, 0), "right": (0.5, 0)}
QUARTERS = {
    "top left": (-0.5, 0.5),
    "top right": (0.5, 0.5),
    "bottom left": (-0.5, -0.5),
    "bottom right": (0.5, -0.5),
}


def stage(
    *objects: Object, lights: Iterable[Light] = (), environment: Any = 0, camera: Camera = CAMERA
) -> Scene:
    return Scene(objects, lights=list(lights), environment=environment, cameras=[camera])


def matte(color: Any = PAINT, double_sided: bool = False, **options: Any) -> Material:
    """Makes a Lambert material that is single-sided or double-sided as in glTF, so that it is exported exactly."""
    return Lambert(color, double_sided=double_sided, cull_backfaces=not double_sided, **options)


def glow(radiance: Any, **options: Any) -> Material:
    return matte(0, emission=radiance, **options)


def card(material: Material, mesh: Mesh = QUAD, **steps: Any) -> Object:
    return Object(mesh, material, transform(**steps))


def wall(material: Material, **steps: Any) -> Object:
    """Makes a card that fills the view, and reaches past it for wide pixel filters."""
    return card(material, scale=3, **steps)


def even(radiance: Any) -> Picture:
    return lambda places: radiance


def halves(left: Any, right: Any) -> Picture:
    return lambda places: np.where(places[:, :1] < 0, left, right)


def quarters(colors: Any) -> Picture:
    """`colors` is an image of two rows and two columns."""
    return lambda places: np.asarray(colors)[(places[:, 1] < 0).astype(int), (places[:, 0] > 0).astype(int)]


def toward(source: Any, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the unit vectors from points of the wall to `source`, and the distances as a column."""
    offsets = np.subtract(source, np.column_stack([places, np.zeros(len(places))]))
    distances = np.linalg.norm(offsets, axis=1, keepdims=True)
    return offsets / distances, distances


def turned(degrees: float) -> np.ndarray:
    """Returns the unit vector that is turned by `degrees` from +Z toward +X."""
    return np.array([math.sin(math.radians(degrees)), 0, math.cos(math.radians(degrees))])
