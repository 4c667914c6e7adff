import struct

import numpy as np
import OpenEXR
import OpenImageIO
import pytest
from PIL import Image as Picture

import pathtracer as pt
from pathtracer.images.color import LUMINANCE
from pathtracer.images.pixels import read_picture

RGB = np.random.default_rng(0).random((40, 50, 3), np.float32)


def planes(prefix="", values=RGB, letters="RGB"):
    return {prefix + letter: values[:, :, index].copy() for index, letter in enumerate(letters)}


def write(path, channels, **header):
    OpenEXR.File(header, channels).write(str(path))
    return path


def write_parts(path, **parts):
    OpenEXR.File([OpenEXR.Part({}, channels, name) for name, channels in parts.items()]).write(str(path))
    return path


def test_our_own_file_comes_back_whole(tmp_path):
    ids = np.full((40, 50), 2**32 - 3, np.uint32)  # float32 cannot hold it
    aovs = {
        "object_id": ids,
        "depth": np.full((40, 50), np.inf, np.float32),
        "normal": -RGB,
        "albedo": RGB / 3,
    }
    metadata = {"seed": 2**64 - 1, "object_names": {"1": "chaise \N{SNOWMAN}"}, "format_version": 1}
    image = pt.Image(RGB, RGB[:, :, 0], RGB / 9, aovs, metadata)
    image.save(tmp_path / "a.exr")
    back = pt.read_image(tmp_path / "a.exr")
    assert back.metadata == metadata
    np.testing.assert_equal((back.rgb, back.alpha, back.stderr, back.aovs), (RGB, image.alpha, RGB / 9, aovs))
    assert back.aovs["object_id"].dtype == np.uint32
    albedo = pt.read_image(tmp_path / "a.exr", layer="albedo")
    np.testing.assert_array_equal(albedo.rgb, RGB / 3)
    assert albedo.stderr is None


def test_half_tiles(tmp_path):
    tiles = OpenEXR.TileDescription()
    tiles.xSize = tiles.ySize = 16
    path = write(tmp_path / "a.exr", planes(values=RGB.astype("f2")), type=OpenEXR.tiledimage, tiles=tiles)
    image = pt.read_image(path)
    np.testing.assert_array_equal(image.rgb, RGB.astype("f2").astype("f4"), strict=True)
    assert image.metadata == {"encoding": "half"}


def test_the_display_window_is_the_picture(tmp_path):
    data, display = np.int32([[10, -5], [59, 34]]), np.int32([[7, 0], [56, 39]])
    path = write(tmp_path / "a.exr", planes(), dataWindow=tuple(data), displayWindow=tuple(display))
    expected = np.zeros_like(RGB)
    expected[:35, 3:] = RGB[5:, :47]
    np.testing.assert_array_equal(pt.read_image(path).rgb, expected)


def test_layers_are_chosen_or_named(tmp_path):
    blender = (
        planes("View.Combined.") | planes("View.Diffuse.", RGB / 2) | {"View.Combined.A": RGB[:, :, 0] / 4}
    )
    path = write(tmp_path / "a.exr", blender)
    np.testing.assert_equal((pt.read_image(path).rgb, pt.read_image(path).alpha), (RGB, RGB[:, :, 0] / 4))
    np.testing.assert_array_equal(pt.read_image(path, layer="View.Diffuse").rgb, RGB / 2)
    with pytest.raises(
        pt.InputError, match=r"a\.exr: has no layer 'View\.Difuse'; did you mean 'View\.Diffuse'"
    ):
        pt.read_image(path, layer="View.Difuse")


def test_parts_are_layers_and_a_doubtful_choice_is_refused(tmp_path):
    path = write_parts(tmp_path / "a.exr", depth=planes(letters="Z"), picture=planes())
    np.testing.assert_array_equal(pt.read_image(path).rgb, RGB)
    path = write_parts(tmp_path / "b.exr", left=planes(), right=planes(values=RGB / 2))
    np.testing.assert_array_equal(pt.read_image(path, layer="right").rgb, RGB / 2)
    with pytest.raises(pt.InputError, match="several layers, so name one of: left, right"):
        pt.read_image(path)


