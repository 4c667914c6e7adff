"""What the manual's own examples make, each run as it is written in a temporary folder."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageSequence

from tools.manual import python_blocks, tutorial_script
from tools.pictures.sheets import FOLDER, labelled, save

_DUCK = "gltf/Duck/glTF-Binary/Duck.glb"
_CLASS_COLORS = {1: "yellow", 2: "cyan", 3: "magenta"}
_AXIS_MILLIMETRES = 80


@contextlib.contextmanager
def _elsewhere() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


@contextlib.contextmanager
def _after_script_of(page: str) -> Iterator[None]:
    duck = Path(os.environ["PATHTRACER_CORPUS"], _DUCK).resolve()
    with _elsewhere():
        shutil.copy(duck, "model.glb")
        exec(python_blocks(page)[0], {})
        yield


def _opened(path: str | Path) -> Image.Image:
    """Over white."""
    with Image.open(path) as file:
        return Image.alpha_composite(Image.new("RGBA", file.size, "white"), file.convert("RGBA"))


def _screenshot(page: str) -> Image.Image:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1100, "height": 860})
        tab.goto(Path(page).resolve().as_uri())
        tab.wait_for_timeout(1500)
        tab.screenshot(path="screenshot.png")
    return _opened("screenshot.png")


def tutorial() -> None:
    with _elsewhere():
        subprocess.run(["bash", "-c", tutorial_script()], check=True)
        save("tutorial-box", [_opened("box.png")])
        for name, files in {
            "ball": ("traced.png", "raster.png"),
            "frames": ("frame.png", "wrong.png"),
        }.items():
            save(f"tutorial-{name}", [labelled(file, _opened(file)) for file in files], quality=90)
        save("report", [_screenshot("report/index.html")])


def catalogue() -> None:
    with _after_script_of("product-shots.md"):
        save("catalogue", [_opened("shot.jpg")], quality=90)


def turntable() -> None:
    with _after_script_of("motion.md"), Image.open("turntable.webp") as movie:
        first, *others = (frame.convert("RGB") for frame in ImageSequence.Iterator(movie))
        timing = {"duration": movie.info["duration"], "loop": 0}
        first.save(FOLDER / "turntable.webp", save_all=True, append_images=others, quality=75, **timing)


def _draw_axes(tile: Image.Image, pose: dict, intrinsics: list[float], zoom: int) -> None:
    ends = _AXIS_MILLIMETRES * np.eye(4, 3, -1) @ np.reshape(pose["cam_R_m2c"], (3, 3)).T + pose["cam_t_m2c"]
    places = ends @ np.reshape(intrinsics, (3, 3)).T
    origin, *tips = (zoom * (places[:, :2] / places[:, 2:] + 0.5) - 0.5).tolist()
    for tip, color in zip(tips, ("red", "lime", "blue"), strict=True):
        ImageDraw.Draw(tile).line([*origin, *tip], fill=color)


def dataset() -> None:
    zoom, tiles = 2, []
    with _after_script_of("datasets.md"):
        coco = json.loads(Path("scenes/annotations.json").read_text(encoding="utf-8"))
        cameras, poses = (
            json.loads(Path(f"scenes/bop/train/000000/scene_{name}.json").read_text(encoding="utf-8"))
            for name in ("camera", "gt")
        )
        for entry in coco["images"][:6]:
            frame = _opened(Path("scenes", entry["file_name"]))
            tiles.append(frame.resize((zoom * frame.width, zoom * frame.height), Image.Resampling.NEAREST))
            for record in coco["annotations"]:
                if record["image_id"] == entry["id"]:
                    x, y, width, height = (zoom * value for value in record["bbox"])
                    color = _CLASS_COLORS[record["category_id"]]
                    ImageDraw.Draw(tiles[-1]).rectangle((x, y, x + width - 1, y + height - 1), outline=color)
            for pose in poses[str(entry["id"])]:
                _draw_axes(tiles[-1], pose, cameras[str(entry["id"])]["cam_K"], zoom)
    save("dataset", tiles, columns=3, quality=88)
