"""A material's `sample` and `evaluate`, with normals of any tilt. All tests share one kernel."""

from typing import NamedTuple

import numpy as np

from pathtracer.packed.bsdf_queries import QUERY, PackedBsdf
from pathtracer.packed.features import BsdfFeatures
from pathtracer.rendering.arrays import records
from tests.support.presets import USUAL_MODELS
from tests.support.reference_bsdfs import direction, hemisphere_rule

UP = (0, 0, 1)
_FLAGS = (
    "glossy transmissive ggx beckmann energy_preserving extended albedo_tables sheen iridescent translucent"
)
EVERY_LOBE = BsdfFeatures(USUAL_MODELS, **dict.fromkeys(_FLAGS.split(), True))


class Answer(NamedTuple):
    incoming: np.ndarray
    value: np.ndarray
    pdf: np.ndarray
    is_delta: np.ndarray
    valid: np.ndarray
    only_delta: np.ndarray

    @property
    def weight(self):
        """What a path's throughput is multiplied by."""
        used = (self.valid & (self.pdf > 0))[:, None]
        return np.divide(self.value, self.pdf[:, None], out=np.zeros_like(self.value), where=used)


class Probe:
    """One material in a vacuum, seen from one side."""

    def __init__(
        self, material, inside=False, diffuse_normal=UP, true_normal=UP, coat_normal=UP, features=None
    ):
        self._packed = PackedBsdf(
            material, features or EVERY_LOBE, (diffuse_normal, true_normal, coat_normal)
        )
        self._inside = inside
        self._alpha = max(getattr(material, "roughness", 1) ** 2, 1e-4)

    def evaluate(self, outgoing, incoming):
        return self._ask(False, outgoing, incoming)

    def sample(self, outgoing, numbers):
        """`numbers` is (n, 3): the lobe's, then the direction's."""
        return self._ask(True, outgoing, numbers)

    def albedo(self, cosine, alpha=None):
        """Of reflection, by quadrature, without delta lobes. `alpha` is that of the narrowest lobe."""
        incoming, solid_angle = hemisphere_rule(cosine, alpha or self._alpha)
        return solid_angle @ self.evaluate(direction(cosine), incoming).value

    def _ask(self, samples, outgoing, given):
        queries = records(QUERY, outgoing=outgoing, given=given, inside=self._inside).reshape(-1)
        rows = (
            self._packed.answer(queries, samples)
            .view(np.float32)
            .reshape(len(queries), -1)
            .astype(np.float64)
        )
        return Answer(rows[:, :3], rows[:, 3:6], rows[:, 6], *(rows[:, 7:] != 0).T)


def random_numbers(seed, count):
    """On the grid that the renderer's sampler uses, strictly between 0 and 1."""
    return (np.random.default_rng(seed).integers(2**23, size=(count, 3)) + 0.5) / 2**23
