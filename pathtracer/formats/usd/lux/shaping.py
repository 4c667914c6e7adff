"""Reads a light's ShapingAPI, and makes profiles of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pathtracer.errors import located
from pathtracer.formats import omissions
from pathtracer.formats.usd.assets import Assets
from pathtracer.formats.usd.lux.inputs import Inputs
from pathtracer.images.ies import decode_ies
from pathtracer.scene.lights.profile import Profile, directions_at

_STEPS = 180  # The cone, its soft edge and the focused beam each get so many vertical angles.
_FAINT = 1e-6  # A focused beam is taken to end where it has this fraction of its peak.
_AZIMUTHS = np.linspace(0, 360, 145)
# A file whose vertical angles span no more than this is averaged over a hemisphere, as OpenUSD's own renderer does.
_HEMISPHERE = 95.7

# This gives the area that a shape shows in (..., 3) directions of the light's frame, over some constant.
Outline = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Shaping:
    """Scales a light's radiance by direction. Angles are in degrees from its -Z. `ies` has the bytes of a file."""

    cutoff: float
    soft_from: float
    focus: float
    ies: bytes | None
    angle_scale: float
    is_normalized: bool


def _cone(inputs: Inputs) -> tuple[float, float]:
    """Without the API, a light has no cone. With it, USD gives the angle a fallback of 90."""
    cutoff = max(inputs.number("shaping:cone:angle", 180), 0)
    return cutoff, cutoff * (1 - float(np.clip(inputs.number("shaping:cone:softness", 0), 0, 1)))


def _focus(inputs: Inputs) -> float:
    is_tinted_white = (inputs.color("shaping:focusTint", 0) == 1).all()
    return 0 if is_tinted_white else max(inputs.number("shaping:focus", 0), 0)


def is_shaped(inputs: Inputs, reach: float) -> bool:
    """Tells whether its shaping changes a light that shines up to that angle."""
    return _cone(inputs)[1] < reach or _focus(inputs) > 0 or inputs.asset("shaping:ies:file") is not None


def read_shaping(inputs: Inputs, assets: Assets) -> Shaping:
    data = None
    if (asset := inputs.asset("shaping:ies:file")) is not None:
        with located("shaping:ies:file"):
            data = assets.data(asset)
            with located(asset.written):
                for message in _decoded(data)[1]:
                    omissions.add(message, asset.written)
    angle_scale, is_normalized = (
        inputs.number(f"shaping:ies:{name}", 0) for name in ("angleScale", "normalize")
    )
    return Shaping(*_cone(inputs), _focus(inputs), data, angle_scale, bool(is_normalized))


@lru_cache(64)
def _decoded(data: bytes) -> tuple[Profile, list[str]]:
    fields, warnings = decode_ies(data)
    return Profile(**fields), warnings


@lru_cache(64)
def shaped_profile(shaping: Shaping, outline: Outline, reach: float, is_round: bool) -> Profile:
    """Tabulates the shaping times the outline, up to `reach`. An outline that `is_round` is the same at all azimuths.

    Lights that are alike get the same profile, and so share its tables.
    """
    end = float(np.clip(shaping.cutoff, 0.01, reach))
    spans = [(0, end), (min(shaping.soft_from, end), end)]
    if shaping.focus:
        width = np.degrees(np.arccos(_FAINT ** (1 / shaping.focus)))
        spans += [(0, width), (180 - width, 180)]
    vertical = np.concatenate([np.linspace(*span, _STEPS + 1) for span in spans])
    horizontal = np.zeros(1) if is_round else _AZIMUTHS
    # The file's pole, with its angles scaled, lies at this angle of the light.
    origin, scale = 180 * (shaping.angle_scale < 0), abs(shaping.angle_scale) or 1
    measured = None if shaping.ies is None else _decoded(shaping.ies)[0]
    if measured is not None and measured.photometry == "C":
        edges = measured.vertical[[0, -1]] + (-0.01, 0.01)  # The light ends abruptly there.
        vertical = np.append(vertical, origin + (np.append(measured.vertical, edges) - origin) * scale)
        if len(measured.horizontal) > 1:
            horizontal = np.union1d(_AZIMUTHS, (measured.web.azimuths + measured.horizontal[0]) % 360)
    elif measured is not None:
        horizontal = np.linspace(0, 360, 361)
    vertical = np.unique(vertical.clip(0, end))
    values = (
        outline(directions_at(vertical, horizontal)) * np.abs(np.cos(np.radians(vertical))) ** shaping.focus
    )
    if shaping.soft_from < shaping.cutoff:
        ramp = ((shaping.cutoff - vertical) / (shaping.cutoff - shaping.soft_from)).clip(0, 1)
        values *= ramp**2 * (3 - 2 * ramp)
    if measured is not None:
        values *= measured.toward(
            directions_at((origin + (vertical - origin) / scale).clip(0, 180), horizontal)
        )
        if shaping.is_normalized and measured.flux:
            values *= (2 if np.ptp(measured.vertical) <= _HEMISPHERE else 4) * np.pi / measured.flux
    return Profile(values * (shaping.cutoff > 0), vertical, horizontal)
