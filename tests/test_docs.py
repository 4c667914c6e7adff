"""The manual's examples run, and its lists are whole. `mkdocs build --strict` checks its links."""

import importlib.util
import inspect
import re
import runpy
import shlex
import shutil
import tomllib
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from PIL import Image

import pathtracer as pt
import pathtracer.testing
from pathtracer.cli import app
from pathtracer.conformance.pack import all_cases
from pathtracer.options.aovs import AOV_CHANNELS
from pathtracer.scene.library import material_names
from pathtracer.scene.lights import LIGHT_KINDS
from pathtracer.scene.materials import MODELS
from tests.support.command import run
from tools import reference
from tools.manual import DOCS, blocks, python_blocks

ROOT = DOCS.parent
PAGES = ["../README.md", *sorted(path.name for path in DOCS.glob("*.md"))]
STAGED = ("product-shots.md", "motion.md", "datasets.md")  # they share the kernels of tests/staging
SIZE, SPP = (16, 12), 4

# Python blocks, by their numbers, that a test with the right kernels or files runs.
RUN_ELSEWHERE = {
    "research.md": (0, 1),  # rendering/test_queries.py, bsdf/test_custom.py
    "media.md": (0,),  # media/test_transport.py
    "compare.md": (1,),  # engine/test_frames.py
    **dict.fromkeys(STAGED, (0,)),  # staging/test_scripts.py
}
FRAGMENTS = {"internals.md": (0, 1)}
ONLY_PARSED = re.compile(r"--scheduler|--device|selftest")
VERDICTS = {0, 1, 3}

ROOM = """
materials.floor = { type = "lambert" }
objects = [{ shape = "quad", material = "floor", motion = { velocity = [0.1, 0, 0] } }]
lights = [{ type = "point", position = [0, 0, 2] }]
cameras = [{ position = [0, 0, 2] }, { position = [1, 0, 2] }]
"""


def text_of(page):
    return (DOCS / page).read_text(encoding="utf-8")


def names_in(text):
    return set(re.findall(r"`([\w.-]+)`", text))


@pytest.mark.parametrize("page", reference.PAGES)
def test_the_reference_is_current(page):
    assert text_of(page) == reference.text(page), "run `python -m tools.reference`"


def test_every_material_and_parameter_is_listed():
    sections = re.findall(r"^## `?([^`\n]+)`?\n(.*?)(?=^## |\Z)", text_of("materials.md"), re.M | re.S)
    listed = {title: names_in(text) for title, text in sections}
    assert listed["The library"] >= set(material_names())
    assert listed["Every model"] >= pt.Material.model_fields.keys()
    for name, model in MODELS.items():
        assert listed[name] >= model.model_fields.keys() - pt.Material.model_fields.keys()


def test_every_key_of_a_scene_is_explained():
    listed = {name.rpartition(".")[2] for name in names_in(text_of("scene-files.md"))} | {"mesh", "transform"}
    for kind in pt.Object, pt.Camera, pt.Texture, pt.Sky, pt.Environment, pt.Settings, *LIGHT_KINDS.values():
        assert kind.model_fields.keys() - listed == set(), kind


def test_every_layer_is_listed():
    assert names_in(text_of("output.md") + text_of("rasterizer.md")) >= AOV_CHANNELS.keys()


def test_every_public_name_exists():
    for package in (pathtracer, pathtracer.testing):
        assert all(getattr(package, name) is not None for name in package.__all__)


def test_the_pictures_are_all_shown_and_small():
    pictures = list((DOCS / "pictures").iterdir())
    shown = set(re.findall(r"pictures/([\w.-]+)\)", "".join(map(text_of, PAGES))))
    assert {path.name for path in pictures} == shown
    assert sum(path.stat().st_size for path in pictures) < 2.6e6


@pytest.mark.parametrize("page", PAGES)
def test_every_block_parses(page):
    assert 2 * len(blocks(page)) == len(re.findall(r"^ *```", text_of(page), re.M))
    for block in blocks(page):
        assert block.language in ("sh", "python", "toml", "json", "text", "html")
        if block.language == "python":
            compile(block.text, page, "exec")
        for command in block.commands() if block.language == "sh" else ():
            check_command(shlex.split(command.line))


def check_command(words):
    match words:
        case ["pathtracer", *arguments]:
            command = typer.main.get_command(app)
            while hasattr(command, "commands"):
                command = command.commands[arguments.pop(0)]
            command.make_context("pathtracer", arguments)
        case ["pip", "install", *_, target]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
            assert (
                set(re.findall(r"\w+", target.partition("[")[2])) <= project["optional-dependencies"].keys()
            )
        case ["python" | "python3", "-m", module, *_]:
            assert importlib.util.find_spec(module)
        case ["python", script, *_] if "/" in script:
            assert (ROOT / script).is_file()
        case _:
            assert words[0] in ("python", "source", "dask", "pytest", "mkdocs", "npm")


