"""Shadow catchers, holdouts, hidden and shadowless objects, and backdrops."""

import numpy as np
import pytest
from PIL import Image as Picture

import pathtracer as pt
from pathtracer.options.path import Options
from tests.support.command import run
from tests.support.scenes import BLACK, BOX, MIRROR, QUAD, assert_mean, glow, place, probe, same, small, wall

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.exact_kernels]
CATCHER = place(QUAD, pt.Lambert(0.5), scale=1000).replace(shadow_catcher=True)
DISK = place(pt.shapes.disk(), BLACK, translate=(0, 0, 1))
SUN = pt.DirectionalLight((0, 0, -1), intensity=np.pi)
BOTH = pytest.mark.parametrize(
    "make", [small, lambda s, **k: pt.rasterize(s, size=(8, 8), **k)], ids=["path", "raster"]
)


def under(*objects, **fields):
    """The camera is between the catcher and the objects."""
    return pt.Scene([CATCHER, *objects], **{"environment": 1, "cameras": [probe(distance=0.5)]} | fields)


def assert_share(values, expected):
    """Of 8x8 pixels whose 256 samples each are at worst independent coin tosses; and the shapes are polygons."""
    assert values.mean() == pytest.approx(expected, abs=4 * 0.5 / 128 + 1e-3)


@pytest.mark.parametrize(
    ("blocker", "share"), [(DISK, 0.5), (place(pt.shapes.sphere(), BLACK, translate=(0, 0, 2)), 0.25)]
)
def test_alpha_is_the_share_of_light_that_is_taken(blocker, share):
    image = small(under(blocker), transparent=True)
    assert_share(image.alpha, share)
    assert not image.rgb.any()
    assert "shadow catcher" in Options.biases(image.metadata)[0]
    assert_share(small(under(blocker, environment=2)).rgb / 2, 1 - share)
    assert_share(small(under(blocker, backdrop=(0, 0, 1))).rgb[..., 2], 1 - share)


def test_a_catcher_alone_is_exactly_the_backdrop():
    """Even where a second catcher shades it, and with a lamp."""
    others = DISK.replace(shadow_catcher=True), pt.area_light((2, 0, 1), intensity=9)
    assert not small(under(*others), spp=8, transparent=True).alpha.any()
    image = small(under(*others, backdrop=(0.25, 0.5, 1)), spp=8)
    assert (image.rgb == (0.25, 0.5, 1)).all() and (image.alpha == 1).all()


def test_each_light_counts_by_what_it_gives():
    """The disk hides all of a sun that gives 1, and half of a sky that gives 3."""
    assert_share(small(under(DISK, lights=[SUN], environment=3), transparent=True).alpha, (1 + 1.5) / 4)


def test_a_model_that_glows_in_places_still_casts_its_shadow():
    dim = pt.Lambert(0, emission=pt.Texture(np.full((2, 2, 3), 0.2, np.float32)), double_sided=True)
    assert_share(small(under(DISK.replace(material=dim)), transparent=True).alpha, 0.5 * 0.8)


def test_a_catcher_lights_other_objects():
    patch = place(QUAD, pt.Lambert(1), translate=(0, 0, 1), scale=1e-2)
    camera = pt.Camera((0, 0, 0.5), (0, 0, 1), projection="orthographic", height=1e-3)
    assert_mean(small(under(patch, cameras=[camera]), transparent=True), 0.5, power=0.05)


@BOTH
def test_a_holdout_shows_the_background(make):
    scene = wall(
        glow(5), environment=2, others=[place(QUAD, glow(7), translate=(0, 0, 0.5)).replace(holdout=True)]
    )
    clear = make(scene, transparent=True)
    assert not clear.alpha.any() and not clear.rgb.any()
    assert make(scene).rgb == pytest.approx(2)
    assert make(scene, backdrop=0.25).rgb == pytest.approx(0.25)


@BOTH
def test_a_hidden_object_still_casts_its_shadow_unless_told_not_to(make):
    block = place(BOX, BLACK, translate=(0, 0, 2)).replace(visible_to_camera=False)
    for casts, expected in (True, 0), (False, 0.5):
        scene = wall(
            pt.Lambert(0.5),
            lights=[SUN],
            others=[block.replace(casts_shadows=casts)],
            camera=probe(distance=5),
        )
        image = make(scene, aovs=["object_id"])
        assert image.rgb == pytest.approx(expected, abs=1e-4)
        assert (image.aovs["object_id"] == 1).all()


def test_a_shadowless_object_hides_no_sky_and_gives_its_own_light():
    disk, camera = DISK.replace(casts_shadows=False), probe(distance=0.5)
    assert_mean(small(wall(pt.Lambert(1), environment=1, others=[disk], camera=camera)), 1)
    lamp = disk.replace(material=glow(3, double_sided=True))
    assert_mean(small(wall(pt.Lambert(1), environment=1, others=[lamp], camera=camera)), 2.5, 0.02, 1e-3)
    assert not small(wall(MIRROR, environment=1, others=[disk], camera=camera)).rgb.any()


