"""Native code gives the bytes of Taichi's own compiler, for every kernel, and gives way to it where it must."""

import re
from pathlib import Path

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.compute import launching
from pathtracer.compute.native.kernel import NativeKernel
from pathtracer.compute.native.loops import Loop
from pathtracer.formats import scanner
from pathtracer.testing import assert_conserves_energy
from tests.support.scenes import BOX, QUAD, glow, place, same

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.exact_kernels,
    pytest.mark.filterwarnings("error:Taichi's own compiler"),
]
VIEW = {"size": (24, 16), "spp": 8}
NOISE = pt.Texture(np.random.default_rng(0).uniform(0.4, 0.9, (4, 4, 3)))


def room(*objects):
    return pt.Scene(
        [*objects, place(QUAD, pt.Lambert(NOISE), translate=(0, 0, -1), scale=9)],
        lights=[pt.PointLight((1, 2, 3), intensity=9)],
        environment=0.2,
        cameras=[pt.Camera((0, 1, 4))],
    )


CASES = {
    "media": (room(place(BOX, pt.Glass(roughness=0.3)).replace(medium=pt.Medium(scattering=2))), {}),
    "photons": (room(place(pt.shapes.sphere(), pt.Glass(), scale=0.5)), {"integrator": "photon"}),
    "motion": (
        room(place(BOX, pt.CookTorrance(roughness=0.3)).replace(motion=pt.Motion(velocity=(9, 0, 0)))),
        {"shutter": 0.05, "aovs": ["normal", "depth"]},
    ),
}


@pytest.mark.parametrize(("scene", "options"), CASES.values(), ids=CASES)
def test_both_back_ends_give_the_same_bytes(scene, options, monkeypatch):
    native = pt.render(scene, **VIEW, **options)
    assert native.rgb.min() > 0
    monkeypatch.setenv("PATHTRACER_JIT", "1")
    monkeypatch.delattr(NativeKernel, "launch")
    assert same(native, pt.render(scene, **VIEW, **options))


def test_every_kernel_runs_as_native_code(monkeypatch):
    ran, launch = set(), NativeKernel.launch

    def noted_launch(kernel, *arguments):
        launch(kernel, *arguments)
        ran.add(kernel._function.__name__)

    monkeypatch.setattr(NativeKernel, "launch", noted_launch)
    with pt.Renderer(room(place(BOX, glow(NOISE)))) as renderer:
        renderer.render(**VIEW, aovs=["normal", "cryptomatte"])
        renderer.rasterize(size=(8, 8), pipeline="deferred", ao="ssao", aovs=["normal"])
        renderer.rasterize(size=(8, 8), visibility="scan-line")
        renderer.intersect(*renderer.camera_rays(size=(4, 4)))
        renderer.sample_lights(np.ones((4, 3)), np.full((4, 3), 0.5))
    lit = pt.Scene(
        [place(BOX, pt.Lambert(0.5))],
        lights=[pt.PointLight((2, 3, 2))],
        environment=pt.Environment(np.random.default_rng().random((4, 8, 3))),  # No cache has this sky.
        cameras=[pt.Camera((1, 2, 3))],
    )
    pt.compare(lit, np.zeros((16, 16, 3), np.float32), engine="three.js", diagnosis=False)
    assert_conserves_energy(pt.Lambert(0.5))
    sources = "".join(path.read_text() for path in Path(pt.__file__).parent.rglob("*.py"))
    assert ran == set(re.findall(r"^@kernel\ndef (\w+)", sources, re.M))


@pytest.mark.usefixtures("broken_compiler")
def test_without_a_compiler_taichi_serves_with_a_notice():
    launching._give_notice.cache_clear()
    scene = pt.Scene([place(QUAD, glow(0.25), scale=9)], cameras=[pt.Camera((0, 0, 1))])
    with pytest.warns(pt.PathtracerWarning, match="Taichi's own compiler is used"):
        image = pt.render(
            scene, size=(4, 4), spp=2, max_bounces=0, clamp=9, smooth_terminator=True, pilot=False
        )
    assert image.rgb == pytest.approx(0.25)


@pytest.mark.usefixtures("broken_compiler")
def test_without_a_compiler_a_loop_is_compiled_here():
    assert Loop(scanner._count_words._function)(np.frombuffer(b"1 2\n3\n", np.uint8)) == (4, 3)
