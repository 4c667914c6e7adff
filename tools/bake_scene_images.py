"""Makes the images and the grid of the bundled scenes again: `python -m tools.bake_scene_images`."""

import numpy as np
import OpenImageIO
from scipy import ndimage

from pathtracer.images.cube_map import latlong_directions
from pathtracer.util.bundled import SCENES


def sky() -> np.ndarray:
    directions, noise = latlong_directions(96), np.random.default_rng(0).normal(size=(96, 192))
    up, clouds = directions[..., 1:2], ndimage.gaussian_filter(noise, (1.2, 3), mode="wrap")[..., None]
    above = (0.15, 0.3, 0.65) + 0.4 * (1 - up) ** 4 + (4 * clouds - 0.2).clip(0, 0.4)
    sun = np.exp(150 * (directions @ (-0.7, 0.6, 0.387) - 1))[..., None] * (50, 44, 35)
    return np.where(up > 0, above + sun, (0.12, 0.09, 0.05) * (1 + 2 * clouds)).astype(np.float32)


def cobbles() -> np.ndarray:
    """Domes over the cells of a jittered grid, which tiles."""
    centres = (np.indices((4, 4)).reshape(2, -1).T + np.random.default_rng(0).uniform(0.2, 0.8, (16, 2))) / 4
    offsets = (np.moveaxis(np.indices((128, 128)), 0, 2)[:, :, None] + 0.5) / 128 - centres
    distances = np.sort(np.linalg.norm(offsets - offsets.round(), axis=3), axis=2)
    heights = ndimage.gaussian_filter(
        1 - np.exp(-20 * (distances[..., 1] - distances[..., 0])), 2, mode="wrap"
    )
    return np.rint(65535 * heights / heights.max()).astype(np.uint16)[..., None]


def tiles() -> np.ndarray:
    rows, columns = np.indices((256, 256)) // 16
    return np.where((rows + columns) % 2, 240, 30).astype(np.uint8)[..., None]


def plume() -> np.ndarray:
    """A column that widens and sways as it rises, with its edge displaced by noise."""
    shape, random = (48, 64, 48), np.random.default_rng(2)
    z, y, x = (np.indices(shape) + 0.5) / np.reshape(shape, (3, 1, 1, 1))
    octaves = [ndimage.gaussian_filter(random.normal(size=shape), width) for width in (1.2, 3)]
    noise = 0.14 * octaves[0] / octaves[0].std() + 0.24 * octaves[1] / octaves[1].std()
    aside = np.hypot(x - 0.5 - 0.08 * np.sin(7 * y), z - 0.5) / (0.04 + 0.27 * y)
    inside = 1 - np.hypot(aside, np.maximum(y - 0.7, 0) / 0.2) + noise
    return np.rint(255 * (2 * inside).clip(0, 1)).astype(np.uint8)


if __name__ == "__main__":
    np.save(SCENES / "plume.npy", plume())
    for name, make in {"sky.hdr": sky, "cobbles.png": cobbles, "tiles.png": tiles}.items():
        assert OpenImageIO.ImageBuf(make()).write(str(SCENES / name))
