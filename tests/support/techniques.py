"""Renders with a chosen mix of the bidirectional techniques, and a room in which most light is indirect."""

import numpy as np

import pathtracer as pt
from pathtracer.integrator.host.light_paths.effort import Effort, Forecast
from pathtracer.integrator.host.light_paths.launcher import SetMaker
from tests.support.scenes import INSIDE_OUT_BOX, QUAD, glow, place, small

# Each has its effort, and factors on the scores. In the first three, one technique takes most light that it can find.
MIXES = {
    "splats": (Effort(2**16, 0, True, False), {"splatting": 8}),
    "connections": (Effort(2**15, 4, False, False), {"connecting": 8}),
    "merging": (Effort(2**16, 0, False, True, 3), {"merging": 100}),
    "all": (Effort(2**15, 2, True, True), {"merging": 10, "splatting": 0.25}),
}
SIZE = (16, 16)
CAMERA = pt.Camera((0, -0.9, 0.2), target=(0, 0.3, -0.4), up=(0, 0, 1), fov=70)
LAMP = place(QUAD, glow(20), scale=0.5, translate=(0.3, -0.2, 0.6))  # It faces the ceiling.


def room(*objects, lamps=(LAMP,), walls=None, **others):
    shell = place(INSIDE_OUT_BOX, walls or pt.Lambert((0.6, 0.5, 0.4)), scale=2)
    return pt.Scene([shell, *lamps, *objects], **{"environment": 0, "cameras": [CAMERA]} | others)


def use_mix(monkeypatch, effort, factors):
    techniques = SetMaker._techniques

    def scaled(maker, number):
        record = techniques(maker, number)
        for name, factor in factors.items():
            record[name] *= factor
        return record

    monkeypatch.setattr(Forecast, "best", lambda *_: effort)
    monkeypatch.setattr(Forecast, "radii", lambda *_: np.array([0.015, 0.03]))
    monkeypatch.setattr(SetMaker, "_techniques", scaled)


def by_mix(monkeypatch, name, scene, spp=256, **options):
    with monkeypatch.context() as patches:
        use_mix(patches, *MIXES[name])
        return small(scene, spp, SIZE, integrator="photon", **options)


def assert_all_mixes_agree(monkeypatch, scene, tolerance=0.02, **options):
    """A mix whose noise could hide a bias of `tolerance` gets more samples."""
    by_paths = small(scene, 4096, SIZE, seed=1, integrator="path", **options)
    for name in MIXES:
        for spp in 256, 1024, 4096:
            image = by_mix(monkeypatch, name, scene, spp, **options)
            del image.metadata["photon_share"]  # This takes away the allowance for merged light.
            if (result := pt.compare(by_paths, image, tolerance=tolerance)).verdict != "inconclusive":
                break
        assert result.verdict == "pass", f"{name}: {result}"
