"""The two kinds of learned table give the directions that their densities claim."""

import numpy as np
import pytest

from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Heap, Table, store, words_of
from pathtracer.compute.types import Floats, Nothing, Words, f32, i32, ti, vec3, vec4
from pathtracer.lights import portals
from pathtracer.sampling import directions
from pathtracer.sampling.discrete import choose, cumulative
from pathtracer.sampling.sobol import to_unit
from pathtracer.testing.chi_square import fit_sphere
from tests.support.significance import threshold

pytestmark = pytest.mark.usefixtures("device")
BITS = np.random.default_rng(0).integers(2**32, size=(200_000, 4), dtype=np.uint32)


@kernel
def _ask(words: Words, table: i32, box: i32, x: f32, samples: i32, queries: Words, out: Floats) -> Nothing:
    """Without a `box` the table is one of directions. A query is four random words, or a direction."""
    for index in range(ti.raw_div(out.shape[0], 4)):
        bits, origin = ti.static(Table(queries, ("u4", 4)))[index], vec3(x, 0, 0)
        record, direction = ti.static(Table(words, portals.PORTALS, 1))[box], ti.bit_cast(bits.xyz, f32)
        if box:
            if samples:
                panel = choose(words, table, portals.PANELS, bits.x).index
                within = choose(words, portals.bins_of(record, panel), portals.BINS, bits.y).index
                direction = portals.direction_through(record, panel, within, origin, bits.zw)
            store(out, index, vec4(direction, portals.look_up(words, record, table, origin, direction).pdf))
        else:
            if samples:
                direction = directions.sample(words, table, to_unit(bits.xy))
            store(out, index, vec4(direction, directions.look_up(words, table, direction).density))


def assert_follows_its_density(heap, table, box=0, x=0):
    def ask(samples, queries):
        out = np.zeros((len(queries), 4), np.float32)
        _ask(heap.words(), table, box, x, samples, words_of(queries), out.ravel())
        return out.astype(float)

    def pdf(toward):
        return ask(False, np.pad(toward, ((0, 0), (0, 1))).astype(np.float32))[:, 3]

    sampled = ask(True, BITS)[:, :3]
    valid = sampled.any(axis=1)
    assert fit_sphere(sampled[valid], pdf, total=len(sampled)).p_value > threshold(3)
    return 1 - valid.mean()


def test_directions():
    heap = Heap()
    tables = directions.tables(np.random.default_rng(1).random((2, directions.BINS)) ** 3)
    assert assert_follows_its_density(heap, heap.add(tables) + tables.shape[1]) == 0


@pytest.mark.parametrize("x", [0, -1.5], ids=["inside", "outside"])
def test_portals(x):
    heap, random = Heap(), np.random.default_rng(2)
    ramps = 1 + np.arange(portals.BINS) // 16 + 3 * (np.arange(portals.BINS) % 16)
    bins = heap.add(cumulative(ramps ** random.random((portals.PANELS, 1))))
    box = heap.add(np.array(((-1, -0.7, -2), (3, 2, 3.5), bins), portals.PORTALS))
    wasted = assert_follows_its_density(heap, heap.add(cumulative(random.random(portals.PANELS))), box, x)
    assert (wasted > 0) == (x < -1)


def test_the_bins_cover_the_sphere():
    assert directions.solid_angles().sum() == pytest.approx(4 * np.pi, rel=0.01)
