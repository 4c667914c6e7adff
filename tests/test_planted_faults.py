"""The suite must notice the classic faults of a path tracer. Each is planted in a copy of the project."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FAULTS = {
    "missing cosine": ("bsdf/scattering.py", "response.diffuse * angles.light,", "response.diffuse,"),
    "wrong light pdf": ("lights/area.py", "area * abs(cosine)", "area"),
    "wrong solid angle": ("lights/triangle.py", "2 * PI * view.fraction", "PI * view.fraction"),
    "wrong BSDF pdf": ("bsdf/scattering.py", "diffuse * angles.light * (1 / PI)", "diffuse * (0.5 / PI)"),
    "dropped MIS weight": ("integrator/lighting/mis.py", "power_heuristic(path.pdf, light_pdf)", "1.0"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault, tmp_path):
    for name in ("pathtracer", "materials", "tests"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    file, right, wrong = FAULTS[fault]
    path = tmp_path / "pathtracer" / file
    source = path.read_text(encoding="utf-8")
    assert source.count(right) == 1
    path.write_text(source.replace(right, wrong), encoding="utf-8")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-x",
        "--tb=line",
        "tests/integrator/test_lights.py::test_area_light",
        "tests/integrator/test_lights.py::test_a_triangle_near_or_far",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "] is not " in done.stdout, done.stdout  # a wrong mean, and not some accident of the copy
