"""Cases for an environment map's orientation. The map's red, green and blue show the signs of x, y and z."""

from collections.abc import Callable, Iterator

import numpy as np

from pathtracer.conformance.case import Case, Picture
from pathtracer.conformance.cases.stage import (
    CAMERA,
    FRONT,
    PAINT,
    QUARTERS,
    card,
    even,
    matte,
    stage,
    toward,
)
from pathtracer.scene.transform import transform

_DIM, _BRIGHT = 0.125, 0.875  # A Radiance file holds these exactly.
_ROWS = 128
# Each mistake moves the map by a transform.
_MISTAKES = {
    "The map's centre is at +Z, not +X.": transform(rotate=(0, -90, 0)),
    "The map's centre is at -Z, not +X.": transform(rotate=(0, 90, 0)),
    "The map's centre is at -X, not +X.": transform(rotate=(0, 180, 0)),
    "The map is mirrored left to right.": transform(scale=(1, 1, -1)),
    "The map is upside down.": transform(scale=(1, -1, 1)),
}


def cases() -> Iterator[Case]:
    def seen(turn: np.ndarray) -> Picture:
        return lambda places: _sky(-toward(CAMERA.position, places)[0] @ turn)

    yield Case(
        "environment-orientation",
        "The background is not the map with +Y at its top, +X at its centre and +Z at three quarters of its width.",
        stage(card(matte(), scale=0.2), environment=_map()),
        seen(np.eye(3)),
        QUARTERS,
        _moved(seen),
        max_bounces=0,
    )
    tilt = (-20, 40, 0)
    normal = transform(rotate=tilt)[:3, :3] @ FRONT

    def lit(turn: np.ndarray) -> Picture:
        """A half of the sky around an axis gives a surface (1 + normal . axis) / 2 of the whole sky's light."""
        return even(PAINT * (_DIM + (_BRIGHT - _DIM) * (1 + normal @ turn) / 2))

    yield Case(
        "environment-lighting",
        "The map lights a surface from the wrong side, or is sampled with the wrong pdf.",
        stage(card(matte(), rotate=tilt, scale=2), environment=_map()),
        lit(np.eye(3)),
        mistakes=_moved(lit),
    )


def _moved(picture: Callable[[np.ndarray], Picture]) -> dict[str, Picture]:
    return {text: picture(matrix[:3, :3]) for text, matrix in _MISTAKES.items()}


def _sky(directions: np.ndarray) -> np.ndarray:
    return np.where(directions > 0, _BRIGHT, _DIM)


def _map() -> np.ndarray:
    rows, columns = np.indices((_ROWS, 2 * _ROWS)) + 0.5
    polar = rows * np.pi / _ROWS
    around = (columns / _ROWS - 1) * np.pi
    return _sky(np.dstack([np.cos(around), np.cos(polar), np.sin(around)]))
