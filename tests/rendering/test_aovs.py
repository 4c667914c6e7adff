"""The extra layers, against closed forms and against renders that leave some light out."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.options.aovs import LIGHT_AOVS, SURFACE_AOVS
from tests.support.command import run
from tests.support.scenes import (
    INSIDE_OUT_BOX,
    MIRROR,
    QUAD,
    assert_mean,
    glow,
    place,
    probe,
    same,
    small,
    wall,
)

pytestmark = pytest.mark.usefixtures("device")


def means(image):
    return {name: image.aovs[name].mean() for name in LIGHT_AOVS}


def test_a_glowing_room_gives_a_term_of_its_series_to_each_layer():
    room = pt.Scene(
        [pt.Object(INSIDE_OUT_BOX, pt.Lambert(0.5, emission=1))], cameras=[pt.Camera((0, 0, 0.1))]
    )
    image = small(room, 1024, aovs=["emission"])
    assert_mean(image, 2)
    assert list(means(image).values()) == pytest.approx([1, 0.5, 0, 0.5, 0], abs=0.01)


def test_the_first_bounce_decides_between_diffuse_and_specular():
    """A mirror shows a wall that glows, and that a point light shines on."""
    behind = place(QUAD, pt.Lambert(0.5, emission=0.25), translate=(0, 0, 3), rotate=(180, 0, 0), scale=0.01)
    scene = wall(MIRROR, others=[behind], lights=[pt.PointLight((0, 0, 2), intensity=np.pi)])
    image = small(scene, 64, aovs=LIGHT_AOVS, max_bounces=2, camera=probe())
    found = means(image)
    assert found["indirect_specular"] == pytest.approx(0.5, rel=1e-3)
    assert found["emission"] == found["direct_diffuse"] == found["indirect_diffuse"] == 0


def test_a_painted_wall_is_split_as_its_formula_is():
    """glTF's model head-on: the diffuse term is (1 - 0.04) c / pi, and the specular 0.04 / (4 pi alpha^2)."""
    scene = wall(pt.CookTorrance(0.5, metallic=0, roughness=0.5), lights=[pt.DirectionalLight((0, 0, -1))])
    expected = [0, 0.96 * 0.5 / np.pi, 0.04 / (4 * np.pi * 0.5**4), 0, 0]
    assert list(means(small(scene, 4, aovs=LIGHT_AOVS)).values()) == pytest.approx(expected, rel=1e-4)


def test_the_light_layers_add_up_to_the_image_and_leave_it_alone():
    options = {"size": (24, 16), "spp": 32, "filter": "tent", "transparent": True}
    image, plain = pt.render("still-life", aovs=LIGHT_AOVS, **options), pt.render("still-life", **options)
    assert sum(image.aovs.values()) == pytest.approx(image.rgb, rel=1e-5, abs=1e-6)
    assert min(means(image)[name] for name in LIGHT_AOVS[1:]) > 1e-3
    assert np.median(np.abs(image.rgb - plain.rgb) / (plain.rgb + 0.01)) < 1e-3


@pytest.mark.parametrize("make", [pt.render, pt.rasterize])
def test_what_a_pixels_centre_shows(make, tmp_path):
    tilted = QUAD.replace(normals=np.tile([0.6, 0, 0.8], (4, 1)))
    red, blue = pt.Lambert((1, 0, 0), name="red"), pt.Lambert((0, 0, 1))
    quads = [
        place(tilted, paint, translate=(x, 0, 0)) for x, paint in ((-1.5, red), (-0.5, blue), (0.5, red))
    ]
    camera = pt.Camera((0, 0, 2), projection="orthographic", height=1)
    image = make(pt.Scene(quads, environment=1), camera=camera, size=(8, 2), aovs=SURFACE_AOVS)
    assert image.aovs["material_id"][0].tolist() == [1, 1, 2, 2, 1, 1, 0, 0]
    assert image.metadata["material_names"] == {"1": "red", "2": "lambert 1"}
    expected = {"position": (-0.25, 0.25, 0), "normal": (0.6, 0, 0.8), "geometric_normal": (0, 0, 1)}
    for name, value in (expected | {"uv": (0.75, 0.25), "motion": (0, 0)}).items():
        assert image.aovs[name][0, 3] == pytest.approx(value, abs=1e-5), name
    image.save(tmp_path / "a.exr")
    back = pt.read_image(tmp_path / "a.exr").aovs
    assert {name: back[name].tobytes() for name in back} == {k: v.tobytes() for k, v in image.aovs.items()}


def test_layers_that_cannot_be_made_are_refused():
    with pytest.raises(pt.InputError, match="motion camera"):
        pt.render("cornell-box", aovs=["depth"], motion_camera=0)
    with pytest.raises(pt.InputError, match="only the path tracer"):
        pt.rasterize("cornell-box", aovs=["direct_diffuse"])


def test_denoising_is_a_layer_of_its_own_and_never_the_truth(oidn, capfd, tmp_path):
    exr, png, options = tmp_path / "a.exr", tmp_path / "a.png", {"size": (64, 64), "pilot": False}
    words = ["--size", "64x64", "--no-pilot", "--spp", 4, "--denoise", "-o", exr, "-o", png]
    assert run(capfd, "render", "cornell-box", *words).code == 0
    image, truth = pt.read_image(exr), pt.render("cornell-box", spp=256, seed=1, **options).rgb
    noisy, denoised = (np.median(np.abs(rgb - truth)) for rgb in (image.rgb, image.aovs.pop("denoised")))
    assert denoised < noisy / 2
    assert same(image, pt.render("cornell-box", spp=4, **options))
    for reference in ([png], [exr, "--reference-layer", "denoised"]):
        ran = run(capfd, "compare", reference[0], exr, *reference[1:])
        assert (ran.code, "is denoised" in ran.err) == (2, True)


def test_an_image_shows_itself_in_a_notebook(tmp_path):
    image = small(wall(glow(0.5)), 1)
    image.save(tmp_path / "a.png")
    assert image._repr_png_() == (tmp_path / "a.png").read_bytes()
