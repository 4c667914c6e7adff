"""Joins paths from the camera to the vertices that light paths have left."""
