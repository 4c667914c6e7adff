"""The record of a medium, as it lies in the world."""

from typing import Any

import numpy as np

from pathtracer.compute.records import Table, View

VACUUM, HOMOGENEOUS, GRID = range(3)
# A path keeps a copy of these for the medium that it is in.
MEDIUM_PROPERTIES = np.dtype(
    [
        ("kind", "i4"),
        ("extinction", "f4", 3),
        ("scattering", "f4", 3),
        ("anisotropy", "f4"),
        ("is_lit", "i4"),  # A shadow ray from within can reach a light.
        ("is_subsurface", "i4"),
        ("is_bounded", "i4"),
        ("emits", "i4"),
        ("is_short", "i4"),  # A ray need be traced no farther than to its next collision.
        ("is_endless", "i4"),
        ("is_holdout", "i4"),  # A collision in it shows the background.
    ]
)
MEDIUM = np.dtype(
    [
        ("properties", MEDIUM_PROPERTIES),
        ("emission", "f4", 3),
        ("light", "i4"),  # It is sampled as the light with this number, unless that is 0.
        ("to_box", "f4", (3, 3)),  # These columns take an offset from `corner` to the unit cube.
        ("corner", "f4", 3),
        ("motion", "i4"),  # If its object has a MOTION, the two fields above start from the object's space.
        ("held_out", "i4"),  # If its object is a holdout, the camera sees the medium at this address.
        ("voxels", "i4"),  # This is the grid's start in the array of voxels.
        ("size", "i4", 3),
        ("channels", "i4"),
        ("fades", "i4"),
        ("is_nearest", "i4"),
        # A point of the unit cube, times `span`, less `inset`, is its index in the grid.
        ("span", "f4", 3),
        ("inset", "f4"),
        # These are the addresses of two more records, of which only the grid is filled in, or 0.
        ("emission_scale", "i4"),
        ("scattering_scale", "i4"),
        # `cells` is the address of each cell's least and greatest density. `cell_scale` cells fit along the unit cube.
        ("cells", "i4"),
        ("cell_counts", "i4", 3),
        ("cell_scale", "f4", 3),
        ("rate", "f4"),  # This is the rate of tentative collisions at a density of 1.
    ]
)


class MediaView(View):
    """The packed media as kernels see them. Their voxels start at `first_voxel`, in their own array or in the heap."""

    def __init__(self, heap: Any, voxels: Any, first_voxel: Any = 0) -> None:
        self.records, self.ranges = Table(heap, MEDIUM, 1), Table(heap, ("f4", 2), 1)
        self.voxels, self.first_voxel = voxels, first_voxel
