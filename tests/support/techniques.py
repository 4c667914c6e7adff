"""Renders with a chosen mix of the bidirectional techniques, and a room in which most light is indirect."""

import numpy as np

import pathtracer as pt
from pathtracer.integrator.host.light_paths.effort import Effort, Forecast
from pathtracer.integrator.host.light_paths.launcher import SetMaker
from tests.support.scenes import INSIDE_OUT_BOX, QUAD, glow, place, small

# Each has its effort, and factors on the scores that give it nearly all the light that it can find.
MIXES = {
    "splats": (Effort(2**16, 0, True, False), {"splatting": 30}),
    "connections": (Effort(2**15, 4, False, False), {"connecting": 30}),
    "merging": (Effort(2**17, 0, False, True), {"merging": 1000}),
    "all": (Effort(2**15, 2, True, True), {"merging": 30, "splatting": 0.25}),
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
    monkeypatch.setattr(Forecast, "radii", lambda *_: np.array([0.004, 0.03]))
    monkeypatch.setattr(SetMaker, "_techniques", scaled)


def by_mix(monkeypatch, name, scene, spp=512, **options):
    with monkeypatch.context() as patches:
        use_mix(patches, *MIXES[name])
        return small(scene, spp, SIZE, integrator="photon", **options)
