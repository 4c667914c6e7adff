"""Instanceable prims and point instancers."""

import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import pathtracer as pt
from tests.support.usd_stage import corners, keyed, material, moved, prim, square

pytestmark = pytest.mark.quick
UNIT_SQUARE = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])[[[0, 1, 2], [0, 2, 3]]]


def instancer(name, prototypes, indices, positions, *body):
    lines = f"rel prototypes = [{prototypes}]\nint[] protoIndices = {indices}\npoint3f[] positions{positions}"
    return prim("PointInstancer", name, lines, *body)


def test_instances_share_a_mesh_and_keep_their_own_looks(stage):
    source = prim("Xform", "source", square("a", moved(0, 5))).replace("def", "class", 1)
    meta = 'instanceable = true\nreferences = </source>\nprepend apiSchemas = ["MaterialBindingAPI"]'
    red = prim("", "red", moved(1), "rel material:binding = </paint>", meta=meta)
    green = prim("", "green", moved(2), "color3f[] primvars:displayColor = [(0, 1, 0)]", meta=meta)
    first, second = stage(source, material("paint", (1, 0, 0)), red, green).objects
    assert first.mesh is second.mesh and (first.name, second.name) == ("/red/a", "/green/a")
    assert (first.material.base_color, second.material.base_color) == ((1, 0, 0), (0, 1, 0))
    assert np.allclose(corners(second), UNIT_SQUARE + np.array((2, 5, 0)))


def test_a_point_instancer_scales_turns_moves_and_masks(stage):
    lines = """quath[] orientations = [(1, 0, 0, 0), (0.5, 0.5, 0.5, 0.5), (1, 0, 0, 0), (1, 0, 0, 0)]
    float3[] scales = [(1, 1, 1), (2, 3, 4), (1, 1, 1), (1, 1, 1)]
    int64[] ids = [10, 11, 12, 13]
    int64[] invisibleIds = [12]"""
    kept = prim(
        "Xform", "kept", moved(100), prim("Xform", "a", moved(1), square("part", moved(0, 1))), square("b")
    )
    places = " = [(0, 0, 0), (0, 0, 5), (0, 0, 6), (0, 0, 7)]"
    body = lines, moved(0, 0, 10), kept.replace("def", "over", 1)
    a, b = stage(instancer("field", "<kept/a>, <kept/b>", [0, 0, 0, 1], places, *body)).objects
    local = UNIT_SQUARE + np.array((1, 1, 0))
    turned = (local * (2, 3, 4)) @ Rotation.from_quat([0.5] * 4).as_matrix().T
    assert np.allclose(
        corners(a), np.concatenate([local, turned + np.array((0, 0, 5))]) + np.array((0, 0, 10))
    )
    assert np.allclose(corners(b), UNIT_SQUARE + np.array((0, 0, 17)))


def test_nested_instancers_multiply_into_one_object(stage):
    row = instancer(
        "row", "<leaf>", [0] * 3, f" = {[(x, 0, 0) for x in (0, 2, 4)]}", moved(0, 0, 1), square("leaf")
    )
    (item,) = stage(instancer("rows", "<row>", [0] * 2, " = [(0, 0, 0), (0, 3, 0)]", row)).objects
    assert np.allclose(corners(item)[::2, 0], [(x, y, 1) for y in (0, 3) for x in (0, 2, 4)])


def test_instances_that_move_are_followed(stage):
    places = ".timeSamples = {0: [(0, 0, 0), (5, 0, 0)], 24: [(0, 2, 0), (5, 4, 0)]}"
    scene = stage(instancer("swarm", "<leaf>", [0, 0], places, square("leaf")))
    assert np.allclose(corners(*scene.at(0.5).objects)[::2, 0], [(0, 1, 0), (5, 2, 0)])


@pytest.mark.parametrize(
    ("prototypes", "indices", "message"),
    [("<leaf>", [0, 1], "past the end"), ("<leaf>", [0], "not as many"), ("</field>", [0, 0], "cycle")],
)
def test_a_broken_instancer_is_refused(stage, prototypes, indices, message):
    with pytest.raises(pt.InputError, match=f"/field: .*{message}"):
        stage(instancer("field", prototypes, indices, " = [(0, 0, 0), (1, 0, 0)]", square("leaf")))


def test_too_many_instances_are_refused(stage):
    nested = square("n0")
    for level in range(3):
        nested = instancer(f"n{level + 1}", f"<n{level}>", [0] * 400, f" = {[(0, 0, 0)] * 400}", nested)
    with pytest.raises(pt.InputError, match="64,000,000 instances; the limit"):
        stage(nested)


def test_a_crowd_of_instanceable_prims_is_an_array_for_each_look(stage):
    inner = prim("Xform", "inner", square("a", moved(0, 5))).replace("def", "class", 1)
    nested = prim("", "b", moved(0, 0, 1), meta="instanceable = true\nreferences = </inner>")
    source = prim("Xform", "source", nested).replace("def", "class", 1)
    colors = [f"color3f[] primvars:displayColor = [({red}, 0, 0)]" for red in (0, 1)]
    crowd = [
        prim("", f"p{x}", moved(x), colors[x % 2], meta="instanceable = true\nreferences = </source>")
        for x in range(600)
    ]
    scene = stage(inner, source, *crowd)
    assert len(scene.objects) == 2 * 257 and len({id(item.mesh) for item in scene.objects}) == 1
    for red in 0, 1:
        places = corners(*(item for item in scene.objects if item.material.base_color[0] == red))[::2, 0]
        assert np.allclose(places, [(x, 5, 1) for x in range(red, 600, 2)])


