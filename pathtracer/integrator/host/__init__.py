"""Prepares and launches the kernels."""
