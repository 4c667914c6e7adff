"""Bakes the albedo tables of `pathtracer.bsdf.kulla_conty` from the microfacet terms that kernels use.

Run it after any change to a distribution or a masking term: `python tools/bake_albedo.py`.
"""

import itertools
from typing import Any

import numpy as np

from pathtracer.bsdf import fresnel, microfacet
from pathtracer.bsdf.kulla_conty import TABLE_FILE
from pathtracer.bsdf.tables import SIZE
from pathtracer.bsdf.types import DISTRIBUTIONS, MASKINGS
from pathtracer.compute import backend
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import store
from pathtracer.compute.types import Floats, Nothing, Ref, f32, i32, ti, vec2, vec3
from pathtracer.compute.vectors import dot
from pathtracer.packed.features import BsdfFeatures, Features

POINTS, GENERATOR = 17711, 10946  # consecutive Fibonacci numbers make an even lattice on the square
LEAST_COSINE = 1e-7  # stands for the limit at the horizon: far below the narrowest lobe's alpha
STEP = 2.0**-15  # rounding to it halves the file

Microsurface: Any = ti.types.struct(roughness=f32, anisotropy=f32, distribution=i32, masking=i32)


@kernel
def integrate(features: Ref, distribution: i32, masking: i32, table: Floats) -> Nothing:
    """Over visible normals, a reflection's weight is G / G1(view). At roughness 0 that is the mirror's G."""
    for cell in range(SIZE * SIZE):
        material = Microsurface(cell // SIZE / (SIZE - 1), 0, distribution, masking)
        alpha = microfacet.widths(material)
        cosine = ti.max((cell % SIZE / (SIZE - 1)) ** 2, LEAST_COSINE)
        outgoing = vec3(ti.sqrt(1 - cosine * cosine), 0, cosine)
        total = ti.Vector([0, 0], ti.f64)
        for point in range(POINTS):
            u = (vec2(point, point * GENERATOR % POINTS) + 0.5) / POINTS
            half = microfacet.sample_visible(features, material, alpha, outgoing, u)
            incoming = 2 * dot(outgoing, half) * half - outgoing
            if incoming.z > 0:
                terms = microfacet.terms(features, material, alpha, outgoing, incoming, half)
                grazing = fresnel.schlick_weight(dot(outgoing, half))
                total += vec2(1 - grazing, grazing) * (terms.masking / terms.visible)
        mean = ti.cast(total / POINTS, f32)
        store(table, cell, mean)


def bake(distribution: str, masking: str) -> np.ndarray:
    table = np.zeros((SIZE, SIZE, 2), np.float32)
    integrate(
        Features(BsdfFeatures(ggx=True, beckmann=True)),
        DISTRIBUTIONS.index(distribution),
        MASKINGS.index(masking),
        table.reshape(-1),
    )
    return np.rint(table / STEP) * STEP


def main() -> None:
    backend.acquire(main, "cpu")
    tables: dict[str, Any] = {
        " ".join(form): bake(*form) for form in itertools.product(DISTRIBUTIONS, MASKINGS)
    }
    np.savez_compressed(TABLE_FILE, **tables)


if __name__ == "__main__":
    main()