def test_instances_that_multiply_past_the_limit_are_refused(stage):
    levels = [prim("Xform", "n0", square())]
    for level in range(9):
        copies = (
            prim("", f"c{index}", meta=f"instanceable = true\nreferences = </n{level}>")
            for index in range(10)
        )
        levels.append(prim("Xform", f"n{level + 1}", *copies))
    with pytest.raises(pt.InputError, match="more than 10,000,000 prims"):
        stage(*levels)


def test_the_type_of_ids_matters_only_where_some_are_hidden(stage):
    given = "crowd", "<square>", [0, 0], " = [(0, 0, 0), (2, 0, 0)]", square(), "int[] ids = [7, 8]"
    assert len(stage(instancer(*given)).objects[0].instances) == 2
    with pytest.raises(pt.InputError, match="ids: should have the type int64"):
        stage(instancer(*given, "int64[] invisibleIds = [7]"))


def test_a_camera_in_a_prototype_is_named(stage):
    with pytest.raises(pt.InputError, match=r"camera in a point instancer.*/field/leaf/eye"):
        stage(instancer("field", "<leaf>", [0], " = [(0, 0, 0)]", square("leaf", prim("Camera", "eye"))))


def test_an_instancer_that_moves_as_a_whole_keeps_no_copies_for_each_pose(stage):
    places, motion = (
        f" = {[(x, 0, 0) for x in range(500)]}",
        keyed("translate", "{0: (0, 0, 0), 24: (0, 4, 0)}"),
    )
    inner = instancer("row", "<leaf>", [0] * 500, places, square("leaf"), moved(0, 0, 3))
    scene = stage(instancer("field", "<row>", [0], " = [(0, 0, 1)]", inner, motion))
    size = len(pickle.dumps(scene))
    for time in 0.25, 0.5:
        assert np.allclose(corners(*scene.at(time).objects)[-2, 0], (499, 4 * time, 4))
    assert len(pickle.dumps(scene)) - size < scene.objects[0].instances.nbytes / 2


def color_at_each_place(scene):
    return {
        tuple(place.round(3).tolist()): item.material.base_color
        for item in scene.objects
        for place in corners(item)[::2, 0]
    }


@pytest.mark.parametrize("moves", [False, True])
def test_each_instance_has_its_own_primvars_unless_its_prototype_sets_them(stage, moves):
    red, green, blue = (1, 0, 0), (0, 1, 0), (0, 0, 1)
    lines = f"""color3f[] primvars:displayColor = {[red, green]} (interpolation = "vertex")
    int[] primvars:displayColor:indices = [0, 1, 1, 1, 0, 0]
    float[] primvars:unused = [1, 2, 3, 4, 5, 6] (interpolation = "vertex")
    int64[] invisibleIds = [1]"""
    start, end = ([(x, y, 0) for x in range(6)] for y in (-1, 1))
    places = f".timeSamples = {{0: {start}, 24: {end}}}" if moves else f" = {[(x, 0, 0) for x in range(6)]}"
    own = square("b", f"color3f[] primvars:displayColor = {[blue]}")
    scene = stage(instancer("field", "<a>, <b>", [0, 0, 1, 0, 0, 0], places, lines, square("a"), own))
    expected = {0: red, 2: blue, 3: green, 4: red, 5: red}
    assert color_at_each_place(scene.at(0.5)) == {(x, 0, 0): color for x, color in expected.items()}
    assert len(scene.objects) == (5 if moves else 3)


@pytest.mark.parametrize("owner", ["inner", "outer", "both"])
def test_the_primvars_of_nested_instancers_reach_each_copy(stage, owner):
    def greys(count):
        return f'color3f[] primvars:displayColor = {[(x / 4,) * 3 for x in range(count)]} (interpolation = "varying")'

    row, column = " = [(0, 0, 0), (1, 0, 0), (2, 0, 0)]", " = [(0, 0, 0), (0, 1, 0)]"
    inner = instancer("row", "<leaf>", [0] * 3, row, square("leaf"), greys(3) * (owner != "outer"))
    scene = stage(instancer("field", "<row>", [0] * 2, column, inner, greys(2) * (owner != "inner")))
    assert color_at_each_place(scene) == {
        (x, y, 0): ((y if owner == "outer" else x) / 4,) * 3 for x in range(3) for y in range(2)
    }


@pytest.mark.parametrize(
    ("count", "message"), [(3, "one value for each instance"), (2**14 + 1, "over 16,384 looks")]
)
def test_instances_primvars_that_cannot_be_used_are_named(stage, count, message):
    reds = [(x / 2**15, 0, 0) for x in range(2**14 + 1)]
    colors = f'color3f[] primvars:displayColor = {reds} (interpolation = "vertex")'
    with pytest.raises(pt.InputError, match=message):
        stage(instancer("field", "<leaf>", [0] * count, f" = {[(0, 0, 0)] * count}", colors, square("leaf")))


def test_an_instancer_is_not_read_while_it_is_hidden(stage):
    blinks = 'token visibility.timeSamples = {0: "invisible", 24: "inherited"}'
    indices = "int[] protoIndices.timeSamples = {0: [0, 0], 24: [0]}"
    parts = (
        instancer("field", "<leaf>", [], " = [(0, 0, 0)]", blinks, indices, square("leaf")),
        square("floor"),
    )
    assert [len(stage(*parts, time=time).objects) for time in (0, 1)] == [1, 2]


def test_an_instancer_without_prototypes_is_named(stage):
    with pytest.warns(pt.PathtracerWarning, match=r"has no prototypes.*/field"):
        stage(prim("PointInstancer", "field", "int[] protoIndices = [0]"), square(), strict=False)
