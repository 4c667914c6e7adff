import re
from pathlib import Path

import pytest

import pathtracer.testing
from pathtracer.options.aovs import AOV_CHANNELS
from pathtracer.scene.library import material_names
from pathtracer.scene.material import Material
from pathtracer.scene.materials import MODELS

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}


def test_every_material_and_parameter_is_listed():
    sections = dict(
        re.findall(r"^## `?([^`\n]+)`?\n(.*?)(?=^## |\Z)", PAGES["materials.md"].read_text(), re.M | re.S)
    )
    listed = {title: set(re.findall(r"`([\w-]+)`", text)) for title, text in sections.items()}
    assert listed["The library"] >= set(material_names())
    assert listed["Every model"] >= Material.model_fields.keys()
    for name, model in MODELS.items():
        assert listed[name] >= model.model_fields.keys() - Material.model_fields.keys()


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")
    ):
        path = PAGES[page].parent / (target or page)
        assert path.is_file(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@pytest.mark.filterwarnings("error::pathtracer.PathtracerWarning")
def test_the_python_example_runs(device):
    (code,) = re.findall(r"```python\n(.*?)```", PAGES["rendering.md"].read_text(encoding="utf-8"), re.S)
    exec(code, names := {})
    assert [view.rgb.shape for view in names["views"]] == [(48, 64, 3)] * 3


@pytest.mark.filterwarnings("error::pathtracer.PathtracerWarning")
@pytest.mark.parametrize("index", range(3))
def test_the_recipes_run(device, index, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipes = re.findall(r"```python\n(.*?)```", PAGES["recipes.md"].read_text(encoding="utf-8"), re.S)
    assert len(recipes) == 3
    exec(recipes[index], {})


def test_every_layer_is_listed():
    text = "".join(PAGES[page].read_text(encoding="utf-8") for page in ("output.md", "techniques.md"))
    assert set(re.findall(r"`([\w.]+)`", text)) >= AOV_CHANNELS.keys()


def test_every_public_name_exists():
    for package in (pathtracer, pathtracer.testing):
        assert all(getattr(package, name) is not None for name in package.__all__)
