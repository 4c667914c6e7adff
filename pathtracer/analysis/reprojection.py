"""Finds where the points that one camera sees lie in the image of another."""

import numpy as np

from pathtracer.scene.camera import Camera, image_places, image_plane, lens_distortion

_Y_DOWN = np.array([1, -1])


def motion_vectors(
    first: Camera, second: Camera, size: tuple[int, int], corner: tuple[int, int], positions: np.ndarray
) -> np.ndarray:
    """Returns how far each pixel's point moves from the first camera's image to the second's, right and down.

    `positions` fill the window at `corner`, and are infinite on the sky. The result is in pixels, and is NaN where the
    second camera cannot see the point, or a pixel lies outside the first one's image circle.
    """
    pixels = pixel_centres(corner, positions.shape[:2])
    is_sky = np.isinf(positions[..., :1])
    offsets = np.where(is_sky, pixel_directions(first, size, pixels), positions - second.position)
    places = image_places(second, size, offsets)
    if second.projection == "orthographic":
        places[is_sky[..., 0]] = np.nan
    if distortion := lens_distortion(first):
        centre, pixel = image_plane(first, size)
        places[np.linalg.norm((pixels - centre) * pixel, axis=2) > distortion.circle] = np.nan
    motion = places - pixels
    # A panorama wraps around, so the shorter way is taken.
    if second.projection == first.projection == "equirectangular":
        motion[..., 0] -= size[0] * np.round(motion[..., 0] / size[0])
    return motion.astype(np.float32)


def pixel_centres(corner: tuple[int, int], shape: tuple[int, ...]) -> np.ndarray:
    """Returns the (height, width, 2) pixel centres of the window at `corner`, from the image's top left."""
    return np.moveaxis(np.indices(shape)[::-1], 0, 2) + np.add(corner, 0.5)


def pixel_directions(camera: Camera, size: tuple[int, int], pixels: np.ndarray) -> np.ndarray:
    """Returns the directions through an array of points in the image.

    Each has a depth of 1, or a length of 1 for a camera whose `near` and `far` are spheres.
    """
    centre, pixel = image_plane(camera, size)
    if distortion := lens_distortion(camera):
        x, y, z = distortion.directions(*np.moveaxis((pixels - centre) * pixel, 2, 0))
        return np.dstack([x, -y, z]) @ camera.axes()
    x, y = np.moveaxis((pixels - centre) * pixel * _Y_DOWN * (camera.projection != "orthographic"), 2, 0)
    if camera.projection == "equirectangular":
        x, y = 2 * np.pi * x, 2 * np.pi * y
        return np.dstack([np.sin(x) * np.cos(y), np.sin(y), np.cos(x) * np.cos(y)]) @ camera.axes()
    return np.dstack([x, y, np.ones_like(x)]) @ camera.axes()
