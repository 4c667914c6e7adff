"""The parts of a scene's camera that an engine may draw or leave out: the lens, and the pixel filter."""

from typing import NamedTuple

from pathtracer.options.path import Options

# A rasterizer takes one sample in the middle of a pixel, or MSAA's samples across it.
_RASTER_FILTERS = ("center", "box")


class Optics(NamedTuple):
    has_lens: bool
    filter: str

    @property
    def is_rasterized(self) -> bool:
        """Whether a plain rasterizer sees the scene in this way."""
        return not self.has_lens and self.filter in _RASTER_FILTERS


def choices(options: Options, is_filter_given: bool) -> list[list[Optics]]:
    """Gives the ways in which a right frame may be drawn: a list for the pinhole, and one for the lens if there is one.

    Each list has the filters to try, in order. `options` have the scene's filter, unless the caller gave one.
    """
    found = []
    for has_lens in [False, True][: 1 + (options.camera.lens_radius > 0)]:
        own = Optics(has_lens, options.filter)
        if is_filter_given:
            found.append([own])
        else:  # A rasterizer's allowances cover the box filter already.
            centred = Optics(has_lens, "center")
            found.append([centred] if own.is_rasterized or own == centred else [centred, own])
    return found


def notes_on_optics(optics: Optics, options: Options, is_filter_given: bool, fails: bool) -> list[str]:
    """Says which of the scene's optics the frame was judged with."""
    notes = []
    if options.camera.lens_radius > 0 and fails:
        shown = "with" if optics.has_lens else "without"
        notes.append(
            f"The frame fails both with the scene's lens and without it. The figures are those {shown} it."
        )
    elif optics.has_lens:
        notes.append("The frame is judged with the depth of field of the scene's lens.")
    elif options.camera.lens_radius > 0:
        notes.append(
            "The scene's camera has a lens, but the frame has no depth of field, and is judged as a pinhole's."
        )
    if not is_filter_given and options.filter not in _RASTER_FILTERS:
        used = "with" if optics.filter == options.filter else "at the centres of its pixels, without"
        notes.append(f"The frame is judged {used} the scene's filter '{options.filter}'.")
    return notes
