"""Bloom: a share of the light is spread by blurs of doubling width, and none is added.

After Jimenez, Next Generation Post Processing in Call of Duty: Advanced Warfare (2014), which has no threshold either.
"""

import numpy as np

_WIDTHS = 2.0 ** np.arange(-9, -3)  # standard deviations, in image heights


def bloomed(rgb: np.ndarray, share: float) -> np.ndarray:
    """The image is mirrored at its edges, which makes a blur a product of cosine transforms."""
    from scipy import fft

    rgb, (height, width) = np.nan_to_num(rgb.astype(float)), rgb.shape[:2]
    # The discrete Gaussian: unlike a sampled one, it does not ring where it is narrower than a pixel.
    decay = 2 - np.cos(np.pi * np.arange(height) / height)[:, None] - np.cos(np.pi * np.arange(width) / width)
    response = np.mean([np.exp(-((sigma * height) ** 2) * decay) for sigma in _WIDTHS], axis=0)
    return rgb + share * (fft.idctn(fft.dctn(rgb, axes=(0, 1)) * response[..., None], axes=(0, 1)) - rgb)
