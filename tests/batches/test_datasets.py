"""A folder's labels cover all of its frames, and mean to COCO's tools what they mean to us."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pathtracer as pt
from pathtracer.analysis.classes import categories
from pathtracer.datasets.masks import polygons, with_masks
from tests.conftest import installed
from tests.support.cases import contents, copied
from tests.support.command import run
from tests.support.scenes import BOX

SMALL = {"size": (16, 16), "spp": 1, "pilot": False}


@pytest.fixture(params=[False, True], ids=["plain", "as Windows saves it"])
def batch(request, device, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(copied("coco-category-ids", tmp_path, request.param))
    return lambda words: run(capfd, "batch", *words.split(), *"--spp 1 --size 16x16 --no-pilot".split())


def listed(folder="data"):
    coco, transforms = (
        json.loads(Path(folder, name).read_text()) for name in ("annotations.json", "transforms.json")
    )
    names = [image["file_name"] for image in coco["images"]]
    assert names == [frame["file_path"] for frame in transforms["frames"]]
    assert len(names) == len({record["image_id"] for record in coco["annotations"]})
    return names


def numbers(folder):
    return {
        each["name"]: each["id"]
        for each in json.loads(Path(folder, "annotations.json").read_text())["categories"]
    }


def test_the_lists_cover_every_frame_in_the_folder(batch):
    for span in "0:1", "2:3":
        assert batch(f"train.toml --frames {span} --coco --transforms -o data/##.png").code == 0
    assert listed() == ["00.png", "01.png", "02.png", "03.png"]
    Path("data/00.png").unlink()
    Path("data/01.png").write_text("another picture")
    batch("train.toml --frames 2:2 -o data/more-#.png")
    assert listed() == ["02.png", "more-2.png", "03.png"]
    assert (
        batch("train.toml --frames 3:3 --sweep camera.fov=200 -o data/##.png --coco --transforms").code == 1
    )
    assert listed() == ["02.png", "more-2.png", "03.png"]


def test_frames_that_have_no_labels_are_named(batch):
    batch("train.toml --frames 0:0 -o data/#.png")
    assert "leaves out '0.png'" in batch("train.toml --frames 1:1 --coco -o data/#.png").err


def test_another_program_s_labels_are_kept(batch):
    Path("data").mkdir()
    Path("data/annotations.json").write_text('{"images": [{"file_name": "photo.jpg"}]}')
    batch("train.toml --frames 0:0 -o data/#.png")
    assert "annotations.old-1.json" in batch("train.toml --frames 0:0 --coco -o data/#.png").err
    assert "photo.jpg" in Path("data/annotations.old-1.json").read_text()


def test_a_class_has_one_number_in_every_dataset(batch):
    for name in "train", "val":
        batch(f"{name}.toml --sweep seed=1 --coco -o {name}/##.png")
    assert numbers("train").keys() == {"cat", "dog"} and numbers("val") == {"dog": numbers("train")["dog"]}
    path = Path("val/annotations.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"categories": [{"id": 1, "name": "dog"}]}))
    batch("train.toml --frames 1:1 --coco -o val/##.png")
    assert numbers("val") == numbers("train") | {"dog": 1}


def pets(**dog):
    objects = [
        pt.Object(BOX, pt.Lambert(0.5), pt.transform(translate=(x, 0, 0)), **label)
        for x, label in ((-1, {"class_id": 1, "class_name": "cat"}), (1, {"class_name": "dog"} | dog))
    ]
    return pt.Scene(objects, environment=1, cameras=[pt.Camera((0, 0, 5))])


def test_a_class_keeps_its_name(device, tmp_path):
    pt.batch(pets(), [{}], tmp_path / "#.png", coco=True, **SMALL)
    coco = json.loads((tmp_path / "annotations.json").read_text())
    assert [record["category_id"] for record in coco["annotations"]] == [1, numbers(tmp_path)["dog"]]
    assert numbers(tmp_path)["cat"] == 1 != numbers(tmp_path)["dog"]
    before, dogs = contents(tmp_path), pets().replace(objects=pets(class_id=1).objects[1:])
    for refused in (
        lambda: pt.batch(pets(class_id=1), [{}], tmp_path / "#.png", coco=True, **SMALL),
        lambda: pt.batch(dogs, [{"number": 1}], tmp_path / "#.png", coco=True, **SMALL),
        lambda: pt.render(pets(class_id=1), aovs=["class_id"], **SMALL),
    ):
        with pytest.raises(pt.InputError, match="class_id 1 has two names, 'cat' and 'dog'"):
            refused()
    assert contents(tmp_path) == before


def test_a_name_takes_the_number_that_another_object_gives_it_and_never_another_s():
    assert categories({(0, "dog"), (7, "dog"), (7, "")}, {}) == dict.fromkeys(
        [(0, "dog"), (7, "dog"), (7, "")], (7, "dog")
    )
    with pytest.warns(pt.PathtracerWarning, match="'dog' is numbered 2"):
        assert categories({(0, "dog"), (1, "cat")}, {"dog": 1})[0, "dog"] == (2, "dog")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(1, 24), st.integers(1, 24), st.floats(0.1, 0.97), st.integers(0, 2**32))
def test_polygons_give_pycocotools_exactly_the_mask(width, height, density, seed):
    """Noise has every shape: single pixels, corners that touch, holes, and islands within holes."""
    tools, mask = installed("pycocotools.mask"), np.random.default_rng(seed).random((height, width)) < density
    mask[seed % height, seed % width] = True
    rows, columns = np.nonzero(mask)
    box = [int(columns.min()), int(rows.min()), int(np.ptp(columns)) + 1, int(np.ptp(rows)) + 1]
    image = pt.Image(
        None, None, aovs={"object_id": mask.astype(np.uint32)}, metadata={"annotations": [{"id": 1}]}
    )
    outlines = polygons(with_masks(image)[0]["mask"], height, box)
    assert np.array_equal(tools.decode(tools.merge(tools.frPyObjects(outlines, height, width))), mask)
