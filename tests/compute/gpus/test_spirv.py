"""Our kernels' SPIR-V is valid. Mesa's software driver runs code that other drivers need not."""

import os
import shutil
import struct
import subprocess
import sys

import pytest

from tests.conftest import missing
from tests.support.scenes import write_everything

pytestmark = pytest.mark.usefixtures("vulkan")

# The driver takes ten times as long over a kernel as Taichi does, so these are compiled and never launched.
PRELUDE = """
import contextlib
import numpy as np
import pytest
import pathtracer as pt
from pathtracer.compute import gpu_checks, lazy_taichi
from pathtracer.options.resolve import resolve_options
from pathtracer.raster import pipeline
from pathtracer.raster.visibility import nearest as visibility
from pathtracer.rendering import queries

(held := contextlib.ExitStack()).enter_context(gpu_checks.unchecked())
renderer = pt.Renderer("scene.toml", device="vulkan")
def launch_nothing():
    type(lazy_taichi.load_taichi().runtime().prog).launch_kernel = lambda *_: None
"""
SCRIPTS = {
    "path tracer": """
renderer._context.tracer, launch_nothing()
for options in {}, {"integrator": "ao"}:
    with pytest.raises(pt.DeviceError):
        renderer.render(size=(2, 2), **options)
""",
    "photons": """
from pathtracer.packed.features import MediaFeatures, PathFeatures
from pathtracer.integrator.host.launch import compile_kernel

pane = pt.Object(pt.shapes.box(), pt.Glass(), pt.transform(scale=(1, 1, 0.01)))
scene = pt.Scene([pane, pt.Object(pt.shapes.box(), pt.Glass(abbe=30))], lights=[pt.PointLight((0, 0, 2), radius=1)])
renderer = pt.Renderer(scene, device="vulkan")
tracer, _ = renderer._context.tracer, launch_nothing()
job = tracer.job(resolve_options(renderer._context.scene, {"size": (2, 2)}))
for paths in PathFeatures(bidirectional=True), PathFeatures("light", "storing"):
    compile_kernel(tracer.packed.for_paths(paths, MediaFeatures()), job, tracer.plain_plan)
""",
    "media": """
smoke = pt.Object(pt.shapes.box(), medium=pt.Medium(scattering=1, density=np.ones((2, 2, 2))))
others = [pt.Object(pt.shapes.box(), material) for material in ("wax", pt.Glass(thin_walled=True))]
scene = pt.Scene([smoke, *others], lights=[pt.SpotLight((0, 0, 2), radius=1)])
renderer = pt.Renderer(scene, device="vulkan")
renderer._context.tracer, renderer._context.rasterizer, launch_nothing()
with pytest.raises(pt.DeviceError):
    renderer.render(size=(2, 2))
pipeline.check_finished = visibility.check_finished = lambda *_: None
renderer.rasterize(size=(8, 8), shadow_size=32, subsurface="none")
""",
    "motion and mattes": """
from pathtracer.compute.arrays import filled
from pathtracer.integrator.probes.coverage import objects_met

quad, spin = pt.shapes.quad(), pt.Motion(spin=(0, 9, 0))
smooth = quad.replace(normals=[(0, 0, 1)] * 4)
morph = pt.Motion(times=[0, 1], meshes=[smooth, smooth.replace(positions=2 * quad.positions)])
lamp = pt.Object(smooth, pt.Lambert(emission=1), motion=morph, casts_shadows=False)
objects = [lamp, pt.Object(pt.shapes.box(), pt.Glass(), motion=spin), pt.Object(quad, shadow_catcher=True)]
renderer = pt.Renderer(pt.Scene(objects, cameras=[pt.Camera((0, 0, 3), motion=spin)]), device="vulkan")
options = resolve_options(renderer._context.scene, {"size": (2, 2), "shutter": 1})
tracer, _ = renderer._context.tracer_for(options), launch_nothing()
with pytest.raises(pt.DeviceError):
    renderer.render(size=(2, 2), shutter=1, clamp=9)
with pytest.raises(pt.DeviceError):
    objects_met(tracer.packed, tracer.job(options), range(4), 1, filled(4, 1))
""",
    "layers": """
tracer, _ = renderer._context.tracer, launch_nothing()
with pytest.raises(pt.DeviceError):
    tracer.aovs(resolve_options(renderer._context.scene, {"size": (2, 2), "aovs": ["depth"]}))
renderer.sample_lights((0, 0, 0), (0.5, 0.5, 0.5)), renderer.camera_rays(size=(2, 2))
with pytest.raises(pt.DeviceError):
    renderer.occluded((0, 0, 0), (0, 0, 1))
queries.cast = lambda _, rays, *__: np.zeros(len(rays), queries.queries.HIT)
renderer.intersect((0, 0, 0), (0, 0, 1))
with contextlib.suppress(pt.DeviceError):
    pt.bsdf_of(pt.CookTorrance(clearcoat=1, transmission=0.5)).evaluate((0, 0, 1), (0, 0, 1))
""",
    "procedural textures": """
launch_nothing()
pipeline.check_finished = visibility.check_finished = lambda *_: None
bumpy = pt.Object(pt.shapes.quad(), pt.Lambert(bump_map=pt.Cells()))
pt.rasterize(pt.Scene([bumpy], environment=0), device="vulkan", size=(8, 8), shadows=False)
""",
    "rasterizer": """
launch_nothing()
pipeline.check_finished = visibility.check_finished = lambda *_: None
small = {"size": (8, 8), "shadow_size": 32}
renderer.rasterize(**small, pipeline="deferred", ao="gtao", aovs=["normal"])
renderer.rasterize(**small, shadow_filter="pcss", transparency="weighted", ao="ssao", texture_filter="ewa")
""",
}


