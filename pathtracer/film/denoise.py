"""Intel's Open Image Denoise."""

from collections.abc import Callable

import numpy as np

from pathtracer.errors import InputError


def denoiser() -> Callable[..., np.ndarray]:
    """A function of the colour, and then of the albedo and the normal if they are given."""
    try:
        import mitsuba_oidn as oidn
    except ImportError as error:
        raise InputError(f"denoising needs `pip install 'pathtracer[denoise]'` ({error})") from None
    return lambda *images: np.array(oidn.denoise(*images, hdr=True))
