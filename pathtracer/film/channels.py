"""Declares the channels of the film: what each sample adds to its pixel.

A checkpoint numbers its sums by their rows, so the order of the channels is a part of the file format.
"""

import numpy as np

from pathtracer.options.aovs import ALPHA, COLOR, LIGHT_AOVS

# With mattes the film has four more channels. BACKGROUND is the weight with which a transparent background shows.
# BEHIND_CATCHER is the weight of the paths that meet a shadow catcher, times the sky behind it if the image is opaque.
# SHADOWED and UNSHADOWED are the light that the catcher reflects, with the other objects and without them.
BACKGROUND, BEHIND_CATCHER, SHADOWED, UNSHADOWED = "background", "behind_catcher", "shadowed", "unshadowed"
NORMAL = "normal"  # A denoiser's guides have this channel, and the albedo as their colour.
Layers = dict[str, np.ndarray]
_SPECTRUM, _SCALAR = np.dtype((np.float32, 3)), np.dtype(np.float32)


class Channels:
    """Lays out the channels of one render. Kernels and sums have a row for each float of a pixel's `record`.

    `varying` is the record of the channels that can differ between samples, and so have a standard error. They lie
    in the `varying_rows`. Unless the background `is_clear`, alpha is always 1 and BACKGROUND always 0.
    """

    def __init__(
        self, light_layers: bool = False, mattes: bool = False, is_clear: bool = False, guides: bool = False
    ) -> None:
        fields = [(COLOR, _SPECTRUM), (ALPHA, _SCALAR)]
        if light_layers:
            fields += [(name, _SPECTRUM) for name in LIGHT_AOVS]
        if mattes:
            fields += [(name, _SPECTRUM) for name in (BACKGROUND, BEHIND_CATCHER, SHADOWED, UNSHADOWED)]
        if guides:
            fields += [(NORMAL, _SPECTRUM)]
        constant = () if is_clear else (ALPHA, BACKGROUND)
        self.record = np.dtype(fields)
        self.varying = np.dtype([(name, kind) for name, kind in fields if name not in constant])
        self.row_names = [name for name, kind in fields for _ in np.ndindex(kind.shape)]
        self.varying_rows = [row for row, name in enumerate(self.row_names) if name not in constant]


def layers_in(record: np.dtype, rows: np.ndarray) -> Layers:
    """Views a (rows, pixels) array as a (pixels, channels) array for each field of the record."""
    names = record.names or ()
    ends = np.cumsum([record[name].itemsize // 4 for name in names])
    return {name: part.T for name, part in zip(names, np.split(rows, ends[:-1]), strict=True)}


def rows_of(records: np.ndarray) -> np.ndarray:
    """Views the records of some pixels as a (rows, pixels) array, which is how sums are laid out."""
    return records.view(np.float32).reshape(len(records), -1).T
