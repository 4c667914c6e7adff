import io
import struct

import numpy as np
import OpenEXR
import OpenImageIO
import pytest
from PIL import Image, ImageCms

import pathtracer as pt
from pathtracer.analysis.digest import content_hash
from pathtracer.images.color import linear_to_srgb, srgb_to_linear
from tests.support.command import run
from tests.support.pictures import copy_case, material_with
from tests.support.scenes import QUAD, place

COLORS = np.random.default_rng(0).uniform(0.05, 0.95, (4, 4, 3)).astype(np.float32)
SPACES = {
    "lin_ap1_scene": (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767),
    "lin_ap0_scene": (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, 0.32168, 0.33767),
    "lin_rec2020_scene": (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329),
    "lin_ciexyzd65_scene": (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3),
}
ACESCG = SPACES["lin_ap1_scene"]


def in_space(name):
    """COLORS, converted by OpenColorIO."""
    source = OpenImageIO.ImageBuf(COLORS)
    return OpenImageIO.ImageBufAlgo.colorconvert(
        source, "lin_rec709_scene", name, colorconfig="ocio://default"
    ).get_pixels()


def exr(path, pixels, **header):
    OpenEXR.File(header, {"RGBA"[: pixels.shape[2]]: np.ascontiguousarray(pixels, np.float32)}).write(
        str(path)
    )
    return path


def colors_of(path):
    """What each use of an image as a colour makes of it."""
    return [
        pt.Environment(path).radiance,
        pt.Scene(backdrop=path).backdrop,
        pt.ProjectorLight((0, 0, 0), image=path).image,
        pt.Lambert(pt.Texture(path)).base_color.values(True).reshape(COLORS.shape),
        pt.Lambert(light_map=pt.Texture(path)).light_map.values(True).reshape(COLORS.shape),
        pt.read_image(path).rgb,
    ]


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("attribute", ["chromaticities", "colorInteropID", "oiio:ColorSpace"])
def test_an_exr_is_converted_as_opencolorio_does_it(tmp_path, space, attribute):
    named = {attribute: SPACES[space] if attribute == "chromaticities" else space}
    for colors in colors_of(exr(tmp_path / "a.exr", in_space(space), **named)):
        np.testing.assert_allclose(colors, COLORS, atol=1e-4)


@pytest.mark.parametrize(
    ("space", "header"),
    [
        ("lin_ap0_scene", {"acesImageContainerFlag": 1}),
        ("lin_rec2020_scene", {"colorInteropID": "lin_rec2020_scene", "chromaticities": ACESCG}),
        ("lin_rec709_scene", {"colorInteropID": "data", "chromaticities": ACESCG}),
        ("lin_ap1_scene", {"colorInteropID": "unknown", "chromaticities": ACESCG}),
    ],
)
def test_a_named_space_comes_before_the_chromaticities(tmp_path, space, header):
    for colors in colors_of(exr(tmp_path / "a.exr", in_space(space), **header)):
        np.testing.assert_allclose(colors, COLORS, atol=1e-4)


@pytest.mark.parametrize("header", [{"chromaticities": (0.3,) * 8}, {"colorInteropID": "studio:own"}])
def test_primaries_that_cannot_be_used_are_reported(tmp_path, header):
    with pytest.warns(pt.PathtracerWarning, match="read as"):
        np.testing.assert_array_equal(
            pt.Environment(exr(tmp_path / "a.exr", COLORS, **header)).radiance, COLORS
        )


@pytest.mark.parametrize("kind", ["toml", "obj", "xml", "pbrt"])
def test_every_format_converts_a_colour_and_not_a_normal(tmp_path, kind):
    stored = in_space("lin_ap1_scene")
    material = material_with(exr(tmp_path / "a.exr", stored, chromaticities=ACESCG), kind)
    np.testing.assert_allclose(material.base_color.image, COLORS, atol=1e-4)
    np.testing.assert_array_equal(material.normal_map.image, stored)


def test_data_and_rec_709_keep_their_hashes(tmp_path):
    def material(data, color):
        return pt.CookTorrance(pt.Texture(color), roughness=pt.Texture(data), normal_map=pt.Texture(data))

    data = exr(tmp_path / "a.exr", COLORS, chromaticities=ACESCG)
    color = exr(tmp_path / "b.exr", COLORS, chromaticities=(0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.313, 0.329))
    assert content_hash([material(data, color)]) == content_hash([material(COLORS, COLORS)])


def test_materials_share_the_converted_image_and_an_export_holds_it(tmp_path):
    texture = pt.Texture(exr(tmp_path / "a.exr", in_space("lin_ap1_scene"), chromaticities=ACESCG))
    material = pt.Lambert(texture)
    assert material.base_color.image is pt.CookTorrance(texture.replace(scale=0.5)).base_color.image
    with pytest.warns(pt.PathtracerWarning, match="rounded to 8 bits"):
        pt.save(pt.Scene([place(QUAD, material)]), tmp_path / "a.glb")
    values = pt.load(tmp_path / "a.glb").objects[0].material.base_color.values(True)
    np.testing.assert_allclose(values, COLORS.reshape(-1, 3), atol=0.005)  # half a step at white


def test_a_converted_colour_is_still_divided_by_its_opacity(tmp_path):
    stored = np.dstack([in_space("lin_ap1_scene"), np.ones((4, 4))]) / 2
    texture = pt.Texture(exr(tmp_path / "a.exr", stored, chromaticities=ACESCG))
    material = pt.Lambert(texture, opacity=texture.replace(channel="a"))
    np.testing.assert_allclose(material.base_color.image[..., :3], COLORS, atol=1e-4)


