"""Paths that start at the lights, and are stored as photons."""
