"""Learns from a short first render where light comes from, which paths matter, and which pixels are noisy."""
