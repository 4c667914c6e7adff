"""Finds the views of OpenColorIO's configs, by which a display shows radiance."""

import functools
from typing import NamedTuple

import numpy as np

from pathtracer.errors import InputError, suggestion
from pathtracer.images import ocio
from pathtracer.images.color import srgb_to_linear

_BRIGHTEST = 65504.0  # Configs are made for the range of half floats.


class View(NamedTuple):
    name: str
    display: str
    source: str

    def shown(self, rgb: np.ndarray) -> np.ndarray:
        """Takes radiance to the linear light of an sRGB display, so that sRGB's curve gives the view's own values."""
        values = ocio.display(np.minimum(rgb, _BRIGHTEST), self.source, self.display, self.name)
        return srgb_to_linear(np.nan_to_num(values).clip(0, 1).astype(np.float64))

    def signature(self) -> list[float]:
        """Returns what it makes of a few colours, which tells it from another view of the same name."""
        colors = np.multiply.outer([0.01, 0.2, 1, 8], np.vstack([np.eye(3) + 0.05, np.ones(3)]))
        return self.shown(colors).round(4).ravel().tolist()


def find_view(name: str) -> View:
    """Finds a view by its name in any case, or by a start that no other has. `$OCIO` is searched first."""
    return _found(name, ocio.sources())


@functools.cache
def _found(name: str, sources: tuple[str, ...]) -> View:
    known: list[str] = []
    for source in sources:
        display = _srgb_display(source)
        views = ocio.config(source).getViewNames(display) if display else []
        matches = [view for view in views if view.lower() == name.lower()]
        matches = matches or [view for view in views if name and view.lower().startswith(name.lower())]
        if len(matches) > 1:
            raise InputError(f"the view '{name}' could be any of: {', '.join(matches)}")
        if matches:
            view = View(matches[0], display, source)
            view.shown(np.ones(3))  # A view that cannot be applied is refused before anything is rendered.
            return view
        known += views
    raise InputError(f"unknown view '{name}'; {suggestion(name, set(known))}")


def _srgb_display(source: str) -> str:
    """Returns the first display that has sRGB in its name, or else the config's default."""
    config = ocio.config(source)
    named = (display for display in config.getDisplayNames() if "srgb" in display.lower())
    return next(named, None) or config.getDefaultDisplayName() or ""
