"""Paths that start at the lights, and leave their vertices for paths from the camera."""