def test_lossy_compression_is_not_passed_over(tmp_path):
    path = write(tmp_path / "a.exr", planes(), compression=OpenEXR.DWAA_COMPRESSION)
    assert pt.read_image(path).metadata["lossy"]


def test_subsampled_chroma_matches_mitsuba(corpus, mitsuba):
    path = corpus / "exr/Chromaticities/Rec709_YC.exr"
    expected, image = np.array(mitsuba.Bitmap(str(path)), np.float32), pt.read_image(path)
    np.testing.assert_allclose(image.rgb @ LUMINANCE, expected @ LUMINANCE, rtol=0.01, atol=0.002)
    ours, theirs = (
        rgb.reshape(2, 203, 2, 305, 3).mean(axis=(1, 3), dtype=float) for rgb in (image.rgb, expected)
    )
    np.testing.assert_allclose(ours, theirs, rtol=0.02)  # Mitsuba interpolates the chroma


def test_public_files_match_the_texture_reader(corpus):
    paths = [*corpus.glob("exr/DisplayWindow/*.exr"), *corpus.glob("exr/TestImages/*.exr")]
    assert len(paths) >= 10
    for path in paths:
        image = pt.read_image(path)
        np.testing.assert_array_equal(
            image.rgb, np.broadcast_to(read_picture(path).straight(), image.rgb.shape)
        )


def test_encodings_and_alpha(tmp_path):
    Picture.fromarray(np.uint8([[[255, 128, 0, 51]]])).save(tmp_path / "a.png")
    Picture.fromarray(np.uint16([[32768]])).save(tmp_path / "b.png")
    Picture.fromarray(np.uint8([[128]])).save(tmp_path / "c.jpg")
    OpenImageIO.ImageBuf(np.float32([[[4, 2, 1]]])).write(str(tmp_path / "d.hdr"))
    np.save(tmp_path / "e.npy", np.float16([[[4, 2, 1, 0.5]]]))
    for name, rgb, metadata in [
        ("a.png", [0.2, 0.2 * 0.215861, 0], {"encoding": "srgb8"}),
        ("b.png", [0.214048] * 3, {"encoding": "srgb16"}),
        ("c.jpg", [0.215861] * 3, {"encoding": "srgb8", "lossy": True}),
        ("d.hdr", [4, 2, 1], {"encoding": "rgbe"}),
        ("e.npy", [4, 2, 1], {"encoding": "half"}),
    ]:
        image = pt.read_image(tmp_path / name)
        np.testing.assert_allclose(image.rgb[0, 0], rgb, rtol=1e-5)
        assert image.metadata == metadata


@pytest.mark.parametrize("name", ["a.exr", "parts.exr", "a.npy"])
def test_a_cut_off_file_gives_one_message(tmp_path, name, capfd):
    write(tmp_path / "a.exr", planes())
    write_parts(tmp_path / "parts.exr", beauty=planes(), depth=planes(letters="Z"))
    np.save(tmp_path / "a.npy", RGB)
    data = (tmp_path / name).read_bytes()
    for length in (0, 3, 50, 400, len(data) // 2, len(data) - 20):
        (tmp_path / name).write_bytes(data[:length])
        with pytest.raises(pt.InputError, match=f"{name}: .*(cut off|not an EXR)"):
            pt.read_image(tmp_path / name)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("window", [b"dataWindow", b"displayWindow"])
def test_a_huge_declared_size_is_refused(tmp_path, window):
    path = write(tmp_path / "a.exr", planes())
    data = bytearray(path.read_bytes())
    start = data.index(window) + len(window + b"\0box2i\0") + 4
    data[start : start + 16] = struct.pack("<4i", 0, 0, 9_999_999, 39)
    path.write_bytes(data)
    with pytest.raises(pt.InputError, match="10000000x40 is above the limit"):
        pt.read_image(path)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((3, 8, 8)), "should have shape"),
        (np.zeros((8, 8), np.int64), "should hold floats"),
        (np.array([{}]), "not a NumPy array of numbers"),
    ],
)
def test_arrays_that_are_not_pictures(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(pt.InputError, match=message):
        pt.read_image(tmp_path / "a.npy")
