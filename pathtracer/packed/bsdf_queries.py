"""Evaluates and samples one material on arrays, with the code that the renderers run."""

from typing import Any

import numpy as np

from pathtracer.bsdf import albedos, microfacet, scattering
from pathtracer.bsdf.types import Direction, Surface
from pathtracer.compute.arrays import upload
from pathtracer.compute.driver_quirks import group_size
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Heap, Table, store, words_of
from pathtracer.compute.types import FeaturesRef, Floats, Nothing, Words, i32, ti
from pathtracer.packed.features import BsdfFeatures, Features, SurfaceFeatures
from pathtracer.packed.layout import SurfacesView
from pathtracer.packed.material import by_name, resolve_at_uv
from pathtracer.packed.pack_materials import MaterialPacker
from pathtracer.scene.material import Material

# `given` is the incoming direction, or three random numbers. _NORMALS holds the diffuse, the true and the coat's
# normal.
QUERY = np.dtype([("outgoing", "f4", 3), ("given", "f4", 3), ("uv", "f4", 2), ("inside", "i4")])
_NORMALS = np.dtype(("f4", (3, 3)))
ANSWER = np.dtype(
    [
        ("incoming", "f4", 3),
        ("value", "f4", 3),
        *((name, "f4") for name in ("pdf", "is_delta", "valid", "only_delta")),
    ]
)
_Answer: Any = ti.types.vector(ANSWER.itemsize // 4, ti.f32)


@kernel
def _answer(
    count: i32,
    features: FeaturesRef,
    heap: Words,
    texels: Words,
    address: i32,
    normals: i32,
    samples: i32,
    queries: Words,
    out: Floats,
) -> Nothing:
    ti.loop_config(block_dim=ti.static(group_size()))
    for index in range(count):
        scene = ti.static(SurfacesView(features, heap, texels))
        query = ti.static(Table(queries, QUERY))[index]
        outgoing, given = query.outgoing, query.given
        values = resolve_at_uv(scene, address, query.uv)
        material = by_name(scene, values)
        diffuse_normal, true_normal, coat_normal = ti.static(Table(heap, _NORMALS, 1))[normals]
        surface = Surface(1, query.inside, diffuse_normal, true_normal, coat_normal)
        albedos.fill_in(scene, material, surface, outgoing)
        scattering.prepare(scene, material, surface, outgoing)
        if scattering.bounds_solid(scene, material, surface):
            scattering.set_eta(surface, ti.select(query.inside, 1 / material.ior, material.ior))
        scattering.measure(scene, material, surface, outgoing)
        chosen = Direction(given, False, True)
        if samples:
            facet = microfacet.sample_visible(
                features, material.distribution, surface.alpha, outgoing, given.yz
            )
            chosen = scattering.sample(scene, material, surface, outgoing, given.x, given.yz, facet)
        lit = albedos.toward(scene, material, surface, chosen.incoming)
        found = scattering.evaluate(scene, material, surface, outgoing, chosen.incoming, chosen.is_delta, lit)
        flags = ti.Vector([chosen.is_delta, chosen.valid, scattering.is_only_delta(surface)])
        store(out, index, _Answer(chosen.incoming, found.value, found.pdf, flags))


class PackedBsdf:
    """Packs a material in a vacuum. Its arrays stay on the host, so that it holds no device."""

    def __init__(
        self, material: Material, features: BsdfFeatures | None = None, normals: Any = ((0, 0, 1),) * 3
    ) -> None:
        surface = SurfaceFeatures(
            textured=bool(material.textures),
            tiled=any(each.tiles for each in material.images),
            procedural=material.is_procedural,
            extended_patterns=material.has_extended_patterns,
        )
        self._features = Features(features or BsdfFeatures.of([material]), surface)
        heap = Heap()
        packer = MaterialPacker(heap, self._features.bsdf)
        self._addresses = packer.add(material), heap.add(np.array(normals, np.float32))
        self._arrays = heap.words(), packer.texels()

    def answer(self, queries: np.ndarray, samples: bool) -> np.ndarray:
        """Returns an ANSWER for each QUERY. With `samples` the directions are sampled, and otherwise they are given."""
        out = np.zeros(queries.shape, ANSWER)
        if queries.size:
            arrays = map(upload, self._arrays)
            floats = out.reshape(-1).view(np.float32)
            _answer(
                queries.size,
                self._features,
                *arrays,
                *self._addresses,
                int(samples),
                words_of(queries),
                floats,
            )
        return out
