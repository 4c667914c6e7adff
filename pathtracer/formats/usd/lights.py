"""Reads UsdLux's lights. A luminance of 1 nit is a radiance of 1."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from pathtracer.errors import located
from pathtracer.formats import omissions
from pathtracer.formats.usd.assets import Assets
from pathtracer.formats.usd.lux.areas import AREA_KINDS, glowing, read_area_light
from pathtracer.formats.usd.lux.domes import join_domes, read_dome
from pathtracer.formats.usd.lux.inputs import Inputs, color_and_intensity
from pathtracer.formats.usd.lux.shaping import is_shaped
from pathtracer.formats.usd.records import Prim, StageFacts
from pathtracer.scene.light import Light
from pathtracer.scene.lights import DirectionalLight
from pathtracer.scene.lights.environment import Environment
from pathtracer.scene.scene import Object
from pathtracer.scene.transform import nearest_rotation

__all__ = ["join_domes", "read_light", "read_mesh_light"]

_SUNLIGHT, _SUN_ANGLE = 50000, 0.53


@contextmanager
def _reading(prim: Prim) -> Iterator[Inputs]:
    with located(prim.path), omissions.about(prim.path):
        inputs = Inputs(prim)
        inputs.warn_of_controls()
        if prim.kind not in AREA_KINDS and is_shaped(inputs, 90):
            omissions.add("shaping is ignored on all but sphere, disk, rectangle and cylinder lights")
        yield inputs


def read_light(prim: Prim, stage: StageFacts, assets: Assets) -> Sequence[Light | Object | Environment]:
    """Returns what stands for the light, in our world. `join_domes` makes one environment of all."""
    with _reading(prim) as inputs:
        if prim.kind in AREA_KINDS:
            return read_area_light(inputs, stage, assets)
        if prim.kind in ("DomeLight", "DomeLight_1"):
            return [read_dome(inputs, stage, assets)]
        if prim.kind == "DistantLight":
            return [_distant(inputs)]
        if prim.kind != "PortalLight":
            omissions.add(f"lights of the type {prim.kind} are left out")
        elif (
            inputs.radiance() != 1
        ).any():  # A portal only guides the sampling of a dome, as our pilot does.
            omissions.add("a portal's colour and intensity are ignored")
    return []


def read_mesh_light(prim: Prim, stage: StageFacts, parts: Sequence[Object]) -> list[Object]:
    """Returns the objects of a shape that has MeshLightAPI or LightAPI, with that light as their emission."""
    with _reading(prim) as inputs:
        return glowing(inputs, stage, parts)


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
        direction, angle=min(angle, 180), name=inputs.prim.path, **color_and_intensity(irradiance)
    )
