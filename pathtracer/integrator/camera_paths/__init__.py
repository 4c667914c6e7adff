"""Paths that start at the camera."""
