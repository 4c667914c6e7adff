"""The classic filters of a noisy image.

Tomasi and Manduchi, Bilateral Filtering for Gray and Color Images (1998); with guides as in Petschnigg et al., Digital
Photography with Flash and No-Flash Image Pairs (2004).
"""

import itertools

import numpy as np

from pathtracer.errors import InputError

FILTERS, GUIDES = ("box", "gaussian", "bilateral", "joint-bilateral"), ("albedo", "normal", "depth")
MAX_RADIUS = 16
# The difference at which a neighbour's weight falls by one standard deviation. Those of colour and depth are relative.
_WIDTHS = {"color": 0.35, "albedo": 0.05, "normal": 0.2, "depth": 0.05}
_DARK = 0.01


def smoothed(rgba: np.ndarray, name: str, radius: int, aovs: dict[str, np.ndarray]) -> np.ndarray:
    if name not in FILTERS:
        raise InputError(f"the filter should be one of {', '.join(FILTERS)}, got {name!r}")
    if not isinstance(radius, int | np.integer) or not 1 <= radius <= MAX_RADIUS:
        raise InputError(f"radius: should be a whole number from 1 to {MAX_RADIUS}, got {radius!r}")
    guides = _guides(rgba, name, aovs)
    total, weights = np.zeros(rgba.shape), np.zeros((*rgba.shape[:2], 1))
    for step in itertools.product(
        *(range(-reach, reach + 1) for reach in np.minimum(radius, np.subtract(rgba.shape[:2], 1)))
    ):
        own, other = (
            tuple(
                slice(max(sign * by, 0), side + min(sign * by, 0))
                for by, side in zip(step, rgba.shape, strict=False)
            )
            for sign in (-1, 1)
        )
        distance = np.square(guides[own] - guides[other]).sum(axis=2, keepdims=True)
        weight = np.exp(-(distance + (name != "box") * np.square(step).sum() / (radius / 2) ** 2) / 2)
        total[own] += weight * rgba[other]
        weights[own] += weight
    return (total / weights).astype(np.float32)


def _guides(rgba: np.ndarray, name: str, aovs: dict[str, np.ndarray]) -> np.ndarray:
    """In units of their widths."""
    if name == "bilateral":
        return np.log(rgba[..., :3].clip(0) + _DARK) / (_WIDTHS["color"] * np.sqrt(3))
    if name != "joint-bilateral":
        return rgba[..., :0]
    if missing := [guide for guide in GUIDES if guide not in aovs]:
        raise InputError(
            f"the joint bilateral filter needs the layers {', '.join(missing)}; render with those `aovs`"
        )
    values = aovs | {"depth": np.log(aovs["depth"].clip(1e-20, 1e20))}
    return np.dstack([values[guide] / _WIDTHS[guide] for guide in GUIDES])
