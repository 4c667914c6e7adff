"""Calls the kernels' `sample` and `evaluate` on arrays, as an integrator does. All tests share one kernel."""

from typing import NamedTuple

import numpy as np

from pathtracer import backend
from pathtracer.backend import Floats, Nothing, Ref, Words, i32, ti
from pathtracer.bsdf import albedos, microfacet, scattering
from pathtracer.bsdf.types import Direction, Surface
from pathtracer.device.layout import MATERIAL
from pathtracer.device.pack_materials import MaterialPacker
from pathtracer.records import Heap, Table, View, store
from pathtracer.scene.material import MODELS
from tests.support.reference_bsdfs import direction, hemisphere_rule

UP = (0, 0, 1)
_Row = ti.types.vector(10, ti.f32)


class Features(NamedTuple):
    models: tuple = tuple(MODELS)
    glossy: bool = True
    disney: bool = True
    phong: bool = True
    transmissive: bool = True
    ggx: bool = True
    beckmann: bool = True
    energy_preserving: bool = True
    extended: bool = True
    albedo_tables: bool = True
    sheen: bool = True
    iridescent: bool = True


class Answer(NamedTuple):
    incoming: np.ndarray
    value: np.ndarray
    pdf: np.ndarray
    singular: np.ndarray
    valid: np.ndarray
    only_singular: np.ndarray

    @property
    def weight(self):
        """What a path's throughput is multiplied by."""
        used = (self.valid & (self.pdf > 0))[:, None]
        return np.divide(self.value, self.pdf[:, None], out=np.zeros_like(self.value), where=used)


class _Scene(View):
    def __init__(self, features, heap, queries):
        self.features, self.materials, self.vec4s = (
            features,
            Table(heap, MATERIAL, 1),
            Table(heap, ("f4", 4), 1),
        )
        self.queries = Table(queries, ("f4", (2, 3)))


@ti.kernel
def _run(
    features: Ref,
    heap: Words,
    address: i32,
    inside: i32,
    normals: ti.types.matrix(3, 3, ti.f32),
    samples: i32,
    queries: Floats,
    answers: Floats,
) -> Nothing:
    """A query is `outgoing`, then `incoming` or three random numbers."""
    for index in range(ti.raw_div(queries.shape[0], 6)):
        scene = ti.static(_Scene(features, heap, queries))
        material = scene.materials[address].parameters
        outgoing, given = scene.queries[index]
        surface = Surface(1, inside, normals[0, :], normals[1, :], normals[2, :])
        albedos.fill_in(scene, material, surface, outgoing)
        scattering.prepare(scene, material, surface, outgoing)
        if scattering.bounds_solid(scene, material, surface):
            scattering.set_eta(surface, ti.select(inside, 1 / material.ior, material.ior))
        chosen = Direction(given, False, True)
        if samples:
            facet = microfacet.sample_visible(
                features, material.distribution, surface.alpha, outgoing, given.yz
            )
            chosen = scattering.sample(scene, material, surface, outgoing, given.x, given.yz, facet)
        lit = albedos.toward(scene, material, surface, chosen.incoming)
        found = scattering.evaluate(scene, material, surface, outgoing, chosen.incoming, chosen.singular, lit)
        flags = ti.Vector([chosen.singular, chosen.valid, scattering.is_only_singular(surface)])
        answer = _Row(chosen.incoming, found.value, found.pdf, flags)
        store(answers, index, answer)


class Probe:
    """One material in a vacuum, seen from one side."""

    def __init__(
        self, material, inside=False, diffuse_normal=UP, true_normal=UP, coat_normal=UP, features=None
    ):
        heap = Heap()
        address = MaterialPacker(heap).add(material)
        normals = ti.Matrix(np.array([diffuse_normal, true_normal, coat_normal], np.float32))
        self._arguments = features or Features(), backend.upload(heap.words()), address, int(inside), normals
        self._alpha = max(getattr(material, "roughness", 1) ** 2, 1e-4)

    def evaluate(self, outgoing, incoming):
        return self._ask(False, outgoing, incoming)

    def sample(self, outgoing, numbers):
        """`numbers` is (n, 3): the lobe's, then the direction's."""
        return self._ask(True, outgoing, numbers)

    def albedo(self, cosine, alpha=None):
        """Of reflection, by quadrature, without singular lobes. `alpha` is that of the narrowest lobe."""
        incoming, solid_angle = hemisphere_rule(cosine, alpha or self._alpha)
        return solid_angle @ self.evaluate(direction(cosine), incoming).value

    def _ask(self, samples, outgoing, given):
        queries = np.stack(np.broadcast_arrays(outgoing, given), axis=-2).astype(np.float32)
        answers = backend.upload(np.zeros(queries.size // 6 * _Row.n, np.float32))
        _run(*self._arguments, int(samples), backend.upload(queries), answers)
        rows = backend.download(answers).reshape(-1, _Row.n).astype(np.float64)
        return Answer(rows[:, :3], rows[:, 3:6], rows[:, 6], *(rows[:, 7:] != 0).T)


def random_numbers(seed, count):
    """On the grid that the renderer's sampler uses, strictly between 0 and 1."""
    return (np.random.default_rng(seed).integers(2**23, size=(count, 3)) + 0.5) / 2**23
