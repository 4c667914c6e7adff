"""One scene of the pack: what it shows, where that is measured, and what the usual mistakes would show."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pathtracer.scene.scene import Scene

HEIGHT = 64
REGION_SIDE = 8
_POINTS_PER_SIDE = 8 * REGION_SIDE

# A picture gives the radiance, grey or RGB, at each of (n, 2) places. A place is x to the right and y upward from
# the middle of the image, in half-heights.
Picture = Callable[[np.ndarray], Any]
Region = tuple[int, int, int, int]  # These are the left, top, width and height, in pixels.


@dataclass(frozen=True)
class Case:
    """`places` are the centres of the regions that are measured. `max_bounces` is the fewest that give `picture`."""

    name: str
    failure: str
    scene: Scene
    picture: Picture
    places: Mapping[str, tuple[float, float]] = field(default_factory=lambda: {"centre": (0, 0)})
    mistakes: Mapping[str, Picture] = field(default_factory=dict)
    max_bounces: int | None = 1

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

    def means(self, picture: Picture) -> np.ndarray:
        """Averages a picture over each region by the midpoint rule. The result's shape is (regions, 3)."""
        steps = (np.arange(_POINTS_PER_SIDE) + 0.5) * REGION_SIDE / _POINTS_PER_SIDE
        rows = [self.radiance(picture, left + steps, top + steps) for left, top, *_ in self.regions]
        return np.mean(rows, axis=(1, 2))

    def radiance(self, picture: Picture, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Evaluates a picture on a grid of positions in pixels. The result's shape is (rows, columns, 3)."""
        offsets = np.dstack(np.meshgrid(columns, rows)).reshape(-1, 2) - np.divide(self.size, 2)
        values = picture(offsets * (2 / HEIGHT, -2 / HEIGHT))
        return np.broadcast_to(values, (len(offsets), 3)).astype(float).reshape(len(rows), len(columns), 3)
