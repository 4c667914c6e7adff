"""Work that is refused before it is begun."""

from types import SimpleNamespace

import psutil
import pytest

import pathtracer as pt
from pathtracer.util import memory

pytestmark = pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning")


def test_work_past_the_memory(device, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**5))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=0))
    with pytest.raises(pt.DeviceError, match=r"an image of 16000x16000 needs 12\.3 GB"):
        pt.render("cornell-box", size=(16000, 16000))
    monkeypatch.setattr(memory, "_SURELY_FREE", 0)
    with pytest.raises(pt.DeviceError, match=r"the BVH of [\d,]+ triangles needs"):
        pt.render(pt.Scene([pt.Object(pt.shapes.torus())]), size=(2, 2))
