"""Light under a coat, by following photons in float64. Every direction is the way that a photon travels."""

import numpy as np


def _dot(a, b):
    return (a * b).sum(axis=1, keepdims=True)


def _unit(v):
    return v / np.linalg.norm(v, axis=1, keepdims=True)


def _lambda(w, alpha):
    return (np.sqrt(1 + alpha**2 * (1 / np.maximum(w[:, 2:] ** 2, 1e-18) - 1)) - 1) / 2


def _fresnel(cosine, eta):
    root = np.sqrt(eta**2 - 1 + cosine**2 + 0j)
    return (
        np.abs((cosine - root) / (cosine + root)) ** 2
        + np.abs((eta**2 * cosine - root) / (eta**2 * cosine + root)) ** 2
    ) / 2


def _facets(rng, w, alpha):
    """Normals that face the photons, by Heitz's construction of 2018."""
    side = -np.sign(w[:, 2:])
    view = _unit(-w * side * (alpha, alpha, 1) + (1e-12, 0, 0))
    first = _unit(np.cross((0, 0, 1), view))
    radius, angle = np.sqrt(rng.random((len(w), 1))), 2 * np.pi * rng.random((len(w), 1))
    x, y, share = radius * np.cos(angle), radius * np.sin(angle), (1 + view[:, 2:]) / 2
    y = (1 - share) * np.sqrt(1 - x * x) + share * y
    normal = x * first + y * np.cross(view, first) + np.sqrt(np.maximum(1 - x * x - y * y, 0)) * view
    return _unit(normal * (alpha, alpha, 1)) * side


def _unmasked(before, after, alpha, upward):
    return (
        (after[:, 2:] * upward > 0)
        * (1 + _lambda(before, alpha))
        / (1 + _lambda(before, alpha) + _lambda(after, alpha))
    )


def _meet_coat(rng, w, alpha, eta):
    normal = _facets(rng, w, alpha)
    cosine = -_dot(w, normal)
    reflects = rng.random((len(w), 1)) < _fresnel(cosine, eta)
    refracted = w / eta + (cosine - np.sqrt(np.maximum(eta**2 - 1 + cosine**2, 0))) / eta * normal
    after = np.where(reflects, w + 2 * cosine * normal, refracted)
    return after, _unmasked(w, after, alpha, np.sign(w[:, 2:]) * np.where(reflects, -1, 1))


def photons(material, outgoing, count=200_000):
    """Where those that arrive from `outgoing` leave to, and their weights. The base is Lambert, or a metal."""
    rng, alpha = np.random.default_rng(0), material.roughness**2
    w, weight = _meet_coat(rng, -np.tile(outgoing, (count, 1)), alpha, material.ior)
    weight = weight * np.ones(3)
    for _ in range((material.max_depth + 1) // 2):
        inside = np.flatnonzero((w[:, 2] < 0) & weight.any(axis=1))
        down = w[inside]
        if material.model == "plastic":
            up, share = (
                _unit(_unit(rng.normal(size=down.shape)) + np.eye(3)[2]),
                np.array(material.base_color),
            )
        else:
            normal = _facets(rng, down, material.metal_roughness**2)
            up = down - 2 * _dot(down, normal) * normal
            share = _fresnel(-_dot(down, normal), (material.eta + 1j * np.array(material.k)) / material.ior)
            share *= _unmasked(down, up, material.metal_roughness**2, 1)
        w[inside], passed = _meet_coat(rng, up, alpha, 1 / material.ior)
        weight[inside] *= (
            share * passed * np.exp(-material.thickness * (1 / np.abs(up[:, 2:]) - 1 / down[:, 2:]))
        )
    return w, weight * (w[:, 2:] > 0)
