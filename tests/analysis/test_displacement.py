import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.displacement import displaced
from pathtracer.analysis.sweep import swept
from tests.support.scenes import BOX, QUAD, place, probe


@pytest.mark.parametrize("wrap", ["repeat", "clamp", "mirror"])
@pytest.mark.parametrize("make", [pt.render, pt.rasterize])
def test_the_surface_moves_by_the_height_that_the_kernels_read(device, make, wrap):
    """The same texture gives the colour. Every pixel's centre is a vertex, and the object is mirrored and stretched."""
    texture = pt.Texture(
        np.random.default_rng(0).random((3, 4)), wrap=wrap, uv_transform=((2, 0.3, -0.5), (0, 1.7, -0.2))
    )
    item = place(QUAD, pt.Lambert(texture, bump_map=texture, bump_scale=0.1), scale=(-1, 1, 7))
    options = {"camera": probe(height=1), "size": (8, 8), "aovs": ["depth", "albedo"], "displace": 16}
    layers = make(pt.Scene([item], environment=1), **options).aovs
    assert 1 - layers["depth"] == pytest.approx(0.1 * layers["albedo"][..., 0], abs=2e-6)


def test_a_closed_mesh_stays_closed_across_creases_and_seams():
    paint = pt.Lambert(bump_map=pt.Texture(np.random.default_rng(0).random((5, 5))), bump_scale=0.05)
    mesh = displaced(pt.Scene([pt.Object(BOX, paint)]), 7)[0].objects[0].mesh
    corners = np.unique(mesh.positions, axis=0, return_inverse=True)[1].ravel()[mesh.triangles]
    edges = {
        (a, b) for triangle in corners.tolist() for a, b in zip(triangle, np.roll(triangle, 1), strict=True)
    }
    assert (len(edges), edges) == (3 * 12 * 49, {(b, a) for a, b in edges})


@pytest.mark.parametrize(
    ("mesh", "parts"),
    [(QUAD, 3), (pt.Mesh(np.eye(3), [(1, 2, 0)], uvs=np.eye(3)[:, :2]), 1)],
    ids=["more vertices", "as many vertices in another order"],
)
def test_a_mesh_that_deforms_is_at_each_time_what_its_displaced_still_is(mesh, parts):
    paint = pt.Lambert(bump_map=pt.Texture(np.random.default_rng(0).random((5, 5))), bump_scale=0.05)
    motion = pt.Motion(times=[0, 1], meshes=[mesh, mesh.replace(positions=mesh.positions * (2, 1, 1))])
    scene = pt.Scene([pt.Object(mesh, paint, motion=motion.replace(velocity=(0, 1, 0)))])
    moving, still = displaced(scene, parts)[0], displaced(scene.at(0.75), parts)[0].objects[0]
    posed, sweep = moving.at(0.25).at(0.5).objects[0], swept(moving, 0.75).sweeps[0]
    for shape, transform in (posed.mesh, posed.transform), (sweep.meshes[-1], sweep.transforms[-1]):
        assert shape.positions == pytest.approx(still.mesh.positions, abs=1e-6)
        assert shape.normals == pytest.approx(still.mesh.normals, abs=1e-5)
        assert transform == pytest.approx(still.transform)


def test_too_much_is_refused_and_nothing_is_reported(device):
    with pytest.raises(pt.InputError, match="the limit is"):
        pt.render("cobbles", displace=10**6)
    with pytest.warns(pt.PathtracerWarning, match="nothing is displaced"):
        pt.Renderer("cornell-box", displace=2).close()
