"""Time samples, velocities, skeletons and cameras."""

import pickle

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.sweep import swept
from pathtracer.formats import isolation
from tests.support.usd_stage import FLAT, SQUARE, corners, keyed, moved, prim, square

pytestmark = pytest.mark.quick
IDENTITIES = [tuple(map(tuple, np.eye(4).tolist()))] * 2
SKELETON = f"""uniform token[] joints = ["root", "root/tip"]
uniform matrix4d[] bindTransforms = {IDENTITIES}
uniform matrix4d[] restTransforms = {IDENTITIES}
rel skel:animationSource = <../bend>"""
BEND = """uniform token[] joints = ["root/tip"]
float3[] translations = [(0, 0, 0)]
half3[] scales = [(1, 1, 1)]
quatf[] rotations.timeSamples = {0: [(1, 0, 0, 0)], 24: [(0.70710678, 0.70710678, 0, 0)]}
uniform token[] blendShapes = ["other", "wide"]
float[] blendShapeWeights.timeSamples = {0: [0, 0], 24: [0, 0.5]}"""
SKIN = """int[] primvars:skel:jointIndices = [0, 0, 1, 1] (interpolation = "vertex"\nelementSize = 1)
float[] primvars:skel:jointWeights = [1, 1, 1, 1] (interpolation = "vertex"\nelementSize = 1)
normal3f[] normals = [(0, 0, 1), (0, 0, 1), (0, 0, 1), (0, 0, 1)] (interpolation = "faceVarying")
uniform token[] skel:blendShapes = ["wide"]
rel skel:blendShapeTargets = <wide>
rel skel:skeleton = <../bones>"""


def test_time_is_in_seconds_and_starts_at_the_stages_start(stage):
    slide = prim("Xform", "slide", keyed("translate", "{0: (0, 0, 0), 100: (10, 0, 0)}"), square())
    meta = "metersPerUnit = 1\ntimeCodesPerSecond = 50\nstartTimeCode = 10\nendTimeCode = 100"
    start = stage(slide, meta=meta)
    assert [
        each.bounds[0, 0] for each in (start, start.at(1), stage(slide, meta=meta, time=1))
    ] == pytest.approx([1, 6, 5])
    start = stage(slide, meta=meta)
    assert start.animations[0].duration == 2 and start.objects[0].motion.key_times() == pytest.approx(
        [-0.2, 1.8]
    )


def test_a_whole_turn_between_two_samples_is_followed(stage):
    scene = stage(square("a", keyed("rotateZ", "{0: 0, 24: 360}", "double")))
    assert np.allclose(corners(*scene.at(0.25).objects)[0, 1], (0, 1, 0))
    assert np.allclose(swept(scene, 1).sweeps[0].bounds[:, :2], np.sqrt(2) * np.array([[-1], [1]]), atol=1e-3)


@pytest.mark.parametrize(
    "lines",
    [
        "point3f[] points.timeSamples = {0: [(0,0,0), (1,0,0), (1,1,0), (0,1,0)],"
        "24: [(0,0,0), (1,0,0), (1,3,0), (0,1,0)]}",
        "point3f[] points.timeSamples = {0: [(0,0,0), (1,0,0), (1,1,0), (0,1,0)]}\n"
        "vector3f[] velocities.timeSamples = {0: [(0,0,0), (0,0,0), (0,2,0), (0,0,0)]}",
    ],
)
@pytest.mark.parametrize("scheme", [FLAT, ""])
def test_points_move_by_their_samples_or_their_velocities(stage, lines, scheme):
    mesh = prim("Mesh", "a", scheme, SQUARE.partition("point3f")[0], lines)
    assert stage(mesh, time=0.5).bounds[1, 1] == stage(mesh).at(0.5).bounds[1, 1] == pytest.approx(2)


def test_a_mesh_whose_faces_change_loads_at_each_time_and_is_not_guessed_between(stage):
    mesh = prim(
        "Mesh",
        "fluid",
        FLAT,
        "int[] faceVertexCounts.timeSamples = {0: [3], 24: [4]}",
        "int[] faceVertexIndices.timeSamples = {0: [0, 1, 2], 24: [0, 1, 2, 3]}",
        "point3f[] points.timeSamples = {0: [(0,0,0), (1,0,0), (1,1,0)], 24: [(0,0,0), (1,0,0), (1,1,0), (0,1,0)]}",
    )
    assert [len(corners(*stage(mesh, time=time).objects)) for time in (0, 1)] == [1, 2]
    with pytest.raises(pt.InputError, match="/fluid: its parts change with time"):
        stage(mesh).at(1)


