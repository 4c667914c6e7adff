"""The manual's three scripts, as they stand, on a glTF model."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image as Picture
from PIL import ImageSequence

from tests.conftest import installed

DOCS = Path(__file__).parents[2] / "docs"
pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.exact_kernels,
    pytest.mark.filterwarnings("error::pathtracer.PathtracerWarning"),
]


@pytest.fixture
def follow(corpus, tmp_path, monkeypatch):
    shutil.copy(corpus / "gltf" / "Duck" / "glTF-Binary" / "Duck.glb", tmp_path / "model.glb")
    monkeypatch.chdir(tmp_path)

    def run(page):
        script = re.search(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)[1]
        assert script.count("\n") < 30
        exec(script, {})

    return run


def is_yellow(pixels):
    return (pixels[..., 0] > 120) & (pixels[..., 1] > 100) & (pixels[..., 2] < pixels[..., 1] / 2)


def test_the_catalogue_shot(follow):
    follow("product-shots.md")
    pixels = np.asarray(Picture.open("shot.jpg"))
    assert (pixels[:10] >= 254).all() and 0.15 < is_yellow(pixels).mean() < 0.5
    is_shadow = ((np.ptp(pixels, axis=2) < 40) & (pixels[..., 0] < 220))[250:]
    red, _, blue = pixels[250:][is_shadow].mean(axis=0)
    assert is_shadow.mean() > 0.03 and red > blue + 10  # The duck tints its shadow.


def test_the_turntable(follow):
    follow("motion.md")
    shapes = [
        is_yellow(np.asarray(f.convert("RGB")))
        for f in ImageSequence.Iterator(Picture.open("turntable.webp"))
    ]
    assert len(shapes) == 24
    mirrored, plain = ((shapes[0] != shapes[12][:, ::step]).mean() for step in (-1, 1))
    assert mirrored < plain / 2  # half a turn on, it faces the other way


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_dataset(follow):
    follow("datasets.md")
    coco = installed("pycocotools.coco").COCO("scenes/annotations.json")
    assert len(coco.imgs) == 100 and len(coco.anns) > 450
    inside = [
        is_yellow(np.asarray(Picture.open(f"scenes/{coco.imgs[record['image_id']]['file_name']}")))[
            coco.annToMask(record) > 0
        ]
        for record in coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(catNms=["model"])))
    ]
    assert np.concatenate(inside).mean() > 0.7
