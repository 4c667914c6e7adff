"""What a view shows at each pixel, as far as that decides whether the pixel can be judged."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import ndimage

from pathtracer.analysis.copies import Copies
from pathtracer.comparison.engine.conventions.choices import Conventions, is_prefiltered
from pathtracer.comparison.engine.drawing.records import Edit
from pathtracer.comparison.engine.drawing.shadow_margin import Shadows, find_shadows
from pathtracer.comparison.engine.drawing.trials import Trials
from pathtracer.comparison.verdict.selection import depth_edges, id_edges
from pathtracer.scene.material import Material

_GRAZING = 0.12  # Below this cosine with the view, engines clamp in ways of their own.
_ANY_OPACITY = 1e-3


class Outline:
    """If the frame `has_shadow_maps`, the margins of its shadows are left out."""

    def __init__(self, trials: Trials, has_shadow_maps: bool) -> None:
        self._trials = trials
        self._layers = trials.layers()
        self.is_background = self._layers["object_id"] == 0
        self.edges = _silhouettes(self._layers)
        self._unjudged = self.edges | (trials.view_cosines(self._layers) < _GRAZING)
        nowhere = np.zeros_like(self.edges)
        self.shadows = find_shadows(trials, self._layers) if has_shadow_maps else Shadows(nowhere, nowhere)

    @cached_property
    def is_improvised(self) -> np.ndarray:
        """Marks blended, transmitting and iridescent surfaces, for which each engine has a method of its own."""
        objects = self._trials.scene.objects
        marked = self._trials.pipeline.is_blended | Copies(objects).spread(
            [_is_iridescent_or_translucent(item.material) for item in objects]
        )
        if not marked.any():
            return np.zeros_like(self.edges)
        ids = self._trials.layers(least_opacity=_ANY_OPACITY)["object_id"]
        return ndimage.maximum_filter(np.append(False, marked)[ids], 3)

    def left_out(self, conventions: Conventions, edits: Sequence[Edit] = ()) -> np.ndarray:
        """Gives the pixels that are not judged. The edits may cull other faces, or turn the normals."""
        unjudged = self._unjudged
        if edits:
            layers = self._trials.layers(edits)
            unjudged = _silhouettes(layers) | (self._trials.view_cosines(layers) < _GRAZING)
        if is_prefiltered(conventions):
            unjudged = unjudged | self.is_improvised
        return (
            unjudged
            | self.shadows.is_doubtful
            | (self.is_background & (conventions["background"] == "plain"))
        )


def _silhouettes(layers: np.ndarray) -> np.ndarray:
    return id_edges(layers["object_id"]) | depth_edges(layers["depth"])


def _is_iridescent_or_translucent(material: Material | None) -> bool:
    return material is not None and (material.has("iridescence") or material.has("diffuse_transmission"))
