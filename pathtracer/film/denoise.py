"""Denoises an image with Intel's Open Image Denoise, and keeps only those of its changes that the noise explains."""

import atexit
import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from pathtracer.film.channels import Layers
from pathtracer.film.tonemap import MIDDLE_GREY
from pathtracer.images.color import LUMINANCE
from pathtracer.options.aovs import (
    ALPHA,
    COLOR,
    DENOISED,
    DENOISED_ALPHA,
    DENOISED_TRANSMITTANCE,
    TRANSMITTANCE,
)
from pathtracer.util.extras import imported

if TYPE_CHECKING:
    from pathtracer.compute.backend import Device

_PROBE = 0.25  # The second run has this fraction of the standard error added.
_FLOOR = 0.5  # Errors are relative to a pixel's value, plus this fraction of the image's usual one.
_WINDOWS = (2.5, 1)  # These are standard deviations, in pixels. The narrow window only stops gross changes.
_NEARBY = 5  # A pixel stays as it is if a square of so many pixels a side around it has no noise.
# No pixel moves by more than so many of its own standard errors, or of the usual ones around it.
_MOST_ERRORS = 1.6
# The exposure is metered on bins of about _BIN pixels a side, and ignores those that are darker than _BLACK.
_BIN, _BLACK = 16, 1e-8


@functools.cache
def _library_device(name: str, threads: int) -> Any:
    """Opens the GPU of that name if the library can use it, and else the CPU. The device is kept for later images."""
    import mitsuba_oidn as oidn

    if kind := {"cuda": oidn.DeviceType.CUDA, "metal": oidn.DeviceType.Metal}.get(name):
        with suppress(oidn.Error):
            gpu = oidn.Device(kind)
            gpu.commit()
            return gpu
    cpu = oidn.Device(oidn.DeviceType.CPU)
    cpu.num_threads = threads
    return cpu


atexit.register(_library_device.cache_clear)  # The library reports a device that outlives it as a leak.


def _exposure(image: np.ndarray) -> float:
    """Returns the factor that brings the geometric mean of the bins' luminance to middle grey.

    The library would find the same one, but its rounding, and so the result, would depend on the count of threads.
    """
    bins = np.nan_to_num(image).clip(0) @ LUMINANCE
    for axis, side in enumerate(bins.shape):
        count = -(-side // _BIN)
        edges = np.arange(count + 1) * side // count
        bins = np.add.reduceat(bins, edges[:-1], axis) / np.expand_dims(np.diff(edges), 1 - axis)
    lit = bins[bins > _BLACK]
    return MIDDLE_GREY / float(np.exp(np.log(lit).mean())) if lit.size else 1.0


def denoising_library() -> Any:
    return imported("mitsuba_oidn", "denoise", "denoising")


def denoiser(device: "Device") -> Callable[..., Layers]:
    """Returns a function that makes the denoised layers from an image's layers and their errors, and the `guides`.

    It runs on the render's device, with its count of threads.
    """
    oidn = denoising_library()

    def denoise(layers: Layers, errors: Layers, guides: Sequence[np.ndarray] = ()) -> Layers:
        def run(noisy: np.ndarray, scale: float) -> np.ndarray:
            noisy, where = (
                np.ascontiguousarray(noisy.clip(0), np.float32),
                _library_device(device.name, device.threads),
            )
            return np.array(oidn.denoise(noisy, *guides, hdr=True, input_scale=scale, device=where))

        # A smooth colour over a noisy alpha would speckle. So what shows of the background is denoised too, and alike.
        noisy = [(layers[COLOR], errors[COLOR])]
        if TRANSMITTANCE in layers:
            noisy.append((layers[TRANSMITTANCE], errors[TRANSMITTANCE]))
        elif (layers[ALPHA] < 1).any():
            noisy.append((np.dstack([layers[ALPHA]] * 3), np.dstack([errors[ALPHA]] * 3)))
        color, *others = _within_error(run, noisy)
        denoised = {DENOISED: color}
        if TRANSMITTANCE in layers:
            denoised[DENOISED_TRANSMITTANCE], others = others[0], [1 - others[0]]
        return denoised | ({DENOISED_ALPHA: others[0].mean(axis=2).clip(0, 1)} if others else {})

    return denoise


def _within_error(
    run: Callable[[np.ndarray, float], np.ndarray], noisy: list[tuple[np.ndarray, np.ndarray]]
) -> list[np.ndarray]:
    """Moves each pixel toward its denoised value only as far as that lowers the error around it.

    `noisy` has images with their standard errors. By Stein's lemma, the best fraction of the way is the variance that
    the denoiser takes out, over the square of its change. A second run, with a little noise added, measures how much
    noise it lets through (Ramani, Blu and Unser, Monte-Carlo SURE, 2008). As the noise falls the denoiser's own error
    stays, so the result converges to the image.
    """
    from scipy import ndimage

    if not all(np.isfinite(stderr).all() for _, stderr in noisy):
        return [run(image, _exposure(image)) for image, _ in noisy]
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (*noisy[0][0].shape[:2], 1))
    steps, sums = [], np.zeros((3, *signs.shape[:2]))
    for image, stderr in noisy:
        scale, probe = _exposure(image), stderr * signs
        smooth = run(image, scale)
        passed = (run(image + _PROBE * probe, scale) - smooth) / _PROBE
        steps.append((smooth - image) * ndimage.maximum_filter(stderr.any(axis=2), _NEARBY)[..., None])
        weights = (smooth.astype(float) + _FLOOR * MIDDLE_GREY / scale) ** -2
        sums += [
            (weights * each).sum(axis=2) for each in (probe * (probe - passed), steps[-1] ** 2, stderr**2)
        ]
    fraction = _trusted(*sums)[..., None].astype(np.float32)
    return [image + fraction * step for (image, _), step in zip(noisy, steps, strict=True)]


def _trusted(gain: np.ndarray, change: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Returns the fraction of each pixel's change to keep. Up to twice the best fraction does no harm.

    A high estimate is raised, which leaves less grain, and a low one is lowered, since it may be only noise.
    """
    from scipy import ndimage

    wide, narrow = (
        ndimage.gaussian_filter(gain, width).clip(0)
        / np.maximum(ndimage.gaussian_filter(change, width), 1e-300)
        for width in _WINDOWS
    )
    usual = np.maximum(variance, ndimage.percentile_filter(variance, 70, _NEARBY))
    most = np.minimum(2 * narrow, _MOST_ERRORS * np.sqrt(usual / np.maximum(change, 1e-300)))
    return np.minimum(wide * (0.5 + 1.2 * wide), most).clip(0, 1)
