"""Time to a given error: efficiency is 1 / (relative MSE x seconds of rendering)."""

import functools
import json
import statistics
import subprocess
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

import pathtracer as pt
from pathtracer.analysis.defaults import framing_camera
from tools.benchmark.measures import Bench, load_mitsuba, relative_mse, squared_errors, timed

SPP, SEEDS, REFERENCE_SPP = 256, range(1, 5), 2048
# The file, the size and Mitsuba's `max_depth`.
SCENES = {
    "cornell-box": ("cornell-box/scene_v3.xml", (112, 112), 17),
    "cornell-box, direct light": ("cornell-box/scene_v3.xml", (112, 112), 2),
    "veach-mis": ("veach-mis/scene.xml", (144, 81), 3),
    "staircase": ("staircase/scene_gt.xml", (63, 112), 17),
    "living-room": ("living-room/scene.xml", (112, 63), 17),
}
MODELS, MODEL_SIZE = ("Suzanne", "SheenChair"), (128, 128)
_FIGURES = "Our seconds | Our MSE | Its seconds | Its MSE"
HEADER = f"| {{}} | {_FIGURES} | Ratio of samples a second | Ratio of efficiency |\n" + "|---" * 7 + "|"

Run = tuple[float, np.ndarray]


def our_run(bench: Bench, scene: pt.Scene, seed: int, **options: Any) -> Run:
    """A new Renderer each time, so that every run pays for its pilot."""
    with pt.Renderer(scene, device=bench.device) as renderer:
        image = renderer.render(spp=SPP, seed=seed, filter="box", **options)
        return renderer.seconds["render"], image.rgb


def cost(runs: list[Run]) -> tuple[float, float]:
    return statistics.median(run[0] for run in runs), relative_mse([run[1] for run in runs])


def _row(name: str, ours: list[Run], theirs: list[Run]) -> tuple[float, float]:
    """Returns the ratios of samples a second and of efficiency."""
    (our_time, our_error), (their_time, their_error) = cost(ours), cost(theirs)
    speed = their_time / our_time
    efficiency = speed * their_error / our_error
    figures = f"{our_time:.2f} | {our_error:.2g} | {their_time:.2f} | {their_error:.2g}"
    print(f"| {name} | {figures} | {speed:.2f} | {efficiency:.2f} |", flush=True)
    return speed, efficiency


def _mitsuba(mi: Any, scene: Any, size: tuple[int, int], depth: int, sampler: str) -> Callable[[int], Run]:
    view, integrator = mi.traverse(scene.sensors()[0]), mi.load_dict({"type": "path", "max_depth": depth})
    sensor = mi.load_dict(
        {
            "type": "perspective",
            "fov": float(view["x_fov"][0]),
            "to_world": mi.ScalarTransform4f(np.reshape(view["to_world"].matrix, (4, 4))),
            "sampler": {"type": sampler, "sample_count": SPP},
            "film": {"type": "hdrfilm", "width": size[0], "height": size[1], "rfilter": {"type": "box"}},
        }
    )

    def render(seed: int) -> Run:
        return timed(lambda: np.array(mi.render(scene, sensor=sensor, integrator=integrator, seed=seed)))

    render(0)  # compiles
    return render


def _beside_mitsuba(
    bench: Bench, samplers: tuple[str, ...], **options: Any
) -> Iterator[tuple[str, list[Run], list[list[Run]]]]:
    """For each scene: our runs, and Mitsuba's with each sampler."""
    mi = load_mitsuba("cuda_ad_rgb" if bench.device == "cuda" else "llvm_ad_rgb")
    for name, (file, size, depth) in SCENES.items():
        path = bench.corpus / "scenes" / file
        ours = functools.partial(our_run, bench, pt.load(path), size=size, max_bounces=depth - 1, **options)
        loaded = mi.load_file(str(path))
        theirs = [_mitsuba(mi, loaded, size, depth, sampler) for sampler in samplers]
        # Taking turns spreads the machine's noise evenly.
        our_runs, *their_runs = map(
            list, zip(*([run(seed) for run in (ours, *theirs)] for seed in SEEDS), strict=True)
        )
        yield name, our_runs, their_runs


def print_table(rows: Iterator[tuple[str, list[Run], list[Run]]]) -> None:
    speed, efficiency = map(statistics.geometric_mean, zip(*(_row(*row) for row in rows), strict=True))
    print(f"| Geometric mean | | | | | {speed:.2f} | {efficiency:.2f} |")


