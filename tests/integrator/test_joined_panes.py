"""Several slabs of glass in one mesh are panes, as they would be apart."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.analysis.panes import NO_PANE, SOLID, pane_kinds
from pathtracer.packed.pack import pack_surfaces
from pathtracer.raster.shadows.panes import pane_records
from pathtracer.scene.transform import transform_points
from tests.support.scenes import BOX, assert_mean, place, small
from tests.support.text_cases import in_both_encodings, text_case

pytestmark = pytest.mark.photons


def joined(*objects):
    corners = np.concatenate(
        [transform_points(o.transform, o.mesh.positions)[o.mesh.triangles] for o in objects]
    )
    return pt.Mesh(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))


def slab(thickness=0.125, **steps):
    return place(BOX, None, scale=(2, 2, thickness), **steps)


@in_both_encodings
def test_the_sun_comes_through_joined_windows(device, tmp_path, from_windows):
    path = text_case("windows-in-one-mesh/joined.toml", tmp_path, from_windows)
    image = small(path, 256, (16, 16), integrator="path")
    assert_mean(image, 0.945, rounding=2e-3)
    assert image.metadata["warnings"] == []


@pytest.mark.parametrize(
    ("objects", "kind"),
    [
        ([slab(translate=(5 * n, 0, 0), rotate=(17 * n, 40 * n, 0)) for n in range(9)], SOLID),
        ([slab(), place(BOX, None, scale=(0.125, 2, 2), translate=(1.0625, 0, 1.0625))], SOLID),
        ([slab(), place(pt.shapes.sphere(16), None, scale=3, translate=(9, 0, 0))], SOLID),
        ([place(BOX, None), place(BOX, None, rotate=(20, 30, 0), translate=(3, 0, 0))], NO_PANE),
    ],
    ids=["turned every way", "sharing an edge", "beside a ball", "cubes"],
)
def test_a_mesh_is_a_pane_if_a_piece_is(objects, kind):
    assert pane_kinds([joined(*objects)], [pt.Glass()], np.eye(3)[None]) == [kind]


def test_the_rasterizer_gives_each_slab_its_own_thickness():
    mesh = joined(slab(0.1), slab(0.2, rotate=(0, 90, 0), translate=(5, 0, 7)))
    records, _ = pane_records(pack_surfaces(pt.Scene([pt.Object(mesh, pt.Glass(absorption=1))])))
    assert records["depth"][:, 0] == pytest.approx(np.repeat([0.1, 0.2], 12))
