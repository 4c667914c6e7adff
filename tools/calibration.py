"""Whether `stderr` and `compare` are right as often as they claim: `python -m tools.calibration`."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats

import pathtracer as pt
from pathtracer.comparison.verdict.criteria import Criteria
from pathtracer.comparison.verdict.frame import load_frame
from pathtracer.comparison.verdict.judgement import judge
from pathtracer.comparison.verdict.pair import make_pair
from tools.benchmark.measures import relative_mse

COUNTS = (4, 16, 64, 256)
REPLICATES = (16, 8, 4, 2, 1)
SIZE, SEEDS, TRUE_SPP = (32, 32), 8, 8192


def ball_under_a_sky() -> pt.Scene:
    sky = np.random.default_rng(0).random((8, 16, 3)) ** 3
    sky[2, 10] = 20
    objects = [
        pt.Object(pt.shapes.quad(), pt.Lambert(0.6), pt.transform(rotate=(-90, 0, 0), scale=50)),
        pt.Object(pt.shapes.sphere(32), pt.CookTorrance((0.8, 0.2, 0.1)), pt.transform(translate=(0, 1, 0))),
    ]
    return pt.Scene(objects, environment=sky, cameras=[pt.Camera((0, 4, 4), (0, 0.6, 0))])


class Coverage(NamedTuple):
    """Shares of the pixels and channels that have any noise."""

    held: float
    unsure: float
    held_if_sure: float


def coverage(
    scene: pt.Scene | str, counts: Sequence[int], size: tuple[int, int], seeds: int, true_spp: int
) -> list[Coverage]:
    """For each count: how often a 95% interval holds the truth."""
    with pt.Renderer(scene) as renderer:
        truth = renderer.render(size=size, spp=true_spp, seed=seeds, replicates=16)
        noisy, shares = truth.stderr > 0, []
        for spp in counts:
            images = [renderer.render(size=size, spp=spp, seed=seed) for seed in range(seeds)]
            t = stats.t.isf(0.025, images[0].metadata["replicates"] - 1)
            held = [
                np.abs(image.rgb - truth.rgb) <= t * np.hypot(image.stderr, truth.stderr) for image in images
            ]
            unsure = np.array([image.unsure[..., None].repeat(3, axis=2) for image in images])[:, noisy]
            held = np.array(held)[:, noisy]
            shares.append(Coverage(held.mean(), unsure.mean(), held[~unsure].mean()))
    return shares


def by_replicates(scene: str, bounces: int | None) -> Iterator[str]:
    """For each count: the relative variance and the median width of a 95% interval, over the first's; the coverage."""
    with pt.Renderer(scene) as renderer:
        render = functools.partial(renderer.render, size=SIZE, max_bounces=bounces)
        truth, first = render(spp=TRUE_SPP, seed=SEEDS, replicates=16), None
        noisy = truth.stderr > 0
        for count in REPLICATES:
            images = [render(spp=256, seed=seed, replicates=count) for seed in range(SEEDS)]
            values, errors = np.array([(image.rgb, image.stderr) for image in images]).swapaxes(0, 1)
            widths = stats.t.isf(0.025, max(count - 1, 1)) * np.hypot(errors, truth.stderr)
            figures = np.array([relative_mse(list(values), truth.rgb), np.median(widths[:, noisy])])
            first = figures if first is None else first
            variance, width = figures / first
            held = (np.abs(values - truth.rgb) <= widths)[:, noisy].mean()
            yield f"{variance:.2f}" + f"; {width:.2f}; {held:.1%}" * (count > 1)


def _fails(reference: pt.Image, candidate: pt.Image) -> bool:
    """As `compare` at a tolerance of 0, without its search for causes."""
    frames = load_frame(reference, "reference"), load_frame(candidate, "candidate")
    return judge(make_pair(*frames, Criteria(tolerance=0), None)).verdict == "fail"


def false_alarms(scene: str, size: tuple[int, int], spp: int, pairs: int) -> int:
    """How many pairs of seeds fail at a tolerance of 0. No seed is in two pairs."""
    with pt.Renderer(scene) as renderer:
        images = (renderer.render(size=size, spp=spp, seed=seed) for seed in range(2 * pairs))
        return sum(_fails(first, next(images)) for first in images)


def detections(pairs: int) -> tuple[int, int]:
    """On the Cornell box: how often a gain of 1% is caught, and 5% on each sixteenth of the image in turn."""
    patches = np.kron(np.eye(16).reshape(16, 4, 4), np.ones((32, 32)))[..., None]
    caught = np.zeros(17, int)
    with pt.Renderer("cornell-box") as renderer:
        images = (renderer.render(size=(128, 128), spp=128, seed=seed) for seed in range(2 * pairs))
        for first, second in zip(images, images, strict=True):
            for index, gain in enumerate([1.01, *(1 + 0.05 * patches)]):
                wrong = replace(second, rgb=second.rgb * gain, stderr=second.stderr * gain)
                caught[index] += _fails(first, wrong)
    return caught[0], caught[1:].sum()


def main() -> None:
    scenes = {"A ball under a sky": ball_under_a_sky()} | {
        name: name for name in ("cornell-box", "veach-mis", "still-life")
    }
    print("| Samples |", " | ".join(map(str, COUNTS)), "|")
    for name, scene in scenes.items():
        rows = coverage(scene, COUNTS, SIZE, SEEDS, TRUE_SPP)
        print(
            f"| {name} |", " | ".join("{:.1%}; {:.0%}, {:.1%}".format(*row) for row in rows), "|", flush=True
        )
    print("\n| Variance; width of an interval; coverage |", " | ".join(map(str, REPLICATES)), "|")
    for name, scene, bounces in [("cornell-box, direct light", "cornell-box", 1)] + [
        (name, name, None) for name in ("cornell-box", "veach-mis")
    ]:
        print(f"| {name} |", " | ".join(by_replicates(scene, bounces)), "|", flush=True)
    for name, size, spp in [
        ("cornell-box", (64, 64), 32),
        ("veach-mis", (48, 32), 64),
        ("still-life", (64, 32), 64),
    ]:
        print(
            f"{name}, {size[0]}x{size[1]}, {spp} samples: {false_alarms(name, size, spp, 200)} of 200 pairs fail"
        )
    print("Caught: a gain of 1% in {} of 20 pairs; 5% on a sixteenth in {} of 320".format(*detections(20)))


if __name__ == "__main__":
    main()
