"""Sparse UDIM sets, against the one large image that their tiles stand for."""

import shutil
import tracemalloc

import numpy as np
import pytest
from PIL import Image

import pathtracer as pt
from pathtracer.analysis.digest import content_hash
from pathtracer.analysis.displacement import displaced
from pathtracer.compute.records import Heap
from pathtracer.migration.hashes import _ReleasedHasher
from pathtracer.packed.features import BsdfFeatures
from pathtracer.packed.pack_materials import MaterialPacker
from tests.support.scenes import QUAD, glow, place, probe, same, small

SIDES = {1001: 256, 1002: 64, 1012: 256, 1030: 128}  # in a grid of 10 by 3
TO_ATLAS = ((1 / 10, 0, 0), (0, 1 / 3, 2 / 3))


@pytest.fixture(scope="module")
def textures(tmp_path_factory):
    """The set, and the same as one image."""
    folder, whole = tmp_path_factory.mktemp("tiles"), Image.new("RGB", (2560, 768))
    for number, side in SIDES.items():
        noise = np.random.default_rng(number).integers(0, 256, (side, side, 3), np.uint8)
        (tile := Image.fromarray(noise)).save(folder / f"a.{number}.png")
        up, column = divmod(number - 1001, 10)
        whole.paste(tile.resize((256, 256), Image.Resampling.NEAREST), (256 * column, 256 * (2 - up)))
    sparse = pt.Texture(folder / "a.<UDIM>.png")
    assert sparse.image.size == 3 * (1 + sum(side**2 for side in SIDES.values()))
    return sparse, pt.Texture(np.asarray(whole), uv_transform=TO_ATLAS, wrap="clamp")


def sheet(material, **steps):
    """It shows the whole grid, and a margin around it."""
    mesh = QUAD.replace(uvs=QUAD.uvs * (10.5, 3.5) - (0.25, 2.25))
    return pt.Scene([place(mesh, material, **steps)], environment=0, cameras=[probe(height=1)])


def test_three_4k_tiles_cost_three_tiles(tmp_path):
    Image.new("L", (4096, 4096), 200).save(tmp_path / "skin.1001.png")
    for number in 1010, 1011:
        shutil.copy(tmp_path / "skin.1001.png", tmp_path / f"skin.{number}.png")
    tracemalloc.start()
    texture = pt.Texture(tmp_path / "skin.<UDIM>.png")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.count_nonzero(texture.image == 200) == 3 * 4096**2
    assert peak < 2.5 * 3 * 4096**2  # the tiles as they are read, and as they are kept


def test_the_limit_counts_the_tiles_together(tmp_path, monkeypatch):
    monkeypatch.setattr("pathtracer.images.udim.MAX_PIXELS", 11)
    for number in 1001, 1005, 1050:
        Image.new("L", (2, 2)).save(tmp_path / f"a.{number}.png")
    with pytest.raises(pt.InputError, match="tiles together are above the limit"):
        pt.Texture(tmp_path / "a.<UDIM>.png")


def test_tiles_of_two_sizes_keep_them_and_gain_no_black(tmp_path):
    for number, side in (1001, 2048), (1002, 2):
        Image.new("L", (side, side), 51).save(tmp_path / f"a.{number}.png")
    values = pt.Texture(tmp_path / "a.<UDIM>.png").values()
    assert len(values) == 1 + 2048**2 + 2**2
    assert values.min() == pytest.approx(0.2)


@pytest.mark.parametrize(("for_raster", "mipmaps"), [(False, 1), (True, 4 / 3)])
def test_only_the_tiles_are_packed(textures, for_raster, mipmaps):
    material = pt.Lambert(textures[0])
    packer = MaterialPacker(Heap(), BsdfFeatures.of([material]), for_raster)
    packer.add(material)
    assert len(packer.texels()) == pytest.approx(mipmaps * sum(side**2 for side in SIDES.values()), rel=0.01)


def test_the_released_hash_is_that_of_the_one_image(textures):
    assert _ReleasedHasher().of(textures[:1]) == content_hash(textures[1:])


def test_the_same_texels_in_other_tiles_have_another_hash(textures):
    sparse = textures[0]
    moved = sparse.replace(tiles=((1003, 256, 256), *sparse.tiles[1:]))
    assert content_hash([sparse]) != content_hash([moved])


def test_displacement_reads_the_same_heights(textures):
    first, second = (displaced(sheet(pt.Lambert(bump_map=each)), 40)[0].objects[0].mesh for each in textures)
    assert np.ptp(first.positions[:, 2]) > 0.5
    np.testing.assert_array_equal(first.positions, second.positions)


@pytest.mark.parametrize("filter", ["bilinear", "nearest"])
def test_paths_read_the_same_texels(device, textures, filter):
    def image(texture):
        texture = texture.replace(filter=filter)
        material = pt.Lambert(
            texture, opacity=texture.replace(scale=0.5, offset=0.5), bump_map=texture, bump_scale=1e-4
        )
        return small(sheet(material).replace(environment=1), 4, (48, 48), pilot=False)

    first, second = map(image, textures)
    assert np.ptp(first.rgb) > 0.5
    assert same(first, second)


@pytest.mark.parametrize(
    ("texture_filter", "side"), [("bilinear", 64), ("trilinear", 64), ("anisotropic", 24), ("trilinear", 3)]
)
def test_the_rasterizer_has_the_same_mipmaps(device, textures, texture_filter, side):
    first, second = (
        pt.rasterize(
            sheet(glow(each, bump_map=each, bump_scale=0)), size=(side, side), texture_filter=texture_filter
        ).rgb
        for each in textures
    )
    assert first.max() > 0.01
    np.testing.assert_allclose(first, second, atol=0.009)  # one step of 8-bit sRGB at white


def texels_at(item, points):
    """Returns which of these points in the plane z = 0 the object covers, and its colours there, unfiltered."""
    covered, colors, texture = (
        np.zeros(len(points), int),
        np.zeros((len(points), 3)),
        item.material.base_color,
    )
    for corners in item.mesh.triangles:
        positions = np.column_stack([item.mesh.positions[corners, :2], np.ones(3)])
        assert np.linalg.det(positions) > 0
        weights = np.column_stack([points, np.ones(len(points))]) @ np.linalg.inv(positions)
        inside = (weights > 0).all(axis=1)
        uvs = np.column_stack([weights @ item.mesh.uvs[corners], np.ones(len(points))])[inside]
        places = uvs @ np.transpose(texture.uv_transform) * texture.size
        column, row = places.clip(0, np.subtract(texture.size, 1)).astype(int).T
        covered += inside
        colors[inside] = texture.image[row, column, :3] * np.array(texture.scale)
    return covered, colors


def test_an_export_has_a_piece_for_each_tile(textures, tmp_path):
    pt.save(sheet(pt.Lambert(textures[0])), tmp_path / "a.glb", strict=True)
    pieces = pt.load(tmp_path / "a.glb").objects
    images = {id(piece.material.base_color.image): piece.material.base_color.image for piece in pieces}
    assert sorted(map(len, images.values())) == sorted([1, *SIDES.values()])
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (2000, 2))
    covered, colors = map(sum, zip(*(texels_at(piece, points) for piece in pieces), strict=True))
    assert (covered == 1).all()
    np.testing.assert_array_equal(colors, texels_at(sheet(pt.Lambert(textures[1])).objects[0], points)[1])
