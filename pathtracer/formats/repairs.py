"""Repairs the vertex attributes that exporters get wrong, where the surface itself is sound."""

from typing import Any

import numpy as np

from pathtracer.formats import omissions
from pathtracer.scene.mesh import Mesh

UNUSED_VERTICES = "vertices that no face has are not finite, and are ignored"
_STAND_INS = {
    "normals": (0, "normals are not finite, and are left out"),
    "uvs": (0, "texture coordinates are not finite, and become 0"),
    "colors": (1, "vertex colours are not finite, and become white"),
    "tangents": (0, ""),
}


def repaired_mesh(positions: Any, triangles: Any, **attributes: np.ndarray | None) -> Mesh:
    """Builds a mesh and repairs its attributes. A position that is not finite is refused if a triangle uses it."""
    if not np.isfinite(positions).all():
        is_finite = np.isfinite(positions).all(axis=1)
        unused = ~is_finite & ~np.isin(np.arange(len(positions)), triangles)
        positions = np.where(unused[:, None], positions[is_finite.argmax()], positions)
        omissions.repaired(unused.sum(), UNUSED_VERTICES)
    kept = {name: finite_rows(name, rows) for name, rows in attributes.items() if rows is not None}
    if "tangents" in kept and (missing := np.count_nonzero(~kept["tangents"][:, :3].any(axis=1))):
        omissions.repaired(missing, "tangents are zero or not finite, so those of their mesh are generated")
        del kept["tangents"]
    return Mesh(positions, triangles, **kept)


def finite_rows(name: str, rows: np.ndarray) -> np.ndarray:
    if (is_finite := np.isfinite(rows)).all():
        return rows
    stand_in, message = _STAND_INS[name]
    is_whole = is_finite.all(axis=1, keepdims=True)
    if message:
        omissions.repaired(np.count_nonzero(~is_whole), message)
    return np.where(is_finite if name == "uvs" else is_whole, rows, rows.dtype.type(stand_in))
