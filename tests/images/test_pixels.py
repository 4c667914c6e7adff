import struct
import zlib

import numpy as np
import OpenEXR
import pytest
from PIL import Image

from pathtracer.errors import InputError
from pathtracer.images.pixels import decode_picture, read_picture

NOISE = np.random.default_rng(0).integers(1, 256, (24, 20, 4), dtype=np.uint8)


def png(width, height, depth, color_type, rows, **chunks):
    parts = {"IHDR": struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, 0), **chunks}
    parts |= {"IDAT": zlib.compress(b"".join(b"\0" + row for row in rows)), "IEND": b""}
    bodies = [kind.encode() + data for kind, data in parts.items()]
    framed = [struct.pack(">I", len(b) - 4) + b + struct.pack(">I", zlib.crc32(b)) for b in bodies]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def write_exr(path, channels, **header):
    arrays = {name: np.ascontiguousarray(values, np.float32) for name, values in channels.items()}
    OpenEXR.File({"type": OpenEXR.scanlineimage, **header}, arrays).write(str(path))
    return path


def write_noise(path):
    if path.suffix == ".exr":
        write_exr(path, {name: NOISE[:, :, index] for index, name in enumerate("RGB")})
    elif path.suffix == ".hdr":
        path.write_bytes(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 24 +X 20\n" + NOISE.tobytes())
    else:
        Image.fromarray(NOISE[:, :, : 3 if path.suffix in (".jpg", ".bmp") else 4]).save(path, lossless=True)
    return path


@pytest.mark.parametrize("suffix", ["png", "webp", "tga", "bmp", "tif"])
def test_lossless_formats_keep_every_value_and_straight_alpha(tmp_path, suffix):
    pixels = read_picture(write_noise(tmp_path / f"a.{suffix}")).straight()
    np.testing.assert_array_equal(pixels, NOISE[:, :, : 3 if suffix == "bmp" else 4], strict=True)
    assert not pixels.flags.writeable


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp"])
def test_embedded_bytes_match_pillow(tmp_path, suffix):
    path = write_noise(tmp_path / f"a.{suffix}")
    with Image.open(path) as expected:
        np.testing.assert_allclose(
            decode_picture(path.read_bytes()).straight(), np.asarray(expected, int), atol=2
        )


@pytest.mark.parametrize(
    ("data", "expected", "dtype"),
    [
        (png(1, 1, 16, 2, [struct.pack(">3H", 32768, 1, 65535)]), [[32768, 1, 65535]], "uint16"),
        (png(1, 1, 16, 6, [struct.pack(">4H", 40000, 1, 2, 300)]), [[40000, 1, 2, 300]], "uint16"),
        (png(2, 1, 1, 0, [b"\x40"]), [[0], [255]], "uint8"),
        (png(1, 1, 8, 4, [b"\xc8\x10"]), [[200, 16]], "uint8"),
        (png(2, 1, 8, 0, [b"\5\6"], tRNS=b"\0\5"), [[5, 0], [6, 255]], "uint8"),
        (png(2, 1, 8, 2, [b"\1\2\3\4\5\6"], tRNS=b"\0\1\0\2\0\3"), [[1, 2, 3, 0], [4, 5, 6, 255]], "uint8"),
        (
            png(2, 1, 8, 3, [b"\1\0"], PLTE=b"\1\2\3\4\5\6", tRNS=b"\7"),
            [[4, 5, 6, 255], [1, 2, 3, 7]],
            "uint8",
        ),
        (png(1, 1, 8, 2, [b"\x80\x40\x20"], gAMA=struct.pack(">I", 100000)), [[128, 64, 32]], "uint8"),
        (png(1, 1, 8, 0, [b"\x80"], iCCP=b"bad\0\0" + zlib.compress(b"profile")), [[128]], "uint8"),
    ],
    ids=[
        "16-bit",
        "16-bit alpha",
        "1-bit",
        "grey alpha",
        "grey key",
        "colour key",
        "palette",
        "gamma",
        "profile",
    ],
)
def test_png_forms(data, expected, dtype, capfd):
    np.testing.assert_array_equal(decode_picture(data).straight(), np.array([expected], dtype), strict=True)
    assert capfd.readouterr() == ("", "")


def test_radiance_hdr_values(tmp_path):
    path = tmp_path / "a.hdr"
    path.write_bytes(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n" + bytes([128, 64, 32, 131]))
    np.testing.assert_allclose(read_picture(path).straight(), [[[4, 2, 1]]], atol=0.02)


def test_exr_gives_straight_colour_without_its_other_layers(tmp_path):
    channels = {"R": [[2]], "G": [[1]], "B": [[0.5]], "Z": [[9]], "stderr.R": [[7]]}
    assert read_picture(write_exr(tmp_path / "a.exr", channels)).straight().tolist() == [[[2, 1, 0.5]]]
    assert read_picture(write_exr(tmp_path / "b.exr", channels | {"A": [[0.5]]})).straight().tolist() == [
        [[4, 2, 1, 0.5]]
    ]
    with pytest.raises(InputError, match="no R, G and B"):
        read_picture(write_exr(tmp_path / "c.exr", {"U": [[1]], "V": [[1]]})).straight()


def test_exr_is_cut_and_padded_to_its_display_window(tmp_path):
    windows = {"dataWindow": np.int32([[1, -1], [2, 0]]), "displayWindow": np.int32([[0, 0], [3, 1]])}
    path = write_exr(tmp_path / "a.exr", {"Y": [[1, 2], [3, 4]]}, **{k: tuple(v) for k, v in windows.items()})
    assert read_picture(path).straight()[:, :, 0].tolist() == [[0, 3, 4, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tga", "bmp", "tif", "hdr", "exr"])
def test_a_cut_off_file_is_refused_in_silence(tmp_path, suffix, capfd):
    path = write_noise(tmp_path / f"cut.{suffix}")
    data = path.read_bytes()
    assert read_picture(path).straight().shape[:2] == (24, 20)
    for length in (0, 3, 20, 60, len(data) // 2, len(data) - 40):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match=rf"cut\.{suffix}: "):
            read_picture(path).straight()
    assert capfd.readouterr() == ("", "")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.png: no such file"):
        read_picture(tmp_path / "gone.png").straight()


def test_the_size_limit_applies_before_decoding():
    with pytest.raises(InputError, match="20000x20000 is above the limit"):
        decode_picture(png(20000, 20000, 8, 0, [np.random.default_rng(0).bytes(500_000)])).straight()


def test_public_environments_match_other_readers(corpus):
    import mitsuba

    mitsuba.set_variant("scalar_rgb")
    for name in ("spruit_sunrise_1k_HDR.hdr", "studio.exr", "sunrise.exr"):
        expected = np.array(mitsuba.Bitmap(str(corpus / "env" / name)))
        # Decoders of the lossy DWA compression differ in the last bits of a half float.
        np.testing.assert_allclose(
            read_picture(corpus / "env" / name).straight(), expected, rtol=5e-3, atol=1e-6
        )
