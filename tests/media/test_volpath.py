"""The scenes of the benchmark against Mitsuba's `volpath`."""

import numpy as np
import pytest
from scipy import stats

import pathtracer as pt
from tests.support.scenes import FALSE_ALARM
from tools.benchmark.volumes import SCENES, write_scene

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.media]

SIZE, TILE, RUNS = 16, 4, 32


def tiles(image):
    return image.reshape(-1, TILE, SIZE // TILE, TILE, 3).mean(axis=(1, 3), dtype=float)


@pytest.mark.parametrize(("name", "spp"), list(zip(SCENES, (1024, 512, 32), strict=True)))
def test_the_picture_is_mitsubas(mitsuba, corpus, tmp_path, name, spp):
    """Its roulette is off, since with it most of a long walk's light is too rare to be found.

    `volpath` samples a whole path by one channel, which makes red too rare in the dense medium; `volpathmis` does not.
    """
    path = write_scene(name, tmp_path, corpus)
    ours = pt.render(pt.load(path, strict=True, allow=[corpus]), size=(SIZE, SIZE), spp=8 * spp)
    scene, volpath = (
        mitsuba.load_file(str(path), size=SIZE),
        mitsuba.load_dict({"type": "volpathmis" if "dense" in name else "volpath", "rr_depth": 10**6}),
    )
    runs = np.array([mitsuba.render(scene, integrator=volpath, spp=spp, seed=seed) for seed in range(RUNS)])
    assert np.allclose(ours.rgb.mean(axis=(0, 1)), runs.mean(axis=(0, 1, 2)), rtol=0.01)
    noise = np.sqrt(tiles(ours.stderr**2 + runs.var(axis=0, ddof=1) / RUNS)) / TILE
    limit = stats.t.isf(FALSE_ALARM / 2 / noise.size, RUNS - 1) * noise + 1e-3 * tiles(ours.rgb)
    assert (np.abs(tiles(ours.rgb) - tiles(runs.mean(axis=0))) <= limit).all()
    assert np.median(limit / tiles(ours.rgb)) < 0.06
