"""The rasterizer's visibility pass, beside OpenGL."""

from typing import Any

import numpy as np

import pathtracer as pt
from pathtracer.compute.arrays import download
from tools import opengl
from tools.benchmark.measures import Bench, timed
from tools.benchmark.meshes import knot, terrain


def raster(bench: Bench) -> None:
    from pathtracer.packed.camera import camera_record
    from pathtracer.raster.pipeline import Pipeline
    from pathtracer.raster.visibility.viewport import viewport_record

    gl, size, dense = opengl.new_context(), (1920, 1080), knot(1_000_000)
    corners = np.random.default_rng(0).normal(size=(90, 3)) * (3, 3, 0.2)
    cases = {
        "1,000,000, covering the image": (terrain(1_000_000), 2.6),
        "1,000,000, a knot as high as the image": (dense, 2.6),
        "1,000,000, the knot far away": (dense, 12),
        "20,000, the same knot": (knot(20_000), 2.6),
        "30, each as large as the image": (pt.Mesh(corners, np.arange(90).reshape(-1, 3)), 2.6),
    }
    print(f"\nVisibility at {size[0]}x{size[1]}, beside {gl.info['GL_RENDERER']}. Ratios above 1 favour us.")
    print("| Triangles | Our ms | OpenGL ms | Ratio |\n|---|---|---|---|")
    for name, (mesh, distance) in cases.items():
        scene = pt.Scene([pt.Object(mesh, pt.Lambert())], environment=1)
        camera = pt.Camera((0, 0, distance), near=0.1, far=100)
        with pt.Renderer(scene, device=bench.device):
            pipeline = Pipeline(scene)
            viewport = viewport_record(camera_record(camera, size, pipeline.origin), (0, 0, *size))

            def ours(pipeline: Pipeline = pipeline, viewport: Any = viewport) -> None:
                download(pipeline.visibility.nearest(pipeline.models.draw_list(viewport), 1))

            theirs = opengl.trivial_drawer(gl, mesh, camera, size)
            our_time, their_time = np.median(
                [(timed(ours)[0], timed(theirs)[0]) for _ in range(12)][1:], axis=0
            )
        print(f"| {name} | {our_time * 1e3:.0f} | {their_time * 1e3:.0f} | {their_time / our_time:.2f} |")
