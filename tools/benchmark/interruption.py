"""How long a render takes to save what it has, once it is told to stop."""

import subprocess
import sys
import time

import pathtracer as pt
from tools.benchmark.measures import Bench, timed

SECONDS_BEFORE = {"512x512": 15, "1280x720": 20, "1920x1080": 25, "3840x2160": 60}


def interruption(bench: Bench) -> None:
    print(
        "\n| The Cornell box, sent SIGTERM | Samples by then | MB saved | Seconds to exit |\n|---|---|---|---|"
    )
    command = [sys.executable, "-m", "pathtracer", "render", "cornell-box", "--spp", "1000000"]
    for size, seconds in SECONDS_BEFORE.items():
        path = bench.folder / f"{size}.exr"
        options = ["--size", size, "--device", bench.device, "-o", str(path)]
        with subprocess.Popen(command + options, stderr=subprocess.DEVNULL) as process:
            time.sleep(seconds)
            process.terminate()
            waited, _ = timed(process.wait)
        samples = pt.read_image(path).metadata["spp"]
        print(f"| {size} | {samples} | {path.stat().st_size / 1e6:.0f} | {waited:.1f} |", flush=True)
        path.unlink()
