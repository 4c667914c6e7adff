import os
import struct
import subprocess
import sys

import numpy as np
import OpenEXR
import pytest
from PIL import Image, PngImagePlugin

import pathtracer as pt
from pathtracer.analysis.digest import content_hash
from pathtracer.images.color_spaces import to_working
from tests.support.command import run
from tests.support.ocio import PLATES_TO_AP0, STUDIO, WORKING, converted, use_config

COLORS = np.random.default_rng(0).uniform(0.05, 0.95, (4, 4, 3)).astype(np.float32)


def exr(path, pixels, **header):
    OpenEXR.File(header, {"RGBA"[: pixels.shape[2]]: np.ascontiguousarray(pixels, np.float32)}).write(
        str(path)
    )
    return path


def colors_of(source, space="auto"):
    """What each use of an image as a colour makes of it."""
    found = [
        pt.Environment(source, color_space=space).replace(rotation=5).radiance,
        pt.Scene(backdrop={"image": source, "color_space": space}).backdrop,
        pt.ProjectorLight((0, 0, 0), image=source, color_space=space).replace(fov=30).image,
        pt.Lambert(pt.Texture(source, color_space=space).replace(wrap="clamp")).base_color.values(True),
        pt.read_image(source, color_space=space).rgb,
    ]
    return [colors.reshape(COLORS.shape) for colors in found]


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        *(
            (name, name)
            for name in ("acescg", "lin_ap0_scene", "lin_displayp3", "srgb_displayp3", "g22_rec709")
        ),
        ("srgb_texture", "srgb_texture"),
        ("g24_rec709_scene", "g24_rec709"),
        ("ARRI LogC4", "ARRI LogC4"),
        ("none", WORKING),
    ],
)
def test_a_named_space_overrides_the_file(tmp_path, name, theirs):
    stored = converted(COLORS, WORKING, theirs)
    np.testing.assert_allclose(to_working(stored, name), COLORS, atol=1e-4)
    for colors in colors_of(exr(tmp_path / "a.exr", stored, colorInteropID="lin_rec2020_scene"), name):
        np.testing.assert_allclose(colors, COLORS, atol=1e-4)


@pytest.mark.parametrize(
    "name", ["srgb_rec709_scene", "g22_ap1_scene", "ocio:acescct_ap1_scene", "ocio:lin_awg4_scene"]
)
def test_an_exr_is_converted_from_the_space_that_it_names_unless_it_gives_data(tmp_path, name):
    stored = converted(COLORS, WORKING, name)
    path = exr(tmp_path / "a.exr", stored, colorInteropID=name)
    for colors in colors_of(path):
        np.testing.assert_allclose(colors, COLORS, atol=1e-4)
    data = pt.Lambert(normal_map=pt.Texture(path))
    assert content_hash([data]) == content_hash([pt.Lambert(normal_map=pt.Texture(stored))])


def test_a_png_is_converted_from_the_space_of_its_cicp_chunk(tmp_path):
    codes = np.rint(255 * converted(COLORS, WORKING, "srgb_p3d65_scene")).astype(np.uint8)
    Image.fromarray(codes).save(tmp_path / "a.png")
    plain = (tmp_path / "a.png").read_bytes()
    with (tmp_path / "a.png").open("wb") as file:  # Older Pillows do not save this chunk.
        file.write(plain[:33])  # These are the signature and the header.
        PngImagePlugin.putchunk(file, b"cICP", struct.pack("4B", 12, 13, 0, 1))
        file.write(plain[33:])
    for colors in colors_of(tmp_path / "a.png"):
        np.testing.assert_allclose(colors, converted(codes / 255, "srgb_p3d65_scene", WORKING), atol=1e-4)


def test_what_lies_outside_rec_709_is_clipped_a_channel_at_a_time():
    green = [0, 1.1329, 0]  # ITU-R BT.2407 gives -0.5876, 1.1329 and -0.1006.
    assert to_working((0, 1, 0), "lin_rec2020") == pytest.approx(green, abs=1e-4)
    assert to_working((0, 1, 0), "lin_rec2020", most=1).tolist() == [0, 1, 0]
    assert pt.Environment((0, 1, 0), color_space="lin_rec2020").radiance[0, 0] == pytest.approx(
        green, abs=1e-4
    )
    assert pt.Texture(np.uint8([[[0, 255, 0]]]), color_space="lin_rec2020").values(True).tolist() == [
        [0, 1, 0]
    ]
    assert to_working((-1, 2, 0), "raw", most=1).tolist() == [-1, 2, 0]


def test_integers_keep_their_dark_steps_their_alpha_and_their_light_above_white():
    codes = np.uint8([[[1, 7], [2, 90], [255, 255]]])
    texture = pt.Texture(codes, color_space="g18_rec709")
    assert texture.values(True)[:, 1] == pytest.approx((codes[0, :, 0] / 255) ** 1.8, rel=0.02)
    assert texture.replace(channel="a").values()[:, 0] == pytest.approx(codes[0, :, 1] / 255)
    assert pt.Texture(codes, color_space="acescct").values(True)[2] == pytest.approx([222.86] * 3, rel=1e-3)
    assert (
        pt.Texture(texture.image, color_space="acescg").image
        is pt.Texture(texture.image, color_space="ACEScg").image
    )


