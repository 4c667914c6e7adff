"""Meshes, primvars, subsets, implicit shapes, subdivision, points and curves."""

import numpy as np
import pytest

import pathtracer as pt
from tests.support.usd_stage import (
    CAGE,
    FLAT,
    SQUARE,
    STRIP,
    area,
    area_vectors,
    corners,
    material,
    prim,
    square,
    volume,
)

pytestmark = pytest.mark.quick
BINDS = 'prepend apiSchemas = ["MaterialBindingAPI"]'


@pytest.mark.parametrize(
    ("meta", "top"),
    [
        ("", (0.01, 0.01, 0)),
        ('upAxis = "Z"\nmetersPerUnit = 2', (2, 0, -2)),
        ('upAxis = "X"\nmetersPerUnit = 1', (-1, 1, 0)),
    ],
)
def test_the_up_axis_and_the_units_become_ours(stage, meta, top):
    assert np.allclose(corners(*stage(square(), meta=meta).objects)[0, 2], top)


@pytest.mark.parametrize(
    ("interpolation", "reds", "indices", "expected"),
    [
        ("uniform", [1, 2], None, [1, 1, 1, 1, 2, 2, 2, 2]),
        ("uniform", [1, 2], [1, 0], [2, 2, 2, 2, 1, 1, 1, 1]),
        ("vertex", [1, 2, 3, 4, 5, 6], None, [1, 2, 5, 4, 2, 3, 6, 5]),
        ("varying", [1, 2], [0, 0, 0, 1, 1, 1], [1, 1, 2, 2, 1, 1, 2, 2]),
        ("faceVarying", [1, 2, 3, 4, 5, 6, 7, 3], None, [1, 2, 3, 4, 5, 6, 7, 3]),
        ("faceVarying", [1, 2, 3], [0, 1, 2, 0, 2, 1, 0, 2], [1, 2, 3, 1, 3, 2, 1, 3]),
    ],
)
def test_each_interpolation_reaches_the_right_corners(stage, interpolation, reds, indices, expected):
    lines = []
    for kind, name, rest in (
        ("color3f", "displayColor", (0, 0)),
        ("texCoord2f", "st", (0.25,)),
        ("normal3f", "normals", (0, 1)),
    ):
        lines.append(
            f'{kind}[] primvars:{name} = {[(red / 8, *rest) for red in reds]} (interpolation = "{interpolation}")'
        )
        lines += [f"int[] primvars:{name}:indices = {indices}"] * bool(indices)
    (item,) = stage(prim("Mesh", "strip", FLAT, STRIP, *lines)).objects
    at_corners = np.divide(expected, 8)[[[0, 1, 2], [0, 2, 3], [4, 5, 6], [4, 6, 7]]]
    for rows in item.mesh.colors, item.mesh.uvs, item.mesh.normals:
        assert np.array_equal(rows[item.mesh.triangles, 0], at_corners)
    assert np.all(item.mesh.uvs[:, 1] == 0.75) and item.material.base_color == (1, 1, 1)


def test_a_constant_colour_is_inherited_and_converted(stage):
    color = 'color3f[] primvars:displayColor = [(0.5, 0.5, 0.5)] (colorSpace = "srgb_rec709_scene")'
    own = "color3f[] primvars:displayColor = [(0, 1, 0)]\nfloat[] primvars:displayOpacity = [0.25]"
    first, second = stage(prim("Xform", "group", color, square("a"), square("b", own))).objects
    assert np.allclose(first.material.base_color, ((0.5 + 0.055) / 1.055) ** 2.4, atol=1e-4)
    assert (second.material.base_color, second.material.opacity) == ((0, 1, 0), 0.25)


def test_a_primvar_that_does_not_fit_is_named(stage):
    with pytest.raises(pt.InputError, match=r"primvar 'displayColor' has .* too few values.*/square"):
        stage(
            square(
                "square", 'color3f[] primvars:displayColor = [(1,0,0), (0,1,0)] (interpolation = "vertex")'
            )
        )


@pytest.mark.parametrize("scheme", ["none", "catmullClark"])
def test_subsets_holes_and_orientation(stage, scheme):
    subset = 'uniform token familyName = "materialBind"\nint[] indices = [1]\nrel material:binding = </red>'
    body = f'uniform token subdivisionScheme = "{scheme}"', STRIP, "rel material:binding = </blue>"
    body += (prim("GeomSubset", "right", subset, meta=BINDS),)
    looks = material("red", (1, 0, 0)), material("blue", (0, 0, 1))
    left, right = stage(*looks, prim("Mesh", "strip", *body, meta=BINDS)).objects
    assert (left.material.base_color, right.material.base_color) == ((0, 0, 1), (1, 0, 0))
    assert np.allclose(pt.Scene([right]).bounds, [(1, 0, 0), (2, 1, 0)]) and (left.part, right.part) == (0, 1)
    more = 'int[] holeIndices = [0]\nuniform token orientation = "leftHanded"'
    (rest,) = stage(*looks, prim("Mesh", "strip", *body, more, meta=BINDS), subdivision=2).objects
    assert rest.material.base_color == (1, 0, 0) and np.allclose(area_vectors(rest).sum(axis=0), (0, 0, -1))
    assert rest.mesh.normals is None if scheme == "none" else np.allclose(rest.mesh.normals, (0, 0, -1))


