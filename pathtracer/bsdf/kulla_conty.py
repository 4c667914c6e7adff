"""Energy preservation: Kulla and Conty, Revisiting Physically Based Shading at Imageworks (2017).

One added lobe gives back what single scattering loses, and the diffuse lobe gets just what the specular ones
leave. Both are reciprocal. They need the specular lobe's albedo, which `tools/bake_albedo.py` tabulates.
Schlick's Fresnel term is F0 (1 - w) + F90 w, so two numbers give the albedo for any F0 and F90.
"""

import functools
from pathlib import Path

import numpy as np

from pathtracer.bsdf.tables import SIZE, column_of, look_up
from pathtracer.compute.types import (
    AnglesRef,
    MaterialRef,
    SceneRef,
    Spectrum,
    SurfaceRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
)
from pathtracer.compute.vectors import PI, largest

TABLE_FILE = Path(__file__).with_name("albedo.npz")


@functools.cache
def albedo_table(distribution: str, masking: str) -> np.ndarray:
    """Returns the albedos that multiply F0 and F90, in the layout of `tables`."""
    with np.load(TABLE_FILE) as tables:
        table = tables[f"{distribution} {masking}"].astype(np.float64)
    # The mean is taken over the table as it is interpolated, so that the lobes sum to one.
    roots = (np.arange(64 * SIZE) + 0.5) / (64 * SIZE)
    hats = np.maximum(1 - np.abs(roots[:, None] * (SIZE - 1) - np.arange(SIZE)), 0)
    weights = 4 * roots**3 @ hats / len(roots)
    return np.concatenate([table, np.einsum("c,rcf->rf", weights, table)[:, None]], axis=1).astype(np.float32)


@ti.func
def specular_albedos(scene: SceneRef, table: i32, roughness: f32, cosine: f32) -> vec2:
    """Looks up the albedos that multiply F0 and F90, in the `albedo_table` at the address `table`."""
    return look_up(scene, table, roughness, column_of(cosine))


@ti.func
def lost_energy(surface: SurfaceRef) -> f32:
    """Returns the fraction of light that a white specular lobe loses to further bounces between its facets."""
    return ti.max(1 - surface.view_albedos.base.x - surface.view_albedos.base.y, 0)


@ti.func
def _multiple_fresnel(f0: Spectrum, f90: f32, mean_lost: f32) -> Spectrum:
    """Sums the second and later bounces, each of which reflects by the mean of Schlick's term."""
    mean = (20 * f0 + f90) / 21
    return mean * mean * (1 - mean_lost) / (1 - mean * mean_lost)


@ti.func
def diffuse_lobes(material: MaterialRef, surface: SurfaceRef, f0: Spectrum, angles: AnglesRef) -> Spectrum:
    """Returns the BRDF of the lobes that are added to the metal and the dielectric, plus the dielectric's base."""
    view = surface.view_albedos.base
    light = angles.light_albedos.base
    mean = surface.mean_albedos
    with_f0, with_f90 = vec3(view.x, light.x, mean.x), vec3(view.y, light.y, mean.y)
    lost = ti.max(1 - with_f0 - with_f90, 0)
    added = lost.x * lost.y / (PI * ti.max(lost.z, 1e-6))
    metal = _multiple_fresnel(material.base_color, 1, lost.z)
    dielectric = _multiple_fresnel(f0, material.specular, lost.z)
    left = ti.max(1 - largest(f0) * with_f0 - material.specular * with_f90 - largest(dielectric) * lost, 0)
    base = material.base_color * (left.x * left.y / (PI * ti.max(left.z, 1e-6)))
    return material.metallic * metal * added + (1 - material.metallic) * (dielectric * added + base)
