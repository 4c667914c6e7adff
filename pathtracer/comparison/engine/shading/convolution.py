"""Blurs a cube map by GGX's lobe as seen along the normal (Karis, Real Shading in Unreal Engine 4, 2013).

Each face is a quadtree, and a node that is small beside the lobe counts as one point at the centroid of its light.
So a sun lies in the right place at every distance, and there is no noise.
"""

import numpy as np

from pathtracer.compute.driver_quirks import group_size
from pathtracer.compute.launching import kernel
from pathtracer.compute.records import Table, store, words_of
from pathtracer.compute.types import Floats, Nothing, Spectrum, Words, f32, i32, ti
from pathtracer.compute.vectors import dot
from pathtracer.images.cube_map import cube_directions, solid_angles

_NODE = np.dtype([("flux", "f4", 3), ("centroid", "f4", 3), ("centre", "f4", 3), ("solid_angle", "f4")])
# A node is opened if it is wider than this fraction of its distance. Small levels can afford the first.
_FINEST, _COARSEST = 0.08, 0.45


def convolved(tree: np.ndarray, side: int, alpha: float) -> np.ndarray:
    """Gives (6, side, side, 3) faces."""
    directions = cube_directions(side)
    blurred = np.zeros(directions.shape, np.float32)
    opening = float(np.clip(side / 256, _FINEST, _COARSEST))
    depth = ((len(tree) + 2) // 8).bit_length() // 2
    _convolve(
        directions.size // 3, depth, alpha**2, opening, words_of(tree), directions.ravel(), blurred.ravel()
    )
    return blurred


def tree_of(faces: np.ndarray) -> np.ndarray:
    """Gives the nodes level by level from the roots, with the four children of a node next to each other.

    The side of the faces is a power of two.
    """
    depth = faces.shape[1].bit_length() - 1
    directions, areas = cube_directions(2**depth), solid_angles(2**depth)[..., None]
    flux = faces * areas
    moments = directions * (np.abs(flux).sum(axis=3, keepdims=True) + 1e-12 * areas)
    sums = np.concatenate(
        [flux, moments, directions * areas, np.broadcast_to(areas, (*flux.shape[:3], 1))], axis=3
    )
    bits = [axis for bit in range(1, depth + 1) for axis in (bit, bit + depth)]
    levels = [sums.reshape(6, *[2] * 2 * depth, -1).transpose(0, *bits, -1).reshape(-1, sums.shape[3])]
    for _ in range(depth):
        levels.insert(0, np.add.reduce([levels[0][child::4] for child in range(4)]))
    nodes = np.concatenate(levels, dtype=np.float32).view(_NODE)
    for name in "centroid", "centre":
        vectors = nodes[name].astype(float)
        nodes[name] = vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    return nodes


@ti.func
def _lobe(cosine: f32, square: f32) -> f32:
    return ti.max(cosine, 0) / (ti.max(1 - cosine, 0) + square * (1 + cosine)) ** 2


@kernel
def _convolve(
    texels: i32, depth: i32, square: f32, opening: f32, words: Words, directions: Floats, blurred: Floats
) -> Nothing:
    """`square` is that of alpha."""
    ti.loop_config(block_dim=ti.static(group_size()))
    for texel in range(texels):
        normal = ti.static(Table(directions, ("f4", 3)))[texel]
        light, total = Spectrum(0), 0.0
        level, index = 0, 0
        while level > 0 or index < 6:
            node = ti.static(Table(words, _NODE))[(2 << 2 * level) - 2 + index]
            cosine = dot(normal, node.centre)
            reach = ti.min(2 - 2 * cosine + 4 * square, 2) * opening * opening
            is_in_sight = cosine > 0 or cosine * cosine < node.solid_angle
            if level < depth and node.solid_angle > reach and is_in_sight:
                level, index = level + 1, 4 * index
            else:
                light += node.flux * _lobe(dot(normal, node.centroid), square)
                total += node.solid_angle * _lobe(cosine, square)
                index += 1
                while level > 0 and (index & 3) == 0:
                    level, index = level - 1, index >> 2
        store(blurred, texel, light / total)
