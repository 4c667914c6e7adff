"""Reads the lights that have a surface: spheres, disks, rectangles, cylinders and meshes."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pathtracer import shapes
from pathtracer.analysis.defaults import LAMP_OFF
from pathtracer.formats import omissions
from pathtracer.formats.foreign import quadrics
from pathtracer.formats.usd.assets import Assets
from pathtracer.formats.usd.lux.inputs import Inputs, color_and_intensity
from pathtracer.formats.usd.lux.shaping import Shaping, is_shaped, read_shaping, shaped_profile
from pathtracer.formats.usd.records import StageFacts
from pathtracer.scene.light import Light
from pathtracer.scene.lights import PanelLight, PointLight
from pathtracer.scene.lights.panel import LEAST_SIDE
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Lambert
from pathtracer.scene.mesh import Mesh
from pathtracer.scene.patterns import Arithmetic
from pathtracer.scene.scene import Object
from pathtracer.scene.texture import BaseTexture, Texture
from pathtracer.scene.transform import is_similarity, nearest_rotation, transform, transform_points, unit

AREA_KINDS = _SPHERE, _DISK, _RECT, _CYLINDER = "SphereLight", "DiskLight", "RectLight", "CylinderLight"
_LEAST_SIZE = 1e-4  # A normalized light with no size gets this one, in metres.
# A tube is cut along its length too, so that light samples can prefer its near part.
_TUBE_SIDES, _TUBE_SECTIONS = 64, 8
_SHEARED = 1e-3  # Two sides are square if their cosine is below this.
_SYNC_MODES = ("materialGlowTintsLight", "independent", "noMaterialResponse")


@functools.cache
def _mesh(kind: str) -> Mesh:
    """Returns the light's surface, in which each radius, side and length is 1."""
    if kind == _SPHERE:
        return shapes.sphere(64).replace(normals=None)
    if kind == _CYLINDER:
        outline = np.column_stack([np.ones(_TUBE_SECTIONS + 1), np.linspace(0.5, -0.5, _TUBE_SECTIONS + 1)])
        mesh, turn = shapes.revolve(outline, outline, _TUBE_SIDES), transform(rotate=(0, 0, 90))
    else:
        mesh, turn = quadrics.disk() if kind == _DISK else shapes.quad(), transform(rotate=(0, 180, 0))
    return mesh.replace(positions=transform_points(turn, mesh.positions), normals=None)


def _sizes(inputs: Inputs) -> np.ndarray:
    radius = inputs.number("radius", 0.5)
    sizes = {
        _RECT: (inputs.number("width", 1), inputs.number("height", 1), 1),
        _DISK: (radius, radius, 1),
        _CYLINDER: (inputs.number("length", 1), radius, radius),
        _SPHERE: (radius, radius, radius),
    }
    return np.abs(sizes[inputs.prim.kind])


def _surface_area(mesh: Mesh, matrix: np.ndarray) -> float:
    a, b, c = (mesh.positions @ matrix[:3, :3].T)[mesh.triangles.T]
    return float(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2)


def _size_factor(inputs: Inputs, stage: StageFacts, area: float) -> float:
    """`normalize` divides by the area in the stage's units, so that a picture does not depend on `metersPerUnit`."""
    return area / stage.meters_per_unit**2 if area and inputs.number("normalize", 0) else 1


def _lamp(emission: Any) -> Material:
    glow = Lambert(0, emission=emission)
    return glow if glow.emits else glow.replace(name=LAMP_OFF)


def read_area_light(inputs: Inputs, stage: StageFacts, assets: Assets) -> Sequence[Light | Object]:
    """As in Hydra's renderers, the camera does not see such a light, and it casts no shadow."""
    prim, sizes = inputs.prim, _sizes(inputs)
    is_point = prim.kind == _SPHERE and (inputs.number("treatAsPoint", 0) or not sizes.any())
    if inputs.number("normalize", 0):
        sizes = np.where(sizes > 0, sizes, _LEAST_SIZE / stage.meters_per_unit)
    matrix = prim.matrix @ np.diag([*sizes, 1])
    is_ball = prim.kind == _SPHERE and is_similarity(matrix)
    area = 4 * np.pi * matrix[:3, 0] @ matrix[:3, 0] if is_ball else _surface_area(_mesh(prim.kind), matrix)
    if not area:
        omissions.add("a light has no area, and so gives no light")
        return [PointLight(matrix[:3, 3], intensity=0, name=prim.path)]
    radiance = inputs.radiance() / _size_factor(inputs, stage, area)
    image = inputs.image(assets) if prim.kind == _RECT else None
    if prim.kind in (_RECT, _DISK) and is_shaped(inputs, 90):
        if image is not None:
            omissions.add("a light with both shaping and a texture has the texture's mean colour")
            radiance *= image.mean(axis=(0, 1), dtype=float).clip(0)
        return _panels(inputs, read_shaping(inputs, assets), matrix, radiance * area)
    radius = 0 if is_point else np.sqrt(area / (4 * np.pi))
    if prim.kind in (_SPHERE, _CYLINDER) and is_shaped(inputs, 180):
        if not (is_ball or is_point):
            omissions.add(
                "a cylinder or a stretched sphere with shaping becomes a sphere that is alike from afar"
            )
        return _balls(inputs, read_shaping(inputs, assets), matrix, radiance, radius)
    if is_ball:
        return [
            PointLight(
                matrix[:3, 3], radius=radius, name=prim.path, **color_and_intensity(radiance * area / 4)
            )
        ]
    glow = _lamp(radiance if image is None else Texture(image, scale=radiance, wrap="clamp"))
    return [
        Object(_mesh(prim.kind), glow, matrix, name=prim.path, visible_to_camera=False, casts_shadows=False)
    ]


