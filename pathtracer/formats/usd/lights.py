"""Reads UsdLux's lights. A luminance of 1 nit is a radiance of 1."""

import functools
from collections.abc import Sequence

import numpy as np

from pathtracer import shapes
from pathtracer.analysis.defaults import LAMP_OFF
from pathtracer.errors import located
from pathtracer.formats import omissions
from pathtracer.formats.foreign import quadrics
from pathtracer.formats.usd.assets import Assets
from pathtracer.formats.usd.lux.domes import join_domes, read_dome
from pathtracer.formats.usd.lux.inputs import Inputs
from pathtracer.formats.usd.records import Prim, StageFacts
from pathtracer.scene.light import Light
from pathtracer.scene.lights import DirectionalLight, PointLight
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.materials import Lambert
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.scene import Object
from pathtracer.scene.texture import Texture
from pathtracer.scene.transform import is_similarity, nearest_rotation, transform, transform_points

__all__ = ["join_domes", "read_light"]

_SUNLIGHT, _SUN_ANGLE = 50000, 0.53
_LEAST_SIZE = 1e-4  # A normalized light with no size gets this one, in metres.


def read_light(prim: Prim, stage: StageFacts, assets: Assets) -> Sequence[Light | Object | Environment]:
    """Returns what stands for the light, in our world. `join_domes` makes one environment of all."""
    inputs = Inputs(prim)
    with located(prim.path), omissions.about(prim.path):
        inputs.warn_of_controls()
        match prim.kind:
            case "DomeLight" | "DomeLight_1":
                return [read_dome(inputs, stage, assets)]
            case "DistantLight":
                return [_distant(inputs)]
            case "SphereLight" | "DiskLight" | "RectLight" | "CylinderLight":
                return _area(inputs, stage, assets)
            case "PortalLight":  # It only guides the sampling of a dome, as our pilot does.
                if (inputs.radiance() != 1).any():
                    omissions.add("a portal's colour and intensity are ignored")
            case _:
                omissions.add(f"lights of the type {prim.kind} are left out")
    return []


def _brightness(color: np.ndarray) -> dict[str, object]:
    peak = color.max()
    return {"color": color / peak if peak else 1, "intensity": peak}


def _distant(inputs: Inputs) -> DirectionalLight:
    angle = float(np.clip(inputs.number("angle", _SUN_ANGLE), 0, 360))
    irradiance = inputs.radiance(_SUNLIGHT)
    if angle > 180:
        omissions.add("a distant light is wider than 180 degrees, and is narrowed to that")
    if angle > 0:
        square = np.sin(np.radians(angle / 2)) ** 2
        size = np.pi * (square if angle <= 180 else 2 - square)
        irradiance *= np.pi * (square if angle <= 180 else 1) / (size if inputs.number("normalize", 0) else 1)
    direction = -nearest_rotation(inputs.prim.matrix)[:, 2]
    return DirectionalLight(
        direction, angle=min(angle, 180), name=inputs.prim.path, **_brightness(irradiance)
    )


@functools.cache
def _mesh(kind: str) -> Mesh:
    """Returns the light's surface, in which each radius, side and length is 1."""
    if kind == "SphereLight":
        return shapes.sphere(64)
    mesh = {"RectLight": shapes.quad, "DiskLight": quadrics.disk}.get(
        kind, lambda: quadrics.cylinder(-0.5, 0.5)
    )()
    turn = transform(rotate=(0, 90 if kind == "CylinderLight" else 180, 0))
    return mesh.replace(positions=transform_points(turn, mesh.positions), normals=None)


def _sizes(inputs: Inputs) -> np.ndarray:
    radius = inputs.number("radius", 0.5)
    return np.abs(
        {
            "RectLight": (inputs.number("width", 1), inputs.number("height", 1), 1),
            "DiskLight": (radius, radius, 1),
            "CylinderLight": (inputs.number("length", 1), radius, radius),
            "SphereLight": (radius, radius, radius),
        }[inputs.prim.kind]
    )


def _surface_area(mesh: Mesh, matrix: np.ndarray) -> float:
    a, b, c = (mesh.positions @ matrix[:3, :3].T)[mesh.triangles.T]
    return float(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2)


def _area(inputs: Inputs, stage: StageFacts, assets: Assets) -> Sequence[Light | Object]:
    prim, sizes, radiance = inputs.prim, _sizes(inputs), inputs.radiance()
    is_point = prim.kind == "SphereLight" and (inputs.number("treatAsPoint", 0) or not sizes.any())
    if is_normalized := inputs.number("normalize", 0):
        sizes = np.where(sizes > 0, sizes, _LEAST_SIZE / stage.meters_per_unit)
    matrix = prim.matrix @ np.diag([*sizes, 1])
    is_ball = prim.kind == "SphereLight" and is_similarity(matrix)
    radius = np.linalg.norm(matrix[:3, 0])
    area = 4 * np.pi * radius**2 if is_ball else _surface_area(_mesh(prim.kind), matrix)
    if not area:
        omissions.add("a light has no area, and so gives no light")
        return [PointLight(matrix[:3, 3], intensity=0, name=prim.path)]
    if is_normalized:
        radiance *= stage.meters_per_unit**2 / area
    if is_ball:
        fields = _brightness(radiance * area / 4)
        return [PointLight(matrix[:3, 3], radius=0 if is_point else radius, name=prim.path, **fields)]
    image = inputs.image(assets) if prim.kind == "RectLight" else None
    glow = Lambert(0, emission=radiance if image is None else Texture(image, scale=radiance, wrap="clamp"))
    glow = glow if glow.emits else glow.replace(name=LAMP_OFF)
    return [
        Object(_mesh(prim.kind), glow, matrix, name=prim.path, visible_to_camera=False, casts_shadows=False)
    ]
