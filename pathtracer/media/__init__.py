"""Participating media: phase functions, grids, and tracking through them."""
