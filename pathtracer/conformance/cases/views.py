"""Cases for cameras, the image's orientation, and transforms."""

from collections.abc import Iterator

import numpy as np

from pathtracer.conformance.case import Case, Picture
from pathtracer.conformance.cases.stage import (
    BLACK,
    BLUE,
    CAMERA,
    HALVES,
    PAINT,
    QUAD,
    QUARTERS,
    card,
    glow,
    halves,
    quarters,
    stage,
)
from pathtracer.scene.scene import Object
from pathtracer.scene.transform import transform

_COLORS = np.array([[(0.8, 0.1, 0.2), (0.2, 0.6, 0.1)], [(0.1, 0.2, 0.7), (0.5, 0.4, 0.3)]])
_AROUND_EDGES = {"inside": (-0.25, -0.25), "to the right": (0.75, 0), "above": (0, 0.75)}


def cases() -> Iterator[Case]:
    tiles = zip(QUARTERS.values(), _COLORS.reshape(-1, 3), strict=True)
    yield Case(
        "image-orientation",
        "The image is flipped, or a plain emissive colour does not reach the file unchanged.",
        stage(*(card(glow(color), translate=(*place, 0)) for place, color in tiles)),
        quarters(_COLORS),
        QUARTERS,
        max_bounces=0,
    )
    yield Case(
        "field-of-view",
        "`yfov` is not taken as the whole vertical angle.",
        stage(card(glow(PAINT)), camera=CAMERA.replace(aspect=1.5)),
        _square(0.5),
        _AROUND_EDGES,
        {
            "The field of view is taken as horizontal.": _square(0.75),
            "`yfov` is taken as half the angle.": _square(0.234),
        },
        max_bounces=0,
    )
    yield Case(
        "orthographic",
        "`xmag` and `ymag` are not taken as half the view's width and height.",
        stage(card(glow(PAINT)), camera=CAMERA.replace(projection="orthographic", height=2)),
        _square(0.5),
        _AROUND_EDGES,
        {"`ymag` is taken as the whole height.": _square(1)},
        max_bounces=0,
    )
    yield _nested_transforms()
    yield Case(
        "mirrored-transform",
        "A transform with a negative determinant does not reverse the winding.",
        stage(
            card(glow(PAINT), translate=(-0.5, 0, 0), scale=(-1, 1, 1)),
            card(glow(BLUE), translate=(0.5, 0, 0)),
        ),
        halves(PAINT, BLUE),
        HALVES,
        {"The mirrored surface is culled, or emits from its back.": halves(BLACK, BLUE)},
        max_bounces=0,
    )


def _square(half_side: float) -> Picture:
    return lambda places: PAINT * (np.abs(places).max(axis=1, keepdims=True) < half_side)


def _nested_transforms() -> Case:
    """The object is sheared, which is exported as a rotated child of a rotated and scaled parent."""
    matrix = transform(scale=(1, 1.8, 1))
    matrix[0, 1] = 1.8
    return Case(
        "nested-transforms",
        "The rotation and scale of a parent node are not applied after those of its child.",
        stage(Object(QUAD, glow(PAINT), matrix)),
        lambda places: _square(0.5)(places @ np.linalg.inv(matrix[:2, :2]).T),
        QUARTERS,
        max_bounces=0,
    )
