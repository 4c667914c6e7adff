"""Works out how coarsely an exporter rounded a model, from the numbers themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pathtracer.scene.mesh import Mesh

# Sixteen vertices of each mesh are examined. The golden ratio spreads them over its list.
_SAMPLE = np.arange(16) * (np.sqrt(5) - 1) / 2 % 1
# These steps are tried, coarsest first: decimal places, and glTF's normalised 16-bit integers.
_STEPS = sorted([*10.0 ** -np.arange(7), 1 / 32767, 1 / 65535], reverse=True)
_SIGNIFICANT_DIGITS = (5, 6)
_FLOAT32, _FLOAT64 = 2.0**-23, 2.0**-48  # Numbers of each type have this relative error.
# Round numbers such as 2.5 were chosen, not rounded. So the largest must be at least this many steps from zero.
_FINE, _MIN_FINE_STEPS, _MIN_COARSE_STEPS = 2e-3, 2**8, 2**12


@dataclass(frozen=True)
class Rounding:
    """Holds the steps to which numbers were rounded: a mesh's in its own space, and a placement's in the world."""

    of_mesh: np.ndarray
    of_placement: np.ndarray

    @classmethod
    def of(cls, meshes: Sequence[Mesh], transforms: np.ndarray) -> Self:
        """Finds each object's steps. The transforms must be as they were written, not yet moved to another origin."""
        distinct = {id(mesh): mesh.positions for mesh in meshes}
        samples = np.array(
            [rows[(_SAMPLE * len(rows)).astype(int)].ravel() for rows in distinct.values()], float
        )
        row_of = {key: row for row, key in enumerate(distinct)}
        rows = [row_of[id(mesh)] for mesh in meshes]
        linear = transforms[:, :3, :3].reshape(-1, 9)
        is_turned = np.count_nonzero(linear, axis=1) > 3
        turned = _steps(linear) * is_turned * np.abs(samples).max(axis=1)[rows]
        # A point on a tilted plane has two or more coordinates with many digits. A position that was typed in rarely
        # has.
        translations = transforms[:, :3, 3]
        is_long = np.abs(translations - translations.round(2)) > _FLOAT32 * np.abs(translations)
        has_many_digits = is_long.sum(axis=1) > 1
        return cls(_steps(samples)[rows], _steps(translations) * has_many_digits + 3 * turned)

    def __getitem__(self, index: int | np.ndarray) -> Self:
        return type(self)(self.of_mesh[index], self.of_placement[index])

    def most(self, transforms: np.ndarray) -> np.ndarray:
        """Returns, for each object, an upper bound on `across` for all its faces."""
        return self.of_mesh * np.abs(transforms[..., :3, :3]).sum(axis=(-2, -1)) + 2 * self.of_placement

    def across(self, normals: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """Returns how far rounding may have parted each face from another that lay in its plane.

        `linear` and this `Rounding` both have an entry for each face, which is that of its object.
        """
        in_mesh = np.einsum("fi,fij->fj", normals, linear)
        return self.of_mesh * _tilted_length(in_mesh) + self.of_placement * _tilted_length(normals)


def _tilted_length(normals: np.ndarray) -> np.ndarray:
    """Returns each normal's L1 norm, or 0 if it lies along an axis, since all of such a plane is rounded alike."""
    x, y, z = np.abs(normals).T
    total = x + y + z
    return np.where(np.maximum(np.maximum(x, y), z) < (1 - _FLOAT32) * total, total, 0)


def _steps(numbers: np.ndarray) -> np.ndarray:
    """Returns, for each row, the coarsest step to which its largest numbers can have been rounded."""
    sizes = np.abs(numbers)
    largest = sizes.max(axis=1)
    with np.errstate(over="ignore"):
        noise = np.where((sizes.astype(np.float32) == sizes).all(axis=1), _FLOAT32, _FLOAT64)
    allowed = noise[:, None] * sizes

    def fits(step: np.ndarray | float) -> np.ndarray:
        return (np.abs(sizes - np.rint(sizes / step) * step) <= allowed).all(axis=1)

    fixed = np.select([fits(step) for step in _STEPS], _STEPS)
    fixed *= largest >= fixed * np.where(fixed < _FINE, _MIN_FINE_STEPS, _MIN_COARSE_STEPS)
    # With a fixed count of significant digits, as C's %g writes, larger numbers have larger steps.
    decades = 10 ** np.floor(np.log10(np.maximum(sizes, 1e-30)))
    lasts = [10.0 ** (1 - digits) for digits in _SIGNIFICANT_DIGITS]
    floating = np.select([fits(decades * last) for last in lasts], lasts) * decades.max(axis=1)
    floating *= ~fits(decades / 100)  # A number of three digits was chosen, not rounded.
    return np.maximum.reduce([fixed, floating, noise * largest])
