"""The denoiser runs where the render does."""

import subprocess
import sys

import numpy as np
import pytest

from pathtracer.compute.backend import Device
from pathtracer.film.denoise import denoiser

# In a process of its own, where no other thread is at work. It prints the share of the work that the busiest did.
TIMED = """
import numpy as np
import psutil
from types import SimpleNamespace
from pathtracer.film.denoise import denoiser
denoise = denoiser(SimpleNamespace(name="cpu", threads=1))
rgb = np.random.default_rng(0).random((512, 512, 3), np.float32)
run = lambda rgb: denoise({"rgb": rgb, "alpha": np.ones(rgb.shape[:2])}, {"rgb": rgb + np.inf})
run(rgb[:8, :8])
seconds = lambda: {each.id: each.user_time + each.system_time for each in psutil.Process().threads()}
before = seconds()
run(rgb)
spent = [total - before.get(thread, 0) for thread, total in seconds().items()]
print(max(spent) / sum(spent))
"""


def denoised(device, rgb):
    """The error is unknown, so the library's result is taken as it is."""
    return denoiser(device)({"rgb": rgb, "alpha": np.ones(rgb.shape[:2])}, {"rgb": rgb + np.inf})["denoised"]


def test_with_one_thread_no_other_does_any_work(oidn):
    done = subprocess.run([sys.executable, "-c", TIMED], capture_output=True, text=True, check=True)
    assert float(done.stdout) > 0.8 and not done.stderr


def test_the_pixels_are_the_librarys_whatever_the_threads(oidn):
    rgb = 30 * np.random.default_rng(0).random((200, 300, 3), np.float32) ** 4
    rgb[:70] = 0
    one, many = (denoised(Device("cpu", n, False), rgb) for n in (1, 8))
    assert np.array_equal(one, many)
    assert np.allclose(one, oidn.denoise(rgb, hdr=True), rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "threads"), [("cpu", 1), ("cpu", 3), ("vulkan", 2), ("cuda", 2), ("metal", 2)]
)
def test_the_device_and_threads_are_the_renders(oidn, monkeypatch, name, threads):
    denoise, used = oidn.denoise, []

    def recording(*images, device, **options):
        used.append(device)
        return denoise(*images, device=device, **options)

    monkeypatch.setattr(oidn, "denoise", recording)
    denoised(Device(name, threads, False), np.ones((8, 8, 3), np.float32))
    (device,) = used
    if name in {each.type.name.lower() for each in oidn.physical_devices()} - {"cpu"}:
        assert device.type.name.lower() == name
    else:
        assert (device.type, device.num_threads) == (oidn.DeviceType.CPU, threads)
