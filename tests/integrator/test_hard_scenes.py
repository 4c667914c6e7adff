"""The corpus's scenes of hard light, against long renders by Mitsuba."""

import numpy as np
import pytest

import pathtracer as pt
from tools.benchmark.caustics import for_mitsuba, load

pytestmark = [
    pytest.mark.exact_kernels,
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("ignore::pathtracer.PathtracerWarning"),
]
SIZE = (16, 16)


def with_larger_lamp(scene, factor):
    """Mitsuba's paths never find a lamp of 5 mm through glass."""
    *others, lamp = scene.objects
    centre = lamp.mesh.positions.mean(axis=0)
    mesh = lamp.mesh.replace(positions=centre + factor * (lamp.mesh.positions - centre))
    material = lamp.material.replace(emission=np.divide(lamp.material.emission, factor**2))
    return scene.replace(objects=[*others, lamp.replace(mesh=mesh, material=material)])


@pytest.mark.parametrize(("name", "kind"), [("veach-bidir", "path"), ("volumetric-caustic", "volpath")])
def test_light_paths_agree_with_mitsuba(corpus, mitsuba, tmp_path, name, kind):
    scene = load(corpus, name)
    scene = with_larger_lamp(scene, 40) if kind == "volpath" else scene
    loaded = for_mitsuba(mitsuba, scene, SIZE, tmp_path)
    integrator = mitsuba.load_dict({"type": kind, "max_depth": scene.settings.max_bounces + 1})
    runs = np.array([mitsuba.render(loaded, integrator=integrator, spp=2048, seed=seed) for seed in range(8)])
    noise = runs.std(axis=0, ddof=1) / 8**0.5
    theirs = pt.Image(runs.mean(axis=0), np.ones(SIZE, np.float32), stderr=noise, metadata={"replicates": 8})
    ours = pt.render(scene, size=SIZE, spp=2048, filter="box", integrator="photon")
    assert pt.compare(theirs, ours, tolerance=0.02).verdict != "fail"
    is_wall = ours.rgb < 1  # The few pixels of the lamps would outweigh the rest.
    assert ours.rgb[is_wall].mean() == pytest.approx(theirs.rgb[is_wall].mean(), rel=0.015)