@pytest.mark.parametrize(
    ("line", "culls", "both"), [("", False, False), ("= 0", True, False), ("= 1", False, True)]
)
def test_only_a_mesh_that_is_said_to_be_single_sided_hides_its_back(stage, line, culls, both):
    (item,) = stage(
        square("a", f"uniform bool doubleSided {line}", "color3f[] primvars:displayColor = [(1,1,1)]")
    ).objects
    assert (item.material.cull_backfaces, item.material.double_sided) == (culls, both)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[4]", "[5]", "faceVertexCounts add up to 5, but there are 4"),
        ("2, 3]", "2, 4]", "index out of range"),
        ("2, 3]", "2, -1]", "index out of range"),
        ("(1, 1, 0)", "(1, nan, 0)", "not finite"),
    ],
)
@pytest.mark.parametrize("scheme", [FLAT, ""])
def test_a_broken_mesh_is_refused_by_its_path(stage, old, new, message, scheme):
    with pytest.raises(pt.InputError, match=rf"stage\.usda: /broken: .*({message}|not all finite)"):
        stage(prim("Mesh", "broken", scheme, SQUARE.replace(old, new)))


@pytest.mark.parametrize("axis", "XYZ")
@pytest.mark.parametrize(
    ("kind", "sizes", "expected"),
    [
        ("Sphere", {"radius": 2}, 32 / 3 * np.pi),
        ("Cube", {"size": 3}, 27),
        ("Cylinder", {"radius": 2, "height": 3}, 12 * np.pi),
        ("Cone", {"radius": 2, "height": 3}, 4 * np.pi),
        ("Cylinder_1", {"radiusTop": 1, "radiusBottom": 2, "height": 3}, 7 * np.pi),
        ("Capsule", {"radius": 1, "height": 3}, (3 + 4 / 3) * np.pi),
        ("Capsule_1", {"radiusTop": 1, "radiusBottom": 1, "height": 0}, 4 / 3 * np.pi),
        ("Plane", {"width": 2, "length": 3}, 0),
    ],
)
def test_implicit_shapes_have_their_volumes_and_usds_extents(stage, tmp_path, kind, sizes, expected, axis):
    from pxr import Usd, UsdGeom

    lines = [f"double {name} = {value}" for name, value in sizes.items()]
    scene = stage(
        prim(kind, "shape", *lines, *[f'uniform token axis = "{axis}"'] * (kind not in ("Sphere", "Cube")))
    )
    assert volume(*scene.objects) == pytest.approx(expected, rel=2e-3, abs=1e-9)
    opened = Usd.Stage.Open(str(tmp_path / "stage.usda"))
    extent = UsdGeom.Boundable.ComputeExtentFromPlugins(UsdGeom.Boundable(opened.GetPrimAtPath("/shape")), 0)
    assert np.allclose(scene.bounds, extent, atol=1e-6)
    toward = np.eye(3)["XYZ".index(axis)]
    if kind == "Plane":
        assert np.allclose(area_vectors(*scene.objects).sum(axis=0), 6 * toward)
    if kind == "Cone":
        assert np.isclose(corners(*scene.objects), 1.5 * toward).all(axis=2).any()


def test_subdivision_follows_the_level_and_the_creases(stage):
    assert [len(stage(prim("Mesh", "a", CAGE), subdivision=n).objects[0].mesh.triangles) for n in (0, 2)] == [
        12,
        192,
    ]
    scene = stage(prim("Mesh", "a", CAGE))
    assert (
        np.isclose(scene.objects[0].mesh.positions, 0.5).all(axis=1).any()
    )  # A cube's corner has this limit.
    assert volume(*scene.objects) == pytest.approx(
        volume(*stage(prim("Mesh", "a", CAGE), subdivision=6).objects), rel=5e-3
    )
    creases = """int[] creaseIndices = [0, 1, 3, 2, 0, 4, 5, 7, 6, 4, 1, 5, 3, 7, 2, 6]
    int[] creaseLengths = [10, 2, 2, 2]
    float[] creaseSharpnesses = """
    for sharpnesses in [10] * 4, [10] * 12:
        assert volume(
            *stage(prim("Mesh", "a", CAGE, f"{creases}{sharpnesses}"), subdivision=2).objects
        ) == pytest.approx(8)


def test_points_are_spheres_of_their_widths(stage):
    scene = stage(prim("Points", "dust", "point3f[] points = [(0,0,0), (5,0,0)]", "float[] widths = [2, 4]"))
    assert np.allclose(scene.bounds, [(-1, -2, -2), (7, 2, 2)])
    assert volume(*scene.objects) == pytest.approx(12 * np.pi, rel=0.02)


