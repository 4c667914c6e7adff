"""A scene with fewer kinds of material uses an earlier scene's kernel, and gets the bytes of its own lean one."""

from dataclasses import replace

import pytest

import pathtracer as pt
from pathtracer.packed.features import BsdfFeatures, SurfaceFeatures
from pathtracer.packed.kernel_reuse import MOST_SAMPLES, NEUTRAL_FLAGS, KernelReuse
from tests.support.scenes import QUAD, glow, place, same

pytestmark = pytest.mark.exact_kernels
BALL = pt.shapes.sphere(segments=8)
VIEW = {"size": (24, 16), "spp": 16, "integrator": "path"}
LEAN = [
    [pt.Lambert(0.3)],
    [pt.Glass(roughness=0.2), pt.CookTorrance(roughness=0.4)],
    [pt.Plastic(0.4, roughness=0.3, distribution="beckmann"), pt.Unlit(0.3)],
]
OTHERS = [
    pt.CookTorrance(energy_preserving=True),
    pt.CookTorrance(sheen_color=0.5, iridescence=1),
    pt.Disney(transmission=0.5),
    pt.Conductor(eta=0.2, k=3),
]


def row(materials, lamp=None):
    balls = [
        place(BALL, each, translate=(index - 0.5, 0, 0), scale=0.45) for index, each in enumerate(materials)
    ]
    lamp = place(QUAD, lamp or glow(9), translate=(0, 2, 1), rotate=(90, 0, 0))
    wall = place(QUAD, pt.Lambert(0.5), translate=(0, 0, -1), scale=9)
    return pt.Scene([*balls, lamp, wall], environment=0.3, cameras=[pt.Camera((0, 1, 3))])


def features_of(renderer):
    return renderer._context.tracer.packed.features.bsdf


def test_a_wider_kernel_gives_the_same_bytes(device):
    everything = [*(each for materials in LEAN for each in materials), *OTHERS]
    with pt.Renderer(row(everything, pt.CookTorrance(clearcoat=1, emission=9))) as renderer:
        wide = features_of(renderer)
        assert [name for name in NEUTRAL_FLAGS if not getattr(wide, name)] == []
        for materials in LEAN:
            renderer.update(row(materials))
            assert same(renderer.render(**VIEW), pt.render(row(materials), **VIEW))
            assert features_of(renderer).models == wide.models


def test_only_a_short_render_with_fewer_materials_reuses_a_kernel():
    reuse, lean = KernelReuse(), BsdfFeatures()
    plain = SurfaceFeatures()
    wide = reuse.features_for(replace(lean, models=(pt.Lambert, pt.Conductor), glossy=True, ggx=True), plain)
    assert reuse.features_for(lean, plain) == wide
    for other in replace(lean, sheen=True), replace(lean, models=(pt.Glass,)):
        assert reuse.features_for(other, plain) == other
    assert reuse.features_for(lean, SurfaceFeatures(textured=True)) == lean
    reuse.samples = MOST_SAMPLES + 1
    assert reuse.features_for(lean, plain) == lean
