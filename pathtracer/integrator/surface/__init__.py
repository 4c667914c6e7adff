"""Turns a hit into a vertex, and scatters the path there."""