@pytest.mark.parametrize(
    ("lines", "length"),
    [
        ('type = "linear"', 3),
        ('basis = "bezier"', 3),
        ('basis = "bspline"', 1),
        ('basis = "catmullRom"', 1),
        ('basis = "bspline"\nuniform token wrap = "pinned"', 3),
    ],
)
def test_curves_are_tubes_of_their_length(stage, lines, length):
    points = f"point3f[] points = {[(x, y, 0) for y in (0, 1) for x in range(4)]}\nint[] curveVertexCounts = [4, 4]"
    widths = 'float[] widths = [0.1, 0.3] (interpolation = "uniform")'
    scene = stage(prim("BasisCurves", "hair", points, widths, f"uniform token {lines}"))
    assert area(*scene.objects) == pytest.approx(0.4 * np.pi * length, rel=1e-4)


def test_a_prim_that_is_not_read_is_named(stage):
    with pytest.raises(pt.InputError, match=r"NurbsPatch are not read.*\(/patch\)"):
        stage(square(), prim("NurbsPatch", "patch"))


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("Camera", 'string focalLength = "long"'),
        ("Camera", "float3 clippingRange = (1, 2, 3)"),
        ("Camera", "real fStop = 1"),
        ("Mesh", "int[] doubleSided = [1, 0]"),
        ("Mesh", "asset holeIndices = @a@"),
        ("PointInstancer", "int protoIndices = 1"),
        ("PointInstancer", "quatf[] orientations = [(0, 1, 0, 0)]"),
    ],
)
def test_an_attribute_of_the_wrong_type_is_named(stage, kind, line):
    with pytest.raises(pt.InputError, match=f"/odd: {line.split()[1]}: should have the type"):
        stage(square(), prim(kind, "odd", line))


def test_a_type_that_does_no_harm_is_taken(stage):
    scene = stage(
        square("old", "vec3f[] extent = [(0, 0, 0), (1, 1, 0)]"), prim("Camera", "c", "double fStop = 2")
    )
    assert area(*scene.objects) == 1 and len(scene.cameras) == 1


def test_points_that_make_no_whole_segment_are_left_out(stage):
    points = f"point3f[] points = {[(x, 0, 0) for x in range(11)]}"
    lines = points, "int[] curveVertexCounts = [2, 5, 0, 4]", "float[] widths = [0.1]"
    stub = prim("BasisCurves", "stub", "point3f[] points = [(0, 0, 0)]", "int[] curveVertexCounts = [1]")
    with pytest.warns(pt.PathtracerWarning, match="no whole segment.*3 in all"):
        (hair,) = stage(prim("BasisCurves", "hair", *lines), stub, strict=False).objects
    assert area(hair) == pytest.approx(0.6 * np.pi, rel=1e-4)
    assert np.ptp(corners(hair)[..., 0]) == pytest.approx(8)


def test_a_type_of_a_studios_own_is_read_as_its_fallback(stage):
    meta = 'metersPerUnit = 1\nfallbackPrimTypes = {\ntoken[] Crate = ["Cube"]\n}'
    assert volume(*stage(prim("Crate", "a", "double size = 3"), meta=meta).objects) == pytest.approx(27)


def test_a_subsets_binding_that_leads_nowhere_is_named(stage):
    lines = (
        'uniform token familyName = "materialBind"',
        "int[] indices = [0]",
        "rel material:binding = </gone>",
    )
    with pytest.warns(pt.PathtracerWarning, match="binding names no material"):
        stage(square("a", prim("GeomSubset", "part", *lines, meta=BINDS)), strict=False)


@pytest.mark.parametrize(
    ("part", "named"),
    [
        (square("a", "texcoord2f[] primvars:st = [(0, 0)]"), "a.primvars:st"),
        (square("a", "colour3f[] primvars:displayColor = [(1, 0, 0)]"), "a.primvars:displayColor"),
        (square("a", 'string[] primvars:displayColor = ["red"]'), "displayColor: should have the type"),
        (square("a", "normal[] normals = [(0, 0, 1)]"), "a.normals"),
        (square("a", 'tokn visibility = "invisible"'), "a.visibility"),
        (square("a", 'tokn purpose = "guide"'), "a.purpose"),
        (prim("Sphere", "a", "duble radius = 2"), "radius: should have the type"),
        (prim("SphereLight", "a", "flaot inputs:intensity = 2"), "a.inputs:intensity"),
        (
            square("a", "rel material:binding = </m>", meta=BINDS)
            + material("m", (1, 0, 0)).replace("color3f", "rgb"),
            "surface.inputs:diffuseColor",
        ),
    ],
)
def test_a_misspelt_type_is_named(stage, part, named):
    with pytest.raises(pt.InputError, match=named):
        stage(part)


@pytest.mark.parametrize("high", [0, -1])
def test_a_mesh_with_an_empty_extent_is_shown_with_a_warning(stage, high):
    with pytest.warns(pt.PathtracerWarning, match="extent is empty"):
        scene = stage(square("a", f"float3[] extent = [(0, 0, 0), ({high}, 0, 0)]"), strict=False)
    assert area(*scene.objects) == pytest.approx(1)
