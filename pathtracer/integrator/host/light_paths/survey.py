"""A few paths from the camera, whose vertices tell where light paths are needed."""

from typing import Any, NamedTuple

import numpy as np

from pathtracer.integrator.host.launch import launch_whole
from pathtracer.integrator.host.pilot import path_costs
from pathtracer.integrator.host.sampling_plan import SamplingPlan
from pathtracer.packed.layout import PackedScene
from pathtracer.pilot.records import PILOT_VERTEX, RECORDED_VERTICES

SURVEY_PIXELS, SURVEY_PATHS = 2**10, 8
_ROUGH_PDF = 30  # A lobe counts as rough where a direction has less than this density.
_MOST_PLACES = 2**11


def tree_of(points: np.ndarray) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points)


class Receivers(NamedTuple):
    """The first rough vertex of each path that has one. In a medium it has no normal."""

    positions: np.ndarray
    normals: np.ndarray
    weights: np.ndarray  # This is about the path's throughput, once it has scattered there.
    pixels: np.ndarray
    depths: np.ndarray
    connects: np.ndarray  # All bounces before it were by delta lobes.


class Survey:
    """`job` is for the whole view, at about SURVEY_PIXELS. `values` is the light that each path of each pixel found."""

    def __init__(self, scene: PackedScene, job: np.ndarray, plain: SamplingPlan) -> None:
        pixels = int(np.prod(job["last_pixel"] + 1))
        records = np.zeros((2, pixels * SURVEY_PATHS, RECORDED_VERTICES), PILOT_VERTEX)
        job = job.copy()
        job["records_vertices"], job["collision_records"] = True, records[0].size
        self.values = launch_whole(scene, job, plain, 0, (pixels, SURVEY_PATHS), records).light.mean(axis=0)
        self.cost = float(path_costs(scene, records[0].reshape(1, -1), pixels * SURVEY_PATHS)[0])
        vertices, collides = records[0], records[1]["weight"] > 0
        pdfs = vertices["pdf"].copy()
        vertices[collides] = records[1][collides]
        is_rough = collides | ((pdfs > 0) & (pdfs < _ROUGH_PDF))
        paths = np.flatnonzero(is_rough.any(axis=1))
        depths = is_rough[paths].argmax(axis=1)
        first = vertices[paths, depths]
        connects = ((pdfs > 0) | collides)[paths].argmax(axis=1) == depths
        keys = first["key"]
        self.receivers = Receivers(
            keys[:, :3], keys[:, 3:], first["weight"], paths // SURVEY_PATHS, depths, connects
        )
        self.view_size = 0.0
        if len(paths):
            low, high = np.quantile(keys[depths == depths.min(), :3], [0.1, 0.9], axis=0)
            self.view_size = float(np.linalg.norm(high - low))
            self._tree = tree_of(keys[:: -(-len(keys) // _MOST_PLACES), :3])

    def nearness(self, points: np.ndarray, sizes: np.ndarray | float = 0) -> np.ndarray:
        """Returns how much light matters at those points, or on things of those sizes around them."""
        distances = self._tree.query(points, eps=1)[0] if len(points) else np.zeros(0)
        return 1 / (
            np.maximum(distances - sizes, 0) ** 2 + (self.view_size / 8) ** 2 + np.square(sizes) / 64 + 1e-20
        )