def test_light_outside_the_gamut_is_clipped_but_a_frame_is_not(tmp_path):
    path = exr(tmp_path / "a.exr", np.full((1, 1, 3), (0, 1, 0)), chromaticities=SPACES["lin_rec2020_scene"])
    assert pt.read_image(path).rgb[0, 0] == pytest.approx(
        [-0.5876, 1.1329, -0.1006], abs=1e-4
    )  # ITU-R BT.2407
    assert pt.Scene(backdrop=path).backdrop[0, 0] == pytest.approx([0, 1.1329, 0], abs=1e-4)


def test_luminance_and_chroma_use_the_weights_of_their_primaries(tmp_path):
    x, y, z = np.moveaxis(in_space("lin_ciexyzd65_scene"), 2, 0)
    channels = {"Y": y.copy(), "RY": x / y - 1, "BY": z / y - 1}
    OpenEXR.File({"chromaticities": SPACES["lin_ciexyzd65_scene"]}, channels).write(str(tmp_path / "a.exr"))
    np.testing.assert_allclose(pt.read_image(tmp_path / "a.exr").rgb, COLORS, atol=1e-4)


@pytest.mark.parametrize(("primaries", "space"), [(ACESCG, "lin_ap1_scene"), ((0,) * 8, "lin_rec709_scene")])
def test_a_radiance_file_names_its_primaries(tmp_path, primaries, space):
    codes = np.dstack([np.rint(256 * in_space(space)), np.full((4, 4), 128)]).astype(np.uint8)
    header = f"#?RADIANCE\nPRIMARIES= {' '.join(map(str, primaries))}\nFORMAT=32-bit_rle_rgbe\n\n-Y 4 +X 4\n"
    (path := tmp_path / "a.hdr").write_bytes(header.encode() + codes.tobytes())
    for colors in colors_of(path):
        np.testing.assert_allclose(colors, COLORS, atol=2.5 / 256)  # a step, times the largest sum of a row


def display_p3():
    """sRGB's profile, with the colorants of Display P3."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    colorants = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.292, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in colorants.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(65536 * part) for part in xyz))
    return bytes(profile)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_a_photograph_in_display_p3_is_converted_as_little_cms_does_it(tmp_path, suffix):
    stored = Image.fromarray(np.rint(255 * linear_to_srgb(in_space("lin_p3d65_scene"))).astype(np.uint8))
    path = tmp_path / f"a.{suffix}"
    stored.save(path, icc_profile=display_p3(), lossless=True, quality=100, subsampling=0)
    with Image.open(path) as file:
        shown = ImageCms.profileToProfile(file, io.BytesIO(display_p3()), ImageCms.createProfile("sRGB"))
        np.testing.assert_array_equal(material_with(path, "obj").base_color.image, np.asarray(file))
    for colors in colors_of(path):
        np.testing.assert_allclose(
            colors, srgb_to_linear(np.asarray(shown) / 255), atol=0.009
        )  # a step at white


def with_curve(profile, *parameters):
    """Gives a profile the ICC's parametric curve of type 3, which its three channels share."""
    changed = bytearray(profile)
    (offset,) = struct.unpack_from(">I", changed, changed.index(b"rTRC") + 4)
    struct.pack_into(">5i", changed, offset + 12, *(round(65536 * each) for each in parameters))
    return bytes(changed)


@pytest.mark.parametrize(("gamma", "is_p3"), [(1, False), (1.8, True), (2.2, True), (2.4, False)])
def test_the_curve_of_a_profile_is_read(tmp_path, gamma, is_p3):
    profile = display_p3() if is_p3 else ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    linear = in_space("lin_p3d65_scene") if is_p3 else COLORS
    stored = Image.fromarray(np.rint(255 * linear ** (1 / gamma)).astype(np.uint8))
    stored.save(path := tmp_path / "a.png", icc_profile=with_curve(profile, gamma, 1, 0, 0, 0))
    for colors in colors_of(path):
        np.testing.assert_allclose(colors, COLORS, atol=0.007)  # half a step, times the largest sum of a row
    assert pt.compare(COLORS, path, tolerance=0.002, outliers=0)


def test_a_curve_that_is_no_power_gets_a_warning(tmp_path):
    video = with_curve(display_p3(), 1 / 0.45, 1 / 1.099, 0.099 / 1.099, 1 / 4.5, 0.081)
    Image.new("RGB", (1, 1), "grey").save(tmp_path / "a.png", icc_profile=video)
    with pytest.warns(pt.PathtracerWarning, match="approximated by a gamma"):
        grey = pt.read_image(tmp_path / "a.png").rgb
    np.testing.assert_allclose(grey, ((128 / 255 + 0.099) / 1.099) ** (1 / 0.45), atol=0.01)
    assert (pt.CookTorrance(roughness=pt.Texture(tmp_path / "a.png")).roughness.image == 128).all()


def test_an_srgb_profile_changes_nothing(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.new("RGB", (1, 1), "red").save(tmp_path / "a.png", icc_profile=profile)
    assert not pt.Texture(tmp_path / "a.png").needs_conversion


@pytest.mark.parametrize("from_windows", [False, True])
def test_a_red_sky_in_acescg_renders_red(device, capfd, tmp_path, from_windows):
    copy_case("exr-primaries", tmp_path, from_windows)
    options = ["--spp", 4, "--size", "16x16", "--strict", "-o", tmp_path / "out.exr"]
    assert run(capfd, "render", tmp_path / "sky.toml", *options).code == 0
    assert pt.read_image(tmp_path / "out.exr").rgb.mean(axis=(0, 1)) == pytest.approx([1, 0, 0], abs=1e-3)
