"""Searches for the matrices in pathtracer/sampling/pairing.py, and prints them: `python -m tools.bake_pairing`.

The search takes one pair of dimensions at a time, as for lattice rules, and lowers the variance that scrambled
points have for a model integrand (Owen, Scrambled Net Variance for Integrals of Smooth Functions, 1997).
"""

import numpy as np

from pathtracer.sampling.pairing import BITS, permuted

# How much each pair matters: a row for the camera and for each vertex, in the order of `vertex_numbers`.
WEIGHTS = np.array(
    [
        [0, 0, 0.4, 0.05],
        [0.5, 0.5, 1, 0.5],
        [0.4, 0.3, 0.8, 0.1],
        [0.2, 0.15, 0.5, 0.05],
        [0.1, 0.07, 0.25, 0.03],
    ]
)
DECAY = 0.4  # of the variance, from one binary digit of a coordinate to the next
COUNTS = 2 ** np.arange(3, BITS + 1)
SWEEPS, CANDIDATES = 6, 4000


def _covariances() -> np.ndarray:
    """Of the model integrand between the first point of a pair of dimensions and each other one."""
    bits = np.arange(2**BITS)[:, None] >> np.arange(BITS) & 1
    pascal = np.array([[column & row == row for row in range(BITS)] for column in range(BITS)])
    product = np.ones(2**BITS)
    for digits in bits, bits @ pascal % 2:
        same_so_far = digits.cumsum(axis=1) == digits
        product *= 1 + (same_so_far * (1 - 2 * digits)) @ DECAY ** np.arange(1, BITS + 1)
    return product - 1


def main() -> None:
    random, covariances, weights = np.random.default_rng(0), _covariances(), WEIGHTS.ravel()
    shares = (np.arange(2**BITS)[:, None] < COUNTS).sum(axis=1)
    diagonal = 1 << np.arange(BITS)
    matrices, factors = np.tile(diagonal, (len(weights), 1)), np.ones((len(weights), 2**BITS))
    for _ in range(SWEEPS):
        for pair in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]:
            fresh = random.integers(diagonal, size=(CANDIDATES, BITS))
            kept = random.random((CANDIDATES, BITS)) < random.random((CANDIDATES, 1))
            candidates = np.where(kept, matrices[pair], diagonal | fresh)
            factors[pair] = 1
            options = 1 + weights[pair] * covariances[permuted(candidates)]
            best = np.argmin(options @ (shares * factors.prod(axis=0)))
            matrices[pair], factors[pair] = candidates[best], options[best]
    for row in matrices.astype(np.uint8).reshape(*WEIGHTS.shape, BITS):
        print('    "' + " ".join(bytes(matrix).hex() for matrix in row) + '",')


if __name__ == "__main__":
    main()
