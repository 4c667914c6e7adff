"""What a process needs once the cache is warm, and what it can do without."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.support.scenes import write_everything

pytestmark = pytest.mark.usefixtures("device")
CONCAVE = "v 0 0 0\nv 2 0 0\nv 2 2 0\nv 1 0.5 0\nv 0 2 0\nf 1 2 3 4 5\n"
SCRIPT = """
import json, logging, sys, warnings
import pathtracer as pt
warnings.filterwarnings("error", "Taichi's own compiler")
logging.basicConfig(level=logging.INFO)
image = pt.render(sys.argv[1], size=(8, 8), spp=4, device="cpu", threads=int(sys.argv[2]), aovs=["depth"])
print(json.dumps([float(image.rgb.sum()), sorted({"taichi", "numba"} & set(sys.modules))]))
"""


def render(scene, threads=2, prelude="", **variables):
    """The image's sum, the compilers that were imported, and the name in each line that reports compiling."""
    command = [sys.executable, "-c", prelude + SCRIPT, scene, str(threads)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return *json.loads(done.stdout), re.findall(r"Compiling (\w+)", done.stderr)


def test_a_warm_render_imports_no_compiler_whatever_its_threads(tmp_path):
    (model := tmp_path / "a.obj").write_text(CONCAVE)
    total, _, _ = render(model)
    assert total > 0
    assert render(model, threads=3) == (total, [], [])


def test_a_home_that_cannot_be_written():
    total, _, compiled = render("cornell-box", HOME="/dev/null/home", XDG_CACHE_HOME="", PATHTRACER_CACHE="")
    assert total == render("cornell-box")[0]
    assert compiled.count("split_boxes") == 1  # Its three variants share one line.


def test_a_wide_kernel_runs_where_threads_have_small_stacks(tmp_path):
    """macOS gives a thread 512 KiB. Here it gets less than the wave's arrays."""
    assert render(write_everything(tmp_path), prelude="import threading; threading.stack_size(2**17)")[0] > 0
