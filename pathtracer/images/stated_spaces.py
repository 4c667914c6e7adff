"""Finds the colour space that an image file's header names."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pathtracer.errors import warn
from pathtracer.images import ocio
from pathtracer.images.color_spaces import LINEAR, SRGB, ColorSpace, looked_up
from pathtracer.images.primaries import Primaries, of_chromaticities


class Stated(NamedTuple):
    """`primaries` are None for Rec. 709. `encoding` names the whole space, if that has a transfer curve."""

    primaries: Primaries | None = None
    encoding: str | None = None

    def space(self, is_srgb: bool) -> ColorSpace:
        """Returns the space. `is_srgb` gives the curve if the file names none."""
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
