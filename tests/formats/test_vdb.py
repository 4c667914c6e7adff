"""Files that OpenVDB itself wrote, with the same grids and three kinds of compression.

RAMP begins at the voxel (-3, 2, 6), and voxels are 0.5 wide unless a test says otherwise.
"""

import re
import warnings
from contextlib import suppress

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.volumes import volume_warnings, volumes_of
from tests.support.exported import damaged_copies, unpacked

RAMP = np.fromfunction(lambda z, y, x: (1 + x + 16 * y + 128 * z) / 8, (5, 7, 11))
DENSITY = np.zeros((16, 9, 27))  # It begins at the voxel (-3, 0, 0).
DENSITY[6:11, 2:, :11] = RAMP
DENSITY[:, :8, 11:] = 3  # These are four tiles.
DENSITY[7, 3, 3] = 77  # This voxel is not active.
FLAME = np.zeros((5, 7, 13))  # It is stored as half floats, and begins at the voxel (-5, 2, 6).
FLAME[:, :, 2:], FLAME[:2, :2, :2] = RAMP, 9


@pytest.fixture
def path(tmp_path):
    return unpacked("blosc.vdb", tmp_path)


def corners(medium):
    return (volumes_of(pt.Scene(medium=medium))[0].box @ [(0, 1), (0, 1), (0, 1), (1, 1)])[:3].T


@pytest.mark.parametrize("name", ["blosc.vdb", "zip.vdb", "raw.vdb"])
def test_tiles_half_floats_vectors_and_instances(tmp_path, name):
    path = unpacked(name, tmp_path)
    expected = {"": DENSITY, "#turned": DENSITY, "#flame": FLAME, "#color": RAMP[..., None] * (1, 2, 4)}
    for grid, values in expected.items():
        assert np.array_equal(pt.Medium(density=f"{path}{grid}").density.squeeze(), values)


def test_the_file_places_the_grid_unless_bounds_are_given(path):
    box, lift = np.array([(-3.5, -0.5, -0.5), (23.5, 8.5, 15.5)]), np.eye(4) + 10 * np.eye(4, k=3)
    assert corners(pt.Medium(density=path)) == pytest.approx(box / 2)
    assert corners(pt.Medium(density=path, transform=lift)) == pytest.approx(box / 2 + (10, 0, 0))
    assert pt.Medium(density=path, vertex_centered=True).bounds == ((-1.5, 0, 0), (11.5, 4, 7.5))
    turned = box @ [(0, 0.5, 0), (-0.25, 0, 0), (0, 0, 1)] + (11, 2, 3)
    assert corners(pt.Medium(density=f"{path}#turned", transform=lift)) == pytest.approx(turned)
    assert corners(pt.Medium(density=f"{path}#turned", bounds=box)) == pytest.approx(box)


def test_a_scene_file_names_grids_and_emission_is_moved_to_the_densitys_voxels(path):
    (scene_file := path.with_name("a.toml")).write_text(
        "[[cameras]]\nposition = [0, 0, 9]\n"
        '[medium]\nemission = 1\ndensity = "BLOSC.vdb"\nemission_scale = "blosc.vdb#flame"'
    )
    scene, expected = pt.load(scene_file, strict=True), np.zeros_like(DENSITY)
    expected[6:11, 2:, :11] = RAMP
    assert np.array_equal(scene.medium.emission_scale[..., 0], expected)
    assert scene.medium.bounds == pt.Medium(density=path).bounds
    assert path in scene.files
    assert path in pt.Scene(medium=pt.Medium(density=path)).with_origins().files


def test_a_scene_file_may_not_name_a_grid_outside_its_folder(path):
    (folder := path.with_name("scene")).mkdir()
    (folder / "a.toml").write_text(
        'objects = [{ shape = "box", medium = { density = "../blosc.vdb#flame" } }]'
    )
    with pytest.raises(pt.InputError, match="--allow"):
        pt.load(folder / "a.toml")


def test_a_mesh_that_cuts_off_the_grid_is_named(path):
    box = pt.Object(pt.shapes.box(), medium=pt.Medium(density=path), name="cloud")
    assert "reaches beyond its object's mesh" in next(volume_warnings(pt.Scene([box])))
    fitted = box.replace(medium=pt.Medium(density=path, bounds=box.mesh.bounds))
    assert not list(volume_warnings(pt.Scene([fitted])))


def test_a_level_set_is_filled(path):
    """It is a ball of radius 1, with voxels of 1/8."""
    with pytest.warns(pt.PathtracerWarning, match="level set"):
        assert pt.Medium(density=f"{path}#ball").density.sum() / 8**3 == pytest.approx(
            4 / 3 * np.pi, rel=0.01
        )


def test_odd_values_are_named(path):
    with (
        pytest.warns(pt.PathtracerWarning, match="background"),
        pytest.warns(pt.PathtracerWarning, match="down to -2"),
    ):
        assert pt.Medium(density=f"{path}#odd").density.ravel().tolist() == [0, 0.25, 5]
    with pytest.warns(pt.PathtracerWarning, match="no active voxels"):
        assert not pt.Medium(density=f"{path}#empty").density.any()


@pytest.mark.parametrize(
    ("field", "grid", "message"),
    [
        ("density", "#vast", "(4096, 4096, 4096, 1), and the limit is"),
        ("density", "#flames", "flame"),
        ("density", "#mask", "Tree_bool"),
        ("density", "#frustum", "NonlinearFrustumMap"),
        ("emission_scale", "", "choose one"),
    ],
)
def test_what_is_refused(path, field, grid, message):
    with pytest.raises(pt.InputError, match=f"{field}: blosc.vdb: .*{re.escape(message)}"):
        pt.Medium(**{field: f"{path}{grid}"})


@pytest.mark.parametrize("name", ["blosc.vdb", "zip.vdb"])
def test_damage_is_never_an_internal_error(tmp_path, capfd, name):
    path = unpacked(name, tmp_path)
    for copy in damaged_copies(path.read_bytes(), 60):
        path.write_bytes(copy)
        for grid in ("#turned", "#flame"):
            with suppress(pt.InputError), warnings.catch_warnings(action="ignore"):
                pt.Medium(density=f"{path}{grid}")
    assert capfd.readouterr() == ("", "")
