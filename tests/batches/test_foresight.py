"""A batch fails before its first sample if it is bound to fail, and skips a frame only if nothing has changed."""

import math
import sys
from types import ModuleType
from typing import ClassVar

import numpy as np
import pydantic
import pytest

import pathtracer as pt
from pathtracer.analysis.digest import content_hash
from pathtracer.batches.executors import LocalExecutor
from pathtracer.compute.lazy_taichi import StandIn, load_taichi
from pathtracer.compute.types import ti
from pathtracer.options.path import PathKeywords
from pathtracer.options.resolve import resolve_options
from pathtracer.packed.features import bsdf_hash
from pathtracer.rendering.prepared import PreparedScene
from tests.conftest import installed
from tests.support.scenes import BOX

CRATE = pt.Scene(
    [pt.Object(BOX, pt.Lambert(0.5), name="crate")], environment=1, cameras=[pt.Camera((0, 0, 1))]
)
SMALL = {"size": (4, 4), "spp": 4, "pilot": False}


@pytest.mark.parametrize(
    ("name", "last", "options", "message"),
    [
        ("a.gif", {}, {"fps": 0.001}, "lasts at most 655 seconds"),
        ("a.webp", {}, {"fps": 1e-5}, "lasts at most 16,777 seconds"),
        ("a.webp", {}, {"size": (16400, 1)}, "at most 16383 pixels"),
        ("#.webp", {"size": (16400, 1)}, {}, "at most 16383 pixels"),
        ("a.mp4", {}, {"size": (20000, 1)}, "H.264 cannot hold 20000x1"),
        ("a.mp4", {}, {"fps": 1e-5}, "lasts at most 100,000 seconds"),
        ("a.gif", {"crop": (0, 0, 2, 2)}, {}, "one size, not 2x2 and 4x4"),
        ("#.png", {"camera.projection": "orthographic"}, {"transforms": True}, "only perspective cameras"),
        ("#.png", {"denoise": True}, {}, r"pathtracer\[denoise\]"),
    ],
)
def test_what_is_bound_to_fail_fails_before_the_first_sample(
    tmp_path, monkeypatch, name, last, options, message
):
    if name == "a.mp4":
        installed("av")
    monkeypatch.setitem(sys.modules, "mitsuba_oidn", None)
    monkeypatch.setattr(LocalExecutor, "start", lambda *_: pytest.fail("a frame was begun"))
    with pytest.raises(pt.InputError, match=message):
        pt.batch(CRATE, [{"seed": 1}, last], tmp_path / name, **SMALL | options)


class Tinted(pt.Material):
    TINT: ClassVar[list] = [1.0] * 3

    @ti.func
    def evaluate(self, outgoing, incoming):
        return ti.Vector(self.TINT) / math.pi * incoming.z


def test_a_changed_constant_of_a_bsdf_is_compiled_rendered_and_not_resumed(device, tmp_path, monkeypatch):
    def status():
        return pt.batch(scene, [{}], tmp_path / "#.exr", **SMALL)[0]["status"]

    scene = CRATE.replace(objects=[pt.Object(BOX, Tinted())])
    assert (status(), status()) == ("done", "skipped")
    monkeypatch.setattr(Tinted, "TINT", [0.25] * 3)
    with pytest.raises(pt.InputError, match="is of another scene"):
        pt.render(scene, resume=tmp_path / "0.exr", **SMALL)
    assert status() == "done"
    assert pt.read_image(tmp_path / "0.exr").rgb == pytest.approx(0.25, rel=1e-5)


def test_a_renderer_follows_a_constant_that_is_reassigned(device, monkeypatch):
    with pt.Renderer(CRATE.replace(objects=[pt.Object(BOX, Tinted())])) as renderer:
        first = renderer.render(**SMALL)
        monkeypatch.setattr(Tinted, "TINT", [0.25] * 3)
        second = renderer.render(**SMALL)
    assert first.metadata["scene_hash"] != second.metadata["scene_hash"]
    assert second.rgb == pytest.approx(0.25 * first.rgb, rel=1e-5)


def test_the_hash_of_a_bsdf_is_the_same_once_taichi_is_imported():
    def hashed(name):
        def evaluate(self, outgoing, incoming):
            return name.sqrt(incoming.z)

        return bsdf_hash([type("Rooted", (pt.Material,), {"evaluate": evaluate, "__module__": __name__})()])

    assert hashed(StandIn(lambda: load_taichi().ti)) == hashed(load_taichi().ti)


