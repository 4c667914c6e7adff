"""Makes the pictures in docs/pictures. It needs the `test` extra, Chromium, and for the duck `PATHTRACER_CORPUS`."""

import argparse
import time
import warnings

import pathtracer as pt
from tools import gallery
from tools.pictures import examples, layers, materials, scenes

PICTURES = {
    "tutorial": examples.tutorial,
    "catalogue": examples.catalogue,
    "turntable": examples.turntable,
    "dataset": examples.dataset,
    "materials": materials.materials,
    "layers": layers.layers,
    "scenes": scenes.bundled,
    "media": scenes.media,
    "caustics": scenes.caustics,
    "still-life": scenes.still_life,
    "techniques": lambda: gallery.main([]),
}

parser = argparse.ArgumentParser(prog="python -m tools.pictures", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(PICTURES)}. Default: all")
names = parser.parse_args().names or list(PICTURES)
if unknown := [name for name in names if name not in PICTURES]:
    parser.error(f"no picture named {unknown[0]}")
warnings.simplefilter("ignore", pt.PathtracerWarning)
for name in names:
    start = time.perf_counter()
    PICTURES[name]()
    print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)
