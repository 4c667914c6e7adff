"""Tiny renders as whole processes, beside a script that renders one with Mitsuba's `scalar_rgb`."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import pathtracer as pt
from tools.benchmark.measures import Bench, timed

_MITSUBA = """
import sys
import mitsuba as mi
mi.set_variant("scalar_rgb")
scene = mi.cornell_box()
scene["sensor"]["film"].update(width=16, height=16)
mi.Bitmap(mi.render(mi.load_dict(scene), spp=1)).write(sys.argv[1])
"""


def _layered_model(path: Path) -> None:
    """A glTF file with every layer of material, and textures, alpha and a light."""
    picture = pt.Texture(np.full((2, 2, 3), 0.5, np.float32))
    material = pt.CookTorrance(
        base_color=picture, metallic=0.5, normal_map=picture, emission=0.1, opacity=0.9, ior=1.4, specular=0.9,
        transmission=0.5, clearcoat=0.5, sheen_color=0.3, anisotropy=0.4, iridescence=0.5,
    )  # fmt: skip
    objects = [
        pt.Object(pt.shapes.box(), material),
        pt.Object(pt.shapes.box(), pt.Unlit(), pt.transform(translate=(3, 0, 0))),
    ]
    pt.save(pt.Scene(objects, lights=[pt.PointLight((0, 3, 3))]), path)


def start_up(bench: Bench) -> None:
    def run(*arguments: str, cache: str) -> float:
        variables = dict.fromkeys(
            ["PATHTRACER_CACHE", "TI_OFFLINE_CACHE_FILE_PATH"], str(bench.folder / cache)
        )
        command = [sys.executable, *arguments]
        return timed(
            lambda: subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)
        )[0]

    _layered_model(bench.folder / "layered.glb")
    sky = bench.corpus / "env/studio.exr"
    cases = {
        "Cornell box": ["cornell-box"],
        "`Duck` with `--studio`": [str(bench.corpus / "gltf/Duck/glTF-Binary/Duck.glb"), "--studio"],
        "glTF with every layer of material": [str(bench.folder / "layered.glb"), "--env", str(sky)],
    }
    print(
        "\n| A tiny render as a whole process | Seconds, cache warm | Times Mitsuba's | Seconds on first use |"
    )
    print("|---|---|---|---|")
    for name, source in cases.items():
        tiny = [
            "-m",
            "pathtracer",
            "render",
            *source,
            "--size",
            "16x16",
            "--spp",
            "1",
            "--device",
            bench.device,
        ]
        tiny += ["-o", str(bench.folder / "tiny.exr")]
        cold = run(*tiny, cache=name)
        runs = [(run("-c", _MITSUBA, tiny[-1], cache=name), run(*tiny, cache=name)) for _ in range(11)]
        theirs, warm = np.median(runs, axis=0)
        print(f"| {name} | {warm:.2f} | {warm / theirs:.1f} | {cold:.2f} |")