def _facing(directions: np.ndarray) -> np.ndarray:
    return directions[..., 2].clip(0)


@dataclass(frozen=True)
class _SolidOutline:
    """The outline of a sphere or of a tube. `rows` take a direction to a vector whose length is the area."""

    rows: tuple[tuple[float, ...], ...]

    def __call__(self, directions: np.ndarray) -> np.ndarray:
        return np.linalg.norm(directions @ np.transpose(self.rows), axis=-1)


def _panels(inputs: Inputs, shaping: Shaping, matrix: np.ndarray, intensity: np.ndarray) -> list[Light]:
    across, along = matrix[:3, :2].T
    if abs(unit(across) @ unit(along)) > _SHEARED:
        omissions.add("a light with shaping is sheared, and is made square")
    is_round, normal = inputs.prim.kind == _DISK, np.cross(across, along)
    sides = np.array([np.linalg.norm(normal) / np.linalg.norm(across), np.linalg.norm(across)]) * (
        1 + is_round
    )
    is_mirrored = np.linalg.det(matrix[:3, :3]) < 0
    light = functools.partial(
        PanelLight,
        matrix[:3, 3],
        direction=unit(normal) * (1 if is_mirrored else -1),
        up=-unit(across),
        size=sides.clip(LEAST_SIDE).tolist(),
        round=is_round,
    )
    return [light(**fields) for fields in _beams(inputs, shaping, intensity, is_mirrored, _facing, 90, True)]


def _balls(
    inputs: Inputs, shaping: Shaping, matrix: np.ndarray, radiance: np.ndarray, radius: float
) -> list[Light]:
    turn = nearest_rotation(inputs.prim.matrix)
    frame = -turn  # Its columns are the light's up, its left and its direction.
    x, y, z = matrix[:3, :3].T
    rows = np.cross([y, z, x], [z, x, y]) @ frame
    rows = np.pi * rows if inputs.prim.kind == _SPHERE else 2 * rows[1:]
    largest = np.abs(rows).max()
    outline = _SolidOutline(tuple(map(tuple, (rows / largest).round(6))))
    is_round = inputs.prim.kind == _SPHERE and is_similarity(matrix)
    beams = _beams(inputs, shaping, radiance * largest, np.linalg.det(turn) < 0, outline, 180, is_round)
    return [
        PointLight(matrix[:3, 3], radius=radius, direction=frame[:, 2], up=frame[:, 0], **each)
        for each in beams
    ]


def _beams(
    inputs: Inputs, shaping: Shaping, intensity: np.ndarray, is_mirrored: bool, *shape: Any
) -> list[dict[str, Any]]:
    """Returns the fields of one light, or of two: the tint's part of the colour is not focused.

    `shape` has the other arguments of `shaped_profile`.
    """
    tint = inputs.color("shaping:focusTint", 0) if shaping.focus else np.zeros(3)
    omissions.repaired(
        int((tint != tint.clip(0, 1)).any()), "focus tints are outside 0 to 1, and are clamped"
    )
    tint = tint.clip(0, 1)
    parts = [(shaping, 1 - tint)] + [(replace(shaping, focus=0), tint)] * bool(tint.any())
    beams = []
    for part, color in parts:
        profile = shaped_profile(part, *shape)
        fields = {"profile": profile.mirror_image if is_mirrored else profile, "name": inputs.prim.path}
        beams.append(fields | color_and_intensity(intensity * color))
    return beams


def glowing(inputs: Inputs, stage: StageFacts, parts: Sequence[Object]) -> list[Object]:
    """Returns the parts of a shape with its light as their emission."""
    once = {part.part: part for part in parts}.values()
    if inputs.number("normalize", 0) and (
        len(once) < len(parts) or any(part.instances is not None for part in parts)
    ):
        omissions.add("a mesh light's instances are all normalized by one area, whatever their scales")
    area = sum(_surface_area(part.mesh, part.transform) for part in once)
    radiance = inputs.radiance() / _size_factor(inputs, stage, area)
    mode = inputs.token("light:materialSyncMode", _SYNC_MODES)
    is_tinted = mode == "materialGlowTintsLight" and any(
        part.material and part.material.emits for part in parts
    )

    def lit(material: Material | None) -> Material:
        if material is None or mode == "noMaterialResponse":
            return _lamp(radiance)
        glow = material.emission if is_tinted else 1
        if isinstance(glow, Texture):
            scaled: Any = glow.replace(scale=radiance * glow.scale, offset=radiance * glow.offset)
        elif isinstance(glow, BaseTexture):
            scaled = Arithmetic("multiply", glow, radiance)
        else:
            scaled = radiance * glow
        return material.replace(emission=scaled)

    return [part.replace(material=lit(part.material)) for part in parts]
