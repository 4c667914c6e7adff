"""The chances with which a point chooses among the lights. The scene has plain ones, and the pilot learns others.

They are a PREFERENCE record for the tree, followed by the cumulative sums of the items that `LIGHTS` counts.
"""

import numpy as np

from pathtracer.lights.tree import PREFERENCE
from pathtracer.sampling.discrete import cumulative

SUMS = PREFERENCE.itemsize // 4  # the offset of the sums


def pack_chances(weights: np.ndarray, preferences: np.ndarray) -> np.ndarray:
    """A row of words for each row of the items' weights, and its PREFERENCE record."""
    return np.hstack([preferences.view(np.int32).reshape(len(weights), SUMS), cumulative(weights)])
