"""A camera and the window of its image that is drawn."""

from typing import Any

import numpy as np

from pathtracer.packed.camera import CAMERA

SUBPIXEL_BITS = 8
SUBPIXELS = 1 << SUBPIXEL_BITS
# These are the standard sample positions of Direct3D and Vulkan, in sixteenths from the pixel's top left.
PATTERNS = {
    1: [(8, 8)],
    2: [(12, 12), (4, 4)],
    4: [(6, 2), (14, 6), (2, 10), (10, 14)],
    8: [(9, 5), (7, 11), (13, 9), (5, 3), (3, 13), (1, 7), (11, 15), (15, 1)],
}

# Buffers hold the window row by row, with the samples of a pixel side by side.
VIEWPORT = np.dtype(
    [
        ("camera", CAMERA),
        ("corner", "i4", 2),
        ("extent", "i4", 2),
        ("samples", "i4"),
        ("offsets", "i4", (max(PATTERNS), 2)),  # The samples lie this many subpixels from the top left.
        ("probes", "i4"),  # This chooses the texture filter, as in `Footprint`.
        ("blur", "f4"),  # This multiplies a pixel's footprint in textures.
        ("parallax_steps", "i4"),
        ("is_mirrored", "i4"),
        ("paints", "i4"),  # Each triangle has one depth, as in the painter's algorithm.
    ]
)


def viewport_record(camera: Any, window: tuple[int, int, int, int], samples: int = 1, probes: int = 0) -> Any:
    record = np.zeros((), VIEWPORT)
    record["camera"] = camera
    record["corner"] = window[:2]
    record["extent"] = window[2:]
    record["samples"], record["probes"] = samples, probes
    record["blur"] = 1
    record["offsets"][:samples] = np.multiply(PATTERNS[samples], SUBPIXELS // 16)
    return record


def sample_count(viewport: Any) -> int:
    return int(viewport["extent"].prod() * viewport["samples"])
