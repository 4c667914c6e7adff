import numpy as np
import pytest

from pathtracer.analysis.tangents import with_tangents
from pathtracer.formats.load import load
from pathtracer.scene.mesh import Mesh
from pathtracer.shapes import box, quad, sphere


@pytest.mark.parametrize(("flip_u", "flip_v"), [(1, 1), (-1, 1), (1, -1), (-1, -1)])
def test_the_tangent_follows_u_and_the_bitangent_points_up_the_image(flip_u, flip_v):
    tangents = with_tangents(quad().replace(uvs=quad().uvs * (flip_u, flip_v))).tangents
    np.testing.assert_allclose(tangents[:, :3], [(flip_u, 0, 0)] * 4, atol=1e-7)
    bitangents = np.cross((0, 0, 1), tangents[:, :3]) * tangents[:, 3:]
    np.testing.assert_allclose(bitangents, [(0, flip_v, 0)] * 4, atol=1e-7)


def test_a_sphere_has_tangents_along_its_parallels():
    mesh = with_tangents(sphere(64))
    away_from_poles = np.abs(mesh.positions[:, 1]) < 0.9
    east = np.cross((0, 1, 0), mesh.positions[away_from_poles])
    east /= np.linalg.norm(east, axis=1, keepdims=True)
    assert (mesh.tangents[away_from_poles, :3] * east).sum(axis=1).min() > 0.998
    assert (mesh.tangents[:, 3] == 1).all()


def test_a_mirror_seam_is_split_and_the_triangles_keep_their_order():
    positions = [(0, 0, 0), (0, 1, 0), (1, 0, 0), (-1, 0, 0)]
    uvs, colors = [(0, 1), (0, 0), (1, 1), (1, 1)], np.arange(12).reshape(4, 3)
    given = Mesh(positions, [(0, 2, 1), (0, 1, 3)], uvs=uvs, normals=[(0, 0, 1)] * 4, colors=colors)
    mesh = with_tangents(given)
    assert mesh.tangents[mesh.triangles].tolist() == [[[1, 0, 0, 1]] * 3, [[-1, 0, 0, -1]] * 3]
    for name in ("positions", "uvs", "colors"):
        np.testing.assert_array_equal(
            getattr(mesh, name)[mesh.triangles], getattr(given, name)[given.triangles]
        )


def test_equal_vertices_are_welded_and_weighted_by_angle():
    positions = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 0), (0, -9, 0), (9, -9, 0)]
    uvs = [(0, 0), (1, 0), (0, -1), (0, 0), (1, 0), (1, -1)]  # u runs along +X over 90 degrees, -Y over 45
    mesh = with_tangents(Mesh(positions, [(0, 1, 2), (3, 4, 5)], uvs=uvs, normals=[(0, 0, 1)] * 6))
    np.testing.assert_allclose(
        mesh.tangents[mesh.triangles[:, 0], :3], [np.array([2, -1, 0]) / 5**0.5] * 2, 1e-6
    )


def test_flat_faces_keep_their_own_tangents():
    mesh = with_tangents(box())
    corners = mesh.positions[mesh.triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    assert mesh.normals is None
    np.testing.assert_allclose(
        (mesh.tangents[mesh.triangles, :3] * normals[:, None]).sum(axis=2), 0, atol=1e-6
    )


def test_degenerate_uvs_give_unit_tangents_across_the_normal():
    mesh = with_tangents(sphere(8).replace(uvs=np.zeros_like(sphere(8).uvs)))
    np.testing.assert_allclose(np.linalg.norm(mesh.tangents[:, :3], axis=1), 1, rtol=1e-6)
    np.testing.assert_allclose((mesh.tangents[:, :3] * mesh.normals).sum(axis=1), 0, atol=1e-6)


@pytest.mark.filterwarnings("ignore::pathtracer.errors.PathtracerWarning")
@pytest.mark.parametrize("name", ["AnisotropyStrengthTest", "LightsPunctualLamp"])
def test_generated_tangents_match_those_that_models_ship(corpus, name):
    meshes = [placed.mesh for placed in load(corpus / "gltf" / name / "glTF" / f"{name}.gltf").objects]
    shipped = max(
        (mesh for mesh in meshes if mesh.tangents is not None), key=lambda mesh: len(mesh.triangles)
    )
    ours = with_tangents(shipped.replace(tangents=None))
    products = ours.tangents[ours.triangles] * shipped.tangents[shipped.triangles]
    assert (products[..., 3] == 1).all()
    cosines = products[..., :3].sum(axis=2)
    assert (cosines > np.cos(np.radians(1))).mean() > 0.99
    assert cosines.min() > 0.1
    assert cosines.mean() > 0.999