def modules_in(cached):
    """A file of Taichi's cache has a header, JSON, a size, a count, and each module's length in words and its words."""
    data = cached.read_bytes()
    start = 24 + struct.unpack_from("<Q", data, 8)[0] + 16
    for _ in range(struct.unpack_from("<Q", data, start - 8)[0]):
        size = 4 * struct.unpack_from("<Q", data, start)[0]
        yield data[start + 8 : start + 8 + size]
        start += 8 + size


def faults_of(script, folder):
    """What the validator says of each invalid module among those that the script compiles."""
    if not shutil.which("spirv-val"):
        missing("spirv-val is not installed")
    (folder / "script.py").write_text(script)
    cache = {"TI_OFFLINE_CACHE": "1", "TI_OFFLINE_CACHE_FILE_PATH": str(folder / "cache")}
    subprocess.run([sys.executable, "script.py"], cwd=folder, env=os.environ | cache, check=True)
    modules = [module for cached in (folder / "cache").glob("*.tic") for module in modules_in(cached)]
    assert len(modules) > 1  # one is the back end's probe of the driver
    command = ["spirv-val", "--target-env", "vulkan1.3", "-"]
    answers = [subprocess.run(command, input=module, capture_output=True) for module in modules]
    return [answer.stderr.decode() for answer in answers if answer.returncode]


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_kernels_are_valid(name, tmp_path):
    write_everything(tmp_path)
    faults = faults_of(PRELUDE + SCRIPTS[name], tmp_path)
    assert not faults, "".join(faults)
    assert (
        max(cached.stat().st_size for cached in (tmp_path / "cache").glob("*.tic")) > 150_000
    )  # not only the BVH's


def test_a_bitwise_operation_on_booleans_is_found(tmp_path):
    script = """
from pathtracer.compute.backend import acquire
from pathtracer.compute.types import i32, ti

@ti.kernel
def between(x: i32) -> i32:
    return (x > 0) & (x < 9)

acquire(between, "vulkan")
between(1)
"""
    (fault,) = faults_of(script, tmp_path)
    assert "BitwiseAnd" in fault
