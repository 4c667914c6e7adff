"""Cases for area lights, furnaces and bounces."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pathtracer.conformance.case import Case, Picture
from pathtracer.conformance.cases.stage import (
    BLUE,
    BOX,
    HALVES,
    PAINT,
    card,
    even,
    glow,
    matte,
    stage,
    toward,
    wall,
)
from pathtracer.scene.scene import Object
from pathtracer.scene.transform import transform_points

_ROOM = BOX.replace(triangles=BOX.triangles[:, ::-1], uvs=None)
_ROOM_GLOW = 0.15


def cases() -> Iterator[Case]:
    yield from _area_lights()
    yield from _furnaces()
    yield _glowing_room("bounces-1", "A limit of 1 is not emission plus direct light.", 1)
    yield _glowing_room("bounces-3", "A limit of 3 does not allow exactly three reflections.", 3)
    yield _glowing_room("bounces-unlimited", "Long paths are cut off, or Russian roulette is biased.", None)


def _form_factor(lamp: Object, places: np.ndarray) -> np.ndarray:
    """Returns the form factor from points of the wall to a polygon, by Lambert's sum over its edges."""
    corners = [toward(corner, places)[0] for corner in transform_points(lamp.transform, lamp.mesh.positions)]
    total = 0
    for first, second in zip(corners, corners[1:] + corners[:1], strict=True):
        normal = np.cross(first, second)
        sine = np.linalg.norm(normal, axis=1)
        total += np.arctan2(sine, (first * second).sum(axis=1)) * normal[:, 2] / sine
    return np.abs(total)[:, None] / (2 * math.pi)


def _lit_by(lamp: Object, radiance: float | np.ndarray) -> Picture:
    return lambda places: PAINT * radiance * _form_factor(lamp, places)


def _area_lights() -> Iterator[Case]:
    behind_camera: dict[str, Any] = {"translate": (0, 0, 5), "rotate": (0, 180, 0)}
    lamp = card(glow(1), scale=12, **behind_camera)
    yield Case(
        "form-factor-parallel",
        "A large emissive surface gives the wrong irradiance: look at its pdf, its cosines and the MIS weights.",
        stage(wall(matte()), lamp),
        _lit_by(lamp, 1),
        needs="emitters",
        rasterized=even(0),
    )
    lamp = card(glow(1), translate=(-1.5, 0, 2), rotate=(0, 90, 0), scale=(4, 6, 1))
    yield Case(
        "form-factor-perpendicular",
        "An emissive surface gives the wrong irradiance at a slant: a cosine is missing at one end.",
        stage(wall(matte()), lamp),
        _lit_by(lamp, 1),
        HALVES,
        needs="emitters",
        rasterized=even(0),
    )
    lamp = card(glow(50), **behind_camera)
    yield Case(
        "emissive-strength",
        "A small lamp whose radiance is above 1 gives the wrong irradiance.",
        stage(wall(matte()), lamp),
        _lit_by(lamp, 50),
        mistakes={"KHR_materials_emissive_strength is ignored.": _lit_by(lamp, 1)},
        needs="emitters",
        rasterized=even(0),
    )
    yield _emission_sides()


def _emission_sides() -> Case:
    """Two lamps of one size stand side by side behind the camera, with their backs to the wall."""
    single = card(glow((1, 0, 0)), translate=(-5, 0, 5), scale=10)
    double = card(glow((0, 1, 1), double_sided=True), translate=(5, 0, 5), scale=10)
    from_single, from_double = _lit_by(single, np.array([1, 0, 0])), _lit_by(double, np.array([0, 1, 1]))
    return Case(
        "emission-sides",
        "A single-sided surface lights what is behind it, or a double-sided one does not.",
        stage(wall(matte()), single, double),
        from_double,
        mistakes={"Single-sided surfaces emit from both sides.": lambda p: from_single(p) + from_double(p)},
        needs="emitters",
        rasterized=even(0),
    )


def _furnaces() -> Iterator[Case]:
    yield Case(
        "furnace",
        "Under an even environment a Lambert surface does not show its albedo times that radiance.",
        stage(wall(matte()), environment=0.75),
        even(0.75 * PAINT),
    )
    open_box = _ROOM.replace(triangles=_ROOM.triangles[2:])
    yield Case(
        "white-furnace",
        "The inside of a white box does not vanish under an even environment: bounces gain or lose energy.",
        stage(
            card(matte(1, double_sided=True), open_box, translate=(0, 0, -0.75), scale=1.5), environment=BLUE
        ),
        even(BLUE),
        {"back wall": (0, 0), "side wall": (0.625, 0)},
        max_bounces=None,
        needs="bounces",
        rasterized=even(BLUE),  # A sky that nothing blocks gives the right answer with no bounce.
    )


def _glowing_room(name: str, failure: str, bounces: int | None) -> Case:
    """In a closed room whose walls all emit and reflect alike, each bounce adds a power of the albedo."""

    def after(count: float) -> Picture:
        return even(_ROOM_GLOW * (1 - PAINT ** (count + 1)) / (1 - PAINT))

    mistakes = {f"Paths end after {count} bounces.": after(count) for count in (4, 8)}
    if bounces is not None:
        mistakes = {
            "There is one bounce too few.": after(bounces - 1),
            "There is one bounce too many.": after(bounces + 1),
            "The limit on bounces is not applied.": after(math.inf),
        }
    room = stage(card(matte(emission=_ROOM_GLOW), _ROOM, scale=10))
    return Case(
        name,
        failure,
        room,
        after(bounces or math.inf),
        mistakes=mistakes,
        max_bounces=bounces,
        needs="emitters" if bounces == 1 else "bounces",
        rasterized=after(0),
    )