def test_a_curve_applies_to_the_colour_that_is_not_premultiplied(tmp_path):
    path = exr(tmp_path / "a.exr", np.dstack([COLORS ** (1 / 2.2), np.ones((4, 4))]) / 4)
    for colors in colors_of(path, "g22_rec709"):
        np.testing.assert_allclose(colors, COLORS / 4, atol=1e-4)


def test_a_scene_file_names_the_spaces_of_its_images(tmp_path):
    exr(tmp_path / "a.exr", converted(COLORS, WORKING, "acescg"), colorInteropID="lin_ap0_scene")
    (tmp_path / "a.mtl").write_text("newmtl a\nmap_Kd -colorspace ACEScg a.exr\n")
    (tmp_path / "a.obj").write_text(
        "mtllib a.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n"
    )
    (tmp_path / "a.toml").write_text("""
        backdrop = { image = "a.exr", color_space = "acescg" }
        environment = { radiance = "a.exr", color_space = "acescg" }
        lights = [{ type = "projector", position = [0, 0, 0], image = "a.exr", color_space = "acescg" }]
        objects = [{ shape = "box", material = { base_color = { image = "a.exr", color_space = "acescg" } } }]
    """)
    scene = pt.load(tmp_path / "a.toml", strict=True)
    textures = [each.objects[0].material.base_color.image for each in (scene, pt.load(tmp_path / "a.obj"))]
    for colors in scene.backdrop, scene.environment.radiance, scene.lights[0].image, *textures:
        np.testing.assert_allclose(colors, COLORS, atol=1e-4)
    cube = pt.Environment.from_cube([np.full((2, 2, 3), 0.5)] * 6, color_space="g22_rec709")
    np.testing.assert_allclose(cube.radiance, 0.5**2.2, atol=1e-4)


def test_the_config_in_ocio_comes_first_and_the_usual_names_remain(tmp_path, monkeypatch, capfd):
    use_config(monkeypatch, tmp_path)
    ap0 = converted(COLORS, WORKING, "aces")
    for name, stored in [
        ("scene_linear", ap0 @ np.linalg.inv(PLATES_TO_AP0).T),
        ("squared", np.sqrt(ap0)),
        ("lin_displayp3", converted(COLORS, WORKING, "lin_displayp3")),
    ]:
        np.testing.assert_allclose(to_working(stored, name), COLORS, atol=2e-4)
    path = exr(tmp_path / "a.exr", np.sqrt(ap0), colorInteropID="squared")
    np.testing.assert_allclose(pt.Environment(path).radiance, COLORS, atol=2e-4)
    assert capfd.readouterr() == ("", "")


def test_a_config_of_version_1_serves_if_it_has_linear_srgb(tmp_path, monkeypatch):
    text = """ocio_profile_version: 1
roles: {default: reference}
displays: {ACES: [!<View> {name: sRGB, colorspace: reference}]}
colorspaces:
  - !<ColorSpace> {name: reference}
  - !<ColorSpace> {name: Utility - Linear - sRGB, to_reference: !<CDLTransform> {slope: [1, 0.5, 0.25]}}
"""
    use_config(monkeypatch, tmp_path, text)
    assert to_working((0.1, 0.1, 0.1), "reference") == pytest.approx([0.1, 0.2, 0.4])


@pytest.mark.parametrize(
    ("config", "name", "cause"),
    [
        (STUDIO, "acesgc", "unknown colour space 'acesgc'; did you mean 'acescg'"),
        (STUDIO, "lost", "lost.cube"),
        (STUDIO.replace(", aces_interchange: ap0", ""), "squared", "must relate the config to Rec. 709"),
        ("junk: [", "acescg", "$OCIO: Error reading"),
    ],
    ids=["name", "table", "role", "syntax"],
)
def test_a_bad_name_or_config_is_one_clear_error(tmp_path, monkeypatch, capfd, config, name, cause):
    use_config(monkeypatch, tmp_path, config)
    ran = run(
        capfd, "raster", "cornell-box", "--env", "1,0,0", "--env-color-space", name, "-o", tmp_path / "a.png"
    )
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert cause in ran.err


def test_images_that_name_no_space_or_a_standard_one_need_no_config_of_the_user(tmp_path):
    Image.new("RGB", (1, 1), "grey").save(tmp_path / "a.png")
    exr(tmp_path / "a.exr", converted(COLORS, WORKING, "acescg"), colorInteropID="lin_ap1_scene")
    program = """if True:
        import pathtracer as pt
        from pathtracer.images import ocio
        pt.Environment("a.png"), pt.Texture("a.png", color_space="srgb_texture"), pt.read_image("a.png").save("b.exr")
        pt.Environment("b.exr")
        print(ocio.config.cache_info().misses, *pt.Environment("a.exr").radiance[0, 0])
    """
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"OCIO": "gone.ocio"},
        capture_output=True,
    )
    assert done.stderr == b""
    assert list(map(float, done.stdout.split())) == pytest.approx([0, *COLORS[0, 0]], abs=1e-4)
