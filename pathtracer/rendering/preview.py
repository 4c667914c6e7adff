"""Shows an image while it is rendered."""

import os
from collections.abc import Callable
from pathlib import Path

from pathtracer.errors import InputError, warn
from pathtracer.film.image import Image, check_output
from pathtracer.util.timing import CheckpointTimer

Show = Callable[[Image], object]
PreviewChoice = bool | str | os.PathLike[str] | Show | None
_MIN_SECONDS_BETWEEN = 1


class Preview:
    """Sends images to a file that is rewritten, to a function, or with True to one display of a notebook."""

    def __init__(self, choice: PreviewChoice) -> None:
        self._timer = CheckpointTimer(_MIN_SECONDS_BETWEEN)
        self._has_shown = False
        self.path: Path | None = None
        if isinstance(choice, str | os.PathLike):
            self.path = path = check_output(choice)
            self._show: Show = lambda image: image.save(path)
        elif choice is True:
            self._show = self._in_notebook()
        elif callable(choice):
            self._show = choice
        else:
            raise InputError(
                f"preview: should be True, the path of an image or a function, got {choice!r:.60}"
            )

    def _in_notebook(self) -> Show:
        try:
            from IPython.display import DisplayHandle
        except ImportError:
            raise InputError("preview=True is for a notebook; give the path of an image instead") from None
        handle = DisplayHandle()
        return lambda image: (handle.update if self._has_shown else handle.display)(image)

    @property
    def is_due(self) -> bool:
        return not self._has_shown or self._timer.is_due

    def show(self, make: Callable[[], Image]) -> None:
        """Shows the image that `make` returns. A failure to write it only warns, so that the render goes on."""
        with self._timer.saving():
            try:
                self._show(make())
            except InputError as error:
                warn(f"the preview was not written: {error}")
        self._has_shown = True
