"""Chooses the pixels that are compared, from the user's mask and the silhouettes."""

import os

import numpy as np
from scipy import ndimage

from pathtracer.comparison.verdict.frame import Frame, Source, as_image, local_contrast
from pathtracer.errors import InputError
from pathtracer.film.accuracy import DARK
from pathtracer.film.reading import read_image

_DEPTH_STEP = 0.02  # A step in depth departs from the plane through the neighbours by this fraction.
_NORMAL_STEP = 0.35  # A crease turns the normal by about 20 degrees.
_COLOUR_STEP = 0.25
# A filter reaches this many pixels beyond a box.
_FILTER_REACH = {"tent": 1, "blackman-harris": 1, "gaussian": 2, "pbrt-gaussian": 1}


def read_mask(source: Source, shape: tuple[int, ...]) -> np.ndarray:
    """Gives an image that is true where the mask is not zero, black or transparent."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "mask"
    if isinstance(source, np.ndarray) and source.dtype.kind in "biu" and source.ndim == 2:
        source = (source != 0).astype(np.float32)
    image = read_image(source) if isinstance(source, str | os.PathLike) else as_image(source, name)
    mask = np.asarray((image.rgb > 0).any(axis=2))
    if mask.shape != shape:
        raise InputError(
            f"{name}: the mask is {size_text(mask.shape)}, and the images are {size_text(shape)}"
        )
    if not mask.any():
        raise InputError(f"{name}: the mask is black everywhere, so nothing is left to compare")
    return mask


def size_text(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}x{shape[0]}"


def find_layer(name: str, *frames: Frame) -> tuple[np.ndarray, Frame] | None:
    """Gives an AOV and its frame, from the first frame that has it at the right size."""
    for frame in frames:
        values = frame.image.aovs.get(name)
        if values is not None and values.shape == (
            frame.rgb.shape if name == "normal" else frame.broken.shape
        ):
            return values, frame
    return None


def find_silhouettes(reference: Frame, candidate: Frame) -> tuple[np.ndarray, str]:
    """Gives the pixels that an edge of the geometry may cross, and the names of what they were found from."""
    finders = {"object_id": id_edges, "depth": depth_edges, "normal": _creases}
    found = {
        name: finder(layer[0])
        for name, finder in finders.items()
        if (layer := find_layer(name, reference, candidate))
    }
    if not found.keys() & {"object_id", "depth"}:
        found["the reference's contrast"] = _colour_edges(reference)
    edges = np.logical_or.reduce(list(found.values()))
    reach = max(_FILTER_REACH.get(str(f.image.metadata.get("filter")), 0) for f in (reference, candidate))
    return ndimage.maximum_filter(edges, 1 + 2 * reach), " and ".join(found)


def id_edges(ids: np.ndarray) -> np.ndarray:
    return ndimage.maximum_filter(ids, 3) != ndimage.minimum_filter(ids, 3)


def depth_edges(depth: np.ndarray) -> np.ndarray:
    """Finds where 1 / depth is not linear in the image, as it is on a plane however steep the view."""
    hit = np.isfinite(depth) & (depth > 0)
    nearness = np.where(hit, 1 / np.where(hit, depth, 1).astype(np.float64), 0)
    padded = np.pad(nearness, 1, mode="reflect", reflect_type="odd")
    height, width = depth.shape
    edges = np.zeros(depth.shape, bool)
    for y, x in (0, 0), (0, 1), (0, 2), (1, 0):
        opposite = padded[2 - y : 2 - y + height, 2 - x : 2 - x + width]
        edges |= (
            np.abs(padded[y : y + height, x : x + width] + opposite - 2 * nearness) > _DEPTH_STEP * nearness
        )
    return edges


def _creases(normal: np.ndarray) -> np.ndarray:
    return local_contrast(np.nan_to_num(normal)).max(axis=2) > _NORMAL_STEP


def _colour_edges(frame: Frame) -> np.ndarray:
    noise = ndimage.median_filter(frame.noise, (3, 3, 1)) if frame.noise.any() else 0
    step = _COLOUR_STEP * (np.abs(frame.rgb).max(axis=2, keepdims=True) + DARK) + 5 * noise
    return (local_contrast(frame.rgb) > step).any(axis=2) | (
        local_contrast(frame.alpha)[:, :, 0] > _COLOUR_STEP
    )
