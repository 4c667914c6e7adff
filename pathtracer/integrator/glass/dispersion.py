"""Gives a path a wavelength at its first dispersive surface, and each such surface the index for it.

The index is Cauchy's, from the Abbe number, as in KHR_materials_dispersion. The colours of the wavelengths are the
CIE's, cut off at the edge of Rec. 709, and scaled so that they add up to white.
"""

import functools

import numpy as np

from pathtracer.compute.records import Table
from pathtracer.compute.types import Lane, Spectrum, WaveRef, f32, i32, ti, u32
from pathtracer.images.spectra import TABULATED, colors_of_wavelengths
from pathtracer.integrator.core.job import SPECTRUM_WORD, WAVELENGTHS
from pathtracer.sampling.sobol import keyed_number

_NUMBER = 0x44000000  # This names its random number.
_D, _F, _C = 587.56, 486.13, 656.27  # These are Fraunhofer's lines, in nanometres.
_ALIKE = 8  # Wavelengths are alike within a group of so many bands.
_SPREAD = 1 / (_F**-2 - _C**-2)


@functools.cache
def spectrum_table() -> np.ndarray:
    """Each row has the first wavelength of a band, and its colour. The bands are equally bright."""
    fine = np.linspace(380, 720, 3401)
    colors = np.transpose([np.interp(fine, TABULATED, row) for row in colors_of_wavelengths().clip(0)])
    sums = np.cumsum(colors / colors.sum(axis=0), axis=0)
    sums[0] = 0
    edges = np.interp(np.linspace(0, 3, WAVELENGTHS + 1), sums.sum(axis=1), fine)
    bands = np.diff([np.interp(edges, fine, row) for row in sums.T]).T * WAVELENGTHS
    return np.column_stack([edges, np.vstack([bands, np.zeros(3)])])


@ti.func
def overlap_of_colors(wave: WaveRef, first: f32, second: f32) -> Spectrum:
    """Returns the factor on the product of two paths' colours. If both have wavelengths, those must be alike."""
    factor = Spectrum(1)
    if ti.static(wave.features.bsdf.dispersive):
        if first != 0 and second != 0:
            rows = ti.static(Table(wave.job_words, ("f4", 4), 1))
            start = 0
            for row in range(1, WAVELENGTHS // _ALIKE):
                start += ti.select(first >= rows[SPECTRUM_WORD + 4 * _ALIKE * row].x, _ALIKE, 0)
            total = Spectrum(0)
            for row in range(_ALIKE):
                total += rows[SPECTRUM_WORD + 4 * (start + row)].yzw
            is_alike = (
                rows[SPECTRUM_WORD + 4 * start].x <= second < rows[SPECTRUM_WORD + 4 * (start + _ALIKE)].x
            )
            factor = ti.select(total > 0, is_alike * WAVELENGTHS / ti.max(total, 1e-30), 0.0)
    return factor


@ti.func
def disperse(wave: WaveRef, lane: Lane) -> None:
    path, material = wave.paths[lane], wave.materials[lane]
    if material.dispersion > 0:
        if path.wavelength == 0:
            u = keyed_number(wave.paths.sampler.load(lane), u32(_NUMBER)) * WAVELENGTHS
            rows = ti.static(Table(wave.job_words, ("f4", 4), 1))
            band = rows[SPECTRUM_WORD + 4 * i32(u)]
            path.wavelength = band.x + (u - i32(u)) * (rows[SPECTRUM_WORD + 4 * i32(u) + 4].x - band.x)
            path.throughput *= band.yzw
        change = (material.ior - 1) * material.dispersion * _SPREAD * (1 / path.wavelength**2 - _D**-2)
        material.ior = ti.max(material.ior + change, 0.1)
