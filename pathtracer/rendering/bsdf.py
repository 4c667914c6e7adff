"""Evaluates and samples a material's BSDF on NumPy arrays."""

from typing import Any, NamedTuple

import numpy as np

from pathtracer.compute import backend
from pathtracer.errors import InputError
from pathtracer.formats import material_files
from pathtracer.packed.bsdf_queries import QUERY, PackedBsdf
from pathtracer.rendering.arrays import numbers, records, uniform_numbers, unit_vectors
from pathtracer.scene.material import Material
from pathtracer.scene.materials import Mix
from pathtracer.scene.texture import BaseTexture

_MIN_COSINE = 1e-7


class BsdfSamples(NamedTuple):
    """`weight` is value x cosine / pdf. Where a draw gives no direction, all are zero.

    For a mirror's or smooth glass's direction `is_delta` is set, and `pdf` is a plain probability.
    """

    incoming: np.ndarray
    weight: np.ndarray
    pdf: np.ndarray
    is_delta: np.ndarray


class Bsdf:
    """Directions are arrays of shape (..., 3) that point away from the surface, and are broadcast together.

    The front's normal is +Z, and anisotropy lies along +X. A textured material needs `uv`, of shape (..., 2).
    """

    def __init__(self, material: Material, device: str) -> None:
        self._material, self._device = material, device
        self._packed = PackedBsdf(material)

    def evaluate(self, outgoing: Any, incoming: Any, *, uv: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the value times the cosine of `incoming`, (..., 3), and the pdf of `sample`. Delta lobes give 0."""
        found, _ = self._ask(outgoing, unit_vectors(incoming, "incoming"), uv, samples=False)
        return found["value"].copy(), found["pdf"].copy()

    def sample(self, outgoing: Any, u: Any, *, uv: Any = None) -> BsdfSamples:
        """Draw directions. `u` is (..., 3): a number for the lobe and two for the direction, or just the two."""
        u = uniform_numbers(u, "u", 2, 3)
        if u.shape[-1] == 2:  # The lobe is chosen by the low digits, which hardly affect the direction.
            u = uniform_numbers(np.concatenate([u @ [[4093], [4099]] % 1, u], axis=-1), "u", 3)
        found, mirror = self._ask(outgoing, u, uv, samples=True)
        valid = (found["valid"] != 0) & (found["pdf"] > 0)
        pdf = np.where(valid, found["pdf"], 0)
        each = valid[..., None]
        weight = np.divide(found["value"], pdf[..., None], out=np.zeros_like(found["value"]), where=each)
        incoming = np.where(each, found["incoming"] * mirror, 0)
        return BsdfSamples(incoming, weight, pdf, valid & (found["is_delta"] != 0))

    def _ask(self, outgoing: Any, given: np.ndarray, uv: Any, samples: bool) -> tuple[np.ndarray, np.ndarray]:
        """Returns the kernel's answers, and the factors that mirror a direction to the viewer's side, its +Z."""
        material = self._material
        if uv is None and any(
            isinstance(getattr(material, name), BaseTexture) for name in material.parameters()
        ):
            raise InputError("uv: the material has textures, so it needs texture coordinates")
        outgoing = unit_vectors(outgoing, "outgoing")
        uv = numbers((0, 0) if uv is None else uv, "uv", 2)
        queries = records(QUERY, outgoing=outgoing, given=given, uv=uv, inside=outgoing[..., 2] < 0)
        mirror = np.where(queries["inside"][..., None], np.array([1, 1, -1], np.float32), np.float32(1))
        queries["outgoing"][..., 2] = np.maximum(np.abs(outgoing[..., 2]), _MIN_COSINE)
        if not samples:
            queries["given"] *= mirror
        backend.acquire(self, self._device)
        try:
            with backend.using_device():
                found = self._packed.answer(queries, samples)
        finally:
            backend.release(self)
        if material.black_back and not material.is_translucent:
            found["value"][queries["inside"] != 0] = 0
        return found, mirror


def bsdf_of(material: Material | str, *, device: str = "auto") -> Bsdf:
    """Return the BSDF of a material, or of a name in the library, in a vacuum and without opacity or normal maps."""
    material = material_files.material(material) if isinstance(material, str) else material
    if not isinstance(material, Material):
        raise InputError(f"material: should be a Material or a name in the library, got {material!r:.60}")
    if isinstance(material, Mix):
        raise InputError("material: a Mix has no BSDF of its own; take those of its `materials`")
    material = material.replace(bump_map=None) if material.bump_map else material
    if material.uses_object_space:
        raise InputError("material: a texture in object space needs an object, and a BSDF has only `uv`")
    return Bsdf(material, device)