def test_glass_shows_the_backdrop_with_its_tint():
    slab = place(BOX, pt.Glass(absorption=(0, 1, 2)), scale=(1, 1, 0.5))
    scene = pt.Scene([slab], environment=0, cameras=[probe()])
    through = 0.96**2 * np.exp(-0.5 * np.arange(3))
    assert small(scene, backdrop=0.5).rgb.mean(axis=(0, 1)) == pytest.approx(0.5 * through, abs=4e-3)
    assert_share(small(scene, transparent=True, transparent_glass=True).alpha, 1 - through.mean())
    assert not small(scene, backdrop=0.5, transparent_glass=False).rgb.any()
    assert (small(scene, transparent=True).alpha == 1).all()


def test_a_backdrop_gives_no_light_and_is_not_tone_mapped(tmp_path):
    scene = pt.Scene([place(QUAD, pt.Lambert(1), translate=(0.5, 0, 0))], environment=0.25, cameras=[probe()])
    image = small(scene, backdrop="#ffe0c0", spp=16)
    assert image.rgb[:, 4:] == pytest.approx(0.25)
    image.save(tmp_path / "a.exr")
    pt.read_image(tmp_path / "a.exr").save(tmp_path / "a.png", exposure=2, tonemap="reinhard")
    pixels = np.asarray(Picture.open(tmp_path / "a.png"))
    assert (pixels[:, :4] == (255, 224, 192)).all() and (pixels[:, 4:] == 188).all()


def test_an_image_covers_the_frame_and_a_crop_keeps_its_place(tmp_path):
    stripes = np.zeros((8, 16, 3), np.uint8)
    stripes[:4, 8:] = 255
    Picture.fromarray(stripes).save(tmp_path / "back.png")
    (tmp_path / "s.toml").write_text(
        'backdrop = "back.png"\ncameras = [{ position = [0, 0, 1] }]\nenvironment.radiance = 3'
    )
    assert small(pt.load(tmp_path / "s.toml"), spp=1).rgb == pytest.approx(stripes[:, 4:12] / 255)
    assert small(pt.load(tmp_path / "s.toml"), spp=1, crop=(3, 2, 4, 4)).rgb == pytest.approx(
        stripes[2:6, 7:11] / 255
    )


def test_alpha_has_an_error_and_a_backdrop_takes_it_into_the_colour():
    gauze = wall(pt.Lambert(0, opacity=0.37), others=[DISK.replace(holdout=True)], camera=probe(distance=0.5))
    assert small(gauze, backdrop=1).stderr_of == {}
    # Each of 64 pixels has 256 independent tosses. The mean of their variances has 192 degrees of freedom.
    noisy = {"sampler": "independent", "pilot": False}
    errors = small(gauze, transparent=True, **noisy).stderr_of["alpha"]
    assert small(gauze, backdrop=2, **noisy).stderr[..., 0] == pytest.approx(2 * errors, rel=1e-4)
    assert np.mean(errors**2) == pytest.approx(0.37 * 0.63 / 256, rel=4 * np.sqrt(2 / 192))


def test_a_composite_resumes_and_merges(tmp_path):
    scene, path = under(DISK, backdrop=1), tmp_path / "a.exr"
    first = small(scene, spp=70, checkpoint=path)
    assert same(small(scene, spp=256, checkpoint=path, resume=True), small(scene))
    merged = pt.merge([first, small(scene, seed=1)])
    assert_share(merged.rgb, 0.5)
    assert merged.aovs["transmittance"] == pytest.approx(merged.rgb)
    first.save(path)
    with pytest.raises(pt.InputError, match="needs its exact sums"):
        small(scene, resume=path)


def test_the_ground_lies_under_the_model_and_does_not_change_its_framing(tmp_path, capfd):
    (tmp_path / "s.toml").write_text(
        'objects = [{ shape = "box", translate = [5, 3, 1] }]\nenvironment.radiance = 1'
    )
    images = []
    for flags in [], ["--ground"]:
        flags += [
            "--transparent",
            "--size",
            "24x24",
            "--spp",
            16,
            "--aov",
            "position",
            "-o",
            tmp_path / "a.exr",
        ]
        assert run(capfd, "render", tmp_path / "s.toml", *flags).code == 0
        images.append(pt.read_image(tmp_path / "a.exr"))
    bare, grounded = images
    assert bare.metadata["camera"] == grounded.metadata["camera"]
    assert grounded.aovs["position"][-1, 12, 1] == pytest.approx(2.5, abs=1e-3)
    assert grounded.alpha[bare.alpha == 0].max() > 0.2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: CATCHER.replace(holdout=True), "not both"),
        (lambda: CATCHER.replace(casts_shadows="sometimes"), "casts_shadows"),
        (lambda: pt.Scene(backdrop="whit"), "backdrop.*whit"),
        (lambda: pt.Scene(backdrop=(1, -1, 0)), "backdrop"),
        (lambda: pt.render("cornell-box", studio="yes"), "studio: should be true or false"),
        (lambda: pt.area_light((0, 0, 1), size=0), "size"),
        (lambda: pt.look_at((0, 0, 0)), "same point"),
    ],
)
def test_bad_values(make, message):
    with pytest.raises(pt.InputError, match=message):
        make()
