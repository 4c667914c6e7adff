"""No render replaces a file that its scene reads, a finished image with an unfinished one, or another's samples."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.film.film import NON_FINITE, Film
from pathtracer.rendering import session
from pathtracer.rendering.scheduler import SampleScheduler
from tests.support.cases import contents, copied
from tests.support.command import run
from tests.support.scenes import same

pytestmark = pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning")
ENDLESS = 10**8


@pytest.fixture(params=[False, True], ids=["plain", "as Windows saves it"])
def crate(request, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(folder := copied("output-overwrites-input", tmp_path, request.param))
    assert run(capfd, "export", "crate.obj", "-o", "crate.glb").code == 0
    (folder / "soft.png").symlink_to("crate.png")
    os.link("crate.png", "hard.png")
    (folder / "1.png").write_bytes((folder / "crate.png").read_bytes())
    return folder


@pytest.mark.parametrize(
    "words",
    [
        "render crate.obj -o crate.png",
        "render crate.obj -o a.exr -o soft.png",
        "render crate.obj -o hard.png",
        "render crate.obj -o a.exr --preview crate.png",
        "render room.toml --env 1.png -o 1.png",
        "raster room.toml --backdrop 1.png -o 1.png",
        "raster crate.obj -o ../output-overwrites-input/crate.png",
        "bake crate.obj --uv-set 0 -o crate.png",
        "converge crate.obj -o crate.png",
        "export room.toml -o crate.glb",
        "batch room.toml --turntable 2 --env 1.png -o #.png",
        "batch room.toml --sweep env=2,3,1.png -o #.png",
        "batch room.toml --sweep materials.wood.base_color=0,1 --backdrop 1.png -o #.png",
        'fidelity {"scenario":{"model":"crate.glb","lighting":"1.png"},"outputFile":"1.png"}',
    ],
)
def test_no_command_writes_over_what_its_scene_reads(crate, capfd, words):
    before = contents(crate)
    ran = run(capfd, *words.split())
    assert (ran.code, "a file that the scene reads" in ran.err, contents(crate)) == (2, True, before), ran.err


def test_nor_does_python(crate, device):
    pt.Image(np.ones((2, 2, 3), np.float32), np.ones((2, 2), np.float32)).save("sky.exr")
    before, small = contents(crate), {"size": (2, 2), "spp": 1}
    made = pt.Scene([pt.Object(pt.shapes.box(), pt.Lambert(pt.Texture("1.png")))], environment="sky.exr")
    for write in (
        lambda: pt.render("crate.obj", **small).save("crate.png"),
        lambda: pt.render(made, **small).save("1.png"),
        lambda: pt.render(made, checkpoint="sky.exr", **small),
        lambda: pt.render(made, preview="1.png", **small),
        lambda: pt.batch(made, [{}, {}], "#.png", **small),
        lambda: pt.save(pt.load("room.toml"), "crate.glb"),
    ):
        with pytest.raises(pt.InputError, match="a file that the scene reads"):
            write()
    assert contents(crate) == before


@pytest.fixture
def render(device, tmp_path, monkeypatch, capfd):
    """Renders the floor with the command. One of ENDLESS samples gets Ctrl-C once each pixel has a few."""
    monkeypatch.chdir(copied("checkpoint-lost", tmp_path))
    count = SampleScheduler.count

    def counting(scheduler, samples):
        if scheduler.goal == ENDLESS and scheduler._film.samples.min() > 1:
            signal.raise_signal(signal.SIGINT)
        return count(scheduler, samples)

    def command(spp, *words, code=None):
        ran = run(
            capfd, "render", "floor.toml", "--size", "16x16", "--no-pilot", "--spp", spp, "--json", *words
        )
        assert ran.code == (code or 130 * (spp == ENDLESS)), ran.err
        return ran

    monkeypatch.setattr(SampleScheduler, "count", counting)
    return command


def files():
    return {path.name: data for path, data in contents(Path()).items() if path.suffix != ".toml"}


def most_samples(path):
    image = pt.read_image(path)
    return int(np.max(image.aovs.get("samples", image.metadata["spp"])))


def test_an_interruption_leaves_finished_files_and_resume_finds_its_own(render):
    outputs = ["-o", "out.exr", "-o", "out.png"]
    render(4, *outputs)
    finished = files()
    for seed, name in (1, "out.checkpoint.exr"), (2, "out.checkpoint-2.exr"):
        assert f"in {name}; --resume" in render(ENDLESS, *outputs, "--seed", seed).err
    assert files().items() >= finished.items() and "out.checkpoint.png" in files()
    spp, other = most_samples("out.checkpoint-2.exr") + 5, files()["out.checkpoint.exr"]
    assert render(spp, *outputs, "--seed", 2, "--resume").json["samples_rendered"] < spp
    assert same(
        pt.read_image("out.exr"), pt.render("floor.toml", size=(16, 16), pilot=False, spp=spp, seed=2)
    )
    assert files().keys() == {*finished, "out.checkpoint.exr"} and files()["out.checkpoint.exr"] == other


@pytest.mark.parametrize("flags", [[], ["--checkpoint"], ["--seed", 1]])
def test_a_new_render_sets_unfinished_samples_aside(render, flags):
    render(ENDLESS, "-o", "out.exr")
    unfinished, spp = files()["out.exr"], most_samples("out.exr") + 1
    assert "they are now in out.checkpoint.exr" in render(1, "-o", "out.exr", *flags).err
    assert (files()["out.checkpoint.exr"], pt.read_image("out.exr").metadata["spp"]) == (unfinished, 1)
    assert render(spp, "-o", "out.exr", "--resume").json["samples_rendered"] < spp - 1
    assert files().keys() == {"out.exr"}


def test_samples_that_the_new_image_holds_are_not_kept_twice(render):
    render(ENDLESS, "-o", "out.exr")
    render(most_samples("out.exr"), "-o", "out.exr")
    assert files().keys() == {"out.exr"}


def test_with_pictures_alone_another_render_s_checkpoint_stays(render):
    render(ENDLESS, "-o", "out.png")
    unfinished = files()["out.checkpoint.exr"]
    render(ENDLESS, "-o", "out.png", "--seed", 1)
    render(1, "-o", "out.png", "--seed", 2, "--checkpoint")
    assert unfinished in files().values() and sum(name.endswith(".exr") for name in files()) == 3


def test_a_merge_sets_them_aside_unless_it_holds_them(render, capfd):
    render(ENDLESS, "-o", "out.exr")
    render(2, "-o", "other.exr", "--seed", 1)
    assert run(capfd, "merge", "out.exr", "other.exr", "-o", "out.exr").code == 0
    assert files().keys() == {"out.exr", "other.exr"}
    render(ENDLESS, "-o", "third.exr", "--seed", 2)
    unfinished = files()["third.exr"]
    assert run(capfd, "merge", "out.exr", "-o", "third.exr").code == 0
    assert files()["third.checkpoint.exr"] == unfinished


def test_a_batch_sets_a_stale_checkpoint_aside_and_finds_it_again(render, capfd):
    def batch(spp, *words):
        flags = "--sweep seed=1 --size 16x16 --no-pilot -o #.png".split()
        return run(capfd, "batch", "floor.toml", *flags, "--spp", spp, *words)

    assert batch(ENDLESS).code == 130
    unfinished, spp = files()["0.checkpoint.exr"], most_samples("0.checkpoint.exr")
    ran = batch(4, "--fov", 30)
    assert (ran.code, "set aside as 0.checkpoint-2.exr" in ran.err) == (0, True)
    assert files()["0.checkpoint-2.exr"] == unfinished
    assert batch(1, "--json").json["frames"][0]["spp"] == spp
    Path("0.checkpoint.exr").write_text("damaged")
    assert batch(2).code == 0
    assert files().keys() == {"0.png", "manifest.json", "0.checkpoint-2.exr"}


def test_pixels_are_saved_before_they_are_denoised(render, monkeypatch):
    def denoise(*_, **__):
        found.append(files().keys())
        raise RuntimeError("out of memory")

    found = []
    monkeypatch.setattr(session, "denoiser", lambda *_: denoise)
    assert "Saved 4 samples a pixel in out.exr" in render(4, "-o", "out.exr", "--denoise", code=4).err
    assert found == [{"out.exr"}]
    image = pt.render("floor.toml", size=(16, 16), pilot=False, spp=4, denoise=True)
    assert same(pt.read_image("out.exr"), image) and "not denoised" in image.metadata["warnings"][-1]
    assert render(4, "-o", "out.exr", "--resume").json["samples_rendered"] == 0


def test_strict_refuses_samples_that_were_not_finite_and_keeps_the_rest(render, monkeypatch):
    def put(film, *arguments):
        whole(film, *arguments)
        film.tally[NON_FINITE] = 1

    whole = Film.put
    monkeypatch.setattr(Film, "put", put)
    assert "not finite" in render(4, "-o", "out.png", "--strict", code=2).json["error"]
    assert render(4, "-o", "out.png", "--resume").json["samples_rendered"] == 0


def test_a_picture_too_large_for_its_format_is_refused_at_once(render):
    assert "16383 pixels" in render(ENDLESS, "-o", "out.webp", "--size", "16400x1", code=2).err
    assert not files()
