"""The records of the rasterizer's lighting, which has a heap of its own."""

from typing import Any, NamedTuple

import numpy as np

from pathtracer.compute.records import Table
from pathtracer.lights.types import ENVIRONMENT, PUNCTUAL
from pathtracer.media.types import MediaView
from pathtracer.packed.features import Features
from pathtracer.packed.layout import SurfacesView
from pathtracer.raster.lighting.fog_volumes import FOG_VOLUME
from pathtracer.raster.lighting.prefilter import ROUGH_LEVELS
from pathtracer.raster.shadows.maps import SHADOW_MAP

# The radius of `source` is moved to the lamp's own `radius`, so that it shines as a point. A patch is `facing` along
# its mean normal, which is shorter than 1 if it is curved. If it is flat, `half_sides` span a rectangle like it.
LAMP = np.dtype(
    [
        ("source", PUNCTUAL),
        ("radius", "f4"),
        ("is_patch", "i4"),
        ("facing", "f4", 3),
        ("half_sides", "f4", (2, 3)),
        ("first_map", "i4"),
        ("map_count", "i4"),
    ]
)
DIFFUSE_LEVEL = ROUGH_LEVELS + 1
# This record starts the heap, and has the addresses and the counts of the others. `skies` has a level for each
# roughness and then the diffuse one. `tables` has an albedo table for each distribution and masking.
CONTENTS = np.dtype(
    [
        ("lamps", "i4"),
        ("lamp_count", "i4"),
        ("maps", "i4"),
        ("panes", "i4"),
        ("pane_count", "i4"),
        ("has_sky", "i4"),
        ("skies", "i4"),
        ("tables", "i4"),
        ("skybox", "i4"),
        ("skybox_side", "i4"),
        ("volumes", "i4"),
        ("volume_count", "i4"),
        ("voxels", "i4"),
    ]
)


class LightingView(SurfacesView):
    """The lighting as kernels see it. It is a `SurfacesView` so that the lights' own code can read its heap."""

    def __init__(self, features: Features, heap: Any, map_depth: Any) -> None:
        super().__init__(features, heap, None)
        self.contents = Table(heap, CONTENTS)[0]
        self.map_depth = map_depth
        self.lamps = Table(heap, LAMP, start=self.contents.lamps)
        self.skies = Table(heap, ENVIRONMENT, start=self.contents.skies)
        self.maps = Table(heap, SHADOW_MAP, start=self.contents.maps)
        if features.passes.fog != "none":
            self.volumes = Table(heap, FOG_VOLUME, start=self.contents.volumes)
            self.media = MediaView(heap, Table(heap, "f4"), self.contents.voxels)


class LightingArrays(NamedTuple):
    """The arrays of `LightingView`, on the device."""

    heap: Any
    map_depth: Any


class LightingRecords:
    """A copy of the lighting's heap on the host, with views of its records through which to change it."""

    def __init__(self, heap: np.ndarray) -> None:
        self.heap = heap.copy()
        (self.contents,) = records_at(self.heap, 0, 1, CONTENTS)
        self.lamps = records_at(self.heap, self.contents["lamps"], self.contents["lamp_count"], LAMP)
        self.skies = records_at(self.heap, self.contents["skies"], DIFFUSE_LEVEL + 1, ENVIRONMENT)


def records_at(heap: np.ndarray, address: Any, count: Any, layout: np.dtype) -> Any:
    return heap[address : address + int(count) * layout.itemsize // 4].view(layout)
