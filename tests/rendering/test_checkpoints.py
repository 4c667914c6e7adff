"""A render that is stopped goes on to the same pixels, and a good file is never lost."""

import errno
import resource
import signal
import subprocess
import time

import numpy as np
import OpenEXR
import pytest

import pathtracer as pt
from pathtracer.film import store
from pathtracer.integrator.host import launcher
from pathtracer.options.aovs import LIGHT_AOVS
from pathtracer.rendering import session
from tests.support.command import PROCESS, run, run_process
from tests.support.scenes import same

SIZE = (20, 12)
WORDS = ["render", "cornell-box", "--size", "20x12"]


@pytest.fixture(scope="module")
def box(device):
    with pt.Renderer("cornell-box") as renderer:
        yield renderer


@pytest.fixture
def short_launches(monkeypatch):
    monkeypatch.setattr(launcher, "_MAX_TASKS", 200)


def interrupting_after(launches):
    count = iter(range(launches + 1, -1, -1))

    def progress(fraction):
        if fraction < 1 and not next(count):
            signal.raise_signal(signal.SIGINT)

    return progress


@pytest.mark.parametrize(
    "options",
    [
        {"spp": 700},
        {"spp": 600, "first_sample": 100, "aovs": [*LIGHT_AOVS, "object_id"], "crop": (2, 1, 15, 10)},
        {"target_error": 0.03},
    ],
)
def test_interrupted_again_and_again(box, tmp_path, short_launches, monkeypatch, options):
    monkeypatch.setattr(store, "_MOST_IN_MEMORY", 1000)
    path, whole, stops = tmp_path / "a.exr", box.render(size=SIZE, **options), []
    while True:
        try:
            image = box.render(
                size=SIZE, checkpoint=path, resume=path.exists(), progress=interrupting_after(1), **options
            )
            break
        except KeyboardInterrupt:
            stops.append(pt.read_image(path))
    assert len(stops) > 2
    assert any("samples" in stop.aovs for stop in stops)
    assert "not finished" in stops[0].metadata["warnings"][-1]
    assert same(image, whole)
    np.testing.assert_equal(image.stderr_of, whole.stderr_of)
    assert image.metadata == whole.metadata
    saved = pt.read_image(path)
    assert (saved.rgb.tobytes(), saved.aovs.keys()) == (whole.rgb.tobytes(), whole.aovs.keys())


def test_a_finished_render_goes_on_exactly_with_its_state_and_to_rounding_without(box, capfd, tmp_path):
    whole = box.render(size=SIZE, spp=900)
    for name, flags in ("kept.exr", ["--checkpoint"]), ("plain.exr", []):
        assert run(capfd, *WORDS, "--spp", 100, "-o", tmp_path / name, *flags).code == 0
        for spp, more in (300, 200), (900, 600), (900, 0), (50, 0):
            summary = run(capfd, *WORDS, "--spp", spp, "-o", tmp_path / name, "--resume", "--json").json
            assert summary["samples_rendered"] == more
    assert same(pt.read_image(tmp_path / "kept.exr"), whole)
    plain = pt.read_image(tmp_path / "plain.exr")
    assert plain.rgb == pytest.approx(whole.rgb, rel=2e-6)
    assert np.median(plain.stderr[whole.stderr > 0] / whole.stderr[whole.stderr > 0]) == pytest.approx(
        1, abs=0.15
    )
    channels = {
        name: OpenEXR.File(str(tmp_path / name), True).channels() for name in ("kept.exr", "plain.exr")
    }
    assert channels["kept.exr"]["G"].pixels.tobytes() == whole.rgb[..., 1].tobytes()
    assert [any(name.startswith("state.") for name in names) for names in channels.values()] == [True, False]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (["--env", "1"], "another scene"),
        (["--seed", "1"], "has seed 0, not 1"),
        (["--fov", "20"], "camera.fov"),
        (["--max-bounces", "3"], "max_bounces"),
        (["--crop", "0,0,4,4"], "crop"),
        (["--no-pilot"], "pilot"),
        (["--aov", "emission"], "has no layers of direct"),
    ],
)
def test_other_settings_are_refused_and_the_file_is_untouched(box, capfd, tmp_path, change, cause):
    box.render(size=SIZE, spp=4, checkpoint=tmp_path / "a.exr")
    before = (tmp_path / "a.exr").read_bytes()
    ran = run(capfd, *WORDS, "-o", tmp_path / "a.exr", "--resume", "--checkpoint", *change)
    assert (ran.code, cause in ran.err) == (2, True), ran.err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.exr": before}


