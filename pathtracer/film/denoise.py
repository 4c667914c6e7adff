"""Intel's Open Image Denoise."""

from collections.abc import Callable

import numpy as np

from pathtracer.errors import InputError
from pathtracer.options.aovs import DENOISED, DENOISED_ALPHA

_REACH = 3  # pixels across. Where alpha is the same in all of them, it is kept


def denoiser() -> Callable[..., dict[str, np.ndarray]]:
    """A function of the colour and alpha, and then of the albedo and the normal if they are given."""
    try:
        import mitsuba_oidn as oidn
    except ImportError as error:
        raise InputError(f"denoising needs `pip install 'pathtracer[denoise]'` ({error})") from None

    def denoise(rgb: np.ndarray, alpha: np.ndarray, *guides: np.ndarray) -> dict[str, np.ndarray]:
        if (alpha == 1).all():
            return {DENOISED: np.array(oidn.denoise(rgb, *guides, hdr=True))}
        from scipy import ndimage

        # A smooth colour over a noisy alpha would speckle. So alpha is filtered too, and the colour is weighed by it.
        color, cover = (
            np.array(oidn.denoise(image, *guides, hdr=True)) for image in (rgb, np.dstack([alpha] * 3))
        )
        is_even = ndimage.minimum_filter(alpha, _REACH) == ndimage.maximum_filter(alpha, _REACH)
        smooth = np.where(is_even, alpha, cover.mean(axis=2).clip(0, 1))
        is_empty = (smooth == 0) & ~rgb.any(axis=2)
        return {DENOISED: np.where(is_empty[..., None], np.float32(0), color), DENOISED_ALPHA: smooth}

    return denoise
