"""Closed forms and quadratures for media, in float64."""

import numpy as np
from numpy.polynomial.legendre import leggauss

import pathtracer as pt
from tests.support.scenes import BOX


def filled(medium, mesh=BOX, material=None, **steps):
    return pt.Object(mesh, material, pt.transform(**steps), medium=medium)


def as_grid(medium, shape=(5, 6, 7)):
    return medium.replace(density=np.ones(shape))


def henyey_greenstein(g, cosine):
    return (1 - g * g) / (4 * np.pi * (1 + g * g - 2 * g * cosine) ** 1.5)


def h_function(albedo, cosines):
    """Chandrasekhar's, by iterating its integral equation."""
    nodes, weights = leggauss(96)
    nodes, weights = (nodes + 1) / 2, weights / 2

    def at(mu, known):
        integral = (weights * nodes * known / (np.asarray(mu)[..., None] + nodes)).sum(axis=-1)
        return 1 / (np.sqrt(1 - albedo) + albedo / 2 * integral)

    values = np.ones_like(nodes)
    for _ in range(400):
        values = (values + at(nodes, values)) / 2
    return at(cosines, values)


def half_space_reflectance(albedo):
    """Of even light."""
    nodes, weights = leggauss(48)
    nodes, weights = (nodes + 1) / 2, weights / 2
    return (2 * weights * nodes * (1 - np.sqrt(1 - albedo) * h_function(albedo, nodes))).sum()
