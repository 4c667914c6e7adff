"""The denoiser lowers the error at every count of samples, and its guides follow mirrors and glass."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.film.picture import picture_of
from pathtracer.options.resolve import resolve_options
from tests.support.scenes import BOX, MIRROR, QUAD, place

pytestmark = pytest.mark.usefixtures("device")


def assert_never_harms(renderer, shown, counts, **options):
    truth = shown(renderer.render(spp=4096, seed=9, **options))
    for spp in counts:
        image = renderer.render(spp=spp, denoise=True, **options)
        denoised = np.square(shown(image) - truth).mean()
        image = pt.Image(
            image.rgb, image.alpha, aovs={k: v for k, v in image.aovs.items() if "denoised" not in k}
        )
        assert denoised < np.square(shown(image) - truth).mean(), spp


def test_thin_legs_in_the_studio_keep_their_edges(oidn):
    brown = pt.Lambert((0.1, 0.05, 0.02))
    legs = [
        place(BOX, brown, scale=(0.05, 1, 0.05), rotate=(0, 0, 6 * x), translate=(0.2 * x, 0, 0))
        for x in (-2, -1, 1, 2)
    ]

    def shown(image):
        return picture_of(image.rgb, image.alpha, image.aovs, 0, "pbr-neutral", 0).astype(float)

    with pt.Renderer(pt.Scene(legs), studio=True) as renderer:
        assert_never_harms(
            renderer, shown, [4, 32, 256], camera=pt.Camera((0, 0.6, 1.8)), size=(48, 48), pilot=False
        )


def test_a_texture_finer_than_the_pixels_is_not_aliased(oidn):
    weave = np.random.default_rng(0).uniform(0.05, 0.8, (1024, 1024, 1)).repeat(3, 2).astype("f4")
    cloth = place(QUAD, pt.Lambert(pt.Texture(weave)), rotate=(0, 0, 10))
    with pt.Renderer(pt.Scene([cloth], environment=1.0, cameras=[pt.Camera((0, 0, 1.6))])) as renderer:
        shown = lambda image: image.aovs.get("denoised", image.rgb)  # noqa: E731
        assert_never_harms(renderer, shown, [16, 256], size=(48, 48), pilot=False)


def test_the_guides_are_of_what_a_mirror_shows_and_are_blurred_like_the_image():
    """The camera looks at a mirror that shows, in its left half, a wall behind the camera."""
    wall = place(QUAD, pt.Lambert((0.2, 0.4, 0.6)), translate=(-5, 0, 2), scale=10)
    camera = pt.Camera((0, 0, 1), projection="orthographic", height=0.1)
    with pt.Renderer(pt.Scene([place(QUAD, MIRROR), wall], environment=0, cameras=[camera])) as renderer:
        options = resolve_options(renderer._context.scene, {"size": (3, 1), "spp": 256})
        albedo, normal = renderer._context.tracer.guides(options)
    assert albedo[0] == pytest.approx(np.outer([1, 0.5, 0], (0.2, 0.4, 0.6)), abs=0.01)
    assert normal[0, 0] == pytest.approx([0, 0, -1])
