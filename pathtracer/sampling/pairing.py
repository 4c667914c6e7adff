"""Permutes the sample's index for each pair of dimensions, so that the first bounces are stratified together.

Each pair multiplies the lowest BITS of the index by a binary matrix of its own. The matrices are upper triangular, so
every aligned run of 2^n samples keeps its points, and only which points of different pairs meet is changed.
"""

import numpy as np

BITS = 8
# There is a row for the camera and for each of the first vertices. A matrix is written as its columns, a byte each.
# `python -m tools.bake_pairing` found them.
_MATRICES = (
    "0102040810204080 0102040810204080 01030409103d5e89 0102050d102d5ba1",
    "0102040818204cbc 0102040910206295 0103060c153859ee 0102050c123f7aad",
    "0103050c17204096 0102060911296ff7 0103070e122b40d5 0102060910316cdc",
    "0103050d1e2c79ca 010207081a205ca4 0103040b152070d0 010206091f3770ff",
    "0103070c12345bf9 0103070b1c3376f0 0103050b193c57e9 0103070c163466d0",
)


def permuted(matrices: np.ndarray) -> np.ndarray:
    """Returns the product of each binary matrix with every index."""
    products = np.zeros((*matrices.shape[:-1], 1), matrices.dtype)
    for column in np.moveaxis(matrices, -1, 0):
        products = np.concatenate([products, products ^ column[..., None]], axis=-1)
    return products


_PRODUCTS = permuted(
    np.frombuffer(bytes.fromhex("".join(_MATRICES)), np.uint8).reshape(len(_MATRICES), -1, BITS)
)
# This has a word for each row and index, which holds the permuted index of each pair in one byte.
PAIRING = np.ascontiguousarray(_PRODUCTS.swapaxes(1, 2)).view("<u4")[..., 0]
