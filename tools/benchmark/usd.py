"""Loading USD, beside the time that usd-core takes to open the stage and read the same arrays."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tools.benchmark.measures import Bench

# Each program prints the seconds of three loads. The first includes its imports, but for NumPy.
_TIMED = """import json, sys, time, warnings, numpy
warnings.simplefilter("ignore")
def load(path):
{body}
seconds = []
for _ in range(3):
    started = time.perf_counter()
    load(sys.argv[1])
    seconds.append(time.perf_counter() - started)
print(json.dumps(seconds))"""
_OURS = """    import pathtracer as pt
    pt.load(path)"""
_THEIRS = """    from pxr import Usd, UsdGeom
    stage, transforms, arrays = Usd.Stage.Open(path), UsdGeom.XformCache(), []
    for prim in stage.Traverse():
        if prim.IsA(UsdGeom.Xformable):
            arrays.append(numpy.array(transforms.GetLocalToWorldTransform(prim)))
            arrays += [numpy.array(each.Get()) for each in prim.GetAuthoredAttributes()]"""


def usd(bench: Bench) -> None:
    cases: dict[str, Callable[[Any], None]] = {"one mesh of 100 quads": lambda stage: _sheet(stage, "/a", 10)}
    for count, side in (10**5, 316), (10**6, 1000):
        cases[f"one mesh of {count:,} quads"] = lambda stage, side=side: _sheet(stage, "/a", side)
    for count in 300, 3000:
        cases[f"{count:,} meshes of 400 quads"] = lambda stage, count=count: _sheets(stage, count)
    for count in 30, 300:
        cases[f"{count:,} such meshes, subdivided"] = lambda stage, count=count: _sheets(
            stage, count, "catmullClark"
        )
    for count in 10**4, 10**5:
        cases[f"{count:,} instanceable prims"] = lambda stage, count=count: _crowd(stage, count)
    for count in 10**5, 10**6:
        cases[f"a point instancer of {count:,}"] = lambda stage, count=count: _instancer(stage, count)
    print(
        "\n| Stage | First load: usd-core, ours | Twice theirs + 0.5 | Later: usd-core, ours |\n|---|---|---|---|"
    )
    for name, fill in cases.items():
        _write(path := bench.folder / "stage.usdc", fill)
        runs = [[_seconds(body, path) for body in (_THEIRS, _OURS)] for _ in range(3)]
        (theirs, *_, theirs_later), (ours, *_, ours_later) = np.median(runs, axis=0)
        print(
            f"| {name} | {theirs:.2f}, {ours:.2f} | {2 * theirs + 0.5:.2f} | {theirs_later:.3f}, {ours_later:.3f} |"
        )


def _seconds(body: str, path: Path) -> list[float]:
    return json.loads(subprocess.check_output([sys.executable, "-c", _TIMED.format(body=body), path]))


def _write(path: Path, fill: Callable[[Any], None]) -> None:
    from pxr import Usd

    fill(stage := Usd.Stage.CreateInMemory())
    stage.GetRootLayer().Export(str(path))


def _sheet(stage: Any, path: str, side: int, phase: float = 0) -> Any:
    """Adds a wavy sheet, with normals and texture coordinates at each corner, as Blender and Maya write them."""
    from pxr import Sdf, UsdGeom

    x, y = (np.mgrid[: side + 1, : side + 1].reshape(2, -1) / side).astype(np.float32)
    points = np.stack([x, y, np.sin(9 * x + phase) / 9], axis=1)
    normals = np.stack([-np.cos(9 * x + phase), 0 * x, 1 + 0 * x], axis=1)
    grid = np.arange(len(x), dtype=np.int32).reshape(side + 1, -1)
    corners = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=-1).ravel()
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreateSubdivisionSchemeAttr("none")
    mesh.CreatePointsAttr(points)
    mesh.CreateFaceVertexCountsAttr(np.full(side**2, 4, np.int32))
    mesh.CreateFaceVertexIndicesAttr(corners)
    mesh.CreateNormalsAttr((normals / np.linalg.norm(normals, axis=1, keepdims=True))[corners])
    mesh.SetNormalsInterpolation("faceVarying")
    st = UsdGeom.PrimvarsAPI(mesh).CreatePrimvar("st", Sdf.ValueTypeNames.TexCoord2fArray, "faceVarying")
    st.Set(points[corners, :2])
    return mesh


def _sheets(stage: Any, count: int, scheme: str = "none") -> None:
    for index in range(count):
        sheet = _sheet(stage, f"/group{index // 50}/sheet{index}", 20, index)
        sheet.AddTranslateOp().Set((index, 0, 0))
        sheet.CreateSubdivisionSchemeAttr(scheme)


def _crowd(stage: Any, count: int) -> None:
    from pxr import Sdf

    _sheet(stage, "/tree/crown", 10)
    first = stage.DefinePrim("/p0", "Xform")
    first.GetReferences().AddInternalReference("/tree")
    first.SetInstanceable(True)
    first.CreateAttribute("xformOp:translate", Sdf.ValueTypeNames.Double3).Set((0, 0, 0))
    first.GetAttribute("xformOpOrder").Set(["xformOp:translate"])
    layer = stage.GetRootLayer()
    with Sdf.ChangeBlock():
        for index in range(1, count):
            Sdf.CopySpec(layer, "/p0", layer, f"/p{index}")
            layer.GetAttributeAtPath(f"/p{index}.xformOp:translate").default = (index % 300, index // 300, 0)


def _instancer(stage: Any, count: int) -> None:
    from pxr import UsdGeom, Vt

    random, instancer = np.random.default_rng(0), UsdGeom.PointInstancer.Define(stage, "/field")
    turns = random.normal(size=(count, 4))
    instancer.CreatePrototypesRel().SetTargets(
        [_sheet(stage, f"/field/p{i}", 10, i).GetPath() for i in range(3)]
    )
    instancer.CreateProtoIndicesAttr(random.integers(3, size=count, dtype=np.int32))
    instancer.CreatePositionsAttr(1000 * random.random((count, 3), np.float32))
    instancer.CreateScalesAttr(1 + random.random((count, 3), np.float32))
    turns = (turns / np.linalg.norm(turns, axis=1, keepdims=True)).astype(np.float16)
    instancer.CreateOrientationsAttr(Vt.QuathArray.FromNumpy(turns))
