"""Finds the colour space that an image file's header names."""

import io
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pathtracer.errors import warn
from pathtracer.images import ocio
from pathtracer.images.color import linear_to_srgb
from pathtracer.images.color_spaces import LINEAR, SRGB, ColorSpace, looked_up
from pathtracer.images.primaries import Primaries, icc_primaries, of_chromaticities

_POWER = re.compile(r"(nearly )?gamma (\d\.\d+)")
_POWERS = np.arange(50, 401) / 100
_SLACK = 2  # Curves that agree within so many codes of 8-bit sRGB are the same.
_NO_OPTIMIZING = 0x100  # This flag of Little CMS has no name before Pillow 10.3.


class Stated(NamedTuple):
    """`primaries` are None for Rec. 709. If there is a transfer curve, `encoding` names the whole space.

    It may also name only the curve, as "gamma 2.2" does.
    """

    primaries: Primaries | None = None
    encoding: str | None = None

    def space(self, is_srgb: bool) -> ColorSpace:
        """Returns the space. `is_srgb` gives the curve if the file names none."""
        if power := _POWER.fullmatch(self.encoding or ""):
            if power[1]:  # This comes only now, since an image of data has no use for its curve.
                warn(f"the curve of an image's ICC profile is approximated by a gamma of {power[2]}")
            return ColorSpace(power[0], primaries=self.primaries, power=float(power[2]))
        if self.encoding and (found := _standard(self.encoding) or looked_up(self.encoding, ocio.sources())):
            return found
        if self.primaries is None:
            return SRGB if is_srgb else LINEAR
        return ColorSpace("the file's primaries", primaries=self.primaries, is_srgb=is_srgb)


def of_exr(attribute: Callable[[str], Any]) -> Stated:
    """`attribute` gives a value of the header by name, or None.

    The name of a colour space comes before `chromaticities`, which tools leave behind when they convert an image.
    """
    name = "lin_ap0_scene" if attribute("acesImageContainerFlag") == 1 else attribute("colorInteropID")
    if name == "data":
        return Stated()
    named = _chromaticities(name)
    chromaticities = named or attribute("chromaticities") or _chromaticities(attribute("oiio:ColorSpace"))
    primaries = of_chromaticities(chromaticities, attribute("adoptedNeutral"))
    if not isinstance(name, str) or name in ("", "unknown") or (named and name.startswith("lin_")):
        return Stated(primaries)
    found = _standard(name) or (None if chromaticities else looked_up(name, ocio.sources()))
    if found and not found.is_linear:
        return Stated(primaries, name)
    if not (found or chromaticities):
        warn(
            f"an EXR file's colour space '{name}' is not known; unless another is named, it is read as linear Rec. 709"
        )
    return Stated(found.primaries if found and not chromaticities else primaries)


def of_icc(profile: bytes, has_curve: bool) -> Stated:
    """An image of floats has no curve, whatever its profile says."""
    return Stated(icc_primaries(profile), _icc_encoding(profile) if has_curve else None)


def _icc_encoding(profile: bytes) -> str | None:
    """Names the power by which a profile shows greys. It gives None for sRGB's curve, and for a damaged profile."""
    from PIL import Image, ImageCms

    codes = np.arange(256, dtype=np.uint8)
    ramp = Image.fromarray(codes[None]).convert("L" if profile[16:20] == b"GRAY" else "RGB")
    try:
        converted = ImageCms.profileToProfile(
            ramp,
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
            "RGB",
            flags=_NO_OPTIMIZING,  # type: ignore[arg-type]
        )
    except ImageCms.PyCMSError:
        return None
    shown = np.asarray(converted, float)[0, :, 1]
    if np.abs(shown - codes).max() <= _SLACK:
        return None
    errors = np.abs(255 * linear_to_srgb((codes / 255) ** _POWERS[:, None]) - shown)
    best = errors.sum(axis=1).argmin()
    return f"{'nearly ' if errors[best].max() > _SLACK else ''}gamma {_POWERS[best]}"


def of_cicp(name: str) -> Stated:
    """`name` is what OpenImageIO makes of a PNG's chunk cICP."""
    found = _standard(name)
    if found is None or found == SRGB:
        return Stated()
    return Stated(of_chromaticities(_chromaticities(name)), name)


def _standard(name: str) -> ColorSpace | None:
    """Finds a space of the built-in configs. A file that names one means the same whatever `$OCIO` is."""
    return looked_up(name, ocio.BUILT_IN)


def _chromaticities(name: Any) -> list[float] | None:
    return ocio.config(ocio.BUILT_IN[0]).get_chromaticities(name) if isinstance(name, str) else None