def test_the_defaults_of_a_bsdf_count_in_the_scene_s_hash():
    def hashed(default):
        return content_hash([pydantic.create_model("Dimmed", __base__=Tinted, gain=(float, default))()])

    assert hashed(1.0) == hashed(1.0) != hashed(0.5)


def keyed(**changes):
    """The hash of a frame of a moving crate."""
    fields = {"name": "crate", "motion": pt.Motion(velocity=(1, 0, 0))}
    options = {name: changes.pop(name) for name in changes.keys() & PathKeywords.options().keys()}
    scene = CRATE.replace(objects=[pt.Object(BOX, pt.Lambert(0.5), **fields | changes)])
    return PreparedScene(scene).image_hash(resolve_options(scene, options), 0)


@pytest.mark.parametrize(
    ("change", "showing"),
    [
        ({"name": "chest"}, [{"aovs": ["object_id"]}, {"aovs": ["cryptomatte"]}, {"annotate": True}]),
        ({"id": 5}, [{"aovs": ["object_id"]}]),
        ({"class_id": 2}, [{"aovs": ["class_id"]}, {"annotate": True}]),
        ({"class_name": "box"}, [{"annotate": True}]),
        ({"motion": pt.Motion(velocity=(2, 0, 0))}, [{"shutter": 0.1}, {"aovs": ["motion_backward"]}]),
    ],
)
def test_labels_and_motions_count_only_where_a_frame_shows_them(change, showing):
    assert keyed(aovs=["depth"]) == keyed(aovs=["depth"], **change)
    assert all(keyed(**options) != keyed(**options, **change) for options in showing)


GAIN, SETTINGS, UNUSED = 1.0, ModuleType("settings"), 1
SETTINGS.width, SETTINGS.unused = 0.5, 1


@ti.func
def helper(x):
    return x * GAIN * SETTINGS.width


def reaching(captured):
    class Reaching(pt.Material):
        TABLE: ClassVar[dict] = {"a": np.zeros(2000)}
        AXIS: ClassVar = ti.Vector([0, 0, 1])

        def evaluate(self, outgoing, incoming):
            return [helper(captured) for _ in range(3)]

    return Reaching()


def test_the_hash_of_a_bsdf_follows_all_that_it_names_and_nothing_else(monkeypatch):
    material, module = reaching(1), sys.modules[__name__]
    hashes = [bsdf_hash([material])]
    monkeypatch.setattr(module, "UNUSED", 2)
    monkeypatch.setattr(SETTINGS, "unused", 2)
    assert hashes == [bsdf_hash([reaching(1), pt.Lambert(1)])] and bsdf_hash([pt.Lambert(1)]) is None
    hashes.append(bsdf_hash([reaching(2)]))
    for owner, name, value in (
        (module, "GAIN", 2.0),
        (SETTINGS, "width", 0.25),
        (type(material), "TABLE", {"a": np.eye(1, 2000, 1000)[0]}),
        (type(material), "AXIS", ti.Vector([0, 1, 0])),
        (module, "helper", lambda x: x),
    ):
        monkeypatch.setattr(owner, name, value)
        hashes.append(bsdf_hash([material]))
    assert len(set(hashes)) == 7


def test_names_in_the_header_and_the_first_frame_s_exposure_count_too(device, tmp_path):
    def statuses(scene, frames, name, **options):
        return [entry["status"] for entry in pt.batch(scene, frames, tmp_path / name, **SMALL, **options)]

    renamed = CRATE.replace(objects=[CRATE.objects[0].replace(name="chest")])
    found = [statuses(scene, [{}], "#.exr", aovs=["object_id"]) for scene in (CRATE, CRATE, renamed)]
    assert found == [["done"], ["skipped"], ["done"]]
    found = [statuses(CRATE, [{"env": first}, {}], "#.png", exposure="auto") for first in (1, 1, 8)]
    assert found == [["done"] * 2, ["skipped"] * 2, ["done"] * 2]
    assert statuses(CRATE, [{"env": 8}, {}], "#.png", exposure="auto", integrator="path") == ["skipped"] * 2
