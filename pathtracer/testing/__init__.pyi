from .assertions import assert_converges, assert_matches
from .bsdfs import assert_bsdf_follows_pdf, assert_conserves_energy
from .samplers import assert_follows_pdf

__all__ = [
    "assert_bsdf_follows_pdf",
    "assert_conserves_energy",
    "assert_converges",
    "assert_follows_pdf",
    "assert_matches",
]
