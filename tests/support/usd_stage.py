"""Writes small USD stages, and measures the scenes that they become."""

import warnings

import numpy as np

import pathtracer as pt

FLAT = 'uniform token subdivisionScheme = "none"\n'
SQUARE = """int[] faceVertexCounts = [4]
int[] faceVertexIndices = [0, 1, 2, 3]
point3f[] points = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
"""
STRIP = """int[] faceVertexCounts = [4, 4]
int[] faceVertexIndices = [0, 1, 4, 3, 1, 2, 5, 4]
point3f[] points = [(0, 0, 0), (1, 0, 0), (2, 0, 0), (0, 1, 0), (1, 1, 0), (2, 1, 0)]
"""
CAGE = """int[] faceVertexCounts = [4, 4, 4, 4, 4, 4]
int[] faceVertexIndices = [0, 4, 6, 2, 0, 1, 5, 4, 4, 5, 7, 6, 3, 7, 5, 1, 6, 7, 3, 2, 2, 3, 1, 0]
point3f[] points = [(-1,-1,-1), (1,-1,-1), (-1,1,-1), (1,1,-1), (-1,-1,1), (1,-1,1), (-1,1,1), (1,1,1)]
"""


def prim(kind, name, *body, meta=""):
    return f'def {kind} "{name}" (\n{meta}\n)\n{{\n' + "\n".join(body) + "\n}\n"


def square(name="square", *body, meta=""):
    return prim("Mesh", name, FLAT, SQUARE, *body, meta=meta)


def moved(x, y=0, z=0):
    return (
        f'double3 xformOp:translate = ({x}, {y}, {z})\nuniform token[] xformOpOrder = ["xformOp:translate"]'
    )


def keyed(op, samples, kind="double3"):
    return f'{kind} xformOp:{op}.timeSamples = {samples}\nuniform token[] xformOpOrder = ["xformOp:{op}"]'


def material(name, color):
    shader = prim(
        "Shader",
        "surface",
        'uniform token info:id = "UsdPreviewSurface"',
        f"color3f inputs:diffuseColor = {color}",
        "token outputs:surface",
    )
    return prim("Material", name, "token outputs:surface.connect = <surface.outputs:surface>", shader)


def write(path, *prims, meta="metersPerUnit = 1"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#usda 1.0\n(\n{meta}\n)\n" + "\n".join(prims))
    return path


def load_quietly(path, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pt.PathtracerWarning)
        return pt.load(path, **options)


def corners(*objects):
    """Returns the (n, 3, 3) corners of the objects' triangles in the world, with those of every instance."""
    found = []
    for item in objects:
        for matrix in [item.transform] if item.instances is None else item.transform @ item.instances:
            points = item.mesh.positions @ matrix[:3, :3].T + matrix[:3, 3]
            found.append(points[item.mesh.triangles])
    return np.concatenate(found)


def area_vectors(*objects):
    a, b, c = corners(*objects).swapaxes(0, 1)
    return np.cross(b - a, c - a) / 2


def area(*objects):
    return np.linalg.norm(area_vectors(*objects), axis=1).sum()


def volume(*objects):
    return np.linalg.det(corners(*objects)).sum() / 6
