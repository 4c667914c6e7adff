"""Tables of two numbers over roughness and a cosine, for what a lobe reflects or transmits in all."""

from collections.abc import Callable

import numpy as np

from pathtracer.compute.types import SceneRef, f32, i32, ti, vec2
from pathtracer.scene.texture import BaseTexture

SIZE = 64  # The rows go by roughness and the columns by the square root of the cosine, both from 0 to 1.
MEAN = SIZE  # One more column holds a cosine-weighted mean.
COSINES = np.maximum(np.linspace(0, 1, SIZE) ** 2, 1e-6)


def rows_for(roughness: float | BaseTexture) -> range:
    """Returns the rows that look-ups may read for that roughness, with a margin for rounding in float32."""
    values = (
        np.clip(roughness.value_range(), 0, 1) if isinstance(roughness, BaseTexture) else np.array(roughness)
    )
    least, most = values.min(), values.max()
    return range(max(int(least * (SIZE - 1) - 1e-3), 0), min(int(most * (SIZE - 1) + 1e-3) + 2, SIZE))


def tabulated(row: Callable[..., np.ndarray], rows: range, *arguments: object) -> np.ndarray:
    """Makes a table in which only those rows are filled, each by `row(roughness, *arguments)`."""
    table = np.zeros((SIZE, SIZE + 1, 2), np.float32)
    table[rows] = [row(index / (SIZE - 1), *arguments) for index in rows]
    return table


def gauss_rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the nodes and weights of Gauss-Legendre quadrature on the unit interval."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


@ti.func
def column_of(cosine: f32) -> f32:
    return ti.sqrt(ti.min(ti.max(cosine, 0), 1)) * (SIZE - 1)


@ti.func
def look_up(scene: SceneRef, table: i32, roughness: f32, column: f32) -> vec2:
    """Interpolates bilinearly in the table at the address `table`."""
    place = vec2(column, roughness * (SIZE - 1))
    cell = ti.min(ti.cast(place, i32), ti.Vector([SIZE - 1, SIZE - 2]))
    blend = place - cell
    address = table + 2 * (cell.y * (SIZE + 1) + cell.x)
    pair = scene.vec4s[address] * (1 - blend.y) + scene.vec4s[address + 2 * (SIZE + 1)] * blend.y
    return pair.xy * (1 - blend.x) + pair.zw * blend.x