def mitsuba(bench: Bench) -> None:
    """Every pixel counts, against a long render. The last column is by the variance, without the worst pixels."""
    print(f"\n| Beside Mitsuba | {_FIGURES} | Ratio of efficiency | By variance |\n" + "|---" * 7 + "|")
    ratios = []
    for name, ours, theirs in _beside_mitsuba(bench, ("multijitter", "ldsampler")):
        file, size, depth = SCENES[name]
        options: dict[str, Any] = {
            "size": size,
            "max_bounces": depth - 1,
            "filter": "box",
            "device": bench.device,
        }
        truth = pt.render(bench.corpus / "scenes" / file, spp=REFERENCE_SPP, **options)
        costs = [
            [
                (cost(runs)[0], squared_errors([run[1] for run in runs], truth).mean(), cost(runs)[1])
                for runs in each
            ]
            for each in ([ours], theirs)
        ]
        (seconds, error, variance), *_ = costs[0]
        its_seconds, its_error, _ = min(costs[1], key=lambda each: each[0] * each[1])
        by_variance = min(each[0] * each[2] for each in costs[1]) / (seconds * variance)
        ratios.append((its_seconds * its_error / (seconds * error), by_variance))
        figures = f"{seconds:.2f} | {error:.2g} | {its_seconds:.2f} | {its_error:.2g}"
        print(f"| {name} | {figures} | {ratios[-1][0]:.2f} | {by_variance:.2f} |", flush=True)
    print(
        "| Geometric mean | | | | | {:.2f} | {:.2f} |".format(
            *map(statistics.geometric_mean, zip(*ratios, strict=True))
        )
    )


def paths(bench: Bench) -> None:
    """Both renderers with plain random numbers and no guiding, so that what differs is the cost of a path."""
    print("\n" + HEADER.format("Unguided, beside Mitsuba"))
    rows = _beside_mitsuba(bench, ("independent",), pilot=False, sampler="independent", integrator="path")
    print_table((name, ours, theirs) for name, ours, (theirs,) in rows)


def cycles(bench: Bench) -> None:
    sky = bench.corpus / "env/spruit_sunrise_1k_HDR.hdr"
    print("\n" + HEADER.format("Beside Cycles"))
    for name in MODELS:
        scene = pt.load(next((bench.corpus / "gltf" / name).rglob("*.gl*")))
        scene, model = scene.replace(cameras=[framing_camera(scene, 1)]), bench.folder / f"{name}.glb"
        pt.save(scene, model)
        script = [bench.bpy, "-m", "tools.cycles_speed", model, sky, *map(str, (*MODEL_SIZE, SPP, *SEEDS))]
        subprocess.run(script, check=True, stdout=subprocess.DEVNULL)
        runs = json.loads(model.with_suffix(".json").read_text(encoding="utf-8"))
        ours = [
            our_run(bench, pt.load(model).replace(environment=sky), seed, size=MODEL_SIZE) for seed in SEEDS
        ]
        _row(name, ours, [(seconds, pt.read_image(path).rgb) for path, seconds in runs.items()])


def _lit_yard(kind: str, count: int) -> pt.Scene:
    """Nine balls on a floor, below small lights that are out of view and have the same power in all."""
    random = np.random.default_rng(1)
    centres = random.uniform((-4, 0.8, -4), (4, 2.5, 4), (count, 3))
    floor = pt.Mesh([(-5, 0, 5), (5, 0, 5), (5, 0, -5), (-5, 0, -5)], [(0, 1, 2), (0, 2, 3)])
    ball, paint = pt.shapes.sphere(), pt.CookTorrance((0.7, 0.3, 0.2), metallic=0, roughness=0.4)
    places = [pt.transform(translate=(x, 0.35, z), scale=0.35) for x in (-2, 0, 2) for z in (-2, 0, 2)]
    objects = [pt.Object(floor, pt.Lambert(0.6)), *(pt.Object(ball, paint, place) for place in places)]
    scene = pt.Scene(objects, cameras=[pt.Camera((0, 0.75, 5), target=(0, -2, 0), fov=50)], environment=0)
    if kind == "points":
        return scene.replace(lights=[pt.PointLight(centre, intensity=15 / count) for centre in centres])
    turns = Rotation.random(count, random).as_matrix() if "any" in kind else np.eye(3)[None]
    corners = centres[:, None] + 0.03 * np.eye(3)[[1, 0, 2]] * (1, 0, 1) @ turns
    lamps = pt.Mesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))
    return scene.replace(objects=[*objects, pt.Object(lamps, pt.Lambert(0, emission=5e4 / count))])


def lights(bench: Bench) -> None:
    print("\n| Lights | Efficiency with 10 | With 10,000 | Cost of 10,000 |\n|---|---|---|---|")
    for kind in "points", "triangles that face down", "triangles that face any way":
        yards = _lit_yard(kind, 10), _lit_yard(kind, 10_000)
        runs = [[our_run(bench, yard, seed, size=(80, 45)) for yard in yards] for seed in SEEDS]
        few, many = (1 / np.prod(cost(list(column))) for column in zip(*runs, strict=True))
        print(f"| {kind} | {few:.0f} | {many:.0f} | {few / many:.2f} |", flush=True)
