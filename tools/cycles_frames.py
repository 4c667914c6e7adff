"""Times whole frames of Cycles: `python -m tools.cycles_frames SKY WIDTH HEIGHT SAMPLES SEEDS MODEL ...`.

It needs Blender's `bpy` module. Beside each model it writes an image for each seed, and a JSON file of their seconds.
Those cover the render and the saving, but not the import of the model.
"""

import json
import sys
import time
from pathlib import Path

from tools.cycles_conformance import load, remove_bias, render


def main() -> None:
    sky = Path(sys.argv[1])
    width, height, samples, seeds = map(int, sys.argv[2:6])
    for model in map(Path, sys.argv[6:]):
        scene = load({"model": model.name, "environment": {"map": sky}}, model.parent)
        # Cycles then keeps the sky's tables, as it could from frame to frame. It keeps the BVH too, in its favour.
        scene.render.use_persistent_data = True
        remove_bias(scene, None, 1)
        render(scene, [width, height], model.with_suffix(".exr"))
        remove_bias(scene, None, samples)
        runs = {}
        for scene.cycles.seed in range(seeds):
            path, started = model.with_suffix(f".{scene.cycles.seed}.exr"), time.perf_counter()
            render(scene, [width, height], path)
            runs[str(path)] = time.perf_counter() - started
        model.with_suffix(".json").write_text(json.dumps(runs), encoding="utf-8")


if __name__ == "__main__":
    main()