@pytest.fixture(scope="module")
def readers_files(device, tmp_path_factory):
    """Stand-ins for the files that the examples name. They are matte, so that few kernels serve them all."""
    folder = tmp_path_factory.mktemp("reader")
    for name in "room", "scene", "pool":
        (folder / f"{name}.toml").write_text(ROOM, encoding="utf-8")
    room = pt.load(folder / "room.toml")
    still = room.replace(objects=[item.replace(motion=None) for item in room.objects])
    for name in "model.glb", "model.gltf", "fox.glb", "helmet.glb", "yard.glb":
        pt.save(still, folder / name)
    image = pt.render(room, size=SIZE, spp=SPP)
    for name in "truth.exr", "frame.exr", "frame.png":
        image.save(folder / name)
    for name in "tiles.png", "tiles-data.png":
        Image.new("RGB", (2, 2), "grey").save(folder / name)
    shutil.copy(ROOT / "scenes" / "sky.hdr", folder)
    (folder / "frames").mkdir()
    Image.new("RGB", all_cases()["shadow"].size).save(folder / "frames" / "shadow.png")
    return folder


def draw_pack(pack, into):
    for name in "point-units", "spot-cone":
        case = all_cases()[name]
        pt.render(f"{pack}/{name}.glb", size=case.size, spp=SPP, max_bounces=1).save(f"{into}/{name}.exr")


def readers_code():
    """Stand-ins for the reader's renderers, and for the plugin's fixtures, which tests/testing covers."""
    return {
        "my_engine": SimpleNamespace(render=partial(pt.render, size=SIZE, spp=SPP), draw_pack=draw_pack),
        "my_rasterizer": SimpleNamespace(
            render=lambda path: pt.rasterize(path, size=(48, 48), shadows=False)
        ),
        "my_tracer": SimpleNamespace(
            render=lambda spp, seed: pt.render("cornell-box", size=SIZE, spp=spp, seed=seed, pilot=False).rgb
        ),
        "ground_truth": pt.render,
        "golden_image": lambda frame, **options: pathtracer.testing.assert_matches(frame, frame, **options),
    }


def run_python(code, page):
    code = re.sub(r"size=\(\d+, \d+\)", f"size={SIZE}", code)
    if "converge" not in code:
        code = re.sub(r"spp=\d+", f"spp={SPP}", code)
    exec(compile(code, page, "exec"), names := readers_code())
    for name in [name for name in names if name.startswith("test_")]:
        names[name](*(names[fixture] for fixture in inspect.signature(names[name]).parameters))


def shrunk(line):
    """Of two values of a flag, the last counts."""
    line = re.sub(r"--frames \S+", "--frames 0:1", re.sub(r"--turntable \d+", "--turntable 2", line))
    if re.match(r"pathtracer (render|raster|batch|bake|converge|compare \S+ --)", line):
        line += " --size {}x{}".format(*SIZE)
        line += {"raster": "", "converge": " --spp 64 --runs 4"}.get(line.split()[1], f" --spp {SPP}")
    return line


def run_command(command, capfd, as_written):
    """Gives what it printed."""
    program, *arguments = shlex.split(command.line if as_written else shrunk(command.line))
    if program == "python" and Path(arguments[0]).is_file():
        runpy.run_path(arguments[0])
    if program != "pathtracer" or ONLY_PARSED.search(command.line):
        return ""
    ran = run(capfd, *arguments)
    judges = not as_written and {"compare", "converge", "grade"} & set(arguments)
    assert ran.code in (VERDICTS if judges else {command.exit_code}), (command.line, ran.err)
    return ran.out


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.exact_kernels] * (page in STAGED))
        for page in PAGES
        if blocks(page)
    ],
)
@pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning")
def test_the_examples_run(page, readers_files, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr("pathtracer.testing.places.report_folders", [tmp_path])
    is_tutorial, printed = page == "tutorial.md", ""
    monkeypatch.chdir(tmp_path if is_tutorial else shutil.copytree(readers_files, tmp_path / "reader"))
    skipped = [python_blocks(page)[index] for index in (RUN_ELSEWHERE | FRAGMENTS).get(page, ())]
    for block in blocks(page):
        if block.title:
            Path(block.title).write_text(block.text, encoding="utf-8")
        elif block.language == "sh":
            printed = "".join(run_command(command, capfd, is_tutorial) for command in block.commands())
        elif block.language == "python" and block.text not in skipped:
            run_python(block.text, page)
        elif block.language == "toml":
            Path("example.toml").write_text(block.text, encoding="utf-8")
            pt.load("example.toml", strict=True)
        elif block.language == "text" and is_tutorial:
            assert [part for part in map(str.strip, block.text.split("...")) if part not in printed] == []
