"""Reads a USD file as a `Scene`."""

from pathlib import Path

from pathtracer.formats.selection import Selection
from pathtracer.formats.usd.calls import start_stage
from pathtracer.scene.scene import Scene
from pathtracer.util.extras import require


def read_usd(path: Path, selection: Selection) -> Scene:
    require("pxr", "usd", "USD")
    start_stage()
    from pathtracer.formats.usd.assembly import stage_scene  # The child imports usd-core meanwhile.

    return stage_scene(path, selection)
