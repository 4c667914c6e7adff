import base64
import json

import numpy as np
import pytest
from PIL import Image, ImageOps

import pathtracer as pt
from tests.support.command import run
from tests.support.pictures import copy_case, material_with
from tests.support.scenes import QUAD, place

NOISE = np.random.default_rng(0).integers(1, 256, (3, 5, 3), dtype=np.uint8)


def photograph(path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(NOISE).save(path, exif=exif, lossless=True, quality=100, subsampling=0)
    return path


def as_pillow_shows(orientation):
    picture = Image.fromarray(NOISE)
    picture.getexif()[0x0112] = orientation
    return np.asarray(ImageOps.exif_transpose(picture), int)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_stands_as_viewers_show_it(tmp_path, suffix, orientation):
    path, expected = photograph(tmp_path / f"a.{suffix}", orientation), as_pillow_shows(orientation)
    np.testing.assert_allclose(pt.Texture(path).image, expected, atol=4 * (suffix == "jpg"))
    linear = pt.Environment(pt.Texture(path).image).radiance
    for shown in pt.Environment(path).radiance, pt.Scene(backdrop=path).backdrop, pt.read_image(path).rgb:
        np.testing.assert_allclose(shown, linear, atol=1e-6)


@pytest.mark.parametrize("axes", ["-Y+X", "-Y-X", "+Y-X", "+Y+X", "+X-Y", "-X-Y", "-X+Y", "+X+Y"])
def test_a_radiance_file_is_scanned_as_its_resolution_line_says(tmp_path, axes):
    """X runs to the right and Y upward. The first axis is the outer loop, and a minus sign counts down."""
    steps = {"+X": range(5), "-X": range(4, -1, -1), "+Y": range(2, -1, -1), "-Y": range(3)}
    outer, inner = steps[axes[:2]], steps[axes[2:]]
    stored = [[*NOISE[(i, j) if axes[1] == "Y" else (j, i)], 136] for i in outer for j in inner]
    header = f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n{axes[:2]} {len(outer)} {axes[2:]} {len(inner)}\n"
    (path := tmp_path / "a.hdr").write_bytes(header.encode() + np.array(stored, np.uint8).tobytes())
    np.testing.assert_allclose(material_with(path, "obj").base_color.image, NOISE, atol=0.5)


@pytest.mark.parametrize(("kind", "orientation"), [("toml", 6), ("obj", 1), ("xml", 1), ("pbrt", 1)])
def test_model_formats_map_the_stored_pixels(tmp_path, kind, orientation):
    material = material_with(photograph(tmp_path / "a.png", 6), kind)
    np.testing.assert_array_equal(material.base_color.image, as_pillow_shows(orientation))


def test_mitsuba_ignores_the_orientation_too(tmp_path, mitsuba):
    path = photograph(tmp_path / "a.jpg", 6)
    ours = material_with(path, "xml").base_color.image
    np.testing.assert_allclose(ours, np.array(mitsuba.Bitmap(str(path)), int), atol=2)


@pytest.mark.parametrize("is_embedded", [False, True])
def test_gltf_maps_the_stored_pixels_and_an_export_keeps_the_look(tmp_path, is_embedded):
    image, path = photograph(tmp_path / "a.png", 6), tmp_path / "a.gltf"
    pt.save(pt.Scene([place(QUAD, pt.Lambert(pt.Texture(image)))]), path)
    np.testing.assert_array_equal(pt.load(path).objects[0].material.base_color.image, as_pillow_shows(6))
    uri = "data:image/png;base64," + base64.b64encode(image.read_bytes()).decode() if is_embedded else "a.png"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"images": [{"uri": uri}]}))
    np.testing.assert_array_equal(pt.load(path).objects[0].material.base_color.image, NOISE)


@pytest.mark.parametrize("from_windows", [False, True])
def test_a_backdrop_from_a_turned_camera_has_blue_above_green(device, capfd, tmp_path, from_windows):
    copy_case("backdrop-exif", tmp_path, from_windows)
    options = ["--backdrop", tmp_path / "photo.jpg", "--spp", 4, "--size", "16x16", "--strict"]
    assert run(capfd, "render", tmp_path / "empty.toml", *options, "-o", tmp_path / "out.png").code == 0
    strongest = np.asarray(Image.open(tmp_path / "out.png")).argmax(axis=2)
    assert (strongest[:6] == 2).all()
    assert (strongest[10:] == 1).all()
