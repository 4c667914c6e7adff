"""Bright patches are found, and give the directions that their densities claim."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Table, store, words_of
from pathtracer.compute.types import Floats, Nothing, Words, i32, ti, vec3, vec4
from pathtracer.pilot.patches import fit_patches, sharpest
from pathtracer.sampling import patches
from pathtracer.testing.chi_square import fit_sphere
from tests.support.significance import threshold

TURN = Rotation.from_euler("xyz", (20, 35, 50), degrees=True).as_matrix()


def spot(centre, size, count, seed=0):
    points = np.random.default_rng(seed).uniform(-0.5, 0.5, (count, 3)) * (*size, 0)
    return np.hstack([(points + centre) @ TURN, np.tile(TURN[2], (count, 1))]).astype(np.float32)


@kernel
def _ask(words: Words, samples: i32, queries: Words, out: Floats) -> Nothing:
    for index in range(ti.raw_div(out.shape[0], 4)):
        patch, query = ti.static(Table(words, patches.PATCH))[0], ti.static(Table(queries, ("f4", 3)))[index]
        found = vec4(query, patches.density(patch, vec3(0), query))
        if samples:
            sampled = patches.sample(patch, vec3(0), query.xy)
            found = vec4(sampled.direction, sampled.density)
        store(out, index, found)


@pytest.mark.usefixtures("device")
def test_directions_follow_their_density():
    patch = fit_patches(spot((0.3, 0, 1), (1.5, 0.8), 15), np.ones(15))

    def ask(samples, queries):
        out = np.zeros((len(queries), 4), np.float32)
        _ask(words_of(patch), samples, words_of(queries.astype(np.float32)), out.ravel())
        return out.astype(float)

    sampled = ask(True, np.random.default_rng(1).random((200_000, 3)))
    assert fit_sphere(sampled[:, :3], lambda toward: ask(False, toward)[:, 3]).p_value > threshold(1)
    on_host = patches.densities(patch[0], np.zeros((1, 3)), sampled[:, :3])
    missed = on_host == 0  # Rounding may put a direction just beyond the patch's edge.
    assert missed.mean() < 1e-4
    assert np.allclose(on_host[~missed], sampled[~missed, 3], rtol=1e-4)


def test_patches_cover_two_spots_and_little_else():
    def both(count, seed):
        return np.vstack([spot(centre, (0.3, 0.2), count, seed) for centre in ((0, 0, 2), (3, 1, -2))])

    found, unseen = fit_patches(both(500, 0), np.ones(1000)), both(500, 1)[:, :3]
    assert found["area"].sum() < 2 * (2 * 0.3 * 0.2)  # a rectangle around a triangle has twice its area
    assert (sharpest(found, np.zeros_like(unseen), unseen) < patches.PATCHES).mean() > 0.97


@pytest.mark.parametrize("keys", [spot((0, 0, 1), (1, 1), 7), spot((0, 0, 1), (1, 0), 99), np.ones((99, 6))])
def test_points_that_show_no_area_give_no_patch(keys):
    assert len(fit_patches(keys, np.ones(len(keys)))) == 0
