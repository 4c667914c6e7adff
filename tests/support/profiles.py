"""Writes IES files, and evaluates one uneven profile without the product's code."""

import numpy as np
from scipy.interpolate import RegularGridInterpolator

VERTICAL, HORIZONTAL = [0, 10, 35, 60, 90, 130], [0, 70, 180, 250, 360]
CANDELAS = np.array(
    [
        [9, 8, 7, 3, 1, 0],
        [9, 9, 2, 1, 2, 0],
        [9, 6, 4, 5, 1, 0],
        [9, 7, 11, 8, 0.5, 0],
        [9, 8, 7, 3, 1, 0],
    ]
)


def ies_text(
    candelas=CANDELAS,
    vertical=VERTICAL,
    horizontal=HORIZONTAL,
    head="IESNA:LM-63-2002\n[TEST] 1\n",
    tilt="NONE",
    kind=1,
    factors=(1, 1, 1),
):
    """`factors` are the multiplier, the ballast factor and the number after that."""
    header = [1, -1, factors[0], len(vertical), len(horizontal), kind, 2, 0, 0, 0]
    rows = [header, [*factors[1:], 20], vertical, horizontal, *np.atleast_2d(candelas)]
    return f"{head}TILT={tilt}\n" + "".join(" ".join(f"{value:.9g}" for value in row) + "\n" for row in rows)


def uneven(directions, nadir, zero, ninety):
    """Gives CANDELAS in unit directions. The others are those of the vertical angle 0 and of two horizontal angles."""
    vertical = np.degrees(np.arccos(np.clip(directions @ nadir, -1, 1)))
    horizontal = np.degrees(np.arctan2(directions @ ninety, directions @ zero)) % 360
    table = RegularGridInterpolator((HORIZONTAL, VERTICAL), CANDELAS, bounds_error=False, fill_value=0)
    return table(np.stack([horizontal, vertical], axis=-1))


def even_directions(count):
    """A Fibonacci lattice on the sphere."""
    z = 1 - (2 * np.arange(count) + 1) / count
    around = np.arange(count) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(around), np.sqrt(1 - z * z) * np.sin(around), z])
