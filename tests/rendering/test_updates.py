"""A Renderer that is given a changed scene gives a new one's pixels, and builds only what it must."""

import numpy as np
import pytest

import pathtracer as pt
from pathtracer.compute.native.kernel import NativeKernel
from pathtracer.packed import pack_bvh
from tests.support.scenes import BOX, QUAD, glow, place, same

pytestmark = pytest.mark.usefixtures("device")

VIEW = {"size": (12, 12), "spp": 8, "aovs": ["object_id"], "pilot": False}


def yard(color=0.5, lamp=1, sky=0.1, moved=0, fixed=0, mesh=BOX, fov=45):
    objects = [
        place(QUAD, pt.Lambert(0.5), rotate=(-90, 0, 0), scale=9, translate=(fixed, 0, 0)),
        place(QUAD, glow(lamp), rotate=(-90, 0, 0), translate=(1.5, 0, 0)),  # flush with the floor
        place(mesh, pt.Lambert(color), translate=(moved, 0.6, 0)).replace(movable=True),
    ]
    return pt.Scene(objects, environment=sky, cameras=[pt.Camera((0, 3, 5), fov=fov)])


@pytest.mark.parametrize(
    ("change", "builds"),
    [
        ({"color": 0.9}, 0),
        ({"lamp": 3, "sky": 0.3, "fov": 30}, 0),
        ({"moved": -1}, 0),
        ({"mesh": BOX.replace(), "color": 0.1}, 0),
        ({"lamp": 0}, 1),  # it is no longer lifted off the floor
        ({"fixed": 2}, 1),
        ({"mesh": pt.shapes.torus()}, 1),
    ],
)
def test_a_change(monkeypatch, change, builds):
    fresh, built, build = pt.render(yard(**change), **VIEW), [], pack_bvh.build_bvh
    with pt.Renderer(yard()) as renderer:
        before = renderer.render(**VIEW)
        monkeypatch.setattr(pack_bvh, "build_bvh", lambda *a, **k: (built.append(1), build(*a, **k))[1])
        renderer.update(yard(**change))
        after = renderer.render(**VIEW)
    assert (same(after, fresh), same(after, before), len(built)) == (True, False, builds)
    assert after.metadata == fresh.metadata


def test_a_movable_object_looks_the_same():
    still = yard().replace(objects=[item.replace(movable=False) for item in yard().objects])
    first, second = (pt.render(scene, **VIEW).rgb for scene in (yard(), still))
    assert np.isclose(first, second, rtol=1e-4).mean() > 0.98
    assert np.abs(first - second).max() <= 1 / VIEW["spp"]  # One sample of the lamp may differ at an edge.


def test_the_pilot_and_the_rasterizer_follow_a_change():
    with pt.Renderer(yard()) as renderer:
        renderer.render(size=(8, 8), spp=4), renderer.rasterize(size=(8, 8))
        renderer.update(changed := yard(lamp=30, moved=1))
        assert same(renderer.render(size=(8, 8), spp=4), pt.render(changed, size=(8, 8), spp=4))
        assert (renderer.rasterize(size=(8, 8)).rgb == pt.rasterize(changed, size=(8, 8)).rgb).all()


def test_other_values_compile_nothing(monkeypatch):
    kernels, launch = set(), NativeKernel.launch

    def noted_launch(kernel, *arguments):
        kernels.add((kernel, kernel.prepare(*arguments)))
        launch(kernel, *arguments)

    def compiled():
        return len(kernels)

    monkeypatch.setattr(NativeKernel, "launch", noted_launch)

    def painted(color, roughness, metallic):
        paint = pt.CookTorrance(color, roughness=roughness, metallic=metallic)
        return pt.Scene(
            [pt.Object(BOX, paint)], environment=color, lights=[pt.PointLight((2, 2, 2), radius=0.1)]
        )

    with pt.Renderer(painted(0.5, 0.5, 0)) as renderer:
        renderer.render(camera=pt.Camera((0, 0, 3)), **VIEW)
        before = compiled()
        renderer.update(painted(0.9, 0, 1))
        renderer.render(
            camera=pt.Camera((1, 1, 3), projection="equirectangular"), size=(5, 3), spp=300, seed=9
        )
    assert compiled() == before > 0
