"""One scene of the pack: what it shows, where that is measured, and what the usual mistakes would show."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from pathtracer.comparison.engine.conventions.choices import Conventions
from pathtracer.scene.scene import Scene

HEIGHT = 64
REGION_SIDE = 8
_POINTS_PER_SIDE = 8 * REGION_SIDE

# A picture gives the radiance, grey or RGB, at each of (n, 2) places. A place is x to the right and y upward from
# the middle of the image, in half-heights.
Picture = Callable[[np.ndarray], Any]
Region = tuple[int, int, int, int]  # These are the left, top, width and height, in pixels.
Need = Literal["emitters", "bounces", "refraction"]


class Variants(NamedTuple):
    """`picture` gives the closed form under any conventions. It depends only on the named `choices`."""

    choices: tuple[str, ...]
    picture: Callable[[Conventions], Picture]


@dataclass(frozen=True)
class Case:
    """`places` are the centres of the regions that are measured. `max_bounces` is the fewest that give `picture`.

    `needs` names what the scene takes that a rasterizer lacks. `rasterized` is what every rasterizer draws then,
    or None if they differ.
    """

    name: str
    failure: str
    scene: Scene
    picture: Picture
    places: Mapping[str, tuple[float, float]] = field(default_factory=lambda: {"centre": (0, 0)})
    mistakes: Mapping[str, Picture] = field(default_factory=dict)
    max_bounces: int | None = 1
    variants: Variants | None = None
    needs: Need | None = None
    rasterized: Picture | None = None

    @property
    def size(self) -> tuple[int, int]:
        return round(HEIGHT * self.scene.cameras[0].aspect), HEIGHT

    @property
    def regions(self) -> list[Region]:
        centres = np.multiply(list(self.places.values()), (HEIGHT / 2, -HEIGHT / 2)) + np.divide(self.size, 2)
        return [(round(x), round(y), REGION_SIDE, REGION_SIDE) for x, y in centres - REGION_SIDE / 2]

    @property
    def expected(self) -> np.ndarray:
        return self.means(self.picture)

    def means(self, picture: Picture, points: int = _POINTS_PER_SIDE) -> np.ndarray:
        """Averages a picture over each region by the midpoint rule. The result's shape is (regions, 3)."""
        steps = (np.arange(points) + 0.5) * REGION_SIDE / points
        rows = [self.radiance(picture, left + steps, top + steps) for left, top, *_ in self.regions]
        return np.mean(rows, axis=(1, 2))

    def radiance(self, picture: Picture, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Evaluates a picture on a grid of positions in pixels. The result's shape is (rows, columns, 3)."""
        offsets = np.dstack(np.meshgrid(columns, rows)).reshape(-1, 2) - np.divide(self.size, 2)
        values = picture(offsets * (2 / HEIGHT, -2 / HEIGHT))
        return np.broadcast_to(values, (len(offsets), 3)).astype(float).reshape(len(rows), len(columns), 3)