def test_blend_shapes_and_joints_move_points_and_normals(stage):
    meta = 'prepend apiSchemas = ["SkelBindingAPI"]'
    shape = prim(
        "BlendShape", "wide", "uniform vector3f[] offsets = [(2, 0, 0)]\nuniform int[] pointIndices = [2]"
    )
    parts = prim("Skeleton", "bones", SKELETON, moved(10), meta=meta), prim("SkelAnimation", "bend", BEND)
    root = prim("SkelRoot", "root", *parts, square("skin", SKIN, shape, moved(-50), meta=meta))
    for scene in stage(root, time=1), stage(root).at(1):
        (item,) = scene.objects
        assert np.allclose(corners(item)[0], [(10, 0, 0), (11, 0, 0), (12, 0, 1)], atol=1e-6)
        assert np.allclose(
            item.mesh.normals[item.mesh.triangles[0]], [(0, 0, 1), (0, 0, 1), (0, -1, 0)], atol=1e-6
        )


def test_a_scene_is_posed_after_its_stage_was_closed_but_not_after_its_file_changed(stage, tmp_path):
    scene = stage(square("a", keyed("translate", "{0: (0, 0, 0), 24: (4, 0, 0)}")))
    isolation._stop()
    assert scene.at(0.5).bounds[0, 0] == pytest.approx(2)
    expected = swept(scene, 0.5).hash
    copy = pickle.loads(pickle.dumps(scene))
    isolation._stop()
    (tmp_path / "stage.usda").unlink()
    assert swept(copy, 0.5).hash == expected
    with pytest.raises(pt.InputError, match="has changed since it was loaded"):
        copy.at(0.9)


@pytest.mark.parametrize("projection", ["perspective", "orthographic"])
def test_a_camera_projects_as_usds_does(stage, tmp_path, projection):
    from pxr import Gf, Usd, UsdGeom

    lens = f"""token projection = "{projection}"
    float focalLength = 35
    float horizontalAperture = 40
    float verticalAperture = 20
    float horizontalApertureOffset = 5
    float verticalApertureOffset = 3
    float2 clippingRange = (2, 50)
    double3 xformOp:translate = (1, -9, 2)
    float3 xformOp:rotateXYZ = (80, 5, 10)
    uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateXYZ"]"""
    (camera,) = stage(prim("Camera", "eye", lens), meta='metersPerUnit = 0.5\nupAxis = "Z"').cameras
    opened = Usd.Stage.Open(str(tmp_path / "stage.usda"))
    frustum = UsdGeom.Camera(opened.GetPrimAtPath("/eye")).GetCamera(0).frustum
    matrix = frustum.ComputeViewMatrix() * frustum.ComputeProjectionMatrix()
    for x, y, z in (0, 0, 0), (1, 2, 1), (-1, 1, 0.5):
        right, up, _ = matrix.Transform(Gf.Vec3d(x, y, z))
        expected = (right + 1) * 100 - 0.5, (1 - up) * 50 - 0.5
        assert np.allclose(camera.project(np.array((x, z, -y)) / 2, (200, 100)), expected, atol=1e-3)
    assert (camera.near, camera.far, camera.aspect) == (1, 25, 2)


def test_render_settings_choose_the_camera_and_the_size(stage):
    lens = "float focalLength = 0.5\nfloat horizontalAperture = 0.5\nfloat fStop = 2\nfloat focusDistance = 3"
    settings = prim("RenderSettings", "settings", "rel camera = </b>\nuniform int2 resolution = (100, 200)")
    prims = prim("Camera", "a"), prim("Camera", "b", lens, "float verticalAperture = 0.25"), settings
    scene = stage(*prims, meta='metersPerUnit = 1\nrenderSettingsPrimPath = "/settings"')
    camera = scene.cameras[0]
    assert (camera.name, scene.settings.size) == ("/b", (100, 200))
    assert (camera.fov, camera.lens_radius, camera.focus_distance) == pytest.approx((90, 0.05 / 4, 3))
