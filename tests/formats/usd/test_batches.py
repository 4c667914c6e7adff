"""Meshes that are built together are those that each would be alone."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.formats.usd import batches
from pathtracer.scene.mesh import vertex_attributes
from tests.support.usd_stage import CAGE, FLAT, SQUARE, STRIP, load_quietly, material, prim, square, write

BINDS = 'prepend apiSchemas = ["MaterialBindingAPI"]'


def rows(values):
    return list(map(tuple, values.round(3).tolist()))


def random_mesh(random, index):
    """It is a grid of quadrilaterals, of which some are cut in two. `index` chooses its other features."""
    side = random.integers(3, 6)
    grid = np.arange(side**2).reshape(side, side)
    quads = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=-1).reshape(-1, 4)
    scheme = ("none", "catmullClark", "loop", "bilinear")[index % 4]
    faces = [
        face.tolist()
        for quad in quads
        for face in ([quad[:3], quad[[0, 2, 3]]] if scheme == "loop" or random.random() < 0.2 else [quad])
    ]
    corners = [corner for face in faces for corner in face]
    points = (
        np.stack([*np.divmod(grid.ravel(), side), 0 * grid.ravel()], axis=1) + random.random((side**2, 3)) / 3
    )
    lines = [
        f'uniform token subdivisionScheme = "{scheme}"',
        f"int[] faceVertexCounts = {list(map(len, faces))}\nint[] faceVertexIndices = {corners}",
        f"point3f[] points = {rows(points)}",
        f'texCoord2f[] primvars:st = {rows(random.random((3, 2)))} (interpolation = "faceVarying")',
        f"int[] primvars:st:indices = {random.integers(3, size=len(corners)).tolist()}",
        f'color3f[] primvars:displayColor = {rows(random.random((side**2, 3)))} (interpolation = "vertex")',
        f"int[] holeIndices = {[1] * (index % 3 == 0)}",
        f"int[] creaseIndices = {faces[-1][:2]}\nint[] creaseLengths = [2]\nfloat[] creaseSharpnesses = [{index % 3}]",
        f"int[] cornerIndices = [{side + 1}]\nfloat[] cornerSharpnesses = [{index % 5}]",
        'uniform token orientation = "leftHanded"' * (index % 7 == 0),
    ]
    if index % 5 < 2:
        chosen = f"int[] indices = {random.permutation(len(faces))[:2].tolist()}"
        body = 'token familyName = "materialBind"', chosen, "rel material:binding = </paint>"
        lines.append(prim("GeomSubset", "part", *body, meta=BINDS))
    return prim("Mesh", f"m{index}", *lines)


@pytest.mark.parametrize("level", [None, 0, 2])
def test_each_mesh_is_as_it_would_be_alone(tmp_path, monkeypatch, level):
    random = np.random.default_rng(0)
    path = write(
        tmp_path / "a.usda", material("paint", (1, 0, 0)), *(random_mesh(random, i) for i in range(80))
    )
    together = pt.load(path, subdivision=level, strict=True).objects
    monkeypatch.setattr(batches, "_BATCH_TRIANGLES", 1)
    alone = load_quietly(path, subdivision=level).objects
    assert sum(item.mesh.positions.base is not None for item in together) > 80
    for found, expected in zip(together, alone, strict=True):
        assert (found.name, found.part, found.material) == (expected.name, expected.part, expected.material)
        assert np.array_equal(found.mesh.triangles, expected.mesh.triangles)
        ours, theirs = vertex_attributes(found.mesh), vertex_attributes(expected.mesh)
        assert ours.keys() == theirs.keys()
        assert all(
            np.array_equal(ours[name], theirs[name]) and not ours[name].flags.writeable for name in ours
        )


@pytest.mark.parametrize(
    ("sound", "faulty", "message"),
    [
        (FLAT + STRIP, FLAT + STRIP.replace("[4, 4]", "[2, 6]"), r"fewer than three corners .*: /b\)"),
        (
            FLAT + STRIP,
            FLAT + STRIP.replace("(2, 1, 0)", "(nan, 1, 0)"),
            "/b: positions: vertex 5 is not finite",
        ),
        (CAGE, SQUARE, r"nothing is left \(/b\)"),
    ],
)
def test_a_fault_is_that_of_its_own_mesh(stage, sound, faulty, message):
    rule = 'token interpolateBoundary = "none"'
    with pytest.raises(pt.InputError, match=message):
        stage(*(prim("Mesh", name, faulty if name == "b" else sound, rule) for name in "abc"), subdivision=1)


def test_meshes_that_deform_together_are_posed_alone(stage):
    def waving(name, height):
        end = f"[(0, 0, 0), (1, 0, 0), (1, 1, {height}), (0, 1, 0)]"
        start = "[(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]"
        return square(name, f"point3f[] points.timeSamples = {{0: {start}, 24: {end}}}")

    posed = stage(waving("a", 2), waving("b", 4)).at(0.5).objects
    assert [item.mesh.positions[2].tolist() for item in posed] == [[1, 1, 1], [1, 1, 2]]
