"""Writes docs/technique-errors.md and its pictures: `python -m tools.gallery`."""

import argparse
import os
import statistics
import warnings
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw

import pathtracer as pt
from pathtracer.film.tonemap import to_display
from tools.benchmark.measures import timed
from tools.technique_cases import CASES, Case, Options

DOCS, SIZE, COLUMNS = Path(__file__).parent.parent / "docs", (320, 180), 4
FULL_SCALE, LABEL_HEIGHT = 0.25, 16
INTRODUCTION = """# The error of each technique

`python -m tools.gallery` writes this page. Each [technique](rasterizer.md#real-time-techniques)
draws a bundled scene at {width}x{height}.
The error is the root mean square of its difference from the truth, over the truth's mean.
The truth's own noise is part of it.
The time is the median of three frames, with kernels compiled and shadow maps drawn, on {machine}.

Under each picture is its difference: red where it is too bright and blue where it is too dark, fully at {scale:.0%} of
the mean. Grey pixels are not judged.
"""


def flags(options: Options) -> str:
    names = {name: name.replace("_", "-") for name in options}
    return " ".join(
        f"--no-{names[k]}" if value is False else f"--{names[k]} {value}" for k, value in options.items()
    )


def label(case: Case, technique: Options) -> str:
    """In Markdown."""
    if "bake" in technique:
        return "a light map of {bake}x{bake}".format_map(technique)
    if "smooth" in technique:
        return '`filtered("{smooth}")`'.format_map(technique)
    return f"`{flags(technique)}`" if technique else case.plain


def panel(title: str, rgb: np.ndarray, difference: np.ndarray | None) -> Image.Image:
    colors = matplotlib.colormaps["RdBu_r"].with_extremes(bad="0.6")
    below = (
        np.ones_like(rgb)
        if difference is None
        else colors(0.5 + difference.mean(2) / FULL_SCALE / 2)[..., :3]
    )
    pixels = np.vstack([np.ones((LABEL_HEIGHT, SIZE[0], 3)), to_display(rgb), below])
    picture = Image.fromarray(np.rint(255 * pixels).astype(np.uint8))
    ImageDraw.Draw(picture).text((2, 1), title, fill="black", font_size=12)
    return picture


def section(name: str, case: Case, device: str) -> str:
    truth, rows = case.true_image(SIZE, device=device), []
    panels = [panel("truth", truth.rgb, None)]
    for technique in case.techniques:
        renderer, options = case.prepared(technique, device=device)
        with renderer:
            image = case.draw(renderer, SIZE, options)
            seconds = [timed(partial(case.draw, renderer, SIZE, options))[0] for _ in range(3)]
        title = label(case, technique)
        panels.append(panel(title.strip("`"), case.shown(image), case.difference(image, truth)))
        rows.append(f"| {title} | {case.error(image, truth):.2%} | {1e3 * statistics.median(seconds):.0f} |")
    (width, height), across = np.add(panels[0].size, 4), min(COLUMNS, len(panels))
    sheet = Image.new("RGB", (across * width, -(-len(panels) // across) * height), "white")
    for index, picture in enumerate(panels):
        sheet.paste(picture, (index % across * width, index // across * height))
    sheet.save(DOCS / "pictures" / f"{name}.webp", quality=90)
    command = f"{'raster' if case.truth is None else 'render'} {case.scene} {flags((case.truth or {}) | case.shared)}"
    shared = f" The rasterizer has `{flags(case.shared)}` too." if case.shared else ""
    shared += f" The noisy render has `{flags(case.noisy)}`, and its time is counted." if case.noisy else ""
    text = f"## {case.title}\n\nThe truth is `pathtracer {command.strip()}`.{shared}\n\n"
    text += "\n".join(["| Technique | Error | ms |", "|---|---|---|", *rows])
    return f"{text}\n\n![{case.title}: the truth, and each technique with its error](pictures/{name}.webp)\n"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--machine", default=f"{os.cpu_count()} CPU cores", help="how the page names it")
    parser.add_argument(
        "cases", nargs="*", help="those to draw again; the others keep their text. Default: all"
    )
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", pt.PathtracerWarning)
    parts = [INTRODUCTION.format(width=SIZE[0], height=SIZE[1], machine=options.machine, scale=FULL_SCALE)]
    page = DOCS / "technique-errors.md"
    kept = {text.partition("\n")[0]: f"## {text}" for text in page.read_text(encoding="utf-8").split("\n## ")}
    for name, case in CASES.items():
        is_drawn = name in (options.cases or CASES)
        parts.append(section(name, case, options.device) if is_drawn else kept[case.title])
        print(parts[-1], flush=True)
    page.write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main()
