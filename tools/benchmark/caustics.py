"""Time to a given error on the corpus's scenes of hard light, with every pixel counted, against a long render."""

import functools
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import pathtracer as pt
from tools.benchmark.efficiency import SPP, Run, our_run
from tools.benchmark.measures import Bench, load_mitsuba, squared_errors, timed
from tools.mitsuba_scene import mitsuba_dict

SCENES = ("veach-bidir", "water-caustic", "volumetric-caustic")
SIZE, SEEDS, REFERENCE_SPP = (96, 96), range(1, 3), 1536


def load(corpus: Path, name: str) -> pt.Scene:
    """Mitsuba's conductors have separable masking, so ours get that too."""
    scene = pt.load(corpus / "scenes" / name / "scene-v4.pbrt")
    return scene.replace(
        objects=[
            item.replace(material=item.material.replace(masking="separable"))
            if isinstance(item.material, pt.Conductor)
            else item
            for item in scene.objects
        ]
    )


def for_mitsuba(mi: Any, scene: pt.Scene, size: tuple[int, int], folder: Path) -> Any:
    """A medium lies behind an object without a material, and around all the others."""
    boundaries = [index for index, item in enumerate(scene.objects) if item.material is None]
    solid = [item.replace(material=item.material or pt.Lambert(0)) for item in scene.objects]
    described = mitsuba_dict(mi, scene.replace(objects=solid), size, folder)
    for boundary in boundaries:
        sigma = scene.objects[boundary].medium.scattering[0]
        described = {"gas": {"type": "homogeneous", "albedo": 1.0, "sigma_t": sigma}} | described
        for index, item in enumerate(scene.objects):
            shape, gas = described[f"object{index}"], {"type": "ref", "id": "gas"}
            if index == boundary:
                shape |= {"bsdf": {"type": "null"}, "interior": gas}
            elif isinstance(item.material, pt.Glass):
                shape["exterior"] = gas
    return mi.load_dict(described)


def caustics(bench: Bench) -> None:
    """No render converges in the glints of a tiny lamp, so the MSE is also given with each pixel's capped at 1."""
    mi = load_mitsuba("cuda_ad_rgb" if bench.device == "cuda" else "llvm_ad_rgb")

    def theirs(loaded: Any, integrator: Any, seed: int) -> Run:
        return timed(lambda: np.array(mi.render(loaded, integrator=integrator, spp=SPP, seed=seed)))

    print(
        "\n| Scene | Integrator | Seconds | MSE | Time to it | Capped MSE | Time to it |\n" + "|---" * 7 + "|"
    )
    for name in SCENES:
        scene = load(bench.corpus, name)
        truth = pt.render(
            scene, size=SIZE, spp=REFERENCE_SPP, filter="box", integrator="photon", device=bench.device
        )
        loaded = for_mitsuba(mi, scene, SIZE, bench.folder)
        renders: dict[str, Callable[[int], Run]] = {
            f"`{integrator}`": functools.partial(our_run, bench, scene, size=SIZE, integrator=integrator)
            for integrator in ("auto", "path")
        }
        for kind in ("volpath", "volpathmis") if "volume" in name else ("path", "ptracer"):
            integrator = mi.load_dict({"type": kind, "max_depth": scene.settings.max_bounces + 1})
            renders[f"Mitsuba's `{kind}`"] = functools.partial(theirs, loaded, integrator)
        costs = []
        for title, render in renders.items():
            times, images = zip(*map(render, SEEDS), strict=True)
            errors = squared_errors(images, truth)
            seconds, means = statistics.median(times), np.array([errors.mean(), errors.clip(-1, 1).mean()])
            costs.append(seconds * means)
            pairs = zip(means, costs[-1] / costs[0], strict=True)
            figures = f"{seconds:.2f} | " + " | ".join(f"{mean:.2g} | {ratio:.3g}" for mean, ratio in pairs)
            print(f"| `{name}` | {title} | {figures} |", flush=True)
