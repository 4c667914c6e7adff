"""Prints the tables of docs/performance.md: `python -m tools.benchmark [PART ...]`."""

import argparse
import compileall
import os
import sys
import tempfile
import warnings
from pathlib import Path

import pathtracer as pt
from tools.benchmark.caustics import caustics
from tools.benchmark.denoise import denoise
from tools.benchmark.efficiency import cycles, lights, mitsuba, paths
from tools.benchmark.files import build, parse
from tools.benchmark.frames import frames
from tools.benchmark.glass import glass
from tools.benchmark.host import host
from tools.benchmark.instances import instances
from tools.benchmark.interruption import interruption
from tools.benchmark.measures import Bench
from tools.benchmark.memory import memory
from tools.benchmark.pilot import choice, pilot
from tools.benchmark.queries import queries
from tools.benchmark.random_frames import random_frames
from tools.benchmark.raster import raster
from tools.benchmark.start_up import start_up
from tools.benchmark.usd import usd
from tools.benchmark.volumes import volumes

PARTS = {
    "mitsuba": mitsuba,
    "paths": paths,
    "cycles": cycles,
    "lights": lights,
    "glass": glass,
    "caustics": caustics,
    "volumes": volumes,
    "pilot": pilot,
    "choice": choice,
    "denoise": denoise,
    "queries": queries,
    "memory": memory,
    "instances": instances,
    "frames": frames,
    "random-frames": random_frames,
    "host": host,
    "interruption": interruption,
    "parse": parse,
    "build": build,
    "usd": usd,
    "raster": raster,
    "start-up": start_up,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--corpus", type=Path, default=os.environ.get("PATHTRACER_CORPUS", "corpus"))
    parser.add_argument(
        "--bpy", default=sys.executable, metavar="PYTHON", help="one that has Blender's module"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}")
    warnings.simplefilter("ignore", pt.PathtracerWarning)
    compileall.compile_dir(Path(pt.__file__).parent, quiet=1)  # pip does so when it installs the package.
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts or PARTS:
            PARTS[part](Bench(options.device, Path(folder), options.corpus.resolve(), options.bpy))


if __name__ == "__main__":
    main()
