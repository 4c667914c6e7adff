"""The USD Working Group's assets, and the glTF models that some of them were made from."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import pathtracer as pt
from tests.support.usd_stage import corners, load_quietly

pytestmark = pytest.mark.quick
REFUSED = {
    "mtl.usda": "nothing to render",
    "hardware.shading.usda": "nothing to render",
    "empty.usda": "no points or no faces",
    "framesPerSecond_-1.usda": "framesPerSecond",
    "framesPerSecond_0.usda": "framesPerSecond",
    "timeCodesPerSecond_-1.usda": "timeCodesPerSecond",
    "timeCodesPerSecond_0.usda": "timeCodesPerSecond",
    "weird_matrix_transform.usda": "projective",
}


def usds_points(path, seconds):
    """Returns the points of the visible meshes, in our world, once usd-core has baked their skins."""
    from pxr import Usd, UsdGeom, UsdSkel

    stage = Usd.Stage.Open(Usd.Stage.Open(str(path)).Flatten())
    UsdSkel.BakeSkinning(stage.Traverse())
    time, found = seconds * stage.GetTimeCodesPerSecond(), []
    for mesh in map(UsdGeom.Mesh, stage.Traverse(Usd.TraverseInstanceProxies())):
        if (
            mesh
            and mesh.ComputeVisibility(time) != "invisible"
            and mesh.ComputePurpose() in ("default", "render")
        ):
            matrix = np.array(mesh.ComputeLocalToWorldTransform(time))
            found.append(np.array(mesh.GetPointsAttr().Get(time)) @ matrix[:3, :3] + matrix[3, :3])
    x, y, z = np.concatenate(found).T * UsdGeom.GetStageMetersPerUnit(stage)
    return np.stack([x, z, -y] if UsdGeom.GetStageUpAxis(stage) == "Z" else [x, y, z], axis=1)


def distance(first, second):
    """Returns how far any point of either set is from the other set, relative to their size."""
    farthest = max(KDTree(a).query(b)[0].max() for a, b in ((first, second), (second, first)))
    return farthest / np.ptp(first, axis=0).max()


def test_every_file_loads_or_is_refused_for_its_cause(corpus):
    paths = sorted((corpus / "usd").rglob("*.usd*"))
    assert len(paths) > 100
    for path in paths:
        if path.name in REFUSED:
            with pytest.raises(pt.InputError, match=REFUSED[path.name]):
                pt.load(path, allow=[corpus])
        else:
            assert load_quietly(path, allow=[corpus], subdivision=0).objects, path


@pytest.mark.parametrize(
    "name",
    ["RiggedSimple.usdz", "BoxAnimated.usdz", "Creases_SpinningPyramids.usda", "hardware.modeling.usda"],
)
def test_points_stand_where_usd_puts_them(corpus, name):
    (path,) = (corpus / "usd").rglob(name)
    start = load_quietly(path, time=0, subdivision=0)
    for scene in load_quietly(path, time=1.5, subdivision=0), start.at(1.5):
        assert distance(usds_points(path, 1.5), corners(*scene.objects).reshape(-1, 3)) < 1e-5


def textured_corners(scene):
    """Returns a row for each corner: its place, and where it lies in its base colour's image, if there is one."""
    rows = []
    for item in scene.objects:
        places, uvs = corners(item).reshape(-1, 3), np.zeros((item.mesh.triangles.size, 2))
        for image in getattr(item.material.base_color, "images", [])[:1]:
            matrix = np.array(image.uv_transform)
            uvs = item.mesh.uvs[item.mesh.triangles.ravel(), :2] @ matrix[:, :2].T + matrix[:, 2]
        rows.append(np.hstack([places, uvs]))
    return np.concatenate(rows)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("TextureCoordinateTest.usda", "TextureCoordinateTest"),
        ("TextureCoordinateTestMaterialX.usda", "TextureCoordinateTest"),
        ("TextureTransformTest.usd", "TextureTransformTest"),
    ],
)
def test_a_model_agrees_with_its_gltf(corpus, name, model):
    (path,) = (corpus / "usd").rglob(name)
    gltf = next((corpus / "gltf" / model).rglob("*.gl*"))
    assert distance(*(textured_corners(pt.load(each, strict=True)) for each in (path, gltf))) < 1e-4
