"""Denoises an image with Intel's Open Image Denoise."""

import atexit
import functools
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from pathtracer.errors import InputError
from pathtracer.film.tonemap import MIDDLE_GREY
from pathtracer.images.color import LUMINANCE
from pathtracer.options.aovs import DENOISED, DENOISED_ALPHA

if TYPE_CHECKING:
    from pathtracer.compute.backend import Device

_EVEN_WINDOW = 3  # Alpha is not denoised where it is constant over a square of so many pixels a side.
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
    try:
        import mitsuba_oidn
    except ImportError as error:
        raise InputError(f"denoising needs `pip install 'pathtracer[denoise]'` ({error})") from None
    return mitsuba_oidn


def denoiser(device: "Device") -> Callable[..., dict[str, np.ndarray]]:
    """Returns a function that makes the denoised layers from the colour, alpha and, optionally, albedo and normal.

    It runs on the render's device, with its count of threads.
    """
    oidn = denoising_library()

    def denoise(rgb: np.ndarray, alpha: np.ndarray, *guides: np.ndarray) -> dict[str, np.ndarray]:
        def filtered(image: np.ndarray) -> np.ndarray:
            where = _library_device(device.name, device.threads)
            return np.array(
                oidn.denoise(image, *guides, hdr=True, input_scale=_exposure(image), device=where)
            )

        if (alpha == 1).all():
            return {DENOISED: filtered(rgb)}
        from scipy import ndimage

        # A smooth colour over a noisy alpha would speckle. So alpha is denoised too.
        color, coverage = filtered(rgb), filtered(np.dstack([alpha] * 3))
        is_even = ndimage.minimum_filter(alpha, _EVEN_WINDOW) == ndimage.maximum_filter(alpha, _EVEN_WINDOW)
        smooth = np.where(is_even, alpha, coverage.mean(axis=2).clip(0, 1))
        is_empty = (smooth == 0) & ~rgb.any(axis=2)
        return {DENOISED: np.where(is_empty[..., None], np.float32(0), color), DENOISED_ALPHA: smooth}

    return denoise
