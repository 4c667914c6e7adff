"""The device that `auto` takes. Each test is a process of its own, as a process has one device."""

import json
import subprocess
import sys

import pytest

from tests.support.command import Ran

# Both GPUs are present. CUDA fails once Taichi has made its program, and the CPU stands in for Metal.
TWO_GPUS = """
from pathtracer.compute import backend
from pathtracer.compute.gpus import trust
ti = backend.load_taichi().ti
start, started = ti.init, []
backend._may_be_present = lambda gpu: True
ti.lang.misc.is_arch_supported = lambda arch: True
def init(arch, **options):
    started.append(arch.name)
    start(arch=ti.cpu, **options)
    if arch == ti.cuda:
        raise RuntimeError("[cuda_driver.h:operator()@92] CUDA Error CUDA_ERROR_OUT_OF_MEMORY\\n")
ti.init = init
"""


def python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    return Ran(done.returncode, done.stdout, done.stderr)


def chosen(objections):
    ending = "import json; print(json.dumps([backend.acquire(init).warnings, started]))"
    return python(f"{TWO_GPUS}trust.objection = {objections}.get\n{ending}").json


def test_a_gpu_that_fails_to_start_gives_way_to_the_next():
    (warning,), started = chosen({})
    assert started == ["cuda", "metal"]
    assert warning.startswith("device 'cuda' failed to start (CUDA Error CUDA_ERROR_OUT_OF_MEMORY), so ")


def test_a_gpu_that_fails_its_trial_is_never_started():
    warnings, started = chosen({"cuda": "crashed", "metal": "gave a wrong picture"})
    assert not started
    assert [warning.split(";")[0] for warning in warnings] == [
        "device 'cuda' crashed, so 'cpu' is used",
        "device 'metal' gave a wrong picture, so 'cpu' is used",
    ]


def render(folder, *options):
    arguments = ["render", "cornell-box", "--size=2x2", "--spp=1", "--no-pilot", "--json", *options]
    command = f"from pathtracer.cli import app; app({[*arguments, '-o', str(folder / 'out.exr')]})"
    return python(f"{TWO_GPUS}trust.objection = {{'metal': 'crashed'}}.get\n{command}")


def test_a_render_says_so_even_if_strict(tmp_path):
    ran = render(tmp_path, "--strict")
    assert (ran.code, ran.json["device"], len(ran.json["warnings"])) == (0, "cpu", 2)
    assert all(f"warning: {warning}" in ran.err for warning in ran.json["warnings"])


def test_a_named_device_never_gives_way(tmp_path):
    ran = render(tmp_path, "--device=cuda")
    assert ran.code == 4 and "CUDA_ERROR_OUT_OF_MEMORY" in ran.json["error"]


def test_a_machine_with_no_gpu_runs_no_trial():
    ran = python("""
import json, sys
from pathtracer.compute import backend
backend.is_present = lambda device: device == 'cpu'
device = backend.acquire(json)
print(json.dumps([device.name, device.warnings, device.fast_math, "pathtracer.compute.gpus" in sys.modules]))
""")
    assert ran.json == ["cpu", [], False, False]


def test_checks_of_one_device_do_not_count_for_the_next_that_the_host_starts():
    ran = python("""
import json
from pathtracer.compute import backend
backend._running = backend.Device("cuda", 1, fast_math=True)
backend.checked_groups.update(lights="", media="its check did not end")
backend.ti.init(backend.ti.cpu)
device = backend.acquire(json)
print(json.dumps([device.name, device.warnings, backend.checked_groups]))
""")
    assert json.loads(ran.out.splitlines()[-1]) == ["cpu", [], {}]


@pytest.mark.usefixtures("vulkan")
def test_a_gpu_back_end_admits_to_fast_math():
    script = "from pathtracer.compute import backend; print(backend.acquire(backend, 'vulkan').fast_math)"
    assert python(script).out.split()[-1] == "True"


@pytest.mark.parametrize("is_lost", [True, False])
def test_an_error_of_cuda_is_named_and_a_loss_is_final(is_lost):
    ran = python(f"""
import json
import pathtracer as pt
from pathtracer.compute import backend
from pathtracer.rendering.session import RenderSession
def fail(*_, **__):
    raise RuntimeError("[cuda_driver.h:operator()@92] CUDA Error CUDA_ERROR_LAUNCH_TIMEOUT")
renderer, RenderSession.run = pt.Renderer("cornell-box", device="cpu"), fail
backend.start_jit()
if {is_lost}:
    type(backend.load_taichi().runtime().prog).synchronize = fail
for action in renderer.render, lambda: pt.Renderer("cornell-box", device="cpu"):
    try:
        action()
    except pt.DeviceError as error:
        print(json.dumps(str(error)))
""")
    errors = list(map(json.loads, ran.out.splitlines()))
    said = f"the cuda device {'was lost' if is_lost else 'failed'} (CUDA Error CUDA_ERROR_LAUNCH_TIMEOUT)"
    assert (ran.code, [error[: len(said)] for error in errors]) == (0, [said] * (1 + is_lost)), ran.err
