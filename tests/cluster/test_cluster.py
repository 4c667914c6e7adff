"""A real scheduler and two worker processes on loopback give the pixels of one machine."""

import os
import pickle
import signal
import socket

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.cluster import scene_delta
from tests.support.command import run
from tests.support.scenes import same


@pytest.fixture(scope="module")
def client(distributed, device):
    settings = {
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": None,
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, memory_limit=None, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def both(client, device):
    with (
        pt.Renderer("cornell-box") as local,
        pt.Renderer("cornell-box", scheduler=client, device=device) as spread,
    ):
        yield local, spread


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.parametrize(
    "options",
    [
        {"size": (48, 32), "spp": 300, "first_sample": 7, "aovs": ["depth", "object_id"]},
        {"size": (2, 1), "spp": 300_000, "pilot": False},
        {"size": (32, 32), "target_error": 0.03},
        {"size": (48, 32), "spp": 300, "transparent": True, "camera": pt.Camera((1, 2, 7), (0, 1, 0))},
    ],
    ids=["tiles", "sample ranges", "rounds", "alpha"],
)
def test_the_work_is_shared_and_the_image_is_the_same(client, both, options):
    before, (here, there) = tasks_done(client), (renderer.render(**options) for renderer in both)
    assert same(here, there)
    assert here.metadata == there.metadata
    np.testing.assert_equal(there.stderr_of, here.stderr_of)
    assert np.any(there.stderr_of.get("alpha", 0)) == ("transparent" in options)
    assert all(count > before[worker] for worker, count in tasks_done(client).items())


def test_the_command_with_a_checkpoint(client, both, device, capfd, tmp_path):
    words = ["render", "cornell-box", "--size", "9x9", "-o", tmp_path / "a.exr", "--device", device]
    assert run(capfd, *words, "--spp", 30, "--checkpoint").code == 0
    assert run(capfd, *words, "--spp", 500, "--resume", "--scheduler", client.scheduler.address).code == 0
    assert same(pt.read_image(tmp_path / "a.exr"), both[0].render(size=(9, 9), spp=500))


def test_a_bop_dataset_is_the_same(client, device, tmp_path):
    frames, found = [{"camera.fov": fov} for fov in (20, 30, 40)], []
    for folder, scheduler in (tmp_path / "here", None), (tmp_path / "there", client):
        options = {"scheduler": scheduler, "device": device, "size": (8, 8), "spp": 4}
        pt.batch("cornell-box", frames, folder / "#.png", bop=True, **options)
        found.append({path.relative_to(folder): path.read_bytes() for path in folder.glob("bop/**/*.*")})
    assert len(found[0]) > 20 and found[0] == found[1]


def test_frames_are_shared_and_nothing_is_left_on_the_workers(client, device, tmp_path):
    plugins = client.run(lambda dask_worker: set(dask_worker.plugins))
    frames = [{"materials.white.base_color": value} for value in (0.1, 0.2, 7, 0.4)] + [{"seed": 1}]
    for folder, scheduler in ("here", None), ("there", client):
        with pytest.warns(pt.PathtracerWarning, match="frame 2 failed"):
            pt.batch(
                "cornell-box",
                frames,
                tmp_path / folder / "#.exr",
                scheduler=scheduler,
                device=device,
                size=(8, 8),
            )
    here, there = (
        {path.name: path.read_bytes() for path in folder.iterdir()} for folder in tmp_path.iterdir()
    )
    assert (len(set(here.values())), here) == (5, there)
    assert client.run(lambda dask_worker: set(dask_worker.plugins)) == plugins


def test_only_what_has_changed_travels():
    texture = pt.Texture(np.random.default_rng(0).random((256, 256, 3)))
    first = pt.Scene([pt.Object(pt.shapes.sphere(), pt.Lambert(texture))] * 2)
    second = first.replace(
        objects=[item.replace(material=pt.Lambert(texture.replace(scale=0.5))) for item in first.objects]
    )
    delta = scene_delta.pack(second, scene_delta.large_arrays(first))
    back = scene_delta.unpack(delta, scene_delta.large_arrays(pickle.loads(pickle.dumps(first))))
    assert len(delta) < len(pickle.dumps(second)) / 100
    assert back.objects[0].mesh is back.objects[1].mesh
    assert (back.objects[1].material.base_color.image == texture.image).all()


def test_a_scheduler_that_does_not_answer(distributed, monkeypatch):
    monkeypatch.setattr("pathtracer.cluster.client.CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(pt.DeviceError, match="no Dask scheduler answers"):
            pt.render("cornell-box", scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_a_worker_that_is_killed_changes_nothing(client, both):
    (local, spread), options, alive = (
        both,
        {"size": (48, 48), "spp": 1024},
        list(client.run(os.getpid).values()),
    )

    def kill_one(fraction):
        if fraction > 0.1 and len(alive) == 2:
            os.kill(alive.pop(), signal.SIGKILL)

    assert same(spread.render(progress=kill_one, **options), local.render(**options))
    assert len(alive) == 1


def test_an_animated_file_and_its_movers_reach_a_worker(corpus):
    scene = pt.load(corpus / "gltf" / "Fox" / "glTF" / "Fox.gltf", animation="Walk")
    known = scene_delta.large_arrays(scene)
    copy = scene_delta.unpack(scene_delta.pack(scene, known), known)
    assert np.array_equal(copy.at(0.3).bounds, scene.at(0.3).bounds)
