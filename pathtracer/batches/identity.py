"""Decides whether a frame in a manifest is the one that a batch now asks for."""

from typing import Any

from pathtracer.analysis.digest import content_hash
from pathtracer.batches.manifest import Entry
from pathtracer.options.identity import labels_and_motions
from pathtracer.options.path import Options
from pathtracer.rendering.identity import details_hash
from pathtracer.rendering.outputs import Outputs
from pathtracer.scene.scene import Scene


class FrameIdentity:
    """`key` hashes the scene, the options and the display. `details` hashes the rest of what the files depend on."""

    def __init__(self, scene: Scene, hashed: str, options: Options, displace: int, display: Outputs) -> None:
        """`hashed` is the scene's `scene_hash`."""
        self._integrator = options.integrator
        rest = list(labels_and_motions(scene, options))
        self._keys = _keys([hashed, displace, options, *rest], display)
        self._auto_keys = _keys(
            [hashed, displace, options.model_copy(update={"integrator": "auto"}), *rest], display
        )
        self.fields: Entry = {"key": self._keys[0], "details": details_hash(scene, options)}

    def matches(self, entry: Entry) -> bool:
        """A frame for which `auto` chose an integrator is also the frame of that integrator."""
        is_chosen = (
            entry.get("integrator", "path") == self._integrator and entry.get("key") in self._auto_keys
        )
        details = self.fields["details"]
        return (is_chosen or entry.get("key") in self._keys) and entry.get("details", details) == details


def _keys(inputs: list[Any], files: Outputs) -> list[str]:
    """The frame's own comes first. A manifest may also hold one in which a whole number was not made a float."""
    exposures, blooms = (
        [value] if isinstance(value, str) else [float(value), *[int(value)] * (value == int(value))]
        for value in (files.exposure, files.bloom)
    )
    return [
        content_hash([*inputs, exposure, files.tonemap, bloom]) for exposure in exposures for bloom in blooms
    ]