def test_a_damaged_sum_is_noticed(box, tmp_path):
    box.render(size=SIZE, spp=300, checkpoint=tmp_path / "a.exr")
    file = OpenEXR.File(str(tmp_path / "a.exr"), True)
    file.channels()["state.open.01_03"].pixels[5, 10] += 0.1
    file.write(str(tmp_path / "b.exr"))
    with pytest.raises(pt.InputError, match="not those of its sums"):
        box.render(size=SIZE, spp=400, resume=tmp_path / "b.exr")


def test_a_long_render_saves_unasked_and_leaves_nothing_behind(
    box, capfd, tmp_path, short_launches, monkeypatch
):
    saves, save = [], session.save_with_sums
    monkeypatch.setattr(
        session, "save_with_sums", lambda path, *rest: (saves.append(path.name), save(path, *rest))
    )
    assert (run(capfd, *WORDS, "-o", tmp_path / "a.png").code, saves) == (0, [])
    monkeypatch.setattr(session, "UNASKED_SECONDS", 0)
    assert run(capfd, *WORDS, "-o", tmp_path / "a.png").code == 0
    assert (set(saves), [path.name for path in tmp_path.iterdir()]) == ({"a.checkpoint.exr"}, ["a.png"])


def test_a_checkpoint_that_fails_does_not_end_the_render(box, capfd, tmp_path, short_launches, monkeypatch):
    def fill_up(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(session, "save_with_sums", fill_up)
    monkeypatch.setattr(session, "UNASKED_SECONDS", 0)
    ran = run(capfd, *WORDS, "-o", tmp_path / "a.exr")
    assert (ran.code, "a.exr without its exact sums" in ran.err) == (0, True)


def test_a_file_that_cannot_grow_leaves_the_good_one(box, tmp_path):
    box.render(size=SIZE, spp=4, checkpoint=tmp_path / "a.exr")
    before, limits = (tmp_path / "a.exr").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        with pytest.warns(pt.PathtracerWarning, match="no checkpoint was saved.*File too large"):
            box.render(size=SIZE, spp=8, checkpoint=tmp_path / "a.exr", resume=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.exr": before}


def test_a_process_that_is_killed_at_random_moments_ends_with_the_same_pixels(box, device, tmp_path):
    """Each is told to take endless samples, and is stopped soon after it has saved some."""
    path, random, counts = tmp_path / "a.exr", np.random.default_rng(0), []
    words = [*WORDS, "--device", device, "--threads", "1", "--checkpoint", "--resume", "-o", path]
    for number in signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT:
        before = path.exists() and path.stat().st_mtime_ns
        command = [*PROCESS, *words, "--spp", "1000000000"]
        with subprocess.Popen(command) as process:
            while process.poll() is None and before == (path.exists() and path.stat().st_mtime_ns):
                time.sleep(0.01)
            time.sleep(random.uniform(0, 1.2))
            process.send_signal(number)
        assert process.returncode == (-number if number == signal.SIGKILL else 130)
        image = pt.read_image(path)
        counts.append(np.sum(image.aovs.get("samples", image.metadata["spp"] * np.ones(SIZE))))
    assert (np.diff(counts) > 0).all()
    spp = int(np.max(image.aovs.get("samples", image.metadata["spp"]))) + 7
    assert run_process(*words, "--spp", spp).code == 0
    assert same(pt.read_image(path), box.render(size=SIZE, spp=spp))
    assert [file.name for file in tmp_path.iterdir()] == ["a.exr"]
