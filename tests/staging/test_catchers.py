"""A catcher's shadow has a colour and an error, and does not depend on the count of samples."""

import numpy as np
import pytest
from PIL import Image as Picture

import pathtracer as pt
from pathtracer.images.color import srgb_to_linear
from tests.staging.test_mattes import CATCHER, DISK, SUN, assert_share, under
from tests.support.scenes import MIRROR, QUAD, glow, place, small

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.exact_kernels]
GREEN = np.array([0.1, 0.8, 0.3])
# A model that glows in places is no lamp. This one hides half of a sky of 1, and gives its own radiance there.
GLOWING = DISK.replace(
    material=glow(pt.Texture(np.full((2, 2, 3), 3 * GREEN, np.float32)), double_sided=True)
)
SHADOW = 0.5 + 1.5 * GREEN
NOISY = {"sampler": "independent", "pilot": False}


@pytest.mark.parametrize("spp", [2, 256])
def test_the_layer_has_the_colour_and_the_added_light_at_any_count_of_samples(spp):
    side = 8 * round((256 / spp) ** 0.5)
    image = small(under(GLOWING, backdrop=0.5), spp, (side, side))
    assert image.aovs["shadow_catcher"].mean(axis=(0, 1)) == pytest.approx(SHADOW, rel=0.02)
    assert image.rgb == pytest.approx(0.5 * image.aovs["shadow_catcher"])


def test_green_glass_casts_a_green_shadow():
    pane = place(QUAD, pt.Glass(base_color=GREEN, ior=1, thin_walled=True), translate=(0, 0, 1))
    image = small(under(pane, lights=[SUN], environment=0), 4, transparent=True, integrator="path")
    assert image.aovs["transmittance"].mean(axis=(0, 1)) == pytest.approx(GREEN, rel=1e-4)
    assert image.alpha == pytest.approx(1 - GREEN.mean(), rel=1e-4)


def test_a_glossy_floor_shows_a_reflection():
    scene = under(GLOWING).replace(objects=[CATCHER.replace(material=MIRROR), GLOWING])
    assert small(scene, 4, backdrop=1).rgb.mean(axis=(0, 1)) == pytest.approx(3 * GREEN, rel=1e-4)


def test_a_colour_that_the_light_lacks_is_shadowed_like_the_others():
    assert_share(small(under(DISK, environment=(1, 0, 0)), backdrop=1).rgb[..., 1], 0.5)


def test_the_error_is_that_of_the_ratio():
    """Each of 64 pixels has 256 independent tosses. The mean of their variances has 192 degrees of freedom."""
    tosses = pytest.approx(0.25 / 256, rel=4 * np.sqrt(2 / 192))
    clear, laid = (
        small(under(DISK), **NOISY, **options) for options in ({"transparent": True}, {"backdrop": 2})
    )
    for errors in clear.stderr_of["alpha"], clear.stderr_of["shadow_catcher"], laid.stderr / 2:
        assert np.mean(errors**2) == tosses
    assert clear.metadata["relative_error"] ** 2 == tosses
    # The two lights are noisy under two suns, but their ratio is not.
    suns = [SUN, pt.DirectionalLight((1, 0, -0.2))]
    assert not small(under(lights=suns), 8, backdrop=1, **NOISY).stderr.any()


@pytest.mark.parametrize("options", [{"transparent": True}, {"backdrop": 1}, {}], ids=str)
def test_a_target_error_covers_the_shadow(options):
    image = small(under(DISK), None, target_error=0.02, **NOISY, **options)
    assert image.metadata["stopped_by"] == "target_error"
    assert image.aovs["shadow_catcher"][..., 0].std() < 0.02 * (1 + 4 / np.sqrt(128))


@pytest.mark.parametrize("options", [{"transparent": True}, {"backdrop": (1, 0.5, 0)}, {}], ids=str)
def test_a_merge_divides_once(options, tmp_path):
    """With few samples the divisor is noisy, so the mean of the ratios is not the ratio of the means."""
    scene = under(GLOWING, lights=[pt.DirectionalLight((1, 0, -0.3), intensity=9)])
    for first in range(4):
        small(scene, 2, first_sample=2 * first, **NOISY, **options).save(tmp_path / f"{first}.exr")
    paths = sorted(tmp_path.iterdir())
    merged, whole = pt.merge([pt.merge(paths[:3]), paths[3]]), small(scene, 8, **NOISY, **options)
    assert merged.aovs.keys() == whole.aovs.keys()
    for ours, expected in (
        (merged.rgb, whole.rgb),
        (merged.alpha, whole.alpha),
        *zip(map(merged.aovs.get, whole.aovs), whole.aovs.values(), strict=True),
    ):
        assert ours == pytest.approx(expected, abs=1e-5)


def test_a_transparent_picture_has_the_tint_over_white_and_the_added_light_over_grey(tmp_path):
    shadows = np.float32([[GREEN, [0.5] * 3, [1] * 3, [2] * 3]])
    layers = {"shadow_catcher": shadows, "transmittance": shadows}
    pt.Image(0 * shadows, (1 - shadows.mean(axis=2)).clip(0), aovs=layers).save(tmp_path / "a.png")
    pixels = np.asarray(Picture.open(tmp_path / "a.png")) / 255
    light, through = srgb_to_linear(pixels[..., :3]) * pixels[..., 3:], 1 - pixels[..., 3:]
    assert light + through == pytest.approx(shadows.clip(0, 1), abs=0.01)
    assert (light + 0.18 * through)[0, 1:] == pytest.approx(0.18 * shadows[0, 1:], abs=0.01)


def test_a_shadow_fades_out_before_the_edge_and_a_crop_keeps_its_place():
    scene = under(DISK, lights=[SUN], environment=0, backdrop=1)
    whole = small(scene, 2, (16, 8), shadow_fade=0.25).rgb[..., 0]
    assert (whole[[0, -1]] == 1).all() and (whole[:, [0, -1]] == 1).all() and not whole[2:-2, 2:-2].any()
    assert whole[1, 8] == pytest.approx(0.5)
    assert np.array_equal(
        small(scene, 2, (16, 8), shadow_fade=0.25, crop=(0, 1, 5, 4)).rgb[..., 0], whole[1:5, :5]
    )
    with pytest.raises(pt.InputError, match="shadow_fade"):
        small(scene, shadow_fade=0.6)
