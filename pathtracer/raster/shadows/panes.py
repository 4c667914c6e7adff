"""Panes are left out of the shadow maps. Each is tested with a ray instead, and dims the light by its transmittance."""

import numpy as np

from pathtracer.analysis.panes import SOLID, largest_normals, pieces_of
from pathtracer.analysis.solids import typical
from pathtracer.bsdf import fresnel
from pathtracer.compute.records import Table
from pathtracer.compute.types import Direction3Ref, LightingRef, Point3Ref, Spectrum, f32, ti
from pathtracer.compute.vectors import cross, dot
from pathtracer.packed.pack import Surfaces
from pathtracer.scene.materials import CookTorrance, OpenPBR
from pathtracer.scene.transform import transform_points, unit

MOST_PANE_TRIANGLES = 512
# A hit is ignored if it is nearer than this fraction of the triangle's size, so that a pane does not shadow itself.
_NEAREST = 1e-4

# A record is one triangle. Only those faces of a solid count that are turned toward the lit point, and `depth` is the
# optical depth straight through it. An edge's ends are sorted, so that the triangles on both its sides make the same
# test, and just one of them is hit.
PANE = np.dtype(
    [
        ("corner", "f4", 3),
        ("normal", "f4", 3),
        ("nearest", "f4"),
        ("starts", "f4", (3, 3)),
        ("ends", "f4", (3, 3)),
        ("is_reversed", "i4", 3),
        ("tint", "f4", 3),
        ("depth", "f4", 3),
        *((name, "f4") for name in ("ior", "opacity")),
        *((name, "i4") for name in ("is_solid", "is_schlick")),
    ]
)


def pane_records(surfaces: Surfaces) -> tuple[np.ndarray, np.ndarray]:
    """Returns the PANE records, and whether each object has any. A texture counts as its mean.

    Panes with the fewest triangles are taken first. Those past MOST_PANE_TRIANGLES stay in the shadow maps.
    """
    counts = surfaces.triangle_counts
    panes = np.flatnonzero(surfaces.objects["pane"])
    panes = panes[np.argsort(counts[panes], kind="stable")]
    panes = panes[np.cumsum(counts[panes]) <= MOST_PANE_TRIANGLES]
    records = [_object_panes(surfaces, index) for index in panes.tolist()]
    return np.concatenate([np.zeros(0, PANE), *records]), np.isin(np.arange(len(counts)), panes)


def _object_panes(surfaces: Surfaces, index: int) -> np.ndarray:
    mesh, material = surfaces.meshes[index], surfaces.materials[index]
    corners = transform_points(surfaces.transforms[index], mesh.positions)[mesh.triangles]
    corners = corners[:, :: int(surfaces.objects["handedness"][index])]
    records = np.zeros(len(corners), PANE)
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    records["corner"], records["normal"] = corners[:, 0], unit(areas)
    records["nearest"] = _NEAREST * np.ptp(corners, axis=1).max(axis=1)
    following = np.roll(corners, -1, axis=1)
    is_reversed = (np.sign(corners - following) @ (4, 2, 1) > 0)[..., None]
    records["starts"], records["ends"] = np.where(is_reversed, (following, corners), (corners, following))
    records["is_reversed"] = is_reversed[..., 0]
    color = (
        material.crossing_tint if isinstance(material, OpenPBR) else typical(material.get("base_color", 1))
    )
    tint = np.multiply(color, np.mean(typical(material.get("transmission", 1))))
    tint = np.multiply(tint, 1 - np.mean(typical(material.get("metallic", 0))))
    is_solid = surfaces.objects["pane"][index] == SOLID
    records["tint"], records["is_solid"] = tint ** (1 + is_solid), is_solid
    if is_solid:
        pieces = pieces_of(mesh)
        heights = np.einsum("nkj,nj->nk", corners, largest_normals(areas, pieces))
        thicknesses = np.array([[np.ptp(heights[pieces == piece])] for piece in range(pieces.max() + 1)])
        records["depth"] = np.multiply(typical(material.get("absorption", 0)), thicknesses[pieces])
    records["ior"] = np.mean(typical(material.get("ior", 1)))
    records["opacity"] = np.mean(typical(material.opacity))
    records["is_schlick"] = isinstance(material, CookTorrance)
    return records


@ti.func
def transmittance(
    lighting: LightingRef, position: Point3Ref, direction: Direction3Ref, distance: f32
) -> Spectrum:
    total = Spectrum(1)
    for index in range(lighting.contents.pane_count):
        pane = ti.static(Table(lighting.heap, PANE, start=lighting.contents.panes))[index]
        facing = -dot(direction, pane.normal)
        is_hit = pane.nearest < dot(position - pane.corner, pane.normal) / facing < distance
        for edge in ti.static(range(3)):
            side = dot(direction, cross(pane.starts[edge] - position, pane.ends[edge] - position)) > 0
            is_hit = is_hit and (side != (pane.is_reversed[edge] != 0)) != (facing > 0)
        if is_hit and (facing > 0 or not pane.is_solid):
            cosine, ior = abs(facing), pane.ior
            f0 = fresnel.normal_reflectance(ior)
            schlick = f0 + (1 - f0) * fresnel.schlick_weight(cosine)
            reflected = ti.select(pane.is_schlick, schlick, fresnel.dielectric(cosine, ior))
            fraction = (1 - reflected) / ti.select(pane.is_schlick and not pane.is_solid, 1, 1 + reflected)
            absorbed = ti.exp(-pane.depth / ti.max(fresnel.refracted_cosine(cosine, ior), 1e-3))
            total *= 1 + pane.opacity * (fraction * pane.tint * absorbed - 1)
    return total
